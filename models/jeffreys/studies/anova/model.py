"""The PyMC model of an ANOVA.

The free variables are standardised coordinates of the g's, σ and the coefficients, with a posterior near a
unit normal. The effects of the largest random factor are in the likelihood's covariance, so the sampler's job
does not grow with the number of subjects.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bridgestats
from jeffreys.arrays import Array
from jeffreys.studies.anova.fit import ReducedModel
from jeffreys.studies.anova.posterior import AnovaPosterior
from jeffreys.studies.anova.strata import Scatter

_LOG_TAU = math.log(math.tau)
_PILOT = 4096
_SCORES = np.array([-1.5, 0.0, 1.5])
_LEVELS = np.array([0.0668, 0.5, 0.9332])


def build_model(posterior: AnovaPosterior, names: Sequence[str], observations: Array) -> pm.Model:
    """`names` are those of the model's reported effects."""
    spec, mean, norm = posterior.fit.model, posterior.mean, posterior.norm
    free = spec.to_effects.shape[1] - spec.gaps
    # These draws only shape the sampler's job. Any others would leave the normalising constant as it is.
    weights, pilot_log_g, pilot_sigma, pilot_coefficients = posterior.weighted(
        _PILOT, np.random.default_rng(0)
    )
    with pm.Model(model=None) as model:
        n, data_mean, data_norm = (
            pm.Data(f"data_{name}", float(value))
            for name, value in {"n": spec.n, "mean": mean, "norm": norm}.items()
        )
        # Until they are reported, σ and the coefficients are in units of the response's norm.
        log_sigma, log_joint = _skewed("sigma", np.log(pilot_sigma), weights)
        sigma = pt.exp(log_sigma)
        g = None
        if spec.names:
            model.add_coord("term", spec.names)
            # The g's are measured against σ², and so rise together as it falls.
            deviation = np.log(pilot_sigma) - weights @ np.log(pilot_sigma)
            shear = weights * deviation @ pilot_log_g / (weights @ deviation**2)
            level = pilot_log_g - np.outer(np.log(pilot_sigma), shear)
            log_g, log_jacobian = _skewed("g", level, weights, "term")
            log_g += pm.Data("g_shear", shear) * log_sigma
            g = pm.Deterministic("g", pt.exp(log_g), dims="term")
            log_joint += log_jacobian + log_prior_of_g(spec, log_g)

        products, log_determinant = cross_products(spec.scatter, g)
        precision = products
        if has_effects := spec.to_effects.shape[1] > 1:
            penalty, log_penalty = _prior_precision(spec, log_g)
            precision = pt.inc_subtensor(products[1:-1, 1:-1], penalty)

        # The response, less the part of it that the gaps of an order account for, in units of σ.
        given = pt.stack([-1 / sigma])
        if spec.gaps:
            positive = pilot_coefficients[:, free:] / pilot_sigma[:, None]
            unit = np.sqrt(weights @ (positive - weights @ positive) ** 2)
            ratio = np.maximum(positive / unit, 1e-300)
            lifted, log_jacobian = _skewed("gaps", ratio + np.log(-np.expm1(-ratio)), weights)
            units = pm.Data("gaps_unit", unit)
            given = pt.concatenate([units * pt.softplus(lifted), given])
            log_joint += log_jacobian + pt.sum(pt.log(units) - pt.softplus(-lifted))

        # The other coefficients are measured from their conditional mean, in conditional standard deviations.
        scores = pm.Flat("intercept_z")[None]
        if free > 1:
            scores = pt.concatenate([scores, pm.Flat("coefficients_z", shape=(free - 1,))])
        split = -1 - spec.gaps
        root = pt.linalg.cholesky(precision[:split, :split])
        pull = pt.linalg.solve_triangular(root, precision[:split, split:] @ given, lower=True)
        standard = pt.concatenate([pt.linalg.solve_triangular(root.T, scores - pull, lower=False), given])
        # The flat prior is on the intercept in the data's units; the other priors are on effects over σ.
        log_scale = log_sigma + pt.log(data_norm)
        log_joint += log_scale - pt.sum(pt.log(pt.diagonal(root)))
        if has_effects:
            log_joint += (log_penalty - standard[1:-1] @ penalty @ standard[1:-1]) / 2
        log_likelihood = (
            -n * (log_scale + _LOG_TAU / 2) - (log_determinant + standard @ products @ standard) / 2
        )
        pm.Potential("log_joint", log_joint + log_likelihood)

        to_effects = pm.Data("data_to_effects", spec.to_effects)
        effects = to_effects @ standard[:-1] * pm.Deterministic("sigma", pt.exp(log_scale))
        pm.Deterministic("intercept", data_mean + effects[0])
        if names:
            model.add_coord("coefficient", list(names))
            pm.Deterministic("coefficients", effects[1:], dims="coefficient")
    bridgestats.declare(
        model, observations=observations, improper={"intercept_z": "location", "sigma_z": "log scale"}
    )
    return model


def _prior_precision(spec: ReducedModel, log_g: Any) -> tuple[Any, Any]:
    """That of the coefficients over σ, and twice the log of their prior's normalising constant."""
    blocks, log_constant = [], -_LOG_TAU * np.float64(spec.to_effects.shape[1] - 1)
    if len(spec.owners):
        own = log_g[pm.Data("prior_owners", spec.owners)]
        blocks.append(pm.Data("prior_penalty", spec.penalty) / pt.exp(own)[:, None])
        log_constant += pm.Data("prior_log_penalty", float(np.linalg.slogdet(spec.penalty)[1])) - pt.sum(own)
    if cut := spec.constraint:
        own = log_g[pm.Data("order_owners", cut.owners)]
        root = pm.Data("order_root", cut.root) / pt.exp(own / 2)[:, None]
        blocks.append(root.T @ root)
        log_constant += 2 * pt.sum(pt.log(pt.diagonal(pt.linalg.cholesky(blocks[-1]))))
        log_constant -= 2 * pm.Data("order_log_mass", float(cut.log_prior_mass))
    return pt.linalg.block_diag(*blocks) if blocks[1:] else blocks[0], log_constant


def log_prior_of_g(spec: ReducedModel, log_g: Any) -> Any:
    """The joint density of the log g's."""
    g, scales = pt.exp(log_g), pm.Data("prior_scales", spec.scales)
    log_prior = pm.logp(pm.InverseGamma.dist(0.5, scales**2 / 2), g) + log_g
    if spec.half_cauchy.any():
        on_sd = pm.logp(pm.HalfCauchy.dist(scales), pt.sqrt(g)) + log_g / 2 - np.log(2)
        log_prior = pt.where(pm.Data("prior_half_cauchy", 1.0 * spec.half_cauchy), on_sd, log_prior)
    return pt.sum(log_prior)


def _skewed(name: str, pilot: Array, weights: Array, dims: str | None = None) -> tuple[Any, Any]:
    """A monotone function of a free variable that draws in the pilot's longer tail, and its log Jacobian."""
    quantiles = np.quantile(pilot, _LEVELS, axis=0, weights=weights, method="inverted_cdf")
    side = np.where(quantiles[2] - quantiles[1] >= quantiles[1] - quantiles[0], 1.0, -1.0)
    short, long = np.sort(np.diff(quantiles, axis=0), axis=0)
    bends = np.logaddexp(0, _SCORES) ** 2
    bend = np.minimum(long - short, 2 * short) / np.diff(bends, 2)[0]
    slope = (short - bend * (bends[1] - bends[0])) / _SCORES[2]
    centre, slope, bend, side = (
        pm.Data(f"{name}_{label}", value)
        for label, value in {
            "centre": quantiles[1] - side * bend * bends[1],
            "slope": slope,
            "bend": bend,
            "side": side,
        }.items()
    )
    z = pm.Flat(f"{name}_z", dims=dims, shape=pilot.shape[1:])
    ramp = pt.softplus(z)
    return centre + side * (slope * z + bend * ramp**2), pt.sum(
        pt.log(slope + 2 * bend * ramp * pt.sigmoid(z))
    )


def cross_products(scatter: Scatter, g: Any) -> tuple[Any, Any]:
    """Wᵀ V⁻¹ W and log det V, where V is the covariance of the subjects' effects plus the residual."""
    within, _, strata, nonorthogonal = scatter
    products, log_determinant = pm.Data("data_within", within), 0.0
    if len(strata.terms):
        variances = (
            1 + pm.Data("data_loadings", strata.loadings) * g[pm.Data("data_stratum_terms", strata.terms)]
        )
        products = products + pt.sum(
            pm.Data("data_scatters", strata.scatters) / variances[:, None, None], axis=0
        )
        log_determinant += pt.sum(pm.Data("data_stratum_counts", strata.counts) * pt.log(variances))
    if len(nonorthogonal.roots):
        roots = pm.Data("data_roots", nonorthogonal.roots)
        covariances = (roots * g[pm.Data("data_pattern_terms", nonorthogonal.terms)]) @ roots.mT
        lower = pt.linalg.cholesky(covariances + np.eye(len(nonorthogonal.terms)))
        patterns = pm.Data(
            "data_patterns", np.repeat(np.arange(len(nonorthogonal.roots)), np.diff(nonorthogonal.starts))
        )
        white = pt.linalg.solve_triangular(
            lower[patterns], pm.Data("data_rows", nonorthogonal.rows), lower=True, b_ndim=2
        )
        white = white.reshape((-1, white.shape[-1]))
        products = products + white.T @ white
        diagonals = pt.diagonal(lower, axis1=1, axis2=2)
        log_determinant += 2 * pt.sum(
            pm.Data("data_pattern_counts", nonorthogonal.counts)[:, None] * pt.log(diagonals)
        )
    return products, log_determinant
