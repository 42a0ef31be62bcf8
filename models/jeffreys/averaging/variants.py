"""The average over a study's variants, each with and without the effect."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jeffreys.arrays import Seed, count, require
from jeffreys.averaging.paragraph import (
    MOST_ESTIMATES,
    estimates_sentence,
    inclusion_sentences,
    robustness_sentence,
)
from jeffreys.averaging.tables import formatted
from jeffreys.comparison.evidences import Evidence, Method, weigh_variants
from jeffreys.comparison.posteriors import Posterior, averaged
from jeffreys.comparison.wording import conclusion, format_bayes_factor
from jeffreys.data.names import require_known
from jeffreys.data.raw import listed
from jeffreys.description import Described, Description, Fact, Table
from jeffreys.hypotheses.base import Hypothesis

_WORST_ERROR = 0.05
# Built once, as an index of strings takes a tenth as long as a small average does.
_INCLUSION = pd.Index(["prior_incl", "p_incl", "log_bf_incl", "error"])


class _Model(NamedTuple):
    log_prior: float
    has_effect: bool
    evidence: Any


class VariantAverage(Described):
    """What `average` gives for an `AveragedStudy`. A *part* is something that a model may have or lack."""

    # These and the next three are what the plots and reports ask of any average.
    reliable, has_interactions = True, False

    @property
    def reference(self) -> tuple[str, ...]:
        return self.always

    @property
    def n_models(self) -> int:
        return len(self._models)

    @property
    def is_exact(self) -> bool:
        return self.method == "quadrature"

    @abstractmethod
    def models(self, top: int | None = 10) -> pd.DataFrame:
        """The `top` most probable models."""

    @abstractmethod
    def _parts(self) -> list[str]:
        """All but the effect."""

    @abstractmethod
    def _variant_has(self, variant: Any, part: str) -> bool: ...

    def __init__(
        self,
        study: Any,
        prior: Hypothesis,
        always: Sequence[str],
        *,
        method: Method,
        random_seed: Seed,
        progressbar: bool | None,
    ) -> None:
        self.study, self.prior, self.always = study, prior, tuple(always)
        parts = ["effect", *self._parts()]
        variants = study.variants()
        for part in self.always:
            require_known(part, parts, "part")
            variants = [
                (weight, each)
                for weight, each in variants
                if part == "effect" or self._variant_has(each, part)
            ]
            require(bool(variants), f"no model of this study has {part}, so it cannot always be in")
        self._whole = study.with_variants(variants)
        hypotheses = [prior] if "effect" in self.always else [study.default_null(), prior]
        self._sides = [Evidence(self._whole, each, study.bind(each)) for each in hypotheses]
        require(
            not any(piece.shape for _, piece in self._sides[-1].pieces),
            "average takes one prior on the effect; to vary it, use robustness",
        )
        weigh_variants(self._whole.variants(), self._sides, method, random_seed, progressbar)
        self.method, self._route = self._sides[-1].method, method
        self._models = [
            _Model(weight - math.log(len(hypotheses)), side is self._sides[-1], each)
            for side in self._sides
            for weight, each in side.variants
        ]
        self._log_priors, self._log_marginals, self._errors = np.array(
            [(each.log_prior, each.evidence.log_ratio, each.evidence.raw_error) for each in self._models]
        ).T
        log_joint = self._log_priors + self._log_marginals
        self._log_probabilities = log_joint - np.logaddexp.reduce(log_joint)
        self._has = {"effect": np.array([each.has_effect for each in self._models])} | {
            part: np.array([self._variant_has(each.evidence.study, part) for each in self._models])
            for part in parts[1:]
        }
        self.parts = [part for part, has in self._has.items() if has.any() and not has.all()]

    def _pooled(self, chosen: Any) -> tuple[float, float, float]:
        """The log prior and posterior probability of some models, and the error of the second."""
        logs = self._log_probabilities[chosen]
        total = np.logaddexp.reduce(logs)
        error = np.logaddexp.reduce(logs - total + self._errors[chosen])
        return np.logaddexp.reduce(self._log_priors[chosen]), total, max(error, self._errors[chosen].min())

    def inclusion(self) -> pd.DataFrame:
        """For the effect and each other part: prior_incl, p_incl, log_bf_incl and its error.

        A part that every model has, or that none has, has no row.
        """
        rows = []
        for part in self.parts:
            (prior, posterior, error), out = self._pooled(self._has[part]), self._pooled(~self._has[part])
            log_bf, error = posterior - out[1] - prior + out[0], math.hypot(error, out[2])
            require(
                error < _WORST_ERROR + 1e-4 * abs(log_bf),
                f'the evidence on {part} could not be integrated: use method="bridge"',
            )
            rows.append([math.exp(prior), min(math.exp(posterior), 1), log_bf, error])
        return pd.DataFrame(np.reshape(rows, (-1, 4)), pd.Index(self.parts, name="term"), _INCLUSION.view())

    def term_evidence(self) -> pd.DataFrame:
        """For each part, its `log_bf_incl` and the `error` of that."""
        return self.inclusion()[["log_bf_incl", "error"]]

    def _best(self, described: dict[str, Any], top: int | None) -> pd.DataFrame:
        """The most probable models, with these columns first."""
        terms = [tuple(part for part in self._has if self._has[part][at]) for at in range(self.n_models)]
        columns = {
            "terms": terms,
            **described,
            "prior": np.exp(self._log_priors),
            "probability": np.exp(self._log_probabilities),
            "log_bf": self._log_marginals - self._log_marginals[0],
            "log_marginal": self._log_marginals,
            "error": self._errors,
        }
        if any(each.evidence.check for each in self._models):
            for name in ("quadrature", "gap"):
                columns[name] = np.array([getattr(each.evidence, name) for each in self._models], float)
        best = np.argsort(-self._log_probabilities, kind="stable")[: top and int(count(top, "top", 1))]
        return pd.DataFrame(columns).iloc[best].reset_index(drop=True)

    def _effect(self, *, conditional: bool) -> Posterior:
        has = self._has["effect"]
        log_shares = [self._pooled(has == is_in)[1] for is_in in np.unique(has)]
        sources = [(0.0, self._sides[-1])] if conditional else list(zip(log_shares, self._sides, strict=True))
        return averaged(sources, "effect", self._route, 0)

    @property
    def _is_cut(self) -> bool:
        return self.prior.uncut(self.study.default_alternative()) is not self.prior

    def _described(
        self, tables: Sequence[Table], notes: Sequence[str], values: Mapping[str, Any] = {}
    ) -> Description:
        """The facts and the table of inclusion that every such average has, and then these."""
        inclusion, prior = self.inclusion(), self.study.describe(self.prior)
        factors = inclusion.drop(columns="log_bf_incl")
        factors.insert(2, "BF_incl", inclusion["log_bf_incl"].map(format_bayes_factor))
        always = f", all with {', '.join(self.always)}" * bool(self.always)
        facts = [
            Fact("Study", str(self.study), ""),
            Fact(
                "Models",
                f"{self.n_models:,} model{'s' * (self.n_models > 1)}{always}, by {self.method}",
                "\n",
            ),
            Fact("Prior on the effect", prior),
        ]
        shared: dict[str, Any] = {
            "inclusion": inclusion.to_dict("index"),
            "models": self.models().to_dict("records"),
        }
        shared |= {"n_models": self.n_models, "method": self.method, "study": str(self.study), "prior": prior}
        tables = [Table("Inclusion", formatted(factors))] * bool(self.parts) + [*tables]
        return Description((), facts, notes, tables, self._paragraph({}), {**shared, **values})

    def _part_in_words(self, part: str) -> str:
        return "an effect" if part == "effect" else part

    def _further_estimates(self, supported: Sequence[str]) -> dict[str, Posterior]:
        """What a paper should estimate beside the effect, by its name in words, given the parts that are supported."""
        return {}

    def sentence(self) -> str:
        """A paragraph for a paper: the design, the priors, the evidence for each part, and estimates.

        It also says which conclusions hold with the scale of the effect's prior halved and doubled, if every model was
        weighed by quadrature. The printed result leads with the rest, as that takes two more averages.
        """
        own, rescaled = self.prior.settings(self.study.default_alternative()).get("scale"), {}
        if own and self.is_exact:
            with suppress(ValueError):  # At another scale, a model may have no integral.
                rescaled = {scale: self._at_scale(scale) for scale in (float(own) / 2, float(own) * 2)}
        return self._paragraph(rescaled)

    def _at_scale(self, scale: float) -> pd.Series[float]:
        again = self.study.own_average(
            self.prior.varied(scale=scale),
            None,
            self.always,
            method="quadrature",
            random_seed=0,
            progressbar=False,
        )
        logs: pd.Series[float] = again.inclusion()["log_bf_incl"].rename(self._part_in_words)
        return logs

    def _paragraph(self, rescaled: Mapping[float, pd.Series[float]]) -> str:
        study, evidence, is_tested = self.study, self.term_evidence(), "effect" not in self.always
        supported = [*self.always, *evidence.index[conclusion(evidence["log_bf_incl"].to_numpy()) > 0]]
        evidence = evidence.rename(self._part_in_words)
        parts = [
            study.introduction(),
            f"In the models with an effect, {study.in_words(self.prior)}.",
            f"In the others, which were as likely, {study.in_words(study.default_null())}." * is_tested,
            study.prior_note,
            f"We kept only the models with {listed(map(self._part_in_words, self.always))}."
            * bool(self.always),
            f"We averaged over {self.n_models:,} models." * (self.n_models > 1),
            *inclusion_sentences(evidence, matched=False),
            self._estimates(supported),
            robustness_sentence(
                evidence["log_bf_incl"], rescaled, f"the scale of the prior on {study.parameter.symbol}"
            ),
        ]
        return " ".join(filter(None, parts))

    def _estimates(self, supported: Sequence[str]) -> str:
        # A cut prior keeps the estimate on its own side of the cut, whatever the data say.
        effect = self.study.parameter.symbol + ", under the prior without its restriction," * self._is_cut
        found: dict[str, Any] = {
            effect: self._effect(conditional=True).uncut(),
            **self._further_estimates(supported),
        }
        spread = {name: each for name, each in list(found.items())[:MOST_ESTIMATES] if not each.point_masses}
        return estimates_sentence("the parameter, the posterior median", spread)
