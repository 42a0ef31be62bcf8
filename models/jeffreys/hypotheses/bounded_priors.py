"""Named prior densities with a range of their own, on an effect of any kind."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jeffreys.arrays import Number, maths, plain, positive, require
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.beta_priors import stirling_error
from jeffreys.hypotheses.effects import DensityHypothesis, checked_interval, show
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import ModesAndScales
from jeffreys.hypotheses.priors import resolvable


class InverseGamma(DensityHypothesis):
    """A prior on a positive quantity x, with density proportional to x^(−shape − 1) exp(−scale / x).

    Parameters
    ----------
    shape, scale : float or array
        The scale is in the units of x. As a prior on heterogeneity, x is τ and not τ².

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.PoissonRate(17, exposure=9)
    >>> print(f"{jf.bayes_factor(study, jf.InverseGamma(3, 4)).bf10:.2f}")
    5.66
    """

    words = "an inverse gamma prior with shape {alpha} and scale {scale}"
    batched = ("alpha", "scale")
    support = (0.0, math.inf)

    def __init__(self, shape: Number, scale: Number) -> None:
        # `shape` is taken: it is that of the batch.
        self.alpha, self.scale = positive(shape, "shape"), positive(scale, "scale")
        self._set_shape()

    def __str__(self) -> str:
        return f"InverseGamma({show(self.alpha)}, {show(self.scale)})"

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        alpha, value = self.alpha, parameter.value(coordinate)
        log_peak = maths(alpha).log(alpha / math.tau) / 2 - stirling_error(alpha)
        with np.errstate(all="ignore"):
            step = np.log(self.scale / alpha) - np.log(value)
            log_height = log_peak + alpha * (step - np.expm1(step)) - np.log(value)
        return np.where(value > 0, log_height, -np.inf) + parameter.log_slope(coordinate)

    def distribution(self) -> Any:
        import pymc as pm

        return pm.InverseGamma.dist(np.float64(self.alpha), np.float64(self.scale))

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        mode = self.scale / (self.alpha + 1)
        main, *others = parameter.modes_and_scales((mode, mode / (self.alpha + 1) ** 0.5))
        return [resolvable(*main), *others]

    def tails(self, value: float) -> tuple[Number, Number]:
        if not 0 < value < math.inf:
            return float(value > 0), float(value <= 0)
        from scipy.special import gammainc, gammaincc

        rate = self.scale / value
        return plain(gammaincc(self.alpha, rate)), plain(gammainc(self.alpha, rate))

    def _at(self, scale: Number) -> Hypothesis:
        return InverseGamma(self.alpha, scale)

    def scale_grid(self, default: Hypothesis | None) -> Number:
        return np.linspace(0, 4 * self.scale, 101)[1:]


class Uniform(DensityHypothesis):
    """Every effect between `lower` and `upper` is equally likely.

    Parameters
    ----------
    lower, upper : float
        Finite, and in the effect's own units.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Binomial(10, 10)
    >>> print(f"{jf.bayes_factor(study, jf.Uniform(0.5, 1)).bf10:.2f}")
    186.09
    """

    words = "a uniform prior from {lower} to {upper}"

    def __init__(self, lower: float, upper: float) -> None:
        self.lower, self.upper = self.support = checked_interval(lower, upper)
        self._width = self.upper - self.lower
        require(
            self._width < math.inf, "a uniform prior needs finite ends: a Bayes factor needs a proper prior"
        )

    def __str__(self) -> str:
        return f"Uniform({show(self.lower)}, {show(self.upper)})"

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        return np.asarray(np.zeros_like(coordinate) - math.log(self._width) + parameter.log_slope(coordinate))

    def distribution(self) -> Any:
        import pymc as pm

        return pm.Uniform.dist(np.float64(self.lower), np.float64(self.upper))

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        main, *others = parameter.modes_and_scales((self.lower + self._width / 2, self._width / 4))
        return [resolvable(*main), *others]

    def tails(self, value: float) -> tuple[Number, Number]:
        value = min(max(value, self.lower), self.upper)
        return (value - self.lower) / self._width, (self.upper - value) / self._width
