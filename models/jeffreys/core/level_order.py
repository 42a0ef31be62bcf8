"""An order read against the levels and cells of a design's fixed factors."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array
from jeffreys.data.design import Design
from jeffreys.data.marginals import Marginals
from jeffreys.data.names import find_level
from jeffreys.hypotheses.orders import Order, read_order

_SPELLINGS = "write a level as 'low' or 'dose[low]', and a cell as 'dose[low]:sex[male]'"


class Cell(NamedTuple):
    """A level of a factor, or a cell of an interaction: the place of its level in each of the term's factors."""

    term: str
    places: tuple[int, ...]


class LevelOrder:
    """Constraints on marginal means in the model that has `terms`, from an `Order` or a form of `Terms(order=)`.

    Attributes
    ----------
    groups, pairs
        As for `Order`, with a `Cell` for each name.
    terms : list of str
        The terms whose effects are constrained.
    """

    def __init__(self, design: Design, terms: Sequence[str], order: Any) -> None:
        self.design, self._marginals = design, Marginals(design)
        factors = self._marginals.factors
        self._choices = [t for t in terms if t not in design.random and {*design.terms[t]} <= {*factors}]
        self.groups: list[list[Cell]] = []
        self.pairs: list[tuple[int, int]] = []
        if isinstance(order, Order):
            self._read(order)
        else:
            try:
                self._read_chains(order)
            except ValueError:
                # A plain chain is tried first, as its labels may hold signs that mean more in an Order.
                if not (isinstance(order, str) and re.search(r"[=,;&:(\[]", order)):
                    raise
                self._read(Order(order))
        rows = np.vstack([self.differences(self.pairs), self.equalities()])
        named = [{*design.terms[group[0].term]} for group in self.groups]
        self.terms = [
            term
            for term in self._choices
            if any({*design.terms[term]} <= each for each in named)
            and rows[:, design.positions([term])].any()
        ]

    def __str__(self) -> str:
        return self._text

    def _read_chains(self, order: Any) -> None:
        factors = {name: each for name, each in self._marginals.factors.items() if name in self._choices}
        chains = read_order(order, factors)
        for name, chain in chains.items():
            first = len(self.groups)
            self.groups += [[Cell(name, (factors[name].index(level),))] for level in chain[::-1]]
            self.pairs += itertools.pairwise(range(first, len(self.groups)))
        self._text = str(chains)

    def _read(self, order: Order) -> None:
        """A label that several factors have is taken from the one that has those it is compared with."""
        meanings = {name: self._meanings(name) for name in order.names}
        linked = {name: set(group) for group in order.groups for name in group}
        for greater, lesser in order.pairs:
            joined = linked[order.groups[greater][0]] | linked[order.groups[lesser][0]]
            linked |= dict.fromkeys(joined, joined)
        cells = {}
        for name, others in linked.items():
            shared = set.intersection(*({cell.term for cell in meanings[other]} for other in others))
            fitting = [cell for cell in meanings[name] if cell.term in shared]
            if not fitting:
                raise ValueError(
                    f"the order {str(order)!r} compares {sorted(others)}, which are not one factor's levels or "
                    "one interaction's cells"
                )
            if len(fitting) > 1:
                listed = " or ".join(map(self.name, fitting[:2]))
                raise ValueError(f"{name!r} in the order could be {listed}: write it in that form")
            cells[name] = fitting[0]
        if len(set(cells.values())) < len(cells):
            raise ValueError(f"the order {str(order)!r} spells one level or cell in two ways: use one")
        named = list(dict.fromkeys(cell.term for cell in cells.values()))
        for first, second in itertools.combinations(named, 2):
            if {*self.design.terms[first]} & {*self.design.terms[second]}:
                raise ValueError(f"the order is on both {first} and {second}, which overlap: keep to one")
        self.groups, self.pairs = [[cells[name] for name in each] for each in order.groups], [*order.pairs]
        self._text = f"{' and '.join(named)}: {order}"
        if len(cells) < sum(len(self.design.columns[term]) for term in named):
            self._text += " (the rest are free)"

    def _meanings(self, name: str) -> list[Cell]:
        found = [
            Cell(term, places)
            for term in self._choices
            for names in [self.design.terms[term]]
            for parts in itertools.permutations(_parts(name) if names[1:] else [name])
            if len(parts) == len(names)
            for places in itertools.product(*map(self._places, parts, names))
        ]
        if not found:
            factors = self._marginals.factors
            listed = "; ".join(
                f"{each} has {factors[each][:20]}" for each in factors if each in self._choices
            )
            raise ValueError(
                f"there is no level or cell {name!r} among the model's fixed factors ({listed or 'none'}); "
                f"{_SPELLINGS}; cells need their interaction in the model"
            )
        return list(dict.fromkeys(found))

    def _places(self, part: str, factor: str) -> Iterator[int]:
        labels, levels = [part], self._marginals.factors[factor]
        for alias in (alias for alias, name in self._marginals.aliases.items() if name == factor):
            if match := re.fullmatch(rf"`?{re.escape(alias)}`?\[\s*['\"]?(.*?)['\"]?\s*\]", part):
                labels.append(match[1])
        return (levels.index(level) for each in labels if (level := find_level(each, levels)) is not None)

    def _levels(self, cell: Cell) -> Iterable[tuple[str, int]]:
        return zip(self.design.terms[cell.term], cell.places, strict=True)

    def name(self, cell: Cell) -> str:
        return ":".join(f"{name}[{self._marginals.factors[name][at]}]" for name, at in self._levels(cell))

    def differences(self, pairs: Iterable[tuple[int, int]]) -> Array:
        """For pairs of groups, the first mean less the second, as weights on the design's columns."""
        return self._differences([(self.groups[a][0], self.groups[b][0]) for a, b in pairs])

    def equalities(self) -> Array:
        """The differences that are zero."""
        return self._differences([pair for group in self.groups for pair in itertools.pairwise(group)])

    def _differences(self, pairs: Sequence[tuple[Cell, Cell]]) -> Array:
        def row(cell: Cell) -> Array:
            factors = self._marginals.factors
            return self._marginals.row(
                {name: np.eye(len(factors[name]))[at] for name, at in self._levels(cell)}
            )

        return np.reshape([(row(a) - row(b))[1:] for a, b in pairs], (-1, len(self.design.column_names)))

    @property
    def is_on_cells(self) -> bool:
        return any(len(group[0].places) > 1 for group in self.groups)

    def tied(self) -> Order:
        """The same constraints, with an equality in place of each inequality."""
        pairs = [[self.groups[a][0], self.groups[b][0]] for a, b in self.pairs]
        chains = [*pairs, *(group for group in self.groups if group[1:])]
        merged = Order(", ".join(" = ".join(map(self.name, chain)) for chain in chains))
        return Order(", ".join(map(" = ".join, merged.groups)))


def _parts(name: str) -> list[str]:
    """Split at each colon that is outside square brackets."""
    return [part.strip() for part in re.split(r":(?![^\[]*\])", name)]
