"""The t test as a PyMC model of its sufficient statistics."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jeffreys.arrays import Array
from jeffreys.modelling.variables import flat, observe_mean, observe_variance, standardise, stands_for
from jeffreys.studies.ttest.kernels import Summary


def observe(data: Summary, effect: Any, observations: Array | str, *, has_units: bool) -> None:
    """Without units, as from t and n alone, σ and the means would mean nothing, and are not reported."""
    given = log_sigma_given(effect, *np.array([data.t, data.df, data.n_effective, math.log(data.sd)]))
    log_sigma = standardise(flat("log_sigma", "log scale", math.log(data.sd)), *given)
    sigma = pt.exp(log_sigma)
    difference = effect * sigma
    if len(data.sizes) == 1:
        mean = np.float64(data.mu) + difference
        observe_mean("sample_mean", data.means[0], data.sizes[0], mean, sigma)
    else:
        mean = flat("midpoint", "location", sum(data.means) / 2)
        standardise(mean, data.midpoint(difference), sigma / np.sqrt(sum(data.sizes)), is_normal=True)
        half = (np.float64(data.mu) + difference) / 2
        observe_mean("first_mean", data.means[0], data.sizes[0], mean + half, sigma)
        observe_mean("second_mean", data.means[1], data.sizes[1], mean - half, sigma)
    observe_variance("sample_variance", data.sd**2, data.df, sigma)
    stands_for(observations)
    for name, value in {"sigma": sigma, "mean": mean, "difference": difference}.items() if has_units else ():
        pm.Deterministic(name, value)


def log_sigma_given(
    effect: Any, t: Any, df: Any, n_effective: Any, log_sd: Any, *, standardised: bool = True
) -> tuple[Any, Any]:
    """The mode and spread of log σ. With u = sd/σ, the log density is m log u − (ν + t²)u²/2 + δ√n·tu."""
    m, total = df + 1, df + t**2
    if not standardised:  # Then δ is the effect over σ.
        misfit = t - effect * n_effective**0.5 * pt.exp(-log_sd)
        return log_sd + pt.log((df + misfit**2) / m) / 2, (2 * m) ** -0.5
    log_growth = pt.arcsinh(effect * (t * (n_effective / (4 * m * total)) ** 0.5))
    return log_sd + pt.log(total / m) / 2 - log_growth, (m + m * pt.exp(2 * log_growth)) ** -0.5
