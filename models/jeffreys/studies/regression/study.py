"""Normal linear regression with Zellner's prior on the coefficients."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, Number, Rows, count, finite, plain, require
from jeffreys.core.study import Pieces, Study
from jeffreys.core.term_study import TermStudy
from jeffreys.data.labels import aligned
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.g_priors import GPrior, PriorOnG
from jeffreys.hypotheses.pieces import PointPrior
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.adaptive import Integral
from jeffreys.numerics.distributions import Component, PointMass
from jeffreys.numerics.least_squares import LeastSquares
from jeffreys.studies.regression.zellner import GLikelihood, LinearModel, null_log_marginal

if TYPE_CHECKING:
    import pymc as pm

    from jeffreys.studies.regression.running_fit import RunningFit

_MAX_SAMPLED = 2000  # Coefficients in a PyMC model, which holds a square matrix of them.


class Regression(TermStudy[LinearModel]):
    """A normal linear regression, with a flat prior on the intercept and on log σ.

    The predictors are centred, so the intercept is the mean response at their means.

    Parameters
    ----------
    formula
        Such as ``"y ~ a + log(b) + group + a:group"``, or ``"y ~ ."`` for all other columns. Names refer to
        the data's columns only. Text, boolean and categorical columns are factors, as is ``C(column)``.
    data
        A pandas or polars frame. Rows with a missing value in a column of the formula are left out.
    """

    batched: tuple[str, ...] = ("n",)
    tested = "g"
    n: Number
    _running: RunningFit | None = None

    def __init__(self, formula: str, data: Any) -> None:
        from jeffreys.data.design import Design

        self.design = design = Design(formula, data)
        self.n, self.dropped = float(design.n), design.dropped
        self._response = design.numeric_response()
        require(self.n >= 3, "a regression needs at least 3 complete rows", self.n)
        for term, columns in design.columns.items():
            if len(columns) > self.max_coefficients:
                raise ValueError(
                    f"{term} has {len(columns)} columns, too many for {design.n} rows; remove it if it "
                    "labels the rows, or convert it if it holds numbers as text"
                )
        self._matrix = design.matrix()
        self._rounding = np.array([*design.column_rounding(), design.rounding([design.response.name])])
        names = [*design.column_names, design.response.name]
        self._statistics = LeastSquares(self._matrix, self._response, names, self._rounding)

    @staticmethod
    def from_r2(r2: Number, n: Number, k: Number) -> Regression:
        """A regression known only by its summary. Arrays broadcast, and xarray keeps its labels.

        Parameters
        ----------
        r2
            The ordinary (unadjusted) R².
        n
            The number of observations.
        k
            The number of predictors, not counting the intercept.
        """
        return RegressionSummary(r2, n, k)

    def __str__(self) -> str:
        return f"Regression {self.design.formula}, n = {np.max(self.n):.0f}"

    @property
    def max_coefficients(self) -> int:
        return self.design.n - 2

    def least_squares(self) -> LeastSquares:
        return self._statistics

    def bind(self, hypothesis: Hypothesis) -> Pieces[LinearModel]:
        terms = self.resolve(hypothesis)
        if terms.order is not None:
            raise ValueError("a Regression has no order hypotheses: use Anova")
        columns, likelihood, error = self._fit(terms.names)
        assert terms.g_prior is not None
        g = terms.g_prior.piece(self.n) if terms.names else PointPrior(1.0)
        return [(0.0, LinearModel(columns, g, likelihood, error))]

    def _fit(self, terms: tuple[str, ...]) -> tuple[Rows | None, GLikelihood, Number]:
        columns = self.design.positions(terms)
        self._require_residual(len(columns))
        fit = self._statistics.fit(columns)
        explained: Number = fit.explained
        unexplained: Number = fit.unexplained
        if self._running is not None:
            explained, unexplained = self._running.sums(columns, self.n)
        total = explained + unexplained
        likelihood = GLikelihood(self.n, float(len(columns)), explained / total, unexplained / total)
        return columns, likelihood, fit.error

    def _require_residual(self, columns: int) -> None:
        if columns > self.max_coefficients:
            raise ValueError(
                f"a model of {columns} columns needs at least {columns + 2} rows, and there are "
                f"{self.design.n}: test fewer terms with Terms([...]), or use average"
            )

    @property
    def baseline(self) -> Number:
        log_norm: Number = math.log(self._statistics.norms[-1])
        if self._running is not None:
            log_norm += np.log(self._running.sums(np.arange(0), self.n)[1]) / 2
        return null_log_marginal(self.n, log_norm)

    def integrate(self, piece: LinearModel) -> Integral:
        return piece.log_bayes_factor()

    def build(self, pieces: Pieces[LinearModel]) -> pm.Model:
        from jeffreys.studies.regression.model import Units, build_model

        ((_, piece),) = pieces
        assert piece.columns is not None
        data, response = self._statistics, self._response[: int(self.n)]
        if self._running is not None:
            data = self._running.first_rows(len(response))
        fit = data.fit(piece.columns)
        to_coefficients = fit.inverse_root / data.norms[piece.columns, None]
        names = [data.names[column] for column in piece.columns]
        units = Units(data.means[-1], data.norms[-1], fit.projection, to_coefficients, names)
        return build_model(piece, units, response)

    def posterior(self, piece: LinearModel, parameter: str) -> Component | None:
        if parameter == "g":
            return self._g_posterior(piece)
        if parameter == "sigma" and parameter not in self.design.column_names:
            return None
        return self._coefficient_posterior(piece, self._column(parameter, ["g", "sigma"]))

    def _g_posterior(self, piece: LinearModel) -> Component:
        if piece.is_null:
            raise ValueError("the model with only an intercept has no g")
        return piece.g_posterior()

    def _coefficient_posterior(self, piece: LinearModel, column: int | None) -> Component:
        """Given g it is a t distribution (Liang and others 2008). None stands for the intercept."""
        from jeffreys.numerics.student_mixture import StudentMixture

        assert piece.columns is not None
        if column is not None and column not in piece.columns:
            return PointMass(0.0)
        data, df = self._statistics, self.n - 1
        fit = data.fit(piece.columns)
        log_g, weights = piece.g_nodes()
        g = np.exp(np.clip(log_g, -700, 700))
        sigma = data.norms[-1] * np.sqrt((fit.unexplained + fit.explained / (1 + g)) / df)
        if column is None:
            return StudentMixture(weights, np.full_like(g, data.means[-1]), sigma / math.sqrt(self.n), df)
        row = fit.inverse_root[np.searchsorted(piece.columns, column)] / data.norms[column]
        estimate, kept = row @ fit.projection * data.norms[-1], g / (1 + g)
        return StudentMixture(
            weights, kept * estimate, sigma * np.sqrt(kept) * np.hypot.reduce(np.abs(row)), df
        )

    def steps(self) -> tuple[Array, Study[Any]]:
        from jeffreys.studies.regression.running_fit import RunningFit

        self._require_residual(self._statistics.width)
        growing = copy.copy(self)
        growing._running = RunningFit(self._matrix, self._response, self._statistics, self._rounding)
        growing.n = np.arange(growing._running.first_size(), self.n + 1)
        growing._set_shape()
        return growing.n, growing

    def best_point(self) -> Hypothesis:
        """The empirical Bayes g, F − 1, which bounds the Bayes factor of every prior on g."""
        ((_, piece),) = self.bind(self.default_alternative())
        if piece.is_null or np.all(piece.likelihood.f_statistic <= 1):
            return self.default_null()
        return GPrior(plain(np.maximum(piece.likelihood.f_statistic - 1, 1e-30)))

    def expected_response(self, data: Any, intercept: Array, coefficients: Array) -> Array:
        centred = self.design.matrix(data) - self._statistics.means[:-1]
        return intercept[:, None] + coefficients @ centred.T

    def simulate_response(self, expected: Array, sigma: Array | None, rng: np.random.Generator) -> Array:
        assert sigma is not None
        return rng.normal(expected, sigma[:, None])


class RegressionSummary(Regression):
    """A regression known by R², n and k. Its response is taken to have a unit sum of squares."""

    batched = ("r2", "n", "k")

    def __init__(self, r2: Number, n: Number, k: Number) -> None:
        self.labels, (r2, n, k) = aligned(r2, n, k)
        self.r2, self.n, self.k = finite(r2, "r2"), count(n, "n", 3), count(k, "k", 1)
        self._set_shape()
        require(self.r2 >= 0, "r2 must be the unadjusted R², which is at least 0", self.r2)
        require(self.r2 < 1, "r2 must be below 1, as a perfect fit has no finite Bayes factor", self.r2)
        require(self.n >= self.k + 2, "n must be at least k + 2, to leave a residual", self.n)

    def __str__(self) -> str:
        return f"Regression with R² = {show(self.r2)}, n = {show(self.n)}, k = {show(self.k)}"

    def _lacks(
        self, verb: str, reason: str = "it needs the data, as in Regression(formula, data)"
    ) -> ValueError:
        return ValueError(f"a Regression given by its R² has no {verb}: {reason}")

    @property
    def terms(self) -> tuple[str, ...]:
        raise self._lacks("terms to choose among")

    def resolve(self, hypothesis: Hypothesis) -> Terms:
        if isinstance(hypothesis, PriorOnG):
            return Terms("all predictors", hypothesis)
        if not isinstance(hypothesis, Terms):
            return super().resolve(hypothesis)
        if hypothesis.names:
            raise self._lacks("terms to choose among")
        return Terms([], self.default_g_prior(), order=hypothesis.order)

    def _fit(self, terms: tuple[str, ...]) -> tuple[Rows | None, GLikelihood, Number]:
        if terms:
            return None, GLikelihood(self.n, self.k, self.r2, 1 - self.r2), 0.0
        return None, GLikelihood(self.n, 0.0, plain(np.zeros(self.shape)), 1.0), 0.0

    @property
    def baseline(self) -> Number:
        return null_log_marginal(self.n, 0.0)

    def build(self, pieces: Pieces[LinearModel]) -> pm.Model:
        from jeffreys.studies.regression.model import Units, build_model

        ((_, piece),) = pieces
        k = int(piece.likelihood.k)
        require(k <= _MAX_SAMPLED, f"k must be at most {_MAX_SAMPLED} for a PyMC model; use quadrature", k)
        # Only the length of the projection matters, so orthonormal predictors share it equally.
        projection = np.full(k, math.sqrt(self.r2 / self.k))
        units = Units(0.0, 1.0, projection, np.eye(k), [f"x{i + 1}" for i in range(k)])
        return build_model(piece, units, f"regression {self.r2!r} {self.n!r} {self.k!r}")

    def posterior(self, piece: LinearModel, parameter: str) -> Component:
        if parameter != "g":
            raise self._lacks(f"posterior of {parameter!r}")
        return self._g_posterior(piece)

    def steps(self) -> tuple[Array, Study[Any]]:
        raise self._lacks("sequential analysis")
