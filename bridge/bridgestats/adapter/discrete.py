"""Sums discrete latent variables out of a model's log density, and draws them again afterwards.

Their elements fall into blocks that no term of the density links: one change point, each observation's class, or all
the indicators of a regression. Row t of a table puts every block in its own t-th state, so one evaluation of the
terms on that table serves all the sums.
"""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from bridgestats._types import Floats, Integers, Mask
from bridgestats.adapter import distributions
from bridgestats.adapter.graphs import Graph, graph_work, vectorised
from bridgestats.adapter.parameters import Parameters
from bridgestats.adapter.prior_draws import draw, rough_prior

MAX_TAIL = 1e-5  # The posterior probability of the top tenth of the range that a count is summed over.
_MAX_TERMS = 2**19
_MAX_ELEMENTS = 5000
_BATCH_ELEMENTS = 2**22
_PRIOR_DRAWS = 4096


class Summation:
    """`log_density` is a function of the values of the continuous variables alone."""

    def __init__(self, parameters: Parameters, rng: np.random.Generator) -> None:
        self._parameters, self._rng, model = parameters, rng, parameters.model
        discrete = parameters.discrete
        self.names = tuple(parameters.variables[i].name for i in discrete)
        # A variable that nothing depends on, such as an imputed count, sums to 1.
        kept = [*model.basic_RVs, *model.potentials]
        for variable in (parameters.variables[i] for i in reversed(discrete)):
            others = [term for term in kept if term is not variable]
            if distributions.has_custom_density(model, variable):
                raise self._refusal(
                    f"{variable.name!r} has a hand-written density, whose support is not known"
                )
            if all(each.owner is not variable.owner for each in ancestors(others)):
                kept = others
        self._summed = [i for i in discrete if parameters.variables[i] in kept]
        self._childless = [i for i in discrete if i not in self._summed]
        self._columns = parameters.columns(self._summed)
        if len(parameters.columns(discrete)) > _MAX_ELEMENTS:
            raise self._refusal(f"they have more than {_MAX_ELEMENTS:,} elements")
        values = [parameters.values[i] for i in self._summed]
        with graph_work():
            terms = model.logp(vars=kept, sum=False) if kept else []
            terms = [pt.as_tensor(term, allow_xtensor_conversion=True) for term in terms]
            linked = [term for term in terms if not set(values).isdisjoint(ancestors([term]))]
            self._rest = pt.sum(
                [pt.as_tensor(0.0, dtype="float64"), *(t.sum() for t in terms if t not in linked)]
            )
            self.log_density = self._rest
            if not values:
                return
            self._terms = pt.concatenate([term.ravel() for term in linked])
            self._joint = Graph(parameters.values, [self._terms])
        self._lower, self._upper, self._open = map(
            np.concatenate, zip(*map(self._support, self._summed), strict=True)
        )
        self._probes = parameters.start + np.array([[0.5], [0.05]]) * rng.normal(
            size=(2, len(parameters.start))
        )
        self._tabulate()
        while self._open.any() and not self.tail(parameters.start[None]) <= MAX_TAIL:
            self.widen()

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The discrete latent variables {list(self.names)} cannot be summed out: {reason}. Marginalise them "
            "yourself, with pm.Mixture or a Potential."
        )

    def _support(self, index: int) -> tuple[Integers, Integers, Mask]:
        """Each element's least and greatest value, and whether it may go higher still."""
        parameters = self._parameters
        variable, shape = parameters.variables[index], parameters.layout.shapes[index]
        op = variable.owner.op
        if not isinstance(variable, pt.TensorVariable) or getattr(op, "ndim_supp", None) != 0:
            raise self._refusal(f"{variable.name!r} is multivariate, or has named dimensions")
        bounds: Sequence[Any] = ()
        if isinstance(op, pm.Bernoulli):
            bounds = 0, 1
        elif isinstance(op, pm.Categorical):
            bounds = 0, op.dist_params(variable.owner)[0].shape[-1] - 1
        elif isinstance(op, pm.DiscreteUniform | pm.Binomial | pm.BetaBinomial):
            given = op.dist_params(variable.owner)
            bounds = given if isinstance(op, pm.DiscreteUniform) else (0, given[0])
            bounds = () if parameters.parents([pt.as_tensor(each) for each in bounds]) else bounds
        if bounds:
            graph = parameters.graph([pt.as_tensor(each) for each in bounds])
            lower, upper = graph(*parameters.layout.split(parameters.start))
        else:
            draws = np.nan_to_num(self._prior[:, parameters.layout.slices[index]])
            if draws.min() < 0 or self._may_be_negative(index):
                raise self._refusal(f"{variable.name!r} may be negative, and its least value is not known")
            middle, high = np.quantile(draws, [0.5, 0.99])
            lower, upper = 0, max(2 * middle + 16, min(1.5 * high + 10, 200))
            # A range that ended in a gap of the prior would seem to have reached its tail.
            if not np.any((upper / 2 < draws) & (draws <= upper)):
                upper = max(upper, 1.5 * high + 10)
        lower, upper = (np.broadcast_to(each, shape).ravel().astype(np.int64) for each in (lower, upper))
        return lower, upper, np.full(prod(shape), not bounds)

    @cached_property
    def _prior(self) -> Floats:
        count = int(np.clip(_BATCH_ELEMENTS // 4 // len(self._parameters.start), 256, _PRIOR_DRAWS))
        return rough_prior(self._parameters, count, self._rng)

    def _may_be_negative(self, index: int) -> bool:
        """By its own density, as values too rare to be drawn may still be those that the data favour."""
        parameters, rows = self._parameters, np.arange(len(self._prior))[:, None]
        points = np.where(np.isfinite(self._prior), self._prior, parameters.start)
        points[:, parameters.layout.slices[index]] = -1 - rows // 2 * (rows % 2)
        with graph_work():
            (term,) = parameters.model.logp(vars=[parameters.variables[index]], sum=False)
        return bool(
            np.isfinite(Graph(parameters.values, [term]).map(*parameters.layout.split(points))[0]).any()
        )

    def misses_a_peak(self, points: Floats) -> bool:
        """Whether counts from the prior that lie beyond their range suit the data, given these posterior draws."""
        if not self._summed or not self._open.any():
            return False
        counts, parameters, model = self._prior[:, self._columns], self._parameters, self._parameters.model
        far = counts[np.any(counts > self._upper, axis=1) & np.all(counts < 2**53, axis=1)]
        if not len(far):
            return False
        drawn, moved = np.tile(points[self._rng.integers(len(points), size=len(counts))], (2, 1, 1))
        # The far counts are few, so they are repeated and spread out to find a narrow peak between them.
        repeats = np.resize(far, counts.shape)
        spread = np.round(repeats * self._rng.uniform(1, 1.2, counts.shape))
        moved[:, self._columns] = np.where(repeats > self._upper, spread, repeats)
        others = [each for each in (*model.basic_RVs, *model.potentials) if each.name not in self.names]
        before, after = np.split(
            parameters.logp(others).map(*parameters.layout.split(np.vstack([drawn, moved])))[0], 2
        )
        return bool(np.nanmean(np.exp(np.minimum(after - before, 0))) * len(far) > MAX_TAIL * len(counts))

    def widen(self) -> None:
        """Double the range of the counts that have no upper bound."""
        self._upper = np.where(self._open, 2 * self._upper, self._upper)
        self._tabulate()

    def _terms_at(self, point: Floats, states: Integers) -> Floats:
        points = np.tile(point, (len(states), 1))
        points[:, self._columns] = states
        return self._joint.map(*self._parameters.layout.split(points))[0]

    def _find_blocks(self) -> tuple[Integers, Integers]:
        """The block of each element and of each term, from which terms change when one element does."""
        size, counts = len(self._columns), self._upper - self._lower + 1
        randoms = self._lower + self._rng.integers(counts, size=(4, size))
        links = []
        for number, base in enumerate([self._lower, self._upper, *randoms]):
            point = self._probes[number // 5]
            before = self._terms_at(point, base[None])
            steps = self._rng.integers(1, np.maximum(counts, 2)) if number > 1 else counts - 1
            other = self._lower + (base - self._lower + steps * (-1) ** number) % counts
            for elements in np.array_split(np.arange(size), 1 + size * before.size // _BATCH_ELEMENTS):
                states = np.tile(base, (len(elements), 1))
                states[np.arange(len(elements)), elements] = other[elements]
                rows, terms = np.nonzero(~_same(self._terms_at(point, states), before))
                links.append([elements[rows], size + terms])
        pairs, total = np.hstack(links), size + before.size
        _, labels = connected_components(coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (total, total)))
        used, blocks = np.unique(labels[:size], return_inverse=True)
        # A term that never changed may go with any block.
        spare = np.arange(before.size) % len(used)
        return blocks, np.where(np.isin(labels[size:], used), used.searchsorted(labels[size:]), spare)

    def _tabulate(self) -> None:
        self._blocks, self._owners = self._find_blocks()
        self._fill_table()
        # Elements may act together only in rare states, as when their sum must be one number.
        counts = self._upper - self._lower + 1
        most = _BATCH_ELEMENTS // 4 // max(self._joint.width, len(self._parameters.start))
        powers = np.exp(self._rng.normal(size=(max(min(16 * prod(counts.tolist()), most), 32), 1)))
        shares = self._rng.random((len(powers), len(counts))) ** powers
        states = self._lower + np.minimum(shares * counts, counts - 1).astype(np.int64)
        if not self._is_separable(self._probes[0], states):
            self._blocks, self._owners = 0 * self._blocks, 0 * self._owners
            self._fill_table()
        self._build()

    def _fill_table(self) -> None:
        parameters, counts = self._parameters, self._upper - self._lower + 1
        members = [np.flatnonzero(self._blocks == block) for block in range(self._blocks.max() + 1)]
        sizes = [prod(counts[each].tolist()) for each in members]
        if max(sizes) * len(self._owners) > _MAX_TERMS:
            largest = members[sizes.index(max(sizes))]
            raise self._refusal(
                f"{len(largest)} linked element(s), from {parameters.layout.names[self._columns[largest[0]]]}, have "
                f"over {_MAX_TERMS // len(self._owners):,} joint values, which is the limit for data of this size"
            )
        rows = np.arange(max(sizes))
        self._table = np.empty((len(rows), len(counts)), np.int64)
        for each, size in zip(members, sizes, strict=True):
            self._table[:, each] = (
                np.transpose(np.unravel_index(rows % size, counts[each])) + self._lower[each]
            )
        self._members, self._sizes = members, sizes

    def _build(self) -> None:
        parameters, rows, sizes = self._parameters, np.arange(len(self._table)), self._sizes
        whole = np.zeros((len(rows), len(parameters.start)))
        whole[:, self._columns] = self._table
        parts = parameters.layout.split(whole)
        with graph_work():
            tables = {parameters.values[i]: parts[i].astype(parameters.values[i].dtype) for i in self._summed}
            (terms,) = vectorised([self._terms], {value: pt.constant(each) for value, each in tables.items()})
            by_block = _sum_by(terms, self._owners, len(sizes)) + np.where(rows[:, None] < sizes, 0, -np.inf)
            self._by_block = Graph([parameters.values[i] for i in parameters.continuous], [by_block])
            self.log_density = self._rest + pt.logsumexp(by_block, axis=0).sum()

    def _is_separable(self, point: Floats, states: Integers) -> bool:
        """Whether each term is as the table has it for the state of its own block, whatever the others' states."""
        if len(self._members) == 1:
            return True
        counts, offsets = self._upper - self._lower + 1, states - self._lower
        rows = np.transpose(
            [np.ravel_multi_index(offsets[:, each].T, counts[each]) for each in self._members]
        )
        expected = np.take_along_axis(self._terms_at(point, self._table), rows[:, self._owners], axis=0)
        return bool(_same(self._terms_at(point, states), expected).all())

    def _probabilities(self, points: Floats) -> Floats:
        """Shaped (point, row of the table, block)."""
        parts = self._parameters.layout.split(points)
        arguments = [parts[i] for i in self._parameters.continuous]
        (values,) = self._by_block.map(*arguments) if arguments else [self._by_block()[0][None]]
        with np.errstate(invalid="ignore"):
            return np.broadcast_to(softmax(values, axis=1), (len(points), *values.shape[1:]))

    def tail(self, points: Floats) -> float:
        """The probability that some count lies near the end of its range. `points` have all the model's columns."""
        if not self._summed or not self._open.any():
            return 0.0
        high = self._open & (self._table > 0.9 * self._upper)
        by_block = np.transpose([high[:, each].any(axis=1) for each in self._members])
        return float(
            np.mean(
                [np.sum(self._probabilities(each).mean(axis=0) * by_block) for each in self._batches(points)]
            )
        )

    def _batches(self, points: Floats) -> list[Floats]:
        return np.array_split(points, min(1 + len(points) * self._table.size // _BATCH_ELEMENTS, len(points)))

    def fill(self, points: Floats) -> None:
        """Draw the discrete columns of these points, given the continuous ones."""
        parameters = self._parameters
        if self._summed:
            for batch in self._batches(points):
                totals = self._probabilities(batch).cumsum(axis=1)
                rows = np.sum(
                    totals < self._rng.random((len(batch), 1, totals.shape[2])) * totals[:, -1:], axis=1
                )
                batch[:, self._columns] = np.take_along_axis(self._table, rows[:, self._blocks], axis=0)
            states = points[:: 1 + len(points) // 64, self._columns].astype(np.int64)
            if not all(self._is_separable(point, states) for point in points[[0, len(points) // 2, -1]]):
                raise self._refusal("their elements are linked in a way that could not be traced")
        for index in self._childless:
            variable = parameters.variables[index]
            parents = [parameters.variables[i] for i in parameters.parents(variable.owner.inputs)]
            values = parameters.graph(parents).map(*parameters.layout.split(points)) if parents else []
            drawn = draw(
                parameters.model, variable, dict(zip(parents, values, strict=True)), len(points), self._rng
            )
            points[:, parameters.layout.slices[index]] = drawn.reshape(len(points), -1)


def _same(first: Floats, second: Floats) -> Mask:
    return np.isclose(first, second, rtol=1e-12, atol=1e-12, equal_nan=True)


def _sum_by(terms: Any, owners: Integers, blocks: int) -> Any:
    """The sums of the columns that each block owns."""
    if blocks == 1:
        return terms.sum(axis=1, keepdims=True)
    places = np.full((blocks, np.bincount(owners).max()), len(owners))
    for block in range(blocks):
        own = np.flatnonzero(owners == block)
        places[block, : len(own)] = own
    return pt.concatenate([terms, pt.zeros((terms.shape[0], 1))], axis=1)[:, places].sum(axis=2)
