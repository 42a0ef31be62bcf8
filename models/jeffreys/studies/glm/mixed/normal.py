"""The normal posterior of a mixed model's effects, when each row's log likelihood is taken as a quadratic."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from jeffreys.arrays import Array, require
from jeffreys.studies.glm.mixed.rows import MixedRows, by_level

_MAX_PRODUCTS = 30_000_000
_MARGIN = 1e-12  # On the diagonal, so that an enormous variance cannot make rounding the whole of a pivot.


class Sites(NamedTuple):
    """Each row's quadratic in its linear predictor η, as (point, row): `pull` · η − `weight` · η² / 2."""

    pull: Array
    weight: Array


class Columns:
    """One model's columns, with their products in each row.

    The shared effects are the intercept, the coefficients, and the random effects that are not the subjects'.
    """

    def __init__(self, rows: MixedRows, basis: Array) -> None:
        shared = hstack([csr_array(basis.T), rows.others], format="csr")
        subjects = np.repeat(np.arange(len(rows.lengths)), rows.lengths)
        own, slopes = by_level(subjects, rows.slopes.T), csr_array(rows.slopes.T)
        #: The numbers of subjects, of each one's effects, and of shared effects.
        self.shape = len(rows.lengths), len(rows.slopes), shared.shape[1]
        self.count = int(((np.diff(shared.indptr) + len(rows.slopes)) ** 2).sum())
        require(
            self.count <= _MAX_PRODUCTS,
            f"the rows times the squared effects in each must be at most {_MAX_PRODUCTS:,}: use fewer terms",
            self.count,
        )
        self.own, self.shared = _quickest(own), _quickest(shared)
        self.products = [
            _quickest(_row_products(*pair)) for pair in [(own, slopes), (own, shared), (shared, shared)]
        ]

    def cross_products(self, sites: Sites) -> tuple[Array, Array, Array, Array, Array]:
        """The precision's blocks (own, across, shared), and the pulls on the own and the shared effects."""
        (subjects, size, width), points = self.shape, len(sites.weight)
        own, across, shared = (np.ascontiguousarray(sites.weight @ each) for each in self.products)
        return (
            own.reshape(points, subjects, size, size),
            across.reshape(points, subjects, size, width),
            shared.reshape(points, width, width),
            (sites.pull @ self.own).reshape(points, subjects, size),
            sites.pull @ self.shared,
        )


def _quickest(matrix: csr_array) -> Any:
    return matrix.toarray() if 8 * matrix.nnz >= np.prod(matrix.shape) else matrix


def _row_products(first: csr_array, second: csr_array) -> csr_array:
    """Every product of a column of the first and a column of the second."""
    lengths = np.diff(first.indptr)
    repeated = second[np.repeat(np.arange(len(lengths)), lengths)]
    each, width = np.diff(repeated.indptr), second.shape[1]
    places = np.repeat(first.indices.astype(np.int64), each) * width + repeated.indices
    return csr_array(
        (np.repeat(first.data, each) * repeated.data, places, repeated.indptr[first.indptr]),
        (len(lengths), first.shape[1] * width),
    )


class Normal:
    """At several points, each with prior precisions (point, effect) on the own and the shared effects.

    Attributes
    ----------
    mean, root : array
        The shared effects are `mean` + z @ `root`, for standard normal z.
    own_mean, own_root, tilt : array
        A subject's are then `own_mean` − `tilt` @ (shared − `mean`) + z @ `own_root`.
    log_spread, own_log_spread : array
        The log determinants of `root`, and of all the subjects' `own_root` together.
    """

    def __init__(self, columns: Columns, sites: Sites, own_prior: Array, prior: Array) -> None:
        self._columns = columns
        own, across, shared, own_pull, pull = columns.cross_products(sites)
        points, subjects, size, width = across.shape
        self.own_root = _inverse_roots(own + own_prior[:, None, None] * np.eye(size))
        white = self.own_root @ across
        self.tilt = self.own_root.mT @ white
        white, self._tilt = (each.reshape(points, subjects * size, width) for each in (white, self.tilt))
        diagonal = np.arange(width)
        shared[:, diagonal, diagonal] = shared[:, diagonal, diagonal] * (1 + _MARGIN) + prior
        self.root = np.linalg.inv(np.linalg.cholesky(shared - white.mT @ white))
        pull = pull - np.vecmat(own_pull.reshape(points, -1), self._tilt)
        self.mean = np.vecmat(np.matvec(self.root, pull), self.root)
        self.own_mean = np.vecmat(np.matvec(self.own_root, own_pull), self.own_root)
        self.own_mean -= np.matvec(self._tilt, self.mean).reshape(own_pull.shape)
        self.log_spread = np.log(np.diagonal(self.root, 0, -2, -1)).sum(1)
        self.own_log_spread = np.log(np.diagonal(self.own_root, 0, -2, -1)).sum((1, 2))

    def predictors(self) -> tuple[Array, Array]:
        """The mean and variance of each row's linear predictor."""
        columns, points = self._columns, len(self.mean)
        shared = self.root.mT @ self.root
        across = (self._tilt @ shared).reshape(self.tilt.shape)
        own = self.own_root.mT @ self.own_root + across @ self.tilt.mT
        blocks = zip([own, -2 * across, shared], columns.products, strict=True)
        variance = sum(block.reshape(points, -1) @ products.T for block, products in blocks)
        mean = self.mean @ columns.shared.T + self.own_mean.reshape(points, -1) @ columns.own.T
        return np.ascontiguousarray(mean), np.ascontiguousarray(np.maximum(variance, 1e-14))


def _inverse_roots(matrices: Array) -> Array:
    """The inverse Cholesky factors of very many small matrices, for which LAPACK's overhead would dominate."""
    size = matrices.shape[-1]
    work = np.moveaxis(
        np.concatenate([matrices, np.broadcast_to(np.eye(size), matrices.shape)], -1), (2, 3), (0, 1)
    )
    work = work.copy()
    for row in range(size):
        work[row] /= np.sqrt(np.maximum(work[row, row], _MARGIN * matrices[..., row, row]))
        work[row + 1 :] -= work[row, row + 1 : size, None] * work[row]
    return np.ascontiguousarray(np.moveaxis(work[:, size:], (0, 1), (2, 3)))
