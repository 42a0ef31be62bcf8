"""The Mann-Whitney test."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from jeffreys.arrays import Array, require
from jeffreys.core.study import Study
from jeffreys.core.two_samples import TwoSamples
from jeffreys.data.samples import tie_levels
from jeffreys.hypotheses.effects import show
from jeffreys.studies.ranks.latent import LatentRanks
from jeffreys.studies.ranks.ordinal import further, order_of, scored
from jeffreys.studies.ranks.saddle import Chain


class MannWhitney(LatentRanks, TwoSamples):
    """The rank-sum test: two groups compared by the order of their observations alone.

    Behind the observations lie latent values, Normal(δ/2, 1) in the first group and Normal(−δ/2, 1) in the
    second. The likelihood is the exact probability of their order, which ties leave partly open.

    Parameters
    ----------
    x, y : array_like
        The observations of each group, such as ratings or ordered categories. Missing values are dropped and counted.

    Attributes
    ----------
    u : float
        The number of pairs in which the first group is the higher, with a tie as a half.

    References
    ----------
    van Doorn, Ly, Marsman and Wagenmakers (2020), for the model.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.MannWhitney([4, 5, 3, 4, 5, 2, 4, 5], [2, 3, 1, 3, 4, 2, 2])
    >>> print(f"{jf.bayes_factor(study).bf10:.2f}")
    4.18
    """

    _shift = 0.5

    def __init__(self, x: Any, y: Any) -> None:
        self._orders = order_of(x), order_of(y)
        require(self._orders[0] == self._orders[1], "both groups need the same categories, in the same order")
        super().__init__(scored(x), scored(y))

    @classmethod
    def from_frame(cls, data: Any, value: str, group: str, **options: Any) -> Self:
        """From the columns of observations and of their two labels. `order` names the first group and the second."""
        from jeffreys.data.frames import as_frame

        frame = as_frame(data)
        if order := order_of(column := frame.get(str(value))):
            frame = frame.copy()
            frame[str(value)] = scored(column)
        study = super().from_frame(frame, value, group, **options)
        study._orders = order, order
        return study

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        return super().pooled(*further(self._orders, data, named))

    def _set_data(self, *data: Array) -> None:
        super()._set_data(*data)
        levels, second = tie_levels(data[0]), data[1] == 1
        require(second.any() and not second.all(), "each group needs at least one observation")
        require(levels.any(), "all the observations are tied, so they have no order to test")
        counts = np.stack([np.bincount(levels, each) for each in (~second, second)], 1)
        n1, n2 = counts.sum(0)
        self.u = float(counts[:, 0] @ (np.cumsum(counts[:, 1]) - counts[:, 1] / 2))
        guess = 2**0.5 * float(ndtri((self.u + 0.5) / (n1 * n2 + 1)))
        x, y = levels[~second], levels[second]
        unopposed = int(x.min() >= y.max()) - int(x.max() <= y.min())
        width = ((1 / n1 + 1 / n2) * (1.1 + guess**2 / 4)) ** 0.5
        self._set_order(Chain(counts[:-1], tuple(counts[-1].tolist())), guess, width, unopposed)

    def __str__(self) -> str:
        return self._line(
            "Mann-Whitney test", f"U = {show(self.u, 13)}", [len(each) for each in self.samples]
        )
