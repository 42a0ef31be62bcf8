"""A graph's log density as a fast function of one flat vector: recorded if it is small, else compiled."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.gradient import NullTypeGradError
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import toposort

from bridgestats._types import Floats
from bridgestats.adapter.graphs import Graph, Structure, agree, graph_work, uncompiled
from bridgestats.batches import in_batches
from bridgestats.tape.recorder import NotRecordableError, Recorder, Tape
from bridgestats.tape.tracing import record


@dataclass(frozen=True)
class Layout:
    """Where each variable lies in the flat vector."""

    variables: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    @cached_property
    def slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *map(prod, self.shapes)]).tolist())]

    @cached_property
    def names(self) -> list[str]:
        """A name for each element."""
        pairs = zip(self.variables, self.shapes, strict=True)
        return [f"{name}{list(index) or ''}" for name, shape in pairs for index in np.ndindex(shape)]

    def part(self, indices: Sequence[int]) -> "Layout":
        return Layout(tuple(self.variables[i] for i in indices), tuple(self.shapes[i] for i in indices))

    def split[T: np.generic](self, points: NDArray[T]) -> list[NDArray[T]]:
        pairs = zip(self.slices, self.shapes, strict=True)
        return [points[..., part].reshape(points.shape[:-1] + shape) for part, shape in pairs]


class Density:
    """The single output of `graph`, at points shaped (point, parameter)."""

    def __init__(self, graph: Graph, layout: Layout, *, is_repetitive: bool = False) -> None:
        self.graph, self.layout, self._is_repetitive = graph, layout, is_repetitive
        self.tape = self._record()

    def _record(self) -> Tape | None:
        structure = self.graph.structure
        try:
            tape = Recorder(len(self.layout.names), self._is_repetitive)
            parameters = self.layout.split(tape.parameters)
            with graph_work():
                return record(tape, structure.inputs, structure.outputs[0], parameters, self.graph.data)
        except NotRecordableError:
            return None

    def __call__(self, points: Floats) -> Floats:
        if self.tape is not None:
            return in_batches(self.tape, points, 4096)  # Between batches, Python can answer Ctrl-C.
        function = self._value
        return np.array([function(point)[0] for point in np.array(points, order="C")], dtype=float)

    def verify(self, points: Floats) -> bool:
        """Check the values at a few points against PyMC's graph as written, and say whether they had to change.

        That graph may be the one at fault, as it is not stabilised. So the judge of a difference is the graph
        rewritten afresh; and the tape is given up if it still differs from that.
        """
        before = self(points)
        if all(self.graph.confirms(self.layout.split(p), [v]) for p, v in zip(points, before, strict=True)):
            return False
        self.graph.unshare()
        self.tape = self._record()
        for compiled in ("_value", "value_and_gradient"):
            vars(self).pop(compiled, None)
        if not all(map(self._is_stable, points)):
            self.tape = None
        return not agree(before, self(points))

    def _is_stable(self, point: Floats) -> bool:
        return agree(self.graph(*self.layout.split(point))[0], self(point[None])[0])

    def require_stable(self, point: Floats) -> None:
        if not self._is_stable(point):
            raise ValueError(
                "Two evaluations of the log density at one draw differ. It is numerically unstable or random: "
                "rescale the data, or rewrite the term that loses precision."
            )

    @cached_property
    def _value(self) -> Callable[[Floats], Any]:
        return self._compile(gradient=False)

    @cached_property
    def value_and_gradient(self) -> Callable[[Floats], Any]:
        if self.tape is not None:
            return self.tape.value_and_gradient
        return self._compile(gradient=True)

    def has_gradient(self, points: Floats) -> bool:
        """Whether there is one, and it is finite at any of these points."""
        try:
            return bool(np.isfinite(self.gradients(points)[1]).all(axis=1).any())
        except (NotImplementedError, NullTypeGradError):
            return False

    @property
    def is_differentiated(self) -> bool:
        """Whether the gradient can be had without compiling."""
        return self.tape is not None or "value_and_gradient" in vars(self)

    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = zip(*map(self.value_and_gradient, np.array(points, order="C")), strict=True)
        return np.array(values, dtype=float), np.array(gradients)

    def _compile(self, *, gradient: bool) -> Callable[[Floats], Any]:
        structure, layout = self.graph.structure, self.layout
        function, prepare = structure.functions.get(
            (layout.shapes, gradient), lambda: _compile(structure, layout, gradient)
        )
        fixed = [np.array(value, order="C") for value in prepare(*self.graph.data)]
        return lambda point: function(point, *fixed)


def _compile(structure: Structure, layout: Layout, gradient: bool) -> tuple[Any, Callable[..., list[Any]]]:
    """A compiled function of a point and fixed arrays, and the function of the data that gives those arrays."""
    parameters, data = structure.inputs[: len(layout.shapes)], structure.inputs[len(layout.shapes) :]
    outputs = list(structure.outputs)
    if gradient:
        parts = pt.grad(outputs[0], parameters, disconnected_inputs="ignore")
        outputs.append(pt.concatenate([part.ravel() for part in parts]).astype("float64"))
    point = pt.tensor(dtype="float64", shape=(len(layout.names),))
    fixed = _fixed_parts(parameters, outputs)
    stand_ins = [part.type() for part in fixed]
    replacements = dict(zip(fixed, stand_ins, strict=True))
    for parameter, part, shape in zip(parameters, layout.slices, layout.shapes, strict=True):
        replacements[parameter] = point[part].reshape(shape).astype(parameter.dtype)
    with warnings.catch_warnings():
        # A user's own operation runs in Python, which is slow but right.
        warnings.filterwarnings("ignore", "Numba will use object mode")
        # With the C compiler off, PyTensor leaves very wide loops unfused, which changes no value.
        warnings.filterwarnings("ignore", "Loop fusion failed")
        function = pytensor.function(
            [point, *stand_ins], clone_replace(outputs, replacements), mode="NUMBA", on_unused_input="ignore"
        )
    # Unlike the PyTensor function around it, this keeps no state, so threads can share it.
    return function.vm.jit_fn, uncompiled(data, fixed)


def _fixed_parts(parameters: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    """The largest parts of the graph that depend on data alone, so that they are computed only once."""
    varying, constant, parts = set(parameters), set(), {}
    for node in toposort(outputs):
        changing = [v for v in node.inputs if not (isinstance(v, Constant) or v in constant)]
        if not changing:
            constant.update(node.outputs)
        elif not varying.isdisjoint(changing) or not all(
            isinstance(v.type, pt.TensorType) for v in node.outputs
        ):
            varying.update(node.outputs)
            parts.update(dict.fromkeys(v for v in changing if v not in varying))
    parts.update(dict.fromkeys(v for v in outputs if v not in varying))
    return list(parts)
