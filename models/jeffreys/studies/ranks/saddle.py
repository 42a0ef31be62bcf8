"""Where the latent values of an observed order most probably lie.

The values fall into blocks of ties, in increasing order. Each value is of one of two kinds, Normal(shift, 1) or
Normal(−shift, 1), and a block's state is its greatest value.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.special import ndtr, ndtri

from jeffreys.arrays import Array, Number

_FAR = 1e3  # As good as infinite, to a normal distribution.


class Chain(NamedTuple):
    """An observed order."""

    #: (block, kind): how many values of each kind each block has.
    counts: Array
    #: How many of each kind lie above every block.
    above: tuple[float, float] = (0.0, 0.0)
    #: If not None, every block lies below 0, with this many values of unknown kind between the last one and 0.
    zeros: float | None = None

    @property
    def n(self) -> float:
        return float(self.counts.sum() + sum(self.above) + (self.zeros or 0))


def density(x: Number) -> Array:
    return np.asarray(np.exp(-x * x / 2) / math.sqrt(math.tau))


def mass(lower: Number, upper: Number, middle: Number) -> Array:
    """The normal probability between two points, by the tail that `middle` lies in. It is never 0."""
    side = np.where(middle > 0, -1.0, 1.0)
    return np.asarray(np.maximum(side * (ndtr(side * upper) - ndtr(side * lower)), 1e-300))


class Saddle(NamedTuple):
    """Arrays (shift, block) that describe the posterior of the states near its peak."""

    centre: Array
    #: The slope and the curvature of the log probability of a block and all below it, in that block's state.
    slope: Array
    curvature: Array
    #: The curvature in a state once the next one is fixed, and how far its peak follows that one.
    pivot: Array
    follows: Array


def _terms(chain: Chain, shift: Array, states: Array) -> Array:
    """For each block, and then for what lies above: a concave log probability between its ends u and z.

    The result holds the value, its slopes in u and z, and minus its second derivatives in uu, zz and uz. Each
    gap is a factor, so that the peak keeps the states apart, as the posterior does.
    """
    wall = np.full_like(shift, _FAR if chain.zeros is None else 0.0)
    lower, upper = np.hstack([wall * 0 - _FAR, states]), np.hstack([states, wall])
    terms, counts = np.zeros((6, *lower.shape)), np.vstack([chain.counts, chain.above])
    gaps = slice(1, -1 if chain.zeros is None else None)
    rate = 1 / (upper - lower)[:, gaps]
    terms[:, :, gaps] = -np.log(rate), -rate, rate, rate**2, rate**2, -(rate**2)
    # A block's greatest value is taken to be of the kind with the greater mean, if it has one of those.
    is_first = np.where(shift > 0, chain.counts[:, 0] > 0, chain.counts[:, 1] == 0)
    residual = states - np.where(is_first, shift, -shift)
    terms[0, :, :-1] -= residual**2 / 2
    terms[2, :, :-1] -= residual
    terms[4, :, :-1] += 1
    tied = np.append(np.flatnonzero(chain.counts.sum(1) > 1), len(chain.counts))
    for kind, mean, is_top in ((0, shift, is_first), (1, -shift, ~is_first)):
        others = counts[tied, kind] - np.pad(is_top, ((0, 0), (0, 1)))[:, tied]
        terms[:, :, tied] += others * _log_mass_terms(lower[:, tied] - mean, upper[:, tied] - mean)
    if chain.zeros:  # They lie between the last state and its mirror image.
        value, u, z, uu, zz, uz = _log_mass_terms(states[:, -1] - shift[:, 0], -states[:, -1] - shift[:, 0])
        terms[[0, 1, 3], :, -1] += chain.zeros * np.array([value, u - z, uu + zz - 2 * uz])
    return terms


def _log_mass_terms(lower: Array, upper: Array) -> Array:
    between = mass(lower, upper, lower + upper)
    low, high = density(lower) / between, density(upper) / between
    return np.array([np.log(between), -low, high, low * (low - lower), high * (high + upper), -low * high])


def find_saddle(chain: Chain, shift: Array) -> Saddle:
    """Newton's method, for a column of shifts at once. It needs only to come near."""
    below = (np.cumsum(chain.counts.sum(1)) - 0.4) / (chain.n + 0.2)
    states = ndtri(below if chain.zeros is None else below / 2) + 0 * shift
    terms = _terms(chain, shift, states)
    for _ in range(200):
        _, by_lower, by_upper, lower_lower, upper_upper, mixed = terms
        slope, bands = by_upper[:, :-1] + by_lower[:, 1:], np.zeros((2, *states.shape))
        bands[0], bands[1, :, :-1] = upper_upper[:, :-1] + lower_lower[:, 1:], mixed[:, 1:-1]
        factor = cholesky_banded(bands.reshape(2, -1), lower=True, check_finite=False)
        step = cho_solve_banded((factor, True), slope.ravel(), check_finite=False).reshape(states.shape)
        gain = (slope * step).sum(1, keepdims=True)
        if gain.max() < 1e-4:
            pivot = factor[0].reshape(states.shape) ** 2
            curvature = np.clip(pivot - lower_lower[:, 1:], 1, chain.n)
            return Saddle(states, -by_lower[:, 1:], curvature, pivot, -bands[1] / pivot)
        # No gap may close.
        closing = -np.diff(step, append=0) / np.diff(states, append=_FAR if chain.zeros is None else 0)
        length = 0.8 / np.maximum(closing.max(1, keepdims=True), 0.8)
        for _ in range(30):
            tried = _terms(chain, shift, states + length * step)
            is_poor = ~((tried[0] - terms[0]).sum(1, keepdims=True) >= 0.1 * length * gain - 1e-6)
            if not is_poor.any():
                break
            length = np.where(is_poor, length / 2, length)
        states, terms = states + length * step, tried
    raise ValueError("the likelihood of these ranks could not be computed at so large an effect")
