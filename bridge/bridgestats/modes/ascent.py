"""Climbs a density from many starts at once, by L-BFGS with a limit on each step's length."""

from collections import deque
from collections.abc import Callable

import numpy as np

from bridgestats._types import Floats, LogDensity
from bridgestats.proposals.linear import Linear

type Gradient = Callable[[Floats], tuple[Floats, Floats]]

FLAT = 0.02  # A gradient this small, in posterior standard deviations, marks a peak.
_STEP = 1e-5  # Of a finite difference.
_MEMORY = 6


def _dot(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->i", first, second)[:, None]
    return products


def ascend(
    log_density: LogDensity, gradient: Gradient | None, starts: Floats, whitening: Linear, steps: int
) -> tuple[Floats, Floats, Floats]:
    """Where each climb ends, the log density there, and the length of its gradient after `whitening`."""
    size = starts.shape[1]
    offsets = np.vstack([np.zeros(size), _STEP * whitening.inverse.T])

    def evaluate(white: Floats) -> tuple[Floats, Floats]:
        points = whitening.generate(white.T)[0].T
        if gradient is not None:
            values, slopes = gradient(points)
            return values, slopes @ whitening.inverse
        values = log_density((points[:, None] + offsets).reshape(-1, size)).reshape(len(points), -1)
        return values[:, 0], (values[:, 1:] - values[:, :1]) / _STEP

    ends, values, slopes = _ascend(evaluate, whitening.normalise(starts.T)[0].T, steps)
    return whitening.generate(ends.T)[0].T, values, slopes


def _ascend(gradient: Gradient, starts: Floats, steps: int) -> tuple[Floats, Floats, Floats]:
    points = starts.copy()
    values, slopes = gradient(points)
    active = np.isfinite(values + slopes.sum(axis=1))
    radius, curvature = np.sqrt(_dot(points, points)) / 16 + 1, np.ones((len(points), 1))
    history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_MEMORY)
    for _ in range(steps):
        active &= (_dot(slopes, slopes) > FLAT**2)[:, 0] & (radius[:, 0] > 1e-9)
        if not active.any():
            break
        step = _direction(slopes, curvature, history)
        length = np.sqrt(_dot(step, step))
        step *= np.minimum(radius / length, 1)
        trial = points + step
        new_values, new_slopes = np.full(len(points), -np.inf), np.zeros_like(slopes)
        new_values[active], new_slopes[active] = gradient(trial[active])
        change = slopes - new_slopes
        bend = _dot(step, change)
        better = (new_values > values) & np.isfinite(new_values + bend[:, 0])
        usable = better[:, None] & (bend > 0)
        history.append(
            (np.where(usable, step, 0), np.where(usable, change, 0), np.where(usable, 1 / bend, 0))
        )
        # Where the density is convex its curvature suggests no length, so the steps just grow.
        curvature = np.where(usable, _dot(change, change) / bend, curvature / np.where(better, 4, 1)[:, None])
        radius = np.where(better[:, None], 4 * radius, np.minimum(radius, length) / 4)
        points[better], values[better] = trial[better], new_values[better]
        slopes[better] = new_slopes[better]
    return points, values, np.sqrt(_dot(slopes, slopes))[:, 0]


def _direction(slopes: Floats, curvature: Floats, history: deque[tuple[Floats, Floats, Floats]]) -> Floats:
    direction, weights = slopes.copy(), []
    for step, change, inverse in reversed(history):
        weights.append(inverse * _dot(step, direction))
        direction -= weights[-1] * change
    direction /= curvature
    for (step, change, inverse), weight in zip(history, reversed(weights), strict=True):
        direction += (weight - inverse * _dot(change, direction)) * step
    return direction
