"""Planning a regression's slope, or a contrast between groups: t tests with other degrees of freedom."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number, finite, plain, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.term_effect import SLOPE
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.priors import EFFECT_SIZE
from jeffreys.planning.scenario import single, single_count
from jeffreys.planning.statistics import Sizes, TSampling
from jeffreys.studies.anova.study import Anova
from jeffreys.studies.regression.effect import GeneralT
from jeffreys.studies.regression.study import Regression


class _CoefficientSampling(TSampling):
    """One of a normal linear model's coefficients, of which the others have flat priors."""

    most_groups, parameter = 1, EFFECT_SIZE
    #: The coefficients with the intercept; and for each step in n, the rows and the information about δ.
    _coefficients: int
    _rows: int
    _information: float

    def _design(self, sizes: Sizes) -> tuple[Any, int, Any]:
        return self._rows * plain(sizes[0]), self._coefficients, self._information * plain(sizes[0])

    def study(self, statistic: Number, sizes: Sizes) -> EffectStudy:
        rows, coefficients, information = self._design(sizes)
        return GeneralT(self._t(statistic, sizes), rows - coefficients, information, rows, self.parameter)


class SlopeSampling(_CoefficientSampling, family=Regression):
    """One of several `predictors`, whose R² on the others in the sample is `overlap`."""

    parameter, _rows = SLOPE, 1

    def __init__(self, predictors: int = 1, overlap: float = 0.0) -> None:
        count, overlap = single_count(predictors, "predictors", 1), single(overlap, "overlap")
        require(
            0 <= overlap < 1, "overlap is the tested predictor's R² on the others, from 0 to below 1", overlap
        )
        require(count > 1 or not overlap, "overlap is with other predictors: give their total as predictors=")
        self._coefficients, self._information, self.least = count + 1, 1 - overlap, count + 2
        if count > 1:
            self.assumptions = f", for one of {count} predictors, with an R² of {show(overlap)} on the others"

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        raise ValueError("a slope is planned for fixed predictors, and so for a fixed n: use sample_size")


class ContrastSampling(_CoefficientSampling, family=Anova):
    """A contrast of groups of equal size. As in `effect`, its positive weights are scaled to sum to 1."""

    def __init__(self, contrast: Sequence[float], groups: int | None = None) -> None:
        weights = np.asarray(finite(contrast, "contrast"))
        size = np.abs(weights).sum()
        require(
            weights.ndim == 1 and abs(weights.sum()) < 1e-9 * size,
            f"contrast must have a weight for each group, and they must sum to 0, unlike {contrast!r}",
        )
        require(
            groups in (None, len(weights)), f"contrast must have a weight for each of the {groups} groups"
        )
        self._weights = 2 * weights / size
        self._coefficients = self._rows = len(weights)
        self._information = float(1 / (self._weights @ self._weights))
        self.unit = f"observations in each of {len(weights)} groups"
        self.assumptions = (
            f", for the contrast ({', '.join(show(each, 3) for each in self._weights)}) of groups of n each"
        )

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        return super().draw(effects, length, self._rows, rng)
