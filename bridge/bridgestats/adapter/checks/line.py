"""Integrals along a line, of densities whose scale and tails are not known."""

import numpy as np

from bridgestats._types import Floats, LogDensity

_REACH = 60.0  # sinh(60) is 6e25: far enough for any tail that can be told from an improper one.


def log_mass(log_density: LogDensity, scale: float, nodes: int) -> tuple[Floats, Floats]:
    """The log integral over offsets from a point of high density, and a bound on its error.

    `log_density` maps offsets shaped (node,) to values shaped (node, ...). Nodes are spaced evenly in the
    logarithm of their distance beyond `scale`. The mass is infinite if the tails have not died away.
    """
    steps, spacing = np.linspace(-_REACH, _REACH, nodes + 1, retstep=True)
    with np.errstate(all="ignore"):
        values = np.nan_to_num(
            log_density(scale * np.sinh(steps)), nan=-np.inf, posinf=-np.inf, neginf=-np.inf
        )
        values = values.T + np.log(scale * np.cosh(steps) * spacing)
        peak = values.max(axis=-1)
        terms = np.exp(values - peak[..., None])
        total = terms.sum(axis=-1)
        # A jump in the density shows in fourth differences, and costs at most half of its height.
        error = np.abs(np.diff(terms, 4)).sum(axis=-1) / (16 * total)
        ends = np.maximum(terms[..., 0], terms[..., -1]) / (spacing * total)
        return np.where(ends < 1e-6, peak + np.log(total), np.inf), error
