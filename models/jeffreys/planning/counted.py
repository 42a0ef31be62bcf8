"""The distribution of log BF10 when the statistic is a count: a sum over the outcomes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from jeffreys.arrays import Array, Rows
from jeffreys.numerics.chebyshev import NODES
from jeffreys.planning.scenario import TIE, Scenario, TooExtreme
from jeffreys.planning.statistics import Sampling, Sizes

MAX_OUTCOMES = 12_000_000
_BLOCKS = 2 ** np.arange(15, 7, -1)
# Counts further out than this many standard deviations, plus a margin for skew, hold under 1e-13.
_REACH, _MARGIN = 8.0, 20.0


def outcome_range(scenario: Scenario, sizes: Sizes) -> tuple[Array, Array]:
    """The first count that matters at each size, and how many do."""
    centre, width = scenario.sampling.mode_and_scale(np.array(scenario.landmarks)[:, None], sizes)
    reach = _REACH * width + _MARGIN
    ends = np.floor(np.min(centre - reach, 0)), np.ceil(np.max(centre + reach, 0))
    first, last = (np.clip(end, *scenario.sampling.bounds(sizes)) for end in ends)
    return first, last - first + 1


@cache
def _interpolation(length: int) -> tuple[Rows, Array, Array]:
    """Nodes among this many counts, and maps from values there to the last two coefficients and to all."""
    nodes = np.round((NODES + 1) / 2 * (length - 1)).astype(np.intp)
    terms = chebvander(np.linspace(-1, 1, length), len(nodes) - 1)
    to_series: Array = np.linalg.inv(terms[nodes]).T.astype(float)
    return nodes, to_series[:, -2:], to_series @ terms.T


def _at_counts(
    function: Callable[[Array, Sizes], tuple[Array, Array]],
    sampling: Sampling,
    counts: Array,
    row: Rows,
    sizes: Sizes,
) -> Array:
    """A function of the count. Long runs of counts are interpolated, wherever that loses no digits."""
    result = np.full(len(counts), np.nan)
    breaks = (np.diff(counts) != 1) | (np.diff(row) != 0)
    run_starts = np.flatnonzero(np.append(True, breaks))
    runs = list(zip(run_starts.tolist(), [*run_starts[1:].tolist(), len(counts)], strict=True))
    for length in _BLOCKS.tolist():
        # A run's last block may overlap the one before it.
        starts = [min(at, b - length) for a, b in runs if b - a >= length for at in range(a, b, length)]
        runs = [(a, b) for a, b in runs if b - a < length]
        if not starts:
            continue
        nodes, to_last_terms, to_all = _interpolation(length)
        at, columns = counts[np.add.outer(starts, nodes)], tuple(n[row[starts], None] for n in sizes)
        values, errors = function(at, columns)
        # A point mass in a prior makes a spike as narrow as the count's own spread, which no gap may hide.
        spread = sampling.mode_and_scale(sampling.study(at, columns).estimate, columns)[1]
        dense = (np.diff(nodes) <= 5 * np.maximum(np.asarray(spread)[:, 1:], np.asarray(spread)[:, :-1])).all(
            1
        )
        with np.errstate(invalid="ignore"):
            good = dense & (np.abs(values @ to_last_terms).sum(1) < errors.max(1) / 4)
        for start, block, is_good in zip(starts, values, good, strict=True):
            if is_good:
                result[start : start + length] = block @ to_all
            else:
                runs.append((start, start + length))
    if (rest := np.flatnonzero(np.isnan(result))).size:
        result[rest] = function(counts[rest], tuple(n[row[rest]] for n in sizes))[0]
    return result


class DiscreteDistributions:
    """One distribution for each sample size. Results have a row for each."""

    def __init__(self, scenario: Scenario, sizes: Sizes) -> None:
        first, lengths = outcome_range(scenario, sizes)
        if lengths.max() > MAX_OUTCOMES:
            raise TooExtreme(
                f"n is too large: {lengths.max():.0f} outcomes would have to be summed, and the limit is "
                f"{MAX_OUTCOMES}; a narrower prior over the effect needs fewer"
            )
        row = np.repeat(np.arange(len(first)), lengths.astype(int))
        counts = np.arange(len(row)) + (first + lengths - np.cumsum(lengths))[row]
        masses = np.exp(_at_counts(scenario.log_density, scenario.sampling, counts, row, sizes))
        possible = masses > 0
        masses, counts, row = masses[possible], counts[possible], row[possible]
        if not (np.abs(np.bincount(row, masses, len(first)) - 1) < 1e-6).all():
            raise TooExtreme("the counts would be too large to compute: choose a smaller true effect or n")
        values = _at_counts(scenario.log_bf, scenario.sampling, counts, row, sizes)
        cuts = np.flatnonzero(np.diff(row)) + 1
        #: For each size, log BF10 and its probability, in the order of the counts.
        self.outcomes = [
            (value, mass / mass.sum())
            for value, mass in zip(np.split(values, cuts), np.split(masses, cuts), strict=True)
        ]

    def moments(self) -> tuple[Array, Array]:
        with np.errstate(invalid="ignore"):
            means = np.array([mass @ value for value, mass in self.outcomes])
            spreads = [
                mass @ (value - mean) ** 2 for (value, mass), mean in zip(self.outcomes, means, strict=True)
            ]
        return means, np.where(np.isfinite(means), spreads, np.inf)

    def _sorted(self) -> list[tuple[Array, Array]]:
        orders = [(value, mass, np.argsort(value)) for value, mass in self.outcomes]
        return [(value[order], np.minimum(np.cumsum(mass[order]), 1)) for value, mass, order in orders]

    def pdf(self, values: Array) -> Array:
        return np.zeros((len(self.outcomes), len(values)))

    def cdf(self, values: Array) -> Array:
        return np.array(
            [
                np.concatenate([[0], below[:-1], [1]])[np.searchsorted(value, values + TIE, "right")]
                for value, below in self._sorted()
            ]
        )

    def quantile(self, levels: Array) -> Array:
        return np.array(
            [value[np.searchsorted(below[:-1], levels - 1e-12)] for value, below in self._sorted()]
        )

    def reaching(self, log_bf: float) -> Array:
        """The probability of evidence at least this strong, on its side of 0."""
        return np.array([min(mass[_reaches(value, log_bf)].sum(), 1) for value, mass in self.outcomes])

    def largest_jump(self, log_bf: float) -> Array:
        """How far `reaching` may jump at sizes nearby, as outcomes at the threshold cross it."""
        jumps = []
        for value, mass in self.outcomes:
            reached = np.pad(_reaches(value, log_bf), 1)
            strength = np.pad(np.sign(log_bf) * value, 1, constant_values=-np.inf)
            strongest = (strength[1:-1] >= strength[:-2]) & (strength[1:-1] >= strength[2:])
            jumps.append(2 * mass[~reached[1:-1] & (reached[:-2] | reached[2:] | strongest)].sum())
        return np.array(jumps)


def _reaches(values: Array, log_bf: float) -> np.typing.NDArray[np.bool_]:
    return values >= log_bf - TIE if log_bf > 0 else values <= log_bf + TIE
