"""An estimate and its trace in one netCDF file."""

import json
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from bridgestats.adapter.checks.comparability import Basis
from bridgestats.adapter.checks.improper import ImproperPart, Prior
from bridgestats.results import Diagnostics, Estimate

FORMAT_VERSION = 1
GROUP = "marginal_likelihood"


def save(estimate: Estimate, path: str | PathLike[str]) -> None:
    """Write an estimate and its trace to a netCDF file, which ArviZ reads as that trace.

    The group "marginal_likelihood" holds the estimate, its diagnostics, and what is needed to check a
    comparison, the observed values included. Its attribute `format_version` is 1.

    Parameters
    ----------
    estimate : Estimate
    path : str or path
        A file that is there is replaced.

    Examples
    --------
    >>> import tempfile
    >>> import bridgestats
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bridgestats.save(bridgestats.Estimate(-12.5, 0.001), f"{folder}/fit.nc")
    ...     print(bridgestats.load(f"{folder}/fit.nc").log_marginal)
    -12.5
    """
    if not isinstance(estimate, Estimate):
        raise ValueError(f"Expected an Estimate and then a path, not {type(estimate).__name__}.")
    group = xr.Dataset(
        {"log_marginal": estimate.log_marginal, "error": estimate.error},
        attrs={"format_version": FORMAT_VERSION, "diagnostics": _text(asdict(estimate.diagnostics))},
    )
    if basis := estimate.basis:
        group = group.assign(observed=("observation", basis.values), measure=("observation", basis.measures))
        group.attrs |= {"token": _text(basis.token), "improper": _text(asdict(basis.improper))}
    tree = xr.DataTree() if estimate.trace is None else estimate.trace.copy()
    tree[GROUP] = group
    tree.to_netcdf(path, engine="h5netcdf")


def load(path: str | PathLike[str] | xr.DataTree) -> Estimate:
    """Read an estimate that `save` wrote.

    Parameters
    ----------
    path : str, path or xarray.DataTree
        The file, or its contents as ArviZ or xarray read them.

    Returns
    -------
    Estimate
        With its trace and diagnostics.

    Examples
    --------
    >>> import tempfile
    >>> import bridgestats
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bridgestats.save(bridgestats.Estimate(-12.5, 0.001), f"{folder}/fit.nc")
    ...     print(bridgestats.load(f"{folder}/fit.nc").error)
    0.001
    """
    tree = path if isinstance(path, xr.DataTree) else xr.load_datatree(path, engine="h5netcdf")
    if GROUP not in tree.children:
        raise ValueError(
            "This trace holds no marginal likelihood. Write one with bridgestats.save, or give the trace together "
            "with its model."
        )
    group, trace = tree[GROUP].to_dataset(), tree.drop_nodes(GROUP)
    if (version := group.attrs.get("format_version")) != FORMAT_VERSION:
        raise ValueError(
            f"The estimate has format version {version}, and this release reads version {FORMAT_VERSION}. "
            "Upgrade jeffreys."
        )
    diagnostics = Diagnostics(**_fields(json.loads(group.attrs["diagnostics"]), tuple))
    basis = _basis(group) if "observed" in group else None
    numbers = float(group["log_marginal"]), float(group["error"])
    return Estimate(*numbers, diagnostics, (lambda: trace) if trace.children else None, lambda: basis)


def _text(value: Any) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


def _fields(record: dict[str, Any], sequence: Any) -> dict[str, Any]:
    return {name: sequence(value) if isinstance(value, list) else value for name, value in record.items()}


def _basis(group: xr.Dataset) -> Basis:
    part = json.loads(group.attrs["improper"])
    priors = [Prior(**_fields(each, np.array)) for each in part["priors"]]
    improper = ImproperPart(priors, part["constant"], tuple(part["potentials"]), np.array(part["tilt"]))
    return Basis(
        json.loads(group.attrs["token"]), group["observed"].values, group["measure"].values, improper
    )
