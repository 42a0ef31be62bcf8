"""The terms of an ANOVA: which are fixed, which random, and the columns that carry their priors."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jeffreys.arrays import Array
from jeffreys.data.design import Design
from jeffreys.data.formulas import RandomTerm, Term
from jeffreys.data.frames import read_column
from jeffreys.data.names import require_known
from jeffreys.data.spelling import PLAIN
from jeffreys.studies.anova.random_terms import RandomDesign

MAX_COLUMNS = 1000
MAX_CELLS = 200_000_000
MAX_WITHIN_FACTORS = 6
# Groups are often coded 1, 2, 3. A column with more values than this is taken to be measured.
MOST_CODES = 10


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


class AnovaDesign(RandomDesign):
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

    _extra_role = "labels"

    def __init__(self, formula: str, data: Any, random: Sequence[str], covariates: Sequence[str]) -> None:
        self._named_random, self._named_covariates = random, covariates
        super().__init__(formula, data, extra=random)

    def _read(self, frame: pd.DataFrame, extra: Sequence[str]) -> dict[str, pd.Series]:
        data, roles = super()._read(frame, extra), self._roles
        for name in self._named_covariates:
            require_known(name, frame.columns, "column")
            if roles.get(name, "labels") == "labels":
                raise ValueError(
                    f"the covariate {name!r} is not in the formula; add it, as in 'y ~ a + {name}'"
                )
            if data[name].dtype.kind not in "iuf":
                raise ValueError(f"the covariate {name!r} holds labels: convert it to numbers")
        for name in self._parsed.variables:
            if roles.get(name) == "either" and name not in self._named_covariates:
                _refuse_codes(name, data[name])
        return data

    def _column(self, frame: pd.DataFrame, name: str) -> pd.Series:
        """A few codes that were made text, as by ``astype(str)``, were meant as groups."""
        column = frame.get(name)
        may_be_groups = self._roles[name] == "either" and name not in self._named_covariates
        if may_be_groups and column is not None and column.dtype == "str" and name in self._parsed.variables:
            codes = column.dropna().unique()
            is_few = len(codes) <= min(MOST_CODES, column.count() / 2)
            if is_few and all(re.fullmatch(PLAIN, code) for code in codes):
                return read_column(frame, name, labels=True)
        return super()._column(frame, name)

    def _name_columns(self) -> None:
        units = {name: self._reads[name][0] for name in self.variables if self._is_random(name)}
        self.variables = {name: each for name, each in self.variables.items() if name not in units}
        self._codes = {name: v.values for name, v in self.variables.items() if v.levels is not None}
        for name in [*self._named_random, *self._parsed.units, *self._codes]:
            self._require_grouping((name,))
        self._covariates = {
            name: (v.values.mean(0), v.values.std(0, ddof=1))
            for name, v in self.variables.items()
            if name not in self._codes
        }
        for name, (mean, sd) in self._covariates.items():
            if np.any(sd <= 100 * self.rounding([name]) * np.abs(mean)):
                raise ValueError(f"{name} is constant: remove it")
        self.fixed = [term for term, names in self.terms.items() if not units.keys() & names]
        self.random = {
            term: RandomTerm(
                tuple(sorted(units[name] for name in names if name in units)),
                tuple(name for name in names if name not in units),
            )
            for term, names in self.terms.items()
            if term not in self.fixed
        }
        self._add_bars(self._codes)
        # A random factor that the formula does not name gets the default terms.
        for unit in self._named_random:
            if unit not in units.values() and unit not in self._parsed.units:
                for slope in self._default_slopes(unit):
                    self._add_random((unit,), slope)
        self._check_terms()
        # With k levels, a random factor's g has a tail of g^(−1 − k/2), and the intercept's variance has g/k.
        self.intercept_has_variance = all(
            slope or self.cells(units).max() > 1 for units, slope in self.random.values()
        )
        self.columns = {term: self._effect_names(term) if term in self.fixed else [] for term in self.terms}

    def _is_random(self, name: str) -> bool:
        """Whether a variable outside any bar stands for a column that `random` names."""
        reads = self._reads[name]
        if not set(reads).intersection(self._named_random):
            return False
        if reads != [name] and not self._parsed.variables[name].is_marked_column:
            raise ValueError(f"{name} is computed from a random factor, which only labels the rows")
        return True

    def within(self, units: Term) -> list[str]:
        """The variables of fixed terms that vary within these units."""
        cells = self.cells(units)
        first = np.unique(cells, return_index=True)[1][cells]
        used = dict.fromkeys(name for term in self.fixed for name in self.terms[term] if name not in units)
        # A transform may round equal values differently.
        return [
            name
            for name in used
            for values in [self.variables[name].values]
            if np.any(np.abs(values - values[first]) > 1e-12 * np.ptp(values, axis=0))
        ]

    def has_trials(self) -> bool:
        """Whether some level of a random factor has several rows in one cell of the factors."""
        families = {units for units, _ in self.random.values()}
        return any(self.cells([*units, *self._codes]).max() + 1 < self.n for units in families)

    def _default_slopes(self, unit: str) -> list[Term]:
        """The intercept, every term of the factors that vary within the unit, and each covariate's terms."""
        within = self.within((unit,))
        factors = [name for name in within if name in self._codes]
        if len(factors) > MAX_WITHIN_FACTORS:
            raise ValueError(
                f"more than {MAX_WITHIN_FACTORS} factors vary within {unit}: state its terms in the formula"
            )
        slopes = [each for size in range(len(factors)) for each in itertools.combinations(factors, size + 1)]
        slopes += [
            self.terms[t] for t in self.fixed if self.has_covariate(t) and set(self.terms[t]) <= {*within}
        ]

        def leaves_residual(slope: Term) -> bool:
            rows = np.bincount(self.cells([unit, *(name for name in slope if name in self._codes)]))
            return bool(rows.max() > math.prod(1 + self.width([n]) for n in slope if n in self._covariates))

        return [(), *filter(leaves_residual, slopes)]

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
            has_intercept = any(
                not other and {*units} <= {*at} <= {*units, *slope} for at, other in self.random.values()
            )
            if term in self._by_variables.values() and not has_intercept and {*slope} & {*self.within(units)}:
                raise ValueError(
                    f"the formula has {term} but no intercept for {':'.join(units)}: add {':'.join(units)}, or "
                    f"for units numbered anew within each group write (1 | {term})"
                )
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

    def encoding(self, term: str) -> list[tuple[Array, Array | float]]:
        return [
            (np.eye(self.width([name]) + (name in self._codes)), self._covariates.get(name, (0.0,))[0])
            for name in self.terms[term]
        ]

    def origin(self) -> Array:
        return np.zeros(len(self.column_names))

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


def _refuse_codes(name: str, column: pd.Series) -> None:
    if column.dtype.kind in "iuf" and 1 < column.nunique() <= min(MOST_CODES, column.count() / 2):
        written = name if name.isidentifier() else f"`{name}`"
        raise ValueError(
            f"{name} has only {column.nunique()} different numbers, which could be groups or a quantity: "
            f"write C({written}) in the formula for a factor, or pass covariates=[{name!r}] for a slope"
        )
