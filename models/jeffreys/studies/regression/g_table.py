"""Integrals over g for millions of linear models, read from a table that fills as it is used.

With u = 1 − R² and z = n R²/u, the log Bayes factor of k columns is h_k(z) − (n − 1)/2 · log u, where h is
smooth in log(1 + z). So are the posterior moments of the shrinkage s = g/(1 + g). Each is kept as a
polynomial on cells of 1 + z, which the leading bits of that number index.
"""

from __future__ import annotations

import math
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.hypotheses.g_priors import PriorOnG
from jeffreys.hypotheses.g_rule import GRule
from jeffreys.hypotheses.parameters import softplus
from jeffreys.numerics.jit import inlined, ordered_jit, writable

#: What the table holds: h, E[s], E[1 − s] and Var[s].
LOG_REST, KEPT, LOST, VARIANCE = range(4)
LEAST_UNEXPLAINED = 1e-30

_SPACING = 0.7  # The rule over log g is then good to rounding.
_POINTS = 8
_CELL_SHIFT = 52 - 3  # Eight cells to an octave.
_FIRST_CELL = 1023 << 3
_OCTAVES = 144
_MAX_CELLS = 2**14
_TOLERANCE = 1e-9
_NEGLIGIBLE = 36.0
_NODES = np.cos(np.pi * (np.arange(_POINTS) + 0.5) / _POINTS)
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))


class Grid(NamedTuple):
    """The nodes of a `GRule`, in the form that the compiled loops use."""

    n: float
    #: s and 1 − s at each node.
    kept: Array
    lost: Array
    #: log(1 + g), and the log of the prior's mass, at each node.
    log_growth: Array
    log_mass: Array
    #: For each number of columns, the stride over the nodes that is fine enough.
    strides: NDArray[np.int64]


def make_grid(prior: PriorOnG, n: int, most_columns: int) -> Grid:
    rule = GRule(prior.piece(float(n)), most_columns, _SPACING)
    log_g = rule.nodes(min(rule.mode, 0) - 45, max(rule.mode, _OCTAVES * math.log(2)) + 2 * _NEGLIGIBLE)
    log_mass = rule.log_masses(log_g)
    # Below the prior's bulk the likelihood can gain at most (1 + g)^(k/2).
    first = np.argmax(log_mass + most_columns / 2 * (softplus(rule.mode + 1) - softplus(log_g)) > -50)
    log_g, log_mass = log_g[first:], log_mass[first:]
    strides = np.array(
        [1 if rule.is_fixed else rule.step_for(k) / rule.step for k in range(most_columns + 1)]
    )
    kept, lost = np.exp(-softplus(-log_g)), np.exp(-softplus(log_g))
    return Grid(float(n), kept, lost, np.asarray(softplus(log_g)), log_mass, strides.astype(np.int64))


class Table(NamedTuple):
    grid: Grid
    #: For (columns, cell): its row of `cells`, 0 if not yet filled, or −1 where no polynomial is accurate.
    slots: NDArray[np.int32]
    #: Polynomials as (row, quantity, power). Row 0 holds the latest direct evaluation.
    cells: Array
    rows_used: NDArray[np.int64]


_local = threading.local()


def table_for(grid: Grid) -> Table:
    """This thread's table. What it has filled so far saves time and never changes a value."""
    table: Table | None = getattr(_local, "table", None)
    if table is None or not all(np.array_equal(a, b) for a, b in zip(table.grid, grid, strict=True)):  # type: ignore[arg-type]
        slots = np.zeros((len(grid.strides), _OCTAVES << 3), dtype=np.int32)
        cells = np.zeros((_MAX_CELLS, 4, _POINTS))
        table = _local.table = Table(writable(grid), slots, cells, np.ones(1, dtype=np.int64))
    return table


@ordered_jit
def log_terms(grid: Grid, k: int, z: float, terms: Array) -> int:
    """Write the log integrand of h at every strided node that can matter, and return how many there are."""
    stride, odds, top, count = grid.strides[k], z / grid.n, -np.inf, 0
    for node in range(0, len(grid.lost), stride):
        bound = grid.log_mass[node] - k / 2 * grid.log_growth[node]
        terms[count] = bound - (grid.n - 1) / 2 * math.log1p(odds * grid.lost[node])
        top = max(top, terms[count])
        count += 1
        # The bound is concave in log g, so once it is below an earlier term it can only fall.
        if bound < top - _NEGLIGIBLE:
            break
    return count


@ordered_jit
def _integrate(grid: Grid, k: int, z: float, terms: Array, values: Array) -> None:
    count, stride = log_terms(grid, k, z, terms), grid.strides[k]
    peak = 0
    for index in range(count):
        if terms[index] > terms[peak]:
            peak = index
    top, total, kept, lost, first, second = terms[peak], 0.0, 0.0, 0.0, 0.0, 0.0
    smaller = grid.kept if grid.kept[peak * stride] < 0.5 else grid.lost
    for index in range(count):
        if terms[index] > top - _NEGLIGIBLE:
            weight, node = math.exp(terms[index] - top), index * stride
            deviation = smaller[node] - smaller[peak * stride]
            total += weight
            kept += weight * grid.kept[node]
            lost += weight * grid.lost[node]
            first += weight * deviation
            second += weight * deviation**2
    values[LOG_REST] = top + math.log(total * stride)
    values[KEPT], values[LOST] = kept / total, lost / total
    values[VARIANCE] = second / total - (first / total) ** 2


@ordered_jit
def fill(table: Table, k: int, cell: int, shifted: float) -> int:
    """The row of `table.cells` that serves 1 + z = `shifted`, once it has been computed."""
    terms, values = np.empty(len(table.grid.lost)), np.empty((_POINTS, 4))
    if table.slots[k, cell] == 0 and k > 0:
        if table.rows_used[0] == _MAX_CELLS:
            table.slots[:], table.rows_used[0] = 0, 1
        for point in range(_POINTS):
            at = 2.0 ** (cell >> 3) * (1 + ((cell & 7) + (_NODES[point] + 1) / 2) / 8)
            _integrate(table.grid, k, at - 1, terms, values[point])
        row = table.rows_used[0]
        for quantity in range(4):
            for power in range(_POINTS):
                total = values[0, quantity] if power == 0 else 0.0
                for point in range(1, _POINTS):
                    total += _TO_POWERS[power, point] * (values[point, quantity] - values[0, quantity])
                table.cells[row, quantity, power] = total
        last_chebyshev = abs(table.cells[row, LOG_REST, -1]) / 2 ** (_POINTS - 2)
        if last_chebyshev < _TOLERANCE + 1e-14 * abs(values[0, LOG_REST]):
            table.slots[k, cell], table.rows_used[0] = row, row + 1
            return int(row)
        table.slots[k, cell] = -1
    values[0] = 0.0
    if k > 0:
        _integrate(table.grid, k, shifted - 1, terms, values[0])
    for quantity in range(4):
        table.cells[0, quantity, 0] = values[0, quantity]
    return 0


@inlined
def locate(shifted: float) -> tuple[int, float]:
    """The cell of 1 + z, and its position there from −1 to 1."""
    bits = np.float64(shifted).view(np.int64)
    within = bits & ((1 << _CELL_SHIFT) - 1)
    return int((bits >> _CELL_SHIFT) - _FIRST_CELL), within * 2.0 ** (1 - _CELL_SHIFT) - 1


@inlined
def shifted_odds(n: float, unexplained: float) -> float:
    """1 + z."""
    return 1 + n * max(1 - unexplained, 0.0) / unexplained


@inlined
def read(cells: Array, row: int, quantity: int, x: float) -> float:
    at, square = np.uint64(row), x * x
    low = cells[at, quantity, 0] + x * cells[at, quantity, 1]
    low += square * (cells[at, quantity, 2] + x * cells[at, quantity, 3])
    high = cells[at, quantity, 4] + x * cells[at, quantity, 5]
    high += square * (cells[at, quantity, 6] + x * cells[at, quantity, 7])
    return float(low + square * square * high)


@ordered_jit
def read_all(table: Table, columns: Rows, unexplained: Array) -> Array:
    """Every quantity for many models, as (quantity, model)."""
    slots, cells, count = table.slots, table.cells, len(columns)
    values, shifted = np.empty((4, count)), np.empty(count)
    for model in range(count):
        shifted[model] = shifted_odds(table.grid.n, unexplained[model])
    for model in range(count):
        cell, x = locate(shifted[model])
        row = slots[np.uint64(columns[model]), np.uint64(cell)]
        if row <= 0:
            row = fill(table, columns[model], cell, shifted[model])
        for quantity in range(4):
            values[quantity, model] = read(cells, row, quantity, x)
    return values
