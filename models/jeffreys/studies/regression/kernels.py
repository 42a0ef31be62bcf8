"""Compiled loops that turn a weighted set of linear models into mixtures of t distributions."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.space import Included
from jeffreys.numerics.jit import jit
from jeffreys.studies.regression.g_table import Grid, log_terms

# Components are pooled when their variances share a sixteenth of an octave and their locations this many SDs.
_VARIANCE_SHIFT, _LOCATION_STEP = 52 - 4, 0.2
_POOL_ABOVE = 2048


@jit
def solve(
    columns: Array, models: Included, starts: Rows, inverses: Array, projections: Array
) -> tuple[Array, NDArray[np.int32], Array, Array]:
    """Least squares for each (model, column) row, by modified Gram-Schmidt on `columns`, the response last.

    Returns each model's 1 − R², then the model, estimate and unscaled variance of every coefficient, with
    those of a column together from its entry of `starts`. Unless they are empty, `inverses` and `projections`
    receive each model's R⁻¹ and R β̂. Work on the leading columns that a model shares with the one before is
    kept, so sorted models are much faster.
    """
    width, length = models.shape[1], columns.shape[1]
    most = min(width, length)
    basis, residuals = np.empty((most, length)), np.empty((most + 1, length))
    inverse, projection, held = np.zeros((most, most)), np.empty(most), np.full(most + 1, -1)
    for t in range(length):
        residuals[0, t] = columns[-1, t]
    unexplained, places = np.empty(len(models)), starts.copy()
    owners, estimates, variances = np.empty(starts[-1], np.int32), np.empty(starts[-1]), np.empty(starts[-1])
    for model in range(len(models)):
        k = 0
        for column in range(width):
            if not models[model, column]:
                continue
            if held[k] != column:
                held[k], held[k + 1] = column, -1
                _extend(columns[column], k, basis, residuals, inverse, projection)
            k += 1
        total = 0.0
        for t in range(length):
            total += residuals[k, t] ** 2
        unexplained[model] = min(total, 1.0)
        for i in range(k):
            estimate, variance = 0.0, 0.0
            for j in range(i, k):
                estimate += inverse[j, i] * projection[j]
                variance += inverse[j, i] ** 2
            place = places[held[i]]
            owners[place], estimates[place], variances[place] = model, estimate, variance
            places[held[i]] += 1
            if len(inverses):
                projections[model, i] = projection[i]
                for j in range(i, k):
                    inverses[model, i, j] = inverse[j, i]
    return unexplained, owners, estimates, variances


@jit
def _extend(column: Array, k: int, basis: Array, residuals: Array, inverse: Array, projection: Array) -> None:
    """Make this the k-th column. `inverse` is held transposed."""
    length = len(column)
    for t in range(length):
        basis[k, t] = column[t]
    for i in range(k):
        inverse[k, i] = 0.0
    inverse[k, k] = 1.0
    for i in range(k):
        overlap = 0.0
        for t in range(length):
            overlap += basis[i, t] * basis[k, t]
        for t in range(length):
            basis[k, t] -= overlap * basis[i, t]
        for j in range(i + 1):
            inverse[k, j] -= overlap * inverse[i, j]
    square, overlap = 0.0, 0.0
    for t in range(length):
        square += basis[k, t] ** 2
        overlap += basis[k, t] * residuals[k, t]
    scale = 1 / math.sqrt(square)
    projection[k] = overlap * scale
    for t in range(length):
        basis[k, t] *= scale
        residuals[k + 1, t] = residuals[k, t] - overlap * scale * basis[k, t]
    for j in range(k + 1):
        inverse[k, j] *= scale


@jit
def g_weights(grid: Grid, k: Rows, z: Array) -> Array:
    """The posterior weight of every node of the grid, for each pair of k and z."""
    weights, terms = np.zeros((len(k), len(grid.lost))), np.empty(len(grid.lost))
    for row in range(len(k)):
        count, top = log_terms(grid, k[row], z[row], terms), -np.inf
        for index in range(count):
            top = max(top, terms[index])
        for index in range(count):
            if terms[index] > top - 25:
                weights[row, index * grid.strides[k[row]]] = math.exp(terms[index] - top)
    return weights


@jit
def pooled_components(
    models: NDArray[np.int32],
    estimates: Array,
    variances: Array,
    extra: float,
    df: float,
    weights: Array,
    unexplained: Array,
    spans: NDArray[np.int64],
    nodes: Array,
) -> Array:
    """The weight, location and squared scale of the t distributions in one averaged posterior.

    Given a model and s, the location is s × estimate and the squared scale is
    (1 − sR²)(s × variance + extra)/df. A model's s, 1 − s and their weights are the rows `spans[model]` of
    `nodes`. Near neighbours are pooled with their mean and variance kept, which moves a quantile by about
    1e-4 of the SD.
    """
    total, per_variance = 0, (df - 2) / df
    for model in models:
        total += spans[model, 1] - spans[model, 0]
    capacity = 1
    while capacity < 2 * total:
        capacity *= 2
    slots, keys = np.zeros(capacity, dtype=np.int32), np.empty((total + 1, 2), dtype=np.int64)
    sums, used = np.empty((total + 1, 4)), 0
    for entry, model in enumerate(models):
        for node in range(spans[model, 0], spans[model, 1]):
            kept, weight = nodes[node, 0], weights[model] * nodes[node, 2]
            residual = unexplained[model] + (1 - unexplained[model]) * nodes[node, 1]
            location, square = kept * estimates[entry], residual * (kept * variances[entry] + extra) / df
            level = np.float64(square).view(np.int64) >> _VARIANCE_SHIFT
            unit = math.sqrt(np.int64(level << _VARIANCE_SHIFT).view(np.float64)) * _LOCATION_STEP
            place = np.int64(np.floor(location / unit)) if total > _POOL_ABOVE else used
            slot = (level * 1009 + place) & (capacity - 1)
            while slots[slot] and (keys[slots[slot], 0] != level or keys[slots[slot], 1] != place):
                slot = (slot + 7919) & (capacity - 1)
            if not slots[slot]:
                used += 1
                slots[slot], keys[used, 0], keys[used, 1] = used, level, place
                sums[used, 0], sums[used, 1], sums[used, 2], sums[used, 3] = 0.0, location, 0.0, 0.0
            row = slots[slot]
            offset = location - sums[row, 1]
            sums[row, 0] += weight
            sums[row, 2] += weight * offset
            sums[row, 3] += weight * (square + per_variance * offset * offset)
    components = np.empty((3, used))
    for row in range(1, used + 1):
        offset = sums[row, 2] / sums[row, 0]
        components[0, row - 1], components[1, row - 1] = sums[row, 0], sums[row, 1] + offset
        components[2, row - 1] = sums[row, 3] / sums[row, 0] - per_variance * offset * offset
    return components
