"""The likelihood of δ under t errors, with ν − 2 ~ Exponential(1).

δ is in units of the errors' SD, which is endless at ν = 2. So what is tabulated is the smooth likelihood of ν and
of η = δ√(ν/(ν − 2)), the difference in units of their scale, and ν is integrated out of that table.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from jeffreys.arrays import Array, Number, Rows, blockwise, plain
from jeffreys.hypotheses.beta_priors import PROPORTION, Beta
from jeffreys.numerics.adaptive import integrate
from jeffreys.numerics.growing_table import GrowingTable
from jeffreys.progress import track
from jeffreys.studies.robust.location_scale import LocationScale, summarise

_POINTS_AT_ONCE = 512


class HeavyTails:
    """For two groups of equal variance, or with a prior on the first group's share of the precision."""

    def __init__(self, x: Array, y: Array, prior: Beta | None) -> None:
        first, second = summarise(x), summarise(y)
        self._inner, self._prior, n = LocationScale(first, second), prior, first.n + second.n
        #: Roughly log(σ₂²/σ₁²), and its standard error.
        self.log_odds = 2 * math.log(second.scale / first.scale), (3 / first.n + 3 / second.n) ** 0.5
        errors = math.hypot(first.scale / first.n**0.5, second.scale / second.n**0.5) / self._inner.unit
        #: Roughly η, and its standard error.
        self.eta = self._inner.gap, (1.5 * errors**2 + self._inner.gap**2 / min(first.n, second.n)) ** 0.5
        # Gross outliers rule out all but the least ν, and beyond those they would put a kink in the table.
        dfs = 2 + np.geomspace(1, 20 + 1.2 * n**0.5, 7)
        self._dfs = np.append(2.0, dfs)
        found = self._over_variances(np.arcsinh([0, self.eta[0]]), self._inner)
        matters = (found - self._dfs > (found - self._dfs).max(1, keepdims=True) - 16).any(0)
        self._top, self._most_df = (
            float(found.max()),
            float(dfs[min(np.flatnonzero(matters)[-1], len(dfs) - 1)]),
        )
        nodes = chebyshev.chebpts2(6 + math.ceil(2 * math.log10(n)))
        self._dfs = 2 * (self._most_df / 2) ** ((nodes + 1) / 2)
        self._to_series = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1)).T
        self.baseline = self._top - (n - 1) * math.log(self._inner.unit)

    def _tabulated(self, at: Array, inner: LocationScale | None = None) -> Array:
        """Falls from the top grow with ν, and so does their roughness, which must not spread to other ν."""
        return np.asarray((self._over_variances(at, inner or self._inner) - self._top) * 3 / (self._dfs + 1))

    def _over_variances(self, at: Array, inner: LocationScale) -> Array:
        """The log likelihood at each asinh η and each of the table's ν."""
        if self._prior is None:
            return inner(np.sinh(at)[:, None], self._dfs, np.zeros(1))
        etas = track(np.sinh(at).tolist(), "Integrating over heavy tails", len(at))
        return np.array([self._at_eta(eta, inner, self._prior) for eta in etas])

    def _at_eta(self, eta: float, inner: LocationScale, prior: Beta) -> Array:
        centre, width = self.log_odds
        prior_centre, prior_width = map(float, prior.modes_and_scales(PROPORTION)[0])
        # A difference that η denies may be put down to either group's variance, and a firm prior pulls too.
        ends = [
            side
            * (math.log1p((inner.gap * inner.unit / group.scale) ** 2 + eta**2) + 7 * width + 40 / group.n)
            for side, group in ((-1, inner.first), (1, inner.second))
        ]
        if prior_width < 0.5:
            ends += [prior_centre - centre + side * 7 * prior_width for side in (-1, 1)]
        edges = np.arcsinh(np.sort(ends) / (2 * width)) + np.zeros((len(self._dfs), 1))

        def log_integrand(stretched: Array, rows: Rows) -> Array:
            log_odds = centre + 2 * width * np.sinh(stretched)
            log_weight = prior.log_density(log_odds, PROPORTION) + np.log(2 * width * np.cosh(stretched))
            return np.asarray(inner(np.array(eta), self._dfs[rows, None], log_odds) + log_weight)

        # The rule has twice the order of its estimate of error, so this tolerance leaves about 1e-7. Far from the
        # data the integrand is rough, and no finer than the narrowest peak is worth following.
        rounds = 1 + int(math.log(1 + (1 + abs(inner.gap)) * 1.5 / min(width, prior_width), 4))
        return integrate(log_integrand, edges, 0.03, rounds).log_value

    @cached_property
    def _table(self) -> GrowingTable:
        """It has an edge at 0, where it is therefore exact."""
        centre, width = self.eta
        far, near = np.arcsinh([1.31 * end for end in reaches(centre, width)]).tolist()
        # The side of the peak comes first, so that the other is known to matter less.
        ranges = [(0, far), (-near, 0)] if centre > 0 else [(-far, 0), (0, near)]
        table = GrowingTable(self._tabulated, *ranges[0], _tolerance)
        table.add(*ranges[1])
        return table

    def _given_df(self, effect: Array, log_excess: Array) -> Array:
        """With the log prior density of log(ν − 2)."""
        excess = np.exp(log_excess)
        series = self._table(np.arcsinh(effect * np.sqrt(1 + 2 / excess))) @ self._to_series
        at = 2 * np.log1p(excess / 2) / math.log(self._most_df / 2) - 1
        found = chebyshev.chebval(at, np.moveaxis(series, -1, 0), tensor=False)
        return np.asarray(found * (1 + excess / 3) + log_excess - excess)

    def log_ratio(self, effect: Number) -> Number:
        table = self._table
        for side, end in ((-1, 0), (1, -1)):
            while np.max(side * np.arcsinh(1.3 * effect)) > side * table.edges[end]:
                table.grow(side, math.inf, 0)
        return plain(blockwise(lambda part: self._over_df(part[:, None]), _POINTS_AT_ONCE, effect))

    def _over_df(self, effects: Array) -> Array:
        size, most = abs(self.eta[0]) + 1e-9, math.log(self._most_df - 2)
        edges = 0 * effects + [-80, -15, most]
        if size > 3 * self.eta[1]:  # A δ that is far too small still fits the data at one ν near 2.
            share = np.clip(np.abs(effects) / size, 1e-15, 0.7)
            fitting = np.log(2 * share**2 / (1 - share**2)) + np.array([-14, 14]) * self.eta[1] / size
            edges = np.hstack([edges, np.clip(fitting, -80, most)])
        edges = np.sort(np.hstack([edges, 0 * effects - 2]))
        return integrate(lambda at, rows: self._given_df(effects[rows], at), edges, 1e-3).log_value

    @cached_property
    def error(self) -> float:
        """What a finer rule changes at 0 and at the peak, and the last term of the polynomial in ν."""
        at = np.arcsinh([0.0, self.eta[0]])
        finer = self._tabulated(at, LocationScale(self._inner.first, self._inner.second, 4))
        misses = np.abs(finer - self._table(at)) + np.abs(finer @ self._to_series[:, -1:]) / 4
        likeliest = np.argmax((finer / 3 - 1) * (self._dfs + 1) + np.log(self._dfs - 1.9), 1)
        return float((misses * (self._dfs + 1))[[0, 1], likeliest].max() + 1e-6)

    def log_ratio_error(self, effect: Number) -> Number:
        at = np.arcsinh(1.2 * effect)
        values = self._table(at) * (self._dfs + 1) / 3 - self._dfs
        # Far from the data, a ν beyond the table may come to matter.
        cut_off = np.exp(2 + values[..., -1] - values.max(-1))
        return plain(self.error + self._table.error(at) + cut_off)

    def mode_and_scale(self) -> tuple[float, float]:
        return self.eta


def reaches(centre: float, width: float) -> tuple[float, float]:
    """How far a first table goes from 0, on the side of the peak and on the other."""
    return abs(centre) + 4.5 * width, max(5 * width - abs(centre), 2 * min(width, 1))


def _tolerance(fall: float) -> float:
    return 3e-5 * math.exp(min(fall, 7))
