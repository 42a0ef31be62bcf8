"""Whether the ratio of two models' marginal likelihoods is a Bayes factor."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from bridgestats._types import Floats, Integers
from bridgestats.adapter import terms
from bridgestats.adapter.bambi_models import as_model
from bridgestats.adapter.checks.improper import improper_part
from bridgestats.adapter.checks.observations import Measure, measures
from bridgestats.adapter.declarations import as_names, declaration_of
from bridgestats.adapter.graphs import graph_work


def check_comparable(models: Mapping[str, Any], allow_improper: Iterable[str] = ()) -> None:
    """Check that models are of the same data, and that any unknown constants cancel between them.

    Parameters
    ----------
    models : mapping of str to pymc.Model or bambi.Model
        The models, by the names to use in messages.
    allow_improper : iterable of str
        As for `marginal_likelihood`.

    Raises
    ------
    ValueError
        If the observed data differ; if one model gives an observation a probability and another a density; or if
        an improper prior or Potential is not common to all the models.

    Examples
    --------
    >>> import pymc as pm
    >>> import bridgestats
    >>> with pm.Model() as counts:
    ...     _ = pm.Poisson("y", pm.Exponential("rate", 1), observed=[1, 4])
    >>> with pm.Model() as amounts:
    ...     _ = pm.Normal("y", pm.Normal("mean"), observed=[1, 4])
    >>> bridgestats.check_comparable({"counts": counts, "amounts": amounts})  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: One of the models 'counts' and 'amounts' gives a probability to observations to which ...
    """
    allowed = as_names(allow_improper)
    models = {name: as_model(model) for name, model in models.items()}
    with graph_work():
        for model in models.values():
            terms.require_supported(model, allowed)
        data = {name: _observations(model) for name, model in models.items()}
        for first, second in combinations(models, 2):
            if not _same_data(data[first], data[second]):
                raise ValueError(
                    f"Models {first!r} and {second!r} are of different observed data, so their marginal likelihoods "
                    "cannot be compared. Give every model the same observations, in the same units."
                )
        kinds = {name: _measures(model) for name, model in models.items()}
        for first, second in combinations(models, 2):
            if not _same_measures(kinds[first], kinds[second]):
                raise ValueError(
                    f"One of the models {first!r} and {second!r} gives a probability to observations to which the "
                    "other gives a density, so their ratio would depend on the data's units. Make both likelihoods "
                    "discrete or both continuous, with the same censoring, rounding and point masses."
                )
        parts = {name: improper_part(model, allowed) for name, model in models.items()}
    for first, second in combinations(models, 2):
        if not parts[first].cancels(parts[second]):
            raise ValueError(
                f"The improper priors and Potentials are not common to all models: {first!r} has {parts[first]}, and "
                f"{second!r} has {parts[second]}. The Bayes factor would hold an arbitrary constant. Use the same "
                "improper priors on the same parameters in every model, or proper priors throughout. Potentials must "
                "be the same function under the same priors: write a likelihood as an observed variable, with "
                "pm.Censored or pm.CustomDist if need be."
            )


def _observations(model: Any) -> tuple[str | None, Floats]:
    """The token of a study given as summaries, and all observed values."""
    declared = declaration_of(model).observations
    values = list(terms.observed_values(model, terms.unvouched(model, model.observed_RVs)).values())
    if isinstance(declared, np.ndarray):
        values.append(declared)
    return declared if isinstance(declared, str) else None, np.concatenate([[], *map(np.ravel, values)])


def _measures(model: Any) -> Integers:
    """The measure of each observation, in the order of their values."""
    declaration = declaration_of(model)
    found = [measures(model, variable) for variable in terms.unvouched(model, model.observed_RVs)]
    if isinstance(declaration.observations, np.ndarray):
        found.append(
            np.full(
                declaration.observations.size,
                Measure.PROBABILITY if declaration.discrete else Measure.DENSITY,
            )
        )
    pooled = np.concatenate([np.empty(0, np.int64), *found])
    return pooled[np.lexsort([pooled, _observations(model)[1]])]


def _same_measures(first: Integers, second: Integers) -> bool:
    if Measure.EITHER not in first and Measure.EITHER not in second:
        return np.array_equal(first, second)
    ours, theirs = (np.bincount(each, minlength=len(Measure)) for each in (first, second))
    return bool(np.maximum(ours, theirs)[: Measure.EITHER].sum() <= len(first))


def _same_data(first: tuple[str | None, Floats], second: tuple[str | None, Floats]) -> bool:
    (token, values), (other_token, others) = first, second
    if token != other_token or values.shape != others.shape:
        return False
    if not values.size:
        return True
    values, others = np.sort(values), np.sort(others)
    single = any(np.array_equal(each, each.astype(np.float32)) for each in (values, others))
    # Rounding is relative to each value, but must also be small beside the spread of the data.
    size, spread = np.abs(values).max(), np.ptp(values)
    tolerance = 1e-14 * size + 1e-10 * spread + single * np.minimum(1e-7 * np.abs(values), 1e-5 * spread)
    return bool(np.all(np.abs(values - others) <= tolerance))
