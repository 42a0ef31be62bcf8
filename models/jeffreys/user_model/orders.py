"""A model whose prior is restricted to an order of its variables, and renormalised."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.basic import equal_computations

import bridgestats
from bridgestats.adapter.checks.transforms import known_log_mass
from bridgestats.adapter.distributions import has_custom_density
from bridgestats.adapter.parameters import Parameters
from jeffreys.arrays import Batched, Number, require
from jeffreys.data.names import label_number
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.orders import Order
from jeffreys.modelling.sampler_form import declared
from jeffreys.modelling.variables import notes
from jeffreys.user_model.copying import Copy
from jeffreys.user_model.elements import Element, evaluated, is_normal_vector, part_of, support
from jeffreys.user_model.own_prior import prior_potentials
from jeffreys.user_model.source import FLAT, Source

_MOST_COUNTED = 16


class AsWritten(Hypothesis, Batched):
    """The model with its own priors and no constraint. It is its own piece."""

    def __str__(self) -> str:
        return "the model as written"

    def scale_grid(self, default: Hypothesis | None) -> Number:
        raise ValueError(
            "the effect's prior is tied to the rest of the model, and has no scale of its own to vary: give an "
            "alternative such as Normal(0, 1)"
        )

    def updated(self, *_: Any) -> Any:
        raise ValueError(
            "this posterior rests on the model's other priors, so it cannot serve as a prior: take the posterior "
            "under a hypothesis about the effect alone, such as Normal(0, 1)"
        )


class Restriction(AsWritten):
    """An order bound to a model. Equal variables take the product of their priors, as in the limit of near ones.

    Attributes
    ----------
    log_mass, error : float
        The log of the prior's mass in the order, or of its density where some are equal; and its error.
    """

    def __init__(self, source: Source, order: Order) -> None:
        self._source, self._order = source, order
        self._groups = [
            [self._element(name) for name in group if not _is_number(name)] for group in order.groups
        ]
        self._elements = [element for group in self._groups for element in group]
        require(bool(self._elements), f"the order {order} names no variable")
        require(
            len(set(self._elements)) == len(self._elements),
            f"the order {order} spells one variable in two ways",
        )
        self._ranges = [self._range(*each) for each in zip(order.groups, self._groups, strict=True)]
        # Each group must leave room for those that it exceeds, and stay below those that exceed it.
        for greater, lesser in sorted(order.pairs, reverse=True):
            self._ranges[greater][0] = max(self._ranges[greater][0], self._ranges[lesser][0])
        for greater, lesser in order.pairs:
            self._ranges[lesser][1] = min(self._ranges[lesser][1], self._ranges[greater][1])
        for names, (lower, upper) in zip(order.groups, self._ranges, strict=True):
            is_possible = lower == upper if any(map(_is_number, names)) else lower < upper
            require(is_possible, f"the model's priors leave no room for the order {order}")
        self._centre, self._scale = self._prior_position()
        is_exchangeable = self._is_exchangeable()
        self._require_whole_prior(is_exchangeable=is_exchangeable)
        self.log_mass, self.error = (self._counted(), 0.0) if is_exchangeable else self._measured()

    def _require_whole_prior(self, *, is_exchangeable: bool) -> None:
        """The order's prior mass leaves out the Potentials, so none may shape the prior of what is ordered."""
        source, declaration = self._source, self._source.declaration
        ordered = {source.model[each.name] for each in self._elements}
        # Exchangeable variables stay so under any prior on what they share.
        shaping = ordered if is_exchangeable else source.parents(ordered)
        for potential in source.model.potentials:
            name, parents = potential.name, source.parents([potential], source.model.basic_RVs)
            is_known = name in declaration.priors or name in source.constraints
            is_likelihood = name in declaration.vouched or len(source.likelihood()) == 1
            is_within = parents <= source.parents(ordered)
            if (
                parents & shaping
                and (is_within or name in source.constraints)
                and (is_known or not is_likelihood)
            ):
                raise ValueError(
                    f"the Potential {name!r} may change the prior probability of the order {self._order}: write "
                    "that prior with PyMC's distributions, or if it is a likelihood, say so with bridgestats.vouch"
                )

    def _element(self, name: str) -> Element:
        source, element = self._source, self._source.element(name)
        if prior_potentials(source, element) or is_normal_vector(source.model[element.name]):
            raise ValueError(f"an order needs variables with a PyMC prior each, unlike {element.label}")
        return element

    def _range(self, names: Sequence[str], elements: Sequence[Element]) -> list[float]:
        ends = [support(self._source.model, element) for element in elements]
        ends += [(float(name),) * 2 for name in names if _is_number(name)]
        return [max(lower for lower, _ in ends), min(upper for _, upper in ends)]

    def _priors(self) -> list[Any]:
        return [part_of(self._source.model[each.name], each.shape, each.place) for each in self._elements]

    def _prior_position(self) -> tuple[float, float]:
        """Roughly the centre and width of the narrowest prior, which only guide the sampler."""
        fixed = [each for each in self._priors() if each is not None and not rvs_in_graph(each.owner.inputs)]
        try:
            quartiles = [
                np.quantile(pm.draw(each, 50, random_seed=0, mode="FAST_COMPILE"), [0.25, 0.75])
                for each in fixed
            ]
        except NotImplementedError:
            quartiles = []
        low, high = min(quartiles, key=np.ptp, default=(-1.0, 1.0))
        return float(low + high) / 2, float(high - low)

    def _is_exchangeable(self) -> bool:
        """Whether the variables are only ranked, and all have one prior, so that every ranking is as likely."""
        if (
            any(len(group) != 1 or _is_number(group[0]) for group in self._order.groups)
            or len(self._groups) > _MOST_COUNTED
        ):
            return False
        model, forms, parameters = self._source.model, [], Parameters(self._source.model)
        for element, prior in zip(self._elements, self._priors(), strict=True):
            node, index = model[element.name].owner, parameters.layout.variables.index(element.name)
            # Only these have a mass of 1 as they stand, and parameters that say all there is to them.
            is_plain = prior is not None and getattr(node.op, "extended_signature", True)
            if not is_plain or has_custom_density(model, model[element.name]):
                return False
            if known_log_mass(parameters, index, parameters.start[None]) != 0:
                return False
            # A hyperparameter is shared if it is one number for all the elements.
            given = node.op.dist_params(node)
            if any(rvs_in_graph([each]) and not all(each.type.broadcastable) for each in given):
                return False
            pairs = zip(given, prior.owner.op.dist_params(prior.owner), strict=True)
            arguments = [
                whole.squeeze() if rvs_in_graph([whole]) else pt.constant(evaluated(own).astype(float))
                for whole, own in pairs
            ]
            forms.append((type(node.op), support(model, element), arguments))
        kind, ends, first = forms[0]
        return all((kind, ends) == form[:2] and equal_computations(first, form[2]) for form in forms)

    def _counted(self) -> float:
        """The log share of all rankings that keep the order."""
        pairs, size = self._order.pairs, len(self._groups)

        @cache
        def rankings(left: frozenset[int]) -> int:
            tops = left - {lesser for greater, lesser in pairs if greater in left}
            return sum(rankings(left - {top}) for top in tops) if left else 1

        return math.log(rankings(frozenset(range(size))) / math.factorial(size))

    def _measured(self) -> tuple[float, float]:
        source = self._source
        for each in source.parents(source.model[element.name] for element in self._elements):
            if isinstance(each.owner.op, FLAT) or each in source.model.observed_RVs:
                raise ValueError(
                    f"the order {self._order} has no prior probability, as its prior rests on {each.name!r}, which "
                    "is improper or observed: use a proper prior, or pm.Data for a known value"
                )
        with pm.Model(model=None) as model:
            self._restate([])
        fit = bridgestats.marginal_likelihood(
            declared(model), random_seed=0, target_error=1e-3, max_evaluations=2**18
        )
        if not fit.reliable:
            raise ValueError(
                f"the prior could not be renormalised over the order {self._order}. Where an unknown spread can "
                f"near zero, equalities have no finite density: fix the spread. {fit.diagnostics}"
            )
        return fit.log_marginal, fit.error

    def observe(self) -> None:
        """Add the restricted prior and the likelihood to the current model."""
        self._restate(self._source.likelihood())
        notes().log_constant -= self.log_mass

    def _restate(self, likelihood: list[Any]) -> None:
        model, (values, log_density) = self._source.model, self._values()
        given = {
            element: value for group, value in zip(self._groups, values, strict=True) for element in group
        }
        copy = self._source.copier(given, None) if likelihood else Copy(model, given=given)
        variables = [model[element.name] for element in self._elements]
        parents = [each for variable in variables for each in self._source.parents(variable.owner.inputs)]
        self._source.restate(copy, [*likelihood, *variables, *parents], deterministics=bool(likelihood))
        for element, variable in zip(self._elements, variables, strict=True):
            # The parents are this model's own variables, and get their values when its density is built.
            whole = pm.logp(copy.prior_of(variable), copy(variable), warn_rvs=False)
            log_density += whole.ravel()[element.place]
        notes().vouched.add(pm.Potential("order_prior", log_density).name)

    def _values(self) -> tuple[list[Any], Any]:
        """Each group's value, from unbounded variables that cover just the order; and the log Jacobian.

        The order is built in the inverse sinh of the values, where a prior's heavy tails are light.
        """
        centre, scale = np.float64(self._centre), np.float64(self._scale)
        places, values, log_jacobian = list[Any](), list[Any](), pt.as_tensor(np.float64(0))
        for index, (lower, upper) in enumerate(self._ranges):
            low, high = np.arcsinh((np.array([lower, upper]) - centre) / scale)
            if lower == upper:
                places.append(pt.as_tensor(low))
                values.append(pt.as_tensor(np.float64(lower)))
                continue
            ceilings = [places[greater] for greater, lesser in self._order.pairs if lesser == index]
            ceilings += [high] * math.isfinite(high)
            top, free = reduce(pt.minimum, ceilings) if ceilings else None, pm.Flat(f"order_{index}")
            notes().vouched.add(free.name)
            if top is None:
                place, log_slope = (low + pt.exp(free), free) if math.isfinite(low) else (free, 0)
            elif math.isfinite(low):
                place = low + (top - low) * pt.sigmoid(free)
                log_slope = pt.log(top - low) - pt.softplus(free) - pt.softplus(-free)
            else:
                place, log_slope = top - pt.exp(free), free
            places.append(place)
            values.append(centre + scale * pt.sinh(place))
            log_jacobian += log_slope + pt.log(scale * pt.cosh(place))
        return values, log_jacobian


def _is_number(name: str) -> bool:
    return math.isfinite(label_number(name))
