"""A proposal as a chain of invertible maps from a standard normal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from bridgestats._types import Floats


class Proposal(Protocol):
    """A normalised density."""

    @property
    def uniforms(self) -> int:
        """How many uniform numbers make one point."""

    def log_density(self, points: Floats) -> Floats: ...

    def sample(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Points, and the log density at each."""


class Layer(Protocol):
    """An invertible map. Both directions return the log Jacobian of `normalise`."""

    def normalise(self, points: Floats) -> tuple[Floats, Floats | float]: ...

    def generate(self, points: Floats) -> tuple[Floats, Floats | float]: ...


def standard_normal(points: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", points, points)
    return -0.5 * (squares + points.shape[1] * float(np.log(2 * np.pi)))


@dataclass(frozen=True)
class Flow:
    """The density of points that `layers`, in order, turn into a standard normal."""

    layers: Sequence[Layer]
    uniforms: int

    def log_density(self, points: Floats) -> Floats:
        total = np.zeros(len(points))
        for layer in self.layers:
            points, jacobian = layer.normalise(points)
            total += jacobian
        return total + standard_normal(points)

    def sample(self, uniforms: Floats) -> tuple[Floats, Floats]:
        points = ndtri(uniforms)
        total = standard_normal(points)
        for layer in reversed(self.layers):
            points, jacobian = layer.generate(points)
            total += jacobian
        return points, total
