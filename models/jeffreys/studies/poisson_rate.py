"""The test of a Poisson rate."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, Number, count, maths, positive, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.joint import Joint
from jeffreys.core.study import Study
from jeffreys.data.labels import aligned
from jeffreys.hypotheses.effects import Point, show
from jeffreys.hypotheses.parameters import Positive
from jeffreys.hypotheses.priors import Cauchy, stirling_error

if TYPE_CHECKING:
    from jeffreys.hypotheses.graphs import Branch


class PoissonRate(EffectStudy):
    """A test of the rate λ of events per unit of exposure.

    The default alternative is a half-Cauchy whose median is the test value. It makes a rate and its
    reciprocal, relative to the test value, equally likely, and so does not depend on the unit of exposure.

    Parameters
    ----------
    events : int or array
    exposure : float or array
        The time, area or population observed. It takes the place of n in a `ShrinkingPeriNull`.
    test_value : float
        The λ of the point null.
    """

    parameter = Positive("λ", "rate")
    batched = ("events", "n")

    def __init__(self, events: Number, exposure: Number = 1.0, *, test_value: float = 1.0) -> None:
        self.labels, (events, exposure) = aligned(events, exposure)
        self.events, self.n = count(events, "events", 0), positive(exposure, "exposure")
        self.test_value = positive(test_value, "test_value")
        require(type(self.test_value) is float, "test_value must be a single number")
        self.default = Cauchy(0, self.test_value)
        self._set_shape()

    def __str__(self) -> str:
        return f"Poisson rate test: {show(self.events, 13)} events in an exposure of {show(self.n)}"

    def observations(self) -> Array:
        return np.array([self.events])

    def best_point(self) -> Point:
        return Point(np.maximum(self.events / self.n, 1e-300))

    @property
    def baseline(self) -> Number:
        """The log probability of the count at the best λ."""
        events = self.events + (self.events == 0)
        return (self.events > 0) * (-maths(events).log(2 * math.pi * events) / 2 - stirling_error(events))

    def log_ratio(self, coordinate: Number) -> Number:
        events = self.events + (self.events == 0)
        step = coordinate - np.log(events / self.n)
        return np.where(self.events > 0, events * (step - np.expm1(step)), -np.exp(step))

    def mode_and_scale(self) -> tuple[Number, Number]:
        return maths(self.events, self.n).log((self.events + 0.5) / self.n), (self.events + 0.5) ** -0.5

    def symbolic(self, branch: Branch, coordinate: Any) -> Any:
        import pytensor.tensor as pt

        events, exposure = branch.counted(data_events=self.events, data_exposure=self.n)
        return (
            events * (coordinate + pt.log(exposure)) - exposure * pt.exp(coordinate) - pt.gammaln(events + 1)
        )

    def pooled(self, other: Study[Any]) -> Study[Any]:
        return Joint([self, other])  # type: ignore[list-item]

    def extended(self, events: Number, exposure: Number = 1.0) -> Study[Any]:
        return self.pooled(PoissonRate(events, exposure, test_value=self.test_value))
