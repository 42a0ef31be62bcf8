"""The sampling distribution of the log Bayes factor as the sample grows, and the paper's figures of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.nulls import PeriNull, PointNull
from jeffreys.hypotheses.priors import Cauchy
from jeffreys.planning.asymptotics import Asymptotics
from jeffreys.planning.exact import LEAST_LEVEL, over_sizes
from jeffreys.planning.families import scenario_for
from jeffreys.planning.scenario import Effect, Scenario, single
from jeffreys.planning.statistics import Sizes
from jeffreys.progress import quiet_on_request
from jeffreys.studies.ttest.study import TTest

if TYPE_CHECKING:
    import xarray as xr

MAX_SIZES = 100_000
_CURVES = ("exact", "asymptotic", "point_null")
# Each figure's second curve, its step in n, and its panels' (true effect, peri-null scale), row by row.
_FIGURES = {
    1: ("asymptotic", 100, [(0.167, 0.05), (0.314, 0.10), (0.182, 0.05), (0.348, 0.10)]),
    2: ("asymptotic", 100, [(0.0, 0.05), (0.0, 0.10)]),
    3: ("point_null", 20, [(0.167, 0.05), (0.314, 0.10), (0.0, 0.05), (0.0, 0.10)]),
}


@quiet_on_request
def evidence_curves(
    family: type,
    effect: Effect,
    n: Any,
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    curves: Sequence[str] = ("exact",),
    level: float = 0.95,
    test_value: float | None = None,
    progressbar: bool | None = None,
    **settings: Any,
) -> xr.Dataset:
    """The mean and central interval of log BF10 over repeated studies, at each of many sample sizes.

    Parameters
    ----------
    n : list or array of int, or a tuple of two
        The sample sizes. A tuple holds those of the first and of the second group.
    curves : sequence of {"exact", "asymptotic", "point_null"}
        The sampling distribution, its asymptotic form (NaN where that is undefined), and the exact
        distribution with the point null in place of `null`.
    level : float
        The share of studies between `lower` and `upper`.
    progressbar : bool, optional
        By default, progress is shown if the work is slow.
    family, effect, alternative, null, test_value, **settings
        As for `sampling_distribution`.

    Returns
    -------
    xarray.Dataset
        `mean`, `lower` and `upper` over ("curve", "n"), and the scalar `limit`, which is NaN if there is
        none. With two groups, "n" is the size of the first and the coordinate "n2" that of the second.

    Examples
    --------
    >>> import jeffreys as jf
    >>> curves = jf.planning.evidence_curves(jf.TTest, 0.167, [1000, 10_000], jf.Cauchy(0, 1), jf.PeriNull(0.05))
    >>> curves["mean"].values.round(2).tolist()
    [[1.04, 2.15]]
    """
    import xarray as xr

    scenario = scenario_for(family, effect, alternative, null, test_value=test_value, **settings)
    sizes = tuple(np.broadcast_arrays(*map(np.atleast_1d, scenario.sizes(n))))
    require(sizes[0].ndim == 1 and 0 < sizes[0].size <= MAX_SIZES, f"n must list 1 to {MAX_SIZES} sizes")
    names, level = [curves] if isinstance(curves, str) else list(curves), single(level, "level")
    require(bool(names) and set(names) <= set(_CURVES), f"curves must be among {_CURVES}, not {curves!r}")
    require(0 < level <= 1 - 2 * LEAST_LEVEL, "level must lie between 0 and 1, such as 0.95", level)
    levels = np.array([1 - level, 1 + level]) / 2
    values = np.array([_curve(name, scenario, sizes, levels, progressbar) for name in names])
    limit = scenario.limit(scenario.fixed_effect)
    variables = {name: (("curve", "n"), values[..., k]) for k, name in enumerate(("mean", "lower", "upper"))}
    coords = {name: ("n", size.astype(int)) for name, size in zip(("n", "n2"), sizes, strict=False)}
    return xr.Dataset(
        variables | {"limit": math.nan if limit is None else limit},
        coords | {"curve": names},
        scenario.described() | {"level": level},
    )


def _curve(name: str, scenario: Scenario, sizes: Sizes, levels: Array, progressbar: bool | None) -> Array:
    """For each size, the mean and the quantiles."""
    if name != "asymptotic":
        tested = scenario.changed(null=PointNull()) if name == "point_null" else scenario
        return over_sizes(
            lambda batch: [batch.moments()[0], *batch.quantile(levels).T], tested, sizes, progressbar
        ).T
    total, result = np.sum(sizes, axis=0), np.empty((len(sizes[0]), 3))
    designs, design = np.unique(np.transpose(sizes / total), axis=0, return_inverse=True)
    for index, shares in enumerate(designs):
        distribution = Asymptotics(scenario, tuple(shares)).distribution(total[design == index, None])
        result[design == index] = np.hstack([distribution.moments()[0], distribution.quantile(levels)])
    return result


def peri_null_figure(number: int, n: Any = None) -> xr.Dataset:
    """The curves of Figure 1, 2 or 3 of Ly and Wagenmakers, integrated where the paper simulates.

    Each panel is a one-sample t test of Cauchy(0, 1) against a peri-null. Figure 1 (a true effect) and
    Figure 2 (none) set the exact distribution beside the asymptotic one, Figure 3 beside the point null's.

    Parameters
    ----------
    number : {1, 2, 3}
    n : array of int, optional
        By default 100 sizes: up to 10,000, or up to 2,000 for Figure 3.

    Returns
    -------
    xarray.Dataset
        As from `evidence_curves`, with a further dimension "panel" (row by row, two to a row) that has the
        coordinates "effect" and "scale".

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses", Figures 1 to 3.

    Examples
    --------
    >>> import jeffreys as jf
    >>> figure = jf.planning.peri_null_figure(1, n=[1000])
    >>> round(figure["mean"].sel(panel=0, curve="exact").item(), 3)
    1.037
    """
    import xarray as xr

    require(number in list(_FIGURES), f"the figures are 1, 2 and 3, not {number!r}")
    other, step, panels = _FIGURES[number]
    sizes = step * np.arange(1, 101) if n is None else n
    each = [
        evidence_curves(TTest, effect, sizes, Cauchy(0, 1), PeriNull(scale), curves=("exact", other))
        for effect, scale in panels
    ]
    effects, scales = np.transpose(panels)
    figure = xr.concat(each, "panel", data_vars="all", combine_attrs="drop_conflicts")
    coords = {"panel": np.arange(len(panels)), "effect": ("panel", effects), "scale": ("panel", scales)}
    return figure.assign_coords(coords).assign_attrs(figure=number)
