"""Evaluates a graph as PyMC wrote it, one operation at a time: with no rewrite, cache, tape or compiler."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort


def evaluate(outputs: Sequence[Any], given: Mapping[Any, Any]) -> dict[Any, Any]:
    """The value of each output, and of every variable on the way to it."""
    known = dict(given)

    def value_of(variable: Any) -> Any:
        if variable not in known and isinstance(variable, Constant | SharedVariable):
            known[variable] = variable.data if isinstance(variable, Constant) else variable.get_value()
        return known[variable]

    with np.errstate(all="ignore"):
        for node in toposort(outputs, blockers=given):
            known.update(zip(node.outputs, _run(node, [value_of(v) for v in node.inputs]), strict=True))
    return known | {output: value_of(output) for output in outputs}


def _run(node: Any, arguments: list[Any]) -> list[Any]:
    op = node.op
    if isinstance(op, CheckParameterValue):
        return [arguments[0] if all(arguments[1:]) else np.full(np.shape(arguments[0]), -np.inf)]
    if isinstance(op, OpFromGraph):
        inner = evaluate(op.inner_outputs, dict(zip(op.inner_inputs, arguments, strict=True)))
        return [inner[output] for output in op.inner_outputs]
    cells = {v: [value] for v, value in zip(node.inputs, arguments, strict=True)}
    cells |= {output: [None] for output in node.outputs}
    op.make_thunk(node, cells, {v: [v not in node.outputs] for v in cells}, [], impl="py")()
    return [cells[output][0] for output in node.outputs]
