"""Adaptive Gauss-Lobatto quadrature in log space, for many integrals at once.

The rule includes each panel's ends, so mass that lies against a bound cannot fall between nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array, Number, Rows

# A log value and a bound on its error.
type Integral = tuple[Number, Number]
# Maps points (panel, node) and each panel's row in the batch to the integrand's log.
type LogIntegrand = Callable[[Array, Rows], Array]

TOLERANCE = 1e-9
# Error of a log value, relative to its size, from rounding in the integrand.
ROUNDING = 2e-14
_NODES = 32
_SPLIT = np.linspace(0, 1, 5)
_MAX_ROUNDS = 80
_MAX_PANELS = 1500
_NOTHING = -1e300
_EDGE_OFFSETS = np.array([-1e6, -9.0, -4.0, 0.0, 4.0, 9.0, 1e6])
_TO_EDGES = np.stack([np.ones_like(_EDGE_OFFSETS), _EDGE_OFFSETS])


class NotConverged(ValueError):
    """The integrator could not meet its error bound."""


class Panels(NamedTuple):
    """One integral for each row of a batch, and the panels (in no order) that it was summed over."""

    log_value: Array
    error: Array
    row: Rows
    start: Array
    width: Array
    log_mass: Array


@cache
def _rule() -> tuple[Array, Array]:
    """Nodes on [0, 1], and three columns of weights: the integral and the last two Legendre coefficients."""
    order = np.arange(1, _NODES - 2)
    recurrence = np.sqrt(order * (order + 2) / ((2 * order + 1) * (2 * order + 3)))
    nodes = np.concatenate([[-1], np.linalg.eigvalsh(np.diag(recurrence, -1)), [1]])
    to_coefficients = np.linalg.inv(np.polynomial.legendre.legvander(nodes, _NODES - 1))
    return (nodes + 1) / 2, np.ascontiguousarray(to_coefficients[[0, -2, -1]].T)


def panel_nodes(start: Array, width: Array) -> tuple[Array, Array]:
    """The rule's points and weights on these panels, along a new last axis."""
    nodes, weights = _rule()
    return start[..., None] + width[..., None] * nodes, width[..., None] * weights[:, 0]


def edges_around(peaks: Sequence[tuple[Number, Number]], lower: Number, upper: Number) -> Array:
    """Panel edges (row, edge) on [lower, upper] for a product of factors with these (centre, width)s.

    Numbers are floats or columns. Rough guesses cost time, not accuracy.
    """
    if type(lower) is type(upper) is float and all(type(c) is type(w) is float for c, w in peaks):
        edges = np.array([(min(max(centre, lower), upper), width) for centre, width in peaks]).dot(_TO_EDGES)
        edges = edges.reshape(1, -1)
    else:
        each_peak = [np.clip(centre, lower, upper) + width * _EDGE_OFFSETS for centre, width in peaks]
        edges = np.atleast_2d(np.concatenate(np.broadcast_arrays(*each_peak), axis=-1))
    edges.sort()
    return np.minimum(np.maximum(edges, lower), upper)  # type: ignore[no-any-return]


@np.errstate(all="ignore")
def integrate(
    log_integrand: LogIntegrand, edges: Array, tolerance: float = TOLERANCE, rounds: int = _MAX_ROUNDS
) -> Panels:
    """Integrate over each row of sorted, finite `edges`, splitting panels until each row is accurate.

    With fewer `rounds` of splitting, the result is given however rough it is.
    """
    batch, start = len(edges), edges[:, :-1]
    gaps = edges[:, 1:] - start
    used = gaps.nonzero()
    row, start, width = used[0], start[used], gaps[used]
    log_mass, log_error = _apply_rule(log_integrand, row, start, width)
    for rounds_left in range(rounds, -1, -1):
        total = np.empty(batch)
        total.fill(-np.inf)
        np.logaddexp.at(total, row, log_mass)
        panel_error = np.exp(log_error - total[row])
        noise = ROUNDING * abs(total)
        error = np.bincount(row, panel_error, batch) + noise
        if np.add.reduce(error) < tolerance:
            return Panels(total, error, row, start, width, log_mass)
        rough = (panel_error > noise[row] + tolerance / 4) & (
            np.bincount(row, minlength=batch) < _MAX_PANELS
        )[row]
        if not rough.any() or not rounds_left:
            break
        cuts = start[rough, None] + width[rough, None] * _SPLIT
        new = row[rough].repeat(len(_SPLIT) - 1), cuts[:, :-1].ravel(), np.diff(cuts).ravel()
        parts = (*new, *_apply_rule(log_integrand, *new))
        kept = (each[~rough] for each in (row, start, width, log_mass, log_error))
        merged: list[Any] = [np.concatenate(pair) for pair in zip(kept, parts, strict=True)]
        row, start, width, log_mass, log_error = merged
    if rounds == _MAX_ROUNDS and not (error < max(1e-5, 100 * tolerance) + _MAX_PANELS * noise).all():
        raise NotConverged(
            "quadrature did not converge: the prior is too irregular, or its numbers too extreme"
        )
    return Panels(total, error, row, start, width, log_mass)


def _apply_rule(log_integrand: LogIntegrand, row: Rows, start: Array, width: Array) -> tuple[Array, Array]:
    """Each panel's log mass, and the log of how far that may be off."""
    nodes, weights = _rule()
    values = log_integrand(start[:, None] + width[:, None] * nodes, row)
    # The ufuncs' own methods save a layer of Python, which matters for a single test.
    top = np.maximum.reduce(values, 1, initial=_NOTHING)
    if not np.maximum.reduce(top, initial=0) < np.inf:
        # An integrable pole, or 0 × ∞, on a panel's end: the point is left out and the panel gets split.
        values = np.where(values < np.inf, values, -np.inf)
        top = values.max(1, initial=_NOTHING)
    sums = np.exp(values - top[:, None]).dot(weights)
    log_scale = top + np.log(width)
    # Where an inner node stands far above both ends, the true peak between nodes may be far higher still.
    rise = top - np.maximum.reduce(values[:, :: _NODES - 1], 1, initial=_NOTHING)
    return np.log(sums[:, 0]) + log_scale, np.log(np.hypot(sums[:, 1], sums[:, 2])) + log_scale + rise * 0.02


class PeakRule:
    """A trapezoid rule in sinh for one peak of unit width, to try before `integrate` where that is known."""

    def __init__(self, step: float, half: int, bend: float) -> None:
        grid = step * np.arange(-half, half + 1)
        # The waves have a frequency that the grid only just resolves, which an integrand must lack.
        waves = np.array([np.ones_like(grid), np.cos(2.9 / step * grid), np.sin(2.9 / step * grid)])
        self.offsets, self._weights = bend * np.sinh(grid / bend), (step * np.cosh(grid / bend) * waves).T

    def __call__(self, logs: Array) -> tuple[Array, Array, Array]:
        """From a row of log values at the offsets: its log integral, its share of waves, and its greatest value."""
        top = logs.max(1)
        total, *waves = (np.exp(logs - top[:, None]) @ self._weights).T
        return top + np.log(total), np.hypot(*waves) / total, top
