"""Welch's likelihood: an ordinary t test at each ratio of the variances, averaged over that ratio.

The first group has the share ρ of the two precisions. The integral runs over z = logit ρ + log(SS₁/SS₂), in
which the sums of squares alone make a beta density.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from jeffreys.arrays import Array, Batched, Number, blockwise, broadcast, plain
from jeffreys.data.samples import Moments, log_scale_integral
from jeffreys.hypotheses.beta_priors import PROPORTION, Beta, log_beta_kernel
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.adaptive import PeakRule, edges_around, integrate
from jeffreys.studies.ttest.study import TTest

_FURTHEST, _ROWS_AT_ONCE = 300.0, 512
# They reach 12 and 27 widths.
_RULES = PeakRule(0.55, 15, 5), PeakRule(0.3, 40, 5)


class Kernel(Batched):
    """The two groups' statistics, in units of the root of their summed squares, and the prior on ρ."""

    batched = ("n1", "n2", "unit", "squares1", "squares2", "gap")

    def __init__(self, first: Moments, second: Moments, prior: Beta) -> None:
        self.n1, self.n2, self.prior = first.n, second.n, prior
        self.unit = plain(np.hypot(first.spread, second.spread))
        self.squares1, self.squares2 = (first.spread / self.unit) ** 2, (second.spread / self.unit) ** 2
        self.gap = (first.mean - second.mean) / self.unit
        self._set_shape()

    @property
    def df(self) -> Number:
        return self.n1 + self.n2 - 2

    @property
    def origin(self) -> Number:
        """z at equal variances."""
        return np.log(self.squares1 / self.squares2)

    def peak(self) -> tuple[Number, Number]:
        """z at the sample variances, and its width."""
        return np.log((self.n1 - 1) / (self.n2 - 1)), (2 / (self.n1 + 1) + 2 / (self.n2 + 1)) ** 0.5

    def given(self, z: Any, xp: Any = np) -> tuple[Any, Any, Any]:
        """t, the effective sample size, and df times the squared standard error of the difference."""
        first, second = self.squares1 * (1 + xp.exp(-z)), self.squares2 * (1 + xp.exp(z))
        variance = first / self.n1 + second / self.n2
        n_effective = (self.n1 * first + self.n2 * second) / ((self.df + 2) * variance)
        return self.gap * (self.df / variance) ** 0.5, n_effective, variance

    def _misfit(self, t: Number) -> Number:
        return (self.df + 1) / 2 * np.log1p(t * t / self.df)

    @property
    def baseline(self) -> Number:
        a, b = (self.n1 - 1) / 2, (self.n2 - 1) / 2
        spreads = a * np.log(a / (a + b) / self.squares1) + b * np.log(b / (a + b) / self.squares2)
        scale = log_scale_integral(self.df + 1, self.unit) - np.log(self.n1 * self.n2) / 2
        return plain(spreads + scale - self._misfit(self.given(self.peak()[0])[0]))

    def _terms(self, z: Array, piece: PointPrior | DensityPrior) -> tuple[Array, Array]:
        """The log integrand, and a bound on it that has one peak."""
        t, n_effective, variance = self.given(z)
        bound = log_beta_kernel((self.n1 - 1) / 2, (self.n2 - 1) / 2, z) - np.log(variance) / 2
        bound += self.prior.log_density(z - self.origin, PROPORTION)
        bound += self._misfit(self.given(self.peak()[0])[0])
        found = TTest._from_statistic(t, self.df, n_effective).integrate(piece)
        assert found
        return bound + (found[0] - self._misfit(t)), bound

    def log_evidence(self, piece: PointPrior | DensityPrior) -> Number:
        """The log marginal likelihood less `baseline`."""
        return plain(blockwise(Kernel._log_evidence, _ROWS_AT_ONCE, self, piece))

    def _log_evidence(self, piece: PointPrior | DensityPrior) -> Array:
        result = np.empty(broadcast(self.shape, piece.shape, (1,)))
        rough = np.arange(len(result))
        for rule in _RULES:
            kernel = self.take(rough)
            centre, width = kernel.peak()
            values, bound = kernel._terms(
                centre + width * rule.offsets + 0 * rough[:, None], piece.take(rough)
            )
            found, waves, top = rule(values)
            result[rough] = found + np.log(np.ravel(width))
            rough = rough[(waves > 2e-5) | (np.maximum(bound[:, 0], bound[:, -1]) > top - 22)]
            if not rough.size:
                return result
        edges = edges_around(self.take(rough)._peaks(), -_FURTHEST, _FURTHEST)
        result[rough] = integrate(
            lambda z, which: self.take(rough[which])._terms(z, piece.take(rough[which]))[0],
            np.broadcast_to(edges, (len(rough), edges.shape[1])),
        ).log_value
        return result

    def _peaks(self) -> list[tuple[Number, Number]]:
        """A difference that a hypothesis denies may be put down to either group's variance: two more modes."""
        centre, width = self.peak()
        first = np.log1p(self.n1 * self.gap**2 / self.squares1)
        second = np.log1p(self.n2 * self.gap**2 / self.squares2)
        prior_centre, prior_width = self.prior.modes_and_scales(PROPORTION)[0]
        modes = [(centre - first, width), (centre + second, width), (centre, width)]
        return modes + [(self.origin + prior_centre, prior_width)] * bool(prior_width < 0.5)
