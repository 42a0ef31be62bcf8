"""The prior that the user's model gives an element, as a hypothesis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pymc as pm

from jeffreys.hypotheses import priors
from jeffreys.hypotheses.beta_priors import Beta
from jeffreys.hypotheses.bounded_priors import Uniform
from jeffreys.hypotheses.custom import Custom
from jeffreys.hypotheses.effects import EffectHypothesis, Space
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.user_model.copying import Copy
from jeffreys.user_model.elements import Element, evaluated, part_of
from jeffreys.user_model.source import FLAT, Source

# These have a scale for `robustness` to vary. The effect's range cuts those that are halved or truncated.
_NAMED: dict[Any, Callable[..., EffectHypothesis]] = {
    pm.Normal: priors.Normal,
    pm.HalfNormal: priors.Normal,
    pm.TruncatedNormal: lambda mu, sigma, lower, upper: priors.Normal(mu, sigma),
    pm.Cauchy: priors.Cauchy,
    pm.HalfCauchy: lambda *given: priors.Cauchy(0, given[-1]),
    pm.StudentT: lambda nu, mu, sigma: priors.StudentT(mu, sigma, nu),
    pm.HalfStudentT: lambda nu, sigma: priors.StudentT(0, sigma, nu),
    pm.Beta: Beta,
    pm.Uniform: Uniform,
}


def prior_potentials(source: Source, element: Element) -> list[str]:
    """The Potentials that are vouched to be this element's prior. Refuses a prior that cannot be replaced."""
    model, variable = source.model, source.model[element.name]
    is_flat, own = isinstance(variable.owner.op, FLAT), []
    for potential in model.potentials:
        parents = source.parents([potential], model.basic_RVs)
        if variable not in parents:
            continue
        is_alone = parents == {variable} and not element.shape
        if potential.name in source.declaration.priors and (is_alone or is_flat):
            if not is_alone:
                raise ValueError(
                    f"{potential.name!r} is a joint prior, so {element.label} has none of its own to replace"
                )
            own.append(potential.name)
        elif potential.name in source.constraints:
            raise ValueError(
                f"the Potential {potential.name!r} cuts the prior of {element.label}: leave it out, and state the "
                "constraint as a hypothesis, with .greater(), .between() or Order"
            )
        elif is_alone and potential.name not in source.declaration.vouched and len(source.likelihood()) > 1:
            raise ValueError(
                f"the Potential {potential.name!r} may be part of the prior of {element.label}, or of the "
                "likelihood: say which, with bridgestats.vouch"
            )
    flats = [each for each in _exclusive(source, element, own) if isinstance(each.owner.op, FLAT)]
    if (is_flat or flats) and not own:
        raise ValueError(
            f"the prior of {element.label} is improper, so its Bayes factor would be arbitrary: give "
            f"{(variable if is_flat else flats[0]).name!r} a proper prior in the model"
        )
    return own


def _exclusive(source: Source, element: Element, potentials: list[str]) -> set[Any]:
    """The hyperparameters that act on the data through this element alone."""
    variable = source.model[element.name]
    blockers = [variable] if all(size == 1 for size in element.shape) else []
    return source.parents(variable.owner.inputs) - source.parents(source.likelihood(potentials), blockers)


def own_prior(source: Source, element: Element, parameter: Parameter) -> EffectHypothesis | None:
    """None for a prior that cannot stand apart from the model, as when it shares a hyperparameter."""
    variable = source.model[element.name]
    hyperparameters = source.parents(variable.owner.inputs)
    prior = part_of(variable, element.shape, element.place)
    if (
        prior is None
        or prior_potentials(source, element)
        or hyperparameters - _exclusive(source, element, [])
    ):
        return None
    node = prior.owner
    if not hyperparameters and (named := next((kind for kind in _NAMED if isinstance(node.op, kind)), None)):
        return _NAMED[named](*(float(evaluated(each)) for each in node.op.dist_params(node)))
    if hyperparameters & source.parents(source.model.potentials, source.model.basic_RVs):
        return None

    def code() -> Any:
        copy = Copy(source.model)
        copy.add(hyperparameters)
        transform = {"default_transform": source.model.rvs_to_transforms[variable]} if hyperparameters else {}
        return pm.modelcontext(None).register_rv(copy(prior), "effect", **transform)

    try:
        (custom := Custom(code)).pieces(Space(parameter, parameter.test_value, 1.0, None))
    except (ValueError, NotImplementedError):  # Custom needs draws, a mass of 1 and continuous variables.
        return None
    return custom
