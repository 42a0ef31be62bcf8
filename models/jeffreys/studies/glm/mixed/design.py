"""The random terms of a generalised linear model, and their columns."""

from __future__ import annotations

import numpy as np
import pandas as pd

from jeffreys.arrays import Array, Rows
from jeffreys.data.design import Design
from jeffreys.data.formulas import RandomTerm, Term
from jeffreys.studies.anova.design import contrasts, row_products
from jeffreys.studies.anova.random_terms import stated_terms


class MixedDesign(Design):
    """A design whose bars state independent random intercepts and slopes, as in an ANOVA."""

    random: dict[str, RandomTerm]

    def _name_columns(self) -> None:
        self._all_variables = self.variables
        self.variables = {name: self.variables[name] for names in self.terms.values() for name in names}
        self._code_terms()
        factors = {name for name, each in self._all_variables.items() if each.levels is not None}
        fixed_factors = {
            self._reads[name][0]: name
            for name in factors.intersection(self.terms)
            if name in self.data or self._parsed.variables[name].is_marked_column
        }
        self.random = {}
        for units, slope in stated_terms(self._parsed.bars, factors, fixed_factors):
            self._check(units, slope, fixed_factors)
            name = ":".join([*slope, *units])
            name = f"({':'.join(slope) or 1} | {':'.join(units)})" if name in self.terms else name
            self.terms[name], self.columns[name] = (*slope, *units), []
            self.random[name] = RandomTerm(tuple(sorted(units)), slope)

    def _check(self, units: Term, slope: Term, fixed_factors: dict[str, str]) -> None:
        if set(units).intersection(self._reads[self.response.name]):
            raise ValueError(f"{self.response.name} is the response, so it cannot be a random factor")
        if not self.cells(units).any():
            raise ValueError(f"{':'.join(units)} is constant, with one level: remove it")
        if frozenset(fixed_factors.get(name, "") for name in units) in self._by_variables:
            raise ValueError(
                f"{':'.join(units)} is both a fixed term and a random one: remove either; for subjects "
                "within fixed groups write (1 | group:subject)"
            )
        for name in slope:
            values = self._all_variables[name].values
            if np.any(values.std(0) <= 100 * self.rounding([name]) * np.abs(values.mean(0))):
                raise ValueError(f"{name} is constant: remove it")

    def cells(self, units: Term) -> Rows:
        """Each row's index among the observed combinations of these columns."""
        codes = np.zeros(self.n, dtype=np.intp)
        for name in units:
            own = pd.factorize(self.data[name])[0]
            codes = pd.factorize(codes * (own.max() + 1) + own)[0]
        return codes

    def slopes(self, term: str, sizes: Array) -> Array:
        """Products of orthonormal contrasts, and of standard scores over rows of these sizes."""

        def block(name: str) -> Array:
            variable = self._all_variables[name]
            if variable.levels is not None:
                return contrasts(len(variable.levels))[variable.values]  # type: ignore[no-any-return]
            centred = variable.values - np.average(variable.values, 0, sizes)
            return centred / np.sqrt(np.average(centred**2, 0, sizes))  # type: ignore[no-any-return]

        return row_products(map(block, self.random[term].slope), self.n)
