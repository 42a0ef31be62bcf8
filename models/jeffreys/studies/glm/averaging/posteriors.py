"""The averaged posterior, from one importance sample that the models share out among them."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.fits import FittedPosteriors, Fitter
from jeffreys.averaging.outcome import Posteriors
from jeffreys.averaging.space import Included
from jeffreys.core.term_study import TermStudy
from jeffreys.numerics.distributions import Component, Draws
from jeffreys.numerics.lattice import shifted_lattices
from jeffreys.progress import track
from jeffreys.studies.glm.averaging.weights import Batch, Weigher
from jeffreys.studies.glm.dispersion import FullFit

_PAIRS = 2**12
_BLOCK = 16  # A model gets its opposite pairs of points in blocks of this many.
#: Where the models' weights have a larger mean error, their posteriors are too far from normal to be pooled.
NEAR_NORMAL_ERROR = 0.05
_MOST_SKEWNESS = 1 / 3


def averaged_posteriors(
    fitter: Fitter, weigher: Weigher, models: Included, weights: Array, *, is_doubtful: bool = False
) -> Posteriors:
    """Normal proposals miss a long tail. Then the models that would share one sample each get their own."""
    if not is_doubtful and FullFit(weigher.data, weigher.data.outcomes).skewness <= _MOST_SKEWNESS:
        return PooledPosteriors(fitter.study, weigher, models, weights)
    weights = np.maximum(weights, 1e-300)
    chosen, _, masses = _thinned(
        weights, _shares(models, weights), _PAIRS // _BLOCK, np.random.default_rng(0)
    )
    return FittedPosteriors(fitter, models[chosen], masses, [None] * len(chosen))


def _shares(models: Included, weights: Array) -> Array:
    """An improbable term's posterior is that of improbable models, which therefore get extra points."""
    within = models @ (1 / np.maximum(weights @ models, 1e-300)) * weights
    shares: Array = 0.6 * weights + 0.4 * within / max(within.sum(), 1e-300)
    return shares / shares.sum()


def _thinned(
    weights: Array, shares: Array, blocks: int, rng: np.random.Generator
) -> tuple[Rows, Rows, Array]:
    """The models that a systematic sample gives blocks to, their numbers of blocks, and their new weights."""
    marks = (np.arange(blocks) + rng.random()) / blocks
    chosen, counts = np.unique(np.searchsorted(np.cumsum(shares)[:-1], marks), return_counts=True)
    # A model that is sure of a block keeps its probability, and another stands for those left out too.
    return chosen, counts, weights[chosen] / np.clip(blocks * shares[chosen], 1e-300, 1)


class PooledPosteriors(Posteriors):
    """Of these models, which have these probabilities."""

    def __init__(self, study: TermStudy[Any], weigher: Weigher, models: Included, weights: Array) -> None:
        self.study, self._weigher = study, weigher
        self._models, self._weights = models, np.maximum(weights / weights.sum(), 1e-300)

    @cached_property
    def _summary(self) -> tuple[Rows, Array, Array]:
        return self._sample(_shares(self._models, self._weights), _PAIRS, np.random.default_rng(0))

    def conditional(self, position: int) -> list[tuple[float, Component]]:
        models, values, weights = self._summary
        owner = self._weigher.space.owners[position - 1] if position else -1
        having = self._models[models, owner] if owner >= 0 else np.ones(len(models), dtype=bool)
        return [(1.0, Draws(values[having, position], weights[having]))] if having.any() else []

    def draws(self, size: int, rng: np.random.Generator) -> tuple[Included, dict[str, Array]]:
        models, values, weights = self._sample(self._weights, max(1 << size.bit_length(), _PAIRS), rng)
        picks = rng.choice(len(models), size, p=weights / weights.sum())
        return self._models[models[picks]], {"intercept": values[picks, 0], "coefficients": values[picks, 1:]}

    def _sample(self, shares: Array, pairs: int, rng: np.random.Generator) -> tuple[Rows, Array, Array]:
        """Each point's model, its intercept and coefficients, and its weight."""
        chosen, counts, masses = _thinned(self._weights, shares, pairs // _BLOCK, rng)
        columns = self._weigher.space.over_coefficients(self._models[chosen])
        # With its indices' bits reversed, any run of a lattice's points is evenly spread.
        order = np.arange(pairs).reshape([2] * (pairs.bit_length() - 1)).T.ravel()
        cube = shifted_lattices(int(columns.sum(1).max()) + 2, pairs, 1, rng)[order]
        parts, used = [], 0
        batches = self._weigher.batches(self._models[chosen])
        for batch in track(batches, "Averaging posteriors", len(batches)):
            owners = np.repeat(np.arange(len(batch.places)), counts[batch.places])
            own = cube[used : (used := used + _BLOCK * len(owners))].reshape(len(owners), _BLOCK, -1)
            found, weights = self._draw(batch, owners, own)
            weights *= (masses[batch.places] / np.bincount(owners, weights.sum(1)))[owners, None]
            # Padding goes to a spare last place.
            values = np.zeros((len(owners), columns.shape[1] + 2, 2 * _BLOCK))
            places = np.where(batch.columns < 0, -1, batch.columns + 1)[owners]
            values[:, 0], values[np.arange(len(owners))[:, None], places] = found[..., 0], found.mT[:, 1:]
            models = chosen[batch.places][owners].repeat(2 * _BLOCK)
            parts.append((models, values[:, :-1].mT.reshape(len(models), -1), weights.ravel()))
        models, values, weights = map(np.concatenate, zip(*parts, strict=True))
        return models, values, weights

    def _draw(self, batch: Batch, owners: Rows, cube: Array) -> tuple[Array, Array]:
        """For blocks of these models: the parameters (block, point, parameter) and their weights within models."""
        outcomes = self._weigher.data.outcomes
        bases, to_parameters = self._weigher.coordinates(batch.columns)
        _, expansion, _, log_g, shares = self._weigher.normal(bases)
        nodes = (np.cumsum(shares, 1)[owners, None, :-1] < cube[..., :1]).sum(-1)
        information, score = expansion.information[owners, None], expansion.score[owners, None]
        variances = np.tile(1 / (information + outcomes.precision(log_g)[nodes, None]), (1, 2, 1))
        scores = np.asarray(ndtri(cube[..., 1 : bases.shape[1] + 1]), dtype=float)
        scores = np.concatenate([scores, -scores], 1)
        along = score * variances + np.sqrt(variances) * scores[..., 1:]
        slopes = along @ expansion.axes[owners].mT
        intercept = expansion.intercept[owners, None] - np.matvec(slopes, expansion.tilt[owners])
        intercept += scores[..., 0] / np.sqrt(expansion.intercept_information[owners, None])
        points = np.concatenate([intercept[..., None], slopes], -1)
        # The points come from the posterior under the quadratic likelihood, so the prior cancels.
        log_weights = scores[..., 0] ** 2 / 2 - np.vecdot(score - information * along / 2, along)
        starts = np.searchsorted(owners, np.arange(len(bases) + 1))
        for basis, start, end in zip(bases, starts, starts[1:], strict=False):
            own = log_weights[start:end]
            own += outcomes.log_likelihood(basis, points[start:end].reshape(own.size, -1)).reshape(own.shape)
            own -= own.max()
        return points @ to_parameters[owners].mT, np.exp(log_weights)
