"""Choosing how to weigh a study's models."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any, overload

import numpy as np

from jeffreys.arrays import Seed, count, positive, require
from jeffreys.averaging.fits import Fitter, Strategy, bridge_leading, fit_models
from jeffreys.averaging.results import ModelAverage
from jeffreys.averaging.space import ModelSpace
from jeffreys.comparison.evidences import MAX_BRIDGE_FITS, Method
from jeffreys.core.study import Study
from jeffreys.core.term_study import MAX_LISTED, TermStudy
from jeffreys.hypotheses.g_priors import PriorOnG
from jeffreys.hypotheses.model_priors import ModelPrior
from jeffreys.hypotheses.terms import checked_g_prior, term_names
from jeffreys.progress import quiet_on_request

_MAX_KEPT = 2**20


@overload
def average(study: TermStudy[Any], *priors: Any, **options: Any) -> ModelAverage: ...
@overload
def average(study: Study[Any], *priors: Any, **options: Any) -> Any: ...
@quiet_on_request
def average(
    study: Any,
    g_prior: Any = None,
    model_prior: ModelPrior | None = None,
    *,
    always: str | Iterable[str] = (),
    executor: Executor | None = None,
    method: Method = "auto",
    strategy: Strategy = "auto",
    keep: int = 1000,
    leading: int = 10,
    tolerance: float = 0.001,
    max_sweeps: int | None = None,
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> Any:
    """Average over every model that can be made of a study's terms.

    A factor's columns enter and leave together, and an interaction enters only with its main effects. Any
    subclass of `jeffreys.core.term_study.TermStudy` can be averaged; that class says what it must supply.

    Parameters
    ----------
    study : Regression, Anova or GLM
        Its formula has the terms to choose among.
    g_prior, model_prior
        None is the study's default: for a regression, ``ZellnerSiow()`` and ``BetaBinomial(1, 1)``.
    always
        Terms that every model has, along with their main effects. The model prior is on the rest.
    executor
        Any `concurrent.futures.Executor`, such as a Dask client's ``get_executor()``, for the subtrees,
        chains or fits. It never changes the answer. By default, enumeration and search use every core.
    method : {"auto", "bridge", "quadrature"}
        With "bridge", a linear model's space of up to 128 models is averaged from PyMC fits alone. A larger
        one is averaged by quadrature, with its `leading` models fitted too and shown beside.
    strategy : {"auto", "enumeration", "search"}
        "auto" enumerates up to 2^30 linear models or 2^20 GLMs, and above that searches by MCMC.
    keep
        How many of the best models a large space keeps for `ModelAverage.models`.
    tolerance, max_sweeps
        A search stops when every inclusion probability has a Monte Carlo error below `tolerance`, or after
        `max_sweeps` sweeps of each chain. By default that is a few minutes of one core.
    random_seed, progressbar
        As for `evidence`. Enumeration by quadrature needs no seed.

    Returns
    -------
    ModelAverage
        Inclusion probabilities, the best models, and averaged posteriors and predictions.

    References
    ----------
    Ly and others (2020); Liang and others (2008).

    Examples
    --------
    >>> import jeffreys as jf
    >>> result = jf.average(jf.Regression("y ~ .", jf.datasets.us_crime()))
    >>> print(f"{result.summary().p_incl['Ineq']:.3f}")
    0.997
    """
    route = {"method": method, "random_seed": random_seed, "progressbar": progressbar}
    if isinstance(study, Study) and (
        own := study.own_average(g_prior, model_prior, term_names(always), **route)
    ):
        return own
    g_prior, model_prior = _checked_priors(study, g_prior, model_prior)
    _require_choice("method", method, ("auto", "bridge", "quadrature"))
    _require_choice("strategy", strategy, ("auto", "enumeration", "search"))
    keep, leading = int(count(keep, "keep", 1)), int(count(leading, "leading", 1))
    require(keep <= _MAX_KEPT, f"keep must be at most {_MAX_KEPT:,}", keep)
    require(leading <= MAX_BRIDGE_FITS, f"leading must be at most {MAX_BRIDGE_FITS:,}", leading)
    require(positive(tolerance, "tolerance") <= 0.1, "tolerance must be at most 0.1", tolerance)
    max_sweeps = None if max_sweeps is None else int(count(max_sweeps, "max_sweeps", 50))
    if executor is not None and not hasattr(executor, "submit"):
        raise ValueError(f"executor must be a concurrent.futures.Executor, not {executor!r}")

    space, rng = ModelSpace(study, model_prior, term_names(always)), np.random.default_rng(random_seed)
    fitter = Fitter(
        study,
        space,
        g_prior,
        method,
        strategy,
        max(keep, leading, 10),
        leading,
        tolerance,
        max_sweeps,
        executor,
        rng,
        progressbar,
    )
    outcome = study.weigh_models(fitter) or fit_models(fitter)
    if method == "bridge" and outcome.method != "bridge":
        bridge_leading(outcome, fitter)
    # The result may sample more models later, when the executor could be shut down.
    fitter.executor = None
    again = partial(
        average, study, model_prior=model_prior, always=space.always, strategy=strategy, keep=keep
    )
    return ModelAverage(
        study, space, g_prior, model_prior, outcome, again if space.count <= MAX_LISTED else None
    )


def _checked_priors(study: object, g_prior: object, model_prior: object) -> tuple[PriorOnG, ModelPrior]:
    if not isinstance(study, TermStudy):
        raise ValueError(
            "average needs the data, in a study with a formula such as Regression('y ~ .', data), not a "
            f"{type(study).__name__}; to average named hypotheses, use compare"
        )
    checked = checked_g_prior(g_prior) or study.g_prior
    if checked.piece(1.0).shape:
        raise ValueError(f"average takes one prior on g, not an array of them: {checked}")
    model_prior = study.model_prior if model_prior is None else model_prior
    if not isinstance(model_prior, ModelPrior):
        raise ValueError(f"model_prior must be BetaBinomial(a, b) or Bernoulli(p), not {model_prior!r}")
    return checked, model_prior


def _require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
