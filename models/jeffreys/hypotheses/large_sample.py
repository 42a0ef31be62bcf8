"""Where a Bayes factor ends up as n grows: Theorem 1 of Ly and Wagenmakers, for any two hypotheses."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number, finite, log_sum, plain, require
from jeffreys.hypotheses.effects import EffectHypothesis, Space, WeightedPieces, effect_hypothesis
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import Piece, PointPrior, SampledPrior
from jeffreys.hypotheses.priors import EFFECT_SIZE


class NoLimit(ValueError):
    """The theorem does not give the limit at this effect."""


def peri_null_limit(
    effect: Number, alternative: EffectHypothesis, null: EffectHypothesis, *, test_value: float | None = None
) -> Number:
    """The value that log BF10 tends to as n grows, when the true effect is `effect`.

    It is the log ratio of the two prior densities at the effect. A point mass there outweighs any density,
    and so does a density against nothing, which makes the limit infinite. It is no bound at small n.

    Parameters
    ----------
    effect : float or array
        An effect size, unless a hypothesis is a prior on a proportion or a correlation.
    alternative, null : hypotheses about one effect
    test_value : float, optional
        Where the named nulls centre: by default 0, or 0.5 for a proportion.

    Returns
    -------
    float or array

    Raises
    ------
    ValueError
        Where a prior density jumps, or neither prior has mass.

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses".

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.peri_null_limit(0, jf.Cauchy(0, 1), jf.PeriNull(0.05)):.2f}")
    -3.22
    """
    pair = [effect_hypothesis(each, "peri_null_limit") for each in (alternative, null)]
    parameter = pair[0].only_for or pair[1].only_for or EFFECT_SIZE
    centre = parameter.test_value if test_value is None else finite(test_value, "test_value")
    space = Space(parameter, centre, math.inf, parameter.default)
    return limit_in(space, finite(effect, "effect"), *pair)


def limit_in(space: Space, effect: Number, alternative: EffectHypothesis, null: EffectHypothesis) -> Number:
    """`peri_null_limit` in a given study's space."""
    both = [lasting_pieces(each, space) for each in (alternative, null)]
    effects = np.ravel(effect)

    def refuse(where: Any, reason: str) -> None:
        if np.any(where):
            raise NoLimit(f"the theorem gives no limit at {effects[np.argmax(where)]:g}: {reason}")

    parameter = space.parameter
    inside = (parameter.lower < effects) & (effects < parameter.upper)
    top, bottom = (_log_point_mass(pieces, effects) for pieces in both)
    shrinking = _log_point_mass([each for each in both[0] + both[1] if _shrinks(each[1])], effects)
    refuse(
        np.minimum(np.minimum(top, bottom), shrinking) > -math.inf,
        "between a shrinking peri-null and a point mass, the Bayes factor stays random",
    )
    spread = np.maximum(top, bottom) == -math.inf
    refuse(spread & ~inside, f"the effect must lie strictly inside the range of {parameter.symbol}")
    if spread.any():
        for total, pieces in zip((top, bottom), both, strict=True):
            left, right, regular = _log_density(pieces, parameter, effects[spread])
            total[spread] = left
            faults = np.zeros((2, len(effects)), dtype=bool)
            faults[:, spread] = ~regular, ~np.isclose(left, right, rtol=1e-12, atol=1e-9)
            refuse(faults[0], "a prior density is zero or infinite there")
            refuse(faults[1], "a prior density jumps there")
    refuse(np.maximum(top, bottom) == -math.inf, "neither hypothesis has mass there")
    return plain((top - bottom).reshape(np.shape(effect)))


def lasting_pieces(hypothesis: EffectHypothesis, space: Space) -> WeightedPieces:
    """The hypothesis as it stands at infinite n."""
    pieces = hypothesis.pieces(space._replace(n=math.inf))
    require(not any(piece.shape for _, piece in pieces), "a limit needs priors of single numbers, not arrays")
    return pieces


def _shrinks(piece: Piece) -> bool:
    return isinstance(piece, PointPrior) and piece.shrinking


def _log_point_mass(pieces: WeightedPieces, effects: Array) -> Array:
    masses = [np.where(p.value == effects, w, -math.inf) for w, p in pieces if isinstance(p, PointPrior)]
    return np.asarray(log_sum([np.full(effects.shape, -math.inf), *masses]))


def _log_density(pieces: WeightedPieces, parameter: Parameter, effects: Array) -> tuple[Array, Array, Any]:
    """The log density just below and just above each effect, and whether the theorem can use it."""
    left = right = np.full(effects.shape, -math.inf)
    covered = np.zeros(effects.shape, dtype=bool)
    for log_weight, piece in pieces:
        if isinstance(piece, SampledPrior):
            raise NoLimit("the limit needs a prior density, which a Custom prior of several variables lacks")
        if not isinstance(piece, PointPrior):
            below, above = piece.lower < effects, effects < piece.upper
            within = (piece.lower <= effects) & (effects <= piece.upper)
            with np.errstate(all="ignore"):
                term = log_weight + piece.log_density(parameter.coordinate(effects))
                left = np.logaddexp(left, np.where(within & below, term, -math.inf))
                right = np.logaddexp(right, np.where(within & above, term, -math.inf))
            covered |= within
    return left, right, ~covered | np.isfinite(np.maximum(left, right))
