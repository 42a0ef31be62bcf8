"""Whether two studies of a difference take their groups in the same order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

type Groups = Sequence[Any] | None


def spelt_alike(groups: Sequence[Any]) -> list[str]:
    """The labels without what differs from one file to the next, such as case, or 1 against 1.0."""
    from jeffreys.data.spelling import label_key  # It loads pandas, which summary numbers do without.

    return [label_key(label) for label in groups]


def is_opposite(groups: Groups, other: Groups) -> bool:
    """Studies that lack labels, or share none, are taken as they stand."""
    if not groups or not other or list(groups) == list(other):
        return False
    # Exact labels come first, as two groups may differ only in case.
    if list(groups) == list(other)[::-1]:
        return True
    (first, second), (other_first, other_second) = spelt_alike(groups), spelt_alike(other)
    if (first == other_second) != (second == other_first):
        raise ValueError(
            f"one study is of {groups[0]} minus {groups[1]} and another of {other[0]} minus {other[1]}, so a "
            "group has changed sides: give them the same order, or the same labels"
        )
    return first == other_second and first != second
