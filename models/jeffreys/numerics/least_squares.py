"""A linear model's sufficient statistics, kept as a triangular factor so that no digits are squared away."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jeffreys.arrays import Array, Rows

_EPSILON = float(np.finfo(float).eps)
# Columns are collinear when a combination of them is smaller than this many of their rounding errors...
_ROUNDINGS = 16
# ...or than this share of their spread, below which too few digits of a Bayes factor would be right.
RESOLUTION = 1e-12
_BLOCK = 2**16  # Numbers in one block of rows, which then stays in the processor's cache.


class LeastSquaresFit(NamedTuple):
    """One model's least squares fit, with the columns and the response scaled to unit sums of squares."""

    #: The inverse of the triangular factor R of the model's columns.
    inverse_root: Array
    #: The response along each orthonormal direction, R β̂.
    projection: Array
    explained: float
    unexplained: float
    #: How far rounding may have moved the log of `unexplained`.
    error: float


class LeastSquares:
    """All that normal linear models of some columns need to know of the data.

    Attributes
    ----------
    root
        An upper triangular R whose RᵀR is the correlation matrix of the columns, with the response last.
    means, norms
        Each column's mean, and the root of its sum of squares about that.
    noise
        The share of each column's norm that cannot be told from rounding.
    """

    def __init__(
        self,
        matrix: Array,
        response: Array,
        names: Sequence[str],
        rounding: Array,
        weights: Array | None = None,
    ) -> None:
        """Any `weights` have a mean of 1, and count in every mean and sum of squares."""
        self.n, self.names = len(response), list(names)
        self.means, root = _centred_root(matrix, response, weights)
        self.norms: Array = np.hypot.reduce(root, axis=0)
        if odd := [
            name for name, norm in zip(names, self.norms, strict=True) if norm and not 1e-70 < norm < 1e70
        ]:
            raise ValueError(f"the spread of {', '.join(odd)} is outside 1e-70 to 1e70: change the units")
        rounding_norms = rounding * np.hypot(self.norms, math.sqrt(self.n) * self.means)
        if constant := [
            name for name, flat in zip(names, self.norms <= 2 * rounding_norms, strict=True) if flat
        ]:
            if constant[-1] == names[-1]:
                raise ValueError(f"the response {names[-1]} has no variance, so there is nothing to explain")
            raise ValueError(f"constant columns repeat the intercept: remove {', '.join(constant)}")
        self.root = root / self.norms
        self.noise: Array = np.clip(_ROUNDINGS * rounding_norms / self.norms, RESOLUTION, 0.01)
        self._check_rank()

    @property
    def width(self) -> int:
        """The number of columns, the response aside."""
        return len(self.names) - 1

    def _check_rank(self) -> None:
        if self.width <= self.n - 2:
            self.fit(np.arange(self.width))
            return
        # With more columns than rows some are bound to be collinear, so only copies can be refused now.
        for pair in np.argwhere(np.triu(np.abs(self.root.T @ self.root) > 0.999, 1)):
            self._checked_root(pair)

    def fit(self, columns: Rows) -> LeastSquaresFit:
        """Regress the response on these columns. Raises ValueError if they are collinear or fit perfectly."""
        root, inverse = self._checked_root(np.append(columns, self.width))
        projection, unexplained = root[:-1, -1], float(root[-1, -1] ** 2)
        error = 8 * _EPSILON * float(np.abs(inverse[:, -1]).sum())
        return LeastSquaresFit(
            inverse[:-1, :-1], projection, float(projection @ projection), unexplained, error
        )

    def _checked_root(self, columns: Rows) -> tuple[Array, Array]:
        root = np.linalg.qr(self.root[:, columns], mode="r")
        inverse = _inverse(root)
        # Each column of the inverse is a combination of the data's columns that has unit length.
        lost = np.flatnonzero(~(self.noise[columns] @ np.abs(inverse) < 1))
        if lost.size:
            last = lost[0]
            shares = np.abs(inverse[: last + 1, last]) / np.abs(inverse[: last + 1, last]).max()
            involved = shares[:last] > min(max(1e-7, shares @ self.noise[columns[: last + 1]]), 0.1)
            raise self._collinear(columns[last], columns[:last][involved])
        return root, inverse

    def _collinear(self, column: int, others: Rows) -> ValueError:
        relation = (
            f"{self.names[column]} is a linear function of {', '.join(self.names[i] for i in others)}, "
            "to within rounding"
        )
        if column == self.width:
            return ValueError(
                f"a perfect fit has no finite Bayes factor: {relation}; remove what determines it"
            )
        return ValueError(
            f"collinear columns: {relation}; remove one of them "
            "(or, for powers and products of large numbers, centre the variable first)"
        )


def _inverse(root: Array) -> Array:
    """The inverse of a triangular matrix, huge rather than undefined where that is singular."""
    from scipy.linalg.lapack import dtrtri

    floored = root.copy()
    np.fill_diagonal(floored, np.where(np.abs(root.diagonal()) < 1e-30, 1e-30, root.diagonal()))
    inverse: Array = np.nan_to_num(dtrtri(floored)[0], nan=1e200).clip(-1e200, 1e200)
    return inverse


def _centred_root(matrix: Array, response: Array, weights: Array | None) -> tuple[Array, Array]:
    """The means, and the triangular factor of the centred columns, in one pass over blocks of rows."""
    from scipy.linalg.lapack import dgeqrt

    n, width = len(response), matrix.shape[1] + 2
    step = max(_BLOCK // width, 4 * width)
    # A rough centre subtracts exactly from large values; a column of ones takes out what it leaves.
    centre = np.append(matrix[:step].mean(0), response[:step].mean())
    root = np.empty((0, width))
    for first in range(0, n, step):
        rows, held = slice(first, first + step), len(root)
        block = np.empty((held + len(response[rows]), width), order="F")
        block[:held], block[held:, 0] = root, 1.0
        np.subtract(matrix[rows], centre[:-1], out=block[held:, 1:-1])
        np.subtract(response[rows], centre[-1], out=block[held:, -1])
        if weights is not None:
            block[held:] *= np.sqrt(weights[rows, None])
        root = np.triu(dgeqrt(min(8 + width // 16, *block.shape), block, overwrite_a=True)[0][:width])
    return centre + root[0, 1:] / root[0, 0], root[1:, 1:]
