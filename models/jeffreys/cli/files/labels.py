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


def at_most_two_labels(column: pd.Series, remedy: str = "") -> list[Any]:
    counts = column.value_counts()
    if len(counts) > 2:
        first, second, third = counts.index.tolist()[:3]
        raise ValueError(
            f"row {column.eq(third).idxmax()}: {third!r} is a third label in column {column.name!r}, beside "
            f"{first!r} and {second!r}{f' ({len(counts)} in all)' * (len(counts) > 3)}; correct it, or leave "
            f"its rows out with --missing {shlex.quote(f'{column.name}={third}')}{remedy and f', or {remedy}'}"
        )
    return list(column.cat.categories.tolist())


def find_label(typed: str, labels: list[Any], option: str) -> Any:
    """The label that someone means by this text."""
    from jeffreys.data.spelling import label_key  # It loads pandas, which summary numbers do without.

    for spelling in (str, label_key):
        for label in labels:
            if spelling(label) == spelling(typed):
                return label
    raise ValueError(f"{option} {typed!r} is not one of the labels {', '.join(map(repr, labels))}")
