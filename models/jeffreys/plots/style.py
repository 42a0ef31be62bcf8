"""Colours, and text that is literal and can be measured before it is drawn. Lengths are in points."""

from __future__ import annotations

import math
import re
import textwrap
from bisect import bisect_left
from functools import lru_cache
from typing import Any

import matplotlib as mpl
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from jeffreys.comparison.wording import format_bayes_factor

# Okabe and Ito's palette. No two series differ by colour alone.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#E69F00"
GREY, PALE = "#666666", "#E8E8E8"
SERIES: list[dict[str, Any]] = [
    {"color": colour, "linestyle": dashes}
    for colour, dashes in zip(
        (BLUE, ORANGE, GREEN, PINK, AMBER, SKY),
        ("-", "--", "-.", ":", (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1))),
        strict=True,
    )
]

#: The height of a line, in font sizes.
LINE = 1.3
# Hinting makes small text on a screen wider than its outline.
_HINTING = 1.13
_MOST_CHARACTERS = 400


def literal(size: float) -> dict[str, Any]:
    """Text properties under which `$` and `_` mean themselves, and Greek letters have a font."""
    families = [*mpl.rcParams["font.family"], "DejaVu Sans"]
    return {"parse_math": False, "usetex": False, "fontsize": size, "fontfamily": families}


def width(text: str, size: float) -> float:
    families = tuple(literal(size)["fontfamily"])
    return size * max(_width_in_ems(line, families) for line in text.split("\n"))


@lru_cache(maxsize=4096)
def _width_in_ems(line: str, families: tuple[str, ...]) -> float:
    font = FontProperties(family=list(families), size=1)
    return _HINTING * text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def shortened(text: str, size: float, room: float) -> str:
    """One line, cut in the middle if it must be, since long names tend to differ at their ends."""
    text = " ".join(text.split())
    if len(text) <= _MOST_CHARACTERS and width(text, size) <= room:
        return text

    def keeping(kept: int) -> str:
        return f"{text[: (kept + 1) // 2]}…{text[len(text) - kept // 2 :]}"

    counts = range(1, min(len(text), _MOST_CHARACTERS))
    return keeping(bisect_left(counts, True, key=lambda kept: width(keeping(kept), size) > room))


def wrapped(text: str, size: float, room: float, most_lines: int) -> str:
    """The text in lines that fit, ending in an ellipsis if there are too few of them."""
    if len(text) <= _MOST_CHARACTERS and width(text, size) <= room:
        return text
    lines = []
    # An equation stays on one line, with its label.
    text = re.sub(r" (?==)|(?<=[=:]) ", "\N{NO-BREAK SPACE}", text)
    sample = text[:_MOST_CHARACTERS]
    for columns in range(int(len(sample) * room / width(sample, size)) + 2, 2, -2):
        lines = textwrap.wrap(text, columns, max_lines=most_lines, placeholder=" …")
        if all(width(line, size) <= room for line in lines):
            break
    return "\n".join(lines)


def number(value: float, resolution: float) -> str:
    """A number with the digits that tell apart values `resolution` apart."""
    if not value or not math.isfinite(value) or not 0 < resolution < math.inf:
        return minus(f"{value + 0.0:g}")
    decimals = -math.floor(math.log10(resolution))
    if decimals <= 7 and abs(value) < 1e9:
        decimals = max(decimals, 0)
        return minus(f"{round(value, decimals) + 0.0:.{decimals}f}")
    return minus(f"{value:.{max(decimals + math.floor(math.log10(abs(value))), 0)}e}")


def minus(text: str) -> str:
    return text.replace("-", "−")


def factor(log_value: float) -> str:
    """A Bayes factor from its log."""
    return minus(format_bayes_factor(log_value, 3))
