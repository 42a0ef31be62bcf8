"""What kind of distribution each term of a model is, and the refusals that need no draws."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.data import MinibatchOp
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.random.op import RandomVariable

from bridgestats.adapter.declarations import declaration_of
from bridgestats.adapter.graphs import Graph

_IMPROPER = {"FlatRV", "HalfFlatRV"}
_POINT_MASSES = {"CensoredRV", "_HurdleRV", "DiracDeltaRV"}
_NO_DENSITY = {
    "ICARRV": "an ICAR term, whose log density leaves out a term in sigma. Use pm.CAR, or write it with "
    "pm.ZeroSumNormal and a Potential that keeps every constant",
    "SimulatorRV": "a Simulator, whose likelihood is random. Write the likelihood as a density",
}


def as_model(model: Any) -> Any:
    """The PyMC model itself, or the one inside a Bambi model."""
    inner = model if isinstance(model, pm.Model) else getattr(getattr(model, "backend", None), "model", None)
    if not isinstance(inner, pm.Model):
        raise ValueError(f"Expected a pm.Model or a built Bambi model, not {type(model).__name__}.")
    return inner


def core_op(node: Any) -> Any:
    """A node's operation, without the wrapper that gives it named dimensions."""
    return getattr(node.op, "core_op", node.op)


def random_nodes(model: Any, variable: Any) -> list[Any]:
    """The nodes of a variable's own distribution: itself last, after any components that it wraps."""
    others = [other for other in model.basic_RVs if other is not variable]
    nodes = toposort([variable], blockers=others)
    return [node for node in nodes if isinstance(core_op(node), RandomVariable | SymbolicRandomVariable)]


def _operations(model: Any, variable: Any) -> Iterator[Any]:
    pending = [core_op(node) for node in random_nodes(model, variable)]
    while pending:
        yield (op := pending.pop())
        if "CustomSymbolicDistRV" in _kinds_of(op) and op.inline_logprob:
            inner = [core_op(node) for node in toposort(op.inner_outputs)]
            pending += [part for part in inner if isinstance(part, RandomVariable | SymbolicRandomVariable)]
        elif hasattr(op, "base_rv_op"):
            pending.append(op.base_rv_op)


def _kinds_of(op: Any) -> set[str]:
    return {kind.__name__ for kind in type(op).__mro__}


def kinds(model: Any, variable: Any) -> set[str]:
    """The class names of a variable's distribution and of its components."""
    return {kind for op in _operations(model, variable) for kind in _kinds_of(op)}


def has_custom_density(model: Any, variable: Any) -> bool:
    """Whether any part of its log density was written outside PyMC, and so need not integrate to 1."""

    def is_custom(op: Any) -> bool:
        if "CustomSymbolicDistRV" in _kinds_of(op):
            return not op.inline_logprob
        return "CustomDistRV" in _kinds_of(op) or not type(op).__module__.startswith(("pymc.", "pytensor."))

    return any(map(is_custom, _operations(model, variable)))


def unvouched(model: Any, terms: Sequence[Any]) -> list[Any]:
    vouched = declaration_of(model).vouched
    return [term for term in terms if term.name not in vouched]


def undeclared(model: Any, terms: Sequence[Any]) -> list[Any]:
    declared = declaration_of(model).terms
    return [term for term in terms if term.name not in declared]


def is_named(model: Any, term: Any, names: frozenset[str]) -> bool:
    """Whether a term is in `names`, with or without its model's own prefix."""
    return term.name in names or model.name_of(term.name) in names


def improper_priors(model: Any, allowed: frozenset[str]) -> list[Any]:
    """The free variables with no proper prior, other than those of a declaration."""
    return [
        variable
        for variable in unvouched(model, model.free_RVs)
        if kinds(model, variable) & _IMPROPER
        or (is_named(model, variable, allowed) and has_custom_density(model, variable))
    ]


def observed_values(model: Any, variables: Sequence[Any]) -> dict[str, Any]:
    values = [model.rvs_to_values[variable] for variable in variables]
    if any(variable in model.free_RVs for variable in ancestors(values)):
        raise ValueError("Observed values depend on a free variable. Write that term as a Potential.")
    arrays = [value.data if isinstance(value, Constant) else Graph([], [value])()[0] for value in values]
    return {variable.name: np.asarray(array) for variable, array in zip(variables, arrays, strict=True)}


def require_supported(model: Any, allowed: frozenset[str]) -> None:
    """Refuse a model whose log density is not a normalised density of continuous parameters."""
    everything = [*model.basic_RVs, *model.potentials, *model.rvs_to_values.values()]
    if any(isinstance(node.op, MinibatchOp | MinibatchRandomVariable) for node in toposort(everything)):
        raise ValueError(
            "The model uses Minibatch or total_size, so its log density is not that of the data. "
            "Give it all the observations, with no total_size."
        )
    for variable in model.free_RVs:
        if not variable.type.dtype.startswith("float") or kinds(model, variable) & _POINT_MASSES:
            raise ValueError(
                f"{variable.name!r} is a discrete latent variable, or has point masses, and bridge sampling needs "
                "continuous ones. Marginalise it out, with pm.Mixture or pymc_extras.marginalize."
            )
    for variable in unvouched(model, model.basic_RVs):
        for kind in kinds(model, variable) & _NO_DENSITY.keys():
            raise ValueError(f"{variable.name!r} is {_NO_DENSITY[kind]}.")
    unknown = [v for v in unvouched(model, model.basic_RVs) if kinds(model, v) & _IMPROPER]
    unknown += unvouched(model, model.potentials)
    if names := [term.name for term in unknown if not is_named(model, term, allowed)]:
        raise ValueError(
            f"The Flat, HalfFlat or Potential terms {names} leave the marginal likelihood with an unknown constant. "
            f"Use proper priors; or, if they are as you mean them and shared by every model that you will compare, "
            f"pass allow_improper={[term.name for term in unknown]}."
        )
