"""The test of a difference between two proportions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from jeffreys.arrays import Array, Number, count, log_gamma, one, require, within
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.group_order import is_opposite
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.data.labels import aligned
from jeffreys.data.raw import OUTCOMES, Counts
from jeffreys.hypotheses.effects import show, worded
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, Piece, PointPrior
from jeffreys.hypotheses.priors import Normal
from jeffreys.numerics.distributions import Component
from jeffreys.studies.binomial import Binomial
from jeffreys.studies.proportions.derived import DERIVED, derived_posterior
from jeffreys.studies.proportions.kernel import Kernel, half_gap

type Measure = Literal["log_odds_ratio", "risk_difference"]

LOG_ODDS_RATIO = Parameter("ψ", "log odds ratio", default=Normal(0, 1))
# About the SD of the difference that the default prior on the log odds ratio implies.
RISK_DIFFERENCE = Parameter("Δ", "risk difference", lower=-1, upper=1, default=Normal(0, 0.2))
_MEASURES = {"log_odds_ratio": LOG_ODDS_RATIO, "risk_difference": RISK_DIFFERENCE}


class TwoProportions(EffectStudy):
    """A test of the first group's chance of success against the second's.

    The mean β of the groups' log odds has a normal prior, whatever the effect. `posterior` also gives the
    parameters "risk_ratio", "risk_difference", "log_odds_ratio", "proportion1" and "proportion2".

    Parameters
    ----------
    successes1, trials1, successes2, trials2 : int or array
        Arrays broadcast, and each element is a study.
    measure : {"log_odds_ratio", "risk_difference"}
        The effect, first minus second. The default priors are Normal(0, 1) and Normal(0, 0.2).
    log_odds_sd : float
        The SD of the prior on β, which is centred at 0. Widen it for outcomes that are rare.

    References
    ----------
    Kass and Vaidyanathan (1992); Gronau, Raj and Wagenmakers (2021), whose effect is second minus first.

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.bayes_factor(jf.TwoProportions(9, 20, 3, 20)).bf10:.2f}")
    2.49
    """

    batched = ("_kernel", "n", "_log_split")
    # What each trial adds to the four counts, as (count, trial).
    _trials: Array | None = None
    # What makes the probability of pooled counts that of their two parts.
    _log_split: Number = 0.0

    def __init__(
        self,
        successes1: Number,
        trials1: Number,
        successes2: Number,
        trials2: Number,
        *,
        measure: Measure = "log_odds_ratio",
        log_odds_sd: float = 1.0,
    ) -> None:
        if not isinstance(measure, str) or measure not in _MEASURES:
            raise ValueError(f'measure must be "log_odds_ratio" or "risk_difference", not {measure!r}')
        sd = one(within(log_odds_sd, "log_odds_sd", 0.01, 100), "log_odds_sd")
        self.measure, self.parameter, self.log_odds_sd = measure, _MEASURES[measure], sd
        self.prior_note = (
            f"Under every hypothesis, the mean of the groups' log odds had {worded(Normal(0, sd))}."
        )
        self.labels, given = aligned(successes1, trials1, successes2, trials2)
        counts = []
        for group, (successes, trials) in enumerate([given[:2], given[2:]], 1):
            successes, trials = count(successes, f"successes{group}", 0), count(trials, f"trials{group}", 1)
            require(successes <= trials, f"successes{group} must not exceed trials{group}", successes)
            counts += [successes, trials - successes]
        self.is_difference = measure == "risk_difference"
        self._kernel = Kernel(tuple(counts), sd**-2, is_difference=self.is_difference)
        a, b, c, d = counts
        # Where the groups do not overlap, no log odds ratio is too large.
        self.n, self.levels_off = sum(counts), not self.is_difference and bool(np.any((a + d) * (b + c) == 0))
        self._set_shape()
        self.raw = None if self.shape else Counts([[a, b], [c, d]], ["First group", "Second group"], OUTCOMES)

    @classmethod
    def from_frame(
        cls,
        data: Any,
        value: str,
        group: str,
        *,
        order: Sequence[Any] | None = None,
        counts: str | None = None,
        **options: Any,
    ) -> Self:
        """From a frame with one row for each trial, in the order collected, as `sequential` needs.

        Parameters
        ----------
        value, group : str
            The columns that hold the outcomes (1 or True for a success) and their two labels.
        order : sequence of two labels, optional
            The first and the second group. By default the order of the categories, or else sorted.
        counts : str, optional
            A column that says how many trials each row stands for.
        **options
            `measure` and `log_odds_sd`.
        """
        from jeffreys.data.groups import chosen_rows, two_groups
        from jeffreys.data.tables import row_counts

        values, codes, labels = two_groups(
            frame := chosen_rows(data, group, order), str(value), str(group), order
        )
        require(np.isin(values, (0, 1)) | np.isnan(values), f"column {value!r} must hold 0 or 1", values)
        weights = row_counts(frame, [str(value), str(group)], counts)
        complete = (codes >= 0) & ~np.isnan(values + weights)
        won, second = values[complete], codes[complete]
        parts = np.array([won * (1 - second), 1 - second, won * second, second])
        study = cls(*(parts @ weights[complete]), **options)
        study.groups, study.dropped = labels, int((~complete).sum())
        study.raw = Counts(
            np.array(study._kernel.counts).reshape(2, 2), labels, OUTCOMES, (str(group), str(value))
        )
        study._trials = parts if counts is None else None
        return study

    @property
    def counts(self) -> tuple[Number, Number, Number, Number]:
        """The successes and trials of the first group, and then of the second."""
        a, b, c, d = self._kernel.counts
        return a, a + b, c, c + d

    def __str__(self) -> str:
        groups = f", {self.groups[0]} minus {self.groups[1]}" if self.groups else ""
        counts = "{} of {} against {} of {}".format(*(show(each, 13) for each in self.counts))
        prior = f"mean log odds ~ Normal(0, {show(self.log_odds_sd)})"
        return f"Test of two proportions, by their {self.parameter.name}{groups}: {counts}; {prior}"

    def observe(self, effect: Any) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from jeffreys.modelling.variables import notes, standardise

        kernel, counts = self._kernel, np.array(self.counts, dtype=np.int64)
        coordinate = 2 * pt.arctanh(effect) if kernel.is_difference else effect
        mean = pm.Normal("mean_log_odds", 0, np.float64(self.log_odds_sd))
        (first, _), (second, _) = kernel.arms()
        rough_half = np.float64(first - second) / 2 if kernel.is_difference else effect / 2
        standardise(mean, *kernel.rough_mean(rough_half))
        half = half_gap(coordinate, mean, is_difference=kernel.is_difference, xp=pt)
        for name, (_, function) in DERIVED.items():
            pm.Deterministic(name, function(mean + half, mean - half, pt))
        pm.Binomial(
            "successes", counts[1::2], logit_p=pt.stack([mean + half, mean - half]), observed=counts[::2]
        )
        notes().log_constant += float(self._log_split)

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        """The log probability of the counts at each group's best chance."""
        return Binomial(*self.counts[:2]).baseline + Binomial(*self.counts[2:]).baseline + self._log_split

    def log_ratio(self, coordinate: Number) -> Number:
        return self._kernel.log_integral(coordinate) - math.log(self.log_odds_sd * math.sqrt(math.tau))

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._kernel.mode_and_scale()

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        effect = super().posterior(piece, "effect")
        if effect is None or parameter in ("effect", self.measure):
            return effect
        if parameter not in DERIVED or not isinstance(piece, PointPrior | DensityPrior):
            return None
        point = self.parameter.coordinate(piece.value) if isinstance(piece, PointPrior) else None
        return derived_posterior(self, self._kernel, piece, point, parameter)

    def steps(self, sizes: Array | None) -> Steps:
        if self._trials is None:
            raise self._lacks(
                "sequential analysis", "give the trials in order, with TwoProportions.from_frame"
            )
        counts = np.cumsum(self._trials, axis=1)
        usable = (counts[1] > 0) & (counts[3] > 0)
        if sizes is not None:
            usable &= np.isin(counts[1] + counts[3], sizes)
        study = self.with_counts(*counts[:, usable])
        return iter([(study.n, lambda: study)])

    def with_counts(self, *counts: Number, **named: Number) -> TwoProportions:
        """The same model of other counts."""
        study = TwoProportions(*counts, **named, measure=self.measure, log_odds_sd=self.log_odds_sd)
        study.groups = self.groups
        return study

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        other = given_study(data) or self.with_counts(*data, **named)
        settings = self.measure, self.log_odds_sd
        if not isinstance(other, TwoProportions) or (other.measure, other.log_odds_sd) != settings:
            raise ValueError("two proportions can be pooled only with others of the same measure and prior")
        more = other.counts[2:] + other.counts[:2] if is_opposite(self.groups, other.groups) else other.counts
        both = self.with_counts(*(own + further for own, further in zip(self.counts, more, strict=True)))
        both._log_split = self._log_orders() + other._log_orders() - both._log_orders()
        return both

    def _log_orders(self) -> Number:
        """The log number of sequences of trials that give these counts."""
        trials = sum(log_gamma(each + 1) for each in self.counts[1::2])
        return trials - sum(log_gamma(each + 1) for each in self._kernel.counts) + self._log_split
