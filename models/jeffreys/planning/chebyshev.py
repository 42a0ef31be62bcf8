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


def _terms(at: Array, count: int) -> Array:
    return np.cos(np.arccos(np.clip(at, -1, 1))[:, None] * np.arange(count))


def evaluate(series: Array, at: Array) -> Array:
    """Each row's series at its own point."""
    return np.vecdot(series, _terms(at, series.shape[1]))  # type: ignore[no-any-return]


def solve(series: Array, targets: Array, below: Array, above: Array, guess: Array) -> Array:
    """Where each row's series meets its target, between points where it is below and above that.

    Newton's method, bisecting whenever a step would leave the bracket. SciPy's general solver spends
    several times longer on its bookkeeping than this does in all.
    """
    roots, active = guess.copy(), np.arange(len(guess))
    slopes, noise = series @ DERIVATIVE, 4e-16 * np.abs(series).sum(1)
    for _ in range(60):
        here = roots[active]
        terms = _terms(here, _TERMS)
        excess = np.vecdot(series[active], terms) - targets[active]
        below, above = np.where(excess < 0, here, below), np.where(excess < 0, above, here)
        with np.errstate(all="ignore"):
            step = here - excess / np.vecdot(slopes[active], terms[:, :-1])
            step = np.where((step - below) * (step - above) <= 0, step, (below + above) / 2)
        unmet = np.abs(excess) > noise[active]
        roots[active] = np.where(unmet, step, here)
        going = unmet & (np.abs(step - here) > 1e-10)
        active, below, above = active[going], below[going], above[going]
        if not active.size:
            break
    return roots


def at_nodes(series: Array) -> Array:
    return series @ chebyshev.chebvander(NODES, series.shape[1] - 1).T


def doubt(values: Array) -> Array:
    """Roughly the greatest error of the polynomial through these values."""
    return np.abs(values @ TO_SERIES[:, -2:]).sum(-1)
