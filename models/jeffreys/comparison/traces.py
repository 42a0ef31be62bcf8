"""Posterior draws under a hypothesis, from the separate fits of its pieces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jeffreys.hypotheses.pieces import PointPrior

if TYPE_CHECKING:
    from bridgestats import Estimate


def mixed_trace(
    fits: Sequence[Estimate], pieces: Sequence[Any], log_shares: Sequence[float]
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
    mixed = xr.concat([part[shared] for part in parts], "of").isel(of=chosen).assign(piece=chosen)
    for k, (part, piece) in enumerate(zip(parts, pieces, strict=True)):
        own = [name for name in part.data_vars if name not in shared] + ["effect"] * (
            "effect" in part and not isinstance(piece, PointPrior)
        )
        mixed = mixed.assign({f"{name}_{k}": part[name] for name in own})
    return xr.DataTree.from_dict({"posterior": mixed})
