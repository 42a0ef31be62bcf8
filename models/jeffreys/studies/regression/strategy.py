"""Choosing between enumeration, search and one-by-one fits for a space of linear models."""

from __future__ import annotations

from jeffreys.averaging.fits import SMALL_SPACE, Fitter
from jeffreys.averaging.outcome import Outcome
from jeffreys.numerics.least_squares import LeastSquares
from jeffreys.studies.regression.enumeration import enumerate_models
from jeffreys.studies.regression.problem import LinearProblem
from jeffreys.studies.regression.search import search_models

EXACT_BY_DEFAULT, MAX_EXACT = 2**30, 2**36
_MAX_EXACT_TERMS = 62  # The enumeration has a bit for each.


def weigh_linear_models(fitter: Fitter, data: LeastSquares) -> Outcome | None:
    space = fitter.space
    if fitter.method == "bridge" and space.count <= SMALL_SPACE and fitter.strategy != "search":
        return None
    limit = MAX_EXACT if fitter.strategy == "enumeration" else EXACT_BY_DEFAULT
    within = space.count <= limit and len(space.optional) <= _MAX_EXACT_TERMS
    if fitter.strategy == "enumeration" and not within:
        raise ValueError(
            f"enumeration is limited to 2^36 models and {_MAX_EXACT_TERMS} optional terms, and there are "
            f'{space.count:.3g} and {len(space.optional)}: use strategy="search", or always='
        )
    is_search = not within or (fitter.strategy == "search" and space.optional)
    return (search_models if is_search else enumerate_models)(LinearProblem(fitter, data), fitter)
