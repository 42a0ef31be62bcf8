"""Peaks of an effect's likelihood that a fit under the model's own prior did not reach.

Each search takes the joint density, with no prior on the effect, and its points have the effect's value last.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.signal import find_peaks

from bridgestats.adapter.density import Density
from bridgestats.modes.ascent import ascend
from bridgestats.proposals.linear import Linear
from jeffreys.arrays import Array
from jeffreys.core.curves import Ladder

# A further peak is kept if its log height is within this of the first one's.
_LOWEST_PEAK = 30
# The most parameters to climb in, and the most steps of a climb.
_MOST_CLIMBED, _STEPS = 50, 60


@np.errstate(all="ignore")
def further_peaks(joint: Density, draws: Array, ladder: Ladder, reach: int) -> list[float]:
    """Their coordinates, up to `reach` posterior SDs from the draws."""
    drawn = np.asarray(ladder.parameter.coordinate(draws[:, -1]))
    central = draws[np.abs(drawn - ladder.centre).argmin()]
    found = _scanned(joint, central, ladder, reach)
    if joint.is_differentiated and 1 < len(central) <= _MOST_CLIMBED:
        found += _climbed(joint, central, ladder, np.r_[draws[:, :-1].std(0), ladder.scale])
    peaks: list[float] = []
    for point in found:
        if not drawn.min() < point < drawn.max() and all(abs(point - each) > ladder.scale for each in peaks):
            peaks.append(point)
    return peaks


def _scanned(joint: Density, central: Array, ladder: Ladder, reach: int) -> list[float]:
    """Scan the effect with the rest held at a central draw; and change its sign along with each other one."""
    steps = np.union1d(np.r_[-reach : reach + 1], np.r_[-5:6] + round(-2 * ladder.centre / ladder.scale))
    points, rows = ladder.centre + ladder.scale * steps, np.tile(central, (len(steps), 1))
    rows[:, -1] = ladder.parameter.value(points)
    mirrored = np.tile(central, (len(joint.layout.slices) + 1, 1))
    mirrored[:, -1] = ladder.parameter.value(-ladder.centre)
    for row, part in zip(mirrored[1:], [*joint.layout.slices[:-1], slice(-1)], strict=True):
        row[part] *= -1
    heights, flipped = (
        np.nan_to_num(joint(each) - joint(central[None]), nan=-np.inf) for each in (rows, mirrored)
    )
    tops = points[find_peaks(heights, height=-_LOWEST_PEAK, prominence=1)[0]].tolist()
    tops = [top for top in tops if abs(top - ladder.centre) > 2 * ladder.scale]
    found = [top for top in tops if _is_peak(joint, central[:-1], top, ladder)]
    return found + [-ladder.centre] * int(flipped[1:].max() > max(flipped[0] + 3, -3))


def _climbed(joint: Density, central: Array, ladder: Ladder, spread: Array) -> list[float]:
    """Profile the density over the effect's coordinate, and climb on from each peak of that profile."""

    def gradients(points: Array, *, is_held: bool) -> tuple[Array, Array]:
        values, slopes = joint.gradients(np.column_stack([points[:, :-1], parameter.value(points[:, -1])]))
        slopes[:, -1] = 0 if is_held else slopes[:, -1] * np.exp(parameter.log_slope(points[:, -1]))
        return values, slopes

    parameter, whitening = (
        ladder.parameter,
        Linear(np.r_[central[:-1], ladder.centre][:, None], np.diag(1 / spread)),
    )
    starts = np.tile(central, (len(steps := np.arange(-11, 11.1, 0.5)), 1))
    starts[:, -1] = [ladder.coordinate(step) for step in steps]
    ends, heights, _ = ascend(joint, partial(gradients, is_held=True), starts, whitening, _STEPS)
    tops = find_peaks(np.nan_to_num(heights, nan=-np.inf), prominence=1)[0]
    if not (tops := tops[np.abs(steps[tops]) > 1.5]).size:
        return []
    ends, heights, _ = ascend(joint, partial(gradients, is_held=False), ends[tops], whitening, 4 * _STEPS)
    ends = ends[heights > joint(central[None]) - _LOWEST_PEAK]
    return [float(end[-1]) for end in ends if _is_peak(joint, end[:-1], end[-1], ladder)]


def _is_peak(joint: Density, rest: Array, coordinate: float, ladder: Ladder) -> bool:
    """Rounding makes rough or level heights of its own, as in a t density with 1e15 degrees of freedom."""
    values = ladder.parameter.value(coordinate + ladder.scale * np.r_[-1, 1, np.linspace(-0.01, 0.01, 201)])
    heights = joint(np.column_stack([np.tile(rest, (np.size(values), 1)), values]))
    sides, near = heights[:2], heights[2:]
    return not (np.any(sides >= near[100]) or np.any(np.abs(np.diff(near[np.isfinite(near)], 2)) > 0.1))
