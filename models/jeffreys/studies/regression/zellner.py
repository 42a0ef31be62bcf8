"""A normal linear model under Zellner's prior: the likelihood of g, and the posteriors that follow."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, Batched, Number, Rows, log_gamma, plain
from jeffreys.hypotheses.g_priors import GDensity
from jeffreys.hypotheses.parameters import softplus
from jeffreys.hypotheses.pieces import DensityPrior, Likelihood, PointPrior
from jeffreys.numerics.adaptive import ROUNDING, Integral
from jeffreys.numerics.distributions import Component, Distribution, PointMass

if TYPE_CHECKING:
    from jeffreys.hypotheses.graphs import Branch


def null_log_marginal(n: Number, log_norm: Number) -> Number:
    """The log density of n observations under dμ dσ/σ, given the log root of their centred sum of squares."""
    half = (n - 1) / 2
    return plain(log_gamma(half) - half * (math.log(math.pi) + 2 * log_norm) - np.log(4 * n) / 2)


class GLikelihood(Likelihood):
    """The Bayes factor of k predictors against the intercept, as a function of log g.

    R² and 1 − R² are both carried, since either may be too small to recover from the other.
    """

    batched = ("n", "k", "explained", "unexplained")
    baseline = 0.0

    def __init__(self, n: Number, k: Number, explained: Number, unexplained: Number) -> None:
        self.n, self.k, self.explained, self.unexplained = n, k, explained, unexplained
        self._set_shape()

    def log_ratio(self, coordinate: Number) -> Number:
        gain = self.explained / (self.unexplained + np.exp(np.minimum(-coordinate, 700)))
        return (self.n - 1) / 2 * np.log1p(gain) - self.k / 2 * softplus(coordinate)

    @property
    def f_statistic(self) -> Number:
        return self.explained / self.unexplained * (self.n - 1 - self.k) / self.k

    def mode_and_scale(self) -> tuple[Number, Number]:
        width = (2 / self.k + 2 / (self.n - 1 - self.k)) ** 0.5
        return plain(np.log(np.maximum(self.f_statistic - 1, width))), 2 * width

    def symbolic(self, branch: Branch, coordinate: Any) -> Any:
        raise NotImplementedError("the sampled model keeps its coefficients, and so does not use this form")


class _Moment(GLikelihood):
    """The likelihood times a power of g."""

    power = 1

    def log_ratio(self, coordinate: Number) -> Number:
        return super().log_ratio(coordinate) + self.power * coordinate


class LinearModel(Batched):
    """A hypothesis bound to a regression: its columns, their fit, and the prior on g."""

    batched = ("g", "likelihood", "fit_error")

    def __init__(
        self, columns: Rows | None, g: PointPrior | DensityPrior, likelihood: GLikelihood, fit_error: Number
    ) -> None:
        self.columns, self.g, self.likelihood, self.fit_error = columns, g, likelihood, fit_error
        self._set_shape()

    @property
    def is_null(self) -> bool:
        return not np.any(self.likelihood.k)

    def log_bayes_factor(self) -> Integral:
        """Against the intercept alone."""
        fit = self.likelihood
        if self.is_null:
            return plain(np.zeros(self.shape)), plain(np.zeros(self.shape))
        if isinstance(self.g, PointPrior):
            value, error = fit.log_ratio(np.log(self.g.value)), 0.0
        else:
            value, error = self.g.integral(fit)
        # The two terms of the log ratio can each be far larger than their sum.
        size = 1 - (fit.n - 1) / 2 * np.log(fit.unexplained) + np.abs(value)
        return plain(value), plain(error + ROUNDING * size + fit.n / 2 * self.fit_error)

    def g_nodes(self) -> tuple[Array, Array]:
        """Increasing values of log g, and weights that sum to 1, for posterior expectations."""
        if isinstance(self.g, PointPrior):
            return np.log([self.g.value]), np.ones(1)
        nodes, weights = self.g.distribution(self.likelihood).nodes
        return nodes[weights > 1e-17], weights[weights > 1e-17]

    def g_posterior(self) -> Component:
        if isinstance(self.g, PointPrior):
            return PointMass(self.g.value)
        # The moments lie far out in the tail, beyond the density's nodes, or do not exist.
        mean, square = self._g_moment(self.g, 1), self._g_moment(self.g, 2)
        variance = square - mean**2 if square < math.inf else math.inf
        return Distribution([(1.0, self.g.distribution(self.likelihood))], mean=mean, variance=variance)

    def _g_moment(self, prior: DensityPrior, power: int) -> float:
        fit = self.likelihood
        assert isinstance(prior.density, GDensity)
        if fit.k / 2 + prior.density.tail <= power:
            return math.inf
        weighted = _Moment(fit.n, fit.k, fit.explained, fit.unexplained)
        weighted.power = power
        return math.exp(prior.integral(weighted)[0] - prior.integral(fit)[0])
