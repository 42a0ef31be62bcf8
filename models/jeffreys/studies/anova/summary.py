"""A balanced one-way ANOVA known only by its F statistic."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Number, broadcast, count, finite, require
from jeffreys.core.study import Pieces
from jeffreys.data.labels import aligned
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show, worded
from jeffreys.hypotheses.g_priors import G, ZellnerSiow
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.distributions import Component
from jeffreys.studies.regression.summary import RegressionSummary
from jeffreys.studies.regression.zellner import GLikelihood, LinearModel

MAX_F = 1e24


class EffectPrior(ZellnerSiow):
    """The prior on a factor's effects, printed by the name that it has in an ANOVA."""

    words = "multivariate Cauchy priors with scale {scale}"

    def __str__(self) -> str:
        return f"multivariate Cauchy(scale={show(self.scale)})"


class AnovaSummary(RegressionSummary):
    """What `Anova.from_f` gives. In a balanced design the prior is Zellner's, with g times the size of a group."""

    batched = (*RegressionSummary.batched, "f", "per_group", "_unexplained")
    defaults = EffectPrior(0.5), Terms([])

    def __init__(self, f: ArrayLike, groups: ArrayLike, per_group: ArrayLike) -> None:
        self.labels, (f, groups, per_group) = aligned(f, groups, per_group)
        self.f, self.k = finite(f, "f"), count(groups, "groups", 2) - 1
        self.per_group = count(per_group, "per_group", 2)
        broadcast(*map(np.shape, (self.f, self.k, self.per_group)))
        require((self.f >= 0) & (self.f <= MAX_F), f"f must lie between 0 and {MAX_F:g}", self.f)
        self.n, self.parameters = count((self.k + 1) * self.per_group, "groups × per_group", 4), {"g": G}
        total = self.k * self.f + self.df
        self.r2, self._unexplained = self.k * self.f / total, self.df / total
        self._set_shape()

    @property
    def df(self) -> Number:
        """The residual degrees of freedom."""
        return self.n - self.k - 1

    def __str__(self) -> str:
        groups, size, k, df = (show(each, 13) for each in (self.k + 1, self.per_group, self.k, self.df))
        return f"One-way ANOVA of {groups} groups of {size}: F({k}, {df}) = {show(self.f)}"

    def _lacks(self, verb: str, reason: str = "") -> ValueError:
        return ValueError(
            f"an Anova given by its F has no {verb}: it needs the data, as in Anova(formula, data)"
        )

    def describe(self, hypothesis: Hypothesis) -> str:
        if isinstance(hypothesis, ZellnerSiow):
            return f"the groups differ, {EffectPrior(hypothesis.scale)}"
        return str(hypothesis)

    def in_words(self, hypothesis: Hypothesis) -> str:
        if isinstance(hypothesis, ZellnerSiow):
            return f"the groups differed, with {worded(EffectPrior(hypothesis.scale))} on their standardised effects"
        return "the groups had one mean"

    def bind(self, hypothesis: Hypothesis) -> Pieces[LinearModel]:
        if isinstance(hypothesis, Terms):
            return super().bind(hypothesis)
        if not isinstance(hypothesis, ZellnerSiow):
            raise ValueError(
                f"an Anova given by its F takes ZellnerSiow(scale), or Terms([]) for the null, not {hypothesis!r}"
            )
        fit = GLikelihood(self.n, self.k, self.r2, self._unexplained)
        return [(0.0, LinearModel(("groups",), hypothesis.piece(self.per_group), fit, 0.0))]

    def posterior(self, piece: LinearModel, parameter: str) -> Component:
        raise self._lacks("posterior")

    def best_point(self) -> Hypothesis:
        raise ValueError("an Anova has no oracle bound: for that over g, use Regression.from_r2")
