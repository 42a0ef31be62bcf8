"""Cross-fitted bridge sampling: a proposal fitted to each half of the draws is bridged to the other half."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from bridgestats import equation, sobol
from bridgestats._types import Floats, LogDensity, Seed
from bridgestats.draws import Draws, mixing
from bridgestats.proposals import Proposal, fit_proposal
from bridgestats.results import Diagnostics, Estimate

DEFAULT_BUDGET = 2**22
_REPLICATES = 8
FIRST_EVALUATIONS = 2**15
_MIN_EVALUATIONS = 2**10
_MOMENT_POINTS = 256  # From each replicate: enough to check moments, in bounded memory.


@dataclass(frozen=True)
class Precision:
    """The error to reach, if any, and the most proposal points to spend on it."""

    target_error: float | None = None
    max_evaluations: int = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        if self.target_error is not None and not (
            isinstance(self.target_error, Real) and self.target_error > 0
        ):
            raise ValueError(f"target_error must be a positive number or None, not {self.target_error!r}.")
        if not (
            isinstance(self.max_evaluations, Integral) and _MIN_EVALUATIONS <= self.max_evaluations <= 2**26
        ):
            raise ValueError(
                f"max_evaluations must be an integer from {_MIN_EVALUATIONS} to {2**26}, "
                f"not {self.max_evaluations!r}."
            )

    def pursue(self, attempt: Callable[[int], Estimate]) -> Estimate:
        """Call `attempt` with ever more proposal points, until the target is met or the budget is reached."""
        limit = 2 ** int(np.log2(self.max_evaluations))
        evaluations = min(FIRST_EVALUATIONS, limit)
        while True:
            estimate = attempt(evaluations)
            if self.target_error is None or estimate.error <= self.target_error or not estimate.reliable:
                return estimate
            if evaluations == limit:
                return replace(
                    estimate, diagnostics=replace(estimate.diagnostics, missed_target=self.target_error)
                )
            growth = min(1.5 * (estimate.error / self.target_error) ** 2, 16)
            evaluations = min(evaluations * 2 ** int(np.ceil(np.log2(growth))), limit)


def generator(seed: Seed) -> np.random.Generator:
    """A generator of our own. A caller's SeedSequence is left as it was; a caller's Generator moves on."""
    try:
        return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=4))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"random_seed must be None, a non-negative integer, a SeedSequence or a Generator, not {seed!r}."
        ) from error


def bridge(draws: Draws, log_density: LogDensity, evaluations: int, rng: np.random.Generator) -> Estimate:
    """Estimate the log of the integral of a density over all real vectors, with `evaluations` proposal points."""

    def guarded(points: Floats) -> Floats:
        # Proposals reach far into the tails, where a density may overflow or be undefined.
        with np.errstate(all="ignore"):
            values = log_density(np.ascontiguousarray(points.T))
        return np.where(np.isfinite(values), values, -np.inf)

    chains, length, size = draws.points.shape
    halves = [slice(length // 2), slice(length // 2, None)]
    moments = _Moments(draws.points)
    at_draws, at_proposals, samples = np.empty((chains, length)), [], []
    for fitted, bridged in (halves, halves[::-1]):
        proposal = fit_proposal(
            draws.points[:, fitted].reshape(-1, size).T,
            draws.log_density[:, fitted].ravel(),
            guarded,
            float(np.median(moments.ess)) / 2,
            rng,
        )
        log_proposal = proposal.log_density(draws.points[:, bridged].reshape(-1, size).T.copy())
        at_draws[:, bridged] = draws.log_density[:, bridged] - log_proposal.reshape(chains, -1)
        ratios, sample = _propose(proposal, guarded, evaluations // (2 * _REPLICATES), rng)
        at_proposals.append(ratios)
        samples.append(sample)

    solution = equation.solve(at_draws, np.array(at_proposals), float(np.median(moments.ess)))
    diagnostics = Diagnostics(
        draws=chains * length,
        evaluations=evaluations,
        r_hat=float(moments.r_hat.max()),
        ess=float(moments.ess.min()),
        slowest=draws.names[int(moments.ess.argmin()) % size],
        divergences=draws.divergences,
        effective_terms=solution.effective_terms,
        mismatch=moments.mismatch(solution, np.array(samples), at_draws, np.array(at_proposals)),
        converged=solution.converged,
    )
    return Estimate(solution.log_marginal, solution.error, diagnostics)


def _propose(
    proposal: Proposal, log_density: LogDensity, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Log ratios shaped (replicate, point), and the first few points of each replicate."""
    ratios, kept = [], []
    for block in sobol.replicates(proposal.uniforms, count, _REPLICATES, rng):
        points, log_proposal = proposal.sample(block.reshape(proposal.uniforms, -1))
        ratios.append((log_density(points) - log_proposal).reshape(_REPLICATES, -1))
        if len(kept) * block.shape[2] < _MOMENT_POINTS:
            kept.append(points.T.reshape(*block.shape[1:], -1)[:, :_MOMENT_POINTS].copy())
    return np.concatenate(ratios, axis=1), np.concatenate(kept, axis=1)


class _Moments:
    """Each parameter and its square, winsorised so that heavy tails do not matter."""

    def __init__(self, points: Floats) -> None:
        self._winsorise = _Winsoriser(points.reshape(-1, points.shape[2]))
        self._at_draws = self._features(points)
        self.r_hat, ess = mixing(self._at_draws)
        # Resampled draws repeat without being autocorrelated.
        self.ess = np.minimum(ess, len(np.unique(points.sum(axis=2))))

    def _features(self, points: Floats) -> Floats:
        standard = self._winsorise(points)
        return np.concatenate([standard, standard**2], axis=-1)

    def mismatch(
        self, solution: equation.Bridge, sample: Floats, at_draws: Floats, at_proposals: Floats
    ) -> float:
        """Weighted by their bridge terms, draws and proposal points follow one law, if the draws are right."""
        kept = sample.shape[2]
        ratio = _Winsoriser(at_draws.reshape(-1, 1))
        ours = np.concatenate([self._at_draws, ratio(at_draws[..., None])], axis=-1)
        theirs = np.concatenate([self._features(sample), ratio(at_proposals[..., :kept, None])], axis=-1)
        inflation = at_draws.size / np.append(self.ess, min(mixing(ours[..., -1:])[1][0], self.ess.max()))
        mean, variance = _weighted_mean(ours, solution.posterior_terms)
        other_mean, other_variance = _weighted_mean(theirs, solution.proposal_terms[..., :kept])
        return float(
            np.max(np.abs(mean - other_mean) / np.sqrt(inflation * variance + other_variance + 1e-12))
        )


class _Winsoriser:
    def __init__(self, values: Floats) -> None:
        low, self._centre, high = np.quantile(values[:: 1 + len(values) // 1000], [0.16, 0.5, 0.84], axis=0)
        self._scale = np.where(high > low, (high - low) / 2, 1.0)

    def __call__(self, values: Floats) -> Floats:
        standard: Floats = np.clip((values - self._centre) / self._scale, -3, 3)
        return standard


def _weighted_mean(features: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean, and its variance were the points independent."""
    features, weights = features.reshape(weights.size, -1), weights.ravel() / weights.sum()
    mean = weights @ features
    return mean, weights**2 @ (features - mean) ** 2
