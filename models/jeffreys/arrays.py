"""Numbers that are a float for one study and an array for many."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from copy import copy
from operator import itemgetter
from typing import Any, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Rows = NDArray[np.intp]
# A float or an array. Single studies stay on Python floats, which are many times faster than 0-d arrays.
type Number = float | Array
type Seed = int | np.random.SeedSequence | np.random.Generator | None


def as_number(value: object, name: str) -> Number:
    """Convert to a float or an array of floats, so that no integer type can overflow. Masked values are NaN."""
    if isinstance(value, (float, int)):
        return float(value)
    try:
        array = np.array(_unmasked(value), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}") from None
    return array if array.ndim else float(array)


def _unmasked(value: object) -> object:
    """NumPy would convert the number that lies under a mask, or under a null in an Arrow dictionary."""
    if hasattr(value, "to_pylist"):
        return value.to_pylist()
    if isinstance(value, (list, tuple)) and not set(map(type, value)) <= {float, int}:
        return [_unmasked(each) for each in value]
    if type(value) is not np.ndarray and isinstance(value, np.ndarray):
        return np.ma.filled(value.astype(float), np.nan)
    return value


def require(holds: Any, message: str, value: Number | None = None) -> None:
    """Raise unless the condition holds everywhere, quoting the first value that breaks it."""
    if holds is True or np.all(holds):
        return
    if value is not None:
        holds, value = np.broadcast_arrays(holds, value)
        index = np.unravel_index(np.argmin(holds), holds.shape)
        message += f", not {value[index]:.13g}" + (f" (at index {list(map(int, index))})" if index else "")
    raise ValueError(message)


def one(value: Number, name: str) -> float:
    """A setting that may not be an array."""
    if not isinstance(value, float):
        raise ValueError(f"{name} must be a single number")
    return value


def finite(value: object, name: str) -> Number:
    number = as_number(value, name)
    require(magnitude(number) < math.inf, f"{name} must be a finite number", number)
    return number


def positive(value: object, name: str) -> Number:
    number = as_number(value, name)
    require((number > 0) & (number < math.inf), f"{name} must be positive and finite", number)
    return number


def within(value: object, name: str, least: float, most: float) -> Number:
    number = finite(value, name)
    require((number >= least) & (number <= most), f"{name} must lie between {least:g} and {most:g}", number)
    return number


MAX_COUNT = 1e12


def count(value: object, name: str, least: int) -> Number:
    number = as_number(value, name)
    if type(number) is float and least <= number <= MAX_COUNT and number.is_integer():
        return number
    require(number == number, f"{name} must be a number that is not missing", number)
    require(number >= least, f"{name} must be at least {least}", number)
    require(number <= MAX_COUNT, f"{name} must be at most {MAX_COUNT:g}", number)
    require(number == np.floor(number), f"{name} must be a whole number", number)
    return number


class Maths(Protocol):
    def __getattr__(self, name: str) -> Callable[..., Number]: ...


_ON_ARRAYS, _ON_FLOATS = cast("Maths", np), cast("Maths", math)


#: `abs`, of which a type checker cannot tell that it keeps a float a float and an array an array.
magnitude = cast("Callable[[Number], Number]", abs)


def maths(*numbers: Number) -> Maths:
    """The `math` module for floats and NumPy for arrays, so that one formula serves both."""
    for number in numbers:
        if type(number) is np.ndarray:
            return _ON_ARRAYS
    return _ON_FLOATS


def log_gamma(x: Number) -> Number:
    if type(x) is not np.ndarray:
        return math.lgamma(x)
    from scipy.special import gammaln

    return gammaln(x)


def log_gamma_half_step(x: Number) -> Number:
    """log Γ(x + ½) − log Γ(x), without the cancellation of a difference at large x."""
    if type(x) is not np.ndarray and x <= 50:
        return math.lgamma(x + 0.5) - math.lgamma(x)
    large = maths(x).log(x) / 2 - (1 - (1 / 24 - 1 / (80 * x * x)) / (x * x)) / (8 * x)
    return np.where(x > 50, large, log_gamma(x + 0.5) - log_gamma(x)) if type(x) is np.ndarray else large


def log_sum(terms: Iterable[Number]) -> Number:
    """log Σ exp(term), element by element."""
    total, *rest = terms
    for term in rest:
        if type(total) is type(term) is float and total != term:
            total = max(total, term) + math.log1p(math.exp(-abs(total - term)))
        else:
            total = np.logaddexp(total, term)
    return plain(total)


def log_sum_along(terms: Array) -> Array:
    """log Σ exp over the last axis of finite terms. For long axes it is several times quicker than SciPy's."""
    top = terms.max(-1)
    return np.asarray(top + np.log(np.exp(np.maximum(terms - top[..., None], -60)).sum(-1)))


def exp(log_value: Number) -> Number:
    """exp that overflows to infinity quietly."""
    if type(log_value) is float and log_value < 700:
        return math.exp(log_value)
    with np.errstate(over="ignore"):
        return plain(np.exp(log_value))


def plain(value: Any) -> Number:
    """A float in place of a NumPy scalar or 0-d array."""
    number: Number = value if getattr(value, "ndim", 0) else float(value)
    return number


class Batched:
    """An object whose numbers may be arrays that broadcast together, each element a separate problem."""

    # Attributes that hold a Number, another Batched object, or a tuple of either.
    batched: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()

    def _set_shape(self) -> None:
        shapes = [
            item.shape
            for name in self.batched
            for value in [getattr(self, name)]
            for item in (value if type(value) is tuple else (value,))
            if type(item) is not float and getattr(item, "shape", None)
        ]
        if shapes or self.shape:
            self.shape = broadcast(*shapes)

    def map(self, change: Callable[[Array], Number]) -> Self:
        """A copy with `change` applied to each array."""
        if not self.shape:
            return self

        def apply(item: Any) -> Any:
            if type(item) is tuple:
                return tuple(apply(each) for each in item)
            if isinstance(item, Batched):
                return item.map(change)
            return change(item) if type(item) is np.ndarray else item

        changed = copy(self)
        for name in self.batched:
            setattr(changed, name, apply(getattr(self, name)))
        changed._set_shape()
        return changed

    def at(self, index: tuple[int, ...], shape: tuple[int, ...]) -> Self:
        """The single problem at `index`, once broadcast to `shape`."""
        return self.map(lambda array: float(np.broadcast_to(array, shape)[index]))

    def flat(self, shape: tuple[int, ...]) -> Self:
        """The problems of `shape`, in one row each."""
        return self.map(lambda array: np.broadcast_to(array, shape).reshape(-1))

    def take(self, rows: Rows | slice) -> Self:
        """These rows of a flat batch, as a column that broadcasts against nodes."""
        return self.map(lambda array: array[rows, None])


def broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"arrays of shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def blockwise(function: Callable[..., Number], size: int, *operands: Number | Batched) -> Array:
    """`function` of the broadcast operands, in flat blocks that stay in the processor's cache."""
    shape = broadcast(*(getattr(each, "shape", ()) for each in operands))
    flat = [
        each.flat(shape) if isinstance(each, Batched) else np.broadcast_to(each, shape).ravel()
        for each in operands
    ]
    result = np.empty(math.prod(shape))
    for first in range(0, len(result), size):
        part = itemgetter(rows := slice(first, first + size))
        result[rows] = function(
            *(each.map(part) if isinstance(each, Batched) else part(each) for each in flat)
        )
    return result.reshape(shape)
