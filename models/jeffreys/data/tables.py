"""Tables of counts: read without their totals, and told from rows of observations."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, count, require
from jeffreys.data.labels import matched
from jeffreys.data.names import require_known

if TYPE_CHECKING:
    import pandas as pd

type Categories = list[list[str]] | None

# A line that is the sum of the others is taken for a real category if chance gives that more often than this.
# Totals seldom come first, so it takes more to suspect them there.
_COINCIDENCE = {-1: 0.02, 0: 0.004}
_SIDES = ("row", "column")
_COUNT_NAMES = r"n|counts?|freq|frequency|frequencies|n[_ .]?obs|tally"


def read_counts(table: Any, *, check_totals: bool) -> tuple[Array, int, Categories]:
    """The counts, how many observations had a missing label, and any labels of the rows and of the columns."""
    is_labelled = hasattr(table, "columns") or hasattr(table, "dims") or isinstance(table, dict)
    values, dropped, labels = (
        _labelled_counts(table, check_totals) if is_labelled else (_rows_matched(table), 0, None)
    )
    counts = np.asarray(count(values, "each count in the table", 0))
    if counts.ndim != 2 or min(counts.shape) < 2:
        raise ValueError(f"a table needs at least 2 rows and 2 columns, not the shape {counts.shape}")
    for side, lines in (("row", counts), ("column", counts.T)) if check_totals else ():
        for end, at in (("last", -1), ("first", 0)):
            if _is_total(lines, at):
                raise ValueError(
                    f"the counts in the {end} {side} are totals of the other {side}s: leave it out or, if it "
                    "is a real category, give check_totals=False"
                )
    return counts, dropped, labels


def read_categories(counts: Any) -> tuple[Array, int, list[str] | None]:
    """One variable's counts, how many observations had a missing label, and any labels."""
    if (
        isinstance(counts, Mapping)
        or hasattr(counts, "iloc")
        or hasattr(counts, "columns")
        or hasattr(counts, "dims")
    ):
        import pandas as pd

        given = counts.to_pandas() if hasattr(counts, "dims") else counts
        if isinstance(given, pd.Series) and _is_observations(given):
            raise ValueError(
                f"column {given.name!r} seems to hold observations, not a count for each category: count them with "
                "Multinomial.from_frame or, if they are counts, pass them as a list"
            )
        if not hasattr(given, "columns"):
            given = pd.Series(given).to_frame("count")
            given.attrs = getattr(counts, "attrs", {})
        values, dropped, labels = _labelled_counts(given, check_totals=True)
        values, names = values[:, 0] if values.shape[1] == 1 else values, labels and labels[0]
        require(
            not names or len(set(names)) == len(names), "each category must have one count, and its own label"
        )
    else:
        values, dropped, names = counts, 0, None
    found = np.asarray(count(values, "each count", 0))
    require(
        found.ndim == 1 and found.size > 1,
        f"counts must list two or more categories, not the shape {found.shape}",
    )
    return found, dropped, names or None


def _is_observations(column: Any) -> bool:
    """Whether it is a frame's column, with row numbers for labels, that repeats a few values."""
    is_numbered = column.name is not None and column.index.name is None and column.index.dtype.kind == "i"
    return bool(is_numbered and len(column) >= max(10, 2 * column.nunique()))


def _rows_matched(table: Any) -> Any:
    """Rows such as those of `value_counts` list the same categories, each in its own order."""
    if not isinstance(table, list | tuple):
        return table
    return matched({f"row {at + 1}": row for at, row in enumerate(table)})[1]


def _is_total(lines: Array, at: int) -> bool:
    total, others = lines[at], np.delete(lines, at, axis=0)
    if others.any(axis=1).sum() < 2 or not np.array_equal(total, others.sum(0)):
        return False
    has_both_margins = (
        len(total) > 2 and 2 * total[at] == total.sum() and (2 * others[:, at] == others.sum(1)).all()
    )
    # Two Poisson counts of mean m are equal with a chance of about 1 / √(4πm).
    log_chance = -np.log(4 * math.pi * total[total > 0]).sum() / 2
    return bool(has_both_margins or log_chance < math.log(_COINCIDENCE[at]))


def _labelled_counts(table: Any, check_totals: bool) -> tuple[Array, int, Categories]:
    import pandas as pd

    from jeffreys.data import spelling
    from jeffreys.data.codes import is_as_written
    from jeffreys.data.frames import read_numbers, to_pandas

    frame = (
        table.to_pandas() if getattr(table, "ndim", 0) == 2 and hasattr(table, "dims") else to_pandas(table)
    )
    if isinstance(frame.index, pd.RangeIndex) and frame.size and isinstance(frame.iloc[0, 0], str):
        first = frame.iloc[:, 0]
        if not spelling.label_values(first.dropna().astype("str").tolist()):  # The rows' labels.
            frame = frame.iloc[:, 1:].set_axis(pd.Index(first))
    if not is_as_written(table):
        _refuse_labels_as_counts(frame)
    columns = [read_numbers(each, "each count in the table") for _, each in frame.items()]
    counts = np.array(columns).reshape(frame.shape[::-1]).T
    sides = [[str(each).strip() for each in side] for side in (frame.index, frame.columns)]
    # pandas.crosstab(..., margins=True) gives both totals one name.
    margin = "All" if counts.size and sides[0][-1] == sides[1][-1] == "All" else None
    totals = [
        np.array([check_totals and (e == margin or spelling.is_total(e)) for e in side], bool)
        for side in sides
    ]
    for side, labels, found, lines in zip(_SIDES, sides, totals, (counts, counts.T), strict=True):
        if not (lines[found] == lines[~found].sum(0)).all():
            raise ValueError(
                f"the {side} {labels[int(found.argmax())]!r} is named like a total, but is not the sum of the "
                "others: leave it out or, if it is a real category, give check_totals=False"
            )
    frame = pd.DataFrame(counts, frame.index, frame.columns).loc[~totals[0], ~totals[1]]
    known = frame.loc[frame.index.to_flat_index().notna(), frame.columns.to_flat_index().notna()]
    if not is_as_written(table):
        known = known.loc[_are_categories(known.sum(axis=1)), _are_categories(known.sum())]
    is_named = not all(isinstance(side, pd.RangeIndex) for side in known.axes)
    categories = [list(map(str, side)) for side in known.axes] if is_named else None
    return known.to_numpy(), int(frame.sum().sum() - known.sum().sum()), categories


def _refuse_labels_as_counts(frame: pd.DataFrame) -> None:
    """Rows that are labelled by numbers look like a column of counts once the index is lost."""
    import pandas as pd

    from jeffreys.data import spelling

    if (
        not isinstance(frame.index, pd.RangeIndex)
        or frame.shape[1] < 3
        or not isinstance(frame.columns[0], str)
    ):
        return
    name, *others = map(str, frame.columns)
    if re.fullmatch(_COUNT_NAMES, others[-1], re.IGNORECASE):
        raise ValueError(
            f"this frame has a row for each cell: use Contingency.from_frame(..., counts={others[-1]!r})"
        )
    first = pd.to_numeric(frame.iloc[:, 0], errors="coerce")
    steps = first.sort_values().diff().iloc[1:]
    is_scale = (
        steps.nunique() == 1
        and steps.min() > 0
        and (len(first) > 2 or (first.min() < 2 and steps.min() == 1))
    )
    is_named_apart = spelling.label_values(others) and not spelling.label_values([name])
    if is_scale or is_named_apart or frame.columns.name or re.fullmatch(spelling.ROW_NAMES, name):
        raise ValueError(
            f"column {name!r} seems to hold the rows' labels: leave it out or make it the index; if it holds "
            "counts, give the table as an array"
        )


def _are_categories(sizes: pd.Series) -> list[bool]:
    """Which of the rows or columns with these totals have a label that is not a mark for a missing value."""
    from jeffreys.data import spelling
    from jeffreys.data.text import require_real_labels

    labels = [str(each) for each in sizes.index]
    if any(re.match(spelling.IMPORT_ID, each) for each in labels):
        raise ValueError("the table counts Qualtrics' header rows as answers: use Contingency.from_frame")
    counts = spelling.totals(labels, sizes.clip(lower=0).astype(int).tolist())
    # Of only two, each must be a category, whatever its name.
    missing = spelling.missing_labels(counts)[0] if len(counts) > 2 else []
    require_real_labels({each: counts[each] for each in counts if each not in missing}, "the table's index")
    return [each not in missing for each in labels]


def row_counts(frame: pd.DataFrame, variables: Sequence[str], counts: str | None) -> Array:
    """How many observations each row stands for: one, unless `counts` names a column. NaN where missing."""
    from jeffreys.data.codes import is_as_written
    from jeffreys.data.frames import read_numbers

    if counts is None:
        if not is_as_written(frame) and (found := count_column(frame, variables)):
            raise ValueError(
                f"column {found!r} seems to say how many observations each row stands for: give "
                f"counts={found!r} or, if each row is one observation, leave that column out"
            )
        return np.ones(len(frame))
    require_known(str(counts), frame.columns, "column")
    weights = read_numbers(frame[str(counts)], f"column {counts!r}")
    count(np.nan_to_num(weights), f"each count in column {counts!r}", 0)
    return weights


def count_column(frame: pd.DataFrame, variables: Sequence[Any]) -> Any:
    """The column that says how many observations each row stands for, if the frame seems to have one."""
    import pandas as pd

    others = [name for name in frame.columns if name not in variables]
    for name in others:
        is_named = re.fullmatch(_COUNT_NAMES, str(name), re.IGNORECASE)
        # Observations are many, and repeat their categories.
        if not is_named and len(frame) > 10_000:
            continue
        values = pd.to_numeric(frame[name].astype(object), errors="coerce").astype(float)
        is_whole = len(values) > 1 and values.ge(0).all() and (values % 1 == 0).all()
        if not is_whole or values.max() < 2 or (len(values) > 2 and values.diff().iloc[1:].eq(1).all()):
            continue
        sizes = frame.drop(columns=name).astype("str").nunique(dropna=False)
        strata = [each for each in others if each != name and 1 < sizes[each] <= len(frame) / 2]
        has_identifier = any(sizes[each] == len(frame) for each in others if each != name)
        if is_named and not has_identifier:
            return name
        for keys, least in ((list(variables), 0.5), ([*variables, *strata], 1)):
            is_crossed = len(frame) >= least * math.prod(map(int, sizes[keys]))
            if (is_named or is_crossed) and not frame.duplicated(keys).any():
                return name
    return None


def frequency_column(frame: pd.DataFrame, response: str, variables: Sequence[str]) -> Any:
    """`count_column` for a response of two outcomes, if the same predictors have a row for each."""
    predictors = [name for name in variables if name != response]
    if not predictors or len(frame) > 10_000 or response not in frame or frame[response].nunique() != 2:
        return None
    return count_column(frame, variables) if frame.duplicated(predictors).mean() > 1 / 3 else None
