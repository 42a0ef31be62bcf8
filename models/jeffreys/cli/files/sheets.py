"""A file's cells as text under their column names, wherever in the file the table starts."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import pandas as pd
import webencodings

from jeffreys.cli.files.labels import name_key
from jeffreys.data.spelling import extra_headers, tidy

MAX_MEGABYTES, MAX_COMPRESSED_MEGABYTES = 200, 50

_WORKBOOKS, _LABELLED = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".sav", ".zsav", ".dta")
_SEPARATORS = "\t;,| "
_CODE_FENCE = "```"
_HEAD_ROWS, _CHUNK_ROWS = 200, 20_000


@dataclass
class Sheet:
    """`cells` has a column for each of `names`, and the file's own row numbers as its index."""

    names: list[str]
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    #: From SPSS or Stata, by the column's position: the label of each code, in the codes' order.
    value_labels: dict[int, dict[str, str]] = field(default_factory=dict)


class _Header(NamedTuple):
    """A candidate for the row of column names. The best one sorts highest."""

    found: int
    regular: bool
    several: bool
    height: int
    width: int

    @property
    def row(self) -> int:
        return -self.height


def open_sheet(path: Path, wanted: Sequence[str], sheet: str | None, encoding: str | None) -> Sheet:
    """The table in a file. The `wanted` column names settle its separator, header row and sheet."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    limit = MAX_COMPRESSED_MEGABYTES if suffix in (*_WORKBOOKS, ".zsav") else MAX_MEGABYTES
    if size > limit * 1e6:
        raise ValueError(
            f"it has {size / 1e6:,.0f} MB, past the limit of {limit} MB; save only the columns that you need"
        )
    if suffix in _WORKBOOKS:
        return _workbook(path, wanted, sheet)
    if sheet is not None:
        raise ValueError("only a workbook has sheets; leave out --sheet")
    return _labelled(path, encoding) if suffix in _LABELLED else _delimited(path, wanted, encoding or "utf-8")


def _header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> _Header:
    keys = set(map(name_key, wanted))
    filled = {at: count for at, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        return _Header(-1, False, False, 0, 0)
    usual = mode(reversed(filled.values()))

    def merit(at: int) -> tuple[int, bool, bool]:
        row = rows[at]
        # A title fills fewer cells than the data do. So does a header, if row names have the first column.
        wide = filled[at] + (not row[0].strip()) >= usual
        return len(keys.intersection(map(name_key, row))), any(map(str.isalpha, "".join(row))), wide

    best = max(filled, key=merit)
    width, below = len(rows[best]), [rows[at] for at in filled if at > best]
    regular = 2 * sum(len(row) >= width and not "".join(row[width:]).strip() for row in below) >= len(below)
    return _Header(merit(best)[0], regular, width > 1, -best, width)


def _frame(columns: Iterable[Sequence[Any]]) -> pd.DataFrame:
    return pd.DataFrame({at: pd.Series(each, dtype="str").str.strip() for at, each in enumerate(columns)})


def _table(rows: Iterable[Sequence[str]], header: _Header) -> Sheet:
    if not header.width:
        raise ValueError("it is empty")
    rows = itertools.islice(rows, header.row, None)
    chunks = (
        itertools.zip_longest(*chunk)
        for chunk in itertools.batched((row or [""] for row in rows), _CHUNK_ROWS)
    )
    cells = pd.concat(map(_frame, chunks), ignore_index=True).fillna("")
    cells.index += header.row + 1
    names, body = cells.iloc[0], cells.iloc[1:]
    # Files that were joined end to end repeat their header.
    body = body[body.ne("").any(axis=1) & body.ne(names).any(axis=1) & body[0].ne(_CODE_FENCE)]
    notes = [f"The column names are in row {header.row + 1}."] if header.row else []
    if extra := extra_headers(body):
        notes.append(f"The answers start below row {body.index[extra - 1]}, after Qualtrics' headers.")
        body = body.iloc[extra:]
    return Sheet([tidy(name) for name in names], body, notes)


def _delimited(path: Path, wanted: Sequence[str], encoding: str) -> Sheet:
    try:
        fallback = webencodings.Encoding(encoding, codecs.lookup(encoding))
        text, _ = webencodings.decode(path.read_bytes(), fallback, errors="strict")
    except (UnicodeError, LookupError):
        raise ValueError(
            f'it is not {encoding} text; save it as "CSV UTF-8", or name its encoding, such as --encoding cp1252'
        ) from None
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline=None)
    head = list(itertools.islice(lines, _HEAD_ROWS))

    def split(lines: Iterable[str], separator: str, strict: bool) -> Any:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    headers = {each: _header(list(split(head, each, False)), wanted) for each in _SEPARATORS}
    if headers[" "].found <= max(headers[each].found for each in _SEPARATORS.strip(" ")):
        del headers[" "]  # Names and labels have spaces too, so only finding more columns counts for it.
    separator = max(headers, key=headers.__getitem__)
    header, reader = headers[separator], split(itertools.chain(head, lines), separator, True)
    try:
        sheet = _table(_unmerged(reader, separator, header) if '"' in text else reader, header)
    except csv.Error as error:
        raise ValueError(
            f"a quotation mark in or before line {reader.line_num} has no partner ({error})"
        ) from None
    overlong = sheet.cells.iloc[:, header.width :].ne("").any(axis=1)
    if overlong.any():
        raise ValueError(
            f"row {overlong.idxmax()} has more cells than row {header.row + 1} has names; name every column, "
            f"and put quotes around any value that holds {separator!r}"
        )
    if separator == " " and (short := sheet.cells.ne("").sum(axis=1) < sum(map(bool, sheet.names))).any():
        raise ValueError(
            f"row {short.idxmax()} has too few cells; between spaces, write a missing value as NA"
        )
    return sheet


def _unmerged(rows: Iterable[list[str]], separator: str, header: _Header) -> Iterator[list[str]]:
    """Refuse two stray quotation marks, which would make one cell of all that lies between them."""
    gaps = header.width - 1
    for at, row in enumerate(rows):
        text = separator.join(row)
        if at > header.row and ("\n" in text or len(row) < header.width):
            lines = [line for line in text.split("\n") if line]
            # The lines of a real comment do not each have a cell for every column.
            if 2 * sum(line.count(separator) >= gaps for line in lines) > len(lines) > 0:
                raise ValueError(
                    f"quotation marks in row {at + 1} join several {'rows' if lines[1:] else 'cells'} into one "
                    "cell; remove them or, if it is one cell, its line breaks and separators"
                )
        yield row


def _text(cell: object) -> str:
    """A typed cell, spelt so that it reads back exactly."""
    if isinstance(cell, float):
        text = "" if cell != cell else repr(float(cell)).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could be thousands.
    return "" if cell is None or cell is pd.NaT else str(getattr(cell, "value", cell))


def _workbook(path: Path, wanted: Sequence[str], name: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    is_ods = path.suffix.lower() == ".ods"

    def rows(sheet: Any, most: int | None = None) -> Iterable[list[str]]:
        cells = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
        for (top, left), (bottom, _) in () if is_ods else sheet.merged_cell_ranges:
            for row in cells[top + 1 : bottom + 1]:  # A cell merged downwards stands in each of its rows.
                row[left : left + 1] = cells[top][left : left + 1]
        return ([_text(cell) for cell in row] for row in cells)

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            chosen = [each for each in names if name is None or each.casefold() == name.casefold()]
            sheets = {each: book.get_sheet_by_name(each, load_merged_cells=not is_ods) for each in chosen}
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook ({error}); save it again as xlsx or CSV") from None
    if not sheets:
        raise ValueError(f"there is no sheet {name!r}; the sheets are {', '.join(map(repr, names))}")
    headers = {each: _header(list(rows(sheet, _HEAD_ROWS)), wanted) for each, sheet in sheets.items()}
    best = max(headers, key=lambda each: (headers[each].found, headers[each].width))
    rivals = [each for each in headers if headers[each].found == headers[best].found >= bool(wanted)]
    if len(rivals) > 1:
        raise ValueError(f"the data could be in sheet {' or '.join(map(repr, rivals))}; choose with --sheet")
    table = _table(rows(sheets[best]), headers[best])
    if is_ods:
        _refuse_merged_cells(path, table, wanted)
    table.notes[:0] = [f"The data are in sheet {best!r}."] * (len(names) > 1)
    return table


def _refuse_merged_cells(path: Path, table: Sheet, wanted: Sequence[str]) -> None:
    """The reader of .ods files cannot say which cells are merged, and leaves all but the first empty."""
    keys = set(map(name_key, wanted))
    used = table.cells[
        [at for at, name in enumerate(table.names) if name and (not keys or name_key(name) in keys)]
    ]
    if (is_empty := used.eq("").any(axis=1)).any():
        with zipfile.ZipFile(path) as book:
            if re.search(rb'number-rows-spanned="(?!1")', book.read("content.xml")):
                raise ValueError(
                    f"row {is_empty.idxmax()} has an empty cell, which may be merged with the one above; unmerge "
                    "the cells, or save the file as xlsx"
                )


def _labelled(path: Path, encoding: str | None) -> Sheet:
    import pyreadstat

    is_stata = path.suffix.lower() == ".dta"
    read = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    try:  # The reader turns user-missing codes, and Stata's .a to .z, into missing values.
        columns, about = read(path, encoding=encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(
            f"it cannot be read as {'a Stata' if is_stata else 'an SPSS'} file ({error})"
        ) from None
    names = [str(name) for name in columns]
    cells = _frame([_text(cell) for cell in columns[name]] for name in names)
    cells.index += 1
    labels = {
        names.index(name): {
            _text(code).strip(): tidy(label)
            for code, label in sorted(labels.items(), key=lambda each: (isinstance(each[0], str), each[0]))
        }
        for name, labels in about.variable_value_labels.items()
    }
    return Sheet(names, cells, value_labels=labels)
