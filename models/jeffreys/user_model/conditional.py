"""The marginal likelihood of a model at each value of its effect, from as few runs of the sampler as will do."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor

from bridgestats.adapter.density import Density, Layout
from bridgestats.adapter.graphs import Graph, graph_work
from bridgestats.adapter.parameters import Parameters
from bridgestats.adapter.sampling import Settings, sample
from bridgestats.moments import Moments
from bridgestats.results import MAX_DIVERGENT_SHARE, MAX_R_HAT, MIN_ESS
from jeffreys.arrays import Array
from jeffreys.core.curves import Ladder
from jeffreys.modelling.variables import notes
from jeffreys.user_model.anchors import Anchor, Effort, Moved
from jeffreys.user_model.peaks import further_peaks

# Where the density holds no array above this size, it is cheap enough for more points.
_SMALL, _THOROUGH, _SPARING = 1000, Effort(0.001, 2**8, 2**13, 0.85), Effort(0.002, 2**6, 2**12, 0.75)
# An estimate whose error is above this is made again from new draws, and then by a whole fit.
_MOST_ERROR = 0.0025
_CHAINS = 4
# The posterior SD of a log scale. Four groups that the data resolve give about 0.4.
_DOUBTFUL_SCALE = 0.5
# Low-rank adaptation mixes better, but collapses if a chain has far to go at first.
_APPROACH, _SETTINGS = Settings(8, 100), Settings(1200, 300, 0.85, "low_rank")
# A large model's draws that were only too unlike the density, and not too few, get a shorter run first.
_FEWER_CHAINS, _SHORTER = 2, Settings(800, 300, 0.85, "low_rank")


class _Node(NamedTuple):
    """What is known at one value. `slope` is how fast the other parameters move with the effect's coordinate."""

    moved: Moved
    slope: Array
    estimate: tuple[float, float] | None


def _error(estimate: tuple[float, float] | None) -> float:
    return math.inf if estimate is None else estimate[1]


def _may_be_a_funnel(parameters: Parameters, points: Array) -> bool:
    """Whether group effects have a scale that is in much doubt. The sampler may miss such a neck unawares."""
    groups = [each for each in parameters.variables if each.ndim and not each.name.endswith("_scaled")]
    parents = parameters.parents([given for each in groups for given in each.owner.inputs])
    scales = [at for at in parents if parameters.model.rvs_to_transforms[parameters.variables[at]]]
    return bool(np.any(points[:, parameters.columns(scales)].std(0) > _DOUBTFUL_SCALE))


class Conditional:
    """Each value takes over the draws of the next step towards the centre, or is sampled if they do not suit.

    Parameters
    ----------
    observe
        Adds the model for a given effect.
    draws
        Of "effect" and the free variables, shaped (chain, draw, ...), under any prior on the effect alone.

    Attributes
    ----------
    applies : bool
        False for a model with discrete variables, angles or a funnel, which needs all that `bridgestats` does.
    peaks : list of float
        The coordinates, beyond the draws, at which the likelihood seems to peak again.
    """

    def __init__(self, observe: Callable[[Any], None], ladder: Ladder, draws: Mapping[str, Array]) -> None:
        with pm.Model(model=None) as model:
            observe(effect := pytensor.shared(np.float64(ladder.value(0))))
        self._ladder, self._constant = ladder, notes(model).log_constant
        self._nodes: dict[float, _Node] = {}
        self.peaks: list[float] = []
        self.applies = (
            not model.discrete_value_vars and not (parameters := Parameters(model)).periodic().any()
        )
        if not self.applies:
            return
        self._layout = layout = parameters.layout
        with graph_work():
            self._graph = Graph([*parameters.values, effect], [model.logp()])
        self._joint = Density(self._graph, Layout((*layout.variables, "effect"), (*layout.shapes, ())))
        points = draws["effect"].reshape(-1, 1)
        if model.free_RVs:
            rest = [
                draws[each.name].reshape(len(points), *draws[each.name].shape[2:]) for each in model.free_RVs
            ]
            points = np.hstack([parameters.unconstrain(rest, model.free_RVs), points])
        self._joint.verify(points[[0, -1]])
        self._effort = _THOROUGH if self._graph.width <= _SMALL else _SPARING
        self.peaks = further_peaks(self._joint, points, ladder, 1000 if self._effort is _THOROUGH else 100)
        self.applies = not _may_be_a_funnel(parameters, points)
        if model.free_RVs and self.applies:
            self._start(points, draws["effect"].shape)

    def _log_density(self, value: float, points: Array) -> Array:
        values = self._joint(np.column_stack([points.T, np.full(points.shape[1], value)]))
        return np.where(np.isfinite(values), values, -np.inf)

    @np.errstate(all="ignore")
    def _start(self, joint: Array, shape: tuple[int, ...]) -> None:
        """Move each draw to the central effect, along the line that fits them all."""
        ladder, value = self._ladder, self._ladder.value(0)
        offsets = np.asarray(ladder.parameter.coordinate(joint[:, -1])) - ladder.centre
        slope = np.polyfit(offsets, joint[:, :-1], 1)[0][:, None]
        points, density = joint[:, :-1].T - slope * offsets, partial(self._log_density, value)
        log_source = self._joint(joint)
        gaps = log_source - density(points)
        self.applies = bool(np.isfinite(gaps).mean() > 0.9)
        if self.applies:
            # Any function of the effect may be taken from the weights. This one is roughly its log likelihood.
            log_source -= np.polynomial.Polynomial.fit(
                offsets[np.isfinite(gaps)], gaps[np.isfinite(gaps)], 4
            )(offsets)
            anchor = Anchor(density, points.reshape(-1, *shape), log_source.reshape(shape), self._effort)
            self._nodes[value] = self._settled(value, _Node(anchor.unmoved, slope, anchor.estimate))

    def _settled(self, value: float, node: _Node) -> _Node:
        """The node, or else one from a run of the sampler at this value."""
        if _error(node.estimate) <= _MOST_ERROR:
            return node
        if self._effort is _SPARING and node.estimate is None:
            short = self._sampled(value, node, _FEWER_CHAINS, _SHORTER)
            if _error(short.estimate) <= _MOST_ERROR:
                return short
        return self._sampled(value, node, _CHAINS, _SETTINGS)

    def _sampled(self, value: float, node: _Node, chains: int, settings: Settings) -> _Node:
        draws = node.moved(node.moved.anchor.draws)
        starts = draws[:, :: draws.shape[1] // chains][:, :chains]
        if not np.isfinite(self._log_density(value, starts)).all():
            return node
        fixed = Density(self._graph.bind([value]), self._layout)
        rng = np.random.default_rng(0)
        near = sample(fixed, starts.T, _APPROACH, rng, lambda _: None).points[:, -1]
        run = sample(fixed, near, settings, rng, lambda _: None)
        moments, points = Moments(run.points), np.moveaxis(run.points, 2, 0)
        is_mixed = moments.r_hat.max() <= MAX_R_HAT and moments.ess.min() >= MIN_ESS
        if not is_mixed or run.statistics["diverging"].mean() > MAX_DIVERGENT_SHARE:
            return node
        density = partial(self._log_density, value)
        log_source = density(points.reshape(len(points), -1)).reshape(points.shape[1:])
        anchor = Anchor(density, points, log_source, self._effort)
        return min(
            _Node(anchor.unmoved, node.slope, anchor.estimate), node, key=lambda each: _error(each.estimate)
        )

    def _node(self, value: float) -> _Node:
        if value not in self._nodes:
            ladder, density = self._ladder, partial(self._log_density, value)
            step = round(ladder.step(value), 6)
            last = math.copysign(max(math.ceil(abs(step)) - 1, 0) if math.isfinite(step) else 2, step)
            parent = self._node(ladder.value(last))
            distance = float(ladder.parameter.coordinate(value)) - ladder.coordinate(last)
            moved = parent.moved.tuned(density, parent.slope * (distance if math.isfinite(distance) else 0))
            slope = (moved.shift - parent.moved.shift) / (distance or math.inf)
            self._nodes[value] = self._settled(value, _Node(moved, slope, moved.integral(density)))
        return self._nodes[value]

    @np.errstate(all="ignore")
    def __call__(self, value: float) -> tuple[float, float] | None:
        """The log marginal likelihood and its standard error. None if that error is too large."""
        if not self._layout.variables:
            return float(self._log_density(value, np.empty((0, 1)))[0]) + self._constant, 0.0
        found = self._node(value).estimate
        return (found[0] + self._constant, found[1]) if found and found[1] <= _MOST_ERROR else None
