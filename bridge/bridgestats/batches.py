"""Calls a vectorised function in batches of bounded memory, whatever the size of the data behind it."""

import numpy as np

from bridgestats._types import Floats, LogDensity


def in_batches(function: LogDensity, points: Floats, size: int) -> Floats:
    return np.concatenate([function(points[start : start + size]) for start in range(0, len(points), size)])
