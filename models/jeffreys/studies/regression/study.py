"""Normal linear regression with Zellner's prior on the coefficients."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Number, positive, require
from jeffreys.core.study import Pieces, Steps
from jeffreys.core.term_study import TermStudy
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.pieces import PointPrior
from jeffreys.numerics.adaptive import Integral
from jeffreys.numerics.least_squares import LeastSquares
from jeffreys.studies.regression.summary import RegressionSummary
from jeffreys.studies.regression.zellner import (
    GLikelihood,
    LinearModel,
    LinearPosterior,
    Units,
    null_log_marginal,
)

if TYPE_CHECKING:
    import pymc as pm

    from jeffreys.core.effect_study import EffectStudy
    from jeffreys.data.contrasts import Contrast
    from jeffreys.studies.regression.running_fit import RunningFit


class Regression(TermStudy[LinearModel]):
    """A normal linear regression, with a flat prior on the intercept and on log σ.

    The predictors are centred, so the intercept is the mean response at their means.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ a + log(b) + group + a:group"``, or ``"y ~ ."`` for all other columns. Names refer to
        the data's columns only. Text, boolean and categorical columns are factors, as is ``C(column)``.
    data : DataFrame
        A pandas or polars frame. Rows with a missing value in a column of the formula are left out.
    weights : str, optional
        For weighted least squares, the column that each row's precision is proportional to, as in R's `lm`.
        They are not frequencies: n stays the number of rows. σ is the SD of a row of average weight.

    References
    ----------
    Zellner and Siow (1980); Liang and others (2008); Rouder and Morey (2012).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression("len ~ supp + dose", jf.datasets.tooth_growth())
    >>> print(f"{jf.bayes_factor(study, null=jf.Terms(['dose'])).bf10:.1f}")
    55.6
    """

    n: Number
    _running: RunningFit | None = None

    def __init__(self, formula: str, data: Any, *, weights: str | None = None) -> None:
        from jeffreys.data.design import Design

        require(weights is None or isinstance(weights, str), "weights names a column of the data")
        design = Design(formula, data, [] if weights is None else [weights])
        #: What the weights add to every log marginal likelihood.
        self._log_constant = 0.0
        if weights is not None:
            given = np.asarray(positive(design.data[weights].to_numpy(), f"each weight in {weights}"))
            design.centre(relative := given / given.mean())
            self._log_constant, self.caveat = float(np.log(relative).sum()) / 2, f", weighted by {weights}"
        super().__init__(
            design,
            {"weights": weights},
            method="regression",
            has_normal_errors=True,
            max_coefficients=design.n - 2,
            max_models=math.inf,
        )
        self.n = float(design.n)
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
        self._statistics = LeastSquares(self._matrix, self._response, names, self._rounding, design.weights)

    @staticmethod
    def from_r2(r2: ArrayLike, n: ArrayLike, k: ArrayLike) -> RegressionSummary:
        """A regression known only by its summary. Arrays broadcast, and xarray keeps its labels.

        Parameters
        ----------
        r2 : float or array
            The ordinary (unadjusted) R².
        n : int or array
            The number of observations.
        k : int or array
            The number of predictors, not counting the intercept.

        Returns
        -------
        Study
            It tests all the predictors against none.

        Examples
        --------
        >>> import jeffreys as jf
        >>> print(f"{jf.bayes_factor(jf.Regression.from_r2(0.2, 50, 3)).bf10:.2f}")
        3.06
        """
        return RegressionSummary(r2, n, k)

    def __str__(self) -> str:
        return f"Regression {self.design.formula}{self.caveat}, n = {np.max(self.n):.0f}"

    def weigh_models(self, fitter: Any) -> Any:
        from jeffreys.studies.regression.strategy import weigh_linear_models

        return weigh_linear_models(fitter, self._statistics)

    def bind(self, hypothesis: Hypothesis) -> Pieces[LinearModel]:
        terms = self.resolve(hypothesis)
        if terms.order is not None:
            raise ValueError("a Regression has no order hypotheses: use Anova")
        assert terms.g_prior is not None
        g = terms.g_prior.piece(self.n) if terms.names else PointPrior(1.0)
        columns = self.design.positions(terms.names)
        self._require_residual(len(columns))
        fit = self._statistics.fit(columns)
        explained: Number = fit.explained
        unexplained: Number = fit.unexplained
        if self._running is not None:
            explained, unexplained = self._running.sums(columns, np.asarray(self.n))
        total = explained + unexplained
        likelihood = GLikelihood(self.n, float(len(columns)), explained / total, unexplained / total)
        return [(0.0, LinearModel(terms.names, g, likelihood, fit.error))]

    def _require_residual(self, columns: int) -> None:
        if columns > self.max_coefficients:
            raise ValueError(
                f"a model of {columns} columns needs at least {columns + 2} rows, and there are "
                f"{self.design.n}: test fewer terms with Terms([...]), or use average"
            )

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        log_norm: Number = math.log(self._statistics.norms[-1])
        if self._running is not None:
            log_norm = log_norm + np.log(self._running.sums(np.arange(0), np.asarray(self.n))[1]) / 2
        return null_log_marginal(self.n, log_norm) + self._log_constant

    def integrate(self, piece: LinearModel) -> Integral:
        return piece.log_bayes_factor()

    def build(self, pieces: Pieces[LinearModel]) -> pm.Model:
        from jeffreys.studies.regression.model import build_model

        ((_, piece),) = pieces
        data, response = self._statistics, self._response[: int(self.n)]
        if self._running is not None:
            data = self._running.first_rows(len(response))
        return build_model(piece, self._units(piece, data), response, self._log_constant)

    def _units(self, piece: LinearModel, data: LeastSquares) -> Units:
        columns = self.design.positions(piece.terms)
        fit, names = data.fit(columns), [data.names[column] for column in columns]
        return Units(
            data.means[-1],
            data.norms[-1],
            fit.projection,
            fit.inverse_root / data.norms[columns, None],
            names,
        )

    def joint_posterior(self, piece: LinearModel, size: int = 0) -> LinearPosterior:
        return LinearPosterior(piece, self._units(piece, self._statistics))

    def steps(self, sizes: Array | None) -> Steps:
        from jeffreys.studies.regression.running_fit import RunningFit

        self._require_residual(self._statistics.width)
        if self.design.weights is not None:
            yield from super().steps(sizes)
            return
        growing = copy.copy(self)
        growing._running = RunningFit(self._matrix, self._response, self._statistics, self._rounding)
        growing.n = np.arange(growing._running.first_size(), self.design.n + 1.0)
        growing.batched = ("n",)
        growing._set_shape()
        yield growing.n, lambda: growing

    def effect_study(self, contrast: Contrast) -> EffectStudy:
        from jeffreys.studies.regression.effect import fit_contrast, linear_effect

        data = self._statistics
        self._require_residual(data.width)
        if contrast.design is not self.design:
            matrix, weights = contrast.matrix(self.design), self.design.weights
            data = LeastSquares(matrix, self._response, data.names, self._rounding, weights)
        root = data.root * np.append(np.ones(data.width), data.norms[-1])
        fit = fit_contrast(root, data.n, contrast, contrast.row / data.norms[:-1])
        log_constant = fit.log_constant + self._log_constant - float(np.log(data.norms[:-1]).sum())
        return linear_effect(self, contrast, fit._replace(log_constant=log_constant))

    def best_point(self) -> Hypothesis:
        return self.bind(self.g_prior)[0][1].best_point()

    def response(self, data: Any, draws: Mapping[str, Array], *, as_observed: bool = False) -> Any:
        from scipy.stats import norm

        centred = self.design.matrix(data) - self._statistics.means[:-1]
        return norm(draws["intercept"][:, None] + draws["coefficients"] @ centred.T, draws["sigma"][:, None])
