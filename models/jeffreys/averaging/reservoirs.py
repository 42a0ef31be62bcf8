"""The best of a stream of weighted models, and a sample that stands for them all, in bounded memory."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows

type Masks = NDArray[np.int64]


def thin(expected: Array, offset: float) -> Rows:
    """A systematic sample in which each item appears with chance min(`expected`, 1)."""
    reached = (np.cumsum(np.minimum(expected, 1)) + offset).astype(np.int64)
    return np.flatnonzero(np.diff(reached, prepend=0))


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


class Best(_Store):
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


class Sample(_Store):
    """Each model with over 1/`size` of the weight as it is, and an unbiased systematic sample of the rest."""

    _log_total = -math.inf

    def __init__(self, size: int, seed: int) -> None:
        super().__init__(size)
        self._rng = np.random.default_rng(seed)

    def add(self, masks: Masks, log_weights: Array, log_total: float) -> None:
        """`log_total` is the log of the weight that these models stand for together."""
        self._log_total = np.logaddexp(self._log_total, log_total)
        if log_total - self._log_total + math.log(self.size) > -20:
            self._append(*self._reduced(masks, log_weights))

    def _reduced(self, masks: Masks, log_weights: Array) -> tuple[Masks, Array]:
        least = self._log_total - math.log(self.size)
        chosen = thin(np.exp(np.maximum(log_weights - least, -100)), self._rng.random())
        return masks[chosen], np.maximum(log_weights[chosen], least)
