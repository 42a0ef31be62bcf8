"""Bridges a flat density: from given draws, or from our own, sampling again if the fit is not reliable."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bridgestats._types import Floats, Mask
from bridgestats.adapter.density import Density
from bridgestats.adapter.sampling import Run, Settings, sample, starting_points
from bridgestats.bounds import Bounds
from bridgestats.draws import Draws
from bridgestats.estimator import FIRST_EVALUATIONS, Precision, bridge
from bridgestats.progress import Report, counted
from bridgestats.results import Estimate

_MAX_STORED_ELEMENTS = 2**23
_NEGLIGIBLE_RISE = 0.005


@dataclass(frozen=True)
class Fitter:
    """`periodic` marks the parameters that are angles."""

    density: Density
    periodic: Mask
    rng: np.random.Generator
    report: Report

    def bridge(self, points: Floats, divergences: int, evaluations: int) -> Estimate:
        # An angle's density repeats for ever, so keep it to the one period centred on its draws.
        angles = points[..., self.periodic]
        centre = np.angle(np.exp(1j * angles).mean(axis=(0, 1)))
        lower, upper = np.full((2, points.shape[2]), [[-np.inf], [np.inf]])
        lower[self.periodic], upper[self.periodic] = centre - np.pi, centre + np.pi
        points = points.copy()
        points[..., self.periodic] = centre + np.angle(np.exp(1j * (angles - centre)))
        bounds = Bounds(lower, upper)
        density = bounds.pull_back(counted(self.density, self.report))
        draws = Draws.evaluate(bounds.unconstrain(points), density, self.density.layout.names, divergences)
        return bridge(draws, density, evaluations, self.rng)

    def sample_and_bridge(
        self,
        start: Floats,
        chains: int,
        draws: int,
        precision: Precision,
        gives_up: Callable[[Estimate, Run], bool] = lambda estimate, run: False,
    ) -> tuple[Estimate, Run]:
        """`gives_up` is asked, when the first fit fails, whether to stop there."""
        starts = starting_points(self.density, start, chains, self.rng)
        most_draws = max(draws, _MAX_STORED_ELEMENTS // starts.size)
        plans = [
            Settings(draws),
            Settings(2 * draws, 1500, 0.95),
            Settings(4 * draws, 2000, 0.99, "low_rank"),
        ]
        runs: list[Run] = []

        def attempt(evaluations: int) -> Estimate:
            divergent: list[float] = []
            while True:
                # Draws cost more than proposal points, so they grow more slowly.
                length = int(plans[0].draws * np.sqrt(max(evaluations / FIRST_EVALUATIONS, 1)))
                settings = replace(plans[0], draws=min(length, most_draws))
                # Chains go on from where they were, so that modes on which they disagreed are not forgotten.
                here = runs.pop().points[:, -1] if runs else starts
                runs.append(run := sample(self.density, here, settings, self.rng, self.report))
                if self.density.verify(run.points[[0, -1], -1]) and len(plans) > 1:
                    plans.pop(0)
                    continue
                estimate = self.bridge(run.points, run.divergences, evaluations)
                estimate = _judged_against(estimate, divergent)
                if estimate.diagnostics.divergences:
                    divergent.append(estimate.log_marginal)
                if estimate.reliable or len(plans) == 1 or (len(plans) == 3 and gives_up(estimate, run)):
                    return estimate
                plans.pop(0)

        return precision.pursue(attempt), runs[0]


def _judged_against(estimate: Estimate, divergent: list[float]) -> Estimate:
    """A repeated fit has not settled if it lies above the earlier fits that diverged."""
    # A precise fit answers only to the last of them, as the first may just have been badly tuned.
    earlier = divergent if estimate.diagnostics.loose else divergent[-1:]
    unsettled = estimate.log_marginal - min(earlier, default=np.inf) > max(estimate.error, _NEGLIGIBLE_RISE)
    return estimate.noting(unsettled=bool(unsettled))
