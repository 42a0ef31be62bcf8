"""A mixture of Student t densities: for several modes or, with one part, for tails that are heavy together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtri

from bridgestats._types import Floats
from bridgestats.proposals.flow import squared_norms
from bridgestats.proposals.linear import Linear

_DEGREES = (1.0, 2.0, 3.0, 4.0, 6.0, 9.0, 14.0, 25.0, 50.0)


def _student(squares: Floats, size: int, df: float) -> Floats:
    constant = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df * np.pi)
    density: Floats = constant - (df + size) / 2 * np.log1p(squares / df)
    return density


def log_sum(terms: Floats) -> Floats:
    peak = terms.max(axis=0)
    total: Floats = peak + np.log(np.exp(terms - peak).sum(axis=0))
    return total


@dataclass(frozen=True)
class Mixture:
    """Parts with the same degrees of freedom, each made standard by its own linear map."""

    parts: Sequence[Linear]
    weights: Floats
    df: float

    @property
    def uniforms(self) -> int:
        return len(self.parts[0].matrix) + 2

    def distances(self, points: Floats) -> tuple[Floats, Floats]:
        """The squared distance from each part, and each part's log weight and Jacobian."""
        squares = np.array([squared_norms(part.normalise(points)[0]) for part in self.parts])
        return squares, (np.log(self.weights) + [part.jacobian for part in self.parts])[:, None]

    def terms(self, points: Floats) -> tuple[Floats, Floats]:
        """The log of each part's weighted density, and the squared distance from it."""
        squares, offsets = self.distances(points)
        return offsets + _student(squares, len(points), self.df), squares

    def log_density(self, points: Floats) -> Floats:
        return log_sum(self.terms(points)[0])

    def points(self, uniforms: Floats) -> Floats:
        chosen = np.cumsum(self.weights)[:-1].searchsorted(uniforms[0])
        points: Floats = ndtri(uniforms[2:]) / np.sqrt(gammaincinv(self.df / 2, uniforms[1]) * 2 / self.df)
        for index, part in enumerate(self.parts):
            points[:, chosen == index] = part.generate(points[:, chosen == index])[0]
        return points

    def sample(self, uniforms: Floats) -> tuple[Floats, Floats]:
        points = self.points(uniforms)
        return points, self.log_density(points)


def fit_mixture(points: Floats, values: Floats, count: int, rng: np.random.Generator) -> Mixture:
    """Expectation-maximisation from spread-out seeds. The degrees of freedom are chosen by the log density."""
    size = len(points)
    scales = points.std(axis=1, keepdims=True) + 1e-150
    distances = np.empty((0, points.shape[1]))
    chances = np.ones(points.shape[1])
    for _ in range(count):
        seed = points[:, rng.choice(len(chances), p=chances / chances.sum()), None]
        distances = np.vstack([distances, squared_norms((points - seed) / scales)])
        chances = np.minimum(distances.min(axis=0), 4 * size) + 1e-12
    shares = (distances == distances.min(axis=0)) + 1e-6
    precisions, df = np.ones_like(shares), 9.0
    for iteration in range(4 if count == 1 else 10):
        parts = [
            _fit_part(points, share * precision) for share, precision in zip(shares, precisions, strict=True)
        ]
        weights = shares.sum(axis=1) + 1
        mixture = Mixture(parts, weights / weights.sum(), df)
        squares, offsets = mixture.distances(points)
        if iteration % 3 == 0:
            df = min(_DEGREES, key=lambda df: np.var(values - log_sum(offsets + _student(squares, size, df))))
        terms = offsets + _student(squares, size, df)
        shares, precisions = np.exp(terms - log_sum(terms)) + 1e-6, (df + size) / (df + squares)
    if count == 1:
        parts = [_fit_part(points, precisions[0], shrinkage) for shrinkage in (0, 0.5, 0.9, 1)]
        options = [Mixture([part], mixture.weights, df) for part in parts]
        return min(options, key=lambda option: np.var(values - option.log_density(points)))
    return Mixture(parts, mixture.weights, df)


def _fit_part(points: Floats, weights: Floats, shrinkage: float = 0.0) -> Linear:
    total = weights.sum()
    centres = (points @ weights / total)[:, None]
    deviations = points - centres
    covariance = deviations * weights @ deviations.T / total
    shrinkage = max(shrinkage, (len(points) / (total + len(points))) ** 3, 1e-10)
    covariance += shrinkage * (np.diag(np.diag(covariance) + 1e-200) - covariance)
    return Linear(centres, np.linalg.inv(np.linalg.cholesky(covariance)))
