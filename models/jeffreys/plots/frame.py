"""The Axes of one plot. Matplotlib lays the figure out; here text is fitted to the room that it leaves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Locator, MaxNLocator, ScalarFormatter
from matplotlib.transforms import Bbox

from jeffreys.arrays import Array, require
from jeffreys.plots.header import Header
from jeffreys.plots.style import LINE, SERIES, literal, shortened, width, wrapped


class Frame:
    """Axes with a header above them. Lengths are in points.

    The header has inset Axes of its own, which a title keeps clear of. The frame is their locator, so
    matplotlib calls it before each draw, at the figure's final size.

    Attributes
    ----------
    size : float
        The font size, which is smaller in a small subplot.
    before_draw : list of callable
        Each fits some labels to the present size of the Axes.
    """

    def __init__(self, ax: Axes, kind: str) -> None:
        self.ax, self.kind, self.header, self.curves = ax, kind, Header(), 0
        self.before_draw: list[Callable[[], None]] = []
        self._given = ax.get_position().frozen()
        self.size: float = mpl.rcParams["font.size"] * np.clip(min(self.room() / [260, 175]), 0.7, 0.95)
        self._inset = ax.inset_axes((0, 1, 1, 0), zorder=-1, navigate=False)
        self._inset.set_axis_off()
        self._inset.set_axes_locator(self)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(False)
        ax.tick_params(labelsize=self.size, length=3, pad=2.5)
        for axis in (ax.xaxis, ax.yaxis):
            self.ticks(axis)

    @classmethod
    def of(cls, ax: Axes | None, kind: str, *, inches_high: float = 4.0, overlays: bool = False) -> Frame:
        """The frame of these Axes, or of a new figure. If `overlays`, they may hold a plot of this kind."""
        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(figsize=(6.0, inches_high), layout="constrained")
        require(isinstance(ax, Axes), f"ax must be one matplotlib Axes, not {type(ax).__name__}")
        for child in ax.child_axes:
            if isinstance(frame := child.get_axes_locator(), Frame):
                require(
                    overlays and frame.kind == kind,
                    f"these Axes already hold a {frame.kind} plot: pass other Axes, or call ax.clear() first",
                )
                return frame
        figure: Any = ax.get_figure(root=True)
        if figure.get_layout_engine() is None and all(each.get_subplotspec() for each in figure.axes):
            # Tight, where it works, since a later call of tight_layout would warn of any other.
            figure.set_layout_engine("constrained" if figure.subfigs else "tight")
        return cls(ax, kind)

    def room(self, box: Bbox | None = None) -> Any:
        """The width and height of a box of the figure: by default, that which the Axes were given."""
        figure: Any = self.ax.figure
        return np.array((box or self._given).transformed(figure.transSubfigure).size) * 72 / figure.dpi

    def height(self) -> float:
        """That of the Axes now."""
        return float(self.room(self.ax.get_position())[1])

    def next_style(self) -> dict[str, Any]:
        require(self.curves < len(SERIES), f"at most {len(SERIES)} curves can be told apart in one plot")
        self.curves += 1
        return SERIES[self.curves - 1]

    def plot(self, words: str, *data: Any, **style: Any) -> None:
        """Draw a line or markers, and explain them in the key."""
        style.setdefault("label", words)
        self.header.key(words, *self.ax.plot(*data, **style))

    def ticks(self, axis: Any, *, integer: bool = False) -> None:
        axis.set_major_locator(
            Thinned(
                *(
                    MaxNLocator(bins, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1)
                    for bins in (7, 4, 3)
                )
            )
        )
        axis.set_major_formatter(_InFull(useOffset=False, useMathText=False, usetex=False))
        axis.minorticks_off()

    def label(self, x: str, y: str = "", short: str = "") -> None:
        """`short` stands for a label of the y axis that has too little room."""
        self.ax.set_xlabel(shortened(x, self.size, self.room()[0]), labelpad=2.5, **literal(self.size))
        room = 0.6 * self.room()[1]
        y = short if short and width(y, self.size) > room else y
        self.ax.set_ylabel(wrapped(y, self.size, 1.25 * room, 2), labelpad=2.5, **literal(self.size))

    def right_axis(self, heights: Any = (), labels: Sequence[str] = (), title: str = "") -> Any:
        """Labels right of the plot, at heights in its data."""
        right: Any = self.ax.secondary_yaxis("right", functions=(np.positive, np.positive))
        right.set_yticks(heights, labels, **literal(self.size))
        right.set_ylabel(title, rotation=270, va="bottom", labelpad=2.5, **literal(self.size))
        right.tick_params(length=0, pad=5, labelsize=self.size)
        right.spines[:].set_visible(False)
        right.minorticks_off()
        return right

    def rows(self, names: Sequence[str], values: Sequence[str] = (), title: str = "") -> None:
        """A name for each row, from the top down, and a column of values on the right."""
        self.ax.set_yticks(range(len(names)), names, **literal(self.size))
        self.ax.yaxis.set_major_formatter(partial(self._row_name, dict(enumerate(names))))
        self.ax.set_ylim(len(names) - 0.5, -0.5)
        self.ax.tick_params(axis="y", length=0, pad=5)
        sides = [self.ax, self.right_axis(range(len(values)), values, title)] if values else [self.ax]
        self.before_draw.append(partial(self._fit_rows, sides))

    def _row_name(self, names: dict[int, str], row: float, position: int | None) -> str:
        return shortened(names.get(round(row), ""), self.size, 0.4 * self.room()[0])

    def _fit_rows(self, sides: list[Axes]) -> None:
        for side in sides:
            size = min(self.size, self.height() / np.ptp(self.ax.get_ylim()) / LINE)
            side.tick_params(axis="y", labelsize=size)
            if words := side.get_ylabel():
                side.yaxis.label.set_fontsize(min(self.size, (self.height() + self.size) / width(words, 1)))

    def __call__(self, inset: Any, renderer: Any) -> Bbox:
        for fit in self.before_draw:
            fit()
        ax, pixels = self.ax, self.ax.figure.dpi / 72
        sides = [
            each.yaxis.get_tightbbox(renderer) for each in (ax, *ax.child_axes) if each is not self._inset
        ]
        plot = Bbox.union([ax.bbox, *filter(None, sides)])
        across, up = self.room()
        # A layout seldom gives the plot and its labels more width than this, and may not have run yet.
        self.header.draw(self._inset, self.size, min(plot.width / pixels, 1.25 * across), 0.45 * up)
        gap = 0.4 * self.size * pixels
        height = sum(each.get_window_extent(renderer).height + gap for each in self._inset.artists) - gap
        box = Bbox.from_bounds(plot.x0, ax.bbox.y1 + 2 * gap, 1, height)
        return box.transformed(ax.figure.transSubfigure.inverted())


class Thinned(Locator):
    """The ticks of the first locator whose labels keep apart, or else every so many of the last one's.

    Matplotlib's own locators allow for labels of about four digits only.
    """

    axis: Any

    def __init__(self, *locators: Locator) -> None:
        self._locators = locators

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval())
        for locator in self._locators:
            ticks = np.asarray(locator.tick_values(low, high))
            ticks = ticks[np.abs(ticks - np.clip(ticks, low, high)) <= 1e-9 * np.abs(ticks)]
            if len(ticks) < 2 or len(kept := self._thinned(ticks, low, high)) == len(ticks):
                return list(ticks)
        return list(kept)

    def _thinned(self, ticks: Array, low: float, high: float) -> Array:
        axis = self.axis
        size, is_x = axis.majorTicks[0].label1.get_fontsize(), axis.axis_name == "x"
        labels = axis.get_major_formatter().format_ticks(ticks)
        needed = max(width(label, size) + 0.6 * size for label in labels) if is_x else LINE * size
        ends, places = (axis.get_transform().transform(each) for each in ([low, high], ticks))
        length = axis.axes.bbox.size[0 if is_x else 1] * 72 / axis.axes.figure.dpi
        stride = int(needed / (np.diff(places).min() / np.ptp(ends) * length)) + 1
        # Through 0, unless that would leave too few to read a scale from.
        kept = ticks[np.abs(places).argmin() % stride :: stride]
        return kept if len(kept) > 1 else ticks[::stride]


class _InFull(ScalarFormatter):
    """Each label has its own exponent, where matplotlib would put one in a corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        text = super().__call__(x, pos)
        return self.fix_minus(f"{x:.9g}") if super().get_offset() else text

    def get_offset(self) -> str:
        return ""
