"""A Markov chain over the models of a linear regression, compiled.

The state is the data's triangular factor, rotated so that the model's columns come first. Each sweep is a
Gibbs update of every term, then a swap of one term for any other, which crosses between close predictors.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.space import Included
from jeffreys.numerics.jit import inlined, ordered_jit
from jeffreys.studies.regression import g_table
from jeffreys.studies.regression.g_table import LEAST_UNEXPLAINED, LOG_REST, Table

#: What `run` returns in place of a term when it met no singular model.
NO_TERM = -1


class Layout(NamedTuple):
    root: Array
    #: The least residual norm of each column that is more than rounding.
    noise: Array
    #: The columns that are always in, and each optional term's first column and number of columns.
    forced: Rows
    starts: Rows
    widths: Rows
    #: Term t needs the terms `needs[needs_from[t] : needs_from[t + 1]]`.
    needs_from: Rows
    needs: Rows
    most_columns: int
    log_prior: Array


class Record(NamedTuple):
    """What a run writes."""

    #: For each term, the summed conditional probabilities of being out and in, and the logs of the tiniest.
    sides: Array
    log_tiny_sides: Array
    sizes: Array
    #: Evenly spaced states, and their log weights.
    states: Included
    log_weights: Array


@ordered_jit
def _take_in(work: Array, sums: Array, order: Rows, k: int, column: int, scratch: Array) -> None:
    """Reflect the column onto row k. `sums` become each column's products with itself and the response."""
    rows, width = work.shape
    square = 0.0
    for t in range(k, rows):
        square += work[t, column] ** 2
    pivot = -math.copysign(math.sqrt(square), work[k, column])
    scale, head = 1 / (square - pivot * work[k, column]), work[k, column] - pivot
    for j in range(width):
        scratch[0, j], sums[0, j], sums[1, j] = head * scale * work[k, j], 0.0, 0.0
    for t in range(k + 1, rows):
        factor = work[t, column] * scale
        for j in range(width):
            scratch[0, j] += factor * work[t, j]
    for j in range(width):
        work[k, j] -= head * scratch[0, j]
    for t in range(k + 1, rows):
        factor = work[t, column]
        response = work[t, width - 1] - factor * scratch[0, width - 1]
        for j in range(width):
            value = work[t, j] - factor * scratch[0, j]
            work[t, j] = value
            sums[0, j] += value * value
            sums[1, j] += value * response
        work[t, column] = 0.0
    order[k], sums[0, column], sums[1, column] = column, 0.0, 0.0


@ordered_jit
def _take_out(work: Array, sums: Array, order: Rows, k: int, place: int) -> None:
    """Rotate the column at this place out of the first k."""
    width = work.shape[1]
    for t in range(place, k - 1):
        column = order[t] = order[t + 1]
        scale = 1 / math.sqrt(work[t, column] ** 2 + work[t + 1, column] ** 2)
        cosine, sine = work[t, column] * scale, work[t + 1, column] * scale
        for j in range(width):
            upper, lower = work[t, j], work[t + 1, j]
            work[t, j], work[t + 1, j] = cosine * upper + sine * lower, cosine * lower - sine * upper
        work[t + 1, column] = 0.0
    response = work[k - 1, width - 1]
    for j in range(width):
        sums[0, j] += work[k - 1, j] ** 2
        sums[1, j] += work[k - 1, j] * response


@ordered_jit
def _project(vectors: Array, count: int, length: int, least: float) -> tuple[float, float]:
    """The squares of vector `count` within and beyond the span of those before; zeros if singular."""
    within = 0.0
    for i in range(count + 1):
        square = 0.0
        for t in range(length):
            square += vectors[i, t] ** 2
        if i == count or square <= least * least:
            return (within, square) if i == count else (0.0, 0.0)
        for later in range(i + 1, count + 1):
            product = 0.0
            for t in range(length):
                product += vectors[i, t] * vectors[later, t]
            for t in range(length):
                vectors[later, t] -= product / square * vectors[i, t]
            within += product * product / square if later == count else 0.0
    return 0.0, 0.0


@ordered_jit
def _residual_with(work: Array, k: int, start: int, count: int, least: float, scratch: Array) -> float:
    for t in range(len(work) - k):
        for i in range(count):
            scratch[i, t] = work[k + t, start + i]
        scratch[count, t] = work[k + t, -1]
    return _project(scratch, count, len(work) - k, least)[1]


@ordered_jit
def _loss_without(work: Array, order: Rows, k: int, place: int, count: int, scratch: Array) -> float:
    """What these columns explain: the response's part along their rows of R⁻¹."""
    length = k - place
    for i in range(count):
        for t in range(length):
            column, total = order[place + t], 1.0 if t == i else 0.0
            for earlier in range(t):
                total -= work[place + earlier, column] * scratch[i, earlier]
            scratch[i, t] = total / work[place + t, column]
    for t in range(length):
        scratch[count, t] = work[place + t, -1]
    return _project(scratch, count, length, 0.0)[0]


@inlined
def _place(order: Rows, column: int) -> int:
    place = 0
    while order[place] != column:
        place += 1
    return place


@ordered_jit
def run(
    layout: Layout,
    table: Table,
    included: NDArray[np.bool_],
    sweeps: int,
    rng: np.random.Generator,
    record: Record,
) -> tuple[int, float]:
    """Advance `included`. Returns a term that would make it singular or `NO_TERM`, and the work done."""
    root, noise, forced, starts, widths, needs_from, needs, most_columns, log_prior = layout
    sides, log_tiny_sides, sizes, states, log_weights = record
    slots, cells, n = table.slots, table.cells, table.grid.n
    work, terms, response = root.copy(), len(starts), root.shape[1] - 1
    sums, order = np.zeros((2, response + 1)), np.empty(len(work), dtype=np.int64)
    scratch, odds = np.empty((max(widths) + 1, response + 1)), np.empty(terms)
    for t in range(len(work)):
        for j in range(response + 1):
            sums[0, j] += work[t, j] ** 2
            sums[1, j] += work[t, j] * work[t, response]
    dependants = np.zeros(terms, dtype=np.int64)
    # Typed zeros, since numba would compile each helper again for a literal.
    k: Any = np.int64(0)
    size: Any = np.int64(0)
    effort, every = 0.0, sweeps // len(states)
    for column in forced:
        _take_in(work, sums, order, k, column, scratch)
        k += 1

    def log_weight(columns: int, count: int, residual: float) -> float:
        unexplained = max(residual, LEAST_UNEXPLAINED) if columns else 1.0
        shifted = g_table.shifted_odds(n, unexplained)
        cell, x = g_table.locate(shifted)
        row = slots[columns, cell]
        if row <= 0:
            row = g_table.fill(table, columns, cell, shifted)
        rest = g_table.read(cells, row, LOG_REST, x)
        return float(rest - (n - 1) / 2 * math.log(unexplained) + log_prior[count])

    def log_weight_with(term: int, k: int, size: int) -> float:
        """Infinite for a singular model."""
        allowed = k + widths[term] <= most_columns
        for index in range(needs_from[term], needs_from[term + 1]):
            allowed &= included[needs[index]]
        if not allowed:
            return -math.inf
        start = starts[term]
        residual = sums[0, response] - sums[1, start] ** 2 / sums[0, start]
        if widths[term] > 1 or not residual > 1e-3 * sums[0, response] or sums[0, start] <= noise[start] ** 2:
            residual = _residual_with(work, k, start, widths[term], noise[start], scratch)
        return log_weight(k + widths[term], size + 1, residual) if residual > noise[-1] ** 2 else math.inf

    def flip(term: int, k: int, size: int) -> tuple[int, int]:
        change = -1 if included[term] else 1
        place = _place(order, starts[term]) if included[term] else k
        for offset in range(widths[term]):
            if included[term]:
                _take_out(work, sums, order, k - offset, place)
            else:
                _take_in(work, sums, order, k + offset, starts[term] + offset, scratch)
        for index in range(needs_from[term], needs_from[term + 1]):
            dependants[needs[index]] += change
        included[term] = not included[term]
        return k + change * widths[term], size + change

    wanted = included.copy()
    included[:] = False
    for term in range(terms):
        if wanted[term]:
            if log_weight_with(term, k, size) == math.inf:
                return term, effort
            k, size = flip(term, k, size)
    current = log_weight(k, size, sums[0, response])

    for sweep in range(sweeps):
        for term in range(terms):
            if not included[term]:
                other = log_weight_with(term, k, size)
            elif dependants[term]:
                other = -math.inf
            else:
                loss = _loss_without(work, order, k, _place(order, starts[term]), widths[term], scratch)
                other = log_weight(k - widths[term], size - 1, sums[0, response] + loss)
            if other == math.inf:
                return term, effort
            # Averaging these probabilities, not the states, has a far smaller variance.
            gap = abs(other - current)
            rarer = int(included[term] == (other > current))
            ratio = math.exp(-gap) if gap < 600 else 0.0
            if 600 <= gap < math.inf:
                log_tiny_sides[term, rarer] = np.logaddexp(log_tiny_sides[term, rarer], -gap)
            chance = ratio / (1 + ratio)
            sides[term, rarer] += chance
            sides[term, 1 - rarer] += 1 - chance
            if (rng.random() < chance) != (other > current):
                k, size = flip(term, k, size)
                current, effort = other, effort + work.size * widths[term] / 8

        leaving, skipped = -1, int(rng.random() * size) if size else -1
        while skipped >= 0:
            leaving += 1
            skipped -= included[leaving]
        if leaving >= 0 and not dependants[leaving]:
            k, size = flip(leaving, k, size)
            top, total = -math.inf, 0.0
            for term in range(terms):
                odds[term] = -math.inf if included[term] else log_weight_with(term, k, size)
                if odds[term] == math.inf:
                    return term, effort
                top = max(top, odds[term])
            # One pass picks a term with probability in proportion to its weight.
            for term in range(terms):
                if odds[term] > top - 40:
                    weight = math.exp(odds[term] - top)
                    total += weight
                    if rng.random() * total < weight:
                        leaving = term
            k, size = flip(leaving, k, size)
            current, effort = odds[leaving], effort + work.size * widths[leaving] / 4

        effort += 60 * terms + k**3 / 6
        sizes[size] += 1
        if (sweep + 1) % every == 0 and sweep // every < len(states):
            log_weights[sweep // every] = current
            for term in range(terms):
                states[sweep // every, term] = included[term]
    return NO_TERM, effort
