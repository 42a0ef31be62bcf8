"""Draws of further observations from fitted PyMC and Bambi models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph.traversal import ancestors

from bridgestats import Estimate
from bridgestats.adapter import bambi_models, terms
from bridgestats.adapter.declarations import declaration_of
from jeffreys.arrays import Array, require
from jeffreys.data.frames import read_numbers, to_pandas
from jeffreys.data.labels import matched
from jeffreys.data.names import require_known
from jeffreys.modelling.sampler_form import copy_graph
from jeffreys.progress import track


def averaged_predictions(
    models: Mapping[str, Any],
    fits: Mapping[str, Estimate],
    shares: Mapping[str, float],
    data: Any,
    variable: str | None,
    size: int,
    rng: np.random.Generator,
) -> xr.DataArray:
    rows, names = None if data is None else _columns(data), list(shares)
    orders = [fit.basis.values for fit in fits.values() if fit.basis and rows is None]
    require(
        all(np.allclose(each, orders[0]) for each in orders),
        "the models hold their observations in different orders, so their rows do not match: give `data`",
    )
    if all(isinstance(models[name], pm.Model) for name in names):
        # A frame may have columns to spare, but a single number can only be meant for a model.
        held = {models[name].name_of(each.name) for name in names for each in models[name].data_vars}
        for column in (column for column, values in (rows or {}).items() if not np.ndim(values)):
            require_known(column, sorted(held), "pm.Data")
    chosen, parts = rng.choice(len(names), size, p=list(shares.values())), {}
    for index, name in enumerate(names):
        # Every model is drawn from, so that whether a call is refused does not depend on the seed.
        wanted = int(np.sum(chosen == index))
        posterior = _some_draws(fits[name].trace, max(wanted, 1), rng)
        draw = _from_pymc if isinstance(models[name], pm.Model) else _from_bambi
        try:
            parts[name] = draw(models[name], posterior, rows, variable, rng)[:wanted]
        except ValueError as error:
            raise ValueError(f"model {name!r} cannot predict: {error}") from error
    shapes = {name: part.shape[1:] for name, part in parts.items()}
    require(len(set(shapes.values())) == 1, f"the models' predictions differ in shape, {shapes}: give `data`")
    values = np.concatenate(list(parts.values()))[np.argsort(np.argsort(chosen, kind="stable"))]
    dims = ["draw", "row", *(f"axis_{axis}" for axis in range(1, values.ndim))][: values.ndim]
    return xr.DataArray(values, {"model": ("draw", [names[index] for index in chosen])}, dims, variable)


def _columns(data: Any) -> dict[str, Any]:
    """A dict may also hold matrices and single numbers, which `pm.Data` takes and a frame does not."""
    if isinstance(data, Mapping):
        columns = dict(zip(map(str, data), matched(data)[1], strict=True))
    else:
        columns = {str(name): each for name, each in to_pandas(data).items()}
    lengths = {np.shape(each)[:1] for each in columns.values()} - {()}
    require(len(lengths) == 1, "the new rows must have one length: change any other data with pm.set_data")
    return columns


def _some_draws(trace: xr.DataTree | None, size: int, rng: np.random.Generator) -> xr.Dataset:
    """As one chain."""
    if trace is None:
        return xr.Dataset(coords={"draw": range(size)})
    found = trace["posterior"].to_dataset().drop_vars(["chain", "draw"], errors="ignore")
    total = found.sizes["chain"] * found.sizes["draw"]
    chains, draws = np.divmod(np.resize(rng.permutation(total), size), found.sizes["draw"])
    picked = found.isel(chain=xr.Variable("draw", chains), draw=xr.Variable("draw", draws))
    return picked.assign_coords(draw=range(size)).expand_dims(chain=[0])


def _from_bambi(
    model: Any,
    posterior: xr.Dataset,
    rows: dict[str, Any] | None,
    variable: str | None,
    rng: np.random.Generator,
) -> Array:
    tree = xr.DataTree.from_dict({"posterior": posterior.drop_dims("__obs__", errors="ignore")})
    frame = None if rows is None else to_pandas(rows)
    try:
        bambi_models.built(model).predict(tree, "response", frame, random_seed=rng)
    except (KeyError, NameError) as error:
        raise ValueError(f"the rows or the trace lack {error}") from error
    found = {**tree["posterior_predictive"].data_vars, **tree["posterior"].data_vars}
    require_known(variable := variable or next(iter(found)), found, "variable")
    return np.asarray(found[variable].transpose("chain", "draw", ...))[0, ...]


def _from_pymc(
    model: Any,
    posterior: xr.Dataset,
    rows: dict[str, Any] | None,
    variable: str | None,
    rng: np.random.Generator,
) -> Array:
    """PyMC's own function would draw a variable from its prior again if its data seemed to have changed."""
    observed = terms.unvouched(model, model.observed_RVs)
    if variable is None and len(observed) != 1:
        names = [each.name for each in (*observed, *model.deterministics)]
        raise ValueError(f"it must observe the rows themselves in one variable, or else name one of {names}")
    require_known(variable := variable or observed[0].name, model.named_vars, "variable")
    parents = set(ancestors([model[variable]], model.free_RVs))
    free = [each for each in model.free_RVs if each in parents]
    for each in free:
        require_known(each.name, posterior.data_vars, "variable in the trace named")
    draws = [posterior[each.name].values[0].astype(each.dtype) for each in free]
    copies = {each: each.type(each.name) for each in free}
    inputs, new = list(copies.values()), {} if rows is None else _new_data(model, rows)
    target = copy_graph(model[variable], copies | new)
    if rows is not None:
        values: Any = *terms.observed_values(model, observed).values(), declaration_of(model).observations
        before = {len(each) for each in values if np.ndim(each)}
        length = next(len(each) for each in rows.values() if np.ndim(each))
        if model[variable] in observed and target.ndim == 1:
            target = change_dist_size(target, (length,)[getattr(target.owner.op, "ndim_supp", 0) or 0 :])
        _require_new_rows(target, dict(zip(inputs, draws, strict=True)), new, before - {0, 1})
    seed = int(rng.integers(2**63))
    function = pm.compile(inputs, target, random_seed=seed, mode="FAST_COMPILE", on_unused_input="ignore")
    size = posterior.sizes["draw"]
    return np.array(
        [function(*(each[at] for each in draws)) for at in track(range(size), "Predicting", size)]
    )


def _new_data(model: Any, rows: dict[str, Any]) -> dict[Any, Any]:
    new = {}
    for leaf in (each for each in model.data_vars if model.name_of(each.name) in rows):
        given = rows[model.name_of(leaf.name)]
        values = read_numbers(given, repr(leaf.name)) if np.ndim(given) == 1 else np.asarray(given)
        fits = values.dtype.kind in "biuf" and values.ndim == leaf.ndim and np.isfinite(values).all()
        if not fits or not np.allclose(values, values.astype(leaf.dtype)):
            raise ValueError(
                f"{leaf.name!r} must be complete, with {leaf.ndim} axes and numbers that fit {leaf.dtype}"
            )
        new[leaf] = leaf.type.filter_variable(values.astype(leaf.dtype))
    return new


def _require_new_rows(target: Any, draws: dict[Any, Array], new: dict[Any, Any], lengths: set[int]) -> None:
    """Anything with a value for each fitted row would be paired with the new rows by position."""
    for leaf in (
        each for each in ancestors([target], new.values()) if not each.owner and each not in new.values()
    ):
        value = (
            draws[leaf][0] if leaf in draws else leaf.get_value() if hasattr(leaf, "get_value") else leaf.data
        )
        if lengths.intersection(np.shape(value)):
            raise ValueError(
                f"{leaf.name or 'one of its arrays'} has a value for each fitted row. Hold every predictor in "
                "pm.Data, and give each its new rows"
            )
