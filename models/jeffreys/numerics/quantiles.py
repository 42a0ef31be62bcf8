"""Quantiles of many integrated densities at once."""

from __future__ import annotations

import numpy as np

from jeffreys.arrays import Array
from jeffreys.numerics import chebyshev
from jeffreys.numerics.adaptive import LogIntegrand, Panels


def central_quantiles(log_integrand: LogIntegrand, panels: Panels, levels: Array) -> Array:
    """The points (row, level) below which these shares of each integral lie, to about 1e-7 of the whole.

    `Integrated` keeps its digits in the far tails too, but takes one density at a time.
    """
    order = np.lexsort((panels.start, panels.row))
    row, start, width = panels.row[order], panels.start[order], panels.width[order]
    # Each row's masses sum to 1, so one running sum locates every level of every row.
    mass = np.exp(panels.log_mass[order] - panels.log_value[row])
    mass /= np.bincount(row, mass)[row]
    reached, targets = np.cumsum(mass), np.add.outer(np.arange(len(panels.log_value)), levels).ravel()
    at = np.searchsorted(reached, targets)
    with np.errstate(all="ignore"):
        heights = log_integrand(start[at, None] + width[at, None] * (chebyshev.NODES + 1) / 2, row[at])
    series = (
        np.exp(heights - heights.max(1, keepdims=True)) @ chebyshev.TO_SERIES @ chebyshev.INTEGRAL[:, :-1]
    )
    goals, ones = (1 - (reached[at] - targets) / mass[at]) * series.sum(1), np.ones(len(at))
    found = chebyshev.solve(series, goals, -ones, ones, 0 * ones)
    return (start[at] + width[at] * (found + 1) / 2).reshape(-1, len(levels))
