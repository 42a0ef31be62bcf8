"""How well Markov chains have mixed."""

from typing import Any

import numpy as np
from scipy import fft

from bridgestats._types import Floats


def effective_size(weights: Floats) -> float:
    """Kish's, of independent points with these weights."""
    return float(weights.sum() ** 2 / np.vdot(weights, weights))


def mixing(series: Any) -> tuple[Floats, Floats]:
    """Split R-hat and effective sample size of standardised series, shaped (quantity, chain, draw).

    Both follow Vehtari et al. (2021), Bayesian Analysis 16, with Geyer's initial monotone sequence.
    """
    step = max(2**17 // series[0].size, 1)
    r_hat, ess = np.hstack([_mixing(series[start : start + step]) for start in range(0, len(series), step)])
    return r_hat, ess


def _mixing(series: Any) -> Floats:
    length = series.shape[2] // 2
    halves = np.concatenate([series[..., :length], series[..., -length:]], axis=1, dtype=np.float32)
    means = halves.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(halves - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1).astype(float)
    covariance = fft.irfft(power, padded)[:, : length - length % 2] / length
    tiny = 1e-12  # A constant series has mixed perfectly.
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = (total - within + covariance) / (total + tiny)
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    time = np.maximum(2 * np.maximum(pairs, 0).sum(axis=1) - 1, 1.0)
    return np.array([np.sqrt((total + tiny) / (within + tiny))[:, 0], halves[0].size / time])
