"""The named null hypotheses, which centre on the test value of whichever study binds them."""

from __future__ import annotations

import math
from abc import abstractmethod

from jeffreys.arrays import Number, finite, positive, require
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import (
    EffectHypothesis,
    Mixture,
    Point,
    Space,
    WeightedPieces,
    checked_interval,
    effect_hypothesis,
    show,
)
from jeffreys.hypotheses.pieces import PointPrior
from jeffreys.hypotheses.priors import Normal


class _NamedNull(EffectHypothesis):
    @abstractmethod
    def _spelt_out(self, space: Space) -> EffectHypothesis: ...

    def pieces(self, space: Space) -> WeightedPieces:
        return self._spelt_out(space).pieces(space)

    def describe(self, space: Space) -> str:
        return self._spelt_out(space).describe(space)


class PointNull(_NamedNull):
    """The effect is exactly the test value."""

    def __str__(self) -> str:
        return "PointNull()"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return Point(space.test_value)

    def pieces(self, space: Space) -> WeightedPieces:
        return [(0.0, PointPrior(space.test_value))]


class PeriNull(_NamedNull):
    """The effect is near the test value: normal around it, with standard deviation `scale`."""

    def __init__(self, scale: Number) -> None:
        self.scale = positive(scale, "scale")

    def __str__(self) -> str:
        return f"PeriNull({show(self.scale)})"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return Normal(space.test_value, self.scale)

    def varied(self, *, loc: Number = None, scale: Number = None) -> Hypothesis:
        return PeriNull(scale) if loc is None else super().varied(loc=loc)

    def settings(self, default: Hypothesis) -> dict[str, Number]:
        return {"scale": self.scale}

    def scale_grid(self) -> Number:
        return Normal(0, self.scale).scale_grid()


class PeriPointNull(_NamedNull):
    """The point null with probability `weight`, and else the peri-null of this `scale`."""

    def __init__(self, scale: Number, weight: float = 0.5) -> None:
        self.scale, self.weight = positive(scale, "scale"), finite(weight, "weight")
        require(0 <= self.weight <= 1, "weight must lie between 0 and 1", self.weight)

    def __str__(self) -> str:
        return f"PeriPointNull({show(self.scale)}, weight={show(self.weight)})"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return Mixture([PointNull(), PeriNull(self.scale)], [self.weight, 1 - self.weight])

    def varied(self, *, loc: Number = None, scale: Number = None) -> Hypothesis:
        return PeriPointNull(scale, self.weight) if loc is None else super().varied(loc=loc)

    def settings(self, default: Hypothesis) -> dict[str, Number]:
        return {"scale": self.scale}


class ShrinkingPeriNull(_NamedNull):
    """A peri-null of scale c/√n, where n counts the observations (or pairs) in all groups."""

    def __init__(self, c: Number) -> None:
        self.c = positive(c, "c")

    def __str__(self) -> str:
        return f"ShrinkingPeriNull({show(self.c)})"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return PeriNull(self.c / space.n**0.5)

    def pieces(self, space: Space) -> WeightedPieces:
        if space.n is math.inf:
            return [(0.0, PointPrior(space.test_value, shrinking=True))]
        return super().pieces(space)


class IntervalNull(_NamedNull):
    """The effect lies in [lower, upper]: a slice of `prior`, or of the study's default alternative.

    The ends are values of the effect, not distances from the test value. Unless another alternative is
    named, it is tested against the same prior outside the interval.
    """

    def __init__(self, lower: float, upper: float, prior: EffectHypothesis | None = None) -> None:
        self.lower, self.upper = checked_interval(lower, upper)
        self.prior = None if prior is None else effect_hypothesis(prior, "IntervalNull's prior")
        self.only_for = self.prior.only_for if self.prior else None

    def __str__(self) -> str:
        prior = f", prior={self.prior}" if self.prior else ""
        return f"IntervalNull({show(self.lower)}, {show(self.upper)}{prior})"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        parameter = space.parameter
        overhangs = -math.inf < self.lower < parameter.lower or parameter.upper < self.upper < math.inf
        if overhangs and not self.lower <= space.test_value <= self.upper:
            raise ValueError(
                f"{self} misses the test value {show(space.test_value)} and leaves the range of "
                f"{parameter.symbol}: give its ends as values of {parameter.symbol}, not as distances"
            )
        return (self.prior or space.default).between(self.lower, self.upper)

    def uncut(self, default: Hypothesis) -> Hypothesis:
        return (self.prior or default).uncut(default)

    def rival(self, default: Hypothesis) -> Hypothesis:
        return (self.prior or effect_hypothesis(default, "IntervalNull")).outside(self.lower, self.upper)
