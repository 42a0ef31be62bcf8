"""Increasing quadratic splines, one for each parameter, that are quick to apply in either direction."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bridgestats._types import Floats, Integers

STEP = 0.125
GRID = np.arange(-56, 57) * STEP
MIDDLE = len(GRID) // 2
_PIECES = len(GRID) + 1
_BUCKETS = 1024
_BLOCK_ELEMENTS = 12_000  # Temporary arrays of this size stay in the cache, which is several times faster.


def integrate(centres: Floats, slopes: Floats) -> Floats:
    """Values on the grid, from those at its middle and slopes that are linear between grid points."""
    knots = np.zeros_like(slopes)
    np.cumsum((slopes[:, 1:] + slopes[:, :-1]) * (STEP / 2), axis=1, out=knots[:, 1:])
    shifted: Floats = knots + (centres - knots[:, MIDDLE])[:, None]
    return shifted


def row_blocks(points: Floats) -> Iterator[slice]:
    step = max(_BLOCK_ELEMENTS // max(points.shape[1], 1), 1)
    return (slice(start, start + step) for start in range(0, len(points), step))


class Splines:
    """Given by their values at 0 and their slopes on the grid. Beyond the grid they are straight."""

    def __init__(self, centres: Floats, slopes: Floats) -> None:
        self.centres, self.slopes = centres, slopes
        self._knots = integrate(centres, slopes)
        # The first piece of each row is the straight part below the grid.
        self._starts = np.column_stack([self._knots[:, 0] - STEP * slopes[:, 0], self._knots]).ravel()
        self._slopes = np.column_stack([slopes[:, 0], slopes]).ravel()
        self._curvatures = (np.diff(slopes, prepend=slopes[:, :1], append=slopes[:, -1:]) / STEP).ravel()
        self._rows = np.arange(len(slopes))[:, None]

    def forward(self, scores: Floats, rows: slice) -> tuple[Floats, Floats]:
        """The values and slopes of some rows."""
        position = scores - (GRID[0] - STEP)
        whole = np.floor(np.clip(position * (1 / STEP), 0, len(GRID)))
        position -= STEP * whole
        pieces = whole.astype(np.int64) + _PIECES * self._rows[rows]
        slope, change = self._slopes.take(pieces), self._curvatures.take(pieces) * position
        return self._starts.take(pieces) + position * (slope + 0.5 * change), slope + change

    def inverse(self, values: Floats, rows: slice) -> tuple[Floats, Floats, Floats]:
        """The scores that give these values, and the slopes and curvatures there."""
        pieces = self._locate(values, rows)
        slope, curvature = self._slopes.take(pieces), self._curvatures.take(pieces)
        rise = (values - self._starts.take(pieces)) / slope
        growth = np.sqrt(np.maximum(1 + 2 * rise * curvature / slope, 1e-24))
        starts = (GRID[0] - STEP) + STEP * (pieces - _PIECES * self._rows[rows])
        return starts + 2 * rise / (1 + growth), slope * growth, curvature

    def _bucket(self, values: Floats, rows: slice) -> Integers:
        offsets = values - self.centres[rows, None]
        squashed = offsets / (np.abs(offsets) + 3 * self.slopes[rows, MIDDLE, None])
        return ((squashed + 1) * (_BUCKETS / 2 - 1)).astype(np.int64) + _BUCKETS * self._rows[rows]

    @cached_property
    def _guide(self) -> tuple[Integers, Floats]:
        """The lowest piece in each bucket, and the value at which each piece ends."""
        counts = np.bincount(
            self._bucket(self._knots, slice(None)).ravel(), minlength=_BUCKETS * len(self._rows)
        )
        lowest = (np.cumsum(counts) - counts).reshape(-1, _BUCKETS) + self._rows
        return lowest.ravel(), np.column_stack([self._knots, np.full(len(self._rows), np.inf)]).ravel()

    def _locate(self, values: Floats, rows: slice) -> Integers:
        """A table look-up and a short walk: several times faster than a binary search."""
        lowest, ends = self._guide
        pieces, flat = lowest.take(self._bucket(values, rows).ravel(), mode="clip"), values.ravel()
        behind = np.flatnonzero(flat > ends.take(pieces))
        while behind.size:
            pieces[behind] += 1
            behind = behind[flat[behind] > ends[pieces[behind]]]
        return pieces.reshape(values.shape)
