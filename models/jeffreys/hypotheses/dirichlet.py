"""Association and independence in a table of counts, with the priors of Gunel and Dickey (1974)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Number, finite, require
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.nulls import PointNull

_LEAST, _MOST = 0.01, 1e9


class Dirichlet(Hypothesis):
    """Rows and columns are associated, with a Dirichlet prior on the cells' probabilities.

    Parameters
    ----------
    a : float or array
        The concentration in each cell. 1 is uniform, and larger values expect weaker association.
        `robustness` varies it as the `scale`.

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

    def __init__(self, a: ArrayLike = 1) -> None:
        self.a = finite(a, "the concentration a")
        within = (self.a >= _LEAST) & (self.a <= _MOST)
        require(within, f"the concentration a must lie between {_LEAST:g} and {_MOST:g}", self.a)

    def __str__(self) -> str:
        return f"Dirichlet(a={show(self.a)})"

    def independent(self) -> Independence:
        """This prior given that rows and columns are independent: the null to test it against."""
        return Independence(self)

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        if loc is not None:
            return super().varied(loc=loc)
        return self if scale is None else Dirichlet(scale)

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        return {"scale": self.a}

    def scale_grid(self, default: Hypothesis | None) -> Number:
        return np.linspace(np.minimum(self.a, 1), max(10, 2 * self.a), 181)


class Independence(Hypothesis):
    """Rows and columns are independent, and the margins have the prior that a `Dirichlet` then implies."""

    def __init__(self, prior: Dirichlet, *others: Dirichlet) -> None:
        self.prior = prior
        #: Whether it is tested against several concentrations, which imply different priors.
        self.is_ambiguous = not all(np.array_equal(each.a, prior.a) for each in others)

    def __str__(self) -> str:
        return "independence" + ("" if np.all(self.prior.a == 1) else f" within {self.prior}")

    def rival(self, default: Hypothesis | None) -> Hypothesis | None:
        return self.prior


def matched(hypotheses: Sequence[Hypothesis]) -> Sequence[Hypothesis]:
    """Beside a `Dirichlet`, `PointNull` takes its prior on the margins, so that only association differs."""
    if Dirichlet not in map(type, hypotheses):
        return hypotheses
    null = Independence(*(each for each in hypotheses if isinstance(each, Dirichlet)))
    return [null if isinstance(each, PointNull) else each for each in hypotheses]
