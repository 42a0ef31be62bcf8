"""Inclusion Bayes factors over matched models, which differ in one term and nothing else."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from jeffreys.arrays import Array, Rows
from jeffreys.averaging.outcome import Outcome
from jeffreys.averaging.space import Included, ModelSpace


def can_match(space: ModelSpace, found: Outcome) -> bool:
    """Matched models may be very improbable ones, which a search or a list of the best would miss."""
    return found.strategy != "search" and len(found.models) >= space.count


def matched_sides(space: ModelSpace, models: Included) -> Iterator[tuple[Rows, Rows]]:
    """For each optional term, the models that it could leave and those that it could join."""
    widths = models @ space.widths
    for term, needs in enumerate(space.needs):
        above = [other for other, theirs in enumerate(space.needs) if term in theirs]
        having = models[:, term] & ~models[:, above].any(1)
        lacking = (
            ~models[:, term] & models[:, list(needs)].all(1) & (widths + space.widths[term] <= space.spare)
        )
        yield np.flatnonzero(having), np.flatnonzero(lacking)


def matched_inclusion(space: ModelSpace, found: Outcome) -> dict[str, Array]:
    """The columns of `ModelAverage.inclusion`, over the optional terms."""
    models = found.models
    if not can_match(space, found):
        raise ValueError(
            f"matching needs all {space.count:,.0f} models weighed and kept: use fewer terms, or name some in always="
        )
    log_prior = space.log_prior[models.sum(1)]
    log_weights = log_prior + found.log_bayes_factors
    log_weights -= np.logaddexp.reduce(log_weights)
    errors = np.nan_to_num(found.columns.get("error", np.zeros(len(models))))
    # Each is (side, term), with the term in on the first side and out on the second.
    priors, posteriors, side_errors = np.empty((3, 2, len(space.optional)))
    for term, sides in enumerate(matched_sides(space, models)):
        for side, chosen in enumerate(sides):
            priors[side, term] = np.logaddexp.reduce(log_prior[chosen])
            posteriors[side, term] = total = np.logaddexp.reduce(log_weights[chosen])
            side_errors[side, term] = errors[chosen] @ np.exp(log_weights[chosen] - total)
    columns = {
        "prior_incl": np.exp(priors[0]),
        "p_incl": np.exp(posteriors[0]),
        "log_bf_incl": (posteriors[0] - posteriors[1]) - (priors[0] - priors[1]),
    }
    if found.errors is not None:
        columns["p_incl_error"] = columns["p_incl"] * (side_errors[0] + errors @ np.exp(log_weights))
        columns["log_bf_incl_error"] = side_errors.sum(0)
    return columns
