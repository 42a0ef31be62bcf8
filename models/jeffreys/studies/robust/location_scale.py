"""Two groups with t errors, their common location and scale integrated out.

With θ the reciprocal of the pooled scale, a residual is kⱼ(θz + a + η[second group]). Here η is the difference in
pooled scales, kⱼ is the pooled scale over the group's own, and z is measured from the first group's centre.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e, legendre

from jeffreys.arrays import Array, log_gamma_half_step
from jeffreys.numerics.jit import jit
from jeffreys.numerics.vector_maths import log

_BIN_NODES = 8
# θ and the SD of its log; a, its slope in θ, and its SD given θ.
type Peak = tuple[float, float, float, float, float]


class Group(NamedTuple):
    """A sample's size and robust centre and scale, and weighted points that stand for its deviations."""

    n: float
    centre: float
    scale: float
    points: Array
    weights: Array


def summarise(sample: Array) -> Group:
    """The points give the sample's sum of any smooth function, so that the cost does not grow with n."""
    values, counts = np.unique(sample, return_counts=True)
    centre = float(np.median(sample))
    scale = float(np.median(np.abs(sample - centre)[sample != centre]))
    for _ in range(30):  # The fit of a t distribution on 4 degrees of freedom.
        residuals = (values - centre) / scale
        trust = counts * 5 / (4 + residuals**2)
        centre += scale * float(trust @ residuals / trust.sum())
        scale *= math.sqrt(trust @ residuals**2 / trust.sum())
    values = values - centre
    bins = np.floor(8 * np.arcsinh(values / (4 * scale)))
    nodes, points, weights = legendre.leggauss(_BIN_NODES)[0], [], []
    to_weights = np.linalg.inv(legendre.legvander(nodes, _BIN_NODES - 1))
    for part in np.split(np.arange(len(values)), np.flatnonzero(np.diff(bins)) + 1):
        own, times = values[part], counts[part].astype(float)
        if len(part) > _BIN_NODES:
            middle, half = (own[-1] + own[0]) / 2, (own[-1] - own[0]) / 2
            times = times @ legendre.legvander((own - middle) / half, _BIN_NODES - 1) @ to_weights
            own = middle + half * nodes
        elif times.sum() <= 2 * _BIN_NODES:
            own, times = np.repeat(own, counts[part]), np.ones(counts[part].sum())
        points.append(own)
        weights.append(times)
    return Group(float(len(sample)), centre, scale, np.concatenate(points), np.concatenate(weights))


class LocationScale:
    """The integral over θ and a. `effort` adds nodes, for a check."""

    def __init__(self, first: Group, second: Group, effort: int = 0) -> None:
        self.first, self.second, self.n = first, second, first.n + second.n
        self.unit = math.hypot(first.scale * first.n**0.5, second.scale * second.n**0.5) / self.n**0.5
        self.gap = (first.centre - second.centre) / self.unit
        deviations = np.append(first.points, second.points) / self.unit
        is_second = np.arange(len(deviations)) >= len(first.points)
        self._points = np.stack(
            [deviations - self.gap * is_second, np.append(first.weights, second.weights), is_second]
        )
        # Gauss-Hermite nodes, stretched for the heavier tails that a small group gives.
        least = min(first.n, second.n)
        nodes, weights = hermite_e.hermegauss(min(3 + math.ceil(18 / least**0.5), 12) + effort)
        bend = 1.5 + 1.2 * least**0.5
        self._rule = np.stack(
            [bend * np.sinh(nodes / bend), np.log(weights * np.cosh(nodes / bend)) + nodes**2 / 2]
        )

    def __call__(self, eta: Array, df: Array, log_odds: Array) -> Array:
        """The log density of the data in `unit`s, where `log_odds` is log(σ₂²/σ₁²). The arguments broadcast."""
        n1, n2 = self.first.n, self.second.n
        first, second = (n1 + n2 * np.exp(log_odds)) / self.n, (n1 * np.exp(-log_odds) + n2) / self.n
        rows = np.stack(np.broadcast_arrays(eta, (df + 1) / 2, first / df, second / df), -1)
        found = _log_integrals(rows.reshape(-1, 4), self._points, self._rule, self.n, self.gap)
        constant = self.n * (log_gamma_half_step(df / 2) - np.log(math.pi * df) / 2)
        return np.asarray(
            found.reshape(rows.shape[:-1]) + constant + (n1 * np.log(first) + n2 * np.log(second)) / 2
        )


@jit
def _log_integrals(rows: Array, points: Array, rule: Array, n: float, gap: float) -> Array:
    """A row holds η, (ν + 1)/2 and each group's k²/ν. The points have rows of z, weight, and 1 if second."""
    found, work = np.empty(len(rows)), np.empty((4, rule.shape[1] ** 2))
    for at in range(len(rows)):
        row = rows[at]
        peak = _peak(row, points, n, gap, 0.5)
        # Groups that are forced apart may leave either of them to be the outliers: two modes.
        if (row[0] - peak[0] * gap) ** 2 * min(row[2], row[3]) > 2:
            one, other = _peak(row, points, n, gap, 1e-6), _peak(row, points, n, gap, 1 - 1e-6)
            if abs(one[2] + one[3] * (other[0] - one[0]) - other[2]) > 3 * (one[4] + other[4]):
                found[at] = np.logaddexp(
                    _around(one, row, points, rule, n, work), _around(other, row, points, rule, n, work)
                )
                continue
        found[at] = _around(peak, row, points, rule, n, work)
    return found


@jit
def _peak(row: Array, points: Array, n: float, gap: float, lean: float) -> Peak:
    """By the EM algorithm, starting from each group's own fit with a weight of `lean` on the second."""
    eta, power = row[0], row[1]
    theta, level, sums = 1.0, 0.0, np.zeros(8)
    for step in range(200):
        # Of 1, z, z², and for the second group 1 and z; then of 1, z and z² for the curvature.
        sums[:] = 0
        for i in range(points.shape[1]):
            z, is_second = points[0, i], points[2, i]
            precision = row[3] if is_second else row[2]
            residual = theta * z + level + eta * is_second if step else z + gap * is_second
            trust = 1 / (1 + precision * residual**2)
            weight = 2 * power * precision * points[1, i] * trust
            weight *= 1.0 if step else lean if is_second else 1 - lean
            z += (
                gap if row[3] > row[2] else 0.0
            )  # From the tighter group's centre, so that the sums keep their digits.
            curved = weight * (2 * trust - 1)
            for k, term in enumerate(
                (
                    weight,
                    weight * z,
                    weight * z * z,
                    weight * is_second,
                    weight * is_second * z,
                    curved,
                    curved * z,
                    curved * z * z,
                )
            ):
                sums[k] += term
        total, mean = sums[0], sums[1] / sums[0]
        squares, products = max(sums[2] - sums[1] * mean, 1e-300), eta * (sums[4] - sums[3] * mean)
        root = math.sqrt(products**2 + 4 * (n - 1) * squares)
        new = (root - products) / (2 * squares) if products < 0 else 2 * (n - 1) / (root + products)
        mean -= gap if row[3] > row[2] else 0.0
        new_level = -new * mean - eta * sums[3] / total
        moved = squares * (new - theta) ** 2 + total * (new_level - level + mean * (new - theta)) ** 2
        theta, level = new, new_level
        if step and moved < 2e-4:
            break
    # Outliers flatten the peak, though between two modes they must not be allowed to level it.
    share = min(1.0, 0.8 / (1 - sums[5] / total + 1e-12))
    total, first, second = sums[:3] + share * (sums[5:] - sums[:3])
    curvature = max((second - first**2 / total) * theta**2 + n - 1, 0.2 * (squares * theta**2 + n - 1))
    return theta, curvature**-0.5, level, (gap if row[3] > row[2] else 0.0) - first / total, total**-0.5


@jit
def _around(peak: Peak, row: Array, points: Array, rule: Array, n: float, work: Array) -> float:
    theta, spread, level, slope, width = peak
    thetas, levels, logs, products = work[0], work[1], work[2], work[3]
    count = rule.shape[1]
    for j in range(count):
        value = theta * math.exp(spread * rule[0, j])
        for k in range(count):
            node = j * count + k
            thetas[node], levels[node] = value, level + slope * (value - theta) + width * rule[0, k]
            logs[node], products[node] = (n - 1) * spread * rule[0, j] + rule[1, j] + rule[1, k], 1.0
    held = 0
    for i in range(points.shape[1]):
        z, weight, offset = points[0, i], points[1, i], row[0] * points[2, i]
        precision = row[3] if points[2, i] else row[2]
        if weight == 1:  # A few such terms share one logarithm.
            held += 1
            for node in range(count * count):
                products[node] *= 1 + precision * (thetas[node] * z + levels[node] + offset) ** 2
        else:
            for node in range(count * count):
                logs[node] -= (
                    row[1] * weight * log(1 + precision * (thetas[node] * z + levels[node] + offset) ** 2)
                )
        if held == 6 or i == points.shape[1] - 1:
            held = 0
            for node in range(count * count):
                logs[node] -= row[1] * log(products[node])
                products[node] = 1.0
    top, total = logs.max(), 0.0
    for node in range(count * count):
        total += math.exp(logs[node] - top)
    return float(top + math.log(total * spread * width) + (n - 1) * math.log(theta))
