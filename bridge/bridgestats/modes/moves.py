"""Metropolis moves of many particles at once. Points are columns here, as for proposals."""

import numpy as np

from bridgestats._types import Floats, LogDensity, Mask
from bridgestats.proposals.mixtures import Mixture, log_sum


class Particles:
    """Markov chains on a density, one in each column."""

    def __init__(
        self, log_density: LogDensity, points: Floats, values: Floats, rng: np.random.Generator
    ) -> None:
        self.log_density, self.points, self.values, self._rng = log_density, points, values, rng
        self._stride = 0.5

    def offer(self, trial: Floats, at_trial: Floats, gain: Floats) -> Mask:
        """Accept each trial point with a probability whose log is `gain`."""
        accepted = gain > -self._rng.exponential(size=len(gain))
        self.points = np.where(accepted, trial, self.points)
        self.values = np.where(accepted, at_trial, self.values)
        return accepted

    def step_along_differences(self, moves: int) -> None:
        """Of pairs of particles, at many scales and in random subsets of the coordinates (ter Braak, 2006)."""
        rng, (size, count) = self._rng, self.points.shape
        for _ in range(moves):
            steps = self.points.take(rng.permutation(count), 1) - self.points.take(rng.permutation(count), 1)
            # A whole difference carries a particle from one mode to another.
            whole = rng.random(count) < 0.1
            steps *= np.where(whole, 1, np.exp(-5 * rng.random(count) ** 2))
            moved = rng.random((size, count), np.float32) < np.where(whole, 1, size ** -rng.random(count))
            moved[rng.integers(size, size=count), np.arange(count)] = True
            trial = self.points + steps * moved
            at_trial = self.log_density(trial)
            self.offer(trial, at_trial, at_trial - self.values)

    def cross_over(self, moves: int) -> None:
        """Pairs exchange some coordinates, which joins the modes of separate parameters (Liang & Wong, 2001)."""
        rng, (size, count) = self._rng, self.points.shape
        for _ in range(moves):
            pairs, partners = rng.permutation(count)[: count // 2 * 2].reshape(2, -1), np.arange(count)
            partners[pairs] = pairs[::-1]
            # Both of a pair use the same random numbers, so that they exchange and are accepted as one.
            uniforms = rng.random((size + 2, count))[:, np.minimum(partners, np.arange(count))]
            trial = np.where(uniforms[2:] < uniforms[1] / 2, self.points[:, partners], self.points)
            at_trial = self.log_density(trial)
            gain = at_trial - self.values
            self.offer(
                trial, at_trial, np.where(gain + gain[partners] > np.log(uniforms[0]), np.inf, -np.inf)
            )

    def step_within_parts(self, mixture: Mixture, moves: int) -> None:
        """By autoregressions that leave the mixture unchanged, so that steps stay long in many dimensions."""
        rng, (size, count) = self._rng, self.points.shape
        terms, squares = mixture.terms(self.points)
        levels = log_sum(terms)
        for _ in range(moves):
            chosen = np.sum(np.exp(terms - levels).cumsum(axis=0)[:-1] < rng.random(count), axis=0)
            # A t density is a normal one with a random scale, which is drawn given the point.
            spread = (mixture.df + squares[chosen, np.arange(count)]) / rng.chisquare(
                mixture.df + size, count
            )
            strides = np.minimum(self._stride * np.exp(rng.normal(size=count) / 2), 1)
            noise, kept = rng.normal(size=(size, count)) * strides * np.sqrt(spread), np.sqrt(1 - strides**2)
            trial = self.points * kept
            for index, part in enumerate(mixture.parts):
                own = np.flatnonzero(chosen == index)
                trial[:, own] += part.centres * (1 - kept[own]) + part.inverse @ noise[:, own]
            at_trial, (new_terms, new_squares) = self.log_density(trial), mixture.terms(trial)
            new_levels = log_sum(new_terms)
            accepted = self.offer(trial, at_trial, at_trial - new_levels - self.values + levels)
            terms, squares = np.where(accepted, new_terms, terms), np.where(accepted, new_squares, squares)
            levels = np.where(accepted, new_levels, levels)
            self._stride = float(np.clip(self._stride * np.exp(accepted.mean() - 0.3), 0.01, 3))
