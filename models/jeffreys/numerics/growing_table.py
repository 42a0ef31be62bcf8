"""Polynomials through a costly log likelihood, on a range that grows only as it is needed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.arrays import Array, Number

_MOST_SPLITS = 4


class GrowingTable:
    """Chebyshev panels side by side, continued beyond them by tangents, which bound a concave function.

    Parameters
    ----------
    function
        Maps points to values (point, column). Each column is a smooth curve.
    lower, upper
        The first range.
    tolerance
        The error allowed on a panel, given how far it lies below the highest value.

    Attributes
    ----------
    edges : array
    errors : array
        Each panel's estimated error, which exceeds the tolerance only at a near kink.
    """

    def __init__(
        self,
        function: Callable[[Array], Array],
        lower: float,
        upper: float,
        tolerance: Callable[[float], float],
    ) -> None:
        self._function, self._tolerance, self.top = function, tolerance, -np.inf
        self._panels: list[tuple[float, float, Array, float]] = []
        self.add(lower, upper)

    def add(self, lower: float, upper: float) -> None:
        """Tabulate a range that adjoins the present one."""
        self._panels = sorted(
            self._panels + self._fitted(lower, upper, _MOST_SPLITS), key=lambda each: each[0]
        )
        starts, ends, series, errors = zip(*self._panels, strict=True)
        self.edges, self.errors = np.array([*starts, ends[-1]]), np.array(errors)
        widths = np.diff(self.edges)
        #: Each column's slope at the lower and the upper end.
        self.slopes = [
            chebyshev.chebval(side, chebyshev.chebder(series[at])) * 2 / widths[at]
            for at, side in ((0, -1.0), (-1, 1.0))
        ]

    def _fitted(self, lower: float, upper: float, splits: int) -> list[tuple[float, float, Array, float]]:
        nodes, values = chebyshev.chebpts2(33), np.empty(0)
        for count, new in ((17, nodes[::2]), (33, nodes[1::2])):
            found = self._function(lower + (upper - lower) * (new + 1) / 2)
            values = np.insert(values, np.arange(1, 17), found, axis=0) if values.size else found
            series = np.linalg.solve(chebyshev.chebvander(chebyshev.chebpts2(count), count - 1), values)
            self.top, error = max(self.top, values.max()), float(np.abs(series[-2:]).sum(0).max())
            if error < self._tolerance(self.top - values.max()) + 1e-13 * np.abs(values).max():
                break
        else:
            if splits:
                middle = (lower + upper) / 2
                return self._fitted(lower, middle, splits - 1) + self._fitted(middle, upper, splits - 1)
        return [(lower, upper, series, error)]

    def __call__(self, points: Number) -> Array:
        """The values, with the columns along a new last axis."""
        flat = np.ravel(points)
        inside = np.clip(flat, self.edges[0], self.edges[-1])
        beyond = (flat - inside)[:, None]
        result: Array = beyond * np.where(beyond < 0, *self.slopes)
        which = np.searchsorted(self.edges[1:-1], inside)
        for number, (lower, upper, series, _) in enumerate(self._panels):
            own = np.flatnonzero(which == number)
            at = (2 * inside[own] - lower - upper) / (upper - lower)
            result[own] += chebyshev.chebvander(at, len(series) - 1) @ series
        return result.reshape(*np.shape(points), len(self.slopes[0]))
