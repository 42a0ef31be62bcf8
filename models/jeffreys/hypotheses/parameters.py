"""What a study tests, with the unbounded coordinate that it is integrated and sampled over.

Working in that coordinate keeps the digits of values like θ = 1 − 1e-20, where a U-shaped prior has real mass.
"""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from jeffreys.arrays import Number, plain, require
from jeffreys.hypotheses.base import Hypothesis


def softplus(x: Number) -> Number:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@dataclass(frozen=True)
class Parameter:
    """The effect that a family of studies tests.

    Parameters
    ----------
    symbol, name : str
        How it prints. Studies can be combined if they agree in these and in their range.
    lower, upper : float
        Its range. Priors are cut to it.
    closed : bool
        Whether a point hypothesis may sit on an end of the range.
    test_value : float
        Where the named nulls centre.
    default : hypothesis, optional
        The default alternative. Without one, every call must name its own.

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.Parameter("λ", "rate", lower=0, test_value=1, default=jf.Cauchy(0, 1)).upper
    inf
    """

    symbol: str
    name: str
    _: KW_ONLY
    lower: float = -math.inf
    upper: float = math.inf
    closed: bool = field(default=False, compare=False)
    test_value: float = field(default=0.0, compare=False)
    default: Hypothesis | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        for name in ("lower", "upper", "test_value"):
            object.__setattr__(self, name, float(getattr(self, name)))
        require(self.lower < self.upper, f"the range of {self.symbol} is empty: lower must be below upper")

    @property
    def words(self) -> str:
        """As in "effect size δ"."""
        return self.name if self.symbol in self.name.split() else f"{self.name} {self.symbol}"

    @property
    def ends(self) -> int:
        """With none the effect is its own coordinate, with one that is a log, and with two the log odds."""
        return (self.lower > -math.inf) + (self.upper < math.inf)

    @property
    def _end(self) -> tuple[float, float]:
        """A lone end, and the side of it that the range is on."""
        return (self.lower, 1.0) if self.lower > -math.inf else (self.upper, -1.0)

    @property
    def formula(self) -> str:
        """The coordinate as text."""
        known = {(0, 1): "logit {}", (-1, 1): "2 artanh {}", (0, math.inf): "log {}"}
        return known.get((self.lower, self.upper), "the unbounded form of {}" if self.ends else "{}")  # type: ignore[arg-type]

    def coordinate(self, value: Number) -> Number:
        if not self.ends:
            return value
        xp = math if type(value) is float and self.lower < value < self.upper else np
        with np.errstate(divide="ignore"):
            above = xp.log(value - self.lower) if self.lower > -math.inf else 0.0
            return plain(above - (xp.log(self.upper - value) if self.upper < math.inf else 0.0))

    def value(self, coordinate: Number) -> Number:
        if (ends := self.ends) == 2:
            return self.lower + (self.upper - self.lower) * np.exp(-softplus(-coordinate))
        if not ends:
            return coordinate
        end, side = self._end
        return end + side * np.exp(np.minimum(side * coordinate, 700))

    def log_slope(self, coordinate: Number) -> Number:
        """log d value / d coordinate."""
        if (ends := self.ends) == 2:
            return math.log(self.upper - self.lower) + coordinate - 2 * softplus(coordinate)
        if not ends:
            return 0.0
        log_distance = self._end[1] * coordinate
        return np.where(log_distance < 700, log_distance, -np.inf)

    def symbolic(self, coordinate: Any) -> tuple[Any, Any]:
        """`value` and `log_slope` of a PyTensor variable."""
        import pytensor.tensor as pt

        if self.ends == 2:
            lower, span = np.float64(self.lower), np.float64(self.upper - self.lower)
            return lower + span * pt.sigmoid(coordinate), np.log(span) + coordinate - 2 * pt.softplus(
                coordinate
            )
        end, side = self._end
        if not self.ends:
            return coordinate, 0.0
        return np.float64(end) + side * pt.exp(side * coordinate), side * coordinate

    def modes_and_scales(self, *peaks: tuple[Number, Number]) -> list[tuple[Number, Number]]:
        """Roughly where these peaks of a density lie in the coordinate, and then the peak that its Jacobian adds."""
        if not self.ends:
            return list(peaks)
        found = []
        for centre, width in peaks:
            margin = np.clip(width, 1e-15, (self.upper - self.lower) / 4)
            inside = self.coordinate(np.clip(centre, self.lower + margin, self.upper - margin))
            found.append((inside, plain(np.minimum(width * np.exp(-self.log_slope(inside)), 2.0))))
        return [*found, (0.0, 2.0)]
