"""Cramér's V, the strength of association in a table of any size."""

from __future__ import annotations

from typing import Any

import numpy as np

from jeffreys.arrays import Array
from jeffreys.numerics.distributions import Draws

_MOST_DRAWS, _MOST_NUMBERS = 2**18, 2**23


def cramers_v(cells: Any, shape: tuple[int, ...]) -> Any:
    """Of cell probabilities on the last two axes, in NumPy or PyTensor."""
    expected = cells.sum(-1)[..., :, None] * cells.sum(-2)[..., None, :]
    return (((cells - expected) ** 2 / (expected + 1e-300)).sum((-2, -1)) / (min(shape) - 1)) ** 0.5


def cramers_v_posterior(table: Array, fixed: str | None, a: float) -> Draws:
    """From independent draws of the Dirichlet posterior, seeded so that the result is always the same."""
    size = min(_MOST_DRAWS, _MOST_NUMBERS // table.size)
    cells = np.random.default_rng(0).gamma(table + a, size=(size, *table.shape))
    if fixed == "rows":
        cells *= table.sum(1, keepdims=True) / cells.sum(2, keepdims=True)
    return Draws(cramers_v(cells / cells.sum((1, 2), keepdims=True), table.shape), support=(0, 1))
