"""A model's group effects, and how finely the data resolve them.

Centred effects form a funnel where their scale is below that resolution, and non-centred ones a curved ridge
where it is above. Partial centring has neither. Their mean is often not resolved at all, as an intercept takes it
up: that mean is then left non-centred, and the intercept is measured from it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.distributions.transforms import ZeroSumTransform
from pytensor.compile.ops import ViewOp
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scalar import Identity, Mul
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.subtensor import AdvancedSubtensor

from bridgestats.adapter import terms
from bridgestats.adapter.parameters import Parameters
from bridgestats.adapter.sampling import Settings, sample, starting_points
from jeffreys.arrays import Array

_SCOUTING, _ATTEMPTS = Settings(100, 150, 0.8), 4
# Centred effects are left as they are if their scale is this many times the resolution.
_WELL_RESOLVED = 3
# A variable takes up the effects' mean if that explains this much of its SD.
_ABSORBED = 0.4


class Hierarchy(NamedTuple):
    """Any of these numbers give the same evidence.

    Attributes
    ----------
    resolution
        Roughly each effect's posterior SD about their mean.
    absorbers
        The variables that move with the effects' mean, and how fast.
    """

    scale: Any
    resolution: Array
    is_awkward: bool
    absorbers: dict[Any, Array]


def hierarchies(model: Any) -> dict[Any, Hierarchy]:
    """By the normal variable that holds the effects or their standard scores, from a short run of the sampler."""
    scales = _scales(model)
    if not scales or model.discrete_value_vars:
        return {}
    parameters, rng = Parameters(model), np.random.default_rng(0)
    try:
        density = parameters.density()
        for start in starting_points(density, parameters.start, _ATTEMPTS, rng):
            chain = sample(density, start[None], _SCOUTING, rng, lambda _: None).points[0]
            # A chain that sticks in a funnel's neck would make the effects seem finely resolved.
            if 2 * len(np.unique(chain[:, 0])) > len(chain):
                break
        points = parameters.layout.split(chain)
    except ValueError:  # The fit itself will say what is wrong.
        return {}
    found, means = {}, {}
    for variable, (scale, is_centred) in scales.items():
        effects = variable - location_and_scale(variable)[0] if is_centred else variable * scale
        draws, spreads, own = parameters.graph([effects, scale + 0 * variable, variable]).map(*points)
        resolution = (draws - draws.mean(1, keepdims=True)).std(0)
        if draws.shape == own.shape and np.all(resolution > 0):
            is_awkward = not is_centred or np.median(np.abs(spreads) / resolution) < _WELL_RESOLVED
            found[variable] = Hierarchy(scale, resolution, bool(is_awkward), {})
            if variable.ndim == 1 and np.all(spreads == spreads[:, :1]) and not is_zero_sum(variable):
                means[variable] = draws.mean(1) - draws.mean()
    unmoved = {*scales, *ancestors([scale for scale, _ in scales.values()])}
    design = np.transpose(list(means.values()))
    for other, draws in zip(parameters.variables, points, strict=True) if means else ():
        if other not in unmoved and model.rvs_to_transforms[other] is None:
            slopes = np.linalg.lstsq(design, draws.reshape(len(draws), -1))[0].reshape(-1, *draws.shape[1:])
            for (variable, mean), slope in zip(means.items(), slopes, strict=True):
                if np.any(is_large := np.abs(slope) * mean.std() > _ABSORBED * draws.std(0)):
                    found[variable].absorbers[other] = slope * is_large
    return found


def is_zero_sum(variable: Any) -> bool:
    return isinstance(variable.owner.op, pm.ZeroSumNormal)


def location_and_scale(variable: Any) -> tuple[Any, Any]:
    """Of a normal variable, which may sum to zero."""
    first, second = variable.owner.op.dist_params(variable.owner)
    return (0, first.squeeze()) if is_zero_sum(variable) else (first, second)


def _scales(model: Any) -> dict[Any, tuple[Any, bool]]:
    """Each hierarchy's scale, and whether it is written centred."""

    def is_normal(variable: Any) -> bool:
        transform = model.rvs_to_transforms[variable]
        if is_zero_sum(variable):
            return variable.ndim == 1 and isinstance(transform, ZeroSumTransform)
        return isinstance(variable.owner.op, pm.Normal) and variable.ndim > 0 and transform is None

    normals = {
        each: location_and_scale(each) for each in terms.unvouched(model, model.free_RVs) if is_normal(each)
    }

    def is_scale(expression: Any) -> bool:
        parents = set(ancestors([expression])).intersection(model.basic_RVs)
        return bool(parents) and parents.isdisjoint([*normals, *model.observed_RVs])

    found = {each: (scale, True) for each, (_, scale) in normals.items() if is_scale(scale)}
    standard = {
        each
        for each, given in normals.items()
        if not is_zero_sum(each) and list(map(terms.constant_value, given)) == [0, 1]
    }
    for node in toposort([*model.observed_RVs, *model.potentials]):
        if not isinstance(getattr(node.op, "scalar_op", None), Mul) or len(node.inputs) != 2:
            continue
        for factor, scale in (node.inputs, node.inputs[::-1]):
            score = factor if factor in standard else _behind(factor) if all(scale.broadcastable) else None
            if score in standard and is_scale(scale):
                found.setdefault(score, (scale if score is factor else scale.squeeze(), False))
    return found


def _behind(expression: Any) -> Any:
    """What was indexed or reshaped to give this."""
    while (node := expression.owner) and isinstance(
        getattr(node.op, "scalar_op", node.op), AdvancedSubtensor | DimShuffle | Identity | ViewOp
    ):
        expression = node.inputs[0]
    return expression
