"""A normal linear model under Zellner's prior: the likelihood of g, and the posteriors that follow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jeffreys.arrays import Array, Batched, Number, log_gamma, plain
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.g_priors import GDensity, GPrior
from jeffreys.hypotheses.parameters import softplus
from jeffreys.hypotheses.pieces import DensityPrior, Likelihood, PointPrior
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.adaptive import ROUNDING, Integral
from jeffreys.numerics.distributions import Component, Distribution, PointMass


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


class _Moment(GLikelihood):
    """The likelihood times a power of g."""

    power = 1

    def log_ratio(self, coordinate: Number) -> Number:
        return super().log_ratio(coordinate) + self.power * coordinate


class LinearModel(Batched):
    """A hypothesis bound to a regression: its terms, their fit, and the prior on g."""

    batched = ("g", "likelihood", "fit_error")

    def __init__(
        self, terms: tuple[str, ...], g: PointPrior | DensityPrior, likelihood: GLikelihood, fit_error: Number
    ) -> None:
        self.terms, self.g, self.likelihood, self.fit_error = terms, g, likelihood, fit_error
        self._set_shape()

    @property
    def is_null(self) -> bool:
        return not np.any(self.likelihood.k)

    def log_bayes_factor(self) -> Integral:
        """Against the intercept alone."""
        fit = self.likelihood
        if self.is_null:
            return plain(np.zeros(self.shape)), plain(np.zeros(self.shape))
        error: Number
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
            return np.log([float(self.g.value)]), np.ones(1)
        nodes, weights = self.g.distribution(self.likelihood).nodes
        return nodes[weights > 1e-17], weights[weights > 1e-17]

    def best_point(self) -> Hypothesis:
        """The empirical Bayes g, F − 1, which bounds the Bayes factor of every prior on g."""
        if self.is_null or np.all(self.likelihood.f_statistic <= 1):
            return Terms([])
        return GPrior(plain(np.maximum(self.likelihood.f_statistic - 1, 1e-30)))

    def g_posterior(self) -> Component:
        if self.is_null:
            raise ValueError("the model with only an intercept has no g: name a coefficient as the parameter")
        if isinstance(self.g, PointPrior):
            return PointMass(float(self.g.value))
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


class Units(NamedTuple):
    """What takes a standardised fit back to the data."""

    mean: float
    norm: float
    #: The response along the orthonormal directions of the model's columns, over `norm`.
    projection: Array
    #: Maps coordinates along those directions to coefficients.
    to_coefficients: Array
    names: Sequence[str]


class LinearPosterior:
    """Given g, σ² is inverse gamma and each coefficient has a t distribution (Liang and others 2008)."""

    def __init__(self, model: LinearModel, units: Units) -> None:
        log_g, self._weights = model.g_nodes()
        g, fit = np.exp(np.clip(log_g, -700, 700)), model.likelihood
        self._model, self._units, self._n, self._kept = model, units, fit.n, g / (1 + g)
        self._sigma = units.norm * np.sqrt((fit.unexplained + fit.explained / (1 + g)) / (fit.n - 1))

    def marginal(self, position: int) -> Component:
        from jeffreys.numerics.student_mixture import StudentMixture

        units, kept = self._units, self._kept
        if position:
            row = units.to_coefficients[position - 1]
            locs = kept * (row @ units.projection * units.norm)
            spread = np.sqrt(kept) * np.hypot.reduce(abs(row))
        else:
            locs, spread = np.full_like(kept, units.mean), self._n**-0.5
        return StudentMixture(self._weights, locs, self._sigma * spread, float(self._n - 1))

    def other(self, name: str) -> Component | None:
        return self._model.g_posterior() if name == "g" else None

    def draws(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        units, nodes = self._units, rng.choice(len(self._kept), size, p=self._weights / self._weights.sum())
        sigma = self._sigma[nodes] * np.sqrt((self._n - 1) / rng.chisquare(self._n - 1, size))
        kept = self._kept[nodes, None]
        fitted = rng.normal(kept * units.projection * units.norm, np.sqrt(kept) * sigma[:, None])
        intercept = rng.normal(units.mean, sigma / math.sqrt(self._n))
        return {"intercept": intercept, "coefficients": fitted @ units.to_coefficients.T, "sigma": sigma}
