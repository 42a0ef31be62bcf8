"""PyTensor graphs, numerically stabilised once for each structure and kept apart from their data."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pytensor
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.mode import Mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorType, as_tensor

from bridgestats._types import Floats

_lock = threading.RLock()
_MAX_STRUCTURES = 64
_BATCH_ELEMENTS = 2**21
# Rewrites such as log(1 + x) to log1p(x) need to see these numbers, so they count as structure.
_STRUCTURAL_NUMBERS = (0, 0.5, 1, 2, np.inf)


@contextmanager
def graph_work() -> Iterator[None]:
    """Work on graphs one thread at a time, as PyTensor needs, and spend no seconds on C code that runs once."""
    with _lock, pytensor.config.change_flags(cxx=""):
        yield


class Cache:
    """Keeps the results used most recently."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()

    def get[T](self, key: Hashable, build: Callable[[], T]) -> T:
        with graph_work():
            entry: T | None = self._entries.pop(key, None)
            if entry is None:
                entry = build()
            self._entries[key] = entry
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
            return entry


@dataclass(frozen=True)
class Structure:
    """Outputs as a function of arguments and then data, with the functions made from it so far."""

    inputs: list[Any]
    outputs: list[Any]
    functions: Cache = field(default_factory=lambda: Cache(8))


_structures = Cache(_MAX_STRUCTURES)


def uncompiled(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[Any]]:
    """A function that runs the graph as it stands, in NumPy."""
    function = pytensor.function(
        inputs, outputs, mode=Mode(linker="py", optimizer=None), on_unused_input="ignore", accept_inplace=True
    )

    def call(*values: Any) -> list[Any]:
        with graph_work(), np.errstate(all="ignore"):
            return list(function(*values))

    return call


class Graph:
    """A function of `arguments`. It keeps a copy of the data, so later changes to the model do not reach it."""

    def __init__(self, arguments: Sequence[Any], outputs: Sequence[Any]) -> None:
        with graph_work():
            outputs = [as_tensor(output, allow_xtensor_conversion=True) for output in outputs]
            key, data = _describe(arguments, outputs)
            self.data = [
                np.array(leaf.data if isinstance(leaf, Constant) else leaf.get_value()) for leaf in data
            ]
        self._build: Callable[[], Structure] = lambda: _structures.get(
            key, lambda: _stabilise([*arguments, *data], outputs)
        )
        self._dtypes = [argument.type.dtype for argument in arguments]

    @cached_property
    def structure(self) -> Structure:
        return self._build()

    def bind(self, values: Sequence[Any]) -> "Graph":
        """The same graph with its last arguments fixed at these values."""
        bound, free = copy(self), len(self._dtypes) - len(values)
        bound._dtypes, bound.data = (
            self._dtypes[:free],
            [*map(np.asarray, values, self._dtypes[free:]), *self.data],
        )
        return bound

    def _cast(self, arguments: Sequence[Any]) -> list[Any]:
        return [np.asarray(value, dtype) for value, dtype in zip(arguments, self._dtypes, strict=True)]

    def __call__(self, *arguments: Any) -> list[Any]:
        structure = self.structure
        function = structure.functions.get("single", lambda: uncompiled(structure.inputs, structure.outputs))
        return function(*self._cast(arguments), *self.data)

    def map(self, *arguments: Floats) -> list[Floats]:
        """Evaluate along the first axis of every argument."""
        function = self.structure.functions.get(("mapped", len(arguments)), self._vectorise)
        count = len(arguments[0])
        elements = sum(prod(value.shape[1:]) for value in arguments) + sum(value.size for value in self.data)
        step = max(_BATCH_ELEMENTS // elements, 1)
        results: list[Floats] = []
        for start in range(0, count, step):
            batch = function(*self._cast([value[start : start + step] for value in arguments]), *self.data)
            if not results:
                for part, output in zip(batch, self.structure.outputs, strict=True):
                    results.append(np.empty((count, *part.shape[part.ndim - output.ndim :]), part.dtype))
            for result, part in zip(results, batch, strict=True):
                result[start : start + step] = part
        return results

    def _vectorise(self) -> Callable[..., list[Any]]:
        arguments, data = (
            self.structure.inputs[: len(self._dtypes)],
            self.structure.inputs[len(self._dtypes) :],
        )
        batched = [TensorType(argument.dtype, (None, *argument.type.shape))() for argument in arguments]
        outputs = vectorize_graph(self.structure.outputs, dict(zip(arguments, batched, strict=True)))
        return uncompiled([*batched, *data], outputs)


def _is_data(leaf: Any) -> bool:
    if not isinstance(leaf, Constant | SharedVariable) or not hasattr(leaf.type, "broadcastable"):
        return False
    value = leaf.data if isinstance(leaf, Constant) else leaf.get_value(borrow=True)
    if not isinstance(value, np.ndarray | np.generic):  # A sparse matrix, say.
        return False
    if isinstance(leaf, SharedVariable):
        return True
    if value.dtype.kind != "f":
        return value.size > 8  # Short integer vectors are mostly shapes.
    return value.size > 1 or (value.size == 1 and abs(value.item()) not in _STRUCTURAL_NUMBERS)


def _describe(arguments: Sequence[Any], outputs: Sequence[Any]) -> tuple[Hashable, list[Any]]:
    """A key that is equal only for graphs that compute the same function of their data, and those data.

    The key holds the operations and types themselves, not a digest, so a collision needs PyTensor to call two
    different operations equal. Whatever cannot be compared safely makes the key unique.
    """
    numbers = {argument: number for number, argument in enumerate(arguments)}
    key: list[Hashable] = [tuple(argument.type for argument in arguments)]
    data = []

    def number(variable: Any) -> int:
        if variable not in numbers:
            numbers[variable] = len(numbers)
            if _is_data(variable):
                data.append(variable)
                key.append(("data", variable.type))
            else:
                key.append(("constant", variable.type, _exact_value(variable)))
        return numbers[variable]

    for node in toposort(outputs, blockers=arguments):
        inputs = tuple(number(variable) for variable in node.inputs)
        inner = getattr(node.op, "core_op", getattr(node.op, "scalar_op", node.op))
        trusted = type(inner).__module__.startswith(("pytensor.", "pymc."))
        key.append((node.op if trusted else object(), inputs, tuple(output.type for output in node.outputs)))
        for output in node.outputs:
            numbers[output] = len(numbers)
    results = tuple(number(output) for output in outputs)
    return (*key, results), data


def _exact_value(leaf: Any) -> Hashable:
    if not isinstance(leaf, Constant):
        return object()
    if isinstance(leaf.data, np.ndarray | np.generic):
        return leaf.data.shape, leaf.data.tobytes()
    return None if leaf.data is None else object()


def _stabilise(leaves: Sequence[Any], outputs: Sequence[Any]) -> Structure:
    inputs = [TensorType(leaf.type.dtype, leaf.type.shape)() for leaf in leaves]
    replacements = {leaf: leaf.type.filter_variable(new) for leaf, new in zip(leaves, inputs, strict=True)}
    graph = clone_replace(list(outputs), replacements)
    rewrites = ("lower_xtensor", "canonicalize", "local_check_parameter_to_ninf_switch")
    return Structure(inputs, rewrite_pregrad(rewrite_graph(graph, include=rewrites, clone=False)))
