"""The probability that some coefficients of a normal linear model are all positive, as a smooth integrand.

The coefficients are taken one after another, each from its conditional normal cut at zero (Genz 1992). Those
normals are shifted towards the constrained fit, which keeps the weights even far into the tail (Botev 2017).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from jeffreys.arrays import Array

_ROUNDS = 6


def positive_coefficients(root: Array, df: float, scores: Array) -> tuple[Array, Array, Array]:
    """Map scores to σ and to positive coefficients, and give first the log density of the scores.

    That density integrates to the probability over as many scores as there are coefficients. One further score
    gives the first coefficient its value, which is otherwise left at zero.

    Parameters
    ----------
    root
        (point, column, column): the Cholesky factor of the cross-products, with the response last.
    df
        The degrees of freedom of σ.
    """
    factor, target, residual = root[:, :-1, :-1], root[:, -1, :-1], root[:, -1, -1] ** 2
    size, half = target.shape[1], df / 2
    best, misfit, variance = _constrained_fit(factor, target, residual, df)
    tilt = misfit - variance[:, None] / best / np.diagonal(factor, axis1=1, axis2=2)
    tilt[:, 0] = 0

    sigma = np.sqrt(variance) * np.exp(-np.clip(scores[:, 0] / math.sqrt(half), -100, 100) / 2)
    gamma = residual / sigma**2 / 2
    log_density = half * np.log(gamma) - gamma - math.lgamma(half) - math.log(half) / 2
    log_density -= (scores[:, 1:size] ** 2 + math.log(math.tau)).sum(1) / 2
    values = np.zeros_like(target)
    for step, column in enumerate(reversed(range(size)), 1):
        shift = tilt[:, column] / sigma
        centre = (target[:, column] - np.vecdot(factor[:, :, column], values)) / sigma + shift
        log_mass = log_ndtr(centre)
        log_density += log_mass
        if step < scores.shape[1]:
            noise = -ndtri_exp(np.minimum(log_mass + log_ndtr(-scores[:, step]), -1e-300))
            values[:, column] = np.maximum(centre + noise, 0) * sigma / factor[:, column, column]
            log_density -= shift * (noise + shift / 2)
    return log_density, sigma, values


def _constrained_fit(factor: Array, target: Array, residual: Array, df: float) -> tuple[Array, Array, Array]:
    """Least squares with a log barrier at zero: the coefficients, their misfit to `target`, and σ².

    It only steers the map, so a fixed number of rounds will do, and keeps the map smooth.
    """
    gram, sums = factor @ factor.mT, (factor @ target[..., None])[..., 0]
    size = target.shape[1]
    best, variance = np.zeros_like(target), (residual + np.vecdot(target, target)) / df
    for _ in range(_ROUNDS):
        for column in range(size):
            own = gram[:, column, column]
            left = sums[:, column] - np.vecdot(gram[:, column], best) + own * best[:, column]
            best[:, column] = np.sqrt(variance / own) * np.exp(np.arcsinh(left / np.sqrt(4 * own * variance)))
        if size > 1:
            # Newton's step, relative to each coefficient and bent so that it cannot cross zero.
            slope = (sums - (gram @ best[..., None])[..., 0]) * best + variance[:, None]
            curvature = gram * best[:, None] * best[..., None] + variance[:, None, None] * np.eye(size)
            step = np.linalg.solve(curvature, slope[..., None])[..., 0]
            best *= (1 + np.maximum(step, 0)) / (1 + np.maximum(-step, 0) * (1 + step**2))
        misfit = (factor.mT @ best[..., None])[..., 0] - target
        variance = (residual + np.vecdot(misfit, misfit)) / df
    return best, misfit, variance
