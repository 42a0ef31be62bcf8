"""Laplace's approximation for a generalised linear model, at every g from the fit at one."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import softmax

from jeffreys.arrays import Array, Rows
from jeffreys.hypotheses.g_rule import GRule
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.studies.glm.likelihood import Modes, Outcomes, find_modes

LOG_TAU = math.log(2 * math.pi)
#: Values of log g that are this far below the best, in log mass, hold too little to matter.
NEGLIGIBLE = 14.0
#: The rule over log g is then good to about 1e-6.
SPACING = 1.2


class Expansion:
    """Quadratic log likelihoods of models of one padded size, from their bases (model, coordinate, row).

    With the intercept integrated out, each is a sum over `axes` of score · b − information · b² / 2.
    """

    def __init__(self, outcomes: Outcomes, bases: Array, log_g: Array, modes: Modes | None = None) -> None:
        """`modes` are those under the prior at `log_g`, if they are known."""
        self._outcomes, self._bases = outcomes, bases
        self._precision = precision = outcomes.precision(log_g)
        self._modes = point, height, curvature = modes or find_modes(outcomes, bases, precision)
        self.intercept_information = curvature[:, 0, 0]
        #: How far the intercept's conditional mode falls with each other coordinate.
        self.tilt = curvature[:, 0, 1:] / curvature[:, :1, 0]
        self.intercept = point[:, 0] + np.vecdot(self.tilt, point[:, 1:])
        penalised, self.axes = np.linalg.eigh(
            curvature[:, 1:, 1:] - curvature[:, 1:, :1] * self.tilt[:, None]
        )
        self.information = np.maximum(penalised - precision[:, None], 0)
        #: False along the axes of any padding, of which the data say nothing.
        self.is_informed = self.information > 1e-10 * self.information.sum(1, keepdims=True)
        along = np.vecmat(point[:, 1:], self.axes)
        self.score = penalised * along
        self._level = height - np.vecdot(self.score, along) / 2 + (LOG_TAU - np.log(curvature[:, 0, 0])) / 2

    def align(self, other: Expansion) -> None:
        """Take another expansion's axes and tilt, keeping this one's centre and its spread along them."""
        turn, slopes = self.axes.mT @ other.axes, self._modes.point[:, 1:]
        self.information = np.vecmat(self.information, turn**2)
        self.score = (self.information + self._precision[:, None]) * np.vecmat(slopes, other.axes)
        self.axes, self.tilt = other.axes, other.tilt
        self.intercept = self._modes.point[:, 0] + np.vecdot(self.tilt, slopes)

    def log_marginals(self, log_g: Array, models: Rows | slice = slice(None)) -> Array:
        """For each (model, value of log g)."""
        precision = self._outcomes.precision(log_g)
        # With the axes first, NumPy's inner loops are long.
        spreads = 1 / (self.information[models].T[..., None] + precision)
        each = self.score[models].T[..., None] ** 2 * spreads + np.log(spreads * precision)
        return self._level[models, None] + each.sum(0) / 2  # type: ignore[no-any-return]

    def modes(self, log_g: Array) -> Array:
        """For each (model, node), at the values of log g in an array that broadcasts to that shape."""
        precision = self._outcomes.precision(log_g)[..., None]
        slopes = (self.score[:, None] / (self.information[:, None] + precision)) @ self.axes.mT
        intercept = self.intercept[:, None] - np.matvec(slopes, self.tilt)
        return np.concatenate([intercept[..., None], slopes], -1)

    def over_g(
        self, prior: PointPrior | DensityPrior, spacing: float = SPACING, negligible: float = NEGLIGIBLE
    ) -> tuple[Array, Array]:
        """Evenly spaced values of log g that cover the posteriors, and the log mass of each (model, node)."""
        rule, coarse = GRule(prior, self.score.shape[1], spacing), np.arange(-150.0, 200, 2)
        if not rule.is_fixed:
            # Of each width, the models with the smallest and the largest coefficients have g's extremes.
            slopes, widths = self._modes.point[:, 1:], self.is_informed.sum(1)
            ranks = np.lexsort([np.vecdot(slopes, slopes), widths])
            steps = np.diff(np.concatenate([[-1], widths[ranks], [-1]])) != 0
            ends = ranks[steps[:-1] | steps[1:]]
            masses = self.log_marginals(coarse, ends) + rule.log_masses(coarse)
            coarse = coarse[(masses > masses.max(1, keepdims=True) - negligible).any(0)]
        log_g = rule.nodes(coarse[0] - 2, coarse[-1] + 2)
        return log_g, self.log_marginals(log_g) + rule.log_masses(log_g)

    def typical(self, prior: PointPrior | DensityPrior) -> tuple[Array, Array]:
        """Each model's posterior mean of log g, and its mode there."""
        log_g, masses = self.over_g(prior)
        mean = softmax(masses, 1) @ log_g
        return mean, self.modes(mean[:, None])[:, 0]

    def moments(self, log_g: Array, weights: Array) -> tuple[Array, Array]:
        """Over g, with these weights (model, node), the coordinates have the moments of mean + z @ root."""
        spreads = 1 / (self.information[..., None] + self._outcomes.precision(log_g))
        spread = np.matvec(spreads, weights)
        moves = (spreads - spread[..., None]) * self.score[..., None]
        identity = np.eye(spread.shape[1])
        covariance = moves * weights[:, None] @ moves.mT * (1 + 1e-12 * identity) + spread[:, None] * identity
        slopes = np.matvec(self.axes, self.score * spread)
        turned = (self.axes @ np.linalg.cholesky(covariance)).mT
        root = np.zeros_like(self._modes.curvature)
        root[:, 0, 0], root[:, 1:, 0] = self.intercept_information**-0.5, -np.matvec(turned, self.tilt)
        root[:, 1:, 1:] = turned
        return np.column_stack([self.intercept - np.vecdot(self.tilt, slopes), slopes]), root

    def left_out(self, prior: PointPrior | DensityPrior) -> Array:
        """The size of the terms that each model's Laplace approximation leaves out."""
        point, _, curvature = self._modes
        predictors = np.vecmat(point, self._bases) + self._outcomes.offset
        weights = self._outcomes.sizes * self._outcomes.cumulants(predictors)[2]
        variances = np.einsum("mcr,mcr->mr", np.linalg.inv(curvature) @ self._bases, self._bases)
        shifts = np.abs(np.vecmat(self.typical(prior)[1] - point, self._bases))
        # No higher cumulant exceeds the variance. That bounds Laplace's next term by the first of these,
        # and by the others the cost of expanding away from the posterior's centre.
        left_out = variances**2 / 3 + shifts * (variances / 2 + shifts**2 / 6)
        return np.asarray(np.vecdot(weights, left_out))


def expand(outcomes: Outcomes, bases: Array, prior: PointPrior | DensityPrior) -> Expansion:
    """Expand about the mode at a typical g, as judged by a first expansion at g = n."""
    first = Expansion(outcomes, bases, np.full(len(bases), math.log(outcomes.n)))
    log_g, start = first.typical(prior)
    return Expansion(outcomes, bases, log_g, find_modes(outcomes, bases, outcomes.precision(log_g), start))
