"""The t test with σ and the mean kept as parameters: its PyMC density, and their posteriors."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.numerics.distributions import Component, Draws, PointMass
from jeffreys.studies.ttest import kernels

if TYPE_CHECKING:
    from jeffreys.hypotheses.graphs import Branch
    from jeffreys.studies.ttest.study import TTest


def log_density(study: TTest, branch: Branch, effect: Any) -> Any:
    """The normal density of the observations under dμ dσ/σ, from their sufficient statistics."""
    import pytensor.tensor as pt

    n, df, sd, t, root_n, observed = branch.numbers(
        data_n=study.n,
        data_df=study.df,
        data_sd=study.sd,
        data_t=study.t,
        data_root_n=study.n_effective**0.5,
        data_mean=study.means[0],
    )
    # Given δ, sd/σ peaks near `mode`, and its log has about this spread.
    pull = effect * root_n * t / (2 * pt.sqrt((df + 1) * (df + t**2)))
    mode = pt.sqrt((df + 1) / (df + t**2)) * pt.exp(pt.arcsinh(pull))
    spread = 1 / pt.sqrt(df + 1 + mode**2 * (df + t**2))
    precision = mode * pt.exp(-spread * branch.coordinate("sigma", "log scale"))
    sigma = sd / precision
    squares = df * precision**2 + (t * precision - effect * root_n) ** 2
    log_jacobian = pt.log(spread)
    if study.n2 is None:
        mean = observed + sigma * effect - sd * t / root_n
    else:
        # z is the error of the mean of all observations, in standard errors.
        z = branch.coordinate("mean", "location")
        squares += z**2
        log_jacobian += pt.log(sigma) - pt.log(n) / 2
        centre, imbalance = branch.numbers(data_centre=_overall_mean(study), data_imbalance=_imbalance(study))
        mean = centre + sigma * (z / pt.sqrt(n) - imbalance * effect)
    branch.report(sigma=sigma, mean=mean, difference=effect * sigma)
    return log_jacobian - n * (pt.log(sigma) + math.log(2 * math.pi) / 2) - squares / 2


def _overall_mean(study: TTest) -> float:
    return float(study.means[1] + (study.means[0] - study.means[1]) * study.n1 / study.n)


def _imbalance(study: TTest) -> float:
    """How far the mean of all observations lies above the midpoint of the groups, in differences."""
    return float(study.n1 / study.n - 0.5)


def nuisance_posterior(study: TTest, effect: Component, parameter: str) -> Component:
    """Weighted quasi-random draws, whose quantiles are good to about 1e-3 standard deviations."""
    from scipy.special import logit, ndtri
    from scipy.stats import qmc

    known = ("sigma", "mean", "difference")
    if parameter not in known:
        raise ValueError(f"a t test has no parameter {parameter!r}; it has effect, {', '.join(known)}")
    if isinstance(effect, PointMass) and effect.value == 0 and parameter != "sigma":
        if parameter == "difference":
            return effect
        if study.n2 is None:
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
        return Draws(sigma, weights, (0, math.inf))
    if parameter == "difference":
        lowest, highest = effect.quantile(np.array([0.0, 1.0]))
        return Draws(
            delta * sigma, weights, (0 if lowest >= 0 else -math.inf, 0 if highest <= 0 else math.inf)
        )
    if study.n2 is None:
        return Draws(study.mu + delta * sigma, weights)
    error = ndtri(levels[2]) / math.sqrt(study.n) - _imbalance(study) * delta
    return Draws(_overall_mean(study) + sigma * error, weights)
