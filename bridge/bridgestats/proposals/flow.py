"""A proposal as a chain of invertible maps onto a standard normal.

Within this package points are columns, shaped (parameter, point), so that one parameter is contiguous.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from bridgestats._types import Floats


class Proposal(Protocol):
    """A normalised density, of points in columns."""

    @property
    def uniforms(self) -> int:
        """How many uniform numbers make one point."""

    def log_density(self, points: Floats) -> Floats: ...

    def sample(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Points, and the log density at each."""


class Layer(Protocol):
    """An invertible map. Both directions return the log Jacobian of `normalise`, and leave their input alone."""

    def normalise(self, points: Floats) -> tuple[Floats, Floats | float]: ...

    def generate(self, points: Floats) -> tuple[Floats, Floats | float]: ...


def squared_norms(points: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->j", points, points)
    return squares


def standard_normal(points: Floats) -> Floats:
    density: Floats = -0.5 * (squared_norms(points) + len(points) * np.log(2 * np.pi))
    return density


def powers(x: Floats, reach: float) -> tuple[Floats, Floats]:
    """Powers 0 to 4 and their slopes. From the square on they level off, so that they extrapolate tamely."""
    damping = 1 / np.sqrt(1 + (x / reach) ** 2)
    t, slope = x * damping, damping * damping * damping
    square, one = t * t, np.ones_like(t)
    return (
        np.array([one, x, square, square * t, square * square]),
        np.array([0 * one, one, 2 * t * slope, 3 * square * slope, 4 * square * t * slope]),
    )


@dataclass(frozen=True)
class Flow:
    """The density of points that `layers`, in order, turn into a standard normal."""

    layers: Sequence[Layer]
    uniforms: int

    def generate(self, points: Floats) -> tuple[Floats, Floats]:
        total = np.zeros(points.shape[1])
        for layer in reversed(self.layers):
            points, jacobian = layer.generate(points)
            total += jacobian
        return points, total

    def log_density(self, points: Floats) -> Floats:
        return -Image(points, np.zeros(points.shape[1])).through(*self.layers).gaps

    def sample(self, uniforms: Floats) -> tuple[Floats, Floats]:
        normal = ndtri(uniforms)
        points, jacobian = self.generate(normal)
        return points, jacobian + standard_normal(normal)


@dataclass(frozen=True)
class Image:
    """Points part of the way through a flow, with the target's log density in those coordinates."""

    points: Floats
    values: Floats
    layers: tuple[Layer, ...] = ()

    def through(self, *layers: Layer) -> "Image":
        points, values = self.points, self.values
        for layer in layers:
            points, jacobian = layer.normalise(points)
            values = values - jacobian
        return Image(points, values, self.layers + layers)

    @property
    def flow(self) -> Flow:
        return Flow(self.layers, len(self.points))

    @cached_property
    def gaps(self) -> Floats:
        """log(target / proposal), were the flow to end here. It is constant for a perfect fit."""
        return self.values - standard_normal(self.points)
