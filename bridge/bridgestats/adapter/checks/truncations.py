"""Refuses a truncation that PyMC cannot normalise accurately."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.truncated import TruncatedRV

from bridgestats._types import Floats
from bridgestats.adapter import distributions, terms
from bridgestats.adapter.graphs import graph_work
from bridgestats.adapter.parameters import Parameters

# PyMC finds the mass between two bounds as a difference of probabilities, each good to about 1e-16.
_MIN_TRUNCATED_MASS = 1e-10


def require_accurate_truncation(parameters: Parameters, points: Floats | None) -> None:
    """Check truncations that depend on parameters at `points`; or, given None, those that do not."""
    model = parameters.model
    for variable in terms.unvouched(model, model.basic_RVs):
        for node in distributions.random_nodes(model, variable):
            if not isinstance(node.op, TruncatedRV) or bool(parameters.parents(node.inputs)) == (
                points is None
            ):
                continue
            probes = parameters.start[None] if points is None else points[:: 1 + len(points) // 50]
            with graph_work():
                graph = parameters.graph([_truncated_mass(node).min()])
            mass = np.min([graph(*parameters.layout.split(probe))[0] for probe in probes])
            if not mass >= _MIN_TRUNCATED_MASS:
                raise ValueError(
                    f"The truncation of {variable.name!r} keeps less than {_MIN_TRUNCATED_MASS:g} of its "
                    "distribution, too little for PyMC to normalise accurately. Choose a distribution that "
                    "puts its mass between the bounds."
                )


def _truncated_mass(node: Any) -> Any:
    *inputs, lower, upper = node.inputs
    base = node.op.base_rv_op.make_node(*inputs).default_output()
    lower = lower if base.dtype.startswith("float") else lower - 1
    below = pt.switch(
        pt.isinf(lower), 0.0, pt.exp(pm.logcdf(base, pt.cast(lower, "float64"), warn_rvs=False))
    )
    above = pt.switch(
        pt.isinf(upper), 1.0, pt.exp(pm.logcdf(base, pt.cast(upper, "float64"), warn_rvs=False))
    )
    return above - below
