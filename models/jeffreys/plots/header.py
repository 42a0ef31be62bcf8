"""The results, key and notes above a plot, flowed into rows like words in a paragraph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Wedge
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, ScaledTranslation

from jeffreys.plots.style import BLUE, GREY, LINE, ORANGE, literal, width, wrapped

_GAP = 1.2
# From the most to the least complete: the font's scale, and the lines that a note may take.
_FORMS = [(1.0, 3), (0.85, 2), (0.85, 1), *((0.85**step, 0) for step in range(1, 12))]
_RESULT_LINES = 3


@dataclass
class _Entry:
    words: str
    text: Text
    #: Drawn left of the text, in font sizes from its own middle left.
    icons: list[Artist] = field(default_factory=list)
    indent: float = 0.0
    is_note: bool = False
    placement: Affine2D = field(default_factory=Affine2D)


class Header:
    def __init__(self, ax: Axes, size: float) -> None:
        self._ax, self._size = ax, size
        self._entries: list[_Entry] = []
        self._places: list[tuple[_Entry, float, float, float]] = []
        inches = ax.figure.dpi_scale_trans
        box: Any = ax.transAxes
        self._corner = Affine2D().scale(1 / 72) + inches + ScaledTranslation(0, 1, box)

    def key(self, words: str, **style: Any) -> None:
        """Explain a line or a marker, given by the properties of a `Line2D`."""
        if "marker" in style:
            self._add(words, [Line2D([0.5], [0], **style)], 1.3)
        else:
            self._add(words, [Line2D([0, 1.7], [0, 0], solid_capstyle="butt", **style)], 2.1)

    def patch(self, words: str, colour: Any) -> None:
        """Explain a filled area."""
        self.key(words, marker="s", markersize=0.8 * self._size, color=colour, markeredgewidth=0)

    def wheel(self, words: str, share: float) -> None:
        """A disc whose filled part is `share`."""
        centre, half = (1.25, 0.0), 180 * share
        icons: list[Artist] = [
            Wedge(centre, 1.2, 90 + half, 450 - half, color=ORANGE, alpha=0.25, linewidth=0),
            Wedge(centre, 1.2, 90 - half, 90 + half, color=BLUE, linewidth=0),
            Wedge(centre, 1.2, 0, 360, facecolor="none", edgecolor=GREY, linewidth=0.6),
        ]
        self._add(words, icons, 3.0)

    def line(self, words: str) -> None:
        """A result that needs no symbol."""
        self._add(words, [], 0.0)

    def note(self, words: str) -> None:
        """Context, which is the first to go when there is no room."""
        self._add(words, [], 0.0, is_note=True)

    def _add(self, words: str, icons: list[Artist], indent: float, *, is_note: bool = False) -> None:
        if not icons and any(entry.words == words for entry in self._entries):
            return
        text = Text(text=words, va="center", color=GREY if is_note else None, **literal(self._size))
        entry = _Entry(words, text, icons, indent, is_note)
        for artist in (text, *icons):
            artist.set(transform=entry.placement + self._corner, clip_on=False, in_layout=artist is text)
            self._ax.add_artist(artist)
        self._entries.append(entry)
        self._entries.sort(key=lambda each: each.is_note)

    def arrange(self, room: float, most_height: float) -> float:
        """Flow the entries into `room`, in the fullest form that is low enough. Returns the height."""
        for scale, note_lines in _FORMS:
            height = self._flow(room, scale * self._size, note_lines)
            if height <= most_height:
                break
        return height

    def _flow(self, room: float, size: float, note_lines: int) -> float:
        rows: list[list[tuple[_Entry, float]]] = []
        used, in_notes = room, False
        for entry in self._entries:
            for artist in (entry.text, *entry.icons):
                artist.set_visible(note_lines > 0 or not entry.is_note)
            if not entry.text.get_visible():
                continue
            most_lines = note_lines if entry.is_note else _RESULT_LINES
            words = wrapped(entry.words, size, room - entry.indent * size, most_lines)
            entry.text.set(text=words, fontsize=size, x=entry.indent)
            length = entry.indent * size + width(words, size)
            if used + length > room or entry.is_note != in_notes:
                rows.append([])
                used, in_notes = 0.0, entry.is_note
            rows[-1].append((entry, used))
            used += length + _GAP * size
        self._places, top = [], 0.7 * size
        for row in reversed(rows):
            height = size * (0.15 + LINE * max(entry.text.get_text().count("\n") + 1 for entry, _ in row))
            self._places += [(entry, size, x, top + height / 2) for entry, x in row]
            top += height
        return top

    def move(self, left: float) -> None:
        """Start the arranged rows this far left of the Axes."""
        for entry, size, x, y in self._places:
            entry.placement.clear().scale(size).translate(x - left, y)
