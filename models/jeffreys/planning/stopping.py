"""Sequential designs, which collect data until the evidence is strong, by simulation."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows, Seed, as_number, require
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.parallel import in_order
from jeffreys.planning.families import scenario_and_groups
from jeffreys.planning.scenario import Effect, Scenario, goal_text, single_count
from jeffreys.planning.simulation import Rule, simulate, simulate_copy
from jeffreys.progress import quiet_on_request, track

if TYPE_CHECKING:
    import xarray as xr

MAX_LENGTH, MAX_LOOKS, MAX_STUDIES, MAX_OBSERVATIONS = 1_000_000, 100_000, 10_000_000, 1e11
_MOST_AT_ONCE, _OBSERVATIONS_AT_ONCE = 2500, 10_000_000
_PATHS = 50


@dataclass(frozen=True, repr=False)
class SequentialDesign(Described):
    """Simulated studies that each stopped at a threshold or at the largest n.

    Attributes
    ----------
    n, log_bf10, effect, decision : array
        For each study: the size of each group when it stopped, its final evidence, its true effect, and
        1 if it stopped for H1, −1 for H0, or 0 if it was undecided.
    for_alternative, for_null, undecided : float
        The share of studies that ended each way.
    thresholds : (float, float)
        The lower and upper BF10.

    Examples
    --------
    >>> import jeffreys as jf
    >>> design = jf.sequential_design(jf.TTest, 0.5, max_n=100, simulations=1000, random_seed=1)
    >>> design.n.shape, design.thresholds
    ((1000,), (0.1, 10.0))
    """

    n: NDArray[np.int_]
    log_bf10: Array
    effect: Array
    decision: NDArray[np.int_]
    thresholds: tuple[float, float]
    _rule: Rule
    _paths: Array

    @property
    def scenario(self) -> Scenario:
        return self._rule.scenario

    @property
    def for_alternative(self) -> float:
        return float(np.mean(self.decision > 0))

    @property
    def for_null(self) -> float:
        return float(np.mean(self.decision < 0))

    @property
    def undecided(self) -> float:
        return float(np.mean(self.decision == 0))

    @property
    def misleading(self) -> float | None:
        """The error rate: the share that stopped against the hypothesis which endless data would favour.

        None if there is no such hypothesis, as when the true effect lies outside both.
        """
        limits = self.scenario.limit(self.effect)
        return None if limits is None else float(np.mean(self.decision * np.sign(limits) < 0))

    def standard_error(self, share: float) -> float:
        """The Monte Carlo error of a share of these studies. A share of 0 or 1 counts as one study off."""
        studies = len(self.n)
        return math.sqrt(max(share * (1 - share), 1 / studies) / studies)

    @property
    def paths(self) -> xr.DataArray:
        """log BF10 over ("study", "n") for the first 50 studies, and NaN once each has stopped."""
        import xarray as xr

        attrs = self.scenario.described() | {"groups": self._rule.groups}
        return xr.DataArray(self._paths, {"n": self._rule.looks}, ("study", "n"), "log_bf10", attrs)

    def description(self) -> Description:
        rule, looks = self._rule, self._rule.looks
        goals = " or ".join(goal_text(each) for each in (rule.upper, rule.lower) if math.isfinite(each))
        unit = self.scenario.sampling.unit + " in each group" * (rule.groups > 1)
        shares = {
            "Stopped for H1": self.for_alternative,
            "Stopped for H0": self.for_null,
            f"Undecided at n = {looks[-1]}": self.undecided,
            "Misleading evidence": self.misleading,
        }
        quantiles = np.quantile(self.n, [0.5, 0.8, 0.95], method="inverted_cdf")
        when = f"{goals or 'the end'}; {len(looks)} looks from n = {looks[0]} to {looks[-1]} {unit}"
        mean = f"mean {self.n.mean():.1f} ± {self.n.std() / len(self.n) ** 0.5:.1f}"
        facts = [
            Fact("Stop at", when, "\nStop at "),
            *(
                Fact(name, f"{p:.4f} ± {self.standard_error(p):.4f}")
                for name, p in shares.items()
                if p is not None
            ),
            Fact("n", "{}, median {}, 80% by {}, 95% by {}".format(mean, *quantiles)),
        ]
        values = dict(
            zip(("for_alternative", "for_null", "undecided", "misleading"), shares.values(), strict=True)
        )
        title = f"Sequential design, {len(self.n)} simulated studies"
        return self.scenario.description(title, None, facts, self.scenario.limit_notes(), **values)


@quiet_on_request
def sequential_design(
    family: type,
    effect: Effect,
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    max_n: int,
    threshold: float | tuple[float, float] = 10,
    min_n: int | None = None,
    step: int = 1,
    groups: int | None = None,
    simulations: int = 10_000,
    test_value: float | None = None,
    random_seed: Seed = None,
    executor: Executor | None = None,
    progressbar: bool | None = None,
    **settings: Any,
) -> SequentialDesign:
    """Simulate studies that collect data until the Bayes factor reaches a threshold, or n reaches `max_n`.

    Parameters
    ----------
    max_n, min_n, step : int
        The Bayes factor is computed at `min_n` (by default 10), after every `step` more, and at `max_n`.
        They count the observations in each group.
    threshold : float or (float, float)
        Stop when BF10 or BF01 reaches it. Or the lower and upper BF10, such as (1/6, 10), where 0 or
        infinity means never to stop on that side.
    groups : {1, 2}, optional
        By default the fewest that the family can have; 2 for a t test of two samples of equal size.
    simulations : int
        The number of studies.
    random_seed : int or Generator, optional
        The same seed gives the same studies, with any executor or none.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Runs batches of studies in parallel.
    progressbar : bool, optional
        By default, progress is shown if the work is slow.
    family, effect, alternative, null, test_value, **settings
        As for `sampling_distribution`.

    Returns
    -------
    SequentialDesign

    Examples
    --------
    >>> import jeffreys as jf
    >>> design = jf.sequential_design(jf.TTest, 0.5, max_n=100, simulations=1000, random_seed=1)
    >>> round(design.for_alternative, 1)
    1.0
    """
    scenario, groups = scenario_and_groups(
        family, effect, alternative, null, groups=groups, test_value=test_value, **settings
    )
    looks = _looks(min_n, max_n, step, scenario.sampling.least)
    studies = single_count(simulations, "simulations", 1)
    require(studies <= MAX_STUDIES, f"simulations must be at most {MAX_STUDIES}", studies)
    require(
        studies * looks[-1] <= MAX_OBSERVATIONS, f"simulations × max_n must be at most {MAX_OBSERVATIONS:g}"
    )
    lower, upper = _thresholds(threshold)
    rule = Rule(scenario, looks, groups, math.log(lower) if lower else -math.inf, math.log(upper))

    rng = np.random.default_rng(random_seed)
    effects = scenario.truth.sample(studies, rng)
    at_once = min(_MOST_AT_ONCE, max(_OBSERVATIONS_AT_ONCE // looks[-1], 250))
    jobs = [
        (effects[first : first + at_once], 0 if first else min(_PATHS, studies), rng.spawn(1)[0])
        for first in range(0, studies, at_once)
    ]
    task = partial(simulate, rule)
    if executor is not None:
        import cloudpickle  # type: ignore[import-untyped]

        # A Custom prior's compiled density can be neither shared by threads nor sent by plain pickle.
        task = partial(simulate_copy, cloudpickle.dumps(rule))
    results = track(in_order(executor, task, jobs), "Simulating studies", len(jobs), progressbar)
    n, log_bf10, paths = map(np.concatenate, zip(*results, strict=True))
    return SequentialDesign(
        n.astype(int), log_bf10, effects, rule.verdict(log_bf10), (lower, upper), rule, paths
    )


def _looks(min_n: int | None, max_n: int, step: int, least: int) -> Rows:
    last = single_count(max_n, "max_n", least)
    first = min(10, last) if min_n is None else single_count(min_n, "min_n", least)
    require(last <= MAX_LENGTH, f"max_n must be at most {MAX_LENGTH}", last)
    require(first <= last, "min_n must not exceed max_n", first)
    looks = np.append(np.arange(first, last, single_count(step, "step", 1)), last)
    require(
        len(looks) <= MAX_LOOKS, f"raise step: the number of looks must be at most {MAX_LOOKS}", len(looks)
    )
    return looks.astype(np.intp)


def _thresholds(threshold: float | tuple[float, float]) -> tuple[float, float]:
    given = as_number(threshold, "threshold")
    pair = (1 / given, given) if type(given) is float and given > 1 else np.ravel(given).tolist()
    require(
        len(pair) == 2 and 0 <= pair[0] < 1 < pair[1],
        f"threshold must be a number above 1, or a lower and an upper BF10 such as (1/6, 10), not {threshold!r}",
    )
    return pair[0], pair[1]
