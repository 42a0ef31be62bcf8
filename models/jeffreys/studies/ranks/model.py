"""An observed order as a PyMC model, of the greatest latent value in each block of ties."""

from __future__ import annotations

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import normal_lcdf

from jeffreys.modelling.variables import flat, notes, standardise, stands_for
from jeffreys.studies.ranks.saddle import Chain, find_saddle


def observe(chain: Chain, shift: Any, mode: float, scale: float) -> None:
    """`mode` and `scale` say roughly where the shift lies, so that the sampler can follow it."""
    has_wall, (counts, above, zeros) = chain.zeros is not None, chain
    centres = find_saddle(chain, mode + scale * np.array([[-1.0], [0.0], [1.0]])).centre
    drift = 4 * pt.arcsinh((shift - np.float64(mode)) / np.float64(4 * scale))
    sizes = np.append(counts.sum(1)[1:], [(zeros or 0) + 1] * has_wall)
    # The gaps are nearly independent, where neighbouring values are nearly the same.
    latent, log_jacobian = pt.zeros(1), 0.0
    if len(sizes):
        low, middle, high = np.log(np.diff(centres, append=0)[:, : len(sizes)])
        log_gaps = flat("log_gaps", "log scale", middle)
        standardise(log_gaps, middle - 0.4 / sizes + drift * (high - low) / 2, 1.1 / np.sqrt(sizes))
        latent, log_jacobian = pt.concatenate([latent, pt.cumsum(pt.exp(log_gaps))]), log_gaps.sum()
    if has_wall:
        latent = latent[:-1] - latent[-1]
    else:
        weights = counts.sum(1) / counts.sum()
        low, middle, high = centres @ weights
        level = flat("level", "location", middle)
        standardise(level, middle + drift * (high - low) / 2, np.float64(1.2 / np.sqrt(chain.n)))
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
