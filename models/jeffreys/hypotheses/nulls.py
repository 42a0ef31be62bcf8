"""The named null hypotheses, which centre on the test value of whichever study binds them."""

from __future__ import annotations

import math
from abc import abstractmethod

from numpy.typing import ArrayLike

from jeffreys.arrays import Number, positive, within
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


class NamedNull(EffectHypothesis):
    """A null that is another hypothesis once the study's test value is known."""

    @abstractmethod
    def _spelt_out(self, space: Space) -> EffectHypothesis: ...

    def pieces(self, space: Space) -> WeightedPieces:
        return self._spelt_out(space).pieces(space)

    def describe(self, space: Space) -> str:
        return self._spelt_out(space).describe(space)

    def in_words(self, space: Space) -> str:
        return self._spelt_out(space).in_words(space)


class PointNull(NamedNull):
    """The effect is exactly the test value.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, null=jf.PointNull()).bf10:.2f}")
    1.26
    """

    def __str__(self) -> str:
        return "PointNull()"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return Point(space.test_value)

    def pieces(self, space: Space) -> WeightedPieces:
        return [(0.0, PointPrior(space.test_value))]


class PeriNull(NamedNull):
    """The effect is near the test value: normal around it, with standard deviation `scale`.

    Parameters
    ----------
    scale : float or array
        In the effect's own units.

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses".

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, null=jf.PeriNull(0.05)).bf10:.2f}")
    1.17
    """

    def __init__(self, scale: ArrayLike) -> None:
        self.scale = positive(scale, "scale")

    def __str__(self) -> str:
        return f"PeriNull({show(self.scale)})"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return Normal(space.test_value, self.scale)

    def scale_grid(self, default: Hypothesis | None) -> Number:
        return Normal(0, self.scale).scale_grid(default)


class PeriPointNull(NamedNull):
    """The point null with probability `weight`, and else the peri-null of this `scale`.

    Parameters
    ----------
    scale : float or array
        As for `PeriNull`.
    weight : float
        Between 0 and 1.

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses".

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, null=jf.PeriPointNull(0.05)).bf10:.2f}")
    1.21
    """

    def __init__(self, scale: ArrayLike, weight: float = 0.5) -> None:
        self.scale, self.weight = positive(scale, "scale"), within(weight, "weight", 0, 1)

    def __str__(self) -> str:
        return f"PeriPointNull({show(self.scale)}, weight={show(self.weight)})"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return Mixture([PointNull(), PeriNull(self.scale)], [float(self.weight), 1 - float(self.weight)])

    def _at(self, scale: Number) -> Hypothesis:
        return PeriPointNull(scale, float(self.weight))


class ShrinkingPeriNull(NamedNull):
    """A peri-null of scale c/√n, where n counts the observations (or pairs) in all groups.

    Parameters
    ----------
    c : float or array
        The scale at one observation.

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses".

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, null=jf.ShrinkingPeriNull(0.5)).bf10:.2f}")
    1.16
    """

    def __init__(self, c: ArrayLike) -> None:
        self.c = positive(c, "c")

    def __str__(self) -> str:
        return f"ShrinkingPeriNull({show(self.c)})"

    def _spelt_out(self, space: Space) -> EffectHypothesis:
        return PeriNull(self.c / space.n**0.5)

    def pieces(self, space: Space) -> WeightedPieces:
        if space.n is math.inf:
            return [(0.0, PointPrior(space.test_value, shrinking=True))]
        return super().pieces(space)


class IntervalNull(NamedNull):
    """The effect lies in [lower, upper]: a slice of `prior`, or of the study's default alternative.

    The ends are values of the effect, not distances from the test value. Unless another alternative is
    named, it is tested against the same prior outside the interval.

    Parameters
    ----------
    lower, upper : float
        The interval's ends.
    prior : hypothesis, optional
        The prior to take the slice of.

    References
    ----------
    Morey and Rouder (2011).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_t(2.0, 47, 43)
    >>> print(f"{jf.bayes_factor(study, null=jf.IntervalNull(-0.1, 0.1)).bf10:.2f}")
    1.15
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
        if not (prior := self.prior or space.default):
            raise ValueError(
                f"the {parameter.name} has no default prior to take a slice of: give {self} a prior="
            )
        return effect_hypothesis(prior, "IntervalNull").between(self.lower, self.upper)

    def uncut(self, default: Hypothesis) -> Hypothesis:
        return (self.prior or default).uncut(default)

    def rival(self, default: Hypothesis | None) -> Hypothesis | None:
        prior = self.prior or default
        return prior and effect_hypothesis(prior, "IntervalNull").outside(self.lower, self.upper)
