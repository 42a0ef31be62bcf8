"""The cross-products of subjects whose random columns are not orthogonal, at many g's at once."""

from __future__ import annotations

import numpy as np

from jeffreys.arrays import Array, Rows
from jeffreys.numerics.jit import jit


@jit
def nonorthogonal_products(
    g: Array, roots: Array, counts: Array, starts: Rows, rows: Array
) -> tuple[Array, Array]:
    """The lower triangle of Σ rowsᵀ V⁻¹ rows, and Σ log det V, where V = I + root · diag(g) · rootᵀ.

    `g` is (random column, point). The point is the last axis throughout, so that the inner loops vectorise.
    """
    size, points = g.shape
    width = rows.shape[2]
    products, log_determinant = np.zeros((width, width, points)), np.zeros(points)
    # V = lower · diag(1 / inverse) · lowerᵀ, with a unit diagonal on lower.
    lower, scaled = np.empty((size, size, points)), np.empty((size, size, points))
    inverse, solved = np.empty((size, points)), np.empty((size, width, points))
    work, determinant = np.empty(points), np.empty(points)
    for pattern in range(len(roots)):
        for p in range(points):
            determinant[p] = 1.0
        for i in range(size):
            for j in range(i + 1):
                for p in range(points):
                    work[p] = 1.0 if i == j else 0.0
                for k in range(size):
                    loading = roots[pattern, i, k] * roots[pattern, j, k]
                    for p in range(points):
                        work[p] += loading * g[k, p]
                for k in range(j):
                    for p in range(points):
                        work[p] -= scaled[i, k, p] * lower[j, k, p]
                if j < i:
                    for p in range(points):
                        scaled[i, j, p] = work[p]
                    for p in range(points):
                        lower[i, j, p] = work[p] * inverse[j, p]
            for p in range(points):
                # No pivot of V is below 1, whatever rounding does at an enormous g.
                pivot = max(work[p], 1.0)
                inverse[i, p] = 1 / pivot
                determinant[p] *= pivot
            if i % 8 == 7 or i == size - 1:
                for p in range(points):
                    log_determinant[p] += counts[pattern] * np.log(determinant[p])
                    determinant[p] = 1.0
        for block in range(starts[pattern], starts[pattern + 1]):
            for i in range(size):
                for a in range(width):
                    entry = rows[block, i, a]
                    for p in range(points):
                        work[p] = entry
                    for k in range(i):
                        for p in range(points):
                            work[p] -= lower[i, k, p] * solved[k, a, p]
                    for p in range(points):
                        solved[i, a, p] = work[p]
                    for p in range(points):
                        work[p] *= inverse[i, p]
                    for b in range(a + 1):
                        for p in range(points):
                            products[a, b, p] += work[p] * solved[i, b, p]
    return products, log_determinant
