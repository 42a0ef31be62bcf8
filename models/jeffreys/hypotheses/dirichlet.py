"""Priors on the probabilities of counted categories, and the independence that they imply in a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from jeffreys.arrays import Number, require, within
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.hypotheses.orders import Order


class Dirichlet(Hypothesis):
    """A Dirichlet prior on the probabilities of a table's cells, or of a `Multinomial`'s categories.

    Parameters
    ----------
    a : float, array or mapping
        The concentration in each cell. 1 is uniform, and larger values expect weaker association.
        `robustness` varies it as the `scale`. A `Multinomial` takes several as one for each category.

    References
    ----------
    Gunel and Dickey (1974).

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Contingency([[18, 7], [11, 14]], fixed="rows")
    >>> print(f"{jf.bayes_factor(study, jf.Dirichlet(1)).bf10:.2f}")
    2.37
    """

    #: What the prior is cut to: the sign of a 2 × 2 table's log odds ratio, or an order of categories.
    side = 0
    order: Order | None = None

    def __init__(self, a: Any = 1) -> None:
        #: Several concentrations as they were given, with any labels. None for one, or for a grid of priors.
        self.given = copy(a) if isinstance(a, Mapping) or np.ndim(a) else None
        self.a = _concentration(list(a.values()) if isinstance(a, Mapping) else a)

    def __str__(self) -> str:
        side = f", log odds ratio {'>' if self.side > 0 else '<'} 0" if self.side else ""
        return f"Dirichlet(a={show(self.a)}){side}" + (f", {self.order}" if self.order else "")

    def greater(self) -> Dirichlet:
        """Cut to 2 × 2 tables whose first row has the higher odds of the first column."""
        return self._cut(side=1)

    def less(self) -> Dirichlet:
        """Cut to 2 × 2 tables whose first row has the lower odds of the first column."""
        return self._cut(side=-1)

    def ordered(self, order: str | Order) -> Dirichlet:
        """Cut to an `Order` of a `Multinomial`'s categories."""
        return self._cut(order=order if isinstance(order, Order) else Order(order))

    def _cut(self, **cut: Any) -> Dirichlet:
        require(not (self.side or self.order), f"{self} is already cut, and can be cut only once")
        return self._changed(**cut)

    def _changed(self, **changes: Any) -> Dirichlet:
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def uncut(self, default: Hypothesis) -> Dirichlet:
        return self._changed(side=0, order=None) if self.side or self.order else self

    def independent(self) -> Independence:
        """This prior given that rows and columns are independent: the null to test it against."""
        return Independence(self)

    def _at(self, scale: Number) -> Hypothesis:
        return self._changed(a=_concentration(scale))

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        return {"scale": self.a} if self.given is None else {}

    def scale_grid(self, default: Hypothesis | None) -> Number:
        if np.ndim(self.a):
            return super().scale_grid(default)
        return np.linspace(min(self.a, 1), max(10, 2 * self.a), 181)


def _concentration(given: object) -> Number:
    return within(given, "the concentration a", 0.01, 1e9)


class Independence(Hypothesis):
    """Rows and columns are independent, and the margins have the prior that a `Dirichlet` then implies."""

    def __init__(self, prior: Dirichlet, *others: Dirichlet) -> None:
        self.prior = prior
        #: Whether it is tested against several concentrations, which imply different priors.
        self.is_ambiguous = not all(np.array_equal(each.a, prior.a) for each in others)

    def __str__(self) -> str:
        return "independence" + ("" if np.all(self.prior.a == 1) else f" within {self.prior.uncut(self)}")

    def rival(self, default: Hypothesis | None) -> Hypothesis | None:
        return self.prior


def matched(hypotheses: Sequence[Hypothesis]) -> Sequence[Hypothesis]:
    """Beside a `Dirichlet`, `PointNull` takes its prior on the margins, so that only association differs."""
    if Dirichlet not in map(type, hypotheses):
        return hypotheses
    null = Independence(*(each for each in hypotheses if isinstance(each, Dirichlet)))
    return [null if isinstance(each, PointNull) else each for each in hypotheses]
