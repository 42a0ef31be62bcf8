"""Hypotheses about one effect, and the ways to cut and mix them."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Number, as_number, finite, log_sum, one, require
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import Density, DensityPrior, Piece, PointPrior

type WeightedPieces = list[tuple[Number, Piece]]


class Space(NamedTuple):
    """What a study tells a hypothesis: the parameter, its test value, the sample size and the default prior."""

    parameter: Parameter
    test_value: Number
    n: Number
    default: Hypothesis | None
    #: If the effect is a difference between labelled groups, the first and the second.
    groups: Sequence[object] | None = None


def show(number: Number, digits: int | None = None) -> str:
    """A number as priors print it: as typed if that is short, and else to four digits."""
    if not np.size(number):
        return "none"
    if np.ndim(number):
        return f"{show(np.min(number), digits)} to {show(np.max(number), digits)}"
    digits = digits or (7 if float(f"{number:.7g}") == number else 4)
    rounded = float(f"{number:.{digits}g}")
    return f"{rounded:.{max(digits, 6) if abs(rounded) < 1e6 else digits}g}".replace("inf", "∞")


def worded(prior: Hypothesis) -> str:
    numbers = {name: show(value, 3) for name, value in vars(prior).items() if f"{{{name}}}" in prior.words}
    return prior.words.format(**numbers) or f"the prior {prior}"


class EffectHypothesis(Hypothesis):
    """A prior on one effect: a weighted sum of point masses and densities on intervals."""

    #: The only parameter that this prior makes sense for, if there is just one.
    only_for: Parameter | None = None

    @abstractmethod
    def pieces(self, space: Space) -> WeightedPieces:
        """(log weight, piece) pairs within the parameter's range, with weights that sum to 1."""

    def describe(self, space: Space) -> str:
        """The prior as it stands in this space."""
        return str(self)

    def in_words(self, space: Space) -> str:
        """What the hypothesis says of the effect, as in "was fixed at 0"."""
        return f"had the prior {self.describe(space).removeprefix(f'{space.parameter.symbol} ~ ')}"

    def between(self, lower: float, upper: float) -> EffectHypothesis:
        """This prior cut to the interval [lower, upper] and renormalised."""
        return Cut(self, *checked_interval(lower, upper), outside=False)

    def outside(self, lower: float, upper: float) -> EffectHypothesis:
        """This prior with the interval [lower, upper] removed, and renormalised."""
        return Cut(self, *checked_interval(lower, upper), outside=True)

    def greater(self) -> EffectHypothesis:
        """This prior cut to effects above the study's test value."""
        return Cut(self, -math.inf, None, outside=True)

    def less(self) -> EffectHypothesis:
        """This prior cut to effects below the study's test value."""
        return Cut(self, None, math.inf, outside=True)


def checked_interval(lower: float, upper: float) -> tuple[float, float]:
    lower, upper = one(as_number(lower, "lower"), "lower"), one(as_number(upper, "upper"), "upper")
    if not lower < upper:
        raise ValueError(f"the interval from {lower:g} to {upper:g} is empty: lower must be below upper")
    return lower, upper


def effect_hypothesis(candidate: object, role: str) -> EffectHypothesis:
    if not isinstance(candidate, EffectHypothesis):
        raise ValueError(
            f"{role} needs a hypothesis about one effect, such as Cauchy() or PointNull(), not {candidate!r}"
        )
    return candidate


class Point(EffectHypothesis):
    """The effect is exactly `value`.

    Parameters
    ----------
    value : float or array
        In the effect's own units.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Binomial(10, 10)
    >>> print(f"{jf.bayes_factor(study, jf.Point(1)).bf10:.2f}")
    1024.00
    """

    def __init__(self, value: Number) -> None:
        self.value = finite(value, "value")

    def __str__(self) -> str:
        return f"Point({show(self.value)})"

    def describe(self, space: Space) -> str:
        return f"{space.parameter.symbol} = {show(self.value)}"

    def in_words(self, space: Space) -> str:
        return f"was fixed at {show(self.value)}"

    def pieces(self, space: Space) -> WeightedPieces:
        parameter = space.parameter
        kept = PointPrior(self.value).cut(parameter.lower, parameter.upper, closed=parameter.closed)
        if kept is None or np.any(kept[0]):
            raise ValueError(
                f"{self} is not a possible {parameter.name}: "
                f"{parameter.symbol} lies between {show(parameter.lower)} and {show(parameter.upper)}"
            )
        return [kept]

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        return Point(self.value if loc is None else loc) if scale is None else super().varied(scale=scale)


class DensityHypothesis(EffectHypothesis, Density):
    """A hypothesis that is one density."""

    def pieces(self, space: Space) -> WeightedPieces:
        parameter = space.parameter
        if self.only_for and (self.only_for.lower, self.only_for.upper) != (parameter.lower, parameter.upper):
            raise ValueError(
                f"{self} is a prior on a {self.only_for.name}, but this study tests the {parameter.name} "
                f"{parameter.symbol}; use a prior such as {space.default or 'Normal(0, 1)'}"
            )
        kept = DensityPrior(self, parameter).cut(parameter.lower, parameter.upper)
        if kept is None:
            raise ValueError(f"{self} has no mass where the {parameter.name} {parameter.symbol} can lie")
        return [(0.0, kept[1])]

    def describe(self, space: Space) -> str:
        parameter = space.parameter
        is_cut = self.support[0] < parameter.lower or self.support[1] > parameter.upper
        cut = f" cut to [{show(parameter.lower)}, {show(parameter.upper)}]" if is_cut else ""
        return f"{parameter.symbol} ~ {self}{cut}"

    def in_words(self, space: Space) -> str:
        cut = self.describe(space).partition(str(self))[2]
        return f"had {worded(self)}{f',{cut}' if cut else ''}"


class Cut(EffectHypothesis):
    """A prior inside, or outside, a closed interval. An end that is None is the study's test value."""

    def __init__(self, prior: EffectHypothesis, lower: float | None, upper: float | None, *, outside: bool):
        self.prior, self.lower, self.upper, self.is_outside = prior, lower, upper, outside
        self.only_for = prior.only_for

    def __str__(self) -> str:
        return f"{self.prior}, {self._region('effect', 'the test value')}"

    def describe(self, space: Space) -> str:
        return f"{self.prior.describe(space)}, {self._region(space.parameter.symbol, show(space.test_value))}"

    def in_words(self, space: Space) -> str:
        region = self._region(space.parameter.symbol, show(space.test_value))
        return f"{self.prior.in_words(space)}, restricted to {region}"

    def _region(self, symbol: str, test_value: str) -> str:
        if self.lower is None or self.upper is None:
            return f"{symbol} {'<' if self.lower is None else '>'} {test_value}"
        return f"{symbol} {'outside' if self.is_outside else 'in'} [{show(self.lower)}, {show(self.upper)}]"

    def pieces(self, space: Space) -> WeightedPieces:
        lower = space.test_value if self.lower is None else self.lower
        upper = space.test_value if self.upper is None else self.upper
        intervals: list[Any] = (
            [(-math.inf, lower), (upper, math.inf)] if self.is_outside else [(lower, upper)]
        )
        kept: WeightedPieces = [
            (log_weight + part[0], part[1])
            for log_weight, piece in self.prior.pieces(space)
            for interval in intervals
            if (part := piece.cut(*interval, closed=not self.is_outside))
        ]
        total = log_sum(log_weight for log_weight, _ in kept) if kept else -math.inf
        if not (total > -math.inf if type(total) is float else np.all(total > -math.inf)):
            raise ValueError(f"nothing is left of the prior in {self.describe(space)}: the region is empty")
        return [(log_weight - total, piece) for log_weight, piece in kept]

    def uncut(self, default: Hypothesis) -> Hypothesis:
        return self.prior.uncut(default)

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        prior = effect_hypothesis(self.prior.varied(loc=loc, scale=scale), "a cut")
        return Cut(prior, self.lower, self.upper, outside=self.is_outside)

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        return self.prior.settings(default)

    def scale_grid(self, default: Hypothesis | None) -> Number:
        return self.prior.scale_grid(default)


class Mixture(EffectHypothesis):
    """One of several hypotheses holds, with these prior weights.

    Parameters
    ----------
    hypotheses : sequence of hypotheses about one effect
        Each is cut to the parameter's range on its own, so the weights hold as given.
    weights : sequence of float
        Rescaled to sum to 1.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Binomial(10, 10)
    >>> print(f"{jf.bayes_factor(study, jf.Mixture([jf.Point(0), jf.Point(1)], [1, 1])).bf10:.2f}")
    512.00
    """

    def __init__(self, hypotheses: Sequence[EffectHypothesis], weights: Sequence[float]) -> None:
        self.hypotheses = [effect_hypothesis(each, "a Mixture") for each in hypotheses]
        self.weights = normalised(weights, len(self.hypotheses), "weights")
        self.only_for = next((each.only_for for each in self.hypotheses if each.only_for), None)

    def __str__(self) -> str:
        return self._joined([str(each) for each in self.hypotheses])

    def describe(self, space: Space) -> str:
        return self._joined([each.describe(space) for each in self.hypotheses])

    def in_words(self, space: Space) -> str:
        parts = zip(self.hypotheses, self.weights, strict=True)
        return ", or ".join(
            f"{each.in_words(space)} (with probability {weight:.3g})" for each, weight in parts
        )

    def _joined(self, texts: list[str]) -> str:
        return " + ".join(
            f"{weight:.3g} × ({text})" for weight, text in zip(self.weights, texts, strict=True)
        )

    def pieces(self, space: Space) -> WeightedPieces:
        return [
            (math.log(weight) + log_weight, piece)
            for weight, hypothesis in zip(self.weights, self.hypotheses, strict=True)
            if weight > 0
            for log_weight, piece in hypothesis.pieces(space)
        ]

    def uncut(self, default: Hypothesis) -> Hypothesis:
        whole = [effect_hypothesis(each.uncut(default), "a Mixture") for each in self.hypotheses]
        return self if whole == self.hypotheses else Mixture(whole, self.weights)


def normalised(weights: Sequence[float], expected: int, name: str) -> list[float]:
    """Probabilities in proportion to these weights."""
    values = np.atleast_1d(finite(weights, name))
    require(values.shape == (expected,), f"{name} must have one number for each of the {expected} hypotheses")
    require(values >= 0, f"{name} must not be negative", values)
    require(values.sum() > 0, f"{name} must include a positive number")
    return (values / values.sum()).tolist()  # type: ignore[no-any-return]
