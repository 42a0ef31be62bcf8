"""Hypotheses that put levels, categories or variables in order."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from jeffreys.data.names import find_level, unknown
from jeffreys.hypotheses.base import Hypothesis

_FORMS = "write it as 'low < medium < high', as ['low', 'medium', 'high'] or as {'dose': ['low', 'high']}"
_EXAMPLES = "write it as 'a > b = c', 'a > b, a > c' or 'a > (b, c)', with unusual names in backticks"


class Order(Hypothesis):
    """Some levels, cells, categories or variables lie in a stated order, and some may be equal.

    Parameters
    ----------
    constraints : str
        Names joined by ``>``, ``<`` and ``=``, as in ``"a > b = c"``. A comma or ``&`` starts another chain,
        and ``"a > (b, c)"`` is short for ``"a > b, a > c"``. What is not named is left free. A name with one
        of these signs outside square brackets goes in backticks.

    Attributes
    ----------
    names : tuple of str
        Every name, as it first appears.
    groups : tuple of tuples of str
        The names, with equal ones together. No group comes after one that it exceeds.
    pairs : tuple of (int, int)
        The places in `groups` of a greater and a lesser group. Pairs that follow from others are left out.

    Examples
    --------
    >>> import jeffreys as jf
    >>> order = jf.Order("c = b < a")
    >>> order.groups, order.pairs
    ((('a',), ('c', 'b')), ((0, 1),))
    """

    def __init__(self, constraints: str) -> None:
        if not isinstance(constraints, str):
            raise ValueError(f"an order is text, unlike {constraints!r}: {_EXAMPLES}")
        self._text = constraints.strip()
        relations = [each for chain in _split(self._text, "[,;&]")[::2] for each in _relations(chain)]
        self.names = tuple(dict.fromkeys(name for left, _, right in relations for name in (left, right)))
        equals: dict[str, tuple[str, ...]] = {name: (name,) for name in self.names}
        for left, sign, right in relations:
            if sign == "=":
                merged = tuple(name for name in self.names if name in equals[left] + equals[right])
                equals |= dict.fromkeys(merged, merged)
        above: dict[tuple[str, ...], list[tuple[str, ...]]] = {group: [] for group in equals.values()}
        for left, sign, right in relations:
            if sign != "=":
                greater, lesser = (left, right) if sign == ">" else (right, left)
                above[equals[lesser]].append(equals[greater])
        try:
            self.groups = tuple(TopologicalSorter(above).static_order())
        except CycleError as cycle:
            circle = " > ".join(" = ".join(group) for group in cycle.args[1])
            raise ValueError(f"the order {self._text!r} contradicts itself, as it has {circle}") from None
        ancestors: list[set[int]] = []
        pairs = []
        for place, group in enumerate(self.groups):
            parents = set(map(self.groups.index, above[group]))
            implied = {each for parent in parents for each in ancestors[parent]}
            ancestors.append(parents | implied)
            pairs += [(parent, place) for parent in parents - implied]
        self.pairs = tuple(sorted(pairs))

    def __str__(self) -> str:
        return self._text

    def places(self, labels: Sequence[Any], kind: str = "level") -> list[list[int]]:
        """Where each group's names stand among `labels`, which match by their text or else as numbers."""
        found: dict[str, int] = {}
        for name in self.names:
            if (label := find_level(name, labels)) is None:
                raise unknown(name, list(map(str, labels)), kind)
            if (place := list(labels).index(label)) in found.values():
                raise ValueError(f"the order {self._text!r} spells the {kind} {label} in two ways: use one")
            found[name] = place
        return [[found[name] for name in group] for group in self.groups]


def _split(text: str, separator: str) -> list[str]:
    """The parts, with the separators between them. Those in brackets or backticks do not count."""
    parts, start, depth = [], 0, 0
    for match in re.finditer(rf"`[^`]*`|[(\[]|[)\]]|({separator})", text):
        depth += (match[0] in "([") - (match[0] in ")]")
        if match[1] and not depth:
            parts += [text[start : match.start()].strip(), match[1]]
            start = match.end()
    if depth or text.count("`") % 2:
        raise ValueError(f"a bracket or backtick in the order {text!r} has no partner: {_EXAMPLES}")
    return [*parts, text[start:].strip()]


def _relations(chain: str) -> list[tuple[str, str, str]]:
    """≥ is read as >, since a continuous prior gives a tie no mass."""
    parts = _split(chain, "[<>=!]=|[<>=]")
    if len(parts) == 1 or "!=" in parts:
        raise ValueError(f"an order joins two or more names by >, < or =, unlike {chain!r}: {_EXAMPLES}")
    sides = [_names(part, chain) for part in parts[::2]]
    relations = [
        (left, sign[0], right)
        for sign, neighbours in zip(parts[1::2], itertools.pairwise(sides), strict=True)
        for left, right in itertools.product(*neighbours)
    ]
    if any(left == right for left, _, right in relations):
        raise ValueError(f"the order {chain!r} compares a name with itself")
    return relations


def _names(side: str, chain: str) -> list[str]:
    names = _split(side[1:-1], ",")[::2] if side.startswith("(") and side.endswith(")") else [side]
    if not all(names) or any(len(_split(name, "[<>=]")) > 1 for name in names):
        raise ValueError(f"each side of a sign must be a name or a list of names in {chain!r}: {_EXAMPLES}")
    return [name[1:-1] if re.fullmatch("`[^`]+`", name) else name for name in names]


class Chains(dict[str, list[Any]]):
    """For each constrained factor, some of its levels from the least effect to the greatest."""

    def __str__(self) -> str:
        return "; ".join(f"{factor}: {' < '.join(map(str, levels))}" for factor, levels in self.items())


def read_order(order: Any, factors: Mapping[str, Sequence[Any]]) -> Chains:
    """Check a user's constraint against the levels of the factors that a model has."""
    found = Chains()
    for name, chain in order.items() if isinstance(order, Mapping) else [(None, order)]:
        labels = _labels(chain)
        candidates = [factor for factor in factors if name is None or factor in (name, f"C({name})")]
        if not candidates:
            raise ValueError(
                f"the order {order!r} needs its factor among the model's fixed factors, which are "
                f"{list(factors)}; mark a column of numbers as a factor with C(...)"
            )
        matches = {factor: [find_level(label, factors[factor]) for label in labels] for factor in candidates}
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
