"""A normal linear regression under Zellner's prior, as a PyMC model of its sufficient statistics.

Along orthonormal directions of the centred columns, the prior of each coefficient is N(0, gσ²), and its least
squares estimate is independent of the others.
"""

from __future__ import annotations

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jeffreys.arrays import Array
from jeffreys.modelling.priors import named_prior
from jeffreys.modelling.sampler_form import declared
from jeffreys.modelling.variables import flat, notes, observe_mean, observe_variance, standardise, stands_for
from jeffreys.studies.regression.zellner import LinearModel, Units


def build_model(
    piece: LinearModel, units: Units, observations: Array | str, log_constant: float = 0.0
) -> pm.Model:
    fit, estimates = piece.likelihood, units.projection * units.norm
    n, df = np.float64(fit.n), fit.n - 1 - fit.k
    with pm.Model(model=None) as model:
        g = named_prior("g", piece.g, piece.g_nodes())
        log_sigma = flat("log_sigma", "log scale", math.log(units.norm * math.sqrt(fit.unexplained / df)))
        squares = np.float64(fit.unexplained) + np.float64(fit.explained) / (1 + g)
        standardise(log_sigma, np.log(units.norm) + pt.log(squares / (n - 1)) / 2, (2 * (n - 1)) ** -0.5)
        sigma = pm.Deterministic("sigma", pt.exp(log_sigma))
        intercept = flat("intercept", "location", units.mean)
        standardise(intercept, np.float64(units.mean), sigma / np.sqrt(n), is_normal=True)
        if not piece.is_null:
            model.add_coord("coefficient", list(units.names))
            slopes = pm.Normal("orthonormal_coefficients", 0, pt.sqrt(g) * sigma, shape=len(estimates))
            kept = 1 / (1 + 1 / g)
            standardise(slopes, kept * estimates, pt.sqrt(kept) * sigma, is_normal=True)
            pm.Deterministic("coefficients", units.to_coefficients @ slopes, dims="coefficient")
            pm.Normal("orthonormal_estimates", slopes, sigma, observed=estimates)
        observe_mean("sample_mean", units.mean, n, intercept, sigma)
        observe_variance("residual_variance", units.norm**2 * fit.unexplained / df, df, sigma)
        stands_for(observations)
        notes().log_constant += log_constant
    return declared(model)
