"""The test of Kendall's τ."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Number, count, maths, require, within
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.study import Study
from jeffreys.data.labels import aligned
from jeffreys.data.raw import Pairs, name_of
from jeffreys.data.samples import read_rows, tie_levels
from jeffreys.hypotheses.beta_priors import RANK_CORRELATION
from jeffreys.hypotheses.effects import show
from jeffreys.studies.ranks.ordinal import Orders, further, order_of, scored

# Ties that inflate the variance by less are ignored, as in the published test.
_MANY_TIES = 1.1


class Kendall(EffectStudy):
    """A test of Kendall's rank correlation τ, by the large-sample distribution of its statistic.

    The standardised statistic is taken to be Normal(1.5τ√n, 1), with a larger variance if there are many ties.
    A `StretchedBeta` prior is on the correlation sin(πτ/2) of a latent bivariate normal; every other prior is
    on τ itself.

    Parameters
    ----------
    x, y : array_like
        Paired numbers or ordered categories. Incomplete pairs are dropped and counted.

    Attributes
    ----------
    tau : float or array
        The sample's tau-b.

    References
    ----------
    van Doorn, Ly, Marsman and Wagenmakers (2018).

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.bayes_factor(jf.Kendall.from_tau(0.28, 40)).bf10:.3f}")
    4.757
    """

    parameter = RANK_CORRELATION
    batched = ("tau", "n", "_inflation")
    tau: Number
    most_steps, _predicts = 500, False
    # What ties multiply the variance of tau-b by, if x and y are independent.
    _inflation: Number = 1.0
    _orders: Orders = None, None

    def __init__(self, x: Any, y: Any) -> None:
        pairs, self.dropped = read_rows(scored(x), scored(y))
        self._orders = order_of(x), order_of(y)
        self.raw = Pairs(pairs, [name_of(x), name_of(y)])
        self._set_data(*pairs)

    def _set_data(self, *data: Array) -> None:
        from scipy.stats import kendalltau

        super()._set_data(*data)
        count(self.n, "the number of complete pairs", 3)
        x, y = map(tie_levels, data)
        inflation = 1.0
        for name, levels in (("x", x), ("y", y)):
            require(levels.any(), f"all of {name} is tied, so it has no rank correlation")
            shares = np.bincount(levels) / len(levels)
            inflation *= float((1 - shares @ shares**2) / (1 - shares @ shares)) / (1 + 1 / len(levels))
        self._inflation = inflation if inflation >= _MANY_TIES else 1.0
        self.tau = float(kendalltau(x, y, method="asymptotic").statistic)

    @classmethod
    def from_tau(cls, tau: ArrayLike, n: ArrayLike) -> Self:
        """From the sample's τ and the number of pairs. Arrays broadcast."""
        study = cls.__new__(cls)
        study.labels, (tau, n) = aligned(tau, n)
        study.tau, study.n = within(tau, "tau", -1, 1), count(n, "the number of pairs n", 3)
        study._set_shape()
        return study

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        return super().pooled(*further(self._orders, data, named))

    def __str__(self) -> str:
        text = f"Kendall rank correlation test: tau-b = {show(self.tau, 4)}, n = {show(self.n, 13)}"
        if np.all(self._inflation == 1):
            return text
        return f"{text}, allowing for ties that make its variance {show(self._inflation, 2)} times as large"

    def _normal(self) -> tuple[Number, Number]:
        """The statistic in the units of τ, and its SD."""
        root = maths(self.n).sqrt
        return self.tau * root((self.n - 1) / (self.n + 2.5)), self._inflation**0.5 / (1.5 * root(self.n))

    def observe(self, effect: Any) -> None:
        import pymc as pm

        estimate, error = map(np.float64, self._normal())
        pm.Normal("statistic", effect / error, 1, observed=estimate / error)

    def log_ratio(self, coordinate: Number) -> Number:
        (estimate, error), tau = self._normal(), np.tanh(coordinate / 2)
        return tau * (estimate - tau / 2) / error**2

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        estimate, error = self._normal()
        return -((estimate / error) ** 2 + math.log(math.tau)) / 2

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self.parameter.modes_and_scales((self.tau, self._normal()[1]))[0]
