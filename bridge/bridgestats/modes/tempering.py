"""Carries particles from a broad reference to the target through powers of their ratio. No gradient is needed.

Points are columns here, as for proposals.
"""

import numpy as np
from scipy.optimize import brentq

from bridgestats._types import Floats, LogDensity
from bridgestats.proposals.flow import Flow, Image, standard_normal

_KEPT_SHARE = 0.6  # Of the effective sample size, at each stage.
_MAX_STAGES = 300


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def differential_steps(points: Floats, rng: np.random.Generator) -> Floats:
    """Symmetric steps along differences of particles, at many scales and in random subsets of the coordinates."""
    size, count = points.shape
    steps = points[:, rng.permutation(count)] - points[:, rng.permutation(count)]
    # A whole difference carries a particle from one mode to another.
    whole = rng.random(count) < 0.1
    steps *= np.where(whole, 1, np.exp(-5 * rng.random(count) ** 2))
    moved = rng.random((size, count), np.float32) < np.where(whole, 1, size ** -rng.random(count))
    moved[rng.integers(size, size=count), np.arange(count)] = True
    steps *= moved
    return steps


def temper(log_density: LogDensity, reference: Flow, starts: Floats, rng: np.random.Generator) -> Floats:
    """Particles that lie roughly as the target does, from `starts` that lie roughly as the reference does."""

    def log_ratio(scores: Floats) -> Floats:
        points, jacobian = reference.generate(scores)
        return log_density(points) - jacobian - standard_normal(scores)

    size, count = starts.shape
    scores = Image(starts, np.zeros(count)).through(*reference.layers).points
    ratios, power = log_ratio(scores), 0.0
    if np.isfinite(ratios).sum() < 10:
        raise ValueError(
            f"The density is zero or undefined at nearly all of {count:,} points from the prior. Check the "
            "likelihood, or narrow the prior to where it is positive."
        )
    for _ in range(_MAX_STAGES):
        rise = _next_rise(ratios, 1 - power)
        totals = np.cumsum(np.exp(rise * (ratios - ratios.max())))
        chosen = totals.searchsorted((np.arange(count) + rng.uniform(1e-9, 1)) / count * totals[-1])
        scores, ratios, power = scores[:, chosen], ratios[chosen], power + rise
        for _ in range(max(6, size // 2)):
            trial = scores + differential_steps(scores, rng)
            at_trial = log_ratio(trial)
            gain = power * (at_trial - ratios) + standard_normal(trial) - standard_normal(scores)
            accepted = gain > -rng.exponential(size=count)
            scores, ratios = np.where(accepted, trial, scores), np.where(accepted, at_trial, ratios)
        if power > 1 - 1e-12:
            break
    return reference.generate(scores)[0]


def _next_rise(ratios: Floats, most: float) -> float:
    gaps = ratios[np.isfinite(ratios)] - ratios.max()
    # Ratios such as -1e300 stand for zero, and are dropped in one stage.
    gaps = gaps[gaps > -1e100]

    def surplus(log_rise: float) -> float:
        return effective_size(np.exp(np.exp(log_rise) * gaps)) / len(gaps) - _KEPT_SHARE

    if surplus(np.log(most)) >= 0:
        return most
    return float(np.exp(brentq(surplus, -250, np.log(most), xtol=0.01)))
