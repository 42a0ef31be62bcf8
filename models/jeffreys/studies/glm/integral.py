"""The marginal likelihood of a generalised linear model, by importance sampling on a shifted lattice.

log g runs over the nodes of a trapezoid rule. At each node the coefficients come from a t distribution that
starts at the conditional mode and, where that fits poorly, moves to the weighted moments. The likelihood is
log-concave, so the weights are bounded. A model has the same points in every call, and so the same answer.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, softmax

from jeffreys.arrays import Array, Rows
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.lattice import TOLERANCE, WORST_ERROR, LatticeEstimate, shifted_lattices
from jeffreys.progress import track
from jeffreys.studies.glm.likelihood import Outcomes
from jeffreys.studies.glm.proposal import Proposal, at_modes, at_moments

_COPIES = 16
_FEWEST, _MOST_POINTS, _MOST_NUMBERS = 2**9, 2**19, 2**24
_CHEAP, _MOST_WORK = 2**19, 2**31  # Points times rows.


class ImportanceSample(NamedTuple):
    """Weighted points of a model's posterior, and its log marginal likelihood."""

    estimate: LatticeEstimate
    points: Array
    #: From the modes alone, so that its changes over g are free of sampling noise.
    first_proposal: Proposal


def importance_sample(
    outcomes: Outcomes, basis: Array, prior: PointPrior | DensityPrior, seed: Rows, least: int = 0
) -> ImportanceSample | None:
    """A sample worth `least` independent draws, or else one within the tolerance, as far as work allows.

    None if it fails its checks.
    """
    if (first_proposal := at_modes(outcomes, basis, prior)) is None:
        return None
    proposal, rng, (size, rows) = first_proposal, np.random.default_rng(seed), basis.shape
    most = max(min(_MOST_POINTS, _MOST_NUMBERS // size, _MOST_WORK // rows), 16 * _FEWEST)
    tolerance = WORST_ERROR if least else TOLERANCE
    least = min(least, max(_MOST_WORK // 8 // rows, 4 * _FEWEST))
    count = max(_FEWEST, min(_CHEAP // rows, 8 * _FEWEST, 2 * least or _CHEAP))
    while True:
        count = 2 ** int(math.log2(count))
        nodes, points, log_density = _draw(proposal, count, rng)
        found = LatticeEstimate.of(
            _log_joint(outcomes, basis, proposal, nodes, points) - log_density, _COPIES
        )
        effective = found.effective_size
        shortfall = max((found.error / tolerance) ** 1.5, max(least, _FEWEST / 2) / effective)
        if shortfall <= 1 or 2 * count > most:
            break
        fits_well = effective > 0.95 * count
        if not fits_well:
            proposal = at_moments(proposal, nodes, points, found.weights)
        count = min(count * int(np.clip(2 * shortfall, 2, 16 if fits_well else 4)), most)
    if not (found.error <= WORST_ERROR and effective >= _FEWEST / 2):
        return None
    # Uneven weights make the error itself uncertain, and stopping when it is small makes it too small.
    error = max(found.error, TOLERANCE * min(5 * (1 - effective / count), 1))
    return ImportanceSample(found._replace(error=error), points, first_proposal)


def log_student(scores: Array, df: float) -> Array:
    """The density of the standard multivariate t, over the last axis."""
    size = scores.shape[-1]
    constant = math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size / 2 * math.log(df * math.pi)
    return np.asarray(constant - (df + size) / 2 * np.log1p(np.vecdot(scores, scores) / df))


def _draw(proposal: Proposal, count: int, rng: np.random.Generator) -> tuple[Rows, Array, Array]:
    """Nodes, points, and the log density of having drawn them."""
    size, df = proposal.centre.shape[1], proposal.df
    # Where the coefficients need heavy tails, the nodes' masses are rough too, so their tails get extra.
    tail_share = min(size / df, 0.15)
    chances = (1 - tail_share) * softmax(proposal.log_mass) + tail_share * softmax(proposal.log_mass / 4)
    cube = shifted_lattices(size + 2, count // 2 // _COPIES, _COPIES, rng)
    nodes = np.searchsorted(np.cumsum(chances)[:-1], cube[:, 0])
    steps = ndtri(cube[:, 2:]) / np.sqrt(gammaincinv(df / 2, cube[:, 1:2]) / (df / 2))
    log_density = log_student(steps, df) + np.log(chances[nodes]) - np.linalg.slogdet(proposal.root)[1][nodes]
    for node in np.unique(nodes):
        own = nodes == node
        steps[own] = steps[own] @ proposal.root[node].T
    # Each step is taken both ways, which cancels the posterior's skew to first order.
    points = (proposal.centre[nodes, None] + steps[:, None] * [[1], [-1]]).reshape(count, size)
    return nodes.repeat(2), points, np.repeat(log_density, 2)


def _log_joint(outcomes: Outcomes, basis: Array, proposal: Proposal, nodes: Rows, points: Array) -> Array:
    blocks = np.array_split(points, min(len(points) * basis.shape[1] // 2**24 + 1, len(points) // 64))
    values = [outcomes.log_likelihood(basis, each) for each in track(blocks, "Integrating", len(blocks))]
    squares = np.vecdot(points[:, 1:], points[:, 1:]) * outcomes.precision(proposal.log_g[nodes])
    return np.concatenate(values) + proposal.log_prior[nodes] - squares / 2  # type: ignore[no-any-return]
