"""A private copy of the user's model."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.traversal import ancestors

from bridgestats.adapter import bambi_models, terms
from bridgestats.adapter.declarations import as_names, declaration_of
from bridgestats.adapter.graphs import graph_work
from jeffreys.hypotheses.pickling import HoldsGraphs
from jeffreys.modelling.variables import notes
from jeffreys.user_model.copying import Copy
from jeffreys.user_model.elements import Element, evaluated, find_element
from jeffreys.user_model.hierarchies import Hierarchy, hierarchies

FLAT = (pm.Flat, pm.HalfFlat)


class Source(HoldsGraphs):
    """The model as it was when the study was made, with what the user said of its terms.

    Attributes
    ----------
    renamed : dict
        The new names of variables whose own would mislead or clash.
    rows, observations : int
        They differ where a row counts several trials.
    """

    def __init__(self, given: Any, allow_improper: Iterable[str]) -> None:
        given = bambi_models.built(given)
        original, allowed = bambi_models.as_model(given), as_names(allow_improper)
        if not all(isinstance(each, pt.TensorVariable) for each in original.basic_RVs):
            raise ValueError(
                "a ModelStudy cannot take pymc.dims: use PyMC's usual distributions, or compare_models"
            )
        with graph_work():
            terms.require_supported(original, allowed)
        self.allowed = {
            name for name, each in original.named_vars.items() if terms.is_named(original, each, allowed)
        }
        self.constraints = {each.name for each in terms.constraints(original, allowed)}
        self.declaration = declaration_of(original)
        self.renamed = {name: f"{name}_centered" for name in _centred_intercepts(given)}
        self.renamed |= {
            name: f"model_{name}" for name in ("effect", "piece", "log_joint") if name in original.named_vars
        }
        self.allowed = {self.renamed.get(name, name) for name in self.allowed}
        # Bambi keeps each observation's mean, which would fill the memory of every trace.
        rows = [
            each
            for each in original.deterministics
            if "__obs__" in original.named_vars_to_dims.get(each.name, ())
        ]
        with pm.Model(model=None) as self.model:
            Copy(original, self.renamed).add(
                [each for each in original.named_vars.values() if each not in rows]
            )
        sizes = [_size(original, each) for each in terms.unvouched(original, original.observed_RVs)]
        if isinstance(declared := self.declaration.observations, np.ndarray):
            sizes.append((declared.size, declared.size))
        self.rows, self.observations = sum(rows for rows, _ in sizes), sum(n for _, n in sizes)

    @cached_property
    def hierarchies(self) -> dict[Any, Hierarchy]:
        return hierarchies(self.model)

    def element(self, text: str) -> Element:
        """The one that the user means, by the name that it has in their own model."""
        name = text.partition("[")[0] if isinstance(text, str) else ""
        if (renamed := self.renamed.get(name, "")).endswith("_centered"):
            raise ValueError(
                f"Bambi gives {name} its prior at the predictors' means: test {renamed!r}, or build the model "
                "with center_predictors=False"
            )
        return find_element(self.model, text.replace(name, renamed, 1) if renamed else text)

    def copier(self, given: Mapping[Element, Any], effect: Element | None) -> Copy:
        """For a model that is to be fitted to the data."""
        return Copy(self.model, {}, given, effect and self.model[effect.name], self.hierarchies)

    def parents(self, expressions: Iterable[Any], blockers: Collection[Any] = ()) -> set[Any]:
        """The random variables that these expressions rest on, down to the blockers."""
        return set(ancestors(expressions, blockers)) & set(self.model.basic_RVs)

    def likelihood(self, without: Collection[str] = ()) -> list[Any]:
        """The observed variables, and the Potentials other than those named."""
        return [
            *self.model.observed_RVs,
            *(each for each in self.model.potentials if each.name not in without),
        ]

    def restate(self, copy: Copy, wanted: Iterable[Any], *, deterministics: bool = True) -> None:
        """Add these terms, and what they rest on, to the current model, with what is known of them."""
        model, found, declaration = pm.modelcontext(None), notes(), self.declaration
        names = set(copy.add(wanted, deterministics=deterministics))
        vouched = {self.renamed.get(name, name) for name in declaration.vouched} & names
        observed = {each.name for each in self.model.observed_RVs}
        found.vouched |= set(map(model.name_for, vouched))
        found.written |= set(map(model.name_for, names - vouched - observed))
        found.allowed |= set(map(model.name_for, self.allowed & names))
        flats = [name for name in sorted(vouched) if isinstance(self.model[name].owner.op, FLAT)]
        found.roles |= dict(zip(map(model.name_for, flats), declaration.roles, strict=False))
        if declaration.observations is not None and names & {each.name for each in self.likelihood()}:
            found.observations.append(declaration.observations)
            found.discrete |= declaration.discrete and np.size(declaration.observations) > 0
            found.log_constant += declaration.log_constant


def _size(model: Any, variable: Any) -> tuple[int, int]:
    """Its rows and its observations. A row may be a vector, unless that is all there is, as for a time series."""
    values, op = terms.observed_values(model, [variable])[variable.name], variable.owner.op
    shape = values.shape[: values.ndim - (getattr(op, "ndim_supp", 0) or 0)]
    if isinstance(op, pm.Multinomial | pm.DirichletMultinomial):
        return math.prod(shape), int(values.sum())
    if isinstance(op, pm.Binomial | pm.BetaBinomial):
        trials = op.dist_params(variable.owner)[0]
        if not rvs_in_graph([trials]):
            return values.size, int(np.broadcast_to(evaluated(trials), shape).sum())
    return (math.prod(shape or values.shape),) * 2


def _centred_intercepts(model: Any) -> list[str]:
    """Bambi gives these their prior at the predictors' means, but reports them where the predictors are zero."""
    if not getattr(model, "center_predictors", False):
        return []
    parts = [each.component for each in model.backend.distributional_components.values()]
    return [
        each.intercept_term.alias or each.intercept_term.name
        for each in parts
        if each.intercept_term and each.common_terms
    ]
