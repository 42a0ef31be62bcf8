"""The algebra of normal estimates, given the variances within and between clusters."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from jeffreys.arrays import Array
from jeffreys.studies.meta.data import Estimates


class NormalModel:
    """y = μ + b z + X β + the clusters' effects + the studies' own + sampling error, with standard normal β.

    Variances are arrays with a number for each node. `between` is None where there are no clusters.
    """

    def __init__(self, data: Estimates, moderators: Array, slope_column: Array) -> None:
        self._data, self._moderators, self._width = data, moderators, moderators.shape[1]
        values, errors, _ = data.effects
        self._variances, self._slope_column = errors**2, slope_column
        self._columns = np.column_stack([moderators, values - data.centre, np.ones(len(data)), slope_column])
        self._products = (self._columns[:, :, None] * self._columns[:, None]).reshape(len(data), -1)

    @cached_property
    def _members(self) -> Any:
        """The sparse matrix (study, cluster) that sums over clusters."""
        from scipy.sparse import csc_array

        size = len(self._data)
        return csc_array((np.ones(size), (np.arange(size), np.asarray(self._data.cluster))))

    @cached_property
    def _cluster_columns(self) -> Any:
        from scipy.sparse import hstack

        return hstack([self._members.multiply(column[:, None]) for column in self._columns.T], format="csc")

    def quadratic(self, within: Array, between: Array | None = None) -> tuple[Array, Array]:
        """With β integrated out, the log likelihood is c − v′Gv / 2 at v = (1, centre − μ, −b). Gives c and G."""
        size, p = self._columns.shape[1], self._width
        weights = 1 / (self._variances + within[:, None])
        constant = (np.log(weights).sum(1) - len(self._data) * math.log(math.tau)) / 2
        gram = (weights @ self._products).reshape(-1, size, size)
        if between is not None:
            sums = (weights @ self._cluster_columns).reshape(len(gram), size, -1)
            growth = between[:, None] * sums[:, p + 1]
            gram -= (sums * (between[:, None] / (1 + growth))[:, None]) @ sums.mT
            constant -= np.log1p(growth).sum(1) / 2
        for _ in range(p):  # Gaussian elimination, which unlike a solver lets a wild node be NaN.
            pivot = gram[:, 0, 0] + 1
            gram = gram[:, 1:, 1:] - gram[:, 1:, :1] * (gram[:, :1, 1:] / pivot[:, None, None])
            constant -= np.log(pivot) / 2
        return constant, gram

    def conditional(
        self, means: Array, slopes: Array, within: Array, between: Array | None
    ) -> tuple[Array, Array, Array, Array]:
        """The posterior mean and covariance of β, and the mean and variance of each study's true effect.

        `means` (node, study) holds what is given of the true effects' means.
        """
        variances, moderators = self._variances, self._moderators
        adjusted = self._data.effects.values - slopes[:, None] * self._slope_column
        weights = 1 / (variances + within[:, None])
        columns = np.broadcast_to(moderators.T, (len(weights), *moderators.T.shape))
        solved = weights[:, None] * np.concatenate([columns, (adjusted - means)[:, None]], 1)
        # This form of 1 − s² / (s² + τ²) is exactly 0 where τ is.
        spread = variances * weights * within[:, None]
        if between is not None:
            cluster = self._data.cluster
            shrunk = (between[:, None] / (1 + between[:, None] * (weights @ self._members)))[:, cluster]
            sums = (solved.reshape(-1, len(variances)) @ self._members)[:, cluster].reshape(solved.shape)
            solved -= (weights * shrunk)[:, None] * sums
            spread += (variances * weights) ** 2 * shrunk
        products = solved @ moderators
        covariance = np.linalg.inv(products[:, :-1] + np.eye(self._width))
        coefficients = np.matvec(covariance, products[:, -1])
        effects = adjusted - variances * (solved[:, -1] - np.vecmat(coefficients, solved[:, :-1]))
        pulls = variances * solved[:, :-1]
        return coefficients, covariance, effects, spread + (pulls * (covariance @ pulls)).sum(1)
