"""Integrals in several dimensions, by a shifted rank-1 lattice rule after a fitted change of variables."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from jeffreys.arrays import Array
from jeffreys.numerics.transport import LogDensity, Peak, Transport
from jeffreys.progress import track

# Chosen one by one from random odd numbers, for the least worst-case error on periodic functions at every
# size from 2⁶ to 2¹⁴ (Cools, Kuo and Nuyens 2006). Any odd numbers give a valid rule.
_GENERATOR = (
    *(1, 239313, 215163, 95197, 116111, 26603, 18911, 170447, 28807, 41651, 25111, 177825, 204073, 166765),
    *(59963, 10893, 135251, 147147, 185171, 198755, 118903, 13935, 87597, 137107, 123543, 131523, 249699),
    *(41793, 230773, 46791, 141565, 224231),
)
_SHIFTS = 8
_STANDARD_ERRORS = 4.0  # Of Student's t on 7 degrees of freedom, 99.5% lies within this.
_FIRST, _LAST = 2**7, 2**16
_BLOCK, _BLOCK_SECONDS = 2048, 0.25
#: Seconds for one value, past which a function is slow enough for control variates to pay.
SLOW = 5e-4
_MOST_CONTROLLED = 12  # Dimensions. With more, the controls are too many for a small rule to fit.
#: Points are added until the error is below the first. If it stays above the second, there is no answer.
TOLERANCE, WORST_ERROR = 0.005, 0.05


def shifted_lattices(dimensions: int, size: int, copies: int, rng: np.random.Generator) -> Array:
    """Points (point, dimension) of the open unit cube: randomly shifted copies, in turn, of one lattice.

    `size`, the number of points in each copy, must be a power of 2.
    """
    generator = np.append(_GENERATOR, 2 * rng.integers(2**17, size=dimensions) + 1)[:dimensions]
    cube = np.outer(np.arange(size), generator) % size / size + rng.random((copies, 1, dimensions))
    return np.maximum(cube - np.floor(cube), 1e-17).reshape(-1, dimensions)


class LatticeEstimate(NamedTuple):
    """The log of an integral, four standard errors of it, and each point's share of it."""

    log_value: float
    error: float
    weights: Array

    @classmethod
    def of(cls, log_weights: Array, copies: int) -> LatticeEstimate:
        """From the log importance weights of `shifted_lattices`, whose copies are independent estimates."""
        top = log_weights.max()
        weights = np.exp(log_weights - top)
        means = weights.reshape(copies, -1).mean(1)
        error = _STANDARD_ERRORS * means.std(ddof=1) / means.mean() / math.sqrt(copies)
        return cls(float(top + np.log(means.mean())), float(error), weights / weights.sum())

    @property
    def effective_size(self) -> float:
        return float(1 / (self.weights @ self.weights))


class LatticeIntegral:
    """The integral of a positive function over the whole space.

    Parameters
    ----------
    log_density, peaks
        The function's log, and its maxima from `find_peaks`.
    cost
        About the seconds that one value takes. A slow function is held to a looser tolerance.
    least
        The fewest points in each shift of the lattice: a power of 2.

    Attributes
    ----------
    log_value, error : float
        The error of the log is four standard errors over independent shifts of the lattice.
    """

    def __init__(self, log_density: LogDensity, peaks: tuple[Peak, ...], cost: float, least: int = 0) -> None:
        self._log_density, self._transport = log_density, Transport(log_density, peaks)
        self._dimensions, self._block = len(peaks[0].at), min(_BLOCK, math.ceil(_BLOCK_SECONDS / cost))
        # Too wide a normal makes the integrand vanish on the cube's faces, and so be periodic, as a
        # lattice needs. It also guards the tails. The price grows with the dimension.
        self._width = math.sqrt(1 + (4 if self._dimensions <= 4 else 1.6) / self._dimensions)
        # The map fits several peaks less well, and a small rule might not notice.
        size = max(_FIRST if len(peaks) == 1 else 32 * _FIRST, least)
        while True:
            normal, scores, _, log_weights = self._evaluate(size, _SHIFTS)
            self.log_value, self.error, weights = LatticeEstimate.of(log_weights, _SHIFTS)
            if cost > SLOW and self._dimensions <= _MOST_CONTROLLED and self.error < WORST_ERROR:
                self._control(normal, weights * len(weights))
            tolerance = min(6e-3 * math.sqrt(cost * len(weights)), TOLERANCE)
            if self.error <= tolerance or size == _LAST:
                break
            self._transport.refit(scores, weights)
            size = min(size * (4 if self.error > 3 * tolerance else 2), _LAST)
        if not self.error <= WORST_ERROR:
            raise ValueError(
                f"the integral in {self._dimensions} dimensions did not converge: use fewer terms"
            )

    def _control(self, normal: Array, values: Array) -> None:
        """Take from the values, of mean 1, what is explained by polynomials whose integrals are zero."""
        wide, (first, second) = self._width * normal, np.triu_indices(self._dimensions)
        ratio = np.exp((normal**2 - wide**2).sum(1, keepdims=True) / 2) * self._width**self._dimensions
        products = wide[:, first] * wide[:, second] - (first == second)
        controls = np.hstack([ratio - 1, ratio * wide, ratio * products])
        slopes = np.linalg.lstsq(controls - controls.mean(0), values)[0]
        means = (values - controls @ slopes).reshape(_SHIFTS, -1).mean(1)
        correction, self.error, _ = LatticeEstimate.of(np.log(means), _SHIFTS)
        self.log_value += correction

    def nodes(self, size: int) -> tuple[Array, Array]:
        """About `size` points, and weights that sum to 1, for taking expectations."""
        *_, points, log_weights = self._evaluate(1 << (int(size) - 1).bit_length(), 1)
        weights = np.exp(log_weights - log_weights.max())
        kept = weights > 1e-9
        return points[kept], weights[kept] / weights[kept].sum()

    def _evaluate(self, size: int, copies: int) -> tuple[Array, Array, Array, Array]:
        # The shifts are fixed, so an integral always has the same digits.
        cube = shifted_lattices(self._dimensions, size, copies, np.random.default_rng(self._dimensions))
        blocks, starts, width = [], range(0, len(cube), self._block), self._width
        for start in track(starts, "Integrating", len(starts)):
            normal = np.asarray(ndtri(cube[start : start + self._block]), dtype=float)
            scores, points, log_jacobian = self._transport(width * normal)
            log_jacobian += (normal**2).sum(1) / 2 + self._dimensions * math.log(width * math.sqrt(math.tau))
            blocks.append((normal, scores, points, self._log_density(points) + log_jacobian))
        normal, scores, points, log_weights = map(np.concatenate, zip(*blocks, strict=True))
        return normal, scores, points, log_weights
