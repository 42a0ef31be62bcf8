"""The evidence for studies whose effects differ: normal random effects on the effect's unbounded coordinate."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from jeffreys.arrays import Array
from jeffreys.hypotheses.pieces import DensityPrior, Likelihood

#: The SD between studies has the prior τ ~ InvGamma(1, TAU_SCALE) of Gronau and others (2017).
TAU_SCALE = 0.15
_LOG_TAU_STEP = 0.3


def log_random_effects(studies: Sequence[Likelihood], prior: DensityPrior) -> float:
    """The log marginal likelihood less the studies' baselines, with this prior on the effects' centre."""
    from scipy.interpolate import CubicSpline

    centres = [study.mode_and_scale()[0] for study in studies]
    # Studies that agree pull τ down to about TAU_SCALE over their number.
    least, most = TAU_SCALE / (3 * len(studies) + 30), 300 * max(float(np.ptp(np.array(centres))), 1)
    log_taus = np.arange(math.log(least), math.log(most), _LOG_TAU_STEP)
    # Many studies make a narrow peak in τ, but its log stays smooth.
    curve = CubicSpline(log_taus, _given_tau(studies, prior, np.exp(log_taus)[:, None]))
    fine, step = np.linspace(log_taus[0], log_taus[-1], 4000, retstep=True)
    log_prior = math.log(TAU_SCALE) - fine - TAU_SCALE * np.exp(-fine)
    return float(np.logaddexp.reduce(curve(fine) + log_prior) + math.log(step))


@np.errstate(over="ignore", divide="ignore")
def _given_tau(studies: Sequence[Likelihood], prior: DensityPrior, taus: Array) -> Array:
    """The same at each τ of a column. Normal approximations only place the nodes."""
    from scipy.special import logsumexp

    peaks = [study.mode_and_scale() for study in studies]
    widened = [(centre, np.hypot(width, taus)) for centre, width in peaks]
    means, total = _nodes([*widened, prior.density.modes_and_scales(prior.parameter)[0]], 81)
    total = total + prior.log_density(means)
    mean, tau = means[..., None], taus[..., None]
    for study, peak in zip(studies, peaks, strict=True):
        effects, log_weights = _nodes([peak, (mean, tau)], 41)
        log_normal = -(((effects - mean) / tau) ** 2) / 2 - np.log(tau * math.sqrt(2 * math.pi))
        total += logsumexp(study.log_ratio(effects) + log_normal + log_weights, -1)
    return np.asarray(logsumexp(total, -1))


def _nodes(peaks: Sequence[tuple[Array | float, Array | float]], count: int) -> tuple[Array, Array]:
    """A trapezoid rule in sinh for a product of peaks, along the last axis. It reaches far into flat tails."""
    precision = sum(width**-2 for _, width in peaks)
    centre, width = sum(centre / width**2 for centre, width in peaks) / precision, precision**-0.5
    points, step = np.linspace(-5, 5, count, retstep=True)
    return centre + width * np.sinh(points), np.log(width * step * np.cosh(points))
