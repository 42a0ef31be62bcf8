"""How each term of a model is to be taken, and the refusals that need no draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.data import MinibatchOp
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.basic import get_underlying_scalar_constant_value
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Sum

from bridgestats.adapter.declarations import declaration_of, reparameterised
from bridgestats.adapter.distributions import contains, core_op, has_custom_density, may_have_point_masses
from bridgestats.adapter.graphs import Graph

_IMPROPER = (pm.Flat, pm.HalfFlat)
_NO_DENSITY = {
    pm.ICAR: "an ICAR term, whose log density leaves out a term in sigma. Use pm.CAR, or write it with "
    "pm.ZeroSumNormal and a Potential that keeps every constant",
    pm.Simulator: "a Simulator, whose likelihood is random. Write the likelihood as a density",
}


def unvouched(model: Any, terms: Sequence[Any]) -> list[Any]:
    vouched = declaration_of(model).vouched
    return [term for term in terms if term.name not in vouched]


def is_named(model: Any, term: Any, names: frozenset[str]) -> bool:
    """Whether a term is in `names`, with or without its model's own prefix."""
    return term.name in names or model.name_of(term.name) in names


def improper_priors(model: Any, allowed: frozenset[str]) -> list[Any]:
    """The free variables with no proper prior, other than those of a declaration."""
    return [
        variable
        for variable in unvouched(model, model.free_RVs)
        if contains(model, variable, _IMPROPER)
        or (is_named(model, variable, allowed) and has_custom_density(model, variable))
    ]


def constraints(model: Any, allowed: frozenset[str]) -> list[Any]:
    """The Potentials, if they do nothing but rule out values of proper priors that have no hyperparameters.

    Beside any other Potential they are taken as they stand, as that may hold their constant.
    """
    potentials, improper = unvouched(model, model.potentials), improper_priors(model, allowed)
    if not (potentials and model.observed_RVs and all(map(_is_indicator, potentials))):
        return []
    random = set(model.basic_RVs)
    involved = random.intersection(ancestors(potentials))
    roots = [v for v in unvouched(model, model.free_RVs) if random.isdisjoint(ancestors(v.owner.inputs))]
    return potentials if involved and involved <= set(roots) - set(improper) else []


def constant_value(expression: Any) -> float | None:
    """The one number that fills an expression, if there is one."""
    value = get_underlying_scalar_constant_value(expression, raise_not_constant=False)
    return None if isinstance(value, pt.Variable) else float(value)


def _is_indicator(term: Any) -> bool:
    """Whether a log factor can only be 0 or −∞."""
    if (value := constant_value(term)) is not None:
        return value in (0, -np.inf)
    node = term.owner
    op = node and core_op(node)
    if isinstance(op, ps.Log):
        return bool(node.inputs[0].dtype == "bool") or _is_zero_or_one(node.inputs[0])
    if isinstance(op, ps.Switch):
        return all(map(_is_indicator, node.inputs[1:]))
    passes = node and (isinstance(node.op, Sum | DimShuffle) or isinstance(op, ps.Add | ps.Identity))
    return bool(passes) and all(map(_is_indicator, node.inputs))


def _is_zero_or_one(factor: Any) -> bool:
    node = factor.owner
    is_switch = node is not None and isinstance(core_op(node), ps.Switch)
    return is_switch and all(constant_value(branch) in (0, 1) for branch in node.inputs[1:])


def observed_values(model: Any, variables: Sequence[Any]) -> dict[str, Any]:
    values = [model.rvs_to_values[variable] for variable in variables]
    if any(variable in model.free_RVs for variable in ancestors(values)):
        raise ValueError("Observed values depend on a free variable. Write that term as a Potential.")
    arrays = [value.data if isinstance(value, Constant) else Graph([], [value])()[0] for value in values]
    return {variable.name: np.asarray(array) for variable, array in zip(variables, arrays, strict=True)}


def require_supported(model: Any, allowed: frozenset[str]) -> None:
    """Refuse a model whose log density is not a normalised density."""
    everything = [*model.basic_RVs, *model.potentials, *model.rvs_to_values.values()]
    if any(isinstance(node.op, MinibatchOp | MinibatchRandomVariable) for node in toposort(everything)):
        raise ValueError(
            "The model uses Minibatch or total_size, so its log density is not that of the data. "
            "Give it all the observations, with no total_size."
        )
    for variable in unvouched(model, model.free_RVs) if reparameterised(model) else model.free_RVs:
        if variable.type.dtype.startswith("float") and may_have_point_masses(model, variable):
            raise ValueError(
                f"{variable.name!r} may have point masses, and is neither continuous nor of integer type. Give it "
                "a continuous prior, and clip or round it where it is used; or mix its parts by a discrete variable."
            )
    for variable in unvouched(model, model.basic_RVs):
        for kind, reason in _NO_DENSITY.items():
            if contains(model, variable, kind):
                raise ValueError(f"{variable.name!r} is {reason}.")
    unknown = [v for v in unvouched(model, model.basic_RVs) if contains(model, v, _IMPROPER)]
    unknown += [] if constraints(model, allowed) else unvouched(model, model.potentials)
    if names := [term.name for term in unknown if not is_named(model, term, allowed)]:
        raise ValueError(
            f"The Flat, HalfFlat or Potential terms {names} leave the marginal likelihood with an unknown constant. "
            f"Use proper priors; or, if they are as you mean them and shared by every model that you will compare, "
            f"pass allow_improper={[term.name for term in unknown]}. If a Potential is a proper prior or a "
            "likelihood, say so with bridgestats.vouch."
        )
