"""Wilcoxon's signed-rank test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from jeffreys.arrays import Array, finite, one, require
from jeffreys.core.group_order import is_opposite
from jeffreys.core.study import Study, given_study
from jeffreys.data.raw import Samples, name_of
from jeffreys.data.samples import read_rows, tie_levels
from jeffreys.hypotheses.effects import show
from jeffreys.studies.ranks.latent import LatentRanks
from jeffreys.studies.ranks.saddle import Chain


class SignedRank(LatentRanks):
    """The signed-rank test: one sample, or paired differences, by their signs and the order of their sizes.

    Behind the differences lie latent values, Normal(δ, 1). The likelihood is the exact probability of their
    signs and order. Zeros are kept, as the smallest differences, of unknown sign.

    Parameters
    ----------
    x, y : array_like
        One sample, or the two sides of each pair, for x − y. Incomplete pairs are dropped and counted.
    mu : float
        The median at which δ is 0, such as the middle of a rating scale.

    Attributes
    ----------
    w : float
        The sum of the ranks of the positive differences, among those that are not zero.

    References
    ----------
    van Doorn, Ly, Marsman and Wagenmakers (2020), for the model.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.SignedRank([4, 5, 3, 4, 5, 2, 4, 5], mu=3)
    >>> print(f"{jf.bayes_factor(study).bf10:.2f}")
    2.31
    """

    # The chain runs over minus the sizes, up to 0, and its first kind is the positive differences.
    _shift = -1.0

    def __init__(self, x: Any, y: Any = None, *, mu: float = 0) -> None:
        self.mu = one(finite(mu, "mu"), "mu")
        columns, self.dropped = read_rows(x) if y is None else read_rows(x, y)
        self.raw = Samples(columns, [name_of(x), name_of(y)][: len(columns)], y is not None)
        self._set_data(*self._differences(*columns))

    @classmethod
    def from_frame(
        cls,
        data: Any,
        value: str,
        group: str,
        *,
        subject: str,
        order: Sequence[Any] | None = None,
        mu: float = 0,
    ) -> Self:
        """From a frame with one row for each observation, which `subject` pairs. See `TTest.from_frame`."""
        from jeffreys.data.groups import samples_by_group

        study = cls.__new__(cls)
        study.raw, study.dropped, _ = samples_by_group(data, value, group, order, str(subject))
        study.mu, study.groups = one(finite(mu, "mu"), "mu"), study.raw.labels
        study._set_data(*study._differences(*study.raw.values))
        return study

    def _differences(self, x: Array, y: Any = 0.0) -> tuple[Array, Array]:
        """With how far rounding may have moved each, since 2.4 − 1.2 must tie with 3.6 − 2.4."""
        differences = x - y - self.mu
        noise = 1e-15 * (np.abs(x) + np.abs(y) + abs(self.mu))
        # The differences may have been taken before, of numbers far larger than they are.
        return np.where(np.abs(differences) > noise, differences, 0), noise + 1e-11 * np.abs(differences)

    def _set_data(self, *data: Array) -> None:
        super()._set_data(*data)
        differences, noise = (column[data[0] != 0] for column in data)
        require(len(differences) > 0, "no difference is other than zero, so there are no signs to test")
        levels, positive = tie_levels(np.abs(differences), noise), differences > 0
        counts = np.stack([np.bincount(levels, each) for each in (positive, ~positive)], 1)
        sizes, signed = counts.sum(1), len(differences)
        self.w = float(counts[:, 0] @ (np.cumsum(sizes) - (sizes - 1) / 2))
        guess = float(ndtri((self.w + 0.5) / (signed * (signed + 1) / 2 + 1))) * (signed / self.n / 2) ** 0.5
        chain = Chain(counts[::-1], zeros=float(self.n - signed))
        unopposed = int(positive.all()) - int(not positive.any())
        self._set_order(chain, float(guess), float((1.1 + guess**2) / signed) ** 0.5, unopposed)

    def __str__(self) -> str:
        groups = f" of {self.groups[0]} minus {self.groups[1]}" if self.groups else ""
        against = f" against {show(self.mu)}" if self.mu else ""
        zeros = f", {self._chain.zeros:.0f} of them zero" if self._chain.zeros else ""
        return f"Signed-rank test{groups}{against}: W = {show(self.w, 13)}, n = {show(self.n, 13)}{zeros}"

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        if (other := given_study(data)) is None:
            more, noise = self._differences(*read_rows(*data, *map(named.get, sorted(named)))[0])
        else:
            sign = -1 if is_opposite(self.groups, getattr(other, "groups", None)) else 1
            if not isinstance(other, SignedRank) or sign * other.mu != self.mu:
                raise ValueError('only signed-rank tests with the same mu can be pooled; use share="effect"')
            more, noise = sign * other.data[0], other.data[1]
        return self._with([np.append(self.data[0], more), np.append(self.data[1], noise)])
