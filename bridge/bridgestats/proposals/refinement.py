"""Tunes a flow to the target's log density values, by Gauss-Newton least squares.

Fitted to the positions of n draws, each coefficient has an error of about 1/√n, and with hundreds of them those
errors dominate the bridge's. Fitted to the log density, the errors shrink along with the misfit itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bridgestats._types import Floats
from bridgestats.proposals.couplings import Coupling
from bridgestats.proposals.flow import Image, Layer
from bridgestats.proposals.linear import Linear
from bridgestats.proposals.margins import BENDS, Margins, bend_effects

MAX_DENSE_SIZE = 40  # Beyond this there are too few points to tune every correlation.
_ROUNDS = 3
_ITERATIONS = 12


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
        return (
            sum(2 * c.locations.size for c in self.couplings)
            + BENDS * size
            + size**2 * (size <= MAX_DENSE_SIZE)
        )


class _Evaluation:
    """The gaps between the target's log density and the stack's, with what is needed to differentiate them."""

    def __init__(self, stack: Stack, start: Image) -> None:
        self.stack, self.images = stack, [start]
        for layer in stack.layers[:-1]:
            self.images.append(self.images[-1].through(layer))
        log_density, self.gradient, self.places = stack.margins.differentiate(self.images[-1].points)
        self.gaps = self.images[-1].values - log_density


def _decorrelation(rows: Any) -> Any:
    some = rows[:, :: 1 + rows.shape[1] // (20 * len(rows) + 1000)].astype(float)
    gram = some @ some.T / some.shape[1]
    gram += np.diag(np.diag(gram) * (1e-5 + (len(rows) / some.shape[1]) ** 3) + 1e-12)
    return np.linalg.inv(np.linalg.cholesky(gram)).astype(np.float32)


class _Jacobian:
    """The derivative of the stack's log density at each point in each coefficient, in single precision.

    It is never formed: but for the margins', each block is a row of gradients times a row of features.
    """

    def __init__(self, at: _Evaluation) -> None:
        gradient = at.stack.linear.matrix.T @ at.gradient
        backwards = zip(at.stack.couplings[::-1], at.images[-2:0:-1], strict=True)
        blocks = [coupling.differentiate(image.points, gradient) for coupling, image in backwards][::-1]
        if len(gradient) <= MAX_DENSE_SIZE:
            blocks.append((at.gradient, at.images[-1].points))
        self._blocks = [(rows.astype(np.float32), features.astype(np.float32)) for rows, features in blocks]
        # Along a ridge the rows are nearly collinear, and conjugate gradients would crawl.
        self._unmixings = [_decorrelation(rows) for rows, _ in self._blocks]
        self._blocks = [
            (u @ rows, features) for u, (rows, features) in zip(self._unmixings, self._blocks, strict=True)
        ]
        self._bends = bend_effects(at.places).reshape(-1, len(at.gaps))
        self._shapes = [*((len(rows), len(features)) for rows, features in blocks), (BENDS, len(gradient))]
        self._edges = list(pairwise(np.cumsum([0, *(rows * columns for rows, columns in self._shapes)])))

    def split(self, vector: Any) -> list[Any]:
        return [vector[a:b].reshape(shape) for (a, b), shape in zip(self._edges, self._shapes, strict=True)]

    def coefficients(self, vector: Any) -> list[Any]:
        *parts, bends = self.split(vector)
        return [*(unmixing.T @ part for unmixing, part in zip(self._unmixings, parts, strict=True)), bends]

    def times(self, vector: Any) -> Any:
        *parts, bends = self.split(vector)
        total = bends.ravel() @ self._bends
        for part, (rows, features) in zip(parts, self._blocks, strict=True):
            total += np.einsum("ij,ij->j", part.T @ rows, features)
        return total

    def transposed_times(self, values: Any) -> Any:
        parts = [(rows @ (features * values).T).ravel() for rows, features in self._blocks]
        return np.concatenate([*parts, self._bends @ values])

    def mean_squares(self, weights: Any) -> Any:
        parts = [(rows**2 @ (features**2 * weights).T).ravel() + 1e-12 for rows, features in self._blocks]
        return np.concatenate([*parts, np.ones(len(self._bends), np.float32)])


def _step(at: _Evaluation, ess: float) -> list[Floats]:
    """Ridge regression of the gaps on the derivative and a constant, by preconditioned conjugate gradients."""
    jacobian = _Jacobian(at)
    gaps = (at.gaps - np.median(at.gaps)).astype(np.float32)
    # A few points far in the tails should not steer the fit.
    weights = 1 / (1 + (gaps / (6 * np.abs(gaps).mean() + 1e-12)) ** 2)
    weights /= weights.sum()
    diagonal = jacobian.mean_squares(weights)
    ridge = diagonal * np.float32(0.1 * min(float(weights @ gaps**2), 1) * min(ess / len(gaps), 1) + 1e-4)

    def regress(values: Any) -> Any:
        return jacobian.transposed_times(weights * (values - weights @ values))

    residual = regress(gaps)
    solution, direction = np.zeros_like(residual), residual / diagonal
    size = residual @ direction
    for _ in range(_ITERATIONS):
        product = regress(jacobian.times(direction)) + ridge * direction
        length = size / (direction @ product + 1e-30)
        solution += length * direction
        residual -= length * product
        size, previous = residual @ (residual / diagonal), size
        direction = residual / diagonal + size / (previous + 1e-30) * direction
    return jacobian.coefficients(np.nan_to_num(solution.astype(float), posinf=0, neginf=0))


def _moved(stack: Stack, step: list[Floats], share: float) -> Stack:
    *parts, bends = (share * part for part in step)
    linear = stack.linear
    if len(parts) > len(stack.couplings):
        linear = Linear(linear.centres, linear.matrix + parts.pop() @ linear.matrix)
    couplings = [coupling.moved(part) for coupling, part in zip(stack.couplings, parts, strict=True)]
    return Stack(couplings, linear, stack.margins.bent(bends))


def refine(stack: Stack, start: Image, ess: float) -> Stack:
    """`start` holds the points as they enter the stack."""
    current = _Evaluation(stack, start)
    for _ in range(_ROUNDS):
        step, before = _step(current, ess), current.gaps.var()
        for share in (1, 0.4):
            trial = _Evaluation(_moved(current.stack, step, share), start)
            if trial.gaps.var() < before:
                current = trial
                break
        if not 1e-4 < current.gaps.var() < 0.8 * before:
            break
    return current.stack
