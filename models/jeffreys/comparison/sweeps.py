"""The Bayes factor over the course of a study, and over a range of priors."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Seed, count, finite, require
from jeffreys.comparison.bayes_factors import BayesFactor, bayes_factor, with_defaults
from jeffreys.comparison.evidences import Method
from jeffreys.comparison.paragraphs import has_order, shares_prior
from jeffreys.core.study import Study
from jeffreys.data.labels import labelled
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.dirichlet import matched
from jeffreys.progress import quiet_on_request, track

_ZOOMS, _ZOOM_POINTS = 5, 9
_BRIDGED_SCALES = 15


@quiet_on_request
def sequential(
    study: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    n: ArrayLike | None = None,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> xr.DataArray:
    """log BF10 after each observation, over the dimension "n", with its `error` as a coordinate.

    The series starts at the first step that has a Bayes factor. A frame's rows are taken in their order,
    two separate samples in turns, and a `Joint`'s studies one at a time.

    Parameters
    ----------
    study, alternative, null
        As for `bayes_factor`. The study needs its observations, in the order collected.
    n : sequence of int, optional
        Only these sample sizes, which saves time where each step is a fit of its own. A `GLM` with random
        terms or a dispersion takes 30 evenly spaced sizes by default.
    method, random_seed, progressbar
        As for `evidence`.

    Returns
    -------
    xarray.DataArray

    Examples
    --------
    >>> import jeffreys as jf
    >>> series = jf.sequential(jf.TTest([0.8, 1.9, 0.3, 1.4, 2.2, 0.9]))
    >>> print(f"{series.sel(n=6):.2f}")
    2.10
    """
    alternative, null = with_defaults(study, alternative, null)
    wanted = None if n is None else np.unique(count(n, "n", 1))
    for each in matched([alternative, null]):
        study.bind(each)
    steps = [step for step in study.steps(wanted) if wanted is None or np.isin(step[0], wanted).any()]
    outer, inner = (progressbar, False) if len(steps) > 1 else (False, progressbar)
    series, rng = list[xr.DataArray](), np.random.default_rng(random_seed)
    refusal = ValueError("the study has no step of these sizes")
    for sizes, so_far in track(steps, "Following the study", len(steps), outer):
        try:
            result = bayes_factor(
                so_far(), alternative, null, method=method, random_seed=rng, progressbar=inner
            )
        except ValueError as error:
            if series:
                raise ValueError(f"at n = {sizes:g}, {error}") from error
            refusal = error
        else:
            series.append(
                _described(result, ["n"], {"n": np.atleast_1d(sizes).astype(int)}, study, alternative)
            )
    if not series:
        raise refusal
    whole = xr.concat(series, "n")
    if wanted is None:
        return whole
    require(np.isin(wanted, whole.n), "n must be a size at which the study has a Bayes factor", wanted)
    return whole.sel(n=wanted.astype(int))


def robustness(
    study: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    scale: ArrayLike | None = None,
    loc: ArrayLike | None = None,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> xr.DataArray:
    """log BF10 over the alternative's scale, its location, or both.

    In the test of an order, a null that has the alternative's prior changes with it.

    Parameters
    ----------
    study, alternative, null
        As for `bayes_factor`.
    scale, loc : sequence of float, optional
        The grids. With neither, the scale runs over the prior's usual range, in the effect's own units. A
        beta prior's scale is 2/(a + b), and its location is its mean.
    method, random_seed, progressbar
        As for `evidence`.

    Returns
    -------
    xarray.DataArray
        For a single study, its `attrs` hold the maximum within the grids' range: `max_log_bf10`, and
        `max_scale` or `max_loc`. The alternative's own values are there as `chosen_scale` or `chosen_loc`.

    Examples
    --------
    >>> import jeffreys as jf
    >>> curve = jf.robustness(jf.TTest.from_t(2.0, 47, 43))
    >>> print(f"{curve.attrs['max_log_bf10']:.2f} at scale {curve.attrs['max_scale']:.2f}")
    0.50 at scale 0.24
    """
    chosen, null = with_defaults(study, alternative, null)
    chosen, null = study.spelled_out(chosen), study.spelled_out(null)
    # With a scale of its own, an order's evidence would be mixed with the evidence for that scale.
    is_shared = has_order(study, chosen, null) and shares_prior(study, chosen, null)
    if scale is None and loc is None:
        scale = chosen.scale_grid(study.defaults[0])
        if method == "bridge" or any(study.integrate(piece) is None for _, piece in study.bind(chosen)):
            scale = np.asarray(scale)[:: -(np.size(scale) // _BRIDGED_SCALES)][::-1]
    grids = {
        name: np.atleast_1d(finite(grid, name))
        for name, grid in (("loc", loc), ("scale", scale))
        if grid is not None
    }
    for name, grid in grids.items():
        require(grid.ndim == 1 and grid.size > 0, f"{name} must be a list of one or more numbers")

    def over(grids: dict[str, Array], method: Method) -> BayesFactor:
        axes = np.ix_(*grids.values(), *(np.zeros(1),) * len(study.shape))
        settings = dict(zip(grids, axes, strict=False))
        pair = chosen.varied(**settings), null.varied(**settings) if is_shared else null
        return bayes_factor(study, *pair, method=method, random_seed=random_seed, progressbar=progressbar)

    template = xr.DataArray(labelled(np.zeros(study.shape), study.labels))
    coords: dict[Any, Any] = {**template.coords}
    coords |= grids
    surface = _described(over(grids, method), [*grids, *template.dims], coords, study, chosen)
    for name, at in chosen.settings(study.defaults[0]).items():
        if name in grids and not np.ndim(at):
            surface.attrs[f"chosen_{name}"] = float(at)
    if not study.shape:
        grids = {name: np.sort(grid) for name, grid in grids.items()}
        values = surface.sortby(list(grids)).values
        for zooms_left in range(_ZOOMS if surface.attrs["method"] != "bridge" else 0, -1, -1):
            peak = dict(zip(grids, np.unravel_index(values.argmax(), values.shape), strict=True))
            if values.max() >= surface.attrs.get("max_log_bf10", -np.inf):
                surface.attrs |= {f"max_{name}": float(grids[name][at]) for name, at in peak.items()}
                surface.attrs["max_log_bf10"] = float(values.max())
            if zooms_left:
                grids = {name: _around(grids[name], int(at)) for name, at in peak.items()}
                values = np.asarray(over(grids, method).log_bf10)
    return surface


def _around(grid: Array, index: int) -> Array:
    return np.linspace(grid[max(index - 1, 0)], grid[min(index + 1, len(grid) - 1)], _ZOOM_POINTS)


def _described(
    result: BayesFactor, dims: list[Any], coords: dict[Any, Any], study: Study[Any], alternative: Hypothesis
) -> xr.DataArray:
    values = np.atleast_1d(result.log_bf10)
    attrs = {
        "study": str(study),
        "alternative": study.describe(alternative),
        "null": study.describe(result.null),
        "method": result.method,
        "dropped": study.dropped,
    }
    coords = coords | {"error": (dims, np.broadcast_to(result.error, values.shape))}
    return xr.DataArray(values, coords, dims, name="log_bf10", attrs=attrs)
