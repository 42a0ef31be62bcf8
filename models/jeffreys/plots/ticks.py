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
        steps = np.diff(values)
        if not steps.size or not np.allclose(steps, steps[0], rtol=1e-3, atol=0):
            return [minus(f"{value:.12g}") for value in values]
        rounded = np.where(np.abs(values) < 1e-6 * steps[0], 0, values)
        return [number(value, 1.01 * steps[0]) for value in rounded]


class Spaced(Locator):
    """The first set of `candidates` whose labels keep clear of each other."""

    axis: Any

    def __init__(self, size: float, *, integer: bool = False) -> None:
        self._size, self._integer = size, integer

    def candidates(self, low: float, high: float) -> Iterator[Any]:
        if self.axis.get_scale() == "log":
            powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1.0)
            yield np.outer(10**powers, [1, 3]).ravel()
            yield from (10 ** powers[powers % stride == 0] for stride in range(1, len(powers) + 1))
        else:
            for bins in (7, 5, 4, 3, 2, 1):
                yield MaxNLocator(bins, steps=[1, 2, 5, 10], integer=self._integer).tick_values(low, high)

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval())
        margin = 1e-9 * (high - low)
        for candidate in self.candidates(low, high):
            ticks = np.array([tick for tick in candidate if low - margin <= tick <= high + margin])
            if len(ticks) < 2 or self._fit(ticks):
                break
        else:
            ticks = ticks[:1]
        return list(ticks)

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
