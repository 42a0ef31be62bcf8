"""How each family's test statistic varies from one study to the next: all that planning needs of a family."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import cycle
from typing import Any, ClassVar, NamedTuple

import numpy as np

from jeffreys.arrays import MAX_COUNT, Array, Number, log_gamma_half_step, one, plain, positive
from jeffreys.comparison.bayes_factors import bayes_factor
from jeffreys.core.effect_study import EffectStudy
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis, show
from jeffreys.studies.binomial import Binomial
from jeffreys.studies.correlation import Correlation
from jeffreys.studies.poisson_rate import PoissonRate
from jeffreys.studies.reported_estimate import MAX_Z, ReportedEstimate
from jeffreys.studies.ttest.study import MAX_T, TTest

# The size of each group: floats for one design, and arrays for many.
type Sizes = tuple[Any, ...]


class ExpectedModel(NamedTuple):
    """A family's model of data whose estimates equal the truth.

    The parameters are the effect's coordinate, then `nuisance` others, scaled so that their estimates are 0.
    """

    #: Per observation, up to a constant.
    log_likelihood: Callable[..., Any]
    nuisance: int = 0
    #: Of the nuisance parameters, up to a constant.
    log_prior: Callable[..., Any] = lambda *parameters: 0.0


class Sampling(ABC):
    """The statistic of a family. Defining `class S(Sampling, family=F)` lets F be planned.

    The statistic is a count if `discrete`, and else on a scale where its density is smooth. The constructor's
    arguments are the settings that the planning verbs take for the family.
    """

    families: ClassVar[dict[type, type[Sampling]]] = {}
    #: What a group is made of, the fewest that it may have, and the most groups.
    unit, least, most_groups = "observations", 1, 1
    least_groups, discrete = 1, False
    #: The settings in words, to follow the true effect.
    assumptions = ""
    #: The fewest that each of several groups may have.
    least_each = 1
    #: How many numbers the statistic holds and, if it is several counts, the class that sums over them.
    dimensions = 1
    distributions: ClassVar[Any] = None

    def __init_subclass__(cls, family: type | None = None) -> None:
        if family:
            Sampling.families[family] = cls

    def __init__(self, test_value: float | None = None) -> None:
        if test_value not in (None, 0):
            raise ValueError("this family always tests an effect of 0: leave test_value out")

    @abstractmethod
    def study(self, statistic: Number, sizes: Sizes) -> Any:
        """The studies that have these statistics."""

    def known(self, statistic: Number, sizes: Sizes) -> Any:
        """The studies whose evidence is the statistic's true density, if that uses what `study` cannot know."""
        return self.study(statistic, sizes)

    def ancillary(self, sizes: Sizes) -> tuple[Any, Array]:
        """A rule for a second, independent statistic: its nodes (size, node) as imaginary parts, and their weights."""
        return np.zeros((len(sizes[0]), 1)), np.ones(1)

    def possible(self, effect: EffectHypothesis) -> EffectHypothesis:
        """The true effect, within what the settings allow."""
        return effect

    def log_bf(self, statistic: Array, sizes: Sizes, *hypotheses: Hypothesis) -> tuple[Array, Array]:
        """log BF10 at these statistics, for an alternative and a null, and its numerical error."""
        result = bayes_factor(self.study(statistic, sizes), *hypotheses)
        return np.asarray(result.log_bf10), np.asarray(result.error)

    def log_baseline(self, study: Any) -> Number:
        """The log density of the study's statistic that its `log_ratio` is measured from."""
        return plain(study.baseline)

    @abstractmethod
    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        """The least and greatest statistic that a study can be made of."""

    @abstractmethod
    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        """Roughly the statistic's mean and standard deviation."""

    def rounding(self, statistic: Array) -> Array:
        """How far the statistic may move on being stored in a study."""
        return 2e-16 * np.abs(statistic)

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        """Terms (term, observation, study) whose sums over the observations give the statistic."""
        raise ValueError("this test has no sequential design: plan a fixed n with sample_size")

    def statistic(self, sums: Array, effects: Array, sizes: Sizes) -> Array:
        """The statistic, from sums of the terms that `draw` gives."""
        return sums[0]  # type: ignore[no-any-return]

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        """For asymptotics, when the groups hold these shares of the observations."""
        raise ValueError("this test has no asymptotic distribution: use sampling_distribution")


class TSampling(Sampling, family=TTest):
    """asinh(t/√(2ν)), whose variance is nearly the same at every effect."""

    least, most_groups = 2, 2
    #: Those of the groups' means in the effect.
    _weights: Any = 1, -1

    def _design(self, sizes: Sizes) -> tuple[Any, int, Any]:
        """The rows, the coefficients that are fitted to them, and the information about δ."""
        return sum(sizes), len(sizes), 1 / sum(1 / n for n in sizes)

    def _unit(self, sizes: Sizes) -> Number:
        rows, coefficients, _ = self._design(sizes)
        return plain((2 * (rows - coefficients)) ** 0.5)

    def _t(self, statistic: Number, sizes: Sizes) -> Number:
        return plain(np.clip(self._unit(sizes) * np.sinh(statistic), -MAX_T, MAX_T))

    def study(self, statistic: Number, sizes: Sizes) -> EffectStudy:
        return TTest.from_t(self._t(statistic, sizes), *sizes)

    def log_baseline(self, study: TTest) -> Number:
        odds = study.t**2 / study.df
        peak = log_gamma_half_step(study.df / 2) - math.log(math.pi) / 2
        return peak + np.log(2 + odds) / 2 - (study.df + 1) / 2 * np.log1p(odds)

    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        reach = np.arcsinh(MAX_T / self._unit(sizes))
        return -reach, reach

    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        unit = self._unit(sizes)
        return np.arcsinh(effect * self._design(sizes)[2] ** 0.5 / unit), 1 / unit

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        errors = rng.standard_normal((groups, length, len(effects)))
        return np.concatenate([errors, np.square(errors).sum(0, keepdims=True)])

    def statistic(self, sums: Array, effects: Array, sizes: Sizes) -> Array:
        *totals, squares = sums
        means = [total / n for total, n in zip(totals, cycle(sizes))]
        within = squares - sum(total * mean for total, mean in zip(totals, means, strict=True))
        estimate = effects + sum(weight * mean for weight, mean in zip(self._weights, means, strict=False))
        spread = np.sqrt(np.maximum(within, 1e-300) * (2 / self._design(sizes)[2]))
        return np.arcsinh(estimate / spread)  # type: ignore[no-any-return]

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        rows, coefficients, information = self._design(shares)

        def log_likelihood(delta: Any, log_sigma: Any) -> Any:
            precision = np.exp(-log_sigma)
            return (
                -rows * (log_sigma + precision**2 / 2) - information * (effect * precision - delta) ** 2 / 2
            )

        # Each other coefficient, such as a grand mean, integrates out exactly, which leaves a factor σ.
        return ExpectedModel(log_likelihood, 1, lambda delta, log_sigma: (coefficients - 1) * log_sigma)


class BinomialSampling(Sampling, family=Binomial):
    """The number of successes."""

    unit, discrete = "trials", True

    def __init__(self, test_value: float | None = None) -> None:
        self.test_value = 0.5 if test_value is None else test_value

    def study(self, statistic: Number, sizes: Sizes) -> EffectStudy:
        return Binomial(statistic, sizes[0], test_value=self.test_value)

    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        return 0.0, sizes[0]

    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        return sizes[0] * effect, (sizes[0] * effect * (1 - effect)) ** 0.5

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        return (rng.random((1, length, len(effects))) < effects).astype(float)

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        return ExpectedModel(lambda log_odds: effect * log_odds - np.logaddexp(0, log_odds))


class RateSampling(Sampling, family=PoissonRate):
    """The number of events, in a whole number of units of exposure."""

    unit, discrete = "units of exposure", True

    def __init__(self, test_value: float | None = None) -> None:
        self.test_value = 1.0 if test_value is None else test_value

    def study(self, statistic: Number, sizes: Sizes) -> EffectStudy:
        return PoissonRate(statistic, sizes[0], test_value=self.test_value)

    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        return 0.0, MAX_COUNT

    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        return sizes[0] * effect, (sizes[0] * effect) ** 0.5

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        return rng.poisson(effects, (1, length, len(effects))).astype(float)

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        return ExpectedModel(lambda log_rate: effect * log_rate - np.exp(log_rate))


class CorrelationSampling(Sampling, family=Correlation):
    """Fisher's z."""

    unit, least = "pairs", 3
    _REACH = 17.0  # Not far beyond this, r rounds to 1.

    def study(self, statistic: Number, sizes: Sizes) -> EffectStudy:
        return Correlation.from_r(np.tanh(np.clip(statistic, -self._REACH, self._REACH)), sizes[0])

    def log_baseline(self, study: Correlation) -> Number:
        power = study.n / 2 - 1
        peak = log_gamma_half_step(power) - math.log(math.pi) / 2
        return plain(peak + power * (np.log1p(study.r) + np.log1p(-study.r)))

    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        return -self._REACH, self._REACH

    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        return np.arctanh(np.clip(effect, -1 + 1e-15, 1 - 1e-15)), (sizes[0] - 2) ** -0.5

    def rounding(self, statistic: Array) -> Array:
        return 1e-16 * np.abs(np.sinh(2 * statistic))

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        x, error = rng.standard_normal((2, length, len(effects)))
        return np.stack([x, error, x * x, error * error, x * error])

    def statistic(self, sums: Array, effects: Array, sizes: Sizes) -> Array:
        # With y = ρx + √(1 − ρ²) error, sinh z is the slope of y on x in units of the residual.
        x, error, n = sums[0], sums[1], sizes[0]
        xx, ee, xe = sums[2] - x * x / n, sums[3] - error * error / n, sums[4] - x * error / n
        slope = np.sinh(self.mode_and_scale(effects, sizes)[0])
        residual = np.sqrt(np.maximum(xx * ee - xe * xe, 1e-300))
        return np.arcsinh((slope * xx + xe) / residual)  # type: ignore[no-any-return]

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        # The two means integrate out exactly, which leaves the root of the covariance's determinant.
        def log_root_determinant(coordinate: Any, log_x: Any, log_y: Any) -> Any:
            return log_x + log_y - np.log(np.cosh(coordinate / 2))

        def log_likelihood(coordinate: Any, log_x: Any, log_y: Any) -> Any:
            x, y = np.exp(-log_x), np.exp(-log_y)
            form = (x * x + y * y - 2 * effect * np.tanh(coordinate / 2) * x * y) * np.cosh(
                coordinate / 2
            ) ** 2
            return -log_root_determinant(coordinate, log_x, log_y) - form / 2

        return ExpectedModel(log_likelihood, 2, log_root_determinant)


class EstimateSampling(Sampling, family=ReportedEstimate):
    """The estimate over its standard error, which is sd/√n, or sd √(1/n₁ + 1/n₂) for two groups."""

    most_groups = 2

    def __init__(self, sd: float | None = None, test_value: float = 0.0) -> None:
        if sd is None:
            raise ValueError(
                "planning an estimate needs sd=, the SD of one observation in the effect's units"
            )
        self.sd, self.test_value = one(positive(sd, "sd"), "sd"), test_value
        self.assumptions = f", with an SD of {show(self.sd)} for one observation"

    def _error(self, sizes: Sizes) -> Number:
        return plain(self.sd * sum(1 / n for n in sizes) ** 0.5)

    def study(self, statistic: Number, sizes: Sizes) -> EffectStudy:
        error = self._error(sizes)
        estimate = np.clip(statistic, -MAX_Z, MAX_Z) * error
        return ReportedEstimate(estimate, error, test_value=self.test_value, n=sum(sizes))

    def log_baseline(self, study: ReportedEstimate) -> Number:
        return np.log(study.mode_and_scale()[1])

    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        return -MAX_Z, MAX_Z

    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        return effect / self._error(sizes), 1.0

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal((groups, length, len(effects)))

    def statistic(self, sums: Array, effects: Array, sizes: Sizes) -> Array:
        noise = sum(total / n for total, n in zip(sums, sizes, strict=True))
        return (effects + self.sd * noise) / self._error(sizes)

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        return ExpectedModel(lambda theta: -(((theta - effect) / self._error(shares)) ** 2) / 2)
