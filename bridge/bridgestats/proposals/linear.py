"""Linear maps that remove correlation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridgestats._types import Floats, LogDensity
from bridgestats.proposals.flow import Flow, Image


@dataclass(frozen=True)
class Standardise:
    """A location and a scale for each parameter, in columns."""

    centres: Floats
    scales: Floats

    def normalise(self, points: Floats) -> tuple[Floats, float]:
        return (points - self.centres) / self.scales, -float(np.log(self.scales).sum())

    def generate(self, points: Floats) -> tuple[Floats, float]:
        return points * self.scales + self.centres, -float(np.log(self.scales).sum())


def fit_standardise(points: Floats) -> Standardise:
    centres = points.mean(axis=1, keepdims=True)
    # The floor serves a parameter that is stuck in this half of the draws.
    return Standardise(centres, points.std(axis=1, keepdims=True) + 1e-15 * np.abs(centres) + 1e-150)


@dataclass(frozen=True)
class Linear:
    """Normalises by ``matrix @ (points - centres)``."""

    centres: Floats
    matrix: Floats

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.matrix)

    @cached_property
    def jacobian(self) -> float:
        return float(np.linalg.slogdet(self.matrix)[1])

    def normalise(self, points: Floats) -> tuple[Floats, float]:
        return self.matrix @ (points - self.centres), self.jacobian

    def generate(self, points: Floats) -> tuple[Floats, float]:
        return self.inverse @ points + self.centres, self.jacobian


def fit_whitening(image: Image, ess: float) -> Linear:
    """Whiten symmetrically, which disturbs each axis least, shrinking the eigenvalues that could be noise."""
    standardise = fit_standardise(image.points)
    points, _ = standardise.normalise(image.points)
    size, count = points.shape
    values, vectors = np.linalg.eigh(points @ points.T / count)
    values = np.maximum(values, 1e-14)
    # Marchenko and Pastur's upper edge for the eigenvalues of pure noise.
    bulk = values < 1.1 * np.median(values) * (1 + np.sqrt(size / min(ess, count))) ** 2 + 1
    squares = (vectors.T @ points) ** 2
    options = [
        np.where(bulk, values + share * (values[bulk].mean() - values), values)
        for share in (0, 0.1, 0.5, 0.8, 1)
    ]
    chosen = min(options, key=lambda v: np.var(image.values + 1 / v @ squares / 2))
    return Linear(standardise.centres, vectors / np.sqrt(chosen) @ vectors.T / standardise.scales.T)


def unmixed(whitening: Linear, points: Floats) -> Linear:
    """Rotate towards independent axes, by Hyvärinen's (1999) fixed-point iteration with a skewed contrast."""
    white = whitening.normalise(points)[0].astype(np.float32)
    rotation = np.eye(len(white), dtype=np.float32)
    for _ in range(12):
        sources = rotation @ white
        update = np.zeros_like(rotation)
        squashed = np.tanh(sources)
        slope = 1 - squashed * squashed
        # An odd and an even contrast, for heavy tails and for skewness, each weighted by how much it sees.
        for contrast, derivative in ((squashed, slope), (slope, -2 * squashed * slope)):
            step = contrast @ white.T / white.shape[1] - derivative.mean(axis=1, keepdims=True) * rotation
            update += (
                (step * rotation).sum(axis=1, keepdims=True) * step * (1 if contrast is squashed else 0.4)
            )
        left, _, right = np.linalg.svd(update)
        rotation = left @ right
    return Linear(whitening.centres, rotation @ whitening.matrix)


def from_curvature(
    whitening: Linear, earlier: Flow, log_density: LogDensity, flat: float = 0.02
) -> Linear | None:
    """Whiten by the density's own second differences: there are too few draws to estimate a large matrix."""
    step = 0.3

    def at(offsets: Floats) -> Floats:
        points, jacobian = earlier.generate(whitening.centres + offsets)
        return log_density(points) - jacobian

    axes = step * whitening.inverse
    centre, above, below = at(np.zeros_like(whitening.centres)), at(axes), at(-axes)
    precision = np.diag(2 * centre - above - below)
    for i in range(1, len(axes)):
        pairs = at(axes[:, :i] + axes[:, i, None])
        precision[i, :i] = above[:i] + above[i] - centre - pairs
    if not np.isfinite(precision).all():
        return None
    values, vectors = np.linalg.eigh(precision / step**2)
    values[values < flat] = 1  # Where the density is flat or convex, the draws know better.
    return Linear(whitening.centres, vectors * np.sqrt(values) @ vectors.T @ whitening.matrix)
