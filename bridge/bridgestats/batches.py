"""Calls a vectorised function in batches of bounded memory, whatever the size of the data behind it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridgestats._types import Floats


def in_batches[T: np.generic](
    function: Callable[[Floats], NDArray[T]], points: Floats, size: int
) -> NDArray[T]:
    return np.concatenate([function(points[start : start + size]) for start in range(0, len(points), size)])


def one_for_each(function: Callable[[Floats], ArrayLike], points: Floats, name: str) -> Floats:
    """A user's function at these points, if it gives one value for each."""
    values = np.asarray(function(points), dtype=float)
    if values.shape != (len(points),):
        raise ValueError(
            f"{name} returned shape {values.shape} for points shaped {points.shape}. "
            "It must return one value for each row: sum over the last axis only."
        )
    return values
