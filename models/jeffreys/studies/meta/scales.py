"""The scales of effect sizes, the conversions between them, and the effect sizes of other studies."""

from __future__ import annotations

import math
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from jeffreys.arrays import Array, log_gamma_half_step, require
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.priors import Cauchy

type Scale = Literal["d", "z", "log_odds_ratio"]

#: About how large each scale's numbers are where d is 1. The default priors are in these units.
UNITS = {"d": 1.0, "z": 0.5, "log_odds_ratio": math.pi / math.sqrt(3)}
NAMES = {"d": "Cohen's d", "z": "Fisher's z", "log_odds_ratio": "log odds ratio"}
PARAMETERS = {
    scale: Parameter("μ", f"mean {NAMES[scale]}", default=Cauchy(0, unit * 2**-0.5))
    for scale, unit in UNITS.items()
}
_LEVELS = np.array([0.975, 0.95])


def checked_scale(scale: object) -> Scale:
    if not isinstance(scale, str) or scale not in UNITS:
        advice = "; for correlations use MetaAnalysis.from_correlations" * (scale == "r")
        raise ValueError(f'scale must be "d", "z" or "log_odds_ratio", not {scale!r}{advice}')
    return scale  # type: ignore[return-value]


class Effects(NamedTuple):
    """Estimates and standard errors. `cutoffs` (study, 2) has the estimates whose one-sided p is .025 and .05."""

    values: Array
    errors: Array
    cutoffs: Array


def normal_cutoffs(errors: Array) -> Array:
    return np.outer(errors, ndtri(_LEVELS))


def _critical_t(df: Any) -> Array:
    return np.asarray(stdtrit(np.reshape(df, (-1, 1)), _LEVELS))


def from_correlations(r: Array, n: Array) -> Effects:
    """On Fisher's z, with the cutoffs of the t test of r."""
    require(~(np.abs(r) >= 1), "each r must lie strictly between -1 and 1", r)
    require(~(n <= 3), "each correlation needs more than 3 pairs", n)
    return Effects(np.arctanh(r), (n - 3) ** -0.5, np.arcsinh(_critical_t(n - 2) / np.sqrt(n - 2)[:, None]))


def converted(effects: Effects, source: Scale, target: Scale) -> Effects:
    """By way of d. Between d and z, each study is taken as a t test of two equal groups, as in RoBMA."""
    if source == target:
        return effects
    values, errors, cutoffs = effects
    if source == "z":
        values, cutoffs = 2 * np.sinh(values), 2 * np.sinh(cutoffs)
        errors = np.sqrt((values**2 + 8) / (2 * (errors**-2 + 3)))
    else:
        values, errors, cutoffs = (each / UNITS[source] for each in effects)
    if target != "z":
        return Effects(*(each * UNITS[target] for each in (values, errors, cutoffs)))
    n = (values**2 + 8) / (2 * errors**2)
    require(~(n <= 3), "to be converted to z, each standard error must imply a sample size above 3", n)
    if np.allclose(cutoffs, normal_cutoffs(errors), rtol=1e-12, atol=0):
        cutoffs = 2 * _critical_t(n - 2) / np.sqrt(n)[:, None]
    return Effects(np.arcsinh(values / 2), (n - 3) ** -0.5, np.arcsinh(cutoffs / 2))


def of_study(study: Any) -> tuple[Scale, Effects]:
    """A study's effect size, on the scale that is usual for its design."""
    from jeffreys.studies.correlation import Correlation
    from jeffreys.studies.proportions.study import TwoProportions
    from jeffreys.studies.ttest.study import TTest
    from jeffreys.studies.welch.study import Welch

    if isinstance(study, TTest):
        return "d", _hedges_g(*_columns(study.t, study.n_effective, study.df, study.df, study.n))
    if isinstance(study, Welch):
        return "d", _welchs_g(*_columns(*chain(*study._moments())))
    if isinstance(study, Correlation):
        return "z", from_correlations(*_columns(study.r, study.n - study.controls))
    if isinstance(study, TwoProportions):
        a, first, c, second = _columns(*study.counts)
        return "log_odds_ratio", _log_odds_ratio(np.array([a, first - a, c, second - c]))
    raise ValueError(
        f"a meta-analysis takes t tests, correlations and two proportions, not a {type(study).__name__}: "
        "give its estimate and standard error to MetaAnalysis"
    )


def _columns(*numbers: Any) -> list[Array]:
    return [np.ravel(each).astype(float) for each in np.broadcast_arrays(*numbers)]


def _hedges_g(t: Array, n_effective: Array, test_df: Array, df: Array, n: Array) -> Effects:
    """The unbiased estimate of δ, with its large-sample variance (Hedges and Olkin 1985). `df` is that of the SD."""
    require(df > 1, "each t test needs more than 1 degree of freedom", df)
    per_t = np.exp(log_gamma_half_step((df - 1) / 2)) / np.sqrt(df / 2 * n_effective)
    g = t * per_t
    return Effects(g, np.sqrt(1 / n_effective + g**2 / (2 * n)), _critical_t(test_df) * per_t[:, None])


def _welchs_g(n1: Array, mean1: Array, spread1: Array, n2: Array, mean2: Array, spread2: Array) -> Effects:
    """The same for unequal variances, with Satterthwaite's degrees of freedom for each sum of them."""
    sizes = np.array([n1, n2])
    variances = np.array([spread1, spread2]) ** 2 / (sizes - 1)
    of_difference, pooled = variances / sizes, variances * sizes / (n1 + n2)
    test_df, df = (each.sum(0) ** 2 / (each**2 / (sizes - 1)).sum(0) for each in (of_difference, pooled))
    t = (mean1 - mean2) / np.sqrt(of_difference.sum(0))
    return _hedges_g(t, pooled.sum(0) / of_difference.sum(0), test_df, df, df + 2)


def _log_odds_ratio(cells: Array) -> Effects:
    """A table with an empty cell has a half added to each, as is usual."""
    cells = cells + 0.5 * (cells == 0).any(0)
    errors = np.sqrt((1 / cells).sum(0))
    return Effects(np.array([1, -1, -1, 1]) @ np.log(cells), errors, normal_cutoffs(errors))
