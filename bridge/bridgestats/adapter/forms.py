"""A model in the coordinates that are sampled: with discrete variables summed out, and perhaps non-centred."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors, toposort
from scipy.ndimage import median_filter

from bridgestats._types import Floats, Integers
from bridgestats.adapter import distributions, terms
from bridgestats.adapter.density import Density
from bridgestats.adapter.discrete import Summation
from bridgestats.adapter.graphs import Graph, graph_work
from bridgestats.adapter.parameters import Parameters
from bridgestats.adapter.prior_draws import rough_prior
from bridgestats.modes.symmetry import Labels
from bridgestats.proposals.flow import Flow
from bridgestats.proposals.margins import fit_margins

# By transform, the variables whose unconstrained value has a location and a scale.
_RESTATED: dict[str | None, Any] = {
    None: (pm.Normal, pm.StudentT, pm.Laplace, pm.Cauchy, pm.Logistic, pm.MvNormal),
    "log": pm.LogNormal,
    "zerosum": pm.ZeroSumNormal,
}
_STEPS = (ps.GT, ps.GE, ps.LT, ps.LE, ps.Sign, ps.Mod, ps.IntDiv, ps.Cast, *distributions.ROUNDING)
_PRIOR_DRAWS = 512
_MANY_GROUPS = 8


def _location_and_scale(node: Any) -> list[Any]:
    given = list(node.op.dist_params(node))
    return [pt.zeros(()), given[0]] if isinstance(node.op, pm.ZeroSumNormal) else given[-2:]


class Form:
    """A density with the model's integral. The variables at `noncentred` are replaced by their standard scores."""

    def __init__(
        self, parameters: Parameters, summation: Summation | None, noncentred: Sequence[int] = ()
    ) -> None:
        self.parameters, self.summation, self.noncentred = parameters, summation, noncentred
        self._indices = parameters.continuous
        self.columns = parameters.columns(self._indices)
        self.layout = parameters.layout.part(self._indices)
        self.periodic = parameters.periodic()[self.columns]
        self._scores = np.isin(self.columns, parameters.columns(noncentred))
        self.start = np.where(self._scores, 0, parameters.start[self.columns])
        with graph_work():
            arguments = [parameters.values[i] for i in self._indices]
            outputs = [summation.log_density if summation else parameters.model.logp(), *arguments]
            # Children come first, so that their parents are then replaced within them too.
            for index in sorted(noncentred, reverse=True):
                score = arguments[self._indices.index(index)] = parameters.values[index].type()
                value, jacobian = self._from_score(index, score)
                outputs[0] += jacobian
                outputs = graph_replace(outputs, {parameters.values[index]: value}, strict=False)
            self.density = Density(
                Graph(arguments, outputs[:1]), self.layout, is_repetitive=summation is not None
            )
            self._centre = Graph(arguments, outputs[1:]) if noncentred else None

    def _from_score(self, index: int, score: Any) -> tuple[Any, Any]:
        """A variable's unconstrained value, and the log Jacobian of this map."""
        node = self.parameters.variables[index].owner
        location, scale = self.parameters.model.replace_rvs_by_values(_location_and_scale(node))
        if isinstance(node.op, pm.MvNormal):
            root = pt.linalg.cholesky(scale)
            value, scale = (
                location + (root * score[..., None, :]).sum(-1),
                pt.diagonal(root, axis1=-2, axis2=-1),
            )
        else:
            value = location + scale * score
        return score.type.filter_variable(value.astype(score.dtype)), (
            pt.log(scale) + pt.zeros_like(score)
        ).sum()

    @cached_property
    def centred(self) -> dict[int, list[int]]:
        """The variables whose scale is a parameter, each with the variables that set that scale."""
        parameters, model, found = self.parameters, self.parameters.model, {}
        for variable in terms.unvouched(model, parameters.variables):
            node, transform = variable.owner, parameters.transform_names[variable]
            is_eligible = isinstance(node.op, _RESTATED.get(transform, ())) and set(
                parameters.parents(node.inputs)
            ) <= set(self._indices)
            if is_eligible and (scales := parameters.parents(_location_and_scale(node)[1:])):
                found[parameters.variables.index(variable)] = scales
        return found

    def funnels(self, points: Floats) -> list[int]:
        """The centred variables whose scale the draws leave in much doubt."""
        return [index for index, scales in self.centred.items() if self._is_weak(index, scales, points)]

    def has_wide_funnel(self, points: Floats) -> bool:
        """Whether many centred values of any distribution share a positive hyperparameter that is in much doubt."""
        parameters = self.parameters
        positive = {i for i in self._indices if parameters.transform_names[parameters.variables[i]] == "log"}
        return any(
            self._is_weak(index, [scale], points)
            for index in self._indices
            if index not in self.noncentred and len(parameters.columns([index])) >= _MANY_GROUPS
            for scale in positive.intersection(parameters.parents(parameters.variables[index].owner.inputs))
        )

    def _is_weak(self, index: int, scales: list[int], points: Floats) -> bool:
        """With n well-informed groups, the SD of the log scale is 1 / sqrt(2n).

        At over twice that, the data say less about each group than the others do, and a neck can hold several percent
        of the mass though no draw nears it.
        """
        spreads = points[..., np.isin(self.columns, self.parameters.columns(scales))].std(axis=(0, 1))
        groups = len(self.parameters.columns([index])) / len(spreads)
        return bool(np.any(spreads > np.clip(2 / np.sqrt(2 * groups), 0.18, 0.4)))

    def restore(self, points: Floats) -> Floats:
        """Chains of the model's own unconstrained values, with the discrete ones drawn."""
        flat = points.reshape(points.shape[0] * points.shape[1], -1)
        if self._centre:
            flat = np.hstack(
                [part.reshape(len(flat), -1) for part in self._centre.map(*self.layout.split(flat))]
            )
        whole = np.tile(self.parameters.start, (len(flat), 1))
        whole[:, self.columns] = flat
        if self.summation:
            self.summation.fill(whole)
        return whole.reshape(*points.shape[:2], -1)

    def reference(self, draws: Floats | None, rng: np.random.Generator) -> Flow:
        """Independent margins like the prior's. Where that cannot be drawn from, they are far wider than `draws`."""
        points = rough_prior(self.parameters, _PRIOR_DRAWS, rng)[:, self.columns]
        noise = rng.normal(size=points.shape)
        centre, spread = (self.start, 1.0) if draws is None else (draws.mean(axis=0), draws.std(axis=0))
        wide = centre + 10 * (spread + 1e-9) * np.sinh(noise)
        points = np.where(self._scores, noise, np.where(np.abs(points) < 1e100, points, wide))
        return Flow([fit_margins(points.T, len(points)).covering(points.T).widened()], len(self.start))

    def labels(self) -> Labels:
        size = len(self.start)
        arrays, signed, simplexes, alike = [], [], list[Integers](), defaultdict(list)
        for index, array in zip(self._indices, self.layout.split(np.arange(float(size))), strict=True):
            variable = self.parameters.variables[index]
            transform = self.parameters.transform_names[variable]
            columns = array.astype(np.int64)
            if transform == "simplex":
                rows = columns.reshape(-1, columns.shape[-1])
                last = size + len(simplexes) + np.arange(len(rows))
                columns = np.column_stack([rows, last]).reshape(*columns.shape[:-1], -1)
                simplexes.extend(rows)
            elif transform in (None, "logodds", "interval", "zerosum", "circular"):
                signed.append(columns)
            arrays.append(columns)
            numbers = [
                terms.constant_value(v) for v in variable.owner.inputs if isinstance(v, pt.TensorVariable)
            ]
            alike[type(variable.owner.op), transform, columns.shape, *numbers].append(columns)
        # Components may be written as separate variables with the same prior.
        arrays += [np.array(each) for each in alike.values() if len(each) > 1]
        return Labels(arrays, signed, simplexes, self.periodic)

    def has_steps(self, points: Floats, *, trusting: bool = False) -> bool:
        """Whether the density jumps between finite values, on the lines that join these points.

        If `trusting`, Potentials that are vouched for are taken to be smooth.
        """
        model = self.parameters.model
        variables = terms.unvouched(model, model.basic_RVs)
        potentials = terms.unvouched(model, model.potentials) if trusting else model.potentials
        continuous = {self.parameters.variables[i] for i in self._indices}
        may_have_one = any(distributions.has_custom_density(model, each) for each in variables) or any(
            isinstance(distributions.core_op(node), _STEPS)
            and not continuous.isdisjoint(ancestors(node.inputs))
            for node in toposort([*(v for each in variables for v in each.owner.inputs), *potentials])
        )
        return may_have_one and any(self._jumps(first, second) for first, second in pairwise(points))

    def meets_a_wall(self, chains: Floats) -> bool:
        """Whether the density is zero just beyond many of the draws."""
        draws = chains.reshape(-1, chains.shape[2])[::8]
        return bool(np.mean(~np.isfinite(self.density(draws + (draws - draws[::-1]) / 4))) > 0.005)

    def _jumps(self, first: Floats, second: Floats) -> bool:
        """A jump keeps its height as the interval around it shrinks."""
        heights = []
        for _ in range(4):
            line = np.linspace(first, second, 65)
            values = self.density(line)
            with np.errstate(invalid="ignore"):
                changes = np.nan_to_num(np.diff(values), posinf=0, neginf=0)
            at = int(np.abs(changes - median_filter(changes, 5, mode="nearest")).argmax())
            first, second = line[at], line[at + 1]
            heights.append(abs(changes[at]))
        return bool(heights[-1] > max(heights[-2] / 2, 1e-3, 1e-9 * abs(values[at])))
