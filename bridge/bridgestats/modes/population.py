"""The integral of a density of many modes, or with no gradient, from tempered particles.

Tempering finds the modes but weighs them poorly. So a mixture of t densities is fitted to the particles and adapted by
importance sampling. Its points, as Metropolis proposals, bring the particles to the target, and the two are bridged.
Points are columns here, as for proposals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from bridgestats._types import Floats, LogDensity
from bridgestats.draws import Draws
from bridgestats.estimator import Precision, bridge, of_columns
from bridgestats.modes.domain import Domain
from bridgestats.modes.survey import Survey, Target, other_peaks
from bridgestats.modes.tempering import differential_steps, effective_size, temper
from bridgestats.proposals.flow import Flow
from bridgestats.proposals.linear import Linear, from_curvature
from bridgestats.proposals.mixtures import Mixture, fit_mixture, log_sum
from bridgestats.results import Estimate

MAX_SIZE = 50
_PARTICLES = 4096
_DEFENSIVE_SHARE = 0.08
_DF = 8.0
_MAX_PEAKS = 12
_ROUNDS = 8
_SWEEPS = 4  # In each round.
_FINAL_SWEEPS = 12
_NEGLIGIBLE_MASS = 1e-7
_USUAL_ERROR = 0.01
_MAX_ERROR = 0.1  # An improper posterior shows as an error that no number of points reduces.


@dataclass(frozen=True)
class _Defensive:
    """A mixture with a share of the reference, which bounds the weight of mass that lies thinly over the prior."""

    mixture: Mixture
    reference: Flow

    @property
    def uniforms(self) -> int:
        return self.mixture.uniforms

    def log_density(self, points: Floats) -> Floats:
        own, broad = (
            self.mixture.log_density(points),
            np.nan_to_num(self.reference.log_density(points), nan=-np.inf),
        )
        return np.asarray(np.logaddexp(own + np.log1p(-_DEFENSIVE_SHARE), broad + np.log(_DEFENSIVE_SHARE)))

    def sample(self, uniforms: Floats) -> tuple[Floats, Floats]:
        broad = uniforms[0] < _DEFENSIVE_SHARE
        points = self.mixture.points(
            np.vstack([(uniforms[0] - _DEFENSIVE_SHARE) / (1 - _DEFENSIVE_SHARE), uniforms[1:]])
        )
        if broad.any():
            points[:, broad] = self.reference.sample(uniforms[2:, broad])[0]
        return points, self.log_density(points)


class _Particles:
    """Markov chains on the target, one in each column."""

    def __init__(self, log_density: LogDensity, points: Floats, rng: np.random.Generator) -> None:
        self._log_density, self._rng = log_density, rng
        self.points, self.values = points, log_density(points)

    def _move(self, trial: Floats, at_trial: Floats, gain: Floats) -> Floats:
        accepted = gain > -self._rng.exponential(size=len(gain))
        self.points, self.values = (
            np.where(accepted, trial, self.points),
            np.where(accepted, at_trial, self.values),
        )
        return accepted.astype(float)

    def sweep(self, proposal: _Defensive, sweeps: int) -> tuple[Floats, Floats]:
        """Move by local steps and by the proposal. Returns the points proposed, and their log weights."""
        count, proposed, log_weights = len(self.values), [], []
        for _ in range(sweeps // 2):
            trial = self.points + differential_steps(self.points, self._rng)
            at_trial = self._log_density(trial)
            self._move(trial, at_trial, at_trial - self.values)
        current = self.values - proposal.log_density(self.points)
        for _ in range(sweeps):
            trial, log_proposal = proposal.sample(self._rng.uniform(1e-12, 1, (proposal.uniforms, count)))
            at_trial = self._log_density(trial)
            ratios = np.nan_to_num(at_trial - log_proposal, nan=-np.inf, neginf=-np.inf)
            current = np.where(self._move(trial, at_trial, ratios - current), ratios, current)
            proposed.append(trial)
            log_weights.append(ratios)
        return np.hstack(proposed), np.concatenate(log_weights)


def integrate(
    target: Target,
    names: Sequence[str],
    shape: tuple[int, int],
    precision: Precision,
    rng: np.random.Generator,
    found: Survey | None = None,
    chain: Floats | None = None,
) -> tuple[Estimate, Floats]:
    """The estimate, and draws with `shape` chains and draws, in the domain of what was `found`.

    The mixture gets parts for the peaks that were found and for a `chain` of earlier draws, as tempering may lose them.
    """
    size, count, reference = len(names), max(_PARTICLES, shape[0] * shape[1]), target.reference
    domain = found.domain if found else Domain(target.labels)
    log_density = domain.restrict(target.log_density)
    at_columns = of_columns(log_density)
    with np.errstate(all="ignore"):
        starts = domain.fold(reference.generate(rng.normal(size=(size, count)))[0].T).T
        particles = _Particles(at_columns, temper(at_columns, reference, starts, rng), rng)
        scales = np.subtract(*np.quantile(starts, [0.84, 0.16], axis=1))
        parts = int(np.clip(300 // size, 1, 24)) if size <= 20 else 4
        mixture = replace(fit_mixture(particles.points, particles.values, parts, rng), df=_DF)
        peaks = found.peaks if found else other_peaks(target, domain, [particles.points.T], starts.T[:0], rng)
        extra = _parts_at(peaks[:_MAX_PEAKS].T, at_columns, scales)
        if chain is not None:
            extra += fit_mixture(chain.T, at_columns(chain.T), 1, rng).parts
        proposal, masses = _adapted(
            _Defensive(_with(mixture, extra), reference), particles, at_columns, scales
        )
        particles.sweep(proposal, _FINAL_SWEEPS)
    order = rng.permutation(count)
    draws = Draws(particles.points.T[None, order], particles.values[None, order], names, 0)

    def attempt(evaluations: int) -> Estimate:
        return bridge(draws, log_density, evaluations, rng, proposal)

    estimate = precision.pursue(attempt)
    if precision.target_error is None and estimate.error > _USUAL_ERROR / 2:
        estimate = attempt(min(2**17, precision.limit))
    if not (estimate.reliable and estimate.error <= _MAX_ERROR):
        estimate = estimate.noting(
            unresolved="no mixture fits the tempered draws well enough to weigh them (check that the posterior is "
            "proper, narrow the priors, or integrate some parameters out)"
        )
    points = draws.points[0, : shape[0] * shape[1]].reshape(*shape, -1)
    return estimate.noting(searched=("tempering",), modes=masses), points


def _adapted(
    proposal: _Defensive, particles: _Particles, log_density: LogDensity, scales: Floats
) -> tuple[_Defensive, tuple[float, ...]]:
    """The proposal after rounds of expectation-maximisation on its own weighted points, and each mode's mass."""
    best = 0.0
    for number in range(_ROUNDS):
        proposed, log_weights = particles.sweep(proposal, _SWEEPS)
        weights = np.exp(log_weights - log_weights.max())
        efficiency = effective_size(weights) / len(weights)
        if number == _ROUNDS - 1 or (number >= 2 and 0.3 < efficiency < 1.05 * best):
            break
        best, mixture = max(best, efficiency), proposal.mixture
        # Where the weights are far too large, the mixture lacks a part.
        heaviest = np.argsort(-weights)[:3]
        heaviest = heaviest[weights[heaviest] > 20 * weights.mean()]
        if heaviest.size and number < _ROUNDS - 2:
            mixture = _with(mixture, _parts_at(proposed[:, heaviest], log_density, scales, peaks=False))
        weights = np.minimum(weights, np.sqrt(len(weights)) * weights.mean())
        weights *= effective_size(weights) / weights.sum()
        kept = weights > 1e-12
        points = np.hstack([proposed[:, kept], particles.points])
        weights = np.r_[weights[kept], np.full(len(particles.values), 0.5)]
        for _ in range(2):
            mixture = _refitted(mixture, points, weights)
        proposal = replace(proposal, mixture=mixture)
    return proposal, _mode_masses(proposal.mixture, proposed[:, weights > 0], weights[weights > 0])


def _parts_at(
    centres: Floats, log_density: LogDensity, scales: Floats, *, peaks: bool = True
) -> list[Linear]:
    """Each is as wide, along each axis, as the density is there. At a peak it follows the curvature too."""
    size, parts = len(centres), []
    steps = np.geomspace(1e-8, 1, 28)[:, None] * scales
    offsets = (steps[:, :, None] * np.eye(size)).reshape(-1, size).T
    for centre in centres.T[:, :, None]:
        falls = log_density(centre) - np.maximum(log_density(centre + offsets), log_density(centre - offsets))
        narrow = np.logical_and.accumulate(falls.reshape(steps.shape) < 0.5).sum(axis=0)
        part = Linear(centre, np.diag(1 / steps[np.minimum(narrow, len(steps) - 1), np.arange(size)]))
        parts.append((peaks and from_curvature(part, Flow((), size), log_density, flat=1e-4)) or part)
    return parts


def _with(mixture: Mixture, parts: Sequence[Linear]) -> Mixture:
    weights = np.r_[mixture.weights, np.full(len(parts), 1 / len(mixture.parts))]
    return Mixture([*mixture.parts, *parts], weights / weights.sum(), mixture.df)


def _memberships(mixture: Mixture, points: Floats) -> tuple[Floats, Floats]:
    """Each part's share of each point, and the point's squared distance from it."""
    terms, squares = mixture.terms(points)
    return np.nan_to_num(np.exp(terms - log_sum(terms))), squares


def _refitted(mixture: Mixture, points: Floats, weights: Floats) -> Mixture:
    """One step. A part with few effective points moves little, and a light one keeps enough weight to be explored."""
    size, parts, masses = len(points), [], []
    for part, share, squares in zip(mixture.parts, *_memberships(mixture, points), strict=True):
        mass = share @ weights
        if not mass > _NEGLIGIBLE_MASS * weights.sum():
            continue
        own = share * weights
        near = own > 1e-4 * own.max()
        own, white = own[near], part.normalise(points[:, near])[0]
        trust = 1 / (1 + (size + 2) / effective_size(own))
        own = own * (mixture.df + size) / (mixture.df + squares[near])
        shift = trust * (white @ own / own.sum())[:, None]
        white -= shift
        covariance = trust * (white * own) @ white.T / own.sum() + (1 - trust) * np.eye(size)
        matrix = np.linalg.solve(np.linalg.cholesky(covariance), part.matrix)
        parts.append(Linear(part.generate(shift)[0], matrix))
        masses.append(mass)
    shares = np.array(masses) / sum(masses)
    return Mixture(parts, 0.8 * shares + 0.2 * shares**0.25 / np.sum(shares**0.25), mixture.df)


def _mode_masses(mixture: Mixture, points: Floats, weights: Floats) -> tuple[float, ...]:
    """A mode is a set of parts that overlap."""
    shares, _ = _memberships(mixture, points)
    masses = shares @ weights
    overlaps = (shares * weights) @ shares.T / np.sqrt(np.outer(masses, masses) + 1e-300)
    _, modes = connected_components(overlaps > 0.02)
    return tuple(sorted((np.bincount(modes, masses) / masses.sum()).tolist(), reverse=True))
