"""Checks on terms whose normalising constant PyMC gets wrong, or leaves to the user."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.truncated import TruncatedRV
from scipy.special import logsumexp

from bridgestats._types import Floats
from bridgestats.adapter import terms
from bridgestats.adapter.graphs import Graph, graph_work
from bridgestats.adapter.line import log_mass
from bridgestats.adapter.parameters import Parameters

# PyMC finds the mass between two bounds as a difference of probabilities, each good to about 1e-16.
_MIN_TRUNCATED_MASS = 1e-10


def require_accurate_truncation(parameters: Parameters, points: Floats | None) -> None:
    """Check truncations that depend on parameters at `points`; or, given None, those that do not."""
    model = parameters.model
    for variable in terms.unvouched(model, model.basic_RVs):
        for node in terms.random_nodes(model, variable):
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


def require_normalised_likelihoods(parameters: Parameters, points: Floats, allowed: frozenset[str]) -> None:
    """Refuse a hand-written likelihood unless it integrates to 1 over the data, at a few draws."""
    model = parameters.model
    for variable in terms.unvouched(model, model.observed_RVs):
        if terms.has_custom_density(model, variable) and not terms.is_named(model, variable, allowed):
            observed = terms.observed_values(model, [variable])[variable.name]
            if not all(_sums_to_one(parameters, variable, observed, point) for point in points[[0, -1]]):
                raise ValueError(
                    f"The custom log density of {variable.name!r} could not be shown to integrate to 1 over each "
                    "observation. Keep every constant, and return -inf outside its support; or, if it is as you "
                    f"mean it, add {variable.name!r} to allow_improper."
                )


def _sums_to_one(parameters: Parameters, variable: Any, observed: Any, point: Floats) -> bool:
    if not isinstance(variable, pt.TensorVariable):
        return False
    with graph_work():
        offset = pt.dscalar()
        pointwise = pm.logp(variable, pt.cast(observed + offset, variable.dtype), warn_rvs=False)
        if pointwise.ndim != observed.ndim:
            return False
        some = pointwise.ravel()[np.unique(np.linspace(0, observed.size - 1, 5).astype(int))]
        graph = Graph([offset, *parameters.values], parameters.model.replace_rvs_by_values([some]))
    graph = graph.bind(parameters.layout.split(point))

    def log_density(offsets: Floats) -> Floats:
        return graph.map(offsets)[0]

    if np.all(observed == np.round(observed)):
        values = log_density(np.arange(-4096.0, 4097.0))
        if np.all(np.abs(logsumexp(np.where(np.isfinite(values), values, -np.inf), axis=0)) < 1e-4):
            return True
    scale = 1e-3 * (float(np.std(observed)) or float(np.abs(observed).max()) or 1.0)
    mass, error = log_mass(log_density, scale, 2**15 if observed.size < 2000 else 2**12)
    return bool(
        variable.dtype.startswith("float") and np.all(np.abs(mass) < 1e-5 + np.minimum(2 * error, 0.05))
    )
