"""Posterior draws: those of one number by its name, and those of a hypothesis from the fits of its pieces."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jeffreys.arrays import Array
from jeffreys.data.names import element_place, split_element
from jeffreys.hypotheses.pieces import PointPrior

if TYPE_CHECKING:
    from bridgestats import Estimate


class NoParameter(ValueError):
    """The model has no variable, or no element, of this name."""


def scalar_draws(trace: xr.DataTree | None, parameter: str, model_name: str) -> Array:
    """Those of a scalar variable or of an element such as "beta[age]", shaped (chain, draw)."""
    posterior = xr.Dataset() if trace is None else trace["posterior"].to_dataset()
    name, inside = split_element(parameter, posterior.data_vars)
    coefficients = (
        list(map(str, posterior["coefficient"].values)) if "coefficient" in posterior.coords else []
    )
    if name is None and parameter in coefficients:
        return posterior["coefficients"].values[..., coefficients.index(parameter)]
    if name is None:
        names = [
            str(name) + "[…]" * (each.ndim > 2) for name, each in posterior.items() if name != "coefficients"
        ]
        listed = ", ".join(each for each in coefficients + names if "_z" not in (each[-2:], each[-5:-3]))
        raise NoParameter(f"{model_name} has no scalar parameter {parameter!r}; it has: {listed or 'none'}")
    draws = posterior[name].transpose("chain", "draw", ...)
    axes, flat = (
        [draws[dim].values.tolist() for dim in draws.dims[2:]],
        draws.values.reshape(*draws.shape[:2], -1),
    )
    place = element_place(inside, axes) if inside else 0 if flat.shape[2] == 1 else None
    if place is None:
        example = f"{name}[{', '.join(str(axis[0]) for axis in axes)}]" if axes else name
        # Only a label that is lacking shows that the model leaves this number out.
        kind = NoParameter if inside and len(inside.split(",")) == len(axes) else ValueError
        raise kind(f"{model_name} has no scalar parameter {parameter!r}; name one such as {example!r}")
    return flat[..., place]


def require_one_element(traces: Sequence[xr.DataTree | None], parameter: str) -> None:
    """An index may fall on another label in each model."""
    found = set()
    for posterior in (trace["posterior"].to_dataset() for trace in traces if trace is not None):
        name, inside = split_element(parameter, posterior.data_vars)
        if name is not None and inside:
            dims = [dim for dim in posterior[name].dims if dim not in ("chain", "draw")]
            axes = [posterior[dim].values.tolist() for dim in dims]
            place, indices = element_place(inside, axes), [range(len(axis)) for axis in axes]
            if place is not None and axes != list(map(list, indices)):
                found.add(f"{name}[{', '.join(map(str, list(product(*axes))[place]))}]")
    if len(found) > 1:
        raise ValueError(
            f"{parameter} is another element in each model, {sorted(found)}: name it by its label"
        )


def mixed_trace(
    fits: Sequence[Estimate], pieces: Sequence[Any], log_shares: Sequence[float], *, shared_only: bool = False
) -> xr.DataTree | None:
    """Each draw comes from one piece's fit, chosen by the pieces' posterior probabilities.

    The variables are named as in the study's model of the whole hypothesis.
    """
    found = [fit.trace and fit.trace["posterior"].to_dataset() for fit in fits]
    sampled = [each for each in found if each is not None]
    if len(fits) == 1 or not sampled:
        return fits[0].trace
    coords = {dim: np.arange(min(each.sizes[dim] for each in sampled)) for dim in ("chain", "draw")}
    # Seeded by the fits themselves, so that the same seed gives the same draws.
    rng = np.random.default_rng(np.array([fit.log_marginal for fit in fits]).view(np.uint64))
    shares = np.exp(log_shares)
    chosen = xr.DataArray(
        rng.choice(len(fits), [*map(len, coords.values())], p=shares / shares.sum()), coords
    )
    parts = []
    for each, piece in zip(found, pieces, strict=True):
        part = xr.Dataset() if each is None else each.isel(coords).assign_coords(coords)
        part = part.drop_vars([name for name in part.data_vars if str(name).endswith("_z")])
        parts.append(
            part.assign(effect=chosen * 0.0 + piece.value) if isinstance(piece, PointPrior) else part
        )
    shared = [name for name in parts[0].data_vars if all(name in part for part in parts)]
    mixed = xr.concat([part[shared] for part in parts], "of").isel(of=chosen)
    if shared_only:
        return xr.DataTree.from_dict({"posterior": mixed})
    mixed = mixed.assign(piece=chosen)
    for k, (part, piece) in enumerate(zip(parts, pieces, strict=True)):
        own = [name for name in part.data_vars if name not in shared] + ["effect"] * (
            "effect" in part and not isinstance(piece, PointPrior)
        )
        mixed = mixed.assign({f"{name}_{k}": part[name] for name in own})
    return xr.DataTree.from_dict({"posterior": mixed})
