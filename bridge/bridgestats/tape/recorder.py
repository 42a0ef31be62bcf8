"""Arithmetic on arrays of registers, which appends instructions to a tape."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bridgestats._types import Floats, Integers
from bridgestats.tape import machine
from bridgestats.tape.machine import Do

# Beyond this, compiled loops over whole arrays repay their compile time.
MAX_REGISTERS = 40_000


class NotRecordableError(Exception):
    """The graph is too large for a tape, or has an operation that the interpreter lacks."""


@dataclass(frozen=True)
class Tape:
    """A recorded function of a vector of parameters."""

    code: Integers
    registers: Floats
    result: int

    def __call__(self, points: Floats) -> Floats:
        values = np.empty(len(points))
        machine.run(self.code, self.registers.copy(), self.result, np.array(points, order="C"), values)
        return values

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        registers, adjoints = self.registers.copy(), np.empty_like(self.registers)
        registers[: len(point)] = point
        return machine.differentiate(self.code, registers, self.result, adjoints), adjoints[: len(point)]


class Recorder:
    """Builds a tape. A tensor is represented by an integer array naming the register of each element.

    If `merges`, equal elements of a tensor share a register, which shrinks a sum over discrete states manyfold.
    """

    def __init__(self, parameters: int, merges: bool) -> None:
        self._count, self._merges = 0, merges
        self._registers: list[Floats] = []
        self._code: list[Integers] = [np.empty((0, 5), np.int64)]
        self.parameters = self._allocate(np.zeros(parameters))
        self.zero, self.one = self.constant(0.0), self.constant(1.0)

    def constant(self, values: ArrayLike) -> Integers:
        values = np.asarray(values, dtype=float)
        if not self._merges:
            return self._allocate(values)
        distinct, places = np.unique(values.ravel().view(np.int64), return_inverse=True)
        return self._allocate(distinct.view(float))[places].reshape(values.shape)

    def _allocate(self, values: Floats) -> Integers:
        start, self._count = self._count, self._count + values.size
        if self._count > MAX_REGISTERS:
            raise NotRecordableError("too many operations")
        self._registers.append(values.ravel())
        return np.arange(start, self._count).reshape(values.shape)

    def emit(self, do: Do, *operands: Integers) -> Integers:
        """Apply one operation elementwise, with broadcasting."""
        if do == Do.POW and self._is_two(operands[1]):
            do, operands = Do.SQR, np.broadcast_arrays(*operands)[:1]
        if not self._merges:
            return self._emit(do, *operands)
        sizes = (MAX_REGISTERS,) * len(operands)
        keys = np.ravel_multi_index(np.broadcast_arrays(*operands), sizes)
        distinct, places = np.unique(np.ravel(keys), return_inverse=True)
        return self._emit(do, *np.unravel_index(distinct, sizes))[places].reshape(np.shape(keys))

    def _is_two(self, exponent: Integers) -> bool:
        # Registers that vary hold 0 until the tape is run.
        return bool(np.all(np.concatenate(self._registers)[exponent] == 2))

    def _emit(self, do: Do, *operands: Integers) -> Integers:
        shape = np.broadcast_shapes(*(np.shape(operand) for operand in operands))
        result = self._allocate(np.broadcast_to(0.0, shape))
        rows = np.empty((*shape, 5), np.int64)
        rows[..., 0] = do
        for column, entry in enumerate([result, *operands, self.zero, self.zero][:4], start=1):
            rows[..., column] = entry
        self._code.append(rows.reshape(-1, 5))
        return result

    def fold(self, combine: Callable[[Integers, Integers], Integers], terms: Integers) -> Integers:
        """Combine along the first axis, in pairs."""
        while len(terms) > 1:
            half = len(terms) // 2
            terms = np.concatenate([combine(terms[:half], terms[half : 2 * half]), terms[2 * half :]])
        return np.asarray(terms[0])

    def sum(self, terms: Integers) -> Integers:
        if len(terms) == 0:
            return np.broadcast_to(self.zero, terms.shape[1:])
        return self.fold(partial(self.emit, Do.ADD), terms)

    def finish(self, result: Integers) -> Tape:
        """Keep only the instructions that the result depends on."""
        needed = np.zeros(self._count, bool)
        needed[result] = True
        kept = []
        for rows in reversed(self._code):
            kept.append(rows[needed[rows[:, 1]]])
            needed[kept[-1][:, 2:]] = True
        return Tape(np.concatenate(kept[::-1]), np.concatenate(self._registers), int(result))
