"""Offsets on the wrong scale: an exposure that lacks its log, or that is about to get a second."""

from __future__ import annotations

import re

import numpy as np

from jeffreys.arrays import Array
from jeffreys.studies.glm.data import MAX_OFFSET, Observations
from jeffreys.studies.glm.dispersion import DECISIVE, FullFit
from jeffreys.studies.glm.likelihood import Counts

_NAMES_A_LOG = re.compile(r"(?<![a-z])(log|logit|ln)(?![a-z])", re.IGNORECASE)
_OTHER_BASE = re.compile(r"(np\.)?log(10|2)\([^()]*\)")


def require_right_scale(data: Observations) -> None:
    """The look of the values says which reading to presume, and decisive data overrule it."""
    if data.extras["exposure"] is not None:
        _require_unlogged(data, getattr(data.extras["exposure"], "text", ""))
    elif data.extras["offset"] is not None:
        _require_logged(data, getattr(data.extras["offset"], "text", ""))


def _require_unlogged(data: Observations, text: str) -> None:
    given = np.exp(data.outcomes.offset)
    if given.max() > MAX_OFFSET or "exp(" in text:
        return
    is_log_of_round = _is_round(np.exp(given), 3) and not _is_round(given, 3)
    if _prefers(data, given, presumed=is_log_of_round or bool(_NAMES_A_LOG.search(text))):
        raise ValueError(
            "the exposure seems to be a log already, and exposure= would take its log again: give it as "
            'offset=; if it is no log, write offset="log(column)"'
        )


def _require_logged(data: Observations, text: str) -> None:
    given, is_poisson = data.outcomes.offset, isinstance(data.outcomes, Counts)
    if is_poisson and _OTHER_BASE.fullmatch(text.strip()):
        raise ValueError(f"an offset is a natural log, which {text} is not: give the column as exposure=")
    # No events can come of no exposure.
    possible = given.any() and given.min() >= 0 and not data.outcomes.totals[given == 0].any()
    if not possible or _NAMES_A_LOG.search(text) or _is_round(np.exp(given), 3):
        return
    logged = np.log(np.maximum(given, 1e-9 * given.max()))
    if not is_poisson:
        if _prefers(data, logged - np.log1p(-given) if given.max() < 1 else logged, presumed=False):
            raise ValueError(
                "the offset is added to the log odds as it stands, but the data fit its log far better: "
                'write offset="log(column)", or for a probability offset="log(p / (1 - p))"'
            )
    elif _prefers(data, logged, presumed=_is_round(given, 2)):
        raise ValueError(
            "the offset seems to be an exposure without its log, and offset= adds it to the log rate as it "
            'stands: give it as exposure=; if it is a log, write exposure="exp(column)"'
        )


def _is_round(values: Array, decimals: int) -> bool:
    """Measurements are round numbers and their logs are not. Any large enough float would pass."""
    return bool(values.max() < 1e8 and np.abs(values - values.round(decimals)).max() < 1e-6)


def _prefers(data: Observations, offset: Array, *, presumed: bool) -> bool:
    """Whether to believe this offset rather than the given one. Overdispersion discounts the evidence."""
    given, other = FullFit(data, data.outcomes), FullFit(data, data.outcomes.with_offset(offset))
    gain = other.log_likelihood - given.log_likelihood
    gain /= max((other if gain > 0 else given).dispersion(), 1)
    return gain > (-DECISIVE if presumed else DECISIVE)
