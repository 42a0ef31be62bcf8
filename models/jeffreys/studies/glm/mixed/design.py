"""The random terms of a generalised linear model, and their columns."""

from __future__ import annotations

import numpy as np

from jeffreys.arrays import Array
from jeffreys.studies.anova.design import contrasts, row_products
from jeffreys.studies.anova.random_terms import RandomDesign


class MixedDesign(RandomDesign):
    """A design whose bars state independent random intercepts and slopes, as in an ANOVA."""

    def _name_columns(self) -> None:
        self._all_variables = self.variables
        self.variables = {name: self.variables[name] for names in self.terms.values() for name in names}
        self._code_terms()
        self.random = {}
        self._add_bars([name for name, each in self._all_variables.items() if each.levels is not None])
        for name in (name for _, slope in self.random.values() for name in slope):
            values = self._all_variables[name].values
            if np.any(values.std(0) <= 100 * self.rounding([name]) * np.abs(values.mean(0))):
                raise ValueError(f"{name} is constant: remove it")

    def slopes(self, term: str, sizes: Array) -> Array:
        """Products of orthonormal contrasts, and of standard scores over rows of these sizes."""

        def block(name: str) -> Array:
            variable = self._all_variables[name]
            if variable.levels is not None:
                return contrasts(len(variable.levels))[variable.values]  # type: ignore[no-any-return]
            centred = variable.values - np.average(variable.values, 0, sizes)
            return centred / np.sqrt(np.average(centred**2, 0, sizes))  # type: ignore[no-any-return]

        return row_products(map(block, self.random[term].slope), self.n)
