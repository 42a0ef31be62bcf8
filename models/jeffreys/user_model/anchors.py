"""Draws and a proposal for one density, carried over to a similar one and bridged there.

The draws are reweighted, and show any mass that the proposal misses. Every density gets the same draws and
quasi-random numbers, so most of the error in a ratio cancels.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from bridgestats import sobol
from bridgestats.mixing import mixing
from bridgestats.proposals.choice import fit_proposal
from jeffreys.arrays import Array

#: Takes points in columns, shaped (parameter, point).
type LogDensity = Callable[[Array], Array]

_REPLICATES = 16
# The bridge function caps density / proposal at this many times its mean, and the draws tell of what lies above.
# The smooth function of Meng and Wong (1996) would lean on the draws everywhere, and carried ones lack tails.
_LOG_CAP = math.log(30)


class Effort(NamedTuple):
    """The standard error to aim for, and the first and the most points in each replicate to spend on it.

    Draws whose weights leave a smaller effective share than `least_share` are too unlike a density to check it.
    """

    target: float
    first: int
    most: int
    least_share: float


class _Solution(NamedTuple):
    """A log integral, and each point's influence on it: shaped (replicate, point), and (chain, draw)."""

    value: float
    proposed: Array
    drawn: Array

    def errors(self) -> tuple[float, float]:
        """From each side. A few replicates may all miss a rare large term, so their spread has a floor."""
        between = self.proposed.mean(1).var(ddof=1) / len(self.proposed)
        spread = float(self.drawn.std()) or 1e-300
        ess = mixing((self.drawn[None] - self.drawn.mean()) / spread)[1][0] if spread > 1e-12 else 1
        return math.sqrt(1.2 * between + self.proposed.var() / self.proposed.size / 8), spread / math.sqrt(
            ess
        )


def _solved(at_proposals: Array, at_draws: Array, weights: Array) -> _Solution:
    """The bridge equation, given log(density / proposal) at both kinds of point, and the draws' weights."""
    value = float(np.median(at_draws))
    for _ in range(100):
        proposed = np.exp(np.minimum(at_proposals - value, _LOG_CAP)) + 1e-300
        drawn = np.exp(np.minimum(_LOG_CAP + value - at_draws, 0)) + 1e-300
        mean = np.mean(weights * drawn)
        value += (gap := math.log(proposed.mean() / mean))
        if abs(gap) < 1e-9:
            break
    return _Solution(value, proposed / proposed.mean(), weights * (drawn / mean - 1))


class Anchor:
    """Draws shaped (parameter, chain, draw), with the log density that they were drawn from, up to a constant.

    A proposal is fitted to the first half of each chain, and the second half is kept for the bridge.
    """

    def __init__(self, density: LogDensity, draws: Array, log_source: Array, effort: Effort) -> None:
        self.effort = effort
        size, half, rng = len(draws), draws.shape[2] // 2, np.random.default_rng(0)
        first = draws[..., :half].reshape(size, -1)
        values = density(first)
        kept = np.isfinite(values)
        self.proposal = fit_proposal(first[:, kept], values[kept], density, kept.sum() / 2, rng)
        self.draws, self.log_source = draws[..., half:].reshape(size, -1), log_source[:, half:]
        self.at_draws = self.proposal.log_density(self.draws)
        points = self.proposal.sample(rng.uniform(0.001, 0.999, (self.proposal.uniforms, 2000 + 20 * size)))[
            0
        ]
        self.centre, self.spread = points.mean(1, keepdims=True), points.std(1, keepdims=True)
        chosen = rng.permutation(np.flatnonzero(kept))[: 200 + 5 * size]
        #: Some draws, with the density there, to steer a move by.
        self.probes = first[:, chosen], values[chosen]
        offsets = (self.probes[0] - self.centre) / self.spread
        scores = np.linalg.solve(np.atleast_2d(np.corrcoef(points)), offsets)
        features = np.vstack([scores, scores * offsets])
        #: Takes the probes' log weights to the shift and the widening that would explain them.
        self.solver = np.linalg.pinv((features - features.mean(1, keepdims=True)).T)
        self.own: tuple[Array, Array, Array] | None = None
        self.unmoved = Moved(self, 0 * self.centre, 1 + 0 * self.centre)
        #: The log integral of the anchor's own density and its error, if the draws suit it.
        self.estimate = self.unmoved.integral(density)


@dataclass(frozen=True)
class Moved:
    """An anchor's draws and proposal, shifted and stretched along each axis."""

    anchor: Anchor
    shift: Array
    stretch: Array

    def __call__(self, points: Array) -> Array:
        return self.anchor.centre + self.shift + (points - self.anchor.centre) * self.stretch

    def _gaps(self, density: LogDensity, points: Array, log_proposal: Array) -> Array:
        gaps = density(self(points)) - log_proposal + np.log(self.stretch).sum()
        return np.where(np.isfinite(gaps), gaps, -np.inf)

    def _judged(self, density: LogDensity) -> tuple[float, Array, Moved]:
        gaps = self._gaps(density, *self.anchor.probes)
        finite = gaps[np.isfinite(gaps)]
        if 2 * len(finite) < len(gaps):
            return math.inf, gaps, self
        gaps = np.maximum(gaps, finite.min())
        # Far from a fit the mean is the better guide, and near one the variance is less noisy.
        return float(min(gaps.var(), 4) - gaps.mean()), gaps, self

    def tuned(self, density: LogDensity, guess: Array) -> Moved:
        """Gauss-Newton steps towards even weights, from here or from a further shift."""
        starts = replace(self), replace(self, shift=self.shift + guess)
        loss, gaps, best = min((each._judged(density) for each in starts), key=lambda each: each[0])
        for _ in range(30):
            if loss == math.inf or gaps.var() < 1e-3:
                break
            shift, widening = np.split((self.anchor.solver @ (gaps - gaps.mean()))[:, None], 2)
            shift, ratio = (
                shift * self.anchor.spread * best.stretch,
                np.maximum(1 - 2 * widening, 0.1) ** -0.5,
            )
            # The first step is exact for a normal density of one parameter.
            steps: Any = [(ratio**2, ratio), (1, 1), (0.3, ratio**0.3), (0.1, 1)][
                : 4 if gaps.var() > 1 else 1
            ]
            trials = (
                Moved(self.anchor, best.shift + a * shift, best.stretch * b)._judged(density)
                for a, b in steps
            )
            before = loss
            loss, gaps, best = next((each for each in trials if each[0] < before), (loss, gaps, best))
            if before - loss < 0.02:
                break
        return best

    def _proposed(self, density: LogDensity, known: int, count: int) -> Array:
        """The gaps at each replicate's points from `known` up to `count`."""
        proposal, gaps, seen = self.anchor.proposal, [], 0
        for block in sobol.replicates(proposal.uniforms, count, _REPLICATES, np.random.default_rng(0)):
            fresh, seen = block[..., max(known - seen, 0) :], seen + block.shape[2]
            if fresh.size:
                found = self._gaps(density, *proposal.sample(fresh.reshape(proposal.uniforms, -1)))
                gaps.append(found.reshape(_REPLICATES, -1))
        return np.hstack(gaps)

    def integral(self, density: LogDensity) -> tuple[float, float] | None:
        """The log integral and its standard error. None if the density is too unlike the anchor's."""
        anchor = self.anchor
        at_draws = self._gaps(density, anchor.draws, anchor.at_draws).reshape(anchor.log_source.shape)
        log_weights = at_draws + anchor.at_draws.reshape(at_draws.shape) - anchor.log_source
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.mean()
        if not 1 / np.mean(weights**2) > anchor.effort.least_share:
            return None
        at_proposals, is_own = self._proposed(density, 0, anchor.effort.first), self is anchor.unmoved
        while True:
            found, count = _solved(at_proposals, at_draws, weights), at_proposals.shape[1]
            value, errors, shared = found.value, found.errors(), 0.0
            if is_own:
                anchor.own = at_proposals, at_draws, weights
            elif anchor.own and anchor.estimate and count <= anchor.own[0].shape[1]:
                # The anchor's own density at the same points is a control variate.
                control = _solved(anchor.own[0][:, :count], *anchor.own[1:])
                ratio = _Solution(
                    found.value - control.value,
                    found.proposed - control.proposed,
                    found.drawn - control.drawn,
                )
                if math.hypot(*ratio.errors(), anchor.estimate[1] / 2) < math.hypot(*errors):
                    value, errors, shared = (
                        ratio.value + anchor.estimate[0],
                        ratio.errors(),
                        anchor.estimate[1],
                    )
            target, _, most, _ = anchor.effort
            # The anchor's own error is passed on, and no points can make up for poor draws.
            if errors[0] <= max(target * (0.6 if is_own else 0.8), errors[1] / 2) or count == most:
                # Mass that the proposal finds above the cap, and the draws do not, may be beyond their reach.
                unseen = float(logsumexp(at_proposals)) - math.log(at_proposals.size) - found.value
                is_carried = np.ptp(log_weights) > 1e-6
                return value, math.hypot(*errors, shared) + max(unseen, 0) * float(is_carried)
            at_proposals = np.hstack([at_proposals, self._proposed(density, count, 2 * count)])
