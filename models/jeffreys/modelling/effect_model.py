"""The PyMC model of a study of one effect under a hypothesis."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jeffreys.arrays import Number
from jeffreys.hypotheses.pieces import DensityPrior, Piece, PointPrior, SampledPrior
from jeffreys.modelling.priors import custom_prior, named_prior
from jeffreys.modelling.sampler_form import declared, sampler_form
from jeffreys.modelling.variables import notes


def effect_model(study: Any, pieces: Sequence[tuple[Number, Piece]]) -> pm.Model:
    """With several pieces, `piece` is their indicator, and the variables of piece k end in `_k`."""
    with pm.Model(model=None) as model:
        if len(pieces) == 1:
            effect = _prior(study, pieces[0][1], "")
        else:
            indicator = pm.Categorical("piece", np.exp([float(weight) for weight, _ in pieces]))
            notes().vouched.add("piece")
            effect = pt.stack([_prior(study, piece, f"_{k}") for k, (_, piece) in enumerate(pieces)])[
                indicator
            ]
        study.observe(_named(effect) if effect.owner else effect)
    parts = [
        (weight + share, part, index)
        for index, (weight, piece) in enumerate(pieces)
        for share, part in _one_mode_each(piece, study)
    ]
    return declared(model, partial(_summed, study, parts) if len(parts) > 1 else None)


def _named(effect: Any) -> Any:
    return effect if "effect" in pm.modelcontext(None).named_vars else pm.Deterministic("effect", effect)


def _summed(study: Any, parts: Sequence[tuple[Number, Piece, int]]) -> pm.Model:
    models, indices = [], np.array([index for _, _, index in parts])
    for weight, part, index in parts:
        with pm.Model(model=None) as model:
            study.observe(_named(_prior(study, part, f"_{index}" * isinstance(part, SampledPrior))))
        models.append((float(weight), model))

    def indicator(chosen: Any, values: dict[str, Any]) -> dict[str, Any]:
        own = {f"effect_{k}": values["effect"] for _, part, k in parts if isinstance(part, DensityPrior)}
        return own | {"piece": pt.as_tensor(indices)[chosen]}

    return sampler_form(models, indicator if indices.any() else None)


def _prior(study: Any, piece: Piece, suffix: str) -> Any:
    """The effect under one piece. An earlier study's posterior is its prior and its observations."""
    if isinstance(piece, PointPrior):
        return named_prior("effect", piece)
    log_evidence = piece.log_mass
    if isinstance(piece, SampledPrior):
        pulls = study.is_integrated and not study.parameter.ends
        effect = custom_prior(piece, suffix, _names_in(study), study.mode_and_scale() if pulls else None)
    else:
        prior = piece.before_data()
        nodes = prior.distribution(*(each for each in (*piece.earlier, study) if each.is_integrated)).nodes
        effect, log_evidence = named_prior(f"effect{suffix}", prior, nodes), log_evidence - prior.log_mass
    model, found = pm.modelcontext(None), notes()
    own = dict(found.roles), list(found.observations), found.discrete
    for number, earlier in enumerate(piece.earlier, 1):
        with pm.Model(f"original_{number}{suffix}") as scope:
            earlier.observe(effect)
        found.vouched |= {name for name in model.named_vars if name.startswith(scope.prefix)} - found.written
    found.roles, found.observations, found.discrete = own
    found.log_constant -= float(log_evidence + sum(earlier.baseline for earlier in piece.earlier))
    return effect


def _names_in(study: Any) -> set[str]:
    with pm.Model(model=None) as model:
        study.observe(pt.dscalar())
    return {*model.named_vars, "piece"}


def _one_mode_each(piece: Piece, study: Any) -> list[tuple[Number, Piece]]:
    """Cut a piece at any known troughs of its posterior, as when a narrow prior conflicts with the data."""
    if not isinstance(piece, DensityPrior) or not all(each.is_integrated for each in (study, *piece.earlier)):
        return [(0.0, piece)]
    points, weights = piece.distribution(study).nodes
    mode, width = piece.density.modes_and_scales(piece.parameter)[0]
    height = piece.log_density(points) + study.log_ratio(points) + np.log(np.hypot(points - mode, width))
    depth = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1]) - height
    trough = depth.argmax()
    divide = float(piece.parameter.value(points[trough]))
    matters = min(weights[:trough].sum(), weights[trough:].sum()) > 1e-7
    if depth[trough] < 0.01 or not matters or not piece.lower < divide < piece.upper:
        return [(0.0, piece)]
    sides = filter(None, (piece.cut(piece.lower, divide), piece.cut(divide, piece.upper)))
    return [(weight + share, part) for weight, side in sides for share, part in _one_mode_each(side, study)]
