"""Distributions of one parameter: point masses, integrated densities, draws, and mixtures of these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Number, Rows, Seed, as_number, plain, require
from jeffreys.numerics.adaptive import Panels, panel_nodes
from jeffreys.numerics.roots import bracketed_root
from jeffreys.numerics.student_mixture import StudentMixture


class Component(Protocol):
    """One part of a `Distribution`. Functions take and return one-dimensional arrays."""

    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""

    def pdf(self, values: Array) -> Array: ...

    def cdf(self, values: Array) -> Array: ...

    def quantile(self, levels: Array) -> Array: ...


class PointMass:
    """All the probability on one value."""

    def __init__(self, value: float) -> None:
        self.value = value

    def moments(self) -> tuple[float, float]:
        return self.value, 0.0

    def pdf(self, values: Array) -> Array:
        return np.zeros_like(values)

    def cdf(self, values: Array) -> Array:
        return (values >= self.value).astype(float)

    def quantile(self, levels: Array) -> Array:
        return np.full_like(levels, self.value)


class Link(Protocol):
    """An increasing map between a parameter and the unbounded coordinate that it is integrated over."""

    def coordinate(self, value: Number) -> Number: ...

    def value(self, coordinate: Number) -> Number: ...

    def log_slope(self, coordinate: Number) -> Number:
        """log d value / d coordinate."""


class Integrated:
    """A density known up to a constant, with the panels of its (single) integral."""

    def __init__(
        self, log_density: Callable[[Array], Number], panels: Panels, link: Link, support: tuple[float, float]
    ) -> None:
        order = np.argsort(panels.start)
        self._log_density, self._link, self._support = log_density, link, support
        self._log_total = panels.log_value[0]
        self._start, self._width = panels.start[order], panels.width[order]
        self._mass = np.exp(panels.log_mass[order] - self._log_total)
        self._mass /= self._mass.sum()
        self._before = np.cumsum(self._mass) - self._mass

    def _density(self, coordinates: Array, log_factor: Number = 0.0) -> Array:
        with np.errstate(all="ignore"):
            density: Array = np.exp(self._log_density(coordinates) - self._log_total + log_factor)
        return np.where(np.isfinite(density), density, 0)

    def _mass_within(self, panel: Rows, width: Array) -> Array:
        points, weights = panel_nodes(self._start[panel], width)
        return (self._density(points) * weights).sum(-1)

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """Increasing coordinates, and weights that sum to 1, for taking expectations."""
        held = self._mass > 0
        points, weights = panel_nodes(self._start[held], self._width[held])
        weights = weights * self._density(points)
        return points[weights > 0], weights[weights > 0] / weights.sum()

    def moments(self) -> tuple[float, float]:
        return _weighted_moments(np.asarray(self._link.value(self.nodes[0])), self.nodes[1])

    def pdf(self, values: Array) -> Array:
        lower, upper = self._support
        # On the end of a bounded range the coordinate is infinite, so take the limit from inside.
        coordinates = self._link.coordinate(np.clip(values, lower, upper))
        coordinates = np.nan_to_num(coordinates, posinf=699.0, neginf=-699.0)
        density = self._density(coordinates, -self._link.log_slope(coordinates))
        return np.where((values >= lower) & (values <= upper) & np.isfinite(values), density, 0)

    def cdf(self, values: Array) -> Array:
        coordinates = self._link.coordinate(np.clip(values, *self._support))
        panel = np.maximum(np.searchsorted(self._start, coordinates, "right") - 1, 0)
        width = np.clip(coordinates - self._start[panel], 0, self._width[panel])
        below = np.minimum(self._before[panel] + self._mass_within(panel, width), 1)
        return np.where(values >= self._support[1], 1.0, below)

    def quantile(self, levels: Array) -> Array:
        blocks = np.array_split(levels, len(levels) // 4096 + 1)
        values = self._link.value(np.concatenate([self._invert(block) for block in blocks]))
        lower, upper = self._support
        return np.select([levels <= 0, levels >= 1], [lower, upper], np.clip(values, lower, upper))

    def _invert(self, levels: Array) -> Array:
        """The coordinates at these levels of the CDF, each sought within its own panel."""
        held = np.flatnonzero(self._mass > 0)
        panel = held[np.maximum(np.searchsorted(self._before[held], levels, "right") - 1, 0)]
        start, target = self._start[panel], levels - self._before[panel]
        points, weights = self.nodes
        width = self._width[panel]
        guess = np.clip(np.interp(levels, np.cumsum(weights) - weights / 2, points) - start, 0, width)

        def excess(offset: Array, which: Rows) -> tuple[Array, Array]:
            return self._mass_within(panel[which], offset) - target[which], self._density(
                start[which] + offset
            )

        tolerance = 1e-7 * np.minimum(levels, 1 - levels) + 1e-15
        return start + bracketed_root(excess, np.zeros_like(width), width, guess, tolerance=tolerance)


class Draws:
    """Posterior draws, equally weighted unless weights are given."""

    def __init__(
        self, values: Array, weights: Array | None = None, support: tuple[float, float] = (-np.inf, np.inf)
    ) -> None:
        order = np.argsort(values, axis=None)
        self.values = values.ravel()[order]
        weights = np.ones(values.size) if weights is None else weights.ravel()[order]
        self.weights = weights / weights.sum()
        self._levels = np.cumsum(self.weights) - self.weights / 2
        self._support = support

    def moments(self) -> tuple[float, float]:
        return _weighted_moments(self.values, self.weights)

    def cdf(self, values: Array) -> Array:
        return np.interp(values, self.values, self._levels, left=0, right=1)

    def quantile(self, levels: Array) -> Array:
        return np.interp(levels, self._levels, self.values)

    def pdf(self, values: Array) -> Array:
        """A Gaussian kernel estimate, reflected at the ends of the support. For display only."""
        centres = self.quantile((np.arange(2000) + 0.5) / 2000)
        spread = min(centres.std(), (centres[1500] - centres[500]) / 1.34)
        bandwidth = 0.9 * spread * (self.weights**2).sum() ** 0.2
        lower, upper = self._support
        mirrored = np.concatenate(
            [centres, *(2 * end - centres for end in self._support if np.isfinite(end))]
        )
        total = np.array([np.exp(-0.5 * ((value - mirrored) / bandwidth) ** 2).sum() for value in values])
        inside = (values >= lower) & (values <= upper)
        return np.where(inside, total / (len(centres) * bandwidth * np.sqrt(2 * np.pi)), 0)


def _weighted_moments(values: Array, weights: Array) -> tuple[float, float]:
    mean = float(weights @ values)
    return mean, float(weights @ (values - mean) ** 2)


class Distribution:
    """The distribution of one parameter, as a weighted sum of components.

    One without point masses is itself a `Component`.

    Parameters
    ----------
    parts
        Pairs of a weight and a component. The weights need not sum to 1.
    mean, variance
        These replace the components' own, where they are known better or are infinite. Nodes and draws stop
        short of the far tails, and so give finite moments even where there are none.
    """

    def __init__(
        self,
        parts: Sequence[tuple[float, Component]],
        *,
        mean: float | None = None,
        variance: float | None = None,
    ) -> None:
        self._mean, self._variance = mean, variance
        total = sum(weight for weight, _ in parts)
        self.parts = [(weight / total, part) for weight, part in parts if weight > 0]

    @property
    def point_masses(self) -> dict[float, float]:
        """The probability of each value that has one of its own."""
        masses: dict[float, float] = {}
        for weight, part in self.parts:
            if isinstance(part, PointMass):
                masses[part.value] = masses.get(part.value, 0.0) + float(weight)
        return masses

    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""
        if self._mean is not None and self._variance is not None:
            return float(self._mean), float(self._variance)
        each = [(weight, *part.moments()) for weight, part in self.parts]
        mean = sum(weight * own for weight, own, _ in each) if self._mean is None else self._mean
        if np.isinf(mean):
            return float(mean), np.inf
        variance = sum(weight * (spread + (own - mean) ** 2) for weight, own, spread in each)
        return float(mean), float(variance if self._variance is None else self._variance)

    def mean(self) -> float:
        return self.moments()[0]

    def sd(self) -> float:
        return float(self.moments()[1] ** 0.5)

    def median(self) -> float:
        return float(self.quantile(0.5))

    def pdf(self, x: ArrayLike) -> Any:
        """The density of the continuous part. It integrates to 1 less the point masses."""
        return _elementwise(x, "x", lambda at: sum(weight * part.pdf(at) for weight, part in self.parts))

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value at or below `x`."""
        return _elementwise(x, "x", self._cdf)

    def _cdf(self, values: Array) -> Array:
        return np.minimum(sum(weight * part.cdf(values) for weight, part in self.parts), 1)

    def quantile(self, q: ArrayLike) -> Any:
        """The least value whose CDF reaches `q`."""
        return _elementwise(q, "q", self._quantile)

    def _quantile(self, levels: Array) -> Array:
        require((levels >= 0) & (levels <= 1), "q must lie between 0 and 1", levels)
        result, inner = np.full_like(levels, np.nan), (levels > 0) & (levels < 1)
        masses_below = np.zeros_like(levels)
        for value, mass in self.point_masses.items():
            reached = self._cdf(np.array([value]))
            result[inner & (levels > reached - mass) & (levels <= reached)] = value
            masses_below += mass * (levels > reached)
        continuous = [(weight, part) for weight, part in self.parts if not isinstance(part, PointMass)]
        if len(continuous) == 1 and (off_mass := inner & np.isnan(result)).any():
            # Off the point masses, a level of the whole is a level of its one continuous part.
            ((weight, part),) = continuous
            result[off_mass] = part.quantile(np.clip((levels - masses_below)[off_mass] / weight, 0, 1))
        if (unknown := np.isnan(result)).any():
            result[unknown] = self._between_parts(levels[unknown])
        return result

    def _between_parts(self, levels: Array) -> Array:
        """Quantiles lie between those of the parts. The slopes are secants, as draws have no exact density."""
        each = np.array([part.quantile(levels) for _, part in self.parts])
        low, high = each.min(0), each.max(0)
        result = np.where(levels >= 1, high, low)
        unknown = (low < high) & (levels > 0) & (levels < 1)
        if unknown.any():
            low, high, levels = low[unknown], high[unknown], levels[unknown]
            last, last_excess = np.full((2, len(levels)), np.nan)

            @np.errstate(all="ignore")
            def excess(at: Array, rows: Rows) -> tuple[Array, Array]:
                """In log odds, on which a CDF is nearly straight."""
                reached, level = self._cdf(at), levels[rows]
                value = np.log(reached / level * (1 - level) / (1 - reached))
                slope = (value - last_excess[rows]) / (at - last[rows])
                last[rows], last_excess[rows] = at, value
                is_met = np.abs(reached - level) <= 1e-13
                return np.where(is_met, 0, value), np.where(np.isinf(slope), 0, slope)

            result[unknown] = bracketed_root(excess, low, high, (low + high) / 2)
        return result

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central interval that holds this share of the probability."""
        require(0 < level < 1, "level must lie between 0 and 1, such as 0.95", level)
        lower, upper = self.quantile([(1 - level) / 2, (1 + level) / 2])
        return float(lower), float(upper)

    def sample(self, size: int = 4000, random_seed: Seed = None) -> Array:
        """Independent draws."""
        rng = np.random.default_rng(random_seed)
        chosen = rng.choice(len(self.parts), size, p=[weight for weight, _ in self.parts])
        draws = rng.random(size)
        for index, (_, part) in enumerate(self.parts):
            own = chosen == index
            # Inverting a mixture of thousands of t distributions would take far longer than drawing from it.
            draws[own] = (
                part.sample(own.sum(), rng) if isinstance(part, StudentMixture) else part.quantile(draws[own])
            )
        return draws


def with_lost_moments(density: Integrated) -> Component:
    """The same, with an infinite mean or variance where its furthest nodes still add to that moment."""
    points, weights = density.nodes
    is_far = np.abs(points) > 1e15
    first, second = (
        weights[is_far] @ np.abs(points[is_far]) ** power > 0.01 * weights @ np.abs(points) ** power
        for power in (1, 2)
    )
    mean = float(np.copysign(np.inf, weights @ points)) if first else None
    return Distribution([(1.0, density)], mean=mean, variance=np.inf) if second else density


def _elementwise(argument: ArrayLike, name: str, function: Callable[[Array], Number]) -> Number:
    values = np.asarray(as_number(argument, name))
    require(~np.isnan(values), f"{name} must not be NaN")
    return plain(np.reshape(function(values.ravel()), values.shape))
