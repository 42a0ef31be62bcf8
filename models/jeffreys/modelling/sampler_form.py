"""A model restated in the coordinates that its family suggested, with the same normalising constant.

Each such variable becomes a `Flat` one, named with `_z`, and its prior and Jacobian go into a potential.
Several models are summed, sharing their coordinates, so that no indicator need be sampled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort

import bridgestats
from jeffreys.modelling.variables import notes


def copy_graph(variable: Any, copies: dict[Any, Any]) -> Any:
    """Copy a graph down to the variables in `copies`, which `clone_replace` would copy once more."""
    for node in list(toposort([variable], blockers=copies)):
        copied = node.clone_with_new_inputs([copies.get(each, each) for each in node.inputs])
        copies.update(zip(node.outputs, copied.outputs, strict=True))
    return copies.get(variable, variable)


def declared(model: pm.Model, reparameterised: Callable[[], pm.Model] | None = None) -> pm.Model:
    """A finished model, once `bridgestats` knows what is noted of it. By default it is sampled in its own form."""
    found = notes(model)
    if any(isinstance(each, str) for each in found.observations):
        observations: Any = repr([np.asarray(each).tolist() for each in found.observations])
    else:
        observations = np.concatenate([[], *map(np.ravel, found.observations)])
    bridgestats.declare(
        model,
        observations=observations,
        discrete=found.discrete,
        improper=found.roles,
        unchecked=set(model.named_vars) - found.vouched,
        log_constant=found.log_constant,
        reparameterised=reparameterised or (lambda: sampler_form([(0.0, model)])),
    )
    return model


def sampler_form(
    weighted: Sequence[tuple[float, pm.Model]], more: Callable[[Any, Any], dict[str, Any]] | None = None
) -> pm.Model:
    """The weighted sum of these models. `more` names further values, from a drawn model's index and values."""
    with pm.Model(model=None) as form:
        parts = [_Part(model, is_alone=len(weighted) == 1) for _, model in weighted]
        log_joint, values = (
            parts[0].log_density,
            {name: part.values[name] for part in parts for name in part.values},
        )
        if len(parts) > 1:
            log_joint, chosen = _summed(parts, [weight for weight, _ in weighted])
            for name in values:
                if all(name in part.values for part in parts):
                    values[name] = pt.stack([part.values[name] for part in parts])[chosen]
            values |= more(chosen, values) if more else {}
        pm.Potential("log_joint", log_joint)
        for name, value in values.items():
            if name not in form.named_vars:
                pm.Deterministic(name, value, dims=weighted[0][1].named_vars_to_dims.get(name))
    bridgestats.declare(form, observations="", unchecked=[name for part in parts for name in part.kept])
    return form


class _Part:
    """One model's share of the form under construction.

    Attributes
    ----------
    log_density
        Of all that is not `kept` as a variable of the form, where it gets the usual checks.
    coordinates : list
        The form's variables that it uses.
    values : dict
        Each of its free variables and Deterministics, in the form's terms.
    """

    def __init__(self, model: pm.Model, *, is_alone: bool) -> None:
        self._model, self._notes, self._copies = model, notes(model), dict[Any, Any]()
        for name, labels in model.coords.items():
            pm.modelcontext(None).add_coord(name, labels, length=model.dim_lengths[name])
        self.log_density = pt.as_tensor(np.float64(self._notes.log_constant))
        self.coordinates, self.kept, self.values = list[Any](), list[str](), dict[str, Any]()
        terms = {*model.basic_RVs, *model.potentials}
        for name, original in model.named_vars.items():
            value = variable = copy_graph(original, self._copies)
            # In a sum only a user's prior is kept: it is proper, so the other parts need not use it.
            is_checked = name not in self._notes.vouched and (is_alone or name in self._notes.custom)
            if original in terms and is_checked and original not in self._notes.coordinates:
                self._keep(original, variable)
            elif original in model.potentials:
                self.log_density += variable.sum()
            elif original in terms:
                is_free = original in model.free_RVs
                value = self._in_coordinates(original, variable) if is_free else model.rvs_to_values[original]
                quicker = self._notes.log_densities.get(original)
                self.log_density += (
                    pm.logp(variable, value).sum() if quicker is None else copy_graph(quicker, self._copies)
                )
            self._copies[original] = value
            if original in model.free_RVs or original in model.deterministics:
                self.values[name] = value

    def _keep(self, original: Any, variable: Any) -> None:
        model = self._model
        self.kept.append(original.name)
        if original in model.potentials:
            pm.Potential(original.name, variable)
            return
        pm.modelcontext(None).register_rv(
            variable,
            original.name,
            observed=model.rvs_to_values[original] if original in model.observed_RVs else None,
            dims=model.named_vars_to_dims.get(original.name),
            default_transform=model.rvs_to_transforms[original],
            initval=model.rvs_to_initial_values.get(original),
        )

    def _in_coordinates(self, original: Any, variable: Any) -> Any:
        form, model, name = pm.modelcontext(None), self._model, f"{original.name}_z"
        suggested = self._notes.coordinates.get(original)
        if name not in form.named_vars:
            start = None if suggested else model.initial_point(0)[model.rvs_to_values[original].name]
            pm.Flat(name, shape=original.type.shape if start is None else start.shape, initval=start)
        self.coordinates.append(z := form[name])
        if suggested:
            self._copies[suggested[0]] = z
            value, log_jacobian = (copy_graph(each, self._copies) for each in suggested[1:])
        elif transform := model.rvs_to_transforms[original]:
            value = transform.backward(z, *variable.owner.inputs)
            log_jacobian = transform.log_jac_det(z, *variable.owner.inputs).sum()
        else:
            return z
        self.log_density += log_jacobian
        return value


def _summed(parts: list[_Part], log_weights: list[float]) -> tuple[Any, Any]:
    """The log of the weighted sum, and the index of a part drawn by its share of that."""
    everywhere = dict.fromkeys(z for part in parts for z in part.coordinates)
    # A coordinate that a part does not use gets a unit normal there, which integrates to 1.
    padded = [
        part.log_density
        + sum(pm.logp(pm.Normal.dist(), z).sum() for z in everywhere if z not in part.coordinates)
        for part in parts
    ]
    weighted = np.array(log_weights) + pt.stack(padded)
    total = pt.logsumexp(weighted)
    level = pt.erfc(pm.Normal("piece_z") / math.sqrt(2)) / 2
    return total, (pt.cumsum(pt.exp(weighted - total))[:-1] < level).sum()
