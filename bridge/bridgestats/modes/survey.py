"""A quick look for any second peak, however low. A density that has one deserves a thorough search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bridgestats._types import Floats, Integers, LogDensity
from bridgestats.modes.ascent import FLAT, Gradient, ascend
from bridgestats.modes.domain import Domain, domain_of
from bridgestats.modes.symmetry import Labels, find_symmetries
from bridgestats.proposals.flow import Flow
from bridgestats.proposals.linear import Linear

SEARCHES = ("label swaps", "sign flips", "scattered starts")
_SCATTERED = 4096
_SCANNED = 2048
_MAX_ELEMENTS = 2**18
_MAX_SCANS = 32
_QUICK_STEPS = 60
_STARTS = 6  # Of each kind.
_LEVELS = 1024
_NEGLIGIBLE_MASS = 0.002
FAR = 6  # Posterior standard deviations.
_TAIL_STEPS = np.geomspace(2, 1000, 20)  # Likewise.
_MAX_TAIL_ELEMENTS = 400_000  # Enough for every one of 100 parameters.


@dataclass(frozen=True)
class Target:
    """A density to search. `reference` has independent margins that cover the prior."""

    log_density: LogDensity
    gradient: Gradient | None
    reference: Flow
    labels: Labels


@dataclass(frozen=True)
class Survey:
    """What lies beyond the first chain.

    `domain` is the copy of the space to work in, and `peaks` are the other peaks there, highest first. `thin_mass`
    lies where the density is lower than at any draw, and is a multiple of the mass that the draws stand for.
    """

    target: Target
    domain: Domain
    peaks: Floats
    thin_mass: float

    @property
    def found_modes(self) -> bool:
        return self.domain.copies > 1 or len(self.peaks) > 0

    @property
    def found_more(self) -> bool:
        return self.found_modes or self.thin_mass > _NEGLIGIBLE_MASS


def survey(target: Target, chains: Floats, log_mass: float, rng: np.random.Generator) -> Survey:
    """`chains` is shaped (chain, draw, parameter), and `log_mass` is the estimate from them."""
    symmetries, images, values = find_symmetries(target.log_density, target.labels, chains)
    domain = domain_of(target.labels, symmetries, chains, rng)
    scattered, at_scattered, log_weights = _scatter(target, rng)
    starts = [
        chains[1:8, -1],
        _far_and_high(images, values, [chains[0]]),
        _some_of(scattered, at_scattered, [chains[0]]),
    ]
    peaks = _climb(target, domain, [domain.fold(chains[0])], np.concatenate(starts), _QUICK_STEPS, rng)
    draws = chains.reshape(-1, chains.shape[2])
    thin = at_scattered < target.log_density(draws[:: 1 + len(draws) // _LEVELS]).min() - 2
    return Survey(target, domain, peaks, float(np.nansum(np.exp(log_weights[thin] - log_mass))))


def images_of(target: Target, chain: Floats) -> Floats:
    """Starts that lie near other modes if the density is nearly symmetric."""
    return _far_and_high(*find_symmetries(target.log_density, target.labels, chain[None])[1:], [chain])


def other_peaks(
    target: Target, domain: Domain, known: Sequence[Floats], starts: Floats, rng: np.random.Generator
) -> Floats:
    """Climb from `starts` and from scattered points. Each of `known` holds draws from one mode."""
    scattered = _some_of(*_scatter(target, rng)[:2], known)
    return _climb(target, domain, known, np.concatenate([starts, scattered]), 4 * _QUICK_STEPS, rng)


def _scatter(target: Target, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Points from the reference, the log density at each, and their log weights in an estimate of its integral."""
    size = target.reference.uniforms
    count = min(_SCATTERED, _MAX_ELEMENTS // size)
    points, log_reference = target.reference.sample(rng.uniform(1e-9, 1, (size, count)))
    values = target.log_density(points.T)
    return points.T, values, values - log_reference - np.log(count)


def _some_of(points: Floats, values: Floats, known: Sequence[Floats]) -> Floats:
    return np.concatenate([points[: 2 * _STARTS], _far_and_high(points, values, known)])


def _climb(
    target: Target,
    domain: Domain,
    known: Sequence[Floats],
    starts: Floats,
    steps: int,
    rng: np.random.Generator,
) -> Floats:
    """The peaks that are not those of `known`, from `starts` and from points around the highest known mode."""
    levels = [target.log_density(each[:: 1 + len(each) // 128]) for each in known]
    # The first mode to be found may be a poor one, whose neighbours are poorer still.
    known = [known[i] for i in np.argsort([-each.mean() for each in levels], stable=True)]
    draws, size = known[0], known[0].shape[1]
    homes = np.array([each[-1] for each in known])
    scales = draws.std(axis=0) + 1e-12 * np.abs(homes[0]) + 1e-150
    # A vague prior scatters its points too widely to find what lies near.
    nearby = homes[0] + np.geomspace(3, 100, _STARTS)[:, None] * scales * rng.normal(size=(_STARTS, size))
    along_axes = _far_and_high(*_peaks_along_axes(target, homes[0], scales, rng), known)
    in_tails = _far_and_high(*_peaks_in_tails(target, homes[0], scales, rng), known)
    starts = np.concatenate([homes, starts, nearby, along_axes, in_tails])
    ends, values, slopes = ascend(
        target.log_density, target.gradient, starts, _whitening(draws, scales), steps
    )
    ends, at_homes = domain.fold(ends), target.log_density(homes)
    # An unfinished climb counts only if it could pass for a draw, which the neck of a funnel cannot.
    at_peak = slopes <= FLAT
    plausible = (slopes < np.sqrt(size)) & (values > at_homes.min() - 10 - 3 * np.sqrt(size))
    anchors, heights = np.concatenate([homes, ends[: len(homes)]]), np.r_[at_homes, values[: len(homes)]]
    # A spike may stand on a known mode, with no valley between them. The peak of a normal density lies above the
    # mean of its log by the variance of that log, and a spike lies far higher.
    ceiling = float(max(each.mean() + 2 * each.var() + 4 for each in levels))
    if at_peak[: len(homes)].all():
        ceiling = min(ceiling, heights.max() + 1)
    for i in np.argsort(-values):
        if not (np.isfinite(values[i]) and (at_peak[i] or plausible[i])):
            continue
        is_spike = at_peak[i] and values[i] > ceiling
        if not is_spike and np.abs((anchors - ends[i]) / scales).max(axis=1).min() < 0.1:
            continue
        # In many dimensions a draw lies so far below its peak that a path to it would hide a deep valley.
        usable = np.r_[~(at_peak[i] & at_peak[: len(homes)]), np.ones(len(anchors) - len(homes), bool)]
        depth = _shallowest_valley(target.log_density, ends[i], values[i], anchors[usable], heights[usable])
        if is_spike or depth > (0.3 if at_peak[i] else 5 + np.sqrt(size)):
            anchors, heights, ceiling = np.vstack([anchors, ends[i]]), np.r_[heights, values[i]], np.inf
    peaks = anchors[2 * len(homes) :]
    if len(peaks) or at_peak[: len(homes)].all():
        return peaks
    return _peaks_beside_a_funnel(target.log_density, known, ends)


def _peaks_beside_a_funnel(log_density: LogDensity, known: Sequence[Floats], ends: Floats) -> Floats:
    """Every climb runs down a funnel's neck, but may have found a second mode in some other parameters.

    So a draw takes on the values that are far from the draws at the end of a climb, unless they are so for the
    first climb too, which began at that draw.
    """
    draws, homes = known[0], np.array([each[-1] for each in known])
    far = np.abs(ends - draws.mean(axis=0)) > FAR * draws.std(axis=0)
    far &= ~far[0]
    points = np.vstack([homes, np.where(far, ends, homes[0])[far.any(axis=1)]])
    values, kept = log_density(points), list(range(len(homes)))
    for i in len(homes) + np.flatnonzero(values[len(homes) :] > values[0] - 15):
        if _shallowest_valley(log_density, points[i], values[i], points[kept], values[kept]) > 1:
            kept.append(int(i))
    return points[kept[len(homes) :]]


def _whitening(draws: Floats, scales: Floats) -> Linear:
    """With the correlations shrunk as far as the draws are too few for them."""
    count, size = draws.shape
    standard, shrinkage = (draws - draws.mean(axis=0)) / scales, min((4 * size / count) ** 2 + 1e-8, 1)
    matrix = np.eye(size)
    if shrinkage < 1:
        correlation = (1 - shrinkage) * standard.T @ standard / count + shrinkage * matrix
        matrix = np.linalg.inv(np.linalg.cholesky(correlation))
    return Linear(draws.mean(axis=0)[:, None], matrix / scales)


def _far_and_high(points: Floats, values: Floats, known: Sequence[Floats]) -> Floats:
    """The highest of the points, and the highest few of those that lie far from every known mode's draws."""
    is_far = [np.abs(points - draws.mean(axis=0)) > FAR * draws.std(axis=0) for draws in known]
    far = np.all([each.any(axis=1) for each in is_far], axis=0)
    order = np.argsort(-values)
    order = order[np.isfinite(values[order])]
    return points[np.union1d(order[far[order]][:_STARTS], order[:1])]


def _peaks_along_axes(
    target: Target, home: Floats, scales: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The local maxima met as one parameter at a time crosses its prior, with the others as in a draw.

    The narrower a parameter's posterior is beside its prior, the more finely it is scanned.
    """
    size = len(home)
    ratios = np.ptp(target.reference.generate(np.tile([-1.0, 1.0], (size, 1)))[0], axis=1) / scales
    axes = np.argsort(-ratios)[:_MAX_SCANS]
    shares = np.sqrt(ratios[axes]) / np.sqrt(ratios[axes]).sum()
    counts = np.maximum(np.nan_to_num(shares) * min(_SCANNED, _MAX_ELEMENTS // size), 16).astype(int)
    scores = ndtri(np.concatenate([(np.arange(count) + rng.uniform(0.01, 0.99)) / count for count in counts]))
    scanned = axes.repeat(counts)
    grid = target.reference.generate(np.tile(scores, (size, 1)))[0].T
    return _maxima(target, np.where(scanned[:, None] == np.arange(size), grid, home), scanned)


def _peaks_in_tails(
    target: Target, home: Floats, scales: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The local maxima met as one parameter at a time moves away, however far beyond its prior.

    Where a prior and a likelihood with heavy tails conflict, each has a mode of its own.
    """
    size, steps = len(home), np.r_[-_TAIL_STEPS[::-1], _TAIL_STEPS]
    axes = rng.permutation(size)[: _MAX_TAIL_ELEMENTS // size // len(steps)]
    scanned, offsets = axes.repeat(len(steps)), np.tile(steps, len(axes))[:, None] * scales
    lines = np.where(scanned[:, None] == np.arange(size), home + offsets, home)
    return _maxima(target, lines, np.arange(len(lines)) // len(_TAIL_STEPS))


def _maxima(target: Target, points: Floats, lines: Integers) -> tuple[Floats, Floats]:
    """The points that are higher than both their neighbours on a line, and their log density."""
    values = target.log_density(points)
    peaks = (values[1:-1] > values[:-2]) & (values[1:-1] > values[2:]) & (lines[:-2] == lines[2:])
    return points[1:-1][peaks], values[1:-1][peaks]


def _shallowest_valley(
    log_density: LogDensity, point: Floats, value: float, others: Floats, heights: Floats
) -> float:
    """How far the density falls below both ends of a straight path, on the best path to any of the others."""
    steps = np.array([0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97])[:, None, None]
    paths = point + steps * (others - point)
    lowest = log_density(paths.reshape(-1, len(point))).reshape(len(steps), -1).min(axis=0)
    return float(np.nan_to_num(np.minimum(heights, value) - lowest, nan=np.inf).min() - 1e-9 * abs(value))
