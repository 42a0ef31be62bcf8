"""Logs and powers as plain arithmetic, which a compiled loop can vectorise where it cannot a library call."""

from __future__ import annotations

import math

import numpy as np

from jeffreys.numerics.jit import inlined

LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
# Highest power first, and enough of them for the last digit.
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(10, -1, -1))
_EXP2_SERIES = tuple(LOG_2**power / math.factorial(power) for power in range(12, -1, -1))


@inlined
def log(x: float) -> float:
    """For a positive number that is not subnormal."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio, total = (mantissa - 1) / (mantissa + 1), 0.0
    for power in range(len(_ATANH_SERIES)):
        total = total * (ratio * ratio) + _ATANH_SERIES[power]
    return float(exponent * LOG_2 + ratio * total)


@inlined
def exp2_fraction(x: float) -> float:
    """2^x for x between −1/2 and 1/2."""
    total = 0.0
    for power in range(len(_EXP2_SERIES)):
        total = total * x + _EXP2_SERIES[power]
    return total


@inlined
def exp2_whole(x: float) -> float:
    """2^x for a whole x of at most 0, and 0 where that underflows."""
    return float(np.int64(int(max(x, -1023.0) + 1023) << 52).view(np.float64))
