"""Named prior densities on one effect."""

from __future__ import annotations

import math
from copy import copy
from typing import Any

import numpy as np

from jeffreys.arrays import (
    Number,
    finite,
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

# A t density with this many degrees of freedom is the normal to the last digit, so one formula and one
# compiled model serve all three location-scale priors.
_NORMAL_DF = 1e100


class StudentT(DensityHypothesis):
    """A shifted and scaled t prior: the informed prior of Gronau, Ly and Wagenmakers (2020).

    Parameters
    ----------
    loc, scale : float or array
        The centre and the width, in the effect's own units.
    df : float or array
        The degrees of freedom.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, jf.StudentT(0.35, 0.102, df=3).greater()).bf10:.2f}")
    5.87
    """

    words = "a t prior with location {loc}, scale {scale} and {df} degrees of freedom"
    batched = ("loc", "scale", "df", "_anchor", "_log_at_anchor")
    _is_rebased = False

    @no_lone_number
    def __init__(self, loc: Number = 0.0, scale: Number = 2**-0.5, df: Number = 3.0) -> None:
        self.loc, self.scale, self.df = finite(loc, "loc"), positive(scale, "scale"), positive(df, "df")
        squarable = (self.scale >= 1e-100) & (self.scale <= 1e100)
        require(squarable, "scale must lie between 1e-100 and 1e100", self.scale)
        xp = maths(self.scale, self.df)
        self._anchor = self.loc
        self._log_at_anchor = log_gamma_half_step(self.df / 2) - xp.log(
            self.scale * xp.sqrt(self.df * math.pi)
        )
        self._set_shape()

    def __str__(self) -> str:
        return f"t({show(self.loc)}, {show(self.scale)}, df={show(self.df)})"

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        return self._log_height(parameter.value(coordinate)) + parameter.log_slope(coordinate)

    def _log_height(self, value: Number) -> Number:
        step, offset = value - self._anchor, self._anchor - self.loc
        growth = step * (step + 2 * offset) / (self.scale**2 * self.df + offset**2)
        return self._log_at_anchor - (self.df + 1) / 2 * np.log1p(growth)

    def rebased(self, lower: float, upper: float) -> tuple[Density, Number]:
        # Thousands of scales into a tail, the log density is so large that its differences would be noise.
        far = copy(self)
        far._anchor, far._log_at_anchor = plain(np.clip(self.loc, lower, upper)), 0.0
        far._is_rebased = True
        return far, plain(self._log_height(far._anchor))

    def distribution(self) -> Any:
        import pymc as pm

        return pm.StudentT.dist(np.float64(self.df), mu=np.float64(self.loc), sigma=np.float64(self.scale))

    def logp(self, value: Any) -> Any:
        import pytensor.tensor as pt

        offset = self._anchor - self.loc
        log_peak = self._log_at_anchor + (self.df + 1) / 2 * math.log1p((offset / self.scale) ** 2 / self.df)
        loc, scale, df, log_peak = pt.as_tensor(np.array([self.loc, self.scale, self.df, log_peak]))
        return log_peak - (df + 1) / 2 * pt.log1p(((value - loc) / scale) ** 2 / df)

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        main, *others = parameter.modes_and_scales((self.loc, self.scale))
        return [resolvable(*main), *others]

    def tails(self, value: float) -> tuple[Number, Number] | None:
        if self._is_rebased:
            return None
        if math.isinf(value):
            return float(value > 0), float(value < 0)
        z = (value - self.loc) / self.scale
        return self._cdf(z), self._cdf(-z)

    def _cdf(self, z: Number) -> Number:
        from scipy.special import stdtr

        return plain(stdtr(self.df, z))

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        return self._at(self.loc if loc is None else loc, self.scale if scale is None else scale)

    def _at(self, loc: Number, scale: Number) -> StudentT:
        return StudentT(loc, scale, self.df)

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        return {"loc": self.loc, "scale": self.scale}

    def scale_grid(self, default: Hypothesis | None) -> Number:
        # JASP's range for δ, in the units of any default scale, and as far beyond the user's if that is wider.
        usual = 1.5 * (default.scale / 2**-0.5) if isinstance(default, StudentT) else 0
        return np.linspace(0, np.clip(usual, 2 * self.scale, 75 * self.scale), 151)[1:]


class Cauchy(StudentT):
    """Jeffreys's prior on effect size. Half of its mass lies within `scale` of `loc`.

    Name a lone number, as in ``Cauchy(scale=1)``.

    Parameters
    ----------
    loc, scale : float or array
        The centre and the width, in the effect's own units.

    References
    ----------
    Jeffreys (1961); Rouder and others (2009).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, jf.Cauchy()).bf10:.2f}")
    1.26
    """

    words = "a Cauchy prior with location {loc} and scale {scale}"

    @no_lone_number
    def __init__(self, loc: Number = 0.0, scale: Number = 2**-0.5) -> None:
        super().__init__(loc, scale, 1.0)

    def __str__(self) -> str:
        return f"Cauchy({show(self.loc)}, {show(self.scale)})"

    def distribution(self) -> Any:
        import pymc as pm

        return pm.Cauchy.dist(np.float64(self.loc), np.float64(self.scale))

    def _cdf(self, z: Number) -> Number:
        return maths(z).atan2(1.0, -z) / math.pi

    def _at(self, loc: Number, scale: Number) -> StudentT:
        return Cauchy(loc, scale)


class Normal(StudentT):
    """A normal prior with mean `loc` and standard deviation `scale`.

    Parameters
    ----------
    loc, scale : float or array
        The centre and the width, in the effect's own units.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, jf.Normal(0, 0.5)).bf10:.2f}")
    2.07
    """

    words = "a normal prior with mean {loc} and standard deviation {scale}"

    @no_lone_number
    def __init__(self, loc: Number = 0.0, scale: Number = 1.0) -> None:
        super().__init__(loc, scale, _NORMAL_DF)

    def __str__(self) -> str:
        return f"Normal({show(self.loc)}, {show(self.scale)})"

    def distribution(self) -> Any:
        import pymc as pm

        return pm.Normal.dist(np.float64(self.loc), np.float64(self.scale))

    def _cdf(self, z: Number) -> Number:
        from scipy.special import ndtr

        return plain(ndtr(z))

    def _at(self, loc: Number, scale: Number) -> StudentT:
        return Normal(loc, scale)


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

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        """The location is the mean, and the scale is the width κ = 2 / (a + b), as for a stretched beta."""
        own = self.settings(None)
        mean, width = (
            own["loc"] if loc is None else loc,
            own["scale"] if scale is None else positive(scale, "scale"),
        )
        require((mean > 0) & (mean < 1), "a beta prior's mean must lie between 0 and 1", mean)
        return Beta(2 * mean / width, 2 * (1 - mean) / width)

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
        if space.parameter == RANK_CORRELATION:
            return [(0.0, DensityPrior(_OnKendallsTau(self.a), RANK_CORRELATION))]
        return super().pieces(space)

    def describe(self, space: Space) -> str:
        return f"sin(πτ/2) ~ {self}" if space.parameter == RANK_CORRELATION else super().describe(space)

    def in_words(self, space: Space) -> str:
        latent = " on the latent correlation sin(πτ/2)" * (space.parameter == RANK_CORRELATION)
        return super().in_words(space) + latent

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        return (
            StretchedBeta(self.kappa if scale is None else scale) if loc is None else super().varied(loc=loc)
        )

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


EFFECT_SIZE = Parameter("δ", "effect size", default=Cauchy())
PROPORTION = Parameter("θ", "proportion", lower=0, upper=1, closed=True, test_value=0.5, default=Beta())
CORRELATION = Parameter("ρ", "correlation", lower=-1, upper=1, default=StretchedBeta())
RANK_CORRELATION = Parameter("τ", "rank correlation", lower=-1, upper=1, default=StretchedBeta())


def resolvable(centre: Number, width: Number) -> tuple[Number, Number]:
    """Refuse a peak whose panels' edges would be lost to rounding, which the error bound cannot see."""
    require(
        width > 1e-14 * (1 + magnitude(centre)),
        "the prior is too narrow to integrate: use Point or PointNull",
    )
    require(width <= 1e14, "the prior is too wide to integrate: use a scale of at most 1e14")
    return centre, width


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
