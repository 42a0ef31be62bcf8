"""A coefficient's averaged posterior: a point mass at zero, and its posterior in the models that have it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jeffreys.arrays import Array, Seed, require
from jeffreys.numerics.distributions import Component, Distribution, PointMass
from jeffreys.numerics.student_mixture import StudentMixture


class SpikeAndSlab(Distribution):
    """`moments` are the exact mean and variance, for when the slab comes from a sample of models."""

    def __init__(
        self,
        excluded: float,
        included: float,
        slab: Sequence[tuple[float, Component]],
        moments: tuple[float, float] | None,
    ) -> None:
        total = sum(weight for weight, _ in slab)
        parts = [(included * weight / total, part) for weight, part in slab]
        super().__init__([(excluded if slab else 1.0, PointMass(0.0)), *parts])
        self._included, self._moments = included, moments
        self._slab = slab[0][1] if len(slab) == 1 and included > 0 else None

    def mean(self) -> float:
        return super().mean() if self._moments is None else float(self._moments[0])

    def sd(self) -> float:
        return super().sd() if self._moments is None else float(self._moments[1] ** 0.5)

    def _quantile(self, levels: Array) -> Array:
        if self._slab is None:
            return super()._quantile(levels)
        # Off the point mass, a level of the whole is a level of the slab.
        require((levels >= 0) & (levels <= 1), "q must lie between 0 and 1", levels)
        negative = self._included * self._slab.cdf(np.zeros(1))[0]
        below = levels <= negative
        off_mass = below | (1 - levels < self._included - negative) | (levels == 1)
        within = np.where(below, levels, levels - 1 + self._included)[off_mass] / self._included
        result = np.zeros_like(levels)
        result[off_mass] = self._slab.quantile(np.clip(within, 0, 1))
        return result

    def sample(self, size: int = 4000, random_seed: Seed = None) -> Array:
        if not isinstance(self._slab, StudentMixture):
            return super().sample(size, random_seed)
        rng, slab = np.random.default_rng(random_seed), self._slab
        chosen = rng.choice(len(slab.weights), size, p=slab.weights)
        values = slab.locs[chosen] + slab.scales[chosen] * rng.standard_t(slab.df, size)
        return np.where(rng.random(size) < self._included, values, 0.0)
