"""The meta-analysis."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.core.averaged import AveragedStudy
from jeffreys.core.group_order import is_opposite
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis, show
from jeffreys.studies.meta import scales
from jeffreys.studies.meta.data import SLOPE_SD, Columns, Estimates, read
from jeffreys.studies.meta.likelihood import OneModel
from jeffreys.studies.meta.models import all_models, default_heterogeneity, tau_space
from jeffreys.studies.meta.scales import Effects, Scale

if TYPE_CHECKING:
    import xarray as xr

    from jeffreys.studies.meta.average import MetaAverage

type Direction = bool | Literal["positive", "negative"]

_MOST_MODERATORS_WITH_BIAS = 4


class MetaAnalysis(AveragedStudy):
    """A test of the mean effect μ of studies whose true effects are normal around it, with SD τ.

    Every verb averages over heterogeneity and over any models of bias and sets of moderators. `average` gives
    the evidence for each of these too. Rows with a missing value are dropped and counted.

    Parameters
    ----------
    estimates, errors : array_like
        Each study's estimate and its standard error, which is not its variance. They are analysed as given.
    scale : {"d", "z", "log_odds_ratio"}
        Sets the default priors. For d they are μ ~ Cauchy(0, 1/√2) and τ ~ InverseGamma(1, 0.15). The scales
        are halved for Fisher's z, and multiplied by π/√3 for log odds ratios.
    heterogeneity : hypothesis, optional
        The prior on τ. ``Point(0)`` is the fixed-effect model. By default it is half that and half the above.
    bias : bool or {"positive", "negative"}
        Average over RoBMA's models of publication bias, which favours estimates of this sign. True is "positive",
        and is refused if the significant estimates are mostly negative.
    moderators : frame or dict of columns, optional
        Numbers or labels, each in or out with probability 1/2. Standardised coefficients are Normal(0, 0.25) for d.
    labels : sequence, optional
        The studies' names, for tables and plots.
    clusters : sequence, optional
        The paper or lab of each estimate, as a third level. The clusters' share of τ² is uniform.

    Attributes
    ----------
    estimates, errors : arrays
        The complete rows.

    References
    ----------
    Gronau and others (2017); Bartoš, Maier, Wagenmakers, Doucouliagos and Stanley (2023).

    Examples
    --------
    >>> import jeffreys as jf
    >>> poses = jf.datasets.power_pose()
    >>> print(f"{jf.bayes_factor(jf.MetaAnalysis(poses.d, poses.se), jf.Cauchy().greater()).bf10:.3f}")
    33.136
    """

    def __init__(
        self,
        estimates: Any,
        errors: Any,
        *,
        scale: Scale = "d",
        heterogeneity: EffectHypothesis | None = None,
        bias: Direction = False,
        moderators: Any = None,
        labels: Any = None,
        clusters: Any = None,
    ) -> None:
        columns = read({"estimates": estimates, "errors": errors}, moderators, labels, clusters)
        values, errors = columns[:2]
        effects = Effects(values, errors, scales.normal_cutoffs(errors))
        self._start(columns, effects, scales.checked_scale(scale), heterogeneity=heterogeneity, bias=bias)

    def _start(
        self,
        columns: Columns,
        effects: Effects,
        scale: Scale,
        *,
        heterogeneity: Any = None,
        bias: Any = False,
    ) -> Self:
        self._given_heterogeneity = heterogeneity
        rows, self.dropped = columns.complete(effects, scale)
        return self._set_with_bias(rows, bias)

    def _set_with_bias(self, rows: Estimates, bias: Any) -> Self:
        if not isinstance(bias, (bool, np.bool_, str)) or bias not in (False, True, "positive", "negative"):
            raise ValueError(f'bias must be False, True, "positive" or "negative", not {bias!r}')
        self._given_bias, self.bias = bias, bias if isinstance(bias, str) else "positive" if bias else None
        self._set(rows)
        require(
            isinstance(bias, str) or not bias or rows.significant_side != "negative",
            "bias=True allows for selection of positive estimates, but these are significant mostly on the negative "
            'side: say which side authors hoped for, with bias="negative" or bias="positive"',
        )
        return self

    def _set(self, rows: Estimates) -> Self:
        rows.check()
        require(
            not self.bias or len(rows.moderators) <= _MOST_MODERATORS_WITH_BIAS,
            f"with bias, each set of moderators takes 24 sampled fits, so there may be {_MOST_MODERATORS_WITH_BIAS}",
            len(rows.moderators),
        )
        self.rows, self.scale, self.n = rows, rows.scale, float(len(rows))
        self.parameter, (self.estimates, self.errors, _) = scales.PARAMETERS[rows.scale], rows.effects
        given = self._given_heterogeneity
        self.heterogeneity = default_heterogeneity(rows.scale) if given is None else given
        models = all_models(rows, self.heterogeneity, self.bias)
        require(
            rows.cluster is None or any(model.has("heterogeneity") for model in models),
            "clusters share the studies' heterogeneity, and a fixed effect has none: leave out one or the other",
        )
        self._average([(model.log_prior, OneModel(rows, model)) for model in models])
        return self

    @classmethod
    def from_frame(
        cls,
        data: Any,
        estimate: str,
        error: str,
        *,
        moderators: str | Sequence[str] = (),
        labels: str | None = None,
        clusters: str | None = None,
        **options: Any,
    ) -> Self:
        """From a frame with a row for each estimate.

        Parameters
        ----------
        estimate, error, moderators, labels, clusters
            The names of columns. A moderator of numbers is taken as a factor if its column is categorical.
        **options
            `scale`, `heterogeneity` and `bias`.
        """
        from jeffreys.data.frames import as_frame
        from jeffreys.data.names import require_known

        frame, names = as_frame(data), [moderators] if isinstance(moderators, str) else list(moderators)
        require(len({estimate, error, *names}) == len(names) + 2, "one column cannot play two parts")
        for name in (estimate, error, *names, *filter(None, (labels, clusters))):
            require_known(name, frame.columns, "column")
        named: Any = {"labels": labels and frame[labels], "clusters": clusters and frame[clusters]}
        return cls(
            frame[estimate], frame[error], moderators=frame[names] if names else None, **named, **options
        )

    @classmethod
    def from_correlations(
        cls,
        r: Any,
        n: Any,
        *,
        scale: Scale = "z",
        moderators: Any = None,
        labels: Any = None,
        clusters: Any = None,
        **options: Any,
    ) -> Self:
        """From Pearson correlations `r` and their numbers of pairs `n`, converted to `scale`. The rest is as above."""
        columns = read({"r": r, "n": n}, moderators, labels, clusters)
        effects = scales.converted(scales.from_correlations(*columns[:2]), "z", scales.checked_scale(scale))
        return cls.__new__(cls)._start(columns, effects, scale, **options)

    @classmethod
    def from_studies(
        cls,
        studies: Iterable[Study[Any]] | Study[Any],
        *,
        scale: Scale | None = None,
        moderators: Any = None,
        labels: Any = None,
        clusters: Any = None,
        **options: Any,
    ) -> Self:
        """From t tests (as Hedges' g), correlations (as Fisher's z) or two proportions (as log odds ratios).

        Parameters
        ----------
        studies
            A list, or one study that holds arrays. One that has the groups of an earlier one in the opposite
            order is turned to match it.
        scale
            What to convert to. It is needed if the studies are of different kinds.
        moderators, labels, clusters, **options
            As for the constructor.
        """
        given: list[Any] = [studies] if isinstance(studies, Study) else list(studies)
        require(bool(given), "a meta-analysis needs at least two studies")
        found = [scales.of_study(each) for each in given]
        require(
            scale is not None or len({own for own, _ in found}) == 1,
            'the studies have different kinds of effect size: say which scale to convert to, such as scale="d"',
        )
        require(
            len({getattr(each, "n2", 0) is None for each in given}) == 1,
            "the effect size of a one-sample or paired test is not that of a comparison between people, so they "
            "cannot be averaged: put them on one scale yourself, and give estimates and errors",
        )
        scale, parts = scales.checked_scale(scale or found[0][0]), []
        groups = next((each.groups for each in given if each.groups), None)
        for each, (own, effects) in zip(given, found, strict=True):
            sign = -1 if is_opposite(groups, each.groups) else 1
            parts.append(scales.converted(effects._replace(values=sign * effects.values), own, scale))
        effects = Effects(*map(np.concatenate, zip(*parts, strict=True)))
        columns = read(
            {"studies": effects.values, "their errors": effects.errors}, moderators, labels, clusters
        )
        study = cls.__new__(cls)._start(columns, effects, scale, **options)
        study.groups = groups
        return study

    def to_scale(self, scale: Scale) -> Self:
        """The same studies converted to another scale, with that scale's default priors.

        Between d and z each study is taken as a t test of two equal groups. RoBMA analyses d in this way, on z.
        """
        require(
            self._given_heterogeneity is None or scale == self.scale,
            "a prior on τ belongs to one scale: convert first, and then use with_heterogeneity",
        )
        effects = scales.converted(self.rows.effects, self.scale, scales.checked_scale(scale))
        return copy(self)._set(replace(self.rows, effects=effects, scale=scale))

    def with_heterogeneity(self, heterogeneity: EffectHypothesis) -> Self:
        """The same studies under another prior on τ."""
        study = copy(self)
        study._given_heterogeneity = heterogeneity
        return study._set(self.rows)

    def with_bias(self, bias: Direction) -> Self:
        """The same studies, with another choice of `bias`."""
        return copy(self)._set_with_bias(self.rows, bias)

    def tau_robustness(
        self, alternative: Hypothesis | None = None, null: Hypothesis | None = None, **options: Any
    ) -> xr.DataArray:
        """log BF10 for the effect over the scale of the prior on τ, as `robustness` gives it for the prior on μ.

        Parameters
        ----------
        alternative, null
            As for `bayes_factor`.
        **options
            `scale`, the grid, and `method`, `random_seed` and `progressbar`.
        """
        from jeffreys.studies.meta.robustness import over_tau

        return over_tau(self, alternative, null, **options)

    def _counted(self) -> str:
        rows = self.rows
        counted = "studies" if rows.cluster is None else f"estimates in {rows.cluster.max() + 1:,} clusters"
        groups = f", {self.groups[0]} minus {self.groups[1]}" if self.groups else ""
        return f"{len(rows):,} {counted} ({scales.NAMES[self.scale]}{groups})"

    def _bias_words(self) -> str:
        if self.bias:
            return f"allowing for publication bias towards {self.bias} estimates"
        return "assuming no publication bias"

    def introduction(self) -> str:
        return f"We ran a Bayesian meta-analysis of {self._counted()}, {self._bias_words()}."

    @property
    def prior_note(self) -> str:  # type: ignore[override]
        rows, sd = self.rows, show(SLOPE_SD * scales.UNITS[self.scale], 3)
        tau = self.heterogeneity.in_words(tau_space(rows)).replace("cut to [0, ∞]", "restricted to τ > 0")
        parts = [f"The SD τ of the studies' true effects {tau}."]
        if rows.cluster is not None:
            parts.append("The clusters' share of τ² had a uniform prior.")
        if rows.moderators:
            parts.append(
                f"Each moderator ({', '.join(rows.moderators)}) was in with probability 0.5, with a normal prior of "
                f"standard deviation {sd} on its standardised coefficients."
            )
        if self.bias:
            parts.append(
                "Publication bias had probability 0.5, half for six selection models and half for PET and PEESE, "
                "with the priors of Bartoš and others (2023)."
            )
        return " ".join(parts)

    def __str__(self) -> str:
        rows, text = self.rows, f"Meta-analysis of {self._counted()}, with "
        text += self.heterogeneity.describe(tau_space(rows)).replace(" cut to [0, ∞]", ", τ > 0")
        if rows.moderators:
            sd = show(SLOPE_SD * scales.UNITS[self.scale])
            text += (
                f", averaged over moderation by {', '.join(rows.moderators)} (standardised, Normal(0, {sd}))"
            )
        return f"{text}, {self._bias_words()}"

    def observe(self, effect: Any) -> None:
        from jeffreys.studies.meta.model import observe

        variants: Any = self.variants()
        observe(self.rows, [each.form for _, each in variants], effect)

    def steps(self, sizes: Array | None) -> Steps:
        """The cumulative analysis, a row at a time."""
        wanted = np.arange(2, len(self.rows) + 1) if sizes is None else sizes[sizes <= self.n]
        return ((float(n), partial(self._first, int(n))) for n in wanted)

    def _first(self, count: int) -> Self:
        return copy(self)._set(self.rows.take(slice(count)))

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        """With further estimates and errors, a further study, or the studies of another meta-analysis."""
        rows, other = self.rows, given_study(data)
        if rows.moderators or rows.cluster is not None:
            raise self._lacks("pooled form", "analyse all the rows together, or follow them with sequential")
        if isinstance(other, MetaAnalysis):
            settings = [(each.scale, str(each.heterogeneity), each.bias) for each in (self, other)]
            require(
                settings[0] == settings[1] and not other.rows.moderators and other.rows.cluster is None,
                "only meta-analyses with one scale, one prior on τ and one model of bias can be pooled",
            )
            more = other.rows.effects
        elif other is not None:
            own, more = scales.of_study(other)
            more = scales.converted(more, own, self.scale)
        else:
            values, errors = _new_rows(*data, **named)
            more = Effects(values, errors, scales.normal_cutoffs(errors))
        if is_opposite(self.groups, getattr(other, "groups", None)):
            more = more._replace(values=-more.values)
        effects = Effects(*map(np.concatenate, zip(rows.effects, more, strict=True)))
        names = np.append(rows.names, [f"Study {row + 1}" for row in range(len(rows), len(effects.values))])
        return copy(self)._set_with_bias(replace(rows, effects=effects, names=names), self._given_bias)

    def own_average(self, prior: Any, model_prior: Any, always: Sequence[str], **route: Any) -> MetaAverage:
        from jeffreys.studies.meta.average import MetaAverage

        require(
            model_prior is None, "a meta-analysis takes no model_prior: each part is in with probability 1/2"
        )
        return MetaAverage(self, self.default_alternative() if prior is None else prior, always, **route)


def _new_rows(estimates: Any, errors: Any) -> tuple[Array, Array]:
    values, errors = read({"estimates": estimates, "errors": errors}, None, None, None)[:2]
    require(~np.isnan(values + errors), "new estimates and errors must not be missing")
    return values, errors
