"""The probability of an observed order of normal values, by a recursion over its blocks.

The message after a block is the density of its state, jointly with the order so far. It is held on a lattice
around the saddle point, with its slope there taken out. That leaves a smooth bump, whose integrals and shifts
Fourier's transform gives exactly, and which keeps its digits however improbable the order is.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import gammaln, log_ndtr, roots_legendre

from jeffreys.arrays import Array, Number
from jeffreys.progress import track
from jeffreys.studies.ranks.saddle import Chain, density, find_saddle, mass

_NUMBERS_AT_ONCE = 1_000_000
# Up to this size, a block of one kind is quicker taken a value at a time.
_UNROLLED = 12


def log_probability(chain: Chain, shifts: Array) -> Array:
    """The log probability that given individuals fall in this order, at each shift."""
    sizes = chain.counts.sum(1)
    repeats = np.where((chain.counts.min(1) == 0) & (sizes <= _UNROLLED), sizes, 1)
    unrolled = chain._replace(counts=np.repeat(chain.counts / repeats[:, None], repeats.astype(int), 0))
    batches = np.array_split(
        shifts, min(len(shifts), 1 + len(shifts) * len(unrolled.counts) // _NUMBERS_AT_ONCE)
    )
    found = np.concatenate([_Recursion(unrolled, each[:, None]).run() for each in batches])
    return np.asarray(found + gammaln(repeats + 1).sum())


@cache
def _legendre(count: int) -> tuple[Array, Array]:
    nodes, weights = roots_legendre(count)
    return (nodes + 1) / 2, weights / 2


def _resized(message: Array, half: int) -> Array:
    extra = half - message.shape[1] // 2
    if extra <= 0:
        return message[:, -extra : 2 * half - extra]
    wider = np.zeros((len(message), 2 * half))
    wider[:, extra:-extra] = message
    return wider


def _log_block(counts: Array, shift: Array, lower: Number, upper: Array, middle: Array) -> Array:
    """The log density that a block's values all exceed `lower`, and that the greatest of them is `upper`."""
    total, hazard = 0.0, 0.0
    for count, mean in zip(counts, (shift, -shift), strict=True):
        if count:
            between = mass(lower - mean, upper - mean, middle - mean)
            total, hazard = total + count * np.log(between), hazard + count * density(upper - mean) / between
    with np.errstate(divide="ignore"):
        return np.where(lower < upper, total + np.log(hazard), -np.inf)


class _Recursion:
    """Each step gives the next message (shift, point), and the log of a factor that was taken out of it."""

    def __init__(self, chain: Chain, shift: Array) -> None:
        self.chain, self.shift = chain, shift
        saddle = find_saddle(chain, shift)
        self.centre, self.slope, curvature, self.pivot, self.follows = (each.T[..., None] for each in saddle)
        self.gap = np.diff(self.centre, axis=0, append=0)
        # No message is more curved than n. A wall takes its value at a point, which needs the finer lattice.
        self.step = (0.85 if chain.zeros is None else 0.46) / math.sqrt(chain.n + 1)
        # A message has a normal core and an exponential tail, and is never wider than a single value.
        self.reach = np.minimum(6.5 / np.sqrt(curvature) + 12 / np.maximum(self.slope, 1e-9), 6.8)
        needed = np.ceil(self.reach.max((1, 2)) / self.step / 4).astype(int).tolist()
        self.halves = [4 * next_fast_len(each, real=True) for each in needed]

    def offsets(self, half: int) -> Array:
        return self.step * np.arange(-half, half, dtype=np.float64)

    def frequencies(self, half: int) -> Any:
        return np.arange(half + 1) * (1j * math.pi / (half * self.step))

    def run(self) -> Array:
        counts, x = self.chain.counts, self.offsets(self.halves[0])
        logs = _log_block(counts[0], self.shift, -np.inf, self.centre[0] + x, -np.ones(1) * np.inf)
        logs -= self.slope[0] * x
        factors = [logs.max(1)]
        message, sizes = np.exp(logs - factors[0][:, None]), counts.sum(1).tolist()
        for block in track(range(1, len(counts)), "Weighing the ranks", len(counts) - 1):
            message, factor = (self.single if sizes[block] == 1 else self.tied)(message, block)
            top = message.max(1)
            message /= top[:, None]
            factors.append(factor + np.log(top))
        factors.append(self.open_end(message) if self.chain.zeros is None else self.wall(message))
        return np.array([math.fsum(each) for each in np.transpose(factors).tolist()])

    def single(self, message: Array, block: int) -> tuple[Array, Array]:
        """A running integral, which without the slope is a convolution with an exponential over one period."""
        half, slope = max(self.halves[block - 1 : block + 1]), self.slope[block - 1]
        rate, end = slope + self.frequencies(half), half * self.step
        kernel = np.exp(rate * np.minimum(self.gap[block - 1], end))
        last = np.exp(-slope * end)
        kernel[:, ::2] -= last
        kernel[:, 1::2] += last
        integral = _resized(irfft(rfft(_resized(message, half)) * kernel / rate), self.halves[block])
        residual = self.centre[block] - (self.shift if self.chain.counts[block, 0] else -self.shift)
        x = self.offsets(self.halves[block])
        integral *= np.exp(x * (slope - self.slope[block] - residual - x / 2))
        return integral, -(residual[:, 0] ** 2 + math.log(math.tau)) / 2

    def tied(self, message: Array, block: int) -> tuple[Array, Array]:
        """An integral over the state below: on its lattice if that resolves the block, and else over their gap."""
        counts, x = self.chain.counts[block], self.offsets(self.halves[block])
        size, gap = counts.sum(), self.gap[block - 1]
        # Over the gap the integrand is near a gamma density, on which the trapezoid rule's error is known.
        is_resolved = self.step * size / gap < 3.8 / math.sqrt(math.expm1(55 / size))
        is_resolved |= gap > self.reach[block - 1] + self.reach[block]
        sway = np.abs(1 - self.follows[block - 1]) * self.reach[block]
        result, factor = np.empty((len(message), len(x))), np.empty(len(message))
        for row, shift in enumerate(self.shift):
            if is_resolved[row, 0]:
                below = self.offsets(self.halves[block - 1])[:, None]
                values = message[row, :, None] * self.step
            else:
                moves, values = self.over_gap(message[row], block - 1, row, size, sway[row, 0], len(x) // 2)
                below = x - moves[:, None]
            lower, upper = self.centre[block - 1, row], self.centre[block, row]
            logs = _log_block(counts, shift, lower + below, upper + x, (lower + upper) / 2)
            logs += self.slope[block - 1, row] * below - self.slope[block, row] * x
            factor[row] = logs.max()
            result[row] = (np.exp(logs - factor[row]) * values).sum(0)
        return result, factor

    def over_gap(
        self, message: Array, block: int, row: int, size: float, sway: float, half: int
    ) -> tuple[Array, Array]:
        """A Gauss rule for how far the gap above a block exceeds the saddle's; the message so moved, and weighted."""
        gap, pivot, slope, own = (
            float(each[block, row, 0]) for each in (self.gap, self.pivot, self.slope, self.reach)
        )
        reach = min(6.5 / math.sqrt(pivot) + 18 / max(min(slope, size / gap), 1e-9), own) + sway
        least = max(-gap, -reach)
        # The wall is met only once, and so can afford more nodes.
        nodes, weights = _legendre(
            8 * math.ceil((0.17 if block >= 0 else 0.3) * (reach - least) * pivot**0.5 + 1)
        )
        moves = least + (reach - least) * nodes
        # The lattice is widened, so that what is moved out at one end does not come in at the other.
        wide = 4 * next_fast_len(
            math.ceil((max(half, len(message) // 2) + reach / self.step / 2) / 4), real=True
        )
        spectrum = rfft(_resized(message[None], wide)) * np.exp(-moves[:, None] * self.frequencies(wide))
        return moves, _resized(irfft(spectrum), half) * ((reach - least) * weights[:, None])

    def open_end(self, message: Array) -> Array:
        x, (first, second) = self.offsets(self.halves[-1]), self.chain.above
        states = self.centre[-1] + x
        logs = first * log_ndtr(self.shift - states) + second * log_ndtr(-self.shift - states)
        return _log_sum(logs + self.slope[-1] * x, message * self.step)

    def wall(self, message: Array) -> Array:
        found, zeros = np.empty(len(message)), self.chain.zeros or 0.0
        for row, (shift,) in enumerate(self.shift):
            moves, values = self.over_gap(message[row], -1, row, zeros + 1, 0.0, 1)
            gaps = self.gap[-1, row] + moves
            logs = zeros * np.log(mass(-gaps - shift, gaps - shift, -shift)) - self.slope[-1, row] * moves
            found[row] = _log_sum(logs, values[:, 1])
        return found


def _log_sum(logs: Array, weights: Array) -> Array:
    top = logs.max(-1)
    return np.asarray(top + np.log((np.exp(logs - top[..., None]) * weights).sum(-1)))
