"""Order constraints on the effects of a factor's levels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FORMS = "write it as 'low < medium < high', as ['low', 'medium', 'high'] or as {'dose': ['low', 'high']}"


class Order(dict[str, list[Any]]):
    """For each constrained factor, some of its levels from the least effect to the greatest."""

    def __str__(self) -> str:
        return "; ".join(f"{factor}: {' < '.join(map(str, levels))}" for factor, levels in self.items())


def read_order(order: Any, factors: Mapping[str, Sequence[Any]]) -> Order:
    """Check a user's constraint against the levels of the factors that a model has."""
    found = Order()
    for name, chain in order.items() if isinstance(order, Mapping) else [(None, order)]:
        labels = _labels(chain)
        candidates = [factor for factor in factors if name is None or factor in (name, f"C({name})")]
        if not candidates:
            raise ValueError(
                f"the order {order!r} needs its factor among the model's fixed factors, which are "
                f"{list(factors)}; mark a column of numbers as a factor with C(...)"
            )
        matches = {factor: [_level(label, factors[factor]) for label in labels] for factor in candidates}
        fitting = [factor for factor, levels in matches.items() if None not in levels]
        if not fitting:
            listed = "; ".join(f"{factor} has {list(factors[factor])[:20]}" for factor in candidates)
            raise ValueError(f"the order {labels} is not made of one factor's levels: {listed}")
        if len(fitting) > 1:
            raise ValueError(
                f"the order fits {' and '.join(fitting)}: name one, as in {{{fitting[0]!r}: {labels}}}"
            )
        levels = matches[fitting[0]]
        if len(set(levels)) < len(levels) or fitting[0] in found:
            raise ValueError(f"an order names each factor and each level once, unlike {order!r}")
        found[fitting[0]] = levels
    if not found:
        raise ValueError(f"the order is empty: {_FORMS}")
    return found


def _labels(chain: Any) -> list[Any]:
    if isinstance(chain, str):
        if "<" in chain and ">" in chain:
            raise ValueError(f"the order {chain!r} must run one way, with only < or only >")
        labels: list[Any] = [label.strip() for label in re.split("[<>]", chain)][:: -1 if ">" in chain else 1]
    else:
        labels = (
            list(chain) if isinstance(chain, Iterable) and not isinstance(chain, (set, frozenset)) else []
        )
    if len(labels) < 2:
        raise ValueError(f"an order ranks two or more levels, unlike {chain!r}: {_FORMS}")
    return labels


def _level(label: Any, levels: Sequence[Any]) -> Any:
    """The level that has the label's text, or else its value as a number. None if there is no single one."""
    same = [level for level in levels if str(level) == str(label)]
    same = same or [level for level in levels if _number(level) == _number(label)]
    return same[0] if len(same) == 1 else None


def _number(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError):
        return float("nan")
