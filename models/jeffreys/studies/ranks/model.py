"""An observed order as a PyMC model, of the greatest latent value in each block of ties."""

from __future__ import annotations

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import normal_lcdf

from jeffreys.modelling.variables import flat, notes, standardise, stands_for
from jeffreys.studies.ranks.saddle import Chain, find_saddle


def observe(chain: Chain, shift: Any, mode: float, scale: float, unopposed: float) -> None:
    """The last three say roughly where the shift lies, and on which side it has no bound, to guide the sampler."""
    has_wall, (counts, above, zeros) = chain.zeros is not None, chain
    shifts = np.array([mode - scale, mode, mode + scale, 11 * unopposed, 12 * unopposed])
    centres = find_saddle(chain, shifts[:, None]).centre
    steps = (shift - np.float64(mode)) / np.float64(scale)
    # Once the kinds have parted, each moves as a whole with its mean.
    drift = 3 * pt.tanh(steps / 3) if unopposed else 4 * pt.arcsinh(steps / 4)
    parted = np.float64(scale) * pt.softplus(np.float64(unopposed) * steps - 2.5)
    speeds = np.round(centres[4] - centres[3])
    sizes = np.append(counts.sum(1)[1:], [(zeros or 0) + 1] * has_wall)
    # The gaps are nearly independent, where neighbouring values are nearly the same.
    latent, log_jacobian = pt.zeros(1), 0.0
    if len(sizes):
        low, middle, high = np.log(np.diff(centres[:3], append=0)[:, : len(sizes)])
        gaps = pt.exp(middle - 0.4 / sizes + drift * (high - low) / 2)
        gaps += parted * np.maximum(np.diff(speeds, append=0)[: len(sizes)], 0)
        log_gaps = flat("log_gaps", "log scale", middle)
        standardise(log_gaps, pt.log(gaps), (sizes / 1.2 + gaps**2) ** -0.5)
        latent, log_jacobian = pt.concatenate([latent, pt.cumsum(pt.exp(log_gaps))]), log_gaps.sum()
    if has_wall:
        latent = latent[:-1] - latent[-1]
    else:
        weights = counts.sum(1) / counts.sum()
        low, middle, high = centres[:3] @ weights
        level, centre = flat("level", "location", middle), middle + drift * (high - low) / 2
        standardise(level, centre + parted * (speeds @ weights), np.float64(1.2 / np.sqrt(chain.n)))
        latent = level + latent - latent @ weights
    latent = pm.Deterministic("latent", latent)

    total, hazards = log_jacobian, 0.0
    for kind, mean in enumerate((shift, -shift)):
        below = normal_lcdf(mean, 1.0, latent)
        between = pt.concatenate([below[:1], _log_between(latent[:-1] - mean, latent[1:] - mean)])
        total += between @ counts[:, kind] + np.float64(above[kind]) * normal_lcdf(-mean, 1.0, -latent[-1])
        hazards += counts[:, kind] * pt.exp(pm.logp(pm.Normal.dist(mean), latent) - between)
    total += pt.log(hazards).sum()
    if zeros:
        total += np.float64(zeros) * _log_between(latent[-1] - shift, -latent[-1] - shift)
    notes().vouched.add(pm.Potential("order", total).name)
    stands_for(repr(("ranks", counts.tolist(), above, zeros)), discrete=True)


def _log_between(lower: Any, upper: Any) -> Any:
    """The log of the standard normal probability between two points, by the tail that they lie in."""
    middle, half = -pt.abs(lower + upper) / 2, (upper - lower) / 2
    return pm.math.logdiffexp(normal_lcdf(0.0, 1.0, middle + half), normal_lcdf(0.0, 1.0, middle - half))
