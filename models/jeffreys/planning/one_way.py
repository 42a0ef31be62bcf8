"""Planning the test of all the groups in a balanced one-way ANOVA, whose hypotheses are not about one effect."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from jeffreys.arrays import Array, Number, plain, require
from jeffreys.comparison.evidences import evidence
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.g_priors import ZellnerSiow
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.distributions import Distribution, PointMass
from jeffreys.planning.scenario import Scenario, TooExtreme, single, single_count
from jeffreys.planning.statistics import Sampling, Sizes
from jeffreys.studies.anova.summary import MAX_F, AnovaSummary

# Past this, SciPy's noncentral F density is slow and loses digits.
_MAX_NONCENTRALITY = 1e6
_MAX_GROUPS = 1000


class FSampling(Sampling):
    """log F. The true effect is Cohen's f: the SD of the groups' means, with divisor J, over σ."""

    least = 2

    def __init__(self, groups: int) -> None:
        self.groups, self.unit = groups, f"observations in each of {groups} groups"
        self.assumptions = f", over {groups} groups of n each"

    def study(self, statistic: Number, sizes: Sizes) -> AnovaSummary:
        return AnovaSummary(np.minimum(np.exp(statistic), MAX_F), self.groups, sizes[0])

    def log_baseline(self, study: AnovaSummary) -> Number:
        odds, a, b = study.k * study.f / study.df, study.k / 2, study.df / 2
        return plain(a * np.log(odds) - (a + b) * np.log1p(odds) - special.betaln(a, b))

    def bounds(self, sizes: Sizes) -> tuple[Number, Number]:
        return -80.0, math.log(MAX_F)

    def mode_and_scale(self, effect: Number, sizes: Sizes) -> tuple[Number, Number]:
        k, shift = self.groups - 1, self.groups * sizes[0] * effect**2
        variance = (2 * k + 4 * shift) / (k + shift) ** 2 + 2 / (self.groups * (sizes[0] - 1))
        return np.log1p(shift / k), variance**0.5


class OneWayScenario(Scenario):
    """The truth is a value of Cohen's f, or one of the hypotheses."""

    effect: Any
    alternative: Any
    null: Any

    def __init__(
        self,
        family: type,
        effect: Any,
        alternative: Hypothesis | None,
        null: Hypothesis | None,
        **settings: Any,
    ) -> None:
        self.family = family
        self._take_settings(settings, ["groups", "contrast"])
        require(bool(self.settings), "planning an Anova needs groups=3, say, or contrast=[1, -1, 0]")
        groups = single_count(self.settings["groups"], "groups", 2)
        require(groups <= _MAX_GROUPS, f"groups must be at most {_MAX_GROUPS}", groups)
        self.sampling = FSampling(groups)
        self._summary = self.sampling.study(0.0, (100.0,))
        self.alternative, self.null = alternative or self._summary.default_alternative(), Terms([])
        if not isinstance(self.alternative, ZellnerSiow) or not (null is None or _is_null(null)):
            raise ValueError(
                "a one-way ANOVA tests ZellnerSiow(scale) against no effect; for hypotheses about one effect, "
                "name it, as in contrast=[1, -1, 0]"
            )
        if isinstance(effect, ZellnerSiow):
            self.effect, self._f = effect, None
        else:
            require(
                _is_null(effect) or not isinstance(effect, Hypothesis),
                "the true effect of a one-way ANOVA is a number, Cohen's f, or a ZellnerSiow(scale) prior",
            )
            self.effect = self._f = 0.0 if _is_null(effect) else single(effect, "effect")
            require(
                self._f >= 0, "the true effect of a one-way ANOVA is Cohen's f, which is at least 0", self._f
            )
        for each in (self.alternative, self.effect):
            require(
                not np.ndim(getattr(each, "scale", 0)), "planning needs priors of single numbers, not arrays"
            )

    def log_density(self, statistic: Array, sizes: Sizes) -> tuple[Array, Array]:
        study = self.sampling.study(statistic, sizes)
        if not self._f:
            found = evidence(study, self.null if self._f == 0 else self.effect)
            rounding = 2e-15 * study.n * np.log(study.n)
            return np.asarray(found.log_ratio + self.sampling.log_baseline(study)), found.raw_error + rounding
        shift = study.n * self._f**2
        if np.max(shift) > _MAX_NONCENTRALITY:
            raise TooExtreme(
                f"groups × n × f² must be at most {_MAX_NONCENTRALITY:g}: choose a smaller n or f"
            )
        density = stats.ncf.pdf(study.f, study.k, study.df, shift) * study.f
        return np.log(np.maximum(density, 1e-300)), np.broadcast_to(1e-11 + 2e-15 * study.n, density.shape)

    @cached_property
    def truth(self) -> Distribution:
        """For limits, which depend only on whether there is an effect."""
        return Distribution([(1.0, PointMass(self.landmarks[-1]))])

    @cached_property
    def landmarks(self) -> list[float]:
        return [0.0, self.effect.scale, 1e12 * self.effect.scale] if self._f is None else [self._f]

    @cached_property
    def features(self) -> list[float]:
        return self.landmarks

    def limit(self, effect: Number | None) -> Any:
        return None if effect is None else plain(np.where(effect > 0, math.inf, -math.inf))

    def described(self, sizes: Sizes | None = None) -> dict[str, str]:
        describe = self._summary.describe
        truth = describe(self.effect) if self._f is None else f"Cohen's f = {show(self._f)}"
        return {
            "family": "Anova",
            "truth": truth + self.sampling.assumptions,
            "alternative": describe(self.alternative),
            "null": describe(self.null),
        }


def _is_null(hypothesis: object) -> bool:
    is_empty = isinstance(hypothesis, Terms) and not hypothesis.names and hypothesis.order is None
    return is_empty or isinstance(hypothesis, PointNull)
