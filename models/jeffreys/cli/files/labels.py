"""Matching names and labels as people mean them, whichever way they typed them."""

from __future__ import annotations

import re
import shlex
import unicodedata
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def name_key(name: str) -> str:
    """What is left of a column name without its letter case and the style of its word breaks."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())


def tidy(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", text)).split())


def label_key(label: object) -> str:
    """What is left of a label without its case, a closing full stop, or the spelling of its number."""
    text = unicodedata.normalize("NFKC", tidy(str(label))).casefold().removesuffix(".")
    return re.sub(r"^0+(?=\d)|(?<=\d)\.0+$", "", text)


def at_most_two_labels(column: pd.Series) -> list[Any]:
    counts = column.value_counts()
    if len(counts) > 2:
        first, second, third = counts.index.tolist()[:3]
        raise ValueError(
            f"row {column.eq(third).idxmax()}: {third!r} is a third label in column {column.name!r}, beside "
            f"{first!r} and {second!r}{f' ({len(counts)} in all)' * (len(counts) > 3)}; correct it, or leave "
            f"its rows out with --missing {shlex.quote(f'{column.name}={third}')}"
        )
    return list(column.cat.categories.tolist())


def find_label(typed: str, labels: list[Any], option: str) -> Any:
    """The label that someone means by this text."""
    for spelling in (str, label_key):
        for label in labels:
            if spelling(label) == spelling(typed):
                return label
    raise ValueError(f"{option} {typed!r} is not one of the labels {', '.join(map(repr, labels))}")
