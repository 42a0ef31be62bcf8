"""The posterior of one ANOVA model's effects, from the nodes of its integral."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from jeffreys.arrays import Array
from jeffreys.numerics.distributions import Component, Draws, PointMass
from jeffreys.numerics.lattice import SLOW
from jeffreys.numerics.student_mixture import StudentMixture
from jeffreys.studies.anova.fit import AnovaFit

_SLOW_NODES, _MOST_REPEATS = 256, 128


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

    def other(self, name: str) -> Component:
        """That of σ."""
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
        most = _SLOW_NODES if self.fit.cost > SLOW else 32 * 4 ** len(model.scales)
        points, weights = self.fit.nodes(min(max(self._size // 16, 128), most))
        locs, scales = np.empty((2, len(points), len(model.to_effects)))
        for rows, root, _ in self.fit.roots(points):
            spread = np.linalg.solve(root[:, :-1, :-1], model.to_effects.T).mT
            locs[rows] = (spread @ root[:, -1, :-1, None])[..., 0]
            scales[rows] = np.linalg.norm(spread, axis=2) * root[:, -1, -1:] / math.sqrt(model.n - 1)
        return weights, locs, scales

    def weighted(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
        """Weights that sum to 1, and draws of the log g's, σ and the coefficients, in the fit's own units."""
        fit, model = self.fit, self.fit.model
        # Where a node is dear, each has several draws. An order's scores are part of the node.
        repeats = min(-(-size // _SLOW_NODES), _MOST_REPEATS) if fit.cost > SLOW and not model.gaps else 1
        points, weights = fit.nodes(size if repeats == 1 else _SLOW_NODES)
        count, free = len(model.scales), model.to_effects.shape[1] - model.gaps
        scores = np.column_stack([points[:, count:], rng.normal(size=len(points))])
        sigma = np.empty((len(points), repeats))
        coefficients = np.empty((len(points), repeats, free + model.gaps))
        for rows, root, _ in fit.roots(points):
            if model.gaps:
                _, sigma[rows, 0], coefficients[rows, 0, free:] = fit.within_order(root, scores[rows])
            else:
                sigma[rows] = root[:, -1, -1:] / np.sqrt(rng.chisquare(model.n - 1, (len(root), repeats)))
            target = root[:, -1:, :free] + sigma[rows, :, None] * rng.normal(size=(len(root), repeats, free))
            target -= coefficients[rows, :, free:] @ root[:, free:-1, :free]
            coefficients[rows, :, :free] = np.linalg.solve(root[:, :free, :free].mT, target.mT).mT
        log_g = points[:, :count].repeat(repeats, axis=0)
        return weights.repeat(repeats) / repeats, log_g, sigma.ravel(), coefficients.reshape(len(log_g), -1)
