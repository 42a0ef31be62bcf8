"""A space of normal linear models, as the enumeration, the search and their posteriors all see it."""

from __future__ import annotations

import numpy as np

from jeffreys.arrays import Array
from jeffreys.averaging.fits import Fitter
from jeffreys.averaging.space import Included
from jeffreys.comparison.evidences import evidence
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.least_squares import LeastSquares
from jeffreys.studies.regression.g_table import make_grid


class LinearProblem:
    def __init__(self, fitter: Fitter, data: LeastSquares) -> None:
        self.study, self.data, self.space, self.g_prior = fitter.study, data, fitter.space, fitter.g_prior
        self.most_columns = self.space.spare + int((self.space.owners < 0).sum())
        self.grid = make_grid(self.g_prior, data.n, self.most_columns)
        #: Whether there are too many columns for the rank of every model to have been checked already.
        self.is_wide = data.width > data.n - 2

    def log_bayes_factors(self, models: Included, log_weights: Array) -> Array:
        """Against the smallest model, from log prior × Bayes factor against the intercept."""
        sizes = models.sum(1)
        smallest = evidence(self.study, Terms(self.space.always, self.g_prior)).log_ratio
        return np.where(sizes > 0, log_weights - self.space.log_prior[sizes] - smallest, 0.0)

    def marginal_statistics(self) -> tuple[Array, Array]:
        """Each column's variance inflation, and its |t| up to a factor, in the full model if there is one."""
        if self.is_wide:
            correlations = np.abs(self.data.root.T @ self.data.root)
            closest = (correlations - np.eye(len(correlations)))[:-1, :-1].max(1)
            return 1 / np.maximum(1 - closest**2, 1e-16), correlations[:-1, -1]
        fit = self.data.fit(np.arange(self.data.width))
        inflation = (fit.inverse_root**2).sum(1)
        return inflation, np.abs(fit.inverse_root @ fit.projection) / np.sqrt(inflation)

    def refusal(self, model: Included) -> ValueError:
        """The error that names what is collinear in this model."""
        try:
            self.data.fit(np.flatnonzero(self.space.over_coefficients(model[None])))
        except ValueError as error:
            return error
        names = ", ".join(self.space.names(model))
        return ValueError(f"the columns of {names} are collinear or fit perfectly: remove one of these terms")
