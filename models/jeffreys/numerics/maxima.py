"""The peak of a log likelihood of one coordinate."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from jeffreys.arrays import Number

_GOLDEN = (math.sqrt(5) - 1) / 2


def scanned_peak(function: Callable[[Number], Number], reach: float) -> tuple[float, float]:
    """Its place within ±`reach`, and the distance over which it falls by a half, whatever their scales."""
    grid = 1e-9 * np.sinh(np.linspace(-1, 1, 501) * math.asinh(1e9 * reach))
    for _ in range(8):
        best = int(np.argmax(function(grid)))
        mode = grid[best]
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 21)
    distances = np.geomspace(1e-12, reach, 100)
    falls = function(mode) - np.min(function(mode + np.outer([-1, 1], distances)), 0)
    return float(mode), float(distances[np.argmax(falls > 0.5)] if falls.max() > 0.5 else 1)


def golden_section(function: Callable[[Number], Number], low: Number, high: Number) -> Number:
    """Its place between two ends, for an array of functions at once."""
    with np.errstate(over="ignore"):
        for _ in range(45):
            step = _GOLDEN * (high - low)
            rises = function(high - step) < function(low + step)
            low, high = np.where(rises, high - step, low), np.where(rises, high, low + step)
    return (low + high) / 2
