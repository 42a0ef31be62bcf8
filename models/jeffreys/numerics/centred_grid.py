"""Many integrals in a few dimensions, each by a trapezoid rule that centres itself on the integrand's peak.

The dimensions come in two blocks, and the rule is their product. An integrand can then do its costly work once
for each outer node, and meet the inner nodes in a matrix product.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from jeffreys.arrays import Array, Rows, log_sum_along

# Takes rows, outer points (row, a, dimension) and inner points (row, b, dimension) to logs (row, a, b).
type LogIntegrand = Callable[[Rows, Array, Array], Array]

# Each rule's step and reach, in standard deviations before the stretch.
_RULES = (
    (1.3, 5.3),
    (0.95, 6.3),
    (0.7, 7.3),
    (0.5, 8.3),
    (0.35, 9.2),
    (0.25, 10.0),
    (0.17, 10.7),
    (0.12, 11.5),
)
_MOST_NODES, _BLOCK = 700_000, 2**15
_DIFFERENCE, _LEAST_CURVATURE = 1e-3, 0.02
_OUTER_LINE, _INNER_LINE = np.array([0.25, 1.0, 3.0]), 3.0 ** np.arange(-2, 3)
_NOTHING = -1e200


def stretched(even: Array) -> Array:
    """Even steps become ones that reach into exponential tails."""
    return 3 * np.sinh(even / 3)


def unstretched(score: Array) -> Array:
    return 3 * np.arcsinh(score / 3)


@cache
def _ball(dimensions: int, step: float, reach: float) -> tuple[Array, Array]:
    """Stretched nodes (node, dimension), ordered by their first coordinate, and their log weights."""
    line = step * np.arange(-int(reach / step), int(reach / step) + 1)
    even = np.array(list(product(line, repeat=dimensions)))
    even = even[(even**2).sum(1) <= reach**2]
    return stretched(even), np.log(step * np.cosh(even / 3)).sum(1)


@cache
def _stencil(outer: int, inner: int) -> tuple[Array, Array, Array]:
    """Each block's offsets, and what takes the values on their product to the gradient and the flat Hessian."""
    size = outer + inner
    first, second, both = (np.array(list(product([-1.0, 0, 1], repeat=n))) for n in (outer, inner, size))
    pairs = list(combinations_with_replacement(range(size), 2))
    squares = [both[:, i] * both[:, j] / (1 + (i == j)) for i, j in pairs]
    fit = np.linalg.pinv(np.column_stack([np.ones(len(both)), both, *squares]))[1:]
    hessian = [size + pairs.index((min(i, j), max(i, j))) for i, j in product(range(size), repeat=2)]
    derivatives = np.concatenate([fit[:size] / _DIFFERENCE, fit[hessian] / _DIFFERENCE**2])
    return _DIFFERENCE * first, _DIFFERENCE * second, derivatives.T


def _error(change: Array, *, is_first: bool) -> Array:
    """Of a rule that moved the last one's value by so much. Once they converge, each gains a digit or more."""
    if is_first:
        return np.where(change < 1, change / 10 + 0.01, change)
    return np.clip(change**1.3, change / 12, change)


class Nodes(NamedTuple):
    """Points (row, node, dimension) of each block, and the log mass (row, outer, inner) of each pair."""

    outer: Array
    inner: Array
    log_mass: Array


class CentredGrid:
    """The integrals of a batch of smooth functions that each have one main peak.

    Parameters
    ----------
    starts : array (row, dimension)
        Where the search for each peak begins. The first `outer` dimensions are the outer block.
    cost : int
        How many numbers the integrand holds for each outer node, which bounds the work done at once.

    Attributes
    ----------
    peaks, covariances, laplace : arrays
        Each row's peak, its inverse curvature there, and Laplace's approximation to its log integral.
    """

    def __init__(self, log_integrand: LogIntegrand, starts: Array, outer: int, cost: int) -> None:
        self._log_integrand, self._outer, self._cost = log_integrand, outer, cost
        rows, size = starts.shape
        self.peaks, self.covariances, self._inner = starts.copy(), np.zeros((rows, size, size)), size - outer
        heights = self._climb() if size else self._values(np.arange(rows), *[starts[:, None]] * 2).ravel()
        self.laplace = heights + np.linalg.slogdet(math.tau * self.covariances)[1] / 2

    @np.errstate(all="ignore")
    def _values(self, rows: Rows, outer: Array, inner: Array) -> Array:
        values = np.empty((len(rows), outer.shape[1], inner.shape[1]))
        across = max(_BLOCK // max(inner.shape[1], self._cost // 8), 1)
        down = max(across // outer.shape[1], 1)
        for row, node in product(range(0, len(rows), down), range(0, outer.shape[1], across)):
            some, nodes = slice(row, row + down), slice(node, node + across)
            values[some, nodes] = self._log_integrand(rows[some], outer[some, nodes], inner[some])
        return np.where(np.abs(values) < -_NOTHING, values, _NOTHING)

    def _climb(self) -> Array:
        """Newton's method on finite differences, with a line search in each block. Gives the peaks' heights."""
        split, (count, size) = self._outer, self.peaks.shape
        outer, inner, derivatives = _stencil(split, self._inner)
        lines = [line if n else line[:1] for line, n in ((_OUTER_LINE, split), (_INNER_LINE, self._inner))]
        rows, heights, trust = np.arange(count), np.empty(count), np.ones(count)
        for _ in range(30):
            here = self.peaks[rows, None]
            values = self._values(rows, here[..., :split] + outer, here[..., split:] + inner)
            values = values.reshape(len(rows), -1)
            heights[rows] = values[:, values.shape[1] // 2]
            found = np.clip(values - heights[rows, None], -1e50, 1e50) @ derivatives
            curvatures, axes = np.linalg.eigh(found[:, size:].reshape(-1, size, size))
            curvatures = np.clip(np.abs(curvatures), _LEAST_CURVATURE, None)
            # Rounding would leave a covariance of any wider spread without a root.
            curvatures = np.maximum(curvatures, 1e-13 * curvatures.max(1, keepdims=True))
            self.covariances[rows] = axes / curvatures[:, None] @ axes.mT
            steps = np.matvec(self.covariances[rows], found[:, :size])
            gains = np.vecdot(steps, found[:, :size])
            # Far from the origin, an integrand is a plateau with corners, whose very top is not worth finding.
            far = np.maximum(np.abs(here).max((1, 2)) - 20, 0)
            going = (gains > 0.03 + 0.02 * far) & (trust[rows] > 1e-6)
            if not going.any():
                break
            rows, here, steps = rows[going], here[going], steps[going, None]
            steps *= (trust[rows] / np.maximum(np.abs(steps).max((1, 2)) / (3 + far[going] / 5), 1))[
                :, None, None
            ]
            outers = here[..., :split] + lines[0][:, None] * steps[..., :split]
            inners = here[..., split:] + lines[1][:, None] * steps[..., split:]
            reached = self._values(rows, outers, inners).reshape(len(rows), -1)
            (a, b), each = np.divmod(reached.argmax(1), len(lines[1])), np.arange(len(rows))
            is_higher = reached.max(1) > heights[rows]
            self.peaks[rows[is_higher]] = np.hstack([outers[each, a], inners[each, b]])[is_higher]
            trust[rows] = np.where(is_higher, np.minimum(4 * trust[rows], 1), trust[rows] / 16)
        return heights

    def nodes(self, rows: Rows, outer_rule: tuple[float, float], inner_rule: tuple[float, float]) -> Nodes:
        """For a step and a reach in each block. The first outer coordinate depends on no other."""
        blocks, split = [], self._outer
        for part, rule in ((slice(split), outer_rule), (slice(split, None), inner_rule)):
            root = np.linalg.cholesky(self.covariances[rows, part, part])
            scores, log_weights = _ball(root.shape[1], *rule)
            log_weights = log_weights + np.log(np.diagonal(root, 0, 1, 2)).sum(1, keepdims=True)
            blocks.append((self.peaks[rows, None, part] + scores @ root.mT, log_weights))
        (outer, outer_weights), (inner, inner_weights) = blocks
        log_mass = self._values(rows, outer, inner)
        log_mass += outer_weights[..., None]
        log_mass += inner_weights[:, None]
        return Nodes(outer, inner, log_mass)

    def integrate(self, tolerances: Array) -> tuple[Array, Array]:
        """Each log integral and its error, by ever finer rules until that is within its tolerance or they run out."""
        values, errors, rows = self.laplace.copy(), np.zeros(len(self.peaks)), np.arange(len(self.peaks))
        for rule in _RULES if self.peaks.size else ():
            size = len(_ball(self._outer, *rule)[1]) * len(_ball(self._inner, *rule)[1])
            if not rows.size or size > _MOST_NODES:
                break
            for some in np.array_split(rows, min(len(rows) * size // 2**17 + 1, len(rows))):
                found = log_sum_along(self.nodes(some, rule, rule).log_mass.reshape(len(some), -1))
                change = np.abs(found - values[some])
                values[some] = found
                errors[some] = _error(change, is_first=rule is _RULES[0])
            rows = rows[errors[rows] > tolerances[rows]]
        return values, errors
