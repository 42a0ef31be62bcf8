"""A user's word on what the Potentials of a model are."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike
from pytensor.graph.traversal import ancestors

from bridgestats.adapter.bambi_models import as_model
from bridgestats.adapter.declarations import ATTRIBUTE, as_names, declaration_of, declare, view
from bridgestats.adapter.marginal import marginal_likelihood

_NEGLIGIBLE = 1e-4


def vouch(
    model: Any,
    *,
    priors: Iterable[str] = (),
    likelihoods: Mapping[str, ArrayLike] | None = None,
    discrete: bool | None = None,
) -> Any:
    """Say which Potentials are proper priors, and which are the likelihood of given data.

    The model can then be compared with others that lack those terms.

    Parameters
    ----------
    model : pymc.Model
        It is left as it was.
    priors : iterable of str
        Potentials that are the density of `Flat` or `HalfFlat` variables. They are checked to integrate to 1.
    likelihoods : mapping of str to array_like
        Potentials, each with the observations that it is the whole log likelihood of, every constant kept.
        This is taken on trust.
    discrete : bool, optional
        Whether those likelihoods are probabilities, and not densities. By default, whether all their data
        are whole numbers.

    Returns
    -------
    pymc.Model
        The same variables, to weigh in place of `model`.

    Examples
    --------
    >>> import bridgestats
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     rate = pm.HalfFlat("rate")
    ...     _ = pm.Potential("prior", -rate)
    ...     _ = pm.Poisson("count", rate, observed=2)
    >>> vouched = bridgestats.vouch(model, priors=["prior"])
    >>> print(f"{bridgestats.marginal_likelihood(vouched, random_seed=1).log_marginal:.2f}")
    -2.08
    """
    model, priors, likelihoods = as_model(model), as_names(priors), {} if likelihoods is None else likelihoods
    if declaration_of(model).terms:
        raise ValueError("The model is already vouched for. Name all of its Potentials in one call.")
    if not isinstance(likelihoods, Mapping):
        raise ValueError("likelihoods must give each Potential its data, as in {'y': counts}.")
    potentials = [each.name for each in model.potentials]
    if unknown := {*priors, *likelihoods} - set(potentials):
        raise ValueError(f"The model has no Potential named {min(unknown)!r}; it has {potentials}.")
    if both := priors & set(likelihoods):
        raise ValueError(f"The Potential {min(both)!r} cannot be both a prior and a likelihood.")
    data = np.concatenate([[], *(np.asarray(each, dtype=float).ravel() for each in likelihoods.values())])
    if not np.isfinite(data).all():
        raise ValueError("The data of a likelihood must be finite. Leave out missing values.")
    proper = _proper_terms(model, priors) if priors else frozenset()
    vouched = view(model)
    unchecked = set(model.named_vars) - proper - set(likelihoods)
    discrete = not np.any(data % 1) if discrete is None else discrete
    declare(vouched, observations=data, discrete=discrete, unchecked=unchecked)
    setattr(vouched, ATTRIBUTE, replace(declaration_of(vouched), priors=proper))
    return vouched


def _proper_terms(model: Any, names: frozenset[str]) -> frozenset[str]:
    """These Potentials and their flat variables, once they are seen to have a mass of 1."""
    potentials = [each for each in model.potentials if each.name in names]
    involved = set(ancestors(potentials))
    variables = [each for each in model.free_RVs if each in involved]
    terms = names | {each.name for each in variables if isinstance(each.owner.op, (pm.Flat, pm.HalfFlat))}
    if not variables or involved & set(model.observed_RVs):
        raise ValueError(
            f"The Potentials {sorted(names)} are no prior: they must depend on free variables alone."
        )
    prior = view(model, free_RVs=variables, observed_RVs=[], potentials=potentials, deterministics=[])
    mass = marginal_likelihood(prior, allow_improper=terms, random_seed=0)
    if not mass.reliable:
        raise ValueError(
            f"The prior {sorted(names)} could not be integrated, and may be improper. If it is not, `declare` "
            f"takes it on trust. {mass.diagnostics}"
        )
    if abs(mass.log_marginal) > 5 * mass.error + _NEGLIGIBLE:
        raise ValueError(
            f"The prior {sorted(names)} does not integrate to 1. Keep every constant: its log is too high by "
            f"{mass.log_marginal:.4f} ± {mass.error:.1g}."
        )
    return terms
