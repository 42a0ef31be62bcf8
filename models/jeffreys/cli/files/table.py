"""The columns that an analysis names, read from a file."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jeffreys.cli.files.cells import CellReader
from jeffreys.cli.files.labels import name_key
from jeffreys.cli.files.sheets import Sheet, open_sheet
from jeffreys.data.codes import AS_WRITTEN
from jeffreys.data.names import unknown
from jeffreys.data.spelling import CLOSING_ROWS, ROW_NAMES, SUMMARY, is_total, short_summaries, tidy
from jeffreys.data.tables import count_column, frequency_column


def read_table(
    file: str | os.PathLike[str],
    *,
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
    text: Sequence[str] = (),
    formula: str | None = None,
    most_codes: int = 0,
    missing: Sequence[str] = (),
    label: Sequence[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, OpenDocument, SPSS or Stata file as the command line does.

    Parameters
    ----------
    file
        Its path. The suffix gives the format; any unknown one is read as delimited text.
    numbers, labels
        Columns that must hold numbers, and columns to read as categories. Names match in any letter case.
    text
        Columns to keep as written, such as names that are only shown.
    formula
        Read its columns too, each as whichever it holds. With none of these four, every column is read.
    most_codes
        A formula's column of numbers is read as categories if it has no more distinct values than this.
    missing
        Further codes for a missing value, such as ``["-99"]``, or ``["age=99"]`` for one column.
    label
        Labels or numbers to take as written, though they look like a missing value or a slip.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it open.
    sheet, encoding
        A workbook's sheet, and the encoding of a text file that is not UTF-8 and has no byte-order mark.

    Returns
    -------
    DataFrame
        Indexed by the file's row numbers, with NaN for missing values. ``attrs["notes"]`` lists what was
        skipped or interpreted.

    Raises
    ------
    ValueError
        Naming the row and the cell, wherever the file could be read in more than one way.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from jeffreys.cli import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "trial.csv")
    ...     _ = file.write_text("arm;score\\ndrug;1,5\\nplacebo;2,25\\n")
    ...     read_table(file, numbers=["score"])["score"].tolist()
    [1.5, 2.25]
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    wanted = [*numbers, *labels, *text]
    if len(set(map(tidy, wanted))) < len(wanted):
        raise ValueError(f"one column cannot play two parts, as it does among {', '.join(map(repr, wanted))}")
    roles = dict.fromkeys(numbers, "numbers") | dict.fromkeys(labels, "labels")
    if formula is not None:
        from jeffreys.cli.formulas import named_columns
        from jeffreys.data.formulas import Formula

        wanted += named_columns(formula)
    try:
        table = open_sheet(Path(file), wanted, sheet, encoding)
        positions = _positions(table, wanted)
        for name, _, _ in (str(each).rpartition("=") for each in missing):
            if name and name_key(name) not in map(name_key, table.names):
                raise ValueError(f"for --missing, {unknown(name, table.names, 'column')}")
        _drop_totals(table, label)
        if table.cells.empty:
            raise ValueError("there are no rows below the column names")
        if formula is not None:
            parsed = Formula(formula, list(positions))
            roles = parsed.roles() | roles
        reader = CellReader(table.cells, decimal, missing, label, table.notes)
        columns = {}
        for name, at in positions.items():
            role = roles.get(name, "text" if name in wanted else None) if wanted else "either"
            if role is None:
                continue
            if table.names.count(table.names[at]) > 1:
                raise ValueError(f"two columns are named {table.names[at]!r}; rename one")
            cells, value_labels = table.cells[at].rename(name), table.value_labels.get(at, {})
            if role == "numbers":
                cells = reader.numbers(cells)
            elif role == "labels":
                cells = reader.labels(cells, value_labels)
            elif role == "either":
                cells = reader.either(cells, value_labels, most_codes)
            if wanted and cells.isna().all():
                raise ValueError(f"column {name!r} has no values")
            columns[name] = cells
        frame = pd.DataFrame(columns).rename_axis("row")
        _refuse_unlabelled_summary(frame, table)
        if formula is not None and not numbers:
            _refuse_counts(table, positions, list(roles), label, parsed.response.text)
        elif labels and not numbers:
            _refuse_counts(table, positions, labels, label)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    # The checks that a study makes of a frame are done, and `label` has answered them.
    frame.attrs = {"file": str(file), "notes": table.notes, AS_WRITTEN: True}
    return frame


def _positions(table: Sheet, wanted: Sequence[str]) -> dict[str, int]:
    """Where each named column is, under the spelling that it was asked for by."""
    named = {at: name for at, name in enumerate(table.names) if not re.fullmatch(ROW_NAMES, name)}
    spellings = dict(named)
    for name in wanted:
        found = [at for at, each in enumerate(table.names) if each == tidy(name)][:1]
        found = found or [at for at, each in named.items() if name_key(each) == name_key(name)]
        if len(found) > 1:
            raise ValueError(f"{name!r} could be column {' or '.join(repr(named[at]) for at in found)}")
        if not found or (spellings.get(found[0]) != name and spellings.get(found[0]) in wanted):
            raise unknown(name, named.values(), "column")
        spellings[found[0]] = name
    for at in range(len(table.names)):
        if at not in spellings and table.cells[at].ne("").any():
            table.notes.append(f"Column {at + 1} has no name, and is left out.")
    return {name: at for at, name in sorted(spellings.items())}


def _drop_totals(table: Sheet, literal: Sequence[str]) -> None:
    """Leave out a closing row of totals, and refuse any other row that summarises the rest."""
    first = next((column for _, column in table.cells.items() if column.ne("").any()), None)
    if first is None:
        return
    summaries = first[
        (first.str.match(rf"{SUMMARY}\b", case=False) | first.isin(short_summaries(first)))
        & ~first.isin(literal)
    ]
    # A word that heads many rows is a group's name, unless the other rows have numbers there.
    if not first.drop(summaries.index).str.fullmatch("[-0-9.,]*").all():
        summaries = summaries[~summaries.duplicated(keep=False)]
    for row, text in summaries.items():
        if row != first.index[-1] or not is_total(text):
            raise ValueError(
                f"row {row} starts with {text[:60]!r}, like a summary of other rows; delete it, or keep it "
                "as an observation with --label"
            )
        table.cells = table.cells.iloc[:-1]
        table.notes.append(f"Row {row} holds totals, and is left out.")


def _refuse_counts(
    table: Sheet, positions: dict[str, int], labels: Sequence[str], literal: Sequence[str], response: str = ""
) -> None:
    """An analysis of labels alone counts the rows, which is wrong if they were counted already."""
    cells = pd.DataFrame(
        {name: table.cells[at] for name, at in positions.items() if name not in literal or name in labels}
    )
    if found := frequency_column(cells, response, labels) if response else count_column(cells, labels):
        fix = (
            "give a row of successes and --trials for each group"
            if response
            else f"give --counts {shlex.quote(found)}"
        )
        raise ValueError(
            f"column {found!r} seems to say how many observations each row stands for; {fix} "
            f"or, if each row is one observation, --label {shlex.quote(found)}"
        )


def _refuse_unlabelled_summary(frame: pd.DataFrame, table: Sheet) -> None:
    """Refuse a closing row that stands apart from the rest, and holds the sum or the mean of each column."""
    numbers, rows = frame.select_dtypes(float), frame.index
    for at in range(max(len(rows) - CLOSING_ROWS, 3), len(rows)):
        lacks_first = table.cells.iloc[at, 0] == "" and table.cells.iloc[:at, 0].ne("").all()
        if len(numbers.columns) and (lacks_first or rows[at] > rows[at - 1] + 1):
            above, row = numbers.iloc[:at], numbers.iloc[at]
            if any(((row - each).abs() < 0.01 * above.std()).all() for each in (above.sum(), above.mean())):
                raise ValueError(f"row {rows[at]} holds the sums or means of the rows above it; delete it")
