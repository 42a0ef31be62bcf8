"""Mixing fitted linear models over g and over one another."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.space import Included
from jeffreys.numerics.student_mixture import StudentMixture
from jeffreys.studies.regression.g_table import LEAST_UNEXPLAINED
from jeffreys.studies.regression.kernels import g_weights, pooled_components
from jeffreys.studies.regression.problem import LinearProblem

# The heaviest models keep every node of their integral over g. The rest share a Gauss rule with their like.
_HEAVY, _HEAVY_WEIGHT, _GAUSS_NODES, _LOG_Z_STEP = 128, 2e-3, 4, 0.05

# Some models, with an estimate and its unscaled variance in each.
type Entries = tuple[NDArray[np.int32], Array, Array]


class LinearFits(NamedTuple):
    #: (model, column), with the columns in the order of the fit.
    models: Included
    #: Where each column's entries begin in `owners`, `estimates` and `variances`.
    starts: Rows
    unexplained: Array
    owners: NDArray[np.int32]
    estimates: Array
    variances: Array
    inverses: Array
    projections: Array

    @property
    def filled(self) -> Included:
        """Which entries of the padded (model, slot) arrays hold a column."""
        filled: Included = np.arange(self.projections.shape[1]) < self.models.sum(1)[:, None]
        return filled

    def k_and_z(self, n: int) -> tuple[Rows, Array]:
        return self.models.sum(1), n * (1 - self.unexplained) / np.maximum(
            self.unexplained, LEAST_UNEXPLAINED
        )


class WeightedFits:
    """Fitted models with their weights, and for each a rule that integrates over g."""

    def __init__(self, problem: LinearProblem, fits: LinearFits, weights: Array) -> None:
        self.fits, self.weights, self._data = fits, weights / weights.sum(), problem.data
        grid, (k, z) = problem.grid, fits.k_and_z(problem.data.n)
        least = _HEAVY_WEIGHT if len(weights) > _HEAVY else 0
        heavy, light = np.flatnonzero(self.weights > least), np.flatnonzero(self.weights <= least)
        self._spans: NDArray[np.int64] = np.empty((len(weights), 2), dtype=np.int64)

        masses = g_weights(grid, k[heavy], z[heavy])
        masses /= masses.sum(1, keepdims=True)
        masses[masses < 1e-9] = 0
        owners, nodes = np.nonzero(masses)
        self._spans[heavy] = np.searchsorted(owners, np.arange(len(heavy))[:, None] + [0, 1])
        whole_rules = np.column_stack([grid.kept[nodes], grid.lost[nodes], masses[owners, nodes]])

        keys = (np.log1p(z[light]) / _LOG_Z_STEP).astype(np.int64) * len(grid.strides) + k[light]
        keys, group = np.unique(keys, return_inverse=True)
        centres = np.bincount(group, weights[light] * z[light]) / np.bincount(group, weights[light])
        shared_rules = _gauss_rules(g_weights(grid, keys % len(grid.strides), centres), grid.kept, grid.lost)
        self._spans[light] = len(whole_rules) + shared_rules.shape[1] * (group[:, None] + [0, 1])
        self._nodes = np.concatenate([whole_rules, shared_rules.reshape(-1, 3)])

    def mixture(self, entries: Entries, extra: float, origin: float, unit: float) -> StudentMixture:
        df = self._data.n - 1.0
        weights, locations, squares = pooled_components(
            *entries, extra, df, self.weights, self.fits.unexplained, self._spans, self._nodes
        )
        held = weights > 1e-10 * weights.sum()
        return StudentMixture(
            weights[held], origin + unit * locations[held], unit * np.sqrt(squares[held]), df
        )

    def response(self, estimates: Array, variances: Array, *, observation: bool) -> StudentMixture:
        """The posterior of the mean response, or of a new observation, from each model's fit at one row."""
        data, models = self._data, np.arange(len(self.weights), dtype=np.int32)
        return self.mixture(
            (models, estimates, variances), 1 / data.n + observation, data.means[-1], data.norms[-1]
        )


def _gauss_rules(masses: Array, kept: Array, lost: Array) -> Array:
    """For each row of masses on the grid, a few (s, 1 − s, weight) with the same leading moments.

    The nodes are the eigenvalues of the Lanczos matrix (Golub and Welsch 1969).
    """
    used = masses.any(0)
    count = min(_GAUSS_NODES, max(int(used.sum()), 1))
    masses, kept, lost = masses[:, used] / masses.sum(1, keepdims=True), kept[used], lost[used]
    # Work in whichever of s and 1 − s is small, so that it keeps its digits.
    in_kept = (masses @ kept < 0.5)[:, None]
    values = np.where(in_kept, kept, lost)
    matrices = np.zeros((len(masses), count, count))
    vector, previous, link = np.sqrt(masses), np.zeros_like(masses), np.zeros((len(masses), 1))
    for step in range(count):
        product = values * vector
        matrices[:, step, step] = np.vecdot(product, vector)
        matrices[:, step, step - 1] += link[:, 0]
        product -= matrices[:, step, step, None] * vector + link * previous
        link = np.sqrt(np.vecdot(product, product))[:, None]
        previous, vector = vector, product / np.maximum(link, 1e-150)
    nodes, vectors = np.linalg.eigh(matrices)
    nodes = nodes.clip(1e-200, 1 - 1e-16)
    sides = np.where(in_kept, nodes, 1 - nodes), np.where(in_kept, 1 - nodes, nodes)
    return np.stack([*sides, np.maximum(vectors[:, 0] ** 2, 1e-100)], axis=-1)
