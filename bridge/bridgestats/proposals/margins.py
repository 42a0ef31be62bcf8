"""A monotone warp of each parameter, for skewness and heavy tails."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from bridgestats._types import Floats, Integers
from bridgestats.proposals.flow import standard_normal

_STEP = 0.125
_GRID = np.arange(-56, 57) * _STEP
_MIDDLE = len(_GRID) // 2
_SCORES = np.array([-2.6, -2.1, -1.6, -1.1, -0.55, 0, 0.55, 1.1, 1.6, 2.1, 2.6])


def _bends(z: Floats) -> tuple[Floats, Floats]:
    """Smooth displacements of a normal variable that level off in the tails, and their slopes."""
    t = z / np.sqrt(1 + z * z / 16)
    slope = (1 - t * t / 16) * np.sqrt(1 - t * t / 16)
    square = t * t
    return (
        np.array([np.ones_like(z), z, square, square * t, square * square]),
        np.array([np.zeros_like(z), np.ones_like(z), 2 * t * slope, 3 * square * slope, 4 * square * t * slope]),
    )


def _orthonormal_bends() -> tuple[Floats, Floats, Floats]:
    """Combinations of bends whose effects on the log density are uncorrelated, on a fine grid."""
    fine = np.linspace(_GRID[0], _GRID[-1], 64 * (len(_GRID) - 1) + 1)
    shifts, slopes = _bends(fine)
    effects, weights = fine * shifts - slopes, np.exp(-(fine**2) / 2)
    mixing = np.linalg.inv(np.linalg.cholesky(effects * weights @ effects.T / weights.sum()))
    return mixing @ shifts[:, _MIDDLE * 64], mixing @ slopes[:, ::64], (mixing @ effects).astype(np.float32)


_BEND_CENTRES, _BEND_SLOPES, _BEND_EFFECTS = _orthonormal_bends()


def _integrate(centres: Floats, slopes: Floats) -> Floats:
    knots = np.zeros_like(slopes)
    np.cumsum((slopes[:, 1:] + slopes[:, :-1]) * (_STEP / 2), axis=1, out=knots[:, 1:])
    return knots + (centres - knots[:, _MIDDLE])[:, None]


@dataclass(frozen=True)
class Margins:
    """Each parameter as an increasing function of a normal score: its value at 0, and its slope on a grid.

    The slope is linear between grid points and constant beyond them, so both directions are exact.
    """

    centres: Floats
    slopes: Floats

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats, Floats]:
        """The start, slope and curvature of each piece. The first runs backwards from the start of the second."""
        knots = _integrate(self.centres, self.slopes)
        curvatures = np.zeros((len(knots), len(_GRID) + 1))
        curvatures[:, 1:-1] = np.diff(self.slopes) / _STEP
        starts = np.column_stack([knots[:, 0] - _STEP * self.slopes[:, 0], knots])
        return starts, np.column_stack([self.slopes[:, 0], self.slopes]), curvatures

    def _look_up(self, pieces: Integers) -> tuple[Floats, ...]:
        flat = pieces + (len(_GRID) + 1) * np.arange(len(pieces))[:, None]
        return tuple(table.take(flat) for table in self._pieces)

    def _forward(self, scores: Floats) -> tuple[Floats, Floats]:
        position = scores - (_GRID[0] - _STEP)
        pieces = np.clip(position * (1 / _STEP), 0, len(_GRID)).astype(np.int64)
        start, slope, curvature = self._look_up(pieces)
        position -= _STEP * pieces
        curvature *= position
        start += position * (slope + 0.5 * curvature)
        return start, slope + curvature

    def _inverse(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        pieces = np.array([knots[1:].searchsorted(row) for knots, row in zip(self._pieces[0], points, strict=True)])
        start, slope, curvature = self._look_up(pieces)
        rise = (points - start) / slope
        growth = np.sqrt(np.maximum(1 + 2 * rise * curvature / slope, 1e-24))
        return (_GRID[0] - _STEP) + _STEP * pieces + 2 * rise / (1 + growth), slope * growth, curvature

    def generate(self, points: Floats) -> tuple[Floats, Floats]:
        values, slopes = self._forward(points)
        return values, -np.log(slopes).sum(axis=0)

    def normalise(self, points: Floats) -> tuple[Floats, Floats]:
        scores, slopes, _ = self._inverse(points)
        return scores, -np.log(slopes).sum(axis=0)

    def differentiate(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The log density; its gradient in the points; and that in each bend, shaped (parameter, bend, point)."""
        scores, slopes, curvatures = self._inverse(points)
        nearest = ((np.clip(scores, _GRID[0], _GRID[-1]) - _GRID[0]) * (64 / _STEP) + 0.5).astype(np.int64)
        return (
            standard_normal(scores) - np.log(slopes).sum(axis=0),
            -(scores + curvatures / slopes) / slopes,
            _BEND_EFFECTS.take(nearest, axis=1).transpose(1, 0, 2),
        )

    def bent(self, bends: Floats) -> "Margins":
        return self._after(bends @ _BEND_CENTRES, np.exp(np.clip(bends @ _BEND_SLOPES, -2, 2)))

    def widened(self) -> "Margins":
        """With heavier tails beyond the reach of the draws; further out if there are many to go astray."""
        excess = np.maximum(np.abs(_GRID) - 2 - 0.3 * np.log(len(self.centres)), 0)
        return Margins(self.centres, self.slopes * np.exp(WIDEN * excess**2 / (1 + excess / 2)))

    def _after(self, centres: Floats, slopes: Floats) -> "Margins":
        values, outer = self._forward(_integrate(centres, slopes))
        return Margins(values[:, _MIDDLE], outer * slopes)


WIDEN = 0.2


def fit_margins(points: Floats, ess: float) -> Margins:
    """Fit each log slope as a quadratic in the score, to spacings of quantiles, unless it could be constant."""
    count = points.shape[1]
    scores = _SCORES * min(1, -ndtri(3 / count) / _SCORES[-1])
    levels = ndtr(scores)
    quantiles = np.sort(points, axis=1)[:, (levels * count).astype(int)]
    spacings = np.diff(quantiles) / np.diff(scores)
    sd = points.std(axis=1)
    logs = np.log(np.maximum(spacings, 1e-3 * np.median(spacings, axis=1, keepdims=True) + 1e-12 * sd[:, None]))
    root = np.sqrt(ess * np.diff(levels))  # The log of a spacing has variance 1 / (the draws within it).
    basis, triangle = np.linalg.qr(root[:, None] * np.vander((scores[1:] + scores[:-1]) / 2, 3, increasing=True))
    projections = logs * root @ basis
    evidence = (projections[:, 1:] ** 2).sum(axis=1)
    warped = evidence > 6 + 2 * np.log(len(points))
    level, tilt, bow = np.linalg.solve(triangle, projections.T)[:, :, None]
    # Beyond the draws a slope may go on rising, but not falling.
    inner = np.clip(_GRID, -3, 3)
    log_slopes = level + np.maximum(tilt * inner + bow * inner**2, tilt * _GRID + np.minimum(bow, 0.5) * _GRID**2)
    slopes = np.where(warped[:, None], np.exp(log_slopes), sd[:, None])
    middle = slice(3, -3)
    fitted, _ = Margins(np.zeros(len(points)), slopes)._forward(np.tile(scores[middle], (len(points), 1)))
    return Margins(np.where(warped, (quantiles[:, middle] - fitted).mean(axis=1), points.mean(axis=1)), slopes)
