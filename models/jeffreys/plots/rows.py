"""Plots with a row for each term or hypothesis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from jeffreys.arrays import Number, count, require
from jeffreys.averaging.results import ModelAverage
from jeffreys.averaging.variants import VariantAverage
from jeffreys.comparison.bayes_factors import BayesFactor
from jeffreys.comparison.comparisons import Comparison
from jeffreys.comparison.evidences import Evidence
from jeffreys.plots.frame import Frame
from jeffreys.plots.style import BLUE, GREY, PALE, SKY, factor, minus, number

type Average = ModelAverage | VariantAverage

_MOST_TERMS, _MOST_MODELS = 40, 1000
_LEGIBLE_ROW = 7.0  # points


def inclusion(result: Average, ax: Axes | None = None, *, top: int | None = None) -> Axes:
    """Each term's posterior and prior probability of being in the model, and its inclusion Bayes factor.

    With interactions the Bayes factors are over matched models, as in the printed result.

    Parameters
    ----------
    result
        From `average`.
    ax
        Where to draw: by default a new figure.
    top
        How many of the most probable terms to show. By default as many as are legible, up to 40.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> crime = jf.average(jf.Regression("y ~ Ed + Ineq + Po1", jf.datasets.us_crime()))
    >>> ax = jf.plots.inclusion(crime)
    """
    table = _optional_terms(result, "inclusion")
    require(len(table) > 0, "every term is in every model, so there are no inclusion probabilities to plot")
    wanted = min(len(table), _MOST_TERMS if top is None else int(count(top, "top", 1)))
    frame = _frame(ax, "inclusion", wanted)
    shown = table.head(wanted if top or ax is None else min(wanted, _legible(frame)))
    ax, rows = frame.ax, np.arange(len(shown))
    ax.barh(rows, shown["p_incl"], 0.7, color=SKY, label="Posterior")
    frame.header.patch("Posterior", SKY)
    ax.vlines(shown["prior_incl"], rows - 0.35, rows + 0.35, color="black", linewidth=1.3, label="Prior")
    frame.header.key(
        "Prior", ls="", marker="|", markersize=0.8 * frame.size, color="black", markeredgewidth=1.3
    )
    if "p_incl_error" in shown and shown["p_incl_error"].max() > 0.002:
        ax.errorbar(shown["p_incl"], rows, xerr=2 * shown["p_incl_error"], fmt="none", ecolor=GREY)
        frame.header.key("± 2 numerical errors", color=GREY)
    ax.set_xlim(0, 1)
    frame.label("Inclusion probability")
    log_factors = result.term_evidence()["log_bf_incl"][shown.index]
    factors = ["none" if np.isnan(each) else factor(each) for each in log_factors]
    title = "Matched inclusion BF" if result.has_interactions else "Inclusion BF"
    frame.rows(list(shown.index), factors, title)
    _remarks(frame, result, len(shown), len(table))
    return ax


def models(result: Average, ax: Axes | None = None, *, top: int = 10) -> Axes:
    """The most probable models: a column for each, as wide as its probability and filled for its terms.

    Parameters
    ----------
    result
        From `average`.
    ax
        Where to draw: by default a new figure.
    top
        How many models to show.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> crime = jf.average(jf.Regression("y ~ Ed + Ineq + Po1", jf.datasets.us_crime()))
    >>> ax = jf.plots.models(crime, top=4)
    """
    terms = list(_optional_terms(result, "models").index)
    require(count(top, "top", 1) <= _MOST_MODELS, f"top must be at most {_MOST_MODELS}", top)
    table = result.models(top)
    used = {term for model in table["terms"] for term in model}
    terms = (
        [term for term in terms if term in used or len(terms) <= _MOST_TERMS]
        or terms
        or list(result.reference)
    )
    frame = _frame(ax, "models", min(len(terms), _MOST_TERMS))
    shown = terms[: _MOST_TERMS if ax is None else min(_MOST_TERMS, _legible(frame))]
    ax, edges = frame.ax, np.append(0, table["probability"].cumsum())
    is_in = np.array([[term in model for model in table["terms"]] for term in shown], dtype=float)
    rows = np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(edges, rows, is_in, cmap=ListedColormap([PALE, BLUE]), vmin=0, vmax=1)
    ax.hlines(rows, 0, edges[-1], color="white", linewidth=1)
    # Between slivers, dividing lines would hide the columns.
    ax.vlines(edges[1:][np.diff(edges) > edges[-1] / 70], rows[0], rows[-1], color="white", linewidth=1)
    ax.set_xlim(0, edges[-1])
    frame.header.patch("In the model", BLUE)
    frame.header.patch("Left out", PALE)
    frame.header.key(
        f"Best {len(table):,} of {result.n_models:,.7g} models; the first has probability {edges[1]:.3g}"
    )
    frame.label("Cumulative posterior probability")
    frame.rows(shown)
    _remarks(frame, result, len(shown), len(terms))
    return ax


def routes(result: BayesFactor | Comparison, ax: Axes | None = None) -> Axes:
    """How far bridge sampling is from quadrature, for each log marginal likelihood, with two standard errors.

    Parameters
    ----------
    result
        From `bayes_factor`, `replication` or `compare`, with ``method="bridge"``.
    ax
        Where to draw: by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.routes(jf.bayes_factor(jf.Binomial(7, 20), method="bridge", random_seed=1))
    """
    found = _evidences(result)
    require(
        any(getattr(each, "check", None) for each in found.values()),
        'there are not two routes to compare: pass method="bridge", with a hypothesis that has quadrature',
    )
    require(
        not any(np.ndim(each.log_ratio) for each in found.values()), "a plot shows one study, not an array"
    )
    gaps = {
        name: _gap(each.log_ratio, each.check and each.check[0], each.raw_error, each.gap)
        for name, each in found.items()
    }
    if isinstance(result, BayesFactor) and result.quadrature is not None:
        gaps["log BF₁₀"] = _gap(result.log_bf10, result.quadrature, result.error, result.gap)
    frame = _frame(ax, "routes", len(gaps))
    ax, rows = frame.ax, np.arange(len(gaps))
    differences, errors, labels = zip(*gaps.values(), strict=True)
    bars = ax.errorbar(differences, rows, xerr=2 * np.array(errors), fmt="o", ms=4, color=BLUE, capsize=2.5)
    reach = 1.1 * np.nanmax(np.abs(differences) + 2 * np.array(errors)) or 1e-3
    ax.set_xlim(-reach, reach)
    frame.header.key("Bridge ± 2 standard errors", bars[0])
    frame.header.key("Quadrature", ax.axvline(0, color=GREY, linestyle="--", linewidth=1))
    if "log BF₁₀" in gaps and isinstance(result, BayesFactor):
        bridge, exact = (
            number(float(each or 0), float(result.error) / 3) for each in (result.log_bf10, result.quadrature)
        )
        frame.header.note(f"log BF₁₀ = {bridge} by the bridge, {exact} by quadrature")
    frame.label("Bridge − quadrature, in logs")
    frame.rows(list(gaps), labels, "Gap in SEs")
    return ax


def _evidences(result: BayesFactor | Comparison) -> dict[str, Evidence]:
    if isinstance(result, Comparison):
        return {str(name): each for name, each in result.evidence.items()}
    require(isinstance(result, BayesFactor), "plots.routes takes the result of bayes_factor or compare")
    studies = (
        {", original": result.given, ", both": result.evidence} if result.given else {"": result.evidence}
    )
    return {
        name + which: each
        for which, pair in studies.items()
        for name, each in zip(("H₁", "H₀"), pair, strict=True)
    }


def _gap(bridge: Number, quadrature: Number | None, error: Number, gap: Any) -> tuple[Number, Number, str]:
    if quadrature is None:
        return np.nan, np.nan, "one route"
    return (bridge - quadrature, error, minus(f"{gap:+.1f}")) if error else (0.0, 0.0, "exact")


def _optional_terms(result: Average, plot: str) -> Any:
    """The inclusion table of the terms that a model may lack, the most probable first."""
    require(
        isinstance(result, ModelAverage | VariantAverage),
        f"plots.{plot} takes the result of jeffreys.average(study)",
    )
    table = result.inclusion().loc[result.term_evidence().index]
    return table.sort_values(["p_incl", "log_bf_incl"], ascending=False, kind="stable")


def _frame(ax: Axes | None, kind: str, rows: int) -> Frame:
    return Frame.of(ax, kind, inches_high=max(1.3 + 0.2 * rows, 3.1))


def _legible(frame: Frame) -> int:
    """How many rows the Axes hold, beneath a header and above an axis."""
    return max(int((frame.room()[1] - 7 * frame.size) / _LEGIBLE_ROW), 3)


def _remarks(frame: Frame, result: Average, shown: int, terms: int) -> None:
    always: Sequence[str] = result.reference
    if not result.reliable:
        frame.header.key("Not reliable: see the result's notes")
    if shown < terms:
        frame.header.key(f"Top {shown} of {terms} terms")
    if always:
        frame.header.note(f"In every model: {', '.join(always)}")
