"""The prior on the variance of a random term, and on a dispersion."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jeffreys.arrays import Number
from jeffreys.hypotheses.g_priors import G, GDensity
from jeffreys.hypotheses.parameters import Parameter, softplus
from jeffreys.hypotheses.pieces import DensityPrior, ModesAndScales


class _SquaredStudent(GDensity):
    """With a half-Cauchy root, subjects who never vary would make the marginal likelihood infinite."""

    tail = 1.5

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        above = coordinate - math.log(3 * self.scale**2)
        return math.log(2 / math.pi) + above / 2 - 2 * softplus(above)

    def logp(self, value: Any) -> Any:
        import pymc as pm

        root = pm.HalfStudentT.dist(nu=np.float64(3), sigma=np.float64(self.scale))
        return pm.logp(root, np.sqrt(value)) - np.log(4 * value) / 2

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        return [(2 * math.log(self.scale), 2.0)]


def variance_prior(scale: float) -> DensityPrior:
    """The variance's root is half Student's t on 3 degrees of freedom, with this scale."""
    return DensityPrior(_SquaredStudent(scale), G)
