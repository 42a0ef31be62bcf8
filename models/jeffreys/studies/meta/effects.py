"""Averaged posteriors of the studies' true effects, the moderators' coefficients and a new study's effect.

Each is normal given μ, τ and the other scalars. Those are taken at the points of a lattice, or from the draws
of a model that was sampled.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from jeffreys.arrays import Array
from jeffreys.numerics.distributions import Distribution, Draws, PointMass
from jeffreys.numerics.lattice import shifted_lattices
from jeffreys.studies.meta.likelihood import OneModel
from jeffreys.studies.meta.normal import NormalModel
from jeffreys.studies.meta.slices import Slices

_POINTS, _MOST_CELLS, _BLOCK = 2**14, 2**23, 2**18


class Points(NamedTuple):
    """Equally weighted points. Draws also have the coefficients and the clusters' standardised effects."""

    means: Array
    taus: Array
    shares: Array
    slopes: Array
    coefficients: Array | None = None
    clusters: Array | None = None


class Fit:
    """One model under one piece of a hypothesis, with its `estimate` if it was sampled."""

    def __init__(self, study: OneModel, piece: Any, log_probability: float, estimate: Any) -> None:
        self.study, self.piece, self.log_probability, self._estimate = study, piece, log_probability, estimate

    @cached_property
    def _slices(self) -> Slices | None:
        return self.study.slices(self.piece)

    def points(self, cube: Array) -> Points:
        if self._slices:
            means, outer, inner = self._slices.points(cube[:, 0], cube[:, 1])
            slopes = np.exp(inner[:, 0]) if self.study.form.bias.power else np.zeros(len(cube))
            return Points(means, *self.study.spreads(outer), slopes)
        draws = self._estimate.trace["posterior"].to_dataset()
        size = draws.sizes["chain"] * draws.sizes["draw"]
        chosen = np.minimum(cube[:, 0] * size, size - 1).astype(int)

        def drawn(name: str, lacking: Any) -> Any:
            return (
                draws[name].values.reshape(size, *draws[name].shape[2:])[chosen] if name in draws else lacking
            )

        scalars = (drawn(name, np.zeros(len(cube))) for name in ("effect", "tau", "cluster_share", "slope"))
        means, taus, shares, slopes = scalars
        coefficients = drawn("moderators", np.empty((len(cube), 0)))
        return Points(means, taus, shares, slopes, coefficients, drawn("clusters", None))

    def conditional(self, points: Points) -> tuple[Array, Array, Array, Array]:
        """As `NormalModel.conditional`. Selection says nothing more of a true effect once its mean is given."""
        study, data = self.study, self.study.rows
        within, between = points.taus**2 * (1 - points.shares), points.taus**2 * points.shares
        means = points.means[:, None]
        if (drawn := points.coefficients) is None:
            return study.normal.conditional(
                means, points.slopes, within, between if study.is_clustered else None
            )
        means = means + drawn @ data.columns(study.form.terms).T
        if points.clusters is not None:
            means += np.sqrt(between)[:, None] * points.clusters[:, data.cluster]
        given = NormalModel(data, data.columns(()), study.form.bias.slope_column(data))
        effects = given.conditional(means, points.slopes, within, None)[2:]
        return drawn, np.zeros((*drawn.shape, drawn.shape[1])), *effects


def _spread(fits: Sequence[Fit]) -> Iterator[tuple[Fit, Points, Array]]:
    """Blocks of points, shared out by the fits' probabilities, with a normal score for each point."""
    studies = len(fits[0].study.rows)
    size = min(_POINTS, 1 << max((_MOST_CELLS // studies).bit_length() - 1, 10))
    cube = shifted_lattices(3, size, 1, np.random.default_rng(0))
    logs = np.array([fit.log_probability for fit in fits])
    edges = np.append(0, np.exp(logs - np.logaddexp.reduce(logs)).cumsum())
    levels = (np.arange(size) + 0.5) / size
    owners = np.searchsorted(edges[1:-1], levels)
    for owner in np.unique(owners):
        own = cube[owners == owner]
        own[:, 0] = (np.arange(len(own)) + 0.5) / len(own)
        for block in np.array_split(own, min(len(own) * studies // _BLOCK + 1, len(own))):
            yield fits[owner], fits[owner].points(block), np.asarray(ndtri(block[:, 2]))[:, None]


def _normals(parts: Sequence[tuple[Array, Array, Array]]) -> list[Distribution]:
    """For each column, the mixture of normals with these means and variances. A score gives each point's draw."""
    means, variances, scores = map(np.concatenate, zip(*parts, strict=True))
    draws, spreads = means + np.sqrt(variances) * scores, means.var(0) + variances.mean(0)
    found = []
    for column, mean, variance in zip(draws.T, means.mean(0), spreads, strict=True):
        # Under a fixed effect of zero, a true effect is zero but for rounding.
        is_zero = np.abs(column) <= 1e-12 * np.abs(column).max()
        slab = [] if is_zero.all() else [((~is_zero).mean(), Draws(column[~is_zero]))]
        found.append(Distribution([(is_zero.mean(), PointMass(0.0)), *slab], mean=mean, variance=variance))
    return found


def true_effects(fits: Sequence[Fit]) -> list[Distribution]:
    return _normals([(*fit.conditional(points)[2:], scores) for fit, points, scores in _spread(fits)])


def new_effect(fits: Sequence[Fit]) -> Distribution:
    """In a new cluster, at the moderators' centre."""
    return _normals([(at.means[:, None], at.taus[:, None] ** 2, scores) for _, at, scores in _spread(fits)])[
        0
    ]


def coefficients(fits: Sequence[Fit], term: str) -> list[Distribution]:
    """Those that a moderator names, over fits that all have it."""
    parts = []
    for fit, points, scores in _spread(fits):
        data, terms = fit.study.rows, fit.study.form.terms
        to_named, first = data.moderators[term].to_named, data.columns(terms[: terms.index(term)]).shape[1]
        own, (means, covariances, *_) = slice(first, first + to_named.shape[1]), fit.conditional(points)
        variances = ((to_named @ covariances[:, own, own]) * to_named).sum(-1)
        parts.append((means[:, own] @ to_named.T, variances, scores))
    return _normals(parts)
