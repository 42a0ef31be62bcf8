"""Choosing between enumeration, search and one-by-one fits for a space of linear models."""

from __future__ import annotations

from jeffreys.averaging.fits import SMALL_SPACE, Fitter, bridge_leading
from jeffreys.averaging.outcome import Outcome
from jeffreys.core.term_study import MAX_LISTED
from jeffreys.numerics.least_squares import LeastSquares
from jeffreys.studies.regression.enumeration import enumerate_models
from jeffreys.studies.regression.problem import LinearProblem
from jeffreys.studies.regression.search import search_models

EXACT_BY_DEFAULT, MAX_EXACT = 2**30, 2**36
_MAX_EXACT_TERMS = 62  # The enumeration has a bit for each.


def weigh_linear_models(job: Fitter, data: LeastSquares) -> Outcome | None:
    space = job.space
    if job.method == "bridge" and space.count <= SMALL_SPACE and job.strategy != "search":
        return None
    problem, keep = LinearProblem(job.study, data, space, job.g_prior), max(job.keep, job.leading, 10)
    limit = MAX_EXACT if job.strategy == "enumeration" else EXACT_BY_DEFAULT
    within = space.count <= limit and len(space.optional) <= _MAX_EXACT_TERMS
    if job.strategy == "enumeration" and not within:
        raise ValueError(
            f"enumeration is limited to 2^36 models and {_MAX_EXACT_TERMS} optional terms, and there are "
            f'{space.count:.3g} and {len(space.optional)}: use strategy="search", or always='
        )
    if within and (job.strategy != "search" or not space.optional):
        if any(space.needs) and space.count <= MAX_LISTED:  # Matching needs every model.
            keep = max(keep, int(space.count))
        outcome = enumerate_models(problem, keep, job.executor, job.progressbar)
    else:
        outcome = search_models(
            problem, keep, job.tolerance, job.max_sweeps, job.executor, job.rng, job.progressbar
        )
    if job.method == "bridge":
        bridge_leading(outcome, job)
    return outcome
