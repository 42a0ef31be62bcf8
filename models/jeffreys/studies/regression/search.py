"""A search over linear models by several Markov chains, run until the inclusion probabilities are precise."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, exp
from jeffreys.averaging.chains import (
    BATCHES,
    after_warm_up,
    chain_errors,
    give_verdict,
    random_models,
    recaptured,
)
from jeffreys.averaging.fits import Fitter
from jeffreys.averaging.outcome import Outcome
from jeffreys.averaging.space import Included
from jeffreys.numerics.jit import writable
from jeffreys.parallel import in_order, or_threads
from jeffreys.progress import track
from jeffreys.studies.regression import chain
from jeffreys.studies.regression.g_table import Grid, table_for
from jeffreys.studies.regression.posteriors import LinearPosteriors
from jeffreys.studies.regression.problem import LinearProblem
from jeffreys.studies.regression.reservoirs import thin

CHAINS = 8

_PILOT_SWEEPS = 25
# Work is counted, in rough nanoseconds, and not timed, so that the same seed gives the same numbers.
_SEGMENT_EFFORT, _DEFAULT_EFFORT = 2e8, 1e11
_MAX_SEGMENTS = 500
_STATES_PER_SEGMENT, _MAX_STATES, _MAX_FLAGS = 2048, 2**19, 2**26


class _Segment(NamedTuple):
    """One chain's run over a fixed number of sweeps."""

    end: Included
    singular: int
    effort: float
    #: The log of the mean conditional probability that each term is out, and that it is in.
    log_sides: Array
    sizes: Array
    packed_states: NDArray[np.uint8]
    log_weights: Array


def _run_segment(
    layout: chain.Layout, grid: Grid, start: Included, sweeps: int, seed: tuple[int, ...]
) -> _Segment:
    terms, kept, state = len(start), min(sweeps, _STATES_PER_SEGMENT), start.copy()
    record = chain.Record(
        np.zeros((terms, 2)),
        np.full((terms, 2), -np.inf),
        np.zeros(terms + 1),
        np.zeros((kept, terms), dtype=bool),
        np.zeros(kept),
    )
    rng = np.random.default_rng(seed)
    singular, effort = chain.run(writable(layout), table_for(grid), state, sweeps, rng, record)
    with np.errstate(divide="ignore"):
        log_sides = np.logaddexp(np.log(record.sides), record.log_tiny_sides) - math.log(sweeps)
    packed = np.packbits(record.states, axis=1)
    return _Segment(state, singular, effort, log_sides, record.sizes / sweeps, packed, record.log_weights)


def _layout(problem: LinearProblem) -> chain.Layout:
    space, data = problem.space, problem.data
    return chain.Layout(
        data.root,
        data.noise if problem.is_wide else np.zeros_like(data.noise),
        np.flatnonzero(space.owners < 0),
        np.array([np.argmax(space.owners == term) for term in range(len(space.optional))]),
        space.widths,
        np.cumsum([0, *map(len, space.needs)]),
        np.array([term for needs in space.needs for term in sorted(needs)], dtype=np.int64),
        problem.most_columns,
        space.log_prior,
    )


def search_models(problem: LinearProblem, fitter: Fitter) -> Outcome:
    space, rng, tolerance = problem.space, fitter.rng, fitter.tolerance
    largest = min(space.spare // 2 if space.is_capped else space.spare, 200)
    states = random_models(space, np.linspace(0, largest, CHAINS), rng)
    layout, entropy = _layout(problem), int(rng.integers(2**63))
    segments: list[list[_Segment]] = []
    with or_threads(fitter.executor) as pool:

        def advance(sweeps: int, number: int) -> list[_Segment]:
            tasks = ((layout, problem.grid, s, sweeps, (entropy, number, c)) for c, s in enumerate(states))
            found = list(in_order(pool, _run_segment, tasks))
            for segment in found:
                if segment.singular != chain.NO_TERM:
                    raise problem.refusal(segment.end | (np.arange(len(segment.end)) == segment.singular))
            states[:] = [segment.end for segment in found]
            return found

        effort = float(np.mean([segment.effort for segment in advance(_PILOT_SWEEPS, 0)])) / _PILOT_SWEEPS
        sweeps, most = _schedule(effort, tolerance, fitter.max_sweeps)
        least_segments = _least_sweeps(effort, tolerance) / sweeps
        for number in track(range(1, most + 1), "Searching models", most, fitter.progressbar):
            segments.append(advance(sweeps, number))
            _forget_states(segments)
            if number % (BATCHES + 1) == 0:
                inclusion = np.exp([[segment.log_sides[:, 1] for segment in each] for each in segments])
                errors, agree = chain_errors(inclusion, sweeps)
                if agree and errors.max() <= tolerance and number >= least_segments:
                    break
    outcome = _outcome(problem, after_warm_up(segments), fitter.keep)
    outcome.errors = errors, errors * exp(-outcome.log_in - outcome.log_out)
    give_verdict(outcome, agree, tolerance, CHAINS, len(segments) * sweeps)
    if outcome.sizes[max(problem.data.n - 5 - len(problem.space.always), 0) :].sum() > 1e-3:
        outcome.notes.append(
            "Some likely models have nearly as many columns as there are rows. A few of those have huge "
            "variances, so a search gives only rough SDs; the intervals are not affected."
        )
    return outcome


def _schedule(effort: float, tolerance: float, max_sweeps: int | None) -> tuple[int, int]:
    """The sweeps in a segment, which is short enough to interrupt, and the most segments of a chain."""
    group = BATCHES + 1
    limit = max_sweeps or max(_DEFAULT_EFFORT / CHAINS / effort, 500)
    sweeps = int(
        max(
            min(2 / tolerance, _SEGMENT_EFFORT / effort, limit / group), 10, (max_sweeps or 0) / _MAX_SEGMENTS
        )
    )
    return sweeps, group * max(int(min(limit / sweeps, _MAX_SEGMENTS) / group), 1)


def _least_sweeps(effort: float, tolerance: float) -> float:
    """Small errors come early when inclusion is clear-cut, but rare moves and the intervals need longer."""
    return max(5 / tolerance, min(0.05 / tolerance**2, _DEFAULT_EFFORT / 20 / CHAINS / effort))


def _forget_states(segments: list[list[_Segment]]) -> None:
    """Thin the recorded states evenly, so that memory stays bounded however long the chains run."""
    most = min(len(segments[0][0].log_weights), _MAX_STATES // (CHAINS * len(segments)))
    for each in segments:
        while len(each[0].log_weights) > most:
            each[:] = [
                segment._replace(
                    packed_states=segment.packed_states[::2].copy(),
                    log_weights=segment.log_weights[::2].copy(),
                )
                for segment in each
            ]


def _outcome(problem: LinearProblem, segments: list[list[_Segment]], keep: int) -> Outcome:
    space, terms = problem.space, len(problem.space.optional)
    by_chain = [each[index] for index in range(CHAINS) for each in segments]
    log_sides = np.logaddexp.reduce([segment.log_sides for segment in by_chain])
    for term, needs in reversed(list(enumerate(space.needs))):
        # A main effect whose interaction never left was never free to leave. It is out no more often.
        for needed in needs:
            if log_sides[needed, 0] == -np.inf:
                log_sides[needed, 0] = log_sides[term, 0]
    log_out, log_in = (log_sides - np.logaddexp(*log_sides.T)[:, None]).T

    packed = np.concatenate([segment.packed_states for segment in by_chain])
    first, visited = _distinct(packed)
    log_weights = np.concatenate([segment.log_weights for segment in by_chain])[first]
    log_probabilities, note = recaptured(log_weights, visited)
    # Models that were due many visits get their exact share, and the rest keep their frequencies.
    weights, common = np.bincount(visited) / len(visited), log_probabilities > math.log(20 / len(visited))
    if common.any():
        exact = np.exp(log_probabilities[common])
        weights[common] = exact * weights[common].sum() / exact.sum()
    least = terms / _MAX_FLAGS
    sampled, best = thin(weights, least, 0.5), np.argsort(-log_weights)[:keep]
    models, sample = (
        np.unpackbits(packed[first[i]], axis=1, count=terms).view(bool) for i in (best, sampled)
    )
    return Outcome(
        "search",
        "quadrature",
        log_in,
        log_out,
        np.mean([segment.sizes for segment in by_chain], axis=0),
        models,
        log_probabilities[best],
        problem.log_bayes_factors(models, log_weights[best]),
        LinearPosteriors(problem, sample, np.maximum(weights[sampled], least), None),
        notes=[note],
    )


def _distinct(packed: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each distinct model, and each row's model, told apart by a 64-bit hash."""
    codes = np.random.default_rng(0).integers(2**63, size=(packed.shape[1], 256))
    hashes = np.zeros(len(packed), dtype=np.int64)
    for code, octets in zip(codes, packed.T, strict=True):
        hashes ^= code[octets]
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]
