"""The exact distribution of the log Bayes factor over repeated studies."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.numerics.distributions import Distribution
from jeffreys.planning.counted import DiscreteDistributions, outcome_range
from jeffreys.planning.families import scenario_for
from jeffreys.planning.scenario import (
    TIE,
    Effect,
    Scenario,
    goal_text,
    log_threshold,
    probability_text,
    whole,
)
from jeffreys.planning.smooth import ContinuousDistributions
from jeffreys.planning.statistics import Sizes
from jeffreys.progress import track

type Distributions = DiscreteDistributions | ContinuousDistributions

#: Outcomes rarer than this are left out, so no quantile is given further into a tail.
LEAST_LEVEL = 1e-9
_SIZES_AT_ONCE, _OUTCOMES_AT_ONCE = 100, 500_000


def _exact(scenario: Scenario, sizes: Sizes) -> Distributions:
    kind = DiscreteDistributions if scenario.sampling.discrete else ContinuousDistributions
    return (scenario.sampling.distributions or kind)(scenario, tuple(map(np.atleast_1d, sizes)))


def over_sizes(
    function: Callable[[Distributions], Any],
    scenario: Scenario,
    sizes: Sizes,
    progressbar: bool | None = False,
) -> Array:
    """Summaries of the distribution at many sizes, in bounded memory. The last axis runs over the sizes."""
    load = np.full(len(sizes[0]), 1 / _SIZES_AT_ONCE)
    if scenario.sampling.discrete:
        load = np.maximum(
            load, outcome_range(scenario, sizes)[1] ** scenario.sampling.dimensions / _OUTCOMES_AT_ONCE
        )
    cuts = np.flatnonzero(np.diff(np.floor(np.cumsum(load) - load / 2))) + 1
    batches = zip(*(np.split(n, cuts) for n in sizes), strict=True)
    tracked = track(batches, "Sampling distributions", len(cuts) + 1, progressbar)
    return np.hstack([function(_exact(scenario, batch)) for batch in tracked])


class _OnlyRow:
    """A batch of one size, as a component of a `Distribution`."""

    def __init__(self, batch: Distributions) -> None:
        self._batch = batch

    def moments(self) -> tuple[float, float]:
        mean, variance = self._batch.moments()
        return float(mean[0]), float(variance[0])

    def pdf(self, values: Array) -> Array:
        return self._batch.pdf(values).ravel()

    def cdf(self, values: Array) -> Array:
        return self._batch.cdf(values).ravel()

    def quantile(self, levels: Array) -> Array:
        inside = np.abs(levels - 0.5) <= 0.5 - 0.999 * LEAST_LEVEL
        require(inside, f"q must lie between {LEAST_LEVEL:g} and 1 − {LEAST_LEVEL:g}", levels)
        return self._batch.quantile(levels).ravel()


class SamplingDistribution(Described, Distribution):
    """The distribution of log BF10 over repeated studies.

    It has `mean`, `sd`, `median`, `quantile`, `interval`, `cdf`, `pdf` and `sample`, all on the log scale.

    Attributes
    ----------
    n : int or (int, int)
    limit : float or None
        Where log BF10 tends as n grows, if the effect is fixed and the theorem applies.
    discrete : bool
        Whether the statistic is a count, so that all of the probability is in `point_masses`.

    Examples
    --------
    >>> import jeffreys as jf
    >>> round(jf.sampling_distribution(jf.TTest, 0.5, (120, 120)).probability(10), 2)
    0.8
    """

    def __init__(self, scenario: Scenario, sizes: Sizes) -> None:
        self._exact = _exact(scenario, sizes)
        super().__init__([(1.0, _OnlyRow(self._exact))])
        self.scenario, self._sizes, self.n = scenario, sizes, whole(sizes)
        self.discrete = scenario.sampling.discrete

    @property
    def limit(self) -> float | None:
        limit: float | None = self.scenario.limit(self.scenario.fixed_effect)
        return limit

    @property
    def point_masses(self) -> dict[float, float]:
        """The probability of each value that has one of its own."""
        if not isinstance(self._exact, DiscreteDistributions):
            return {}
        values, masses = self._exact.outcomes[0]
        order = np.argsort(values)
        values = values[order]
        firsts = np.flatnonzero(np.append(True, values[1:] > values[:-1] + TIE))
        return dict(
            zip(values[firsts].tolist(), np.add.reduceat(masses[order], firsts).tolist(), strict=True)
        )

    def _quantile(self, levels: Array) -> Array:
        return self.parts[0][1].quantile(levels)

    def sd(self) -> float:
        return math.sqrt(self.parts[0][1].moments()[1])

    def probability(self, threshold: float) -> float:
        """The probability that BF10 ≥ `threshold` or, for a threshold below 1, that BF10 ≤ `threshold`."""
        return float(self._exact.reaching(log_threshold(threshold))[0])

    def description(self) -> Description:
        facts = [summary(self)]
        for threshold in (3, 1 / 3, 10, 1 / 10):
            label, text = (
                f"P({goal_text(math.log(threshold))})",
                probability_text(self.probability(threshold)),
            )
            lead = ("\n" if threshold > 1 else ", ") + label + (" is " if text[0].isalpha() else " = ")
            facts.append(Fact(label, text, lead))
        notes, values = self.scenario.limit_notes(), {"n": self.n, "mean": self.mean(), "sd": self.sd()}
        return self.scenario.description("Sampling distribution", self._sizes, facts, notes, **values)


def summary(distribution: Distribution) -> Fact:
    lower, median, upper = distribution.quantile([0.025, 0.5, 0.975])
    centre = f"mean {distribution.mean():.5g}, median {median:.5g}"
    return Fact("log BF10", f"{centre}, 95% of studies in [{lower:.5g}, {upper:.5g}]")


def sampling_distribution(
    family: type,
    effect: Effect,
    n: Any,
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    test_value: float | None = None,
    **settings: Any,
) -> SamplingDistribution:
    """The exact distribution of log BF10 over repeated studies, by integrating over the test statistic.

    Parameters
    ----------
    family : type
        A class of studies without data, such as `TTest`, `Binomial` or `Correlation`.
    effect : float or hypothesis
        The true effect, or a prior from which each study draws its own.
    n : int or (int, int)
        The number of observations, pairs or trials, or the sizes of a t test's two groups.
    alternative, null : hypothesis, optional
        As for `bayes_factor`.
    test_value : float, optional
        The proportion that a `Binomial` is tested against (by default 0.5), or the rate (1).
    **settings
        What else the family's statistic depends on, such as `sd` for a `ReportedEstimate`, or
        `sd_ratio`, the first group's SD over the second's, for `Welch`. A `Regression`'s
        effect is one standardised slope, with `predictors` in all and an R² of `overlap` on the others. An
        `Anova`'s is Cohen's f over `groups` groups of n each, or δ for a `contrast` such as ``[1, -1, 0]``.

    Returns
    -------
    SamplingDistribution

    Examples
    --------
    >>> import jeffreys as jf
    >>> round(jf.sampling_distribution(jf.TTest, 0.167, 1000, jf.Cauchy(0, 1), jf.PeriNull(0.05)).mean(), 5)
    1.03739
    """
    scenario = scenario_for(family, effect, alternative, null, test_value=test_value, **settings)
    return SamplingDistribution(scenario, scenario.single_sizes(n))
