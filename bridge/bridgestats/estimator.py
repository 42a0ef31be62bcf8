"""Cross-fitted bridge sampling: a proposal fitted to each half of the draws is bridged to the other half."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from bridgestats import equation, sobol
from bridgestats._types import Floats, LogDensity, Seed
from bridgestats.draws import Draws
from bridgestats.moments import Moments
from bridgestats.proposals.choice import fit_proposal
from bridgestats.proposals.flow import Proposal
from bridgestats.results import MAX_ERROR_WITH_DIVERGENCES, Diagnostics, Estimate

DEFAULT_BUDGET = 2**22
_MAX_CROSS_FIT_SIZE = 20
_REPLICATES = 16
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

    @property
    def limit(self) -> int:
        return int(2 ** int(np.log2(self.max_evaluations)))

    def pursue(self, attempt: Callable[[int], Estimate], first: int = FIRST_EVALUATIONS) -> Estimate:
        """Call `attempt` with ever more proposal points, until the target is met or the budget is reached."""
        limit = self.limit
        evaluations = min(first, limit)
        while True:
            estimate = attempt(evaluations)
            if self.target_error is None or estimate.error <= self.target_error or not estimate.reliable:
                return estimate
            if evaluations == limit:
                return estimate.noting(missed_target=self.target_error)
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


def of_columns(log_density: LogDensity) -> LogDensity:
    """The density of points in columns. Proposals reach far into the tails, where it may overflow or be undefined."""

    def evaluate(points: Floats) -> Floats:
        values = log_density(np.ascontiguousarray(points.T))
        return np.where(np.isfinite(values), values, -np.inf)

    return evaluate


def bridge(
    draws: Draws,
    log_density: LogDensity,
    evaluations: int,
    rng: np.random.Generator,
    given: Proposal | None = None,
) -> Estimate:
    """Estimate the log integral of a density over all real vectors, with `evaluations` proposal points.

    A `given` proposal must not have been fitted to these draws.
    """
    at_columns = of_columns(log_density)
    chains, length, size = draws.points.shape
    first, second = slice(length // 2), slice(length // 2, None)
    # A large proposal is costly to fit, and is shaped more by the density than by the draws, so one will do.
    folds = [(second, first), (first, second)] if size <= _MAX_CROSS_FIT_SIZE else [(first, second)]
    folds = folds if given is None else [(slice(0), slice(None))]
    bridged = slice(folds[0][1].start, None)
    moments = Moments(draws.points)
    ess = float(np.median(moments.ess))
    at_draws, proposed = np.empty((chains, length)), []
    with np.errstate(all="ignore"):
        for fitted, held_out in folds:
            values = draws.log_density[:, fitted].ravel()
            proposal = given or fit_proposal(draws.columns(fitted), values, at_columns, ess / 2, rng)
            log_proposal = proposal.log_density(draws.columns(held_out)).reshape(chains, -1)
            at_draws[:, held_out] = draws.log_density[:, held_out] - log_proposal
            proposed.append(
                _propose(proposal, at_columns, evaluations // _REPLICATES, _REPLICATES // len(folds), rng)
            )
    at_draws = at_draws[:, bridged]
    at_proposals, samples = map(np.array, zip(*proposed, strict=True))

    solution = equation.solve(at_draws, at_proposals, ess * (len(folds) / 2 if given is None else 1))
    diagnostics = Diagnostics(
        draws=chains * length,
        evaluations=evaluations,
        r_hat=float(moments.r_hat.max()),
        ess=float(moments.ess.min()),
        slowest=draws.names[int(moments.ess.argmin()) % size],
        divergences=draws.divergences,
        effective_terms=solution.effective_terms,
        mismatch=moments.mismatch(bridged, solution, samples, at_draws, at_proposals),
        converged=solution.converged,
        loose=not solution.error <= MAX_ERROR_WITH_DIVERGENCES,
    )
    return Estimate(solution.log_marginal, solution.error, diagnostics)


def _propose(
    proposal: Proposal, log_density: LogDensity, count: int, copies: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Log ratios shaped (replicate, point), and the first few points, shaped (parameter, replicate, point)."""
    ratios: list[Floats] = []
    kept: list[Floats] = []
    for block in sobol.replicates(proposal.uniforms, count, copies, rng):
        points, log_proposal = proposal.sample(block.reshape(proposal.uniforms, -1))
        ratios.append((log_density(points) - log_proposal).reshape(copies, -1))
        if len(kept) * block.shape[2] < _MOMENT_POINTS:
            kept.append(points.reshape(-1, *block.shape[1:])[..., :_MOMENT_POINTS])
    return np.concatenate(ratios, axis=1), np.concatenate(kept, axis=2)
