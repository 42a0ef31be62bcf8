"""Polynomials on [−1, 1] through values at Chebyshev points, many at once."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.arrays import Array

_TERMS = 24
NODES = chebyshev.chebpts2(_TERMS)
# Each of these maps acts on the last axis, from the right.
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, _TERMS - 1)).T
DERIVATIVE = chebyshev.chebder(np.eye(_TERMS), axis=1)
INTEGRAL = chebyshev.chebint(np.eye(_TERMS), lbnd=-1, axis=1)
WEIGHTS = TO_SERIES @ INTEGRAL.sum(1)


def evaluate(series: Array, at: Array) -> Array:
    """Each row's series at its own point."""
    terms = np.cos(np.arccos(np.clip(at, -1, 1))[:, None] * np.arange(series.shape[1]))
    return np.einsum("ij,ij->i", series, terms)  # type: ignore[no-any-return]


def at_nodes(series: Array) -> Array:
    return series @ chebyshev.chebvander(NODES, series.shape[1] - 1).T


def doubt(values: Array) -> Array:
    """Roughly the greatest error of the polynomial through these values."""
    return np.abs(values @ TO_SERIES[:, -2:]).sum(-1)
