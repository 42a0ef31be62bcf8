"""The test of a Poisson rate."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Number, count, maths, one, plain, positive
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.joint import Joint
from jeffreys.core.study import Study, given_study
from jeffreys.data.labels import aligned
from jeffreys.hypotheses.beta_priors import stirling_error
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.priors import Cauchy


class PoissonRate(EffectStudy):
    """A test of the rate λ of events per unit of exposure.

    The default alternative is a half-Cauchy whose median is the test value. It makes a rate and its
    reciprocal, relative to the test value, equally likely, and so does not depend on the unit of exposure.

    Parameters
    ----------
    events : int or array
        Arrays broadcast, and each element is a study.
    exposure : float or array
        The time, area or population observed. It takes the place of n in a `ShrinkingPeriNull`.
    test_value : float
        The λ of the point null.

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.bayes_factor(jf.PoissonRate(17, exposure=9)).bf10:.2f}")
    2.68
    """

    batched = ("events", "n")

    def __init__(self, events: ArrayLike, exposure: ArrayLike = 1.0, *, test_value: float = 1.0) -> None:
        self.labels, (events, exposure) = aligned(events, exposure)
        self.events, self.n = count(events, "events", 0), positive(exposure, "exposure")
        self.test_value = one(positive(test_value, "test_value"), "test_value")
        default = Cauchy(0, self.test_value)
        self.parameter = Parameter("λ", "rate", lower=0, test_value=self.test_value, default=default)
        self._set_shape()

    def __str__(self) -> str:
        return f"Poisson rate test: {show(self.events, 13)} events in an exposure of {show(self.n)}"

    def observe(self, effect: Any) -> None:
        import pymc as pm

        pm.Poisson("events", effect * np.float64(self.n), observed=int(self.events))

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        """The log probability of the count at the best λ."""
        events = self.events + (self.events == 0)
        return plain(
            (self.events > 0) * (-maths(events).log(2 * math.pi * events) / 2 - stirling_error(events))
        )

    def log_ratio(self, coordinate: Number) -> Number:
        events = self.events + (self.events == 0)
        step = coordinate - np.log(events / self.n)
        return np.where(self.events > 0, events * (step - np.expm1(step)), -np.exp(step))

    def mode_and_scale(self) -> tuple[Number, Number]:
        return np.log(np.maximum(self.events, 0.5) / self.n), (self.events + 0.5) ** -0.5

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        return Joint([self]).extended(
            given_study(data) or PoissonRate(*data, **named, test_value=self.test_value)
        )
