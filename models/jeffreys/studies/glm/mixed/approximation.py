"""Expectation propagation (Minka 2001): a normal approximation to a mixed model's effects, given its variances.

Unlike Laplace's approximation it matches means and variances, which holds up with few binary trials a subject.
It only guides the integral's points and the sampler, so its faults cost precision and cause no bias.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import NDArray

from jeffreys.arrays import Array, Number
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.transport import Peak, find_peaks
from jeffreys.progress import track
from jeffreys.studies.glm.laplace import LOG_TAU
from jeffreys.studies.glm.mixed.normal import Columns, Normal, Sites
from jeffreys.studies.glm.mixed.rows import MixedRows

_NUMBERS = 2**17  # In one batch's largest array.
_COARSE, _FINE = ((nodes, weights / weights.sum()) for nodes, weights in map(hermegauss, (3, 7)))
_MAX_LOG_VARIANCE = 14.0  # Of a random term. Beyond this, the approximation is that at the limit.
_MOST_SWEEPS = 8
#: The place of any dispersion among the log variances.
DISPERSION = -2
_NEGLIGIBLE = 10.0  # A peak this far below the highest, on the log scale, holds too little to matter.


class Approximation:
    """One model, as a function of points whose coordinates are the logs of its free variances.

    Parameters
    ----------
    basis : array
        The intercept's column and the coefficients', as (column, row).
    unit : float
        The coefficients' prior variance is this times g.
    priors
        Those on each random term's variance, on the dispersion if there is one, and on g.
    unbounded : array
        Which rows the coefficients can fit ever better as they grow.
    """

    def __init__(
        self,
        rows: MixedRows,
        basis: Array,
        unit: float,
        priors: Sequence[PointPrior | DensityPrior],
        unbounded: NDArray[np.bool_],
    ) -> None:
        self.unbounded = unbounded
        self.rows, self.basis, self.unit, self.priors = rows, basis, unit, priors
        self.columns = Columns(rows, basis)
        self._free = {place: each for place, each in enumerate(priors) if isinstance(each, DensityPrior)}
        best, weight = rows.start()
        self.sites, self._rule, self._sweeps = Sites((best * weight)[None], weight[None]), _FINE, 1
        self._log_g = math.inf
        self._largest = 1e3 * float((rows.repeats * (rows.counts + rows.sizes)).max())
        subjects, size, width = self.columns.shape
        self._size = max((subjects * size + width) * width, 4 * len(weight))

    def log_variances(self, points: Array) -> Array:
        """As (point, prior), those with a point prior included."""
        values = [math.log(each.value) if isinstance(each, PointPrior) else 0.0 for each in self.priors]
        logs = np.tile(values, (len(points), 1))
        logs[:, list(self._free)] = np.clip(points, -200, 200)
        return logs

    def log_prior(self, points: Array) -> Array:
        densities = [each.log_density(logs) for each, logs in zip(self._free.values(), points.T, strict=True)]
        return np.asarray(np.array(densities).sum(0))

    def precisions(self, logs: Array) -> tuple[Array, Array]:
        """The prior precisions of a subject's effects, and of the shared effects, the flat intercept first."""
        precisions, rows = np.exp(-logs), self.rows
        fixed = precisions[:, -1:] / self.unit * (np.arange(len(self.basis)) > 0)
        return precisions[:, rows.slope_terms], np.hstack([fixed, precisions[:, rows.other_terms]])

    def batches(self, count: int, size: int = 0) -> Iterator[slice]:
        """Slices of so many points, each of which also needs `size` numbers."""
        step = max(_NUMBERS // max(self._size, size), 1)
        return track((slice(at, at + step) for at in range(0, count, step)), "Integrating", -(-count // step))

    def _normal(self, logs: Array, sites: Sites) -> Normal:
        limited = np.column_stack([np.minimum(logs[:, :-1], _MAX_LOG_VARIANCE), logs[:, -1]])
        return Normal(self.columns, sites, *self.precisions(limited))

    def _sweep(self, logs: Array, sites: Sites, step: Number) -> tuple[Array, Sites]:
        """The log marginal likelihood as these sites approximate it, and sites a step nearer the best."""
        normal, (nodes, weights) = self._normal(logs, sites), self._rule
        mean, variance = normal.predictors()
        spread = np.sqrt(variance)
        values = self.rows.log_likelihood(mean + spread * nodes[:, None, None], logs[:, DISPERSION])
        heights, slope, curvature = _match_moments(values, nodes, weights)
        own, shared = self.precisions(logs)
        height = (heights + sites.weight * variance / 2).sum(1) + normal.log_spread + normal.own_log_spread
        height += (LOG_TAU + np.log(shared[:, 1:]).sum(1) - np.vecdot(shared, normal.mean**2)) / 2
        height += (np.log(own[:, None]) - own[:, None] * normal.own_mean**2).sum((1, 2)) / 2
        weight = np.clip(curvature / variance, 1e-12, self._largest)
        pull = np.clip(slope / spread, -self._largest, self._largest) + weight * mean
        return height, Sites(
            *(old + step * (new - old) for old, new in zip(sites, (pull, weight), strict=True))
        )

    def _shrink(self, logs: Array) -> Array:
        """The peak's g over any larger one, in the unbounded rows, and otherwise 1.

        Those rows' predictors grow as √g, and their likelihood becomes a step that no sweep resolves.
        """
        return np.where(self.unbounded, np.exp(np.minimum(self._log_g - logs[:, -1:], 0)), 1)

    def _sites_at(self, logs: Array, sweeps: int) -> Sites:
        """Moved from those at the peak. Full steps can oscillate, so only the first is one."""
        shrink = self._shrink(logs)
        sites = Sites(self.sites.pull * np.sqrt(shrink), self.sites.weight * shrink)
        for sweep in range(sweeps):
            sites = self._sweep(logs, sites, shrink**2 * (0.6 if sweep else 1.0))[1]
        return sites

    def normal(self, logs: Array) -> Normal:
        """Beyond a step the posterior is the prior, so there the unbounded rows' sites fade."""
        sites, shrink = self._sites_at(logs, self._sweeps), self._shrink(logs)
        return self._normal(logs, Sites(sites.pull * shrink**0.75, sites.weight * shrink))

    def log_density(self, points: Array) -> Array:
        """Roughly the log joint density of the data and the points."""
        values, logs = self.log_prior(points), self.log_variances(points)
        for each in self.batches(len(points)):
            values[each] += self._sweep(logs[each], self._sites_at(logs[each], self._sweeps), 0)[0]
            # Sites that are merely rescaled miss about this much of the mass beyond a step.
            values[each] += 1.5 * (1 - np.sqrt(self._shrink(logs[each]).min(1))) ** 3
        return np.maximum(values, -1e100)

    def _settle(self, point: Array) -> None:
        """Converge the sites at one point, and take the coarse rule if it gives about the same."""
        logs, last, self._rule = self.log_variances(point[None]), -math.inf, _FINE
        for _ in range(200):
            (height,), self.sites = self._sweep(logs, self.sites, 0.5)
            if abs(height - last) < 1e-3:
                break
            last = height
        self._rule, self._log_g = _COARSE, logs[0, -1]
        if (
            self.unbounded.any()
            or abs(self.log_density(point[None]) - self.log_prior(point[None]) - height) > 0.3
        ):
            self._rule = _FINE

    def _climb(self, point: Array) -> Peak:
        """To the nearest mode, where the sites are left."""
        for _ in range(20):
            self._settle(point)
            (peak,) = find_peaks(self.log_density, point[None])
            move, point = peak.at - point, peak.at
            if move @ peak.precision @ move < 1:
                break
        self._settle(point)
        return peak

    def _rivals(self, peak: Peak) -> tuple[Peak, ...]:
        """A fixed effect that the model lacks may be put down to any one of several random terms."""
        count = len(self.priors) - 1
        if count < 2:
            return (peak,)
        starts = np.tile(peak.at, (count, 1))
        starts[:, :count] = np.where(np.eye(count), max(peak.at[:count].max(), 0) + 0.5, peak.at[:count] - 3)
        return find_peaks(self.log_density, starts, (peak,))

    @property
    def peak(self) -> Peak:
        return self.peaks[0]

    @cached_property
    def peaks(self) -> tuple[Peak, ...]:
        """The points' modes, highest first. Finding them fits the sites, and the sweeps that other points need."""
        peak = self._climb(
            np.array([each.density.modes_and_scales(each.parameter)[0][0] for each in self._free.values()])
        )
        peaks = self._rivals(peak)
        if peaks[0] is not peak:
            peaks = self._rivals(self._climb(peaks[0].at))
        peak, peaks = peaks[0], tuple(each for each in peaks if each.height > peaks[0].height - _NEGLIGIBLE)
        steps = 2.5 * np.diag(np.diag(peak.precision) ** -0.5)
        probes = np.vstack(
            [peak.at + np.vstack([steps, -steps, 2 * steps]), *(each.at for each in peaks[1:])]
        )
        values = self.log_density(probes)
        while self._sweeps < _MOST_SWEEPS:
            self._sweeps += 1
            last, values = values, self.log_density(probes)
            # A far point's error counts for less, though its mass may so far be understated.
            if (np.abs(values - last) * np.exp(np.minimum(values - peak.height, 0) / 3)).max() < 0.05:
                self._sweeps -= 1
                break
        return peaks

    @property
    def seconds(self) -> float:
        """Roughly what `normal` takes at one point."""
        subjects, size, width = self.columns.shape
        algebra = 4e-10 * (subjects * size + width) * width * (width + 30) + 1e-9 * self.columns.count
        return (self._sweeps + 0.5) * (algebra + 2 * len(self._rule[0]) * self.rows.seconds + 1e-5)


def _match_moments(values: Array, nodes: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The quadratic slope · x − curvature · x² / 2 that leaves a standard normal x its mean and variance, when
    it is weighted by exp(values − quadratic). Also the log mean weight, less curvature / 2.
    """
    middle = len(nodes) // 2
    below, height, above = values[middle - 1 : middle + 2]
    slope = (above - below) / (2 * nodes[middle + 1])
    curvature = (2 * height - below - above) / nodes[middle + 1] ** 2
    if len(nodes) == 3:
        return height - curvature / 2, slope, curvature
    x = nodes[:, None, None]
    for _ in range(3):
        tilted = np.exp(np.clip(values - height - x * (slope - curvature * x / 2), -50, 50))
        mass, first, second = np.tensordot(weights * nodes ** np.arange(3)[:, None], tilted, 1)
        reached, mean = height + np.log(mass) - curvature / 2, first / mass
        variance = np.maximum(second / mass - mean**2, 0.5)
        slope, curvature = slope + mean / variance, curvature + 1 / variance - 1
    # Far from the fit the iteration can run away, but no mean of a likelihood exceeds its largest value.
    return np.minimum(reached, values.max(0)), slope, curvature
