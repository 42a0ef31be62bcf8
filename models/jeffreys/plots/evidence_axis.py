"""A y axis whose data are natural logs of BF10, read as Bayes factors and as Jeffreys's categories."""

from __future__ import annotations

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle
from matplotlib.ticker import Locator, MaxNLocator

from jeffreys.arrays import Array
from jeffreys.comparison.wording import CATEGORIES
from jeffreys.plots.frame import Frame, Thinned
from jeffreys.plots.style import BLUE, GREY, ORANGE, literal, minus, width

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


class _Factors(Locator):
    """Bayes factors of 1, 3, 10, 30 and so on, or over a wide range some powers of ten."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        if max(-vmin, vmax) < 4.9 * _DECADE:
            logs = np.log(np.outer(10.0 ** np.arange(5), [1, 3]).ravel())
            return np.union1d(-logs, logs)
        powers = MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        return _DECADE * np.asarray(powers.tick_values(vmin / _DECADE, vmax / _DECADE))


def _tick_label(log_value: float, position: float | None) -> str:
    if abs(log_value) > 4.7 * _DECADE:
        exponent, fraction = divmod(log_value / _DECADE + 1e-4, 1)
        return minus(f"{10**fraction:.3g}e{exponent:+.0f}")
    return f"{'1/' if log_value < -1e-9 else ''}{round(math.exp(abs(log_value)), 2):.7g}"


def _fit_categories(frame: Frame, bands: list[Rectangle], right: Any) -> None:
    """Cut the bands to the view, and name each that is high enough to hold its name."""
    low, high = sorted(frame.ax.get_ylim())
    edges, scale, size = np.clip(BOUNDS, low, high), frame.height() / (high - low), 0.9 * frame.size
    for band, (start, end) in zip(bands, pairwise(edges), strict=True):
        band.set(y=start, height=end - start)

    def name(edges: Array, names: list[str], least: float, **properties: Any) -> None:
        fits = np.diff(edges) * scale >= least
        right.set_yticks((edges[1:] + edges[:-1])[fits] / 2, np.array(names)[fits], **properties)

    # A name may shrink a little to fit the narrowest whole band.
    narrowest = scale * math.log(3) / 1.25
    small = narrowest if 0.7 * size < narrowest < size else size
    name(edges, GRADES, 1.249 * small, color=GREY, **literal(small))
    sides = np.clip([low, 0, high], low, high)
    name(
        sides,
        ["for H₀", "for H₁"],
        width("for H₀", size),
        minor=True,
        rotation=270,
        va="center",
        **literal(size),
    )
    widest = max((width(each.get_text(), small) for each in right.get_yticklabels()), default=0)
    right.tick_params(which="minor", length=0, pad=widest + 7)


def evidence_axis(frame: Frame, x_label: str) -> None:
    ax = frame.ax
    if not frame.curves:
        across = ax.get_yaxis_transform()
        bands = [
            Rectangle((0, 0), 1, 0, color=c, linewidth=0, zorder=0, transform=across) for c in shades(0.2)
        ]
        for band in bands:
            ax.add_artist(band).set_in_layout(False)
        right = frame.right_axis()
        right.yaxis.remove_overlapping_locs = False
        frame.before_draw.append(partial(_fit_categories, frame, bands, right))
        ax.yaxis.set_major_locator(Thinned(_Factors()))
        ax.yaxis.set_major_formatter(_tick_label)
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        ax.update_datalim([(1, -math.log(3)), (1, math.log(3))], updatex=False)
        ax.margins(x=0.02, y=0.07)
    frame.label(x_label, "Bayes factor BF₁₀", "BF₁₀")


def evidence_line(frame: Frame, words: str, x: Array, log_bf: Array, **style: Any) -> None:
    """A curve of evidence. Where a hypothesis is refuted, arrows on the edge of the Axes stand for it."""
    ax, is_finite = frame.ax, np.isfinite(log_bf)
    dot: dict[str, Any] = {"marker": "o", "markersize": 3} if is_finite.sum() == 1 else {}
    frame.plot(words, x, np.where(is_finite, log_bf, np.nan), **style | dot)
    for value, edge, marker, text in ((-np.inf, 0.0, "v", "0"), (np.inf, 1.0, "^", "∞")):
        at = x[log_bf == value]
        if at.size:
            at = at[np.unique(np.linspace(0, at.size - 1, 40).astype(int))]
            arrow = {"markersize": 4, "color": style["color"], "transform": ax.get_xaxis_transform()}
            frame.plot(f"BF₁₀ = {text}", at, np.full(at.shape, edge), marker, clip_on=False, **arrow)
            ax.update_datalim([(at[0], math.copysign(math.log(300), value))])
