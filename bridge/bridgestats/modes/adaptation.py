"""A mixture of t densities that follows weighted points. Points are columns here, as for proposals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from bridgestats._types import Floats, LogDensity
from bridgestats.mixing import effective_size
from bridgestats.proposals.flow import Flow
from bridgestats.proposals.linear import Linear, from_curvature
from bridgestats.proposals.mixtures import Mixture, fit_mixture, log_sum

_NEGLIGIBLE_MASS = 1e-7


def first_mixture(points: Floats, values: Floats, most: int, rng: np.random.Generator) -> Mixture:
    """With as many parts, up to `most`, as the points can shape. Its tails are heavy in any dimension."""
    size = len(points)
    count = int(np.clip(300 // size if size <= 20 else 4, 1, most))
    return replace(fit_mixture(points, values, count, rng), df=max(8.0, size / 2))


def parts_at(centres: Floats, log_density: LogDensity, scales: Floats, *, peaks: bool = True) -> list[Linear]:
    """Each is as wide, along each axis, as the density is there. At a peak it follows the curvature too."""
    size, parts = len(centres), []
    steps = np.geomspace(1e-8, 1, 28)[:, None] * scales
    offsets = (steps[:, :, None] * np.eye(size)).reshape(-1, size).T
    for centre in centres.T[:, :, None]:
        falls = log_density(centre) - np.maximum(log_density(centre + offsets), log_density(centre - offsets))
        narrow = np.logical_and.accumulate(falls.reshape(steps.shape) < 0.5).sum(axis=0)
        part = Linear(centre, np.diag(1 / steps[np.minimum(narrow, len(steps) - 1), np.arange(size)]))
        parts.append((peaks and from_curvature(part, Flow((), size), log_density, flat=1e-4)) or part)
    return parts


def extended(mixture: Mixture, parts: Sequence[Linear]) -> Mixture:
    weights = np.r_[mixture.weights, np.full(len(parts), 1 / len(mixture.parts))]
    return Mixture([*mixture.parts, *parts], weights / weights.sum(), mixture.df)


def memberships(mixture: Mixture, points: Floats) -> tuple[Floats, Floats]:
    """Each part's share of each point, and the point's squared distance from it."""
    terms, squares = mixture.terms(points)
    return np.nan_to_num(np.exp(terms - log_sum(terms))), squares


def refitted(mixture: Mixture, points: Floats, weights: Floats) -> Mixture:
    """One step. A part with few effective points moves little, and a light one keeps enough weight to be explored."""
    size, parts, masses = len(points), [], []
    for part, share, squares in zip(mixture.parts, *memberships(mixture, points), strict=True):
        mass = share @ weights
        if not mass > _NEGLIGIBLE_MASS * weights.sum():
            continue
        own = share * weights
        near = own > 1e-4 * own.max()
        own, white = own[near], part.normalise(points[:, near])[0]
        trust = 1 / (1 + (size + 2) / effective_size(own))
        own = own * (mixture.df + size) / (mixture.df + squares[near])
        shift = trust * (white @ own / own.sum())[:, None]
        white -= shift
        covariance = trust * (white * own) @ white.T / own.sum() + (1 - trust) * np.eye(size)
        matrix = np.linalg.solve(np.linalg.cholesky(covariance), part.matrix)
        parts.append(Linear(part.generate(shift)[0], matrix))
        masses.append(mass)
    shares = np.array(masses) / sum(masses)
    return Mixture(parts, 0.8 * shares + 0.2 * shares**0.25 / np.sum(shares**0.25), mixture.df)


def mode_masses(mixture: Mixture, points: Floats, weights: Floats) -> tuple[float, ...]:
    """A mode is a set of parts that overlap."""
    shares, _ = memberships(mixture, points)
    masses = shares @ weights
    overlaps = (shares * weights) @ shares.T / np.sqrt(np.outer(masses, masses) + 1e-300)
    _, modes = connected_components(overlaps > 0.02)
    return tuple(sorted((np.bincount(modes, masses) / masses.sum()).tolist(), reverse=True))
