"""The average over a meta-analysis's models."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jeffreys.arrays import require
from jeffreys.averaging.tables import formatted
from jeffreys.averaging.variants import VariantAverage
from jeffreys.comparison.posteriors import Posterior, averaged
from jeffreys.comparison.wording import dropped_note
from jeffreys.data.names import require_known
from jeffreys.description import Description, Table
from jeffreys.numerics.distributions import Component, Distribution, PointMass
from jeffreys.studies.meta import effects
from jeffreys.studies.meta.scales import NAMES, UNITS

_NEGLIGIBLE, _BEST_MODELS = -15.0, 5


class MetaAverage(VariantAverage):
    """What `average` gives for a `MetaAnalysis`: the posterior over its models, and of their parameters.

    Attributes
    ----------
    study : MetaAnalysis
    prior : Hypothesis
        That on μ, in the models that have an effect. The others, which are as likely, have μ = 0.
    method : {"quadrature", "bridge"}
        "bridge" if any model was sampled.
    parts : list of str
        What some models have and others lack: the rows of `inclusion`.
    reference : tuple of str
        The parts that were to be `always` in.
    n_models : int

    Examples
    --------
    >>> import jeffreys as jf
    >>> poses = jf.datasets.power_pose()
    >>> result = jf.average(jf.MetaAnalysis(poses.d, poses.se), jf.Cauchy().greater())
    >>> print(f"{result.inclusion().p_incl['effect']:.3f}")
    0.971
    """

    def _parts(self) -> list[str]:
        return ["heterogeneity", "bias", *self.study.rows.moderators]

    def _variant_has(self, variant: Any, part: str) -> bool:
        return bool(variant.form.has(part))

    def models(self, top: int | None = 10) -> pd.DataFrame:
        """The most probable models, with their parts, probabilities and log marginal likelihoods.

        `log_bf` is against the simplest model. By the bridge route, `quadrature` is the other route's
        `log_marginal`, and `gap` their difference in standard errors.

        Parameters
        ----------
        top : int or None
            How many to give. None gives every model.
        """
        forms = [each.evidence.study.form for each in self._models]
        columns = {
            "effect": self._has["effect"],
            "heterogeneity": self._has["heterogeneity"],
            "bias": [form.bias.name for form in forms],
            "moderators": [form.terms for form in forms],
        }
        return self._best(columns, top)

    def posterior(self, parameter: str = "effect", *, conditional: bool = False) -> Posterior:
        """The posterior of "effect" (μ), "tau" or a moderator's coefficient, averaged over models.

        Parameters
        ----------
        parameter : str
            A row of `summary`. A number's coefficient is per unit, and a level's is its difference from μ.
        conditional : bool
            Average over only the models that have the parameter. Otherwise the rest are a point mass at zero.
        """
        require_known(parameter, self._owners, "parameter")
        has = self._has[owner := self._owners[parameter]]
        require(has.any() or not conditional, f"no model of this study has {owner}")
        share = 1.0 if conditional else min(float(np.exp(self._log_probabilities[has]).sum()), 1.0)
        if owner == "effect":
            return self._effect(conditional=conditional)
        slab = (
            [] if not share else self._taus if owner == "heterogeneity" else [(1.0, self._slabs[parameter])]
        )
        parts = [(1 - share, PointMass(0.0)), *((share * weight, part) for weight, part in slab)]
        return Posterior(Distribution(parts), "τ" if owner == "heterogeneity" else parameter)

    @cached_property
    def _taus(self) -> list[tuple[float, Component]]:
        """The weighted parts of τ's posterior, given that it is above 0."""
        has = self._has["heterogeneity"]
        logs = self._log_probabilities - self._pooled(has)[1]
        sources = [(logs[at], self._models[at].evidence) for at in np.flatnonzero(has & (logs > _NEGLIGIBLE))]
        return averaged(sources, "tau", self._route, 0).parts

    @cached_property
    def _owners(self) -> dict[str, str]:
        named = {name: term for term, each in self.study.rows.moderators.items() for name in each.names}
        return {"effect": "effect", "tau": "heterogeneity"} | named

    @cached_property
    def _fits(self) -> list[effects.Fit]:
        return [
            effects.Fit(found.study, piece, total + share, found.fits[number] if found.fits else None)
            for total, (_, _, found) in zip(self._log_probabilities, self._models, strict=True)
            for number, ((_, piece), share) in enumerate(zip(found.pieces, found.log_shares, strict=True))
        ]

    @cached_property
    def _slabs(self) -> dict[str, Distribution]:
        slabs: dict[str, Distribution] = {}
        for term, moderator in self.study.rows.moderators.items():
            having = [fit for fit in self._fits if term in fit.study.form.terms]
            slabs |= zip(moderator.names, effects.coefficients(having, term), strict=True)
        return slabs

    def summary(self, level: float = 0.95, *, conditional: bool = False) -> pd.DataFrame:
        """The mean, SD and central interval of μ, τ and each coefficient.

        Parameters
        ----------
        level : float
            The probability within the interval.
        conditional : bool
            As for `posterior`.
        """
        names = [name for name, owner in self._owners.items() if self._has[owner].any()]
        found = [self.posterior(name, conditional=conditional) for name in names]
        return _estimates(found, level).set_axis(pd.Index(names, name="parameter"))

    def studies(self, level: float = 0.95) -> pd.DataFrame:
        """Each study's `estimate` and `error`, and the posterior of its true effect, averaged over models.

        Parameters
        ----------
        level : float
            The probability within the central interval.
        """
        table = _estimates(effects.true_effects(self._fits), level)
        table.insert(0, "estimate", self.study.estimates)
        table.insert(1, "error", self.study.errors)
        return table.set_axis(pd.Index(self.study.rows.names, name="study"))

    def predict(self) -> Posterior:
        """The true effect in a new study, averaged over models. It is in a new cluster, at the moderators' centre."""
        return Posterior(effects.new_effect(self._fits), "Effect in a new study")

    @property
    def notes(self) -> list[str]:
        """What a reader of the tables needs to be told."""
        data, direction, notes = self.study.rows, self.study.bias, []
        values, errors, _ = data.effects
        if direction and (other := data.significant_side) not in (direction, None):
            notes.append(
                f'The significant results are mostly {other}. If that was the hoped-for side, use bias="{other}".'
            )
        if np.median(np.hypot(values, errors)) > 4 * UNITS[data.scale]:
            notes.append(
                f"The estimates are very large for {NAMES[data.scale]}, which the default priors are for."
            )
        if data.moderators:
            notes.append(
                "The effect μ is at the mean of each numeric moderator, and midway between a factor's levels."
            )
        return notes + dropped_note(self.study.dropped)

    def _part_in_words(self, part: str) -> str:
        if part in self.study.rows.moderators:
            return f"moderation by {part}"
        return "publication bias" if part == "bias" else super()._part_in_words(part)

    def _further_estimates(self, supported: Sequence[str]) -> dict[str, Posterior]:
        names = {
            "τ" if name == "tau" else f"the coefficient of {name}": name
            for name, owner in self._owners.items()
            if owner != "effect" and self._has[owner].any() and (name == "tau" or owner in supported)
        }
        return {words: self.posterior(name, conditional=True) for words, name in names.items()}

    def description(self) -> Description:
        averages, given = self.summary(), self.summary(conditional=True)
        new = _estimates([self.predict()], 0.95).set_axis(["new study"])
        if self._is_cut:
            uncut = _estimates([self.posterior(conditional=True).uncut()], 0.95)
            given = pd.concat([uncut.set_axis(["effect, uncut prior"]), given])
        frames = {
            "Averaged over all models, with 95% central intervals": pd.concat([averages, new]),
            "Over the models that have each parameter": given,
            "Best models": self._written(self.models(_BEST_MODELS)),
        }
        values: dict[str, Any] = {
            "averaged": averages.to_dict("index"),
            "conditional": given.to_dict("index"),
        }
        tables = [Table(title, formatted(frame)) for title, frame in frames.items()]
        return self._described(tables, self.notes, values | {"prediction": new.iloc[0].to_dict()})

    def _written(self, models: pd.DataFrame) -> pd.DataFrame:
        words = {name: np.where(models[name], "yes", "no") for name in ("effect", "heterogeneity")}
        table = models.assign(
            **words, moderators=[" + ".join(each) or "none" for each in models["moderators"]]
        )
        unused = ["bias"] * (not self.study.bias) + ["moderators"] * (not self.study.rows.moderators)
        return table.drop(columns=["terms", "log_bf", *unused]).set_axis(models.index + 1)


def _estimates(distributions: Sequence[Any], level: float) -> pd.DataFrame:
    rows = [[each.mean(), each.sd(), *each.interval(level)] for each in distributions]
    return pd.DataFrame(rows, columns=["mean", "sd", "lower", "upper"])
