"""The Bayes factor for a meta-analysis's effect, over the scale of its prior on τ."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jeffreys.arrays import positive, require
from jeffreys.comparison.bayes_factors import bayes_factor
from jeffreys.hypotheses.effects import Mixture, Point
from jeffreys.progress import track


def _rescaled(prior: Any, scale: float) -> Any:
    if isinstance(prior, Mixture):
        return Mixture([_rescaled(each, scale) for each in prior.hypotheses], prior.weights)
    return prior if isinstance(prior, Point) else prior.varied(scale=scale)


def _scales(prior: Any) -> list[float]:
    if isinstance(prior, Mixture):
        return [scale for each in prior.hypotheses for scale in _scales(each)]
    return [prior.settings(None)["scale"]] if "scale" in prior.settings(None) else []


def over_tau(
    study: Any, alternative: Any, null: Any, *, scale: ArrayLike | None = None, **route: Any
) -> xr.DataArray:
    own = set(_scales(study.heterogeneity))
    require(len(own) == 1, f"the prior on τ, {study.heterogeneity}, does not have one scale to vary")
    chosen = float(own.pop())
    grid = np.atleast_1d(chosen * np.geomspace(1 / 8, 8, 13) if scale is None else positive(scale, "scale"))
    require(grid.ndim == 1 and grid.size > 0, "scale must be a list of one or more numbers")
    results = [
        bayes_factor(
            study.with_heterogeneity(_rescaled(study.heterogeneity, each)), alternative, null, **route
        )
        for each in track(grid.tolist(), "Varying the prior on τ", len(grid), route.get("progressbar"))
    ]
    require(not np.ndim(results[0].log_bf10), "tau_robustness takes one prior on the effect, not an array")
    attrs = {
        "study": str(study),
        "alternative": study.describe(results[0].alternative),
        "null": study.describe(results[0].null),
        "method": results[0].method,
        "dropped": study.dropped,
        "chosen_scale": chosen,
        "varied": "τ",
    }
    coords = {"scale": grid, "error": ("scale", [each.error for each in results])}
    return xr.DataArray([each.log_bf10 for each in results], coords, ["scale"], name="log_bf10", attrs=attrs)
