"""The robust t test's four models, each as a study of the effect size."""

from __future__ import annotations

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number, plain, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.hypotheses.priors import EFFECT_SIZE
from jeffreys.numerics.growing_table import GrowingTable
from jeffreys.studies.robust.heavy_tails import HeavyTails, reaches
from jeffreys.studies.welch.study import Welch

UNEQUAL, HEAVY = "unequal variances", "heavy tails"
_UNIT, _EFFORT = 0.02, 12


class _Variant(EffectStudy):
    """The likelihood is tabulated, on a log-like scale since heavy tails may give it a narrow dip at 0."""

    parameter, is_lazy, is_approximate = EFFECT_SIZE, True, True
    has_heavy_tails: bool

    def __init__(self, welch: Welch, *, is_unequal: bool) -> None:
        self.welch, self.n, self.groups = welch, welch.n, welch.groups
        self.has = {UNEQUAL: is_unequal, HEAVY: self.has_heavy_tails}

    @property
    @abstractmethod
    def _exact(self) -> Any:
        """It has `baseline`, `log_ratio`, `log_ratio_error` and a rough `mode_and_scale`."""

    def __str__(self) -> str:
        parts = " and ".join(each for each in self.has if self.has[each])
        return f"t test of two groups, with {parts or 'equal variances and normal errors'}"

    def observe(self, effect: Any) -> None:
        from jeffreys.studies.robust.model import observe

        observe(self.welch, effect, self.has[UNEQUAL], self.has[HEAVY])

    def _tabulated(self, at: Array) -> Array:
        return np.asarray(self._exact.log_ratio(_UNIT * np.sinh(at)))[:, None]

    @cached_property
    def _table(self) -> GrowingTable:
        centre, width = self._exact.mode_and_scale()
        below, above = np.arcsinh(np.array(reaches(centre, width)) / _UNIT)[
            :: -1 if centre > 0 else 1
        ].tolist()
        table = GrowingTable(self._tabulated, 0, above, _tolerance, _EFFORT)
        table.add(-below, 0, _EFFORT)
        return table

    def log_ratio(self, coordinate: Number) -> Number:
        return plain(self._table(np.arcsinh(coordinate / _UNIT))[..., 0] + self._exact.baseline)

    def log_ratio_error(self, coordinate: Number) -> Number:
        return plain(
            self._table.error(np.arcsinh(coordinate / _UNIT)) + self._exact.log_ratio_error(coordinate)
        )

    def cover(self, lower: float, upper: float) -> bool:
        table, (first, last) = self._table, self._table.edges[[0, -1]].tolist()
        require(max(lower, -upper) < 1e13, "the prior lies too far from the data: check its units")
        if grows_down := math.asinh(lower / _UNIT) < first:
            table.add(first - 0.7, first)
        if grows_up := math.asinh(upper / _UNIT) > last:
            table.add(last, last + 0.7)
        return bool(grows_down or grows_up)

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._peak

    @cached_property
    def _peak(self) -> tuple[float, float]:
        grid = _UNIT * np.sinh(np.linspace(self._table.edges[0], self._table.edges[-1], 2001))
        mode = float(grid[np.argmax(self.log_ratio(grid))])
        return mode, float(self._exact.mode_and_scale()[1]) + 0.05 * abs(mode)


class NormalErrors(_Variant):
    """The ordinary t test, or Welch's."""

    has_heavy_tails = False

    @cached_property
    def _exact(self) -> EffectStudy:
        return self.welch if self.has[UNEQUAL] else self.welch.with_equal_variances()


class StudentErrors(_Variant):
    has_heavy_tails = True

    @cached_property
    def _exact(self) -> HeavyTails:
        return HeavyTails(*self.welch.samples, self.welch.precision_share if self.has[UNEQUAL] else None)


def _tolerance(fall: float) -> float:
    return 3e-6 * (1 + fall)
