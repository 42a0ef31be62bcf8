"""Numbers that are not observations: codes for a missing value, and a closing total."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from jeffreys.arrays import Array

#: The key in a pandas or xarray object's `attrs` by which a caller insists that its values are real.
AS_WRITTEN = "as_written"
INSIST = f"if it is real, give a pandas frame or series with attrs[{AS_WRITTEN!r}] = True"

_NINES = {sign * (10**digits - 1) for digits in range(2, 10) for sign in (1, -1)}
_USUAL = _NINES | {-9, 99.9, 99.99, 999.9, 999.99, 9999.9, -99.9, -99.99, -999.9, -999.99, -9999.9}
# Surveys give "refused" and "not asked" the codes beside the nines: 98, 97, 88, 77, 66.
_REPEATED = {each // 9 * digit for each in _NINES for digit in (6, 7, 8)}
_NEAR = {
    each - step * (1 if each > 0 else -1) for each in _NINES for step in range(1, 4 if each == 99 else 10)
}
_CODES = _USUAL | _REPEATED | _NEAR | {-8, -7, -1, 8, 9}


def is_as_written(data: Any) -> bool:
    return bool(getattr(data, "attrs", {}).get(AS_WRITTEN))


def _spelt(value: float) -> float:
    """In single precision 99.9 is not itself."""
    return round(float(value), 4) if value % 1 and abs(value) > 99 else float(value)


def likely_codes(values: Array, *, labels: bool = False) -> list[float]:
    """The values at either end of a column that look like codes for a missing value, and stand apart."""
    # These are NaN if any value is, which takes the long way.
    low, high = (values.item(values.argmin()), values.item(values.argmax())) if values.size else (0.0, 0.0)
    if math.isfinite(high - low) and _spelt(low) not in _CODES and _spelt(high) not in _CODES:
        return []
    rest = values[np.isfinite(values)]
    ends: dict[float, int] = {}
    for extreme in (np.min, np.max):
        while rest.size and _spelt(code := extreme(rest)) in _CODES:
            ends[float(code)] = int(np.count_nonzero(found := rest == code))
            rest = rest[~found]
    if not ends or rest.size < (2 if labels else 5):
        return []
    levels, counts = np.unique(rest, return_counts=True)
    low, high = levels[0], levels[-1]
    span = (high - low) or 1.0
    negatives = [code for code in ends if code < 0]

    def stands_apart(code: float, times: int) -> bool:
        gap, is_usual = max(low - code, code - high), _spelt(code) in _USUAL
        if code == -1:
            return bool(negatives == [-1] and low >= 1 and len(levels) > 2 and times > 2)
        if code in (8, 9):
            # A rating scale ends in a well-used value, where counts would thin out.
            is_scale = low in (0, 1) and len(levels) > 1 and np.array_equal(levels, np.arange(low, high + 1))
            unused = min(each for each in ends if each > high) - high - 1 if code > high else 0
            return bool(is_scale and 9 in ends and unused * (counts[-1] + times - 1) >= 12)
        is_lone_sign = code < 0 <= low and (-1 not in negatives or code < -9)
        if is_lone_sign and (is_usual or times > 1 or gap > span / 2):
            return True
        if len(levels) == 1 and abs(code) < 999:
            return False
        is_heap = is_usual and 2 < times < rest.size / 2 and len(levels) > 5
        return bool(gap > span * (0.5 if is_heap else 2 if is_usual or abs(code) > 99 else 5))

    return [code for code, times in ends.items() if stands_apart(code, times)]


def codes_among_words(labels: Collection[str]) -> list[str]:
    """Labels such as -99 beside "yes" and "no"."""
    numbers = [each for each in labels if re.fullmatch(r"-?[0-9]{1,15}(\.0+)?", each)]
    codes = [each for each in numbers if float(each) in _CODES - {-1, 8, 9}]
    return codes if len(codes) == len(numbers) else []


def ends_in_total(values: Array) -> bool:
    """Whether the last value is the sum of the others, and too large to be so by chance."""
    if len(values) < 6 or abs(values[-1]) <= 3 * max(map(abs, values[:5].tolist())):
        return False
    present = values[~np.isnan(values)]
    rest = present[:-1]
    if np.count_nonzero(rest) < 5:
        return False
    last = abs(present[-1])
    return bool(last > 3 * max(rest.max(), -rest.min()) and abs(rest.sum() - present[-1]) < 1e-6 * last)


def require_observations(values: Array, name: str, *, labels: bool = False) -> None:
    if codes := likely_codes(values, labels=labels):
        raise code_refusal(" and ".join(f"{code:.9g}" for code in codes), name)
    if not labels and ends_in_total(values):
        raise ValueError(f"the last value of {name} is the total of the others: leave it out; {INSIST}")


def code_refusal(code: str, name: str) -> ValueError:
    return ValueError(
        f"{name} has {code} apart from its other values, like a code for a missing value: replace it with "
        f"NaN; {INSIST}"
    )
