"""Checks on each parameter and its square: have the chains mixed, and over the right density?"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bridgestats._types import Floats
from bridgestats.equation import Bridge
from bridgestats.mixing import mixing


def _winsoriser(series: Floats, floor: float = 0.0) -> Callable[[Floats], Any]:
    """Standardises each of several quantities, and clips them so that heavy tails do not matter."""
    values = series.reshape(len(series), -1)
    ordered = np.sort(values[:, :: 1 + values.shape[1] // 1000], axis=1)
    low, centre, high = (ordered[:, int(share * ordered.shape[1]), None, None] for share in (0.16, 0.5, 0.84))
    scale = np.where(high > low, (high - low) / 2, values.std(axis=1)[:, None, None]) + floor + 1e-300

    def winsorise(other: Floats) -> Any:
        return np.clip(other - centre, -3 * scale, 3 * scale) / scale

    return winsorise


class Moments:
    """`r_hat` and `ess` hold an entry for each parameter, and then one for each square."""

    def __init__(self, points: Floats) -> None:
        series = np.ascontiguousarray(np.moveaxis(points, 2, 0))
        self._winsorise = _winsoriser(series)
        self._at_draws = self._features(series)
        self.r_hat, ess = mixing(self._at_draws)
        # Resampled draws repeat without being autocorrelated.
        self.ess = np.minimum(ess, len(np.unique(series[0])))

    def _features(self, series: Floats) -> Any:
        standard = self._winsorise(series).astype(np.float32)
        return np.concatenate([standard, standard**2])

    def mismatch(
        self, part: slice, bridge: Bridge, samples: Floats, at_draws: Floats, at_proposals: Floats
    ) -> float:
        """The largest gap in standard errors between moments of the draws and of the proposal points.

        Weighted by their bridge terms the two have one distribution, if the draws are from the density. The log
        ratio of density to proposal joins the moments, since it pools small faults in many parameters. `part` picks
        the draws that were bridged; `samples` is shaped (proposal, parameter, replicate, point).
        """
        kept = samples.shape[-1]
        weights = bridge.proposal_terms[..., :kept].reshape(-1, kept)
        winsorise = _winsoriser(at_draws[None], floor=1e-3)
        ratio = winsorise(at_draws[None]).astype(np.float32)
        other_ratio = winsorise(at_proposals[..., :kept].reshape(1, -1, kept)).astype(np.float32)
        ours = np.concatenate([self._at_draws[..., part], ratio])
        theirs = np.concatenate([self._features(np.concatenate(samples, axis=1)), other_ratio])

        times = np.append(self._at_draws[0].size / self.ess, ratio.size / mixing(ratio)[1])
        mean, deviations = _weighted(ours, bridge.posterior_terms)
        other_mean, other_deviations = _weighted(theirs, weights)
        variance = np.maximum(times, np.median(times)) * _sum_of_squares(deviations)
        # Quasi-random points usually do better than independent ones, but in many dimensions not always.
        variance += np.maximum(
            _sum_of_squares(other_deviations), _sum_of_squares(other_deviations.sum(axis=2))
        )
        return float(np.max(np.abs(mean - other_mean) / np.sqrt(variance + 1e-10)))


def _weighted(features: Any, weights: Floats) -> tuple[Any, Any]:
    """The weighted mean of each feature, and each point's contribution to its error."""
    shares = (weights / weights.sum()).astype(np.float32)
    features = np.nan_to_num(features, copy=False)
    mean = features.reshape(len(features), -1) @ shares.ravel()
    features -= mean[:, None, None]
    features *= shares
    return mean, features


def _sum_of_squares(values: Any) -> Any:
    rows = values.reshape(len(values), -1)
    return np.einsum("ij,ij->i", rows, rows)
