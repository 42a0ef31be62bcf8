"""What all studies of one effect share. A family adds its likelihood, in two independent forms."""

from __future__ import annotations

import math
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jeffreys.arrays import Array, Number, broadcast, plain
from jeffreys.core.group_order import Groups, is_opposite
from jeffreys.core.study import Pieces, Study
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis, Point, Space, WeightedPieces
from jeffreys.hypotheses.large_sample import NoLimit, limit_in
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, Likelihood, Piece, PointPrior
from jeffreys.numerics.adaptive import ROUNDING, Integral
from jeffreys.numerics.distributions import Component, PointMass

if TYPE_CHECKING:
    import pymc as pm

_POINT_NULL = PointNull()
_GOLDEN = (math.sqrt(5) - 1) / 2


class EffectStudy(Study[Piece], Likelihood):
    """A study that tests one parameter."""

    parameter: Parameter
    default: EffectHypothesis
    test_value: float = 0.0
    #: The number of observations (or pairs) in all groups.
    n: Number
    #: The labels of the first and second group, if the effect is their difference.
    groups: Groups = None
    #: The effect whose marginal likelihood is the baseline, if there is a fixed one.
    baseline_at: float | None = None
    #: Bounds the error of `log_ratio` and of `shortcut`, beyond rounding.
    kernel_error = 3e-10
    # The models are small, standardised and of one mode, so this still gives errors near 1e-4.
    bridge_options = MappingProxyType({"chains": 4, "draws": 1000, "max_evaluations": 2**14})

    @property
    def space(self) -> Space:
        return Space(self.parameter, self.test_value, self.n, self.default, self.groups)

    @property
    def estimate(self) -> Number:
        """The usual point estimate of the effect."""
        return self.best_point().value

    def observations(self) -> Array | str:
        """The raw observed values; for a study given as summaries, a text that only it has."""
        return repr((type(self).__name__, [getattr(self, name) for name in self.batched]))

    def default_alternative(self) -> Hypothesis:
        return self.default

    def default_null(self, alternative: Hypothesis | None = None) -> Hypothesis:
        return _POINT_NULL

    def bind(self, hypothesis: Hypothesis) -> WeightedPieces:
        return self._checked(hypothesis).pieces(self.space)

    def describe(self, hypothesis: Hypothesis) -> str:
        return self._checked(hypothesis).describe(self.space)

    def _checked(self, hypothesis: object) -> EffectHypothesis:
        if not isinstance(hypothesis, EffectHypothesis):
            raise ValueError(
                f"a {type(self).__name__} needs a hypothesis about its {self.parameter.name} "
                f"{self.parameter.symbol}, such as {self.default} or PointNull(), not {hypothesis!r}"
            )
        return hypothesis

    def shortcut(self, piece: DensityPrior) -> Number | None:
        """`integrate` for a piece that has seen no data, by a quicker way. NaN where that does not hold."""
        return None

    def log_ratio_at(self, value: Number) -> Number:
        """`log_ratio` on the effect's own scale."""
        if type(value) is float and value == self.baseline_at:
            return np.zeros(self.shape) if self.shape else 0.0
        return plain(self.log_ratio(self.parameter.coordinate(value)))

    def integrate(self, piece: Piece) -> Integral | None:
        if type(piece) is PointPrior:
            value = self.log_ratio_at(piece.value)
        elif type(piece) is not DensityPrior:
            return None
        elif piece.earlier or (value := self.shortcut(piece)) is None:
            return self._with_kernel_error(piece, piece.integral(self))
        elif type(value) is not float and (missing := np.isnan(value)).any():

            def rest(array: Array) -> Array:
                return np.broadcast_to(array, missing.shape)[missing]

            error = np.zeros(value.shape)
            value[missing], error[missing] = piece.map(rest).integral(self.map(rest))
            return value, error + self._rounding(value)
        return value, self._rounding(value)

    def integrate_all(self, pieces: list[Piece]) -> list[Integral | None]:
        cuts = (
            []
            if self.shape
            else [each for each in pieces if type(each) is DensityPrior and not each.is_whole]
        )
        siblings = [each for each in cuts if each.is_sibling(cuts[0])]
        if len(siblings) < 2:
            return [self.integrate(piece) for piece in pieces]
        found = zip(siblings, DensityPrior.integrals(siblings, (self,)), strict=True)
        together = {piece: self._with_kernel_error(piece, integral) for piece, integral in found}
        return [together.get(piece) or self.integrate(piece) for piece in pieces]  # type: ignore[arg-type]

    def _with_kernel_error(self, piece: DensityPrior, integral: Integral) -> Integral:
        return integral[0], integral[1] + self.kernel_error + ROUNDING * abs(piece.log_mass)

    def _rounding(self, value: Number) -> Number:
        """The error of a closed form. An impossible outcome's −∞ is exact."""
        if type(value) is float:
            return self.kernel_error + ROUNDING * abs(value) if value > -math.inf else 0.0
        return np.where(value > -np.inf, self.kernel_error + ROUNDING * np.abs(value), 0)

    def build(self, pieces: Pieces[Piece]) -> pm.Model:
        from jeffreys.hypotheses.graphs import build_model

        return build_model(self, self.parameter, pieces, self.observations())

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        if type(piece) is PointPrior:
            effect: Component = PointMass(piece.value)
        elif type(piece) is DensityPrior:
            effect = piece.distribution(self)
        else:
            return None
        return effect if parameter == self.tested else self.nuisance_posterior(effect, parameter)

    def nuisance_posterior(self, effect: Component, parameter: str) -> Component | None:
        """The posterior of another parameter, given the effect's. None leaves it to the model's draws."""
        return None

    def limit(self, alternative: Hypothesis, null: Hypothesis) -> tuple[str, float] | None:
        estimate = self.estimate
        try:
            limit = limit_in(self.space, estimate, self._checked(alternative), self._checked(null))
        except NoLimit:
            return None
        return (f"{self.parameter.symbol} = {estimate:.3g}", limit) if math.isfinite(limit) else None

    def best_point(self) -> Point:
        """Golden-section search, as the likelihoods have one peak."""
        centre, width = self.mode_and_scale()
        low, high = centre - 40 * width, centre + 40 * width
        with np.errstate(over="ignore"):
            for _ in range(45):
                step = _GOLDEN * (high - low)
                rises = self.log_ratio(high - step) < self.log_ratio(low + step)
                low, high = np.where(rises, high - step, low), np.where(rises, high, low + step)
        return Point(self.parameter.value((low + high) / 2))

    def require_same_effect(self, other: object, verb: str) -> None:
        if not isinstance(other, EffectStudy) or other.parameter != self.parameter:
            raise ValueError(
                f"{verb} needs studies of one kind of effect, but a {type(self).__name__} tests the "
                f"{self.parameter.name} and a {type(other).__name__} does not"
            )
        if other.test_value != self.test_value:
            raise ValueError(
                f"{verb} needs one test value, but the studies have {self.test_value:g} and {other.test_value:g}"
            )
        broadcast(self.shape, other.shape)

    def in_order(self, groups: Groups) -> Self:
        """This study, mirrored if it takes these groups the other way round."""
        return self.mirrored() if is_opposite(self.groups, groups) else self

    def extended(self, *data: Any, **named: Any) -> Study[Any]:
        return self.pooled(type(self)(*data, **named))
