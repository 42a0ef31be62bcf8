"""Roots of many one-dimensional functions at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jeffreys.arrays import Array, Rows

_MAX_STEPS = 200


def bracketed_root(
    function: Callable[[Array, Rows], tuple[Array, Array]],
    below: Array,
    above: Array,
    guess: Array,
    *,
    tolerance: Array | float = 0.0,
    step_tolerance: float = 0.0,
) -> Array:
    """Newton's method, bisecting whenever a step would leave the bracket.

    `function(points, which)` gives the values and slopes of the functions numbered `which`, each at its own
    point. Each is negative at `below` and positive at `above`, which may come in either order. A search ends
    at a value of exactly 0, after a Newton step from a value within `tolerance` of 0, or after any step
    within `step_tolerance`. SciPy's `find_root` takes no slopes, and is several times slower.
    """
    roots, active = guess.copy(), np.arange(len(guess))
    tolerances = np.broadcast_to(tolerance, roots.shape)
    for _ in range(_MAX_STEPS):
        if not active.size:
            break
        here = roots[active]
        value, slope = function(here, active)
        below, above = np.where(value < 0, here, below), np.where(value < 0, above, here)
        with np.errstate(all="ignore"):
            step = np.where(value == 0, here, here - value / slope)
        inside = (step >= np.minimum(below, above)) & (step <= np.maximum(below, above))
        roots[active] = step = np.where(inside, step, (below + above) / 2)
        going = (~inside | (np.abs(value) > tolerances[active])) & (np.abs(step - here) > step_tolerance)
        active, below, above = active[going], below[going], above[going]
    return roots
