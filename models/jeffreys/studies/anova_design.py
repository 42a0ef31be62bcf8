"""The terms of an ANOVA: which are fixed, which random, and the columns that carry their priors."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jeffreys.arrays import Array, Rows
from jeffreys.data.design import Design

MAX_COLUMNS = 1000
MAX_CELLS = 200_000_000
MAX_WITHIN_FACTORS = 6

# Such as (1 | subject) or (a + log(x) | subject).
_BAR = re.compile(r"\(((?:[^()|]|\([^()|]*\))+)\|([^()|]+)\)")


class RandomTerm(NamedTuple):
    #: The random factors whose combinations each get their own effects, and the variables of the slope.
    units: tuple[str, ...]
    slope: tuple[str, ...]


def contrasts(levels: int) -> Array:
    """Orthonormal columns that each sum to zero. The prior is the same for any such set."""
    step = np.arange(1, levels)
    level = np.arange(levels)[:, None]
    return np.asarray(((level < step) - step * (level == step)) / np.sqrt(step * (step + 1)))


def row_products(blocks: Iterable[Array], rows: int) -> Array:
    """Every product of one column from each block, the last block changing fastest."""
    product = np.ones((rows, 1))
    for block in blocks:
        product = (product[:, :, None] * block[:, None]).reshape(rows, product.shape[1] * block.shape[1])
    return product


class AnovaDesign(Design):
    """A design whose factors have sum-to-zero effects, and whose covariates are centred.

    `columns` names the effects that are reported, one for each cell of a fixed term, and `matrix` gives their
    columns. The models are fitted on the fewer columns of `coded`.

    Attributes
    ----------
    fixed : list of str
        The fixed terms, those with covariates included.
    random : dict
        The `RandomTerm` of each random term, stated or implied.
    """

    def __init__(self, formula: str, data: Any, random: Sequence[str]) -> None:
        plain = formula
        if isinstance(formula, str):
            barred = [
                unit.strip(" `") for _, units in _BAR.findall(formula) for unit in re.split("[:/]", units)
            ]
            random = list(dict.fromkeys([*random, *barred]))
            plain = _BAR.sub(_without_bar, formula)
        self._random_columns = random
        super().__init__(plain, data, extra=random)
        self.formula = formula

    def _name_columns(self) -> None:
        if self.response.name in self._random_columns:
            raise ValueError(f"{self.response.name} is the response, so it cannot be a random factor")
        self._codes = {name: v.values for name, v in self.variables.items() if v.levels is not None}
        stated = {name for name in self.variables if self._is_random(name)}
        implied = [c for c in self._random_columns if not any(self._reads[name] == [c] for name in stated)]
        for name, column in [
            *((name, self._reads[name][0]) for name in stated),
            *zip(implied, implied, strict=True),
        ]:
            self._codes[name] = pd.factorize(self.data[column])[0]
        for name, codes in self._codes.items():
            if codes.max() == 0:
                raise ValueError(f"{name} is constant, with one level: remove it")
        self.fixed = [term for term, names in self.terms.items() if not stated.intersection(names)]
        self.random = {
            term: RandomTerm(
                tuple(sorted(stated.intersection(names))), tuple(n for n in names if n not in stated)
            )
            for term, names in self.terms.items()
            if term not in self.fixed
        }
        self._covariates = {
            name: (v.values.mean(0), v.values.std(0, ddof=1))
            for name, v in self.variables.items()
            if name not in self._codes
        }
        for name, (mean, sd) in self._covariates.items():
            if np.any(sd <= 100 * self.rounding([name]) * np.abs(mean)):
                raise ValueError(f"{name} is constant: remove it")
        for unit in implied:
            self._add_slopes(
                unit, [name for name in self.variables if name in self._codes and name not in stated]
            )
        self._check_terms()
        self.columns = {term: self._effect_names(term) if term in self.fixed else [] for term in self.terms}

    def _is_random(self, name: str) -> bool:
        reads = self._reads[name]
        if len(reads) != 1 or reads[0] not in self._random_columns:
            return False
        if name != reads[0] and not name.startswith("C("):
            raise ValueError(f"{reads[0]} is a random factor, so the formula cannot compute {name} from it")
        return True

    def _add_slopes(self, unit: str, factors: list[str]) -> None:
        """Give each unit an intercept, and a slope for every term made of factors that vary within it."""
        within = [name for name in factors if self.cells([unit, name]).max() > self._codes[unit].max()]
        if len(within) > MAX_WITHIN_FACTORS:
            raise ValueError(
                f"more than {MAX_WITHIN_FACTORS} factors vary within {unit}: state its terms in the formula"
            )
        for size in range(len(within) + 1):
            for slope in itertools.combinations(within, size):
                # With one observation a cell, a slope could not be told from the residual.
                if not slope or self.cells([unit, *slope]).max() + 1 < self.n:
                    term = ":".join([*slope, unit])
                    self.terms[term], self.random[term] = (*slope, unit), RandomTerm((unit,), slope)

    def _check_terms(self) -> None:
        for term in self.fixed:
            names = self.terms[term]
            for margin in itertools.combinations(names, len(names) - 1):
                if margin and frozenset(margin) not in self._by_variables:
                    raise ValueError(
                        f"the interaction {term} needs {':'.join(margin)} in the formula: write "
                        f"{' * '.join(names)}, or name a nested factor in random="
                    )
            if len(names) == 1 and term in self._codes and self._codes[term].max() + 1 == self.n:
                raise ValueError(
                    f"{term} has a different level in every row: remove it if it labels the rows, or "
                    "convert it if it holds numbers as text"
                )
        for term, (units, slope) in self.random.items():
            if not slope and self.cells(units).max() + 1 == self.n:
                raise ValueError(
                    f"each level of the random {term} has one row, so it cannot be told from the residual: "
                    "remove it, or give repeated measures in long form, one row for each"
                )
        # The largest family of random terms is integrated out unit by unit, and has no limit on its levels.
        sizes: dict[tuple[str, ...], int] = {}
        for units, slope in self.random.values():
            sizes[units] = sizes.get(units, 0) + int(self.cells(units).max() + 1) * self.width(slope)
        self.subject = max(sizes, key=sizes.__getitem__, default=())
        total = sum(self.width(self.terms[term]) for term in self.fixed)
        total += sum(size for units, size in sizes.items() if units != self.subject)
        total += sum(self.width(slope) for units, slope in self.random.values() if units == self.subject)
        if total > MAX_COLUMNS:
            raise ValueError(
                f"the design has {total:,} effects, past the limit of {MAX_COLUMNS:,} (the largest random "
                "factor counts as one level): use fewer terms, or name a factor of many levels in random="
            )
        if (held := max(self.n, sizes.get(self.subject, 0)) * total) > MAX_CELLS:
            raise ValueError(
                f"the design has {held:,} entries, past the limit of {MAX_CELLS:,}: use fewer terms, or "
                "average each subject's rows within cells"
            )

    def _effect_names(self, term: str) -> list[str]:
        labels = [
            v.coding(False)[0] if v.levels is None else [f"{v.name}[{level}]" for level in v.levels]
            for v in map(self.variables.__getitem__, self.terms[term])
        ]
        return [":".join(cell) for cell in itertools.product(*labels)]

    def cells(self, factors: Iterable[str]) -> Rows:
        """Each row's index among the observed combinations of these factors."""
        codes = np.zeros(self.n, dtype=np.intp)
        for name in factors:
            codes = pd.factorize(codes * self.n + self._codes[name])[0]
        return codes

    def width(self, names: Iterable[str]) -> int:
        return math.prod(
            int(self._codes[name].max()) if name in self._codes else self.variables[name].values.shape[1]
            for name in names
        )

    def has_covariate(self, term: str) -> bool:
        return any(name in self._covariates for name in self.terms[term])

    def _to_effects(self, name: str) -> Array:
        if name in self._covariates:
            return np.diag(1 / self._covariates[name][1])
        return contrasts(self.width([name]) + 1)

    def to_effects(self, term: str) -> Array:
        """Takes the coefficients of a fixed term's `coded` columns to its reported effects."""
        blocks: list[Any] = [self._to_effects(name) for name in self.terms[term]]
        return np.asarray(functools.reduce(np.kron, blocks))

    def coded(self, names: Iterable[str]) -> Array:
        """The products of these factors' contrasts and these covariates' standard scores."""
        blocks = (
            (self.variables[name].values - self._covariates[name][0]) @ self._to_effects(name)
            if name in self._covariates
            else self._to_effects(name)[self._codes[name]]
            for name in names
        )
        return row_products(blocks, self.n)

    def _assemble(self, values: Mapping[str, Any], length: int) -> Array:
        def block(name: str) -> Array:
            if name in self._covariates:
                return np.asarray(values[name] - self._covariates[name][0])
            return np.asarray(np.eye(self.width([name]) + 1)[values[name]])

        terms = [row_products(map(block, self.terms[term]), length) for term in self.fixed]
        return np.hstack([np.empty((length, 0)), *terms])

    def matrix(self, data: Any = None) -> Array:
        """The columns of the reported effects. New rows need no random factor."""
        fixed = copy.copy(self)
        fixed.variables = {name: self.variables[name] for term in self.fixed for name in self.terms[term]}
        return Design.matrix(fixed, data)


def _without_bar(match: re.Match[str]) -> str:
    slopes, units = match[1].strip(), match[2].strip()
    slopes, has_zero = re.subn(r"^0\s*\+|[-]\s*1$", "", slopes)
    slopes = re.sub(r"^1\s*(\+|$)", "", slopes).strip()
    parts = [*([] if has_zero else [f"({units})"]), *([f"({slopes}):({units})"] if slopes else [])]
    return f"({' + '.join(parts)})"
