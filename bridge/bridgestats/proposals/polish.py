"""Tunes a flow to the target's log density values, by Gauss-Newton least squares.

Fitted to the positions of n draws, each coefficient has an error of about 1/√n, and with hundreds of them those
errors dominate the bridge's. Fitted to the log density, the errors shrink along with the misfit itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridgestats._types import Floats
from bridgestats.proposals.couplings import Coupling
from bridgestats.proposals.flow import Image, Layer
from bridgestats.proposals.linear import Linear
from bridgestats.proposals.margins import BENDS, Margins, bend_effects

MAX_DENSE_SIZE = 40  # Beyond this there are too few points to tune every correlation.
ITER = 12


@dataclass(frozen=True)
class Stack:
    """The layers that can be tuned, in order."""

    couplings: Sequence[Coupling]
    linear: Linear
    margins: Margins

    @property
    def layers(self) -> tuple[Layer, ...]:
        return (*self.couplings, self.linear, self.margins)

    @property
    def coefficients(self) -> int:
        size = len(self.linear.matrix)
        return sum(2 * c.locations.size for c in self.couplings) + BENDS * size + size**2 * (size <= MAX_DENSE_SIZE)


class _Linearisation:
    """The gaps at some points, and the derivative of the flow's log density in its coefficients.

    That matrix is never formed: each block of it is a product of a row of gradients and a row of features.
    """

    def __init__(self, stack: Stack, start: Image) -> None:
        self.stack = stack
        images = [start]
        for layer in stack.layers[:-1]:
            images.append(images[-1].through(layer))
        white = images[-1]
        log_density, gradient, self._places = stack.margins.differentiate(white.points)
        self.gaps = white.values - log_density
        self._images, self._gradient = images, gradient

    def _factors(self) -> list[tuple[Any, Any]]:
        blocks = []
        gradient = self.stack.linear.matrix.T @ self._gradient
        for coupling, image in zip(self.stack.couplings[::-1], self._images[-2:0:-1], strict=True):
            blocks.append(coupling.differentiate(image.points, gradient))
        blocks.reverse()
        if len(gradient) <= MAX_DENSE_SIZE:
            blocks.append((self._gradient, self._images[-1].points))
        return [(rows.astype(np.float32), features.astype(np.float32)) for rows, features in blocks]

    def step(self, ess: float) -> list[Floats]:
        """Ridge regression of the gaps on the derivative, by conjugate gradients."""
        blocks, bends, count = self._factors(), bend_effects(self._places), len(self.gaps)
        gaps = self.gaps - np.median(self.gaps)
        # Robust weights: a few points far in the tails should not steer the fit.
        weights = (1 / (1 + (gaps / (6 * np.abs(gaps).mean() + 1e-12)) ** 2)).astype(np.float32)
        weights /= weights.sum()
        scales = [(rows**2 * weights) @ (features**2).T + 1e-12 for rows, features in blocks]
        scales.append(np.ones(bends.shape[:2], np.float32))
        edges = np.cumsum([0, *(scale.size for scale in scales)])
        diagonal = np.concatenate([scale.ravel() for scale in scales])

        def split(vector: Any) -> list[Any]:
            return [vector[a:b].reshape(scale.shape) for a, b, scale in zip(edges, edges[1:], scales, strict=False)]

        def times(vector: Any) -> Any:
            *parts, last = split(vector)
            total = last.ravel() @ flat
            for part, (rows, features) in zip(parts, blocks, strict=True):
                total += np.einsum("ij,ij->j", part.T @ rows, features)
            return total

        def transposed(values: Any) -> Any:
            values = weights * (values - weights @ values)
            parts = [rows @ (features * values).T for rows, features in blocks]
            return np.concatenate([*(part.ravel() for part in parts), flat @ values])

        flat = bends.reshape(-1, count)
        ridge = diagonal * np.float32(RIDGE * min(float(weights @ gaps**2), 1.0) * min(ess / count, 1) + 1e-4)
        residual = transposed(gaps.astype(np.float32))
        solution, direction = np.zeros_like(residual), residual / diagonal
        size = residual @ direction
        for _ in range(ITER):
            product = transposed(times(direction)) + ridge * direction
            length = size / (direction @ product + 1e-30)
            solution += length * direction
            residual -= length * product
            size, previous = residual @ (residual / diagonal), size
            direction = residual / diagonal + size / (previous + 1e-30) * direction
        return split(np.nan_to_num(solution.astype(float), posinf=0, neginf=0))


RIDGE = 0.1
ROUNDS = 3
STOP = 0.8


def _moved(stack: Stack, step: list[Floats], share: float) -> Stack:
    *parts, bends = (share * part for part in step)
    linear = stack.linear
    if len(parts) > len(stack.couplings):
        linear = Linear(linear.centres, linear.matrix + parts.pop() @ linear.matrix)
    couplings = [coupling.moved(part) for coupling, part in zip(stack.couplings, parts, strict=True)]
    return Stack(couplings, linear, stack.margins.bent(bends))


def polish(stack: Stack, start: Image, ess: float) -> Stack:
    """`start` holds the points as they enter the stack."""
    current = _Linearisation(stack, start)
    for _ in range(ROUNDS):
        step, before = current.step(ess), current.gaps.var()
        for share in (1, 0.4):
            trial = _Linearisation(_moved(current.stack, step, share), start)
            if trial.gaps.var() < before:
                current = trial
                break
        if not 1e-4 < current.gaps.var() < STOP * before:
            break
    return current.stack
