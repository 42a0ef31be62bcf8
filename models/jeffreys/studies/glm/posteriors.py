"""The posteriors of a generalised linear model, from its weighted points."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from jeffreys.arrays import Array, Rows
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.distributions import Component, Distribution, Draws, PointMass
from jeffreys.studies.glm.integral import ImportanceSample

# Tails fall as powers of g that are multiples of a half. Slower than this is taken as not falling.
_SLOWEST_DECAY = 0.25
_FAR_OUT = 10  # The tail is judged this far below the peak, in log mass, before rounding bends it.
_FEWEST_KEPT = 64


def _growing_with_g(draws: Draws, power: float, decay: float) -> Component:
    """Draws of a quantity that grows as `power` of g, whose posterior mass falls as `decay` of it."""
    if decay - 2 * power > _SLOWEST_DECAY:
        return draws
    mean = None if decay - power > _SLOWEST_DECAY else math.copysign(math.inf, draws.moments()[0])
    return Distribution([(1.0, draws)], mean=mean, variance=math.inf)


class WeightedPosterior:
    """One model's joint posterior, kept as no more points than it takes to be worth `size` draws.

    `unit` multiplies g in the coefficients' prior, and `others` are further variances or SDs at the sample's points.
    """

    def __init__(
        self,
        sample: ImportanceSample,
        to_parameters: Array,
        size: int,
        g: PointPrior | DensityPrior,
        unit: float,
        others: Mapping[str, Array] | None = None,
    ) -> None:
        self._g, self._unit, self._others = g, unit, dict(others or {})
        points, self._weights, proposal = sample.points, sample.estimate.weights, sample.first_proposal
        if 4 * (size := max(size, _FEWEST_KEPT)) < sample.estimate.effective_size:
            # Seeded by the model's own result, so that the errors of models average out.
            rng = np.random.default_rng(np.float64(sample.estimate.log_value).view(np.uint64))
            picks = self._picks(2 * size, rng)
            points, self._weights = points[picks], np.full(2 * size, 0.5 / size)
            self._others = {name: values[picks] for name, values in self._others.items()}
        self._values, self._squares = points @ to_parameters.T, np.vecdot(points[:, 1:], points[:, 1:])
        self._range = proposal.log_g[[0, -1]]
        self._decay, self._powers = math.inf, np.zeros(len(to_parameters))
        if len(proposal.log_g) > 1:
            # Where a level has no events, its coefficient grows as √g and keeps the prior's heavy tail.
            far = np.flatnonzero(proposal.log_mass[:-1] > proposal.log_mass.max() - _FAR_OUT)[-1]
            step = proposal.log_g[1] - proposal.log_g[0]
            before, last = np.linalg.norm(to_parameters @ proposal.root[far : far + 2], axis=-1)
            self._powers = np.log(last / before) / step
            self._decay = (proposal.log_mass[far] - proposal.log_mass[far + 1]) / step

    def marginal(self, position: int) -> Component:
        """Position 0 is the intercept, and the model's coefficients follow."""
        return _growing_with_g(
            Draws(self._values[:, position], self._weights), self._powers[position], self._decay
        )

    def _picks(self, size: int, rng: np.random.Generator) -> Rows:
        """Systematic resampling, in a random order that breaks up the points' pairs."""
        order = rng.permutation(len(self._weights))
        return order[
            np.searchsorted(np.cumsum(self._weights[order])[:-1], (np.arange(size) + rng.random()) / size)
        ]

    def draws(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        picks = self._picks(size, rng)
        named = {"intercept": self._values[:, 0], "coefficients": self._values[:, 1:], **self._others}
        return {name: values[picks] for name, values in named.items()}

    def other(self, name: str) -> Component:
        """For g, the points' average of its posterior given the coefficients, which needs only their norm."""
        if name != "g":
            return Draws(self._others[name], self._weights, (0, math.inf))
        if isinstance(prior := self._g, PointPrior):
            return PointMass(float(prior.value))
        log_g, columns = np.linspace(self._range[0] - 5, self._range[1] + 5, 4000), self._values.shape[1] - 1
        shares, edges = np.histogram(np.log(self._squares / self._unit), 1000, weights=self._weights)
        squares = np.exp((edges[1:, None] + edges[:-1, None]) / 2 - log_g)
        given = prior.log_density(log_g) - (columns * log_g + squares) / 2
        given = np.exp(given - given.max(1, keepdims=True))
        return _growing_with_g(
            Draws(np.exp(log_g), shares / given.sum(1) @ given, (0, math.inf)), 1, self._decay
        )
