"""Analysis of variance and covariance, with the default priors of Rouder and others (2012)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Batched, Number, plain, positive, require
from jeffreys.core.study import Pieces
from jeffreys.core.term_study import TermStudy
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.g_priors import ZellnerSiow
from jeffreys.hypotheses.model_priors import Bernoulli
from jeffreys.hypotheses.terms import term_names
from jeffreys.numerics.adaptive import Integral
from jeffreys.numerics.lattice import SLOW
from jeffreys.progress import track
from jeffreys.studies.anova.columns import Columns
from jeffreys.studies.anova.cones import Cone, Cones
from jeffreys.studies.anova.design import AnovaDesign
from jeffreys.studies.anova.fit import AnovaFit
from jeffreys.studies.anova.posterior import AnovaPosterior
from jeffreys.studies.anova.summary import AnovaSummary, EffectPrior
from jeffreys.studies.regression.zellner import null_log_marginal

if TYPE_CHECKING:
    import pymc as pm

    from jeffreys.core.effect_study import EffectStudy
    from jeffreys.data.contrasts import Contrast

_SCALES = 1e-4, 1e4
_RANDOM_SD_SCALE = 0.25
_MAX_G = 100
_DRAWS = 2**16
_COVARIATES = "(covariates)"  # The name of the g that they share.
_KEPT_FITS, _FINE_POINTS = 256, 2**13
_FEW_MODELS = 8  # These are as quickly fitted one by one.
_MAX_BALANCED, _MOST_WORK = 2**17, 2e6


class AnovaModel(Batched):
    """A hypothesis bound to an ANOVA: its terms, the scale of its fixed factors, and a part of any order."""

    batched = ("scale", "log_mass", "error")

    def __init__(
        self, terms: tuple[str, ...], scale: Number, cone: Cone | None = None, mass: Integral = (0.0, 0.0)
    ) -> None:
        """`mass` is the log prior probability of the cone, and its error."""
        self.terms, self.scale, self.cone, (self.log_mass, self.error) = terms, scale, cone, mass
        self._set_shape()


class Anova(TermStudy[AnovaModel]):
    """An analysis of variance with any fixed factors, covariates and random factors, balanced or not.

    Each term's standardised effects have a multivariate Cauchy prior, and a fixed factor's sum to zero. The
    intercept and log σ have flat priors. Every model, the null included, has the random terms.

    Parameters
    ----------
    formula
        Such as ``"y ~ a * b + age"``. Text, boolean and categorical columns are factors, as is ``C(column)``.
        Any other column of numbers is a covariate, but see `covariates`.
    data
        A pandas or polars frame with one row for each observation. Rows with a missing value are left out.
    random
        The columns that are random factors. One that the formula does not name gets an intercept and slopes
        for what varies within it. One that the formula names gets just the terms stated there:
        ``"y ~ a * b + subject"`` has a random intercept alone, as does ``"y ~ a * b + (1 | subject)"``.
    covariates
        Columns of numbers that get a slope, though they have so few values (up to 10) that they could be
        groups. Such a column is refused unless it is named here or written as ``C(column)``.
    fixed_scale, random_scale, covariate_scale
        The Cauchy scale for each kind of term. A hypothesis with ``ZellnerSiow(scale)`` replaces the first.
        `random_scale` is 1 by default where each subject has one row in a cell, as in JASP.
    random_sd_scale
        In place of `random_scale`: the scale of a half-Cauchy prior on each random term's SD over σ, which
        lets that SD be near zero. Where cells hold several trials this is the default, with scale 0.25.
    scales
        The scales of single terms, such as ``{"a:b": 0.25}``, in place of that of their kind.

    References
    ----------
    Rouder and others (2012); for the default random terms, van den Bergh and others (2023).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Anova("len ~ supp * C(dose)", jf.datasets.tooth_growth())
    >>> print(f"{jf.bayes_factor(study, null=jf.Terms(['supp', 'C(dose)'])).bf10:.1f}")
    2.7
    """

    design: AnovaDesign

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        random: str | Iterable[str] = (),
        covariates: str | Iterable[str] = (),
        fixed_scale: float = 0.5,
        random_scale: float | None = None,
        random_sd_scale: float | None = None,
        covariate_scale: float = 2**0.5 / 4,
        scales: Mapping[str, float] | None = None,
    ) -> None:
        random, covariates = (term_names(() if each is None else each) for each in (random, covariates))
        design = AnovaDesign(formula, data, random, covariates)
        self._fixed_scale = _one_scale(fixed_scale, "fixed_scale")
        # Fewer rows may have few enough values to pass for groups.
        numbers = [
            name for name, each in design.variables.items() if each.levels is None and name in design.data
        ]
        options = {"random": random, "covariates": numbers, "fixed_scale": fixed_scale, "scales": scales}
        require(
            random_scale is None or random_sd_scale is None, "give random_scale or random_sd_scale, not both"
        )
        # The prior is named in the options, so that fewer rows or more keep it.
        if random_sd_scale is not None or (random_scale is None and design.has_trials()):
            kind, spread = "random_sd_scale", _RANDOM_SD_SCALE if random_sd_scale is None else random_sd_scale
        else:
            kind, spread = "random_scale", 1.0 if random_scale is None else random_scale
        options |= {kind: spread, "covariate_scale": covariate_scale}
        super().__init__(
            design,
            options,
            method="ANOVA",
            has_normal_errors=True,
            has_term_scales=True,
            g_prior=EffectPrior(self._fixed_scale),
            model_prior=Bernoulli(0.5),
        )
        self.n = design.n
        self._response = design.numeric_response()
        require(self.n >= 3, "an ANOVA needs at least 3 complete rows", self.n)
        if not isinstance(scales or {}, Mapping):
            raise ValueError(
                "scales maps terms to scales, as in {'a:b': 0.25}; for all factors use fixed_scale"
            )
        own = {design.term(name): _one_scale(r, f"the scale of {name}") for name, r in (scales or {}).items()}
        # As in a regression, the covariates share one g, unless a term is given a scale of its own.
        shared = [term for term in design.fixed if design.has_covariate(term) and term not in own]
        self._groups = {term: _COVARIATES if term in shared else term for term in design.terms}
        self._scales = dict.fromkeys(design.random, _one_scale(spread, kind))
        self._scales |= {_COVARIATES: _one_scale(covariate_scale, "covariate_scale"), **own}
        self._half_cauchy = design.random.keys() - own.keys() if kind == "random_sd_scale" else set()
        self.prior_note = (
            "Each term's standardised effects had a multivariate Cauchy prior with the scale shown"
        )
        self.prior_note += ", or were normal with a half-Cauchy SD." if self._half_cauchy else "."
        if rescaled := [term for term in design.fixed if self._groups[term] in self._scales]:
            self.scale_note = f"Other scales applied to {self._with_scales(rescaled, 1.0)}."
        if design.random:
            self.random_note = f"Every model had the random terms {self._with_scales(design.random, 1.0)}."
        self._columns = Columns(design, self._half_cauchy)
        self._fits: dict[tuple[Any, ...], AnovaFit] = {}
        self._cones: dict[tuple[Any, ...], Cones] = {}

    @staticmethod
    def from_f(f: ArrayLike, groups: ArrayLike, per_group: ArrayLike) -> AnovaSummary:
        """A one-way ANOVA between groups of equal size, known only by its F. Arrays broadcast.

        Parameters
        ----------
        f : float or array
            The F statistic, on `groups` − 1 and `groups` × (`per_group` − 1) degrees of freedom.
        groups, per_group : int or array
            The number of groups, and of observations in each.

        Returns
        -------
        Study
            It tests whether the groups differ. ``ZellnerSiow(scale)`` sets the prior's scale, by default 0.5.

        Examples
        --------
        >>> import jeffreys as jf
        >>> print(f"{jf.bayes_factor(jf.Anova.from_f(4.846, groups=3, per_group=10)).bf10:.2f}")
        3.90
        """
        require(
            bool(np.ndim(f) or np.ndim(groups)) or np.shape(per_group) != (groups,),
            "per_group is the one size that all the groups have: F does not settle the Bayes factor of unequal "
            "groups, which need the data",
        )
        return AnovaSummary(f, groups, per_group)

    def __str__(self) -> str:
        design = self.design
        parts = [f"ANOVA {design.formula}", f"{self.n} rows" if design.random else f"n = {self.n}"]
        covariates = list(filter(design.has_covariate, design.fixed))
        rescaled = [term for term in design.fixed if term in self._scales and term not in covariates]
        kinds = {"factors": rescaled, "covariates": covariates, "random": design.random}
        parts += [
            f"{kind} {self._with_scales(terms, self._fixed_scale)}" for kind, terms in kinds.items() if terms
        ]
        return ", ".join(
            [*parts, *map(self._layout, dict.fromkeys(units for units, _ in design.random.values()))]
        )

    def _layout(self, units: tuple[str, ...]) -> str:
        """Shows the slip of numbering each group's subjects from 1, as the groups then vary within them."""
        design, within = self.design, self.design.within(units)
        between = [term for term in design.fixed if term in design.variables and term not in within]
        sides = {"within": within, "between": between}
        varying = "; ".join(f"{side}: {', '.join(names)}" for side, names in sides.items() if names)
        return f"{design.cells(units).max() + 1} levels of {':'.join(units)}" + f" ({varying})" * bool(
            varying
        )

    def bind(self, hypothesis: Hypothesis) -> Pieces[AnovaModel]:
        terms = self.resolve(hypothesis)
        if not isinstance(terms.g_prior, ZellnerSiow):
            raise ValueError(
                f"an Anova has Cauchy priors on its effects: use ZellnerSiow(scale), not {terms.g_prior}"
            )
        scale = _scale(terms.g_prior.scale, "scale")
        if np.any(scale != self._fixed_scale) and all(name in self._scales for name in self._groups.values()):
            raise ValueError(
                f"{terms.g_prior} would change nothing, as no fixed factor here takes its scale from it: "
                "use the Anova's covariate_scale, random_scale or scales"
            )
        if (order := self._order(terms)) is None:
            return [(0.0, AnovaModel(terms.names, scale))]
        if (cones := self._cones.get(key := (terms.names, str(order)))) is None:
            cones = self._cones[key] = Cones(order)
        names = tuple(term for term in terms.names if term not in cones.vanished)
        parts = cones.weighted({term: self._scales.get(term, scale) for term in order.terms})
        return [(log_weight, AnovaModel(names, scale, cone, mass)) for log_weight, cone, mass in parts]

    def describe(self, hypothesis: Hypothesis) -> str:
        terms, scale = self.resolve(hypothesis), self.bind(hypothesis)[0][1].scale
        text, order = self._with_scales(terms.names, scale) or "intercept only", self._order(terms)
        return f"{text}, with {order}" if order else text

    def _with_scales(self, terms: Iterable[str], fixed_scale: Number) -> str:
        by_scale: dict[str, list[str]] = {}
        for term in terms:
            kind = "half-Cauchy SD, scale" if term in self._half_cauchy else "scale"
            scale = show(self._scales.get(self._groups[term], fixed_scale))
            by_scale.setdefault(f"{kind} {scale}", []).append(term)
        return " + ".join(f"{' + '.join(alike)} ({scale})" for scale, alike in by_scale.items())

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        return null_log_marginal(float(self.n), math.log(self._columns.norm))

    def _fit(self, piece: AnovaModel, *, is_alone: bool = True) -> AnovaFit:
        groups = {term: self._groups[term] for term in piece.terms}
        scales: dict[str, Any] = {name: self._scales.get(name, piece.scale) for name in groups.values()}
        require(len(scales) <= _MAX_G, f"a model may have at most {_MAX_G} terms", len(scales))
        # A short order in a one-way design has so few dimensions that six decimals cost little.
        is_fine = is_alone and len(scales) == 1 and piece.cone is not None and 0 < len(piece.cone.pairs) < 3
        key = piece.terms, *scales.values(), piece.cone, is_fine
        if (fit := self._fits.get(key)) is None:
            if len(self._fits) >= _KEPT_FITS:
                self._fits.clear()
            model = self._columns.model(groups, scales)
            model = piece.cone.cut(model, float(piece.log_mass)) if piece.cone else model
            fit = self._fits[key] = AnovaFit(model, _FINE_POINTS * is_fine)
        return fit

    def integrate(self, piece: AnovaModel) -> Integral:
        results = np.empty((2, *piece.shape))
        is_long = self._fit(piece.at((0,) * len(piece.shape), piece.shape)).cost > SLOW
        for index in track(np.ndindex(piece.shape), "Fitting", math.prod(piece.shape), is_long=is_long):
            results[:, *index] = self._fit(piece.at(index, piece.shape), is_alone=not piece.shape).integral
        return plain(results[0]), plain(results[1])

    def weigh_models(self, fitter: Any) -> Any:
        from jeffreys.studies.anova.balanced import BalancedAnova
        from jeffreys.studies.anova.balanced_average import BalancedAverage

        count, design = fitter.space.count, self.design
        if count <= _FEW_MODELS or fitter.method == "bridge" or fitter.strategy == "search":
            return None
        if count <= _MAX_BALANCED and not any(map(design.has_covariate, design.fixed)):
            whole = self._fit(self.bind(fitter.g_prior)[0][1]).model
            if balanced := BalancedAnova.of(whole, len(design.fixed)):
                return BalancedAverage(
                    fitter, balanced, whole, self._columns.mean, self._columns.norm
                ).outcome()
        # A fit's time grows about as the square of its number of g's.
        groups = {self._groups[term] for term in fitter.space.optional}
        work = count * (len(fitter.space.always) + len(groups) / 2) ** 2
        if work > _MOST_WORK and fitter.strategy == "auto":
            raise ValueError(
                f"these {count:,.0f} models would be fitted one by one, which takes over ten minutes; only a "
                f"balanced design without covariates, of up to {_MAX_BALANCED:,} models, has a quick way. Leave out "
                "the highest interactions, as in (a + b + c + d + e)**2, name terms in always=, or in Python pass "
                "strategy='enumeration' and wait"
            )
        return None

    def build(self, pieces: Pieces[AnovaModel]) -> pm.Model:
        from jeffreys.studies.anova.model import build_model

        require(
            len(pieces) == 1,
            "this order is a union of several regions, each with a model of its own: ask for that of a chain",
        )
        ((_, piece),) = pieces
        effects = [name for term in piece.terms for name in self.design.columns[term]]
        return build_model(self.joint_posterior(piece), effects, self._response)

    def joint_posterior(self, piece: AnovaModel, size: int = _DRAWS) -> AnovaPosterior:
        return AnovaPosterior(self._fit(piece), self._columns.mean, self._columns.norm, size)

    def effect_study(self, contrast: Contrast) -> EffectStudy:
        from jeffreys.studies.anova.effect import MixedEffect, fit_fixed
        from jeffreys.studies.regression.effect import linear_effect

        fixed = fit_fixed(self.design, contrast)
        if not self.design.random:
            return linear_effect(self, contrast, fixed)
        ((_, whole),) = self.bind(self.g_prior)
        return MixedEffect(self, contrast, self._fit(whole).model, fixed, self._columns.norm)

    def response(self, data: Any, draws: Mapping[str, Array], *, as_observed: bool = False) -> Any:
        """For an average level of each random factor."""
        from scipy.stats import norm

        means = draws["intercept"][:, None] + draws["coefficients"] @ self.design.matrix(data).T
        return norm(means, draws["sigma"][:, None])


def _scale(value: object, name: str) -> Number:
    scale, (least, most) = positive(value, name), _SCALES
    require((scale >= least) & (scale <= most), f"{name} must lie between {least:g} and {most:g}", scale)
    return scale


def _one_scale(value: Any, name: str) -> float:
    require(np.ndim(value) == 0, f"{name} must be one number; robustness takes a range")
    return float(_scale(value, name))
