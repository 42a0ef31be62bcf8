"""The conditions under which a model is defined, each as a margin that must not be negative."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors, graph_inputs, toposort
from pytensor.scan.op import Scan
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import All

from bridgestats.adapter import distributions, terms
from bridgestats.adapter.distributions import core_op, is_foreign, value_inputs
from bridgestats.adapter.parameters import Parameters

_COMPARISONS = (ps.GT, ps.GE, ps.LT, ps.LE)


class _Reading(IntEnum):
    """Which conditions are read from a graph. Each includes those before it."""

    CHECKS = 0
    DOMAINS = 1
    SWITCHES = 2


def margins(parameters: Parameters) -> list[Any]:
    """Functions of the unconstrained values.

    A condition on a term's own value is not among them: it marks the support, where zero is a true density.
    """
    model, found = parameters.model, list[Any]()
    for variable in terms.unvouched(model, model.basic_RVs):
        if not parameters.parents(variable.owner.inputs):
            continue
        log_density, value = parameters.conditionals[variable]
        reading = _Reading.SWITCHES if distributions.has_custom_density(model, variable) else _Reading.DOMAINS
        if distributions.contains(model, variable, (ps.Clip, ps.Maximum, ps.Minimum)):
            # A censoring bound is data, but cannot be told from a parameter once it is in the log density.
            reading, inputs = _Reading.CHECKS, distributions.random_nodes(model, variable)[0].inputs
            inputs = [v for v in inputs if parameters.parents([v])]
            found += _margins(model.replace_rvs_by_values(inputs) if inputs else [], set(), _Reading.DOMAINS)
        found += _margins([log_density], {value}, reading)
    if potentials := terms.unvouched(model, model.potentials):
        # A Potential has no value of its own, so any array of data in it may be one.
        potentials = model.replace_rvs_by_values(potentials)
        leaves = set(graph_inputs(potentials)) - set(parameters.values)
        data = {leaf for leaf in leaves if not all(getattr(leaf.type, "broadcastable", ()))}
        found += [
            *_margins(potentials, set(), _Reading.CHECKS),
            *_margins(potentials, data, _Reading.DOMAINS),
        ]
    return parameters.in_values(found)


def _margins(outputs: Sequence[Any], of_value: set[Any], reading: _Reading) -> Iterator[Any]:
    for node in toposort(outputs):
        op = core_op(node)
        if isinstance(op, CheckParameterValue):
            for condition in node.inputs[1:]:
                yield from _stated(condition, of_value)
        elif isinstance(node.op, Scan | OpFromGraph):
            yield from _inner(node, of_value, reading)
        elif is_foreign(op):
            yield pt.switch(
                _any_nan(node.outputs) & ~_any_nan([v - v for v in _floats(node.inputs)]), -1.0, 1.0
            )
        elif reading >= _Reading.DOMAINS and of_value.isdisjoint(node.inputs[:1]):
            inputs = [_tensor(v) for v in node.inputs if hasattr(v.type, "shape")]
            yield from _domain(op, inputs)
            if reading >= _Reading.SWITCHES and isinstance(op, ps.Switch):
                yield from _ruled_out(*inputs)
        if not of_value.isdisjoint(value_inputs(node)):
            of_value.update(node.outputs)


def _floats(variables: Iterable[Any]) -> list[Any]:
    return [_tensor(v) for v in variables if getattr(v.type, "dtype", "").startswith("float")]


def _any_nan(variables: Iterable[Any]) -> Any:
    return reduce(pt.or_, [pt.isnan(v).any() for v in _floats(variables)], pt.as_tensor(np.False_))


def _ruled_out(condition: Any, *branches: Any) -> Iterator[Any]:
    """A hand-written check: a switch to −∞ whatever the value."""
    for branch, holds in zip(branches, (pt.eq(condition, 0), pt.neq(condition, 0)), strict=True):
        if terms.constant_value(branch) == -np.inf:
            yield _unless(holds, condition)


def _tensor(variable: Any) -> Any:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _inner(node: Any, of_value: set[Any], reading: _Reading) -> Iterator[Any]:
    """The margins inside a loop or a subgraph that are the same at every step."""
    op, inner, outer = node.op, node.op.inner_inputs, node.inputs
    if isinstance(op, Scan):
        inner, outer = op.inner_non_seqs(inner), op.outer_non_seqs(outer)
    stand_ins = [v.type() for v in op.inner_inputs]
    fixed = {
        stand_ins[op.inner_inputs.index(v)]: w for v, w in zip(inner, outer, strict=True) if w not in of_value
    }
    graph = op.fgraph.unfreeze()
    outputs = graph_replace(graph.outputs, dict(zip(graph.inputs, stand_ins, strict=True)), strict=False)
    varying = set(stand_ins) - set(fixed)
    for margin in _margins(outputs, set(varying), reading):
        if varying.isdisjoint(ancestors([margin])):
            yield graph_replace(margin, fixed, strict=False)


def _stated(condition: Any, of_value: set[Any]) -> Iterator[Any]:
    node = condition.owner
    if node is None:
        return
    op = core_op(node)
    if isinstance(node.op, All | MakeVector | DimShuffle | ScalarFromTensor) or isinstance(op, ps.AND):
        for part in node.inputs:
            yield from _stated(part, of_value)
    elif condition in of_value:
        return
    elif isinstance(op, _COMPARISONS) and isinstance(condition, pt.TensorVariable):
        larger, smaller = node.inputs if isinstance(op, ps.GT | ps.GE) else node.inputs[::-1]
        yield larger.astype("float64") - smaller
    else:
        yield _unless(_tensor(condition), condition)


def _unless(holds: Any, condition: Any) -> Any:
    """A margin of −1 unless this holds. An overflow, or an underflow that ties a comparison, is no fault."""
    pairs = [node.inputs for node in toposort([condition]) if isinstance(core_op(node), _COMPARISONS)]
    ties = [pt.eq(*map(_tensor, pair)).any() for pair in pairs]
    return pt.switch(reduce(pt.or_, ties, holds.all() | _any_nan(ancestors([condition]))), 1.0, -1.0)


def _domain(op: Any, inputs: list[Any]) -> Iterator[Any]:
    if isinstance(op, ps.Log | ps.Log2 | ps.Log10 | ps.Sqrt):
        yield inputs[0]
    elif isinstance(op, ps.Log1p):
        yield 1 + inputs[0]
    elif isinstance(op, ps.ArcSin | ps.ArcCos | ps.ArcTanh):
        yield 1 - abs(inputs[0])
    elif isinstance(op, ps.Pow) and inputs[1].dtype.startswith("float"):
        yield pt.switch(pt.eq(inputs[1], pt.floor(inputs[1])).all(), np.inf, inputs[0])
    elif type(op).__name__ == "Cholesky":
        roots = pt.sqrt(abs(pt.diagonal(inputs[0], axis1=-2, axis2=-1)))
        scaled = inputs[0] / roots[..., None] / roots[..., None, :]
        usable = pt.all(abs(scaled) < np.inf)
        yield pt.linalg.eigh(pt.switch(usable, scaled, 0))[0]
