"""Counting models by size, when interactions need their main effects, without listing them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

import numpy as np
from scipy.special import gammaln

from jeffreys.arrays import Array

# For each term: its columns beyond the first, and the positions of all the terms that it needs.
type Hierarchy = tuple[tuple[int, frozenset[int]], ...]

_MAX_WORK = 2_000_000  # Terms handled in all, which takes some seconds.


class ModelCounter:
    """Log counts of models, as arrays over (terms in the model, columns beyond one for each term)."""

    def __init__(self) -> None:
        self._known: dict[Hierarchy, Array] = {}
        self._work = 0

    def count(self, terms: Hierarchy, present: Collection[int] = (), absent: Collection[int] = ()) -> Array:
        """The models that have the `present` terms and lack the `absent` ones."""
        self._work += len(terms)
        if self._work > _MAX_WORK:
            raise ValueError(
                "the interactions are too many, and overlap too much, to count the models: use fewer"
            )
        held = set(present).union(*(terms[term][1] for term in present))
        open_terms = [
            term
            for term, (_, needs) in enumerate(terms)
            if term not in held and term not in absent and needs.isdisjoint(absent)
        ]
        counts = np.zeros((1, 1))
        groups = _connected(terms, open_terms)
        for extra, repeats in Counter(terms[group[0]][0] for group in groups if len(group) == 1).items():
            counts = _product(counts, _binomial(repeats, extra))
        for group in groups:
            if len(group) > 1:
                counts = _product(counts, self._count_connected(_relabelled(terms, group)))
        return _placed(counts, len(held), sum(terms[term][0] for term in held))

    def _count_connected(self, terms: Hierarchy) -> Array:
        if terms not in self._known:
            parts = self.count(terms, present=[0]), self.count(terms, absent=[0])
            total = np.full(np.maximum(parts[0].shape, parts[1].shape), -np.inf)
            for part in parts:
                _add_into(total, part, 0, 0)
            self._known[terms] = total
        return self._known[terms]


def _connected(terms: Hierarchy, open_terms: list[int]) -> list[list[int]]:
    """Groups of terms that constrain one another. Counts multiply across groups."""
    groups = {term: [term] for term in open_terms}
    for term in open_terms:
        for needed in terms[term][1]:
            if needed in groups and groups[needed] is not groups[term]:
                small, large = sorted((groups[needed], groups[term]), key=len)
                large += small
                groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())


def _relabelled(terms: Hierarchy, group: list[int]) -> Hierarchy:
    """A group on its own, the most needed term first, numbered so that alike groups come out equal."""
    needs = {term: terms[term][1].intersection(group) for term in group}
    needed = Counter(other for others in needs.values() for other in others)
    solely = Counter(other for others in needs.values() if len(others) == 1 for other in others)
    position: dict[int, int] = {}
    for depth in sorted({len(others) for others in needs.values()}):
        layer = [term for term in group if len(needs[term]) == depth]
        layer.sort(key=lambda t: (-needed[t], -solely[t], sorted(position[n] for n in needs[t]), terms[t][0]))
        for term in layer:
            position[term] = len(position)
    return tuple((terms[term][0], frozenset(position[n] for n in needs[term])) for term in position)


def _binomial(repeats: int, extra: int) -> Array:
    sizes = np.arange(repeats + 1)
    counts = np.full((repeats + 1, repeats * extra + 1), -np.inf)
    counts[sizes, sizes * extra] = gammaln(repeats + 1) - gammaln(sizes + 1) - gammaln(repeats - sizes + 1)
    return counts


def _product(first: Array, second: Array) -> Array:
    first, second = sorted((first, second), key=lambda counts: int(np.isfinite(counts).sum()))
    total = np.full(np.add(first.shape, second.shape) - 1, -np.inf)
    for size, extra in np.argwhere(np.isfinite(first)):
        _add_into(total, second + first[size, extra], size, extra)
    return total


def _add_into(total: Array, part: Array, size: int, extra: int) -> None:
    window = total[size : size + part.shape[0], extra : extra + part.shape[1]]
    np.logaddexp(window, part, out=window)


def _placed(counts: Array, size: int, extra: int) -> Array:
    placed = np.full(np.add(counts.shape, (size, extra)), -np.inf)
    placed[size:, extra:] = counts
    return placed
