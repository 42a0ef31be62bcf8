"""Describes a model's improper priors and Potentials, so that those of two models can be matched.

Names do not settle the matter: a flat prior on log σ is the same as 1/σ on σ, whatever each is called, and a flat
prior on log σ² is not. So each prior is read off in the units of what its variable does to the data's distribution,
and each Potential is evaluated.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bridgestats._types import Floats
from bridgestats.adapter import terms
from bridgestats.adapter.checks.roles import Role, roles
from bridgestats.adapter.declarations import declaration_of
from bridgestats.adapter.graphs import Graph
from bridgestats.adapter.parameters import Parameters

_PROBES = np.outer([-1, 1], np.geomspace(0.05, 50, 8)).ravel()
_POTENTIAL_PROBES = 1024
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Prior:
    """One improper element, which moves its `role` at `rate`.

    `pattern` says how that differs between observations, and `profile` is the log prior density at some probes,
    less that at zero.
    """

    name: str
    role: str
    rate: float = 1.0
    pattern: Floats = field(default_factory=lambda: np.empty(0))
    profile: Floats = field(default_factory=lambda: 0 * _PROBES)

    def matches(self, other: "Prior") -> bool:
        return (
            self.role == other.role
            and _close(self.pattern, other.pattern)
            and _close(self.profile, other.profile)
        )

    def __str__(self) -> str:
        if self.pattern.size:
            return f"{self.name} (part of the {self.role})"
        return f"{self.name} ({'' if _close(self.profile, 0 * _PROBES) else 'not '}flat in the {self.role})"


@dataclass(frozen=True)
class ImproperPart:
    """`constant` is the log prior density at zero.

    `potentials` are those that involve proper parameters too, and `tilt` is their sum at some probes.
    """

    priors: list[Prior]
    constant: float = 0.0
    potentials: tuple[str, ...] = ()
    tilt: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def log_factor(self) -> float:
        return self.constant - float(np.log([abs(prior.rate) for prior in self.priors]).sum())

    def cancels(self, other: "ImproperPart") -> bool:
        unmatched = list(other.priors)
        for prior in self.priors:
            partner = next((i for i, candidate in enumerate(unmatched) if prior.matches(candidate)), None)
            if partner is None:
                return False
            del unmatched[partner]
        return (
            not unmatched
            and abs(self.log_factor - other.log_factor) < _TOLERANCE
            and _close(self.tilt, other.tilt)
        )

    def __str__(self) -> str:
        listed = ", ".join(dict.fromkeys([*map(str, self.priors), *map(repr, self.potentials)])) or "none"
        if abs(self.log_factor) < _TOLERANCE:
            return listed
        return f"{listed} with a constant factor of exp({self.log_factor:.4g})"


def _close(first: Floats, second: Floats) -> bool:
    return first.shape == second.shape and np.allclose(first, second, _TOLERANCE, _TOLERANCE, equal_nan=True)


def improper_part(model: Any, allowed: frozenset[str]) -> ImproperPart:
    part = ImproperPart([Prior("a declared prior", role) for role in declaration_of(model).roles])
    variables = terms.improper_priors(model, allowed)
    potentials = [] if terms.constraints(model, allowed) else terms.unvouched(model, model.potentials)
    if not variables and not potentials:
        return part
    parameters = Parameters(model)
    indices = [parameters.variables.index(variable) for variable in variables]
    pure = [potential for potential in potentials if set(parameters.parents([potential])) <= set(indices)]
    if mixed := [potential for potential in potentials if potential not in pure]:
        part = replace(part, potentials=tuple(each.name for each in mixed), tilt=_tilt(parameters, mixed))
    if not variables and not pure:
        return part
    elements = [
        (parameters.layout.slices[index].start + offset, parameters.variables[index].name, role)
        for index in indices
        for offset, role in enumerate(roles(parameters, index))
    ]
    shifts = {role.kind for _, _, role in elements if role and _moves_all_alike(role)}
    priors, origin = {}, np.zeros_like(parameters.start)
    for element, name, role in elements:
        priors[element] = _described(model.name_of(name), role, shifts)
        if role and _moves_all_alike(role) and role.kind.endswith("log scale"):
            origin[element] = -role.level / priors[element].rate
    graph = parameters.logp([*variables, *pure])
    constant = float(graph(*parameters.layout.split(origin))[0])
    for element, prior in priors.items():
        points = np.tile(origin, (len(_PROBES), 1))
        points[:, element] += _PROBES / prior.rate
        with np.errstate(invalid="ignore"):
            priors[element] = replace(
                prior, profile=graph.map(*parameters.layout.split(points))[0] - constant
            )
    return replace(part, priors=[*part.priors, *priors.values()], constant=constant)


def _moves_all_alike(role: Role) -> bool:
    return role.linear and bool(np.ptp(role.response) <= _TOLERANCE * np.abs(role.response).max())


def _described(name: str, role: Role | None, shifts: set[str]) -> Prior:
    """`shifts` are the kinds in which another improper prior moves every observation alike."""
    if role is None:  # It acts only through Potentials, which are matched by their values.
        return Prior(repr(name), f"parameter {name!r}")
    if _moves_all_alike(role):
        return Prior(repr(name), role.kind, float(role.response.mean()))
    if not role.linear:
        size = np.abs(role.response).max() or 1.0
        return Prior(repr(name), role.kind, pattern=np.r_[role.response / size, np.log(size)])
    # Beside a flat intercept, centring a predictor changes nothing.
    response = role.response - (role.kind in shifts) * role.response.mean()
    rate = float(np.sqrt(np.mean(response**2)))
    scores = (role.observed - role.observed.mean()) / (role.observed.std() or 1.0)
    # These moments do not depend on the order of the observations.
    moments = [
        np.mean((response / rate) ** a * scores**b) for a, b in ((1, 0), (1, 1), (1, 2), (3, 0), (4, 0))
    ]
    return Prior(repr(name), role.kind, rate, np.abs(moments))


def _tilt(parameters: Parameters, potentials: list[Any]) -> Floats:
    """The Potentials at probes, near and far, of the variables that they involve.

    The constant that normalises a tilted prior depends on that prior, so it is counted too; unless nothing is
    observed, when the Potentials are the likelihood.
    """
    model, layout = parameters.model, parameters.layout
    indices = sorted(parameters.parents(potentials), key=lambda index: layout.variables[index])
    columns = parameters.columns(indices)
    priors = [parameters.variables[index] for index in indices] if model.observed_RVs else []
    points = np.tile(parameters.start * bool(priors), (_POTENTIAL_PROBES, 1))
    steps = np.random.default_rng(0).normal(size=(len(points), len(columns)))
    points[:, columns] += np.geomspace(1e-2, 1e3, len(points))[:, None] * steps
    graph = Graph(parameters.values, [model.logp(vars=each) for each in (potentials, priors) if each])
    return np.concatenate(graph.map(*layout.split(points)))
