"""The marginal likelihood of a generalised linear model, by quasi-Monte Carlo importance sampling.

log g runs over the nodes of a trapezoid rule. At each node the coefficients come from a t distribution that
starts at the conditional mode and, where that fits poorly, moves to the weighted moments. The likelihood is
log-concave, so the weights are bounded. The points are the same in every call, and so is the answer.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, softmax
from scipy.stats import qmc

from jeffreys.arrays import Array, Rows
from jeffreys.hypotheses.pieces import Atom, Slab
from jeffreys.progress import track
from jeffreys.studies.glm_laplace import LOG_TAU, NEGLIGIBLE, expand, log_prior_weights, spacing
from jeffreys.studies.glm_likelihood import FLAT, Modes, Outcomes, find_modes

#: Points are added until the error is below the first. If it stays above the second, there is no answer.
TOLERANCE, _USABLE = 0.005, 0.05
_COPIES, _STANDARD_ERRORS = 16, 4
_FEWEST, _MOST_POINTS, _MOST_NUMBERS = 2**9, 2**19, 2**24
_CHEAP, _MOST_WORK = 2**19, 2**31  # Points times rows.
_MAX_LOG_G = 250
_FURTHER = np.arange(1, 9)


class Proposal(NamedTuple):
    """A t distribution for each node of log g, and the chance of choosing that node."""

    log_g: Array
    log_prior: Array
    log_chance: Array
    centre: Array
    root: Array
    df: float


class Sample(NamedTuple):
    """Weighted points of a model's posterior, and its log marginal likelihood."""

    log_marginal: float
    #: Four standard errors, from independent copies of the point set.
    error: float
    proposal: Proposal
    nodes: Rows
    points: Array
    weights: Array

    @property
    def effective_size(self) -> float:
        return float(1 / (self.weights @ self.weights))


def importance_sample(
    outcomes: Outcomes, basis: Array, prior: Atom | Slab, seed: Rows, least: int = 0
) -> Sample | None:
    """A sample worth `least` independent draws, or else one that meets `TOLERANCE`, as far as work allows.

    None if it fails its checks.
    """
    proposal = _at_modes(outcomes, basis, prior)
    if proposal is None:
        return None
    rng, (size, rows) = np.random.default_rng(seed), basis.shape
    most = max(min(_MOST_POINTS, _MOST_NUMBERS // size, _MOST_WORK // rows), 16 * _FEWEST)
    least = min(least, max(_MOST_WORK // 8 // rows, 4 * _FEWEST))
    count = max(_FEWEST, min(_CHEAP // rows, 8 * _FEWEST, 2 * least or _CHEAP))
    while True:
        sample = _draw(outcomes, basis, proposal, 2 ** int(math.log2(count)), rng)
        count, effective = len(sample.weights), sample.effective_size
        tolerance = _USABLE if least else TOLERANCE
        shortfall = max((sample.error / tolerance) ** 1.5, max(least, _FEWEST / 2) / effective)
        if shortfall <= 1 or 2 * count > most:
            return sample if sample.error <= _USABLE and effective >= _FEWEST / 2 else None
        if effective < 0.95 * count:
            proposal = _at_moments(sample)
        count = min(count * int(np.clip(2 * shortfall, 2, 4 if effective < 0.95 * count else 16)), most)


def _at_modes(outcomes: Outcomes, basis: Array, prior: Atom | Slab) -> Proposal | None:
    """Laplace's approximation at each node. None if mass lies where rounding hides the curvature."""
    columns, expansion = len(basis) - 1, expand(outcomes, basis[None], prior)
    log_g, masses = expansion.over_g(prior)
    if isinstance(prior, Slab):
        # Far from its centre the expansion misleads, so the nodes cover the prior's peak too, and then grow.
        held, ((peak, _),) = (
            log_g[masses[0] > masses.max() - NEGLIGIBLE],
            prior.density.bumps(prior.parameter),
        )
        log_g = np.arange(min(held[0], peak), held[-1] + 1e-9, spacing(prior, columns))
    modes = find_modes(outcomes, basis, np.exp(-log_g) / outcomes.unit, expansion.modes(log_g)[0])
    while True:
        log_prior = log_prior_weights(prior, log_g, columns) - columns / 2 * (
            log_g + math.log(outcomes.unit) + LOG_TAU
        )
        masses = log_prior + modes.height - np.linalg.slogdet(modes.curvature)[1] / 2
        end = 0 if masses[0] > masses[-1] else -1
        if isinstance(prior, Atom) or masses[end] < masses.max() - NEGLIGIBLE:
            break
        further = log_g[end] + spacing(prior, columns) * (_FURTHER if end else -_FURTHER[::-1])
        if abs(further[end]) > _MAX_LOG_G:
            return None
        start = np.tile(modes.point[end], (len(further), 1))
        more = find_modes(outcomes, basis, np.exp(-further) / outcomes.unit, start)
        sides = ((log_g, *modes), (further, *more))
        log_g, *joined = map(np.concatenate, zip(*(sides if end else sides[::-1]), strict=True))
        modes = Modes(*joined)
    # The intercept's curvature is n times the others', so it is scaled before the root is taken.
    scale = np.append(outcomes.n**-0.5, np.ones(columns))
    values, axes = np.linalg.eigh(modes.curvature * scale * scale[:, None])
    blurred = values[:, 0] < 10 * FLAT * values.sum(1)
    if softmax(masses) @ blurred > 1e-4:
        return None
    root = scale[:, None] * (axes / np.sqrt(np.maximum(values, FLAT * values[:, -1:]))[:, None]) @ axes.mT
    nearly_normal = expansion.screened(prior)[1][0] < 0.02 * len(basis)
    return Proposal(
        log_g, log_prior, masses, modes.point, root, (1000.0 if nearly_normal else 30.0) * len(basis)
    )


def _cube(dimensions: int, count: int, rng: np.random.Generator) -> Array:
    """Points of the open unit cube: copies of a scrambled Sobol set, each with a random digital shift."""
    digits = (qmc.Sobol(dimensions, bits=30, rng=rng).random(count // _COPIES) * 2**30).astype(np.int32)
    shifts = rng.integers(2**30, size=(_COPIES, 1, dimensions), dtype=np.int32)
    return ((digits ^ shifts).reshape(count, dimensions) + 0.5) / 2**30


def _draw(
    outcomes: Outcomes, basis: Array, proposal: Proposal, count: int, rng: np.random.Generator
) -> Sample:
    size, df = len(basis), proposal.df
    # Where the coefficients need heavy tails, Laplace's approximation understates those of g as well.
    spare = min(size / df, 0.03)
    chances = (1 - spare) * softmax(proposal.log_chance) + spare * softmax(proposal.log_chance / 2)
    cube = _cube(size + 2, count // 2, rng)
    nodes = np.searchsorted(np.cumsum(chances)[:-1], cube[:, 0])
    steps = ndtri(cube[:, 2:]) / np.sqrt(gammaincinv(df / 2, cube[:, 1:2]) / (df / 2))
    log_constant = math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size / 2 * math.log(df * math.pi)
    log_nodes = np.log(np.maximum(chances, 1e-300)) - np.linalg.slogdet(proposal.root)[1] - proposal.log_prior
    log_density = log_nodes[nodes] + log_constant - (df + size) / 2 * np.log1p(np.vecdot(steps, steps) / df)
    for node in np.unique(nodes):
        steps[nodes == node] = steps[nodes == node] @ proposal.root[node].T
    # Each step is taken both ways, which cancels the posterior's skew to first order.
    points = (proposal.centre[nodes, None] + steps[:, None] * [[1], [-1]]).reshape(count, size)
    nodes = nodes.repeat(2)
    blocks = np.array_split(points, min(count * basis.shape[1] // 2**24 + 1, count // 8))
    log_weights = np.concatenate(
        [outcomes.log_likelihood(basis, each) for each in track(blocks, "Integrating", len(blocks))]
    )
    squares = np.vecdot(points[:, 1:], points[:, 1:]) * np.exp(-proposal.log_g[nodes]) / outcomes.unit
    log_weights -= squares / 2 + log_density.repeat(2)
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    means = weights.reshape(_COPIES, -1).mean(1)
    error = _STANDARD_ERRORS * means.std(ddof=1) / math.sqrt(_COPIES) / means.mean()
    return Sample(
        float(top + np.log(means.mean())), float(error), proposal, nodes, points, weights / weights.sum()
    )


def _at_moments(sample: Sample) -> Proposal:
    """Move each node's proposal to the weighted moments of its own points and its neighbours'."""
    old, (count, size) = sample.proposal, sample.points.shape
    sums, squares = np.zeros((len(old.log_g), size + 1, size + 1)), np.zeros((len(old.log_g), 2))
    for node in np.unique(sample.nodes):
        own = sample.nodes == node
        steps = np.linalg.solve(old.root[node], (sample.points[own] - old.centre[node]).T)
        lengths, weights = (steps**2).sum(0), sample.weights[own]
        steps = np.vstack([np.ones(own.sum()), steps])
        sums[node], squares[node] = (steps * weights) @ steps.T, [lengths, (1 + lengths) ** 2] @ weights**2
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
    efficiency = sample.effective_size / count
    return old._replace(
        log_chance=old.log_chance + np.log(mass / (nearness @ softmax(old.log_chance))),
        centre=old.centre + np.matvec(old.root, mean),
        root=old.root @ np.linalg.cholesky(np.eye(size) + excess),
        df=min(old.df, size + 5 + 10 * size * efficiency**4),
    )
