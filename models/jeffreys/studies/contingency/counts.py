"""Log probabilities of counts, arranged so that large terms cancel in the algebra and not in rounding.

Tables lie along the last two axes. Concentrations broadcast against the axes before them.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import logsumexp, xlog1py

from jeffreys.arrays import Array, Number, plain, require
from jeffreys.hypotheses.beta_priors import stirling_error

MAX_TABLES = 10**7


def _factorial_rest(x: Number) -> Number:
    """log x! less (x log x − x)."""
    safe = np.where(x > 0, x, 1.0)
    return (x > 0) * (stirling_error(safe) + np.log(2 * math.pi * safe) / 2)


def log_ways(count: Number, a: Number) -> Number:
    """log Γ(count + a) / (Γ(a) count!), the number of ways to share a count among `a` bins."""
    rests = _factorial_rest(count + a) - _factorial_rest(count) - _factorial_rest(a)
    return rests + count * np.log1p(a / np.maximum(count, 1)) + (a - 1) * np.log1p(count / a)


def log_multinomial(counts: Array, shares: Number) -> float:
    """The probability of the counts given their total, in categories of these shares."""
    expected = counts.sum() * shares
    excess = counts - expected
    deviances = xlog1py(counts, excess / np.where(expected > 0, expected, 1)) - excess
    return float(_factorial_rest(counts.sum()) - np.sum(deviances + _factorial_rest(counts)))


def log_shared(counts: Array, a: Number) -> Number:
    """The Dirichlet-multinomial probability of the counts along the last axis, given their total."""
    each = log_ways(counts, np.expand_dims(a, -1))
    return plain(np.sum(each, -1) - log_ways(counts.sum(-1), a * counts.shape[-1]))


def log_total(n: Number, shape: Number, rate: Number) -> Number:
    """The probability of a Poisson count whose mean has a gamma prior."""
    return log_ways(n, shape) - n * np.log1p(rate) - shape * np.log1p(1 / rate)


def log_hypergeometric(table: Array) -> Number:
    """The probability of a table given both its margins, under independence."""
    rows, columns, n = table.sum(-1), table.sum(-2), table.sum((-2, -1))
    expected = rows[..., :, None] * columns[..., None, :] / n[..., None, None]
    excess = table - expected
    deviances = xlog1py(table, excess / np.where(expected > 0, expected, 1)) - excess
    margins = np.sum(_factorial_rest(rows), -1) + np.sum(_factorial_rest(columns), -1) - _factorial_rest(n)
    return plain(margins - (deviances + _factorial_rest(table)).sum((-2, -1)))


def same_margins(table: Array) -> Array:
    """The cells (table, cell) of every 2 × 2 table with this one's margins."""
    down, up = table.diagonal().min(), table[::-1].diagonal().min()
    require(
        down + up <= MAX_TABLES,
        f'with fixed="both", this needs the smallest margin to be at most {MAX_TABLES:,}',
        down + up,
    )
    return table.ravel() + np.arange(-down, up + 1)[:, None] * np.array([1, -1, -1, 1])  # type: ignore[no-any-return]


def log_given_margins(table: Array, a: float) -> float:
    """The Dirichlet-multinomial probability of one 2 × 2 table given both its margins."""
    if a == 1:
        return -math.log1p(min(*table.sum(0), *table.sum(1)))
    tables = same_margins(table)
    blocks = np.array_split(tables, len(tables) // 2**14 + 1)
    total = logsumexp([logsumexp(np.sum(log_ways(block, a), -1)) for block in blocks])
    return float(np.sum(log_ways(table, a)) - total)
