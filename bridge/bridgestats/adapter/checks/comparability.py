"""Whether the ratio of two models' marginal likelihoods is a Bayes factor."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph.traversal import ancestors
from pytensor.tensor.sharedvar import TensorSharedVariable

from bridgestats._types import Floats, Integers
from bridgestats.adapter import terms
from bridgestats.adapter.bambi_models import as_model
from bridgestats.adapter.checks.improper import ImproperPart, improper_part
from bridgestats.adapter.checks.observations import Measure, measures
from bridgestats.adapter.declarations import as_names, declaration_of, view
from bridgestats.adapter.graphs import graph_work
from bridgestats.results import Estimate


class Basis(NamedTuple):
    """What a marginal likelihood is of. `token` stands for data that are known only by their summaries."""

    token: str | None
    values: Floats
    measures: Integers
    improper: ImproperPart


def check_comparable(models: Mapping[str, Any], allow_improper: Iterable[str] = ()) -> None:
    """Check that models are of the same data, and that any unknown constants cancel between them.

    Parameters
    ----------
    models : mapping of str to pymc.Model, bambi.Model or Estimate
        The models, by the names to use in messages. An estimate that was made from arrays cannot be checked.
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
    require_comparable({name: basis_of(each, allowed) for name, each in models.items()})


def basis_of(model: Any, allowed: frozenset[str]) -> Basis | None:
    """None for an estimate that was made from arrays."""
    if isinstance(model, Estimate):
        basis: Basis | None = model.basis
        return basis
    model = as_model(model)
    with graph_work():
        terms.require_supported(model, allowed)
        return Basis(*_observations(model), improper_part(model, allowed))


def deferred_basis(model: Any, allowed: frozenset[str]) -> Callable[[], Basis | None]:
    """Few fits are asked for their basis, so the work waits. It is that of the model and data as they are now."""
    lists = {name: list(getattr(model, name)) for name in ("free_RVs", "observed_RVs", "potentials")}
    fitted, leaves = (
        view(model, **lists),
        ancestors([*model.basic_RVs, *model.potentials, *model.rvs_to_values.values()]),
    )
    data = {leaf: leaf.get_value(borrow=True) for leaf in leaves if isinstance(leaf, TensorSharedVariable)}

    def find() -> Basis | None:
        with holding(data):
            return basis_of(fitted, allowed)

    return find


@contextmanager
def holding(data: Mapping[Any, Any]) -> Iterator[None]:
    """Give shared variables these values for a while."""
    present = {leaf: leaf.get_value(borrow=True) for leaf in data}
    try:
        for leaf, value in data.items():
            leaf.set_value(value, borrow=True)
        yield
    finally:
        for leaf, value in present.items():
            leaf.set_value(value, borrow=True)


def require_comparable(bases: Mapping[str, Basis | None]) -> None:
    known = [(name, basis) for name, basis in bases.items() if basis]
    for (first, ours), (second, theirs) in combinations(known, 2):
        if ours.token != theirs.token or not _same_data(ours.values, theirs.values):
            raise ValueError(
                f"Models {first!r} and {second!r} are of different observed data, so their marginal likelihoods "
                "cannot be compared. Give every model the same observations, in the same units. If a Potential is "
                "a likelihood, name its data with bridgestats.vouch."
            )
        if not _same_measures(ours.measures, theirs.measures):
            raise ValueError(
                f"One of the models {first!r} and {second!r} gives a probability to observations to which the "
                "other gives a density, so their ratio would depend on the data's units. Make both likelihoods "
                "discrete or both continuous, with the same censoring, rounding and point masses."
            )
        if not ours.improper.cancels(theirs.improper):
            raise ValueError(
                f"The improper priors and Potentials are not common to all models: {first!r} has {ours.improper}, "
                f"and {second!r} has {theirs.improper}. The Bayes factor would hold an arbitrary constant. Use the "
                "same improper priors on the same parameters in every model, or proper priors throughout. Potentials "
                "must be the same function under the same priors: if one is a proper prior or a likelihood, say so "
                "with bridgestats.vouch."
            )


def _observations(model: Any) -> tuple[str | None, Floats, Integers]:
    """The token of a study given as summaries, all observed values, and their measures in order of value."""
    declaration, variables = declaration_of(model), terms.unvouched(model, model.observed_RVs)
    declared, parts = declaration.observations, list(terms.observed_values(model, variables).values())
    found = [measures(model, variable) for variable in variables]
    if isinstance(declared, np.ndarray):
        parts.append(declared)
        found.append(np.full(declared.size, Measure.PROBABILITY if declaration.discrete else Measure.DENSITY))
    values, pooled = (
        np.concatenate([[], *map(np.ravel, parts)]),
        np.concatenate([np.empty(0, np.int64), *found]),
    )
    return declared if isinstance(declared, str) else None, values, pooled[np.lexsort([pooled, values])]


def _same_measures(first: Integers, second: Integers) -> bool:
    if Measure.EITHER not in first and Measure.EITHER not in second:
        return np.array_equal(first, second)
    ours, theirs = (np.bincount(each, minlength=len(Measure)) for each in (first, second))
    return bool(np.maximum(ours, theirs)[: Measure.EITHER].sum() <= len(first))


def _same_data(values: Floats, others: Floats) -> bool:
    if values.shape != others.shape:
        return False
    if not values.size:
        return True
    values, others = np.sort(values), np.sort(others)
    single = any(np.array_equal(each, each.astype(np.float32)) for each in (values, others))
    # Rounding is relative to each value, but must also be small beside the spread of the data.
    size, spread = np.abs(values).max(), np.ptp(values)
    tolerance = 1e-14 * size + 1e-10 * spread + single * np.minimum(1e-7 * np.abs(values), 1e-5 * spread)
    return bool(np.all(np.abs(values - others) <= tolerance))
