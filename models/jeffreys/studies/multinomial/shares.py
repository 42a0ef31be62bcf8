"""A Dirichlet prior on the categories' shares, within an order: its evidence, and its PyMC model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Batched, Number, require
from jeffreys.hypotheses.orders import Order
from jeffreys.numerics.adaptive import ROUNDING
from jeffreys.studies.contingency.counts import log_multinomial, log_ways
from jeffreys.studies.multinomial.chains import ERROR, log_order_probability

_MOST_ORDERED = 1e9


class Shares(Batched):
    """The concentrations are `scale` times `each`. Equal categories form a group, which splits its share evenly.

    A group has its categories' total concentration. As in Sarafoglou and others (2023), the inequalities are a
    factor of their own, in which a group of m has m − 1 less. If such a group is in an inequality, the product
    is therefore not exactly the marginal likelihood of one prior.
    """

    batched = ("scale",)

    def __init__(self, scale: Number, each: Array, order: Order | None, categories: Sequence[str]) -> None:
        self.scale, self._each, self.pairs = scale, each, order.pairs if order else ()
        groups = order.places(categories, "category") if order else []
        named = {place for group in groups for place in group}
        groups += [[place] for place in range(len(each)) if place not in named]
        self.sizes = np.array([len(group) for group in groups], float)
        #: Each category's group.
        self.group = np.repeat(np.arange(len(groups)), self.sizes.astype(int))[
            np.argsort(np.concatenate(groups))
        ]
        self.is_free = order is None
        self.lost = (self.sizes - 1) * np.isin(np.arange(len(groups)), self.pairs)
        least = np.min(scale) * np.bincount(self.group, each) - self.lost
        require(least >= 0.01, "to be ordered, m equal categories need concentrations above 1 − 1/m")
        self._set_shape()

    @property
    def a(self) -> Array:
        """Each group's concentration."""
        return self.scale * np.bincount(self.group, self._each)

    def _log_order(self, shapes: Array) -> float:
        return log_order_probability(shapes, self.sizes, self.pairs)

    def log_evidence(self, counts: Array) -> tuple[float, float]:
        """That of the groups' totals, times that of their splits, times how much likelier the order has become."""
        a, totals = self.a, np.bincount(self.group, counts)
        terms = [_log_totals(totals, a)]
        terms += [
            log_multinomial(counts[self.group == group], 1 / self.sizes[group])
            for group in np.flatnonzero(self.sizes > 1)
        ]
        if self.pairs:
            most = (a + totals).max()
            require(most <= _MOST_ORDERED, f"under an order, a count must be at most {_MOST_ORDERED:g}", most)
            terms += [self._log_order(a - self.lost + totals), -self._log_order(a - self.lost)]
        size = np.sum(100 + np.minimum(a, totals) * np.log1p(a + totals)) + sum(map(abs, terms))
        return sum(terms), ROUNDING * size + 2 * ERROR * len(self.pairs)

    def variable(self, counts: Array) -> Any:
        """The categories' shares, in the current PyMC model."""
        import pymc as pm
        import pytensor.tensor as pt

        a, sizes, totals = self.a - self.lost, self.sizes, np.bincount(self.group, counts)
        if not self.pairs:
            # A Dirichlet as the breaks of a stick, which stay independent in the posterior however unequal the counts.
            breaks = pm.Beta("breaks", a[:-1], np.cumsum(a[::-1])[-2::-1]) if len(a) > 1 else pt.ones(0)
            left = pt.exp(pt.cumsum(pt.concatenate([pt.zeros(1), pt.log1p(-breaks)])))
            return (left * pt.concatenate([breaks, pt.ones(1)]) / sizes)[self.group]
        # Shares are independent gamma variables over their sum, and each exceeds those below it by a gap. The
        # sum has no bearing on the shares, so it gets the spread that leaves the variables nearly independent.
        usual = (a + totals) / sizes
        log_gaps = pm.Flat("log_gaps", shape=len(a), initval=np.log(usual / len(a)))
        values = [pt.exp(log_gaps[group]) for group in range(len(a))]
        for group in reversed(range(len(a))):
            if below := [values[lesser] for greater, lesser in self.pairs if greater == group]:
                values[group] += reduce(pt.maximum, below)
        gammas, n, a_sum = pt.stack(values), counts.sum(), a.sum()
        total = gammas @ sizes
        log_prior = pm.logp(pm.Gamma.dist(a, sizes), gammas).sum() + log_gaps.sum() - self._log_order(a)
        log_prior += _log_totals(totals, self.a) - _log_totals(totals, a)
        pm.Potential("log_prior", log_prior + n * pt.log(total) + math.lgamma(a_sum) - math.lgamma(a_sum + n))
        return (gammas / total)[self.group]


def _log_totals(totals: Array, a: Array) -> float:
    """The Dirichlet-multinomial probability."""
    return float(np.sum(log_ways(totals, a)) - log_ways(totals.sum(), a.sum()))
