"""Whole models weighed against each other: PyMC's, Bambi's, a study's, or ones that are already fitted."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from inspect import signature
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import bridgestats
from bridgestats import Estimate
from bridgestats.adapter import bambi_models
from bridgestats.adapter.checks.comparability import basis_of, require_comparable
from bridgestats.adapter.declarations import as_names
from bridgestats.adapter.distributions import has_custom_density
from jeffreys.arrays import Number, Seed, count, finite, log_sum, one, positive, require
from jeffreys.comparison.comparisons import Comparison, ModelPrior, prior_probabilities
from jeffreys.comparison.evidences import Method, require_reliable
from jeffreys.comparison.posteriors import Posterior, from_draws
from jeffreys.comparison.predictions import averaged_predictions
from jeffreys.comparison.traces import NoParameter, require_one_element
from jeffreys.core.study import Study
from jeffreys.data.names import require_known
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.numerics.distributions import Distribution, PointMass
from jeffreys.progress import track

if TYPE_CHECKING:
    from jeffreys.numerics.distributions import Component


class ModelComparison(Comparison):
    """The `Comparison` that `compare_models` gives, which also averages over the models' draws.

    Examples
    --------
    >>> import jeffreys as jf
    >>> from bridgestats import Estimate
    >>> fits = {"neither": Estimate(-12, 0), "age": Estimate(-10, 0), "age and dose": Estimate(-11, 0)}
    >>> table = jf.compare_models(fits).inclusion({"dose": ["age and dose"]})
    >>> print(f"{table.log_bf_incl['dose']:.2f}")
    -0.43
    """

    def __init__(
        self,
        fits: Mapping[str, Estimate],
        prior: dict[str, float],
        models: Mapping[str, Any],
        notes: list[str],
    ) -> None:
        super().__init__(fits, {name: (fit.log_marginal, fit.error) for name, fit in fits.items()}, prior)
        self._models, self._notes = models, notes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_models": {}}  # A user's model need not pickle.

    def notes(self) -> list[str]:
        """What each study stands for, and any check that could not be made."""
        return self._notes

    def posterior(
        self, parameter: str | None = None, *, absent: float | Mapping[str, float] | None = None
    ) -> Posterior:
        """The model-averaged posterior of one number, which some of the models may fix.

        Parameters
        ----------
        parameter : str, optional
            A scalar variable, or an element such as "beta[age]". By default "effect".
        absent : float or dict, optional
            Its value in the models that lack it, such as 0 for a slope: one number, or one for each by name.

        Returns
        -------
        Posterior
        """
        parameter, parts, lacking = parameter or "effect", list[tuple[float, "Component"]](), list[str]()
        for name in absent if isinstance(absent, Mapping) else ():
            require_known(name, self.evidence, "model")
        require_one_element([fit.trace for fit in self.evidence.values()], parameter)
        for name, probability in self.probabilities.items():
            fit, value = self.evidence[name], absent.get(name) if isinstance(absent, Mapping) else absent
            if fit.trace is None and fit.diagnostics.draws:
                raise ValueError(f"model {name!r} has no named draws, as its estimate was made from arrays")
            try:
                part = from_draws(fit, parameter, f"model {name!r}")
            except NoParameter as error:
                if fit.trace and f"{parameter}_centered" in fit.trace["posterior"]:
                    raise ValueError(
                        f"the study {name!r} has {parameter} only at the predictors' means, as {parameter}_centered: "
                        "give compare_models the Bambi model itself"
                    ) from None
                lacking.append(str(error))
                if value is None and self.prior[name]:
                    raise ValueError(
                        f"{error}. If the model fixes it, give that value, as in absent=0"
                    ) from None
                part = PointMass(one(finite(value or 0, "absent"), "absent"))
            parts += [(float(probability), part)] * int(probability > 0)
        if len(lacking) == len(self.evidence):
            raise ValueError(f"no model has {parameter!r}: {lacking[-1]}")
        return Posterior(Distribution(parts), parameter)

    def inclusion(self, groups: Mapping[str, Iterable[str]]) -> pd.DataFrame:
        """For each group of models, its prior and posterior probability, and its log Bayes factor against the rest.

        Parameters
        ----------
        groups : dict
            The names of the models in each group, such as all that have one predictor. Groups may overlap.

        Returns
        -------
        pandas.DataFrame
            `prior_incl`, `p_incl`, `log_bf_incl` and `log_bf_incl_error`, with a row for each group.
        """
        if not isinstance(groups, Mapping) or not groups:
            raise ValueError('give the groups as a dict of lists, such as {"age": ["age", "age and dose"]}')
        rows, possible = {}, {name for name, prior in self.prior.items() if prior}
        for group, given in groups.items():
            members = [given] if isinstance(given, str) else list(given)
            for name in members:
                require_known(name, self.evidence, "model")
            sides = possible.intersection(members), possible.difference(members)
            require(all(sides), f"the group {group!r} must hold some, but not all, of the prior probability")
            (prior, log_in, error_in), (rest, log_out, error_out) = map(self._pooled, sides)
            log_bf = log_in - log_out - math.log(prior / rest)
            rows[group] = prior, math.exp(log_in), log_bf, math.hypot(error_in, error_out)
        columns = ["prior_incl", "p_incl", "log_bf_incl", "log_bf_incl_error"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("group")

    def _pooled(self, members: Collection[str]) -> tuple[float, float, float]:
        """These models' prior probability, log posterior probability, and the error of their evidence."""
        logs = {name: float(each) for name, each in self._log_probabilities.items() if name in members}
        total = float(log_sum(logs.values()))
        errors = (
            math.exp(each - total) * self.evidence[name].error
            for name, each in logs.items()
            if each > -math.inf
        )
        return sum(self.prior[name] for name in logs), total, math.hypot(*errors)

    def sample_predictive(
        self, data: Any = None, *, variable: str | None = None, size: int = 4000, random_seed: Seed = None
    ) -> xr.DataArray:
        """Model-averaged predictions: each comes from a model that is drawn by its posterior probability.

        Parameters
        ----------
        data : frame or dict of arrays, optional
            New rows, under the names of a PyMC model's `pm.Data` or of a Bambi model's columns. By default,
            the data that the models now hold.
        variable : str, optional
            An observed variable, or a Deterministic such as the mean. By default each model's one observed
            variable.
        size : int
            The number of draws.
        random_seed : int or Generator, optional
            The same seed gives the same draws.

        Returns
        -------
        xarray.DataArray
            Over "draw" and "row". The coordinate "model" says where each draw came from.
        """
        shares = {name: float(each) for name, each in self.probabilities.items() if self.prior[name]}
        if lacking := [name for name in shares if self._models.get(name) is None]:
            raise ValueError(
                f"predictions need the model of {lacking[0]!r}, which a saved result does not keep: give "
                "compare_models the pair (model, estimate)"
            )
        size, fits = int(one(count(size, "size", 1), "size")), {name: self.evidence[name] for name in shares}
        return averaged_predictions(
            self._models, fits, shares, data, variable, size, np.random.default_rng(random_seed)
        )

    def log_predict(self, *data: Any, **named: Any) -> Number:
        """Refused, as the density of further data needs a study."""
        raise ValueError("models give draws of further data, and not their density: use sample_predictive")


class _Entry(NamedTuple):
    """One of the models to compare. `error` is that of a constant within it."""

    model: Any
    trace: Any = None
    fit: Estimate | None = None
    options: Mapping[str, Any] = {}
    error: float = 0.0
    note: str = ""


def _require_fit_of(name: str, model: Any, fit: Estimate, allowed: frozenset[str]) -> None:
    """The estimate is weighed and the model predicts, so a mismatch would otherwise pass unseen."""
    if not fit.basis:
        return
    inner = bambi_models.as_model(model)
    own = basis_of(inner, frozenset(inner.named_vars))
    require_comparable({name: own and own._replace(improper=fit.basis.improper), "its estimate": fit.basis})
    # A custom prior is renormalised unless it is named. All else was accepted when the estimate was made.
    custom = {each.name for each in inner.free_RVs if has_custom_density(inner, each)}
    improper = allowed | (inner.named_vars.keys() - custom)
    # The sampler's statistics are left out, as they may be of the same model in other coordinates.
    draws = fit.trace and xr.DataTree.from_dict({"posterior": fit.trace["posterior"].to_dataset()})
    advice = f"the estimate of {name!r} is not of that model: pair it with the model that was fitted"
    try:
        again = bridgestats.marginal_likelihood(model, draws, allow_improper=improper, random_seed=0)
    except ValueError as error:
        raise ValueError(f"{advice}. {error}") from error
    gap = abs(again.log_marginal - fit.log_marginal)
    require(not again.reliable or gap <= 0.01 + 4 * math.hypot(again.error, fit.error), advice)


def _entry(name: str, given: Any, allowed: frozenset[str]) -> _Entry:
    first, second = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
    is_mismatched = second is not None and isinstance(first, Study) != isinstance(second, Hypothesis)
    if is_mismatched or isinstance(first, Hypothesis | tuple | list):
        raise ValueError(
            f"{name!r} must be a PyMC or Bambi model, a study or an estimate; or else a pair (model, trace), "
            "(model, estimate) or (study, hypothesis). For hypotheses alone use compare"
        )
    if isinstance(first, Study):
        hypothesis = first.default_alternative() if second is None else second
        model = first.model(hypothesis)
        options = first.fit_options(model, is_checked=False)
        error = max(float(getattr(piece, "error", 0)) for _, piece in first.bind(hypothesis))
        note = f"{name}: {first}; {first.describe(hypothesis)}"
        return _Entry(model, options={"allow_improper": (), **options}, error=error, note=note)
    if isinstance(first, Estimate | xr.DataTree) and second is None:
        return _Entry(None, fit=first if isinstance(first, Estimate) else bridgestats.load(first))
    model = bambi_models.built(first)
    if isinstance(second, Estimate):
        _require_fit_of(name, model, second, allowed)
        return _Entry(model, fit=second)
    return _Entry(model, second, options={"allow_improper": allowed})


def compare_models(
    models: Mapping[str, Any],
    model_prior: ModelPrior = None,
    *,
    allow_improper: Collection[str] = (),
    target_error: float | None = None,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
    **settings: Any,
) -> ModelComparison:
    """Weigh models of the same observations against each other, by bridge sampling.

    Parameters
    ----------
    models : dict
        Each value is a PyMC or Bambi model; a study, under its default alternative; or a finished
        `bridgestats.Estimate`. It may also be a pair: (model, trace) to reuse posterior draws,
        (study, hypothesis), or (model, estimate) to predict from a finished estimate.
    model_prior : dict or sequence of float, optional
        As for `compare`.
    allow_improper : collection of str
        The Flat, HalfFlat and Potential terms to take as they stand, which must be common to all the models.
        For a Potential that is a proper prior or a likelihood, see `bridgestats.vouch`.
    target_error : float, optional
        The standard error to reach in each log Bayes factor.
    method : {"auto", "bridge"}
        Both mean the bridge.
    random_seed, progressbar
        As for `evidence`.
    **settings
        For `bridgestats.marginal_likelihood`, such as `draws`, `chains` and `max_evaluations`.

    Returns
    -------
    ModelComparison
        Its `evidence` has each model's draws and diagnostics.

    Raises
    ------
    UnreliableEstimate
        If any model's estimate fails its checks.

    Examples
    --------
    >>> import jeffreys as jf
    >>> import pymc as pm
    >>> with pm.Model() as uniform:
    ...     _ = pm.Binomial("k", 10, pm.Beta("rate", 1, 1), observed=9)
    >>> with pm.Model() as fair:
    ...     _ = pm.Binomial("k", 10, 0.5, observed=9)
    >>> result = jf.compare_models({"uniform": uniform, "fair": fair}, random_seed=1)
    >>> print(f"{result.bf('uniform', 'fair'):.1f}")
    9.3
    """
    require(method in ("auto", "bridge"), 'PyMC models are weighed by method="bridge" alone')
    prior = prior_probabilities(models, model_prior, "models")
    known = signature(bridgestats.marginal_likelihood).parameters.keys() - {"model", "trace"}
    for name in settings:
        require_known(name, sorted(known), "setting")
    if target_error is not None:
        settings["target_error"] = one(positive(target_error, "target_error"), "target_error") / math.sqrt(2)
    entries = {name: _entry(name, given, as_names(allow_improper)) for name, given in models.items()}
    bases = {
        name: basis_of(each.fit or each.model, as_names(each.options.get("allow_improper", ())))
        for name, each in entries.items()
    }
    require_comparable(bases)
    rng, fits = np.random.default_rng(random_seed), {}
    for name, each in track(entries.items(), "Weighing models", len(entries), progressbar):
        options = {**each.options, **settings, "random_seed": int(rng.integers(2**63))}
        fit = each.fit or bridgestats.marginal_likelihood(each.model, each.trace, **options)
        require_reliable(fit, f"model {name!r}")
        fits[name] = replace(fit, error=fit.error + each.error) if each.error else fit
    notes = [each.note for each in entries.values() if each.note]
    if unchecked := [name for name, basis in bases.items() if basis is None]:
        notes.append(f"Not checked to be of the same data, as no PyMC model is behind them: {unchecked}.")
    if missed := [name for name, fit in fits.items() if fit.error > settings.get("target_error", math.inf)]:
        notes.append(f"The target error was not reached for {missed}: fit them with more max_evaluations.")
    return ModelComparison(fits, prior, {name: each.model for name, each in entries.items()}, notes)
