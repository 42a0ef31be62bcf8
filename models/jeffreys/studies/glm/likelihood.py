"""The likelihood of a generalised linear model with a canonical link, and its modes under a normal prior.

A model is given by its basis (coordinate, row): ones for the intercept, then centred columns that are
orthonormal over the observations. Along those the g-prior is N(0, g · c), so the prior is a plain ridge.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from jeffreys.arrays import Array

_BLOCK = 2**16  # Numbers in one block, which then stays in the processor's cache.
_ROWS = 2**10
_MAX_STEPS = 200
#: Curvature below this share of the largest is lost in rounding.
FLAT = 1e-14


class Outcomes(ABC):
    """Distinct rows, each with the sum of its responses, its number of observations, and its offset."""

    #: The c of the prior: the inverse of one observation's information where the linear predictor is 0.
    unit: float
    family: str
    link: str

    def __init__(self, totals: Array, sizes: Array, offset: Array) -> None:
        self.totals, self.sizes, self.offset = totals, sizes, offset
        self.n = float(sizes.sum())

    @abstractmethod
    def cumulants(self, predictors: Array) -> tuple[Array, Array, Array]:
        """The cumulant function of one observation and its derivatives, the mean and the variance."""

    @abstractmethod
    def cumulant(self, predictors: Array) -> Array:
        """The cumulant function alone. It overwrites the predictors."""

    @abstractmethod
    def start(self) -> float:
        """Roughly the intercept of the null model."""

    def with_offset(self, offset: Array) -> Outcomes:
        return type(self)(self.totals, self.sizes, offset)

    def precision(self, log_g: Array) -> Array:
        """That of the prior on each slope."""
        return np.exp(-log_g) / self.unit

    def log_likelihood(self, basis: Array, points: Array) -> Array:
        """At each point (point, coordinate), leaving out the terms that have no parameter."""
        values: Array = points @ (basis @ self.totals)
        step = _BLOCK // min(len(self.sizes), _ROWS)
        for top in range(0, len(self.sizes), _ROWS):
            rows = slice(top, top + _ROWS)
            part, offset = np.ascontiguousarray(basis[:, rows]), self.offset[rows]
            shifted = offset.any()
            for first in range(0, len(points), step):
                predictors = points[first : first + step] @ part
                if shifted:
                    predictors += offset
                values[first : first + step] -= self.cumulant(predictors) @ self.sizes[rows]
        return values + float(self.totals @ self.offset)


class Successes(Outcomes):
    unit, family, link = 4.0, "binomial", "log odds"

    def cumulants(self, predictors: Array) -> tuple[Array, Array, Array]:
        odds = np.exp(-np.minimum(np.abs(predictors), 300))
        larger = 1 / (1 + odds)
        smaller = odds * larger
        mean = 0.5 + np.copysign(0.5 - smaller, predictors)
        return np.maximum(predictors, 0) + np.log1p(odds), mean, smaller * larger

    def cumulant(self, predictors: Array) -> Array:
        if predictors.max() > 300 or predictors.min() < -300:
            return np.logaddexp(0, predictors)
        return np.log1p(np.exp(predictors, out=predictors), out=predictors)

    def start(self) -> float:
        successes = self.totals.sum()
        return math.log(successes / (self.n - successes)) - float(self.offset @ self.sizes) / self.n


class Counts(Outcomes):
    unit, family, link = 1.0, "poisson", "log rate"

    def cumulants(self, predictors: Array) -> tuple[Array, Array, Array]:
        mean = np.exp(np.clip(predictors, -300, 300))
        return mean, mean, mean

    def cumulant(self, predictors: Array) -> Array:
        return np.exp(np.clip(predictors, -300, 300, out=predictors), out=predictors)

    def start(self) -> float:
        return math.log(self.totals.sum()) - float(np.logaddexp.reduce(self.offset + np.log(self.sizes)))


class Modes(NamedTuple):
    """For each of several fits: the mode, the penalised log likelihood there, and its curvature."""

    point: Array
    height: Array
    curvature: Array


def find_modes(
    outcomes: Outcomes, basis: Array, precisions: Array, start: Array | None = None, slack: float = 1
) -> Modes:
    """Newton's method, for one basis or one for each fit, with these precisions on all but the intercept.

    More `slack` lets it stop sooner.
    """
    count, (size, rows) = len(precisions), basis.shape[-2:]
    if start is None:
        start = np.zeros((count, size))
        start[:, 0] = outcomes.start()
    bases, step = np.broadcast_to(basis, (count, size, rows)), max(2 * _BLOCK // (size * rows), 1)
    blocks = (slice(first, first + step) for first in range(0, count, step))
    found = [_newton(outcomes, bases[each], precisions[each], start[each], slack) for each in blocks]
    return Modes(*map(np.concatenate, zip(*found, strict=True)))


def _newton(outcomes: Outcomes, bases: Array, precisions: Array, point: Array, slack: float) -> Modes:
    count, size = point.shape
    ridge, diagonal = precisions[:, None] * (np.arange(size) > 0), np.arange(size)
    height, step = np.full(count, -np.inf), np.zeros_like(point)
    for _ in range(_MAX_STEPS):
        trial = point + step
        predictors = np.vecmat(trial, bases) + outcomes.offset
        cumulant, mean, variance = outcomes.cumulants(predictors)
        cost = cumulant @ outcomes.sizes + (ridge * trial**2).sum(1) / 2
        reached = predictors @ outcomes.totals - cost
        if (worse := reached < height - 1e-12 * (1 + np.abs(height))).any():
            step[worse] /= 4
            continue
        point, height = trial, reached
        slope = np.matvec(bases, outcomes.totals - outcomes.sizes * mean) - ridge * point
        curvature = (bases * (outcomes.sizes * variance)[:, None]) @ bases.mT
        curvature[:, diagonal, diagonal] += ridge
        curvature[:, diagonal, diagonal] += (
            FLAT * curvature[:, diagonal[1:], diagonal[1:]].sum(1)[:, None] * (diagonal > 0)
        )
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        gain = np.vecdot(slope, step) / 2
        # Under separation the height settles long before the curvature does, so it is not enough to go by.
        if gain.max() < 0.01 * slack and np.abs(np.vecmat(step, bases)).max() < 0.05 * slack:
            break
    return Modes(point + step, height + gain, curvature)
