"""Priors over models, which weigh each model by how many of the optional terms it has."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from jeffreys.arrays import Array, one, positive, require
from jeffreys.hypotheses.base import no_lone_number


class ModelPrior(ABC):
    """A prior over the subsets of some terms. Where some subsets are ruled out, it is renormalised."""

    @abstractmethod
    def log_weights(self, terms: int) -> Array:
        """The log probability of one model of each size from 0 to `terms`, if every subset is allowed."""

    @abstractmethod
    def __str__(self) -> str: ...

    def in_words(self) -> str:
        return f"a {self} prior over the models"

    def __repr__(self) -> str:
        return str(self)


class BetaBinomial(ModelPrior):
    """Each term is in with one unknown probability, which has a Beta(a, b) prior.

    The default makes every model size equally likely, which corrects for the number of terms tried
    (Scott and Berger 2010).

    Parameters
    ----------
    a, b : float
        The shapes.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression("y ~ Ed + Ineq", jf.datasets.us_crime())
    >>> result = jf.average(study, model_prior=jf.BetaBinomial(1, 3))
    >>> print(f"{result.summary().p_incl['Ed']:.2f}")
    0.34
    """

    @no_lone_number
    def __init__(self, a: float = 1, b: float = 1) -> None:
        self.a, self.b = one(positive(a, "a"), "a"), one(positive(b, "b"), "b")

    def __str__(self) -> str:
        return f"beta-binomial({self.a:g}, {self.b:g})"

    def log_weights(self, terms: int) -> Array:
        def log_rising(start: float) -> Array:
            return np.concatenate([[0.0], np.cumsum(np.log(start + np.arange(terms)))])

        weights: Array = log_rising(self.a) + log_rising(self.b)[::-1] - log_rising(self.a + self.b)[-1]
        return weights


class Bernoulli(ModelPrior):
    """Each term is in with probability `p`, independently. The default makes all models equally likely.

    Parameters
    ----------
    p : float
        Between 0 and 1.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression("y ~ Ed + Ineq", jf.datasets.us_crime())
    >>> result = jf.average(study, model_prior=jf.Bernoulli(0.2))
    >>> print(f"{result.summary().p_incl['Ed']:.2f}")
    0.30
    """

    def __init__(self, p: float = 0.5) -> None:
        self.p = one(positive(p, "p"), "p")
        require(self.p < 1, "p must be below 1 (name the terms that are certain in always=)", self.p)

    def __str__(self) -> str:
        return f"Bernoulli({self.p:g})"

    def in_words(self) -> str:
        return "equal prior probabilities for the models" if self.p == 0.5 else super().in_words()

    def log_weights(self, terms: int) -> Array:
        sizes = np.arange(terms + 1.0)
        return sizes * math.log(self.p) + (terms - sizes) * math.log1p(-self.p)
