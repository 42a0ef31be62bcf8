"""An ANOVA's prior, cut to an order of its levels or cells.

Where no circle of comparisons leads back to its start, the gaps between neighbours can serve as coefficients,
and the order says that they are positive. Any other order is a union of such cones.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.polynomial import polynomial
from scipy.linalg import block_diag, null_space
from scipy.special import ndtri

from jeffreys.arrays import Array, Number, log_sum, plain, require
from jeffreys.numerics.adaptive import Integral
from jeffreys.numerics.lattice import LatticeEstimate, shifted_lattices
from jeffreys.numerics.orthant import positive_coefficients
from jeffreys.progress import track
from jeffreys.studies.anova.design import AnovaDesign
from jeffreys.studies.anova.fit import Constraint, ReducedModel

if TYPE_CHECKING:
    from jeffreys.core.level_order import LevelOrder

type Pairs = list[tuple[int, int]]

MAX_RANKED, MAX_CONES = 30, 200
_ROUNDING = 1e-10
_POINTS, _COPIES, _KNOWN = 2**13, 8, 1e6


class Cone:
    """The effects at which some differences are zero, and those of `pairs` are positive.

    Parameters
    ----------
    widths
        The number of coefficients of each constrained term.
    basis
        Takes the cone's coordinates, with the gaps last, to those coefficients.
    root
        Takes those coefficients to ones with independent priors.
    """

    def __init__(self, pairs: Pairs, widths: Mapping[str, int], basis: Array, root: Array) -> None:
        self.pairs, self._widths, self._basis, self._root = pairs, widths, basis, root

    def cut(self, model: ReducedModel, log_mass: float) -> ReducedModel:
        """The model with its prior confined to the cone, whose log prior probability is `log_mass`."""
        own = np.concatenate([np.flatnonzero(model.owners == model.names.index(t)) for t in self._widths])
        others = np.setdiff1d(np.arange(len(model.owners)), own)
        places = np.eye(len(model.owners))
        basis = block_diag(np.eye(1), np.hstack([places[:, others], places[:, own] @ self._basis]))
        to_effects = model.to_effects @ basis
        # Equalities can leave an effect at exactly zero.
        to_effects[np.abs(to_effects).max(1) < _ROUNDING * np.abs(model.to_effects).max(1)] = 0
        return model._replace(
            scatter=model.scatter.along(block_diag(basis, np.eye(1))),
            penalty=model.penalty[np.ix_(others, others)],
            owners=model.owners[others],
            to_effects=to_effects,
            constraint=Constraint(self._root @ self._basis, model.owners[own], len(self.pairs), log_mass),
        )

    def integrated_mass(self, scales: Array) -> Integral:
        """The log prior probability: the mean, over the prior of the terms' g's, of a normal orthant's."""
        count, gaps = len(scales), len(self.pairs)
        owners = np.repeat(np.arange(count), list(self._widths.values()))
        prior = Constraint(self._root @ self._basis, owners, gaps, 0.0)
        log_weights = []
        for points in np.split(
            shifted_lattices(count + gaps, _POINTS, _COPIES, np.random.default_rng(0)), _COPIES
        ):
            # Folding the cube makes the integrand periodic, as a lattice needs.
            cube = np.clip(np.abs(2 * points - 1), 1e-7, 1 - 1e-7)
            g, scores = (scales / ndtri(cube[:, :count] / 2)) ** 2, np.asarray(ndtri(cube[:, count:]), float)
            factor = np.linalg.qr(prior.given(g), mode="r")[:, -gaps:, -gaps:]
            # A response that says nothing of the gaps, and leaves σ as good as known.
            root = np.tile(np.eye(gaps + 1) * _KNOWN**0.5, (len(cube), 1, 1))
            root[:, :-1, :-1] = np.linalg.cholesky(factor.mT @ factor * (1 + 1e-13 * np.eye(gaps)))
            log_density = positive_coefficients(root, _KNOWN, scores)[0]
            log_weights.append(log_density + (scores**2 + math.log(math.tau)).sum(1) / 2)
        return LatticeEstimate.of(np.concatenate(log_weights), _COPIES)[:2]


class Cones:
    """An order as cones that do not overlap.

    Attributes
    ----------
    vanished : list of str
        The terms that its equalities leave with no effect.
    """

    def __init__(self, order: LevelOrder) -> None:
        design, named = order.design, sum(map(len, order.groups))
        assert isinstance(design, AnovaDesign)
        require(named <= MAX_RANKED, f"an order may rank at most {MAX_RANKED} levels", named)
        self._is_on_levels = not order.is_on_cells

        def on(terms: list[str], rows: Array) -> Array:
            blocks = [rows[:, design.positions([term])] @ design.to_effects(term) for term in terms]
            return np.hstack(blocks)

        allowed = null_space(on(order.terms, order.equalities()), _ROUNDING)
        owners = np.repeat(order.terms, [design.width(design.terms[term]) for term in order.terms])
        self.vanished = [t for t in order.terms if np.all(np.abs(allowed[owners == t]) < _ROUNDING)]
        terms = [term for term in order.terms if term not in self.vanished]
        self._terms, self._cones, self._masses = terms, list[Cone](), dict[Any, Array]()
        if not terms:
            return
        allowed = allowed[np.isin(owners, terms)]
        widths = {term: design.width(design.terms[term]) for term in terms}
        root = block_diag(*(_prior_root(order, term, design.to_effects(term)) for term in terms))
        for pairs in _forests(order.pairs, len(order.groups)):
            require(
                len(self._cones) < MAX_CONES,
                f"the order is a union of over {MAX_CONES} regions: compare fewer levels with one another",
            )
            gaps = on(terms, order.differences(pairs)) @ allowed
            basis = allowed @ np.hstack([null_space(gaps), np.linalg.pinv(gaps)])
            self._cones.append(Cone(pairs, widths, basis, root))

    def weighted(self, scales: Mapping[str, Number]) -> list[tuple[Number, Cone | None, Integral]]:
        """Each cone with its log weight and its log prior probability, given the constrained terms' scales."""
        if not self._cones:
            return [(0.0, None, (0.0, 0.0))]
        given = np.stack(np.broadcast_arrays(*(scales[term] for term in self._terms)), axis=-1)
        found = np.empty((len(self._cones), 2, *given.shape[:-1]))
        for index in np.ndindex(given.shape[:-1]):
            found[..., *index] = self._mass(given[index] / given[index][0])
        total = log_sum(map(plain, found[:, 0]))
        # A cone's own mass cancels from the evidence, and leaves that of the whole order.
        error = plain((np.exp(found[:, 0] - total) * found[:, 1]).sum(0))
        return [
            (plain(log_mass - total), cone, (plain(log_mass), error))
            for cone, log_mass in zip(self._cones, found[:, 0], strict=True)
        ]

    def _mass(self, ratios: Array) -> Array:
        """The prior treats one factor's levels alike, but not cells, of which some share a row or column."""
        key = () if self._is_on_levels else tuple(ratios)
        if key not in self._masses:
            self._masses[key] = np.array(
                [
                    cone.integrated_mass(ratios)
                    if cone.pairs and not self._is_on_levels
                    else (math.log(_share_of_orderings(cone.pairs)), 0.0)
                    for cone in track(self._cones, "Weighing the order", len(self._cones))
                ]
            )
        return self._masses[key]


def _prior_root(order: LevelOrder, term: str, to_effects: Array) -> Array:
    """Equal levels of a factor count as one, so that they have the prior of a factor with fewer levels."""
    shares = np.ones(len(to_effects))
    for group in order.groups:
        if group[0].term == term and len(group[0].places) == 1:
            shares[[cell.places[0] for cell in group]] = 1 / len(group)
    precision = to_effects.T @ (np.diag(shares) - np.outer(shares, shares) / shares.sum()) @ to_effects
    return np.asarray(np.linalg.cholesky(precision).T)


def _forests(pairs: Pairs, size: int) -> Iterator[Pairs]:
    """Split an order by ranking two groups that it leaves open, until no circle of neighbours is left."""
    exceeds = np.zeros((size, size), dtype=bool)
    for pair in pairs:
        exceeds[pair] = True
    for middle in range(size):
        exceeds |= np.outer(exceeds[:, middle], exceeds[middle])
    neighbours = exceeds & ~(exceeds @ exceeds)
    pairs, circles = [(int(a), int(b)) for a, b in np.argwhere(neighbours)], neighbours.copy()
    while (ends := circles.sum(0) + circles.sum(1) == 1).any():
        circles[ends] = circles[:, ends] = False
    if not circles.any():
        yield pairs
        return
    # The least group on a circle has two neighbours above it, and neither is known to exceed the other.
    first, second = map(int, np.flatnonzero(circles[:, circles.sum(0).argmax()])[:2])
    yield from _forests([*pairs, (first, second)], size)
    yield from _forests([*pairs, (second, first)], size)


def _share_of_orderings(pairs: Pairs) -> Fraction:
    """The probability that independent uniform values keep to a forest of pairs, by exact integration."""
    seen: set[int] = set()

    def below(group: int) -> Any:
        """As a polynomial in x: the probability that the group is under x and its unseen branches hold."""
        seen.add(group)
        density: Any = np.array([Fraction(1)])
        for greater, lesser in pairs:
            if greater == group and lesser not in seen:
                density = polynomial.polymul(density, below(lesser))
            elif lesser == group and greater not in seen:
                branch = below(greater)
                density = polynomial.polymul(density, polynomial.polysub([branch.sum()], branch))
        return np.array([Fraction(0), *(each / power for power, each in enumerate(density, 1))])

    return math.prod((below(group).sum() for group, _ in pairs if group not in seen), start=Fraction(1))
