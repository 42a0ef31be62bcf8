"""Where a Bayes factor ends up as n grows: Theorem 1 of Ly and Wagenmakers, for any two hypotheses."""

from __future__ import annotations

import math

import numpy as np

from jeffreys.arrays import Number, finite, log_sum, plain, require
from jeffreys.hypotheses.effects import EffectHypothesis, Space, WeightedPieces, effect_hypothesis
from jeffreys.hypotheses.parameters import CORRELATION, EFFECT_SIZE, PROPORTION
from jeffreys.hypotheses.pieces import Atom, Program
from jeffreys.hypotheses.priors import Beta, Cauchy, StretchedBeta

#: Each kind of effect with its usual test value and default prior, at infinite n.
SPACES = {
    EFFECT_SIZE: Space(EFFECT_SIZE, 0.0, math.inf, Cauchy()),
    PROPORTION: Space(PROPORTION, 0.5, math.inf, Beta()),
    CORRELATION: Space(CORRELATION, 0.0, math.inf, StretchedBeta()),
}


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

    Raises
    ------
    ValueError
        Where a prior density jumps, or neither prior has mass.
    """
    pair = [effect_hypothesis(each, "peri_null_limit") for each in (alternative, null)]
    parameter = pair[0].only_for or pair[1].only_for or EFFECT_SIZE
    space = SPACES.get(parameter) or Space(parameter, 1.0, math.inf, pair[0])
    if test_value is not None:
        space = space._replace(test_value=finite(test_value, "test_value"))
    effects = np.asarray(finite(effect, "effect"))
    limits = [limit_in(space, float(each), *pair) for each in effects.flat]
    return plain(np.reshape(limits, effects.shape))


def limit_in(space: Space, effect: float, alternative: EffectHypothesis, null: EffectHypothesis) -> float:
    """`peri_null_limit` in a given study's space."""
    space = space._replace(n=math.inf)
    both = [each.pieces(space) for each in (alternative, null)]
    require(not any(piece.shape for pieces in both for _, piece in pieces), "priors must not hold arrays")
    atoms = [[(w, p) for w, p in pieces if isinstance(p, Atom) and p.value == effect] for pieces in both]
    if all(atoms) and any(atom.shrinking for each in atoms for _, atom in each):
        raise NoLimit(
            "a shrinking peri-null against a point mass has no limit: the Bayes factor stays random"
        )
    if any(atoms):
        top, bottom = (log_sum([-math.inf, *(log_weight for log_weight, _ in each)]) for each in atoms)
    else:
        top, bottom = (_log_density(pieces, space, effect) for pieces in both)
    if top == bottom == -math.inf:
        raise NoLimit(f"neither hypothesis has mass at {effect:g}, so the theorem does not give a limit")
    return float(top - bottom)


def _log_density(pieces: WeightedPieces, space: Space, effect: float) -> float:
    parameter = space.parameter
    if not parameter.lower < effect < parameter.upper:
        raise NoLimit(f"the theorem needs an effect strictly inside the range of {parameter.symbol}")
    left, right = [-math.inf], [-math.inf]
    for log_weight, piece in pieces:
        if isinstance(piece, Program):
            raise NoLimit("the limit needs a prior density, which a Custom prior of several variables lacks")
        if not isinstance(piece, Atom) and piece.lower <= effect <= piece.upper:
            with np.errstate(all="ignore"):
                term = log_weight + piece.log_density(np.array([parameter.coordinate(effect)]))[0]
            left.append(term if piece.lower < effect else -math.inf)
            right.append(term if effect < piece.upper else -math.inf)
            if not term > -math.inf or term == math.inf:
                raise NoLimit(f"a prior density is zero or infinite at {effect:g}, where the theorem fails")
    if not math.isclose(log_sum(left), log_sum(right), abs_tol=1e-9):
        raise NoLimit(f"a prior density jumps at {effect:g}, so the theorem does not give a limit there")
    return float(log_sum(left))
