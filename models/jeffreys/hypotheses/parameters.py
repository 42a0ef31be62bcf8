"""The kinds of effect that a study can test, each with the unbounded coordinate it is integrated over.

Working in that coordinate keeps the digits of values like θ = 1 − 1e-20, where a U-shaped prior has real mass.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jeffreys.arrays import Number, plain


def softplus(x: Number) -> Number:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


class Parameter:
    """An effect on the whole real line, which is its own coordinate."""

    lower, upper = -math.inf, math.inf
    #: Whether a point hypothesis may sit on an end of the range.
    closed = False
    #: The coordinate as a paper would write it, given the symbol.
    formula = "{}"
    #: (centre, width) of the peak that the change of coordinate adds to a density.
    modes_and_scales: tuple[tuple[float, float], ...] = ()

    def __init__(self, symbol: str, name: str) -> None:
        self.symbol, self.name = symbol, name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameter) and self.symbol == other.symbol

    def __hash__(self) -> int:
        return hash(self.symbol)

    def coordinate(self, value: Number) -> Number:
        return value

    def value(self, coordinate: Number) -> Number:
        return coordinate

    def log_slope(self, coordinate: Number) -> Number:
        return 0.0

    def symbolic(self, coordinate: Any) -> tuple[Any, Any]:
        """`value` and `log_slope` of a PyTensor variable."""
        return coordinate, 0.0

    def symbolic_coordinate(self, value: Any) -> Any:
        return value

    def mode_and_scale(self, centre: Number, width: Number) -> tuple[Number, Number]:
        """Roughly where a peak on the effect's own scale lies in the coordinate."""
        return centre, width


class _Transformed(Parameter):
    modes_and_scales = ((0.0, 2.0),)

    def mode_and_scale(self, centre: Number, width: Number) -> tuple[Number, Number]:
        margin = np.clip(width, 1e-15, (self.upper - self.lower) / 4)
        inside = self.coordinate(np.clip(centre, self.lower + margin, self.upper - margin))
        return inside, plain(np.minimum(width * np.exp(-self.log_slope(inside)), 2.0))


class Bounded(_Transformed):
    """An effect on an interval, with the log odds of its position as coordinate."""

    def __init__(self, symbol: str, name: str, lower: float, upper: float, *, closed: bool) -> None:
        super().__init__(symbol, name)
        self.lower, self.upper, self.closed = lower, upper, closed
        self.formula = "2 artanh {}" if lower < 0 else "logit {}"

    def coordinate(self, value: Number) -> Number:
        if type(value) is float and self.lower < value < self.upper:
            return math.log((value - self.lower) / (self.upper - value))
        if type(value) is float:
            return math.inf if value >= self.upper else -math.inf
        with np.errstate(divide="ignore"):
            return plain(np.log(value - self.lower) - np.log(self.upper - value))

    def value(self, coordinate: Number) -> Number:
        return self.lower + (self.upper - self.lower) * np.exp(-softplus(-coordinate))

    def log_slope(self, coordinate: Number) -> Number:
        return math.log(self.upper - self.lower) + coordinate - 2 * softplus(coordinate)

    def symbolic(self, coordinate: Any) -> tuple[Any, Any]:
        import pytensor.tensor as pt

        span = self.upper - self.lower
        log_slope = math.log(span) + coordinate - 2 * pt.softplus(coordinate)
        return self.lower + span * pt.sigmoid(coordinate), log_slope

    def symbolic_coordinate(self, value: Any) -> Any:
        return np.log(value - self.lower) - np.log(self.upper - value)


class Positive(_Transformed):
    """An effect above zero, with its log as coordinate."""

    lower, formula = 0.0, "log {}"

    def coordinate(self, value: Number) -> Number:
        with np.errstate(divide="ignore"):
            return plain(np.log(value))

    def value(self, coordinate: Number) -> Number:
        return np.exp(np.minimum(coordinate, 700))

    def log_slope(self, coordinate: Number) -> Number:
        return np.where(coordinate < 700, coordinate, -np.inf)

    def symbolic(self, coordinate: Any) -> tuple[Any, Any]:
        import pytensor.tensor as pt

        return pt.exp(coordinate), coordinate

    def symbolic_coordinate(self, value: Any) -> Any:
        return np.log(value)


EFFECT_SIZE = Parameter("δ", "effect size")
PROPORTION = Bounded("θ", "proportion", 0.0, 1.0, closed=True)
CORRELATION = Bounded("ρ", "correlation", -1.0, 1.0, closed=False)
