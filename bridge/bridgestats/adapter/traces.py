"""Reads a user's trace, and refuses one that is not from this model and these data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from pandas.errors import InvalidIndexError
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import ancestors

from bridgestats._types import Floats
from bridgestats.adapter import bambi_models
from bridgestats.adapter.forms import Form
from bridgestats.adapter.sampling import Run
from bridgestats.adapter.terms import observed_values
from bridgestats.draws import require_enough, require_usable

_BAMBI_FIX = (
    " Bambi changes and drops draws: pass the Bambi model itself with its whole trace, or pass no trace."
)
# A compound step stores the log density from before its other steps moved.
_OTHER_STEPS = {"accept", "accepted", "scaling", "nstep_in", "p_jump"}


@dataclass(frozen=True)
class Reading:
    """Unconstrained draws. `confirmed` says that the sampler stored a log density, and that it is ours."""

    tree: xr.DataTree
    run: Run
    confirmed: bool


def read(trace: Any, source: Any, form: Form) -> Reading:
    """`source` is the model as the user gave it."""
    tree, parameters, density = _as_tree(trace), form.parameters, form.density
    posterior = bambi_models.as_sampled(tree, source)["posterior"].to_dataset()
    fix = _BAMBI_FIX if bambi_models.is_from_bambi(tree) else ""
    _require_same_data(tree, parameters.model)
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    require_enough(*shape)
    constrained = parameters.graph(parameters.variables)(*parameters.layout.split(parameters.start))
    draws = [
        _draws_of(variable.name, example.shape, posterior, parameters.model, fix)
        for variable, example in zip(parameters.variables, constrained, strict=True)
    ]
    points = parameters.unconstrain(draws, parameters.variables).reshape(*shape, -1)[..., form.columns]
    require_usable(points, form.layout.names)

    density.verify(points[[0, -1], -1])
    statistics = _statistics(tree, posterior)
    stored = next((statistics[name] for name in ("logp", "lp") if name in statistics), None)
    confirmed = stored is not None and _OTHER_STEPS.isdisjoint(statistics) and stored.shape == shape
    confirmed &= form.summation is None
    if stored is not None and confirmed:
        step = 1 + stored.size // 500
        _require_same_density(stored.ravel()[::step], density(points.reshape(stored.size, -1)[::step]), fix)
    diverging = statistics.get("diverging", np.zeros(shape)).reshape(*shape, -1)
    return Reading(tree, Run(points, {"diverging": (diverging > 0).any(axis=2)}), confirmed)


def has_draws_of(trace: Any, model: Any) -> bool:
    return all(variable.name in _as_tree(trace)["posterior"] for variable in model.free_RVs)


def _as_tree(trace: Any) -> xr.DataTree:
    if isinstance(trace, xr.DataTree) and "posterior" not in trace.children:
        trace = trace.to_dataset()
    tree = xr.DataTree.from_dict({"posterior": trace}) if isinstance(trace, xr.Dataset) else trace
    if not isinstance(tree, xr.DataTree) or not {"chain", "draw"} <= set(tree["posterior"].dims):
        raise ValueError(
            "The trace must be a DataTree with a posterior group over chain and draw, as pm.sample returns. "
            "To keep one chain, select it with a list: trace.sel(chain=[0])."
        )
    return tree


def _draws_of(name: str, shape: tuple[int, ...], posterior: xr.Dataset, model: Any, fix: str) -> Floats:
    if name not in posterior:
        raise ValueError(
            f"The trace has no draws of {name!r}. Pass a trace of this model that keeps every free variable.{fix}"
        )
    dims = [dim for dim in model.named_vars_to_dims.get(name, ()) if dim in posterior[name].dims]
    complete = len(dims) == len(shape)
    draws = posterior[name].transpose("chain", "draw", *(dims if complete else [...])).to_numpy()
    if draws.shape[2:] != shape:
        raise ValueError(
            f"{name!r} has shape {draws.shape[2:]} in the trace but {shape} in the model. "
            "Pass a whole trace of this model, with the data that it was sampled with."
        )
    return draws.reshape(draws.shape[0] * draws.shape[1], *shape)


def _statistics(tree: xr.DataTree, posterior: xr.Dataset) -> dict[str, Any]:
    """Those for the draws in the posterior, which may have been thinned on its own."""
    if "sample_stats" not in tree.children:
        return {}
    statistics = tree["sample_stats"].to_dataset()
    try:
        statistics = statistics.sel(chain=posterior["chain"], draw=posterior["draw"])
    except (KeyError, ValueError, InvalidIndexError):  # SMC's statistics are by stage, not by draw.
        return {}
    return {
        str(name): values.transpose("chain", "draw", ...).to_numpy()
        for name, values in statistics.items()
        if {"chain", "draw"} <= set(values.dims)
    }


def _require_same_data(tree: xr.DataTree, model: Any) -> None:
    used = ancestors([*model.basic_RVs, *model.potentials])
    current = {
        "observed_data": observed_values(model, model.observed_RVs),
        "constant_data": {v.name: v.get_value() for v in used if isinstance(v, SharedVariable) and v.name},
    }
    for group in current.keys() & tree.children.keys():
        for name in sorted(current[group].keys() & tree[group].data_vars.keys()):
            then, now = tree[group][name].to_numpy().ravel(), np.ravel(current[group][name])
            if then.shape != now.shape or not np.allclose(then, now, rtol=1e-6, atol=0, equal_nan=True):
                raise ValueError(
                    f"The data {name!r} in the model are not those that the trace was sampled with. "
                    "Restore them with pm.set_data, or sample again."
                )


def _require_same_density(stored: Floats, ours: Floats, fix: str) -> None:
    tolerance = 0.005 + 1e-6 * np.median(np.abs(stored))  # Enough for a sampler in single precision.
    with np.errstate(invalid="ignore"):
        # NumPyro stores the negative. A constant gap leaves the posterior, and so the draws, the same.
        gaps = [ours - stored, ours + stored]
        if any(np.quantile(np.abs(gap - np.median(gap)), 0.9) <= tolerance for gap in gaps):
            return
    raise ValueError(
        "The log density stored in the trace is not this model's: the draws are from another model, or the data "
        f"or draws were changed after sampling. Sample this model again.{fix}"
    )
