"""Averaged posteriors and predictions of normal linear models, from a weighted set of those models."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.g_table import LEAST_UNEXPLAINED, make_grid
from jeffreys.averaging.linear import LinearProblem
from jeffreys.averaging.linear_kernels import g_weights, pooled_components, solve
from jeffreys.averaging.reservoirs import thin
from jeffreys.averaging.space import Included
from jeffreys.progress import track
from jeffreys.quadrature.distributions import Component
from jeffreys.studies.student_mixture import StudentMixture

_MAX_NUMBERS = 2**23  # In the arrays that hold something for each model and coefficient.
_LIGHTEST = 1e-11
# The heaviest models keep every node of their integral over g. The rest share a Gauss rule with their like.
_HEAVY, _HEAVY_WEIGHT, _GAUSS_NODES, _LOG_Z_STEP = 128, 2e-3, 4, 0.05


class _Fits(NamedTuple):
    #: (model, column), with the columns in the order of `LinearPosteriors._order`.
    models: Included
    unexplained: Array
    estimates: Array
    variances: Array
    inverses: Array
    projections: Array


class LinearPosteriors:
    """Given a model and g, a coefficient or a prediction has a t distribution. These are their mixtures.

    Parameters
    ----------
    models, weights
        Models that stand for the posterior: all of them, or a sample.
    exact
        Where the enumeration has them: the standardised coefficients' means and variances, and E[1 − sR²].
    """

    def __init__(
        self,
        problem: LinearProblem,
        models: Included,
        weights: Array,
        exact: tuple[Array, Array, float] | None,
    ) -> None:
        self._problem, self._data, self._exact = problem, problem.data, exact
        self._units = self._data.norms[-1] / self._data.norms[:-1]
        self._all_models, self._all_weights = models[weights > _LIGHTEST], weights[weights > _LIGHTEST]

    @cached_property
    def _order(self) -> Rows:
        """The surest columns first, so that sorted models share long beginnings."""
        some = slice(None, None, len(self._all_models) // 1024 + 1)
        present = self._all_weights[some] @ self._problem.space.over_coefficients(self._all_models[some])
        return np.argsort(-present, kind="stable")

    def _fit(self, models: Included, *, whole: bool = False) -> _Fits:
        """`whole` also keeps each model's R⁻¹ and R β̂."""
        columns = np.ascontiguousarray(self._data.root.T[np.append(self._order, -1)])
        count, most = (len(models), int(models.sum(1).max())) if whole else (0, 0)
        inverses, projections = np.zeros((count, most, most)), np.zeros((count, most))
        return _Fits(models, *solve(columns, models, inverses, projections), inverses, projections)

    def _over_columns(self, models: Included) -> Included:
        return self._problem.space.over_coefficients(models).take(self._order, axis=1)

    def _mixing(self, most_models: int, *, whole: bool = False) -> _Mixing:
        models, weights = self._all_models, self._all_weights
        if len(models) > most_models:
            least = weights.sum() / most_models
            chosen = thin(weights / least, 0.5)
            models, weights = models[chosen], np.maximum(weights[chosen], least)
        models = self._over_columns(models)
        ranks = np.lexsort([np.zeros(len(models), np.uint8), *np.packbits(models, axis=1).T[::-1]])
        return _Mixing(self._problem, self._fit(models[ranks], whole=whole), weights[ranks])

    @cached_property
    def _most_columns(self) -> int:
        space = self._problem.space
        return max(int(space.over_coefficients(self._all_models).sum(1).max()), 1)

    @cached_property
    def _coefficients(self) -> tuple[_Mixing, Rows, list[Rows]]:
        """The models, the model of each of their estimates, and which estimates belong to each column."""
        mixing = self._mixing(_MAX_NUMBERS // self._most_columns)
        owners, columns = np.nonzero(mixing.fits.models)
        ends = np.cumsum(np.bincount(columns, minlength=self._data.width))
        entries = np.split(np.argsort(columns.astype(np.int16), kind="stable"), ends[:-1])
        return mixing, np.ascontiguousarray(owners), [entries[place] for place in np.argsort(self._order)]

    def slab(self, position: int) -> list[tuple[float, Component]]:
        mixing, owners, entries = self._coefficients
        if position == 0:
            nothing = np.zeros(len(mixing.weights))
            return [(1.0, mixing.response(nothing, nothing, observation=False))]
        own = entries[position - 1]
        if not own.size:
            # Its term is too improbable to have been sampled, so the best model with it stands in.
            space = self._problem.space
            model = self._all_models[[np.argmax(self._all_weights)]]
            term = space.owners[position - 1]
            model[0, [term, *space.needs[term]]] = True
            if model[0] @ space.widths > space.spare:
                model[0] = np.isin(np.arange(model.shape[1]), [term, *space.needs[term]])
            return LinearPosteriors(self._problem, model, np.ones(1), None).slab(position)
        fits, unit = mixing.fits, self._units[position - 1]
        return [(1.0, mixing.mixture(owners[own], fits.estimates[own], fits.variances[own], 0.0, 0.0, unit))]

    def moments(self) -> tuple[Array, Array] | None:
        if self._exact is None:
            return None
        n = self._data.n
        means, variances, residual = self._exact
        intercept_variance = self._data.norms[-1] ** 2 * residual / n / max(n - 3, 1)
        variances = np.append(intercept_variance, variances * self._units**2)
        return np.append(
            self._data.means[-1], means * self._units
        ), variances if n > 3 else variances + np.inf

    def draws(self, size: int, rng: np.random.Generator) -> tuple[Included, dict[str, Array]]:
        chosen = rng.choice(len(self._all_models), size, p=self._all_weights / self._all_weights.sum())
        step = max(min(_MAX_NUMBERS // self._most_columns**2, 256), 1)
        parts = [self._draws(self._all_models[chosen[i : i + step]], rng) for i in range(0, size, step)]
        draws = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return self._all_models[chosen], draws

    def _draws(self, models: Included, rng: np.random.Generator) -> dict[str, Array]:
        data, problem, size = self._data, self._problem, len(models)
        fits = self._fit(self._over_columns(models), whole=True)
        # A grid so fine that a node's spacing is a small part of the posterior SD of log g.
        grid = make_grid(problem.g_prior, data.n, problem.most_columns, refinement=8)
        reached = np.cumsum(g_weights(grid, *_k_and_z(fits, data.n)), axis=1)
        nodes = (reached < rng.random((size, 1)) * reached[:, -1:]).sum(1)
        kept, lost = grid.kept[nodes, None], grid.lost[nodes]
        sigma = np.sqrt((fits.unexplained + (1 - fits.unexplained) * lost) / rng.chisquare(data.n - 1, size))
        fitted = kept * fits.projections + np.sqrt(kept) * sigma[:, None] * rng.normal(
            size=fits.projections.shape
        )
        coefficients = np.zeros(fits.models.shape)
        coefficients[fits.models] = (fits.inverses @ fitted[..., None])[_filled(fits), 0]
        sigma *= data.norms[-1]
        return {
            "intercept": rng.normal(data.means[-1], sigma / np.sqrt(data.n)),
            "coefficients": coefficients[:, np.argsort(self._order)] * self._units,
            "sigma": sigma,
        }

    @cached_property
    def _for_predictions(self) -> _Mixing:
        return self._mixing(max(min(_MAX_NUMBERS // self._most_columns**2, 2**15), 256), whole=True)

    def predict(self, data: Any, tail: float, observation: bool, progressbar: bool | None) -> Array:
        centred = self._problem.study.design.matrix(data) - self._data.means[:-1]
        rows = (centred / self._data.norms[:-1])[:, self._order]
        mixing = self._for_predictions
        fits = mixing.fits
        columns = np.zeros(fits.projections.shape, dtype=np.intp)
        columns[_filled(fits)] = np.nonzero(fits.models)[1]
        results = np.empty((len(rows), 4))
        for index in track(range(len(rows)), "Predicting", len(rows), progressbar):
            along = (rows[index][columns][:, None] @ fits.inverses)[:, 0]
            estimates, variances = np.vecdot(along, fits.projections), np.vecdot(along, along)
            mixture = mixing.response(estimates, variances, observation=observation)
            results[index] = *mixture.moments(), *mixture.quantile(np.array([tail, 1 - tail]))
        if exact := self.moments():
            results[:, 0] = exact[0][0] + centred @ exact[0][1:]
        results[:, 1] **= 0.5
        return results


def _filled(fits: _Fits) -> Included:
    """Which entries of the padded (model, slot) arrays hold a column."""
    filled: Included = np.arange(fits.projections.shape[1]) < fits.models.sum(1)[:, None]
    return filled


def _k_and_z(fits: _Fits, n: int) -> tuple[Rows, Array]:
    return fits.models.sum(1), n * (1 - fits.unexplained) / np.maximum(fits.unexplained, LEAST_UNEXPLAINED)


class _Mixing:
    """Fitted models with their weights, and for each a rule that integrates over g."""

    def __init__(self, problem: LinearProblem, fits: _Fits, weights: Array) -> None:
        self.fits, self.weights, self._data = fits, weights / weights.sum(), problem.data
        grid, (k, z) = problem.grid, _k_and_z(fits, problem.data.n)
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

    def mixture(
        self, models: Rows, estimates: Array, variances: Array, extra: float, origin: float, unit: float
    ) -> StudentMixture:
        df = self._data.n - 1
        weights, locations, squares = pooled_components(
            models,
            estimates,
            variances / df,
            extra / df,
            self.weights,
            self.fits.unexplained,
            self._spans,
            self._nodes,
        )
        held = weights > 1e-10 * weights.sum()
        return StudentMixture(
            weights[held], origin + unit * locations[held], unit * np.sqrt(squares[held]), df
        )

    def response(self, estimates: Array, variances: Array, *, observation: bool) -> StudentMixture:
        """The posterior of the mean response, or of a new observation, from each model's fit at one row."""
        data, models = self._data, np.arange(len(self.weights))
        return self.mixture(
            models, estimates, variances, 1 / data.n + observation, data.means[-1], data.norms[-1]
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
