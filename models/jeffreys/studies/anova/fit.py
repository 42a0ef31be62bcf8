"""One ANOVA model with its coefficients integrated out, as a function of its g's (Rouder and others 2012)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.numerics.adaptive import Integral
from jeffreys.numerics.lattice import LatticeIntegral
from jeffreys.numerics.orthant import positive_coefficients
from jeffreys.numerics.transport import Peak, find_peaks
from jeffreys.studies.anova.strata import Scatter

_CELLS = 2**17  # Numbers in the matrices that are factored at once, which then stay in the processor's cache.
_NONORTHOGONAL_BATCH = 64
_ORDER_POINTS, _QUICK = 2**10, 1e-5
LOG_G_LIMIT = 200.0
_LEAST_RESIDUAL = 1e-12
_EXACT_FIT = (
    "the model fits the response exactly or almost so, and leaves no residual to measure effects by: "
    "check for repeated rows, or for a term that the response was computed from"
)


class Constraint(NamedTuple):
    """The last coefficients of a model with an order. Each may be made of the effects of several terms."""

    #: Their prior precision is rootᵀ diag(1 / g[`owners`]) root / σ².
    root: Array
    owners: Rows
    #: How many of them, at the end, must be positive.
    gaps: int
    #: The log prior probability that they would be without the constraint.
    log_prior_mass: float

    def given(self, g: Array) -> Array:
        """A root of the precision for each row of g's."""
        return np.asarray(self.root / np.sqrt(g[:, self.owners, None]))

    def log_constant(self, log_g: Array) -> Array:
        """The log of the prior's normalising constant, as far as the g's and the cut decide it."""
        log_g, (rows, size) = np.clip(log_g, -LOG_G_LIMIT, LOG_G_LIMIT), self.root.shape
        # Unless equalities mix several terms, the g's only scale the determinant.
        only_scales = rows == size or not np.ptp(self.owners)
        root = np.linalg.qr(self.root[None] if only_scales else self.given(np.exp(log_g)), mode="r")
        pivots = np.maximum(np.abs(np.diagonal(root, axis1=1, axis2=2)), 1e-300)
        log_scale = log_g[:, self.owners[:size]].sum(1) / 2 if only_scales else 0
        return np.asarray(np.log(pivots).sum(1) - log_scale - self.log_prior_mass)


class ReducedModel(NamedTuple):
    """A model's statistics and priors. The response is centred and has a unit sum of squares.

    The columns are the intercept, the free coefficients, those of any `constraint`, and the response.
    The g's of the subjects' terms come first, and then those of the columns.
    """

    n: int
    scatter: Scatter
    #: The Cauchy scale and the name of each g.
    scales: Array
    names: list[str]
    #: Which g's have a half-Cauchy prior on their root. The rest are inverse gamma, which shuns zero.
    half_cauchy: NDArray[np.bool_]
    #: The coefficients' prior precision is `penalty` / (g σ²), with each column's g at its place in `owners`.
    #: Both cover the free coefficients alone.
    penalty: Array
    owners: Rows
    #: Takes the coefficients, intercept first, to the intercept and the model's reported effects.
    to_effects: Array
    constraint: Constraint | None = None

    @property
    def gaps(self) -> int:
        return self.constraint.gaps if self.constraint else 0


def log_g_prior(log_g: Array, scales: Array, half_cauchy: NDArray[np.bool_]) -> Array:
    """The prior density of each log g. The arguments broadcast."""
    below = 2 * np.log(scales) - log_g
    density = below / 2 - np.exp(np.minimum(below, 300)) / 2 - math.log(math.tau) / 2
    if half_cauchy.any():
        density = np.where(half_cauchy, below / 2 - np.logaddexp(0, below) - math.log(math.pi), density)
    return np.asarray(density)


class AnovaFit:
    """The integral over a model's log g's and, under an order, over log σ and all the gaps but one."""

    def __init__(self, model: ReducedModel, least_points: int = 0) -> None:
        self.model, self._least_points = model, least_points
        self._width, self._count = len(model.scatter.within), len(model.scales)
        self._columns = np.bincount(model.owners, minlength=self._count)
        self._penalised = np.nonzero(model.penalty)
        # A margin on the diagonal lets the factorisation succeed where an enormous g leaves columns collinear.
        self._margin = 2e-16 * (self._width + 4)

    def roots(self, log_g: Array) -> Iterator[tuple[slice, Array, Array]]:
        """In batches: the Cholesky factor of the penalised cross-products, and the subjects' log det."""
        model, width = self.model, self._width
        within, _, strata, nonorthogonal = model.scatter
        batch = max(_CELLS // max(width**2, len(strata.terms)), 8 if width < 200 else 1)
        batch = min(batch, _NONORTHOGONAL_BATCH) if len(nonorthogonal.roots) else batch
        first, second = self._penalised
        for start in range(0, len(log_g), batch):
            rows = slice(start, start + batch)
            g = np.exp(np.clip(log_g[rows, : self._count], -LOG_G_LIMIT, LOG_G_LIMIT))
            excess = strata.loadings * g[:, strata.terms]
            products = (1 / (1 + excess) @ strata.scatters.reshape(-1, width**2)).reshape(-1, width, width)
            products += within
            log_determinant = np.log1p(excess) @ strata.counts
            if len(nonorthogonal.roots):
                lower, more = nonorthogonal.products(np.minimum(g[:, nonorthogonal.terms], 1e14))
                products += lower
                # Past the cap on g, only the determinant still changes.
                log_determinant += more + np.log(np.maximum(g[:, nonorthogonal.terms] / 1e14, 1)).sum(1)
            products[:, first + 1, second + 1] += model.penalty[first, second] / g[:, model.owners[first]]
            if model.constraint:
                free = 1 + len(model.owners)
                prior_root = model.constraint.given(g)
                products[:, free:-1, free:-1] += prior_root.mT @ prior_root
            products.reshape(len(g), -1)[:, :: width + 1] *= 1 + self._margin
            yield rows, _cholesky(products), log_determinant

    def _log_density(self, points: Array, ordered: bool) -> Array:
        """The prior of the log g's, times their Bayes factor against the intercept alone."""
        n, log_g = self.model.n, points[:, : self._count]
        values: Array = log_g_prior(log_g, self.model.scales, self.model.half_cauchy).sum(1) + self._constant
        values -= np.clip(log_g, -LOG_G_LIMIT, LOG_G_LIMIT) @ self._columns / 2
        if self.model.constraint:
            values += self.model.constraint.log_constant(log_g)
        powers = np.append(np.ones(self._width - 1), n - 1)
        for rows, root, log_determinant in self.roots(log_g):
            values[rows] -= log_determinant / 2 + np.log(np.diagonal(root, axis1=1, axis2=2)) @ powers
            if ordered:
                values[rows] += self.within_order(root, points[rows, self._count :])[0]
        return values

    @cached_property
    def _constant(self) -> float:
        log_penalty = float(np.linalg.slogdet(self.model.penalty)[1])
        return (math.log(self.model.n) + log_penalty) / 2

    def within_order(self, root: Array, scores: Array) -> tuple[Array, Array, Array]:
        """The log density that the order gives to scores, and the σ and gaps that they stand for."""
        last = slice(-1 - self.model.gaps, None)
        return positive_coefficients(root[:, last, last], self.model.n - 1, scores)

    def _free_density(self, points: Array) -> Array:
        return self._log_density(points, ordered=False)

    def _full_density(self, points: Array) -> Array:
        return self._log_density(points, ordered=self.model.gaps > 0)

    def _residual(self) -> float:
        """The least sum of squares that any g's leave, or 1 if there is an effect for each observation."""
        within, count = self.model.scatter[:2]
        values, vectors = np.linalg.eigh(within[:-1, :-1])
        kept = values > 1e-11 * self.model.n
        if kept.sum() >= count:
            return 1.0
        return float(within[-1, -1] - ((within[-1, :-1] @ vectors[:, kept]) ** 2 / values[kept]).sum())

    @cached_property
    def peaks(self) -> tuple[Peak, ...]:
        residual = self._residual()
        if residual < _LEAST_RESIDUAL:
            raise ValueError(_EXACT_FIT)
        # The data may be put down to noise or to effects, and to either of two terms that are confounded.
        small = 2 * np.log(self.model.scales)
        peaks = find_peaks(self._free_density, np.array([small, np.maximum(small, -math.log(residual))]))
        top, (source, target) = peaks[0], np.nonzero(1 - np.eye(self._count))
        swaps = np.tile(top.at, (len(source), 1))
        swaps[range(len(source)), source] = small[source]
        swaps[range(len(source)), target] = np.maximum(top.at[source], top.at[target])
        swaps = swaps[top.at[source] > small[source] + 2]
        peaks = find_peaks(self._free_density, swaps[self._free_density(swaps) > top.height - 12], peaks)
        if self.model.gaps:
            starts = np.array([*(peak.at for peak in peaks), small])
            peaks = find_peaks(self._full_density, np.pad(starts, [(0, 0), (0, self.model.gaps)]))
        return peaks

    @property
    def cost(self) -> float:
        """About the seconds that one value of the integrand takes."""
        _, _, strata, nonorthogonal = self.model.scatter
        width, size = self._width, len(nonorthogonal.terms)
        operations = width**2 * (60 + len(strata.terms) / 2 + width / 5) + 500 * self._count
        operations += 6500 * self.model.gaps
        operations += len(nonorthogonal.roots) * size**3 + nonorthogonal.rows.size * (size + width)
        return 1.5e-10 * operations

    @cached_property
    def _lattice(self) -> LatticeIntegral:
        # A quick model with several gaps never meets its tolerance on fewer points, so those would be wasted.
        least = _ORDER_POINTS * (self.model.gaps > 1 and self.cost < _QUICK)
        return LatticeIntegral(self._full_density, self.peaks, self.cost, max(least, self._least_points))

    @cached_property
    def integral(self) -> Integral:
        """The log Bayes factor against the intercept alone, and its error."""
        if not self._count:
            return 0.0, 0.0
        ((_, root, _),) = self.roots(self.peaks[0].at[None])
        if root[0, -1, -1] ** 2 < _LEAST_RESIDUAL * (root[0, -1] ** 2).sum():
            raise ValueError(_EXACT_FIT)
        # Each pivot is what is left of its row, so it has lost that many digits.
        lost = (root[0] ** 2).sum(1) / np.diag(root[0]) ** 2
        rounding = 4 * self._margin * (lost.sum() + self.model.n * lost[-1])
        return self._lattice.log_value, self._lattice.error + float(rounding)

    def nodes(self, size: int) -> tuple[Array, Array]:
        """Points, the log g's first, and weights that sum to 1, for posterior expectations."""
        return self._lattice.nodes(size) if self._count else (np.empty((size, 0)), np.full(size, 1 / size))


def _cholesky(matrices: Array) -> Array:
    """Far in the tails, rounding can leave a matrix indefinite. Such a one gets a wider diagonal."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if len(matrices) > 1:
            return np.concatenate([_cholesky(half) for half in np.array_split(matrices, 2)])
        return np.linalg.cholesky(matrices * (1 + 1e-9 * np.eye(matrices.shape[1])))
