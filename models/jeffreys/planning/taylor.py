"""Automatic differentiation to any order: NumPy's functions, applied to truncated Taylor series."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import special

from jeffreys.arrays import Array

_PRODUCTS_AT_ONCE = 2**17


class Basis:
    """The monomials in some variables up to a degree, lowest degree first, and how they multiply."""

    def __init__(self, variables: int, degree: int) -> None:
        each = itertools.product(range(degree + 1), repeat=variables)
        powers = sorted((p[::-1] for p in each if sum(p) <= degree), key=sum)
        self.degree, self.powers = degree, np.array(powers)
        place = {power: index for index, power in enumerate(powers)}
        product, self._left, self._right = np.transpose(
            sorted(
                (place[tuple(map(sum, zip(a, b, strict=True)))], place[a], place[b])
                for a, b in itertools.product(powers, powers)
                if sum(a) + sum(b) <= degree
            )
        )
        self._starts = np.searchsorted(product, np.arange(len(powers)))

    def multiply(self, left: Array, right: Array) -> Array:
        left, right = np.broadcast_arrays(left, right)
        shape = left.shape
        left, right = left.reshape(-1, shape[-1]), right.reshape(-1, shape[-1])
        result, step = np.empty(left.shape), _PRODUCTS_AT_ONCE // len(self._left)
        for first in range(0, len(left), step):
            rows = slice(first, first + step)
            result[rows] = np.add.reduceat(
                left[rows, self._left] * right[rows, self._right], self._starts, axis=1
            )
        return result.reshape(shape)


basis = cache(Basis)


class Series(NDArrayOperatorsMixin):
    """An array of Taylor series. The last axis of `terms` runs over the basis."""

    __pandas_priority__ = 5000  # So that a column of data defers to this class's arithmetic.

    def __init__(self, terms: Array, monomials: Basis) -> None:
        self.terms, self.basis = terms, monomials

    @property
    def value(self) -> Array:
        return self.terms[..., 0]

    def like(self, other: Any) -> Series:
        """Another series as it is, or numbers as constant series."""
        if isinstance(other, Series):
            return other
        value = np.asarray(other, dtype=float)
        terms = np.zeros((*value.shape, self.terms.shape[-1]))
        terms[..., 0] = value
        return Series(terms, self.basis)

    def sum(self, axis: int | None = None, dtype: None = None, out: None = None) -> Series:
        axes = tuple(range(self.value.ndim))
        return Series(self.terms.sum(axes if axis is None else axes[axis]), self.basis)

    def __bool__(self) -> bool:
        raise TypeError("a parameter cannot be used as a condition")

    def __array__(self, *args: Any, **named: Any) -> Array:
        raise TypeError("a parameter was passed to a function that only takes plain arrays")

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **named: Any) -> Series:
        if (
            method != "__call__"
            or named.keys() - {"out"}
            or not isinstance(named.get("out", [self])[0], Series)
        ):
            raise TypeError(f"this use of {function.__name__} is not supported; write a = a + b for a += b")
        if function in _DERIVATIVES:
            return self.through(function, _DERIVATIVES[function])
        if function not in _RULES:
            raise TypeError(f"{function.__name__} is not a supported smooth function")
        plain = (each if isinstance(each, Series) else np.asarray(each, dtype=float) for each in inputs)
        return _RULES[function](*plain)  # type: ignore[no-any-return]

    def through(self, function: Callable[[Array], Any], derivative: Callable[[Any], Any]) -> Series:
        """f(self). The series of f is the integral of the series of f′, which is one term shorter."""
        degree, constant = self.basis.degree, self.like(function(self.value))
        if not degree:
            return constant
        slopes = derivative(variables([self.value], degree - 1)[0]).terms
        step, result = Series(self.terms - self.like(self.value).terms, self.basis), 0.0
        for order in range(degree, 0, -1):
            result = (result + slopes[..., order - 1] / order) * step
        return constant + result  # type: ignore[no-any-return]


def variables(point: Sequence[Any] | Array, degree: int) -> list[Series]:
    """The series of each coordinate around a point."""
    monomials = basis(len(point), degree)
    constant, *units = np.eye(len(point) + 1, len(monomials.powers))
    return [
        Series(np.multiply.outer(value, constant) + unit, monomials)
        for value, unit in zip(point, units, strict=True)
    ]


def _add(a: Any, b: Any) -> Series:
    series = a if isinstance(a, Series) else b
    return Series(series.like(a).terms + series.like(b).terms, series.basis)


def _multiply(a: Any, b: Any) -> Series:
    if not isinstance(a, Series):
        a, b = b, a
    terms = a.basis.multiply(a.terms, b.terms) if isinstance(b, Series) else a.terms * b[..., None]
    return Series(terms, a.basis)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Series):
        return np.exp(exponent * np.log(base))
    if not exponent.ndim and exponent in range(1, 9):  # Products stay exact where the base is 0.
        return math.prod([base] * (int(exponent) - 1), start=base)
    return base.through(lambda x: x**exponent, lambda x: exponent * x ** (exponent - 1))


def _absolute(x: Series) -> Any:
    if not x.value.all():
        raise TypeError("abs has no derivative at 0")
    return x * np.sign(x.value)


def _polygamma(order: int, x: Series) -> Series:
    # No model means a negative shape, so a search for the peak must find nothing there.
    return x.through(
        lambda at: special.polygamma(order, np.where(at > 0, at, np.nan)),
        lambda at: _polygamma(order + 1, at),
    )


_LOG_NORMAL_PEAK = -math.log(2 * math.pi) / 2
_DERIVATIVES: dict[Any, Callable[[Any], Any]] = {
    np.exp: np.exp,
    np.expm1: np.exp,
    np.log: lambda x: x**-1,
    np.log1p: lambda x: (1 + x) ** -1,
    np.sin: np.cos,
    np.cos: lambda x: -np.sin(x),
    np.tan: lambda x: 1 + np.tan(x) ** 2,
    np.sinh: np.cosh,
    np.cosh: np.sinh,
    np.tanh: lambda x: 1 - np.tanh(x) ** 2,
    np.arcsin: lambda x: (1 - x * x) ** -0.5,
    np.arctan: lambda x: (1 + x * x) ** -1,
    np.arcsinh: lambda x: (1 + x * x) ** -0.5,
    np.arctanh: lambda x: (1 - x * x) ** -1,
    special.expit: lambda x: (share := special.expit(x)) * (1 - share),
    special.log_expit: lambda x: special.expit(-x),
    special.gammaln: lambda x: _polygamma(0, x),
    special.digamma: lambda x: _polygamma(1, x),
    special.erf: lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x),
    special.ndtr: lambda x: np.exp(_LOG_NORMAL_PEAK - x * x / 2),
    special.log_ndtr: lambda x: np.exp(_LOG_NORMAL_PEAK - x * x / 2 - special.log_ndtr(x)),
}
_RULES: dict[Any, Callable[..., Any]] = {
    np.add: _add,
    np.multiply: _multiply,
    np.power: _power,
    np.absolute: _absolute,
    np.positive: lambda x: x,
    np.negative: lambda x: x * -1,
    np.subtract: lambda a, b: a + b * -1,
    np.divide: lambda a, b: a * b**-1,
    np.reciprocal: lambda x: x**-1,
    np.square: lambda x: x * x,
    np.sqrt: lambda x: x**0.5,
    np.logaddexp: lambda a, b: a - special.log_expit(a - b),
    special.logit: lambda x: np.log(x) - np.log1p(-x),
    special.xlogy: lambda a, b: a * np.log(b),
    special.betaln: lambda a, b: special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b),
}
