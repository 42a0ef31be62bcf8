"""Whether a variable's transform leaves its prior as it was written."""

import warnings
from math import lgamma, prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.multivariate import _LKJCholeskyCovRV
from pymc.distributions.transforms import Ordered, _default_transform
from pymc.logprob.transforms import ChainedTransform
from pytensor.graph.basic import equal_computations
from pytensor.tensor.random.op import RandomVariable

from bridgestats._types import Floats
from bridgestats.adapter import distributions, terms
from bridgestats.adapter.graphs import graph_work
from bridgestats.adapter.parameters import Parameters

# These take no arguments, so a name identifies them, with named dimensions or without.
_PLAIN = {"log", "logodds", "simplex", "circular"}


def _parts(transform: Any) -> list[Any]:
    if type(transform) is ChainedTransform:
        return [part for link in transform.transform_list for part in _parts(link)]
    return [] if transform is None else [transform]


def _default_of(node: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # The user saw any warning when the model was built.
        return _default_transform(
            distributions.core_op(node),
            node.outputs[-1] if node.op.default_output is None else node.default_output(),
        )


def _is_pymcs(transform: Any) -> bool:
    return type(transform).__module__.startswith("pymc.")


def _is_default(transform: Any, node: Any, value: Any) -> bool:
    default = _default_of(node)
    if default is None or not _is_pymcs(transform) or transform.name != default.name:
        return False
    if transform.name in _PLAIN:
        return True
    if type(transform) is not type(default):
        return False
    return bool(equal_computations(*([each.backward(value, *node.inputs)] for each in (transform, default))))


def is_constrained(model: Any, variable: Any) -> bool:
    """Whether a variable lives on a set such as the simplex."""
    defaults = map(_default_of, distributions.random_nodes(model, variable)[-1:])
    return any(default is not None and default.ndim_supp > 0 for default in defaults)


def require_constraining_transforms(model: Any) -> None:
    for variable in terms.unvouched(model, model.free_RVs):
        if model.rvs_to_transforms[variable] is None and is_constrained(model, variable):
            raise ValueError(
                f"{variable.name!r} lives on a constrained set, and has no density without its "
                "transform. Leave its default transform in place."
            )


def known_log_mass(parameters: Parameters, index: int, points: Floats) -> float | None:
    """The log of the prior mass that a variable's transform keeps, or None if it has to be measured."""
    model, variable, value = parameters.model, parameters.variables[index], parameters.values[index]
    node = distributions.random_nodes(model, variable)[-1]
    parts = _parts(model.rvs_to_transforms[variable])
    whole = bool(parts) and _is_default(parts[0], node, value)
    if isinstance(node.op, _LKJCholeskyCovRV) and parts[whole:] == []:
        return _positive_mass(parameters, node.inputs[-1], points)
    extra = parts[whole:]
    if not extra:
        return 0.0
    if len(extra) == 1 and type(extra[0]) is Ordered and not extra[0].positive and _is_exchangeable(node):
        *batch, length = parameters.layout.shapes[index]
        return -prod(batch) * lgamma(length + 1)
    return None


def _positive_mass(parameters: Parameters, scales: Any, points: Floats) -> float | None:
    """The log probability that every standard deviation of an LKJ prior is positive, if it is constant."""
    if getattr(_default_of(scales.owner), "name", None) in ("log", "logodds"):
        return 0.0
    try:
        mass = pm.logccdf(scales, pt.zeros_like(scales), warn_rvs=False).sum()
    except NotImplementedError:
        return None
    (masses,) = parameters.graph([mass]).map(*parameters.layout.split(points))
    return float(masses.mean()) if np.ptp(masses) < 1e-6 else None


def _is_exchangeable(node: Any) -> bool:
    """Whether the elements along the last axis are independent, with the same parameters."""
    if not isinstance(node.op, RandomVariable) or node.op.ndim_supp > 0:
        return False
    return all(all(parameter.type.broadcastable[-1:]) for parameter in node.op.dist_params(node))


def require_valid_transform(parameters: Parameters, index: int, points: Floats) -> None:
    """Check a transform from outside PyMC: its Jacobian against finite differences, and its inverse."""
    variable, value = parameters.variables[index], parameters.values[index]
    transform = parameters.model.rvs_to_transforms[variable]
    parts = _parts(transform)
    if len(parts) > 1 and any(part.name == "circular" for part in parts):
        raise ValueError(f"{variable.name!r} has a transform on top of the circular one. Remove either.")
    if all(map(_is_pymcs, parts)):
        return
    with graph_work():
        inputs = variable.owner.inputs
        image = transform.backward(value, *inputs)
        graph = parameters.graph(
            [image, transform.forward(image, *inputs), transform.log_jac_det(value, *inputs).sum()]
        )
    part, step = parameters.layout.slices[index], 1e-3
    shifts = step * np.eye(points.shape[1])[part]
    for point in points[:: 1 + len(points) // 8]:
        # The mirror image is there to expose a map that folds the line in two.
        mirror = point.copy()
        mirror[part] *= -1
        probes = np.array([point, mirror, *(point + shifts), *(point - shifts)])
        images, back, claimed = graph.map(*parameters.layout.split(probes))
        above, below = np.split(images[2:].reshape(2 * len(shifts), -1), 2)
        measured = (
            np.linalg.slogdet((above - below) / (2 * step))[1] if above.shape[1] == len(shifts) else np.nan
        )
        folded = np.allclose(images[0], images[1], rtol=1e-12, atol=0) and np.any(point[part])
        if folded or not (
            abs(measured - claimed[0]) < 1e-3 and np.allclose(back[0].ravel(), point[part], atol=1e-4)
        ):
            raise ValueError(
                f"The transform {type(transform).__name__} of {variable.name!r} could not be shown to be one-to-one "
                "with the Jacobian that it states. Check its forward, backward and log_jac_det, or use one of PyMC's."
            )
