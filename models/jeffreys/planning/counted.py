"""The distribution of log BF10 when the statistic is a count: a sum over the outcomes."""

from __future__ import annotations

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.planning.scenario import TIE, Scenario
from jeffreys.progress import track
from jeffreys.studies.sampling import Sizes

MAX_OUTCOMES = 5_000_000
_AT_ONCE = 20_000
# Counts further out than this many standard deviations, plus a margin for skew, hold under 1e-13.
_REACH, _MARGIN = 8.0, 20.0


def outcome_range(scenario: Scenario, sizes: Sizes) -> tuple[Array, Array]:
    """The first count that matters at each size, and how many do."""
    centre, width = scenario.sampling.bump(np.array(scenario.landmarks)[:, None], sizes)
    reach = _REACH * width + _MARGIN
    ends = np.floor((centre - reach).min(0)), np.ceil((centre + reach).max(0))
    first, last = (np.clip(end, *scenario.sampling.bounds(sizes)) for end in ends)
    return first, last - first + 1


class CountedLaws:
    """One distribution for each sample size. Results have a row for each."""

    def __init__(self, scenario: Scenario, sizes: Sizes, progressbar: bool | None = False) -> None:
        first, lengths = outcome_range(scenario, sizes)
        require(
            lengths <= MAX_OUTCOMES,
            f"n is too large to sum over: the outcomes that matter must number at most {MAX_OUTCOMES}",
            lengths,
        )
        row = np.repeat(np.arange(len(first)), lengths.astype(int))
        counts = np.arange(len(row)) + (first + lengths - np.cumsum(lengths))[row]
        masses, values = np.zeros((2, len(row)))
        starts = range(0, len(row), _AT_ONCE)
        for start in track(starts, "Summing over outcomes", len(starts), progressbar):
            at = np.arange(start, min(start + _AT_ONCE, len(row)))
            masses[at] = np.exp(scenario.log_density(counts[at], tuple(n[row[at]] for n in sizes))[0])
            if (at := at[masses[at] > 0]).size:
                values[at] = scenario.log_bf(counts[at], tuple(n[row[at]] for n in sizes))[0]
        cuts = np.cumsum(lengths[:-1]).astype(int)
        #: For each size, log BF10 and its probability, in the order of the counts.
        self.outcomes = [
            (value[mass > 0], mass[mass > 0] / mass.sum())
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

    def jitter(self, log_bf: float) -> Array:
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
