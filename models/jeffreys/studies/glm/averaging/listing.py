"""Every model of a space, each weighed as precisely as its share of the answer needs."""

from __future__ import annotations

from concurrent.futures import Executor
from contextlib import nullcontext
from itertools import chain

import numpy as np
from scipy.special import softmax

from jeffreys.arrays import Array
from jeffreys.averaging.fits import SMALL_SPACE, Fitter, fit_models, listed_outcome
from jeffreys.averaging.matched import matched_sides
from jeffreys.averaging.outcome import Outcome
from jeffreys.averaging.space import Included, ModelSpace
from jeffreys.parallel import or_threads
from jeffreys.studies.glm.averaging.posteriors import NEAR_NORMAL_ERROR, averaged_posteriors
from jeffreys.studies.glm.averaging.weights import FAILED, Weigher, predicted

# At most this much of the posterior is left to Laplace's approximation, in models of at most this probability.
_ROUGH_MASS, _ROUGH_MODEL = 0.02, 5e-4
_ROUGH_DOUBT = 0.004  # The most that their probabilities times their errors may add up to.
_MINOR = 0.02  # What a model's share of the side of a term counts for, beside its share of the whole.
# A model with this probability is held to this error, and the rest to this mean error.
_MATTERS, _ERROR, _MEAN_ERROR = 0.01, 0.01, 0.02
_THREADED_WORK = 0.1  # With less, threads spend their time waiting for one another.


def weigh_listed(fitter: Fitter, weigher: Weigher, *, is_unbounded: bool) -> Outcome:
    """Where some model's likelihood `is_unbounded`, the leading ones are fitted, as their tails are heavy."""
    space = fitter.space
    models = space.listed()
    log_prior = space.log_prior[models.sum(1)]
    is_quick = len(models) * weigher.work(models.shape[1] / 2) < _THREADED_WORK
    with nullcontext(fitter.executor) if is_quick else or_threads(fitter.executor) as pool:
        values, errors, is_corrected = _screen(weigher, models, log_prior, pool)
    weights = softmax(values + log_prior)
    if is_unbounded or fitter.method == "bridge" or weights @ errors > NEAR_NORMAL_ERROR:
        return fit_models(fitter, (values, errors))

    doubts = np.where(is_corrected, weights * errors, 0)
    ranks = np.argsort(doubts)
    doubtful = np.flatnonzero((weights > _MATTERS) & (errors > _ERROR))
    fitted = np.union1d(doubtful, ranks[np.cumsum(doubts[ranks]) > _MEAN_ERROR])
    fits = fitter.fit(models[fitted], fitter.method)
    values[fitted], errors[fitted] = [fit.log_ratio for fit in fits], [fit.error for fit in fits]
    weights = softmax(values + log_prior)
    posteriors = averaged_posteriors(fitter, weigher, models, weights)
    outcome = listed_outcome(space, models, values, errors, posteriors, is_corrected, is_biased=True)
    if not is_corrected.all():
        outcome.notes.append(
            f"The {is_corrected.sum():,} leading models were weighed precisely. The rest are approximated, and "
            f"counted in the errors; they hold {weights[~is_corrected].sum():.2%} of the posterior."
        )
    return outcome


def _screen(
    weigher: Weigher, models: Included, log_prior: Array, pool: Executor | None
) -> tuple[Array, Array, Included]:
    """Log Bayes factors against the intercept, their errors, and which of them were corrected."""
    is_small = len(models) <= SMALL_SPACE
    values, errors = weigher.weigh(models, precisely=is_small, executor=pool)
    if is_small:
        return values - weigher.null, errors, np.ones(len(models), dtype=bool)
    stakes = _stakes(weigher.space, models, values + log_prior)
    ranks, chosen = np.argsort(stakes), stakes > _ROUGH_MODEL
    chosen[ranks[np.cumsum(stakes[ranks]) > _ROUGH_MASS]] = chosen[ranks[-SMALL_SPACE // 2 :]] = True
    # The smallest model is the reference. The largest, and a spread of the rest, show how wrong rough values are.
    chosen[[0, -1]] = chosen[ranks[:: len(ranks) // 24]] = True
    corrected, own_errors = weigher.weigh(models[chosen], precisely=True, executor=pool)
    values += predicted(models, np.flatnonzero(chosen), corrected - values[chosen])
    errors[:] = 3 * (np.abs(corrected - values[chosen]) + own_errors).max()
    values[chosen], errors[chosen] = corrected, own_errors
    # Where the rough values have proved poor, less of the posterior is left to them.
    rest = ranks[~chosen[ranks]]
    more = rest[np.cumsum(stakes[rest] * errors[rest]) > _ROUGH_DOUBT]
    values[more], errors[more] = weigher.weigh(models[more], precisely=True, executor=pool)
    chosen[more] = True
    return values - weigher.null, np.minimum(errors, FAILED), chosen


def _stakes(space: ModelSpace, models: Included, log_weights: Array) -> Array:
    """Beside its probability, a model counts for the inclusion Bayes factors of the terms whose odds it sets."""
    shares, matched = np.zeros(len(models)), matched_sides(space, models) if any(space.needs) else ()
    for side in chain(models.T, ~models.T, *matched):
        shares[side] = np.maximum(shares[side], softmax(log_weights[side]))
    return np.maximum(softmax(log_weights), _MINOR * shares)
