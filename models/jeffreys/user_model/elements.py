"""One number among a model's free variables, found by its name."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV
from pymc.distributions.transforms import _default_transform
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor.random.op import RandomVariable

from bridgestats.adapter.checks.conditions import margins
from bridgestats.adapter.graphs import Graph, graph_work
from bridgestats.adapter.parameters import Parameters
from jeffreys.data.names import element_place, split_element, unknown

_ELEMENTWISE_TRANSFORMS = (None, "log", "logodds", "interval", "circular", "log_exp_m1")


class Element(NamedTuple):
    """`place` counts through the flattened variable."""

    label: str
    name: str
    shape: tuple[int, ...]
    place: int


def evaluated(expression: Any) -> Any:
    """The value of an expression in data alone, for which compiling would cost more than it saves."""
    with np.errstate(all="ignore"):
        return expression.eval(mode="FAST_COMPILE")


def find_element(model: Any, text: str) -> Element:
    """A scalar by its name, or an element as ArviZ prints it: by its labels, or else by its indices."""
    if not isinstance(text, str):
        raise ValueError(f'name the variable as text, such as "slope" or "beta[age]", not {text!r}')
    name, inside = split_element(text, model.named_vars)
    if name is None:
        raise unknown(text, [each.name for each in model.free_RVs], "free variable")
    variable = model[name]
    if variable not in model.free_RVs:
        raise ValueError(
            f"{name!r} is computed or observed, so it has no prior of its own: write the model with it as a free "
            f"variable, or choose among {[each.name for each in model.free_RVs]}"
        )
    if not variable.dtype.startswith("float"):
        raise ValueError(f"{name!r} is discrete: fit a model for each of its values, and use compare_models")
    if not variable.ndim and text == name:
        return Element(name, name, (), 0)
    _require_separable(model, variable)
    shape = model.initial_point(0)[model.rvs_to_values[variable].name].shape
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    axes = [model.coords.get(dim) or range(size) for dim, size in zip(dims, shape, strict=True)]
    labels = [f"{name}[{', '.join(map(str, each))}]" for each in itertools.product(*axes)]
    if text == name and len(labels) > 1:
        raise ValueError(f"{name!r} has {len(labels)} elements: name one, such as {labels[0]!r}")
    place = element_place(inside, axes) if inside else 0
    if place is None:
        raise unknown(text, labels if shape else [name], "element")
    return Element(labels[place], name, shape, place)


def _require_separable(model: Any, variable: Any) -> None:
    is_single = getattr(variable.owner.op, "ndim_supp", None) == 0 or is_normal_vector(variable)
    if (
        not is_single
        or getattr(model.rvs_to_transforms[variable], "name", None) not in _ELEMENTWISE_TRANSFORMS
    ):
        raise ValueError(
            f"the elements of {variable.name!r} have a joint prior, so one cannot be given a prior of its own: "
            "write the quantity to test as a scalar variable"
        )


def is_normal_vector(variable: Any) -> bool:
    return isinstance(variable.owner.op, pm.MvNormal) and variable.ndim == 1


def part_of(variable: Any, shape: tuple[int, ...], places: Any) -> Any | None:
    """The prior of some elements, as an unnamed variable. None if PyMC cannot restate it for them."""
    node = variable.owner
    if not shape:
        return node.clone().outputs[variable.index]
    if is_normal_vector(variable):
        mean, covariance = node.op.dist_params(node)
        return pm.Normal.dist(mean[places], pt.sqrt(covariance[places, places]))
    if (
        not isinstance(node.op, RandomVariable)
        or isinstance(node.op, CustomDistRV)
        or any(node.op.ndims_params)
    ):
        return None
    arguments = [pt.broadcast_to(each, shape).ravel()[places] for each in node.op.dist_params(node)]
    rng = pt.random.shared_rng(seed=0)
    return node.op(*arguments, size=np.shape(places), rng=rng, return_next_rng=True)[1]


def support(model: Any, element: Element) -> tuple[float, float]:
    """The range of an element's prior, as its transform shows it."""
    variable = model[element.name]
    transform = model.rvs_to_transforms[variable] or _default_transform(variable.owner.op, variable)
    if transform is None:
        return -math.inf, math.inf
    if transform.name == "circular":
        return -math.pi, math.pi
    # At infinity itself, an interval's transform multiplies it by zero.
    ends = [
        transform.backward(pt.as_tensor(np.full(element.shape, far)), *variable.owner.inputs)
        for far in (-1e300, 1e300)
    ]
    if rvs_in_graph(ends):
        raise ValueError(
            f"the range of {element.label} depends on other variables: write it as a share of that range, with "
            "fixed bounds"
        )
    lower, upper = sorted(float(np.ravel(evaluated(end))[element.place]) for end in ends)
    return -math.inf if lower < -1e299 else lower, math.inf if upper > 1e299 else upper


@np.errstate(all="ignore")
def require_defined(model: Any, element: Element) -> None:
    """Where the model is undefined, a prior might be cut or might count against its hypothesis."""
    parameters, variable = Parameters(model), model[element.name]
    index = parameters.variables.index(variable)
    with graph_work():
        limits = [each for each in margins(parameters) if index in parameters.parents([each])]
    if not limits:
        return
    steps = np.geomspace(1e-2, 20 if model.rvs_to_transforms[variable] else 1e8, 12)
    points = np.tile(parameters.start, (2 * len(steps), 1))
    points[:, parameters.layout.slices[index].start + element.place] += np.r_[-steps, steps]
    graph, split = Graph(parameters.values, limits), parameters.layout.split
    # Rounding may break a limit by a little, and a broken one may lie in a branch that is not taken.
    slack = [
        1e-6 * np.abs(each).max(initial=0, where=np.isfinite(each))
        for each in graph(*split(parameters.start))
    ]
    for point in points:
        is_broken = any(
            np.any(each < -least) for each, least in zip(graph(*split(point)), slack, strict=True)
        )
        if is_broken and not np.isfinite(parameters.density().graph(*split(point))[0]):
            raise ValueError(
                f"the model is undefined for some values of {element.label} that its prior allows: give it a "
                "prior with bounds, such as pm.Beta, pm.HalfNormal or pm.Truncated, or use a link function"
            )
