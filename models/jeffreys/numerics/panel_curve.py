"""Chebyshev panels through a log likelihood whose values are integrals, found many at a time."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.arrays import Array, Number

# Takes points, and a function from their rough values to their tolerances. Gives values and errors.
type Integrals = Callable[[Array, Callable[[Array], Array]], tuple[Array, Array]]

_NODES = np.sin(np.linspace(-math.pi / 2, math.pi / 2, 13))
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1)).T
_EDGES, _ROUNDS = np.array([-1, -0.56, -0.32, -0.16, 0, 0.16, 0.32, 0.56, 1]), 5
# Falls from the peak are fitted on a scale that is linear up to about this, and logarithmic beyond. A rough
# value far down then cannot raise a false peak.
_BEND = 64.0
_DEEP = 12.0


class PanelCurve:
    """A smooth log likelihood on the whole line. Panels are even in the arcsinh of the distance from `centre`.

    Parameters
    ----------
    centre, scale
        Roughly the peak and its width.
    reach
        The distance beyond which the curve is a guess, with an error to match.
    tolerance
        At the peak. It is loosened where the likelihood is small, except around 0, where null hypotheses lie.
    """

    def __init__(
        self, integrals: Integrals, centre: float, scale: float, reach: float, tolerance: float
    ) -> None:
        self._centre, self._scale, self._tolerance = centre, scale, tolerance
        self._top = -math.inf
        edges = _EDGES * math.asinh(reach / scale)
        pending, kept = np.column_stack([edges[:-1], edges[1:]]), []
        for rounds_left in range(_ROUNDS, -1, -1):
            at = pending.mean(1, keepdims=True) + np.diff(pending) / 2 * _NODES
            values, errors = self._evaluate(integrals, at)
            bent = self._bent(values)
            misses = np.abs(bent @ _TO_COEFFICIENTS[:, -2:]).sum(1, keepdims=True) * _BEND * np.cosh(bent)
            # Splitting does not mend rough values, but it keeps them from spoiling higher ones that matter.
            relative = errors / np.cosh(bent)
            at_highest = np.take_along_axis(relative, values.argmax(1, keepdims=True), 1)
            matters = self._falls(at, values) < _DEEP
            noise = 3 * np.where(matters, at_highest, relative.max(1, keepdims=True)) * np.cosh(bent)
            rough = (misses > self._tolerances(at, values) + noise).any(1) & bool(rounds_left)
            kept.append(np.stack([at, values, errors + misses])[:, ~rough])
            if not rough.any():
                break
            (low, high), middle = pending[rough].T, pending[rough].mean(1)
            pending = np.column_stack([np.append(low, middle), np.append(middle, high)])
        panels = np.concatenate(kept, 1)
        self._at, values, self._errors = panels[:, np.argsort(panels[0, :, 0])]
        self._bent_values = self._bent(values)
        self._coefficients = (self._bent_values @ _TO_COEFFICIENTS).T

    def _bent(self, values: Array) -> Array:
        return np.arcsinh((self._top - values) / _BEND)

    def _falls(self, at: Array, values: Array) -> Array:
        """How far each panel's best value lies below the peak. Around 0 it counts as near."""
        ends = self._centre / self._scale + np.sinh(at[:, [0, -1]])
        near_zero = (ends[:, :1] < 1) & (ends[:, 1:] > -1)
        return np.clip(self._top - values.max(1, keepdims=True), 0, np.where(near_zero, 1, np.inf))

    def _tolerances(self, at: Array, values: Array) -> Array:
        """One for each panel, since the errors of its values mix."""
        falls = self._falls(at, values)
        return np.minimum(self._tolerance * np.exp(np.minimum(falls, 5)), 0.02) * (1 + falls / 20)

    def _evaluate(self, integrals: Integrals, at: Array) -> tuple[Array, Array]:
        points, where = np.unique(at.round(12), return_inverse=True)

        def tolerances(rough: Array) -> Array:
            self._top, least = max(self._top, rough.max()), np.full(len(points), np.inf)
            np.minimum.at(least, where, np.broadcast_to(self._tolerances(at, rough[where]), where.shape))
            return least

        values, errors = integrals(self._centre + self._scale * np.sinh(points), tolerances)
        return values[where], errors[where]

    def _coordinate(self, point: Number) -> tuple[Array, Array]:
        """The nearest place on the panels, and the distance beyond them."""
        at = np.arcsinh((point - self._centre) / self._scale)
        inside = np.clip(at, self._at[0, 0], self._at[-1, -1])
        return inside, at - inside

    def _fall(self, inside: Array, beyond: Number) -> Array:
        panel = np.searchsorted(self._at[1:, 0], inside)
        low, high = self._at[panel, 0], self._at[panel, -1]
        local = (2 * inside - low - high) / (high - low)
        bent = chebyshev.chebval(local, self._coefficients[:, panel], tensor=False)
        slope = np.abs(self._bent_values[panel, -1] - self._bent_values[panel, 0]) / (high - low)
        return np.asarray(_BEND * np.sinh(np.minimum(bent + slope * np.abs(beyond), 300)))

    def __call__(self, point: Number) -> Array:
        return self._top - self._fall(*self._coordinate(point))

    def error(self, point: Number) -> Array:
        inside, beyond = self._coordinate(point)
        guessed = self._fall(inside, beyond) - self._fall(inside, 0.0)
        return np.asarray(np.interp(inside, self._at.ravel(), self._errors.ravel()) + guessed)

    def mode_and_scale(self) -> tuple[float, float]:
        at = np.linspace(self._at[:, 0], self._at[:, -1], 100).T.ravel()
        points, falls = self._centre + self._scale * np.sinh(at), self._fall(at, 0.0)
        near = points[falls < falls.min() + 2]
        return float(points[falls.argmin()]), float(max(np.ptp(near) / 4, self._scale / 4))
