"""Marginal means and slopes, as weights on a design's coefficients."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jeffreys.arrays import Array
from jeffreys.data.design import Design
from jeffreys.data.names import require_known

#: For each variable that is named: weights on a factor's levels, or on the columns of numbers to take a slope on.
type Setting = Mapping[str, Array]


class Marginals:
    """A design's fixed part, averaged evenly over the factors that are not named and at the other variables' means.

    Attributes
    ----------
    factors : dict
        The levels of each fixed factor.
    covariates : list of str
        The other variables of the fixed terms.
    """

    def __init__(self, design: Design) -> None:
        self.design, self._terms = design, design.fixed_terms
        variables = {name: design.variables[name] for names in self._terms.values() for name in names}
        self.factors = {name: each.levels for name, each in variables.items() if each.levels is not None}
        self.covariates = [name for name in variables if name not in self.factors]

    @functools.cached_property
    def aliases(self) -> dict[str, str]:
        """The factor that each name stands for: its own, and its column's, as dose does for C(dose)."""
        plain = {name: re.sub(r"^C\(\s*(`[^`]+`|[^(),]+?)\s*(,.*)?\)$", r"\1", name) for name in self.factors}
        short = {each.strip("`"): name for name, each in plain.items() if each not in self.covariates}
        return short | {name: name for name in self.factors}

    def crossed(self, names: str | Sequence[str]) -> list[str]:
        """The factors that a list names, or a text such as "a" or "a:b"."""
        if isinstance(names, str):
            names = (
                [names] if names in self.aliases else [each.strip(" `") for each in re.split("[:*]", names)]
            )
        for name in names:
            if name in self.covariates:
                raise ValueError(
                    f"{name} has a slope, and no levels: write C({name}) in the formula for a factor"
                )
            require_known(name, self.aliases if name in self.aliases else self.factors, "fixed factor")
        return list(dict.fromkeys(self.aliases[name] for name in names))

    def cells(self, factors: Sequence[str]) -> dict[tuple[Any, ...], Setting]:
        """Every combination of these factors' levels, the last factor changing fastest."""
        labels = itertools.product(*(self.factors[name] for name in factors))
        weights = itertools.product(*(np.eye(len(self.factors[name])) for name in factors))
        return {
            cell: dict(zip(factors, each, strict=True)) for cell, each in zip(labels, weights, strict=True)
        }

    def level_weights(self, setting: Setting, factors: Sequence[str]) -> Array:
        """The weight of each cell of these factors, with an axis for each."""
        weights = (self._weights(setting, name) for name in factors)
        return np.asarray(functools.reduce(np.multiply.outer, weights, np.ones(())))

    def _weights(self, setting: Setting, name: str) -> Array:
        if name in setting:
            return setting[name]
        if name in self.factors:
            return np.full(len(self.factors[name]), 1 / len(self.factors[name]))
        return self.design.variables[name].mean(None, self.design.weights)

    def row(self, setting: Setting) -> Array:
        """The weights of the intercept and of each column of the design."""
        # What each variable makes of a term that lacks it: a slope or a difference of levels cancels that term.
        totals = {name: float(each.sum()) * (name in self.factors) for name, each in setting.items()}
        parts = [np.array([math.prod(totals.values())])]
        for term, names in self._terms.items():
            share = math.prod(total for name, total in totals.items() if name not in names)
            blocks = (
                self._weights(setting, name) @ coding - totals.get(name, 1) * centre
                for name, (coding, centre) in zip(names, self.design.encoding(term), strict=True)
            )
            parts.append(share * functools.reduce(np.multiply.outer, blocks).ravel())
        return np.concatenate(parts)
