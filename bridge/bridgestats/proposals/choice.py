"""Fits a proposal to draws."""

from dataclasses import dataclass

import numpy as np

from bridgestats._types import Floats, LogDensity
from bridgestats.proposals.flow import Flow, Proposal


@dataclass(frozen=True)
class _Whitening:
    mean: Floats
    root: Floats

    def normalise(self, points: Floats) -> tuple[Floats, float]:
        return (points - self.mean) @ np.linalg.inv(self.root).T, -float(np.log(np.diag(self.root)).sum())

    def generate(self, points: Floats) -> tuple[Floats, float]:
        return self.mean + points @ self.root.T, -float(np.log(np.diag(self.root)).sum())


def fit_proposal(
    points: Floats,
    values: Floats,
    log_density: LogDensity,
    ess: float,
    rng: np.random.Generator,
) -> Proposal:
    covariance = np.atleast_2d(np.cov(points.T))
    root = np.linalg.cholesky(1.1 * covariance + np.diag(1e-6 * np.diag(covariance) + 1e-300))
    return Flow([_Whitening(points.mean(axis=0), root)], points.shape[1])
