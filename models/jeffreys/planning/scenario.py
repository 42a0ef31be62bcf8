"""A study that is yet to be run: its family, the true effect, and the two hypotheses."""

from __future__ import annotations

import math
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number, count, finite, one, require
from jeffreys.comparison.bayes_factors import with_defaults
from jeffreys.comparison.evidences import evidence
from jeffreys.comparison.wording import format_bayes_factor
from jeffreys.data.names import require_known
from jeffreys.description import Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis, Point, effect_hypothesis, show
from jeffreys.hypotheses.large_sample import NoLimit, limit_in
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior, SampledPrior
from jeffreys.numerics.distributions import Distribution, PointMass
from jeffreys.planning.statistics import Sampling, Sizes

type Effect = float | EffectHypothesis

MAX_N = 1e10
#: A log Bayes factor this near a threshold is on it, but for rounding. Counts often are.
TIE = 1e-9


class TooExtreme(ValueError):
    """The statistic's distribution lies beyond what can be computed."""


class Scenario:
    """The arguments that the planning verbs share, checked."""

    def __init__(
        self,
        family: type,
        effect: Effect,
        alternative: Hypothesis | None,
        null: Hypothesis | None,
        **settings: Any,
    ) -> None:
        if not isinstance(family, type) or family not in Sampling.families:
            known = ", ".join(each.__name__ for each in Sampling.families)
            given = getattr(family, "__name__", repr(family))
            raise ValueError(f"planning needs one of the classes {known}, without data, not {given}")
        self.family, kind = family, Sampling.families[family]
        self._take_settings(settings, list(signature(kind).parameters))
        self.sampling = kind(**self.settings)
        self._example = self.sampling.study(0.0, (100.0 + self.sampling.least,) * self.sampling.least_groups)
        self.space = self._example.space
        pair = with_defaults(self._example, alternative, null)
        self.alternative, self.null = (effect_hypothesis(each, "planning") for each in pair)
        truth = effect if isinstance(effect, EffectHypothesis) else Point(single(effect, "effect"))
        self.effect = self.sampling.possible(truth)
        for hypothesis in (self.effect, self.alternative, self.null):
            for _, piece in self._example.bind(hypothesis):
                require(not piece.shape, "planning needs priors of single numbers, not arrays")
                require(
                    not isinstance(piece, SampledPrior),
                    "planning needs a prior density, which a Custom prior of several variables lacks",
                )

    def _take_settings(self, settings: dict[str, Any], known: list[str]) -> None:
        self.settings = {name: each for name, each in settings.items() if each is not None}
        for name in self.settings:
            require_known(name, known, f"{self.family.__name__} setting")

    def changed(self, *, effect: Effect | None = None, null: Hypothesis | None = None) -> Scenario:
        effect = self.effect if effect is None else effect
        return type(self)(self.family, effect, self.alternative, null or self.null, **self.settings)

    def sizes(self, n: Any) -> Sizes:
        """Each group's size, from a number or a tuple of them."""
        groups = n if isinstance(n, tuple) else (n,)
        require(
            len(groups) == 1 or self.sampling.most_groups > 1,
            f"the number of groups with sizes of their own is 1: give one n, the {self.sampling.unit}",
        )
        self.groups(len(groups))
        sizes = tuple(
            count(each, "n", self.sampling.least if len(groups) == 1 else self.sampling.least_each)
            for each in groups
        )
        for size in sizes:
            require(size <= MAX_N, f"n must be at most {MAX_N:g}", size)
        self.sampling.study(0.0, sizes)  # The family checks the groups together.
        return sizes

    def single_sizes(self, n: Any) -> Sizes:
        groups = tuple(n) if isinstance(n, (tuple, list)) or np.ndim(n) else (n,)
        require(
            len(groups) <= 2 and not any(np.ndim(each) for each in groups),
            "n must be one number, or (n1, n2) for two groups; for many sizes use planning.evidence_curves",
        )
        return self.sizes(groups)

    def groups(self, groups: int | None) -> int:
        """The number of groups: by default the fewest that the family can have."""
        allowed = range(self.sampling.least_groups, self.sampling.most_groups + 1)
        if groups is not None and groups not in allowed:
            listed, hint = " or ".join(map(str, allowed)), "; give n as (n1, n2)" * (groups == 1)
            raise ValueError(
                f"the number of groups in a {self.family.__name__} is {listed}, not {groups}{hint}"
            )
        return int(groups or allowed[0])

    def log_bf(self, statistic: Array, sizes: Sizes) -> tuple[Array, Array]:
        """log BF10 at these statistics, and its numerical error."""
        return self.sampling.log_bf(statistic, sizes, self.alternative, self.null)

    def log_density(self, statistic: Array, sizes: Sizes) -> tuple[Array, Array]:
        """The statistic's log density under the true effect (a marginal likelihood), and its error."""
        study = self.sampling.known(statistic, sizes)
        result = evidence(study, self.effect)
        return np.asarray(result.log_ratio + self.sampling.log_baseline(study)), np.asarray(result.raw_error)

    def _distribution(self, hypothesis: EffectHypothesis) -> Distribution:
        return Distribution(
            [
                (
                    math.exp(log_weight),
                    PointMass(float(p.value)) if isinstance(p, PointPrior) else p.distribution(),
                )
                for log_weight, p in self._example.bind(hypothesis)
                if isinstance(p, (PointPrior, DensityPrior))
            ]
        )

    @cached_property
    def truth(self) -> Distribution:
        """The distribution of the true effect."""
        return self._distribution(self.effect)

    @cached_property
    def landmarks(self) -> list[float]:
        """The middle and the far ends of each piece of the true effect's distribution."""
        return _landmarks(self.truth)

    @cached_property
    def features(self) -> list[float]:
        """The landmarks, and among them those of the hypotheses, where log BF10 may have a narrow spike."""
        if self.fixed_effect is not None:
            return self.landmarks
        others = [at for each in (self.alternative, self.null) for at in _landmarks(self._distribution(each))]
        return np.union1d(self.landmarks, np.clip(others, self.landmarks[0], self.landmarks[-1])).tolist()

    @property
    def fixed_effect(self) -> float | None:
        """The true effect, unless it is uncertain."""
        return self.landmarks[0] if len(self.landmarks) == 1 else None

    def limit(self, effect: Number | None) -> Any:
        """The limit of log BF10 at this effect, or at each of these, if Theorem 1 gives it."""
        try:
            return None if effect is None else limit_in(self.space, effect, self.alternative, self.null)
        except NoLimit:
            return None

    def described(self, sizes: Sizes | None = None) -> dict[str, str]:
        """The family, the truth and the hypotheses in words, at one sample size or at any."""

        def describe(hypothesis: EffectHypothesis) -> str:
            if sizes is not None:
                return str(self.sampling.study(0.0, sizes).describe(hypothesis))
            texts = {hypothesis.describe(self.space._replace(n=n)) for n in (10.0, 20.0)}
            return texts.pop() if len(texts) == 1 else str(hypothesis)

        hypotheses = {"truth": self.effect, "alternative": self.alternative, "null": self.null}
        texts = {"family": self.family.__name__} | {key: describe(each) for key, each in hypotheses.items()}
        return texts | {"truth": texts["truth"] + self.sampling.assumptions}

    def description(
        self, title: str, sizes: Sizes | None, facts: list[Fact], notes: list[str], **values: Any
    ) -> Description:
        """A result's own facts, notes and numbers, under a statement of the scenario."""
        texts = self.described(sizes)
        heading = f"{title}: {texts['family']}"
        if sizes:
            heading += f", n = {' and '.join(show(n, 13) for n in sizes)} {self.sampling.unit}"
        stated = [
            Fact("True effect", texts["truth"]),
            Fact("H1", texts["alternative"]),
            Fact("H0", texts["null"]),
        ]
        return Description([heading], stated + facts, notes, values=texts | values)

    def limit_notes(self) -> list[str]:
        limit = self.limit(self.fixed_effect)
        if limit is None or math.isinf(limit):
            return []
        return [f"As n grows, BF10 tends to {format_bayes_factor(limit)}; that is no bound at small n."]


def _landmarks(distribution: Distribution) -> list[float]:
    levels = np.array([1e-12, 0.5, 1 - 1e-12])
    return sorted({float(value) for _, part in distribution.parts for value in part.quantile(levels)})


def single(value: object, name: str) -> float:
    return one(finite(value, name), name)


def single_count(value: object, name: str, least: int) -> int:
    return int(count(single(value, name), name, least))


def log_threshold(threshold: float) -> float:
    value = single(threshold, "threshold")
    require(
        value > 0 and value != 1,
        "threshold is a BF10: above 1 for evidence for H1, such as 10, or below 1 for H0, such as 1/10",
        value,
    )
    return math.log(value)


def goal_text(log_bf: float) -> str:
    return f"{'BF10' if log_bf > 0 else 'BF01'} ≥ {math.exp(abs(log_bf)):.4g}"


def probability_text(probability: float) -> str:
    """To the digits that the integration supports, and never rounded up to certainty."""
    if min(probability, 1 - probability) < 1e-9:
        return "below 1e-9" if probability < 0.5 else "above 1 − 1e-9"
    return f"{probability:.4g}" if probability < 0.9999 else f"1 − {1 - probability:.1e}"


def whole(sizes: Sizes) -> int | tuple[int, ...]:
    """Sizes in the form that the argument `n` takes."""
    return int(sizes[0]) if len(sizes) == 1 else tuple(map(int, sizes))
