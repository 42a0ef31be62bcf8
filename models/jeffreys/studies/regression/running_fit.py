"""The least squares fit after each further row, in time linear in the number of rows."""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np

from jeffreys.arrays import Array, Rows
from jeffreys.numerics.jit import jit
from jeffreys.numerics.least_squares import LeastSquares


class RunningFit:
    """The rows of a regression, in the order collected."""

    def __init__(self, matrix: Array, response: Array, whole: LeastSquares, rounding: Array) -> None:
        self._matrix, self._response, self._whole, self._rounding = matrix, response, whole, rounding

    def first_size(self) -> int:
        """The fewest rows at which the full model has full rank and some residual."""
        # More rows never lower the rank, so the first such size can be bisected.
        return bisect_left(range(self._whole.n), True, self._whole.width + 2, key=self._can_fit)

    def first_rows(self, size: int) -> LeastSquares:
        return LeastSquares(self._matrix[:size], self._response[:size], self._whole.names, self._rounding)

    def _can_fit(self, size: int) -> bool:
        try:
            self.first_rows(size)
        except ValueError:
            return False
        return True

    def sums(self, columns: Rows, sizes: Array) -> tuple[Array, Array]:
        """The explained and residual sums of squares at these sizes, as shares of the final total."""
        rows = np.column_stack([self._matrix[:, columns], self._response])
        rows = (rows - rows[0]) / self._whole.norms[np.append(columns, -1)]
        explained, residual = _rotate_in(np.ascontiguousarray(rows))[:, np.asarray(sizes, dtype=np.intp) - 1]
        return explained, residual


@jit
def _rotate_in(rows: Array) -> Array:
    """Fold each row's deviation from the running mean into a triangular factor, by Givens rotations."""
    n, width = rows.shape
    root, mean, row, sums = np.zeros((width, width)), np.zeros(width), np.empty(width), np.zeros((2, n))
    for seen in range(n):
        for j in range(width):
            deviation = rows[seen, j] - mean[j]
            mean[j] += deviation / (seen + 1)
            row[j] = deviation * math.sqrt(seen / (seen + 1))
        for i in range(width):
            length = math.hypot(root[i, i], row[i])
            if length > 0:
                cosine, sine = root[i, i] / length, row[i] / length
                for j in range(i, width):
                    root[i, j], row[j] = (
                        cosine * root[i, j] + sine * row[j],
                        cosine * row[j] - sine * root[i, j],
                    )
            sums[int(i == width - 1), seen] += root[i, -1] ** 2
    return sums
