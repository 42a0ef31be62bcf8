"""Ordered categories, such as a rating's labels, as the input of a rank test."""

from __future__ import annotations

from typing import Any

from jeffreys.arrays import require
from jeffreys.core.study import given_study

type Orders = tuple[list[Any] | None, ...]


def order_of(column: Any) -> list[Any] | None:
    """The categories of an ordered pandas categorical, unless they are numbers that have that order anyway."""
    if not getattr(kind := getattr(column, "dtype", None), "ordered", False):
        return None
    categories = kind.categories  # type: ignore[union-attr]
    return None if categories.dtype.kind in "iuf" and categories.is_monotonic_increasing else list(categories)


def scored(column: Any) -> Any:
    """Such categories as 1, 2, 3 and so on. Any other column stays as it is."""
    if (order := order_of(column)) is None:
        return column
    return getattr(column, "cat", column).rename_categories(range(1, len(order) + 1)).astype(float)


def further(orders: Orders, data: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
    """What is to be pooled with a study whose x and y had these orders."""
    columns, other = (*data, *map(named.get, sorted(named))), given_study(data)
    theirs = tuple(map(order_of, columns)) if other is None else getattr(other, "_orders", orders)
    require(
        theirs == orders or not any((*theirs, *orders)),
        "ordered categories can be pooled only with the same categories, in the same order",
    )
    return tuple(map(scored, columns))
