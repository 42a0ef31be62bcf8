"""The marginal likelihoods of many models at once, roughly or to the third order.

Each row's log likelihood is expanded in Hermite polynomials over the normal approximation to its predictor.
The first two terms give a better normal (Opper and Archambeau 2009), and the later ones correct its integral.
"""

from __future__ import annotations

import math
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander

from jeffreys.arrays import Array, Number, Rows, log_sum_along
from jeffreys.averaging.space import Included, ModelSpace
from jeffreys.hypotheses.g_priors import PriorOnG
from jeffreys.hypotheses.g_rule import GRule
from jeffreys.parallel import in_order
from jeffreys.progress import track
from jeffreys.studies.glm.data import Coordinates, Observations
from jeffreys.studies.glm.laplace import Expansion, expand
from jeffreys.studies.glm.likelihood import Counts, Modes, Outcomes, find_modes

_NUMBERS = 2**19  # In the bases of one batch of models.
_BATCH_WORK = 5e-4  # Rough seconds that a batch costs, however few its models.
_SLACK, _NEAR_NORMAL = 30, 0.12
# The rule over log g is coarser than one model's, and good to about the least error.
_SPACING, _NEGLIGIBLE, _LEAST_ERROR = 1.5, 8.0, 5e-4
_WIDEST = 6.0  # A predictor with a larger SD is expanded as if it had this one, so that nothing overflows.
#: The error of a model for which the expansion fails, and which keeps Laplace's value.
FAILED = 2.0


def _hermite_rule(size: int) -> tuple[Array, Array]:
    """Nodes, and the matrix that takes a function's values there to its Hermite coefficients."""
    nodes, weights = hermegauss(size)
    factorials = np.array([math.factorial(degree) for degree in range(size)])
    return nodes, hermevander(nodes, size - 1).T * weights / weights.sum() / factorials[:, None]


_COARSE, _FINE = _hermite_rule(3), _hermite_rule(5)


class Batch(NamedTuple):
    """Models that are padded to equally many columns: their places among those asked for, and their columns."""

    places: Rows
    columns: Rows


class Fit(NamedTuple):
    """Quadratic log likelihoods, their log integrals, the values of log g, and each (model, node)'s share."""

    #: The log g at which each model was expanded.
    centres: Array
    expansion: Expansion
    values: Array
    log_g: Array
    shares: Array


class Weigher:
    """For models given as (model, optional term). Values leave out the likelihood's constant, as `null` does."""

    def __init__(self, data: Observations, space: ModelSpace, prior: PriorOnG, null: float) -> None:
        self.data, self.space, self.g, self.null = data, space, prior.piece(data.outcomes.n), null
        self._by_information = prior.scales_information
        self._guess: Array | None = None
        # Once it has freed a block this large, glibc reuses the batches' memory. Fresh pages doubled the time.
        np.empty(7 * _NUMBERS)
        # Every model starts from what its columns make of the largest one's fit, with its shrinkage undone.
        outcomes, basis = data.outcomes, self.coordinates(np.arange(len(data.means))).basis
        expansion = expand(outcomes, basis[None], self.g)
        (log_g,), (mode,) = expansion.typical(self.g)
        typical = expansion.intercept_information[0] / outcomes.n
        self._information = 1 / outcomes.unit if self._by_information else typical
        self._intercept, self._fit = mode[0], mode[1:] @ basis[1:] * outcomes.sizes / self._kept(log_g)
        self._guess = self._intercept + self._fit / outcomes.sizes
        rule = GRule(self.g, 1, _SPACING)
        self._nodes = rule.nodes(min(rule.mode, log_g) - 4, max(rule.mode, log_g) + 8)
        self._log_masses = rule.log_masses(self._nodes)

    def _kept(self, log_g: Array) -> Array:
        """The share of a coefficient that the prior leaves, if every coordinate has the same information."""
        return np.asarray(1 / (1 + np.exp(-log_g) / (self.data.outcomes.unit * self._information)))

    def batches(self, models: Included) -> list[Batch]:
        present = self.space.over_coefficients(models)
        widths, batches = present.sum(1), []
        padded, widest = widths.copy(), math.inf
        for width, count in zip(*(each[::-1] for each in np.unique(widths, return_counts=True)), strict=True):
            # Padding a few models to the next width is quicker than giving them a batch of their own.
            if (
                not width
                or self._by_information
                or count * (self.work(widest) - self.work(width)) > _BATCH_WORK
            ):
                widest = width
            padded[widths == width] = widest
        for width in np.unique(padded):
            alike = np.flatnonzero(padded == width)
            parts = -(-len(alike) * (width + 1) * max(len(self._fit), 100) // _NUMBERS)
            for places in np.array_split(alike, min(parts, len(alike))):
                columns = np.full((len(places), width), -1)
                columns[np.arange(width) < widths[places, None]] = present[places].nonzero()[1]
                batches.append(Batch(places, columns))
        return batches

    def work(self, widths: Any) -> Any:
        """Rough seconds for a model of so many columns."""
        return 4e-10 * (len(self._fit) + 300) * (widths + 12) ** 2

    def coordinates(self, columns: Rows) -> Coordinates:
        return self.data.coordinates(columns, by_information=self._by_information, guess=self._guess)

    def weigh(
        self, models: Included, *, precisely: bool, executor: Executor | None = None
    ) -> tuple[Array, Array]:
        """The corrected values and their errors, or else Laplace's approximations and zeros."""
        (values, errors), batches = np.zeros((2, len(models))), self.batches(models)
        results = in_order(executor, self._weigh, ((each.columns, precisely) for each in batches))
        label = "Weighing models" if precisely else "Screening models"
        for batch, found in zip(batches, track(results, label, len(batches)), strict=True):
            values[batch.places], errors[batch.places] = found
        return values, errors

    def _weigh(self, columns: Rows, precisely: bool) -> tuple[Number, Number]:
        if not columns.size:
            return self.null, 0.0
        if self._by_information and not precisely:
            return self._at_maximum(self.data.basis(columns)).values, 0.0
        bases = self.coordinates(columns).basis
        return self._corrected(bases) if precisely else (self._laplace(bases).values, 0.0)

    def normal(self, bases: Array) -> Fit:
        """A normal approximation at each g, with about the posterior's means and variances."""
        fit = self._laplace(bases)
        return fit if _is_near_normal(fit) else self._sweep(bases, fit, _COARSE)[0]

    def _fitted(self, bases: Array, centres: Array, modes: Modes) -> Fit:
        expansion = Expansion(self.data.outcomes, bases, centres, modes)
        log_g, masses = expansion.over_g(self.g, _SPACING, _NEGLIGIBLE)
        values = log_sum_along(masses)
        return Fit(centres, expansion, values, log_g, np.exp(masses - values[:, None]))

    def _laplace(self, bases: Array) -> Fit:
        outcomes, start = self.data.outcomes, bases @ self._fit
        if self._by_information:
            start = np.linalg.solve(bases * outcomes.sizes @ bases.mT, start[..., None])[..., 0]
        kept, squares = self._kept(self._nodes), self._information * np.vecdot(start[:, 1:], start[:, 1:])
        growth = np.log1p(np.exp(self._nodes) * outcomes.unit * self._information)
        widths = np.count_nonzero(start[:, 1:], axis=1)
        best = (self._log_masses + (np.outer(squares, kept) - np.outer(widths, growth)) / 2).argmax(1)
        start *= kept[best, None]
        start[:, 0], log_g = self._intercept, self._nodes[best]
        return self._fitted(
            bases, log_g, find_modes(outcomes, bases, outcomes.precision(log_g), start, _SLACK)
        )

    def _at_maximum(self, bases: Array) -> Fit:
        """Laplace's approximation where g scales the information, which is then alike along every axis."""
        (point, height, curvature), root = self.data.maximum(bases, self._guess, _SLACK)
        point[:, 1:] = np.vecmat(point[:, 1:], root)
        alike = np.tile(np.eye(point.shape[1]) / self.data.outcomes.unit, (len(point), 1, 1))
        alike[:, 0, 0] = curvature[:, 0, 0]
        return self._fitted(bases, np.full(len(point), np.inf), Modes(point, height, alike))

    def _sweep(self, bases: Array, fit: Fit, rule: tuple[Array, Array]) -> tuple[Fit, Array, Array, Array]:
        """The next fit. Also, under the last: the Hermite coefficients, whitened bases, and predictors' SDs."""
        outcomes, (mean, root) = self.data.outcomes, fit.expansion.moments(fit.log_g, fit.shares)
        whitened, centre = root @ bases, np.vecmat(mean, bases) + outcomes.offset
        spread = np.sqrt(np.einsum("mcr,mcr->mr", whitened, whitened))
        at_nodes = rule[0][:, None, None] * np.minimum(spread, _WIDEST)
        at_nodes += np.minimum(centre, 100) if isinstance(outcomes, Counts) else centre
        terms = np.tensordot(rule[1], outcomes.cumulant(at_nodes), 1)
        terms *= -outcomes.sizes
        identity = np.eye(mean.shape[1])
        ridge = np.outer(outcomes.precision(fit.centres), 1 - identity[0])
        curvature = (bases * np.maximum(-2 * terms[2] / spread**2, 1e-15)[:, None]) @ bases.mT
        curvature = curvature * (1 + 1e-12 * identity) + ridge[:, None] * identity
        slope = np.matvec(bases, outcomes.totals + terms[1] / spread) - ridge * mean
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        height = centre @ outcomes.totals + (terms[0] - terms[2]).sum(1)
        height += (np.vecdot(slope, step) - np.vecdot(mean**2, ridge)) / 2
        following = self._fitted(bases, fit.centres, Modes(mean + step, height, curvature))
        return following, terms, whitened, spread

    def _corrected(self, bases: Array) -> tuple[Array, Array]:
        first = self._laplace(bases)
        second = first if _is_near_normal(first) else self._sweep(bases, first, _COARSE)[0]
        last, terms, whitened, spread = self._sweep(bases, second, _FINE)
        skew = 3 * _squared_skew(whitened, terms[3] / (spread * spread * spread))
        kurtosis = 12 * np.vecdot(terms[4], terms[4])
        mixing = np.vecdot(terms[3:], _cumulants_from_g(second, bases, spread, self.data.outcomes)).sum(0)
        # These weights make the error cover the gaps from importance sampling in `benchmarks/accuracy/glm.py`.
        unsettled = (0.05 if second is first else 0.5) * np.abs(last.values - second.values)
        error = 0.3 * skew + kurtosis + 0.2 * np.abs(mixing) + unsettled
        error = _LEAST_ERROR + error * (1 + 40 * error)
        holds = error < FAILED
        values = np.where(holds, last.values + skew + kurtosis + mixing, first.values)
        return values, np.where(holds, error, FAILED)


def predicted(models: Included, known: Rows, corrections: Array) -> Array:
    """Every model's correction, from the sizes and terms of those whose corrections are known."""
    sizes = models.sum(1)
    features = np.column_stack([np.ones(len(known)), sizes[known], models[known]])
    ridge = np.diag([0, 1e-3, *np.ones(models.shape[1])])
    level, growth, *own = np.linalg.solve(features.T @ features + ridge, corrections @ features)
    return np.asarray(level + growth * sizes + models @ own)


def _is_near_normal(fit: Fit) -> bool:
    """Whether a typical predictor's variance is so small that Laplace's fit needs no sweep to start from."""
    expansion = fit.expansion
    return bool(expansion.score.shape[1] + 1 < _NEAR_NORMAL * expansion.intercept_information.min())


def _cumulants_from_g(fit: Fit, bases: Array, spread: Array, outcomes: Outcomes) -> Array:
    """The predictors' standardised third and fourth cumulants, as g moves their means and variances.

    Both are taken to be linear in one standardised function of g, the sum of the coordinates' variances.
    """
    expansion, shares = fit.expansion, fit.shares
    variances = 1 / (expansion.information[..., None] + outcomes.precision(fit.log_g))
    variances -= np.matvec(variances, shares)[..., None]
    factor = np.vecmat(1.0 * expansion.is_informed, variances)
    factor /= np.sqrt(np.vecdot(factor * factor, shares) + 1e-300)[:, None]
    loadings, square = np.matvec(variances, shares * factor), factor * factor
    third, fourth = (np.vecdot(square * each, shares)[:, None] for each in (factor, square))
    along = expansion.axes.mT @ (bases[:, 1:] - expansion.tilt[..., None])
    mean = np.vecmat(loadings * expansion.score, along) / spread
    variance, square = np.vecmat(loadings, along * along) / spread**2, mean * mean
    excess = square * (square * (fourth - 3) + 6 * variance * third) + 3 * variance**2
    return np.array([mean * (square * third + 3 * variance), excess])


def _squared_skew(whitened: Array, coefficients: Array) -> Array:
    """The squared norm of Σ coefficient · u ⊗ u ⊗ u over the rows' whitened columns u, using its symmetry."""
    total = np.zeros(len(whitened))
    for first in range(whitened.shape[1]):
        rest = whitened[:, first:]
        squares = ((rest * (coefficients * whitened[:, first])[:, None]) @ rest.mT) ** 2
        total += 3 * squares[:, 1:, 1:].sum((1, 2)) + 3 * squares[:, 0, 1:].sum(1) + squares[:, 0, 0]
    return total
