"""The posterior of a 2 × 2 table's log odds ratio."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from jeffreys.arrays import Array, Rows
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.priors import log_beta_kernel
from jeffreys.numerics.adaptive import edges_around, integrate
from jeffreys.numerics.distributions import Integrated

LOG_ODDS_RATIO = Parameter("ψ", "log odds ratio")


def log_odds_ratio(shapes: Array) -> Integrated:
    """Its distribution under a Dirichlet with these shapes: that of the difference of the rows' log odds."""
    centres = digamma(shapes[:, 0]) - digamma(shapes[:, 1])
    widths = np.sqrt(polygamma(1, shapes).sum(1))
    log_density = partial(_log_density, shapes, centres, widths)
    centre, width = float(centres[0] - centres[1]), float(np.hypot(*widths))
    edges = centre + width * np.array([[-60.0, -20, -8, -3, 0, 3, 8, 20, 60]])
    panels = integrate(lambda values, _: log_density(values), edges)
    return Integrated(log_density, panels, LOG_ODDS_RATIO, (-math.inf, math.inf))


def _log_density(shapes: Array, centres: Array, widths: Array, values: Array) -> Array:
    (a, b), (c, d) = shapes.tolist()
    ratios = values.reshape(-1, 1)

    def both_rows(second: Array, rows: Rows) -> Array:
        return np.asarray(log_beta_kernel(a, b, second + ratios[rows]) + log_beta_kernel(c, d, second))

    peaks = [(centres[0] - ratios, widths[0]), (centres[1] + 0 * ratios, widths[1])]
    return integrate(both_rows, edges_around(peaks, -math.inf, math.inf)).log_value.reshape(values.shape)
