"""The likelihood of two proportions, with their mean log odds β integrated out.

The groups' log odds are β + h and β − h. Any effect goes with any β, and the two together fix h.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import expit

from jeffreys.arrays import Array, Batched, Number, Rows, blockwise, plain
from jeffreys.hypotheses.beta_priors import beta_mode_and_scale, log_beta_kernel
from jeffreys.numerics.adaptive import PeakRule, edges_around, integrate
from jeffreys.numerics.roots import bracketed_root

_RULE = PeakRule(0.4, 20, 4.5)  # It reaches 13 standard deviations.
_POINTS_AT_ONCE = 512
_LARGEST = 300  # Beyond this a hyperbolic function's square would overflow.


def half_gap(coordinate: Any, mean: Any, *, is_difference: bool, xp: Any = np) -> Any:
    """h, from the coordinate of a log odds ratio or of a risk difference, which is sinh h/(cosh β + cosh h)."""
    if not is_difference:
        return coordinate / 2
    half, mean = (xp.clip(each, -_LARGEST, _LARGEST) for each in (coordinate / 2, mean))
    return half + xp.arcsinh(xp.sinh(half) * xp.cosh(mean))


class Kernel(Batched):
    """Each group's θᵃ(1 − θ)ᵇ over its maximum, times exp(−precision × β²/2).

    `counts` holds the first group's a and b and then the second's, which need not be whole.
    """

    batched = ("counts",)

    def __init__(self, counts: tuple[Number, ...], precision: float, *, is_difference: bool = False) -> None:
        self.counts, self.precision, self.is_difference = counts, precision, is_difference
        self._set_shape()

    def log_odds(self, coordinate: Number, mean: Number) -> tuple[Number, Number]:
        half = half_gap(coordinate, mean, is_difference=self.is_difference)
        return mean + half, mean - half

    def log_density(self, coordinate: Number, mean: Array) -> Array:
        (a, b, c, d), (first, second) = self.counts, self.log_odds(coordinate, mean)
        return log_beta_kernel(a, b, first) + log_beta_kernel(c, d, second) - self.precision / 2 * mean**2

    def arms(self) -> list[tuple[Number, Number]]:
        """Roughly the centre and width of each group's log odds."""
        return [beta_mode_and_scale(*self.counts[:2]), beta_mode_and_scale(*self.counts[2:])]

    def mode_and_scale(self) -> tuple[Number, Number]:
        """The usual estimate of the effect's coordinate, and its standard error."""
        half = (math.prod(self.counts) == 0) / 2  # With an empty cell, one or the other would be lost.
        a, b, c, d = (each + half for each in self.counts)
        if self.is_difference:
            mode = np.log((a * c + 2 * a * d + b * d) / (a * c + 2 * b * c + b * d))
            variance = a * b / (a + b) ** 3 + c * d / (c + d) ** 3
            return plain(mode), plain(variance**0.5 * 2 * np.cosh(mode / 2) ** 2)
        return plain(np.log(a * d / (b * c))), (1 / a + 1 / b + 1 / c + 1 / d) ** 0.5

    def rough_mean(self, half: Any) -> tuple[Any, Number]:
        """The centre and width of β at this h, were each group's likelihood normal."""
        (first, width1), (second, width2) = self.arms()
        total = width1**-2 + width2**-2 + self.precision
        return ((first - half) / width1**2 + (second + half) / width2**2) / total, total**-0.5

    def _slopes(self, coordinate: Array, mean: Array) -> tuple[Array, Array]:
        """The first and second derivative in β of minus the log density."""
        log_odds = self.log_odds(coordinate, mean)
        lift = log_odds[0] - log_odds[1] - np.clip(coordinate, -2 * _LARGEST, 2 * _LARGEST)
        bend = np.tanh(lift / 2) if self.is_difference else 0.0
        tilt = bend * np.tanh(mean)
        slope, curvature = self.precision * mean, np.full_like(mean, self.precision)
        for sign, at, a, b in zip((1, -1), log_odds, self.counts[::2], self.counts[1::2], strict=True):
            share, rest = expit(at), expit(-at)
            excess, rate = b * share - a * rest, 1 + sign * tilt
            slope = slope + excess * rate
            curvature = curvature + (a + b) * share * rest * rate**2 + sign * excess * bend * (1 - tilt**2)
        return slope, np.maximum(curvature, self.precision / 4 + 1e-8)

    def peak(self, coordinates: Array, tolerance: float = 0.1) -> tuple[Array, Array]:
        """The mode and width of β at a row of coordinates, for a single kernel or a batch as long."""

        def standardised(mean: Array, which: Rows) -> tuple[Array, Array]:
            slope, curvature = self.map(lambda array: array[which])._slopes(coordinates[which], mean)
            return slope / curvature**0.5, curvature**0.5

        (first, _), (second, _) = self.arms()
        half = (first - second) / 2 if self.is_difference else coordinates / 2
        reach, guess = 60 + np.abs(coordinates), self.rough_mean(half)[0] + np.zeros(len(coordinates))
        mode = bracketed_root(standardised, -reach, reach, guess, tolerance=tolerance, step_tolerance=1e-9)
        return mode, self._slopes(coordinates, mode)[1] ** -0.5

    def log_integral(self, coordinate: Number) -> Array:
        """The log of the integral over β, for coordinates that broadcast against the batch."""
        return blockwise(Kernel._by_trapezoids, _POINTS_AT_ONCE, self, coordinate)

    def _by_trapezoids(self, coordinates: Array) -> Array:
        mode, width = (each[:, None] for each in self.peak(coordinates))
        values = self.take(slice(None)).log_density(coordinates[:, None], mode + width * _RULE.offsets)
        result, waves, top = _RULE(values)
        result += np.log(width[:, 0])
        doubt = waves + 1e4 * np.exp(values[:, [0, -1]] - top[:, None]).sum(1)
        # Far from the data, rounding makes waves of its own.
        if (rough := np.flatnonzero(doubt > 1e-6 + 1e-11 * np.abs(top))).size:
            kernel = self.map(lambda array: array[rough])
            result[rough] = kernel._adaptively(coordinates[rough, None], (mode[rough], width[rough]))
        return result

    def _adaptively(self, coordinates: Array, peak: tuple[Array, Array]) -> Array:
        peaks: list[tuple[Number, Number]] = [peak]
        if not self.is_difference:
            (first, width1), (second, width2) = self.take(slice(None)).arms()
            peaks += [(first - coordinates / 2, width1), (second + coordinates / 2, width2)]
        reach = 12 * self.precision**-0.5  # The prior alone leaves nothing beyond this.
        edges = edges_around(peaks, peak[0] - reach, peak[0] + reach)
        panels = integrate(lambda mean, rows: self.take(rows).log_density(coordinates[rows], mean), edges)
        return panels.log_value
