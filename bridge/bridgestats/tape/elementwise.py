"""PyTensor's scalar operations in terms of the interpreter's."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from bridgestats._types import Integers
from bridgestats.tape.machine import Do
from bridgestats.tape.recorder import NotRecordableError, Recorder


def _negate(tape: Recorder, x: Integers) -> Integers:
    return tape.emit(Do.MUL, x, tape.constant(-1.0))


def _not(tape: Recorder, x: Integers) -> Integers:
    return tape.emit(Do.EQ, x, tape.zero)


def _larger(tape: Recorder, x: Integers, y: Integers) -> Integers:
    return tape.emit(Do.SWITCH, tape.emit(Do.LT, x, y), y, x)


_DERIVED: dict[str, Callable[..., Integers]] = {
    "IDENTITY": lambda tape, x: x,
    "SECOND": lambda tape, x, y: np.broadcast_arrays(x, y)[1],
    "NEG": _negate,
    "RECIPROCAL": lambda tape, x: tape.emit(Do.TRUEDIV, tape.one, x),
    "ABS": lambda tape, x: _larger(tape, x, _negate(tape, x)),
    "SIGN": lambda tape, x: tape.emit(Do.SUB, tape.emit(Do.LT, tape.zero, x), tape.emit(Do.LT, x, tape.zero)),
    "MAXIMUM": _larger,
    "MINIMUM": lambda tape, x, y: tape.emit(Do.SWITCH, tape.emit(Do.LT, y, x), y, x),
    "CLIP": lambda tape, x, low, high: _DERIVED["MINIMUM"](tape, _larger(tape, x, low), high),
    "GT": lambda tape, x, y: tape.emit(Do.LT, y, x),
    "GE": lambda tape, x, y: tape.emit(Do.LE, y, x),
    "NEQ": lambda tape, x, y: _not(tape, tape.emit(Do.EQ, x, y)),
    "ISNAN": lambda tape, x: _not(tape, tape.emit(Do.EQ, x, x)),
    "ISINF": lambda tape, x: tape.emit(Do.EQ, _DERIVED["ABS"](tape, x), tape.constant(np.inf)),
}

# On integers these would be bitwise.
_LOGICAL: dict[str, Callable[..., Integers]] = {
    "INVERT": _not,
    "AND": lambda tape, x, y: tape.emit(Do.SWITCH, x, _not(tape, _not(tape, y)), tape.zero),
    "OR": lambda tape, x, y: tape.emit(Do.SWITCH, x, tape.one, _not(tape, _not(tape, y))),
}


def record_scalar(tape: Recorder, scalar_op: Any, operands: list[Integers], dtype: str) -> Integers:
    """Record a scalar operation, whose result has the given type, on broadcast operands."""
    name = type(scalar_op).__name__.upper()
    if not type(scalar_op).__module__.startswith("pytensor.scalar.") or dtype.startswith("complex"):
        raise NotRecordableError(name)
    if name == "CAST" and dtype.startswith("float"):
        return operands[0]
    if name in ("ADD", "MUL"):
        return reduce(partial(tape.emit, Do[name]), operands)
    if name in Do.__members__:
        return tape.emit(Do[name], *operands)
    if name in _DERIVED:
        return _DERIVED[name](tape, *operands)
    if name in _LOGICAL and dtype == "bool":
        return _LOGICAL[name](tape, *operands)
    raise NotRecordableError(name)
