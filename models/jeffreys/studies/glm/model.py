"""A logistic or Poisson regression under the g-prior, as a PyMC model of the counts of its distinct rows.

Along orthonormal directions of the centred columns, the prior of each coefficient is N(0, gc). A quadratic
expansion of the log likelihood picks those directions, and only shapes the sampler's job.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import gammaln, softmax

from jeffreys.hypotheses.pieces import DensityPrior
from jeffreys.modelling.priors import named_prior
from jeffreys.modelling.sampler_form import declared
from jeffreys.modelling.variables import flat, notes, standardise, stands_for
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.laplace import Expansion, expand
from jeffreys.studies.glm.likelihood import Outcomes, Successes
from jeffreys.studies.glm.piece import GeneralisedModel


def build_model(data: Observations, piece: GeneralisedModel) -> pm.Model:
    outcomes, columns, prior = data.outcomes, piece.columns, piece.g
    basis, to_parameters = piece.coordinates(data)
    expansion = expand(outcomes, basis[None], prior)
    nodes, masses = expansion.over_g(prior)
    weights = softmax(masses[0])
    if isinstance(prior, DensityPrior) and len(columns):
        # Where a level has no events the posterior runs out along a narrow ridge, which an axis must follow.
        far = Expansion(outcomes, basis[None], nodes[[np.searchsorted(np.cumsum(weights), 0.5)]] + 16)
        if far.information.min() < 1e-4 * expansion.information.min():
            expansion.align(far)
    with pm.Model(model=None) as model:
        centre, predictors = expansion.intercept[0], outcomes.offset
        if len(columns):
            model.add_coord("coefficient", [data.design.column_names[column] for column in columns])
            variance = named_prior("g", prior, (nodes, weights)) * np.float64(outcomes.unit)
            axes = expansion.axes[0]
            slopes = pm.Normal("orthonormal_coefficients", 0, pt.sqrt(variance), shape=len(columns))
            precision = expansion.information[0] + 1 / variance
            standardise(slopes, expansion.score[0] / precision, precision**-0.5)
            to_coefficients = to_parameters[1:, 1:] @ axes
            pm.Deterministic("coefficients", pt.dot(to_coefficients, slopes), dims="coefficient")
            centre -= pt.sum(expansion.tilt[0] @ axes * slopes)
            predictors = predictors + pt.dot(basis[1:].T @ axes, slopes)
        intercept = flat("intercept", outcomes.link, expansion.intercept[0])
        predictors = predictors + standardise(intercept, centre, expansion.intercept_information[0] ** -0.5)
        observe_counts(data, predictors)
    return declared(model)


def observe_counts(data: Observations, predictors: Any, outcomes: Outcomes | None = None) -> None:
    """At the data's distinct rows, or at `outcomes` that group the same counts more finely."""
    outcomes = outcomes or data.outcomes
    totals, sizes = outcomes.totals, outcomes.sizes
    if isinstance(outcomes, Successes):
        seen = pm.Binomial("successes", sizes.astype(int), logit_p=predictors, observed=totals.astype(int))
        cumulants, orders = pt.softplus(predictors), gammaln(sizes + 1) - gammaln(sizes - totals + 1)
    else:
        seen = pm.Poisson("counts", sizes * pt.exp(predictors), observed=totals.astype(int))
        cumulants, orders = pt.exp(predictors), totals * np.log(sizes)
    constant = np.sum(orders - gammaln(totals + 1))
    notes().log_densities[seen] = constant + pt.sum(totals * predictors - sizes * cumulants)
    notes().log_constant += data.log_constant - constant
    stands_for(data.response, discrete=True)
