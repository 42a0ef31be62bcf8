"""The share of the prior that is left once it is cut to where the model is defined and its constraints hold."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import ParameterValueError
from pytensor.graph.traversal import toposort

from bridgestats._types import Floats, Mask
from bridgestats.adapter import distributions, terms
from bridgestats.adapter.checks import conditions
from bridgestats.adapter.checks.line import log_mass
from bridgestats.adapter.density import Density
from bridgestats.adapter.graphs import Graph, graph_work
from bridgestats.adapter.parameters import Parameters
from bridgestats.adapter.prior_draws import draw, rough_prior
from bridgestats.batches import in_batches

_PROBES = 256
_ROUNDING = 1e-6  # Of a margin's size in the posterior. An underflow to zero breaks no condition.
_NEGLIGIBLE = 1e-3
_WORK = 2**26


class _Region:
    """Where all of these margins hold, in terms of the variables that they depend on. `draw` is from the posterior."""

    def __init__(self, parameters: Parameters, margins: Sequence[Any], draw: Floats) -> None:
        self.margins, self.draw, whole = margins, draw, parameters.layout
        self.indices = parameters.parents([parameters.variables[i] for i in parameters.parents(margins)])
        self.variables = [parameters.variables[i] for i in self.indices]
        self.layout = whole.part(self.indices)
        self.columns = parameters.columns(self.indices)
        self.graph = Graph([parameters.values[i] for i in self.indices], margins)
        at_draw = self.graph(*self.layout.split(draw[self.columns]))
        self._slack = [_ROUNDING * np.abs(each).max(initial=0, where=np.isfinite(each)) for each in at_draw]

    def broken(self, points: Floats) -> Mask:
        """Shaped (point, margin)."""
        return in_batches(self._broken, points, 1 + 2**20 // self.graph.width)

    def _broken(self, points: Floats) -> Mask:
        try:
            with warnings.catch_warnings(action="ignore"):
                pairs = zip(self.graph.map(*self.layout.split(points)), self._slack, strict=True)
        except Exception:  # This far from the posterior, a user's own operation may fail in any way.
            if len(points) == 1:
                return np.zeros((1, len(self.margins)), bool)
            return np.concatenate([self._broken(half) for half in np.array_split(points, 2)])
        return np.column_stack(
            [(each < -slack).any(axis=tuple(range(1, each.ndim))) for each, slack in pairs]
        )

    def completed(self, points: Floats) -> Floats:
        """A few of these points, with the other parameters as in the posterior draw."""
        some = points[:: 1 + len(points) // 64]
        whole = np.tile(self.draw, (len(some), 1))
        whole[:, self.columns] = some
        return whole


def log_share(
    parameters: Parameters,
    density: Density,
    points: Floats,
    allowed: frozenset[str],
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The log of the share that is left, and its error. `points` are posterior draws."""
    model = parameters.model
    priors = set(terms.unvouched(model, model.free_RVs)) - set(terms.improper_priors(model, allowed))
    proper = {index for index, variable in enumerate(parameters.variables) if variable in priors}
    if not proper:
        return 0.0, 0.0
    with graph_work():
        stated = [pt.switch(pt.isinf(each), -1.0, 1.0) for each in terms.constraints(model, allowed)]
        stated = model.replace_rvs_by_values(stated) if stated else []
        margins = [
            m for m in [*conditions.margins(parameters), *stated] if proper & set(parameters.parents([m]))
        ]
        unconstrained = parameters.logp(model.basic_RVs) if stated else density.graph
    if not margins:
        return 0.0, 0.0

    def cuts(margin: Any, outside: Floats) -> bool:
        """A broken margin may lie in a branch not taken, and a constraint may only restate the likelihood's zeros."""
        try:
            if margin in stated:
                return any(np.isfinite(unconstrained(*parameters.layout.split(p))[0]) for p in outside)
            return not np.isfinite(density(outside)).any()
        except ParameterValueError:  # A check inside a loop raises.
            return True

    def cut_off(region: _Region, probes: Floats) -> Mask:
        broken = region.broken(probes)
        pairs = zip(region.margins, broken.T, strict=True)
        return np.asarray(broken & [hit.any() and cuts(m, region.completed(probes[hit])) for m, hit in pairs])

    region = _Region(parameters, margins, points[-1])
    probes = _far_and_near(points[:, region.columns], rng)
    discrete = np.isin(region.columns, parameters.columns(parameters.discrete))
    if discrete.any():
        columns = region.columns[discrete]
        states = rough_prior(parameters, _PROBES, rng)[:, columns]
        probes[:, discrete] = np.where(np.isnan(states), points[-1, columns], states)
    reached = [
        margin
        for margin, hit in zip(margins, cut_off(region, probes).T, strict=True)
        if hit.any() and (margin in stated or not _too_few_trials(parameters, margin, region, probes[hit]))
    ]
    if not reached:
        return 0.0, 0.0
    region = _Region(parameters, reached, points[-1])
    if not proper.issuperset(region.indices):
        raise _refusal(region)

    def inside(probes: Floats) -> Mask:
        return np.asarray(~cut_off(region, probes).any(axis=1))

    # A black box's NaN may stand for a true zero. And with a hyperparameter, cutting each conditional prior
    # and cutting the joint one give different models.
    opaque = any(distributions.is_foreign(distributions.core_op(node)) for node in toposort(region.margins))
    ambiguous = opaque or any(parameters.parents(variable.owner.inputs) for variable in region.variables)
    is_line = len(region.columns) == 1 and region.indices[0] in parameters.continuous
    if is_line and not ambiguous and not parameters.periodic()[region.columns].any():
        return _along_a_line(parameters, region, inside, float(points[:, region.columns].std()))
    most = 2**12 if opaque else 2**16 if ambiguous else 2**20
    count = int(np.clip(_WORK // (region.graph.width + 4 * len(region.columns)), 2**12, most))
    kept = inside(_prior_draws(parameters, region, count, rng))
    if kept.sum() < 100 or (ambiguous and kept.mean() < 1 - _NEGLIGIBLE):
        raise _refusal(region)
    return float(np.log(kept.mean())), float(np.sqrt((1 - kept.mean()) / kept.sum()))


def _too_few_trials(parameters: Parameters, margin: Any, region: _Region, outside: Floats) -> bool:
    """Whether the margin breaks only where some binomial has fewer trials than its observed count.

    A population too small for the first catch leaves a negative number for the second. The data rule it out, so
    the prior is not cut.
    """
    model = parameters.model
    counts = [each for each in model.observed_RVs if isinstance(each.owner.op, pm.Binomial | pm.BetaBinomial)]
    if not counts:
        return False
    trials = [each.owner.op.dist_params(each.owner)[0] for each in counts]
    short = [pt.any((n >= 0) & (n < count)) for n, count in zip(trials, counts, strict=True)]
    own = parameters.columns(parameters.parents([margin]))
    points = np.where(np.isin(np.arange(len(region.draw)), own), region.completed(outside), region.draw)
    return bool(np.any(parameters.graph(short).map(*parameters.layout.split(points)), axis=0).all())


def _along_a_line(
    parameters: Parameters, region: _Region, inside: Callable[[Floats], Mask], spread: float
) -> tuple[float, float]:
    with graph_work():
        log_prior = parameters.model.logp(vars=region.variables)
        prior = Density(Graph([parameters.values[region.indices[0]]], [log_prior]), region.layout)
    centre, block = region.draw[region.columns], 128
    prior.verify(centre[None])

    def whole_and_cut(offsets: Floats) -> Floats:
        probes = centre + offsets[:, None]
        # Only the blocks that hold an edge are looked at in full.
        coarse = inside(probes[::block])
        kept = coarse.repeat(block)[: len(probes)]
        edges = np.append(np.diff(coarse).repeat(block), False)
        if edges.any():
            kept[edges] = inside(probes[edges])
        values = prior(probes)
        return np.column_stack([values, np.where(kept, values, -np.inf)])

    (whole, cut), errors = log_mass(whole_and_cut, spread / 100, 2**19)
    if not np.isfinite(whole) or not np.isfinite(cut):
        raise _refusal(region)
    return float(cut - whole), float(errors[1])


def _refusal(region: _Region) -> ValueError:
    return ValueError(
        f"The priors of {list(region.layout.variables)} reach values where the model is undefined, such as a "
        "negative scale or a probability above 1, or is ruled out, and the share that is left cannot be "
        "renormalised. Keep them inside, with pm.Truncated, an ordered transform or a link function."
    )


def _far_and_near(points: Floats, rng: np.random.Generator) -> Floats:
    """Draws moved by up to a million standard deviations, in all their parameters or in a few."""
    shape = _PROBES, points.shape[1]
    moved = rng.random(shape) < rng.uniform(1 / shape[1], 1, (_PROBES, 1)) ** rng.integers(
        2, size=(_PROBES, 1)
    )
    steps = np.geomspace(0.1, 1e6, _PROBES)[:, None] * rng.normal(size=shape) * points.std(axis=0)
    return points[rng.integers(len(points), size=_PROBES)] + moved * steps


def _prior_draws(parameters: Parameters, region: _Region, count: int, rng: np.random.Generator) -> Floats:
    model = parameters.model
    if any(distributions.has_custom_density(model, variable) for variable in region.variables):
        raise _refusal(region)
    drawn: dict[Any, Any] = {}
    try:
        for variable in region.variables:
            drawn[variable] = draw(model, variable, drawn, count, rng)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise _refusal(region) from error
    points = parameters.unconstrain(list(drawn.values()), region.variables)
    # What a transform cuts off is renormalised apart from this.
    kept: Floats = points[~np.isnan(points).any(axis=1)]
    if not len(kept):
        raise _refusal(region)
    return kept
