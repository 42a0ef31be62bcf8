"""What the evidence will do in studies that have yet to be run."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from jeffreys.arrays import Array, require
from jeffreys.planning import SampleSize, SequentialDesign
from jeffreys.plots.curves import hypotheses
from jeffreys.plots.evidence_axis import evidence_axis, evidence_line
from jeffreys.plots.frame import Frame
from jeffreys.plots.style import BLUE, GREY, ORANGE, SERIES, factor

_CURVES: dict[str, tuple[str, dict[str, Any]]] = {
    "exact": ("Exact", SERIES[0]),
    "asymptotic": ("Asymptotic", SERIES[1]),
    "point_null": ("Point null", SERIES[2]),
}
_GUIDE: dict[str, Any] = {"color": "black", "linestyle": (0, (1, 1.5)), "linewidth": 1.1}


def sampling_distribution(curves: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The mean of log BF10 over repeated studies and its central interval, against n, with any finite limit.

    Parameters
    ----------
    curves
        From `jeffreys.planning.evidence_curves`, or one panel of `jeffreys.planning.peri_null_figure`.
    ax
        Where to draw: by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.sampling_distribution(jf.planning.evidence_curves(jf.TTest, 0.3, [20, 50, 100]))
    """
    require(
        isinstance(curves, xr.Dataset) and {"mean", "lower", "upper", "limit"} <= set(curves),
        "plots.sampling_distribution takes the result of jeffreys.planning.evidence_curves(family, effect, n)",
    )
    require("panel" not in curves.dims, "choose one panel for each Axes, as in figure.sel(panel=0)")
    curves = (curves if "curve" in curves.dims else curves.expand_dims("curve")).sortby("n")
    frame = Frame.of(ax, "sampling distribution")
    _over_n(frame, curves)
    n, names = curves["n"].values, curves["curve"].values.tolist()
    for name in names:
        curve, (words, style) = curves.sel(curve=name), _CURVES[name]
        if name == "exact" and "asymptotic" not in names:
            words = "Chosen null" if len(names) > 1 else "Mean"
        evidence_line(frame, words, n, curve["mean"].values, **style)
        for end in ("lower", "upper"):
            frame.ax.plot(n, curve[end].values, linewidth=0.7, **style)
        if name == names[0]:
            frame.ax.fill_between(
                n, curve["lower"], curve["upper"], color=style["color"], alpha=0.12, linewidth=0
            )
    frame.header.key(f"{100 * curves.attrs.get('level', 0.95):g}% of studies", color=GREY, linewidth=0.7)
    if math.isfinite(limit := float(curves["limit"])):
        words = f"Limit {factor(limit) if limit >= 0 else '1/' + factor(-limit)}"
        frame.plot(words, n[[0, -1]], [limit] * 2, label="Limit", **_GUIDE)
    if len(names) > 1:
        _focus(frame.ax, np.append(curves[["lower", "upper"]].isel(curve=0).to_dataarray(), [limit, 0]))
    if "effect" in curves.coords:
        frame.header.note(
            f"True effect {float(curves['effect']):g}, peri-null scale {float(curves['scale']):g}"
        )
    else:
        _scenario(frame, curves.attrs)
    return frame.ax


def planning(plan: SampleSize | xr.Dataset, ax: Axes | None = None) -> Axes:
    """The probabilities of strong evidence and of misleading evidence against n, with the target.

    Parameters
    ----------
    plan
        From `sample_size`, or from its `curve` method for sizes of your choice.
    ax
        Where to draw: by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.planning(jf.sample_size(jf.TTest, 0.5))
    """
    curve = plan.curve() if isinstance(plan, SampleSize) else plan
    require(
        isinstance(curve, xr.Dataset) and {"probability", "misleading"} <= set(curve),
        "plots.planning takes the result of jeffreys.sample_size(family, effect)",
    )
    curve, frame = curve.sortby("n"), Frame.of(ax, "planning")
    ax, threshold, target = frame.ax, curve.attrs["threshold"], curve.attrs["target"]
    sides = ("BF₁₀", "BF₀₁") if threshold > 1 else ("BF₀₁", "BF₁₀")
    for name, side, style, prefix in zip(
        ("probability", "misleading"), sides, SERIES, ("", "Misleading: "), strict=False
    ):
        words = f"{prefix}{side} ≥ {max(threshold, 1 / threshold):.4g}"
        frame.plot(words, curve["n"], curve[name], clip_on=False, **style)
    frame.header.key(f"Target {target:g}", ax.axhline(target, **_GUIDE))
    sizes = np.ravel(plan.n) if isinstance(plan, SampleSize) else np.empty(0)
    if isinstance(plan, SampleSize):
        frame.plot(f"n = {' and '.join(map(str, sizes))}", sizes[0], plan.probability, "ko", markersize=5)
    ax.set_ylim(0, 1)
    ax.margins(x=0.02)
    frame.ticks(ax.xaxis, integer=True)
    frame.label("Size of the first group" if len(sizes) > 1 else "Sample size n", "Probability")
    _scenario(frame, curve.attrs)
    return ax


def sequential_design(design: SequentialDesign, ax: Axes | None = None) -> Axes:
    """The paths of the first 50 simulated studies, and how all of the studies ended.

    Parameters
    ----------
    design
        From `jeffreys.sequential_design`.
    ax
        Where to draw: by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> design = jf.sequential_design(jf.TTest, 0.5, max_n=50, simulations=100, random_seed=1)
    >>> ax = jf.plots.sequential_design(design)
    """
    require(
        isinstance(design, SequentialDesign),
        "plots.sequential_design takes the result of jeffreys.sequential_design(family, effect, max_n=...)",
    )
    frame, paths = Frame.of(ax, "sequential design"), design.paths
    _over_n(frame, paths, "Sample size n" + " of each group" * (paths.attrs["groups"] > 1))
    endings = [
        (1, "for H₁", design.for_alternative, BLUE, "^"),
        (-1, "for H₀", design.for_null, ORANGE, "v"),
        (0, "undecided", design.undecided, GREY, "o"),
    ]
    for decision, words, share, colour, marker in endings:
        chosen = np.flatnonzero(design.decision[: len(paths)] == decision)
        frame.ax.plot(paths["n"].values, paths.values[chosen].T, color=colour, linewidth=0.6, alpha=0.5)
        ends = design.n[chosen], design.log_bf10[chosen]
        frame.plot(f"{share:.1%} {words}", *ends, marker, markersize=3.5, color=colour, zorder=3)
    for threshold in design.thresholds:
        if 0 < threshold < math.inf:
            frame.ax.plot(paths["n"].values[[0, -1]], [math.log(threshold)] * 2, **_GUIDE)
    frame.header.key("Stop", **_GUIDE)
    frame.header.note(f"{len(paths)} of {len(design.n):,} studies shown")
    _scenario(frame, paths.attrs)
    return frame.ax


def _focus(ax: Axes, values: Array) -> None:
    """Let other curves leave the Axes rather than flatten these values."""
    values = values[np.isfinite(values)]
    (low, high), room = ax.get_ylim(), max(np.ptp(values) / 2, math.log(3))
    ax.set_ylim(max(low, values.min() - room), min(high, values.max() + room))


def _over_n(frame: Frame, data: xr.Dataset | xr.DataArray, label: str = "Sample size n") -> None:
    evidence_axis(frame, "Size of the first group" if "n2" in data.coords else label)
    frame.ticks(frame.ax.xaxis, integer=True)


def _scenario(frame: Frame, attrs: dict[Any, Any]) -> None:
    if "truth" in attrs:
        frame.header.note(f"True effect: {attrs['truth']}")
        frame.header.note(hypotheses(attrs))
