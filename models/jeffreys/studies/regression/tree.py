"""The compiled steps of a walk over all subsets of a linear model's terms.

A node is the triangular factor of the columns still undecided and the response, after projecting out the
columns taken in so far. Taking the next term in drops its rows and columns. Leaving it out rotates its rows
into the rest, which loses no accuracy. On the way back up, each node gets the total weight of the models
below it and the averaged mean and covariance of their coefficients. Most nodes are near the leaves and so are
small: the cost for each model is constant.

Every array has many nodes of one level along its last axis, so that the loops vectorise.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array
from jeffreys.numerics.jit import jit, ordered_jit
from jeffreys.numerics.vector_maths import LOG_2, exp2_fraction, exp2_whole, log
from jeffreys.studies.regression import g_table
from jeffreys.studies.regression.g_table import KEPT, LEAST_UNEXPLAINED, LOG_REST, LOST, VARIANCE, Table

#: Rows of a node's labels: a bit for each optional term taken in, how many those are, and all its columns.
MASK, SIZE, COLUMNS = range(3)
#: Rows of a node's sums. Its weight is MASS × 2^EXPONENT, since weights range far beyond a float's.
#: RESIDUAL and SHRUNK are the averages of 1 − sR² and of s(1 − sR²).
EXPONENT, MASS, RESIDUAL, SHRUNK = range(4)
NO_WEIGHT = -1e18

type Labels = NDArray[np.int64]


class Step(NamedTuple):
    """The decision on one term, or on the block of terms that are always in (whose `bit` is 0)."""

    width: int
    bit: int
    #: Bits of earlier decisions: those that this term needs, and those that need it.
    needs: int
    needed_by: int
    #: The most columns that a node may have once this term is in.
    room: int


@ordered_jit
def split(roots: Array, labels: Labels, step: Step) -> tuple[Array, Labels, NDArray[np.bool_]]:
    """The children of these nodes, first all without the term and then all with it, and which are allowed."""
    width, nodes = step.width, roots.shape[2]
    size = len(roots) - width
    children = np.empty((size, size, 2, nodes))
    for i in range(size):
        for j in range(i, size):
            for node in range(nodes):
                children[i, j, 0, node] = children[i, j, 1, node] = roots[width + i, width + j, node]
    spare, cosines, sines = np.empty((size, nodes)), np.empty(nodes), np.empty(nodes)
    for row in range(width if step.bit else 0):
        for j in range(size):
            for node in range(nodes):
                spare[j, node] = roots[row, width + j, node]
        for i in range(size):
            for node in range(nodes):
                pivot, other = children[i, i, 0, node], spare[i, node]
                length = math.sqrt(pivot * pivot + other * other)
                children[i, i, 0, node] = length
                scale = 1 / length
                cosines[node] = pivot * scale if length > 1e-100 else 1.0
                sines[node] = other * scale if length > 1e-100 else 0.0
            for j in range(i + 1, size):
                for node in range(nodes):
                    upper, lower = children[i, j, 0, node], spare[j, node]
                    children[i, j, 0, node] = cosines[node] * upper + sines[node] * lower
                    spare[j, node] = cosines[node] * lower - sines[node] * upper
    marks, allowed = np.empty((3, 2, nodes), dtype=np.int64), np.empty((2, nodes), dtype=np.bool_)
    for row, change in enumerate((step.bit, min(step.bit, 1), width)):
        for node in range(nodes):
            marks[row, 0, node], marks[row, 1, node] = labels[row, node], labels[row, node] + change
    for node in range(nodes):
        mask = labels[MASK, node]
        allowed[0, node] = (step.bit != 0) & (mask & step.needed_by == 0)
        allowed[1, node] = (mask & step.needs == step.needs) & (labels[COLUMNS, node] + width <= step.room)
    return children.reshape(size, size, 2 * nodes), marks.reshape(3, 2 * nodes), allowed.reshape(2 * nodes)


@ordered_jit
def weigh(roots: Array, labels: Labels, log_prior: Array, table: Table) -> tuple[Array, Array, Array, Array]:
    """The log posterior weights of whole models, then their sums, means and covariances.

    The last variable of a node's mean and covariance stands for the response, with coefficient −s.
    """
    nodes, n = roots.shape[2], table.grid.n
    log_weights, sums, unexplained = np.empty(nodes), np.empty((4, nodes)), np.empty(nodes)
    means, covariances = np.empty((1, nodes)), np.empty((1, 1, nodes))
    for node in range(nodes):
        unexplained[node] = max(roots[0, 0, node] ** 2, LEAST_UNEXPLAINED) if labels[COLUMNS, node] else 1.0
    values = g_table.read_all(table, labels[COLUMNS], unexplained)
    for node in range(nodes):
        log_weights[node] = values[LOG_REST, node] + log_prior[labels[SIZE, node]]
    for node in range(nodes):
        log_weights[node] -= (n - 1) / 2 * log(unexplained[node])
    for node in range(nodes):
        binary = log_weights[node] / LOG_2
        exponent = np.floor(binary + 0.5)
        sums[EXPONENT, node], sums[MASS, node] = exponent, exp2_fraction(binary - exponent)
    for node in range(nodes):
        u, kept, lost = unexplained[node], values[KEPT, node], values[LOST, node]
        sums[RESIDUAL, node] = u + (1 - u) * lost
        sums[SHRUNK, node] = u * kept + (1 - u) * (kept * lost - values[VARIANCE, node])
    for node in range(nodes):
        means[0, node], covariances[0, 0, node] = -values[KEPT, node], values[VARIANCE, node]
    return log_weights, sums, means, covariances


@jit
def relative_weights(exponents: Array, masses: Array) -> tuple[Array, float, float]:
    """Weights on a common scale, the log of that scale, and the log of the total weight."""
    weights, top, total = np.empty(len(masses)), np.int64(NO_WEIGHT), 0.0
    for node in range(len(masses)):
        top = max(top, np.int64(exponents[node]))
    for node in range(len(masses)):
        weights[node] = masses[node] * exp2_whole(exponents[node] - top)
        total += weights[node]
    return weights, float(top * LOG_2), float(math.log(total) + top * LOG_2)


@ordered_jit
def merge(
    roots: Array, child_sums: Array, child_means: Array, child_covariances: Array, per_df: float
) -> tuple[Array, Array, Array, float, float]:
    """Combine each node's two children. Also returns the log weight without, and with, the term.

    `per_df` turns 1 − sR² into the expected σ².
    """
    size, nodes = len(roots), roots.shape[2]
    rest = len(child_means)
    width = size - rest
    both_sums, both_means = child_sums.reshape(4, 2, nodes), child_means.reshape(rest, 2, nodes)
    both_covariances = child_covariances.reshape(rest, rest, 2, nodes)
    sums, means, covariances = np.empty((4, nodes)), np.empty((size, nodes)), np.empty((size, size, nodes))
    for i in range(rest):
        for node in range(nodes):
            means[width + i, node] = both_means[i, 1, node]
        for j in range(i, rest):
            for node in range(nodes):
                covariances[width + i, width + j, node] = both_covariances[i, j, 1, node]
    _back_substitute(roots, width, both_sums[SHRUNK, 1], per_df, means, covariances)

    shares, gaps = np.empty((2, nodes)), np.empty((size, nodes))
    for node in range(nodes):
        top = max(both_sums[EXPONENT, 0, node], both_sums[EXPONENT, 1, node])
        without = both_sums[MASS, 0, node] * exp2_whole(both_sums[EXPONENT, 0, node] - top)
        within = both_sums[MASS, 1, node] * exp2_whole(both_sums[EXPONENT, 1, node] - top)
        sums[EXPONENT, node], sums[MASS, node] = top, without + within
        scale = 1 / max(without + within, 1e-300)
        shares[0, node], shares[1, node] = without * scale, within * scale
    for row in (RESIDUAL, SHRUNK):
        for node in range(nodes):
            sums[row, node] = (
                shares[0, node] * both_sums[row, 0, node] + shares[1, node] * both_sums[row, 1, node]
            )
    for i in range(size):
        for node in range(nodes):
            gaps[i, node] = means[i, node]
            means[i, node] *= shares[1, node]
        if i >= width:
            for node in range(nodes):
                gaps[i, node] -= both_means[i - width, 0, node]
                means[i, node] += shares[0, node] * both_means[i - width, 0, node]
    # Covariances about each child's own mean keep their digits when a coefficient dwarfs its error.
    for i in range(size):
        for j in range(i, size):
            for node in range(nodes):
                between = shares[0, node] * gaps[i, node] * gaps[j, node]
                covariances[i, j, node] = shares[1, node] * (covariances[i, j, node] + between)
            if i >= width:
                for node in range(nodes):
                    covariances[i, j, node] += (
                        shares[0, node] * both_covariances[i - width, j - width, 0, node]
                    )
    log_without = relative_weights(both_sums[EXPONENT, 0], both_sums[MASS, 0])[2]
    log_with = relative_weights(both_sums[EXPONENT, 1], both_sums[MASS, 1])[2]
    return sums, means, covariances, log_without, log_with


@ordered_jit
def _back_substitute(
    roots: Array, width: int, shrunk: Array, per_df: float, means: Array, covariances: Array
) -> None:
    """Extend the moments to the first `width` coefficients, each linear in the later ones plus noise."""
    size, nodes = len(roots), roots.shape[2]
    slopes = np.empty((size, nodes))
    for row in range(width - 1, -1, -1):
        for node in range(nodes):
            # A pivot of zero belongs to a child that was ruled out and has no weight.
            pivot = roots[row, row, node]
            slopes[row, node] = -1 / pivot if abs(pivot) > 1e-30 else 0.0
            means[row, node] = 0.0
            covariances[row, row, node] = shrunk[node] * per_df * slopes[row, node] ** 2
        for j in range(row + 1, size):
            for node in range(nodes):
                slopes[j, node] = roots[row, j, node] * slopes[row, node]
                means[row, node] += slopes[j, node] * means[j, node]
                covariances[row, j, node] = 0.0
        for j in range(row + 1, size):
            for i in range(row + 1, size):
                low, high = min(i, j), max(i, j)
                for node in range(nodes):
                    covariances[row, j, node] += slopes[i, node] * covariances[low, high, node]
            for node in range(nodes):
                covariances[row, row, node] += slopes[j, node] * covariances[row, j, node]
