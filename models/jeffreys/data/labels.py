"""xarray labels, taken off a constructor's inputs and put back on results."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Number

if TYPE_CHECKING:
    import xarray as xr


def aligned(*inputs: Any) -> tuple[xr.DataArray | None, tuple[Any, ...]]:
    """A template with the dimensions of any DataArray inputs, and the inputs broadcast by dimension name."""
    for each in inputs:
        if hasattr(each, "dims"):
            break
    else:
        return None, inputs
    import xarray as xr

    if any(np.ndim(each) and not isinstance(each, xr.DataArray) for each in inputs):
        raise ValueError("labelled and unlabelled arrays cannot be mixed: make each array a DataArray")
    labelled = xr.align(*(each for each in inputs if isinstance(each, xr.DataArray)), join="exact")
    broadcast = xr.broadcast(*labelled)
    coords = {name: coord for each in broadcast for name, coord in each.coords.items()}
    values = (each.values for each in broadcast)
    template = xr.DataArray(np.zeros(broadcast[0].shape), coords, broadcast[0].dims)
    return template, tuple(next(values) if isinstance(each, xr.DataArray) else each for each in inputs)


def labelled(values: Number, template: xr.DataArray | None) -> Number:
    if template is None or np.shape(values) != template.shape:
        return values
    return template.copy(data=values)


def shared_labels(templates: Iterable[xr.DataArray | None]) -> xr.DataArray | None:
    """The labels of studies that are combined element by element, which must therefore agree."""
    given = [template for template in templates if template is not None]
    if not all(template.equals(given[0]) for template in given[1:]):
        raise ValueError(
            "labelled studies can be combined only if their dimensions and coordinates are equal"
        )
    return given[0] if given else None
