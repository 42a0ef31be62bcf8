"""The likelihood of δ under t errors, with ν − 2 ~ Exponential(1).

δ is in units of the errors' SD, which is endless at ν = 2. So what is tabulated is the smooth likelihood of ν and
of η = δ√(ν/(ν − 2)), the difference in units of their scale, and ν is integrated out of that table.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.arrays import Array, Number, Rows, plain
from jeffreys.hypotheses.priors import PROPORTION, Beta
from jeffreys.numerics.adaptive import integrate
from jeffreys.numerics.growing_table import GrowingTable
from jeffreys.progress import track
from jeffreys.studies.robust.location_scale import Group, LocationScale

# In asinh η. By then the likelihood falls as a power of η, which the table's straight ends follow.
_FURTHEST = 30.0
_POINTS_AT_ONCE = 512


class HeavyTails:
    """For two groups of equal variance, or with a prior on the first group's share of the precision."""

    def __init__(self, first: Group, second: Group, prior: Beta | None) -> None:
        self._inner, self._prior, n = LocationScale(first, second), prior, first.n + second.n
        #: Roughly log(σ₂²/σ₁²), and its standard error.
        self.log_odds = 2 * math.log(second.scale / first.scale), (3 / first.n + 3 / second.n) ** 0.5
        errors = math.hypot(first.scale / first.n**0.5, second.scale / second.n**0.5) / self._inner.unit
        #: Roughly η, and its standard error.
        self.eta = self._inner.gap, (1.5 * errors**2 + self._inner.gap**2 / min(first.n, second.n)) ** 0.5
        self._most_df = 22 + 1.2 * n**0.5
        nodes = chebyshev.chebpts2(6 + math.ceil(2 * math.log10(n)))
        self._dfs = 2 * (self._most_df / 2) ** ((nodes + 1) / 2)
        self._to_series = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1)).T
        self._top = float(self._over_variances(np.arcsinh([self.eta[0]])).max())
        self.baseline = self._top - (n - 1) * math.log(self._inner.unit)

    def _tabulated(self, at: Array, inner: LocationScale | None = None) -> Array:
        """Falls from the top grow with ν, and so does their roughness, which must not spread to other ν."""
        return (self._over_variances(at, inner) - self._top) * 3 / (self._dfs + 1)

    def _over_variances(self, at: Array, inner: LocationScale | None = None) -> Array:
        """The log likelihood at each asinh η and each of the table's ν."""
        integral, prior, eta = inner or self._inner, self._prior, np.sinh(at)[:, None]
        if prior is None:
            return integral(eta, self._dfs, np.zeros(1))
        (centre, width), etas, dfs = self.log_odds, *map(np.ravel, np.broadcast_arrays(eta, self._dfs))
        # A difference that η denies may be put down to either group's variance.
        gap = (integral.gap * integral.unit) ** 2 * (1 + etas**2) if integral.gap else 0 * etas
        ends = [
            np.arcsinh(
                (np.log1p(gap / each.scale**2 + etas**2) + 7 * width + 40 / each.n + abs(centre) * is_tight)
                / (2 * width)
            )
            for is_tight in [prior.a + prior.b > 20]
            for each in (integral.first, integral.second)
        ]
        edges = np.stack([-ends[0], ends[1]], 1)

        def log_integrand(stretched: Array, rows: Rows) -> Array:
            log_odds = centre + 2 * width * np.sinh(stretched)
            log_weight = prior.log_density(log_odds, PROPORTION) + np.log(2 * width * np.cosh(stretched))
            return np.asarray(integral(etas[rows, None], dfs[rows, None], log_odds) + log_weight)

        # The rule has twice the order of its estimate of error, so this leaves about 1e-7.
        rounds = 1 + int(math.log(1 + 4 / width, 4))
        parts = np.array_split(np.arange(len(etas)), len(at) // 4 + 1)
        found = [
            integrate(
                lambda nodes, rows, part=part: log_integrand(nodes, part[rows]), edges[part], 0.03, rounds
            ).log_value  # type: ignore[misc]
            for part in track(parts, "Integrating over heavy tails", len(parts))
        ]
        return np.concatenate(found).reshape(len(at), -1)

    @cached_property
    def _table(self) -> GrowingTable:
        """It has an edge at 0, where it is therefore exact."""
        (centre, width), side = self.eta, math.copysign(1, self.eta[0])
        far, near = (
            math.asinh(abs(centre) + 6 * width),
            math.asinh(max(5 * width - abs(centre), min(width, 1))),
        )
        table = GrowingTable(self._tabulated, *sorted([0, side * far]), _tolerance)
        table.add(*sorted([0, -side * near]))
        for side in (-1, 1):
            while table.fall(side) < 5 and table.grow(side, _FURTHEST, 0):
                pass
        return table

    def cover(self, lower: float, upper: float) -> bool:
        table = self._table
        needs = math.asinh(1.5 * lower) < table.edges[0], math.asinh(1.5 * upper) > table.edges[-1]
        return (
            sum(table.grow(side, _FURTHEST, 0) for side, need in zip((-1, 1), needs, strict=True) if need) > 0
        )

    def _given_df(self, effect: Array, log_excess: Array) -> Array:
        """With the log prior density of log(ν − 2)."""
        excess = np.exp(log_excess)
        series = self._table(np.arcsinh(effect * np.sqrt(1 + 2 / excess))) @ self._to_series
        at = 2 * np.log1p(excess / 2) / math.log(self._most_df / 2) - 1
        found = chebyshev.chebval(at, np.moveaxis(series, -1, 0), tensor=False)
        return np.asarray(found * (1 + excess / 3) + log_excess - excess)

    def log_ratio(self, effect: Number) -> Number:
        effects, found = np.reshape(effect, (-1, 1)), []
        (centre, width), most = self.eta, math.log(self._most_df - 2)
        for part in np.array_split(effects, len(effects) // _POINTS_AT_ONCE + 1):
            # A δ that is too small still fits the data at one ν near 2.
            share = np.clip(np.abs(part) / (abs(centre) + 1e-9), 1e-15, 0.7)
            fitting = np.log(2 * share**2 / (1 - share**2)) + np.array([-1, 1]) * 18 * width / (
                abs(centre) + 1e-9
            )
            edges = np.hstack([0 * part + [-80, -16, -2, most], np.clip(fitting, -80, most)])
            panels = integrate(
                lambda at, rows, part=part: self._given_df(part[rows], at), np.sort(edges), 1e-4
            )  # type: ignore[misc]
            found.append(panels.log_value)
        return plain(np.concatenate(found).reshape(np.shape(effect)))

    @cached_property
    def error(self) -> float:
        """What a finer rule changes at 0 and at the peak, and the last term of the polynomial in ν."""
        at = np.arcsinh([0.0, self.eta[0]])
        finer = self._tabulated(at, LocationScale(self._inner.first, self._inner.second, 4))
        misses = np.abs(finer - self._table(at)) + np.abs(finer @ self._to_series[:, -1:]) / 4
        likeliest = np.argmax((finer / 3 - 1) * (self._dfs + 1) + np.log(self._dfs - 1.9), 1)
        return float((misses * (self._dfs + 1))[[0, 1], likeliest].max() + 1e-6)

    def table_error(self, effect: Number) -> Number:
        table = self._table
        own = table.errors[np.searchsorted(table.edges[1:-1], np.arcsinh(1.2 * effect))]
        return plain(own * (np.asarray(effect) != 0))


def _tolerance(fall: float) -> float:
    return 3e-5 * math.exp(min(fall, 7))
