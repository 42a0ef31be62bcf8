"""A smooth map that takes a standard normal to roughly a given density in several dimensions.

It is a change of variables, so a poor fit costs an integral precision and never biases it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from jeffreys.arrays import Array

# Takes (point, coordinate) to (point,). Its features should be no narrower than about 0.01.
type LogDensity = Callable[[Array], Array]

_STEP = 0.05
_LINE = 2.0 ** np.arange(-6, 3)
_OFFSETS = 1.5 * np.sinh(np.linspace(-4.5, 4.5, 61))
_KNOTS = np.arange(-7.0, 8.0)
_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_NEGLIGIBLE = 16.0  # A peak this far below the highest, on the log scale, is ignored.


class Peak(NamedTuple):
    at: Array
    height: float
    precision: Array


def find_peaks(log_density: LogDensity, starts: Array, known: tuple[Peak, ...] = ()) -> tuple[Peak, ...]:
    """The distinct local maxima that matter, among those known and those above the starts, highest first."""
    peaks = list(known)
    for start in starts:
        if peak := _climb(log_density, start, peaks):
            peaks.append(peak)
    peaks.sort(key=lambda peak: -peak.height)
    return tuple(peak for peak in peaks if peak.height > peaks[0].height - _NEGLIGIBLE)


def _climb(log_density: LogDensity, point: Array, known: list[Peak]) -> Peak | None:
    """Newton's method on finite differences. None once it comes near a known peak."""
    size = len(point)
    axes, (first, second) = _STEP * np.eye(size), np.triu_indices(size, 1)
    stencil = np.concatenate([np.zeros((1, size)), axes, -axes, axes[first] + axes[second]])
    for _ in range(100):
        if any((point - peak.at) @ peak.precision @ (point - peak.at) < 1 for peak in known):
            return None
        values = log_density(point + stencil)
        height, values = values[0], values[1:] - values[0]
        up, down, across = values[:size], values[size : 2 * size], values[2 * size :]
        hessian = np.diag(up + down)
        hessian[first, second] = hessian[second, first] = across - up[first] - up[second]
        curvatures, directions = np.linalg.eigh(hessian / _STEP**2)
        curvatures = np.maximum(np.abs(curvatures), 0.02)
        slope = (up - down) / (2 * _STEP)
        step = directions @ (slope @ directions / curvatures)
        if step @ slope < 0.01:
            break
        trials = point + _LINE[:, None] * step * min(1, 8 / np.abs(step).max())
        reached = log_density(trials)
        if reached.max() < height + 1e-3:
            break
        point = trials[reached.argmax()]
    return Peak(point, float(height), directions * curvatures @ directions.T)


class Transport:
    """A correlated normal, then an increasing cubic spline for each coordinate."""

    def __init__(self, log_density: LogDensity, peaks: tuple[Peak, ...]) -> None:
        size = len(peaks[0].at)
        covariances = np.linalg.inv([peak.precision for peak in peaks])
        spreads = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
        grids = np.sort(
            np.hstack(
                [peak.at[:, None] + np.outer(s, _OFFSETS) for peak, s in zip(peaks, spreads, strict=True)]
            )
        )
        margins = np.zeros_like(grids)
        for peak, spread in zip(peaks, spreads, strict=True):
            # A slice through the peak has about the margin's shape, and is narrower by a known factor.
            moves = (grids - peak.at[:, None]) / (spread * np.sqrt(np.diag(peak.precision)))[:, None]
            points = peak.at + moves[:, :, None] * np.eye(size)[:, None]
            slices = log_density(points.reshape(-1, size)).reshape(grids.shape)
            # A minor peak gets far more than its share, or else no node would fall on it.
            share = max(np.exp(peak.height - peaks[0].height), 0.2)
            margins += share * np.exp(np.minimum(slices - peak.height, 50)) / spread[:, None]
        windows = np.lib.stride_tricks.sliding_window_view(_quantiles(grids, margins), 4, axis=1)
        self._cubics = (windows @ _B_SPLINE.T).reshape(-1, 4).T.copy()
        self.mean = np.zeros(size)
        self.covariance = (
            covariances[0] / np.outer(spreads[0], spreads[0]) if len(peaks) == 1 else np.eye(size)
        )

    def __call__(self, normal: Array) -> tuple[Array, Array, Array]:
        """The correlated scores, the points that they map to, and the log Jacobian of the whole map."""
        root = np.linalg.cholesky(self.covariance)
        scores = self.mean + normal @ root.T
        pieces = len(_KNOTS) - 3
        position = scores - _KNOTS[1]
        inside = np.clip(position, 0, pieces - 1e-9)
        piece = inside.astype(np.intp)
        t = inside - piece
        a, b, c, d = self._cubics.take(piece + pieces * np.arange(len(root)), axis=1)
        slope = b + t * (2 * c + 3 * t * d)
        points = a + t * (b + t * (c + t * d)) + slope * (position - inside)
        return scores, points, np.log(slope).sum(1) + np.log(np.diag(root)).sum()

    def refit(self, scores: Array, weights: Array) -> None:
        """Move the normal towards weighted scores, as far as their effective number warrants."""
        mean = weights @ scores
        trust = 1 / (1 + 3 * len(mean) * weights @ weights)
        covariance = (scores - mean).T * weights @ (scores - mean)
        self.mean += trust * (mean - self.mean)
        self.covariance += trust * (covariance - self.covariance)


def _quantiles(grids: Array, densities: Array) -> Array:
    """Where each row's distribution reaches the normal scores `_KNOTS`, strictly increasing."""
    masses = np.diff(grids) * np.sqrt(densities[:, 1:] * densities[:, :-1]) + 1e-300
    masses /= masses.sum(1, keepdims=True)
    below, above = np.cumsum(masses, 1)[:, :-1], np.cumsum(masses[:, ::-1], 1)[:, -2::-1]
    scores = ndtri(np.maximum(np.minimum(below, above), 1e-300)) * np.sign(above - below)
    found = np.array([np.interp(_KNOTS, z, grid[1:-1]) for z, grid in zip(scores, grids, strict=True)])
    gaps = np.diff(found)
    gaps = np.maximum(gaps, 0.05 * np.median(gaps, axis=1, keepdims=True) + 1e-9)
    rising: Array = np.cumsum(np.column_stack([np.zeros(len(gaps)), gaps]), 1)
    middle = [len(_KNOTS) // 2]
    rising += found[:, middle] - rising[:, middle]
    return rising
