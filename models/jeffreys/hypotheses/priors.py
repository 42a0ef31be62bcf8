"""Named prior densities on one effect."""

from __future__ import annotations

import math
from copy import copy
from typing import Any

import numpy as np

from jeffreys.arrays import (
    Number,
    finite,
    log_gamma_half_step,
    magnitude,
    maths,
    plain,
    positive,
    require,
)
from jeffreys.hypotheses.base import Hypothesis, no_lone_number
from jeffreys.hypotheses.effects import DensityHypothesis, show
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import Density, ModesAndScales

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

    def _at(self, loc: Number, scale: Number) -> Hypothesis:
        return StudentT(loc, scale, self.df) if type(self) is StudentT else type(self)(loc, scale)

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


EFFECT_SIZE = Parameter("δ", "effect size", default=Cauchy())


def resolvable(centre: Number, width: Number) -> tuple[Number, Number]:
    """Refuse a peak whose panels' edges would be lost to rounding, which the error bound cannot see."""
    require(
        width > 1e-14 * (1 + magnitude(centre)),
        "the prior is too narrow to integrate: use Point or PointNull",
    )
    require(width <= 1e14, "the prior is too wide to integrate: use a scale of at most 1e14")
    return centre, width
