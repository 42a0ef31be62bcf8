"""Label swaps and sign flips that leave a density unchanged.

A map is a signed permutation, held as the numbers from 1 up after it has been applied to them. It acts on a point
extended by the last element of each simplex, which the sampler leaves out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from bridgestats._types import Floats, Integers, LogDensity, Mask

_SHORT_AXIS = 8

# The columns to exchange; or, with None, to negate.
type _Change = tuple[Integers, Integers | None]


@dataclass(frozen=True)
class Labels:
    """Which columns belong together.

    Each of `arrays` holds the columns of a variable, or of several alike, in its shape; `signed` are those that may
    be negated. Each of `simplexes` gives one further column, minus the sum of its own. `periodic` marks angles.
    """

    arrays: Sequence[Integers]
    signed: Sequence[Integers]
    simplexes: Sequence[Integers]
    periodic: Mask

    def extend(self, points: Floats) -> Floats:
        """With angles in one period, and the further columns."""
        if self.periodic.any():
            points = np.where(self.periodic, (points + np.pi) % (2 * np.pi) - np.pi, points)
        return np.column_stack([points, *(-points[:, columns].sum(axis=1) for columns in self.simplexes)])

    def candidates(self) -> Iterator[Integers]:
        """Batches of maps that might be symmetries."""
        identity = np.arange(1, len(self.periodic) + len(self.simplexes) + 1)
        flips: list[_Change] = [(array.ravel(), None) for array in self.signed]
        yield _combined(identity, flips, every=True)
        for length, axes in _by_length(self.signed).items():
            for i in range(length):
                yield _combined(identity, [(axis[i], None) for axis in axes], every=length <= _SHORT_AXIS)
        # With two classes, a weight may be one probability, whose log odds change sign.
        scalars = [flip for flip in flips if flip[0].size == 1]
        for length, axes in _by_length(self.arrays).items():
            short = length <= _SHORT_AXIS
            for i, j in combinations(range(length), 2) if short else pairwise(range(length)):
                swaps: list[_Change] = [(axis[i], axis[j]) for axis in axes]
                yield _combined(identity, swaps + scalars * (length == 2), every=short)


def _by_length(arrays: Sequence[Integers]) -> dict[int, list[Integers]]:
    axes = defaultdict(list)
    for array in arrays:
        for axis, length in enumerate(array.shape):
            if length > 1:
                axes[length].append(np.moveaxis(array, axis, 0).reshape(length, -1))
    return axes


def _combined(identity: Integers, changes: Sequence[_Change], *, every: bool) -> Integers:
    """A map for every subset of the changes; or, if they are many, for the smallest and largest subsets."""
    count = len(changes)
    sizes = range(1, count + 1) if every and count <= 8 else {1, 1 + (count <= 24), count - 1, count}
    subsets = [subset for size in sizes if size > 0 for subset in combinations(range(count), size)]
    maps = np.tile(identity, (len(subsets), 1))
    for row, subset in zip(maps, subsets, strict=True):
        for first, second in (changes[i] for i in subset):
            if second is None:
                row[first] *= -1
            else:
                row[first], row[second] = row[second], row[first]
    return maps


def apply(maps: Integers, points: Any) -> Any:
    """One map to many points, or many maps to one point."""
    return np.sign(maps) * points[..., np.abs(maps) - 1]


def moved_by(symmetry: Integers) -> Integers:
    return np.flatnonzero(symmetry != np.arange(1, len(symmetry) + 1))


def find_symmetries(
    log_density: LogDensity, labels: Labels, chains: Floats
) -> tuple[list[Integers], Floats, Floats]:
    """The symmetries; and a draw's images under the other maps, with their density."""
    size = chains.shape[2]
    probes = labels.extend(chains.reshape(-1, size)[:: 1 + chains[..., 0].size // 12])
    # A map may hold near the draws alone, as a swap of the weights of two distant clusters of one size does.
    noise = np.random.default_rng(0).normal(size=(6, size)) * np.geomspace(0.3, 10, 6)[:, None]
    probes = np.vstack([probes, labels.extend(chains[0, 0] + noise * np.maximum(chains[0].std(axis=0), 1))])
    expected = log_density(probes[:, :size])
    maps = np.concatenate(list(labels.candidates()))
    maps = maps[np.any(maps != np.arange(1, maps.shape[1] + 1), axis=1)]  # Two changes may cancel.
    if not len(maps):
        return [], np.empty((0, size)), np.empty(0)
    images = apply(maps, probes[0])[:, :size]
    values = log_density(images)
    exact = np.isclose(values, expected[0], rtol=1e-9, atol=1e-6)
    for i in np.flatnonzero(exact):
        at_images = log_density(apply(maps[i], probes)[:, :size])
        exact[i] = np.allclose(at_images, expected, rtol=1e-9, atol=1e-6, equal_nan=True)
    return list(maps[exact]), images[~exact], values[~exact]
