"""Posterior draws under a hypothesis, from the separate fits of its pieces."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jeffreys.hypotheses.pieces import PointPrior

if TYPE_CHECKING:
    from jeffreys.comparison.evidences import Evidence


def mixed_trace(evidence: Evidence) -> xr.DataTree | None:
    """Each draw comes from one piece's fit, chosen by the pieces' posterior probabilities."""
    traces = [fit.trace for fit in evidence.fits]
    sampled = [trace["posterior"].to_dataset() for trace in traces if trace is not None]
    if len(traces) == 1 or not sampled:
        return traces[0]
    sizes = {dim: min(each.sizes[dim] for each in sampled) for dim in ("chain", "draw")}
    each_piece = [
        _parameters(trace, piece, sizes) for trace, (_, piece) in zip(traces, evidence.pieces, strict=True)
    ]
    # Seeded by the fits themselves, so that the same seed gives the same draws.
    rng = np.random.default_rng(np.array([fit.log_marginal for fit in evidence.fits]).view(np.uint64))
    shares = np.exp(evidence.log_shares)
    chosen = rng.choice(len(shares), tuple(sizes.values()), p=shares / shares.sum())
    variables = {
        name: (
            tuple(sizes),
            np.take_along_axis(np.stack([each[name] for each in each_piece]), chosen[None], 0)[0],
        )
        for name in each_piece[0]
        if all(name in each for each in each_piece)
    }
    coords = {dim: np.arange(size) for dim, size in sizes.items()}
    return xr.DataTree.from_dict(
        {"posterior": xr.Dataset(variables | {"piece": (tuple(sizes), chosen)}, coords)}
    )


def _parameters(trace: xr.DataTree | None, piece: Any, sizes: dict[str, int]) -> dict[str, Any]:
    """A piece's scalar parameters. The standardised coordinates are left out: they differ between pieces."""
    chains, draws = sizes.values()
    found = {} if trace is None else trace["posterior"].to_dataset().data_vars
    parameters = {
        str(name): variable.values[:chains, :draws]
        for name, variable in found.items()
        if variable.ndim == 2 and not str(name).endswith("_z")
    }
    return parameters | (
        {"effect": np.full((chains, draws), piece.value)} if isinstance(piece, PointPrior) else {}
    )
