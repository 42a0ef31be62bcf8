"""The interpreter: runs a tape forwards for the value and backwards for the gradient.

A tape is an integer array with one row ``(operation, result, a, b, c)`` for each instruction, the last
four being indices into an array of registers. The first registers hold the parameters.
"""

import math
from collections.abc import Callable
from enum import IntEnum, auto
from functools import cache
from typing import Any, cast

import numba
import numpy as np

from bridgestats._types import Floats, Integers

_LANES = 32


class Do(IntEnum):
    """The operations, named after PyTensor's scalar operations."""

    ADD = auto()
    SUB = auto()
    MUL = auto()
    TRUEDIV = auto()
    SQR = auto()
    POW = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    LOG1MEXP = auto()
    SQRT = auto()
    SIGMOID = auto()
    SOFTPLUS = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ARCSINH = auto()
    ARCTAN = auto()
    ARCTAN2 = auto()
    ERF = auto()
    ERFC = auto()
    ERFCX = auto()
    GAMMALN = auto()
    LT = auto()
    LE = auto()
    EQ = auto()
    SWITCH = auto()


def _cached(decorator: Any, function: Any, *signature: Any) -> Any:
    try:
        return decorator(*signature, cache=True, error_model="numpy")(function)
    except RuntimeError:  # No folder is writable, so nothing can be cached.
        return decorator(*signature, error_model="numpy")(function)


def _compiled[F: Callable[..., Any]](function: F) -> F:
    return cast(F, _cached(numba.njit, function))


def _inlined[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


@_compiled
def _erfcx(x: float) -> float:
    if x < 12.0:
        return math.exp(x * x) * math.erfc(x)
    fraction = x  # Laplace's continued fraction, where the product above would lose digits.
    for k in range(12, 0, -1):
        fraction = x + 0.5 * k / fraction
    return 1.0 / (math.sqrt(math.pi) * fraction)


@_compiled
def _digamma(x: float) -> float:
    total = 0.0
    if x < 0.0:
        total, x = -math.pi / math.tan(math.pi * x), 1.0 - x
    while x < 10.0:
        total, x = total - 1.0 / x, x + 1.0
    y = 1.0 / (x * x)
    return total + math.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y / 240)))


@_inlined
def _operate(do: int, a: float, b: float, c: float) -> float:
    if do == Do.ADD:
        y = a + b
    elif do == Do.SUB:
        y = a - b
    elif do == Do.MUL:
        y = a * b
    elif do == Do.TRUEDIV:
        y = a / b
    elif do == Do.SQR:
        y = a * a
    elif do == Do.POW:
        y = a**b
    elif do == Do.EXP:
        y = 0.0 if a < -746.0 else math.exp(a)  # The library is slow to underflow.
    elif do == Do.EXPM1:
        y = math.expm1(a)
    elif do == Do.LOG:
        y = math.log(a)
    elif do == Do.LOG1P:
        y = math.log1p(a)
    elif do == Do.LOG1MEXP:
        y = math.log1p(-math.exp(a)) if a < -0.693 else math.log(-math.expm1(a))
    elif do == Do.SQRT:
        y = math.sqrt(a)
    elif do == Do.SIGMOID:
        y = 1.0 / (1.0 + math.exp(-a))
    elif do == Do.SOFTPLUS:
        y = a + math.log1p(math.exp(-a)) if a > 0.0 else math.log1p(math.exp(a))
    elif do == Do.SIN:
        y = math.sin(a)
    elif do == Do.COS:
        y = math.cos(a)
    elif do == Do.TAN:
        y = math.tan(a)
    elif do == Do.SINH:
        y = math.sinh(a)
    elif do == Do.COSH:
        y = math.cosh(a)
    elif do == Do.TANH:
        y = math.tanh(a)
    elif do == Do.ARCSINH:
        y = math.asinh(a)
    elif do == Do.ARCTAN:
        y = math.atan(a)
    elif do == Do.ARCTAN2:
        y = math.atan2(a, b)
    elif do == Do.ERF:
        y = math.erf(a)
    elif do == Do.ERFC:
        y = math.erfc(a)
    elif do == Do.ERFCX:
        y = _erfcx(a)
    elif do == Do.GAMMALN:
        y = math.lgamma(a)
    elif do == Do.LT:
        y = 1.0 if a < b else 0.0
    elif do == Do.LE:
        y = 1.0 if a <= b else 0.0
    elif do == Do.EQ:
        y = 1.0 if a == b else 0.0
    else:
        y = b if a != 0.0 else c
    return y


@_compiled
def _forward(code: Integers, registers: Floats) -> None:
    for i in range(len(code)):
        a, b = registers[np.uint64(code[i, 2])], registers[np.uint64(code[i, 3])]
        registers[np.uint64(code[i, 1])] = _operate(code[i, 0], a, b, registers[np.uint64(code[i, 4])])


@_compiled
def _forward_lanes(code: Integers, registers: Floats) -> None:
    """For several points at once, with a column for each. The commonest operations get loops of their own."""
    lanes = registers.shape[1]
    for i in range(len(code)):
        do, y = code[i, 0], np.uint64(code[i, 1])
        a, b, c = np.uint64(code[i, 2]), np.uint64(code[i, 3]), np.uint64(code[i, 4])
        if do == Do.ADD:
            for k in range(lanes):
                registers[y, k] = registers[a, k] + registers[b, k]
        elif do == Do.SUB:
            for k in range(lanes):
                registers[y, k] = registers[a, k] - registers[b, k]
        elif do == Do.MUL:
            for k in range(lanes):
                registers[y, k] = registers[a, k] * registers[b, k]
        elif do == Do.TRUEDIV:
            for k in range(lanes):
                registers[y, k] = registers[a, k] / registers[b, k]
        elif do == Do.SQR:
            for k in range(lanes):
                registers[y, k] = registers[a, k] * registers[a, k]
        elif do == Do.LT:
            for k in range(lanes):
                registers[y, k] = registers[a, k] < registers[b, k]
        elif do == Do.SWITCH:
            for k in range(lanes):
                first, second = registers[b, k], registers[c, k]
                registers[y, k] = first if registers[a, k] != 0.0 else second
        else:
            for k in range(lanes):
                registers[y, k] = _operate(do, registers[a, k], registers[b, k], 0.0)


@_compiled
def _backward(code: Integers, registers: Floats, adjoints: Floats) -> None:
    for i in range(len(code) - 1, -1, -1):
        do, result = code[i, 0], np.uint64(code[i, 1])
        weight = adjoints[result]
        if weight == 0.0:  # Also keeps the NaN of a branch not taken out of the gradient.
            continue
        first, second = np.uint64(code[i, 2]), np.uint64(code[i, 3])
        y, a, b = registers[result], registers[first], registers[second]
        da = db = 0.0
        if do == Do.ADD:
            da, db = 1.0, 1.0
        elif do == Do.SUB:
            da, db = 1.0, -1.0
        elif do == Do.MUL:
            da, db = b, a
        elif do == Do.TRUEDIV:
            da, db = 1.0 / b, -y / b
        elif do == Do.SQR:
            da = 2.0 * a
        elif do == Do.POW:
            da, db = b * a ** (b - 1.0), y * math.log(a) if y != 0.0 else 0.0
        elif do == Do.EXP:
            da = y
        elif do == Do.EXPM1:
            da = math.exp(a)
        elif do == Do.LOG:
            da = 1.0 / a
        elif do == Do.LOG1P:
            da = 1.0 / (1.0 + a)
        elif do == Do.LOG1MEXP:
            da = -1.0 / math.expm1(-a)
        elif do == Do.SQRT:
            da = 0.5 / y
        elif do == Do.SIGMOID:
            da = y / (1.0 + math.exp(a))
        elif do == Do.SOFTPLUS:
            da = -math.expm1(-y)
        elif do == Do.SIN:
            da = math.cos(a)
        elif do == Do.COS:
            da = -math.sin(a)
        elif do == Do.TAN:
            da = 1.0 + y * y
        elif do == Do.SINH:
            da = math.cosh(a)
        elif do == Do.COSH:
            da = math.sinh(a)
        elif do == Do.TANH:
            da = 1.0 - y * y
        elif do == Do.ARCSINH:
            da = 1.0 / math.hypot(1.0, a)
        elif do == Do.ARCTAN:
            da = 1.0 / (1.0 + a * a)
        elif do == Do.ARCTAN2:
            da, db = b / (a * a + b * b), -a / (a * a + b * b)
        elif do == Do.ERF:
            da = 2.0 / math.sqrt(math.pi) * math.exp(-a * a)
        elif do == Do.ERFC:
            da = -2.0 / math.sqrt(math.pi) * math.exp(-a * a)
        elif do == Do.ERFCX:
            da = 2.0 * a * y - 2.0 / math.sqrt(math.pi)
        elif do == Do.GAMMALN:
            da = _digamma(a)
        elif do == Do.SWITCH:
            adjoints[code[i, 3] if a != 0.0 else code[i, 4]] += weight
            continue
        else:
            continue
        adjoints[first] += weight * da
        adjoints[second] += weight * db


@_compiled
def run(code: Integers, registers: Floats, result: int, points: Floats, values: Floats) -> None:
    """Write the tape's result at each point into `values`."""
    whole = len(points) - len(points) % _LANES
    if whole:
        lanes = np.empty((len(registers), _LANES))
        for j in range(len(registers)):
            for k in range(_LANES):
                lanes[j, k] = registers[j]
        for i in range(0, whole, _LANES):
            for k in range(_LANES):
                for j in range(points.shape[1]):
                    lanes[j, k] = points[i + k, j]
            _forward_lanes(code, lanes)
            for k in range(_LANES):
                values[i + k] = lanes[result, k]
    for i in range(whole, len(points)):
        for j in range(points.shape[1]):
            registers[j] = points[i, j]
        _forward(code, registers)
        values[i] = registers[result]


@_compiled
def differentiate(code: Integers, registers: Floats, result: int, adjoints: Floats) -> float:
    """The result at the parameters now in `registers`. Its gradient is left in the same places of `adjoints`."""
    _forward(code, registers)
    for j in range(len(adjoints)):
        adjoints[j] = 0.0
    adjoints[result] = 1.0
    _backward(code, registers, adjoints)
    return float(registers[result])


def workspace(code: Integers, registers: Floats, result: int) -> Integers:
    """Lay out all that the sampler's callbacks read and write in one block. Each chain needs its own."""
    header = np.array([len(code), len(registers), result])
    return np.concatenate(
        [header, code.ravel(), registers.view(np.int64), np.zeros_like(registers, np.int64)]
    )


def _value_and_gradient(size: int, point: Any, gradient: Any, value: Any, block: Any) -> int:
    header = numba.carray(block, 3, np.int64)
    length, count, result = header[0], header[1], header[2]
    start = 3 + 5 * length
    code = numba.carray(block, start, np.int64)[3:].reshape((length, 5))
    floats = numba.carray(block, start + 2 * count, np.float64)
    registers, adjoints = floats[start : start + count], floats[start + count :]
    for j in range(size):
        registers[j] = point[j]
    value[0] = check = differentiate(code, registers, result, adjoints)
    for j in range(size):
        gradient[j] = adjoints[j]
        check += adjoints[j]
    return 0 if math.isfinite(check) else 4  # nutpie takes a positive status as a divergence.


def _copy(size: int, stored_size: int, point: Any, stored: Any, block: Any) -> int:
    for j in range(size):
        stored[j] = point[j]
    return 0


@cache
def sampler_callbacks() -> tuple[Any, Any]:
    """The two C functions that nutpie calls: the log density with its gradient, and what to store of a draw."""
    integer, doubles, block = numba.types.int64, numba.types.CPointer(numba.types.double), numba.types.voidptr
    return (
        _cached(numba.cfunc, _value_and_gradient, integer(integer, doubles, doubles, doubles, block)),
        _cached(numba.cfunc, _copy, integer(integer, integer, doubles, doubles, block)),
    )
