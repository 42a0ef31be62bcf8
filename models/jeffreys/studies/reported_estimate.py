"""The test of a published estimate, from its standard error or its interval."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from jeffreys.arrays import Number, count, finite, magnitude, one, plain, positive, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.joint import Joint
from jeffreys.core.study import Study, given_study
from jeffreys.data.labels import aligned
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.hypotheses.priors import Normal, StudentT

#: The most standard errors that an estimate may lie from 0.
MAX_Z = 1e8


class ReportedEstimate(EffectStudy):
    """A test of any effect θ whose estimate is normal around it, with a known standard error.

    The units are yours, so there is no default prior. Give a ratio and its standard error on the log scale.

    Parameters
    ----------
    estimate, error : float or array
        The estimate and its standard error. Arrays broadcast, and each element is a study.
    df : float or array, optional
        The degrees of freedom of the standard error. (estimate − θ)/error then has a central t distribution.
    test_value : float
        The θ of the point null.
    n : int or array
        The sample size, which matters only to a `ShrinkingPeriNull`.

    References
    ----------
    Dienes and McLatchie (2018).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.ReportedEstimate(5.5, 32.35)
    >>> print(f"{jf.bayes_factor(study, jf.Normal(0, 13.3).greater()).bf10:.2f}")
    0.97
    """

    parameter = Parameter("θ", "effect")
    batched = ("_spread", "n")
    _is_ratio = False

    def __init__(
        self,
        estimate: Number,
        error: Number,
        df: Number | None = None,
        *,
        test_value: float = 0.0,
        n: Number = 1,
    ) -> None:
        self.labels, (estimate, error, df, n) = aligned(estimate, error, df, n)
        self.n = count(n, "n", 1)
        estimate, error = finite(estimate, "estimate"), positive(error, "error")
        require((error >= 1e-100) & (error <= 1e100), "error must lie between 1e-100 and 1e100", error)
        require(
            magnitude(estimate) <= MAX_Z * error, "the estimate must lie within 1e8 errors of 0", estimate
        )
        if df is not None:
            require((df := finite(df, "df")) >= 1, "df must be at least 1", df)
        # The density is symmetric in θ and the estimate, so it also serves as the likelihood.
        self._spread = Normal(estimate, error) if df is None else StudentT(estimate, error, df)
        self.test_value = one(finite(test_value, "test_value"), "test_value")
        self._set_shape()

    @classmethod
    def from_interval(
        cls,
        estimate: Number,
        lower: Number,
        upper: Number,
        df: Number | None = None,
        *,
        level: float = 0.95,
        ratio: bool = False,
        test_value: float = 0.0,
    ) -> Self:
        """From an estimate and its confidence interval, which must be symmetric but for rounding.

        Parameters
        ----------
        level : float
            The interval's coverage.
        ratio : bool
            The three numbers are of an odds, risk or hazard ratio. θ is then its natural log, and so are the
            priors and `test_value`.
        """
        from scipy.special import ndtri, stdtrit

        require(0.5 <= level < 1, "level must lie between 0.5 and 1, such as 0.95", level)
        require(
            not (ratio and test_value == 1), "test_value is the ratio's log: for a ratio of 1, leave it at 0"
        )
        labels, (*given, df) = aligned(estimate, lower, upper, df)
        read = positive if ratio else finite
        estimate, lower, upper = map(read, given, ("estimate", "lower", "upper"))
        require(
            (lower < estimate) & (estimate < upper), "the estimate must lie between lower and upper", estimate
        )
        with np.errstate(all="ignore"):
            logs = np.log(estimate), np.log(lower), np.log(upper)
            skew, log_skew = _skew(estimate, lower, upper), _skew(*logs)
        if ratio:
            estimate, lower, upper, skew = *logs, log_skew
        require(
            ratio or ~((skew > 0.03) & (log_skew < skew / 3)),
            "the interval is symmetric in logs, as that of a ratio is: give ratio=True, or else the standard error",
        )
        require(
            skew < 0.25, "the interval is not symmetric around the estimate, so it gives no standard error"
        )
        if df is not None:
            require((df := finite(df, "df")) >= 1, "df must be at least 1", df)
        reach = ndtri((1 + level) / 2) if df is None else stdtrit(df, (1 + level) / 2)
        study = cls(estimate, plain((upper - lower) / (2 * reach)), df, test_value=test_value)
        study.labels, study._is_ratio = labels, ratio
        study.prior_note = "θ is the natural log of the ratio." * bool(ratio)
        return study

    def __str__(self) -> str:
        spread = self._spread
        df = "" if isinstance(spread, Normal) else f", df = {show(spread.df)}"
        estimate = f"log({show(np.exp(spread.loc), 4)}) = " if self._is_ratio else ""
        estimate += show(spread.loc)
        return f"Test of a reported estimate: {estimate}, standard error {show(spread.scale)}{df}"

    def observe(self, effect: Any) -> None:
        import pymc as pm

        estimate, error, df = np.array([self._spread.loc, self._spread.scale, self._spread.df])
        if isinstance(self._spread, Normal):
            pm.Normal("estimate", effect, error, observed=estimate)
        else:
            pm.StudentT("estimate", df, mu=effect, sigma=error, observed=estimate)

    def log_ratio(self, coordinate: Number) -> Number:
        return self._spread.log_density(coordinate, self.parameter)

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._spread.loc, self._spread.scale

    def closed_form(self, piece: PointPrior | DensityPrior) -> Number | None:
        if isinstance(piece, PointPrior) or not piece.is_whole:
            return None
        if not isinstance(prior := piece.density, Normal) or not isinstance(self._spread, Normal):
            return None
        spread = np.hypot(prior.scale, self._spread.scale)
        return plain(-(((self._spread.loc - prior.loc) / spread) ** 2) / 2 - np.log(spread * math.tau**0.5))

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        return Joint([self]).extended(
            given_study(data) or ReportedEstimate(*data, **named, test_value=self.test_value)
        )


def _skew(estimate: Number, lower: Number, upper: Number) -> Number:
    """The estimate's distance from the interval's middle, as a share of the half-width."""
    return np.abs(lower + upper - 2 * estimate) / (upper - lower)
