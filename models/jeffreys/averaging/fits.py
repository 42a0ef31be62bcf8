"""Averaging by fitting models one at a time, which any family with an `evidence` can do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.matched import matched_sides
from jeffreys.averaging.outcome import Outcome, Posteriors
from jeffreys.averaging.space import Included, ModelSpace
from jeffreys.comparison.evidences import MAX_BRIDGE_FITS, Method, evidence, gap_in_errors
from jeffreys.core.term_study import MAX_LISTED, JointPosterior, TermStudy
from jeffreys.data.names import INTERCEPT
from jeffreys.hypotheses.g_priors import PriorOnG
from jeffreys.hypotheses.terms import Terms
from jeffreys.numerics.adaptive import Integral
from jeffreys.numerics.distributions import Component, Draws
from jeffreys.parallel import in_order
from jeffreys.progress import track

type Strategy = Literal["auto", "enumeration", "search"]

#: Up to this many models are all fitted, even by the bridge.
SMALL_SPACE = 128
MAX_FITS = 2**15

_SCREENED_MASS = 0.99
_CLOSE_ENOUGH = 0.2  # A screened model with a larger error counts for more than its weight.
_LIGHTEST = 1e-6  # A model with a smaller share of a posterior is left out of it.
_MOST_DRAWS = 2**19  # Kept over all the models together.
_JOINT_DRAWS = 2**16  # Shared among the models' joint posteriors.


class Fit(NamedTuple):
    """One model's log marginal likelihood less the study's baseline, and what else its fit gave."""

    log_ratio: float
    error: float
    check: Integral | None
    draws: dict[str, Array] | None


def _fit(study: TermStudy[Any], hypothesis: Terms, method: Method, seed: int, most_draws: int) -> Fit:
    found = evidence(study, hypothesis, method=method, random_seed=seed, progressbar=False)
    draws = None
    if found.trace is not None:
        variables = found.trace["posterior"].to_dataset()
        count = variables.sizes["chain"] * variables.sizes["draw"]
        draws = {
            name: np.reshape(values.values, (count, *values.shape[2:]))[:: -(-count // most_draws)].copy()
            for name in ("intercept", "coefficients", "sigma", "dispersion")
            if (values := variables.get(name)) is not None
        }
    return Fit(float(found.log_ratio), float(found.raw_error), found.check, draws)


@dataclass
class Fitter:
    """One call of `average`. Each model's fit has a seed of its own, so that no executor changes the answer."""

    study: TermStudy[Any]
    space: ModelSpace
    g_prior: PriorOnG
    method: Method
    strategy: Strategy
    keep: int
    leading: int
    tolerance: float
    max_sweeps: int | None
    executor: Executor | None
    rng: np.random.Generator
    progressbar: bool | None

    def __post_init__(self) -> None:
        self._entropy = int(self.rng.integers(2**63))

    def hypothesis(self, model: Included) -> Terms:
        return Terms(self.space.names(model), self.g_prior)

    def track[T](self, items: Sequence[T]) -> Iterator[T]:
        return track(items, "Averaging posteriors", len(items), self.progressbar)

    def fit(self, models: Included, method: Method) -> list[Fit]:
        seeds = (np.random.SeedSequence([self._entropy, *np.flatnonzero(model) + 1]) for model in models)
        most_draws = max(_MOST_DRAWS // max(len(models), 1), 250)
        tasks = (
            (self.study, self.hypothesis(model), method, int(seed.generate_state(1)[0]), most_draws)
            for model, seed in zip(models, seeds, strict=True)
        )
        return list(
            track(in_order(self.executor, _fit, tasks), "Fitting models", len(models), self.progressbar)
        )


def fit_models(fitter: Fitter, screened: tuple[Array, Array] | None = None) -> Outcome:
    """Fit every model or, if a large space has been screened, those that hold nearly all the mass.

    `screened` has approximations to `Study.integrate` for the space's listed models, and their errors.
    """
    space, method = fitter.space, fitter.method
    if fitter.strategy == "search":
        raise ValueError(f"this {type(fitter.study).__name__} has no search, which needs quicker evidence")
    _require_at_most(space.count, MAX_LISTED)
    models = space.listed()
    log_prior = space.log_prior[models.sum(1)]
    log_ratios, errors = np.zeros((2, len(models)))
    fitted = np.arange(len(models))
    if screened and len(models) > SMALL_SPACE:
        log_ratios[:], errors[:] = screened
        fitted = _leading(log_ratios + log_prior, errors)
        # Beside a strong interaction, its main effects are weighed by models that hold next to no mass.
        for sides in matched_sides(space, models) if any(space.needs) else ():
            for side in sides:
                fitted = np.union1d(fitted, side[_leading(log_ratios[side] + log_prior[side], errors[side])])
    _require_at_most(len(fitted), MAX_FITS)
    # The smallest model is quick, and shows which route the rest will take.
    fits = fitter.fit(models[:1], method)
    if fits[0].draws is not None:
        _require_at_most(len(fitted), MAX_BRIDGE_FITS)
    fits += fitter.fit(models[fitted[1:]], method)
    log_ratios[fitted], errors[fitted] = np.transpose([fit[:2] for fit in fits])

    probabilities = softmax(log_ratios + log_prior)
    is_fitted = np.isin(np.arange(len(models)), fitted)
    posteriors = FittedPosteriors(fitter, models[fitted], probabilities[fitted], [fit.draws for fit in fits])
    outcome = listed_outcome(space, models, log_ratios, errors, posteriors, is_fitted)
    if any(fit.draws is not None for fit in fits):
        outcome.method = "bridge"
    if not is_fitted.all():
        outcome.notes.append(
            f"The {len(fitted):,} leading models were fitted. The rest are approximated, and counted in the "
            f"errors; they hold {probabilities[~is_fitted].sum():.2%} of the posterior."
        )
    elif all(fit.check is not None for fit in fits):
        outcome.columns = {**outcome.columns, **_beside_quadrature(fits)}
        checks = np.array([fit.check for fit in fits])[:, 0]
        outcome.term_columns = {"p_incl_quadrature": np.exp(_normalised(models, checks + log_prior)[2])}
    return outcome


def listed_outcome(
    space: ModelSpace,
    models: Included,
    log_ratios: Array,
    errors: Array,
    posteriors: Posteriors,
    is_fitted: Included,
    *,
    is_biased: bool = False,
) -> Outcome:
    """From every model's evidence by quadrature, the smallest model first.

    If it `is_biased`, the fits' errors tend to have one sign, and cancel only as far as both sides share them.
    """
    log_probabilities, log_out, log_in = _normalised(models, log_ratios + space.log_prior[models.sum(1)])
    # How far each model's error moves each term's log odds. Those of approximations may all lean one way.
    shifts = errors[:, None] * np.exp(log_probabilities[:, None] - np.where(models, log_in, log_out))
    odds_errors = np.linalg.norm(shifts[is_fitted], axis=0) + shifts[~is_fitted].sum(0)
    if is_biased:
        odds_errors += np.abs(is_fitted @ np.where(models, shifts, -shifts))
    return Outcome(
        "enumeration" if is_fitted.all() else "screening",
        "quadrature",
        log_in,
        log_out,
        np.bincount(models.sum(1), np.exp(log_probabilities), len(space.log_prior)),
        models,
        log_probabilities,
        log_ratios - log_ratios[0],
        posteriors,
        errors=(odds_errors * np.exp(log_in + log_out), odds_errors),
        columns={"error": np.hypot(errors, errors[0]) * models.any(1)},
    )


def bridge_leading(outcome: Outcome, fitter: Fitter) -> None:
    """Fit the best models of an outcome by the bridge too, and add the results to its table of models."""
    log_prior = fitter.space.log_prior[outcome.models.sum(1)]
    best = np.argsort(-(outcome.log_bayes_factors + log_prior), kind="stable")[: fitter.leading]
    # Seeds follow the model, so the smallest gets the same fit if it is also among the best.
    smallest, *fits = fitter.fit(
        np.vstack([np.zeros_like(outcome.models[0]), outcome.models[best]]), "bridge"
    )
    larger = outcome.models[best].any(1)
    found = {
        "bridge": [fit.log_ratio - smallest.log_ratio for fit in fits],
        "error": np.hypot([fit.error for fit in fits], smallest.error) * larger,
        "gap": _beside_quadrature([smallest, *fits])["gap"][1:],
    }
    outcome.columns = {name: np.full(len(outcome.models), np.nan) for name in found}
    for name, values in found.items():
        outcome.columns[name][best] = values
    outcome.notes.append(
        f"The best {len(best)} models were also fitted by the bridge; the average is by quadrature."
    )


def _beside_quadrature(fits: Sequence[Fit]) -> dict[str, Array]:
    """Quadrature's log Bayes factors against the first model, and the bridge's gaps from them."""
    routes = np.array([fit[:2] for fit in fits]).T, np.array([fit.check for fit in fits]).T
    bridge, quadrature = ((values - values[0], np.hypot(errors, errors[0])) for values, errors in routes)
    return {"quadrature": quadrature[0], "gap": gap_in_errors(bridge, quadrature)}


def _require_at_most(count: float, limit: int) -> None:
    if count > limit:
        raise ValueError(
            f"{count:,.0f} models are too many to fit one by one (the limit is {limit:,}): "
            "use fewer terms, or name some in always="
        )


def _leading(log_weights: Array, errors: Array) -> Rows:
    """The first model, and the fewest that hold nearly all the weight, or more if the rest are doubtful."""
    stakes = softmax(log_weights) * np.clip(errors / _CLOSE_ENOUGH, 1, 10)
    ranks = np.argsort(stakes)
    return np.union1d([0], ranks[np.cumsum(stakes[ranks]) > 1 - _SCREENED_MASS])


def _normalised(models: Included, log_weights: Array) -> tuple[Array, Array, Array]:
    """The log probability of each model, of each term being out, and of its being in."""
    log_probabilities = log_weights - np.logaddexp.reduce(log_weights)
    log_out, log_in = (
        np.array([np.logaddexp.reduce(log_probabilities[chosen]) for chosen in side.T])
        for side in (~models, models)
    )
    return log_probabilities, log_out, log_in


class FittedPosteriors(Posteriors):
    """Posteriors from each model's own: without sampling where the study has them, and else from draws."""

    def __init__(
        self, fitter: Fitter, models: Included, weights: Array, draws: list[dict[str, Array] | None]
    ) -> None:
        self._fitter, self._models, self._weights = fitter, models, weights / weights.sum()
        self._draws, self._from_draws = draws, fitter.method == "bridge" and all(draws)
        self.study, self._present = fitter.study, fitter.space.over_coefficients(models)
        self._pieces: dict[int, Any] = {}
        self._joints: dict[int, JointPosterior | None] = {}

    def conditional(self, position: int) -> list[tuple[float, Component]]:
        having = np.flatnonzero(self._present[:, position - 1]) if position else np.arange(len(self._models))
        if not having.size:
            return []
        weights = np.maximum(self._weights[having], 1e-300)
        heavy = weights >= _LIGHTEST * weights.sum()
        parts, sampled = [], {}
        for model, weight in self._fitter.track(list(zip(having[heavy], weights[heavy], strict=True))):
            exact = None if self._from_draws else self._exact(model, position)
            if exact is None:
                sampled[model] = weight
            else:
                parts.append((weight, exact))
        if sampled:
            values = [self._of(model, position, draws) for model, draws in self._draws_of(list(sampled))]
            shares = [
                np.full(len(each), w / len(each)) for each, w in zip(values, sampled.values(), strict=True)
            ]
            parts.append((sum(sampled.values()), Draws(np.concatenate(values), np.concatenate(shares))))
        return parts

    def _joint(self, model: int) -> JointPosterior | None:
        if model not in self._pieces and not self._from_draws:
            ((_, self._pieces[model]),) = self.study.bind(self._fitter.hypothesis(self._models[model]))
            size = int(_JOINT_DRAWS * self._weights[model]) + 1
            self._joints[model] = self.study.joint_posterior(self._pieces[model], size)
        return self._joints.get(model)

    def _exact(self, model: int, position: int) -> Component | None:
        if joint := self._joint(model):
            return joint.marginal(int(self._present[model, :position].sum()))
        name = [INTERCEPT, *self.study.design.column_names][position]
        return self.study.posterior(self._pieces[model], "`g`" if name == "g" else name)

    def _of(self, model: int, position: int, draws: dict[str, Array]) -> Array:
        if not position:
            return draws["intercept"]
        return draws["coefficients"][:, self._present[model, : position - 1].sum()]

    def _draws_of(self, models: list[int]) -> list[tuple[int, dict[str, Array]]]:
        """The draws of these models, sampling now any that quadrature weighed."""
        lacking = [model for model in models if self._draws[model] is None]
        for model, fit in zip(lacking, self._fitter.fit(self._models[lacking], "bridge"), strict=True):
            self._draws[model] = fit.draws
        return [(model, self._draws[model] or {}) for model in models]

    def draws(self, size: int, rng: np.random.Generator) -> tuple[Included, dict[str, Array]]:
        chosen = rng.choice(len(self._models), size, p=self._weights)
        joint: dict[str, Array] = {"coefficients": np.zeros((size, self._present.shape[1]))}
        counts = np.bincount(chosen)
        known = {model: self._joint(model) for model in self._fitter.track(np.flatnonzero(counts).tolist())}
        drawn = [(model, each.draws(counts[model], rng)) for model, each in known.items() if each]
        for model, draws in drawn + self._draws_of([model for model, each in known.items() if not each]):
            rows = np.flatnonzero(chosen == model)
            picks = np.resize(rng.permutation(len(draws["intercept"])), len(rows))
            for name, values in draws.items():
                if name == "coefficients":
                    joint[name][np.ix_(rows, self._present[model])] = values[picks]
                else:
                    joint.setdefault(name, np.empty(size))[rows] = values[picks]
        return self._models[chosen], joint
