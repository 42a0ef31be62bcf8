"""Raw observations: reading them, and reducing them to moments."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array, Number, Rows, as_number, count, finite, log_gamma, maths, require
from jeffreys.data.codes import is_as_written, require_observations
from jeffreys.data.labels import matched

# Spread below this share of the values' size is rounding, as in (x + 0.1) − x.
_ROUNDING = 1e-15


class Moments(NamedTuple):
    """One group's size, mean, and root of the sum of squared deviations."""

    n: Number
    mean: Number
    spread: Number

    @classmethod
    def reported(cls, group: int, mean: Any, sd: Any, n: Any, *, least: int) -> Moments:
        """From a mean, an SD with divisor n − 1 and a size, which messages call by the group's number."""
        n, sd = count(n, f"n{group}", least), finite(sd, f"sd{group}")
        require(sd >= 0, f"sd{group} must not be negative", sd)
        return cls(n, finite(mean, f"mean{group}"), sd * (n - 1) ** 0.5)

    def at(self, rows: Any) -> Moments:
        return Moments(*(np.asarray(each)[rows] for each in self))

    def joined(self, other: Moments) -> Moments:
        n = self.n + other.n
        between = (other.mean - self.mean) * (self.n * other.n / n) ** 0.5
        spread = np.hypot(np.hypot(self.spread, other.spread), between)
        return Moments(n, self.mean + (other.mean - self.mean) * other.n / n, as_number(spread, "spread"))


def read_sample(values: Any, name: str) -> Array:
    """A one-dimensional array of floats, with NaN for missing values."""
    sample = read_floats(values, name)
    if np.count_nonzero(np.isinf(sample)):
        require(~np.isinf(sample), f"{name} must hold finite values", sample)
    if not is_as_written(values):
        require_observations(sample, name)
    return sample


def read_floats(values: Any, name: str) -> Array:
    """As `read_sample`, for numbers that are not measurements and so need no search for codes."""
    # Plain numbers need no pandas, which takes longer to load than a test takes to run.
    is_array = type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf"
    if is_array or (type(values) is list and set(map(type, values)) <= {float, int}):
        return np.array(values, dtype=float)
    from jeffreys.data.frames import read_numbers

    return read_numbers(values, name)


def read_samples(*given: Any) -> tuple[tuple[Array, ...], int]:
    """One sample or two separate ones without their missing values, and how many those were."""
    whole = list(map(read_sample, given, "xy"))
    samples = tuple(each[~np.isnan(each)] for each in whole)
    return samples, sum(map(len, whole)) - sum(map(len, samples))


def in_turns(first: Array, second: Array) -> Any:
    """Which observations are of the second sample, if two are taken in turns."""
    return np.argsort(np.append(np.arange(len(first)), np.arange(len(second))), kind="stable") >= len(first)


def read_rows(*columns: Any) -> tuple[tuple[Array, ...], int]:
    """The complete rows of columns that stand side by side, and how many were dropped."""
    names = ["x", "y", *(f"column {number + 1}" for number in range(2, len(columns)))]
    given = matched(dict(zip(names, columns, strict=False)))[1]
    samples = tuple(map(read_sample, given, names))
    if len(set(map(len, samples))) > 1:
        lengths = " and ".join(f"{name} has {len(each)}" for name, each in zip(names, samples, strict=False))
        raise ValueError(f"paired samples must have equal lengths, but {lengths}")
    missing = functools.reduce(np.logical_or, map(np.isnan, samples)) if samples else np.False_
    dropped = int(np.count_nonzero(missing))
    return tuple(each[~missing] for each in samples) if dropped else samples, dropped


def columns_of(values: Any, rows: int) -> list[Any]:
    """The columns of a frame, a mapping, a matrix or a list of columns. Anything else is one column."""
    if isinstance(values, Mapping):
        return list(values.values())
    if hasattr(values, "columns"):
        return [values[name] for name in getattr(values, "column_names", values.columns)]
    if isinstance(values, list | tuple) and all(np.ndim(each) for each in values):
        is_by_row = len(values) == rows and len(values[0]) != rows
        return list(zip(*values, strict=True) if is_by_row else values)
    if not np.ndim(values):
        raise ValueError(f"expected columns of numbers, such as data[['age', 'income']], not {values!r}")
    return list(values.T) if np.ndim(values) == 2 else [values]


def _largest(sample: Array) -> float:
    # On short samples, `argmax` is several times quicker than `max`.
    return max(sample.item(sample.argmax()), -sample.item(sample.argmin())) if len(sample) else 0.0


def rounding_noise(*samples: Array) -> float:
    return _ROUNDING * max(map(_largest, samples))


def deviations(sample: Array) -> tuple[Array, float]:
    """The sample less its first value, in a unit that keeps squares from overflowing; and that unit."""
    shifted = sample - sample[:1]
    unit = _largest(shifted) or 1.0
    shifted /= unit
    return shifted, unit


def moments(sample: Array) -> Moments:
    return standardised(sample)[0] if len(sample) else Moments(0.0, 0.0, 0.0)


def standardised(sample: Array) -> tuple[Moments, Array]:
    """A sample's moments, and its deviations from the mean as a vector of length 1."""
    scaled, unit = deviations(sample)
    centre = float(np.add.reduce(scaled)) / len(sample)
    scaled -= centre
    length = math.sqrt(scaled @ scaled)
    scaled *= 1 / (length or 1)
    return Moments(float(len(sample)), sample.item(0) + unit * centre, unit * length), scaled


def running_moments(sample: Array) -> Moments:
    """The moments of the first 0, 1, 2, ... observations."""
    scaled, unit = deviations(sample)
    n = np.arange(len(sample) + 1.0)
    total, squares = (np.cumulative_sum(terms, include_initial=True) for terms in (scaled, scaled**2))
    centre = total / np.maximum(n, 1)
    return Moments(n, sample[0] + unit * centre, unit * np.sqrt(np.maximum(squares - total * centre, 0)))


def log_scale_integral(m: Number, spread: Number) -> Number:
    """log ∫ (2πσ²)^(−m/2) exp(−spread²/2σ²) dσ/σ."""
    return log_gamma(m / 2) - math.log(2) - m * (math.log(math.pi) / 2 + maths(spread).log(spread))


def tie_levels(values: Array, noise: Number = 0.0) -> Rows:
    """Each value's place among the distinct ones, from 0. Values that differ by rounding or `noise` are tied."""
    order = np.argsort(values)
    slack = (noise + 2 * _ROUNDING * np.abs(values))[order]
    levels = np.zeros(len(values), dtype=np.intp)
    levels[order[1:]] = np.cumsum(np.diff(values[order]) > np.maximum(slack[1:], slack[:-1]))
    return levels
