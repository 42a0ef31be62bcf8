"""What a parameter does to the data's distribution, found by nudging it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph.traversal import ancestors

from bridgestats._types import Floats
from bridgestats.adapter import distributions, terms
from bridgestats.adapter.declarations import ROLES
from bridgestats.adapter.graphs import Graph
from bridgestats.adapter.parameters import Parameters

_STEPS = np.array([0.0, -1.3, 0.6, 2.1])
# The meaning of each family's last parameters. One with no meaning matches only its like in the same family.
_FAMILIES: list[tuple[tuple[Any, ...], tuple[str | None, ...]]] = [
    ((pm.Normal, pm.StudentT, pm.Laplace, pm.Cauchy, pm.Logistic, pm.Gumbel), ("location", "scale")),
    ((pm.MvNormal, pm.MvStudentT), ("location", None)),
    ((pm.SkewNormal,), ("location", "scale", None)),
    ((pm.TruncatedNormal,), ("location", "scale", None, None)),
    ((pm.Exponential, pm.Gamma, pm.InverseGamma, pm.Weibull, pm.HalfNormal), ("scale",)),
    ((pm.LogNormal,), ("log scale", None)),
    ((pm.Poisson,), ("rate",)),
    ((pm.NegativeBinomial,), ("failures",)),
    ((pm.Bernoulli, pm.Binomial), ("probability",)),
]


@dataclass(frozen=True)
class Role:
    """If `linear`, `response` is the rate at which each observation's `kind` moves. Otherwise it sums up the moves."""

    kind: str
    linear: bool
    response: Floats
    observed: Floats
    #: The mean of what is moved, when every unconstrained parameter is zero.
    level: float = 0.0


def _measured_kinds(parameters: Parameters, variable: Any) -> tuple[str | None, ...]:
    """Which inputs of a likelihood outside those families are its location and scale, by moving the data too."""
    node, model = variable.owner, parameters.model
    inputs = [v for v in node.inputs if hasattr(v.type, "dtype")]
    stand_ins = {
        i: v.type() for i, v in enumerate(node.inputs) if v in inputs and v.dtype.startswith("float")
    }
    alone = node.clone_with_new_inputs([stand_ins.get(i, v) for i, v in enumerate(node.inputs)])
    value = variable.type()
    log_density = model.replace_rvs_by_values(
        [pm.logp(alone.outputs[variable.index], value, warn_rvs=False).sum()]
    )
    point = parameters.layout.split(parameters.start + 0.3)
    graph = Graph([value, *stand_ins.values(), *parameters.values], log_density).bind(point)
    given = dict(zip(stand_ins, parameters.graph([node.inputs[i] for i in stand_ins])(*point), strict=True))
    (data,) = terms.observed_values(model, [variable]).values()
    (before,) = graph(data, *given.values())

    def keeps(moved: list[int], factor: float, shift: float) -> bool:
        changed = [factor * each + shift if i in moved else each for i, each in given.items()]
        after = graph(factor * data + shift, *changed)[0] + data.size * np.log(factor)
        return bool(np.isfinite(before) and np.isclose(after, before, rtol=1e-9))

    location = [i for i in given if keeps([i], 1.0, float(np.std(data)) or 1.0)][:1]
    scale = [i for i in given if i not in location and keeps([i, *location], 1.7, 0.0)][:1]
    kinds = dict.fromkeys(location, "location") | dict.fromkeys(scale, "scale")
    return tuple(kinds.get(i) for i, v in enumerate(node.inputs) if v in inputs)


def _quantities(parameters: Parameters, variable: Any) -> list[tuple[str, Any]]:
    """The parameters of a variable's distribution, by kind."""
    model = parameters.model
    nodes, found = distributions.random_nodes(model, variable), []
    components = {output for node in nodes for output in node.outputs}
    for node in nodes:
        op, inputs = distributions.core_op(node), node.inputs
        if isinstance(op, TruncatedRV):
            op, inputs = op.base_rv_op, inputs[:-2]
        inputs = [pt.as_tensor(v, allow_xtensor_conversion=True) for v in inputs if hasattr(v.type, "dtype")]
        # Hand-written densities share a class name, so their code tells them apart.
        code = [hash(getattr(function, "__code__", function)) for function in distributions.foreign_code(op)]
        known = () if code else next((kinds for families, kinds in _FAMILIES if isinstance(op, families)), ())
        is_plain = nodes == [variable.owner] and isinstance(variable, pt.TensorVariable) and op is node.op
        if not known and is_plain and variable in model.observed_RVs and variable.dtype.startswith("float"):
            known = _measured_kinds(parameters, variable)
        for back, parameter in enumerate(reversed(inputs), 1):
            kind = known[-back] if back <= len(known) else None
            if kind in ("scale", "rate"):
                found.append((f"log {kind}", pt.log(parameter)))
            elif kind == "probability":
                found.append(("log odds", pt.log(parameter) - pt.log1p(-parameter)))
            elif kind == "failures":
                found.append(("log rate", pt.log(inputs[-2] * (1 / parameter - 1))))
            elif kind:
                found.append((kind, parameter))
            elif parameter.dtype.startswith("float") and components.isdisjoint(
                ancestors([parameter], model.basic_RVs)
            ):
                found.append((f"parameter {-back} of {type(op).__name__}{code or ''}", parameter))
    return found


def roles(parameters: Parameters, index: int) -> list[Role | None]:
    """The role of each element of a free variable: in the likelihood or, failing that, in other priors."""
    model, part = parameters.model, parameters.layout.slices[index]
    below = [v for v in parameters.variables if index in parameters.parents(v.owner.inputs)]
    size = len(parameters.start)
    # At zero, other parameters would hide a dependence on them.
    bases = np.array([np.zeros(size), np.full(size, 0.5), parameters.start + np.linspace(0.2, 0.7, size)])
    carried = [
        (
            parameters.layout.slices[parameters.variables.index(v)],
            parameters.graph([centre + pt.zeros_like(v)]),
        )
        for v in below
        if model.rvs_to_transforms[v] is None and len(distributions.random_nodes(model, v)) == 1
        for kind, centre in _quantities(parameters, v)
        if kind == "location" and isinstance(v, pt.TensorVariable)
    ]
    in_likelihood, in_priors = _Responses(parameters, model.observed_RVs), _Responses(parameters, below)
    found = []
    for element in range(part.start, part.stop):
        points = np.repeat(bases[:, None], len(_STEPS), axis=1)
        points[..., element] += _STEPS
        flat = points.reshape(-1, size)
        # Group effects move with their mean, so that a centred hierarchy acts as a non-centred one does.
        for own, graph in carried:
            centres = graph.map(*parameters.layout.split(flat))[0].reshape(*points.shape[:2], -1)
            points[..., own] += centres - centres[:, :1]
        found.append(in_likelihood.role(flat, "") or in_priors.role(flat, "prior "))
    return found


class _Responses:
    """The parameters of some variables' distributions, with one value for each observation."""

    def __init__(self, parameters: Parameters, variables: list[Any]) -> None:
        model, self._layout = parameters.model, parameters.layout
        data = terms.observed_values(model, model.observed_RVs)
        listed = [
            (kind, data.get(v.name), value) for v in variables for kind, value in _quantities(parameters, v)
        ]
        self._kinds, self._data = [each[0] for each in listed], [each[1] for each in listed]
        self._graph = parameters.graph([each[2] for each in listed]) if listed else None

    def role(self, points: Floats, prefix: str) -> Role | None:
        if self._graph is None:
            return None
        outputs = list(
            zip(self._kinds, self._graph.map(*self._layout.split(points)), self._data, strict=True)
        )
        # A shape often moves the scale with it, and a scale the location.
        for kind in sorted(set(self._kinds), key=lambda kind: (kind in ROLES, kind != "log scale", kind)):
            parts = [_by_observation(values, data) for own, values, data in outputs if own == kind]
            values, observed = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
            values = values.reshape(-1, len(_STEPS), values.shape[-1])
            # Away from zero, a large predictor can take a probability or a rate beyond what floats resolve.
            resolved = np.abs(values).max(axis=1) < (20 if kind in ("log odds", "log rate") else np.inf)
            values[1:] = np.where(resolved[1:, None], values[1:], values[:1])
            with np.errstate(all="ignore"):
                moves = np.where(values[:, 1:] == values[:, :1], 0, values[:, 1:] - values[:, :1])
                rates, size = moves / _STEPS[1:, None], np.abs(np.nan_to_num(moves)).max()
                # Rounding alone can move a quantity in which the parameter cancels.
                if not size > 1e-13 * np.abs(np.nan_to_num(values, posinf=0, neginf=0)).max():
                    continue
                if kind in ROLES and np.all(np.abs(rates - rates[0, 0]) <= 1e-6 * size):
                    return Role(prefix + kind, True, rates[0, 0], observed, float(values[0, 0].mean()))
                moves = moves[0] if moves[0].any() else moves[1]
                return Role(
                    prefix + kind, False, np.r_[moves.mean(axis=1), np.abs(moves).mean(axis=1)], observed
                )
        return None


def _by_observation(values: Floats, observed: Any) -> tuple[Floats, Floats]:
    """Values shaped (point, observation), and the data; or zeros, if there are none that line up with them."""
    fits = observed is not None and values.ndim <= observed.ndim + 1
    if not (
        fits and all(a in (1, b) for a, b in zip(values.shape[:0:-1], observed.shape[::-1], strict=False))
    ):
        observed = np.zeros(values.shape[1:])
    return np.array([np.broadcast_to(row, observed.shape).ravel() for row in values], float), observed.ravel()
