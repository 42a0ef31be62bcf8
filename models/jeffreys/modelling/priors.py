"""A piece of a hypothesis as a named variable of a PyMC model."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor.random.op import RandomVariable

from jeffreys.arrays import Array, Number
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior, SampledPrior
from jeffreys.modelling.sampler_form import copy_graph
from jeffreys.modelling.variables import notes, standardise, stretch


class PriorRV(RandomVariable):  # type: ignore[misc]
    """A prior that PyMC lacks. `pm.Truncated` would lose the digits of a cut far in the tail."""

    __props__ = (*RandomVariable.__props__, "piece")
    name, signature, dtype = "prior", "->()", "float64"

    def __init__(self, piece: DensityPrior, **properties: Any) -> None:
        super().__init__(**properties)
        family = "Truncated" * (not piece.is_whole) + type(piece.density).__name__.strip("_")
        self.piece, self._print_name = piece, (family, rf"\operatorname{{{family}}}")

    def rng_fn(self, rng: np.random.Generator, size: Any) -> Array:
        levels = np.asarray(rng.random(size))
        return self.piece.distribution().quantile(levels.ravel()).reshape(levels.shape)


@_logprob.register(PriorRV)  # type: ignore[untyped-decorator]
def _logp(op: PriorRV, values: Any, *inputs: Any, **options: Any) -> Any:
    (value,), piece = values, op.piece
    lower, upper, log_mass = _numbers(piece.lower, piece.upper, piece.log_mass)
    return pt.switch((lower <= value) & (value <= upper), piece.density.logp(value) - log_mass, -np.inf)


def _numbers(*values: Number) -> list[Any]:
    """As elements of one vector, so that any values give the same graph and none is compiled anew."""
    vector = pt.as_tensor(np.array(values, dtype=float))
    return [vector[index] for index in range(len(values))]


def named_prior(name: str, piece: PointPrior | DensityPrior, nodes: tuple[Array, Array] | None = None) -> Any:
    """The variable, or a point's value.

    `nodes` are increasing coordinates with weights that sum to 1, for roughly the variable's posterior.
    """
    if isinstance(piece, PointPrior):
        return pt.as_tensor(np.float64(piece.value))
    points, weights = nodes or piece.distribution().nodes
    quantiles = np.interp([0.16, 0.5, 0.84], np.cumsum(weights) - weights / 2, points)
    variable = piece.density.distribution() if piece.is_whole else None
    ends = [np.float64(end) if math.isfinite(end) else None for end in (piece.lower, piece.upper)]
    variable = pm.modelcontext(None).register_rv(
        PriorRV(piece)(rng=pt.random.shared_rng(seed=0), return_next_rng=True)[1]
        if variable is None
        else variable,
        name,
        default_transform=None if ends == [None, None] else Interval(*ends),
        initval=piece.parameter.value(quantiles[1]),
    )
    z = variable.type()
    coordinate, log_jacobian = _within(z, piece, quantiles)
    value, log_slope = piece.parameter.symbolic(coordinate)
    notes().coordinates[variable] = z, value, log_jacobian + log_slope
    notes().vouched.add(variable.name)
    return variable


def _within(z: Any, piece: DensityPrior, quantiles: Array) -> tuple[Any, Any]:
    """A coordinate within the piece's interval, near these quantiles at z = −1, 0 and 1; and its log Jacobian."""
    ends = [piece.parameter.coordinate(end) for end in (piece.lower, piece.upper)]
    # Distance from the prior's mode is taken on a log-like scale, on which a narrow prior and a far, wide
    # likelihood are features of one size.
    mode, width = piece.density.modes_and_scales(piece.parameter)[0]
    lower, upper, low, middle, high = np.arcsinh((np.array([*ends, *quantiles]) - mode) / width).tolist()
    has_lower, has_upper = math.isfinite(lower), math.isfinite(upper)
    # With one bound the map is a softplus on the posterior's own scale: linear far from the bound.
    anchor = lower if has_lower else upper if has_upper else middle
    unit = upper - lower if has_lower and has_upper else (high - low) / 2 * (-1 if has_upper else 1)

    def unbounded(coordinate: float) -> float:
        position = float((coordinate - anchor) / unit)
        if has_lower and has_upper:
            return math.log(position / (1 - position))
        return position + math.log(-math.expm1(-position)) if has_lower or has_upper else position

    spread = abs(unbounded(high) - unbounded(low)) / 2
    numbers = _numbers(has_lower + has_upper, mode, width, anchor, unit, unbounded(middle), spread)
    bounds, mode, width, anchor, unit, centre, spread = numbers
    free, log_jacobian = stretch(z, centre, spread)
    up, down = pt.softplus(free), pt.softplus(-free)
    position = pt.switch(bounds > 1, pt.exp(-down), pt.switch(bounds > 0, up, free))
    log_jacobian += pt.switch(bounds > 1, -up - down, pt.switch(bounds > 0, -down, 0))
    distance = anchor + unit * position
    return mode + width * pt.sinh(distance), log_jacobian + pt.log(pt.abs(unit) * width * pt.cosh(distance))


def custom_prior(
    piece: SampledPrior, suffix: str, taken: Collection[str], likelihood: tuple[float, float] | None
) -> Any:
    """Copy a user's variables into the model, and return the effect.

    Names that are `taken` get a prefix. `likelihood` is the centre and width of the data's pull on the effect.
    """
    model, source, copies = pm.modelcontext(None), piece.model, dict[Any, Any]()
    for original in (each for each in source.named_vars.values() if each not in source.data_vars):
        variable = copy_graph(original, copies)
        name = "prior_" * (original.name in taken) + original.name + suffix
        if original not in source.free_RVs:
            copies[original] = pm.Deterministic(name, variable)
            continue
        transform, start = source.rvs_to_transforms[original], source.rvs_to_initial_values[original]
        copies[original] = model.register_rv(variable, name, default_transform=transform, initval=start)
        notes().custom.add(variable.name)
        if transform is None and _can_form_funnel(variable):
            *_, centre, spread = variable.owner.op.dist_params(variable.owner)
            if likelihood and original is piece.effect:
                pull, width = _numbers(*likelihood)
                share = spread**2 / (spread**2 + width**2)
                centre, spread = centre + share * (pull - centre), pt.sqrt(share) * width
            standardise(variable, centre, spread)
    return copy_graph(piece.effect, copies)


def _can_form_funnel(variable: Any) -> bool:
    """Whether this is a location-scale variable whose scale is itself random."""
    node = variable.owner
    location_scale = isinstance(node.op, (pm.Normal, pm.Cauchy, pm.StudentT, pm.Laplace, pm.Logistic))
    return not variable.ndim and location_scale and bool(rvs_in_graph(node.op.dist_params(node)[-1:]))
