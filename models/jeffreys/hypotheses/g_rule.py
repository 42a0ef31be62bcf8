"""The trapezoid rule over log g, for integrals that share their nodes among many models or fits."""

from __future__ import annotations

import math

import numpy as np

from jeffreys.arrays import Array
from jeffreys.hypotheses.g_priors import GDensity
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior


class GRule:
    """Evenly spaced values of log g and their prior masses. A fixed g is a rule of one node.

    Parameters
    ----------
    prior
        The prior on g.
    columns
        The most coefficients that g scales. More of them make its posterior narrower.
    spacing
        The step, in the least SDs that log g can have. The relative error is about exp(−2π² / spacing²).

    Attributes
    ----------
    mode, step : float
        Roughly the prior's mode, and the distance between nodes, in log g.
    """

    def __init__(self, prior: PointPrior | DensityPrior, columns: int, spacing: float) -> None:
        self._prior, self._spacing, self.is_fixed = prior, spacing, isinstance(prior, PointPrior)
        if isinstance(prior, PointPrior):
            self.mode, self._tail = math.log(prior.value), 0.0
        else:
            assert isinstance(prior.density, GDensity)
            self.mode, self._tail = (
                float(prior.density.modes_and_scales(prior.parameter)[0][0]),
                float(prior.density.tail),
            )
        self.step = self.step_for(columns)

    def step_for(self, columns: int) -> float:
        """The step that is fine enough for a model of this size."""
        # At its narrowest, the integrand is like a log-gamma density of this shape.
        return self._spacing / math.sqrt(columns / 2 + self._tail + 4)

    def nodes(self, lower: float, upper: float) -> Array:
        """Values of log g from `lower` to just below `upper`."""
        return np.array([self.mode]) if self.is_fixed else np.arange(lower, upper, self.step)

    def log_masses(self, log_g: Array) -> Array:
        """The log of the prior mass that nodes at these values stand for."""
        if isinstance(self._prior, PointPrior):
            return np.zeros_like(log_g)
        return np.asarray(self._prior.log_density(log_g) + math.log(self.step))
