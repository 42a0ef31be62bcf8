"""The probability that independent gamma variables, and so a Dirichlet's shares, follow a partial order.

Let F(S, u) be the probability that the variables in S follow the order, and that none has a log above u. One of
those that nothing in S exceeds is the greatest, so F(S, ·) is the integral of the sum, over those, of its density
times F of the rest. Parts of S that no constraint joins multiply. All is kept in logs, so that an order which the
data contradict keeps its digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce

import numpy as np
from numpy.polynomial.chebyshev import chebval

from jeffreys.arrays import Array, require
from jeffreys.hypotheses.beta_priors import stirling_error
from jeffreys.numerics.adaptive import NotConverged, integrate
from jeffreys.numerics.chebyshev import NODES, TO_SERIES, truncation_error
from jeffreys.progress import track

type Curve = Callable[[Array], Array]
type Members = frozenset[int]

#: Bounds what each variable adds to the error of the log probability.
ERROR = 3e-9
_MOST_SETS, _MAX_ROUNDS, _MAX_PANELS = 600, 40, 600


def log_order_probability(shapes: Array, rates: Array, pairs: Sequence[tuple[int, int]]) -> float:
    """`pairs` holds the places of a greater and a lesser variable, and none follows from the others."""
    if not pairs:
        return 0.0
    greater, lesser = map(set, zip(*pairs, strict=True))
    # The sets multiply with the variables that nothing exceeds, so start from the end that has fewer.
    sign = 1 if len(greater - lesser) <= len(lesser - greater) else -1
    links = [pair[::sign] for pair in pairs]
    modes, peaks = np.log(shapes / rates), np.log(shapes / math.tau) / 2 - stirling_error(shapes)
    ceiling = np.log((shapes + 12 * np.sqrt(shapes) + 100).max())
    floor = -50 / min(shapes.min(), 1)
    edges = np.sort(sign * np.append([floor, -12], np.linspace(-3, ceiling, 8)))

    @cache
    def parts(members: Members) -> list[Members]:
        found = [frozenset([each]) for each in members]
        for link in links:
            if members.issuperset(link):
                joined = frozenset[int]().union(*(each for each in found if not each.isdisjoint(link)))
                found = [each for each in found if each.isdisjoint(link)] + [joined]
        return found

    def tops(members: Members) -> Members:
        return members - {below for above, below in links if above in members}

    def log_density(members: Members, at: Array) -> Array:
        def terms() -> Iterator[Array]:
            for top in tops(members):
                step = sign * at - modes[top]
                own = peaks[top] + shapes[top] * (step - np.expm1(step))
                yield own + sum(curves[part](at) for part in parts(members - {top}))

        return reduce(np.logaddexp, terms())

    whole, curves = parts(frozenset(greater | lesser)), dict[Members, Curve]()
    needed = list(whole)
    for members in needed:
        needed += {part for top in tops(members) for part in parts(members - {top})}.difference(needed)
        require(
            len(needed) <= _MOST_SETS, "the order allows too many rankings to sum: state more of it, or less"
        )
    for members in track(sorted(needed, key=len), "Summing over the order", len(needed)):
        curves[members] = _log_cumulative(lambda at, members=members: log_density(members, at), edges)  # type: ignore[misc]
    return float(sum(curves[part](edges[-1:])[0] for part in whole))


def _log_cumulative(log_density: Curve, edges: Array) -> Curve:
    """The log of the integral from −∞, as a polynomial on each of as many panels as that takes."""
    # Below the first edge the density is taken to fall exponentially.
    first, second = log_density(edges[0] + np.array([0, 1e-6]))
    before = first - math.log((second - first) / 1e-6)
    for _ in range(_MAX_ROUNDS):
        start, width = edges[:-1], np.diff(edges)
        points = start[:, None] + width[:, None] * (NODES + 1) / 2
        cells = np.stack([points[:, :-1].ravel(), points[:, 1:].ravel()], 1)
        masses = integrate(lambda at, _: log_density(at), cells).log_value
        totals = np.logaddexp.accumulate(np.append(before, masses))
        values = np.lib.stride_tricks.sliding_window_view(totals, len(NODES))[:: len(NODES) - 1]
        rough = truncation_error(values) > ERROR / 10 + 1e-13 * np.abs(values).min(1)
        if not rough.any() or len(edges) > _MAX_PANELS:
            break
        edges = np.union1d(edges, start[rough, None] + width[rough, None] * [0.25, 0.5, 0.75])
    if rough.any():
        raise NotConverged("the probability of the order did not converge: the counts are too extreme")
    series = (values @ TO_SERIES).T

    def curve(at: Array) -> Array:
        panel = np.clip(np.searchsorted(start, at, "right") - 1, 0, None)
        return np.asarray(chebval(2 * (at - start[panel]) / width[panel] - 1, series[:, panel], tensor=False))

    return curve
