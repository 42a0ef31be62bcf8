"""Ticks that are thinned until their labels fit, and written in full, with no offset in a corner."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import Formatter, Locator, MaxNLocator

from jeffreys.arrays import Array
from jeffreys.plots.style import LINE, minus, number, width


class Numbers(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return minus(f"{x:g}")

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        axis: Any = self.axis
        if axis.get_scale() != "linear":
            return [self(value) for value in values]
        span = float(np.ptp(axis.get_view_interval()))
        coarsest = math.ceil(math.log10(span))
        for power in range(coarsest, coarsest - 6, -1):
            if np.allclose(np.round(values, -power), values, rtol=0, atol=1e-7 * span):
                break
        return [number(value, 1.01 * 10.0**power) for value in np.round(values, -power)]


class Spaced(Locator):
    """The first set of `candidates` whose labels keep clear of each other."""

    axis: Any

    def __init__(self, size: float, *, integer: bool = False) -> None:
        self._size, self._integer = size, integer

    def candidates(self, low: float, high: float) -> Iterator[Any]:
        if self.axis.get_scale() == "log":
            powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1.0)
            yield np.outer(10**powers, [1, 3]).ravel()
            yield from (10 ** powers[powers % stride == 0] for stride in (1, 2, 3, 5, 10, 20, 50, 100))
        else:
            for bins in (7, 5, 4, 3, 2):
                locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=self._integer, min_n_ticks=1)
                yield locator.tick_values(low, high)

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval())
        margin = 1e-9 * (high - low)
        sets = [
            np.array([tick for tick in candidate if low - margin <= tick <= high + margin])
            for candidate in self.candidates(low, high)
        ]
        several = [ticks for ticks in sets if len(ticks) > 1]
        ends = [ticks[[0, -1]] for ticks in reversed(several)]
        middle = sets[0][len(sets[0]) // 2 :][:1]
        return list(next((ticks for ticks in several + ends if self._fit(ticks)), middle))

    def _fit(self, ticks: Array) -> bool:
        ax, is_x = self.axis.axes, self.axis.axis_name == "x"
        points = np.column_stack([ticks, np.zeros_like(ticks)])
        pixels = (
            ax.get_xaxis_transform().transform(points)[:, 0]
            if is_x
            else ax.get_yaxis_transform().transform(points[:, ::-1])[:, 1]
        )
        size = self.axis.get_tick_params().get("labelsize", self._size)
        size = size if isinstance(size, (int, float)) else self._size
        labels = self.axis.get_major_formatter().format_ticks(list(ticks))
        lengths = np.array([width(label, size) + size if is_x else LINE * size for label in labels])
        return bool(np.all(np.abs(np.diff(pixels)) * 72 / ax.figure.dpi >= (lengths[1:] + lengths[:-1]) / 2))
