"""Maps parameters with bounds onto the real line and back."""

import numpy as np
from scipy.special import expit, log_expit

from bridgestats._types import Floats, LogDensity


class Bounds:
    """A log transform for each parameter with one finite bound, and a logit for each with two."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._lower, self._upper = lower, upper
        below, above = np.isfinite(lower), np.isfinite(upper)
        self._both, self._one = np.flatnonzero(below & above), np.flatnonzero(below ^ above)
        self._edge = np.where(below, lower, upper)[self._one]
        self._sign = np.where(below, 1.0, -1.0)[self._one]

    def unconstrain(self, points: Floats) -> Floats:
        """A point on or outside a bound comes out not finite."""
        free, both = points.copy(), self._both
        with np.errstate(all="ignore"):
            free[..., self._one] = np.log(self._sign * (points[..., self._one] - self._edge))
            inside = points[..., both]
            free[..., both] = np.log(inside - self._lower[both]) - np.log(self._upper[both] - inside)
        return free

    def pull_back(self, log_density: LogDensity) -> LogDensity:
        """The density of the unconstrained points, which has the same integral."""

        def evaluate(free: Floats) -> Floats:
            points, jacobian = self._constrain(free)
            return log_density(points) + jacobian

        return evaluate

    def _constrain(self, free: Floats) -> tuple[Floats, Floats]:
        """The points, strictly inside the bounds, and the log Jacobian of this map."""
        if not (self._one.size or self._both.size):
            return free.copy(), np.zeros(free.shape[:-1])
        points, logs, logits = free.copy(), free[..., self._one], free[..., self._both]
        lower, upper = self._lower[self._both], self._upper[self._both]
        points[..., self._one] = self._edge + self._sign * np.exp(np.minimum(logs, 700))
        points[..., self._both] = lower * expit(-logits) + upper * expit(logits)
        jacobian = logs.sum(axis=-1) + (np.log(upper - lower) + 2 * log_expit(logits) - logits).sum(axis=-1)
        return np.clip(
            points, np.nextafter(self._lower, np.inf), np.nextafter(self._upper, -np.inf)
        ), jacobian
