"""A spline through a log likelihood whose every value is a costly integral."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from jeffreys.arrays import Array, Number

_STEP, _FURTHEST, _ROUNDS = 0.7, 12.0, 8
_NEGLIGIBLE = 25.0
# Falls from the peak are splined on a scale that is linear up to about this, and logarithmic beyond.
_BEND = 4.0


class LogCurve:
    """A log likelihood with one peak, less its `top`. The knots thin out away from the peak, and one is at 0.

    Parameters
    ----------
    function
        The log likelihood and its error, or None where it cannot be computed.
    centre, scale
        Roughly the peak and its width.
    reach
        How far to go beyond both the peak and 0, even once the likelihood is negligible.

    Attributes
    ----------
    lower, upper : float
        The outer knots. Beyond them the curve is only a guess.
    error : float
        That of the values near the peak and near 0.
    """

    def __init__(
        self,
        function: Callable[[float], tuple[float, float] | None],
        centre: float,
        scale: float,
        reach: float,
    ) -> None:
        self._centre, self._scale = centre, scale
        zero = math.asinh(-centre / scale)
        self._knots: dict[float, tuple[float, float]] = {}
        self.top = -math.inf
        for side in (1, -1):
            index = round(-zero / _STEP) - (side < 0)
            while abs(at := zero + _STEP * index) < max(_FURTHEST, abs(zero) + 2) and self._add(function, at):
                beyond = min(side * self._point(at), side * (self._point(at) - centre))
                if beyond > reach and self._knots[at][0] < self.top - _NEGLIGIBLE and side * index > 0:
                    break
                index += side
        if zero not in self._knots or min(self._knots) > -2 or max(self._knots) < 2:
            raise ValueError(
                "the likelihood of this effect could not be integrated: use fewer terms, or more data"
            )
        self.lower, self.upper = self._point(min(self._knots)), self._point(max(self._knots))
        misses = self._refine(function)
        near = [at for at in self._knots if abs(at) < 2 or abs(at - zero) < _STEP / 2]
        self.error = max(self._knots[at][1] + misses.get(at, 0.0) / 8 for at in near)

    def _point(self, at: float) -> float:
        return self._centre + self._scale * math.sinh(at)

    def _add(self, function: Callable[[float], tuple[float, float] | None], at: float) -> bool:
        if found := function(self._point(at)):
            self._knots[at], self.top = found, max(self.top, found[0])
        return bool(found)

    def _refine(self, function: Callable[[float], tuple[float, float] | None]) -> dict[float, float]:
        """Halve each gap until the spline foresees the value in its middle. Gives what it last missed those by."""
        gaps, misses = list(pairwise(sorted(self._knots))), dict[float, float]()
        self._fit()
        for _ in range(_ROUNDS):
            middles = [(low + high) / 2 for low, high in gaps]
            expected = self.top + self(np.array([self._point(at) for at in middles]))
            rough = []
            for (low, high), at, guess in zip(gaps, middles, expected, strict=True):
                if not self._add(function, at):
                    raise ValueError("the likelihood of this effect could not be integrated: use fewer terms")
                (value, error), miss = self._knots[at], abs(self._knots[at][0] - guess)
                if miss > 0.004 + 2 * error + 3e-4 * (self.top - value):
                    rough += [(low, at), (at, high)]
                else:
                    misses[at] = miss
            self._fit()
            if not (gaps := rough):
                return misses
        raise ValueError("the likelihood of this effect is too irregular to be interpolated: use fewer terms")

    def _fit(self) -> None:
        from scipy.interpolate import make_interp_spline

        knots = sorted(self._knots)
        falls = np.arcsinh([(self.top - self._knots[at][0]) / _BEND for at in knots])
        self._spline, self._ends = make_interp_spline(knots, falls, k=5), (knots[0], knots[-1])
        self._slopes = np.abs(np.diff(falls) / np.diff(knots))[[0, -1]]

    def __call__(self, point: Number) -> Array:
        at = np.arcsinh((point - self._centre) / self._scale)
        inside = np.clip(at, *self._ends)
        falls = self._spline(inside) + np.abs(at - inside) * np.where(at < inside, *self._slopes)
        return np.asarray(-_BEND * np.sinh(np.minimum(falls, 600)))
