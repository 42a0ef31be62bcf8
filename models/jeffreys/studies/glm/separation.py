"""Complete separation, under which a flat intercept and a heavy-tailed prior give infinite evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.likelihood import Outcomes, Successes, find_modes


def is_separated(data: Observations, terms: Sequence[str]) -> bool:
    """Whether some combination of these terms puts every success above every failure."""
    outcomes = data.outcomes
    is_mixed = (outcomes.totals > 0) & (outcomes.totals < outcomes.sizes)
    if not isinstance(outcomes, Successes) or is_mixed.any():
        return False
    basis, plain = data.basis(data.design.positions(terms)), outcomes.with_offset(0 * outcomes.offset)
    best = find_modes(plain, basis, np.array([1e-24 / outcomes.n])).point
    # One observation on the wrong side has a probability of at most a half.
    return bool(plain.log_likelihood(basis, best)[0] > -math.log(2))


def unbounded_rows(outcomes: Outcomes, basis: Array) -> NDArray[np.bool_]:
    """The rows, such as those of a level with no events, whose fit runs further out as a ridge weakens."""
    modes = find_modes(outcomes, basis, np.array([1e-10, 1e-7]) / outcomes.n)
    return np.asarray(np.abs((modes.point[0] - modes.point[1]) @ basis) > 0.5)


def require_estimates(data: Observations, terms: Sequence[str], purpose: str) -> None:
    """Refuse a model whose likelihood has no maximum. `purpose` says what needs one, and the way out."""
    if unbounded_rows(data.outcomes, data.basis(data.design.positions(terms))).any():
        raise ValueError(
            f"the data are separated, as when a level has no events, so a coefficient has no finite estimate {purpose}"
        )


def separation_error(data: Observations, terms: Sequence[str]) -> ValueError:
    """The refusal, naming one term that separates or else a set from which none can be spared."""
    needed = next(([term] for term in terms if is_separated(data, [term])), list(terms))
    for term in needed[::-1]:
        if is_separated(data, rest := [each for each in needed if each != term]):
            needed = rest
    return ValueError(
        f"complete separation: {' + '.join(needed)} predicts {data.design.response.name} without error, "
        f"which makes the Bayes factor infinite under this prior on g; remove {' or '.join(needed)}, or use "
        "a prior with lighter tails, such as GPrior(g) with g the number of observations"
    )
