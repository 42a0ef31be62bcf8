"""The Bayes factor over the course of a study, and over a range of priors."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from jeffreys.arrays import Array, Number, Seed, finite, require
from jeffreys.comparison.bayes_factors import BayesFactor, bayes_factor, with_defaults
from jeffreys.comparison.evidences import Method
from jeffreys.core.study import Study
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.progress import quiet_on_request

_ZOOMS, _ZOOM_POINTS = 5, 9


@quiet_on_request
def sequential(
    study: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> xr.DataArray:
    """log BF10 after each observation, over the dimension "n", with its `error` as a coordinate.

    The series starts at the first step that has a Bayes factor. A frame's rows are taken in their order,
    and two separate samples in turns.
    """
    alternative, null = with_defaults(study, alternative, null)
    sizes, steps = study.steps()
    result = bayes_factor(
        steps, alternative, null, method=method, random_seed=random_seed, progressbar=progressbar
    )
    return _described(result, ["n"], {"n": sizes.astype(int)}, study, alternative)


def robustness(
    study: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    scale: Number = None,
    loc: Number = None,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> xr.DataArray:
    """log BF10 over the alternative's scale, its location, or both.

    With neither grid given, the scale runs over the prior's usual range. For a single study, the result's
    `attrs` hold the maximum within the grids' range: `max_log_bf10`, and `max_scale` or `max_loc`. The
    alternative's own values are there as `chosen_scale` or `chosen_loc`.
    """
    chosen, null = with_defaults(study, alternative, null)
    if scale is None and loc is None:
        scale = chosen.scale_grid()
    grids = {
        name: np.atleast_1d(finite(grid, name))
        for name, grid in (("loc", loc), ("scale", scale))
        if grid is not None
    }
    for name, grid in grids.items():
        require(grid.ndim == 1 and grid.size > 0, f"{name} must be a list of one or more numbers")

    def over(grids: dict[str, Array], method: Method) -> BayesFactor:
        axes = np.ix_(*grids.values(), *(np.zeros(1),) * len(study.shape))
        varied = chosen.varied(**dict(zip(grids, axes, strict=False)))
        return bayes_factor(
            study, varied, null, method=method, random_seed=random_seed, progressbar=progressbar
        )

    template = xr.DataArray(np.zeros(study.shape)) if study.labels is None else study.labels
    coords: dict[Any, Any] = {**template.coords}
    coords |= grids
    surface = _described(over(grids, method), [*grids, *template.dims], coords, study, chosen)
    for name, at in chosen.settings(study.default_alternative()).items():
        if name in grids and not np.ndim(at):
            surface.attrs[f"chosen_{name}"] = float(at)
    if not study.shape:
        grids = {name: np.sort(grid) for name, grid in grids.items()}
        values = surface.sortby(list(grids)).values
        for zooms_left in range(_ZOOMS if method != "bridge" else 0, -1, -1):
            peak = dict(zip(grids, np.unravel_index(values.argmax(), values.shape), strict=True))
            if values.max() >= surface.attrs.get("max_log_bf10", -np.inf):
                surface.attrs |= {f"max_{name}": float(grids[name][at]) for name, at in peak.items()}
                surface.attrs["max_log_bf10"] = float(values.max())
            if zooms_left:
                grids = {name: _around(grids[name], int(at)) for name, at in peak.items()}
                values = over(grids, method).log_bf10
    return surface


def _around(grid: Array, index: int) -> Array:
    return np.linspace(grid[max(index - 1, 0)], grid[min(index + 1, len(grid) - 1)], _ZOOM_POINTS)


def _described(
    result: BayesFactor, dims: list[Any], coords: dict[Any, Any], study: Study[Any], alternative: Hypothesis
) -> xr.DataArray:
    values = np.asarray(result.log_bf10)
    attrs = {
        "study": str(study),
        "alternative": study.describe(alternative),
        "null": study.describe(result.null),
        "method": result.method,
        "dropped": study.dropped,
    }
    coords = coords | {"error": (dims, np.broadcast_to(result.error, values.shape))}
    return xr.DataArray(values, coords, dims, name="log_bf10", attrs=attrs)
