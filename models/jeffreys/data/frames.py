"""Two groups' observations from a pandas or polars frame in long form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jeffreys.arrays import Array
from jeffreys.data.names import require_known
from jeffreys.data.samples import read_sample

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}


def as_frame(data: Any) -> pd.DataFrame | nw.DataFrame[Any]:
    if isinstance(data, Mapping):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        names = pd.Index(map(str, data.columns))
        if names.has_duplicates:
            raise ValueError(f"the data have two columns named {names[names.duplicated()][0]!r}: rename one")
        return data.set_axis(names, axis=1)
    try:
        frame: Any = nw.from_native(data)
    except TypeError:
        raise ValueError(f"data must be a pandas or polars frame, not a {type(data).__name__}") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def read_column(frame: pd.DataFrame | nw.DataFrame[Any], name: str) -> pd.Series:
    """A column as a pandas series with a plain index. Numbers get a NumPy type, with NaN for missing."""
    require_known(name, frame.columns, "column")
    if isinstance(frame, pd.DataFrame):
        column = frame[name].reset_index(drop=True)
    else:
        series = frame[name]
        column = pd.Series(series.to_numpy(), copy=False)
        if isinstance(series.dtype, nw.Enum):
            column = column.astype(pd.CategoricalDtype(list(series.dtype.categories)))
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMBERS:
        return column.where(column.notna(), np.nan).astype(float)
    if column.dtype.kind in "iuf" and not isinstance(column.dtype, np.dtype):
        return column.astype(
            getattr(column.dtype, "numpy_dtype", float) if column.dtype.kind == "f" else float
        )
    return column


def column(data: Any, name: str) -> pd.Series[Any]:
    try:
        frame = nw.from_native(data, eager_only=True)
    except TypeError:
        raise ValueError(f"data must be a pandas or polars DataFrame, not {type(data).__name__}") from None
    require_known(name, frame.columns, "column")
    series: pd.Series[Any] = frame.get_column(name).to_pandas().reset_index(drop=True)
    if frame.schema[name] == nw.Categorical and not frame.implementation.is_pandas_like():
        # Outside pandas, only an enum's categories have an order that the user chose.
        return series.astype(object)
    return series


def two_groups(
    data: Any, value: str, group: str, order: Sequence[Any] | None
) -> tuple[Array, NDArray[np.int64], list[Any]]:
    """Each row's value (NaN if missing) and group (0, 1, or −1 if missing), and the two labels."""
    values = read_sample(column(data, value), f"column {value!r}")
    groups = column(data, group).astype("category").cat.remove_unused_categories()
    labels = groups.cat.categories.tolist()
    if len(labels) != 2:
        counts = Counter(groups.dropna().tolist()).most_common(8)
        found = ", ".join(f"{label!r} ({count} rows)" for label, count in counts) or "none"
        raise ValueError(f"a t test needs two groups, but column {group!r} has {len(labels)}: {found}")
    if order is not None:
        if isinstance(order, str) or len(order) != 2 or set(order) != set(labels):
            raise ValueError(f"order must list the two groups {labels[0]!r} and {labels[1]!r}, not {order!r}")
        labels = list(order)
    return values, groups.cat.reorder_categories(labels).cat.codes.to_numpy().astype(np.int64), labels


def by_subject(values: Array, groups: NDArray[np.int64], subjects: pd.Series[Any]) -> tuple[Array, Array]:
    """Each subject's two values in order of first appearance, with NaN where one is absent."""
    codes, names = pd.factorize(subjects)
    usable = (codes >= 0) & (groups >= 0)
    cells = 2 * codes[usable] + groups[usable]
    repeated = np.flatnonzero(np.bincount(cells) > 1)
    if repeated.size:
        raise ValueError(
            f"subject {names.tolist()[repeated[0] // 2]!r} has several rows in one group; "
            "average them first, or use Anova"
        )
    table = np.full(2 * len(names), np.nan)
    table[cells] = values[usable]
    return table[0::2], table[1::2]
