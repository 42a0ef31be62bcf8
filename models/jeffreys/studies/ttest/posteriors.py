"""The posteriors of a t test's σ and means, given that of its effect size."""

from __future__ import annotations

import math

import numpy as np

from jeffreys.numerics.distributions import Component, Distribution, Draws, PointMass
from jeffreys.studies.ttest import kernels
from jeffreys.studies.ttest.kernels import Summary


def nuisance_posterior(study: Summary, effect: Component, parameter: str) -> Component:
    """Weighted quasi-random draws, whose quantiles are good to about 1e-3 standard deviations."""
    from scipy.special import logit, ndtri
    from scipy.stats import qmc

    known = ("sigma", "mean", "difference")
    if parameter not in known:
        raise ValueError(f"a t test has no parameter {parameter!r}; it has effect, {', '.join(known)}")
    if isinstance(effect, PointMass) and effect.value == 0 and parameter != "sigma":
        if parameter == "difference":
            return effect
        if len(study.sizes) == 1:
            return PointMass(study.mu)
    levels = qmc.Sobol(3, rng=0).random_base2(16).T + 2.0**-32
    delta, m, total = effect.quantile(levels[0]), study.df + 1, study.df + study.t**2
    s = np.arcsinh(delta * study.t * math.sqrt(study.n_effective / (4 * m * total)))
    sharpness = m * np.exp(2 * s)
    # A logistic proposal for log U = log(√total·sd/σ), with tails no lighter than the target's
    # times σ², so that the moments converge too.
    offset = logit(levels[1]) * (0.8 + 2.4 / max(m - 2, 1) ** 2) / np.sqrt(m + sharpness)
    log_weights = kernels.log_tilted_chi(offset, m, sharpness) - np.log(levels[1] * (1 - levels[1]))
    weights = np.exp(log_weights - kernels.laplace_correction(m, np.tanh(s)))
    sigma = study.sd * np.sqrt(total / sharpness) * np.exp(-offset)
    if parameter == "sigma":
        draws = Draws(sigma, weights, (0, math.inf))
    elif parameter == "difference":
        lowest, highest = effect.quantile(np.array([0.0, 1.0]))
        draws = Draws(
            delta * sigma, weights, (0 if lowest >= 0 else -math.inf, 0 if highest <= 0 else math.inf)
        )
    elif len(study.sizes) == 1:
        draws = Draws(study.mu + delta * sigma, weights)
    else:
        draws = Draws(
            study.midpoint(delta * sigma) + sigma * ndtri(levels[2]) / math.sqrt(sum(study.sizes)), weights
        )
    # The posterior of σ falls as σ^(−df − 2).
    return draws if study.df > 1 else Distribution([(1.0, draws)], variance=math.inf)
