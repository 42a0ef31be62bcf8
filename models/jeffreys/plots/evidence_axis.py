"""A y axis whose data are natural logs of BF10, read as Bayes factors and as Jeffreys's categories."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from jeffreys.arrays import Array
from jeffreys.comparison.wording import CATEGORIES
from jeffreys.plots.frame import Frame, beside
from jeffreys.plots.style import BLUE, GREY, LINE, ORANGE, minus, width
from jeffreys.plots.ticks import Spaced

_DECADE = math.log(10)
_LOGS = [math.log(bound) for bound in CATEGORIES]
#: The categories from the most extreme for H0 to the most extreme for H1, and their bounds.
BOUNDS = [-math.inf, *(-bound for bound in _LOGS[:0:-1]), *_LOGS, math.inf]
GRADES = [*reversed(CATEGORIES.values()), *CATEGORIES.values()]


def shades(deepest: float) -> list[tuple[float, ...]]:
    """A colour for each of `GRADES`, paler towards no evidence."""
    depths = deepest * np.linspace(0.12, 1, len(CATEGORIES))
    sides = [(ORANGE, depths[::-1]), (BLUE, depths)]
    return [tuple(1 - depth * (1 - np.array(to_rgb(hue)))) for hue, side in sides for depth in side]


class _Factors(Spaced):
    def candidates(self, low: float, high: float) -> Iterator[Any]:
        if max(-low, high) < 4.9 * _DECADE:
            halves = np.log(np.outer(10.0 ** np.arange(5), [1, 3]).ravel())
            yield np.union1d(-halves, halves)
        for bins in (8, 6, 4, 3, 2, 1):
            powers = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
            yield _DECADE * np.asarray(powers.tick_values(low / _DECADE, high / _DECADE))


def _tick_label(log_value: float, position: float | None) -> str:
    if abs(log_value) > 4.7 * _DECADE:
        exponent, fraction = divmod(log_value / _DECADE + 1e-4, 1)
        return minus(f"{10**fraction:.3g}e{exponent:+.0f}")
    return f"{'1/' if log_value < -1e-9 else ''}{round(math.exp(abs(log_value)), 2):.7g}"


class _Categories:
    """Bands behind the plot, each named if it is high enough to hold its name."""

    def __init__(self, frame: Frame) -> None:
        ax = self._ax = frame.ax
        self._size = 0.9 * frame.size
        self._bands = [
            Rectangle(
                (0, 0), 1, 0, facecolor=shade, linewidth=0, zorder=0, transform=ax.get_yaxis_transform()
            )
            for shade in shades(0.2)
        ]
        for band in self._bands:
            ax.add_artist(band).set_in_layout(False)
        self._names: list[Any] = [beside(ax, grade, self._size, color=GREY) for grade in GRADES]
        self._sides: list[Any] = [beside(ax, side, self._size, rotation=270) for side in ("for H₀", "for H₁")]

    def arrange(self, room: float, height: float) -> float:
        low, high = sorted(self._ax.get_ylim())
        edges, scale, size = np.clip(BOUNDS, low, high), height / (high - low), self._size
        # A name may shrink a little to fit the narrowest whole band.
        narrowest = scale * math.log(3) / 1.25
        size = min(size, narrowest) if narrowest > 0.7 * size else size
        taken = 0.0
        for band, name, (start, end) in zip(self._bands, self._names, pairwise(edges), strict=True):
            band.set(y=start, height=end - start)
            name.xy = (1, (start + end) / 2)
            name.set(fontsize=size, visible=(end - start) * scale >= 1.249 * size)
            taken = max(taken, name.get_visible() * width(name.get_text(), size))
        for side, (start, end) in zip(self._sides, pairwise(np.clip([low, 0, high], low, high)), strict=True):
            side.xy = (1, (start + end) / 2)
            side.set(x=taken + 7, visible=(end - start) * scale > width(side.get_text(), self._size))
        return taken + 7 + LINE * self._size


def evidence_axis(frame: Frame, x_label: str) -> None:
    ax = frame.ax
    if frame.right is None:
        frame.right = _Categories(frame)
        ax.yaxis.set_major_locator(_Factors(frame.size))
        ax.yaxis.set_major_formatter(_tick_label)
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        ax.update_datalim([(1, -math.log(3)), (1, math.log(3))], updatex=False)
        ax.margins(x=0.02, y=0.07)
    frame.label(x_label, "Bayes factor BF₁₀")


def evidence_line(frame: Frame, x: Array, log_bf: Array, **style: Any) -> None:
    """A curve of evidence. Where a hypothesis is refuted, arrows on the edge of the Axes stand for it."""
    ax, is_finite = frame.ax, np.isfinite(log_bf)
    dot: dict[str, Any] = {"marker": "o", "markersize": 3} if is_finite.sum() == 1 else {}
    ax.plot(x, np.where(is_finite, log_bf, np.nan), **style | dot)
    for value, edge, marker, text in ((-np.inf, 0.0, "v", "0"), (np.inf, 1.0, "^", "∞")):
        at = x[log_bf == value]
        if at.size:
            at = at[np.unique(np.linspace(0, at.size - 1, 40).astype(int))]
            arrow: dict[str, Any] = {"marker": marker, "markersize": 4, "color": style["color"]}
            ax.plot(
                at, np.full(at.shape, edge), ls="", clip_on=False, transform=ax.get_xaxis_transform(), **arrow
            )
            ax.update_datalim([(at[0], math.copysign(math.log(300), value))])
            frame.header.key(f"BF₁₀ = {text}", **arrow)
