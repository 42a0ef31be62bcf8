"""What a family's model may be written with, beyond plain PyMC."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jeffreys.arrays import Array, Number


@dataclass
class Notes:
    """What is known of a model that PyMC has no place for."""

    #: For a free variable: a stand-in for its sampler's coordinate, its value there, and the log Jacobian.
    coordinates: dict[Any, tuple[Any, Any, Any]] = field(default_factory=dict)
    #: For an observed variable: its summed log density, in a form that is quicker than PyMC's.
    log_densities: dict[Any, Any] = field(default_factory=dict)
    #: What each improper prior is flat in, as `bridgestats.declare` takes it.
    roles: dict[str, str] = field(default_factory=dict)
    #: The variables whose densities are normalised as meant, and so need no checks.
    vouched: set[str] = field(default_factory=set)
    #: The variables of a user's own prior on the effect.
    custom: set[str] = field(default_factory=set)
    #: The priors and Potentials of a user's own model, and those of its terms to take as they stand.
    written: set[str] = field(default_factory=set)
    allowed: set[str] = field(default_factory=set)
    #: The raw data that observed statistics stand for, and whether they are counts.
    observations: list[Array | str] = field(default_factory=list)
    discrete: bool = False
    #: What the log density of those raw data has beyond that of the statistics.
    log_constant: float = 0.0


def notes(model: pm.Model | None = None) -> Notes:
    """Those of this model, or of the one under construction."""
    found: Notes = vars(pm.modelcontext(model).root).setdefault("_jeffreys_notes", Notes())
    return found


def stands_for(observations: Array | str, *, discrete: bool = False) -> None:
    """Vouch for the current study's variables, whose observed statistics are sufficient for these data.

    A text identifies data that are known only by their summaries.
    """
    model, found = pm.modelcontext(None), notes()
    names = {each.name for each in model.basic_RVs if each.name.startswith(model.prefix)}
    found.vouched |= names - found.custom
    found.observations.append(observations)
    found.discrete |= discrete


def flat(name: str, role: str, start: Number) -> Any:
    """A variable with a flat prior. Its `role` is "location", "log scale", "log rate" or "log odds"."""
    variable = pm.Flat(name, initval=np.float64(start), shape=np.shape(start) or None)
    notes().roles[variable.name] = role
    return variable


def shared_improper_terms(model: pm.Model) -> list[str]:
    """The flat priors and Potentials that a family wrote in plain PyMC."""
    flats = [each for each in model.free_RVs if isinstance(each.owner.op, (pm.Flat, pm.HalfFlat))]
    names = [each.name for each in (*flats, *model.potentials) if each.name not in notes(model).custom]
    return [*names, *notes(model).allowed]


def observe_mean(name: str, mean: Number, weight: Number, centre: Any, sigma: Any) -> Any:
    """The weighted mean of normal observations of SD `sigma`, whose weights sum to `weight`."""
    notes().log_constant -= math.log(weight) / 2
    return pm.Normal(name, centre, sigma / np.sqrt(weight), observed=np.float64(mean))


def observe_variance(name: str, variance: Number, df: Number, sigma: Any) -> Any:
    """The mean square of `df` independent normal residuals."""
    half = np.float64(float(df) / 2)
    log_jacobian = math.lgamma(half) - half * math.log(math.tau * half) - (half - 1) * math.log(variance)
    notes().log_constant += log_jacobian
    return pm.Gamma(name, half, half / sigma**2, observed=np.float64(variance))


def stretch(z: Any, centre: Any, spread: Any) -> tuple[Any, Any]:
    """About centre + spread × z, and its log Jacobian. The sinh turns exponential tails into lighter ones."""
    return centre + 3 * spread * pt.sinh(z / 3), pt.sum(pt.log(spread * pt.cosh(z / 3)))


def standardise(variable: Any, centre: Any, spread: Any, *, is_normal: bool = False) -> Any:
    """Tell the sampler roughly the posterior mean and SD of an unbounded variable, given those before it.

    Any values leave the marginal likelihood as it is. Good ones give the sampler a near-normal posterior.
    """
    z = variable.type()
    if is_normal:
        notes().coordinates[variable] = z, centre + spread * z, pt.sum(pt.log(spread) + 0 * z)
    else:
        notes().coordinates[variable] = z, *stretch(z, centre, spread)
    return variable
