"""Describes a model's improper priors and Potentials, so that those of two models can be matched.

Names do not settle the matter: a flat prior on log σ is the same as 1/σ on σ, whatever each is called, and a flat
prior on log σ² is not. So each variable is nudged, to see whether it acts as the data's location or log scale and
at what rate, and its prior is then read off in those natural units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bridgestats._types import Floats
from bridgestats.adapter import terms
from bridgestats.adapter.declarations import declaration_of
from bridgestats.adapter.parameters import Parameters

_PROBES = np.array([-1.3, 0.6, 2.1])
_TOLERANCE = 1e-5
# Where the location and scale are among the parameters of the families that have them.
_LOCATION_AND_SCALE = {
    **dict.fromkeys(["NormalRV", "LaplaceRV", "CauchyRV", "LogisticRV", "GumbelRV", "SkewNormalRV"], (0, 1)),
    "StudentTRV": (1, 2),
}


@dataclass(frozen=True)
class _Prior:
    """One improper variable: the log of its prior density at some probes, less that at zero."""

    name: str
    size: int
    profile: Floats
    role: str | None = None
    rate: float = 1.0
    natural_profile: Floats | None = None

    def matches(self, other: "_Prior") -> bool:
        if self.natural_profile is not None and other.natural_profile is not None:
            return self.role == other.role and _close(self.natural_profile, other.natural_profile)
        if self.role and other.role and self.role != other.role:
            return False
        return (self.name, self.size) == (other.name, other.size) and _close(self.profile, other.profile)

    def __str__(self) -> str:
        if self.natural_profile is None:
            return repr(self.name)
        shape = "flat" if _close(self.natural_profile, 0 * _PROBES) else "not flat"
        return f"{self.name!r} ({shape} in the {self.role})"


@dataclass(frozen=True)
class ImproperPart:
    """`constant` is the log prior density at zero; `potentials` are those that involve proper parameters too."""

    priors: list[_Prior]
    constant: float
    potentials: frozenset[str]

    def cancels(self, other: "ImproperPart") -> bool:
        unmatched, gap = list(other.priors), self.constant - other.constant
        for prior in self.priors:
            partner = next((i for i, candidate in enumerate(unmatched) if prior.matches(candidate)), None)
            if partner is None:
                return False
            match = unmatched.pop(partner)
            if prior.natural_profile is not None and match.natural_profile is not None:
                gap -= np.log(abs(prior.rate / match.rate))
        return not unmatched and abs(gap) < _TOLERANCE and self.potentials == other.potentials

    def __str__(self) -> str:
        listed = ", ".join([*map(str, self.priors), *map(repr, sorted(self.potentials))]) or "none"
        factor = np.exp(self.constant) / np.prod([abs(prior.rate) for prior in self.priors])
        return listed if abs(factor - 1) < _TOLERANCE else f"{listed} with a constant factor of {factor:.4g}"


def _close(first: Any, second: Any) -> bool:
    return bool(np.allclose(first, second, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True))


def improper_part(model: Any, allowed: frozenset[str]) -> ImproperPart:
    priors = _declared(model)
    variables, potentials = terms.improper_priors(model, allowed), terms.unvouched(model, model.potentials)
    if not variables and not potentials:
        return ImproperPart(priors, 0.0, frozenset())
    parameters = Parameters(model)
    indices = [parameters.variables.index(variable) for variable in variables]
    pure = [potential for potential in potentials if set(parameters.parents([potential])) <= set(indices)]
    mixed = frozenset(model.name_of(potential.name) for potential in potentials if potential not in pure)
    if not variables and not pure:
        return ImproperPart(priors, 0.0, mixed)
    density = parameters.density([*variables, *pure])
    origin = np.zeros_like(parameters.start)

    def profile(part: slice, values: Floats) -> Floats:
        points = np.tile(origin, (len(values), 1))
        points[:, part] = values[:, None]
        return np.array([density.graph(*parameters.layout.split(point))[0] for point in points], dtype=float)

    constant = float(profile(slice(0), np.zeros(1))[0])
    for variable, index in zip(variables, indices, strict=True):
        part = parameters.layout.slices[index]
        size = part.stop - part.start
        role, rate = _role(parameters, part) if size == 1 else (None, None)
        natural = profile(part, _PROBES / rate) - constant if rate else None
        priors.append(
            _Prior(
                model.name_of(variable.name),
                size,
                profile(part, _PROBES) - constant,
                role,
                rate or 1.0,
                natural,
            )
        )
    return ImproperPart(priors, constant, mixed)


def _declared(model: Any) -> list[_Prior]:
    """One variable stands for dσ/σ, and two for dμ dσ/σ. More can be matched only by another declaration."""
    names = sorted(declaration_of(model).improper)
    roles = {1: ["log scale"], 2: ["location", "log scale"]}.get(len(names), ["nuisance"] * len(names))
    return [_Prior("a declared prior", 1, np.full(3, np.inf), role, 1.0, 0 * _PROBES) for role in roles]


def _role(parameters: Parameters, part: slice) -> tuple[str | None, float | None]:
    """Whether a variable moves the location or the log scale of every observation alike, and at what rate."""
    expressions = []
    for variable in parameters.model.observed_RVs:
        node = terms.random_nodes(parameters.model, variable)[-1]
        positions = _LOCATION_AND_SCALE.get(type(terms.core_op(node)).__name__)
        if positions is None:
            return None, None
        inputs = (
            node.op.dist_params(node) if hasattr(node.op, "dist_params") else node.inputs[-len(positions) :]
        )
        expressions += [inputs[position] for position in positions]
    if not expressions:
        return None, None
    graph = parameters.graph(expressions)
    # Away from the initial point, where other parameters are often zero and would hide a dependence on them.
    base = parameters.start + np.random.default_rng(0).uniform(0.2, 0.7, len(parameters.start))

    def location_and_log_scale(step: float) -> tuple[Floats, int]:
        point = base.copy()
        point[part] += step
        values = [np.ravel(value).astype(float) for value in graph(*parameters.layout.split(point))]
        with np.errstate(all="ignore"):
            return np.concatenate([*values[::2], *map(np.log, values[1::2])]), sum(map(len, values[::2]))

    here, split = location_and_log_scale(0.0)
    rates = np.array([(location_and_log_scale(step)[0] - here) / step for step in _PROBES])
    of_location, of_scale = rates[:, :split], rates[:, split:]
    role, moved = ("log scale", of_scale) if np.any(of_scale != 0) else ("location", of_location)
    rate = float(moved.mean())
    if rate == 0 or not _close(moved / rate, 1):
        return f"part of the {role}", None
    return role, rate
