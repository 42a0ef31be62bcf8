"""The models that are averaged over, and their prior."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array
from jeffreys.averaging.counting import ModelCounter
from jeffreys.core.term_study import TermStudy
from jeffreys.hypotheses.model_priors import ModelPrior

# Which of the optional terms each model has, as (model, term).
type Included = NDArray[np.bool_]

# An interaction of six variables needs 62 terms. The models under one of seven cannot be counted in time.
_MAX_NEEDS = 100


class ModelSpace:
    """Every subset of a study's optional terms in which interactions have their main effects.

    Attributes
    ----------
    always, optional : tuple of str
        The terms that every model has, and the rest. Arrays over terms follow `optional`.
    needs : list of frozenset
        For each optional term, the positions of the optional terms that must come with it.
    spare : int
        The columns that the optional terms of one model may have in all.
    log_prior : array
        The log prior probability of one model, by its number of optional terms.
    log_prior_in, log_prior_out : array
        For each optional term, the log prior probability that it is in, and that it is out.
    """

    def __init__(self, study: TermStudy[Any], prior: ModelPrior, always: Iterable[str]) -> None:
        self.terms, design = study.terms, study.design
        named = [design.term(name) for name in always]
        forced = {*design.random, *named, *(margin for term in named for margin in design.margins(term))}
        self.always = tuple(term for term in self.terms if term in forced)
        self.optional = tuple(term for term in self.terms if term not in forced)
        position = {term: index for index, term in enumerate(self.optional)}
        self.needs = [
            frozenset(position[m] for m in design.margins(t) if m in position) for t in self.optional
        ]
        self.widths = np.array([len(design.columns[term]) for term in self.optional], dtype=np.int64)
        #: For each coefficient, the position of its term, or −1 if that is always in.
        self.owners = np.array(
            [position.get(term, -1) for term in self.terms for _ in design.columns[term]], dtype=np.int64
        )
        self.spare = int(min(self.widths.sum(), study.max_coefficients - (self.owners < 0).sum()))
        self.is_capped = self.spare < self.widths.sum()
        least = [self.widths[[term, *needs]].sum() for term, needs in enumerate(self.needs)]
        if self.spare < 0 or max(least, default=0) > self.spare:
            crowded = "the terms in always=" if self.spare < 0 else self.optional[int(np.argmax(least))]
            raise ValueError(f"there are too few rows for any model with {crowded}: use fewer terms")
        self._require_countable(study)
        self._weigh(prior)

    def _require_countable(self, study: TermStudy[Any]) -> None:
        """Refuse what is plainly too large, as an exact count can take many seconds."""
        # Terms that need equally many others do not need one another, so each subset of them is a model.
        depths = Counter(map(len, self.needs))
        free = max(depths.values(), default=0)
        if (2**free > study.max_models and not self.is_capped) or max(depths, default=0) > _MAX_NEEDS:
            raise ValueError(
                f"{len(self.optional)} terms make at least 2^{free} models, which are too many to fit: "
                "use fewer terms or interactions of lower order, or name some terms in always="
            )

    def _weigh(self, prior: ModelPrior) -> None:
        counter, size = ModelCounter(), len(self.optional)
        extras = self.widths - 1 if self.is_capped else np.zeros_like(self.widths)
        hierarchy = tuple(zip(extras.tolist(), self.needs, strict=True))

        def by_size(**fixed: list[int]) -> Array:
            counts = counter.count(hierarchy, **fixed)
            if self.is_capped:
                counts = np.where(np.indices(counts.shape).sum(0) <= self.spare, counts, -np.inf)
            return np.append(np.logaddexp.reduce(counts, axis=1), np.full(size + 1 - len(counts), -np.inf))

        counts, weights = by_size(), prior.log_weights(size)
        self.log_count = float(np.logaddexp.reduce(counts))
        self.log_prior: Array = weights - np.logaddexp.reduce(counts + weights)
        self.size_prior: Array = np.exp(counts + self.log_prior)
        # Terms of one width that no interaction touches are all alike, so one stands for them.
        needed = set().union(*self.needs)
        first: dict[int, int] = {}
        alike = [t if self.needs[t] or t in needed else first.setdefault(extras[t], t) for t in range(size)]
        sides = {term: np.array([by_size(present=[term]), by_size(absent=[term])]) for term in set(alike)}
        masses = {term: np.logaddexp.reduce(both + self.log_prior, axis=1) for term, both in sides.items()}
        self.log_prior_in, self.log_prior_out = np.array([masses[term] for term in alike]).reshape(-1, 2).T

    @property
    def count(self) -> float:
        """The number of models: exact up to 2^40, and infinite where it would overflow."""
        return float(round(math.exp(self.log_count))) if self.log_count < 700 else math.inf

    def names(self, included: Included) -> tuple[str, ...]:
        """All the terms of one model, in the study's order."""
        chosen = {*self.always, *(self.optional[index] for index in np.flatnonzero(included))}
        return tuple(term for term in self.terms if term in chosen)

    def over_terms(self, included: Included) -> Included:
        """The same models as (model, term) over all the study's terms."""
        wide = np.ones((len(included), len(self.terms)), dtype=bool)
        wide[:, [term not in self.always for term in self.terms]] = included
        return wide

    def over_coefficients(self, included: Included) -> Included:
        """The same models as (model, coefficient)."""
        return np.column_stack([included, np.ones(len(included), dtype=bool)])[:, self.owners]

    def listed(self) -> Included:
        """Every model, the smallest first."""
        models = np.zeros((1, len(self.optional)), dtype=bool)
        for term, needs in enumerate(self.needs):
            grown = models[models[:, list(needs)].all(1)]
            grown[:, term] = True
            models = np.concatenate([models, grown[grown @ self.widths <= self.spare]])
        return models
