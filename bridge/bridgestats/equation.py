"""The bridge equation of Meng and Wong (1996), Statistica Sinica 6, and the error of its solution."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, stdtrit

from bridgestats._types import Floats
from bridgestats.mixing import effective_size, mixing

# Each half of the draws shapes the proposal for the other, so their errors are positively correlated.
# That can at most double the variance.
_CROSS_FIT_INFLATION = 1.5


@dataclass(frozen=True)
class Bridge:
    """A solution. The terms are those of the two sides of the equation, scaled to have mean 1."""

    log_marginal: float
    error: float
    posterior_terms: Floats
    proposal_terms: Floats
    converged: bool

    @property
    def effective_terms(self) -> float:
        """Kish's effective number of terms, on the worse side."""
        return min(effective_size(self.posterior_terms), effective_size(self.proposal_terms))


def solve(at_draws: Floats, at_proposals: Floats, ess: float) -> Bridge:
    """Solve for the normalising constant, given log(density / proposal) at both kinds of point.

    `at_draws` is shaped (chain, draw), and `at_proposals` (proposal, replicate, point). The replicates of
    one proposal are independent, though the points within each are not.
    """
    bridge = _root(at_draws, at_proposals, ess, float(np.median(at_draws)))
    inflation = _CROSS_FIT_INFLATION if len(at_proposals) > 1 else 1.0
    variance = inflation * _posterior_variance(bridge.posterior_terms) + _proposal_variance(
        bridge.proposal_terms
    )
    # Where the draws miss a region, such as the neck of a funnel, trusting them less raises the estimate.
    shortfall = (
        _root(at_draws, at_proposals, ess / 100, bridge.log_marginal).log_marginal - bridge.log_marginal
    )
    error = max(float(np.sqrt(variance)), shortfall)
    return replace(bridge, error=error + 1e-15 * abs(bridge.log_marginal))


def _root(at_draws: Floats, at_proposals: Floats, ess: float, estimate: float) -> Bridge:
    """The solution, with no error yet, when the draws are given the weight of `ess` points."""
    offset = np.log(ess / at_proposals.size)
    for _ in range(200):
        posterior_terms = expit(estimate - offset - at_draws) + 1e-300
        proposal_terms = expit(at_proposals + offset - estimate) + 1e-300
        posterior_mean, proposal_mean = posterior_terms.mean(), proposal_terms.mean()
        gap = np.log(proposal_mean) - np.log(posterior_mean) - offset
        if converged := bool(abs(gap) < 1e-10 + 1e-15 * abs(estimate)):
            break
        # Newton's step, but never much longer than the fixed-point step, which is always safe.
        slope = 2 - np.mean(posterior_terms**2) / posterior_mean - np.mean(proposal_terms**2) / proposal_mean
        estimate += float(gap / np.clip(slope, 0.5, 2))
    return Bridge(
        estimate, np.nan, posterior_terms / posterior_mean, proposal_terms / proposal_mean, converged
    )


def _posterior_variance(terms: Floats) -> float:
    spread = terms.std()
    if spread == 0:
        return 0.0
    _, ess = mixing((terms[None] - 1) / spread)
    return float(spread**2 / ess[0])


def _proposal_variance(terms: Floats) -> float:
    means = terms.mean(axis=2)
    # Widened from Student's t to the normal scale, so that ±1.96 errors is still a 95% interval.
    widening = stdtrit(means.size - len(means), 0.975) / 1.96
    between = widening**2 * means.var(axis=1, ddof=1).mean() / means.size
    # A few replicates can all miss a rare large term, so they are not trusted to show a gain above fivefold.
    return float(between + terms.var() / terms.size / 25)
