"""Draws of a model's variables from their own distributions, without compiling."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from warnings import catch_warnings

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from bridgestats._types import Floats
from bridgestats.adapter import distributions, plain
from bridgestats.adapter.graphs import graph_work
from bridgestats.adapter.parameters import Parameters

_MAX_JOINT_SIZE = 64  # Each draw of a larger multivariate prior may need a large matrix of its own.


def draw(model: Any, variable: Any, given: Mapping[Any, Any], count: int, rng: np.random.Generator) -> Any:
    """`count` draws, one for each of the `given` draws of the free variables that it depends on."""
    known = {each: model.rvs_to_values[each] for each in model.observed_RVs}
    with graph_work():
        batch = vectorize_graph(variable, known | {each: pt.as_tensor(given[each]) for each in given})
        if batch.ndim == variable.ndim:
            batch = change_dist_size(batch, count, expand=True)
        sources = [v for v in ancestors([batch]) if isinstance(v.type, RandomType) and not v.owner]
        return plain.evaluate([batch], dict(zip(sources, rng.spawn(len(sources)), strict=True)))[batch]


def rough_prior(parameters: Parameters, count: int, rng: np.random.Generator) -> Floats:
    """Unconstrained points from the prior, with NaN for whatever cannot be drawn, such as an improper prior."""
    model, layout = parameters.model, parameters.layout
    drawn: dict[Any, Any] = {}
    points = np.full((count, len(parameters.start)), np.nan)
    with catch_warnings(action="ignore"):
        for variable, shape in zip(parameters.variables, layout.shapes, strict=True):
            parents = [parameters.variables[i] for i in parameters.parents(variable.owner.inputs)]
            if set(parents) <= drawn.keys() and _is_cheap(model, variable, shape):
                with suppress(
                    Exception
                ):  # A distribution may have no generator, or one that fails in any way.
                    values = draw(model, variable, {each: drawn[each] for each in parents}, count, rng)
                    is_ordered = parameters.transform_names[variable] == "ordered"
                    drawn[variable] = np.sort(values) if is_ordered else values
        if drawn:
            columns = parameters.columns([parameters.variables.index(each) for each in drawn])
            points[:, columns] = parameters.unconstrain(list(drawn.values()), list(drawn))
    return points


def _is_cheap(model: Any, variable: Any, shape: Sequence[int]) -> bool:
    is_large = getattr(variable.owner.op, "ndim_supp", 0) and np.prod(shape) > _MAX_JOINT_SIZE
    return not is_large and not distributions.has_custom_density(model, variable)
