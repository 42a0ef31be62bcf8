"""Keeps a plot and all of its labels inside the box that its Axes was given.

The work is done by an axes locator, which matplotlib calls before each draw. So the labels are arranged for
the figure's final size, whichever layout engine it has, and also if it has none.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation

from jeffreys.arrays import require
from jeffreys.plots.header import Header
from jeffreys.plots.style import LINE, SERIES, literal, shortened, width
from jeffreys.plots.ticks import Numbers, Spaced

_HEADER_SHARE = 0.4
# Without a layout engine, subplots leave this share of their size free at the left and below.
_GUTTER = 0.13
_TICK, _PAD = 3.0, 2.5


class Side(Protocol):
    """Labels beside the Axes."""

    def arrange(self, room: float, height: float) -> float:
        """Fit them to a plot of this width and Axes of this height. Returns the width that they take."""


class Frame:
    """The layout of one Axes. Lengths are in points.

    Attributes
    ----------
    size : float
        The font size, which is smaller in a small subplot.
    left, right : Side or None
        Labels to make room for. With no `left`, the y axis has numbers.
    """

    def __init__(self, ax: Axes, kind: str) -> None:
        self.ax, self.kind = ax, kind
        earlier: Any = ax.get_axes_locator()
        self._inner: Any = earlier._inner if isinstance(earlier, Frame) else earlier
        _, self.width, self.height = self._slot(None)
        self.size: float = mpl.rcParams["font.size"] * min(
            max(min(self.width / 330, self.height / 230), 0.7), 0.95
        )
        self.header = Header(ax, self.size)
        self.left: Side | None = None
        self.right: Side | None = None
        self._series = 0
        # Each axis label's full text, and the text that was last fitted.
        self._labels: dict[Text, tuple[str, str]] = {}
        # Clearing an Axes removes its artists but leaves its locator.
        self._witness = ax.add_artist(Text(visible=False))
        ax.set_axes_locator(self)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(False)
        ax.tick_params(labelsize=self.size, length=_TICK, pad=_PAD)
        self.number_ticks(ax.xaxis)
        self.number_ticks(ax.yaxis)

    @classmethod
    def of(cls, ax: Axes | None, kind: str, *, inches_high: float = 4.0, overlays: bool = False) -> Frame:
        """The frame of these Axes, or of a new figure. If `overlays`, they may hold a plot of this kind."""
        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(figsize=(6.0, inches_high), layout="constrained")
        require(isinstance(ax, Axes), f"ax must be one matplotlib Axes, not {type(ax).__name__}")
        frame = ax.get_axes_locator()
        if not isinstance(frame, Frame) or frame._is_cleared:
            return cls(ax, kind)
        require(
            overlays and frame.kind == kind,
            f"these Axes already hold a {frame.kind} plot: pass other Axes, or call ax.clear() first",
        )
        return frame

    @property
    def _is_cleared(self) -> bool:
        return self._witness not in self.ax.texts

    def next_style(self) -> dict[str, Any]:
        require(self._series < len(SERIES), f"at most {len(SERIES)} curves can be told apart in one plot")
        self._series += 1
        return SERIES[self._series - 1]

    def number_ticks(self, axis: Any, *, integer: bool = False) -> None:
        axis.set_major_locator(Spaced(self.size, integer=integer))
        axis.set_major_formatter(Numbers())
        axis.minorticks_off()

    def label(self, x: str, y: str = "") -> None:
        for setter, words in ((self.ax.set_xlabel, x), (self.ax.set_ylabel, y)):
            self._labels[setter(words, labelpad=_PAD, **literal(self.size))] = words, words

    def get_subplotspec(self) -> Any:
        """Lets `tight_layout` treat the Axes as the subplot that it is."""
        return self.ax.get_subplotspec()

    def _slot(self, renderer: Any) -> tuple[Bbox, float, float]:
        ax = self.ax
        slot = self._inner(ax, renderer) if self._inner else ax.get_position(original=True)
        across, up = np.multiply(slot.size, ax.figure.bbox.size) * 72 / ax.figure.dpi
        return slot, across, up

    def __call__(self, ax: Any, renderer: Any) -> Bbox:
        slot, across, up = self._slot(renderer)
        if self._is_cleared:
            return slot
        root: Any = ax.get_figure(root=True)
        gutter = _GUTTER if root.get_layout_engine() is None and not self._inner else 0.0

        def inset(left: float, bottom: float, right: float, top: float) -> Bbox:
            x, y = slot.width / across, slot.height / up
            left, bottom = max(left - gutter * across, 0), max(bottom - gutter * up, 0)
            # However small the box, the Axes must not turn inside out.
            x, y = x * min(1, 0.9 * across / (left + right)), y * min(1, 0.9 * up / (bottom + top))
            return Bbox.from_extents(
                slot.x0 + left * x, slot.y0 + bottom * y, slot.x1 - right * x, slot.y1 - top * y
            )

        top = self.header.arrange(across, _HEADER_SHARE * up)
        bottom = _TICK + 2 * _PAD + LINE * (self.size + float(ax.xaxis.label.get_fontsize()))
        upright = inset(0, bottom, 1, top)
        ax.apply_aspect(upright)
        height = up * upright.height / slot.height
        left = _TICK + _PAD + (self.left.arrange(across, height) if self.left else self._numbers_width())
        right = max(self.right.arrange(across, height) if self.right else 0, 1.5 * self.size)
        box = inset(left, bottom, right, top)
        self.header.move(max(left - gutter * across, 0))
        self._fit_label(ax.xaxis.label, across * box.width / slot.width + 2 * min(left, right))
        self._fit_label(ax.yaxis.label, height + self.size)
        # The user's own titles go above the header.
        lift = ScaledTranslation(0, (top + _PAD) / 72, ax.figure.dpi_scale_trans)
        for title in {child for child in ax.get_children() if isinstance(child, Text)} - set(ax.texts):
            title.set_transform(ax.transAxes + lift)
        return box

    def _numbers_width(self) -> float:
        axis = self.ax.yaxis
        labels = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
        name = _PAD + LINE * float(axis.label.get_fontsize())
        return name + max((width(label, self.size) for label in labels), default=0)

    def _fit_label(self, label: Text, room: float) -> None:
        """Shorten a label that the user has not replaced. That of the y axis ends in its short form."""
        words, fitted = self._labels.get(label, ("", ""))
        if words and label.get_text() == fitted:
            size = float(label.get_fontsize())
            is_cramped = label is self.ax.yaxis.label and width(words, size) > room
            label.set_text(shortened(words.split()[-1] if is_cramped else words, size, room))
            self._labels[label] = words, label.get_text()


def beside(ax: Axes, words: str, size: float, **properties: Any) -> Text:
    """A label right of the Axes. Its `xy` is (1, height in data), and its position an offset in points."""
    return ax.annotate(
        words,
        (1, 0),
        (_TICK + _PAD, 0),
        xycoords=ax.get_yaxis_transform(),
        textcoords="offset points",
        annotation_clip=False,
        va="center",
        **literal(size) | properties,
    )


class Column:
    """Labels right of the Axes at evenly spaced heights, under an upright title."""

    def __init__(self, frame: Frame, heights: Sequence[float], labels: Sequence[str], title: str) -> None:
        self._ax, self._size = frame.ax, frame.size
        self._texts: list[Any] = [beside(frame.ax, label, frame.size) for label in labels]
        for text, height in zip(self._texts, heights, strict=True):
            text.xy = (1, height)
        self._step = abs(heights[1] - heights[0]) if len(heights) > 1 else 1.0
        self._words = title
        self._title: Any = beside(frame.ax, title, frame.size, rotation=270)

    def arrange(self, room: float, height: float) -> float:
        low, high = sorted(self._ax.get_ylim())
        size = min(self._size, height * self._step / (high - low) / LINE)
        for text in self._texts:
            text.set(fontsize=size, visible=low <= text.xy[1] <= high)
        taken = 2 * _PAD + _TICK + max(width(text.get_text(), size) for text in self._texts)
        self._title.xy = (1, (low + high) / 2)
        self._title.set(x=taken, text=shortened(self._words, self._size, height + self._size))
        return taken + LINE * self._size


class Names:
    """A name for each row, from the top down, as the labels of the y axis."""

    def __init__(self, frame: Frame, names: Sequence[str]) -> None:
        self._ax, self._size, self._names = frame.ax, frame.size, names
        self._labels = list(names)
        frame.ax.set_yticks(range(len(names)), names, **literal(frame.size))
        frame.ax.yaxis.set_major_formatter(self._label)
        frame.ax.set_ylim(len(names) - 0.5, -0.5)
        frame.ax.tick_params(axis="y", length=0, pad=_TICK + _PAD)

    def _label(self, row: float, position: float | None) -> str:
        return self._labels[round(row)] if 0 <= round(row) < len(self._labels) else ""

    def arrange(self, room: float, height: float) -> float:
        low, high = sorted(self._ax.get_ylim())
        size = min(self._size, height / (high - low) / LINE)
        self._labels = [shortened(name, size, 0.36 * room) for name in self._names]
        for tick in self._ax.yaxis.get_major_ticks():
            tick.label1.set_fontsize(size)
        return max(width(label, size) for label in self._labels)
