"""PyTensor graphs, numerically stabilised once for each structure and kept apart from their data."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorType, as_tensor
from pytensor.xtensor.type import XTensorType

from bridgestats._types import Floats
from bridgestats.adapter import plain
from bridgestats.adapter.distributions import core_op, is_foreign

_lock = threading.RLock()
_MAX_STRUCTURES = 64
_BATCH_ELEMENTS = 2**21
# Rewrites such as log(1 + x) to log1p(x) need to see these numbers, so they count as structure.
_STRUCTURAL_NUMBERS = (0, 0.5, 1, 2, np.inf)
_LOWERINGS = ("lower_xtensor", "canonicalize", "local_check_parameter_to_ninf_switch")


@contextmanager
def graph_work() -> Iterator[None]:
    """Work on graphs one thread at a time, as PyTensor needs, and spend no seconds on C code that runs once."""
    with _lock, pytensor.config.change_flags(cxx=""):
        yield


class Cache:
    """Keeps the results used most recently."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: dict[Hashable, Any] = {}

    def get[T](self, key: Hashable, build: Callable[[], T]) -> T:
        with graph_work():
            entry: T | None = self._entries.pop(key, None)
            if entry is None:
                entry = build()
            self._entries[key] = entry
            if len(self._entries) > self._size:
                del self._entries[next(iter(self._entries))]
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


def agree(first: Any, second: Any) -> bool:
    """Whether two evaluations differ by no more than rounding."""
    single = pytensor.config.floatX != "float64" or np.float32 in (first.dtype, second.dtype)
    tolerance = 1e-3 if single else 1e-7
    return first.shape == second.shape and np.allclose(
        first, second, tolerance, 100 * tolerance, equal_nan=True
    )


class Graph:
    """A function of `arguments`. It keeps a copy of the data, so later changes to the model do not reach it.

    Graphs with one key share their rewritten form. The first evaluation is checked against the graph as it was
    written, and the sharing ends if they differ.
    """

    def __init__(self, arguments: Sequence[Any], outputs: Sequence[Any]) -> None:
        with graph_work():
            self._outputs = [as_tensor(output, allow_xtensor_conversion=True) for output in outputs]
            self._key, data = _describe(arguments, self._outputs)
            self.data = [
                np.array(leaf.data if isinstance(leaf, Constant) else leaf.get_value()) for leaf in data
            ]
        self._leaves = [*arguments, *data]
        self._dtypes = [argument.type.dtype for argument in arguments]
        self._shared, self._checked = True, False
        #: The number of elements in the largest array of one evaluation.
        self.width = 1

    @cached_property
    def structure(self) -> Structure:
        return _structures.get(self._key, lambda: _stabilise(self._leaves, self._outputs))

    def unshare(self) -> None:
        """Rewrite this very graph, and use that from now on."""
        if self._shared:
            with graph_work():
                self.structure, self._shared = _stabilise(self._leaves, self._outputs), False

    def confirms(self, arguments: Sequence[Any], results: Sequence[Any]) -> bool:
        """Whether the graph as it was written gives these results."""
        self._checked = True
        with graph_work():
            leaves, outputs = self._lowered
            try:
                values = plain.evaluate(
                    outputs, dict(zip(leaves, [*self._cast(arguments), *self.data], strict=True))
                )
            except (ValueError, NotImplementedError):  # Some operations run only once they are rewritten.
                return False
        self.width = max(getattr(value, "size", 1) for value in values.values())
        return all(
            agree(np.asarray(values[v]), np.asarray(result))
            for v, result in zip(outputs, results, strict=True)
        )

    @cached_property
    def _lowered(self) -> tuple[list[Any], list[Any]]:
        """The leaves and outputs, without the named dimensions that nothing can evaluate."""
        if not any(isinstance(v.type, XTensorType) for v in ancestors(self._outputs)):
            return self._leaves, self._outputs
        inputs, outputs = _detached(self._leaves, self._outputs)
        return inputs, rewrite_graph(outputs, include=("lower_xtensor",), clone=False)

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
        results = function(*self._cast(arguments), *self.data)
        if self._checked or self.confirms(arguments, results):
            return results
        self.unshare()
        return self(*arguments)

    def map(self, *arguments: Floats) -> list[Floats]:
        """Evaluate along the first axis of every argument."""
        if not self._checked:
            self(*(value[0] for value in arguments))
        function = self.structure.functions.get(("mapped", len(arguments)), self._vectorise)
        count = len(arguments[0])
        step = max(_BATCH_ELEMENTS // max(self.width, 1 + sum(value.size for value in self.data)), 1)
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
        outputs = _batched(clone_replace(self.structure.outputs), dict(zip(arguments, batched, strict=True)))
        return uncompiled([*batched, *data], outputs)


def vectorised(outputs: Sequence[Any], batches: Mapping[Any, Any]) -> list[Any]:
    """Parts of a log density, with some of their inputs replaced by batches along a new first axis."""
    return _batched(rewrite_graph(clone_replace(list(outputs)), include=_LOWERINGS, clone=False), batches)


def _batched(outputs: Sequence[Any], batches: Mapping[Any, Any]) -> list[Any]:
    # A subgraph, such as logsumexp's, would be run once for each point.
    inlined = rewrite_graph(outputs, include=(), custom_rewrite=in2out(_inline), clone=False)
    return list(vectorize_graph(inlined, batches))


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inline(graph: Any, node: Any) -> Any:
    return inline_ofg_node(node)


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
    """A key that is equal for graphs that compute the same function of their data, and those data.

    The key holds the operations, types and tags themselves, not a digest. Whatever cannot be compared safely
    makes the key unique.
    """
    numbers = {argument: number for number, argument in enumerate(arguments)}
    key: list[Hashable] = [tuple(argument.type for argument in arguments)]
    data = []

    def number(variable: Any) -> int:
        if variable not in numbers:
            numbers[variable] = len(numbers)
            if _is_data(variable):
                data.append(variable)
                key.append(("data", variable.type, _claims(variable)))
            else:
                key.append(("constant", variable.type, _exact_value(variable), _claims(variable)))
        return numbers[variable]

    for node in toposort(outputs, blockers=arguments):
        inputs = tuple(number(variable) for variable in node.inputs)
        trusted = not is_foreign(core_op(node))
        key.append(
            (node.op if trusted else object(), inputs, tuple((v.type, _claims(v)) for v in node.outputs))
        )
        for output in node.outputs:
            numbers[output] = len(numbers)
    results = tuple(number(output) for output in outputs)
    return (*key, results), data


def _claims(variable: Any) -> Hashable:
    """What a variable's tag lets rewrites assume, such as that a matrix is triangular."""
    return frozenset(name for name, value in vars(variable.tag).items() if value is True)


def _exact_value(leaf: Any) -> Hashable:
    if not isinstance(leaf, Constant):
        return object()
    if isinstance(leaf.data, np.ndarray | np.generic):
        return leaf.data.shape, leaf.data.tobytes()
    return None if leaf.data is None else object()


def _detached(leaves: Sequence[Any], outputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """New inputs in place of the leaves, and a copy of the outputs as functions of them."""
    inputs = [TensorType(leaf.type.dtype, leaf.type.shape)() for leaf in leaves]
    replacements = {leaf: leaf.type.filter_variable(new) for leaf, new in zip(leaves, inputs, strict=True)}
    return inputs, clone_replace(list(outputs), replacements)


def _stabilise(leaves: Sequence[Any], outputs: Sequence[Any]) -> Structure:
    inputs, graph = _detached(leaves, outputs)
    return Structure(inputs, rewrite_pregrad(rewrite_graph(graph, include=_LOWERINGS, clone=False)))
