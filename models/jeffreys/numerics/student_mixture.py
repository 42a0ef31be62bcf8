"""Mixtures of Student t distributions: the posterior of a coefficient or a prediction, over g and models."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from jeffreys.arrays import Array, Rows, log_gamma_half_step
from jeffreys.numerics.roots import bracketed_root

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
        from scipy.special import stdtr

        return self._sum(lambda t: stdtr(self.df, t), values, self.weights)

    def quantile(self, levels: Array) -> Array:
        result = np.where(levels < 0.5, -np.inf, np.inf)
        lower, upper = (levels > 0) & (levels <= 0.5), (levels > 0.5) & (levels < 1)
        result[lower] = self._lower_quantile(levels[lower])
        mirrored = StudentMixture(self.weights, -self.locs, self.scales, self.df)
        result[upper] = -mirrored._lower_quantile(1 - levels[upper])
        return result

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.weights), size, p=self.weights)
        return self.locs[chosen] + self.scales[chosen] * rng.standard_t(self.df, size)

    def _lower_quantile(self, levels: Array) -> Array:
        """Solved on the log of the CDF, which is nearly straight in the tail."""
        from scipy.special import stdtrit

        standard = stdtrit(self.df, levels)
        low = self.locs.min() + self.scales.max() * standard
        high = self.locs.max() + self.scales.min() * standard
        centre = self.weights @ self.locs
        guess = centre + standard * (self.weights @ np.hypot(self.scales, self.locs - centre))

        @np.errstate(all="ignore")
        def excess(values: Array, which: Rows) -> tuple[Array, Array]:
            below = self.cdf(values)
            return np.log(below / levels[which]), self.pdf(values) / below

        return bracketed_root(excess, low, high, np.clip(guess, low, high), tolerance=1e-5)
