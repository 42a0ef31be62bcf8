"""Simulating a batch of studies that stop once the evidence is strong."""

from __future__ import annotations

import math
import pickle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.planning.scenario import TIE, Scenario

_BLOCK = 32  # Observations that are drawn before the stopped studies are set aside.
_GRID_POINTS_PER_SD = 4


class Rule(NamedTuple):
    """When to look at the data, and between which log Bayes factors to go on."""

    scenario: Scenario
    looks: Rows
    groups: int
    lower: float
    upper: float

    def verdict(self, log_bf: Array) -> Any:
        """1 to stop for H1, −1 to stop for H0, and 0 to go on. An infinite threshold is never met."""
        for_alternative = (log_bf >= self.upper - TIE) & (self.upper < math.inf)
        return for_alternative.astype(int) - ((log_bf <= self.lower + TIE) & (self.lower > -math.inf))

    def log_bf(self, statistic: Array, n: Array) -> Array:
        if not self.scenario.sampling.discrete:
            return self.scenario.log_bf(statistic, (n,) * self.groups)[0]
        # Many studies share each count.
        span = int(statistic.max()) + 1
        keys, inverse = np.unique(n.astype(np.int64) * span + statistic.astype(np.int64), return_inverse=True)
        sizes, counts = np.divmod(keys, span)
        return self.scenario.log_bf(counts, (sizes,) * self.groups)[0][inverse]

    def may_stop(self, statistic: Array, n: Array) -> NDArray[np.bool_]:
        """Which of (look, study) may be at a threshold, judged from a grid over each look's statistics."""
        sampling, sizes = self.scenario.sampling, (n,) * self.groups
        if sampling.discrete or sampling.dimensions > 1:
            return np.ones(statistic.shape, dtype=bool)
        low = statistic.min(1, keepdims=True)
        step = sampling.mode_and_scale(self.scenario.landmarks[0], sizes)[1] / _GRID_POINTS_PER_SD
        cell = ((statistic - low) / step).astype(np.intp)
        if 2 * (cell.max() + 4) > statistic.shape[1]:
            return np.ones(statistic.shape, dtype=bool)
        grid = self.log_bf(low + step * np.arange(-1, cell.max() + 3), n)
        # A smooth curve strays from its chord by an eighth of the second difference, and a kink by half.
        curvature = np.abs(np.diff(grid, 2))
        margin = curvature[:, :-1] + curvature[:, 1:] + 2 * TIE
        left, right = grid[:, 1:-2], grid[:, 2:-1]
        risky = (np.maximum(left, right) + margin >= self.upper) | (
            np.minimum(left, right) - margin <= self.lower
        )
        return np.take_along_axis(risky, cell, 1)


def simulate(rule: Rule, effects: Array, paths: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Each study's final n and log BF10, and for the first few, log BF10 at every look."""
    sampling, looks = rule.scenario.sampling, rule.looks
    final_n, final = np.empty((2, len(effects)))
    traced = np.full((paths, len(looks)), np.nan)
    running, totals = np.arange(len(effects)), np.zeros((1, 1, len(effects)))
    for seen in range(0, looks[-1], _BLOCK):
        sums = sampling.draw(effects[running], _BLOCK, rule.groups, rng).cumsum(1) + totals
        totals = sums[:, -1:]
        now = slice(*np.searchsorted(looks, [seen, seen + _BLOCK], "right"))
        if now.start == now.stop:
            continue
        n = looks[now, None].astype(float)
        statistic = sampling.statistic(sums[:, looks[now] - seen - 1], effects[running], (n,) * rule.groups)
        last, followed = n == looks[-1], running < paths
        needed = rule.may_stop(statistic, n) | last | followed
        log_bf = np.full(statistic.shape, np.nan)
        if needed.any():
            log_bf[needed] = rule.log_bf(statistic[needed], np.broadcast_to(n, needed.shape)[needed])
        traced[running[followed], now] = log_bf[:, followed].T
        stops = (rule.verdict(log_bf) != 0) | last
        done = stops.any(0)
        look = stops[:, done].argmax(0)
        final_n[running[done]], final[running[done]] = n[look, 0], log_bf[look, done]
        running, totals = running[~done], totals[..., ~done]
        if not running.size:
            break
    traced[looks > final_n[:paths, None]] = np.nan
    return final_n, final, traced


def simulate_copy(pickled_rule: bytes, *job: Any) -> tuple[Array, Array, Array]:
    return simulate(pickle.loads(pickled_rule), *job)
