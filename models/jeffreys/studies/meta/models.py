"""The models that a meta-analysis averages over, whatever the hypothesis about its effect."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.hypotheses.bounded_priors import InverseGamma
from jeffreys.hypotheses.effects import EffectHypothesis, Mixture, Point, Space, effect_hypothesis
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.studies.meta.bias import Bias, biases
from jeffreys.studies.meta.data import Estimates
from jeffreys.studies.meta.scales import UNITS

TAU = Parameter("τ", "heterogeneity", lower=0, closed=True)


def default_heterogeneity(scale: str) -> Mixture:
    """That of Gronau and others (2017)."""
    return Mixture([Point(0), InverseGamma(1, 0.15 * UNITS[scale])], [1, 1])


class TauPrior:
    """One piece of the prior on τ: a `value`, or else a density in the coordinate of `link`."""

    def __init__(self, piece: Any) -> None:
        require(not piece.shape, "heterogeneity takes one prior on τ; to vary it, use tau_robustness")
        require(
            isinstance(piece, (PointPrior, DensityPrior)),
            "heterogeneity takes a prior of one variable, τ itself",
        )
        self.piece, self.value = piece, float(piece.value) if isinstance(piece, PointPrior) else None
        if self.value is None:
            # Within its own interval, a cut prior has no edge for a grid to trip on.
            self.link = Parameter(TAU.symbol, TAU.name, lower=piece.lower, upper=piece.upper)

    @property
    def is_mild(self) -> bool:
        """Whether it is a point, or so wide and heavy-tailed that it never narrows the posterior of log τ."""
        density = getattr(self.piece, "density", None)
        return density is None or (
            isinstance(density, InverseGamma) and self.piece.is_whole and bool(density.alpha <= 2)
        )

    def log_density(self, coordinate: Array) -> Array:
        return np.asarray(self.piece.density.log_density(coordinate, self.link) - self.piece.log_mass)

    @cached_property
    def mode(self) -> float:
        return float(self.piece.density.modes_and_scales(self.link)[0][0])


class Model(NamedTuple):
    log_prior: float
    tau: TauPrior
    bias: Bias
    terms: tuple[str, ...]

    def has(self, part: str) -> bool:
        """Whether it has "heterogeneity", "bias" or a moderator."""
        own = {"heterogeneity": self.tau.value != 0, "bias": self.bias.name != "none"}
        return own.get(part, part in self.terms)

    def is_clustered(self, data: Estimates) -> bool:
        return data.cluster is not None and self.tau.value != 0


def tau_space(data: Estimates) -> Space:
    return Space(TAU, 0.0, float(len(data)), None)


def all_models(data: Estimates, heterogeneity: EffectHypothesis, direction: str | None) -> list[Model]:
    pieces = effect_hypothesis(heterogeneity, "heterogeneity").pieces(tau_space(data))
    taus = [(log_weight, TauPrior(piece)) for log_weight, piece in pieces]
    names = tuple(data.moderators)
    subsets = [each for size in range(len(names) + 1) for each in combinations(names, size)]
    return [
        Model(float(log_weight) + math.log(bias.probability / len(subsets)), tau, bias, terms)
        for (log_weight, tau), bias, terms in product(taus, biases(direction), subsets)
    ]
