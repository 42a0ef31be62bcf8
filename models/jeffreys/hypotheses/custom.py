"""A hypothesis written as PyMC code."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, Number
from jeffreys.hypotheses.effects import DensityHypothesis, EffectHypothesis, Space, WeightedPieces, show
from jeffreys.hypotheses.parameters import EFFECT_SIZE, Parameter
from jeffreys.hypotheses.pieces import Bumps, Program, Slab

if TYPE_CHECKING:
    from jeffreys.hypotheses.graphs import Branch

_PRIOR_DRAWS = 4000


class Custom(EffectHypothesis):
    """A prior on the effect, given as any PyMC code that returns it.

    One continuous distribution gets both routes, and can be cut like any other prior. Code with
    hyperpriors, or that computes the effect from other variables, is weighed by bridge sampling alone.

    Parameters
    ----------
    code : callable
        Takes no arguments, is run once inside a model, and returns the effect.

    Examples
    --------
    >>> Custom(lambda: pm.Gamma("effect", alpha=2, beta=4))  # doctest: +SKIP
    """

    def __init__(self, code: Callable[[], Any]) -> None:
        import pymc as pm
        from pytensor.tensor import TensorVariable

        if not callable(code):
            raise ValueError('Custom takes a function, as in Custom(lambda: pm.Normal("effect", 0.3, 0.1))')
        # Run once and now, so that a lambda made in a loop keeps the numbers of its own turn.
        with pm.Model(model=None) as self._probe:
            self._effect = code()
        model, effect = self._probe, self._effect
        if not isinstance(effect, TensorVariable) or effect.ndim or not model.free_RVs:
            raise ValueError(
                "a Custom hypothesis must create named PyMC variables and return the effect as a scalar, "
                f"not {effect!r}; for a fixed value use Point"
            )
        if model.observed_RVs:
            raise ValueError("a Custom hypothesis is a prior and takes no observed data: the study has those")
        if model.discrete_value_vars:
            raise ValueError(
                "a Custom hypothesis needs continuous variables; write point masses as a Mixture"
            )
        for variable in model.free_RVs:
            if isinstance(variable.owner.op, (pm.Flat, pm.HalfFlat)):
                raise ValueError(
                    f"{variable.name!r} has an improper prior, which makes the Bayes factor arbitrary: "
                    "give it a proper one"
                )

    def __str__(self) -> str:
        import pymc as pm

        named = [*self._probe.free_RVs, *self._probe.potentials]
        texts = [
            pm.printing.str_for_dist(each) if each in self._probe.free_RVs else each.name for each in named
        ]
        return texts[0].partition(" ~ ")[2] if self._is_one_variable else f"Custom({'; '.join(texts)})"

    @property
    def _is_one_variable(self) -> bool:
        return bool(self._probe.free_RVs == [self._effect] and not self._probe.potentials)

    @cached_property
    def _draws(self) -> Array:
        import pymc as pm
        from pymc.distributions.shape_utils import change_dist_size

        if self._is_one_variable:
            many = change_dist_size(self._effect, _PRIOR_DRAWS)
            return np.sort(pm.draw(many, random_seed=0, mode="FAST_COMPILE"))
        return np.sort(pm.draw(self._effect, _PRIOR_DRAWS, random_seed=0, mode="FAST_COMPILE"))

    @cached_property
    def _density(self) -> _Distribution:
        return _Distribution(self._probe, self._effect, self._draws, str(self))

    def pieces(self, space: Space) -> WeightedPieces:
        if self._is_one_variable:
            return self._density.pieces(space)
        parameter = space.parameter
        if (
            parameter.lower > -math.inf
            and not parameter.lower <= self._draws[0] <= self._draws[-1] <= parameter.upper
        ):
            raise ValueError(
                f"{self} reaches outside [{show(parameter.lower)}, {show(parameter.upper)}], where "
                f"{parameter.symbol} lies; keep it inside, for instance with pm.Truncated or a sigmoid"
            )
        return [(0.0, Program(self._probe, self._effect))]

    def describe(self, space: Space) -> str:
        return (
            self._density.describe(space) if self._is_one_variable else f"{space.parameter.symbol} ~ {self}"
        )


class _Distribution(DensityHypothesis):
    """The density of a single PyMC variable."""

    def __init__(self, model: Any, variable: Any, draws: Array, text: str) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        self._variable, self._draws, self._text = variable, draws, text
        values = pt.vector()
        self._log_pdf = pm.compile([values], pm.logp(variable, values), mode="FAST_COMPILE")
        transform = model.rvs_to_transforms[variable]
        if transform is not None:
            ends = transform.backward(pt.as_tensor([-np.inf, np.inf]), *variable.owner.inputs)
            with np.errstate(all="ignore"):
                lower, upper = sorted(ends.eval(mode="FAST_COMPILE").tolist())
            if lower < upper:
                self.support = lower, upper
        self._require_unit_mass()

    def __str__(self) -> str:
        return self._text

    def _require_unit_mass(self) -> None:
        """Catches a transform that hides part of the prior, a point mass, and a spike that the rule misses."""
        log_mass, _ = Slab(self, EFFECT_SIZE).integral()
        if abs(log_mass) > 1e-4:
            raise ValueError(
                f"the density of {self} integrates to {math.exp(log_mass):.6g} over its support, not to 1; "
                "use pm.Truncated to restrict a prior, and Mixture for point masses"
            )

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        values = np.asarray(parameter.value(coordinate), dtype=float)
        return self._log_pdf(values.ravel()).reshape(values.shape) + parameter.log_slope(coordinate)

    def symbolic(self, branch: Branch, coordinate: Any, parameter: Parameter) -> Any:
        import pymc as pm

        value, log_slope = parameter.symbolic(coordinate)
        return pm.logp(self._variable, value) + log_slope

    def bumps(self, parameter: Parameter) -> Bumps:
        # Several quantiles, so that each mode of a mixture has edges near it.
        bands = [np.array_split(self._draws, 5)[index] for index in (2, 0, 1, 3, 4)]
        spans = [(band[len(band) // 2], band[-len(band) // 4] - band[len(band) // 4]) for band in bands]
        return [parameter.bump(float(centre), float(width) * 2) for centre, width in spans] + [
            *parameter.bumps
        ]
