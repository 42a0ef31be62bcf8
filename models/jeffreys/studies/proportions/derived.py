"""The posteriors of what the two proportions imply, such as their ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jeffreys.hypotheses.pieces import DensityPrior, Likelihood, PointPrior
from jeffreys.numerics.distributions import Component, Draws, PointMass
from jeffreys.studies.proportions.kernel import Kernel

_POINTS = 2**17
_GOLDEN = (5**0.5 - 1) / 2


def _log_share(log_odds: Any, xp: Any) -> Any:
    return -xp.logaddexp(0, -log_odds)


#: Each quantity's range, and its value from the groups' log odds in NumPy or PyTensor.
DERIVED: dict[str, tuple[tuple[float, float], Callable[[Any, Any, Any], Any]]] = {
    "proportion1": ((0, 1), lambda a, b, xp: xp.exp(_log_share(a, xp))),
    "proportion2": ((0, 1), lambda a, b, xp: xp.exp(_log_share(b, xp))),
    "log_odds_ratio": ((-np.inf, np.inf), lambda a, b, xp: a - b),
    "risk_difference": ((-1, 1), lambda a, b, xp: xp.exp(_log_share(a, xp)) - xp.exp(_log_share(b, xp))),
    "risk_ratio": (
        (0, np.inf),
        lambda a, b, xp: xp.exp(xp.minimum(_log_share(a, xp) - _log_share(b, xp), 300)),
    ),
}


def derived_posterior(
    study: Likelihood, kernel: Kernel, piece: PointPrior | DensityPrior, coordinate: Any, name: str
) -> Component:
    """From a weighted lattice over the effect and β. `coordinate` is that of a point prior."""
    index = np.arange(_POINTS) + 0.5
    if isinstance(piece, PointPrior):
        points, coordinates, log_weights = np.array([coordinate]), np.full(_POINTS, coordinate), 0.0
    else:
        # The lattice is dense where the effect's posterior is, and still reaches its tails.
        points, weights = piece.distribution(study).nodes
        points, shares = points[weights > 1e-16], weights[weights > 1e-16] ** 0.3
        levels = np.cumsum(shares) - shares / 2
        edges = np.interp(np.linspace(levels[0], levels[-1], _POINTS + 1), levels, points)
        coordinates = (edges[1:] + edges[:-1]) / 2
        log_weights = piece.log_density(coordinates) + np.log(np.maximum(np.diff(edges), 1e-300))
    mode, width = (np.interp(coordinates, points, each) for each in kernel.peak(points))
    # Cauchy quantiles, whose tails outlast those of β.
    offsets = 1.5 * np.tan(np.pi * (index * _GOLDEN % 1 - 0.5))
    means = mode + width * offsets
    log_weights += kernel.log_density(coordinates, means) + np.log(width * (2.25 + offsets**2))
    weights = np.exp(log_weights - np.max(log_weights))
    kept, (support, function) = weights > 1e-16, DERIVED[name]
    values = function(*kernel.log_odds(coordinates[kept], means[kept]), np)
    return Draws(values, weights[kept], support) if np.ptp(values) else PointMass(float(values[0]))
