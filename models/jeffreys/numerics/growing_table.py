"""Polynomials through a costly log likelihood, on a range that grows only as it is needed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.arrays import Array, Number

# A panel's nodes are doubled, and then it is halved, so many times in all.
_EFFORT = 5


class GrowingTable:
    """Chebyshev panels side by side, continued beyond them by straight lines, which bound a concave function.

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
        effort: int = _EFFORT,
    ) -> None:
        self._function, self._tolerance, self.top = function, tolerance, -np.inf
        self._panels: list[tuple[float, float, Array, float]] = []
        self.add(lower, upper, effort)

    def add(self, lower: float, upper: float, effort: int = _EFFORT) -> None:
        """Tabulate a range that adjoins the present one."""
        self._panels = sorted(self._panels + self._fitted(lower, upper, effort), key=lambda each: each[0])
        starts, ends, series, errors = zip(*self._panels, strict=True)
        self.edges, self.errors = np.array([*starts, ends[-1]]), np.array(errors)
        widths = np.diff(self.edges)
        # How fast each column falls over the outer eighth of the first and the last panel.
        self._falls = [
            np.maximum(np.diff(chebyshev.chebval([side, 0.75 * side], series[at]))[:, 0] * 8 / widths[at], 0)
            for at, side in ((0, -1.0), (-1, 1.0))
        ]

    def fall(self, side: int) -> float:
        """How far the table has fallen from its top by its upper end (1) or its lower one (−1)."""
        return float(self.top - self(self.edges[0 if side < 0 else -1]).max())

    def error(self, points: Number) -> Array:
        """The estimated error of each point's panel. There is none at an edge."""
        return np.asarray(
            self.errors[np.searchsorted(self.edges[1:-1], points)] * ~np.isin(points, self.edges)
        )

    def grow(self, side: int, furthest: float, effort: int = _EFFORT) -> bool:
        """Go further from 0, upwards for a `side` of 1 and downwards for −1, unless at the limit."""
        edge = float(self.edges[0 if side < 0 else -1])
        if side * edge < furthest:
            new = side * min(1.5 * abs(edge) + 0.6, furthest)
            self.add(min(edge, new), max(edge, new), effort)
        return side * edge < furthest

    def _fitted(self, lower: float, upper: float, effort: int) -> list[tuple[float, float, Array, float]]:
        nodes, values = chebyshev.chebpts2(33), np.empty(0)
        for count, new in ((17, nodes[::2]), (33, nodes[1::2])):
            found = self._function(lower + (upper - lower) * (new + 1) / 2)
            values = np.insert(values, np.arange(1, 17), found, axis=0) if values.size else found
            series = np.linalg.solve(chebyshev.chebvander(chebyshev.chebpts2(count), count - 1), values)
            self.top, error = max(self.top, values.max()), float(np.abs(series[-2:]).sum(0).max())
            if not effort or error < self._tolerance(self.top - values.max()) + 1e-13 * np.abs(values).max():
                break
        else:
            if effort > 1:
                middle = (lower + upper) / 2
                return self._fitted(lower, middle, effort - 1) + self._fitted(middle, upper, effort - 1)
        return [(lower, upper, series, error)]

    def __call__(self, points: Number) -> Array:
        """The values, with the columns along a new last axis."""
        flat = np.ravel(points)
        inside = np.clip(flat, self.edges[0], self.edges[-1])
        beyond = (flat - inside)[:, None]
        result: Array = -np.abs(beyond) * np.where(beyond < 0, *self._falls)
        which = np.searchsorted(self.edges[1:-1], inside)
        for number, (lower, upper, series, _) in enumerate(self._panels):
            own = np.flatnonzero(which == number)
            at = (2 * inside[own] - lower - upper) / (upper - lower)
            result[own] += chebyshev.chebvander(at, len(series) - 1) @ series
        return result.reshape(*np.shape(points), len(self._falls[0]))
