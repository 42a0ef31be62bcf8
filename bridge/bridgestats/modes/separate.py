"""The integral of a density whose modes lie far apart, in any dimension: each is sampled and bridged on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from bridgestats._types import Floats, Integers
from bridgestats.draws import MIN_DRAWS, Draws
from bridgestats.estimator import Precision, bridge
from bridgestats.modes.domain import restricted
from bridgestats.modes.survey import FAR, Survey, images_of, other_peaks
from bridgestats.results import Estimate

# Gives a chain from each start, and the number of divergences. The flag asks for more care.
type Sampler = Callable[[Floats, bool], tuple[Floats, int]]

_ROUNDS = 8
_PEAKS_ALWAYS_TRIED = 12
_MAX_MODES = 32
_CHAINS = 4
_NEGLIGIBLE = 1e-5
_MAX_OVERLAP = 0.01
_MAX_DROP = 10  # In log density.
_MAX_DRAINED = 0.05  # Chains would come back to a mode that they leave so soon, if it had more mass.


@dataclass(frozen=True)
class _Mode:
    """Chains that stay together, shaped (chain, draw, parameter)."""

    chains: Floats
    divergences: int = 0

    @property
    def draws(self) -> Floats:
        return self.chains.reshape(-1, self.chains.shape[2])

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(self.draws.mean(axis=0))

    @cached_property
    def spread(self) -> Floats:
        return np.asarray(self.draws.std(axis=0))

    def covers(self, point: Floats) -> bool:
        return bool(np.all(np.abs(point - self.centre) < 2 * self.spread))

    def holds(self, chain: Floats) -> bool:
        spread = np.minimum(self.spread, chain.std(axis=0))
        return bool(np.all(np.abs(chain.mean(axis=0) - self.centre) < 2 * spread))


@dataclass(frozen=True)
class Separation:
    """Finds modes, starting from those of a survey, until a round of searching adds none that matters."""

    found: Survey
    sample: Sampler
    names: Sequence[str]
    precision: Precision
    rng: np.random.Generator

    def integrate(self, chains: Floats, divergences: int) -> tuple[Estimate, Floats]:
        """The estimate, and draws in the survey's domain, in the shape of the first `chains`."""
        domain, peaks = self.found.domain, self.found.peaks
        folded = domain.fold(chains)
        if all(map(_Mode(folded[:1]).holds, folded)):
            modes = [_Mode(folded, divergences)]
        else:
            modes, peaks = [], np.concatenate([folded[:8, -1], peaks])
        slight: list[_Mode] = []
        drained: list[Floats] = []
        for _ in range(_ROUNDS):
            known = len(modes)
            for rank, peak in enumerate(peaks):
                # The highest peaks may all be ripples on a known mode, and must not crowd out a lower one elsewhere.
                if rank >= _PEAKS_ALWAYS_TRIED and any(mode.covers(peak) for mode in modes + slight):
                    continue
                pilot = self._mode(peak[None])
                if any(mode.holds(pilot.draws) for mode in modes + slight):
                    drained.append(peak)
                elif any(self._is_slight(pilot, mode) for mode in modes):
                    slight.append(pilot)
                else:
                    modes.append(self._mode(pilot.draws[-_CHAINS:]))
                if len(modes) > _MAX_MODES:
                    break
            if (complete := len(modes) == known) or len(modes) > _MAX_MODES:
                break
            starts = np.concatenate([images_of(self.found.target, mode.chains[0]) for mode in modes[known:]])
            peaks = other_peaks(
                self.found.target, domain, [mode.draws for mode in modes + slight], starts, self.rng
            )
            peaks = np.concatenate([peaks, self._crosses(modes)])
        if not complete:
            reason = f"the search had found {len(modes)} modes, and was still finding more"
            return Estimate(np.nan, np.nan).noting(
                unresolved=f"{reason} (identify the model by its priors)"
            ), folded
        estimate, points = self._summed(modes, chains.shape)
        missed = max((self._drained_mass(peak, modes + slight, points) for peak in drained), default=0)
        return replace(estimate, error=float(np.hypot(estimate.error, missed))), points

    def _drained_mass(self, peak: Floats, modes: list[_Mode], chains: Floats) -> float:
        """Roughly the mass at a distant peak that its chain did not keep to, if it is as wide as the draws' own."""
        distances = (np.abs(peak - mode.centre) / mode.spread for mode in modes)
        is_far = min(distances, key=np.max) > FAR
        if not is_far.any():
            return 0
        draws, log_density = chains[0, -64:], self.found.target.log_density
        drops = log_density(np.where(is_far, peak, draws)) - log_density(draws)
        return min(float(np.nan_to_num(np.exp(np.median(drops)))), _MAX_DRAINED)

    def _crosses(self, modes: list[_Mode]) -> Floats:
        """High points that join two modes' departures from the highest, as separate parts may each have modes."""
        log_density = self.found.target.log_density
        centres = np.array([mode.centre for mode in modes])
        spreads = np.array([mode.spread for mode in modes])
        heights = np.nan_to_num(log_density(centres), nan=-np.inf)
        departs = np.abs(centres - centres[heights.argmax()]) > 2 * spreads
        points = np.where(departs, centres, centres[:, None]).reshape(-1, centres.shape[1])
        points = self.found.domain.fold(points)
        is_known = np.array([any(mode.covers(point) for mode in modes) for point in points])
        return np.asarray(points[~is_known & (log_density(points) > heights.max() - _MAX_DROP)])

    def _mode(self, starts: Floats, *, careful: bool = False) -> _Mode:
        chains, divergences = self.sample(starts, careful)
        return _Mode(self.found.domain.fold(chains), divergences)

    def _is_slight(self, mode: _Mode, other: _Mode) -> bool:
        """By normal approximations, of which the first ignores correlation and so errs towards too much mass."""
        size = len(self.names)
        levels = [self.found.target.log_density(each.draws[::10]).mean() for each in (mode, other)]
        volume = np.linalg.slogdet(np.atleast_2d(np.cov(other.draws.T)))[1] / 2
        return bool(levels[0] + np.log(mode.spread).sum() < levels[1] + volume - 15 - size / 4)

    def _summed(self, modes: list[_Mode], shape: tuple[int, ...]) -> tuple[Estimate, Floats]:
        centres = np.array([mode.centre for mode in modes])
        spreads = np.array([mode.spread for mode in modes]) + 1e-150

        def nearest(points: Floats) -> Integers:
            pairs = zip(centres, spreads, strict=True)
            distances = [(((points - at) / sd) ** 2 / 2 + np.log(sd)).sum(axis=1) for at, sd in pairs]
            return np.asarray(np.argmin(distances, axis=0))

        def weigh(index: int) -> Estimate:
            return self._bridge(modes[index], lambda points: nearest(points) == index)

        estimates = [weigh(index) for index in range(len(modes))]
        for index, share in enumerate(_shares(estimates)):
            if not estimates[index].reliable and not share < _NEGLIGIBLE:
                modes[index] = self._mode(modes[index].draws[-_CHAINS:], careful=True)
                estimates[index] = weigh(index)
        shares = _shares(estimates)
        failed = [
            each
            for each, share in zip(estimates, shares, strict=True)
            if not (each.reliable or share < _NEGLIGIBLE)
        ]
        if failed:
            return failed[0], modes[0].chains
        total = float(logsumexp([each.log_marginal for each in estimates]))
        error = float(np.linalg.norm(shares * [each.error for each in estimates]))
        diagnostics = replace(
            estimates[shares.argmax()].diagnostics, modes=tuple(sorted(shares.tolist(), reverse=True))
        )
        if len(modes) == 1:
            return Estimate(total, error, diagnostics), modes[0].chains
        counts = self.rng.multinomial(shape[0] * shape[1], shares)
        pairs = zip(modes, counts, strict=True)
        draws = np.concatenate([np.resize(self.rng.permutation(m.draws), (n, shape[2])) for m, n in pairs])
        return Estimate(total, error, diagnostics), self.rng.permutation(draws).reshape(shape)

    def _bridge(self, mode: _Mode, contains: Callable[[Floats], np.ndarray]) -> Estimate:
        """The mass in one cell of a partition, so that none is counted twice."""
        density = restricted(self.found.domain.restrict(self.found.target.log_density), contains)
        inside = [chain[contains(chain)] for chain in mode.chains]
        length = min(map(len, inside))
        overlap = 1 - sum(map(len, inside)) / len(mode.draws)
        if overlap > _MAX_OVERLAP or length * len(inside) < MIN_DRAWS:
            return Estimate(np.nan, np.nan).noting(
                unresolved="the posterior has modes that overlap, which the chains neither keep to nor mix between "
                "(identify the model by its priors, or integrate some parameters out)"
            )
        draws = Draws.evaluate(
            np.array([each[:length] for each in inside]), density, self.names, mode.divergences
        )
        estimate = self.precision.pursue(lambda count: bridge(draws, density, count, self.rng))
        return replace(estimate, error=float(np.hypot(estimate.error, overlap)))


def _shares(estimates: Sequence[Estimate]) -> Floats:
    return np.asarray(softmax([each.log_marginal for each in estimates]))
