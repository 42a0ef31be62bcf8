"""Carries particles from a broad reference to the target through powers of their ratio. No gradient is needed.

Points are columns here, as for proposals.
"""

import numpy as np
from scipy.optimize import brentq

from bridgestats._types import Floats, LogDensity
from bridgestats.mixing import effective_size
from bridgestats.modes.adaptation import first_mixture, refitted
from bridgestats.modes.moves import Particles
from bridgestats.proposals.flow import Flow, Image, standard_normal

_KEPT_SHARE = 0.6  # Of the effective sample size, at each stage.
_MAX_STAGES = 300
_MAX_PLAIN_SIZE = 6  # Up to here, steps along differences mix well enough alone.


def temper(log_density: LogDensity, reference: Flow, starts: Floats, rng: np.random.Generator) -> Floats:
    """Particles that lie roughly as the target does, from `starts` that lie roughly as the reference does."""

    def log_ratio(scores: Floats) -> Floats:
        points, jacobian = reference.generate(scores)
        return log_density(points) - jacobian - standard_normal(scores)

    size, count = starts.shape
    scores = Image(starts, np.zeros(count)).through(*reference.layers).points
    ratios, power, mixture = log_ratio(scores), 0.0, None
    if np.isfinite(ratios).sum() < 10:
        raise ValueError(
            f"The density is zero or undefined at nearly all of {count:,} points from the prior. Check the "
            "likelihood, or narrow the prior to where it is positive."
        )
    particles = Particles(
        lambda scores: power * log_ratio(scores) + standard_normal(scores), scores, ratios, rng
    )
    for stage in range(_MAX_STAGES):
        rise = _next_rise(ratios, 1 - power)
        totals = np.cumsum(np.exp(rise * (ratios - ratios.max())))
        chosen = totals.searchsorted((np.arange(count) + rng.uniform(1e-9, 1)) / count * totals[-1])
        particles.points, power = particles.points.take(chosen, 1), power + rise
        particles.values = power * ratios[chosen] + standard_normal(particles.points)
        particles.step_along_differences(6 if size <= _MAX_PLAIN_SIZE else 3)
        if size > _MAX_PLAIN_SIZE:
            if mixture is None or stage % 8 == 0:
                mixture = first_mixture(particles.points, particles.values, 6, rng)
            else:
                mixture = refitted(mixture, particles.points, np.ones(count))
            particles.step_within_parts(mixture, 3 + size // 16)
        if power > 1 - 1e-12:
            break
        if power > 1e-8:
            ratios = (particles.values - standard_normal(particles.points)) / power
        else:  # Rounding may have lost the ratios from the values.
            ratios = log_ratio(particles.points)
    return reference.generate(particles.points)[0]


def _next_rise(ratios: Floats, most: float) -> float:
    gaps = ratios[np.isfinite(ratios)] - ratios.max()
    # Ratios such as -1e300 stand for zero, and are dropped in one stage.
    gaps = gaps[gaps > -1e100]

    def surplus(log_rise: float) -> float:
        return effective_size(np.exp(np.exp(log_rise) * gaps)) / len(gaps) - _KEPT_SHARE

    if surplus(np.log(most)) >= 0:
        return most
    return float(np.exp(brentq(surplus, -250, np.log(most), xtol=0.01)))
