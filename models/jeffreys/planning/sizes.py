"""The least sample size that gives strong evidence with a chosen probability."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, count, require
from jeffreys.comparison.wording import format_bayes_factor
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.planning.exact import SamplingDistribution, over_sizes
from jeffreys.planning.families import scenario_and_groups
from jeffreys.planning.scenario import (
    MAX_N,
    TIE,
    Effect,
    Scenario,
    TooExtreme,
    goal_text,
    log_threshold,
    probability_text,
    single,
    single_count,
)
from jeffreys.planning.statistics import Sizes
from jeffreys.progress import quiet_on_request, track

if TYPE_CHECKING:
    import xarray as xr

DEFAULT_MAX_N = 10_000_000
# Under a prior over the effect every count must be summed, so by default a lost cause is given up sooner.
_HOPELESS_MAX_N = 100_000
_STAGE_GROWTH, _STAGE_POINTS = 4, 9
_PRIOR_POINTS = 20_000


class OutOfReach(ValueError):
    """No sample size reaches the target.

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.sample_size(jf.TTest, 0.15, jf.Cauchy(0, 1), jf.PeriNull(0.05))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    jeffreys.planning.sizes.OutOfReach: the target is out of reach: as n grows BF10 tends to ...
    """


@dataclass(frozen=True, repr=False)
class SampleSize(Described):
    """The least sample size that meets a target.

    Attributes
    ----------
    n : int or (int, int)
    threshold, target : float
        The BF10 to reach, and the probability that was asked for.
    probability : float
        That of reaching the threshold at `n`.
    misleading : float
        The probability, under the same true effect, of evidence as strong for the other side.
    misleading_under_rival : float or None
        The probability of reaching the threshold when the other hypothesis is the true one. None if that
        hypothesis predicts statistics too extreme to compute.
    limiting_probability : float or None
        Where `probability` tends as n grows: for a prior over the effect, to about four decimals.
    distribution : SamplingDistribution
        That of log BF10 at `n`.

    Examples
    --------
    >>> import jeffreys as jf
    >>> plan = jf.sample_size(jf.TTest, 0.5, groups=2)
    >>> plan.n, round(plan.probability, 2)
    ((120, 120), 0.8)
    """

    n: int | tuple[int, ...]
    threshold: float
    target: float
    probability: float
    misleading: float
    misleading_under_rival: float | None
    limiting_probability: float | None
    distribution: SamplingDistribution
    _search: _Search

    def curve(self, n: Array | None = None) -> xr.Dataset:
        """`probability` and `misleading` over the size of the first group, by default up to twice `n`."""
        import xarray as xr

        search, log_bf = self._search, self._search.log_bf
        if n is None:
            found = np.ravel(self.n)[0]
            n = np.union1d(np.linspace(search.least, 2 * found, 100).round(), found)
        sizes = search.scenario.sizes(search.sizes(np.ravel(count(n, "n", search.least))))
        reached, misled = over_sizes(
            lambda batch: [batch.reaching(log_bf), batch.reaching(-log_bf)], search.scenario, sizes, None
        )
        attrs = search.scenario.described() | {"threshold": self.threshold, "target": self.target}
        variables = {"probability": ("n", reached), "misleading": ("n", misled)}
        return xr.Dataset(variables, {"n": sizes[0].astype(int)}, attrs)

    def description(self) -> Description:
        scenario, log_bf = self._search.scenario, self._search.log_bf
        goal, rival = goal_text(log_bf), "H0" if log_bf > 0 else "H1"
        facts = [
            Fact(f"Probability of {goal}", f"{probability_text(self.probability)} (target {self.target:g})"),
            Fact(f"Misleading evidence, {goal_text(-log_bf)}", probability_text(self.misleading)),
        ]
        if (rate := self.misleading_under_rival) is not None:
            facts.append(Fact(f"Misleading evidence if {rival} is true, {goal}", probability_text(rate)))
        notes = scenario.limit_notes()
        if self.limiting_probability is not None and self.limiting_probability < self.target:
            notes.append(
                f"Larger samples lose the target: the probability tends to {self.limiting_probability:.3g}."
            )
        elif scenario.sampling.discrete:
            notes.append("Counts are discrete, so a slightly larger n can fall just short of the target.")
        sizes = self._search.sizes(float(np.ravel(self.n)[0]))
        values = {
            name: value for name, value in vars(self).items() if name not in ("distribution", "_search")
        }
        return scenario.description("Sample size", sizes, facts, notes, **values)


class _Search:
    """The probability need not rise with n: counts make it saw-toothed, and a peri-null can turn it back."""

    def __init__(self, scenario: Scenario, log_bf: float, target: float, shares: tuple[float, ...]) -> None:
        self.scenario, self.log_bf, self.target, self._shares = scenario, log_bf, target, shares
        self.least = scenario.sampling.least
        #: The highest probability so far, and its n.
        self.best = 0.0, self.least

    def sizes(self, n: Array | float) -> Sizes:
        return tuple(
            np.maximum(np.ceil(share * n - 1e-9), self.scenario.sampling.least_each) for share in self._shares
        )

    def first(self, max_n: int, progressbar: bool | None) -> int | None:
        edges = [self.least, min(max_n, max(32, 2 * self.least))]
        while edges[-1] < max_n:
            edges.append(min(max_n, edges[-1] * _STAGE_GROWTH))
        for low, high in track(itertools.pairwise(edges), "Searching for n", len(edges) - 1, progressbar):
            if found := self._first_within(low, high):
                return found
        return None

    def _first_within(self, low: int, high: int) -> int | None:
        """Try a grid, and look inside each gap that might hide a size that meets the target."""
        sampling = self.scenario.sampling
        few = _STAGE_POINTS if sampling.dimensions > 1 and not sampling.discrete else 32
        n = (
            np.arange(low, high + 1.0)
            if high - low <= few
            else np.unique(np.geomspace(low, high, _STAGE_POINTS).round())
        )
        reached, jump = over_sizes(
            lambda batch: [batch.reaching(self.log_bf), batch.largest_jump(self.log_bf)],
            self.scenario,
            self.sizes(n),
        )
        self.best = max(self.best, (reached.max(), int(n[reached.argmax()])), key=lambda each: each[0])
        met = reached >= self.target - 1e-12
        # Between grid points, a smooth curve rises above both by less than its second difference.
        overshoot = np.pad(np.maximum(-np.diff(reached, 2), 0), 1, "edge") / 2 if len(n) > 2 else 0
        hopeful = met | (reached + jump + overshoot >= self.target)
        for index in range(len(n)):
            if met[index]:
                return int(n[index])
            gap = n[index : index + 2].astype(int).tolist()
            worth_a_look = gap[-1] > gap[0] + 1 and hopeful[index : index + 2].any()
            if worth_a_look and (found := self._first_within(*gap)):
                return found
        return None

    def limiting_probability(self) -> float | None:
        total = 0.0
        for weight, part in self.scenario.truth.parts:
            limits = self.scenario.limit(
                np.unique(part.quantile((np.arange(_PRIOR_POINTS) + 0.5) / _PRIOR_POINTS))
            )
            if limits is None or np.any(np.abs(limits - self.log_bf) < TIE):
                return None
            total += weight * np.mean(limits / self.log_bf > 1)
        return float(total)

    def refusal(self, max_n: int, limiting: float | None) -> OutOfReach:
        scenario, goal = self.scenario, goal_text(self.log_bf)
        searched = (
            f"no n up to {max_n} gives {goal} with probability {self.target:g} (the highest found is "
            f"{probability_text(self.best[0])}"
            + (f", at n = {self.best[1]})" if self.best[0] > 1e-9 else ")")
        )
        if limiting is None or limiting >= self.target:
            return OutOfReach(f"{searched}; raise max_n, or lower the threshold or the probability")
        limit = scenario.limit(scenario.fixed_effect)
        if limit is None:
            cause = f"the Bayes factor's limit passes the threshold with probability {limiting:.3g} only"
        else:
            cause = f"{goal[:4]} tends to its limit of {format_bayes_factor(np.sign(self.log_bf) * limit)}"
        if limit is not None and math.isinf(limit):
            fix = f"This effect favours the other side: for that, use threshold={math.exp(-self.log_bf):.4g}"
        else:
            fix = "Lower the target, narrow the peri-null, or use a PointNull or an IntervalNull"
        return OutOfReach(f"the target is out of reach: as n grows {cause}, and {searched}. {fix}")


@quiet_on_request
def sample_size(
    family: type,
    effect: Effect,
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    threshold: float = 10,
    probability: float = 0.8,
    groups: int | None = None,
    ratio: float = 1,
    max_n: int | None = None,
    test_value: float | None = None,
    progressbar: bool | None = None,
    **settings: Any,
) -> SampleSize:
    """The least n at which the Bayes factor reaches a threshold with a given probability.

    Parameters
    ----------
    threshold : float
        Above 1, the aim is BF10 ≥ threshold. Below 1 it is evidence for the null, BF10 ≤ threshold.
    probability : float
        The share of studies that must reach the threshold.
    groups : int, optional
        By default the fewest that the family can have; 2 for a t test of two samples. An `Anova`'s n is that of each.
    ratio : float
        The size of the second group over that of the first, rounded up to whole observations.
    max_n : int, optional
        The largest size of the first group to consider: by default ten million.
    progressbar : bool, optional
        By default, progress is shown if the work is slow.
    family, effect, alternative, null, test_value, **settings
        As for `sampling_distribution`.

    Returns
    -------
    SampleSize

    Raises
    ------
    OutOfReach
        A ValueError, if no n meets the target. It says whether the Bayes factor's limit is the cause.

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.sample_size(jf.TTest, 0.5, groups=2).n
    (120, 120)
    """
    scenario, groups = scenario_and_groups(
        family, effect, alternative, null, groups=groups, test_value=test_value, **settings
    )
    log_bf = log_threshold(threshold)
    target, ratio = single(probability, "probability"), single(ratio, "ratio")
    require(1e-6 <= target <= 1 - 1e-6, "probability must lie between 1e-6 and 1 − 1e-6, such as 0.8", target)
    require(1e-3 <= ratio <= 1e3, "ratio must lie between 0.001 and 1000", ratio)
    require(groups == 2 or ratio == 1, "ratio compares two groups: pass groups=2")
    search = _Search(scenario, log_bf, target, (1.0,) if groups == 1 else (1.0, ratio))
    limiting = search.limiting_probability()
    if max_n is None:
        hopeless = limiting is not None and limiting < target
        costly = scenario.sampling.discrete and scenario.fixed_effect is None
        max_n = _HOPELESS_MAX_N if hopeless and costly else DEFAULT_MAX_N
    largest = single_count(max_n, "max_n", search.least)
    require(largest * max(ratio, 1) <= MAX_N, f"max_n must keep each group within {MAX_N:g}")
    found = search.first(largest, progressbar)
    if found is None:
        raise search.refusal(largest, limiting)
    sizes = scenario.sizes(search.sizes(found))
    distribution = SamplingDistribution(scenario, sizes)
    try:
        rival = scenario.changed(effect=scenario.null if log_bf > 0 else scenario.alternative)
        under_rival = SamplingDistribution(rival, sizes).probability(threshold)
    except TooExtreme:
        under_rival = None
    return SampleSize(
        distribution.n,
        float(threshold),
        target,
        distribution.probability(threshold),
        distribution.probability(1 / threshold),
        under_rival,
        limiting,
        distribution,
        search,
    )
