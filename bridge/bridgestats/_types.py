"""Names for the array types used throughout."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type LogDensity = Callable[[Floats], Floats]
type Seed = int | np.random.SeedSequence | np.random.Generator | None
