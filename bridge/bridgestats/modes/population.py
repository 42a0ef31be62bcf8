"""The integral of a density of many modes, or with no gradient, from tempered particles.

Tempering finds the modes but weighs them poorly. So a mixture of t densities is fitted to the particles and adapted by
importance sampling. Its points, as Metropolis proposals, bring the particles to the target, and the two are bridged.
Points are columns here, as for proposals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from bridgestats._types import Floats, LogDensity, Mask
from bridgestats.draws import Draws
from bridgestats.estimator import Precision, bridge, of_columns
from bridgestats.mixing import effective_size
from bridgestats.modes.adaptation import extended, first_mixture, memberships, mode_masses, parts_at, refitted
from bridgestats.modes.domain import Domain
from bridgestats.modes.moves import Particles
from bridgestats.modes.survey import Survey, Target, images_of, other_peaks
from bridgestats.modes.tempering import temper
from bridgestats.proposals.flow import Flow
from bridgestats.proposals.mixtures import Mixture, fit_mixture
from bridgestats.results import Estimate

MAX_SIZE = 50
_PARTICLES = 4096
_DEFENSIVE_SHARE = 0.08
_MAX_PARTS = 24
_MAX_PEAKS = 12
_ROUNDS = 8
_SWEEPS = 4  # In each round.
_MAX_FINAL_ROUNDS = 16
_USUAL_ERROR = 0.007
_MAX_ERROR = 0.1  # An improper posterior shows as an error that no number of points reduces.
_MANY_MODES = 4
_NEGLECTED = 300  # The ratio of posterior to proposal at which the bridge has too few points to see a mode.
_MAX_NEGLECTED_SHARE = 0.05
_AXIS_DRAWS = 32
_AXIS_OFFERS = 64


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


def _sweep(
    particles: Particles, proposal: _Defensive, sweeps: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Move by local steps and by the proposal. Returns the points proposed, and their log weights."""
    particles.cross_over(sweeps)
    particles.step_along_differences(sweeps // 4)
    particles.step_within_parts(proposal.mixture, sweeps // 4)
    current, proposed, log_weights = particles.values - proposal.log_density(particles.points), [], []
    for _ in range(sweeps):
        trial, log_proposal = proposal.sample(rng.uniform(1e-12, 1, (proposal.uniforms, len(current))))
        at_trial = particles.log_density(trial)
        ratios = np.nan_to_num(at_trial - log_proposal, nan=-np.inf, neginf=-np.inf)
        current = np.where(particles.offer(trial, at_trial, ratios - current), ratios, current)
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
        starts, others = np.split(
            domain.fold(reference.generate(rng.normal(size=(size, 2 * count)))[0].T).T, 2, axis=1
        )
        points = temper(at_columns, reference, starts, rng)
        particles = Particles(at_columns, points, at_columns(points), rng)
        scales = np.subtract(*np.quantile(starts, [0.84, 0.16], axis=1))
        mixture = first_mixture(particles.points, particles.values, _MAX_PARTS, rng)
        peaks = (
            found.peaks
            if found
            else other_peaks(target, domain, [points.T], images_of(target, points.T), rng)
        )
        extra = parts_at(peaks[:_MAX_PEAKS].T, at_columns, scales)
        if chain is not None:
            extra += fit_mixture(chain.T, at_columns(chain.T), 1, rng).parts
        proposal = _adapted(_Defensive(extended(mixture, extra), reference), particles, scales, rng)
        masses = _settle(particles, proposal, rng)
    order = rng.permutation(count)
    draws = Draws(particles.points.T[None, order], particles.values[None, order], names, 0)

    def attempt(evaluations: int) -> Estimate:
        return bridge(draws, log_density, min(evaluations, precision.limit), rng, proposal)

    # Points are cheap beside the tempering, so there are more of them than for a chain's draws.
    estimate = precision.pursue(attempt, first=2**17)
    if precision.target_error is None and _USUAL_ERROR < estimate.error < 3 * _MAX_ERROR:
        estimate = attempt(2**20 if estimate.error > 2 * _USUAL_ERROR else 2**19)
    if not (estimate.reliable and estimate.error <= _MAX_ERROR):
        estimate = estimate.noting(
            unresolved="no mixture fits the tempered draws well enough to weigh them (check that the posterior is "
            "proper, narrow the priors, or integrate some parameters out)"
        )
    points = draws.points[0, : shape[0] * shape[1]]
    ceiling = estimate.log_marginal + np.log(_NEGLECTED)

    def is_neglected(columns: Floats, values: Floats) -> Mask:
        return np.asarray(values - proposal.log_density(columns) > ceiling)

    with np.errstate(all="ignore"):
        neglected = _mass_along_axes(is_neglected, at_columns, reference, points[:_AXIS_DRAWS].T, rng)
        if sum(mass > 0.01 for mass in masses) >= _MANY_MODES or _USUAL_ERROR < estimate.error <= _MAX_ERROR:
            # Among many modes, or parts that fit poorly, tempering keeps some by chance. A second run lands in others.
            again = temper(at_columns, reference, others, rng)
            neglected = max(neglected, float(is_neglected(again, at_columns(again)).mean()))
    estimate = replace(estimate, error=float(np.hypot(estimate.error, neglected)))
    if neglected > _MAX_NEGLECTED_SHARE:
        estimate = estimate.noting(
            unresolved="the posterior has more modes than could be weighed, as a second search found others "
            "(order the labels, fix signs, or identify the model by its priors)"
        )
        # In random order they would pass for chains that mix, and a later search would not fold them.
        points = points[memberships(proposal.mixture, points.T)[0].argmax(axis=0).argsort()]
    return estimate.noting(searched=("tempering",), modes=masses), points.reshape(*shape, -1)


def _mass_along_axes(
    is_in: Callable[[Floats, Floats], Mask],
    log_density: LogDensity,
    reference: Flow,
    draws: Floats,
    rng: np.random.Generator,
) -> float:
    """The mass of a region that draws enter when one parameter at a time is resampled from the reference.

    Tempering loses a slight mode, and such modes add up where many parameters have one each.
    """
    draws, size, total = draws[:, ~is_in(draws, log_density(draws))], len(draws), 0.0
    if not draws.size:
        return 1.0
    offers = reference.generate(rng.normal(size=(size, draws.shape[1] * _AXIS_OFFERS)))[0]
    for axis in range(size):
        lines = draws.repeat(_AXIS_OFFERS, axis=1)
        # Each line keeps its draw, which stands for a mode too narrow for the offers to hit.
        is_offer = np.arange(lines.shape[1]) % _AXIS_OFFERS > 0
        lines[axis, is_offer] = offers[axis, is_offer]
        values = log_density(lines)
        log_weights = np.nan_to_num(values - reference.log_density(lines), nan=-np.inf)
        shares = softmax(log_weights.reshape(-1, _AXIS_OFFERS), axis=1)
        total += float(shares.ravel() @ is_in(lines, values)) / len(shares)
    return total


def _settle(particles: Particles, proposal: _Defensive, rng: np.random.Generator) -> tuple[float, ...]:
    """Move the particles on from where the proposal was fitted to them, and return each mode's mass.

    The worse it fits, the longer they take to reach the places that it neglects.
    """
    effective = 0.0
    for _ in range(_MAX_FINAL_ROUNDS):
        proposed, log_weights = _sweep(particles, proposal, 2 * _SWEEPS, rng)
        weights = np.exp(log_weights - log_weights.max())
        effective += effective_size(weights) / len(weights)
        if effective > 0.5:
            break
    return mode_masses(proposal.mixture, proposed[:, weights > 0], weights[weights > 0])


def _adapted(
    proposal: _Defensive, particles: Particles, scales: Floats, rng: np.random.Generator
) -> _Defensive:
    """The proposal after rounds of expectation-maximisation on its own weighted points."""
    best = 0.0
    for number in range(_ROUNDS):
        proposed, log_weights = _sweep(particles, proposal, _SWEEPS, rng)
        weights = np.exp(log_weights - log_weights.max())
        efficiency = effective_size(weights) / len(weights)
        if number >= 2 and 0.3 < efficiency < 1.05 * best:
            break
        best, mixture = max(best, efficiency), proposal.mixture
        if number == _ROUNDS // 2 and best < 0.15:
            mixture = replace(mixture, df=mixture.df / 2)
        # Where the weights are far too large, the mixture lacks a part.
        heaviest = np.argsort(-weights)[:3]
        heaviest = heaviest[weights[heaviest] > 20 * weights.mean()]
        if heaviest.size and number < _ROUNDS - 2:
            mixture = extended(
                mixture, parts_at(proposed[:, heaviest], particles.log_density, scales, peaks=False)
            )
        weights = np.minimum(weights, np.sqrt(len(weights)) * weights.mean())
        weights *= effective_size(weights) / weights.sum()
        kept = weights > 1e-12
        points = np.hstack([proposed[:, kept], particles.points])
        weights = np.r_[weights[kept], np.full(len(particles.values), 0.5)]
        for _ in range(2):
            mixture = refitted(mixture, points, weights)
        proposal = replace(proposal, mixture=mixture)
    return proposal
