"""Copies of a model in which some numbers are given, and hierarchies are written as they are best sampled."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.fgraph import deepcopy_shared_variable
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from jeffreys.modelling.sampler_form import copy_graph
from jeffreys.user_model.elements import Element, is_normal_vector, part_of
from jeffreys.user_model.hierarchies import Hierarchy, is_zero_sum, location_and_scale

_LOCATION_SCALE = (pm.Normal, pm.StudentT, pm.Cauchy, pm.Laplace, pm.Logistic, pm.HalfNormal, pm.LogNormal)


class Copy:
    """Copies variables into the current model.

    Parameters
    ----------
    renamed
        New names for some of the variables.
    given
        Values for some elements, whose priors are left out.
    scale
        A variable that may be near zero. What it scales is written non-centred, which holds at zero too.
    hierarchies
        The variables to write partly centred.
    """

    def __init__(
        self,
        source: Any,
        renamed: Mapping[str, str] = {},
        given: Mapping[Element, Any] = {},
        scale: Any = None,
        hierarchies: Mapping[Any, Hierarchy] = {},
    ) -> None:
        self._source, self._renamed, self._scale = source, renamed, scale
        self._model = pm.modelcontext(None)
        self._given: dict[Any, dict[Element, Any]] = {}
        for element, value in given.items():
            self._given.setdefault(source[element.name], {})[element] = value
        self._whole = [
            each for each, parts in self._given.items() if len(parts) == math.prod(next(iter(parts)).shape)
        ]
        self._copies: dict[Any, Any] = {}
        self._names: list[str] = []
        self._done: set[Any] = set()
        self._held = {*self._given, scale}
        self._hierarchies = {
            variable: each
            for variable, each in hierarchies.items()
            if variable not in self._held and (each.is_awkward or scale in set(ancestors([each.scale])))
        }
        self._scores: dict[Any, Any] = {}
        # Studies that are joined may use one dimension's name for different lengths.
        self._dims = {} if self._model.prefix else source.named_vars_to_dims

    def __call__(self, expression: Any) -> Any:
        for leaf in ancestors([expression], self._copies):
            if isinstance(leaf, SharedVariable) and leaf not in self._copies:
                self._copies[leaf] = deepcopy_shared_variable(leaf)
        return copy_graph(expression, self._copies)

    def prior_of(self, variable: Any) -> Any:
        """A free variable's distribution, given the copies of its parents."""
        node = variable.owner
        return node.clone_with_new_inputs([self(each) for each in node.inputs]).outputs[variable.index]

    def add(self, wanted: Iterable[Any], *, deterministics: bool = False) -> list[str]:
        """Add these variables and those that they rest on; and any Deterministic of them. Gives the names."""
        source = self._source
        wanted = list(wanted)
        wanted += [source.rvs_to_values[each] for each in wanted if each in source.observed_RVs]
        needed, random = set(ancestors(wanted, self._whole)), set(source.basic_RVs)
        if deterministics:
            needed |= {
                each
                for each in source.deterministics
                if random.intersection(ancestors([each], self._whole)) <= needed
            }
        for name, labels in source.coords.items() if self._dims else ():
            self._model.add_coord(name, labels, length=self(source.dim_lengths[name]))
        self._add_all(needed if deterministics else needed - (set(source.deterministics) - set(wanted)))
        return self._names

    def _add_all(self, needed: set[Any]) -> None:
        for original in self._source.named_vars.values():
            if original in needed and original not in self._done:
                self._done.add(original)
                self._copies[original] = self._added(original)

    def _added(self, original: Any) -> Any:
        source, name = self._source, self._renamed.get(original.name, original.name)
        dims = self._dims.get(original.name)
        self._names.append(name)
        if original in self._given:
            return pm.Deterministic(name, self._with_given(original, name), dims=dims)
        variable = self(original)
        if original in source.observed_RVs:
            return self._model.register_rv(
                variable, name, observed=self(source.rvs_to_values[original]), dims=dims
            )
        if original in source.potentials:
            return pm.Potential(name, variable, dims=dims)
        if original in source.deterministics:
            return pm.Deterministic(name, variable, dims=dims)
        if original in source.free_RVs:
            if (restated := self._restated(original, variable, name)) is not None:
                return pm.Deterministic(name, restated, dims=dims)
            return self._free(original, variable, name, dims, source.rvs_to_initial_values.get(original))
        if isinstance(variable, SharedVariable):
            variable.name = self._model.name_for(name)
            self._model.register_data_var(variable, dims)
        return variable

    def _free(self, original: Any, variable: Any, name: str, dims: Any = None, start: Any = None) -> Any:
        self._names.append(name)
        return self._model.register_rv(
            variable,
            name,
            dims=dims,
            default_transform=self._source.rvs_to_transforms[original],
            initval=self(start) if isinstance(start, Variable) else deepcopy(start),
        )

    def _with_given(self, original: Any, name: str) -> Any:
        """The variable's value. Any other elements keep their prior, given these."""
        elements = self._given[original]
        shape, places = next(iter(elements)).shape, np.array([element.place for element in elements])
        values, whole = (
            pt.stack(list(elements.values())).astype(original.dtype),
            pt.zeros(math.prod(shape), original.dtype),
        )
        if original not in self._whole:
            prior, others = self.prior_of(original), np.delete(np.arange(math.prod(shape)), places)
            start = self._source.rvs_to_initial_values.get(original)
            start = np.broadcast_to(start, shape).ravel()[others] if isinstance(start, np.ndarray) else None
            part = (
                _conditional_normal(prior, others, places, values)
                if is_normal_vector(prior)
                else part_of(prior, shape, others)
            )
            if part is None:  # The given elements' own draws go unused, and so integrate to 1.
                whole = self._free(original, prior, f"{name}_others").ravel()
            else:
                whole = whole[others].set(self._free(original, part, f"{name}_others", start=start))
        return whole[places].set(values).reshape(shape) if shape else values[0]

    def _restated(self, original: Any, variable: Any, name: str) -> Any | None:
        if original in self._hierarchies:
            location, scale = location_and_scale(variable)
            return location + scale * self._score(original)
        if not isinstance(variable.owner.op, pm.Normal) or original in self._held:
            return self._non_centred(original, variable, name)
        location, scale = location_and_scale(variable)
        shifts = [
            each.absorbers[original] * pt.mean(self._score(group) * self(each.scale))
            for group, each in self._hierarchies.items()
            if original in each.absorbers
        ]
        if not shifts or self._scale in set(ancestors(original.owner.inputs[-1:])):
            return self._non_centred(original, variable, name)
        prior = pm.Normal.dist(location - sum(shifts), scale)
        return self._free(original, prior, f"{name}_shifted", self._dims.get(original.name)) + sum(shifts)

    def _score(self, original: Any) -> Any:
        """A hierarchy's standard scores, from variables that are centred as far as the data resolve them."""
        if original not in self._scores:
            found, name = self._hierarchies[original], original.name
            self._add_all(set(ancestors([found.scale], self._whole)))
            shape, scale = found.resolution.shape, self(found.scale)
            is_absorbed = bool(found.absorbers) and self._held.isdisjoint(found.absorbers)
            if is_absorbed or is_zero_sum(original):
                spread = pt.sqrt(1 + (pt.max(scale) / np.median(found.resolution)) ** 2)
                self._scores[original] = pm.ZeroSumNormal(f"{name}_scaled", spread, shape=shape) / spread
            else:
                spread = pt.sqrt(1 + (scale / found.resolution) ** 2)
                self._scores[original] = pm.Normal(f"{name}_scaled", 0, spread, shape=shape) / spread
            if is_absorbed:
                self._scores[original] += pm.Normal(f"{name}_mean_score") / np.sqrt(shape[0])
                self._names.append(f"{name}_mean_score")
            self._names.append(f"{name}_scaled")
        return self._scores[original]

    def _non_centred(self, original: Any, variable: Any, name: str) -> Any | None:
        node, op = variable.owner, variable.owner.op
        sums_to_zero = is_zero_sum(variable)
        usual = (
            "zerosum" if sums_to_zero else "log" if isinstance(op, (pm.HalfNormal, pm.LogNormal)) else None
        )
        transform, at = self._source.rvs_to_transforms[original], -2 if sums_to_zero else -1
        if not (sums_to_zero or isinstance(op, _LOCATION_SCALE)) or getattr(transform, "name", None) != usual:
            return None
        if self._scale not in set(ancestors([original.owner.inputs[at]], self._source.basic_RVs)):
            return None
        inputs = list(node.inputs)
        location, scale, inputs[at] = 0, inputs[at], pt.ones_like(inputs[at])
        if not sums_to_zero:
            location, inputs[-2] = inputs[-2], pt.zeros_like(inputs[-2])
        standard = node.clone_with_new_inputs(inputs).outputs[variable.index]
        offset = self._free(original, standard, f"{name}_offset", self._dims.get(original.name))
        return (
            pt.exp(location + scale * pt.log(offset))
            if isinstance(op, pm.LogNormal)
            else location + scale * offset
        )


def _conditional_normal(variable: Any, others: Any, places: Any, values: Any) -> Any:
    """The other elements of a normal vector, given one."""
    mean, covariance = variable.owner.op.dist_params(variable.owner)
    (place,) = places
    slopes = covariance[others, place] / covariance[place, place]
    rest = covariance[others][:, others] - pt.outer(slopes, covariance[others, place])
    return pm.MvNormal.dist(mean[others] + slopes * (values[0] - mean[place]), rest, shape=len(others))
