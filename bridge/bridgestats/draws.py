"""Posterior draws on an unbounded space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bridgestats._types import Floats, LogDensity

MIN_DRAWS_PER_CHAIN = 8
MIN_DRAWS = 40
MAX_PARAMETERS = 3000


@dataclass(frozen=True)
class Draws:
    """Points shaped (chain, draw, parameter), with the log density at each."""

    points: Floats
    log_density: Floats
    names: Sequence[str]
    divergences: int

    @classmethod
    def evaluate(
        cls, points: Floats, log_density: LogDensity, names: Sequence[str], divergences: int = 0
    ) -> Self:
        values = log_density(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])
        if bad := np.argwhere(~np.isfinite(values))[:1].tolist():
            chain, draw = bad[0]
            raise ValueError(
                f"The log density is {values[chain, draw]} at draw {draw} of chain {chain}, so that draw cannot "
                "be from this posterior. Check that the draws and the density belong together."
            )
        return cls(points, values, names, divergences)

    def columns(self, part: slice) -> Floats:
        """That part of every chain, shaped (parameter, point)."""
        return np.ascontiguousarray(self.points[:, part].reshape(-1, self.points.shape[2]).T)


def require_enough(chains: int, draws: int) -> None:
    if draws < MIN_DRAWS_PER_CHAIN or chains * draws < MIN_DRAWS:
        raise ValueError(
            f"Too few draws: {chains} chain(s) of {draws}. Bridge sampling needs at least {MIN_DRAWS} in all and "
            f"{MIN_DRAWS_PER_CHAIN} a chain, and works best with thousands."
        )


def require_tractable(parameters: int) -> None:
    if parameters > MAX_PARAMETERS:
        raise ValueError(
            f"There are {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}. Integrate some out; or, "
            "for an array of draws, check that its last axis is the parameter."
        )


def require_usable(points: Floats, names: Sequence[str]) -> None:
    """Refuse draws that were not finite, or on or past a bound, before they were unconstrained; or that never vary."""
    if bad := np.argwhere(~np.isfinite(points))[:1].tolist():
        chain, draw, parameter = bad[0]
        raise ValueError(
            f"Draw {draw} of chain {chain} of {names[parameter]} is not finite, or is on or outside a bound. "
            "Check the bounds and the sampler; if it was rounded onto a bound, store draws at full precision."
        )
    if stuck := np.flatnonzero(np.ptp(points, axis=(0, 1)) == 0).tolist():
        raise ValueError(
            f"The draws of {names[stuck[0]]} never vary. Leave out constants, or fix the sampler if it is stuck."
        )
