"""The average over a study's variants, each with and without the effect."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jeffreys.arrays import Seed, count, require
from jeffreys.comparison.evidences import Evidence, Method, weigh_variants
from jeffreys.comparison.posteriors import Posterior, averaged
from jeffreys.data.names import require_known
from jeffreys.description import Described
from jeffreys.hypotheses.base import Hypothesis

_WORST_ERROR = 0.05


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
        columns = ["prior_incl", "p_incl", "log_bf_incl", "error"]
        return pd.DataFrame(np.reshape(rows, (-1, 4)), pd.Index(self.parts, name="term"), columns)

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
