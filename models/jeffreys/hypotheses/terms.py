"""The hypothesis that a linear model has some of a formula's terms and no others."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jeffreys.arrays import Number
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.g_priors import PriorOnG, ZellnerSiow


class Terms(Hypothesis):
    """The model with the intercept and these terms only.

    Parameters
    ----------
    names : str or sequence of str
        Terms of the study's formula, such as ``["a", "b", "a:b"]``. An empty list leaves the intercept.
    g_prior : prior on g, optional
        The prior on g. None is the study's default.
    order : str or dict, optional
        A constraint on the order of a factor's effects, for studies that can test one.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Regression("y ~ .", jf.datasets.us_crime())
    >>> print(f"{jf.bayes_factor(study, jf.Terms(["Ed", "Ineq"]), jf.Terms(["Ed"])).bf10:.2f}")
    0.54
    """

    def __init__(
        self, names: str | Iterable[str], g_prior: PriorOnG | None = None, *, order: Any = None
    ) -> None:
        self.names = term_names(names)
        self.g_prior, self.order = checked_g_prior(g_prior), order

    def __str__(self) -> str:
        if not self.names:
            return "intercept only"
        details = [str(detail) for detail in (self.g_prior, self.order) if detail is not None]
        return ", ".join([" + ".join(self.names), *details])

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        prior = (self.g_prior or ZellnerSiow()).varied(loc=loc, scale=scale)
        return Terms(self.names, checked_g_prior(prior), order=self.order)

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        return (self.g_prior or default or ZellnerSiow()).settings(default)

    def scale_grid(self, default: Hypothesis | None) -> Number:
        return (self.g_prior or ZellnerSiow()).scale_grid(default)


def term_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as a tuple without repeats."""
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        if not isinstance(name, str):
            raise ValueError(f"terms are named by strings, such as ['a', 'a:b'], not by {name!r}")
    return tuple(dict.fromkeys(map(str, listed)))


def checked_g_prior(g_prior: object) -> PriorOnG | None:
    if g_prior is None or isinstance(g_prior, PriorOnG):
        return g_prior
    raise ValueError(
        f"g_prior must be ZellnerSiow(), HyperG(), HyperGN(), CCH() or GPrior(g), not {g_prior!r}"
    )
