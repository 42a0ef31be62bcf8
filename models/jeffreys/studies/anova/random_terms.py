"""lme4's bars as independent random intercepts and slopes that span the same columns."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping

from jeffreys.data.design import require_margin
from jeffreys.data.formulas import RandomTerm, Term, margins


def stated_terms(
    bars: Iterable[list[RandomTerm]], factors: Collection[str], fixed_factors: Mapping[str, str]
) -> list[RandomTerm]:
    """`factors` are the variables that have levels, and `fixed_factors` the fixed ones by their columns."""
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
