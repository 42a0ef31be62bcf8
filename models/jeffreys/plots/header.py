"""The legends above a plot: its key in columns, then long results and notes on the hypotheses."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.legend_handler import HandlerPatch
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Wedge

from jeffreys.plots.style import BLUE, GREY, LINE, ORANGE, literal, width, wrapped

# In font sizes: a handle, the gap after it, and that between columns.
_HANDLE, _GAP, _GUTTER = 1.8, 0.5, 1.0
# From the most to the least complete: the font's scale, and the lines that a note may take.
_FORMS = [(1.0, 3), (0.85, 2), (0.85, 1), *((0.85**step, 0) for step in range(1, 12))]


class Header:
    """Entries for matplotlib's legends, which cannot themselves wrap text or choose their columns."""

    def __init__(self) -> None:
        self._entries: list[tuple[Any, str]] = []
        self._notes: dict[str, None] = {}
        self._form: object = None

    def key(self, words: str, drawn: Any = None, **style: Any) -> None:
        """Explain a line that was drawn, or one given by the properties of a `Line2D`, or else state a result."""
        self._entries.append((drawn or Line2D([], [], **style or {"linestyle": ""}), words))

    def patch(self, words: str, colour: Any) -> None:
        """Explain a filled area."""
        self._entries.append((Patch(facecolor=colour), words))

    def wheel(self, words: str, share: float) -> None:
        """A disc whose dark part is `share`."""
        half = 180 * share
        wedges = (
            Wedge((0, 0), 1, 90 + half, 450 - half, color=ORANGE, alpha=0.25, linewidth=0),
            Wedge((0, 0), 1, 90 - half, 90 + half, color=BLUE, linewidth=0),
            Wedge((0, 0), 1, 0, 360, facecolor="none", edgecolor=GREY, linewidth=0.6),
        )
        self._entries.append((wedges, words))

    def note(self, words: str) -> None:
        """Context, which is the first to go when there is no room."""
        self._notes[words] = None

    def draw(self, ax: Axes, font_size: float, room: float, most_height: float) -> None:
        """Give `ax` the fullest legends that fit this width and height, in points."""
        for scale, note_lines in _FORMS:
            size = scale * font_size
            span = room - (_HANDLE + _GAP) * size
            labels = [wrapped(words, size, span, 3) for _, words in self._entries]
            notes = [wrapped(note, size, span, note_lines) for note in self._notes if note_lines]
            if notes and width(joined := "     ".join(self._notes), size) <= span:
                notes = [joined]
            lines, split, columns = _columns(labels, size, room)
            if (lines + _lines(notes)) * LINE * size <= most_height:
                break
        if self._form == (form := (labels + notes, split, columns, size)):
            return
        self._form = form
        for earlier in list(ax.artists):
            earlier.remove()
        handles = [handle for handle, _ in self._entries] + [Line2D([], [], linestyle="")] * len(notes)
        place: Any
        for part, count, place in (
            (slice(split), columns, "upper left"),
            (slice(split, None), 1, "lower left"),
        ):
            if handles[part]:
                legend = Legend(
                    ax, handles[part], (labels + notes)[part], ncols=count, loc=place, fontsize=size, **_STYLE
                )
                ax.add_artist(legend).set_clip_on(False)
                for text in legend.get_texts():
                    text.set(**literal(size) | ({"color": GREY} if text.get_text() in notes else {}))


def _lines(labels: Any) -> int:
    return sum(label.count("\n") + 1 for label in labels)


def _columns(labels: list[str], size: float, room: float) -> tuple[int, int, int]:
    """The fewest lines that the labels can take, if the first so many are set in so many columns."""
    widths = np.array([width(label, size) + (_HANDLE + _GAP + _GUTTER) * size for label in labels])
    choices = [(_lines(labels), 0, 1)]
    for split, count in itertools.combinations_with_replacement(range(len(labels), 1, -1), 2):
        columns = np.array_split(np.arange(split), count)
        if sum(widths[column].max() for column in columns) - _GUTTER * size <= room:
            tallest = max(_lines(labels[row] for row in column) for column in columns)
            choices.append((tallest + _lines(labels[split:]), split, count))
    return min(choices, key=lambda choice: (choice[0], -choice[2]))


def _wedge(orig_handle: Wedge, width: float, height: float, fontsize: float, **_: Any) -> Wedge:
    return Wedge((width / 2, height / 2), fontsize, orig_handle.theta1, orig_handle.theta2)


_STYLE: dict[str, Any] = {
    "frameon": False,
    "borderpad": 0,
    "borderaxespad": 0,
    "labelspacing": 0.3,
    "handlelength": _HANDLE,
    "handletextpad": _GAP,
    "columnspacing": _GUTTER,
    "handler_map": {Wedge: HandlerPatch(_wedge)},
}
