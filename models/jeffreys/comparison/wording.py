"""Bayes factors in figures and in words, from their logs so that none overflows."""

from __future__ import annotations

import math

from jeffreys.arrays import Number

# Jeffreys's (1961) grades, with the rounded bounds and the names of Lee and Wagenmakers (2013), as in JASP.
CATEGORIES = {1: "anecdotal", 3: "moderate", 10: "strong", 30: "very strong", 100: "extreme"}


def format_bayes_factor(log_value: Number, digits: int = 4) -> str:
    """A positive number from its natural log, such as "1.259" or "3.162e-500"."""
    if math.isinf(log_value := float(log_value)):
        return "∞" if log_value > 0 else "0"
    exponent, fraction = divmod(log_value / math.log(10), 1)
    if -4 <= exponent < 6:
        decimals = max(digits - 1 - math.floor(math.log10(float(f"{math.exp(log_value):.{digits}g}"))), 0)
        return f"{math.exp(log_value):.{decimals}f}"
    mantissa, carry = f"{10**fraction:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry):+03d}"


def format_error(error: Number) -> str:
    return f"{error:.1e}" if error else "0"


def format_estimate(median: float, lower: float, upper: float) -> str:
    """With the decimals that give the interval's width two or three digits."""
    # A long tail must not round away the interval's short side.
    reach = min((upper - lower) / 2, max(5 * min(median - lower, upper - median), (upper - lower) / 200))
    decimals = 1 - math.floor(math.log10(reach or abs(median) or 1))
    form = f"z.{max(decimals, 0)}f" if -9 < decimals < 8 else ".3g"
    return f"{median:{form}} (95% credible interval {lower:{form}} to {upper:{form}})"


def conclusion(log_bf10: Number) -> Number:
    """1 for a Bayes factor above 3, −1 for one below 1/3, and 0 between."""
    return 1.0 * (log_bf10 > math.log(3)) - 1.0 * (log_bf10 < -math.log(3))


def evidence_category(log_bf10: float) -> str:
    """Jeffreys's grade for the evidence, whichever side it favours.

    Parameters
    ----------
    log_bf10 : float
        The natural log of a Bayes factor.

    Returns
    -------
    str
        "no" at a Bayes factor of 1; beyond it "anecdotal", and beyond 3, 10, 30 and 100 (or their reciprocals)
        "moderate", "strong", "very strong" and "extreme".

    References
    ----------
    Jeffreys (1961), with the rounded bounds and the names of Lee and Wagenmakers (2013).

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.evidence_category(-2.5)
    'strong'
    """
    if math.isnan(log_bf10):
        raise ValueError("a log Bayes factor of NaN has no category")
    # The margin keeps a Bayes factor that is on a bound but for rounding in the lower grade.
    grades = [name for bound, name in CATEGORIES.items() if abs(log_bf10) > math.log(bound) + 1e-9]
    return grades[-1] if grades else "no"


def dropped_note(dropped: int) -> list[str]:
    if not dropped:
        return []
    return [f"{dropped} row{' was' if dropped == 1 else 's were'} dropped for a missing value."]
