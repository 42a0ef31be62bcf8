"""Studies of one effect, for which a family need only state its likelihood in PyMC."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, final

import numpy as np

from jeffreys.arrays import Array, Number, broadcast, magnitude, plain, require
from jeffreys.core.curves import Curve, curve_integral, curve_peak, curve_posterior
from jeffreys.core.group_order import Groups, is_opposite
from jeffreys.core.study import CHECKED_BUDGET, Pieces, Steps, Study, given_study
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis, Point, Space, WeightedPieces
from jeffreys.hypotheses.large_sample import NoLimit, limit_in
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, Likelihood, ModesAndScales, Piece, PointPrior
from jeffreys.numerics.adaptive import ROUNDING, Integral
from jeffreys.numerics.distributions import Component, PointMass, with_lost_moments
from jeffreys.numerics.maxima import golden_section, scanned_peak

if TYPE_CHECKING:
    import pymc as pm

_POINT_NULL = PointNull()


class EffectStudy(Study[Piece], Likelihood):
    """The base of every family that tests one parameter.

    A subclass sets `parameter` and writes `observe`, and then has every hypothesis, verb and plot by the
    bridge. `log_likelihood` adds quadrature. `sequential`, `predict` and pooled replications take and join
    the rows of `data`, so `observe` and `log_likelihood` should read the observations from there alone.

    Parameters
    ----------
    *data : array_like
        Columns of numbers, with a row for each observation in the order collected. Incomplete rows are
        dropped and counted.

    Attributes
    ----------
    parameter : Parameter
        What is tested: its range, test value and default prior.
    data : tuple of arrays
        The complete rows of each column.
    n : float
        The number of observations.

    Examples
    --------
    >>> import jeffreys as jf
    >>> import pymc as pm
    >>> class Waits(jf.EffectStudy):
    ...     parameter = jf.Parameter("λ", "rate", lower=0, test_value=1, default=jf.Cauchy(0, 1))
    ...
    ...     def observe(self, rate):
    ...         pm.Exponential("waits", rate, observed=self.data[0])
    >>> result = jf.bayes_factor(Waits([0.2, 0.5, 0.1, 0.3, 0.4]), random_seed=1)
    >>> print(f"{result.bf10:.1f}, by {result.method}")
    2.7, by bridge
    """

    parameter: Parameter
    data: tuple[Array, ...] = ()
    n: Number = 1.0
    #: The labels of the first and second group, if the effect is their difference.
    groups: Groups = None
    shares = "effect"
    # Bounds the error of `log_ratio` and of `closed_form`, beyond rounding.
    _kernel_error = 3e-10
    # False where only a statistic has a likelihood, so that a ratio of evidence is no density of further rows.
    _predicts = True
    _worst_error = 0.05

    def __init__(self, *data: Any) -> None:
        from jeffreys.data.samples import read_rows

        self.data, self.dropped = read_rows(*data)
        self.n = float(len(self.data[0])) if data else 1.0
        require(self.n > 0, "the data have no complete row")

    def __init_subclass__(cls) -> None:
        own = cls.log_likelihood, cls.log_ratio
        cls.is_integrated = own != (EffectStudy.log_likelihood, EffectStudy.log_ratio)

    @abstractmethod
    def observe(self, effect: Any) -> None:
        """Add the nuisance parameters and the observed variables to the current PyMC model."""

    def log_likelihood(self, effect: float) -> float:
        """The log density of the data at one effect, with any nuisance parameters integrated out.

        It must have one peak.
        """
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{type(self).__name__}: n = {np.max(self.n):g}"

    def log_ratio(self, coordinate: Number) -> Number:
        """`log_likelihood` less `baseline`, at an array of the parameter's coordinates."""
        with np.errstate(all="ignore"):
            values = np.vectorize(self.log_likelihood, otypes=[float])(self.parameter.value(coordinate))
        return np.where(np.isnan(values), -np.inf, values - self.baseline)

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._searched_mode_and_scale

    @cached_property
    def _searched_mode_and_scale(self) -> tuple[float, float]:
        return scanned_peak(self.log_ratio, 30.0 if self.parameter.ends else 1e15)

    def closed_form(self, piece: PointPrior | DensityPrior) -> Number | None:
        """`integrate` by a quicker way, for a piece that has seen no data. NaN where that does not hold."""
        return None

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        if parameter != "effect":
            return None
        if type(piece) is PointPrior:
            return PointMass(float(piece.value))
        if type(piece) is not DensityPrior or not self._integrates(piece):
            return curve_posterior(piece, self)
        found = piece.distribution(self)
        return with_lost_moments(found) if self.levels_off else found

    def steps(self, sizes: Array | None) -> Steps:
        if not self.data:
            raise self._lacks(
                "sequential analysis",
                "it needs the observations in the order collected; or follow the Joint of a study of each batch",
            )
        wanted = self._step_sizes(sizes, int(self.n))
        return ((n, partial(self._with, [column[:n] for column in self.data])) for n in wanted)

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        if not self.data:
            raise self._lacks("pooled form", 'make one study of all the data, or use share="effect"')
        other = given_study(data) or type(self)(*data, **named)
        if type(other) is not type(self) or not other.data:
            raise self._lacks(
                "pooled form", 'that needs two studies of one family, with their rows; use share="effect"'
            )
        return self._with([np.concatenate(pair) for pair in zip(self.data, other.data, strict=True)])

    def extended(self, *data: Any, **named: Any) -> Study[Any]:
        if not self._predicts:
            raise self._lacks(
                "predictions", "its likelihood is that of a statistic, and not of the observations"
            )
        return self.pooled(*data, **named)

    def _with(self, data: list[Array]) -> Self:
        study = copy(self)
        for name in vars(self):  # What was worked out from the old rows must go.
            if isinstance(getattr(type(self), name, None), cached_property) and name != "test_value":
                delattr(study, name)
        study.raw = None
        study._set_data(*data)
        return study

    def _set_data(self, *data: Array) -> None:
        """Every new set of rows comes through here, so a family may extend it to check and reduce them."""
        self.data, self.n = data, float(len(data[0]))

    # The rest is the same for every family.

    #: For a study with no `log_likelihood`, estimated likelihoods whose product stands in for it.
    curves: Sequence[Curve] = ()

    @cached_property
    def test_value(self) -> float:
        return self.parameter.test_value

    @property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        return {"effect": self.parameter}

    @property
    def defaults(self) -> tuple[Hypothesis | None, Hypothesis]:  # type: ignore[override]
        return self.parameter.default, _POINT_NULL

    @property
    def space(self) -> Space:
        return Space(self.parameter, self.test_value, self.n, self.parameter.default, self.groups)

    @property
    def estimate(self) -> Number:
        """The usual point estimate of the effect."""
        return plain(self.parameter.value(self.mode_and_scale()[0]))

    def bind(self, hypothesis: Hypothesis) -> WeightedPieces:
        return self._checked(hypothesis).pieces(self.space)

    def describe(self, hypothesis: Hypothesis) -> str:
        return (
            hypothesis.describe(self.space) if isinstance(hypothesis, EffectHypothesis) else str(hypothesis)
        )

    def in_words(self, hypothesis: Hypothesis) -> str:
        return f"the {self.parameter.words} {self._checked(hypothesis).in_words(self.space)}"

    def estimands(self, alternative: Hypothesis, null: Hypothesis) -> dict[str, str]:
        return {self.parameter.symbol: "effect"}

    def _checked(self, hypothesis: object) -> EffectHypothesis:
        if not isinstance(hypothesis, EffectHypothesis):
            raise ValueError(
                f"a {type(self).__name__} needs a hypothesis about its {self.parameter.name} "
                f"{self.parameter.symbol}, such as {self.parameter.default or 'Normal(0, 1)'} or PointNull(), "
                f"not {hypothesis!r}"
            )
        return hypothesis

    def build(self, pieces: Pieces[Piece]) -> pm.Model:
        from jeffreys.modelling.effect_model import effect_model

        return effect_model(self, pieces)

    def fit_options(self, model: pm.Model, *, is_checked: bool) -> dict[str, Any]:
        """A family's flat priors and Potentials are the same under every hypothesis, and so cancel."""
        from jeffreys.modelling.variables import shared_improper_terms

        # A curve comes from draws too, and might have missed the same mode.
        budget = CHECKED_BUDGET if is_checked and self.is_integrated else {"search": True}
        return {"allow_improper": shared_improper_terms(model), **budget}

    def _integrates(self, piece: DensityPrior) -> bool:
        return self.is_integrated and (not piece.earlier or all(each.is_integrated for each in piece.earlier))

    @final
    def integrate(self, piece: Piece) -> Integral | None:
        found = self._integrate(piece) if self.is_integrated else curve_integral(piece, self)
        if found is None or not self.is_approximate:
            return found
        error = self._mean_error(piece)
        require(
            error < self._worst_error + 1e-4 * magnitude(found[0]),
            "the likelihood could not be integrated where this prior lies, far from the data",
        )
        return found[0], found[1] + error

    def log_ratio_error(self, coordinate: Number) -> Number:
        return 0.0

    def _mean_error(self, piece: Any) -> Number:
        """That of `log_ratio`, over the posterior."""
        if type(piece) is PointPrior:
            return self.log_ratio_error(self.parameter.coordinate(piece.value))
        errors = np.empty(shape := broadcast(self.shape, piece.shape))
        for index in np.ndindex(shape):
            single = self.at(index, shape)
            points, weights = piece.at(index, shape).distribution(single).nodes
            errors[index] = np.logaddexp.reduce(np.log(weights) + single.log_ratio_error(points))
        return plain(np.maximum(errors, 0))

    def _integrate(self, piece: Piece) -> Integral | None:
        if type(piece) is PointPrior:
            if (value := self.closed_form(piece)) is None:
                at = self.parameter.coordinate(piece.value)
                while self.is_lazy and self.cover(float(np.min(at)), float(np.max(at))):
                    pass
                value = plain(self.log_ratio(at))
        elif type(piece) is not DensityPrior or not self._integrates(piece):
            return None
        elif piece.earlier or (value := self.closed_form(piece)) is None:
            value, error = piece.integral(self)
            return value, error + self._kernel_error + ROUNDING * magnitude(piece.log_mass)
        elif isinstance(value, np.ndarray) and (missing := np.isnan(value)).any():

            def rest(array: Array) -> Array:
                return np.broadcast_to(array, missing.shape)[missing]

            error = np.zeros(value.shape)
            value[missing], error[missing] = piece.map(rest).integral(self.map(rest))
            return value, error + self._rounding(value)
        return value, self._rounding(value)

    @final
    def integrate_all(self, pieces: Sequence[Piece]) -> list[Integral | None]:
        """An interval and the two sides of it are cuts of one density, which one pass integrates."""
        if len(pieces) < 3 or self.is_approximate:
            return [self.integrate(piece) for piece in pieces]
        cuts = [each for each in pieces if type(each) is DensityPrior and not (each.shape or each.earlier)]
        is_alike = len(cuts) == len(pieces) and all(each.density is cuts[0].density for each in cuts)
        if not is_alike or self.shape or not self.is_integrated:
            return super().integrate_all(pieces)
        found = zip(cuts, DensityPrior.integrals(cuts, self), strict=True)
        return [(value, error + self._rounding(each.log_mass)) for each, (value, error) in found]

    def _rounding(self, value: Number) -> Number:
        """The error of a closed form. An impossible outcome's −∞ is exact."""
        if type(value) is float:
            return self._kernel_error + ROUNDING * abs(value) if value > -math.inf else 0.0
        return np.where(value > -np.inf, self._kernel_error + ROUNDING * np.abs(value), 0)

    @final
    def limit(self, alternative: Hypothesis, null: Hypothesis) -> tuple[str, float] | None:
        if not self.is_integrated:
            return None
        mode, scale = self.mode_and_scale()
        if np.argmax(self.log_ratio(mode + scale * np.array([-3.0, 0.0, 3.0]))) != 1:
            return None  # The estimate is on an end of the range.
        try:
            limit = limit_in(self.space, self.estimate, self._checked(alternative), self._checked(null))
        except NoLimit:
            return None
        return (
            (f"{self.parameter.symbol} = {self.estimate:.3g}", float(limit)) if math.isfinite(limit) else None
        )

    @final
    def best_point(self) -> Point | None:
        """Golden-section search, around the highest peak."""
        if not self.is_integrated:
            return curve_peak(self)
        centre, width = self.mode_and_scale()
        low, high = centre - 40 * width, centre + 40 * width
        if not self.shape and len(peaks := self.modes_and_scales()) > 1:
            grid = np.unique([at + scale * np.linspace(-6, 6, 49) for at, scale in peaks])
            low, high = grid.take(np.argmax(self.log_ratio(grid)) + np.array([-1, 1]), mode="clip")
        value = self.parameter.value(golden_section(self.log_ratio, low, high))
        # The search can only near a closed end.
        return Point(np.round(value, 15) if self.parameter.closed else value)

    @final
    def require_same_effect(self, other: object, verb: str, advice: str = "") -> None:
        if isinstance(other, EffectStudy) and other.parameter.name == self.parameter.name:
            advice = ": it must have the same name and range in each"
        if not isinstance(other, EffectStudy) or other.parameter != self.parameter:
            raise ValueError(
                f"{verb} needs studies of one kind of effect, but a {type(self).__name__} tests the "
                f"{self.parameter.name} {self.parameter.symbol} and a {type(other).__name__} does not{advice}"
            )
        if other.test_value != self.test_value:
            raise ValueError(
                f"{verb} needs one test value, but the studies have {self.test_value:g} and {other.test_value:g}"
            )
        broadcast(self.shape, other.shape)

    @final
    def in_order(self, groups: Groups) -> EffectStudy:
        """This study, mirrored if it takes these groups the other way round."""
        return self.mirrored() if is_opposite(self.groups, groups) else self

    @final
    def mirrored(self) -> EffectStudy:
        return _Mirrored(self)


class _Mirrored(EffectStudy):
    """A study of a difference, with its groups the other way round."""

    batched = ("study", "n", "baseline")

    def __init__(self, study: EffectStudy) -> None:
        self.study, self.parameter, self.n, self.shape = study, study.parameter, study.n, study.shape
        self.groups, self.dropped, self.labels = (
            study.groups and study.groups[::-1],
            study.dropped,
            study.labels,
        )
        for name in ("baseline", "is_integrated", "is_lazy", "is_approximate", "levels_off", "_kernel_error"):
            setattr(self, name, getattr(study, name))

    def cover(self, lower: float, upper: float) -> bool:
        return self.study.cover(-upper, -lower)

    def log_ratio_error(self, coordinate: Number) -> Number:
        return self.study.log_ratio_error(-coordinate)

    def variants(self) -> Sequence[tuple[float, Study[Piece]]]:
        own: Any = self.study.variants()
        return [(weight, each.mirrored()) for weight, each in own] if own[1:] else super().variants()

    def modes_and_scales(self) -> ModesAndScales:
        return [(-mode, scale) for mode, scale in self.study.modes_and_scales()]

    def __str__(self) -> str:
        return f"{self.study}, with its sign reversed"

    def observe(self, effect: Any) -> None:
        self.study.observe(-effect)

    def log_ratio(self, coordinate: Number) -> Number:
        return self.study.log_ratio(-coordinate)

    def mode_and_scale(self) -> tuple[Number, Number]:
        mode, scale = self.study.mode_and_scale()
        return -mode, scale
