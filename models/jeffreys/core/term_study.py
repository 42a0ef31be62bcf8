"""Studies whose hypotheses are sets of a formula's terms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol, final

import numpy as np

from jeffreys.arrays import Array, Batched, require
from jeffreys.core.study import CHECKED_BUDGET, Steps, Study, given_study
from jeffreys.data.names import INTERCEPT, require_known
from jeffreys.data.raw import FormulaRows, listed
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import worded
from jeffreys.hypotheses.g_priors import G, PriorOnG, ZellnerSiow
from jeffreys.hypotheses.model_priors import BetaBinomial, ModelPrior
from jeffreys.hypotheses.orders import Order
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.distributions import Component, Distribution, PointMass

if TYPE_CHECKING:
    import pandas as pd

    from jeffreys.core.effect_study import EffectStudy
    from jeffreys.core.level_order import LevelOrder
    from jeffreys.data.contrasts import Contrast
    from jeffreys.data.design import Design

#: The most models that are listed, where evidence has no closed form.
MAX_LISTED = 2**20
_MANY_ROWS = 300
_MOST_ESTIMANDS, _RESERVED = 4, ("g", "sigma", "intercept")
_PREDICTIVE_DRAWS, _LARGEST_PREDICTIVE_ERROR = 2**17, 0.01


class JointPosterior(Protocol):
    """The posterior of all one model's parameters."""

    def marginal(self, position: int) -> Component:
        """Position 0 is the intercept, and the model's own coefficients follow."""

    def other(self, name: str) -> Component | None:
        """That of g, σ or a further variance. None leaves it to the model's draws."""

    def draws(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        """Equally weighted draws, named as in the PyMC model."""


class TermStudy[Piece: Batched](Study[Piece]):
    """The base of every family that has a formula. `average` works for any subclass.

    A family binds the `Terms` that `resolve` returns, and builds a PyMC model with the variables ``intercept``
    and ``coefficients``: a vector over the model's columns, in the design's order.

    Parameters
    ----------
    design : Design
        The formula on the data.
    options : dict
        The constructor's other arguments, with which it is called again on fewer rows or on more.
    columns : dict
        Further columns that those options name, with a value for each complete row.
    method : str
        Its name within a sentence.
    has_normal_errors : bool
        Whether the response is normal around its mean, so that t tests of its rows make sense.
    has_term_scales : bool
        Whether each term has a prior scale of its own, which `describe` shows.
    g_prior, model_prior
        The defaults.
    max_coefficients : float
        Models with more than this, the intercept aside, get a prior probability of zero.
    max_models : float
        The most that `average` can weigh.

    Attributes
    ----------
    terms : tuple of str
        Every term, lower orders first.
    dropped : int
        The rows left out for a missing value.
    """

    #: Sentences on the priors of any random terms, and of fixed terms that do not take the prior on g.
    random_note = scale_note = ""
    #: What a paper must say beside the method's name, such as ", weighted by w".
    caveat = ""

    def __init__(
        self,
        design: Design,
        options: Mapping[str, Any] | None = None,
        columns: Mapping[str, Array] | None = None,
        *,
        method: str = "linear model",
        has_normal_errors: bool = False,
        has_term_scales: bool = False,
        g_prior: PriorOnG | None = None,
        model_prior: ModelPrior | None = None,
        max_coefficients: float = math.inf,
        max_models: float = MAX_LISTED,
    ) -> None:
        self.design, self.terms, self.dropped = design, tuple(design.terms), design.dropped
        self._method, self.has_normal_errors, self.has_term_scales = (
            method,
            has_normal_errors,
            has_term_scales,
        )
        self.g_prior, self.model_prior = g_prior or ZellnerSiow(), model_prior or BetaBinomial()
        self.max_coefficients, self.max_models = max_coefficients, max_models
        self.parameters, self.defaults = {"g": G}, (self.g_prior, Terms(design.random))
        self._options, self._more_columns = options or {}, columns or {}

    def joint_posterior(self, piece: Piece, size: int = 2**15) -> JointPosterior | None:
        """A model's posterior without NUTS, as precise as `size` independent draws."""
        return None

    def response(self, data: Any, draws: Mapping[str, Array], *, as_observed: bool = False) -> Any:
        """The frozen SciPy distribution (draw, row) of the response at new rows.

        `draws` has every coefficient. A row is one trial, unless it is taken `as_observed`.
        """
        raise self._lacks("predictions", "its family does not define them")

    def weigh_models(self, fitter: Any) -> Any:
        """The `Outcome` of `average` by a quicker way. None has the `Fitter` fit every model."""
        return None

    def effect_study(self, contrast: Contrast) -> EffectStudy:
        """The study that `effect` gives. The contrast may have been read on fewer of the rows."""
        raise self._lacks("study of one effect", "its family does not define one")

    def steps(self, sizes: Array | None) -> Steps:
        rows = self._rows()
        return ((n, partial(self._first, rows, n)) for n in self._step_sizes(sizes, len(rows)))

    # The rest is the same for every family.

    @final
    def effect(self, contrast: str, *, standardised: bool = True) -> EffectStudy:
        """One coefficient or contrast, as a study of one effect that takes every hypothesis, verb and plot.

        Its model has all the terms, with flat priors on the other fixed coefficients.

        Parameters
        ----------
        contrast : str
            A coefficient, as in ``"age"``; a contrast of levels or cells, as in ``"dose[2] - dose[1]"``; a trend,
            as in ``"linear(dose)"``; or any of these within a level, as in ``"age | sex[male]"``.
        standardised : bool
            False keeps the data's units, or a GLM's link scale. There is then no default prior.

        Examples
        --------
        >>> import jeffreys as jf
        >>> slope = jf.Regression("y ~ .", jf.datasets.us_crime()).effect("Ed")
        >>> print(f"{jf.bayes_factor(slope, jf.Cauchy(0, 0.354).greater()).bf10:.0f}")
        78
        """
        from jeffreys.data.contrasts import Contrast

        return self.effect_study(Contrast(self.design, contrast, standardised=bool(standardised)))

    @final
    def fit_options(self, model: Any, *, is_checked: bool) -> dict[str, Any]:
        """Without sufficient statistics every draw costs a pass over the rows, but many rows make it near normal."""
        is_costly = not (self.has_normal_errors or self.design.random) and self.design.n >= _MANY_ROWS
        return dict(CHECKED_BUDGET) if is_checked and is_costly else {}

    def _rows(self) -> pd.DataFrame:
        return self.design.frame().assign(**self._more_columns)

    def _on(self, rows: pd.DataFrame) -> TermStudy[Any]:
        constructor: Any = type(self)
        study: TermStudy[Any] = constructor(self.design.formula, rows, **self._options)
        return study

    def _first(self, rows: pd.DataFrame, size: int) -> TermStudy[Any]:
        study = self._on(rows[:size])
        require(
            study.design.layout() == self.design.layout(), f"the first {size} rows lack a level or a term"
        )
        return study

    @final
    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        import pandas as pd

        other = given_study(data)
        if not isinstance(other, type(self)) or (other.design.layout(), other._options) != (
            self.design.layout(),
            self._options,
        ):
            raise ValueError("studies can be pooled only if they have the same formula, levels and options")
        own, further = self._rows(), other._rows()
        for name in {name for units, _ in self.design.random.values() for name in units}:
            if set(own[name]) & set(further[name]):
                raise ValueError(
                    f"both studies have the same labels in {name}: give new ones labels of their own or, if they "
                    "are the same, divide the Bayes factor of all the rows by that of the original's"
                )
        factors = {name: "category" for name in own if own[name].dtype == "category"}
        rows = pd.concat([own, further], ignore_index=True).astype(factors)
        rows.attrs = own.attrs
        return self._on(rows)

    @final
    def log_predictive(self, piece: Piece, *data: Any, **named: Any) -> float:
        """From the posterior's draws, as the priors on the coefficients depend on the rows that were seen."""
        from jeffreys.data.frames import as_frame

        self.require_fixed()
        other = given_study(data)
        rows = other._rows() if isinstance(other, TermStudy) else as_frame(*data, **named)
        if (joint := self.joint_posterior(piece, _PREDICTIVE_DRAWS)) is None:
            raise self._lacks("predictive density", "this model's posterior needs the bridge route")
        draws = joint.draws(_PREDICTIVE_DRAWS, np.random.default_rng(0))
        coefficients = np.zeros((_PREDICTIVE_DRAWS, len(self.design.column_names)))
        coefficients[:, self.design.positions(piece.terms)] = draws["coefficients"]  # type: ignore[attr-defined]
        log_densities = np.zeros(_PREDICTIVE_DRAWS)
        for some in (rows[first : first + 50] for first in range(0, len(rows), 50)):
            response = self.response(some, draws | {"coefficients": coefficients}, as_observed=True)
            log_density = getattr(response, "logpmf" if hasattr(response.dist, "pmf") else "logpdf")
            log_densities += log_density(self.design.observed(some)).sum(1)
        require(log_densities.max() > -math.inf, "the response has values that its family cannot take")
        densities = np.exp(log_densities - log_densities.max())
        require(
            densities.std() / densities.mean() < _LARGEST_PREDICTIVE_ERROR * math.sqrt(len(densities)),
            "these rows are too many or too surprising to find their density within 1%: predict fewer at once",
        )
        return float(log_densities.max() + np.log(densities.mean()))

    @final
    def require_fixed(self) -> None:
        if self.design.random:
            raise self._lacks(
                "prediction of one observation",
                "it has random terms; see average(...).predict(observation=False)",
            )
        if self.has_normal_errors and self.design.weights is not None:
            raise self._lacks(
                "prediction of one observation",
                "each row's variance depends on its weight; see average(...).predict(observation=False)",
            )

    @final
    def resolve(self, hypothesis: Hypothesis) -> Terms:
        """A hypothesis as checked `Terms`, in the study's spelling and order and with its prior on g."""
        if isinstance(hypothesis, PriorOnG):
            return Terms(self.terms, hypothesis)
        if isinstance(hypothesis, Order):
            return Terms(self.terms, self.g_prior, order=hypothesis)
        if not isinstance(hypothesis, Terms):
            raise not_terms(hypothesis, type(self).__name__)
        chosen = {*map(self.design.term, hypothesis.names), *self.design.random}
        for term in sorted(chosen):
            if lacking := [margin for margin in self.design.margins(term) if margin not in chosen]:
                raise ValueError(f"the interaction {term} needs its main effects: add {lacking} to the terms")
        names = [term for term in self.terms if term in chosen]
        return Terms(names, hypothesis.g_prior or self.g_prior, order=hypothesis.order)

    @final
    def spelled_out(self, hypothesis: Hypothesis) -> Hypothesis:
        return self.resolve(hypothesis) if isinstance(hypothesis, Order) else hypothesis

    def describe(self, hypothesis: Hypothesis) -> str:
        return str(self.resolve(hypothesis))

    @final
    def without(self, hypothesis: Hypothesis, parameter: str) -> tuple[str, Hypothesis | None]:
        name, terms = parameter.strip("`"), self.resolve(hypothesis)
        for term, columns in self.design.columns.items():
            if parameter not in _RESERVED and {name, parameter} & {term, *columns}:
                others = [each for each in terms.names if each != term]
                is_needed = any(term in self.design.margins(each) for each in others)
                is_free = term in terms.names and not is_needed and terms.order is None
                return term, Terms(others, terms.g_prior) if is_free else None
        return "", None

    @cached_property
    def raw(self) -> FormulaRows:  # type: ignore[override]
        return FormulaRows(self.design, self.design.numeric_response(), self.design.response.name)

    @final
    def introduction(self) -> str:
        details = f"({self.design.formula}; {self.raw.sizes()}){self.caveat}"
        return f"We analysed {self.raw.words()} with a Bayesian {self._method} {details}."

    @final
    def in_words(self, hypothesis: Hypothesis) -> str:
        terms = self.resolve(hypothesis)
        if terms.order is not None or (self.has_term_scales and terms.names):
            return f"the model had {self.describe(hypothesis)}"
        if not (fixed := [term for term in terms.names if term not in self.design.random]):
            return "the model had no fixed effect" if terms.names else "the model had only an intercept"
        return (
            f"the model had {listed(fixed)}, with {worded(terms.g_prior or self.g_prior)} on the coefficients"
        )

    @final
    def estimands(self, alternative: Hypothesis, null: Hypothesis) -> dict[str, str]:
        shared = self.resolve(null).names
        tested = [term for term in self.resolve(alternative).names if term not in shared]
        columns = [name for term in tested for name in self.design.columns[term]]
        few = columns if len(columns) <= _MOST_ESTIMANDS else []
        scale = "" if self.has_normal_errors else " on the link scale"
        return {
            f"the coefficient of {name}{scale}": f"`{name}`" if name in _RESERVED else name for name in few
        }

    def _order(self, terms: Terms) -> LevelOrder | None:
        if terms.order is None:
            return None
        from jeffreys.core.level_order import LevelOrder

        return LevelOrder(self.design, terms.names, terms.order)

    @final
    def default_null(self, alternative: Hypothesis | None = None) -> Hypothesis:
        """Against an order, the other terms stay in, so that their evidence is not taken for the order's."""
        if not isinstance(alternative, (Terms, Order)):
            return self.defaults[1]
        terms = self.resolve(alternative)
        if terms.order is not None:
            self.bind(alternative)
        if (order := self._order(terms)) is None:
            return self.defaults[1]
        others = [term for term in terms.names if term not in order.terms]
        crossed = [term for term in others if {*order.terms} & {*self.design.margins(term)}]
        # Without their terms, cells that the order does not compare would be equal too.
        if order.pairs and (order.is_on_cells or (crossed and isinstance(alternative, Order))):
            return Terms(terms.names, terms.g_prior, order=order.tied())
        if not crossed:
            return Terms(others, terms.g_prior)
        raise ValueError(
            f"the evidence for {crossed[0]} would be taken for the order's, as a null without the ordered "
            "factor lacks it too: leave it out of the terms, or name the null"
        )

    @final
    def require_comparable(self, alternative: Hypothesis, null: Hypothesis) -> None:
        if not (self.design.random and isinstance(alternative, Terms) and isinstance(null, Terms)):
            return
        first, second = ({*map(self.design.term, each.names)} for each in (alternative, null))
        random, is_same = set(self.design.random), self.describe(alternative) == self.describe(null)
        # A null that names no random term at all is short for one that has them all.
        if (lost := (first - second) & random) and (second & random or is_same):
            raise ValueError(
                f"every model has the random terms, so the null cannot lack {listed(sorted(lost))}: name them in "
                "both or in neither, or to test a random term give two studies to compare_models"
            )

    @final
    def posterior(self, piece: Any, parameter: str) -> Component | None:
        """A predictor that has the name of one of the family's own parameters comes in backticks."""
        design, names = self.design, self.design.column_names
        others = [name for name in self.parameters if name != "g" or not self.has_term_scales]
        others += ["sigma"] * (self.has_normal_errors and "sigma" not in names)
        own, position = design.positions(piece.terms).tolist(), 0
        if parameter in others:
            require(
                bool(own) or parameter != "g",
                "the model with only an intercept has no g: name a coefficient as the parameter",
            )
        elif (name := self._coefficient(parameter, others)) in names:
            if names.index(name) not in own:
                return PointMass(0.0)
            position = own.index(names.index(name)) + 1
        if (joint := self.joint_posterior(piece)) is None:
            return None
        if parameter in others:
            return joint.other(parameter)
        found = joint.marginal(position)
        return (
            found
            if position or design.intercept_has_variance
            else Distribution([(1.0, found)], variance=math.inf)
        )

    def _coefficient(self, parameter: str, others: Sequence[str]) -> str:
        names = self.design.column_names
        name = parameter if parameter in names else parameter.strip("`")
        columns = [name] if name in names else self.design.columns.get(name, [name])
        advice = f"pass as parameter= one such as {(columns if columns[1:] else [INTERCEPT, *names])[:6]}"
        require(len(columns) < 2, f"there is no coefficient {name!r}, but one for each level: {advice}")
        require(parameter != "g" or "g" in names, f"this model has an effect for each level: {advice}")
        if columns[0] in others:
            require_known(columns[0], names, "coefficient")
        require_known(columns[0], [*others, INTERCEPT, "intercept", *names], "parameter")
        return columns[0]


def not_terms(hypothesis: object, family: str) -> ValueError:
    return ValueError(
        f"{hypothesis!r} is not a hypothesis for a {family}: use Terms([...]), with "
        "Terms([]) for the null, or a prior on g such as ZellnerSiow() for the model with every term; "
        "study.effect(...) takes hypotheses about one slope or contrast"
    )
