"""Two groups' observations from a frame in long form."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jeffreys.arrays import Array
from jeffreys.data.frames import as_frame, read_column
from jeffreys.data.names import require_known
from jeffreys.data.raw import Samples
from jeffreys.data.samples import read_sample


def chosen_rows(data: Any, group: str, order: Sequence[Any] | None) -> pd.DataFrame:
    """The frame less the rows of any group beyond the two that `order` names."""
    frame = as_frame(data)
    if order is None or isinstance(order, str) or len(order) != 2:
        return frame
    groups = read_column(frame, str(group), labels=True)
    counts = Counter(groups.dropna().tolist())
    if len(counts) <= 2 or not counts.keys() >= set(order):
        return frame
    for label, chosen in itertools.product(counts.keys() - set(order), order):
        is_word = isinstance(label, str) and not any(
            map(str.isdigit, label)
        )  # Numbered labels are all alike.
        is_near = is_word and get_close_matches(label, [str(chosen)], cutoff=0.7)
        if is_near and 5 * counts[label] <= counts[chosen]:
            raise ValueError(
                f"the rare group {label!r} may be {chosen!r} misspelt: correct it, or remove its rows"
            )
    return frame[(groups.isin(order) | groups.isna()).to_numpy()]


def two_groups(
    frame: pd.DataFrame, value: str, group: str, order: Sequence[Any] | None
) -> tuple[Array, NDArray[np.int64], list[Any]]:
    """Each row's value (NaN if missing) and group (0, 1, or −1 if missing), and the two labels."""
    require_known(value, frame.columns, "column")
    values = read_sample(frame[value], f"column {value!r}")
    groups = pd.Categorical(read_column(frame, group, labels=True)).remove_unused_categories()
    labels = groups.categories.tolist()
    if len(labels) != 2:
        counts = Counter(groups.dropna().tolist()).most_common(8)
        found = ", ".join(f"{label!r} ({count} rows)" for label, count in counts) or "none"
        advice = "; to compare two of them, name those in order" * (len(labels) > 2)
        raise ValueError(
            f"the test needs two groups, but column {group!r} has {len(labels)}: {found}" + advice
        )
    if order is not None:
        if isinstance(order, str) or len(order) != 2 or set(order) != set(labels):
            raise ValueError(f"order must list the two groups {labels[0]!r} and {labels[1]!r}, not {order!r}")
        groups, labels = groups.reorder_categories(list(order)), list(order)
    return values, groups.codes.astype(np.int64), labels


def samples_by_group(
    data: Any, value: str, group: str, order: Sequence[Any] | None, subject: str | None = None
) -> tuple[Samples, int, Any]:
    """The two samples, paired by any `subject`; the rows dropped; and which complete rows are of the second."""
    frame, value, group = chosen_rows(data, group, order), str(value), str(group)
    values, codes, labels = two_groups(frame, value, group, order)
    if subject is None:
        codes[np.isnan(values)] = -1
        samples = values[codes == 0], values[codes == 1]
    else:
        samples = _by_subject(values, codes, read_column(frame, str(subject), labels=True))
    raw = Samples(samples, labels, subject is not None, value, group)
    return raw, len(values) - sum(map(len, samples)), codes[codes >= 0] == 1


def _by_subject(values: Array, groups: NDArray[np.int64], subjects: pd.Series[Any]) -> tuple[Array, Array]:
    """The two values of each subject who has both, in order of first appearance."""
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
    pairs = table.reshape(-1, 2)
    first, second = pairs[~np.isnan(pairs).any(axis=1)].T
    return first, second
