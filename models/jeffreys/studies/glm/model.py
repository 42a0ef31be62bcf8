"""The PyMC model of a logistic or Poisson regression under the g-prior.

The free variables are standardised by a quadratic expansion of the log likelihood, which only shapes the
sampler's job. The potential holds the likelihood, the priors and the Jacobians.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import softmax

import bridgestats
from jeffreys.arrays import Rows
from jeffreys.hypotheses.graphs import Branch
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.laplace import LOG_TAU, Expansion, expand
from jeffreys.studies.glm.likelihood import Successes
from jeffreys.studies.regression.model import symbolic_log_g


def build_model(data: Observations, columns: Rows, prior: PointPrior | DensityPrior) -> pm.Model:
    outcomes, basis = data.outcomes, data.basis(columns)
    expansion = expand(outcomes, basis[None], prior)
    nodes, masses = expansion.over_g(prior)
    weights = softmax(masses[0])
    low, middle, high = np.interp([0.16, 0.5, 0.84], np.cumsum(weights) - weights / 2, nodes)
    if isinstance(prior, DensityPrior) and len(columns):
        # Where a level has no events the posterior runs out along a narrow ridge, which an axis must follow.
        far = Expansion(outcomes, basis[None], np.array([middle + 16]))
        if far.information.min() < 1e-4 * expansion.information.min():
            expansion.align(far)
    with pm.Model(model=None) as model:
        branch = Branch(model, "")
        centre, spread, log_constant = branch.numbers(
            intercept_centre=expansion.intercept[0],
            intercept_spread=expansion.intercept_information[0] ** -0.5,
            data_log_constant=data.log_constant,
        )
        step, log_prior = _stretched(branch.coordinate("intercept"), spread)
        intercept, predictors = centre + step, pm.Data("data_offset", outcomes.offset)
        if len(columns):
            model.add_coord("coefficient", [data.design.column_names[column] for column in columns])
            log_g, log_g_prior = symbolic_log_g(branch, prior, middle, (high - low) / 2)
            slopes, log_slope_prior = _slopes(branch, expansion, log_g, outcomes.unit)
            axes = expansion.axes[0]
            intercept -= pt.sum(pm.Data("intercept_tilt", expansion.tilt[0] @ axes) * slopes)
            predictors += pm.Data("data_basis", basis[1:].T @ axes) @ slopes
            to_coefficients = pm.Data("data_to_coefficients", data.to_parameters(columns)[1:, 1:] @ axes)
            pm.Deterministic("coefficients", to_coefficients @ slopes, dims="coefficient")
            log_prior += log_g_prior + log_slope_prior
        predictors += pm.Deterministic("intercept", intercept)
        cumulant = pt.softplus(predictors) if isinstance(outcomes, Successes) else pt.exp(predictors)
        totals, sizes = pm.Data("data_totals", outcomes.totals), pm.Data("data_sizes", outcomes.sizes)
        pm.Potential("log_joint", log_prior + log_constant + pt.sum(totals * predictors - sizes * cumulant))
    role = "log odds" if isinstance(outcomes, Successes) else "log rate"
    bridgestats.declare(model, observations=data.response, discrete=True, improper={"intercept_z": role})
    return model


def _stretched(z: Any, spread: Any) -> tuple[Any, Any]:
    """A step of about `spread` times z, and its log Jacobian. The sinh draws in the tails of sparse data."""
    return 4 * spread * pt.sinh(z / 4), pt.sum(pt.log(spread * pt.cosh(z / 4)))


def _slopes(branch: Branch, expansion: Expansion, log_g: Any, unit: float) -> tuple[Any, Any]:
    """The coefficients along the expansion's axes, and their log prior and Jacobian."""
    pm.Deterministic("g", pt.exp(log_g))
    log_variance = log_g + pt.log(branch.numbers(prior_unit=unit)[0])
    pull = pm.Data("coefficients_pull", expansion.score[0], dims="coefficient")
    precision = pm.Data("coefficients_information", expansion.information[0]) + pt.exp(-log_variance)
    step, log_jacobian = _stretched(pm.Flat("coefficients_z", dims="coefficient"), precision**-0.5)
    slopes = pull / precision + step
    log_prior = -pt.sum(slopes**2 * pt.exp(-log_variance) + log_variance + LOG_TAU) / 2
    return slopes, log_prior + log_jacobian
