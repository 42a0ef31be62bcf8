"""One copy of a space that symmetries repeat. Maps are signed permutations, as in `symmetry`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from math import factorial, prod
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from bridgestats._types import Floats, Integers, LogDensity, Mask
from bridgestats.modes.symmetry import Labels, apply, moved_by

_MAX_LISTED = 5040
_MAX_LISTED_LABELS = 6


class TooManyCopiesError(Exception):
    """The symmetries that act on one set of parameters are too many to list."""


@dataclass(frozen=True)
class _Listed:
    """A group, as all its maps."""

    maps: Integers

    @property
    def order(self) -> int:
        return len(self.maps)

    @property
    def orbits(self) -> Any:
        return abs(self.maps).min(axis=0) - 1

    def random(self, count: int, rng: np.random.Generator) -> Integers:
        return self.maps[rng.integers(self.order, size=count)]

    def furthest(self, points: Floats, direction: Floats) -> Integers:
        scores = np.empty(self.maps.shape)
        np.put_along_axis(scores, abs(self.maps) - 1, direction * np.sign(self.maps), 1)
        batches = np.array_split(points, 1 + len(points) * self.order // 2**21)
        return self.maps.take(
            np.concatenate([(batch @ scores.T).argmax(axis=1) for batch in batches]), axis=0
        )


@dataclass(frozen=True)
class _Relabellings:
    """The group of all orders of some labels. A row of `blocks` holds one label's columns."""

    blocks: Integers

    @property
    def order(self) -> int:
        return factorial(len(self.blocks))

    @property
    def orbits(self) -> Any:
        return self.blocks.ravel().argsort() % self.blocks.shape[1]

    def _maps(self, orders: Any) -> Integers:
        return np.asarray(self.blocks[orders].reshape(len(orders), -1)[:, self.blocks.ravel().argsort()] + 1)

    def random(self, count: int, rng: np.random.Generator) -> Integers:
        return self._maps(rng.random((count, len(self.blocks))).argsort(axis=1))

    def furthest(self, points: Floats, direction: Floats) -> Integers:
        gains = np.nan_to_num(direction[self.blocks] @ points[:, self.blocks].mT).clip(-1e300, 1e300)
        return self._maps([linear_sum_assignment(each, maximize=True)[1] for each in gains])


@dataclass(frozen=True)
class _Action:
    """A group on `columns`. Of a point's images, the one that lies furthest along `direction` stands for all."""

    group: _Listed | _Relabellings
    columns: Integers
    direction: Floats

    def best(self, points: Floats) -> Integers:
        return self.group.furthest(points[:, self.columns], self.direction)

    def moved(self, points: Floats, maps: Integers) -> Floats:
        result = points.copy()
        result[:, self.columns] = np.sign(maps) * np.take_along_axis(
            points[:, self.columns], abs(maps) - 1, 1
        )
        return result

    def centred_on(self, points: Floats, rng: np.random.Generator) -> Self:
        """With the direction that keeps the walls between copies away from these points."""
        action, centre, folded, orbits = self, points[0], points, self.group.orbits
        for _ in range(4):
            # Only a scale that is the same for exchangeable columns keeps the centre as its own best image.
            variances = (
                np.bincount(orbits, folded[:, self.columns].var(axis=0))[orbits] / np.bincount(orbits)[orbits]
            )
            direction = centre[self.columns] / (variances + 1e-300) * (1 + 1e-6 * rng.random(len(orbits)))
            action = replace(self, direction=direction)
            folded = action.moved(points, action.best(points))
            centre = folded.mean(axis=0)
        return action


def _linked(symmetries: Sequence[Integers]) -> list[list[Integers]]:
    """In sets that share no columns."""
    moved = np.array([each != np.arange(1, len(each) + 1) for each in symmetries], np.float32)
    count, labels = connected_components(moved @ moved.T > 0)
    return [list(compress(symmetries, labels == label)) for label in range(count)]


def _actions(symmetries: Sequence[Integers]) -> Iterator[_Action]:
    """Symmetries of separate columns are kept apart, as their combinations need no listing."""
    for members in _linked(symmetries):
        own = np.unique(np.concatenate([moved_by(each) for each in members]))
        maps = np.array([np.sign(each[own]) * (own.searchsorted(abs(each[own]) - 1) + 1) for each in members])
        yield _Action(_as_relabellings(maps) or _Listed(_closure(maps)), own, np.zeros(len(own)))


def _as_relabellings(maps: Integers) -> _Relabellings | None:
    """If there are many labels, and each map exchanges two."""
    moved = maps != np.arange(1, maps.shape[1] + 1)
    blocks = [np.flatnonzero(np.all(moved == moved[:, :1], axis=0))]
    for block in blocks:  # The list grows as it is read.
        for image in abs(maps[:, block]) - 1:
            if not any(image[0] in known for known in blocks):
                blocks.append(image)
    table = np.array(blocks)
    if len(table) <= _MAX_LISTED_LABELS or sorted(table.ravel()) != list(range(maps.shape[1])):
        return None
    for images in maps[:, table] - 1:
        changed = np.any(images != table, axis=1)
        if changed.sum() != 2 or np.any(images[changed] != table[changed][::-1]):
            return None
    return _Relabellings(table)


def _closure(symmetries: Integers) -> Integers:
    maps = [np.arange(1, symmetries.shape[1] + 1)]
    seen, generators = {maps[0].tobytes()}, []
    for symmetry in symmetries:
        if symmetry.tobytes() in seen:
            continue
        generators.append(symmetry)
        for known in maps:  # The list grows as it is read.
            for image in apply(np.array(generators), known):
                if image.tobytes() not in seen:
                    seen.add(image.tobytes())
                    maps.append(image)
            if len(maps) > _MAX_LISTED:
                raise TooManyCopiesError
    return np.array(maps)


@dataclass(frozen=True)
class Domain:
    """A fundamental domain: the space is `copies` images of it, on which the density is the same."""

    labels: Labels
    actions: Sequence[_Action] = ()

    @property
    def copies(self) -> int:
        return prod(action.group.order for action in self.actions)

    def fold(self, points: Floats) -> Floats:
        """Each point's image in the domain."""
        return self._moved(points, None)

    def unfold(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Each point's image in a random copy."""
        return self._moved(points, rng)

    def _moved(self, points: Floats, rng: np.random.Generator | None) -> Floats:
        extended = self.labels.extend(points.reshape(-1, points.shape[-1]))
        for action in self.actions:
            maps = action.best(extended) if rng is None else action.group.random(len(extended), rng)
            extended = action.moved(extended, maps)
        return extended[:, : points.shape[-1]].reshape(points.shape)

    def contains(self, points: Floats) -> Mask:
        inside = np.all(np.abs(points[:, self.labels.periodic]) <= np.pi, axis=1)
        extended = self.labels.extend(points)
        for action in self.actions:
            inside &= np.all(action.best(extended) == np.arange(1, len(action.columns) + 1), axis=1)
        return np.asarray(inside)

    def restrict(self, log_density: LogDensity) -> LogDensity:
        """A density on the domain alone, whose integral is that of this one over the whole space."""
        if not self.actions and not self.labels.periodic.any():
            return log_density
        inner = restricted(log_density, self.contains)
        log_copies = sum(np.log(float(action.group.order)) for action in self.actions)
        return lambda points: inner(points) + log_copies


def restricted(log_density: LogDensity, contains: Callable[[Floats], Mask]) -> LogDensity:
    def evaluate(points: Floats) -> Floats:
        values, inside = np.full(len(points), -np.inf), contains(points)
        if inside.any():
            values[inside] = log_density(points[inside])
        return values

    return evaluate


def domain_of(
    labels: Labels, symmetries: Sequence[Integers], chains: Floats, rng: np.random.Generator
) -> Domain:
    """The domain that the first chain lies in, for those symmetries that the chains do not mix over.

    The simplest are taken first, so that those which only combine them are seen to add nothing.
    """
    domain, kept, size = Domain(labels), list[Integers](), chains.shape[2]
    chains = chains[:8, :: 1 + chains.shape[1] // 500]

    extended = labels.extend(chains.reshape(-1, size)).reshape(*chains.shape[:2], -1)

    def is_needed(symmetry: Integers, folded: Floats) -> bool:
        own = extended[..., moved_by(symmetry)]
        if _is_mixed(own - apply(symmetry[moved_by(symmetry)], extended), own):
            return False
        images = apply(symmetry, labels.extend(folded.reshape(-1, size)))[:, :size]
        return not _is_mixed(folded - domain.fold(images).reshape(folded.shape), folded)

    for _, level in groupby(sorted(symmetries, key=lambda s: len(moved_by(s))), lambda s: len(moved_by(s))):
        folded = domain.fold(chains)
        # The labels of one mixture are taken together, even if the chains exchange some of them.
        if needed := [
            group for group in _linked(list(level)) if any(is_needed(each, folded) for each in group)
        ]:
            kept += [each for group in needed for each in group]
            domain = Domain(
                labels, [each.centred_on(labels.extend(chains[0]), rng) for each in _actions(kept)]
            )
    return domain


def _is_mixed(gaps: Floats, chains: Floats) -> bool:
    """Whether every chain passes freely between a point and its image, which differ by `gaps`."""
    if np.all(np.abs(gaps) <= 1e-9 * np.abs(chains).max()):
        return True
    sides = gaps @ (gaps[0].mean(axis=0) / (gaps[0].var(axis=0) + 1e-12 * chains[0].var(axis=0) + 1e-300)) > 0
    crossings = np.diff(sides).sum(axis=1).min()
    return bool(
        np.all(np.abs(sides.mean(axis=1) - 0.5) < 0.25) and crossings >= min(20, sides.shape[1] // 10)
    )
