"""The evidence as the data come in, and as the prior is varied."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from jeffreys.arrays import finite, require
from jeffreys.plots.evidence_axis import BOUNDS, GRADES, evidence_axis, evidence_line, shades
from jeffreys.plots.frame import Frame, Thinned
from jeffreys.plots.style import GREY, SERIES, factor, minus

_GRIDS = {"scale": "Prior scale", "loc": "Prior location"}


def sequential(evidence: xr.DataArray, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The Bayes factor after each observation, on an axis marked with Jeffreys's categories.

    Parameters
    ----------
    evidence
        From `jeffreys.sequential`.
    ax
        Where to draw. Pass the same Axes again to add another curve. Their y values are log BF10.
    label
        The curve's name in the key, in place of its hypotheses.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.sequential(jf.sequential(jf.TTest([0.8, 1.9, -0.3, 1.2, 0.6])))
    """
    require(
        isinstance(evidence, xr.DataArray) and "n" in evidence.dims and evidence.size > 0,
        "plots.sequential takes the result of jeffreys.sequential(study)",
    )
    curves = _curves(evidence, "n", label or hypotheses(evidence.attrs))
    frame = Frame.of(ax, "sequential", overlays=True)
    evidence_axis(frame, "Sample size n")
    frame.ticks(frame.ax.xaxis, integer=True)
    for name, curve in curves:
        _draw(frame, curve, name, f"BF₁₀ = {factor(float(curve[-1]))} at n = {int(curve['n'][-1])}; ")
    return frame.ax


def robustness(
    evidence: xr.DataArray, ax: Axes | None = None, *, label: str | None = None, mark: float | None = None
) -> Axes:
    """The Bayes factor over the prior's scale or location, with its maximum and the value that you chose.

    Over both, it is a curve for each of up to six locations or scales, and else a map of the categories.

    Parameters
    ----------
    evidence
        From `jeffreys.robustness`.
    ax, label
        As for `sequential`.
    mark
        A value on the x axis to point out, in place of the alternative's own.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.robustness(jf.robustness(jf.TTest.from_t(2, 47, 43)))
    """
    grids = [name for name in _GRIDS if isinstance(evidence, xr.DataArray) and name in evidence.dims]
    require(
        bool(grids) and evidence.size > 0, "plots.robustness takes the result of jeffreys.robustness(study)"
    )
    mark = None if mark is None else float(finite(mark, "mark"))
    evidence = evidence.sortby(grids)
    along = max(grids, key=lambda name: evidence.sizes[name])
    is_map = evidence.ndim == len(grids) == 2 and min(evidence.shape) > len(SERIES)
    varied = " and ".join(_GRIDS[name].split()[1] for name in _GRIDS if name in evidence.coords)
    other = evidence.attrs.get("varied")  # A parameter whose prior was varied in place of the effect's.
    name = label or hypotheses(evidence.attrs, "" if other else f" with its {varied} varied")
    if is_map:
        along, frame = "scale", Frame.of(ax, "robustness map")
        _map(frame, evidence)
        frame.header.note(name)
    else:
        curves = _curves(evidence, along, name)
        frame = Frame.of(ax, "robustness", overlays=True)
        evidence_axis(frame, _GRIDS[along] + f" for {other}" * bool(other))
        for words, curve in curves:
            _draw(frame, curve, words)
        if len(curves) > 1 and (label or evidence.ndim == len(grids)):
            frame.header.note(name)
    x = evidence[along].values
    if x[0] > 0 and x[-1] >= 30 * x[0] and np.median(x) < x[-1] / 5:
        frame.ax.set_xscale("log")
        frame.ax.xaxis.set_major_locator(
            Thinned(LogLocator(subs=(1, 3) if x[-1] < 1e3 * x[0] else (1,), numticks=99))
        )
        frame.ax.xaxis.set_major_formatter("{x:g}")
        frame.ax.minorticks_off()
    if peak := _peak(evidence, grids):
        value = evidence.attrs["max_log_bf10"]
        where = ", ".join(f"{name} {minus(f'{at:.3g}')}" for name, at in peak.items())
        words, at = (
            f"Highest BF₁₀ = {factor(value)}, at {where}",
            (peak[along], peak["loc"] if is_map else value),
        )
        frame.plot(words, *at, "kD", markersize=4.5, markeredgecolor="white", clip_on=False)
    chosen = evidence.attrs.get(f"chosen_{along}", np.nan)
    if mark is not None:
        _mark(frame, along, mark)
    elif evidence.ndim == len(grids) and x[0] <= chosen <= x[-1]:  # Joined curves keep the first's attrs.
        _mark(frame, f"Chosen {along}", chosen)
    return frame.ax


def _mark(frame: Frame, name: str, at: float) -> None:
    words = f"{name} {minus(f'{at:.3g}')}"
    if all(drawn.get_label() != words for drawn in frame.ax.lines):
        frame.header.key(words, frame.ax.axvline(at, label=words, color=GREY, linestyle=":", linewidth=1.2))


def hypotheses(attrs: Mapping[Any, Any], remark: str = "") -> str:
    """The hypotheses that a labelled result names."""
    if not {"alternative", "null"} <= set(attrs):
        return "Evidence"
    return f"H₁: {attrs['alternative']}{remark}; H₀: {attrs['null']}"


def _peak(evidence: xr.DataArray, grids: list[str]) -> dict[str, float]:
    """Where the maximum lies, unless the array has been cut or joined since it was found."""
    peak = {name: evidence.attrs[f"max_{name}"] for name in _GRIDS if f"max_{name}" in evidence.attrs}
    if set(peak) != set(evidence.dims) or not np.isfinite(evidence.attrs["max_log_bf10"]):
        return {}
    return peak if all(evidence[name][0] <= peak[name] <= evidence[name][-1] for name in grids) else {}


def _curves(evidence: xr.DataArray, along: str, name: str) -> list[tuple[str, xr.DataArray]]:
    """A named curve for each element of the other dimensions."""
    others = [dim for dim in evidence.dims if dim != along]
    shape = [evidence.sizes[dim] for dim in others]
    require(
        np.prod(shape) <= len(SERIES),
        f"at most {len(SERIES)} curves can be told apart: choose among {others} with .sel or .isel",
    )
    curves = []
    for index in np.ndindex(*shape):
        curve = evidence.isel(dict(zip(others, index, strict=True)))
        fixed: dict[Hashable, Any] = dict(zip(others, index, strict=True))
        fixed |= {key: value.item() for key, value in curve.coords.items() if not value.ndim}
        words = [
            f"{key} = {at:.4g}" if isinstance(at, float) else f"{key} = {at}" for key, at in fixed.items()
        ]
        # Among several curves the hypotheses would only repeat, or be those of the first that was joined.
        curves.append((", ".join(words + [name] * (evidence.size == curve.size)), curve))
    return curves


def _draw(frame: Frame, curve: xr.DataArray, words: str, lead: str = "") -> None:
    evidence_line(
        frame, lead + words, curve[curve.dims[0]].values, curve.values, label=words, **frame.next_style()
    )


def _map(frame: Frame, evidence: xr.DataArray) -> None:
    values = np.clip(evidence.transpose("loc", "scale").values, -1e6, 1e6)
    levels, colours = np.clip(BOUNDS, -2e6, 2e6), shades(0.9)
    grid = evidence["scale"].values, evidence["loc"].values
    frame.ax.contourf(*grid, values, levels, colors=colours)
    if values.min() < 0 < values.max():
        frame.ax.contour(*grid, values, [0], colors="black", linewidths=0.8)
        frame.header.key("BF₁₀ = 1", color="black", linewidth=0.8)
    for grade, colour, (low, high) in zip(GRADES, colours, pairwise(levels), strict=True):
        if values.max() > low and values.min() <= high:
            frame.header.patch(f"{grade} for {'H₁' if high > 0 else 'H₀'}", colour)
    frame.label(_GRIDS["scale"], _GRIDS["loc"], "Location")
