"""Names of columns, terms and parameters, and the error for a misspelt one."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Sequence
from difflib import get_close_matches
from typing import Any

INTERCEPT = "Intercept"


def require_known(name: str, known: Collection[Any], kind: str) -> None:
    if name not in known:
        raise unknown(name, known, kind)


def unknown(name: str, known: Collection[Any], kind: str) -> ValueError:
    """Lists the nearest names, or else all of them."""
    folded = {str(each).casefold(): each for each in known}
    near = [folded[match] for match in get_close_matches(str(name).casefold(), folded, cutoff=0.5)]
    listed = ", ".join(map(repr, list(known)[:20])) + (", ..." if len(known) > 20 else "")
    kinds = re.sub("y$", "ie", kind) + "s"
    advice = (
        f"did you mean {' or '.join(map(repr, near))}?" if near else f"the {kinds} are: {listed or 'none'}"
    )
    return ValueError(f"there is no {kind} {name!r}; {advice}")


def split_element(text: str, variables: Container[Any]) -> tuple[str | None, str]:
    """The variable that "beta[age]" names, if any, and the text in the brackets. A name may have brackets itself."""
    if text in variables:
        return text, ""
    starts = (at for at, letter in enumerate(text) if letter == "[" and text.endswith("]"))
    return next(((text[:at], text[at + 1 : -1]) for at in starts if text[:at] in variables), (None, ""))


def element_place(inside: str, axes: Sequence[Sequence[Any]]) -> int | None:
    """Where an element lies in its flattened variable: by a label for each axis, or else by an index."""
    parts, place = [inside] if len(axes) == 1 else inside.split(","), 0
    if len(parts) != len(axes):
        return None
    for part, axis in zip(parts, axes, strict=True):
        labels, text = list(map(str, axis)), part.strip()
        # Among labels that are numbers, an index could be mistaken for a label.
        indices = [] if any(each.lstrip("-")[:1].isdigit() for each in labels) else range(len(labels))
        found = [at for at, label in enumerate(labels) if label in (text, text.strip("'\""))]
        found = found or [at for at in indices if str(at) == text]
        if len(found) != 1:
            return None
        place = place * len(axis) + found[0]
    return place


def find_level(label: Any, levels: Sequence[Any]) -> Any:
    """The level that has the label's text, or else its value as a number. None if there is no single one."""
    same = [level for level in levels if str(level) == str(label)]
    same = same or [level for level in levels if label_number(level) == label_number(label)]
    return same[0] if len(same) == 1 else None


def label_number(label: Any) -> float:
    """NaN for a label that is no number."""
    try:
        return float(label)
    except (TypeError, ValueError):
        return float("nan")
