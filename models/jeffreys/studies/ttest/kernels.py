"""The t test's likelihood with σ integrated out, and its average over a zero-centred Cauchy prior.

Throughout, ν is the degrees of freedom, m = ν + 1, and λ = δ√n_eff is the noncentrality.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array, Number, blockwise, maths, plain

_TABLE_SHAPE = (28, 44)


class Summary(NamedTuple):
    """One t test's sufficient statistics, with a size and a mean for each sample."""

    sizes: tuple[float, ...]
    means: tuple[float, ...]
    sd: float
    mu: float
    t: float
    df: float
    n_effective: float

    def midpoint(self, difference: Any) -> Any:
        """The estimate of the midpoint of two groups' means, given their `difference` from `mu`."""
        share = self.sizes[0] / sum(self.sizes)
        overall = self.means[1] + (self.means[0] - self.means[1]) * share
        return np.float64(overall) - np.float64(share - 0.5) * (difference + np.float64(self.mu))


def log_likelihood_ratio(noncentrality: Number, t: Number, df: Number) -> Number:
    """log p(t | λ) / p(t | 0).

    The ratio is exp(−λ²/2) E[exp(zU)], with z = λt/√(ν + t²) and U ~ χ(m). The expectation is taken as
    Laplace's approximation in log U, around the mode √m·exp(s), times its tabulated correction. No term
    cancels, on the losing side or at extreme t.
    """
    m, total = df + 1, df + t * t
    sinh_s = noncentrality * (t / (4 * m * total) ** 0.5)
    s = np.arcsinh(sinh_s)
    result = laplace_correction(m, np.tanh(s))
    result += (m - 0.5) * s
    result -= m / 2 * np.expm1(-2 * s)
    result -= np.log1p(sinh_s * sinh_s) / 4
    result -= noncentrality * noncentrality * (df / (2 * total))
    return result


def log_tilted_chi(offset: Number, m: Number, sharpness: Number) -> Number:
    """The log density of log U at `offset` from its mode, less that at the mode. `sharpness` is mode²."""
    growth = np.expm1(offset)
    return m * (offset - growth) - sharpness * growth * growth / 2


def laplace_correction(m: Number, tanh_s: Number) -> Number:
    """The log of the true integral over Laplace's approximation, less the same at s = 0."""
    table, orders, to_powers = _correction_table()
    if type(m) is float:
        chebyshev = np.cos(orders * math.acos(4 / m - 1)) @ table
        powers = (chebyshev[: _terms(m)] @ to_powers[: _terms(m), : _terms(m)]).tolist()
    else:
        terms = _terms(np.min(m))
        distinct, inverse = np.unique(m, return_inverse=True)
        chebyshev = np.cos(orders * np.arccos(4 / distinct - 1)[:, None]) @ table[:, :terms]
        powers = (chebyshev @ to_powers[:terms, :terms]).T[:, inverse]
    result = powers[-1] * tanh_s
    for coefficient in powers[-2:0:-1]:
        result += coefficient
        result *= tanh_s
    return plain(result)


def _terms(m: float) -> int:
    """How many Chebyshev terms reach about 1e-10."""
    return min(_TABLE_SHAPE[1], math.ceil(2 + 38 / math.log(m + 0.5)))


@cache
def _correction_table() -> tuple[Array, Array, Array]:
    """Chebyshev coefficients over 1/m in [0, ½] and tanh s in [−1, 1], on which the correction is smooth."""
    angles = [np.pi * (np.arange(size) + 0.5) / size for size in _TABLE_SHAPE]
    m = 4 / (np.cos(angles[0])[:, None, None] + 1)
    tanh_s = np.cos(angles[1])[:, None]
    sharpness = m * (1 + tanh_s) / (1 - tanh_s)
    # The trapezoid rule, in steps that widen towards the long left tail.
    step, nodes = 0.2, 0.2 * np.arange(-62, 46)
    stretch = np.exp(-nodes / 2 - 2)
    offsets = (nodes - stretch) / np.sqrt(m + sharpness)
    integral = np.exp(log_tilted_chi(offsets, m, sharpness)) @ (step * (1 + stretch / 2))
    by_m, by_s = (np.linalg.inv(np.cos(np.outer(each, np.arange(len(each))))) for each in angles)
    to_powers = np.eye(_TABLE_SHAPE[1])
    for order in range(2, len(to_powers)):
        to_powers[order] = 2 * np.roll(to_powers[order - 1], 1) - to_powers[order - 2]
    table = by_m @ np.log(integral / math.sqrt(2 * math.pi)) @ by_s.T
    return table, np.arange(float(_TABLE_SHAPE[0])), to_powers


def log_bf_given_g(t: Number, df: Number, g: Number) -> Number:
    """Against the point null, for λ ~ Normal(0, g)."""
    xp = maths(t, df, g)
    explained = t * t / (df * (1 + g) + t * t) * g
    return (df + 1) / 2 * xp.log1p(explained) - xp.log1p(g) / 2


# The trapezoid rule after w = exp(u − exp(−u)), which suits any mixture of decaying exponentials in w.
_STEP, _FIRST = 1 / 3, -10 / 3
_U = _FIRST + _STEP * np.arange(1000)
_W = np.exp(_U - np.exp(-_U))
_W_WEIGHTS = _STEP * _W * (1 + np.exp(-_U))
_TESTS_AT_ONCE = 768


def log_bf_cauchy(t: Number, df: Number, scale_squared: Number) -> Number:
    """Against the point null, for λ ~ Cauchy(0, scale): a mixture over w = 1/g ~ Gamma(½, scale²/2)."""
    if type(t) is type(df) is type(scale_squared) is float:
        return float(_cauchy_block(t, df, scale_squared))
    return blockwise(_cauchy_block, _TESTS_AT_ONCE, t, df, scale_squared)


def log_bf_half_cauchy(t: float, df: float, scale_squared: float) -> float:
    """The same for λ > 0 alone. The t distribution's tail underflows unless |t| is below about 35."""
    return float(_cauchy_block(t, df, scale_squared, positive=True))


def _cauchy_block(t: Number, df: Number, scale_squared: Number, *, positive: bool = False) -> Number:
    xp = maths(t)
    odds, power, slowest = t * t / df, (df + 1) / 2, scale_squared / 2
    # The integrand starts to decay at this rate, and ends at the slowest one.
    fastest = slowest + 1 + power * odds
    reach = fastest / slowest if xp is math else np.max(fastest / slowest)
    nodes = math.ceil((math.log(27 * reach) - _FIRST) / _STEP) + 1
    if nodes > len(_W):
        raise ValueError("the prior's scale is too small beside t to be computed")
    w = (_W[:nodes] if xp is math else _W[:nodes, None]) * (1 / fastest)
    shrink = 1 / (1 + w)
    unexplained = odds * w * shrink
    terms = np.log1p(unexplained)
    terms *= -power
    if positive:
        from scipy.special import stdtr

        # Given g, the one-sided Bayes factor is the whole times twice the posterior probability of λ > 0.
        terms += np.log(2 * stdtr(df + 1, t * np.sqrt((df + 1) / df * shrink / (1 + unexplained))))
    w *= slowest
    terms -= w
    np.exp(terms, out=terms)
    terms *= np.sqrt(shrink)
    return power * xp.log1p(odds) + xp.log(_W_WEIGHTS[:nodes] @ terms * (slowest / math.pi) ** 0.5 / fastest)
