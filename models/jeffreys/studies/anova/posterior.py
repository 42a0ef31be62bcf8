"""The posterior of one ANOVA model's effects, from the nodes of its integral."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from jeffreys.arrays import Array
from jeffreys.numerics.distributions import Component, Draws, PointMass
from jeffreys.numerics.student_mixture import StudentMixture
from jeffreys.studies.anova.fit import AnovaFit


class AnovaPosterior:
    """About as precise as `size` independent draws, and the same each time.

    `mean` and `norm` take the fit's standardised response back to the data's units.
    """

    def __init__(self, fit: AnovaFit, mean: float, norm: float, size: int) -> None:
        self.fit, self.mean, self.norm, self._size = fit, mean, norm, size

    def marginal(self, position: int) -> Component:
        """Position 0 is the intercept, and the model's effects follow."""
        model, origin = self.fit.model, 0.0 if position else self.mean
        if np.abs(model.to_effects[position]).max() == 0:
            return PointMass(0.0)
        if model.gaps:
            weights, _, _, coefficients = self._sample
            return Draws(origin + self.norm * coefficients @ model.to_effects[position], weights)
        weights, locs, scales = self._conditionals
        return StudentMixture(
            weights, origin + self.norm * locs[:, position], self.norm * scales[:, position], model.n - 1
        )

    def sigma(self) -> Component:
        weights, _, sigma, _ = self._sample
        return Draws(self.norm * sigma, weights, support=(0, math.inf))

    def draws(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        weights, _, sigma, coefficients = self.weighted(max(2 * size, 256), rng)
        picks = rng.choice(len(weights), size, p=weights)
        effects = self.norm * coefficients[picks] @ self.fit.model.to_effects.T
        return {
            "intercept": self.mean + effects[:, 0],
            "coefficients": effects[:, 1:],
            "sigma": self.norm * sigma[picks],
        }

    @cached_property
    def _sample(self) -> tuple[Array, Array, Array, Array]:
        return self.weighted(self._size, np.random.default_rng(0))

    @cached_property
    def _conditionals(self) -> tuple[Array, Array, Array]:
        """Given the g's and no order, each effect has a t distribution: the weights, locations and scales."""
        model = self.fit.model
        points, weights = self.fit.nodes(min(max(self._size // 16, 128), 32 * 4 ** len(model.scales)))
        locs, scales = np.empty((2, len(points), len(model.to_effects)))
        for rows, root, _ in self.fit.roots(points):
            spread = model.to_effects @ np.linalg.inv(root[:, :-1, :-1]).mT
            locs[rows] = (spread @ root[:, -1, :-1, None])[..., 0]
            scales[rows] = np.linalg.norm(spread, axis=2) * root[:, -1, -1:] / math.sqrt(model.n - 1)
        return weights, locs, scales

    def weighted(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
        """Weights that sum to 1, and draws of the log g's, σ and the coefficients, in the fit's own units."""
        fit, model = self.fit, self.fit.model
        points, weights = fit.nodes(size)
        count, free = len(model.scales), model.to_effects.shape[1] - model.gaps
        scores = np.column_stack([points[:, count:], rng.normal(size=len(points))])
        sigma, coefficients = np.empty(len(points)), np.empty((len(points), free + model.gaps))
        for rows, root, _ in fit.roots(points):
            if model.gaps:
                _, sigma[rows], coefficients[rows, free:] = fit.within_order(root, scores[rows])
            else:
                sigma[rows] = root[:, -1, -1] / np.sqrt(rng.chisquare(model.n - 1, len(root)))
            target = root[:, -1, :free] + sigma[rows, None] * rng.normal(size=(len(root), free))
            target = target[..., None] - root[:, free:-1, :free].mT @ coefficients[rows, free:, None]
            coefficients[rows, :free] = np.linalg.solve(root[:, :free, :free].mT, target)[..., 0]
        return weights, points[:, :count], sigma, coefficients
