"""Exact averaging over every subset of a linear model's terms, in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.fits import Fitter
from jeffreys.averaging.outcome import Outcome
from jeffreys.averaging.space import Included
from jeffreys.core.term_study import MAX_LISTED
from jeffreys.numerics.jit import writable
from jeffreys.parallel import in_order, or_threads
from jeffreys.progress import track
from jeffreys.studies.regression import tree
from jeffreys.studies.regression.g_table import Grid, table_for
from jeffreys.studies.regression.posteriors import LinearPosteriors
from jeffreys.studies.regression.problem import LinearProblem
from jeffreys.studies.regression.reservoirs import BestModels, Masks, SystematicSample
from jeffreys.studies.regression.tree import EXPONENT, MASK, MASS, NO_WEIGHT, RESIDUAL, SIZE, Labels, Step

KEEP_ALL = 2**16

# Nodes are split in batches that stay in the processor's cache, and that take their last steps undivided.
_NODES, _LAST_STEPS, _BATCH = 1024, 5, 2**18
_TOP = 2**21  # Numbers in the nodes that are shared out among tasks.
_SAMPLE = 2**17

# The sums, means and covariances of some nodes.
type Moments = Sequence[Array]


class _Plan(NamedTuple):
    """All that a task needs, and none of the data's rows."""

    steps: list[Step]
    grid: Grid
    log_prior: Array
    #: In the order of the walk, the least pivot of each column that is more than rounding.
    noise: Array
    keep: int
    sample_size: int


class _Singular(Exception):
    """The walk met a model, given by its mask, with collinear columns or a perfect fit."""


class _Tally:
    """What is summed over models without regard to their place in the tree."""

    def __init__(self, plan: _Plan, seed: int) -> None:
        self.log_sides = np.full((len(plan.steps), 2), -np.inf)
        self.log_sizes = np.full(len(plan.log_prior), -np.inf)
        self.best, self.sample = BestModels(plan.keep), SystematicSample(plan.sample_size, seed)

    def add_models(self, labels: Labels, log_weights: Array, sums: Array) -> None:
        weights, log_scale, log_total = tree.relative_weights(sums[EXPONENT], sums[MASS])
        with np.errstate(divide="ignore"):
            by_size = np.log(np.bincount(labels[SIZE], weights, len(self.log_sizes)))
        self.log_sizes = np.logaddexp(self.log_sizes, by_size + log_scale)
        self.best.add(labels[MASK], log_weights)
        self.sample.add(labels[MASK], weights, log_scale, log_total)

    def add(self, other: _Tally) -> None:
        self.log_sides = np.logaddexp(self.log_sides, other.log_sides)
        self.log_sizes = np.logaddexp(self.log_sizes, other.log_sizes)
        self.best.add(*other.best.contents())
        self.sample.add_sample(other.sample)


class _Walk:
    def __init__(self, plan: _Plan, seed: int) -> None:
        self.plan, self.tally = plan, _Tally(plan, seed)
        self._table, self._per_df = table_for(plan.grid), 1 / max(plan.grid.n - 3, 1)

    def below(self, roots: Array, labels: Labels, level: int) -> Moments:
        """The moments of these nodes, from all the models under them."""
        nodes = roots.shape[2]
        if level == len(self.plan.steps):
            self._require_rank(roots, labels[MASK], 1)
            log_weights, *moments = tree.weigh(roots, labels, self.plan.log_prior, self._table)
            self.tally.add_models(labels, log_weights, moments[0])
            return moments
        crowded = nodes > _NODES and len(self.plan.steps) - level >= _LAST_STEPS
        if crowded or (nodes > 2 and roots.size > _BATCH):
            # Thirds, since rows whose length is a power of two would all compete for the same cache lines.
            return _joined([self.below(*_part(roots, labels, third, 3), level) for third in range(3)])
        return self.through(roots, labels, level, self.below)

    def through(
        self, roots: Array, labels: Labels, level: int, onward: Callable[[Array, Labels, int], Moments]
    ) -> Moments:
        """Take one step down, leave the children to `onward`, and come back up."""
        step = self.plan.steps[level]
        children, marks, allowed = tree.split(roots, labels, step)
        if self.plan.noise.size:
            within = allowed[roots.shape[2] :]
            self._require_rank(roots[..., within], labels[MASK, within] | step.bit, step.width)
        if allowed.all():
            moments = onward(children, marks, level + 1)
        else:
            size, kept = len(children), np.flatnonzero(allowed)
            moments = [np.zeros((*shape, len(allowed))) for shape in [(4,), (size,), (size, size)]]
            moments[0][EXPONENT] = NO_WEIGHT
            if kept.size:
                found = onward(children.take(kept, -1), marks.take(kept, -1), level + 1)
                for whole, part in zip(moments, found, strict=True):
                    whole[..., kept] = part
        sums, means, covariances, *sides = tree.merge(roots, moments[0], moments[1], moments[2], self._per_df)
        self.tally.log_sides[level] = np.logaddexp(self.tally.log_sides[level], sides)
        return sums, means, covariances

    def _require_rank(self, roots: Array, masks: Masks, width: int) -> None:
        for row, least in enumerate(self.plan.noise[-len(roots) :][:width]):
            if (lost := np.abs(roots[row, row]) < least).any():
                raise _Singular(int(masks[lost][0]))


def _part(roots: Array, labels: Labels, index: int, parts: int) -> tuple[Array, Labels]:
    nodes = slice(roots.shape[2] * index // parts, roots.shape[2] * (index + 1) // parts)
    return roots[..., nodes].copy(), labels[:, nodes].copy()


def _joined(parts: Sequence[Moments]) -> Moments:
    return [np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)]


def _subtrees(plan: _Plan, roots: Array, labels: Labels, level: int, index: int) -> tuple[Moments, _Tally]:
    walk = _Walk(writable(plan), index + 1)
    moments = walk.below(*writable((roots, labels)), level)
    walk.tally.best.contents()
    walk.tally.sample.contents()
    return moments, walk.tally


def _task_count(models: float) -> int:
    """It depends on the problem alone, so that every executor gives the same digits."""
    return int(max(1, min(models / 2**18, 8), min(models / 2**21, 256), models / 2**24))


def enumerate_models(problem: LinearProblem, fitter: Fitter) -> Outcome:
    space, data, executor = problem.space, problem.data, fitter.executor
    terms, columns = _order(problem)
    noise = data.noise[columns] if problem.is_wide else np.empty(0)
    is_all_kept = space.count <= (MAX_LISTED if any(space.needs) else KEEP_ALL)  # Matching needs every model.
    keep = max(fitter.keep, int(space.count) * is_all_kept)
    tasks = _task_count(space.count)
    # Each task samples its own models, and their samples are thinned to one.
    sample_size = _SAMPLE // min(tasks, 2)
    plan = _Plan(_steps(problem, terms), problem.grid, space.log_prior, noise, keep, sample_size)
    walk = _Walk(plan._replace(sample_size=_SAMPLE if tasks < 8 else 3 * _SAMPLE // 2), 0)

    def share_out(roots: Array, labels: Labels, level: int) -> Moments:
        # Many nodes for each task even out the subtrees that constraints have thinned.
        if tasks > 1 and roots.shape[2] < 16 * tasks and roots.size < _TOP and level < len(terms):
            return walk.through(roots, labels, level, share_out)
        parts, moments = min(tasks, roots.shape[2]), []
        arguments = ((plan, *_part(roots, labels, index, parts), level, index) for index in range(parts))
        with or_threads(executor) as pool:
            results = in_order(pool if parts > 1 else executor, _subtrees, arguments)
            for part, tally in track(results, "Weighing models", parts, fitter.progressbar):
                moments.append(part)
                walk.tally.add(tally)
        return _joined(moments)

    root = np.zeros((len(columns), len(columns), 1))
    root[: len(data.root), :, 0] = np.linalg.qr(data.root[:, columns], mode="r")
    try:
        sums, means, covariances = share_out(root, np.zeros((3, 1), dtype=np.int64), 0)
    except _Singular as singular:
        raise problem.refusal(_unpacked(np.array(singular.args), len(space.optional))[0]) from None

    log_total = math.log(sums[MASS, 0]) + sums[EXPONENT, 0] * math.log(2)
    log_sides = walk.tally.log_sides[[terms.index(term) for term in range(len(space.optional))]]
    log_out, log_in = (log_sides - np.logaddexp(*log_sides.T)[:, None]).T
    masks, log_weights = walk.tally.best.contents()
    models = _unpacked(masks, len(space.optional))
    sampled, log_shares = (masks, log_weights) if space.count <= KEEP_ALL else walk.tally.sample.contents()
    restore = np.argsort(columns)[:-1]
    covariance = np.where(np.tri(len(columns), dtype=bool), covariances[..., 0].T, covariances[..., 0])
    exact = means[restore, 0], covariance[np.ix_(restore, restore)], float(sums[RESIDUAL, 0])
    return Outcome(
        "enumeration",
        "quadrature",
        log_in,
        log_out,
        np.exp(walk.tally.log_sizes - log_total),
        models,
        log_weights - log_total,
        problem.log_bayes_factors(models, log_weights),
        LinearPosteriors(
            problem, _unpacked(sampled, len(space.optional)), np.exp(log_shares - log_total), exact
        ),
    )


def _unpacked(masks: Masks, terms: int) -> Included:
    octets = masks.astype("<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, axis=1, count=terms, bitorder="little").view(bool)


def _order(problem: LinearProblem) -> tuple[list[int], Rows]:
    """The terms in the order decided, with −1 for those always in, and their columns then the response's."""
    space, owners = problem.space, problem.space.owners
    needed = set().union(*space.needs)
    inflation, strength = problem.marginal_statistics()

    def priority(term: int) -> tuple[float, ...]:
        own = owners == term
        # The huge variances of nearly collinear columns would cancel in any coefficient decided before them.
        collinearity = inflation[own].max() if inflation[own].max() > 1e6 else 0
        # Then come the costly steps, while nodes are few; and the terms that matter, to stratify the sample.
        return -collinearity, term >= 0, term not in needed, -own.sum(), -strength[own].max()

    terms = sorted(np.unique(owners).tolist(), key=priority)
    return terms, np.concatenate([*(np.flatnonzero(owners == term) for term in terms), [len(owners)]])


def _steps(problem: LinearProblem, terms: list[int]) -> list[Step]:
    space, steps = problem.space, []
    forced = int((space.owners < 0).sum())
    for level, term in enumerate(terms):
        if term < 0:
            steps.append(Step(forced, 0, 0, 0, forced + space.spare))
            continue
        earlier = [other for other in terms[:level] if other >= 0]
        needs = sum(1 << other for other in earlier if other in space.needs[term])
        needed_by = sum(1 << other for other in earlier if term in space.needs[other])
        room = space.spare + forced * (-1 in terms[:level])
        steps.append(Step(int(space.widths[term]), 1 << term, needs, needed_by, room))
    return steps
