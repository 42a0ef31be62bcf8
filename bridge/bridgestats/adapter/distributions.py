"""What a variable's distribution is made of, and which parts of that can be taken on trust."""

from collections.abc import Iterator, Sequence
from inspect import getclosurevars, isfunction
from typing import Any

import pymc as pm
import pytensor.scalar as ps
from pymc.distributions.mixture import _HurdleRV
from pymc.logprob.abstract import MeasurableOp, _logcdf, _logprob
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor.shape import Shape, Shape_i

# What a `dist` function may do to a random value. An operation that is in neither set may make point masses.
_KEEPS_MASS = {
    *(
        "Add",
        "Sub",
        "Mul",
        "TrueDiv",
        "Neg",
        "Reciprocal",
        "Exp",
        "Exp2",
        "Expm1",
        "Sigmoid",
        "Softplus",
        "Abs",
    ),
    *("Sinh", "ArcSinh", "Tanh", "Erf", "Erfc", "Identity", "Cast", "Switch", "IfElse", "Max", "Min", "Dot"),
    *(
        "DimShuffle",
        "Reshape",
        "Subtensor",
        "AdvancedSubtensor",
        "IncSubtensor",
        "Join",
        "MakeVector",
        "Split",
    ),
    *("CumOp", "SpecifyShape", "ViewOp", "DeepCopyOp", "Assert", "CheckAndRaise", "JoinDims", "SplitDims"),
    *("XTensorFromTensor", "TensorFromXTensor", "Transpose", "Rename", "Scan"),
}
_MAY_LOSE_MASS = {
    *(
        "Log",
        "Log2",
        "Log10",
        "Log1p",
        "Log1mexp",
        "Sqrt",
        "Sqr",
        "Pow",
        "Cosh",
        "ArcCosh",
        "ArcTanh",
        "Erfcx",
    ),
    *("Erfinv", "Erfcinv", "Tan", "ArcTan", "ArcSin", "ArcCos", "LT", "LE", "GT", "GE"),
}
ROUNDING = (ps.RoundHalfToEven, ps.RoundHalfAwayFromZero, ps.Floor, ps.Ceil, ps.Trunc)


def core_op(node: Any) -> Any:
    """A node's operation, without the wrapper that broadcasts it or gives it named dimensions."""
    return getattr(node.op, "core_op", getattr(node.op, "scalar_op", node.op))


def value_inputs(node: Any) -> list[Any]:
    """The inputs of which a node uses more than the shape."""
    op = core_op(node)
    return [] if isinstance(op, Shape | Shape_i) else list(node.inputs[isinstance(op, ps.Second) :])


def _own_nodes(model: Any, variable: Any) -> list[Any]:
    return list(toposort([variable], blockers=[other for other in model.basic_RVs if other is not variable]))


def random_nodes(model: Any, variable: Any) -> list[Any]:
    """The nodes of a variable's own distribution: itself last, after any components that it wraps."""
    return [node for node in _own_nodes(model, variable) if isinstance(core_op(node), MeasurableOp)]


def operations(model: Any, variable: Any) -> list[Any]:
    """Every distribution within a variable's own, and every operation on their values."""
    return list(_operations(_own_nodes(model, variable), set()))


def _operations(nodes: Sequence[Any], random: set[Any]) -> Iterator[Any]:
    for node in nodes:
        op, fed = core_op(node), [v in random for v in node.inputs]
        found = list(_within(op, fed))
        if isinstance(op, MeasurableOp) or (found and isinstance(op, Scan)):
            found.append(op)
        elif not isinstance(op, OpFromGraph) and not random.isdisjoint(value_inputs(node)):
            # A switch between a random value and a fixed one is a clip in all but name.
            clips = type(op).__name__ in ("Switch", "IfElse") and not all(fed[1:])
            found.append(ps.clip if clips else op)
        if found:
            random.update(v for v in node.outputs if hasattr(v.type, "dtype"))
        yield from found


def _within(op: Any, fed: Sequence[bool]) -> Iterator[Any]:
    """The operations inside `op` from which PyMC derives a density. `fed` marks its random inputs."""
    if hasattr(op, "base_rv_op"):
        yield from (*_within(op.base_rv_op, fed), op.base_rv_op)
    elif isinstance(op, Scan):  # Each step is conditional on the last, so no input is random.
        yield from _operations(list(toposort(op.inner_outputs)), set())
    elif isinstance(op, OpFromGraph) and getattr(op, "inline_logprob", True):
        random = {v for v, is_random in zip(op.inner_inputs, fed, strict=False) if is_random}
        yield from _operations(list(toposort(op.inner_outputs)), random)


def contains(model: Any, variable: Any, kinds: Any) -> bool:
    return any(isinstance(op, kinds) for op in operations(model, variable))


def _is_ours(module: str) -> bool:
    return module.startswith(("pymc.", "pytensor."))


def is_foreign(op: Any) -> bool:
    """Whether an operation runs code from outside PyMC and PyTensor."""
    return isinstance(op, FromFunctionOp) or not _is_ours(type(op).__module__)


def foreign_code(op: Any) -> list[Any]:
    """The functions from outside PyMC that give this distribution's density or its distribution function."""
    registered = [method.dispatch(type(op)) for method in (_logprob, _logcdf)]
    # PyMC registers a wrapper of its own around whatever a class or a CustomDist supplies.
    wrapped = [each for f in filter(isfunction, registered) for each in getclosurevars(f).nonlocals.values()]
    functions = filter(callable, [*registered, *wrapped])
    return [f for f in functions if not _is_ours(getattr(f, "__module__", None) or "")]


def has_custom_density(model: Any, variable: Any) -> bool:
    """Whether any part of its log density is not known to integrate to 1."""

    def is_custom(op: Any) -> bool:
        if not isinstance(op, MeasurableOp):
            return type(op).__name__ in _MAY_LOSE_MASS or is_foreign(op)
        derived = getattr(op, "inline_logprob", False)
        return bool(foreign_code(op)) or (is_foreign(op) and not derived)

    return any(map(is_custom, operations(model, variable)))


def is_discrete(op: Any) -> bool:
    return isinstance(op, MeasurableOp) and str(getattr(op, "dtype", "")).startswith(("int", "uint", "bool"))


def may_have_point_masses(model: Any, variable: Any) -> bool:
    def is_continuous(op: Any) -> bool:
        if isinstance(op, MeasurableOp):
            return not (is_discrete(op) or isinstance(op, (_HurdleRV, pm.DiracDelta)))
        if isinstance(op, ps.Cast):
            return bool(op.o_type.dtype.startswith("float"))
        return type(op).__name__ in _KEEPS_MASS | _MAY_LOSE_MASS

    return not variable.type.dtype.startswith("float") or not all(
        map(is_continuous, operations(model, variable))
    )
