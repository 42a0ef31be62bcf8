"""Where searches over models start, and how their chains are judged."""

from __future__ import annotations

import math

import numpy as np

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.outcome import Outcome
from jeffreys.averaging.space import Included, ModelSpace

#: With errors above this, or chains that disagree, the verdict is that the search has not converged.
USABLE_ERROR = 0.01
#: Errors come from the means of this many batches of each chain, after one more that is dropped as warm-up.
BATCHES = 4


def random_models(space: ModelSpace, widths: Array, rng: np.random.Generator) -> list[Included]:
    """Models of up to so many columns. From small and large ones, chains that are stuck will disagree."""
    starts = []
    for columns in widths:
        model = np.zeros(len(space.optional), dtype=bool)
        for term in rng.permutation(len(model)):
            grown = model.copy()
            grown[[term, *space.needs[term]]] = True
            model = grown if grown @ space.widths <= columns else model
        starts.append(model)
    return starts


def after_warm_up[Segment](segments: list[Segment]) -> list[Segment]:
    return segments[len(segments) // (BATCHES + 1) :]


def chain_errors(inclusion: Array, sweeps: int) -> tuple[Array, bool]:
    """The standard errors of the inclusion probabilities, and whether the chains agree.

    `inclusion` has the means (segment, chain, term) over so many sweeps each, warm-up included.
    """
    kept, chains = np.array(after_warm_up(list(inclusion))), inclusion.shape[1]
    batches = kept.reshape(BATCHES, -1, *kept.shape[1:]).mean(1)
    between = batches.mean(0).var(0, ddof=1) / chains
    within = batches.var(0, ddof=1).mean(0) / (chains * BATCHES)
    # States too rare to have been met could still hold a few sweeps' worth of probability.
    unseen = (3 / (len(kept) * chains * sweeps)) ** 2
    # The variances of chains that agree differ less by chance, the more chains there are.
    allowed = 1 + 11 * math.sqrt(7 / (chains - 1))
    return np.sqrt(np.maximum(between, within) + unseen), bool((between <= allowed * (within + unseen)).all())


def give_verdict(outcome: Outcome, agree: bool, tolerance: float, chains: int, sweeps: int) -> None:
    """Set `reliable` and the first note of an outcome that has its errors."""
    assert outcome.errors is not None
    error = outcome.errors[0].max()
    outcome.reliable = bool(agree and error <= max(tolerance, USABLE_ERROR))
    run = f"{chains} chains of {sweeps:,} sweeps; the largest Monte Carlo error of p_incl is {error:.1g}"
    if outcome.reliable:
        note = f"The search converged: {run}." + " Raise max_sweeps to reach the tolerance." * bool(
            error > tolerance
        )
    else:
        cause = "is too imprecise" if agree else "has chains that disagree"
        note = f"NOT RELIABLE: the search {cause} ({run}). Raise max_sweeps, or use fewer terms."
    outcome.notes.insert(0, note)


def recaptured(log_weights: Array, visited: Rows) -> tuple[Array, str]:
    """Log probabilities of models, by capture and recapture (George and McCulloch 1997).

    The models that half of the chains found have a known weight, and the share of their time that the other
    half spend there says what share of the whole that is. `visited` has each state's model, chain by chain.
    """
    halves = np.array([np.bincount(half, minlength=len(log_weights)) for half in np.split(visited, 2)])
    found = [np.logaddexp.reduce(log_weights[half > 0]) for half in halves]
    revisits = np.array([halves[1, halves[0] > 0].sum(), halves[0, halves[1] > 0].sum()])
    if revisits.min() < 100:
        return np.full_like(log_weights, np.nan), (
            "The posterior is spread over so many models that the probability of any one is not estimated."
        )
    log_total = np.logaddexp.reduce(found) - math.log(revisits.sum() / halves[0].sum())
    log_total = max(log_total, np.logaddexp.reduce(log_weights))
    share = math.exp(np.logaddexp.reduce(log_weights) - log_total)
    return (
        log_weights - log_total,
        f"The {len(log_weights):,} models recorded hold about {share:.0%} of the posterior.",
    )
