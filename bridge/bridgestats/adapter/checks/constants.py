"""Distributions whose constant PyMC omits, or has had wrong: each is set against its closed form at every fit."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.multivariate import CARRV, LKJCorrRV, _LKJCholeskyCovRV
from scipy.special import betaln

from bridgestats._types import Floats
from bridgestats.adapter import distributions
from bridgestats.adapter.graphs import graph_work
from bridgestats.adapter.parameters import Parameters

_NEGLIGIBLE = 1e-4


def omitted_constant(parameters: Parameters, variable: Any, points: Floats) -> float:
    """What PyMC's log density of this variable lacks. `points` are posterior draws."""
    model, probes = parameters.model, points[:: 1 + len(points) // 3]
    if distributions.contains(model, variable, CARRV):
        exact, jacobian = _car(parameters, variable, probes), False
    elif isinstance(variable.owner.op, LKJCorrRV | _LKJCholeskyCovRV) and variable in parameters.variables:
        exact, jacobian = _lkj(parameters, variable, probes, 1e-5 * points.std(axis=0)), True
    else:
        return 0.0
    stated = parameters.logp([variable], jacobian=jacobian)
    gaps = exact - [stated(*parameters.layout.split(probe))[0] for probe in probes]
    if not np.ptp(gaps) < 10 * _NEGLIGIBLE:
        raise ValueError(
            f"The log density that PyMC {pm.__version__} gives {variable.name!r} differs from its closed form by "
            "more than a constant. Leave its default transform in place, and upgrade PyMC."
        )
    gap = float(np.median(gaps))
    return gap if abs(gap) > _NEGLIGIBLE else 0.0


def _car(parameters: Parameters, variable: Any, probes: Floats) -> Floats:
    """A normal density with precision τ(D − αW)."""
    node = variable.owner
    if not isinstance(node.op, CARRV) or variable.ndim != 1:
        raise ValueError(
            f"PyMC's CAR density for {variable.name!r} lacks a constant, which is supplied only for a single vector. "
            "Write it as pm.MvNormal with precision tau * (D - alpha * W)."
        )
    graph, values = parameters.graph([variable, *node.op.dist_params(node)[:4]]), []
    for probe in probes:
        value, mean, weights, alpha, tau = graph(*parameters.layout.split(probe))
        precision, residual = tau * (np.diag(weights.sum(axis=0)) - alpha * weights), value - mean
        values.append((np.linalg.slogdet(precision / (2 * np.pi))[1] - residual @ precision @ residual) / 2)
    return np.array(values)


def _lkj(parameters: Parameters, variable: Any, probes: Floats, steps: Floats) -> Floats:
    """The density of Lewandowski, Kurowicka and Joe (2009), times that of any standard deviations.

    The Jacobian from the unconstrained values to these comes from finite differences.
    """
    node, part = variable.owner, parameters.layout.slices[parameters.variables.index(variable)]
    scaled = isinstance(node.op, _LKJCholeskyCovRV)
    graph = parameters.graph([variable, *node.inputs[-2 - scaled :][:2]])
    shifts, values = np.diag(steps)[part], []
    for probe in probes:
        roots, sizes, etas = graph.map(
            *parameters.layout.split(np.array([probe, *(probe + shifts), *(probe - shifts)]))
        )
        n, eta = int(sizes.flat[0]), float(etas.flat[0])
        if scaled:
            packed, roots = roots, np.zeros((*roots.shape[:-1], n, n))
            roots[..., *np.tril_indices(n)] = packed
        sd = np.linalg.norm(roots, axis=-1)
        roots = roots / sd[..., None]
        free = (roots @ roots.mT)[..., *np.tril_indices(n, -1)]
        free = np.concatenate([free, sd], axis=-1) if scaled else free
        above, below = np.split(free[1:].reshape(2 * len(shifts), -1), 2)
        k = np.arange(1, n)
        log_volume = k @ ((2 * eta - 2 + k) * np.log(2) + betaln(eta + (k - 1) / 2, eta + (k - 1) / 2))
        value = np.sum(2 * (eta - 1) * np.linalg.slogdet(roots[0])[1] - log_volume)
        if scaled:
            with graph_work():
                of_sd = parameters.graph([pm.logp(node.inputs[-1], sd[0], warn_rvs=False).sum()])
            value += of_sd(*parameters.layout.split(probe))[0]
        values.append(value + np.linalg.slogdet((above - below) / (2 * steps[part, None]))[1])
    return np.array(values)
