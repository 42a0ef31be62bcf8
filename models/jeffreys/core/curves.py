"""Integrals against a likelihood that is known only by costly, noisy estimates at single values.

The estimates lie on a fixed ladder of steps, whose rungs are halved where a prior needs them. Each integral
chooses its own steps from the start, so it does not depend on which were estimated before.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from jeffreys.arrays import Array, Rows, plain
from jeffreys.hypotheses.effects import Point
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.adaptive import Integral, Panels, edges_around, integrate
from jeffreys.numerics.distributions import Integrated
from jeffreys.progress import track

_MOST_STEPS = 90
_NODES = 6
# What one interval's interpolation, and all that lies beyond an end, may add to an integral's relative error.
_MISFIT, _TAIL = 3e-4, 1e-5
_PROBES = np.array([0.25, 0.5, 0.75])


class NoCurve(ValueError):
    """The likelihood could not be estimated where it is needed."""


@dataclass(frozen=True)
class Ladder:
    """Steps of the effect's coordinate, which lie ever further apart away from the centre."""

    parameter: Parameter
    centre: float
    scale: float

    def coordinate(self, step: float) -> float:
        return self.centre + 3 * self.scale * math.sinh(step / 2)

    def value(self, step: float) -> float:
        return float(self.parameter.value(self.coordinate(step)))

    def step(self, value: float) -> float:
        """Infinite on an end of the range."""
        return 2 * math.asinh((float(self.parameter.coordinate(value)) - self.centre) / (3 * self.scale))


class Curve(NamedTuple):
    """`estimate` gives the log likelihood at a value, with its standard error, and should remember both.

    The likelihood is taken to have no peak beyond `first_steps`, once it has begun to fall.
    """

    estimate: Callable[[float], tuple[float, float]]
    ladder: Ladder
    first_steps: Sequence[float]


class _Interpolant:
    """A local polynomial between each two steps."""

    def __init__(self, curve: Curve, steps: Sequence[float]) -> None:
        if len(steps) > _MOST_STEPS:
            raise NoCurve("the likelihood is too irregular to interpolate")
        self.curve, self.steps = curve, sorted(steps)
        self.points = np.array([curve.ladder.coordinate(step) for step in self.steps])
        values = track(
            [curve.ladder.value(step) for step in self.steps], "Tracing the likelihood", len(steps)
        )
        self.values, self._errors = np.transpose([curve.estimate(value) for value in values])
        if not np.isfinite(self.values).all():
            raise NoCurve("the likelihood is zero over part of the effect's range")
        self._floors = np.minimum(self.values[:-1], self.values[1:]) - 1
        intervals = [self._interval(index) for index in range(len(steps) - 1)]
        self._polynomials, self.misfit, self.noise = map(np.array, zip(*intervals, strict=True))

    def _interval(self, index: int) -> tuple[Array, float, float]:
        """The coefficients; how far they are from those of one node fewer or more; and the nodes' error."""
        offsets = (self.points - self.points[index]) / (self.points[index + 1] - self.points[index])
        nearest = np.lexsort([np.abs(offsets - 0.5), np.abs(np.arange(len(offsets)) - index - 0.5)])
        count = min(_NODES, len(offsets))
        stencils = [nearest[:size] for size in (count, count - 1, count + 1)]
        bases = [np.linalg.inv(polyvander(offsets[each], len(each) - 1)) for each in stencils]
        fits = [basis @ self.values[each] for basis, each in zip(bases, stencils, strict=True)]
        own, *others = (polyval(_PROBES, fit) for fit in fits)
        misfit = max(np.abs(own - others).max(), self._floors[index] - own.min())
        carried = np.linalg.norm(polyval(0.5, bases[0]) * self._errors[stencils[0]])
        return fits[0], misfit, max(carried, *self._errors[index : index + 2])

    def __call__(self, points: Array, *, bounded: bool) -> Array:
        """Beyond the ends, either nothing or a bound, which shows whether more steps are needed there."""
        inside = np.clip(points, self.points[0], self.points[-1])
        index = np.minimum(np.searchsorted(self.points, inside, "right"), len(self.points) - 1) - 1
        widths = np.diff(self.points)[index]
        values = polyval((inside - self.points[index]) / widths, self._polynomials.T[:, index], tensor=False)
        # A polynomial that plunges between two nodes would hide the mass that shows it to be wrong.
        values = np.maximum(values, self._floors[index])
        if not bounded:
            return np.where(points == inside, values, -np.inf)
        rise = np.maximum(np.diff(self.values)[index] * np.sign(points - inside), 0)
        return np.asarray(values + rise * np.minimum(np.abs(points - inside) / widths, 10))

    def shares(self, points: Array, weights: Array, rows: Rows) -> Array:
        """Each row's weight below the steps, in each interval, and above them."""
        shares = np.zeros((rows.max() + 1, len(self.points) + 1))
        np.add.at(shares, (rows, np.searchsorted(self.points, points)), weights)
        return shares

    def error(self, shares: Array) -> Array:
        """A sum of standard errors, which holds however they are correlated."""
        return np.asarray(shares @ np.r_[1, self.noise + self._relative_misfit, 1])

    @property
    def _relative_misfit(self) -> Array:
        return np.asarray(np.expm1(np.minimum(self.misfit, 50)))

    def further_steps(self, shares: Array) -> list[float]:
        (below, *within, above), steps = shares.max(0), np.array(self.steps)
        rough = np.multiply(within, self._relative_misfit - self.noise / 2) > _MISFIT
        ends = [self.steps[0] - 1] * int(below > _TAIL) + [self.steps[-1] + 1] * int(above > _TAIL)
        return [*ends, *((steps[:-1] + steps[1:]) / 2)[rough].tolist()]


def _refined(
    curves: Sequence[Curve], weigh: Callable[[list[_Interpolant]], tuple[Array, Array, Rows]]
) -> tuple[list[_Interpolant], Array]:
    """Add steps until the curves are accurate at the weighted points of each row. Gives each row's error too."""
    fits = [_Interpolant(curve, curve.first_steps) for curve in curves]
    while True:
        weighted = weigh(fits)
        pairs = [(fit, fit.shares(*weighted)) for fit in fits]
        further = [fit.further_steps(shares) for fit, shares in pairs]
        if not any(further):
            return fits, np.sum([fit.error(shares) for fit, shares in pairs], 0)
        fits = [_Interpolant(fit.curve, fit.steps + more) for fit, more in zip(fits, further, strict=True)]


class Product:
    """A prior times curves, among them those of the studies that it was updated on."""

    def __init__(self, piece: DensityPrior, curves: Sequence[Curve]) -> None:
        prior, earlier = copy(piece), [each for each in piece.earlier if not each.is_integrated]
        if not all(each.curves for each in earlier):
            raise NoCurve("an earlier study has no curve")
        prior.earlier = tuple(each for each in piece.earlier if each.is_integrated)
        self._prior, self._shape = prior.flat(piece.shape), piece.shape
        curves = [*curves, *(curve for each in earlier for curve in each.curves)]
        self._fits, self._error = _refined(curves, self._weighted_panels)

    def _panels(self, fits: list[_Interpolant], *, bounded: bool) -> Panels:
        prior = self._prior.take(slice(None))
        peaks: list[Any] = prior.density.modes_and_scales(prior.parameter)
        peaks = [*peaks, *(each.mode_and_scale() for each in prior.earlier)]
        peaks += [(fit.curve.ladder.centre, fit.curve.ladder.scale) for fit in fits]
        # No panel spans a node, where the curve has a kink.
        peaks += [(point, 0.0) for fit in fits for point in fit.points.tolist()]
        lower, upper = (float(prior.parameter.coordinate(end)) for end in (prior.lower, prior.upper))
        if not bounded:
            lower = max(lower, *(float(fit.points[0]) for fit in fits))
            upper = min(upper, *(float(fit.points[-1]) for fit in fits))
        edges = edges_around(peaks, lower, upper)

        def log_kernel(points: Array, rows: Rows) -> Array:
            total = sum(fit(points, bounded=True) for fit in fits)
            return np.asarray(self._prior.take(rows).log_density(points) + total)

        return integrate(log_kernel, np.broadcast_to(edges, (math.prod(self._shape), edges.shape[1])))

    def _weighted_panels(self, fits: list[_Interpolant]) -> tuple[Array, Array, Rows]:
        panels = self._panels(fits, bounded=True)
        return (
            panels.start + panels.width / 2,
            np.exp(panels.log_mass - panels.log_value[panels.row]),
            panels.row,
        )

    def integral(self) -> Integral:
        panels = self._panels(self._fits, bounded=False)
        return plain(panels.log_value.reshape(self._shape)), plain(
            (self._error + panels.error).reshape(self._shape)
        )

    def distribution(self) -> Integrated:
        """The posterior of a single piece."""
        prior = self._prior
        panels = self._panels(self._fits, bounded=False)
        return Integrated(self._log_kernel, panels, prior.parameter, (prior.lower, prior.upper))

    def _log_kernel(self, points: Array) -> Array:
        return np.asarray(
            self._prior.log_density(points) + sum(fit(points, bounded=False) for fit in self._fits)
        )


def curve_integral(piece: Any, study: Any) -> Integral | None:
    """None leaves it to the bridge. A point gets an estimate of its own, as it may lie on an end of the range."""
    with suppress(NoCurve):
        if type(piece) is DensityPrior and study.curves:
            return Product(piece, study.curves).integral()
        if type(piece) is PointPrior and study.curves:
            found = [[each.estimate(at) for each in study.curves] for at in np.ravel(piece.value).tolist()]
            values, errors = np.sum(found, 1).T.reshape(2, *piece.shape)
            return plain(values), plain(errors)
    return None


def curve_posterior(piece: Any, study: Any) -> Integrated | None:
    with suppress(NoCurve):
        if type(piece) is DensityPrior and study.curves:
            return Product(piece, study.curves).distribution()
    return None


def curve_peak(study: Any) -> Point | None:
    """The effect at which the product of the study's curves peaks, or stops rising."""

    def peak(fits: list[_Interpolant]) -> tuple[Array, Array, Rows]:
        nodes = np.unique(np.concatenate([fit.points for fit in fits]))
        points = np.r_[
            2 * nodes[0] - nodes[1],
            np.linspace(nodes[:-1], nodes[1:], 201).T.ravel(),
            2 * nodes[-1] - nodes[-2],
        ]
        heights = np.sum([fit(points, bounded=True) for fit in fits], 0)
        heights[[0, -1]] -= _TAIL
        points[1] = np.nextafter(points[1], np.inf)
        return points[[heights.argmax()]], np.ones(1), np.zeros(1, np.intp)

    with suppress(NoCurve):
        if study.curves:
            return Point(study.parameter.value(float(peak(_refined(study.curves, peak)[0])[0][0])))
    return None
