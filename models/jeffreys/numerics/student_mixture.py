"""Mixtures of Student t distributions: the posterior of a coefficient or a prediction, over g and models."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.special import stdtr, stdtrit

from jeffreys.arrays import Array, log_gamma_half_step

_CELLS = 2**18  # Points times components in one block.


class StudentMixture:
    """A weighted sum of shifted and scaled t distributions with the same degrees of freedom."""

    def __init__(self, weights: Array, locs: Array, scales: Array, df: float) -> None:
        self.weights, self.locs, self.scales, self.df = weights / weights.sum(), locs, scales, float(df)

    def moments(self) -> tuple[float, float]:
        mean = float(self.weights @ self.locs)
        if self.df <= 2:
            return mean, math.inf
        spread = (self.locs - mean) ** 2 + self.scales**2 * self.df / (self.df - 2)
        return mean, float(self.weights @ spread)

    def _sum(self, function: Callable[[Array], Array], values: Array, weights: Array) -> Array:
        blocks = np.array_split(values, len(values) * len(weights) // _CELLS + 1)
        with np.errstate(over="ignore"):
            return np.concatenate(
                [function((at[:, None] - self.locs) / self.scales) @ weights for at in blocks]
            )

    def pdf(self, values: Array) -> Array:
        df = self.df
        peak = math.exp(log_gamma_half_step(df / 2)) / math.sqrt(df * math.pi)
        heights = peak * self.weights / self.scales
        return self._sum(lambda t: np.exp(-(df + 1) / 2 * np.log1p(t * t / df)), values, heights)

    def cdf(self, values: Array) -> Array:
        return self._sum(lambda t: stdtr(self.df, t), values, self.weights)

    def quantile(self, levels: Array) -> Array:
        result = np.where(levels < 0.5, -np.inf, np.inf)
        lower, upper = (levels > 0) & (levels <= 0.5), (levels > 0.5) & (levels < 1)
        result[lower] = self._lower_quantile(levels[lower])
        mirrored = StudentMixture(self.weights, -self.locs, self.scales, self.df)
        result[upper] = -mirrored._lower_quantile(1 - levels[upper])
        return result

    def _lower_quantile(self, levels: Array) -> Array:
        """Newton's method on the log CDF, bisecting whenever a step would leave the bracket."""
        standard = stdtrit(self.df, levels)
        low = self.locs.min() + self.scales.max() * standard
        high = self.locs.max() + self.scales.min() * standard
        centre = self.weights @ self.locs
        value = np.clip(
            centre + standard * (self.weights @ np.hypot(self.scales, self.locs - centre)), low, high
        )
        active = np.arange(len(levels))
        for _ in range(200):
            if not active.size:
                break
            here = value[active]
            below = self.cdf(here)
            with np.errstate(all="ignore"):
                excess = np.log(below / levels[active])
                step = here - excess * below / self.pdf(here)
            low[active] = np.where(excess < 0, here, low[active])
            high[active] = np.where(excess < 0, high[active], here)
            inside = (step >= low[active]) & (step <= high[active])
            value[active] = np.where(inside, step, (low[active] + high[active]) / 2)
            active = active[(~inside | (np.abs(excess) > 1e-5)) & (value[active] != here)]
        return value
