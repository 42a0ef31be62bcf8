"""Sufficient statistics of a mixed design, with the effects of its largest random factor integrated out.

Call that factor's levels subjects. Each subject's rows are split into what its random effects can reach and
what they cannot, so the cross-products given the g's are a sum of positive terms, and nothing cancels.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from jeffreys.arrays import Array, Rows

_WIDE = 100  # With this many columns, as a second random factor brings, BLAS beats the compiled loop.


class Strata(NamedTuple):
    """Independent directions, pooled by variance: 1 + `loadings` · g[`terms`], in units of the residual's."""

    terms: Rows
    loadings: Array
    counts: Array
    #: (stratum, column, column)
    scatters: Array


class NonOrthogonal(NamedTuple):
    """Subjects whose random columns are not orthogonal, pooled by their pattern of observations.

    A pattern's `rows` are (block, direction, column), each block with covariance I + root · diag(g) · rootᵀ.
    """

    #: The term of each random column.
    terms: Rows
    roots: Array
    counts: Array
    #: Pattern i has the blocks from starts[i] to starts[i + 1].
    starts: Rows
    rows: Array

    def products(self, g: Array) -> tuple[Array, Array]:
        """Σ rowsᵀ V⁻¹ rows, in its lower triangle at least, and Σ log det V. `g` is (point, random column)."""
        width = self.rows.shape[2]
        if width < _WIDE:
            from jeffreys.studies.anova.kernels import nonorthogonal_products

            products, log_determinant = nonorthogonal_products(np.ascontiguousarray(g.T), *self[1:])
            return products.transpose(2, 0, 1), log_determinant
        # V is a product of this matrix with itself, which an enormous g cannot round to a singular one.
        scaled = self.roots * np.sqrt(g)[:, None, None]
        factor = np.concatenate([scaled, np.broadcast_to(np.eye(len(self.terms)), scaled.shape)], axis=3)
        lower = np.linalg.qr(factor.mT, mode="r").mT
        whiten = np.linalg.inv(lower).repeat(np.diff(self.starts), axis=1)
        products = np.empty((len(g), width, width))
        for point, each in enumerate(whiten):
            white = (each @ self.rows).reshape(-1, width)
            np.matmul(white.T, white, out=products[point])
        return products, 2 * np.log(np.abs(np.diagonal(lower, axis1=2, axis2=3))).sum(2) @ self.counts


class Scatter(NamedTuple):
    """The cross-products of some columns, of which the last is the response."""

    #: Within subjects, beyond the reach of their random effects, and the number of such directions.
    within: Array
    within_count: int
    strata: Strata
    nonorthogonal: NonOrthogonal

    def along(self, basis: Array) -> Scatter:
        """The same for these combinations of the columns."""
        return Scatter(
            basis.T @ self.within @ basis,
            self.within_count,
            self.strata._replace(scatters=basis.T @ self.strata.scatters @ basis),
            self.nonorthogonal._replace(rows=self.nonorthogonal.rows @ basis),
        )


def scatter(columns: Array, subjects: Rows, random: Array, terms: Rows) -> Scatter:
    """Summarise `columns`, given each row's subject, its `random` columns, and the term of each of those."""
    n, width = columns.shape
    size = len(terms)
    if not size:
        nothing = np.empty((0, 0, width))
        return Scatter(
            columns.T @ columns,
            n,
            _strata(terms, np.empty((0, 0)), nothing),
            _nonorthogonal(terms, [], [], width),
        )
    total = csr_array((np.ones(n), (subjects, np.arange(n))))
    grams = np.stack([total @ (each[:, None] * random) for each in random.T], axis=1)
    sums = np.stack([total @ (each[:, None] * columns) for each in random.T], axis=1)
    lengths = np.diagonal(grams, axis1=1, axis2=2)
    floor = 1e-11 * lengths.max(1, keepdims=True)
    is_plain = np.abs(grams * (1 - np.eye(size))).max((1, 2)) <= floor[:, 0]
    values, vectors = lengths.copy(), np.tile(np.eye(size), (len(grams), 1, 1))
    values[~is_plain], vectors[~is_plain] = np.linalg.eigh(grams[~is_plain])
    values[values <= floor] = 0

    whiten = vectors / np.sqrt(np.where(values > 0, values, np.inf))[:, None]
    between = whiten.mT @ sums
    effects = whiten @ between
    residual = columns.copy()
    for index, each in enumerate(random.T):
        residual -= each[:, None] * effects[subjects, index]

    patterns: dict[bytes, list[int]] = {}
    for subject in np.flatnonzero(~is_plain):
        patterns.setdefault((grams[subject].round(10) + 0.0).tobytes(), []).append(int(subject))
    roots = [(vectors[first] * np.sqrt(values[first])).T for first, *_ in patterns.values()]
    blocks = [whiten[members[0]].T @ sums[members] for members in patterns.values()]
    return Scatter(
        residual.T @ residual,
        n - np.count_nonzero(values),
        _strata(terms, values[is_plain], between[is_plain]),
        _nonorthogonal(terms, roots, blocks, width),
    )


def _strata(terms: Rows, loadings: Array, between: Array) -> Strata:
    width = between.shape[2]
    keys = np.column_stack([np.broadcast_to(terms, loadings.shape).ravel(), loadings.ravel().round(11)])
    reached = keys[:, 1] > 0
    keys, stratum, counts = np.unique(keys[reached], axis=0, return_inverse=True, return_counts=True)
    rows = between.reshape(-1, width)[reached][np.argsort(stratum, kind="stable")]
    scatters = [block.T @ block for block in np.split(rows, np.cumsum(counts))[:-1]]
    return Strata(
        keys[:, 0].astype(np.intp),
        keys[:, 1].astype(float),
        counts.astype(float),
        np.reshape(scatters, (-1, width, width)),
    )


def _nonorthogonal(terms: Rows, roots: list[Array], blocks: list[Array], width: int) -> NonOrthogonal:
    size, counts = len(terms), np.array([len(each) for each in blocks], dtype=float)
    blocks = [_fewest(each) for each in blocks]
    starts = np.cumsum([0, *map(len, blocks)])
    rows = np.concatenate([np.empty((0, size, width)), *blocks])
    return NonOrthogonal(terms, np.reshape(roots, (len(roots), size, size)), counts, starts, rows)


def _fewest(blocks: Array) -> Array:
    """As few blocks as have the same cross-products."""
    if len(blocks) == 1:
        return blocks
    _, lengths, directions = np.linalg.svd(blocks.reshape(len(blocks), -1), full_matrices=False)
    return np.reshape((lengths[:, None] * directions)[lengths > 1e-13 * lengths[0]], (-1, *blocks.shape[1:]))
