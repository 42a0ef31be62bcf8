"""A search over models by many Markov chains, which step together so that their models are weighed in batches.

A step flips each term with a chance that is tuned to its inclusion probability (Griffin, Łatuszyński and Steel
2021), swaps a term for a correlated one, or jumps to a fresh model. Small models, and large ones with a small g,
are often separate modes, so those probabilities are learnt for each band of sizes. The chains run on rough
weights, and are reweighted at the end.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import log_expit, logit, logsumexp, softmax

from jeffreys.arrays import Array, Rows, exp, require
from jeffreys.averaging.chains import (
    BATCHES,
    USABLE_ERROR,
    after_warm_up,
    chain_errors,
    give_verdict,
    random_models,
    recaptured,
)
from jeffreys.averaging.fits import Fitter
from jeffreys.averaging.outcome import Outcome
from jeffreys.averaging.space import Included
from jeffreys.progress import track
from jeffreys.studies.glm.averaging.posteriors import NEAR_NORMAL_ERROR, averaged_posteriors
from jeffreys.studies.glm.averaging.weights import Weigher, predicted

MAX_TERMS = 100

_CHAINS, _SWEEPS, _TUNINGS, _MOST_SEGMENTS = 256, 40, 6, 250
_SWAPS, _JUMPS = 0.2, 0.3
_UNIFORM_JUMPS = 0.04  # The rest go to each band of sizes as often as chains are there.
# Work is counted, in rough seconds, and not timed, so that the same seed gives the same numbers.
_USUAL_EFFORT, _MOST_EFFORT = 30.0, 180.0
_CORRECTED, _FLIPPED = 2000, 100  # States that are weighed precisely, and those whose neighbours are too.
_RARE = 0.2  # A side of a term whose frequency has a larger relative error is judged from neighbours instead.
_UNMET_ERROR = 1.0  # Then a side that no chain met is printed as a rough figure.
_TOO_ROUGH = 0.3
_FIT_ERROR, _FIT_DOUBT, _MOST_FITS = 0.01, 2e-4, 30  # A model's doubt is its error times its probability.


class _Chains:
    """Every model that has been proposed has a number, which indexes `packed` and `log_weights`."""

    def __init__(self, weigher: Weigher, rng: np.random.Generator) -> None:
        self._weigher, self._rng, space = weigher, rng, weigher.space
        count = len(space.optional)
        self.needs = np.array([[other in needs for other in range(count)] for needs in space.needs])
        self._numbers: dict[bytes, int] = {}
        self.log_weights, self.effort = np.empty(0), 0.0
        membership = 1.0 * (space.owners == np.arange(count)[:, None])
        likeness = (membership @ weigher.data.correlations() ** 2 @ membership.T + 1e-3) ** 2
        np.fill_diagonal(likeness, 1e-300)
        self._swaps = likeness / likeness.sum(1, keepdims=True)
        widths = np.geomspace(1, space.spare + 1, _CHAINS).round() - 1
        self._models = np.array(random_models(space, rng.permutation(widths), rng))
        self._states = self._number(self._models)
        self._bands = np.sqrt(np.arange(count + 1)).astype(int)
        # Until the chains say more, a band's terms are all equally likely.
        self._even = (np.bincount(self._bands, np.arange(count + 1)) / np.bincount(self._bands) + 0.5) / (
            count + 1
        )
        self._counts, self._visits = np.zeros((len(self._even), count)), np.zeros(len(self._even))
        self._shares = np.full(len(self._even), 1 / len(self._even))

    def models(self, numbers: Rows) -> Included:
        packed = np.frombuffer(b"".join(self._numbers), dtype=np.uint8).reshape(len(self._numbers), -1)
        return np.unpackbits(packed[numbers], axis=1, count=len(self.needs)).view(bool)

    def _number(self, models: Included) -> Rows:
        known, weigher = len(self._numbers), self._weigher
        keys = map(bytes, np.packbits(models, axis=1))
        numbers = np.array([self._numbers.setdefault(key, len(self._numbers)) for key in keys])
        distinct, first = np.unique(numbers, return_index=True)
        new = models[first[distinct >= known]]
        if len(self._numbers) > len(self.log_weights):
            self.log_weights = np.resize(self.log_weights, 2 * len(self._numbers))
        self.log_weights[known : len(self._numbers)] = (
            weigher.weigh(new, precisely=False)[0] + weigher.space.log_prior[new.sum(1)]
        )
        widths = weigher.space.over_coefficients(new).sum(1)
        self.effort += 1e-3 * (1 + len(set(widths))) + weigher.work(widths).sum()
        return numbers

    def _flip(self, models: Included, inclusion: Array) -> tuple[Included, Array]:
        """Like the other moves, it gives the log ratio of the chances of the way back and the way there."""
        pace = 0.95 * 0.1 ** self._rng.random((len(models), 1))

        def chances(start: Included) -> Array:
            own = inclusion[self._bands[start.sum(1)]]
            return np.asarray(pace * np.minimum(np.where(start, (1 - own) / own, own / (1 - own)), 1))

        there = chances(models)
        flips = self._rng.random(models.shape) < there
        back = chances(models ^ flips)
        return models ^ flips, np.log(np.where(flips, back / there, (1 - back) / (1 - there))).sum(1)

    def _swap(self, models: Included, inclusion: Array) -> tuple[Included, Array]:
        rows, leaving = np.arange(len(models)), (self._rng.random(models.shape) * models).argmax(1)
        joining = (self._swaps[leaving].cumsum(1)[:, :-1] < self._rng.random((len(models), 1))).sum(1)
        flips = np.zeros_like(models)
        flips[rows, leaving] = flips[rows, joining] = models[rows, leaving] & ~models[rows, joining]
        return models ^ flips, np.log(self._swaps[joining, leaving] / self._swaps[leaving, joining])

    def _jump(self, models: Included, inclusion: Array) -> tuple[Included, Array]:
        bands = self._rng.choice(len(inclusion), len(models), p=self._shares)
        proposed = self._rng.random(models.shape) < inclusion[bands]
        levels = np.log(self._shares) + np.log1p(-inclusion).sum(1)
        back, there = (
            np.logaddexp.reduce(each @ logit(inclusion).T + levels, 1) for each in (models, proposed)
        )
        return proposed, back - there

    def run(self, sweeps: int, *, jumps: float = _JUMPS) -> tuple[Rows, Array]:
        """The states (sweep, chain), and how often each chain had each term. Then the moves are retuned."""
        states, counts = np.empty((sweeps, _CHAINS), dtype=np.intp), np.zeros(self._models.shape)
        least, visits = min(0.1 / len(self.needs), 0.02), np.zeros_like(self._visits)
        inclusion = (self._counts + 20 * self._even[:, None]) / (self._visits[:, None] + 20)
        inclusion, moves = np.clip(inclusion, least, 1 - least), (self._flip, self._swap, self._jump)
        found = np.zeros_like(self._counts)
        for sweep in range(sweeps):
            proposed, log_ratios = self._models.copy(), np.empty(_CHAINS)
            kinds = self._rng.choice(3, _CHAINS, p=[1 - _SWAPS - jumps, _SWAPS, jumps])
            for kind, move in enumerate(moves):
                proposed[kinds == kind], log_ratios[kinds == kind] = move(
                    self._models[kinds == kind], inclusion
                )
            is_broken = (proposed.astype(float) @ self.needs * ~proposed).any(1)
            proposed[is_broken] = self._models[is_broken]
            numbers = self._number(proposed)
            log_ratios += self.log_weights[numbers] - self.log_weights[self._states]
            taken = log_ratios > -self._rng.exponential(size=_CHAINS)
            self._models[taken], self._states[taken] = proposed[taken], numbers[taken]
            states[sweep], bands = self._states, np.eye(len(visits))[self._bands[self._models.sum(1)]]
            counts += self._models
            visits += bands.sum(0)
            found += bands.T @ self._models
        # A band forgets its early states as it gains later ones.
        kept = 1 - visits / (2 * (visits + self._visits) + 1)
        self._counts, self._visits = kept[:, None] * self._counts + found, kept * self._visits + visits
        self._shares = (1 - _UNIFORM_JUMPS) * visits / visits.sum() + _UNIFORM_JUMPS / len(visits)
        return states, counts / sweeps


def search_models(fitter: Fitter, weigher: Weigher, *, is_unbounded: bool) -> Outcome:
    """Where some model's likelihood `is_unbounded`, the posteriors come from fits, as their tails are heavy."""
    count, group, limit = len(fitter.space.optional), BATCHES + 1, fitter.max_sweeps
    require(
        count <= MAX_TERMS, f"a GLM's search takes at most {MAX_TERMS} terms beside those in always=", count
    )
    sweeps = max(min(_SWEEPS, limit // group), limit // _MOST_SEGMENTS) if limit else _SWEEPS
    segments = min(limit // sweeps // group * group, _MOST_SEGMENTS) if limit else _MOST_SEGMENTS
    chains, states, means = _Chains(weigher, fitter.rng), list[Rows](), list[Array]()
    # The chains first learn their own bands, and only then may leave them by a jump.
    for _ in track(range(_TUNINGS), "Tuning the search", _TUNINGS, fitter.progressbar):
        chains.run(sweeps // 5, jumps=0)
    for number in track(range(1, segments + 1), "Searching models", segments, fitter.progressbar):
        visited, mean = chains.run(sweeps)
        states.append(visited)
        means.append(mean)
        if number % group == 0:
            errors, agree = chain_errors(np.array(means), sweeps)
            is_usable = agree and errors.max() <= USABLE_ERROR / 2
            has_spent = not limit and chains.effort > (_USUAL_EFFORT if is_usable else _MOST_EFFORT)
            if has_spent or (agree and errors.max() <= fitter.tolerance):
                break
    kept = np.concatenate(after_warm_up(states))
    outcome, mean_error = _outcome(fitter, weigher, chains, kept, errors, is_unbounded)
    give_verdict(outcome, agree, fitter.tolerance, _CHAINS, len(states) * sweeps)
    if mean_error > _TOO_ROUGH:
        outcome.reliable = False
        outcome.notes[0] = (
            "NOT RELIABLE: the likely models have too few events for their columns to be weighed in a search. "
            "Merge rare levels, or use at most 20 terms, whose models are all listed."
        )
    return outcome


def _outcome(
    fitter: Fitter, weigher: Weigher, chains: _Chains, states: Rows, errors: Array, is_unbounded: bool
) -> tuple[Outcome, float]:
    """Also the posterior mean of the models' own errors. `errors` are the chains'."""
    space, (numbers, visited) = fitter.space, np.unique(states.T.ravel(), return_inverse=True)
    models, log_weights = chains.models(numbers), chains.log_weights[numbers]
    log_prior, sample = space.log_prior[models.sum(1)], fitter.rng.choice(visited, _CORRECTED)
    best = np.argsort(-log_weights)[: fitter.keep]
    known, own_errors = np.union1d(sample, best), np.zeros(len(models))
    values, own_errors[known] = weigher.weigh(models[known], precisely=True)
    is_doubtful = is_unbounded or float(own_errors[sample].mean()) > NEAR_NORMAL_ERROR
    found = values + log_prior[known] - log_weights[known]
    corrections = predicted(models, known, found)
    # Rare levels and far outliers defeat the approximation, so the models where that matters most are fitted.
    doubts = np.bincount(visited)[known] / len(visited) * own_errors[known] * (own_errors[known] > _FIT_ERROR)
    worst = np.argsort(-doubts)[: min(_MOST_FITS, (doubts > _FIT_DOUBT).sum())]
    for place, fit in zip(worst, fitter.fit(models[known[worst]], "auto"), strict=True):
        found[place] += fit.log_ratio + weigher.null - values[place]
        own_errors[known[place]] = fit.error
    corrections[known] = found
    log_weights = log_weights + corrections
    weights = softmax(np.log(np.bincount(visited)) + corrections)

    with np.errstate(divide="ignore"):
        log_sides = np.log([weights @ ~models, weights @ models])
    odds_errors = errors * exp(-log_sides.sum(0))
    flipped = models[fitter.rng.choice(len(models), _FLIPPED, p=weights)]
    is_unmet = np.isinf(log_sides).any(0)
    _judge_rare_sides(weigher, chains.needs, flipped, log_sides, odds_errors)
    odds_errors[is_unmet] += _UNMET_ERROR
    log_out, log_in = log_sides
    # The models' own errors tend to have one sign, so they matter most where the two sides differ in them.
    mean_error, spread = float(own_errors[sample].mean()), np.exp(log_in + log_out)
    lean = np.abs((own_errors[sample] - mean_error) @ models[sample]) / len(sample)
    lean += 0.1 * mean_error * spread
    odds_errors += np.minimum(lean / np.maximum(spread, 1e-300), own_errors[sample].max())

    log_probabilities, note = recaptured(log_weights, visited)
    (smallest,), (smallest_error,) = weigher.weigh(np.zeros_like(models[:1]), precisely=True)
    if smallest_error > _FIT_ERROR:
        (fit,) = fitter.fit(np.zeros_like(models[:1]), "auto")
        smallest, smallest_error = fit.log_ratio + weigher.null, fit.error
    outcome = Outcome(
        "search",
        "quadrature",
        log_in,
        log_out,
        np.bincount(models.sum(1), weights, len(space.log_prior)),
        models[best],
        log_probabilities[best],
        ((log_weights - log_prior)[best] - smallest) * models[best].any(1),
        averaged_posteriors(fitter, weigher, models, weights, is_doubtful=is_doubtful),
        errors=(odds_errors * spread, odds_errors),
        columns={"error": np.hypot(own_errors[best], smallest_error) * models[best].any(1)},
        notes=[note],
    )
    if is_unmet.any():
        outcome.notes.append(
            "A term that no chain left, or entered, is judged from the neighbours of likely models. Its inclusion "
            "Bayes factor is rough, and may be too extreme."
        )
    return outcome, mean_error


def _judge_rare_sides(
    weigher: Weigher, needs: Included, states: Included, log_sides: Array, odds_errors: Array
) -> None:
    """Where it is more precise, replace a term's frequencies (out, in) by its mean chances given the other terms."""

    def log_weights(models: Included) -> Array:
        distinct, places = np.unique(models, axis=0, return_inverse=True)
        return (weigher.weigh(distinct, precisely=True)[0] + weigher.space.log_prior[distinct.sum(1)])[places]

    # An interaction moves with its main effects. That is no Gibbs step, so it serves only for a side never met.
    is_free = ~(needs.any(0) | needs.any(1))
    rare = np.flatnonzero((odds_errors > _RARE) & (is_free | np.isinf(log_sides).any(0)))
    own = log_weights(states)
    for term in track(rare, "Weighing rare moves", len(rare)):
        flipped = np.where(states[:, [term]], states & ~needs[:, term], states | needs[term])
        flipped[:, term] = ~states[:, term]
        log_odds = (own - log_weights(flipped)) * np.where(states[:, term], 1, -1)
        chances = log_expit(np.array([-log_odds, log_odds]))
        means = logsumexp(chances, 1) - math.log(len(states))
        error = np.exp(chances - means[:, None]).std(1).sum() / math.sqrt(len(states)) + 0.01
        # Chances far below the frequency mean that these states missed the models that matter.
        if error < odds_errors[term] and (means > log_sides[:, term] - 2).all():
            log_sides[:, term], odds_errors[term] = means, error
