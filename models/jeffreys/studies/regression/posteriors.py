"""Averaged posteriors and predictions of normal linear models, from a weighted set of those models."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.outcome import Posteriors
from jeffreys.averaging.space import Included
from jeffreys.numerics.distributions import Component
from jeffreys.progress import track
from jeffreys.studies.regression.kernels import g_weights, solve
from jeffreys.studies.regression.mixing import LinearFits, WeightedFits
from jeffreys.studies.regression.problem import LinearProblem
from jeffreys.studies.regression.reservoirs import filling_step, thin

_MAX_NUMBERS = 2**23  # In the arrays that hold something for each model and coefficient.
_LIGHTEST = 1e-11


class LinearPosteriors(Posteriors):
    """Given a model and g, a coefficient or a prediction has a t distribution. These are their mixtures.

    Parameters
    ----------
    models, weights
        Models that stand for the posterior: all of them, or a sample.
    exact
        Where the enumeration has them: the standardised coefficients' mean and covariance, and E[1 − sR²].
    """

    def __init__(
        self,
        problem: LinearProblem,
        models: Included,
        weights: Array,
        exact: tuple[Array, Array, float] | None,
    ) -> None:
        self.study, self._problem, self._data, self._exact = problem.study, problem, problem.data, exact
        self._units = self._data.norms[-1] / self._data.norms[:-1]
        self._all_models, self._all_weights = models[weights > _LIGHTEST], weights[weights > _LIGHTEST]
        if exact is not None:
            (means, covariance, residual), data = exact, self._data
            self._noise_variance = float(data.norms[-1] ** 2 * residual / max(data.n - 3, 1))
            variances = np.append(self._noise_variance / data.n, covariance.diagonal() * self._units**2)
            # With three rows every posterior is a t with two degrees of freedom, which has no variance.
            unbounded = 0.0 if data.n > 3 else np.inf
            self.moments = np.append(data.means[-1], means * self._units), variances + unbounded

    @cached_property
    def _order(self) -> Rows:
        """The surest columns first, so that sorted models share long beginnings."""
        some = slice(None, None, len(self._all_models) // 1024 + 1)
        present = self._all_weights[some] @ self._problem.space.over_coefficients(self._all_models[some])
        return np.argsort(-present, kind="stable")

    def _fit(self, models: Included, *, whole: bool = False) -> LinearFits:
        """`whole` also keeps each model's R⁻¹ and R β̂."""
        columns = np.ascontiguousarray(self._data.root.T[np.append(self._order, -1)])
        count, most = (len(models), int(models.sum(1).max())) if whole else (0, 0)
        inverses, projections = np.zeros((count, most, most)), np.zeros((count, most))
        starts = np.append(0, np.cumsum(models.sum(0)))
        return LinearFits(
            models, starts, *solve(columns, models, starts, inverses, projections), inverses, projections
        )

    def _over_columns(self, models: Included) -> Included:
        return self._problem.space.over_coefficients(models).take(self._order, axis=1)

    def _mixing(self, most_models: int, *, whole: bool = False) -> WeightedFits:
        models, weights = self._all_models, self._all_weights
        if len(models) > most_models:
            least = filling_step(weights, most_models)
            chosen = thin(weights, least, 0.5)
            models, weights = models[chosen], np.maximum(weights[chosen], least)
        models = self._over_columns(models)
        ranks = np.lexsort([np.zeros(len(models), np.uint8), *np.packbits(models, axis=1).T[::-1]])
        return WeightedFits(self._problem, self._fit(models[ranks], whole=whole), weights[ranks])

    @cached_property
    def _most_columns(self) -> int:
        space = self._problem.space
        return max(int(space.over_coefficients(self._all_models).sum(1).max()), 1)

    @cached_property
    def _for_coefficients(self) -> WeightedFits:
        return self._mixing(_MAX_NUMBERS // self._most_columns)

    def conditional(self, position: int) -> list[tuple[float, Component]]:
        mixing = self._for_coefficients
        if position == 0:
            nothing = np.zeros(len(mixing.weights))
            return [(1.0, mixing.response(nothing, nothing, observation=False))]
        fits, place = mixing.fits, int(np.argmax(self._order == position - 1))
        own = slice(*fits.starts[place : place + 2])
        if own.start == own.stop:
            # Its term is too improbable to have been sampled, so the best model with it stands in.
            space = self._problem.space
            model = self._all_models[[np.argmax(self._all_weights)]]
            term = space.owners[position - 1]
            model[0, [term, *space.needs[term]]] = True
            if model[0] @ space.widths > space.spare:
                model[0] = np.isin(np.arange(model.shape[1]), [term, *space.needs[term]])
            return LinearPosteriors(self._problem, model, np.ones(1), None).conditional(position)
        entries = fits.owners[own], fits.estimates[own], fits.variances[own]
        return [(1.0, mixing.mixture(entries, 0.0, 0.0, self._units[position - 1]))]

    def draws(self, size: int, rng: np.random.Generator) -> tuple[Included, dict[str, Array]]:
        chosen = rng.choice(len(self._all_models), size, p=self._all_weights / self._all_weights.sum())
        step = max(min(_MAX_NUMBERS // self._most_columns**2, 256), 1)
        # Draws from one model are made together, as they share its posterior of g.
        order = np.argsort(chosen)
        parts = [
            self._draws(self._all_models[chosen[order[i : i + step]]], rng) for i in range(0, size, step)
        ]
        draws = {name: np.concatenate([part[name] for part in parts])[order.argsort()] for name in parts[0]}
        return self._all_models[chosen], draws

    def _draws(self, models: Included, rng: np.random.Generator) -> dict[str, Array]:
        data, grid, size = self._data, self._problem.grid, len(models)
        fits = self._fit(self._over_columns(models), whole=True)
        (k, z), is_new = fits.k_and_z(data.n), np.append(True, (models[1:] != models[:-1]).any(1))
        reached = np.cumsum(g_weights(grid, k[is_new], z[is_new]), axis=1)
        levels = np.split(rng.random(size), np.flatnonzero(is_new)[1:])
        nodes = np.concatenate(
            [row.searchsorted(u * row[-1]) for row, u in zip(reached, levels, strict=True)]
        )
        kept, lost = grid.kept[nodes, None], grid.lost[nodes]
        sigma = np.sqrt((fits.unexplained + (1 - fits.unexplained) * lost) / rng.chisquare(data.n - 1, size))
        fitted = kept * fits.projections + np.sqrt(kept) * sigma[:, None] * rng.normal(
            size=fits.projections.shape
        )
        coefficients = np.zeros(fits.models.shape)
        coefficients[fits.models] = (fits.inverses @ fitted[..., None])[fits.filled, 0]
        sigma *= data.norms[-1]
        return {
            "intercept": rng.normal(data.means[-1], sigma / np.sqrt(data.n)),
            "coefficients": coefficients[:, np.argsort(self._order)] * self._units,
            "sigma": sigma,
        }

    @cached_property
    def _for_predictions(self) -> WeightedFits:
        return self._mixing(max(min(_MAX_NUMBERS // self._most_columns**2, 2**15), 256), whole=True)

    def predict(self, data: Any, tail: float, observation: bool, progressbar: bool | None) -> Array:
        centred = self._problem.study.design.matrix(data) - self._data.means[:-1]
        rows, mixing = centred / self._data.norms[:-1], self._for_predictions
        fits = mixing.fits
        columns = np.zeros(fits.projections.shape, dtype=np.intp)
        columns[fits.filled] = self._order[np.nonzero(fits.models)[1]]
        results = np.empty((len(rows), 4))
        for index in track(range(len(rows)), "Predicting", len(rows), progressbar):
            along = (rows[index][columns][:, None] @ fits.inverses)[:, 0]
            estimates, variances = np.vecdot(along, fits.projections), np.vecdot(along, along)
            mixture = mixing.response(estimates, variances, observation=observation)
            results[index] = *mixture.moments(), *mixture.quantile(np.array([tail, 1 - tail]))
        if self._exact is not None:
            means, covariance, _ = self._exact
            rows *= self._data.norms[-1]
            results[:, 0] = self._data.means[-1] + rows @ means
            variances = np.vecdot(rows @ covariance, rows) + self._noise_variance * (
                1 / self._data.n + observation
            )
            # Nearly collinear columns cancel in that sum, and then the mixture's variance is the better one.
            accurate = np.vecdot(np.abs(rows) @ np.abs(covariance), np.abs(rows)) < 1e8 * variances
            results[:, 1] = np.where(accurate & (self._data.n > 3), variances, results[:, 1])
        results[:, 1] **= 0.5
        return results
