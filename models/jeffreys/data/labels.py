"""The labels of pandas and xarray inputs: matched with each other, and put back on results."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Number

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# Zeros in the shape of a study's arrays, with their labels.
type Template = xr.DataArray | pd.Series[Any] | pd.DataFrame

_SCALARS = (float, int, type(None))


def _index(values: Any) -> pd.Index | None:
    """The labels of a Series, a pandas frame's rows, or a DataArray's one dimension."""
    if hasattr(values, "dims"):
        return values.indexes.get(values.dims[0]) if values.ndim else None
    return values.index if hasattr(values, "iloc") else None


def matched(columns: Mapping[Any, Any]) -> tuple[pd.Index | None, list[Any]]:
    """The labels of columns that stand side by side, and the columns with each label in one row.

    Columns that have no labels, or share none, stand side by side as they are.
    """
    indexes = {name: index for name, each in columns.items() if (index := _index(each)) is not None}
    if not indexes:
        return None, list(columns.values())
    first, rows = next(iter(indexes.values())), _joined(indexes)
    if rows is None:
        return first, list(columns.values())
    for name, each in columns.items():
        if name not in indexes and np.ndim(each):
            raise ValueError(f"{name} has no labels, and the others differ in theirs: label it, or none")
    moved = {name: _series(columns[name]).set_axis(_like(index, first)) for name, index in indexes.items()}
    return rows, [moved[name].reindex(rows) if name in moved else each for name, each in columns.items()]


def _series(values: Any) -> Any:
    if not hasattr(values, "dims"):
        return values
    series = values.to_pandas()
    series.attrs = values.attrs
    return series


def _like(index: pd.Index, first: pd.Index) -> pd.Index:
    """In the other index's order of levels, and as numbers or as text if that is."""
    if index.nlevels > 1:
        is_permuted = index.names != first.names and set(index.names) == set(first.names)
        return index.reorder_levels(first.names) if is_permuted else index  # type: ignore[attr-defined]
    if {index.inferred_type, first.inferred_type} == {"integer", "string"}:
        spelt = {str(label): label for label in first}
        return index.map(lambda label: spelt.get(str(label), label))
    return index


def _joined(indexes: Mapping[Any, pd.Index]) -> pd.Index | None:
    """Every label, once. None if the columns pair by position."""
    first = next(iter(indexes.values()))
    given = {name: _like(index, first) for name, index in indexes.items()}
    clashes = [
        (a, b)
        for a, b in itertools.combinations(given, 2)
        if not given[a].equals(given[b]) and not set(given[a]).isdisjoint(given[b])
    ]
    if not clashes:
        return None
    called = " and ".join(map(str, clashes[0]))
    advice = "to pair them by position, give arrays, as from .to_numpy()"
    if any(index.has_duplicates for index in given.values()):
        raise ValueError(f"{called} differ in their labels, and some repeat: make each unique or, {advice}")
    rows = first
    for index in given.values():
        # Names identify their rows. Numbers and dates may overlap by accident, or because one series is lagged.
        are_names = index.inferred_type == "string" or (all(index.names) and len(index) != len(first))
        shared = index.isin(first)
        if not (shared.all() and len(index) == len(first)) and not (are_names and shared.any()):
            raise ValueError(
                f"{called} share only some labels: to pair them by label, use a.align(b) or put them in one "
                f"frame; {advice}"
            )
        rows = rows.append(index[~index.isin(rows)]) if not shared.all() else rows
    return rows


def _matched_summaries(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Frames match by row, and then by column, the axis along which a Series broadcasts."""
    named = {f"argument {at + 1}": each for at, each in enumerate(inputs)}
    frames = {name: each for name, each in named.items() if hasattr(each, "iloc") and each.ndim == 2}
    named |= {name: each.T for name, each in zip(frames, matched(frames)[1], strict=True)}
    return tuple(
        each.T if name in frames else each for name, each in zip(named, matched(named)[1], strict=True)
    )


def aligned(*inputs: Any) -> tuple[Template | None, tuple[Any, ...]]:
    """A template with the labels of any pandas or xarray inputs, and the inputs matched by those labels."""
    for each in inputs:
        if type(each) not in _SCALARS:
            break
    else:
        return None, inputs
    if not any(hasattr(each, "dims") for each in inputs):
        inputs = _matched_summaries(inputs)
        widest = max((each for each in inputs if hasattr(each, "iloc")), key=np.ndim, default=None)
        return None if widest is None else _filled(widest, np.zeros(widest.shape)), inputs
    import xarray as xr

    if any(np.ndim(each) and not isinstance(each, xr.DataArray) for each in inputs):
        raise ValueError("labelled and unlabelled arrays cannot be mixed: make each array a DataArray")
    labelled = [each for each in inputs if isinstance(each, xr.DataArray)]
    for dim in {dim for each in labelled for dim in each.dims}:
        having = [at for at, each in enumerate(labelled) if dim in each.indexes]
        rows = _joined({f"array {at + 1}": labelled[at].indexes[dim] for at in having}) if having else None
        if rows is not None:
            labelled = [each.reindex({dim: rows}) if dim in each.indexes else each for each in labelled]
    # What differs now shares no label, and pairs by position.
    labelled = list(xr.align(*labelled, join="override"))
    broadcast = xr.broadcast(*labelled)
    coords = {name: coord for each in broadcast for name, coord in each.coords.items()}
    values = (each.values for each in broadcast)
    template = xr.DataArray(np.zeros(broadcast[0].shape), coords, broadcast[0].dims)
    return template, tuple(next(values) if isinstance(each, xr.DataArray) else each for each in inputs)


def _filled(template: Any, values: Any) -> Any:
    if hasattr(template, "dims"):
        return template.copy(data=values)
    import pandas as pd

    return (pd.Series if template.ndim == 1 else pd.DataFrame)(values, *template.axes)


def labelled(values: Number, template: Template | None) -> Number:
    if template is None or np.shape(values) != template.shape:
        return values
    return _filled(template, values)  # type: ignore[no-any-return]  # It serves wherever an array does.


def row_labels(template: Any, shape: tuple[int, ...]) -> pd.Index:
    """An index for the elements of an array of this shape, one in each row. Axes without labels are numbered."""
    import pandas as pd

    if not shape:
        return pd.RangeIndex(1)
    axes: list[pd.Index] = [pd.RangeIndex(size) for size in shape]
    if template is not None:
        own: Any = (
            [template.get_index(dim) for dim in template.dims]
            if hasattr(type(template), "dims")
            else template.axes
        )
        for at, axis in enumerate(own, len(shape) - len(own)):
            axes[at] = axis if len(axis) == shape[at] else axes[at]
    if len(axes) == 1:
        return axes[0]
    rows = [axis[places.ravel()] for axis, places in zip(axes, np.indices(shape), strict=True)]
    return pd.MultiIndex.from_arrays([each.get_level_values(k) for each in rows for k in range(each.nlevels)])


def shared_labels(templates: Iterable[Template | None]) -> Template | None:
    """The labels of studies that are combined element by element, which must therefore agree."""
    given: list[Any] = [template for template in templates if template is not None]
    for other in given[1:]:
        if hasattr(given[0], "iloc") and hasattr(other, "iloc"):
            # As everywhere, pandas objects that share no label pair by position.
            pairs = zip(given[0].axes[::-1], other.axes[::-1], strict=False)
            agree = all(a.equals(b) or set(a).isdisjoint(b) for a, b in pairs)
        else:
            agree = type(other) is type(given[0]) and other.equals(given[0])
        if not agree:
            raise ValueError(
                "labelled studies can be combined only if their dimensions and coordinates are equal"
            )
    return given[0] if given else None
