"""Marginal means and R², from joint draws of a model's coefficients or of an average's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from jeffreys.arrays import Array, require
from jeffreys.averaging.results import ModelAverage
from jeffreys.averaging.verb import average
from jeffreys.comparison.evidences import evidence
from jeffreys.comparison.posteriors import Posterior
from jeffreys.core.term_study import TermStudy
from jeffreys.data.marginals import Marginals
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.numerics.distributions import Distribution, Draws, PointMass

_DRAWS, _FEWEST_DRAWS, _MOST_NUMBERS, _MOST_CELLS = 2**16, 2**12, 2**24, 10_000


def marginal_means(
    source: TermStudy[Any] | ModelAverage,
    factor: str | Sequence[str],
    level: float = 0.95,
    *,
    hypothesis: Hypothesis | None = None,
) -> pd.DataFrame:
    """The estimated marginal mean of each level or cell, with a central interval.

    Means are averaged evenly over the levels of the other factors, at the covariates' means and for an average
    level of each random factor. A GLM's are on its link scale, for one unit of exposure.

    Parameters
    ----------
    source : Anova, Regression, GLM or ModelAverage
        A study gives the means in its model with every term, and the result of `average` over all its models.
    factor : str or sequence of str
        A fixed factor, or several, as in ``"a:b"`` or ``["a", "b"]``.
    level : float
        The probability within the interval.
    hypothesis : Terms, Order or prior on g, optional
        For a study, the model to take the means from.

    Returns
    -------
    pandas.DataFrame
        `mean`, `sd`, `lower` and `upper`, indexed by level. They come from fixed draws, and are accurate to
        about 2% of the SD.

    References
    ----------
    Searle, Speed and Milliken (1980).

    Examples
    --------
    >>> import jeffreys as jf
    >>> means = jf.marginal_means(jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth()), "dose")
    >>> means["mean"].round().tolist()
    [11.0, 20.0, 26.0]
    """
    require(
        not isinstance(factor, Hypothesis) and not isinstance(level, Hypothesis),
        'give the hypothesis by name, as in marginal_means(study, "a", hypothesis=Terms(["a"]))',
    )
    require(0 < level < 1, "level must lie between 0 and 1, such as 0.95", level)
    design = _study(source).design
    marginals = Marginals(design)
    names = marginals.crossed(factor)
    count = math.prod(len(marginals.factors[name]) for name in names)
    require(
        bool(names) and count <= _MOST_CELLS, f"name one or more factors, with up to {_MOST_CELLS:,} cells"
    )
    cells, origin = marginals.cells(names), design.origin()
    intercept, coefficients = _draws(source, hypothesis)
    rows = []
    for setting in cells.values():
        means = intercept + coefficients @ (marginals.row(setting)[1:] - origin)
        sd = means.std() if design.intercept_has_variance else math.inf
        rows.append([means.mean(), sd, *np.quantile(means, [(1 - level) / 2, (1 + level) / 2])])
    index = pd.MultiIndex.from_tuples(cells, names=names)
    return pd.DataFrame(
        rows, index if names[1:] else index.get_level_values(0), ["mean", "sd", "lower", "upper"]
    )


def r_squared(source: TermStudy[Any] | ModelAverage, hypothesis: Hypothesis | None = None) -> Posterior:
    """The posterior of R²: the variance of the fitted values, over that plus the variance of the residuals.

    Only the fixed terms are fitted, so the variance of any random terms counts as unexplained.

    Parameters
    ----------
    source : Anova, Regression or ModelAverage
        A study gives R² in its model with every term. The result of `average` gives it over all its models,
        with a point mass at zero for the one that has no fixed term.
    hypothesis : Terms, Order or prior on g, optional
        For a study, the model to take R² from.

    Returns
    -------
    Posterior
        From fixed draws, and accurate to about 2% of its SD.

    References
    ----------
    Gelman, Goodrich, Gabry and Vehtari (2019).

    Examples
    --------
    >>> import jeffreys as jf
    >>> fit = jf.r_squared(jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth()))
    >>> print(f"{fit.median():.2f}")
    0.77
    """
    study = _study(source)
    require(study.has_normal_errors, "R² needs a normal response: use a Regression or an Anova")
    design, coefficients = study.design, _draws(source, hypothesis)[1]
    columns = np.column_stack([design.matrix(), design.numeric_response()])
    columns -= np.average(columns, 0, design.weights)
    root = np.linalg.qr(
        columns if design.weights is None else columns * design.weights[:, None] ** 0.5, mode="r"
    )
    fitted = coefficients[coefficients.any(1)] @ root[:, :-1].T
    explained, unexplained = (np.vecdot(each, each) for each in (fitted, root[:, -1] - fitted))
    parts: list[Any] = [(len(coefficients) - len(fitted), PointMass(0.0))]
    if len(fitted):
        parts.append((len(fitted), Draws(explained / (explained + unexplained), support=(0, 1))))
    return Posterior(Distribution(parts), "R²")


def _study(source: object) -> TermStudy[Any]:
    study = source.study if isinstance(source, ModelAverage) else source
    if not isinstance(study, TermStudy):
        raise ValueError(
            f"expected a study with a formula, such as an Anova, or its average, not {type(source).__name__}"
        )
    return study


def _draws(source: TermStudy[Any] | ModelAverage, hypothesis: Hypothesis | None) -> tuple[Array, Array]:
    """Those of the intercept, and of the coefficients as (draw, column). They are the same each time."""
    width = len(_study(source).design.column_names)
    size = min(max(_MOST_NUMBERS // (width + 1), _FEWEST_DRAWS), _DRAWS)
    if hypothesis is None:
        if not isinstance(source, ModelAverage):
            source = average(source, always=source.terms, random_seed=0)
        drawn = source.sample(size, random_seed=0)["posterior"]
        return drawn["intercept"].data[0], drawn["coefficients"].data[0]
    if isinstance(source, ModelAverage):
        raise ValueError("an average is over all its models: for one hypothesis, give the study instead")
    found, rng = evidence(source, hypothesis, random_seed=0), np.random.default_rng(0)
    require(np.ndim(found.log_ratio) == 0, "give one hypothesis, not an array of them")
    # An order may be a union of several regions.
    regions = rng.choice(len(found.pieces), size, p=softmax(found.log_shares))
    intercept, coefficients = np.empty(size), np.zeros((size, width))
    for region, count in zip(*np.unique(regions, return_counts=True), strict=True):
        piece, rows = found.pieces[region][1], regions == region
        if (joint := source.joint_posterior(piece, int(count))) is None:
            raise ValueError("this model's posterior needs the bridge route: use the draws of its evidence")
        own = joint.draws(int(count), rng)
        intercept[rows] = own["intercept"]
        coefficients[np.ix_(rows, source.design.positions(piece.terms))] = own["coefficients"]
    return intercept, coefficients
