"""The one reader of data: any frame or array becomes pandas columns, with NaN for whatever is missing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from jeffreys.arrays import Array
from jeffreys.data import spelling
from jeffreys.data.codes import AS_WRITTEN, INSIST, is_as_written, require_observations
from jeffreys.data.labels import matched
from jeffreys.data.names import require_known
from jeffreys.data.text import holds_numbers, text_labels, text_numbers

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame of observations, with text for its column names."""
    frame = to_pandas(data)
    names = pd.Index([str(name) for name in frame.columns], dtype="str")
    if names.has_duplicates:
        raise ValueError(f"the data have two columns named {names[names.duplicated()][0]!r}: rename one")
    frame = frame.set_axis(names, axis=1)
    if is_as_written(data):
        frame.attrs[AS_WRITTEN] = True
        return frame
    # Row numbers that a file kept would be one of the terms in "y ~ .".
    row_names = list(filter(re.compile(spelling.ROW_NAMES).fullmatch, names.tolist()))
    return _observations(frame.drop(columns=row_names) if row_names else frame)


def read_column(frame: pd.DataFrame, name: str, *, labels: bool = False) -> pd.Series:
    """A column with a plain index. Numbers get a NumPy type, and so does text that holds numbers.

    With `labels`, the column names groups, so its text is never read as numbers.
    """
    require_known(name, frame.columns, "column")
    column, called = _plain(frame[name], name), f"column {name!r}"
    if column.dtype == object and not all(map(pd.api.types.is_hashable, column.dropna().head(100))):
        raise ValueError(f"{called} holds lists or records, not numbers or labels")
    if _is_text(column):
        advice = f"; if it holds groups, write C({spelling.quoted(name)})"
        if labels or not holds_numbers(column, called, advice):
            return column if is_as_written(frame) else text_labels(column, called)
        column = text_numbers(column, called, advice)
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    if (column.cat.categories if is_factor else column).dtype.kind in "iuf" and not is_as_written(frame):
        require_observations(np.asarray(column.astype(float), float), called, labels=labels or is_factor)
    return column


def read_numbers(values: Any, name: str) -> Array:
    """One column of any container as floats."""
    column = _plain(values, name)
    if _is_text(column):
        column = text_numbers(column, name)
    elif isinstance(column.dtype, pd.CategoricalDtype):
        column = _plain(column.astype(object), name)
    if column.dtype.kind in "biuf" or column.dtype == object:
        with suppress(TypeError, ValueError):
            return column.to_numpy(float, copy=True, na_value=np.nan)
    raise ValueError(f"{name} must hold real numbers, not {column.dtype}")


def to_pandas(data: Any) -> pd.DataFrame:
    """Any frame in pandas' form, with every row and column that it came with."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return _spread(data.to_frame())
    if hasattr(data, "dims"):
        return _from_xarray(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if not isinstance(data, Mapping):
        frame = pd.DataFrame(_columns(data))
        # What was a pandas frame's index is no column of it.
        levels = [name for name in _from_pandas(data).get("index_columns", ()) if name in list(frame)]
        return frame.set_index(levels) if levels else frame
    scalars = {name: each for name, each in data.items() if pd.api.types.is_scalar(each)}
    given = {n: pd.Series(e) if isinstance(e, Mapping) else e for n, e in data.items() if n not in scalars}
    index, values = matched(given)
    columns = {
        name: _series(each, f"column {name!r}").array for name, each in zip(given, values, strict=True)
    }
    if len({len(each) for each in columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(each)}" for name, each in columns.items())
        raise ValueError(f"the columns must have equal lengths, but {lengths}")
    return pd.DataFrame({name: (columns | scalars)[name] for name in data}, index)


def _from_xarray(data: Any) -> pd.DataFrame:
    if len({frozenset(each.dims) for each in getattr(data, "data_vars", {}).values()}) > 1:
        raise ValueError(
            "the Dataset's variables have different dimensions, so rows would repeat observations: select "
            "those that you need, and make any that describe a whole row or column coordinates with set_coords"
        )
    is_table = not hasattr(data, "data_vars") and data.ndim == 2 and data.name is None
    frame: pd.DataFrame = data.to_pandas() if is_table else _spread(data.to_dataframe())
    return frame


def _spread(frame: pd.DataFrame) -> pd.DataFrame:
    """With a column for each named level of the index, unless it only numbers the rows."""
    if frame.index.nlevels == 1 and frame.index.is_unique:
        return frame
    return frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])


def _columns(data: Any) -> dict[str, pd.Series]:
    """The columns of a polars frame, an Arrow table, or any other that narwhals knows."""
    try:
        frame: Any = nw.from_native(pa.table(data) if isinstance(data, pa.RecordBatch) else data)
    except TypeError:
        raise ValueError(
            "data must be a pandas or polars frame, an Arrow table, an xarray Dataset or a dict of columns, "
            f"not a {type(data).__name__}"
        ) from None
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    # A table that came from pandas says which dictionaries are in a declared order.
    declared = [e["name"] for e in _from_pandas(data).get("columns", ()) if e["pandas_type"] == "categorical"]
    return {
        name: frame[name].to_native().to_pandas()
        if name in declared
        else _series(frame[name].to_native(), name)
        for name in frame.columns
    }


def _from_pandas(data: Any) -> dict[str, Any]:
    return (data.schema.pandas_metadata if isinstance(data, pa.Table | pa.RecordBatch) else None) or {}


def _series(values: Any, name: str) -> pd.Series:
    """One column of any container, in which nulls and masks are pandas' missing values."""
    if isinstance(values, pd.Series):
        if not isinstance(values.dtype, pd.ArrowDtype):
            return values
        values = pa.array(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        if pa.types.is_dictionary(values.type) and not values.type.ordered:
            # Its dictionary is in order of appearance, which nobody chose.
            return _plain(values.cast(values.type.value_type), name).astype("category")
        return values.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)  # type: ignore[no-any-return]
    if isinstance(series := nw.from_native(values, series_only=True, pass_through=True), nw.Series):
        if isinstance(series.dtype, nw.Enum):
            return pd.Series(series.to_list(), dtype=pd.CategoricalDtype(list(series.dtype.categories)))
        is_beyond_arrow = series.dtype in (nw.Object, nw.Int128, nw.UInt128)
        return _series(series.to_list() if is_beyond_arrow else series.to_arrow(), name)
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return _series(pd.Series(values), name)
    if hasattr(values, "columns") and len(values.columns) == 1:
        return _series(to_pandas(values).iloc[:, 0], name)
    if isinstance(values, list | tuple):
        values = np.array([None if each is np.ma.masked else each for each in values], dtype=object)
    array = np.atleast_1d(np.asanyarray(values))
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be one column of observations, but has shape {array.shape}")
    array = array.reshape(-1)
    if array.dtype.kind == "S" or not array.dtype.isnative:
        array = array.astype(str if array.dtype.kind == "S" else array.dtype.newbyteorder())
    column = pd.Series(np.ma.getdata(array))
    if np.ma.is_masked(array):
        column = (column.astype(object) if array.dtype == bool else column).mask(np.ma.getmaskarray(array))
    return column.infer_objects()


def _plain(values: Any, name: str) -> pd.Series:
    """A column with a plain index, and a NumPy type if it holds numbers."""
    column = _series(values, name).reset_index(drop=True)
    if column.dtype == object and pd.api.types.infer_dtype(column.dropna()) in _NUMBERS:
        column = column.where(column.notna(), np.nan).infer_objects()
        return column.astype(float) if column.dtype == object else column
    kind = column.dtype.kind
    if kind not in "biuf" or isinstance(column.dtype, np.dtype):
        return column
    if kind in "iu" and column.hasnans and column.dropna().gt(2**53).any():
        return column.astype("category")  # Identifiers, which would run together as floats.
    if kind != "f" and column.hasnans:
        return column.astype(object).where(column.notna(), np.nan) if kind == "b" else column.astype(float)
    return column.astype(getattr(column.dtype, "numpy_dtype", bool if kind == "b" else float))


def _is_text(column: pd.Series) -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if values.dtype == object:
        return any(isinstance(each, str) for each in values)
    return isinstance(values.dtype, pd.StringDtype)


def _observations(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the further headers that a file may have left in a frame. Refuses a closing row of totals."""
    if len(frame) < 3 or frame.columns.empty:
        return frame
    is_kept = np.arange(len(frame)) >= spelling.extra_headers(frame)
    if all(isinstance(each, pd.StringDtype) for each in frame.dtypes):
        # Files that were joined end to end repeat their header.
        is_kept &= frame.ne(list(frame.columns)).any(axis=1).to_numpy() | (len(frame.columns) == 1)
    if not is_kept.all():
        frame = frame[is_kept].apply(_inferred)
    for names in (frame.index.get_level_values(0), frame.iloc[:, 0].array):
        closing = list(names[-spelling.CLOSING_ROWS :])
        short = spelling.short_summaries(closing)
        for label in (each for each in closing[::-1] if isinstance(each, str)):
            is_summary = label in short or re.fullmatch(f"{spelling.SUMMARY}:?", label.strip(), re.IGNORECASE)
            if is_summary and (names == label).sum() == 1:
                raise ValueError(
                    f"the closing row {label!r} holds totals or other summaries: leave it out; {INSIST}"
                )
    return frame


def _inferred(column: pd.Series) -> pd.Series:
    """As numbers, if only the headers had made it text."""
    with suppress(ValueError, TypeError):
        return pd.to_numeric(column)
    return column
