"""Logistic and Poisson regression with the g-prior of Sabanés Bové and Held (2011)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Batched, Rows, magnitude, plain
from jeffreys.core.study import Pieces
from jeffreys.core.term_study import TermStudy
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.g_priors import GDensity, GPrior, PriorOnG
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.adaptive import ROUNDING, Integral, edges_around, integrate
from jeffreys.numerics.distributions import Component, PointMass
from jeffreys.progress import track
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.dispersion import overdispersion
from jeffreys.studies.glm.integral import importance_sample
from jeffreys.studies.glm.laplace import expand
from jeffreys.studies.glm.likelihood import Successes, find_modes
from jeffreys.studies.glm.offset import require_right_scale
from jeffreys.studies.glm.posteriors import WeightedPosterior
from jeffreys.studies.glm.separation import is_separated, separation_error

if TYPE_CHECKING:
    import pymc as pm

    from jeffreys.core.effect_study import EffectStudy
    from jeffreys.data.contrasts import Contrast

_POSTERIOR_POINTS = 2**15
_SCREENED_AT_ONCE = 2**19  # Numbers in the bases of one batch of models.


class Model(Batched):
    """A hypothesis bound to a GLM: its terms, their columns and the prior on g."""

    batched = ("g",)

    def __init__(self, terms: tuple[str, ...], columns: Rows, g: PointPrior | DensityPrior) -> None:
        self.terms, self.columns, self.g = terms, columns, g
        self._set_shape()


class GLM(TermStudy[Model]):
    """A logistic or Poisson regression, with a flat prior on the intercept.

    On centred predictors the coefficients have the prior N(0, g c (XᵀX)⁻¹), with c = 4 for logistic and 1
    for Poisson regression. The intercept is the linear predictor at the predictors' means, less any offset.

    Parameters
    ----------
    formula, data
        As for `Regression`.
    family : {"binomial", "poisson"}
        "logistic" and "bernoulli" also mean "binomial". Its response is 0 or 1, boolean, or two labels, of
        which the later (in category order, or else sorted) is the success.
    trials : str, int or array, optional
        The trials of each row, if a binomial response counts successes. The Bayes factors are those of one
        row for each trial.
    exposure : str, float or array, optional
        The time, area or population behind each Poisson count. Its log is the offset.
    offset : str, float or array, optional
        Added to the linear predictor as it stands: a column's name, or an expression like ``"log(years)"``.
    allow_overdispersion : bool
        Counts that vary decisively more than the family allows are refused, as they overstate the evidence
        for every term. True fits them anyway, and the printed study says so.

    References
    ----------
    Sabanés Bové and Held (2011).

    Examples
    --------
    >>> import jeffreys as jf
    >>> import pandas as pd
    >>> doses = pd.DataFrame({"dose": [0, 1, 2, 3], "cured": [2, 5, 9, 12], "patients": 20})
    >>> study = jf.GLM("cured ~ dose", doses, family="binomial", trials="patients")
    >>> print(f"{jf.bayes_factor(study).log_bf10:.1f}")
    4.7
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        family: str,
        trials: Any = None,
        exposure: Any = None,
        offset: Any = None,
        allow_overdispersion: bool = False,
    ) -> None:
        self._data = Observations(formula, data, family, trials, offset, exposure)
        require_right_scale(self._data)
        self._overdispersion = overdispersion(self._data)
        if self._overdispersion and not allow_overdispersion:
            raise ValueError(
                f"the counts are overdispersed: with every term fitted, their variance is {self._overdispersion:.3g} "
                f"times what the {family} family allows, which overstates the evidence for every term. Add any "
                "missing predictor or exposure, analyse a transformed response by linear regression, or insist "
                "with allow_overdispersion=True"
            )
        named, columns = self._data.options()
        options = {"family": self._data.outcomes.family, "allow_overdispersion": True, **named}
        super().__init__(self._data.design, options, columns)
        self._outcomes, self.n = self._data.outcomes, self._data.outcomes.n

    def __str__(self) -> str:
        data = self._data
        details = [f"{self._outcomes.name} regression {self.design.formula}"]
        if data.success is not None:
            details.append(f"for {self.design.response.name} = {data.success}")
        for name in ("exposure", "offset"):
            if (given := data.extras[name]) is not None:
                details.append(f"with {name} {given.text}" if hasattr(given, "text") else f"with an {name}")
        if self._overdispersion:
            details.append(f"ignoring overdispersion by a factor of {self._overdispersion:.3g}")
        trials = "" if data.extras["trials"] is None else f" trials in {self.design.n} rows"
        return f"{', '.join(details)}, n = {self.n:.0f}{trials}"

    def bind(self, hypothesis: Hypothesis) -> Pieces[Model]:
        terms = self.resolve(hypothesis)
        if terms.order is not None:
            raise ValueError("a GLM has no order hypotheses: use Anova")
        assert terms.g_prior is not None
        g = terms.g_prior.piece(self.n)
        self._require_finite(terms.names, g)
        return [(0.0, Model(terms.names, self.design.positions(terms.names), g))]

    @cached_property
    def _separated(self) -> bool:
        return is_separated(self._data, self.terms)

    def _require_finite(self, terms: tuple[str, ...], g: PointPrior | DensityPrior) -> None:
        """Under separation, the range of intercepts that fit grows as √g, and the prior must fall faster."""
        heavy = (
            isinstance(g, DensityPrior) and isinstance(g.density, GDensity) and np.any(g.density.tail <= 0.5)
        )
        if heavy and self._separated and is_separated(self._data, terms):
            raise separation_error(self._data, terms)

    @cached_property
    def _null(self) -> Integral:
        """The integral over the intercept alone, without the likelihood's constant."""
        outcomes, basis = self._outcomes, self._data.basis(np.arange(0))
        mode = find_modes(outcomes, basis, np.zeros(1))
        peak = float(mode.point[0, 0]), float(mode.curvature[0, 0, 0] ** -0.5)

        def log_likelihood(intercepts: Array, _: Rows) -> Array:
            return outcomes.log_likelihood(basis, intercepts.reshape(-1, 1)).reshape(intercepts.shape)

        panels = integrate(log_likelihood, edges_around([peak], -math.inf, math.inf))
        return float(panels.log_value[0]), float(panels.error[0])

    @property
    def baseline(self) -> float:  # type: ignore[override]
        return float(self._null[0] + self._data.log_constant)

    def integrate(self, piece: Model) -> Integral | None:
        null, null_error = self._null
        if not len(piece.columns):
            return plain(np.zeros(piece.shape)), plain(np.full(piece.shape, null_error))
        results, basis = np.empty((2, *piece.shape)), self._data.basis(piece.columns)
        for index in track(np.ndindex(piece.shape), "Varying the prior", math.prod(piece.shape)):
            sample = importance_sample(self._outcomes, basis, piece.g.at(index, piece.shape), piece.columns)
            if sample is None:
                return None
            results[:, *index] = (
                sample.estimate.log_value - null,
                sample.estimate.error + ROUNDING * magnitude(null),
            )
        return plain(results[0]), plain(results[1])

    def weigh_models(self, fitter: Any) -> Any:
        from jeffreys.averaging.fits import fit_models

        return fit_models(fitter, self._screen)

    def _screen(self, included: NDArray[np.bool_], g_prior: PriorOnG) -> tuple[Array, Array]:
        prior = g_prior.piece(self.n)
        self._require_finite(self.terms, prior)
        present = included.repeat([len(names) for names in self.design.columns.values()], axis=1)
        widths, batches = present.sum(1), []
        for width in np.unique(widths[widths > 0]):
            alike = np.flatnonzero(widths == width)
            step = max(_SCREENED_AT_ONCE // ((width + 1) * max(len(self._outcomes.sizes), 200)), 1)
            batches += np.split(alike, range(step, len(alike), step))
        values, errors = np.full(len(included), self._null[0]), np.zeros(len(included))
        for models in track(batches, "Screening models", len(batches)):
            bases = self._data.basis(present[models].nonzero()[1].reshape(len(models), -1))
            values[models], errors[models] = expand(self._outcomes, bases, prior).screened(prior)
        return values - self._null[0], errors

    def build(self, pieces: Pieces[Model]) -> pm.Model:
        from jeffreys.studies.glm.model import build_model

        ((_, piece),) = pieces
        return build_model(self._data, piece.columns, piece.g)

    def joint_posterior(self, piece: Model, size: int) -> WeightedPosterior | None:
        g = piece.g if len(piece.columns) else PointPrior(1.0)
        sample = importance_sample(self._outcomes, self._data.basis(piece.columns), g, piece.columns, size)
        return sample and WeightedPosterior(sample, self._data.to_parameters(piece.columns), size)

    def posterior(self, piece: Model, parameter: str) -> Component | None:
        columns = piece.columns.tolist()
        if parameter == "g":
            if not columns:
                raise ValueError(
                    "the model with only an intercept has no g: name a coefficient as the parameter"
                )
            joint = self.joint_posterior(piece, _POSTERIOR_POINTS)
            return joint.g(piece.g, self._outcomes.unit) if joint else None
        column = self._column(parameter, ["g"])
        if column is not None and column not in columns:
            return PointMass(0.0)
        joint = self.joint_posterior(piece, _POSTERIOR_POINTS)
        position = 0 if column is None else columns.index(column) + 1
        return joint.marginal(position) if joint else None

    def effect_study(self, contrast: Contrast) -> EffectStudy:
        from jeffreys.studies.glm.effect import GLMEffect

        return GLMEffect(self, contrast, self._data)

    def best_point(self) -> Hypothesis:
        """The empirical Bayes g, which bounds the Bayes factor of every prior on g."""
        from scipy.optimize import minimize_scalar

        def loss(log_g: float) -> float:
            if self._separated or (found := self.integrate(self.bind(GPrior(math.exp(log_g)))[0][1])) is None:
                raise self._lacks("oracle bound", "the data are separated or too sparse to find the best g")
            return -float(found[0])

        best = minimize_scalar(loss, bounds=(-6, 40), method="bounded", options={"xatol": 1e-3})
        return GPrior(math.exp(best.x)) if best.fun < 0 else self.defaults[1]

    def response(self, data: Any, draws: Mapping[str, Array], *, as_observed: bool = False) -> Any:
        from scipy.stats import binom, poisson

        centred, offset = self._data.new_rows(data)
        predictors = draws["intercept"][:, None] + draws["coefficients"] @ centred.T + offset
        mean = self._outcomes.cumulants(predictors)[1]
        if isinstance(self._outcomes, Successes):
            return binom(self._data.extra("trials", data, 1) if as_observed else 1, mean)
        return poisson(np.minimum(mean, 1e18))
