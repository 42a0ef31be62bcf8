"""A regression known only by R², n and k."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Number, count, finite, plain, require
from jeffreys.core.study import Pieces, Study
from jeffreys.core.term_study import not_terms
from jeffreys.data.labels import aligned
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show, worded
from jeffreys.hypotheses.g_priors import G, PriorOnG, ZellnerSiow
from jeffreys.hypotheses.pieces import PointPrior
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.adaptive import Integral
from jeffreys.numerics.distributions import Component
from jeffreys.studies.regression.zellner import GLikelihood, LinearModel, Units, null_log_marginal

if TYPE_CHECKING:
    import pymc as pm

_MAX_SAMPLED = 2000  # Coefficients in a PyMC model, which holds a square matrix of them.
_ALL = "all predictors"


class RegressionSummary(Study[LinearModel]):
    """What `Regression.from_r2` gives. Its response is taken to have a unit sum of squares."""

    batched: tuple[str, ...] = ("r2", "n", "k")
    defaults = ZellnerSiow(), Terms([])

    def __init__(self, r2: ArrayLike, n: ArrayLike, k: ArrayLike) -> None:
        self.labels, (r2, n, k) = aligned(r2, n, k)
        self.r2, self.n, self.k = finite(r2, "r2"), count(n, "n", 3), count(k, "k", 1)
        self.parameters = {"g": G}
        self._set_shape()
        require(self.r2 >= 0, "r2 must be the unadjusted R², which is at least 0", self.r2)
        require(self.r2 < 1, "r2 must be below 1, as a perfect fit has no finite Bayes factor", self.r2)
        require(self.n >= self.k + 2, "n must be at least k + 2, to leave a residual", self.n)

    def __str__(self) -> str:
        return f"Regression with R² = {show(self.r2)}, n = {show(self.n)}, k = {show(self.k)}"

    def _lacks(self, verb: str, reason: str = "") -> ValueError:
        return ValueError(
            f"a Regression given by its R² has no {verb}: it needs the data, as in Regression(formula, data)"
        )

    def effect(self, contrast: str, *, standardised: bool = True) -> NoReturn:
        raise self._lacks("slopes or contrasts")

    def describe(self, hypothesis: Hypothesis) -> str:
        return str(Terms(_ALL, hypothesis) if isinstance(hypothesis, PriorOnG) else hypothesis)

    def in_words(self, hypothesis: Hypothesis) -> str:
        if isinstance(hypothesis, PriorOnG):
            return f"the model had all the predictors, with {worded(hypothesis)} on the coefficients"
        return "the model had only an intercept"

    def bind(self, hypothesis: Hypothesis) -> Pieces[LinearModel]:
        if isinstance(hypothesis, PriorOnG):
            fit = GLikelihood(self.n, self.k, self.r2, 1 - self.r2)
            return [(0.0, LinearModel((_ALL,), hypothesis.piece(self.n), fit, 0.0))]
        if not isinstance(hypothesis, Terms):
            raise not_terms(hypothesis, "Regression")
        if hypothesis.names or hypothesis.order is not None:
            raise self._lacks("terms to choose among")
        fit = GLikelihood(self.n, 0.0, plain(np.zeros(self.shape)), 1.0)
        return [(0.0, LinearModel((), PointPrior(1.0), fit, 0.0))]

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        return null_log_marginal(self.n, 0.0)

    def integrate(self, piece: LinearModel) -> Integral:
        return piece.log_bayes_factor()

    def build(self, pieces: Pieces[LinearModel]) -> pm.Model:
        from jeffreys.studies.regression.model import build_model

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
        return piece.g_posterior()

    def best_point(self) -> Hypothesis:
        return self.bind(ZellnerSiow())[0][1].best_point()
