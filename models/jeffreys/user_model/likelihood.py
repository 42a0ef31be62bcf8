"""The likelihood of a model's effect, with the other parameters integrated out, as a checked curve."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import bridgestats
from jeffreys.arrays import Array
from jeffreys.core.curves import Curve, Ladder, NoCurve, Product
from jeffreys.core.effect_study import EffectStudy
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.user_model.conditional import Conditional

#: A log marginal likelihood and its standard error.
type Found = tuple[float, float]

#: A fit that is to place and check the curve needs less precision than one that gives a number.
PILOT: dict[str, Any] = {"chains": 4, "max_evaluations": 2**13, "target_error": None}
_ALARMING_GAP, _NEGLIGIBLE_DIFFERENCE = 4.0, 1e-3
# With more parameters than this, a whole fit at the null would double the time.
_MOST_CHECKED = 50
# A likelihood with more peaks than this, as a period's has, is left to the bridge.
_MOST_PEAKS = 3


def bridged(study: EffectStudy, model: Any, seed: Any = 0, **options: Any) -> bridgestats.Estimate:
    options = study.fit_options(model, is_checked=False) | options
    return bridgestats.marginal_likelihood(model, random_seed=seed, **options)


class _Estimates:
    """Remembers the likelihood at each value: from draws that are carried over if it can, else by a whole fit."""

    def __init__(self, study: EffectStudy, ladder: Ladder, draws: Mapping[str, Array] | None) -> None:
        self._study, self._ladder, self._draws = study, ladder, draws
        self._conditional: Conditional | None = None
        self._carried: dict[float, Found | None] = {}
        self._fits: dict[float, Found | None] = {}
        self._offset = 0.0, 0.0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_conditional": None}  # Compiled code does not pickle.

    def __call__(self, value: float) -> Found:
        if found := self._carried_over(value):
            return found[0] + self._offset[0], math.hypot(found[1], self._offset[1])
        if found := self._fitted(value):
            return found
        raise NoCurve(f"the fit at {value:g} is not reliable")

    def holds_at(self, value: float) -> bool:
        """False if a whole fit, which looks for other modes and constants, contradicts the carried draws."""
        try:
            found = self._carried_over(value) and self._fitted(value)
        except ValueError:
            return True
        return not found or _agree(found, self(value))

    def carries(self, values: list[float]) -> bool:
        """False if the sampler fails at or between these. Its other runs may then have missed a funnel's neck."""
        between = (at for at in list(self._carried) if values[0] < at < values[-1])
        return all(map(self._carried_over, [*values, *between]))

    def calibrate(self, value: float) -> None:
        """Take the constant that the carried draws lack from a whole fit."""
        if (carried := self._carried_over(value)) and (fitted := self._fitted(value)):
            self._offset = fitted[0] - carried[0], math.hypot(fitted[1], carried[1])

    def peaks(self) -> list[float]:
        self._carried_over(self._ladder.value(0))
        return self._conditional.peaks if self._conditional else []

    def stop_carrying(self) -> None:
        self._draws = None

    def _carried_over(self, value: float) -> Found | None:
        if self._draws is None:
            return None
        if value not in self._carried:
            self._conditional = self._conditional or Conditional(
                self._study.observe, self._ladder, self._draws
            )
            self._carried[value] = self._conditional(value) if self._conditional.applies else None
        return self._carried[value]

    def _fitted(self, value: float) -> Found | None:
        if value not in self._fits:
            self._fits[value] = self._fit(value)
        return self._fits[value]

    def _fit(self, value: float) -> Found | None:
        study = self._study
        try:
            fit = bridged(
                study, study.build([(0.0, PointPrior(value))]), int(np.float64(value).view(np.uint64))
            )
        except ValueError as error:
            raise ValueError(
                f"the model cannot be weighed at {study.parameter.symbol} = {value:.4g}, which this hypothesis "
                f"needs. Keep the effect's prior to where the model is defined; if a variance vanishes there, "
                f"write what it scales non-centred, or use a PeriNull. {error}"
            ) from error
        return (fit.log_marginal, fit.error) if fit.reliable else None


def _agree(first: Any, second: Any) -> bool:
    limit = _ALARMING_GAP * math.hypot(first[1], second[1]) + _NEGLIGIBLE_DIFFERENCE
    return bool(abs(first[0] - second[0]) <= limit)


def checked_curve(
    study: EffectStudy, prior: DensityPrior, pilot: bridgestats.Estimate, draws: Mapping[str, Array]
) -> Curve | None:
    """A curve that gives what the bridge gave under one prior, if there is one.

    `pilot` is that fit, and `draws` are its draws of the effect and of the variables that `observe` adds.
    """
    ladder = ladder_of(study, draws["effect"])
    # The first steps span the draws, so that they pass any lesser peak that the sampler found.
    first, last = np.clip(
        [ladder.step(float(each)) for each in np.quantile(draws["effect"], [0.001, 0.999])], -12, 12
    )
    steps = [float(step) for step in range(min(round(first), -2), max(round(last), 2) + 1)]
    estimates = _Estimates(study, ladder, draws)
    if len(peaks := estimates.peaks()) > _MOST_PEAKS:
        return None
    beside = ladder.parameter.value(np.add.outer(peaks, ladder.scale * np.array([-3, 0, 3])).ravel())
    further = {step for each in np.ravel(beside) if math.isfinite(step := round(ladder.step(each), 4))}
    curve = Curve(estimates, ladder, sorted(further.union(steps)))
    size = sum(each[0, 0].size for each in draws.values())
    # The pilot says nothing of a null beyond its draws or between their modes, where another mode of the rest may
    # take over.
    coordinate = ladder.parameter.coordinate
    is_near = np.abs(coordinate(draws["effect"]) - coordinate(study.test_value)) < ladder.scale / 4
    is_reached = first < ladder.step(study.test_value) < last and is_near.mean() > 0.001
    nulls = [] if is_reached or size > _MOST_CHECKED else [study.test_value]

    def holds(values: list[float]) -> bool:
        total = Product(prior, [curve]).integral()
        return _agree(total, (pilot.log_marginal, pilot.error)) and all(map(estimates.holds_at, values))

    # Whole fits among the carried estimates would hide those estimates' faults from the pilot.
    central = [ladder.value(step) for step in (-1, 0, 1)]
    try:
        if estimates.carries(central) and holds(nulls) and estimates.carries(central):
            return curve
        if estimates.carries(central):
            # PyMC's density may lack a constant, as under an ordered transform.
            estimates.calibrate(ladder.value(0))
            if holds([ladder.value(steps[0]), ladder.value(steps[-1]), *nulls]) and estimates.carries(
                central
            ):
                return curve
        estimates.stop_carrying()
        return curve if holds([]) else None
    except NoCurve:
        return None


def ladder_of(study: EffectStudy, draws: Array) -> Ladder:
    quantiles: Array = np.quantile(draws, [0.16, 0.5, 0.84])
    low, centre, high = np.asarray(study.parameter.coordinate(quantiles)).tolist()
    return Ladder(study.parameter, centre, (high - low) / 2)
