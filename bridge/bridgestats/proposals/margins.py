"""A monotone warp of each parameter, for skewness and heavy tails."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bridgestats._types import Floats
from bridgestats.proposals.flow import powers, standard_normal
from bridgestats.proposals.splines import GRID, MIDDLE, STEP, Splines, integrate, row_blocks

_QUANTILE_SCORES = np.array([-2.6, -2.1, -1.6, -1.1, -0.55, 0, 0.55, 1.1, 1.6, 2.1, 2.6])
_SUBDIVISIONS = 64


def _bends() -> tuple[Floats, Floats, Any]:
    """Smooth displacements of a normal score whose effects on its log density are orthonormal.

    Returns each one's size at 0, its slope on the grid, and its effect on a much finer grid.
    """
    fine = np.linspace(GRID[0], GRID[-1], _SUBDIVISIONS * (len(GRID) - 1) + 1)
    shifts, slopes = powers(fine, reach=4)
    effects, weights = fine * shifts - slopes, np.exp(-(fine**2) / 2)
    mixing = np.linalg.inv(np.linalg.cholesky(effects * weights @ effects.T / weights.sum()))
    centres, slopes = shifts[:, MIDDLE * _SUBDIVISIONS], slopes[:, ::_SUBDIVISIONS]
    return mixing @ centres, mixing @ slopes, (mixing @ effects).astype(np.float32)


_BEND_CENTRES, _BEND_SLOPES, _BEND_EFFECTS = _bends()
BENDS = len(_BEND_CENTRES)


class Margins(Splines):
    """Each parameter as an increasing function of a normal score."""

    def generate(self, points: Floats) -> tuple[Floats, Floats]:
        values, jacobian = np.empty_like(points), np.zeros(points.shape[1])
        for rows in row_blocks(points):
            values[rows], slopes = self.forward(points[rows], rows)
            jacobian -= np.log(slopes).sum(axis=0)
        return values, jacobian

    def normalise(self, points: Floats) -> tuple[Floats, Floats]:
        scores, jacobian = np.empty_like(points), np.zeros(points.shape[1])
        for rows in row_blocks(points):
            scores[rows], slopes, _ = self.inverse(points[rows], rows)
            jacobian -= np.log(slopes).sum(axis=0)
        return scores, jacobian

    def differentiate(self, points: Floats) -> tuple[Floats, Floats, Any]:
        """The log density, its gradient in the points, and where they fall in the table of `bend_effects`."""
        density, gradient = np.zeros(points.shape[1]), np.empty_like(points)
        places = np.empty(points.shape, np.int16)
        for rows in row_blocks(points):
            scores, slopes, curvatures = self.inverse(points[rows], rows)
            density += standard_normal(scores) - np.log(slopes).sum(axis=0)
            gradient[rows] = -(scores + curvatures / slopes) / slopes
            places[rows] = (np.clip(scores, GRID[0], GRID[-1]) - GRID[0]) * (_SUBDIVISIONS / STEP) + 0.5
        return density, gradient, places

    def bent(self, bends: Floats) -> "Margins":
        """Displace the scores by amounts shaped (bend, parameter)."""
        inner = np.exp(np.clip(bends.T @ _BEND_SLOPES, -2, 2))
        values, outer = self.forward(integrate(_BEND_CENTRES @ bends, inner), slice(None))
        return Margins(values[:, MIDDLE], outer * inner)

    def widened(self) -> "Margins":
        """With heavier tails where draws are scarce; further out if there are many parameters to go astray."""
        excess = np.maximum(np.abs(GRID) - 2 - 0.3 * np.log(len(self.centres)), 0)
        return Margins(self.centres, self.slopes * np.exp(0.2 * excess**2 / (1 + excess / 2)))

    def covering(self, points: Floats) -> "Margins":
        """Stretched where it falls well short of the outer points, as a fit to separate clusters does."""
        levels, centres = np.array([0.03, 0.97]), self.centres[:, None]
        reached, _ = self.forward(np.tile(ndtri(levels), (len(points), 1)), slice(None))
        with np.errstate(all="ignore"):
            ratios = ((np.quantile(points, levels, axis=1).T - centres) / (reached - centres)).max(axis=1)
        return Margins(self.centres, self.slopes * np.where(ratios > 1.5, ratios, 1)[:, None])

    @property
    def is_linear(self) -> bool:
        return bool(np.all(self.slopes == self.slopes[:, :1]))


def bend_effects(places: Any) -> Any:
    """The gradient of the log density in each bend, shaped (bend, parameter, point)."""
    return _BEND_EFFECTS.take(places, axis=1)


def fit_margins(points: Floats, ess: float) -> Margins:
    """Fit each log slope, as a quadratic in the score, to spacings of quantiles; unless it could be constant."""
    count = points.shape[1]
    scores = _QUANTILE_SCORES * min(1, -ndtri(3 / count) / _QUANTILE_SCORES[-1])
    levels, sd = ndtr(scores), points.std(axis=1, keepdims=True) + 1e-150
    quantiles = np.sort(points, axis=1)[:, (levels * count).astype(int)]
    spacings = np.diff(quantiles) / np.diff(scores)
    logs = np.log(np.maximum(spacings, 1e-3 * spacings.mean(axis=1, keepdims=True) + 1e-12 * sd))
    root = np.sqrt(ess * np.diff(levels))  # The log of a spacing has variance 1 / (the draws within it).
    basis, triangle = np.linalg.qr(
        root[:, None] * np.vander((scores[1:] + scores[:-1]) / 2, 3, increasing=True)
    )
    projections = logs * root @ basis
    warped = (projections[:, 1:] ** 2).sum(axis=1) > 6 + 2 * np.log(len(points))
    level, tilt, bow = np.linalg.solve(triangle, projections.T)[:, :, None]
    # Beyond the draws a slope may go on rising, but not falling.
    inner = np.clip(GRID, -3, 3)
    shape = np.maximum(tilt * inner + bow * inner**2, tilt * GRID + np.minimum(bow, 0.5) * GRID**2)
    slopes = np.where(warped[:, None], np.exp(level + np.clip(shape, -15, 30)), sd)
    central = slice(3, -3)
    fitted, _ = Splines(np.zeros(len(points)), slopes).forward(
        scores[None, central].repeat(len(points), 0), slice(None)
    )
    return Margins(
        np.where(warped, (quantiles[:, central] - fitted).mean(axis=1), points.mean(axis=1)), slopes
    )
