"""The PyMC model of a study of one effect under a weighted sum of pieces.

Each free variable is a standardised coordinate whose posterior is near a unit normal; the priors, with their
Jacobians, are in the potential. The sampler then meets the same easy shape whatever the data, and since every
number is a `pm.Data`, new data or prior numbers need no new compilation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph

import bridgestats
from jeffreys.arrays import Array, Number
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, Likelihood, Piece, PointPrior, SampledPrior

# How the names of our own variables begin. A user's variables must not shadow them.
_TAKEN = ("effect", "sigma", "mean", "difference", "log_joint", "data_", "prior_", "original_", "study_")


class Branch:
    """One piece's share of the model under construction."""

    def __init__(self, model: pm.Model, suffix: str) -> None:
        self._model, self._suffix, self._scope = model, suffix, ""
        self.coordinates: list[str] = []
        self.reported: dict[str, Any] = {}
        self.user_variables: list[str] = []
        self.roles: dict[str, str] = {}
        self.counts: list[str] = []

    def within(self, scope: str) -> Branch:
        """The same branch, with a prefix on the names of a further study."""
        inner = Branch(self._model, self._suffix)
        inner.__dict__.update(self.__dict__, _scope=f"{self._scope}{scope}_")
        return inner

    def numbers(self, **values: Number) -> list[Any]:
        return [
            pm.Data(f"{self._scope}{name}{self._suffix}", np.float64(value)) for name, value in values.items()
        ]

    def counted(self, **values: Number) -> list[Any]:
        """The `numbers` of a likelihood that is a probability, and not a density."""
        self.counts.extend(values)
        return self.numbers(**values)

    def vector(self, name: str, values: Sequence[float]) -> list[Any]:
        """Numbers that are of no interest one by one, as one `pm.Data`."""
        data = pm.Data(f"{self._scope}{name}{self._suffix}", np.array(values, dtype=float))
        return [data[index] for index in range(len(values))]

    def coordinate(self, name: str, flat_in: str | None = None) -> Any:
        """A free variable with no density of its own. Branches share it.

        If it stands for an improper prior, `flat_in` is its role, as `bridgestats.declare` takes it.
        """
        name = f"{self._scope}{name}_z"
        self.coordinates.append(name)
        if flat_in:
            self.roles[name] = flat_in
        return self._model[name] if name in self._model.named_vars else pm.Flat(name)

    def report(self, **parameters: Any) -> None:
        """Keep these parameters in the trace."""
        self.reported.update({self._scope + name: value for name, value in parameters.items()})

    def adopt(self, piece: SampledPrior, likelihood: tuple[float, float] | None) -> tuple[Any, Any]:
        """Copy a user's variables into the model. Returns the effect, and log prior terms left to add.

        `likelihood` is the centre and width of the data's pull on the effect, if that is unbounded.
        """
        source, log_prior = piece.model, 0.0
        copies: dict[Any, Any] = {}
        for original in (each for each in source.named_vars.values() if each not in source.data_vars):
            variable, name = _copy(original, copies), original.name
            if self._suffix or (name.startswith(_TAKEN) and name != "effect"):
                name = f"prior_{name}{self._suffix}"
            if original not in source.free_RVs:
                variable = pm.Deterministic(name, variable)
            elif _can_form_funnel(original, source):
                value, log_slope = self._conditioned(
                    variable, name, likelihood if original is piece.effect else None
                )
                log_prior += pm.logp(variable, value) + log_slope
                variable = pm.Deterministic(name, value)
            else:
                transform, start = source.rvs_to_transforms[original], source.rvs_to_initial_values[original]
                self._model.register_rv(variable, name, default_transform=transform, initval=start)
                self.user_variables.append(name)
            copies[original] = variable
        return _copy(piece.effect, copies), log_prior

    def _conditioned(
        self, variable: Any, name: str, likelihood: tuple[float, float] | None
    ) -> tuple[Any, Any]:
        """A location-scale variable standardised given its parents and the data, which removes the funnel."""
        *_, centre, spread = variable.owner.op.dist_params(variable.owner)
        if likelihood:
            pull, width = self.vector("effect_likelihood", likelihood)
            share = spread**2 / (spread**2 + width**2)
            centre, spread = centre + share * (pull - centre), pt.sqrt(share) * width
        z = self.coordinate(name) / 3
        return centre + 3 * spread * pt.sinh(z), pt.log(spread * pt.cosh(z))


def _copy(variable: Any, copies: dict[Any, Any]) -> Any:
    """Copy a graph down to the variables in `copies`, which `clone_replace` would copy once more."""
    if variable not in copies and (node := variable.owner):
        copied = node.clone_with_new_inputs([_copy(each, copies) for each in node.inputs])
        copies.update(zip(node.outputs, copied.outputs, strict=True))
    return copies.get(variable, variable)


def _can_form_funnel(variable: Any, model: pm.Model) -> bool:
    """Whether this is an unbounded location-scale variable whose scale is itself random."""
    node = variable.owner
    is_plain = not variable.ndim and model.rvs_to_transforms[variable] is None
    location_scale = isinstance(node.op, (pm.Normal, pm.Cauchy, pm.StudentT, pm.Laplace, pm.Logistic))
    return is_plain and location_scale and bool(rvs_in_graph(node.op.dist_params(node)[-1:]))


def build_model(
    study: Likelihood,
    parameter: Parameter,
    pieces: Sequence[tuple[Number, Piece]],
    observations: Array | str,
) -> pm.Model:
    pieces = [
        (weight + share, part) for weight, piece in pieces for share, part in _one_mode_each(piece, study)
    ]
    with pm.Model(model=None) as model:
        branches, terms, improper = [], [], {}
        for index, (_, piece) in enumerate(pieces):
            branch = Branch(model, f"_{index}" if len(pieces) > 1 else "")
            coordinate, log_prior = _prior(branch, piece, parameter, study)
            branch.roles.clear()  # Those of earlier studies are part of a normalised prior.
            terms.append(log_prior + study.symbolic(branch, coordinate))
            improper = branch.roles
            branches.append(branch)
        if len(pieces) == 1:
            (log_joint,), reported = terms, branches[0].reported
            if isinstance(pieces[0][1], PointPrior):
                del reported["effect"]
        else:
            log_joint, reported = _summed_out(model, branches, terms, [weight for weight, _ in pieces])
        pm.Potential("log_joint", log_joint)
        for name, value in reported.items():
            if name not in model.named_vars:
                pm.Deterministic(name, value)
    unchecked = [name for branch in branches for name in branch.user_variables]
    bridgestats.declare(
        model,
        observations=observations,
        discrete=bool(branches[0].counts),
        improper=improper,
        unchecked=unchecked,
    )
    return model


def _one_mode_each(piece: Piece, study: Likelihood) -> list[tuple[Number, Piece]]:
    """Cut a piece at the troughs of its posterior, as when a narrow prior conflicts with the data."""
    if not isinstance(piece, DensityPrior):
        return [(0.0, piece)]
    points, weights = piece.distribution(study).nodes
    peak, width = piece.density.modes_and_scales(piece.parameter)[0]
    height = piece.log_density(points) + study.log_ratio(points) + np.log(np.hypot(points - peak, width))
    depth = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1]) - height
    trough = depth.argmax()
    divide = float(piece.parameter.value(points[trough]))
    matters = min(weights[:trough].sum(), weights[trough:].sum()) > 1e-7
    if depth[trough] < 0.01 or not matters or not piece.lower < divide < piece.upper:
        return [(0.0, piece)]
    sides = filter(None, (piece.cut(piece.lower, divide), piece.cut(divide, piece.upper)))
    return [(weight + share, part) for weight, side in sides for share, part in _one_mode_each(side, study)]


def _prior(branch: Branch, piece: Piece, parameter: Parameter, study: Likelihood) -> tuple[Any, Any]:
    """The effect's coordinate, and the log prior of the variables behind it."""
    if isinstance(piece, PointPrior):
        effect, coordinate = branch.numbers(
            prior_value=piece.value, prior_coordinate=parameter.coordinate(piece.value)
        )
        branch.report(effect=effect)
        return coordinate, 0.0
    if isinstance(piece, DensityPrior):
        coordinate, log_jacobian = _standardised(branch, piece, study)
        log_prior = log_jacobian + piece.density.symbolic(branch, coordinate, parameter)
        effect = parameter.symbolic(coordinate)[0]
    else:
        effect, log_prior = branch.adopt(
            piece, None if parameter.modes_and_scales else study.mode_and_scale()
        )
        coordinate = parameter.symbolic_coordinate(effect)
    branch.report(effect=effect)
    for index, earlier in enumerate(piece.earlier, 1):
        log_prior += earlier.symbolic(branch.within(f"original_{index}"), coordinate)
    (log_mass,) = branch.numbers(prior_log_mass=piece.log_mass + sum(each.baseline for each in piece.earlier))
    return coordinate, log_prior - log_mass


def _standardised(branch: Branch, piece: DensityPrior, study: Likelihood) -> tuple[Any, Any]:
    """A coordinate that ranges over the piece's interval, and the log Jacobian of the map to it.

    The centre and spread come from quadrature. They only shape the sampler's job: any values would leave
    the normalising constant as it is.
    """
    points, weights = piece.distribution(study).nodes
    quantiles = np.interp([0.16, 0.5, 0.84], np.cumsum(weights) - weights / 2, points)
    ends = [piece.parameter.coordinate(end) for end in (piece.lower, piece.upper)]
    # Distance from the prior's peak is taken on a log-like scale, on which a narrow peak and a far, wide
    # likelihood are features of one size.
    peak, width = piece.density.modes_and_scales(piece.parameter)[0]
    lower, upper, low, middle, high = np.arcsinh((np.array([*ends, *quantiles]) - peak) / width).tolist()
    has_lower, has_upper = math.isfinite(lower), math.isfinite(upper)
    # With one bound the map is a softplus on the posterior's own scale: linear far from the bound.
    anchor = lower if has_lower else upper if has_upper else middle
    unit = upper - lower if has_lower and has_upper else (high - low) / 2 * (-1 if has_upper else 1)

    def unbounded(coordinate: float) -> float:
        position = float((coordinate - anchor) / unit)
        if has_lower and has_upper:
            return math.log(position / (1 - position))
        return position + math.log(-math.expm1(-position)) if has_lower or has_upper else position

    spread = abs(unbounded(high) - unbounded(low)) / 2
    numbers = [has_lower + has_upper, peak, width, anchor, unit, unbounded(middle), spread]
    bounds, peak, width, anchor, unit, centre, spread = branch.vector("effect_map", numbers)
    # The sinh is nearly linear over the bulk, and draws in heavy tails.
    z = branch.coordinate("effect") / 3
    free = centre + 3 * spread * pt.sinh(z)
    up, down = pt.softplus(free), pt.softplus(-free)
    position = pt.switch(bounds > 1, pt.exp(-down), pt.switch(bounds > 0, up, free))
    log_slope = pt.switch(bounds > 1, -up - down, pt.switch(bounds > 0, -down, 0))
    distance = anchor + unit * position
    stretch = spread * pt.abs(unit) * width * pt.cosh(z) * pt.cosh(distance)
    return peak + width * pt.sinh(distance), log_slope + pt.log(stretch)


def _summed_out(
    model: pm.Model, branches: list[Branch], terms: list[Any], log_weights: list[Number]
) -> tuple[Any, dict[str, Any]]:
    """Sum over the pieces, and recover true posterior draws of the parameters by drawing a piece."""
    everywhere = dict.fromkeys(name for branch in branches for name in branch.coordinates)
    # A coordinate that a piece does not use gets a unit normal there, which integrates to 1.
    padded = [
        term
        + sum(pm.logp(pm.Normal.dist(), model[name]) for name in everywhere if name not in branch.coordinates)
        for branch, term in zip(branches, terms, strict=True)
    ]
    weighted = pm.Data("piece_log_weights", np.array(log_weights, dtype=float)) + pt.stack(padded)
    total = pt.logsumexp(weighted)
    level = pt.erfc(pm.Normal("piece_z") / math.sqrt(2)) / 2
    chosen = (pt.cumsum(pt.exp(weighted - total))[:-1] < level).sum()
    shared = [name for name in branches[0].reported if all(name in branch.reported for branch in branches)]
    return total, {name: pt.stack([branch.reported[name] for branch in branches])[chosen] for name in shared}
