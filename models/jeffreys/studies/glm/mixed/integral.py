"""The marginal likelihood of a mixed model, by importance sampling at fixed points.

The variances run over shifted lattices, and at each the shared effects come from their approximation. Each
subject's effects are integrated out on their own, so that the subjects' errors add and do not multiply.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from jeffreys.arrays import Array, log_sum_along
from jeffreys.numerics.lattice import TOLERANCE, WORST_ERROR, LatticeEstimate, shifted_lattices
from jeffreys.numerics.transport import Transport
from jeffreys.studies.glm.integral import log_student
from jeffreys.studies.glm.laplace import LOG_TAU
from jeffreys.studies.glm.mixed.approximation import DISPERSION, Approximation
from jeffreys.studies.glm.mixed.normal import Normal

_COPIES, _MOST_ROUNDS = 8, 100
# Estimated from the model's size and not from the clock, so that every machine gives the same answer.
_QUICK_SECONDS, _MOST_SECONDS = 0.2, 120.0
_SLOW_TOLERANCE = 0.03
_FEWEST_EFFECTIVE = 1500
# With an SD above 12, the likelihood is a step to a random effect, and the approximation misses mass.
_WIDE, _MOST_WIDE = math.log(12**2), 0.1
_SUBJECTS_VARIANCE = 0.1  # What all the subjects' integrals together may add to that of a log weight.


class MixedSample(NamedTuple):
    """A model's log marginal likelihood, with weighted draws of its fixed coordinates and its log variances."""

    estimate: LatticeEstimate
    points: Array
    log_variances: Array


class SubjectRule(NamedTuple):
    """Opposite pairs of points for each subject, from a normal `width` times as wide as its approximation."""

    pairs: int
    width: float


class MixedIntegral:
    def __init__(self, model: Approximation) -> None:
        self._model, self._peak, self._rng = model, model.peak, np.random.default_rng(0)

    def sample(self, *, for_draws: bool = True, negligible: float = -math.inf) -> MixedSample | None:
        """Lattices are added until the error is small enough for their cost. None if it stays too large.

        Unless the sample is `for_draws`, it is one of many integrals, and is held to the loosest tolerance.
        One whose log is below `negligible` gets no further lattices.
        """
        model, transport = self._model, Transport(self._model.log_density, self._model.peaks)
        pair = 4 * self._rule.pairs * (model.rows.seconds + 4e-8 * math.prod(model.columns.shape[:2]))
        pairs = int(np.clip(model.seconds / pair, 2, 32))
        each = model.seconds + pairs * pair
        size = 2 ** int(np.clip(math.log2(_QUICK_SECONDS / (1 if for_draws else 8) / _COPIES / each), 5, 9))
        rounds: list[tuple[Array, Array, Array]] = []
        while True:
            rounds.append(self._round(transport, size, pairs))
            estimate = LatticeEstimate.of(np.concatenate([each[0] for each in rounds]), _COPIES * len(rounds))
            logs = np.concatenate([each[2] for each in rounds])
            if estimate.weights @ (logs[:, : model.rows.terms] > _WIDE).any(1) > _MOST_WIDE:
                return None
            spent = each * _COPIES * size * len(rounds)
            tolerance = np.clip(
                0.02 * math.sqrt(spent), TOLERANCE if for_draws else _SLOW_TOLERANCE, _SLOW_TOLERANCE
            )
            if estimate.error <= tolerance and estimate.effective_size >= _FEWEST_EFFECTIVE / (
                1 if for_draws else 5
            ):
                break
            share = max(spent / _MOST_SECONDS, len(rounds) / _MOST_ROUNDS)
            is_hopeless = len(rounds) > 3 and not estimate.error * math.sqrt(share) < 2 * WORST_ERROR
            if share >= 1 or is_hopeless or estimate.log_value < negligible:
                break
        if not estimate.error <= WORST_ERROR:
            return None
        # Stopping when the error is small makes it too small.
        estimate = estimate._replace(error=float(max(estimate.error, tolerance)))
        return MixedSample(estimate, np.concatenate([each[1] for each in rounds]), logs)

    def _round(self, transport: Transport, size: int, pairs: int) -> tuple[Array, Array, Array]:
        """The log weights, fixed coordinates and log variances of further lattices, which refit the transport."""
        model, dimensions = self._model, len(self._peak.at)
        # As in `LatticeIntegral`, a wide normal makes the integrand periodic and guards its tails.
        width = math.sqrt(1 + 1.6 / dimensions)
        normal = np.asarray(ndtri(shifted_lattices(dimensions, size, _COPIES, self._rng)), dtype=float)
        scores, points, log_jacobian = transport(width * normal)
        log_jacobian += (normal**2).sum(1) / 2 + dimensions * (math.log(width) + LOG_TAU / 2)
        logs = model.log_variances(points)
        batches = model.batches(len(logs), pairs * self._rule.pairs * len(model.rows.counts))
        found = [self._draw(logs[batch], pairs) for batch in batches]
        log_weights, fixed = map(np.concatenate, zip(*found, strict=True))
        log_weights += (log_jacobian + model.log_prior(points))[:, None]
        transport.refit(scores, softmax(log_weights).sum(1))
        return log_weights.ravel(), fixed.reshape(-1, len(model.basis)), logs.repeat(2 * pairs, 0)

    def _draw(self, logs: Array, pairs: int) -> tuple[Array, Array]:
        """The log weights (point, draw) of opposite pairs of draws, and their fixed coordinates."""
        model, rng, normal = self._model, self._rng, self._model.normal(logs)
        size = normal.mean.shape[1]
        df = size + 5.0 if model.unbounded.any() else 10.0 * size + 10
        scores = rng.normal(size=(len(logs), pairs, size))
        scores /= np.sqrt(rng.chisquare(df, (len(logs), pairs, 1)) / df)
        scores = np.concatenate([scores, -scores], 1)
        effects = normal.mean[:, None] + scores @ normal.root
        precisions = model.precisions(logs)[1][:, None, 1:]
        log_prior = (np.log(precisions) - LOG_TAU - precisions * effects[..., 1:] ** 2).sum(2) / 2
        subjects = self._subjects(logs, normal, effects, self._rule).sum(2)
        log_spread = (normal.log_spread + normal.own_log_spread)[:, None]
        return log_prior + subjects + log_spread - log_student(scores, df), effects[..., : len(model.basis)]

    def _subjects(self, logs: Array, normal: Normal, effects: Array, rule: SubjectRule) -> Array:
        """The log of an unbiased estimate of each subject's likelihood (point, draw, subject), over its spread."""
        model, rows = self._model, self._model.rows
        (points, draws, width), (subjects, size, _) = effects.shape, model.columns.shape
        log_dispersion = logs[:, DISPERSION].repeat(draws)
        shared = np.ascontiguousarray(effects.reshape(-1, width) @ model.columns.shared.T)
        if not size:
            return rows.log_likelihood(shared, log_dispersion).sum(1).reshape(points, draws, 1)
        moved = (effects - normal.mean[:, None]) @ normal.tilt.reshape(points, -1, width).mT
        # From here the axes are (effect, node, point, draw, subject).
        centres = np.moveaxis(normal.own_mean[:, None] - moved.reshape(points, draws, subjects, size), -1, 0)
        generator = (int(0.38 * rule.pairs) | 1) ** np.arange(size) % rule.pairs
        cube = np.outer(generator, np.arange(rule.pairs) / rule.pairs)[..., None, None, None]
        cube = cube + self._rng.random((size, 1, points, draws, subjects))
        scores = ndtri(np.maximum(cube - np.floor(cube), 1e-17))
        roots = rule.width * normal.own_root.transpose(2, 3, 0, 1)[:, :, None, :, None]
        steps = sum(score * root for score, root in zip(scores, roots, strict=True))
        own = centres[:, None] + np.concatenate([steps, -steps], 1)
        predictors = shared.reshape(points, draws, -1)
        for effect, slope in zip(own, rows.slopes, strict=True):
            predictors = predictors + effect.repeat(rows.lengths, -1) * slope
        values = rows.log_likelihood(predictors.reshape(-1, *shared.shape), log_dispersion)
        values = np.add.reduceat(values, np.cumsum(rows.lengths) - rows.lengths, -1).reshape(own.shape[1:])
        precisions = model.precisions(logs)[0].T[:, None, :, None, None]
        values += (np.log(precisions * rule.width**2) - precisions * own**2).sum(0) / 2
        values += np.tile((scores**2).sum(0) / 2, (2, 1, 1, 1))
        return log_sum_along(np.moveaxis(values, 0, -1)) - math.log(len(values))

    @cached_property
    def _rule(self) -> SubjectRule:
        """The fewest points that make the subjects' integrals steady, a little above the variances' mode."""
        model, peak = self._model, self._peak
        if not len(model.rows.slopes):
            return SubjectRule(1, 1.0)
        logs = model.log_variances(peak.at[None] + np.diag(peak.precision) ** -0.5 / 2)
        normal = model.normal(logs)
        effects = normal.mean[:, None].repeat(8 + 1000 // len(model.rows.lengths), 1)
        for pairs in (1, 2, 4, 8, 16, 32, 64):
            rules = [SubjectRule(pairs, width) for width in (1.0, 1.1, 1.25, 1.5)]
            variances = [
                self._subjects(logs, normal, effects, rule)[0].var(0, ddof=1).sum() for rule in rules
            ]
            # Points that cost next to nothing are worth having.
            if min(variances) < _SUBJECTS_VARIANCE * min(pairs * model.rows.seconds / 1e-5, 1):
                break
        return rules[np.argmin(variances)]
