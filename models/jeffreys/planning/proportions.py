"""Planning for two proportions, whose statistic is a pair of counts."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import expit, logit

from jeffreys.arrays import Array, Number, log_sum, require
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.beta_priors import beta_mode_and_scale, log_beta_kernel
from jeffreys.hypotheses.effects import EffectHypothesis, Point, show
from jeffreys.hypotheses.pieces import DensityPrior, Likelihood, PointPrior
from jeffreys.planning.counted import MAX_OUTCOMES, DiscreteDistributions, outcome_range
from jeffreys.planning.scenario import Scenario, TooExtreme, single
from jeffreys.planning.statistics import ExpectedModel, Sampling, Sizes
from jeffreys.studies.binomial import Binomial
from jeffreys.studies.proportions.outcomes import TOLERANCE, log_evidence
from jeffreys.studies.proportions.study import Measure, TwoProportions

_NEGLIGIBLE = 1e-12


class PairDistributions(DiscreteDistributions):
    """Sums over both groups' counts."""

    def __init__(self, scenario: Scenario, sizes: Sizes) -> None:
        sampling: Any = scenario.sampling
        self.outcomes, self._shapes = [], []
        for start, length, n1, n2 in zip(*outcome_range(scenario, sizes), *sizes, strict=True):
            centre, reach = (
                n2 * sampling.control,
                8 * (n2 * sampling.control * (1 - sampling.control)) ** 0.5 + 20,
            )
            second = np.arange(max(np.floor(centre - reach), 0), min(centre + reach, n2 + 1))
            if length * len(second) > MAX_OUTCOMES:
                raise TooExtreme(
                    f"n is too large: over {MAX_OUTCOMES:,} pairs of counts would have to be summed"
                )
            first = start + np.arange(length)
            first, first_mass = _likely(first, sampling.first_group(first, n1, scenario.effect))
            counts = Binomial(second, n2)
            second, second_mass = _likely(second, counts.baseline + counts.log_ratio(logit(sampling.control)))
            values = sampling.table(first, second, (n1, n2), scenario.alternative, scenario.null)
            self.outcomes.append((values.ravel(), np.outer(first_mass, second_mass).ravel()))
            self._shapes.append(values.shape)

    def largest_jump(self, log_bf: float) -> Array:
        """The threshold crosses each column of outcomes at another point between two counts, so jumps cancel."""
        jumps, shifts = [], np.linspace(0, 1, 32, endpoint=False)[:, None]
        for (values, masses), shape in zip(self.outcomes, self._shapes, strict=True):
            excess, mass = values.reshape(shape) - log_bf, masses.reshape(shape)
            crosses = (excess[:-1] < 0) != (excess[1:] < 0)
            places = excess[:-1][crosses] / np.diff(excess, axis=0)[crosses] * np.sign(excess[1:][crosses])
            # The two sides of a two-sided test move apart, and so do not cancel each other.
            sides = np.sign(excess[1:][crosses]) == np.array([[1], [-1]])
            weights = np.maximum(mass[:-1], mass[1:])[crosses] * sides
            jumps.append(2 * np.ptp((places + shifts) % 1 @ weights.T, axis=0).sum())
        return np.array(jumps)


def _likely(counts: Array, log_masses: Any) -> tuple[Array, Array]:
    masses = np.exp(log_masses)
    kept = slice(np.argmax(masses > _NEGLIGIBLE), len(masses) - np.argmax(masses[::-1] > _NEGLIGIBLE))
    return counts[kept], masses[kept] / masses[kept].sum()


class _FirstGroup(Likelihood):
    """The first group's counts as a likelihood of the effect, given the second group's chance."""

    batched = ("successes",)

    def __init__(self, successes: Array, trials: float, sampling: ProportionsSampling) -> None:
        self.successes, self.trials, self.sampling, self.shape = successes, trials, sampling, successes.shape

    def log_ratio(self, coordinate: Number) -> Number:
        log_odds = self.sampling.log_odds(self.sampling.model.parameter.value(coordinate))
        return log_beta_kernel(self.successes, self.trials - self.successes, log_odds)

    def mode_and_scale(self) -> tuple[Number, Number]:
        mode, width = beta_mode_and_scale(self.successes, self.trials - self.successes)
        if not self.sampling.model.is_difference:
            return mode - logit(self.sampling.control), width
        difference = expit(mode) - self.sampling.control
        return 2 * np.arctanh(difference), 2 * width * expit(mode) * expit(-mode) / (1 - difference**2)


class ProportionsSampling(Sampling, family=TwoProportions):
    """The first group's successes, plus the second's in units of one more than the first group's size.

    `bounds` and `mode_and_scale` are those of the first group's successes.
    """

    unit, least_groups, most_groups = "trials", 2, 2
    discrete, dimensions, distributions = True, 2, PairDistributions

    def __init__(
        self, control: float | None = None, measure: Measure = "log_odds_ratio", log_odds_sd: float = 1.0
    ) -> None:
        if control is None:
            raise ValueError("planning two proportions needs control=, the second group's chance of success")
        self.control = single(control, "control")
        require(0 < self.control < 1, "control must lie between 0 and 1", self.control)
        self.model = TwoProportions(0, 1, 0, 1, measure=measure, log_odds_sd=log_odds_sd)
        self.assumptions = f", with a chance of {show(self.control)} in the second group"

    def possible(self, effect: EffectHypothesis) -> EffectHypothesis:
        if not self.model.is_difference:
            return effect
        try:
            (cut := effect.between(-self.control, 1 - self.control)).pieces(self.model.space)
        except ValueError:
            chance = f"the first group's chance, {self.control:g} plus {effect},"
            raise TooExtreme(f"{chance} must lie between 0 and 1") from None
        return effect if isinstance(effect, Point) else cut

    def log_odds(self, effect: Number) -> Any:
        """The first group's."""
        if self.model.is_difference:
            return logit(np.clip(self.control + effect, 1e-300, 1 - 1e-16))
        return logit(self.control) + effect

    def first_group(self, successes: Array, trials: float, effect: EffectHypothesis) -> Number:
        """The log probability of each of its counts."""
        counts, parts = _FirstGroup(successes, trials, self), []
        for log_weight, piece in self.study(0.0, (trials, trials)).bind(effect):
            if isinstance(piece, PointPrior):
                parts.append(log_weight + counts.log_ratio(self.model.parameter.coordinate(piece.value)))
            elif isinstance(piece, DensityPrior):
                parts.append(log_weight + piece.integral(counts)[0])
        return log_sum(parts) + Binomial(successes, trials).baseline

    def table(self, first: Array, second: Array, sizes: Sizes, *hypotheses: Hypothesis) -> Array:
        """log BF10 for two runs of counts."""
        design = self.study(0.0, tuple(map(float, sizes)))
        top, bottom = (
            log_sum(
                log_weight + log_evidence(design, piece, first, second)
                for log_weight, piece in design.bind(each)
            )
            for each in hypotheses
        )
        return np.asarray(top - bottom)

    def log_bf(self, statistic: Array, sizes: Sizes, *hypotheses: Hypothesis) -> tuple[Array, Array]:
        result = np.empty(len(statistic))
        for size in np.unique(sizes, axis=1).T:
            rows = (sizes[0] == size[0]) & (sizes[1] == size[1])
            counts = np.divmod(statistic[rows], size[0] + 1)[::-1]
            first, second = (np.arange(each.min(), each.max() + 1.0) for each in counts)
            table = self.table(first, second, size, *hypotheses)
            result[rows] = table[*(each - each.min() for each in counts)]
        return result, np.full(len(result), 2 * TOLERANCE)

    def study(self, statistic: Number, sizes: Sizes) -> TwoProportions:
        return self.model.with_counts(
            statistic % (sizes[0] + 1), sizes[0], statistic // (sizes[0] + 1), sizes[1]
        )

    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        return 0.0, sizes[0]

    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        chance = expit(self.log_odds(effect))
        return sizes[0] * chance, (sizes[0] * chance * (1 - chance)) ** 0.5

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        chances = np.stack(np.broadcast_arrays(expit(self.log_odds(effects)), self.control))
        return (rng.random((2, length, len(effects))) < chances[:, None]).astype(float)

    def statistic(self, sums: Array, effects: Array, sizes: Sizes) -> Array:
        return sums[0] + sums[1] * (sizes[0] + 1)  # type: ignore[no-any-return]

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        truth = np.array([self.log_odds(effect), logit(self.control)])

        def log_likelihood(coordinate: Any, shift: Any) -> Any:
            mean, half = truth.mean() + shift, coordinate / 2
            if self.model.is_difference:
                lift = np.sinh(half) * np.cosh(mean)
                half = half + np.log(lift + np.sqrt(1 + lift**2))
            groups = zip(shares, expit(truth), (mean + half, mean - half), strict=True)
            return sum(share * (chance * at - np.logaddexp(0, at)) for share, chance, at in groups)

        return ExpectedModel(
            log_likelihood, 1, lambda _, shift: -(((truth.mean() + shift) / self.model.log_odds_sd) ** 2) / 2
        )
