"""The best of a stream of weighted models, and a sample that stands for them all, in bounded memory."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.numerics.jit import ordered_jit

type Masks = NDArray[np.int64]

_FINEST_STEP = 1e-9  # As a share of the total weight.


@ordered_jit
def thin(weights: Array, step: float, offset: float) -> Rows:
    """A systematic sample in which each item appears with chance min(weight / `step`, 1)."""
    chosen, count, reached, mark = np.empty(len(weights), dtype=np.intp), 0, offset, 1.0
    per_step = 1 / step
    for item in range(len(weights)):
        reached += min(weights[item] * per_step, 1.0)
        if reached >= mark:
            chosen[count] = item
            count += 1
            mark += 1
    return chosen[:count]


def filling_step(weights: Array, size: int) -> float:
    """The step at which `thin` keeps about `size` of more items, whose weights sum to 1."""
    some = weights[:: len(weights) // 4096 | 1]
    step = float(weights.sum() / size)
    # A subset is enough to count by, as any step gives an unbiased sample.
    while step > _FINEST_STEP and (kept := np.minimum(some / step, 1).mean() * len(weights)) < 0.95 * size:
        step *= max(kept / size, 0.1)
    return step


class _Store:
    def __init__(self, size: int) -> None:
        self.size, self._held = size, 0
        self._parts: list[tuple[Masks, Array]] = [(np.empty(0, dtype=np.int64), np.empty(0))]

    def _append(self, masks: Masks, log_weights: Array) -> None:
        self._parts.append((masks, log_weights))
        self._held += len(masks)
        if self._held > 2 * self.size:
            self.contents()

    def contents(self) -> tuple[Masks, Array]:
        """At most about `size` models, and their log weights."""
        masks, log_weights = self._reduced(*map(np.concatenate, zip(*self._parts, strict=True)))
        self._parts, self._held = [(masks, log_weights)], len(masks)
        return masks, log_weights

    def _reduced(self, masks: Masks, log_weights: Array) -> tuple[Masks, Array]:
        raise NotImplementedError


class BestModels(_Store):
    """The heaviest models so far."""

    _floor = -math.inf

    def add(self, masks: Masks, log_weights: Array) -> None:
        better = np.flatnonzero(log_weights > self._floor)
        if better.size:
            self._append(masks[better], log_weights[better])

    def _reduced(self, masks: Masks, log_weights: Array) -> tuple[Masks, Array]:
        if len(masks) <= self.size:
            return masks, log_weights
        chosen = np.argpartition(log_weights, -self.size)[-self.size :]
        self._floor = log_weights[chosen].min()
        return masks[chosen], log_weights[chosen]


class SystematicSample(_Store):
    """The heavy models as they are, and an unbiased systematic sample of the rest.

    The dividing weight is the one that fills the sample (Fearnhead and Clifford 2003).
    """

    log_total = _log_step = -math.inf

    def __init__(self, size: int, seed: int) -> None:
        super().__init__(size)
        self._rng = np.random.default_rng(seed)

    def add(self, masks: Masks, weights: Array, log_scale: float, log_total: float) -> None:
        """The weights are in units of exp(`log_scale`), and stand for exp(`log_total`) in all."""
        self.log_total = float(np.logaddexp(self.log_total, log_total))
        self._log_step = max(self._log_step, self.log_total + math.log(_FINEST_STEP))
        if log_total > self._log_step - 20:
            self._append(*self._thinned(masks, weights, log_scale))

    def add_sample(self, other: SystematicSample) -> None:
        masks, log_weights = other.contents()
        if len(masks):
            self.add(masks, np.exp(log_weights - other.log_total), other.log_total, other.log_total)

    def _reduced(self, masks: Masks, log_weights: Array) -> tuple[Masks, Array]:
        if len(masks) <= 1.1 * self.size:
            return masks, log_weights
        weights = np.exp(log_weights - self.log_total)
        self._log_step = max(self._log_step, math.log(filling_step(weights, self.size)) + self.log_total)
        return self._thinned(masks, weights, self.log_total)

    def _thinned(self, masks: Masks, weights: Array, log_scale: float) -> tuple[Masks, Array]:
        step = math.exp(self._log_step - log_scale)
        chosen = thin(weights, step, self._rng.random())
        return masks[chosen], np.log(np.maximum(weights[chosen], step)) + log_scale
