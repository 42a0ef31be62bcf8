"""Priors on g, which scales Zellner's prior on a linear model's coefficients: β ~ N(0, g σ² (XᵀX)⁻¹)."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from jeffreys.arrays import Number, finite, maths, plain, positive, require, within
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.parameters import Parameter, softplus
from jeffreys.hypotheses.pieces import Density, DensityPrior, ModesAndScales, PointPrior

G = Parameter("g", "prior variance ratio", lower=0)

_SCALES = 1e-30, 1e30
_MAX_A = 1e4


class GDensity(Density):
    """A density on g. Its coordinate is log g."""

    support = (0.0, math.inf)
    #: The mass above g falls as g to the minus this power.
    tail: Number


class _InverseGammaHalf(GDensity):
    batched = ("log_rate",)
    tail = 0.5

    def __init__(self, log_rate: Number) -> None:
        self.log_rate = log_rate
        self._set_shape()

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        below = self.log_rate - coordinate
        return (below - math.log(math.pi)) / 2 - np.exp(np.minimum(below, 700))

    def distribution(self) -> Any:
        import pymc as pm

        return pm.InverseGamma.dist(np.float64(0.5), np.exp(self.log_rate))

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        return [(self.log_rate + 0.7, 1.5)]


class _Lomax(GDensity):
    batched = ("tail", "log_unit")

    def __init__(self, tail: Number, log_unit: Number) -> None:
        self.tail, self.log_unit = tail, log_unit
        self._set_shape()

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        above = coordinate - self.log_unit
        return np.log(self.tail) - softplus(-above) - self.tail * softplus(above)

    def logp(self, value: Any) -> Any:
        tail, log_unit = np.float64(self.tail), np.float64(self.log_unit)
        return np.log(tail) - log_unit - (tail + 1) * np.log1p(value / np.exp(log_unit))

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        return [(self.log_unit - maths(self.tail).log(self.tail), 1.5)]


class _Confluent(GDensity):
    """u = 1 / (1 + g) has a beta density with shapes `tail` and `head`, times exp(−`rate` · u)."""

    batched = ("tail", "head", "rate", "log_constant")

    def __init__(self, tail: Number, head: Number, rate: Number) -> None:
        from scipy.special import betaln, hyp1f1

        self.tail, self.head, self.rate = tail, head, rate
        self.log_constant = plain(betaln(tail, head) + np.log(hyp1f1(tail, tail + head, -rate)))
        self._set_shape()

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        growth = softplus(coordinate)
        powers = self.tail * growth + self.head * softplus(-coordinate)
        return -powers - self.rate * np.exp(-growth) - self.log_constant

    def logp(self, value: Any) -> Any:
        tail, head, rate, constant = np.array([self.tail, self.head, self.rate, self.log_constant])
        return (
            -(tail + 1) * np.log1p(value) - (head - 1) * np.log1p(1 / value) - rate / (1 + value) - constant
        )

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        half = (self.head + self.rate - self.tail) / (2 * self.tail)
        mode = np.log(half + np.sqrt(half**2 + self.head / self.tail))
        return [(plain(mode), plain(np.minimum(np.sqrt(1 / self.tail + 1 / self.head), 1.5)))]


class PriorOnG(Hypothesis):
    """A prior on g. As a hypothesis by itself, it means the model with all the terms."""

    #: Whether, in a GLM, g scales the inverse of each model's observed information, and not of XᵀX.
    scales_information = False

    @abstractmethod
    def piece(self, n: Number) -> PointPrior | DensityPrior:
        """The prior for a study of `n` observations."""


class ZellnerSiow(PriorOnG):
    """A multivariate Cauchy prior on the standardised coefficients: g ~ InvGamma(1/2, n · scale² / 2).

    Parameters
    ----------
    scale : float or array
        The Cauchy scale. The default is that of R's BayesFactor, which JASP's linear regression rounds to
        0.354; R's BAS uses 1.

    References
    ----------
    Zellner and Siow (1980).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression.from_r2(0.2, 50, 3)
    >>> print(f"{jf.bayes_factor(study, jf.ZellnerSiow()).bf10:.2f}")
    3.06
    """

    words = "a Zellner-Siow prior with scale {scale}"

    def __init__(self, scale: Number = 2**0.5 / 4) -> None:
        self.scale = within(positive(scale, "scale"), "scale", *_SCALES)

    def __str__(self) -> str:
        return f"Zellner-Siow(scale={show(self.scale)})"

    def piece(self, n: Number) -> DensityPrior:
        return DensityPrior(_InverseGammaHalf(maths(n, self.scale).log(n * self.scale**2 / 2)), G)

    def scale_grid(self, default: Hypothesis | None) -> Number:
        return np.linspace(0, max(1.5, 2 * self.scale), 151)[1:]


class HyperG(PriorOnG):
    """The hyper-g prior of Liang and others (2008), with density (a − 2)/2 · (1 + g)^(−a/2), for a > 2.

    Parameters
    ----------
    a : float or array
        Larger values shrink the coefficients more.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression.from_r2(0.2, 50, 3)
    >>> print(f"{jf.bayes_factor(study, jf.HyperG(3)).bf10:.2f}")
    3.45
    """

    words = "a hyper-g prior with a = {a}"

    def __init__(self, a: Number = 3) -> None:
        self.a = finite(a, "a")
        require(self.a >= 2.001, "a must be above 2 (at least 2.001) for the prior to be proper", self.a)
        require(self.a <= _MAX_A, f"a must be at most {_MAX_A:g}", self.a)

    def __str__(self) -> str:
        return f"hyper-g(a={show(self.a)})"

    def piece(self, n: Number) -> DensityPrior:
        return DensityPrior(_Lomax(self.a / 2 - 1, 0.0), G)


class HyperGN(HyperG):
    """The hyper-g/n prior of Liang and others (2008): the hyper-g prior, placed on g/n.

    Parameters
    ----------
    a : float or array
        As for `HyperG`.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression.from_r2(0.2, 50, 3)
    >>> print(f"{jf.bayes_factor(study, jf.HyperGN(3)).bf10:.2f}")
    0.85
    """

    words = "a hyper-g/n prior with a = {a}"

    def __str__(self) -> str:
        return f"hyper-g/n(a={show(self.a)})"

    def piece(self, n: Number) -> DensityPrior:
        return DensityPrior(_Lomax(self.a / 2 - 1, maths(n).log(n)), G)


class CCH(PriorOnG):
    """The confluent hypergeometric prior of Li and Clyde (2018). The defaults are JASP's for logistic regression.

    The density of u = 1 / (1 + g) is proportional to u^(a/2 − 1) (1 − u)^(b/2 − 1) exp(−s u / 2). In a `GLM`,
    the coefficients' prior covariance is g times the inverse of each model's observed information.

    Parameters
    ----------
    a, b, s : float or array
        A smaller `a`, or a larger `b` or `s`, favours larger effects.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.GLM("type ~ bmi", jf.datasets.pima(), family="binomial")
    >>> print(f"{jf.bayes_factor(study, jf.CCH(0.5, 2, 0)).log_bf10:.1f}")
    5.6
    """

    scales_information = True

    def __init__(self, a: Number = 0.5, b: Number = 2, s: Number = 0) -> None:
        self.a, self.b, self.s = within(a, "a", 0.01, 50), within(b, "b", 1, 1e8), within(s, "s", 0, 1e6)

    def __str__(self) -> str:
        return f"CCH(a={show(self.a)}, b={show(self.b)}, s={show(self.s)})"

    def piece(self, n: Number) -> DensityPrior:
        return DensityPrior(_Confluent(self.a / 2, self.b / 2, self.s / 2), G)


class GPrior(PriorOnG):
    """Zellner's prior with a fixed g. Taking g = n gives the unit-information prior.

    Parameters
    ----------
    g : float or array
        The prior variance of the coefficients, over that of their estimates.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression.from_r2(0.2, 50, 3)
    >>> print(f"{jf.bayes_factor(study, jf.GPrior(50)).bf10:.2f}")
    0.58
    """

    words = "a g-prior with g = {g}"

    def __init__(self, g: Number) -> None:
        self.g = within(positive(g, "g"), "g", *_SCALES)

    def __str__(self) -> str:
        return f"g-prior(g={show(self.g)})"

    def piece(self, n: Number) -> PointPrior:
        return PointPrior(self.g)
