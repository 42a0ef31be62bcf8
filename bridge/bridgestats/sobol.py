"""Independent replicates of one quasi-random point set."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from bridgestats._types import Floats

_BITS = 30
_MAX_BLOCK_ELEMENTS = 2**16


def replicates(dimensions: int, points: int, copies: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield blocks shaped (dimension, copy, point) of the open unit cube, `points` (a power of 2) a copy.

    Each copy is a random digital shift of one scrambled Sobol sequence: uniform, and independent of the rest.
    """
    engine = qmc.Sobol(dimensions, bits=_BITS, rng=rng)
    shifts = rng.integers(2**_BITS, size=(dimensions, copies, 1), dtype=np.int32)
    block = min(points, 2 ** int(np.log2(max(_MAX_BLOCK_ELEMENTS // (copies * dimensions), 32))))
    for _ in range(points // block):
        digits = (engine.random(block).T * 2**_BITS).astype(np.int32, order="C")[:, None]
        yield ((digits ^ shifts) + 0.5) / 2**_BITS
