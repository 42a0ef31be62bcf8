"""What a library can say about a model that it builds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bridgestats._types import Floats

ATTRIBUTE = "_bridgestats_declaration"
ROLES = ("location", "log scale", "log rate", "log odds")


@dataclass(frozen=True)
class Declaration:
    """`terms` are those that the model had when declared, and `vouched` those that are normalised as meant."""

    observations: Floats | str | None = None
    discrete: bool = False
    roles: tuple[str, ...] = ()
    vouched: frozenset[str] = frozenset()
    terms: frozenset[str] = frozenset()
    log_constant: float = 0.0
    reparameterised: Callable[[], Any] | None = None
    #: Those of the vouched terms that are a prior written as a Potential, with its flat variables.
    priors: frozenset[str] = frozenset()


def declare(
    model: Any,
    *,
    observations: ArrayLike | str,
    discrete: bool = False,
    improper: Mapping[str, str] | None = None,
    unchecked: Iterable[str] = (),
    log_constant: float = 0.0,
    reparameterised: Callable[[], Any] | None = None,
) -> None:
    """Vouch that a finished model's log density is normalised as meant, and say what data it is of.

    Its Flat terms, Potentials, custom distributions and transforms are then taken as they stand.

    Parameters
    ----------
    model : pymc.Model
        The model, which may use sufficient statistics in place of its observations.
    observations : array_like or str
        The raw observed values in any order, or a token for data known only by summaries.
    discrete : bool
        Whether the likelihood is a probability, as for counts, and not a density.
    improper : mapping of str to str
        The variables that stand for improper priors, each with what its prior is flat in: "location" for dμ,
        "log scale" for dσ/σ, "log rate" or "log odds".
    unchecked : iterable of str
        Terms that are not vouched for, such as a user's own prior. They get the usual checks, and observed
        ones count beside `observations`.
    log_constant : float
        What the log density of the raw observations has beyond the model's.
    reparameterised : callable, optional
        Gives a model that is easier to sample and has the same marginal likelihood, that constant included.
        It is used where there is no trace, or where this model has discrete variables.

    Examples
    --------
    Two successes in ten trials, of which the Potential holds all but the binomial coefficient:

    >>> import numpy as np
    >>> import pymc as pm
    >>> import bridgestats
    >>> with pm.Model() as model:
    ...     rate = pm.Beta("rate", 1, 1)
    ...     _ = pm.Potential("likelihood", 2 * pm.math.log(rate) + 8 * pm.math.log(1 - rate))
    >>> bridgestats.declare(model, observations=[2], discrete=True, log_constant=np.log(45))
    >>> print(f"{np.exp(-bridgestats.marginal_likelihood(model, random_seed=1).log_marginal):.1f}")
    11.0
    """
    terms = _terms(model)
    improper, unchecked = {} if improper is None else improper, as_names(unchecked)
    if not isinstance(improper, Mapping) or not all(role in ROLES for role in improper.values()):
        raise ValueError(
            f"improper must give each variable one of the roles {ROLES}, as in {{'mu': 'location'}}, not {improper!r}."
        )
    if unknown := (set(improper) - terms) | (unchecked - set(model.named_vars)):
        raise ValueError(f"The model has no variable named {min(unknown)!r}. Declare it once it is complete.")
    values = observations if isinstance(observations, str) else np.array(observations, dtype=float).ravel()
    roles = tuple(improper.values())
    declaration = Declaration(
        values, discrete, roles, terms - unchecked, terms, log_constant, reparameterised
    )
    setattr(model, ATTRIBUTE, declaration)


def view(model: Any, **changes: Any) -> Any:
    """Another model of the very same variables. PyMC's own copy would rebuild them, and refuses initial values."""
    other = object.__new__(type(model))
    vars(other).update(vars(model), **changes)
    return other


def _terms(model: Any) -> frozenset[str]:
    return frozenset(term.name for term in (*model.basic_RVs, *model.potentials))


def reparameterised(model: Any) -> Callable[[], Any] | None:
    """The declared way to an easier model, unless terms have been added since."""
    declaration = declaration_of(model)
    return declaration.reparameterised if declaration.terms == _terms(model) else None


def declaration_of(model: Any) -> Declaration:
    return getattr(model, ATTRIBUTE, Declaration())


def as_names(names: Iterable[str]) -> frozenset[str]:
    """A lone string is one name, not its letters."""
    given = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in given):
        raise ValueError(f"Expected the names of variables, such as ['mu', 'log_sigma'], not {names!r}.")
    return frozenset(given)
