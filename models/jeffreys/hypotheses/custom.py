"""A hypothesis written as PyMC code."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number, magnitude
from jeffreys.hypotheses.beta_priors import PROPORTION, Beta
from jeffreys.hypotheses.effects import DensityHypothesis, EffectHypothesis, Space, WeightedPieces, show
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pickling import HoldsGraphs
from jeffreys.hypotheses.pieces import DensityPrior, ModesAndScales, SampledPrior
from jeffreys.hypotheses.priors import EFFECT_SIZE
from jeffreys.numerics.adaptive import NotConverged

_PRIOR_DRAWS = 4000
# The graphs here are tiny and run on whole arrays, so compiling them would cost more than it saves.
_MODE = "FAST_COMPILE"
# A compiled PyTensor function keeps its working values in itself.
_ONE_CALL_AT_A_TIME = threading.Lock()


class Custom(HoldsGraphs, EffectHypothesis):
    """A prior on the effect, given as any PyMC code that returns it.

    One continuous distribution gets both routes, and can be cut like any other prior. Code with
    hyperpriors, or that computes the effect from other variables, is weighed by bridge sampling alone.

    Parameters
    ----------
    code : callable
        Takes no arguments, is run once inside a model, and returns the effect.
    name : str, optional
        How the prior prints. By default, its distributions.

    Examples
    --------
    >>> import jeffreys as jf
    >>> import pymc as pm
    >>> jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4))
    Gamma(2, 4)
    """

    def __init__(self, code: Callable[[], Any], *, name: str | None = None) -> None:
        import pymc as pm

        if not callable(code):
            raise ValueError('Custom takes a function, as in Custom(lambda: pm.Normal("effect", 0.3, 0.1))')
        # Run once and now, so that a lambda made in a loop keeps the numbers of its own turn.
        with pm.Model(model=None) as self._model:
            self._effect = code()
        _require_prior(self._model, self._effect)
        self._is_one_variable = self._model.free_RVs == [self._effect]
        listed = "; ".join(f"{each.name} ~ {_call(each)}" for each in self._model.free_RVs)
        self._text = name or (_call(self._effect) if self._is_one_variable else f"Custom({listed})")

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _draws(self) -> Array:
        import pymc as pm
        from pymc.distributions.shape_utils import change_dist_size

        one = self._is_one_variable
        drawn = change_dist_size(self._effect, _PRIOR_DRAWS) if one else self._effect
        draws: Array = pm.draw(drawn, 1 if one else _PRIOR_DRAWS, random_seed=0, mode=_MODE)
        return np.sort(draws)

    @cached_property
    def _density(self) -> DensityHypothesis | None:
        if not self._is_one_variable:
            return None
        try:
            return _Distribution(self._model, self._effect, self._draws, self._text)
        except NotConverged:  # A pole that floating point cannot resolve is left to the sampler.
            return None

    def _density_on(self, parameter: Parameter) -> DensityHypothesis | None:
        node = self._effect.owner
        if self._is_one_variable and parameter == PROPORTION and node.op.name == "beta":
            # Our own form keeps the mass that a U-shaped prior has within rounding of 1.
            return Beta(*(each.eval(mode=_MODE) for each in node.op.dist_params(node)))
        return self._density

    def pieces(self, space: Space) -> WeightedPieces:
        parameter = space.parameter
        if density := self._density_on(parameter):
            return density.pieces(space)
        if parameter.ends and (self._draws[0] < parameter.lower or self._draws[-1] > parameter.upper):
            raise ValueError(
                f"{self} reaches outside [{show(parameter.lower)}, {show(parameter.upper)}], where "
                f"{parameter.symbol} lies; keep it inside, for instance with pm.Truncated or a sigmoid"
            )
        return [(0.0, SampledPrior(self._model, self._effect))]

    def describe(self, space: Space) -> str:
        density = self._density_on(space.parameter)
        return density.describe(space) if density else f"{space.parameter.symbol} ~ {self}"


def _require_prior(model: Any, effect: Any) -> None:
    import pymc as pm
    from pytensor.tensor import TensorVariable

    if not isinstance(effect, TensorVariable) or effect.ndim or not model.free_RVs:
        raise ValueError(
            "a Custom hypothesis must create named PyMC variables and return the effect as a scalar, "
            f"not {effect!r}; for a fixed value use Point"
        )
    if "effect" in model.named_vars and model["effect"] is not effect:
        raise ValueError(
            'a Custom hypothesis may give the name "effect" only to the variable that it returns'
        )
    if model.observed_RVs:
        raise ValueError("a Custom hypothesis is a prior and takes no observed data: the study has those")
    if model.discrete_value_vars:
        raise ValueError("a Custom hypothesis needs continuous variables; write alternatives as a Mixture")
    flat = [each for each in model.free_RVs if isinstance(each.owner.op, (pm.Flat, pm.HalfFlat))]
    if unnormalised := flat + model.potentials:
        raise ValueError(
            f"{unnormalised[0].name!r} makes the prior improper or unnormalised, and so the Bayes factor "
            "arbitrary: use proper distributions alone"
        )


def _call(variable: Any) -> str:
    """A distribution with its arguments in PyMC's order, such as "Gamma(2, 4)"."""
    from pymc.pytensorf import rvs_in_graph

    node = variable.owner
    family = getattr(node.op, "_print_name", (type(node.op).__name__,))[0]
    arguments = [each for each in node.inputs if hasattr(each, "ndim") and each.type.shape != (0,)]
    if rate := {"Gamma": 2, "Exponential": 1}.get(family.removeprefix("Truncated")):
        # These are given by their rate, and stored by their scale.
        arguments[rate - 1] = 1 / arguments[rate - 1]

    def text(argument: Any) -> str:
        if rvs_in_graph([argument]):
            return argument.name or (_call(argument) if hasattr(argument.owner.op, "dist_params") else "…")
        values = np.ravel(argument.eval(mode=_MODE)).tolist()
        return (
            show(values[0])
            if len(values) == 1
            else f"[{', '.join(map(show, values))}]"
            if len(values) < 6
            else "…"
        )

    return f"{family}({', '.join(map(text, arguments))})"


class _Distribution(HoldsGraphs, DensityHypothesis):
    """The density of a single PyMC variable."""

    def __init__(self, model: Any, variable: Any, draws: Array, text: str) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        self._variable, self._text = variable, text
        values = pt.vector()
        self._log_pdf = pm.compile([values], pm.logp(variable, values), mode=_MODE)
        # Several quantiles, the median first, so that each mode of a mixture has edges near it.
        quartiles = np.quantile(np.split(draws, 5), [0.25, 0.5, 0.75], axis=1).T[[2, 0, 1, 3, 4]].tolist()
        self._modes_and_scales = [(centre, 2 * (high - low)) for low, centre, high in quartiles]
        self._modes_and_scales.append(
            (self._modes_and_scales[0][0], float(np.ptp(draws)))
        )  # For heavy tails.
        transform = model.rvs_to_transforms[variable]
        if transform is not None:
            ends = transform.backward(pt.as_tensor([-np.inf, np.inf]), *variable.owner.inputs)
            with np.errstate(all="ignore"):
                lower, upper = sorted(ends.eval(mode=_MODE).tolist())
            if lower < upper:
                self.support = lower, upper
        # This catches a transform that hides part of the prior, a point mass, and a spike that the rule misses.
        log_mass, _ = DensityPrior(self, EFFECT_SIZE).integral()
        if magnitude(log_mass) > 1e-4:
            raise ValueError(
                f"the density of {self} integrates to {math.exp(log_mass):.6g} over its support, not to 1; "
                "use pm.Truncated to restrict a prior, and jf.Mixture for point masses and narrow spikes"
            )

    def __str__(self) -> str:
        return self._text

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        values = np.asarray(parameter.value(coordinate), dtype=float)
        with _ONE_CALL_AT_A_TIME:
            log_pdf = self._log_pdf(values.ravel())
        return np.asarray(log_pdf.reshape(values.shape) + parameter.log_slope(coordinate))

    def distribution(self) -> Any:
        node = self._variable.owner
        return node.clone().outputs[self._variable.index]

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        return parameter.modes_and_scales(*self._modes_and_scales)
