"""The forest and funnel plots of a meta-analysis."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from jeffreys.arrays import require
from jeffreys.plots.frame import Frame
from jeffreys.plots.style import BLUE, GREY, ORANGE, PALE, factor, number
from jeffreys.studies.meta.average import MetaAverage
from jeffreys.studies.meta.scales import NAMES
from jeffreys.studies.meta.study import MetaAnalysis

_MOST_NAMED = 60


def forest(result: MetaAverage, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Each study's estimate and its shrunken effect, above the mean effect and the prediction for a new study.

    The figures on the right are the blue and orange estimates. Over 60 studies are sorted, and not named.

    Parameters
    ----------
    result
        From `average` of a `MetaAnalysis`.
    ax
        Where to draw: by default a new figure.
    level
        The probability within each central interval.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.forest(jf.average(jf.MetaAnalysis.from_frame(jf.datasets.power_pose(), "d", "se")))
    """
    require(isinstance(result, MetaAverage), "plots.forest takes the result of average(MetaAnalysis(...))")
    table, given = result.studies(level), result.posterior(conditional=True)
    is_cut, is_named = (whole := given.uncut()) is not given, len(table) <= _MOST_NAMED
    table = table if is_named else table.sort_values("estimate")
    overall = {
        "μ, uncut prior" if is_cut else "μ, given an effect": whole,
        "μ, averaged": result.posterior(),
        "New study": result.predict(),
    }
    summaries = np.array([[each.mean(), *each.interval(level)] for each in overall.values()])
    shrunken, height = table[["mean", "lower", "upper"]].to_numpy(), min(len(table), _MOST_NAMED)
    frame = Frame.of(ax, "forest", inches_high=forest_inches(len(table)) if is_named else 7)
    ax, size = frame.ax, 4 if is_named else 1
    rows, offset = (np.arange(height), 0.17) if is_named else (np.linspace(0, 19, len(table)), 0)
    reach = ndtri((1 + level) / 2) * table["error"]
    ax.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    observed = table[["estimate"]].to_numpy() + np.outer(reach, [0, -1, 1])
    for words, marker, colour, at, spans in (
        ("Observed", "s", GREY, rows - offset, observed),
        ("True effect, averaged over models", "o", BLUE, rows + offset, shrunken),
    ):
        ax.hlines(at, *spans.T[1:], color=colour, linewidth=size / 3.5)
        ax.plot(spans[:, 0], at, marker, color=colour, markersize=size)
        frame.header.key(words, linestyle="", marker=marker, color=colour, markersize=4)
    first = round(rows[-1]) + 2
    for row, (mean, lower, upper) in enumerate(summaries, first):
        ax.hlines(row, lower, upper, color=ORANGE, linewidth=2)
        ax.plot(mean, row, "D", markersize=5.5, color=ORANGE)
    inclusion = result.inclusion()["log_bf_incl"]
    frame.header.note(
        "Inclusion BF: " + ", ".join(f"{part} {factor(each)}" for part, each in inclusion.items())
    )
    frame.header.note(f"Means and {100 * level:g}% intervals, {_bias(result.study)}")
    resolution = float(np.median(table["error"])) / 10

    def written(rows: Any) -> list[str]:
        return ["{} [{}, {}]".format(*(number(each, resolution) for each in row)) for row in rows]

    blank = [""] * (1 if is_named else first)
    names, values = (list(table.index), written(shrunken)) if is_named else ([], [])
    frame.label(_axis(result.study))
    frame.rows([*names, *blank, *overall], [*values, *blank, *written(summaries)])
    return ax


def forest_inches(studies: int) -> float:
    """A height at which a forest plot's names are legible."""
    return 2.3 + 0.22 * min(studies, _MOST_NAMED)


def funnel(result: MetaAverage | MetaAnalysis, ax: Axes | None = None) -> Axes:
    """The estimates against their standard errors, with the region where they are not significant.

    Publication bias leaves a gap within that region, and estimates that crowd along its edge.

    Parameters
    ----------
    result
        A `MetaAnalysis`, or its `average`, which adds the averaged effect and the evidence for bias.
    ax
        Where to draw: by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.funnel(jf.MetaAnalysis.from_frame(jf.datasets.bem(), "d", "se"))
    """
    study = result.study if isinstance(result, MetaAverage) else result
    require(isinstance(study, MetaAnalysis), "plots.funnel takes a MetaAnalysis, or its average")
    frame = Frame.of(ax, "funnel")
    ax, errors, centre = frame.ax, np.array([0, 1.1 * study.errors.max()]), study.rows.centre
    for p, colour, words in (0.05, "#CCCCCC", ".05 < p < .10"), (0.1, PALE, "p > .10"):
        ax.fill_betweenx(errors, ndtri(p / 2) * errors, -ndtri(p / 2) * errors, color=colour, linewidth=0)
        frame.header.patch(words, colour)
    limits = centre + ndtri(0.975) * np.outer(errors, [-1, 0, 1])
    frame.header.key(
        "Fixed effect, with 95% limits", ax.plot(limits, errors, "--", color=GREY, linewidth=1)[0]
    )
    ax.plot(study.estimates, study.errors, "o", color=BLUE, markersize=4.5 if study.n < 200 else 2, alpha=0.8)
    if isinstance(result, MetaAverage):
        line = ax.axvline(float(result.posterior().mean()), color=ORANGE, linewidth=1.5)
        frame.header.key("Mean of μ, averaged over models", line)
        evidence = result.inclusion()["log_bf_incl"].get("bias")
        frame.header.note(
            _bias(study).capitalize() + ("" if evidence is None else f": BF = {factor(evidence)}")
        )
    ax.set_ylim(*errors[::-1])
    frame.label(_axis(study), "Standard error")
    return ax


def _axis(study: MetaAnalysis) -> str:
    return NAMES[study.scale][0].upper() + NAMES[study.scale][1:]


def _bias(study: MetaAnalysis) -> str:
    return (
        f"allowing for bias towards {study.bias} estimates" if study.bias else "assuming no publication bias"
    )
