"""The PyMC model of a normal linear regression under Zellner's prior.

The free variables are standardised coordinates whose posterior is near a unit normal. The potential holds the
likelihood, the priors and the Jacobians, written in sufficient statistics so that cost does not grow with n.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bridgestats
from jeffreys.arrays import Array
from jeffreys.hypotheses.g_priors import G
from jeffreys.hypotheses.graphs import Branch
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.studies.regression.zellner import LinearModel

_LOG_TAU = math.log(2 * math.pi)


class Units(NamedTuple):
    """What takes a standardised fit back to the data."""

    mean: float
    norm: float
    #: The response along the orthonormal directions of the model's columns, over `norm`.
    projection: Array
    #: Maps coordinates along those directions to coefficients.
    to_coefficients: Array
    names: Sequence[str]


def symbolic_log_g(
    branch: Branch, prior: PointPrior | DensityPrior, centre: float, spread: float
) -> tuple[Any, Any]:
    """log g and the log prior of its free variable. `centre` and `spread` only shape the sampler's job."""
    if isinstance(prior, PointPrior):
        return branch.numbers(prior_log_g=math.log(prior.value))[0], 0.0
    centre_data, spread_data = branch.numbers(g_centre=centre, g_spread=spread)
    offset, log_jacobian = _stretched(branch.coordinate("g"), spread_data)
    log_g = centre_data + offset
    return log_g, log_jacobian + prior.density.symbolic(branch, log_g, G)


def _stretched(z: Any, spread: Any) -> tuple[Any, Any]:
    """A sinh, which is nearly linear over the bulk and draws in exponential tails, and its log slope."""
    up, down = pt.exp(z / 3), pt.exp(-z / 3)
    return 1.5 * spread * (up - down), pt.log(spread * (up + down) / 2)


def build_model(piece: LinearModel, units: Units, observations: Array | str) -> pm.Model:
    fit = piece.likelihood
    with pm.Model(model=None) as model:
        branch = Branch(model, "")
        n, mean, norm, unexplained = branch.numbers(
            data_n=fit.n, data_mean=units.mean, data_norm=units.norm, data_unexplained=fit.unexplained
        )
        if piece.is_null:
            log_sigma, log_joint = _log_sigma(branch, n, unexplained)
            squares = unexplained * pt.exp(-2 * log_sigma)
        else:
            log_sigma, log_joint, squares = _with_coefficients(branch, piece, units, n, norm, unexplained)
        # Until it is reported, sigma is in units of the response's norm.
        log_scale = log_sigma + pt.log(norm)
        intercept_z = branch.coordinate("intercept")
        log_jacobian = log_scale - pt.log(n) / 2
        log_likelihood = -n * (log_scale + _LOG_TAU / 2) - (squares + intercept_z**2) / 2
        pm.Potential("log_joint", log_joint + log_jacobian + log_likelihood)
        pm.Deterministic("intercept", mean + pt.exp(log_jacobian) * intercept_z)
        pm.Deterministic("sigma", pt.exp(log_scale))
    bridgestats.declare(
        model, observations=observations, improper={"intercept_z": "location", "sigma_z": "log scale"}
    )
    return model


def _log_sigma(branch: Branch, n: Any, squares: Any) -> tuple[Any, Any]:
    """log σ, centred where this sum of squares puts it, and the log Jacobian."""
    offset, log_jacobian = _stretched(branch.coordinate("sigma"), 1 / pt.sqrt(2 * (n - 1)))
    return pt.log(squares / (n - 1)) / 2 + offset, log_jacobian


def _with_coefficients(
    branch: Branch, piece: LinearModel, units: Units, n: Any, norm: Any, unexplained: Any
) -> tuple[Any, Any, Any]:
    """log σ; the log priors and Jacobians of g, σ and the coefficients; and the residual squares over σ²."""
    model = pm.modelcontext(None)
    model.add_coord("coefficient", list(units.names))
    projection = pm.Data("data_projection", units.projection, dims="coefficient")
    to_coefficients = pm.Data("data_to_coefficients", units.to_coefficients)

    nodes, weights = piece.g_nodes()
    low, middle, high = np.interp([0.16, 0.5, 0.84], np.cumsum(weights) - weights / 2, nodes)
    log_g, log_g_prior = symbolic_log_g(branch, piece.g, middle, (high - low) / 2)
    kept, lost = pt.sigmoid(log_g), pt.sigmoid(-log_g)
    log_sigma, log_sigma_jacobian = _log_sigma(branch, n, unexplained + lost * pt.sum(projection**2))

    # Along orthonormal directions, and over σ, the prior of each coefficient is N(0, g).
    z = pm.Flat("coefficients_z", dims="coefficient")
    observed = projection * pt.exp(-log_sigma)
    fitted, residual = kept * observed + pt.sqrt(kept) * z, lost * observed - pt.sqrt(kept) * z
    log_prior = -pt.sum(fitted**2 * pt.exp(-log_g) + log_g + _LOG_TAU + pt.softplus(-log_g)) / 2

    pm.Deterministic("g", pt.exp(log_g))
    pm.Deterministic("coefficients", to_coefficients @ fitted * norm * pt.exp(log_sigma), dims="coefficient")
    squares = unexplained * pt.exp(-2 * log_sigma) + pt.sum(residual**2)
    return log_sigma, log_g_prior + log_sigma_jacobian + log_prior, squares
