"""What the tests of latent normal values share: their likelihood, tabulated over the effect size."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import gammaln

from jeffreys.arrays import Array, Number, plain, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.priors import Cauchy
from jeffreys.numerics.growing_table import GrowingTable
from jeffreys.studies.ranks.recursion import log_probability
from jeffreys.studies.ranks.saddle import Chain

MAX_OBSERVATIONS, MAX_DISTINCT = 1_000_000, 100_000
# By this effect size, the probability of an order that no observation contradicts is constant to the last digit.
_FURTHEST = 24.0


class LatentRanks(EffectStudy):
    """A study of the order of latent normal values. A subclass calls `_set_order` on each set of rows."""

    parameter = Parameter("δ", "latent effect size", default=Cauchy())
    is_lazy, _kernel_error, most_steps = True, 3e-9, 100
    # The mean of the first kind of value, at an effect size of 1.
    _shift: float

    def _set_order(self, chain: Chain, guess: float, width: float, unopposed: int) -> None:
        """`unopposed` is 1 or −1 if no observation speaks against an endless effect of that sign, and else 0."""
        require(chain.n <= MAX_OBSERVATIONS, f"a rank test takes at most {MAX_OBSERVATIONS:,} observations")
        require(
            len(chain.counts) <= MAX_DISTINCT, f"a rank test takes at most {MAX_DISTINCT:,} distinct values"
        )
        self._chain, self._guess, self._unopposed, self.levels_off = (
            chain,
            (guess, width),
            unopposed,
            bool(unopposed),
        )
        sizes = np.append(chain.counts.sum(1), sum(chain.above) + (chain.zeros or 0))
        signs = 0.0 if chain.zeros is None else chain.n - chain.zeros
        self.baseline = float(gammaln(sizes + 1).sum() - gammaln(chain.n + 1) - signs * math.log(2))

    @cached_property
    def _table(self) -> GrowingTable:
        """It always holds 0 and the peak. The likelihood is log-concave, so its tangents bound the rest."""
        guess, width = self._guess
        reach = min(7.5 * width, 4.0)
        function = partial(_log_ratios, self._chain, self._shift, float(self.baseline))
        table = GrowingTable(function, min(guess, 0) - reach, max(guess, 0) + reach, _tolerance)
        for side in (-1, 1):
            while table.fall(side) < 5 and table.grow(side, _FURTHEST):
                pass
        return table

    def cover(self, lower: float, upper: float) -> bool:
        table, has_grown = self._table, False
        for side, near, far, edge in ((-1, upper, lower, table.edges[0]), (1, lower, upper, table.edges[-1])):
            if side * far > side * edge and side != self._unopposed:
                has_grown |= table.grow(side, _FURTHEST)
                require(
                    has_grown or side * near < _FURTHEST / 2,
                    f"the prior lies too far from the data, beyond δ = {side * _FURTHEST:g}: check its units",
                )
        return has_grown

    def log_ratio(self, coordinate: Number) -> Number:
        coordinate = np.where(
            self._unopposed * coordinate > _FURTHEST, self._unopposed * _FURTHEST, coordinate
        )
        return plain(self._table(coordinate)[..., 0])

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._peak

    @cached_property
    def _peak(self) -> tuple[float, float]:
        """Where there is no peak, this is where the likelihood comes near its limit."""
        grid = self._table.edges
        for _ in range(3):
            grid = np.linspace(grid[0], grid[-1], 201)
            values = self._table(grid)[:, 0]
            near = np.flatnonzero(values > values.max() - 0.5)
            mode, grid = float(grid[values.argmax()]), grid[max(near[0] - 1, 0) : near[-1] + 2]
        if self._unopposed:
            return float(grid[0 if self._unopposed > 0 else -1]), 1.0
        return mode, float(np.ptp(grid)) / 2

    def observe(self, effect: Any) -> None:
        from jeffreys.studies.ranks.model import observe

        (mode, scale), shift = self._peak, self._shift
        observe(
            self._chain, shift * effect, shift * mode, abs(shift) * scale, np.sign(shift) * self._unopposed
        )


def _log_ratios(chain: Chain, shift: float, baseline: float, effects: Array) -> Array:
    return (log_probability(chain, shift * effects) - baseline)[:, None]


def _tolerance(fall: float) -> float:
    return 2e-9 + 1e-11 * fall
