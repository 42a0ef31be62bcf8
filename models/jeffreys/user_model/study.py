"""The user's own PyMC or Bambi model, as a study."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

import bridgestats
from bridgestats.adapter import bambi_models
from jeffreys.arrays import Array, finite, one, require
from jeffreys.core.curves import Curve
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.study import Pieces
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.hypotheses.orders import Order
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior
from jeffreys.hypotheses.priors import Normal
from jeffreys.modelling.sampler_form import declared
from jeffreys.numerics.distributions import Component
from jeffreys.user_model.elements import Element, require_defined, support
from jeffreys.user_model.likelihood import PILOT, bridged, checked_curve, ladder_of
from jeffreys.user_model.orders import AsWritten, Restriction
from jeffreys.user_model.own_prior import own_prior, prior_potentials
from jeffreys.user_model.source import Source

_MANY_ROWS = 1000


class ModelStudy(EffectStudy):
    """Any PyMC or Bambi model, as a study of one of its parameters or of their order.

    The default alternative is the model's own prior on the effect, and any other hypothesis replaces that
    prior. Quadrature integrates it against the effect's likelihood, which is estimated once as a curve and
    extended where a hypothesis needs it. The bridge fits each hypothesis's model. An `Order` is tested
    against the model as written.

    Parameters
    ----------
    model : pymc.Model or bambi.Model
        It is copied with its data, and never changed.
    effect : str, optional
        A scalar free variable, or one element of another, such as "beta[age]". It can lie where its own
        prior can, ends included, and hypotheses are cut to that range. Orders need no effect.
    test_value : float
        Where the named nulls centre.
    trace : xarray.DataTree, optional
        The model's posterior draws, which save sampling it again.
    allow_improper : iterable of str
        The flat priors, Potentials and custom likelihoods to take as they stand, under every hypothesis.

    Attributes
    ----------
    as_written : Hypothesis
        The model with its own priors and no constraint.

    Examples
    --------
    >>> import jeffreys as jf
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     shift, sigma = pm.Normal("shift", 0, 1), pm.HalfNormal("sigma")
    ...     _ = pm.StudentT("y", nu=4, mu=shift, sigma=sigma, observed=[0.8, 1.9, -0.3, 1.4, 2.2, 0.9])
    >>> print(f"{jf.bayes_factor(jf.ModelStudy(model, 'shift')).log_bf10:.1f}")
    2.0
    """

    def __init__(
        self,
        model: Any,
        effect: str | None = None,
        *,
        test_value: float = 0,
        trace: xr.DataTree | None = None,
        allow_improper: Iterable[str] = (),
    ) -> None:
        model, test_value = bambi_models.built(model), one(finite(test_value, "test_value"), "test_value")
        self._source = source = Source(model, allow_improper)
        require(bool(source.likelihood(source.declaration.priors)), "the model has no observed data")
        self.n, self.as_written = float(source.observations) or math.nan, AsWritten()
        self._prior_potentials: list[str] = []
        self._restrictions: dict[str, Restriction] = {}
        self._element = None if effect is None else source.element(effect)
        self.parameter = Parameter("effect", "parameter")
        if element := self._element:
            self._prior_potentials = prior_potentials(source, element)
            lower, upper = support(source.model, element)
            require(
                lower <= test_value <= upper,
                f"{element.label} lies between {show(lower)} and {show(upper)}: give a test_value in that range",
            )
            others = source.likelihood(self._prior_potentials)
            require(
                source.model[element.name] in source.parents(others),
                f"the data do not depend on {element.label}",
            )
            require_defined(source.model, element)
            label = element.label.replace("model_effect", "effect")
            tested = Parameter(
                label, "parameter", lower=lower, upper=upper, closed=True, test_value=test_value
            )
            self.parameter = replace(tested, default=own_prior(source, element, tested))
        self._given = None if trace is None else self._read(model, trace)

    def _read(self, model: Any, trace: Any) -> tuple[bridgestats.Estimate, xr.Dataset] | None:
        """The user's trace is bridged now, while the model still has the data that it was sampled with."""
        originals = {new: old for old, new in self._source.renamed.items()}
        allowed = [originals.get(name, name) for name in self._source.allowed]
        fit = bridgestats.marginal_likelihood(
            model, trace, allow_improper=allowed, random_seed=0, max_evaluations=PILOT["max_evaluations"]
        )
        if not fit.reliable or fit.trace is None:
            return None
        posterior = bambi_models.as_sampled(fit.trace, model)["posterior"].to_dataset()
        names = {old: new for old, new in self._source.renamed.items() if old in posterior}
        return bridgestats.Estimate(fit.log_marginal, fit.error), posterior.rename_vars(names).copy(deep=True)

    def __str__(self) -> str:
        source = self._source
        names = ", ".join(
            each.name for each in source.model.observed_RVs or source.likelihood(source.declaration.priors)
        )
        size = f": n = {self.n:.0f}" + ", counting each trial" * (source.rows != self.n)
        return f"Model of {names}" + size * math.isfinite(self.n)

    @property
    def _tested(self) -> Element:
        if self._element is None:
            raise ValueError(
                'this study has no effect to test: name one, as in ModelStudy(model, "slope"), or test an Order'
            )
        return self._element

    def observe(self, effect: Any) -> None:
        source, element = self._source, self._tested
        source.restate(source.copier({element: effect}, element), source.likelihood(self._prior_potentials))

    def _as_written(self, *, deterministics: bool) -> None:
        source = self._source
        source.restate(source.copier({}, self._element), source.likelihood(), deterministics=deterministics)

    def _finished(self, model: pm.Model) -> pm.Model:
        if (element := self._element) is not None:
            with model:
                pm.Deterministic("effect", model[element.name].ravel()[element.place])
        return declared(model)

    @cached_property
    def curves(self) -> Sequence[Curve]:  # type: ignore[override]
        """The effect's likelihood, which a fit under its own prior places and checks. Empty if either fails."""
        with pm.Model(model=None) as rest:
            self.observe(pm.math.constant(np.float64(self.test_value)))
        posterior: xr.Dataset | None
        if self._given:
            pilot, posterior = self._given
        else:
            with pm.Model(model=None) as model:
                self._as_written(deterministics=False)
            pilot, posterior = self._pilot(self._finished(model))
        if posterior is None:
            return ()
        prior, draws = self.bind(self.default_alternative())[0][1], self._draws(rest, posterior)
        if not draws or not isinstance(prior, DensityPrior):
            # Only a prior on the effect alone can be integrated against the curve.
            ladder = ladder_of(self, self._draws(pm.Model(model=None), posterior)["effect"])
            ((_, prior),) = self.bind(Normal(ladder.value(0), ladder.value(1) - ladder.value(-1)))
            pilot, posterior = self._pilot(self.build([(0.0, prior)]))
            draws = {} if posterior is None else self._draws(rest, posterior)
        curve = draws and checked_curve(self, prior, pilot, draws)
        return (curve,) if curve else ()

    def _pilot(self, model: pm.Model) -> tuple[bridgestats.Estimate, xr.Dataset | None]:
        # With many rows the tuning of each chain is most of the cost.
        fewer = {"chains": 2, "draws": 800} if self._source.rows > _MANY_ROWS else {}
        fit = bridged(self, model, **PILOT | fewer)
        return fit, fit.trace["posterior"].to_dataset() if fit.reliable and fit.trace else None

    def _draws(self, rest: pm.Model, posterior: xr.Dataset) -> dict[str, Array]:
        """The effect and the free variables of `rest`, shaped (chain, draw, ...). Empty if some are lacking."""
        element = self._tested

        def read(name: str) -> Array:
            dims = self._source.model.named_vars_to_dims.get(name, ())
            order = dims if set(dims) == set(posterior[name].dims) - {"chain", "draw"} else [...]
            return posterior[name].transpose("chain", "draw", *order).to_numpy()

        whole = read(element.name)
        flat = whole.reshape(*whole.shape[:2], -1)
        draws = {"effect": flat[..., element.place]}
        for variable in rest.free_RVs:
            if variable.name in posterior:
                draws[variable.name] = read(variable.name)
            elif variable.name == f"{element.name}_others" and variable.type.shape == (flat.shape[2] - 1,):
                draws[variable.name] = np.delete(flat, element.place, 2)
            else:
                return {}
        return draws

    # Beside the hypotheses on its effect, this study takes those on the whole model.

    @property
    def defaults(self) -> tuple[Hypothesis | None, Hypothesis]:  # type: ignore[override]
        return self.parameter.default or self.as_written, PointNull()

    def default_null(self, alternative: Hypothesis | None = None) -> Hypothesis:
        return self.as_written if isinstance(alternative, Order) else PointNull()

    def bind(self, hypothesis: Hypothesis) -> Any:
        if isinstance(hypothesis, Order):
            if str(hypothesis) not in self._restrictions:
                self._restrictions[str(hypothesis)] = Restriction(self._source, hypothesis)
            return [(0.0, self._restrictions[str(hypothesis)])]
        if isinstance(hypothesis, AsWritten):
            return [(0.0, hypothesis)]
        return self._tested and super().bind(hypothesis)

    def in_words(self, hypothesis: Hypothesis) -> str:
        if isinstance(hypothesis, Order):
            return f"the model's priors were restricted to {hypothesis}"
        return (
            "the model had its own priors"
            if isinstance(hypothesis, AsWritten)
            else super().in_words(hypothesis)
        )

    def estimands(self, alternative: Hypothesis, null: Hypothesis) -> dict[str, str]:
        # An order would bend the estimate towards itself.
        return (
            {}
            if isinstance(alternative, Order) or not self._element
            else super().estimands(alternative, null)
        )

    def build(self, pieces: Pieces[Any]) -> pm.Model:
        if not isinstance(piece := pieces[0][1], AsWritten):
            return super().build(pieces)
        with pm.Model(model=None) as model:
            piece.observe() if isinstance(piece, Restriction) else self._as_written(deterministics=True)
        return self._finished(model)

    def fit_options(self, model: pm.Model, *, is_checked: bool) -> dict[str, Any]:
        options = super().fit_options(model, is_checked=False)
        return options | {"target_error": 0.0015, "max_evaluations": 2**18}

    def posterior(self, piece: Any, parameter: str) -> Component | None:
        if parameter == "effect":
            parameter = self._tested.label
        return (
            super().posterior(piece, "effect") if self._element and parameter == self._element.label else None
        )
