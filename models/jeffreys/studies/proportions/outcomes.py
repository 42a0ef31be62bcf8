"""The evidence for every outcome of two groups of given sizes, far faster than one outcome at a time.

With log odds a and b, one more success in the first group multiplies the likelihood by exp(a). So on nodes that
serve a whole block of outcomes, the block's evidence is a product of matrices. Each block is checked against
`TwoProportions` itself at its corners and centre, and is split if it fails.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.special import xlogy

from jeffreys.arrays import Array, Number
from jeffreys.hypotheses.pieces import Likelihood, PointPrior
from jeffreys.studies.proportions.kernel import Kernel
from jeffreys.studies.proportions.study import TwoProportions

TOLERANCE = 1e-7
_WIDENING = 3.0
_OFFSETS = np.linspace(-27, 27, 83)
_POINTS = chebpts1(48)
_TO_SERIES = np.linalg.inv(chebvander(_POINTS, len(_POINTS) - 1))


class _Widened(Likelihood):
    """Times the prior, this is roughly a root of the effect's posterior, and so a wider form of it."""

    def __init__(self, kernel: Kernel, piece: Any) -> None:
        self.kernel, self.piece = kernel, piece

    def log_ratio(self, coordinate: Number) -> Number:
        points = np.ravel(coordinate)
        profile = self.kernel.log_density(points, self.kernel.peak(points, tolerance=1e-4)[0])
        prior = self.piece.log_density(points)
        return ((profile + prior) / _WIDENING**2 - prior).reshape(np.shape(coordinate))  # type: ignore[no-any-return]

    def mode_and_scale(self) -> tuple[Number, Number]:
        mode, scale = self.kernel.mode_and_scale()
        return mode, _WIDENING * scale


def log_evidence(design: TwoProportions, piece: Any, first: Array, second: Array) -> Array:
    """The log probability of one sequence of trials, for each (first, second) of two runs of numbers of successes.

    `design` gives the groups' sizes and the model.
    """
    n1, n2 = design.counts[1::2]

    def exact(x1: Array, x2: Array) -> Array:
        found = design.with_counts(x1, n1, x2, n2).integrate(piece)
        assert found
        peaks = [xlogy(x, x / n) for x, n in [(x1, n1), (n1 - x1, n1), (x2, n2), (n2 - x2, n2)]]
        return np.asarray(found[0] + sum(peaks))

    if len(first) * len(second) <= 9:
        return exact(first[:, None], second)
    table = _block(design, piece, first, second)
    probes = [len(first) // 2, 0, 0, -1, -1], [len(second) // 2, 0, -1, 0, -1]
    gaps = exact(first[probes[0]], second[probes[1]]) - table[probes]
    if np.isfinite(table).all() and np.ptp(gaps) < TOLERANCE + 1e-14 * (n1 + n2):
        return table + gaps[0]  # type: ignore[no-any-return]
    halves = [
        np.array_split(run, 1 + (2 * len(run) > max(len(first), len(second)))) for run in (first, second)
    ]
    return np.block([[log_evidence(design, piece, a, b) for b in halves[1]] for a in halves[0]])


@np.errstate(all="ignore")
def _block(design: TwoProportions, piece: Any, first: Array, second: Array) -> Array:
    """Up to a constant."""
    (n1, n2), x1, x2 = design.counts[1::2], float(first.mean()), float(second.mean())
    kernel = Kernel((x1, n1 - x1, x2, n2 - x2), design.log_odds_sd**-2, is_difference=design.is_difference)
    if isinstance(piece, PointPrior):
        points, log_prior = np.array([design.parameter.coordinate(piece.value)]), np.zeros(1)
    else:
        points, weights = piece.distribution(wide := _Widened(kernel, piece)).nodes
        points, log_prior = (
            points[weights > 1e-14],
            (np.log(weights) - wide.log_ratio(points))[weights > 1e-14],
        )
    mode, width = kernel.peak(points)
    means = mode[:, None] + width[:, None] * _OFFSETS
    log_weights = (log_prior + np.log(width))[:, None] + kernel.log_density(points[:, None], means)
    kept = log_weights > log_weights.max() - 400
    factors, shifts, maps = [], [], []
    for run, log_odds in zip((first, second), kernel.log_odds(points[:, None], means), strict=True):
        # A long run is interpolated, as the log evidence is smooth in the count.
        steps, nodes = run - run.mean(), np.asarray(log_odds)[kept]
        is_long, usual = len(run) > len(_POINTS), nodes[log_weights[kept].argmax()]
        exponents = log_weights[kept] / 2 + np.outer(steps[-1] * _POINTS if is_long else steps, nodes - usual)
        top = exponents.max(1, keepdims=True)
        factors.append((np.exp(exponents - top), top))
        shifts.append(steps * usual)
        maps.append(
            chebvander(steps / steps[-1], len(_POINTS) - 1) @ _TO_SERIES if is_long else np.eye(len(run))
        )
    (left, left_top), (right, right_top) = factors
    table = np.log(left @ right.T) + left_top + right_top.T
    return maps[0] @ table @ maps[1].T + np.add.outer(*shifts)  # type: ignore[no-any-return]
