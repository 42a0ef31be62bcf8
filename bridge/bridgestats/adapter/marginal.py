"""The marginal likelihood of a PyMC model."""

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bridgestats._types import Floats, Seed
from bridgestats.adapter import bambi_models, traces
from bridgestats.adapter.checks import cuts
from bridgestats.adapter.checks.comparability import deferred_basis
from bridgestats.adapter.checks.normalisation import missing_constant
from bridgestats.adapter.checks.observations import require_normalised_likelihoods
from bridgestats.adapter.checks.transforms import require_constraining_transforms
from bridgestats.adapter.checks.truncations import require_accurate_truncation
from bridgestats.adapter.declarations import as_names, declaration_of, reparameterised
from bridgestats.adapter.discrete import MAX_TAIL, Summation
from bridgestats.adapter.forms import Form
from bridgestats.adapter.graphs import graph_work
from bridgestats.adapter.parameters import Parameters
from bridgestats.adapter.sampling import Run
from bridgestats.adapter.strategy import Fit, Search, Strategy
from bridgestats.adapter.terms import require_supported
from bridgestats.draws import require_enough, require_tractable
from bridgestats.estimator import DEFAULT_BUDGET, Precision, generator
from bridgestats.progress import reporter
from bridgestats.results import Estimate

_MAX_SAMPLED_ELEMENTS = 2**26


def marginal_likelihood(
    model: Any,
    trace: Any = None,
    *,
    allow_improper: Iterable[str] = (),
    random_seed: Seed = None,
    progressbar: bool = False,
    draws: int = 500,
    chains: int = 8,
    target_error: float | None = None,
    max_evaluations: int = DEFAULT_BUDGET,
    search: Search = True,
) -> Estimate:
    """Estimate the log marginal likelihood of a PyMC model by bridge sampling.

    Parameters
    ----------
    model : pymc.Model or bambi.Model
        Its discrete latent variables are summed out.
    trace : xarray.DataTree, optional
        MCMC or SMC draws of every free variable. Without it the model is sampled by NUTS, or by tempering
        if it has no useful gradient. If the draws missed a mode or the neck of a funnel, the estimate has new ones.
    allow_improper : iterable of str
        The Flat, HalfFlat, Potential and CustomDist terms to take as they stand. Names that the model
        lacks are ignored, so that one list can serve several models. Potentials that only rule out values of
        proper priors need no naming, and those priors are renormalised.
    random_seed : int, SeedSequence or Generator, optional
        The same seed gives the same numbers.
    progressbar : bool
        Whether to show progress.
    draws, chains : int
        The draws in each chain and the number of chains, where there is no trace.
    target_error : float, optional
        Add proposal points, and draws where there is no trace, until the standard error is at most this.
    max_evaluations : int
        The most proposal points that a bridge may use in reaching `target_error`.
    search : bool or "thorough"
        Whether to look for mass that the draws missed. True tempers from the prior if a quick search finds any sign
        of it, and "thorough" does so regardless, up to 50 parameters. Pass False only if there is one mode.

    Returns
    -------
    Estimate
        Check its ``reliable`` before using it.

    Raises
    ------
    ValueError
        If the model's log density is not a normalised density and cannot be made one, its discrete variables
        cannot be summed, or the trace is not from this model and these data.

    References
    ----------
    Meng and Wong (1996), Statistica Sinica 6.

    Examples
    --------
    Under a uniform prior, each of the 11 possible counts is as likely as any other.

    >>> import numpy as np
    >>> import pymc as pm
    >>> import bridgestats
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("k", 10, pm.Beta("rate", 1, 1), observed=2)
    >>> estimate = bridgestats.marginal_likelihood(model, random_seed=1)
    >>> print(estimate.reliable, f"{np.exp(-estimate.log_marginal):.1f}")
    True 11.0
    """
    source = bambi_models.built(model)
    model, allowed = bambi_models.as_model(source), as_names(allow_improper)
    precision, rng = Precision(target_error, max_evaluations), generator(random_seed)
    if not all(isinstance(count, Integral) and count > 0 for count in (draws, chains)):
        raise ValueError(f"draws and chains must be positive integers, not {draws!r} and {chains!r}.")
    require_enough(chains, draws)
    if search not in (True, False, "thorough"):
        raise ValueError(f'search must be True, False or "thorough", not {search!r}.')

    with reporter(progressbar) as report:
        with graph_work():
            if reparameterise := reparameterised(model):
                easier = reparameterise()
                if trace is None or traces.has_draws_of(trace, easier):
                    model = easier
                elif model.discrete_value_vars:
                    model, trace = easier, None
            require_supported(model, allowed)
            parameters = Parameters(model)
            require_tractable(parameters.columns(parameters.continuous).size)
            require_constraining_transforms(model)
            require_accurate_truncation(parameters, None)
            require_normalised_likelihoods(parameters, None, allowed)
            search_rng = generator(deepcopy(rng))
            form = Form(parameters, Summation(parameters, search_rng) if parameters.discrete else None)
            density = parameters.density() if form.summation else form.density
        reading = traces.read(trace, source, form) if trace is not None and form.start.size else None
        fit, points = _fit(form, reading, Strategy(chains, draws, precision, search, rng, search_rng, report))
        estimate = _with_trace(fit, points, reading)
        points = points.reshape(points.shape[0] * points.shape[1], -1)
        try:
            if fit.run.points.size:
                fit.form.density.require_stable(fit.run.points[-1, -1])
            require_accurate_truncation(parameters, points)
            require_normalised_likelihoods(parameters, points, allowed)
            constant, error = missing_constant(parameters, points, allowed, precision, rng, report)
            share, share_error = cuts.log_share(parameters, density, points, allowed, rng)
        except ValueError:
            if estimate.reliable:
                raise
            # Poor draws may be the cause, and the verdict on them says more. Without its constant there is no value.
            return replace(estimate, log_marginal=np.nan)
    error = math.hypot(estimate.error, error, share_error)
    if estimate.reliable and target_error is not None and error > target_error:
        estimate = estimate.noting(missed_target=target_error)
    constant += declaration_of(model).log_constant
    estimate = replace(estimate, log_marginal=estimate.log_marginal + constant - share, error=error)
    return replace(
        estimate,
        _build_trace=lambda: bambi_models.as_reported(estimate.trace, source),
        _find_basis=deferred_basis(bambi_models.as_model(source), allowed),
    )


def _fit(form: Form, reading: traces.Reading | None, strategy: Strategy) -> tuple[Fit, Floats]:
    """The fit, and its draws of all the model's variables."""
    if not form.start.size:
        shape = (strategy.chains, strategy.draws) if form.summation else (1, 1)
        fit = Fit(form, _exact(form), Run(np.empty((*shape, 0)), {}))
    elif reading:
        fit = strategy.from_draws(form, reading.run)
    elif strategy.draws * strategy.chains * form.parameters.start.size > _MAX_SAMPLED_ELEMENTS:
        raise ValueError(f"Draws times chains times parameters must be at most {_MAX_SAMPLED_ELEMENTS:,}.")
    else:
        fit = strategy.from_scratch(form)
    points = fit.form.restore(fit.run.points)
    if form.summation is None:
        return fit, points
    flat = points.reshape(-1, points.shape[2])
    tail = form.summation.tail(flat)
    if not tail <= MAX_TAIL or form.summation.misses_a_peak(flat):
        form.summation.widen()
        return _fit(Form(form.parameters, form.summation), reading, strategy)
    # Even if its probabilities fall as slowly as 1/n², a count has under ten times this much beyond its range.
    estimate = replace(fit.estimate, error=fit.estimate.error + 10 * tail).noting(summed=form.summation.names)
    return replace(fit, estimate=estimate), points


def _exact(form: Form) -> Estimate:
    value = float(form.density.graph(*form.layout.split(form.start))[0])
    if not value < np.inf or (form.summation and value == -np.inf):
        raise ValueError(
            f"The model's log density is {value}. Check its data and parameters with model.debug()."
        )
    return Estimate(value, 0.0)


def _with_trace(fit: Fit, points: Floats, reading: traces.Reading | None) -> Estimate:
    if reading and fit.run is reading.run:
        if fit.estimate.diagnostics.foreign_draws and not reading.confirmed:
            raise ValueError(
                "The draws do not follow this model's posterior: they are from a variational fit, another model or "
                "other data. Sample this model by MCMC, or pass no trace."
            )
        return replace(fit.estimate, _build_trace=lambda: reading.tree)
    if not points.size:
        return fit.estimate
    # The density that was sampled is then not the model's own.
    is_restated = fit.form.summation or fit.form.noncentred
    statistics = {
        name: each for name, each in fit.run.statistics.items() if not (is_restated and name == "logp")
    }
    return replace(fit.estimate, _build_trace=fit.form.parameters.trace_builder(points, statistics))
