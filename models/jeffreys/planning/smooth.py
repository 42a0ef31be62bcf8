"""The distribution of log BF10 when the statistic is continuous.

The statistic's density and log BF10 are each tabulated as polynomials on panels. The panels are cut into
cells on which log BF10 is monotone, so that any value of it divides a cell at one root at most.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root

from jeffreys.arrays import Array, Rows
from jeffreys.numerics import chebyshev
from jeffreys.numerics.adaptive import edges_around
from jeffreys.numerics.chebyshev import NODES, evaluate
from jeffreys.planning.scenario import Scenario, TooExtreme
from jeffreys.planning.statistics import Sizes

_NEGLIGIBLE_MASS, _MASS_TOLERANCE, _VALUE_TOLERANCE = 1e-14, 1e-12, 1e-9
_SPLIT = np.linspace(0, 1, 4)
_MAX_ROUNDS, _MAX_PANELS = 40, 2000
_CELLS_AT_ONCE = 2**20


class _Table(NamedTuple):
    """For each panel, its sample size's row, and at its nodes the density (on [−1, 1]) and log BF10."""

    row: Rows
    density: Array
    value: Array


def _tabulate(scenario: Scenario, sizes: Sizes) -> _Table:
    sampling = scenario.sampling
    # Each size has a row for each node of the ancillary statistic, until the rows are merged at the end.
    ancillary, weights = sampling.ancillary(sizes)
    columns, ancillary = tuple(n.repeat(len(weights))[:, None] for n in sizes), ancillary.reshape(-1, 1)
    lower, upper = (np.broadcast_to(end, columns[0].shape) for end in sampling.bounds(columns))
    inner = edges_around(
        [sampling.mode_and_scale(effect, columns) for effect in scenario.features], lower, upper
    )
    edges = np.hstack([lower, inner, upper])
    used = np.diff(edges) > 0
    row, start, width = used.nonzero()[0], edges[:, :-1][used], np.diff(edges)[used]
    finished = []
    for _ in range(_MAX_ROUNDS):
        points = start[:, None] + width[:, None] * (NODES + 1) / 2
        log_density, error = scenario.log_density(points, tuple(n[row] for n in columns))
        density = np.exp(log_density) * width[:, None] / 2
        # No panel is asked for more digits than its values have.
        rounding = 2 * sampling.rounding(points).max(1) / width
        noise = (density * error).max(1) + rounding * np.ptp(density, axis=1)
        matters = density.max(1) > _NEGLIGIBLE_MASS
        good = matters & (chebyshev.truncation_error(density) <= _MASS_TOLERANCE + noise)
        if (ready := good.nonzero()[0]).size:
            value, error = scenario.log_bf(
                points[ready] + ancillary[row[ready]], tuple(n[row[ready]] for n in columns)
            )
            noise = error.max(1) + rounding[ready] * np.ptp(value, axis=1)
            good[ready] = smooth = chebyshev.truncation_error(value) <= _VALUE_TOLERANCE + noise
            size, node = np.divmod(row[good], len(weights))
            finished.append(_Table(size, density[good] * weights[node, None], value[smooth]))
        rough = matters & ~good
        if not rough.any() and finished:
            return _Table(*map(np.concatenate, zip(*finished, strict=True)))
        if not 0 < rough.sum() < _MAX_PANELS * len(edges):
            break
        cuts = start[rough, None] + width[rough, None] * _SPLIT
        row, start, width = row[rough].repeat(len(_SPLIT) - 1), cuts[:, :-1].ravel(), np.diff(cuts).ravel()
    raise ValueError("the sampling distribution did not converge: the effect or a prior is too extreme")


class ContinuousDistributions:
    """One distribution for each sample size. Results have a row for each."""

    def __init__(self, scenario: Scenario, sizes: Sizes) -> None:
        row, density, value = _tabulate(scenario, sizes)
        self._rows = len(sizes[0])
        total = np.bincount(row, density @ chebyshev.WEIGHTS, self._rows)
        lost = np.abs(total - 1)
        if not (lost < 1e-6 + 1e-15 * sum(sizes)).all():
            raise TooExtreme(
                f"a share of {lost.max():.2g} of studies would have a statistic too extreme to compute: "
                "choose a smaller true effect, or a prior over it with lighter tails"
            )
        self._table = _Table(row, density / total[row, None], value)
        self._value, self._density = value @ chebyshev.TO_SERIES, self._table.density @ chebyshev.TO_SERIES
        self._slope, self._mass = self._value @ chebyshev.DERIVATIVE, self._density @ chebyshev.INTEGRAL
        self._cut_into_cells()

    def _cut_into_cells(self) -> None:
        """Cells run from node to node, or to a turning point. Arrays are (row, cell), padded."""
        panels, value = len(self._value), self._table.value
        marks = np.stack([np.broadcast_to(NODES, value.shape), value, chebyshev.at_nodes(self._mass)])
        start, end = marks[..., :-1].reshape(3, -1), marks[..., 1:].copy().reshape(3, -1)
        panel = np.arange(panels).repeat(len(NODES) - 1)
        slope = chebyshev.at_nodes(self._slope)
        turns = np.flatnonzero(slope[:, :-1] * slope[:, 1:] < 0)
        owner = panel[turns]
        ends = np.stack([start[0, turns], end[0, turns]])
        below, above = np.where(slope[:, :-1].ravel()[turns] < 0, ends, ends[::-1])
        at = chebyshev.solve(self._slope[owner], np.zeros(len(turns)), below, above, ends.mean(0))
        turning = np.stack([at, evaluate(self._value[owner], at), evaluate(self._mass[owner], at)])
        start, end, panel = (
            np.hstack([start, turning]),
            np.hstack([end, end[:, turns]]),
            np.append(panel, owner),
        )
        end[:, turns] = turning

        row = self._table.row[panel]
        counts = np.bincount(row)[:, None]
        place = np.arange(counts.max())
        cell = np.argsort(row, kind="stable")[
            np.cumsum(counts)[:, None] - counts + np.minimum(place, counts - 1)
        ]
        self._real, self._panel = place < counts, panel[cell]
        self._cell_mass = np.maximum(end[2] - start[2], 0)[cell] * self._real
        # At each cell's lower and higher end: the position, log BF10, and the panel's mass so far.
        rises = start[1] <= end[1]
        self._low, self._high = np.where(rises, start, end)[:, cell], np.where(rises, end, start)[:, cell]

    def moments(self) -> tuple[Array, Array]:
        row, density, value = self._table
        mean = np.bincount(row, (density * value) @ chebyshev.WEIGHTS)
        return mean, np.bincount(row, (density * (value - mean[row, None]) ** 2) @ chebyshev.WEIGHTS)

    def _crossings(self, values: Array, rows: Rows) -> tuple[Rows, tuple[Rows, Rows], Array]:
        """For each cell that a value divides: which value, which cell, and where."""
        level = values[:, None]
        which, place = (
            self._real[rows] & (self._low[1, rows] < level) & (level < self._high[1, rows])
        ).nonzero()
        cell = rows[which], place
        (start, low), (end, high) = self._low[:2, *cell], self._high[:2, *cell]
        guess = start + (end - start) * (values[which] - low) / (high - low)
        at = chebyshev.solve(self._value[self._panel[cell]], values[which], start, end, guess)
        return which, cell, at

    def _pdf(self, values: Array, rows: Rows) -> Array:
        which, cell, at = self._crossings(values, rows)
        panel = self._panel[cell]
        heights = np.abs(evaluate(self._density[panel], at) / evaluate(self._slope[panel], at))
        return np.bincount(which, heights, len(values)).astype(float)

    def _cdf(self, values: Array, rows: Rows) -> Array:
        which, cell, at = self._crossings(values, rows)
        part = np.abs(evaluate(self._mass[self._panel[cell]], at) - self._low[2][cell])
        below = self._high[1, rows] <= values[:, None]
        total = (self._cell_mass[rows] * below).sum(1) + np.bincount(which, part, len(values))
        return np.where(below.all(1), 1, np.minimum(total, 1))

    def _quantile(self, levels: Array, rows: Rows) -> Array:
        # Moving each cell's mass to its lower end, and then to its higher one, brackets the quantile.
        bracket = []
        for ends in (self._low[1], self._high[1]):
            order = np.argsort(ends, axis=1)
            below = np.cumsum(np.take_along_axis(self._cell_mass, order, 1), axis=1)
            bracket.append(ends[rows, order[rows, (below[rows, :-1] < levels[:, None]).sum(1)]])
        low, span = bracket[0], bracket[1] - bracket[0]

        # At a turning point the CDF starts as a square root, which this change of variable straightens.
        def value(angle: Array, which: Rows) -> Array:
            return low[which] + span[which] * np.sin(angle) ** 2  # type: ignore[no-any-return]

        def excess(angle: Array, which: Rows) -> Array:
            return self._cdf(value(angle, which), rows[which]) - levels[which]

        every = np.arange(len(levels))
        found = find_root(excess, (0, np.pi / 2), args=(every,), tolerances={"xatol": 1e-9, "fatol": 1e-15})
        # Where rounding hides the change of sign, the root is the end that comes nearer to 0.
        return value(np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket), every)

    def _for_each_row(self, function: Callable[[Array, Rows], Array], arguments: Array) -> Array:
        rows, tiled = np.arange(self._rows).repeat(len(arguments)), np.tile(arguments, self._rows)
        step = max(_CELLS_AT_ONCE // self._real.shape[1], 1)
        result = np.empty(len(rows))
        for first in range(0, len(rows), step):
            block = slice(first, first + step)
            result[block] = function(tiled[block], rows[block])
        return result.reshape(self._rows, len(arguments))

    def pdf(self, values: Array) -> Array:
        return self._for_each_row(self._pdf, values)

    def cdf(self, values: Array) -> Array:
        return self._for_each_row(self._cdf, values)

    def quantile(self, levels: Array) -> Array:
        return self._for_each_row(self._quantile, levels)

    def reaching(self, log_bf: float) -> Array:
        """The probability of evidence at least this strong, on its side of 0."""
        below = self.cdf(np.array([log_bf]))[:, 0]
        return 1 - below if log_bf > 0 else below

    def largest_jump(self, log_bf: float) -> Array:
        """`reaching` has no jumps from one size to the next."""
        return np.zeros(self._rows)
