"""Records a PyTensor graph on a tape.

Whatever does not depend on the parameters is computed once, by PyTensor. Operations that only move
elements are also run by PyTensor, on register numbers, so indexing and broadcasting mean what they do there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.subtensor import unflatten_index_variables

from bridgestats._types import Integers
from bridgestats.tape.elementwise import record_scalar
from bridgestats.tape.machine import Do
from bridgestats.tape.recorder import NotRecordableError, Recorder, Tape

# These only move or count the elements of their first input. Other inputs are indices, shapes or conditions.
_MOVES = {
    *("DimShuffle", "Reshape", "SpecifyShape", "Alloc", "Subtensor", "AdvancedSubtensor", "Split"),
    *("ExtractDiag", "Shape", "Shape_i", "Assert", "CheckAndRaise", "CheckParameterValue"),
}
_INDEXING = ("Subtensor", "AdvancedSubtensor")
_COPIES = {"ViewOp", "DeepCopyOp", "ScalarFromTensor", "TensorFromScalar"}


@dataclass(frozen=True)
class _Varying:
    """A tensor that depends on the parameters."""

    registers: Integers


def record(
    tape: Recorder, inputs: Sequence[Any], output: Any, parameters: Sequence[Any], data: Sequence[Any]
) -> Tape:
    """Record a scalar output. The first inputs are the `parameters`, given as registers; `data` fill the rest."""
    with np.errstate(all="ignore"):
        (result,) = _trace(tape, inputs, [output], [*map(_Varying, parameters), *data])
    return tape.finish(_registers(tape, result))


def _trace(tape: Recorder, inputs: Sequence[Any], outputs: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    known = dict(zip(inputs, values, strict=True))

    def value_of(variable: Any) -> Any:
        return variable.data if isinstance(variable, Constant) else known[variable]

    for node in toposort(outputs, blockers=inputs):
        arguments = [value_of(variable) for variable in node.inputs]
        if isinstance(node.op, OpFromGraph):
            results = _trace(tape, node.op.inner_inputs, node.op.inner_outputs, arguments)
        elif any(isinstance(argument, _Varying) for argument in arguments):
            results = _apply(tape, node, arguments)
        else:
            results = _perform(node, arguments)
        known.update(zip(node.outputs, results, strict=True))
    return [value_of(output) for output in outputs]


def _perform(node: Any, arguments: Sequence[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    try:
        node.op.perform(node, arguments, storage)
    except NotImplementedError as error:
        raise NotRecordableError(str(node.op)) from error
    return [cell[0] for cell in storage]


def _registers(tape: Recorder, value: Any) -> Integers:
    if isinstance(value, _Varying):
        return value.registers
    if not isinstance(value, np.ndarray | np.generic):
        raise NotRecordableError(type(value).__name__)
    return tape.constant(value)


def _require_fixed(arguments: Sequence[Any]) -> None:
    if any(isinstance(argument, _Varying) for argument in arguments):
        raise NotRecordableError("an index or a check depends on the parameters")


def _apply(tape: Recorder, node: Any, arguments: list[Any]) -> list[Any]:
    op = node.op
    if not type(op).__module__.startswith(("pytensor.", "pymc.")):
        raise NotRecordableError(str(op))
    name = type(op).__name__
    if name in _MOVES or (isinstance(op, Blockwise) and type(op.core_op).__name__ in _INDEXING):
        return _move(tape, node, arguments)
    if name in ("IncSubtensor", "AdvancedIncSubtensor"):
        return [_Varying(_update(tape, node, arguments))]
    operands = [_registers(tape, argument) for argument in arguments]
    dtype = node.outputs[0].type.dtype
    if isinstance(op, Elemwise):
        result = record_scalar(tape, op.scalar_op, operands, dtype)
    elif isinstance(op, CAReduce):
        result = _reduce(tape, op, operands[0], dtype)
    elif name in _COPIES:
        result = operands[0]
    elif name == "MakeVector":
        result = np.stack(operands)
    elif name == "Join":
        result = np.concatenate(operands, axis=op.axis)
    elif name == "CumOp" and op.mode == "add" and op.axis is not None:
        result = np.moveaxis(operands[0], op.axis, 0).copy()
        for i in range(1, len(result)):
            result[i] = tape.emit(Do.ADD, result[i - 1], result[i])
        result = np.moveaxis(result, 0, op.axis)
    else:
        result = _linear_algebra(tape, op.core_op if isinstance(op, Blockwise) else op, operands)
    return [_Varying(np.asarray(result))]


def _move(tape: Recorder, node: Any, arguments: list[Any]) -> list[Any]:
    _require_fixed(arguments[1:])
    results = _perform(node, [_registers(tape, arguments[0]), *arguments[1:]])
    if type(node.op).__name__ in ("Shape", "Shape_i"):
        return results
    return [_Varying(np.asarray(result, np.int64)) for result in results]


def _update(tape: Recorder, node: Any, arguments: list[Any]) -> Integers:
    """Record ``x[index] = y`` or ``x[index] += y``, where an index may repeat."""
    _require_fixed(arguments[2:])
    target, update = (_registers(tape, argument) for argument in arguments[:2])
    places = np.asarray(
        np.arange(target.size).reshape(target.shape)[
            unflatten_index_variables(arguments[2:], node.op.idx_list)
        ]
    )
    result, update, places = target.flatten(), np.broadcast_to(update, places.shape).ravel(), places.ravel()
    if node.op.set_instead_of_inc:
        result[places] = update
    elif len(np.unique(places)) == len(places) or node.op.ignore_duplicates:
        result[places] = tape.emit(Do.ADD, result[places], update)
    else:
        for place, term in zip(places, update, strict=True):
            result[place] = tape.emit(Do.ADD, result[place], np.asarray(term))
    return result.reshape(target.shape)


def _reduce(tape: Recorder, op: Any, terms: Integers, dtype: str) -> Integers:
    axes = tuple(range(terms.ndim)) if op.axis is None else op.axis
    terms = np.moveaxis(terms, axes, range(len(axes)))
    terms = terms.reshape(prod(terms.shape[: len(axes)]), *terms.shape[len(axes) :])
    if len(terms) == 0:
        return tape.constant(np.full(terms.shape[1:], op.scalar_op.identity))
    return tape.fold(lambda x, y: record_scalar(tape, op.scalar_op, [x, y], dtype), terms)


def _linear_algebra(tape: Recorder, op: Any, operands: list[Integers]) -> Integers:
    name = type(op).__name__
    if name == "Dot" and min(operand.ndim for operand in operands) >= 2:
        left, right = operands
        return tape.sum(np.moveaxis(tape.emit(Do.MUL, left[..., None], right[..., None, :, :]), -2, 0))
    if name == "SolveTriangular" and not op.unit_diagonal:
        matrix, right = operands
        solution = _solve_triangular(tape, matrix, right[..., None] if op.b_ndim == 1 else right, op.lower)
        return solution[..., 0] if op.b_ndim == 1 else solution
    if name == "Cholesky" and op.lower:
        return _cholesky(tape, operands[0])
    raise NotRecordableError(name)


def _cholesky(tape: Recorder, matrix: Integers) -> Integers:
    lower = np.full(matrix.shape, tape.zero)
    for j in range(matrix.shape[-1]):
        known = tape.emit(Do.MUL, lower[..., j:, :j], lower[..., j, None, :j])
        column = tape.emit(Do.SUB, matrix[..., j:, j], tape.sum(np.moveaxis(known, -1, 0)))
        lower[..., j:, j] = tape.emit(Do.TRUEDIV, column, tape.emit(Do.SQRT, column[..., :1]))
    return lower


def _solve_triangular(tape: Recorder, matrix: Integers, right: Integers, lower: bool) -> Integers:
    if not lower:
        return _solve_triangular(tape, matrix[..., ::-1, ::-1], right[..., ::-1, :], True)[..., ::-1, :]
    batch = np.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
    solution = np.broadcast_to(right, batch + right.shape[-2:]).copy()
    for i in range(matrix.shape[-1]):
        solution[..., i, :] = tape.emit(Do.TRUEDIV, solution[..., i, :], matrix[..., i, i, None])
        solved = tape.emit(Do.MUL, matrix[..., i + 1 :, i, None], solution[..., i, None, :])
        solution[..., i + 1 :, :] = tape.emit(Do.SUB, solution[..., i + 1 :, :], solved)
    return solution
