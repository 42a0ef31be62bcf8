"""Where to put the points that integrate a generalised linear model: a t distribution at each value of g."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from jeffreys.arrays import Array, Rows
from jeffreys.hypotheses.g_rule import GRule
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.studies.glm.laplace import LOG_TAU, NEGLIGIBLE, SPACING, Expansion, expand
from jeffreys.studies.glm.likelihood import FLAT, Modes, Outcomes, find_modes

_MAX_LOG_G = 250
_FURTHER = np.arange(1, 9)
# An axis is probed if one standard deviation along it moves some row's linear predictor this far.
_LONG_REACH, _MOST_PROBED = 3.0, 8
_PROBE_STEP = 0.5
_PROBES = np.arange(-17, 18) * _PROBE_STEP


class Proposal(NamedTuple):
    """A t distribution for each node of log g, and the node's rough log posterior mass."""

    log_g: Array
    #: The node's weight in the trapezoid rule, times the constant of the coefficients' prior.
    log_prior: Array
    log_mass: Array
    centre: Array
    root: Array
    df: float


def at_modes(outcomes: Outcomes, basis: Array, prior: PointPrior | DensityPrior) -> Proposal | None:
    """From Laplace's approximation at each node. None if mass lies where rounding hides the curvature."""
    expansion, size = expand(outcomes, basis[None], prior), len(basis)
    log_g, log_prior, masses, modes = _nodes(outcomes, basis, prior, expansion)
    # The intercept's curvature is n times the others', so it is scaled before the root is taken.
    scale = np.append(outcomes.n**-0.5, np.ones(size - 1))
    values, axes = np.linalg.eigh(modes.curvature * scale * scale[:, None])
    if abs(log_g).max() > _MAX_LOG_G or softmax(masses) @ (values[:, 0] < 10 * FLAT * values.sum(1)) > 1e-4:
        return None
    steps = scale[:, None] * axes / np.sqrt(np.maximum(values, FLAT * values[:, -1:]))[:, None]
    centre, is_normal = modes.point.copy(), expansion.left_out(prior)[0] < 0.02 * size
    for axis in range(min(size, _MOST_PROBED)):
        if np.abs(steps[-1, :, axis] @ basis).max() > _LONG_REACH:
            log_ratio, mean, spread = _probe(outcomes, basis, log_g, modes.point, steps[..., axis])
            masses, is_normal = masses + log_ratio, False
            centre += mean[:, None] * steps[..., axis]
            steps[..., axis] *= spread[:, None]
    # The symmetric root changes smoothly from node to node, so that neighbours can pool their points.
    return Proposal(log_g, log_prior, masses, centre, steps @ axes.mT, (1000.0 if is_normal else 30.0) * size)


def _nodes(
    outcomes: Outcomes, basis: Array, prior: PointPrior | DensityPrior, expansion: Expansion
) -> tuple[Array, Array, Array, Modes]:
    """Values of log g that cover its posterior, with their `log_prior`, `log_mass` and modes."""
    columns, (log_g, rough) = len(basis) - 1, expansion.over_g(prior)
    rule, held = GRule(prior, columns, SPACING), log_g[rough[0] > rough.max() - NEGLIGIBLE]
    # Far from its centre the expansion misleads, so the nodes cover the prior's peak too, and then grow.
    log_g = rule.nodes(min(held[0], rule.mode), held[-1] + rule.step / 2)
    modes = find_modes(outcomes, basis, outcomes.precision(log_g), expansion.modes(log_g)[0])
    while True:
        log_variance = log_g + math.log(outcomes.unit)
        log_prior = rule.log_masses(log_g) - columns / 2 * (log_variance + LOG_TAU)
        masses = log_prior + modes.height - np.linalg.slogdet(modes.curvature)[1] / 2
        end = 0 if masses[0] > masses[-1] else -1
        if rule.is_fixed or masses[end] < masses.max() - NEGLIGIBLE or abs(log_g[end]) > _MAX_LOG_G:
            return log_g, log_prior, masses, modes
        further = log_g[end] + rule.step * (_FURTHER if end else -_FURTHER[::-1])
        start = np.tile(modes.point[end], (len(further), 1))
        more = find_modes(outcomes, basis, outcomes.precision(further), start)
        sides = ((log_g, *modes), (further, *more))
        log_g, *joined = map(np.concatenate, zip(*(sides if end else sides[::-1]), strict=True))
        modes = Modes(*joined)


def _probe(
    outcomes: Outcomes, basis: Array, log_g: Array, modes: Array, steps: Array
) -> tuple[Array, Array, Array]:
    """The log mass, mean and SD along a line through each mode, in units that make them 0, 0 and 1 if normal.

    Near separation the posterior falls steeply on one side and slowly on the other. The curvature at the
    mode then understates its spread so far that no point would reach the long tail.
    """
    distances = np.sinh(_PROBES)
    points = modes[:, None] + distances[:, None] * steps[:, None]
    heights = outcomes.log_likelihood(basis, points.reshape(-1, len(basis))).reshape(points.shape[:2])
    heights -= np.vecdot(points[..., 1:], points[..., 1:]) * outcomes.precision(log_g)[:, None] / 2
    heights += np.log(_PROBE_STEP * np.cosh(_PROBES)) - heights.max(1, keepdims=True)
    weights = softmax(heights, 1)
    mean = weights @ distances
    spread = np.sqrt(np.maximum(weights @ distances**2 - mean**2, 0.25))
    return logsumexp(heights, 1) - LOG_TAU / 2, mean, spread


def at_moments(old: Proposal, nodes: Rows, points: Array, weights: Array) -> Proposal:
    """Move each node's distribution to the weighted moments of its own points and its neighbours'."""
    count, size = points.shape
    sums, squares = np.zeros((len(old.log_g), size + 1, size + 1)), np.zeros((len(old.log_g), 2))
    for node in np.unique(nodes):
        own = nodes == node
        steps = np.linalg.solve(old.root[node], (points[own] - old.centre[node]).T)
        lengths, steps = (steps**2).sum(0), np.vstack([np.ones(own.sum()), steps])
        sums[node] = (steps * weights[own]) @ steps.T
        squares[node] = [lengths, (1 + lengths) ** 2] @ weights[own] ** 2
    nearness = np.exp(-np.minimum(np.abs(old.log_g - old.log_g[:, None]), 100))
    sums = np.tensordot(nearness, sums, 1)
    mass = sums[:, 0, 0]
    # The two points of a pair have the same square, which doubles its noise.
    mean_noise, excess_noise = (nearness**2 @ squares * [1, 2]).T / mass**2
    mean = sums[:, 0, 1:] / mass[:, None]
    excess = sums[:, 1:, 1:] / mass[:, None, None] - mean[:, None] * mean[..., None] - np.eye(size)
    # Each moment moves only by the share of its change that is more than noise.
    mean *= np.clip(1 - mean_noise / np.vecdot(mean, mean), 0, 1)[:, None]
    excess *= np.clip(1 - excess_noise / (excess**2).sum((1, 2)), 0, 0.95)[:, None, None]
    efficiency = 1 / (count * weights @ weights)
    return old._replace(
        log_mass=old.log_mass + np.log(mass / (nearness @ softmax(old.log_mass))),
        centre=old.centre + np.matvec(old.root, mean),
        root=old.root @ np.linalg.cholesky(np.eye(size) + excess),
        df=min(old.df, size + 5 + 10 * size * efficiency**4),
    )
