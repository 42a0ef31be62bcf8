"""The distribution of a 2 × 2 table's log odds ratio, and the probability of its sign."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from scipy.special import betainc, betaincc, digamma, expit, logsumexp, polygamma

from jeffreys.arrays import Array, Rows, require
from jeffreys.hypotheses.beta_priors import log_beta_kernel, log_beta_peak
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.numerics.adaptive import edges_around, integrate
from jeffreys.numerics.distributions import Integrated
from jeffreys.progress import track
from jeffreys.studies.contingency.counts import log_ways, same_margins

LOG_ODDS_RATIO = Parameter("ψ", "log odds ratio")
_MOST_TABLES = 10_000


def log_odds_ratio(shapes: Array, side: int = 0) -> Integrated:
    """Its distribution under a Dirichlet with these shapes, cut to the sign of `side` if that has one.

    It is that of the difference of the rows' log odds.
    """
    centres, widths = _log_odds(shapes)
    log_density = partial(_log_density, shapes, centres, widths)
    support = 0 if side > 0 else -math.inf, 0 if side < 0 else math.inf
    centre, width = np.clip(centres[0] - centres[1], *support), np.hypot(*widths)
    edges = np.clip(centre + width * np.array([[-60.0, -20, -8, -3, 0, 3, 8, 20, 60]]), *support)
    panels = integrate(lambda values, _: log_density(values), edges)
    return Integrated(log_density, panels, LOG_ODDS_RATIO, support)


def _log_odds(shapes: Array) -> tuple[Array, Array]:
    """The mean and SD of each row's log odds."""
    return digamma(shapes[..., 0]) - digamma(shapes[..., 1]), np.sqrt(polygamma(1, shapes).sum(-1))


def log_side(shapes: Array, side: int) -> Array:
    """The log probability that the log odds ratio has this sign, for each 2 × 2 table of Dirichlet shapes."""
    tables = (shapes if side > 0 else shapes[..., ::-1, :]).reshape(-1, 2, 2)
    blocks = np.array_split(tables, len(tables) // 256 + 1)
    found = [_log_positive(block) for block in track(blocks, "Integrating", len(blocks))]
    return np.concatenate(found).reshape(shapes.shape[:-2])


def _log_positive(tables: Array) -> Array:
    """The first row's density times the second's distribution function."""
    (a, b), (c, d) = tables.transpose(1, 2, 0)[..., None]

    def log_integrand(at: Array, rows: Rows) -> Array:
        return _log_beta_density(a[rows], b[rows], at) + _log_beta_cdf(c[rows], d[rows], at)

    centres, widths = _log_odds(tables)
    peaks = [(centres[:, [row]], widths[:, [row]]) for row in (0, 1)]
    return integrate(log_integrand, edges_around(peaks, -math.inf, math.inf)).log_value


def _log_beta_density(a: Array, b: Array, log_odds: Array) -> Array:
    return np.asarray(log_beta_kernel(a, b, log_odds) + log_beta_peak(a, b))


def _log_beta_cdf(a: Array, b: Array, log_odds: Array) -> Array:
    a, b, log_odds = np.broadcast_arrays(a, b, log_odds)
    is_high = log_odds > 0
    # The share that is nearer to 0 keeps its digits.
    share, cdf = expit(-np.abs(log_odds)), np.empty(a.shape)
    cdf[is_high] = betaincc(b[is_high], a[is_high], share[is_high])
    cdf[~is_high] = betainc(a[~is_high], b[~is_high], share[~is_high])
    result, far = np.log(cdf), cdf < 1e-250
    # Where that underflows, its continued fraction (DLMF 8.17.22) needs only a few terms.
    a, b, log_odds, fraction = a[far], b[far], log_odds[far], np.ones(1)
    x = expit(log_odds)
    for m in range(8, 0, -1):
        fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        fraction = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / fraction
    result[far] = _log_beta_density(a, b, log_odds) - np.log(a * fraction)
    return result


def log_prior_side(table: Array, a: float, side: int) -> float:
    """The log prior probability of the sign, given both of this table's margins."""
    least = min(*table.sum(0), *table.sum(1))
    require(
        least <= _MOST_TABLES,
        f'one-sided with fixed="both", a margin must be at most {_MOST_TABLES:,}',
        least,
    )
    tables = same_margins(table)
    log_weights = np.sum(log_ways(tables, a), -1)
    return float(
        logsumexp(log_weights + log_side(tables.reshape(-1, 2, 2) + a, side)) - logsumexp(log_weights)
    )


def _log_density(shapes: Array, centres: Array, widths: Array, values: Array) -> Array:
    (a, b), (c, d) = shapes.tolist()
    ratios = values.reshape(-1, 1)

    def both_rows(second: Array, rows: Rows) -> Array:
        return np.asarray(log_beta_kernel(a, b, second + ratios[rows]) + log_beta_kernel(c, d, second))

    peaks = [(centres[0] - ratios, widths[0]), (centres[1] + 0 * ratios, widths[1])]
    return integrate(both_rows, edges_around(peaks, -math.inf, math.inf)).log_value.reshape(values.shape)
