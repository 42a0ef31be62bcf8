"""Generalised linear models, mixed or not, with the g-prior of Sabanés Bové and Held (2011)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, Rows, magnitude, plain, positive, require
from jeffreys.core.study import Pieces
from jeffreys.core.term_study import MAX_LISTED, TermStudy
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.g_priors import GDensity, GPrior, PriorOnG
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.adaptive import ROUNDING, Integral, edges_around, integrate
from jeffreys.numerics.lattice import LatticeEstimate
from jeffreys.progress import track
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.dispersion import overdispersion
from jeffreys.studies.glm.integral import importance_sample
from jeffreys.studies.glm.likelihood import Outcomes, Successes, find_modes
from jeffreys.studies.glm.mixed.models import MixedModels
from jeffreys.studies.glm.offset import require_right_scale
from jeffreys.studies.glm.piece import GeneralisedModel
from jeffreys.studies.glm.posteriors import WeightedPosterior
from jeffreys.studies.glm.separation import is_separated, require_estimates, separation_error, unbounded_rows

if TYPE_CHECKING:
    import pymc as pm

    from jeffreys.averaging.fits import Fitter
    from jeffreys.averaging.outcome import Outcome
    from jeffreys.core.effect_study import EffectStudy
    from jeffreys.data.contrasts import Contrast

_NAMES = {
    "binomial": "logistic",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "beta_binomial": "beta-binomial",
}
_MIXED_STEPS = 30
_FEW_MODELS = 8  # So many are each fitted, and so have the digits that `bayes_factor` gives.


class GLM(TermStudy[GeneralisedModel]):
    """A regression of successes or counts, with any random terms and a flat prior on the intercept.

    On centred predictors the coefficients have the prior N(0, g c (XᵀX)⁻¹), with c = 4 for logistic and 1
    for Poisson regression. The intercept is the linear predictor at the predictors' means, less any offset.

    Parameters
    ----------
    formula, data
        As for `Regression`. Bars such as ``(cue | subject) + (1 | item)`` add independent random intercepts
        and slopes, which every model has.
    family : {"binomial", "poisson", "negative_binomial", "beta_binomial"}
        "logistic" and "bernoulli" also mean "binomial". Its response is 0 or 1, boolean, or two labels, of
        which the later (in category order, or else sorted) is the success. The last two families are the
        Poisson and the binomial with a dispersion.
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
    random_sd_scale : float, optional
        The scale of the half-t prior, on 3 degrees of freedom, on each random term's SD. By default 1 for log
        odds and 0.5 for log rates.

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
        random_sd_scale: float | None = None,
    ) -> None:
        self._data = Observations(formula, data, family, trials, offset, exposure)
        require_right_scale(self._data)
        data, self._sd_scale = self._data, _sd_scale(random_sd_scale, self._data)
        self._mixed = MixedModels(data, self._sd_scale) if data.design.random or data.is_dispersed else None
        if not allow_overdispersion and self._overdispersion:
            better = "beta_binomial" if isinstance(data.outcomes, Successes) else "negative_binomial"
            raise ValueError(
                f"the counts are overdispersed: with every term fitted, their variance is {self._overdispersion:.3g} "
                f"times what the {family} family allows, which overstates the evidence for every term. Use "
                f'family="{better}", add any missing predictor, exposure or random term, or insist '
                "with allow_overdispersion=True"
            )
        named, columns = self._data.options()
        options = {"family": data.family, "allow_overdispersion": True, "random_sd_scale": random_sd_scale}
        method = f"{_NAMES[data.family]} regression"
        super().__init__(
            data.design,
            options | named,
            columns,
            method=method,
            max_models=MAX_LISTED if self._mixed else math.inf,
        )
        self._outcomes: Outcomes = data.outcomes
        self.n, self.raw = data.outcomes.n, data.described()
        notes = ["The root of the dispersion had a half-t prior of scale 1."] * data.is_dispersed
        if random := data.design.random:
            scale = f"half-t priors of scale {self._sd_scale:g} on their SDs"
            notes.insert(0, f"Every model had the random terms {' + '.join(random)}, with {scale}.")
        self.prior_note = self.random_note = " ".join(notes)
        self.most_steps = _MIXED_STEPS if self._mixed else math.inf
        variances = self._mixed.parameters if self._mixed else []
        self.parameters = {**self.parameters, **{name: Parameter(name, name, lower=0) for name in variances}}

    @cached_property
    def _overdispersion(self) -> float | None:
        return self._mixed.overdispersion() if self._mixed else overdispersion(self._data)

    @property
    def caveat(self) -> str:  # type: ignore[override]
        factor = self._overdispersion
        return f", ignoring overdispersion by a factor of {factor:.3g}" if factor else ""

    def __str__(self) -> str:
        data = self._data
        details = [f"{self._method[0].upper()}{self._method[1:]} {self.design.formula}"]
        if data.success is not None:
            details.append(f"for {self.design.response.name} = {data.success}")
        for name in ("exposure", "offset"):
            if (given := data.extras[name]) is not None:
                details.append(f"with {name} {given.text}" if hasattr(given, "text") else f"with an {name}")
        if random := data.design.random:
            details.append(f"random {' + '.join(random)} (half-t SD, scale {self._sd_scale:g})")
            for units in dict.fromkeys(units for units, _ in random.values()):
                details.append(f"{data.design.cells(units).max() + 1} levels of {':'.join(units)}")
        trials = "" if data.extras["trials"] is None else f" trials in {self.design.n} rows"
        return f"{', '.join(details)}{self.caveat}, n = {self.n:.0f}{trials}"

    def bind(self, hypothesis: Hypothesis) -> Pieces[GeneralisedModel]:
        terms = self.resolve(hypothesis)
        if terms.order is not None:
            raise ValueError("a GLM has no order hypotheses: use Anova")
        assert terms.g_prior is not None
        self._require_finite(terms.names, prior := terms.g_prior)
        columns = self.design.positions(terms.names)
        g = prior.piece(self.n) if len(columns) else PointPrior(1.0)
        return [(0.0, GeneralisedModel(terms.names, columns, g, by_information=prior.scales_information))]

    @cached_property
    def _separated(self) -> bool:
        return is_separated(self._data, self.terms)

    @cached_property
    def _unbounded(self) -> bool:
        return bool(unbounded_rows(self._outcomes, self._data.basis(self.design.positions(self.terms))).any())

    def _require_finite(self, terms: tuple[str, ...], prior: PriorOnG) -> None:
        """Under separation, the range of intercepts that fit grows as √g, and the prior must fall faster."""
        g = prior.piece(self.n)
        heavy = (
            isinstance(g, DensityPrior) and isinstance(g.density, GDensity) and np.any(g.density.tail <= 0.5)
        )
        if heavy and self._separated and is_separated(self._data, terms):
            raise separation_error(self._data, terms)
        if prior.scales_information and self._unbounded:
            require_estimates(
                self._data, terms, f"at which to take the information for {prior}: use ZellnerSiow()"
            )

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

    def integrate(self, piece: GeneralisedModel) -> Integral | None:
        null, null_error = self._null
        if not len(piece.columns) and not self._mixed:
            return plain(np.zeros(piece.shape)), plain(np.full(piece.shape, null_error))
        results, indices = np.empty((2, *piece.shape)), list(np.ndindex(piece.shape))
        estimates = self._estimates(piece, [piece.g.at(index, piece.shape) for index in indices])
        for index, estimate in zip(track(indices, "Varying the prior", len(indices)), estimates, strict=True):
            if estimate is None:
                return None
            results[:, *index] = estimate.log_value - null, estimate.error + ROUNDING * magnitude(null)
        return plain(results[0]), plain(results[1])

    def _estimates(
        self, piece: GeneralisedModel, priors: list[PointPrior | DensityPrior]
    ) -> Iterator[LatticeEstimate | None]:
        if self._mixed:
            return self._mixed.estimates(piece, priors)
        basis = piece.coordinates(self._data).basis
        samples = (importance_sample(self._outcomes, basis, g, piece.columns) for g in priors)
        return (sample and sample.estimate for sample in samples)

    def weigh_models(self, fitter: Fitter) -> Outcome | None:
        from jeffreys.studies.glm.averaging.listing import weigh_listed
        from jeffreys.studies.glm.averaging.search import search_models
        from jeffreys.studies.glm.averaging.weights import Weigher

        if self._mixed:
            return None
        count = fitter.space.count
        if count <= _FEW_MODELS:
            fitter.strategy = "enumeration"
            return None
        is_search = fitter.strategy == "search" or (fitter.strategy == "auto" and count > MAX_LISTED)
        if count > MAX_LISTED and not is_search:
            raise ValueError(
                f'a GLM lists at most 2^20 models, not {count:.3g}: use strategy="search", or always='
            )
        self._require_finite(self.terms, fitter.g_prior)
        weigher = Weigher(self._data, fitter.space, fitter.g_prior, float(self._null[0]))
        return (search_models if is_search else weigh_listed)(fitter, weigher, is_unbounded=self._unbounded)

    def build(self, pieces: Pieces[GeneralisedModel]) -> pm.Model:
        from jeffreys.studies.glm.model import build_model

        ((_, piece),) = pieces
        return self._mixed.build(piece) if self._mixed else build_model(self._data, piece)

    def joint_posterior(self, piece: GeneralisedModel, size: int = 2**15) -> WeightedPosterior | None:
        if self._mixed:
            return self._mixed.joint_posterior(piece, size)
        basis, to_parameters = piece.coordinates(self._data)
        sample = importance_sample(self._outcomes, basis, piece.g, piece.columns, size)
        return sample and WeightedPosterior(sample, to_parameters, size, piece.g, self._outcomes.unit)

    def effect_study(self, contrast: Contrast) -> EffectStudy:
        from jeffreys.studies.glm.effect import GLMEffect
        from jeffreys.studies.glm.mixed.effect import MixedGLMEffect

        if self._mixed:
            return MixedGLMEffect(self, contrast, self._mixed)
        return GLMEffect(self, contrast, self._data)

    def best_point(self) -> Hypothesis:
        """The empirical Bayes g, which bounds the Bayes factor of every prior on g."""
        from scipy.optimize import minimize_scalar

        def loss(log_g: float) -> float:
            if self._separated or (found := self.integrate(self.bind(GPrior(math.exp(log_g)))[0][1])) is None:
                raise self._lacks("oracle bound", "the data are separated or too sparse to find the best g")
            return -float(found[0])

        best = minimize_scalar(
            loss, bounds=(-6, 40), method="bounded", options={"xatol": 0.1 if self._mixed else 1e-3}
        )
        null = self.integrate(self.bind(self.defaults[1])[0][1])
        return self.defaults[1] if null and -best.fun <= null[0] else GPrior(math.exp(best.x))

    def response(self, data: Any, draws: Mapping[str, Array], *, as_observed: bool = False) -> Any:
        from scipy.stats import betabinom, binom, nbinom, poisson

        centred, offset = self._data.new_rows(data)
        predictors = draws["intercept"][:, None] + draws["coefficients"] @ centred.T + offset
        mean = self._outcomes.cumulants(predictors)[1]
        precision = 1 / np.maximum(draws["dispersion"][:, None], 1e-9) if self._data.is_dispersed else None
        if isinstance(self._outcomes, Successes):
            trials = self._data.extra("trials", data, 1) if as_observed else 1
            if precision is None or not as_observed:
                return binom(trials, mean)
            return betabinom(trials, precision * mean, precision * self._outcomes.cumulants(-predictors)[1])
        mean = np.minimum(mean, 1e18)
        return poisson(mean) if precision is None else nbinom(precision, precision / (precision + mean))


def _sd_scale(given: float | None, data: Observations) -> float:
    if given is None:
        return math.sqrt(data.outcomes.unit) / 2
    require(bool(data.design.random), "random_sd_scale needs a random term, such as (1 | subject)")
    require(np.ndim(given) == 0, "random_sd_scale must be one number")
    scale = float(positive(given, "random_sd_scale"))
    require(0.001 <= scale <= 10, "random_sd_scale must lie between 0.001 and 10", scale)
    return scale
