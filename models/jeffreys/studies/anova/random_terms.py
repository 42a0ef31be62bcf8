"""lme4's bars as independent random intercepts and slopes that span the same columns."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from jeffreys.arrays import Rows
from jeffreys.data.design import Design, require_margin
from jeffreys.data.formulas import RandomTerm, Term, margins


class RandomDesign(Design):
    """What the designs of an ANOVA and of a GLM have in common."""

    random: dict[str, RandomTerm]

    def cells(self, factors: Iterable[str]) -> Rows:
        """Each row's index among the observed combinations of these factors or columns."""
        codes = np.zeros(self.n, dtype=np.intp)
        for name in factors:
            is_coded = name in self.variables and self.variables[name].levels is not None
            own = self.variables[name].values if is_coded else pd.factorize(self.data[name])[0]
            codes = pd.factorize(codes * (own.max() + 1) + own)[0]
        return codes

    def _require_grouping(self, units: Term) -> None:
        if set(units).intersection(self._reads[self.response.name]):
            raise ValueError(f"{self.response.name} is the response, so it cannot be a random factor")
        if not self.cells(units).any():
            raise ValueError(f"{':'.join(units)} is constant, with one level: remove it")

    def _add_bars(self, factors: Collection[str]) -> None:
        """`factors` are the variables that have levels."""
        fixed = self.terms.keys() - self.random.keys()
        fixed_factors = {
            self._reads[name][0]: name
            for name in factors
            if name in fixed and (name in self.data or self._parsed.variables[name].is_marked_column)
        }
        for units, slope in _stated_terms(self._parsed.bars, factors, fixed_factors):
            self._require_grouping(units)
            if self._by_variables.get(frozenset(fixed_factors.get(name, "") for name in units)) in fixed:
                raise ValueError(
                    f"{':'.join(units)} is both a fixed term and a random one: remove either; for subjects "
                    "within fixed groups write (1 | group:subject)"
                )
            self._add_random(units, slope)

    def _add_random(self, units: Term, slope: Term) -> None:
        if (random := RandomTerm(tuple(sorted(units)), slope)) not in self.random.values():
            name = ":".join([*slope, *units])
            name = f"({':'.join(slope) or 1} | {':'.join(units)})" if name in self.terms else name
            self.terms[name], self.random[name], self.columns[name] = (*slope, *units), random, []


def _stated_terms(
    bars: Iterable[list[RandomTerm]], factors: Collection[str], fixed_factors: Mapping[str, str]
) -> list[RandomTerm]:
    """`fixed_factors` are by their columns."""
    terms = [term for bar in bars for term in _with_margins(bar, factors)]
    stated = {_key(*term) for term in terms}
    found: dict[object, RandomTerm] = {}
    for term in terms:
        for margin in margins(term.slope):
            # Covariates are centred, so without its margin a slope would pivot on the mean and not on zero.
            if _key(term.units, margin) not in stated:
                slope, units = (":".join(names) for names in (term.slope, term.units))
                raise ValueError(
                    f"the random slope of {slope} needs ({':'.join(margin) or 1} | {units}) too: write "
                    f"({' * '.join(term.slope)} | {units})"
                )
        term = _as_slope(term, stated, fixed_factors)
        found.setdefault(_key(*term), term)
    return list(found.values())


def _key(units: Iterable[str], slope: Iterable[str]) -> tuple[frozenset[str], frozenset[str]]:
    return frozenset(units), frozenset(slope)


def _with_margins(bar: list[RandomTerm], factors: Collection[str]) -> Iterable[RandomTerm]:
    """A factor's slope is its contrasts. Where lme4 has a column for each level, the margin makes up the rest."""
    slopes = sorted((term.slope for term in bar), key=len)
    for index, slope in enumerate(slopes):
        for name in set(slope).intersection(factors):
            if (rest := sorted(set(slope) - {name})) and set(rest) not in map(set, slopes):
                require_margin(slope, rest, slopes[:index])
        for margin in [*margins(slope), slope]:
            if set(slope).difference(margin).issubset(factors):
                yield RandomTerm(bar[0].units, margin)


def _as_slope(term: RandomTerm, stated: Collection[object], fixed_factors: Mapping[str, str]) -> RandomTerm:
    """Beside (1 | subject), all that (1 | subject:cue) adds is each subject's contrasts of a fixed cue."""
    fixed = [name for name in term.units if name in fixed_factors]
    for size in range(len(fixed), 0, -1):
        for moved in itertools.combinations(fixed, size):
            units: Term = tuple(name for name in term.units if name not in moved)
            slope = (*term.slope, *(fixed_factors[name] for name in moved))
            if all(_key(units + kept, term.slope) in stated for kept in margins(moved)):
                return RandomTerm(units, tuple(dict.fromkeys(slope)))
    return term
