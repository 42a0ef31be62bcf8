"""A study of one effect whose other assumptions are uncertain."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from jeffreys.arrays import Array, Number, plain
from jeffreys.core.effect_study import EffectStudy
from jeffreys.hypotheses.pieces import ModesAndScales
from jeffreys.progress import track


class AveragedStudy(EffectStudy):
    """The likelihood is a weighted sum of those of simpler studies of the same data, all with a baseline of 0."""

    def _average(self, weighted: Sequence[tuple[float, EffectStudy]]) -> None:
        """Set the studies, with log weights that sum to 1."""
        self._weighted = weighted
        self.is_integrated = all(each.is_integrated for _, each in weighted)
        self.is_approximate = any(each.is_approximate for _, each in weighted)
        self.is_lazy = any(each.is_lazy for _, each in weighted)
        self._kernel_error = max(each._kernel_error for _, each in weighted)
        vars(self).pop("_peaks", None)

    def variants(self) -> Sequence[tuple[float, EffectStudy]]:
        return self._weighted

    def with_variants(self, chosen: Sequence[tuple[float, EffectStudy]]) -> Self:
        """Given that one of these variants holds."""
        if len(chosen) == len(self._weighted):
            return self
        study, total = copy(self), float(np.logaddexp.reduce([weight for weight, _ in chosen]))
        study._average([(weight - total, each) for weight, each in chosen])
        return study

    def _terms(self, coordinate: Number) -> Array:
        return np.array([weight + each.log_ratio(coordinate) for weight, each in self._weighted])

    def log_ratio(self, coordinate: Number) -> Number:
        return plain(np.logaddexp.reduce(self._terms(coordinate)))

    def cover(self, lower: float, upper: float) -> bool:
        return sum(each.cover(lower, upper) for _, each in self._weighted) > 0

    def log_ratio_error(self, coordinate: Number) -> Number:
        terms, zero = self._terms(coordinate), np.zeros_like(coordinate)
        errors = np.array([zero + each.log_ratio_error(coordinate) for _, each in self._weighted])
        return plain(np.logaddexp.reduce(terms + errors) - np.logaddexp.reduce(terms))

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._peaks[0]

    def modes_and_scales(self) -> ModesAndScales:
        return self._peaks

    @cached_property
    def _peaks(self) -> ModesAndScales:
        """Those of the studies, the highest first, without any that an integral around another would find."""
        # This is each likelihood's first use, and so where any long work is done.
        studies = track(self._weighted, "Integrating models", len(self._weighted))
        found = [(weight, each, *each.mode_and_scale()) for weight, each in studies]
        found.sort(key=lambda peak: -float(peak[0] + peak[1].log_ratio(peak[2])))
        kept: list[Any] = []
        for _, _, centre, width in found:
            if not any(abs(centre - at) < 4 * scale < 16 * width for at, scale in kept):
                kept.append((centre, width))
        return kept
