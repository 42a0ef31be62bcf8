"""Beta priors on proportions and correlations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jeffreys.arrays import (
    Number,
    log_gamma,
    log_gamma_half_step,
    magnitude,
    maths,
    plain,
    positive,
    require,
)
from jeffreys.hypotheses.base import Hypothesis, no_lone_number
from jeffreys.hypotheses.effects import DensityHypothesis, Space, WeightedPieces, show
from jeffreys.hypotheses.parameters import Parameter, softplus
from jeffreys.hypotheses.pieces import Density, DensityPrior, ModesAndScales
from jeffreys.hypotheses.priors import resolvable


class Beta(DensityHypothesis):
    """A beta prior on a proportion.

    Parameters
    ----------
    a, b : float or array
        The shapes. The default is uniform.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Binomial(10, 10)
    >>> print(f"{jf.bayes_factor(study, jf.Beta(1, 1)).bf10:.2f}")
    93.09
    """

    words = "a beta prior with shapes {a} and {b}"
    batched: tuple[str, ...] = ("a", "b")
    support = (0.0, 1.0)

    @no_lone_number
    def __init__(self, a: Number = 1.0, b: Number = 1.0) -> None:
        self.a, self.b = positive(a, "a"), positive(b, "b")
        self._set_shape()

    def __str__(self) -> str:
        return f"Beta({show(self.a)}, {show(self.b)})"

    @property
    def only_for(self) -> Parameter:  # type: ignore[override]
        return CORRELATION if self.support[0] else PROPORTION

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        return log_beta_kernel(self.a, self.b, coordinate) + log_beta_peak(self.a, self.b)

    def distribution(self) -> Any:
        import pymc as pm

        return pm.Beta.dist(np.float64(self.a), np.float64(self.b))

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        centre, width = resolvable(*beta_mode_and_scale(self.a, self.b))
        gentle = (self.a < 1e-4) | (self.b < 1e-4)
        if gentle is False or not np.any(gentle):
            return [(centre, width)]
        # In log odds the tails fall at the rates a and b, so here they outrun the main peak's panels.
        least = plain(np.minimum(self.a, self.b))
        require(least >= 1e-15, "a beta prior's shapes must be at least 1e-15 to be integrated", least)
        return [(centre, width), (centre, 1e-4 / least)]

    def tails(self, value: float) -> tuple[Number, Number]:
        lower, upper = self.support
        if not lower < value < upper:
            return float(value >= upper), float(value <= lower)
        from scipy.special import betainc

        below, above = (value - lower) / (upper - lower), (upper - value) / (upper - lower)
        return plain(betainc(self.a, self.b, below)), plain(betainc(self.b, self.a, above))

    def _at(self, loc: Number, scale: Number) -> Hypothesis:
        """The location is the mean, and the scale is the width κ = 2 / (a + b), as for a stretched beta."""
        require((loc > 0) & (loc < 1), "a beta prior's mean must lie between 0 and 1", loc)
        return Beta(2 * loc / positive(scale, "scale"), 2 * (1 - loc) / scale)

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        return {"loc": self.a / (self.a + self.b), "scale": 2 / (self.a + self.b)}

    def scale_grid(self, default: Hypothesis | None) -> Number:
        width = self.settings(default)["scale"]
        return np.linspace(0, np.clip(2.0, 2 * width, 50 * width), 101)[1:]


class StretchedBeta(Beta):
    """A Beta(1/κ, 1/κ) prior stretched over the correlations from −1 to 1. κ = 1 is uniform.

    In a test of Kendall's τ, it is the prior on the latent correlation sin(πτ/2).

    Parameters
    ----------
    kappa : float or array
        The width κ.

    References
    ----------
    Ly, Marsman and Wagenmakers (2018).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Correlation.from_r(0.3, 50)
    >>> print(f"{jf.bayes_factor(study, jf.StretchedBeta(1)).bf10:.2f}")
    1.56
    """

    words = "a stretched beta prior of width {kappa}"
    batched = ("a", "b", "kappa")
    support = (-1.0, 1.0)

    def __init__(self, kappa: Number = 1.0) -> None:
        self.kappa = positive(kappa, "kappa")
        super().__init__(1 / self.kappa, 1 / self.kappa)

    def __str__(self) -> str:
        return f"StretchedBeta(κ={show(self.kappa)})"

    def pieces(self, space: Space) -> WeightedPieces:
        if space.parameter is CORRELATION:
            return [(0.0, DensityPrior(self, CORRELATION))]
        if space.parameter == RANK_CORRELATION:
            return [(0.0, DensityPrior(_OnKendallsTau(self.a), RANK_CORRELATION))]
        return super().pieces(space)

    def describe(self, space: Space) -> str:
        return f"sin(πτ/2) ~ {self}" if space.parameter == RANK_CORRELATION else super().describe(space)

    def in_words(self, space: Space) -> str:
        latent = " on the latent correlation sin(πτ/2)" * (space.parameter == RANK_CORRELATION)
        return super().in_words(space) + latent

    def _at(self, scale: Number, loc: Number = 0.0) -> Hypothesis:  # type: ignore[override]
        return StretchedBeta(scale)

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        return {"scale": self.kappa}

    def distribution(self) -> None:
        return None

    def logp(self, value: Any) -> Any:
        import pymc as pm

        return pm.logp(super().distribution(), (1 + value) / 2) - np.log(2)


class _OnKendallsTau(Density):
    """What a stretched Beta(a, a) on sin(πτ/2) implies for τ: a density in proportion to cos(πτ/2)^(2a − 1)."""

    batched = ("a",)
    support = (-1.0, 1.0)

    def __init__(self, a: Number) -> None:
        self.a = a
        self._set_shape()

    def _log_peak(self) -> Number:
        return log_gamma_half_step(self.a) + math.log(math.pi / 4) / 2

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        log_rest = -softplus(magnitude(coordinate))  # Of (1 − |τ|)/2, which may underflow.
        near_end = math.log(math.pi) + log_rest + np.log(np.sinc(np.exp(log_rest)))
        near_zero = np.log1p(-2 * np.sin(math.pi / 4 * np.tanh(np.clip(coordinate, -1, 1) / 2)) ** 2)
        log_cosine = np.where(magnitude(coordinate) < 1, near_zero, near_end)
        return self._log_peak() + (2 * self.a - 1) * log_cosine + parameter.log_slope(coordinate)

    def logp(self, value: Any) -> Any:
        import pytensor.tensor as pt

        return np.float64(self._log_peak()) + np.float64(2 * self.a - 1) * pt.log(pt.cos(np.pi / 2 * value))

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        return [resolvable(0.0, 1 / (self.a if np.all(self.a < 1) else self.a**0.5)), (0.0, 2.0)]

    def tails(self, value: float) -> tuple[Number, Number]:
        return StretchedBeta(1 / self.a).tails(math.sin(math.pi / 2 * min(max(value, -1), 1)))


PROPORTION = Parameter("θ", "proportion", lower=0, upper=1, closed=True, test_value=0.5, default=Beta())
CORRELATION = Parameter("ρ", "correlation", lower=-1, upper=1, default=StretchedBeta())
RANK_CORRELATION = Parameter("τ", "rank correlation", lower=-1, upper=1, default=StretchedBeta())


def log_beta_kernel(a: Number, b: Number, log_odds: Number) -> Number:
    """log θᵃ(1 − θ)ᵇ less its maximum, for a and b of zero or more.

    For large counts it is written in the distance from the peak, which keeps its digits at 1e8.
    """
    if type(a) is type(b) is float and a > 0 < b and a + b < 1000:
        log_peak = a * math.log(a / (a + b)) + b * math.log(b / (a + b))
        return (
            a * np.minimum(log_odds, 0)
            - b * np.maximum(log_odds, 0)
            - log_peak
            - (a + b) * np.log1p(np.exp(-magnitude(log_odds)))
        )
    with np.errstate(all="ignore"):
        share, rest = np.divide(a, a + b), np.divide(b, a + b)
        step = log_odds - (np.log(a) - np.log(b))
        near = np.abs(step) < 1
        up = np.where(near, np.log1p(rest * np.expm1(-step)), softplus(-log_odds) + np.log(share))
        down = np.where(near, np.log1p(share * np.expm1(step)), softplus(log_odds) + np.log(rest))
        return -np.where(a > 0, a * up, 0) - np.where(b > 0, b * down, 0)


def log_beta_peak(a: Number, b: Number) -> Number:
    """The greatest log density of a beta variable's log odds."""
    spread = maths(a, b).log(a * b / (a + b) / (2 * math.pi)) / 2
    return spread + stirling_error(a + b) - stirling_error(a) - stirling_error(b)


def beta_mode_and_scale(a: Number, b: Number) -> tuple[Number, Number]:
    """The centre and width of θᵃ(1 − θ)ᵇ in log odds."""
    return maths(a, b).log((a + 0.5) / (b + 0.5)), (1 / (a + 0.5) + 1 / (b + 0.5)) ** 0.5


def stirling_error(x: Number) -> Number:
    """log Γ(x) less Stirling's approximation to it."""
    series = (1 - (1 / 30 - 1 / (105 * x * x)) / (x * x)) / (12 * x)
    direct = log_gamma(x) - (x - 0.5) * maths(x).log(x) + x - math.log(2 * math.pi) / 2
    return np.where(x > 50, series, direct) if type(x) is np.ndarray else series if x > 50 else direct
