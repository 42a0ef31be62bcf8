"""Polynomials on [−1, 1] through values at Chebyshev points, many at once."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.arrays import Array, Rows
from jeffreys.numerics.roots import bracketed_root

_TERMS = 24
NODES = chebyshev.chebpts2(_TERMS)
# Each of these maps acts on the last axis, from the right.
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, _TERMS - 1)).T
DERIVATIVE = chebyshev.chebder(np.eye(_TERMS), axis=1)
INTEGRAL = chebyshev.chebint(np.eye(_TERMS), lbnd=-1, axis=1)
WEIGHTS = TO_SERIES @ INTEGRAL.sum(1)


def _terms(at: Array, count: int) -> Array:
    return np.cos(np.arccos(np.clip(at, -1, 1))[:, None] * np.arange(count))


def evaluate(series: Array, at: Array) -> Array:
    """Each row's series at its own point."""
    return np.vecdot(series, _terms(at, series.shape[1]))  # type: ignore[no-any-return]


def solve(series: Array, targets: Array, below: Array, above: Array, guess: Array) -> Array:
    """Where each row's series meets its target, between points where it is below and above that."""
    count = series.shape[1]
    slopes, noise = series @ DERIVATIVE[:count, : count - 1], 4e-16 * np.abs(series).sum(1)

    def excess(at: Array, rows: Rows) -> tuple[Array, Array]:
        terms = _terms(at, count)
        value = np.vecdot(series[rows], terms) - targets[rows]
        return np.where(np.abs(value) > noise[rows], value, 0), np.vecdot(slopes[rows], terms[:, :-1])

    return bracketed_root(excess, below, above, guess, step_tolerance=1e-10)


def at_nodes(series: Array) -> Array:
    return series @ chebyshev.chebvander(NODES, series.shape[1] - 1).T


def truncation_error(values: Array) -> Array:
    """Roughly the greatest error of the polynomial through these values."""
    return np.abs(values @ TO_SERIES[:, -2:]).sum(-1)
