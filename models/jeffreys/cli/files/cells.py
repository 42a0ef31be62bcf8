"""A column of text as numbers or as labels, or a message that names the cell in the way."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from jeffreys.cli.files.labels import name_key
from jeffreys.data import spelling
from jeffreys.data.codes import codes_among_words, ends_in_total, likely_codes
from jeffreys.data.spelling import fitting, quoted, shown_mark, tidy

_MOST_LEVELS_COMPARED = 100
_SAMPLE_ROWS = 200


@dataclass
class CellReader:
    """Reads the columns of one table, and keeps notes on what it decided."""

    cells: pd.DataFrame
    decimal: str | None
    missing: Sequence[str]
    literal: Sequence[str]
    notes: list[str] = field(default_factory=list)

    def _declared(self, cells: pd.Series) -> list[str]:
        """The codes for a missing value, of every column or, as in "age=99", of this one."""
        scoped = [str(each).rpartition("=") for each in self.missing]
        return [code for name, _, code in scoped if name_key(name) in ("", name_key(str(cells.name)))]

    def _present(self, cells: pd.Series) -> pd.Series:
        """The cells that are neither empty nor a declared code."""
        codes = [code + ending for code in self._declared(cells) for ending in ("", ".0", ".00", ",0", ",00")]
        return cells[~cells.isin(["", *codes])]

    def numbers(self, cells: pd.Series, advice: str = "") -> pd.Series:
        present = spelling.present(self._present(cells))
        # Most columns are plain, and need no more than this one pass.
        is_plain = self.decimal != "," and bool(present.str.fullmatch(spelling.PLAIN).all())
        is_plain = is_plain and shown_mark(fitting(present.head(_SAMPLE_ROWS))) == "."
        values = (present if is_plain else self._respelt(present, advice)).astype(float)
        if np.isinf(values).any():
            raise ValueError(f"row {values.abs().idxmax()}: the number in column {cells.name!r} is too large")
        # Only once it is read is -9.000 known to be the code -9, and not thousands.
        whole = [float(code) for code in self._declared(cells) if re.fullmatch("0|-?[1-9][0-9]*", code)]
        values = values[~values.isin(whole)]
        self._refuse_undeclared_codes(values)
        if (
            ends_in_total(np.asarray(values, float))
            and (total := f"{values.iloc[-1]:.15g}") not in self.literal
        ):
            raise ValueError(
                f"row {values.index[-1]} holds the sum of the rows above it in column {cells.name!r}; delete "
                f"it, or keep it with --label {total}"
            )
        return values.reindex(cells.index)

    def _respelt(self, present: pd.Series, advice: str) -> pd.Series:
        """Numbers with a decimal point, a plain minus and no thousands separators."""
        fits = fitting(present)
        mark = self.decimal or shown_mark(fits) or self._open_mark(present[fits["."]])
        if not (fit := fits[mark]).all():
            row, others = fit.index[int(fit.argmin())], int((~fit).sum()) - 1
            more = f" (nor are {others} more of its cells)" if others else ""
            mixed = f" with the decimal mark {mark!r}" if fits["."][row] or fits[","][row] else ""
            raise ValueError(
                f"row {row}: {present[row][:60]!r} in column {present.name!r} is not a number{mixed}{more}; "
                f"correct it{', or declare it with --missing' * (not others)}{advice}"
            )
        return spelling.respelt(present, mark)

    def _refuse_undeclared_codes(self, values: pd.Series, *, labels: bool = False) -> None:
        values = values[~values.isin(pd.to_numeric(pd.Series(self.literal), errors="coerce"))]
        if codes := likely_codes(values.to_numpy(float), labels=labels):
            raise _undeclared(values, codes, [f"{code:.9g}" for code in codes])

    def _open_mark(self, numbers: pd.Series) -> str:
        """The decimal mark of a column in which every number reads either way, as 1,234 and 1.234 do."""
        marked = numbers[numbers.str.contains("[.,]")]
        if marked.empty:
            return "."
        if elsewhere := shown_mark(
            fitting(pd.Series(self.cells.head(_SAMPLE_ROWS).to_numpy().ravel(), dtype="str"))
        ):
            return elsewhere
        if not spelling.may_have_thousands(numbers):
            return "."
        raise ValueError(
            f"row {marked.index[0]}: {marked.iloc[0]!r} in column {numbers.name!r} could have decimals or "
            "thousands; give the decimal mark with --decimal , or --decimal ."
        )

    def labels(self, cells: pd.Series, value_labels: Mapping[str, str]) -> pd.Series:
        """A categorical column, in the order of its SPSS codes, of its numbers, or else of its text."""
        present = self._present(cells)
        present = present.map(
            {text: value_labels.get(text) or _tidy_label(text) for text in present.unique()}
        )
        present = self._one_spelling(self._without_missing(self._present(present.astype("str"))))
        counts = present.value_counts()
        self._refuse_slips(present, counts)
        first = str(present.iloc[0]) if len(present) else ""
        if first and first not in self.literal and spelling.is_question(first, _as_dict(counts)):
            raise ValueError(
                f"row {present.index[0]}: {first[:60]!r} in column {cells.name!r} looks like a second header; "
                "delete the row, or keep it with --label"
            )
        labels: list[Any] = sorted(counts.index)
        if value_labels:
            if unused := [each for each in value_labels.values() if each not in counts]:
                self.notes.append(
                    f"Column {cells.name!r} has no row of {', '.join(map(repr, unused))}: dropped."
                )
            labels = [each for each in dict.fromkeys([*value_labels.values(), *labels]) if each in counts]
        column = present.reindex(cells.index).astype(pd.CategoricalDtype(labels))
        if values := spelling.label_values(labels):
            codes = list(map(int, values)) if all(map(float.is_integer, values)) else values
            column = column.cat.rename_categories(codes).cat.reorder_categories(sorted(codes))
            self._refuse_undeclared_codes(column.astype(float), labels=True)
        elif words := [each for each in codes_among_words(labels) if each not in self.literal]:
            raise _undeclared(present, words, words)
        return column

    def _without_missing(self, labels: pd.Series) -> pd.Series:
        counts = _as_dict(labels.value_counts())
        missing, unclear = spelling.missing_labels(counts, self.literal)
        for label in unclear:
            raise ValueError(
                f"row {labels.eq(label).idxmax()}: {label!r}, in {counts[label]} rows of column {labels.name!r}, "
                f"could be a group or a missing value; say which with --label {label} or --missing {label}"
            )
        self.notes += [
            f"{label!r} in column {labels.name!r} is read as a missing value." for label in missing
        ]
        return labels[~labels.isin(missing)]

    def _one_spelling(self, labels: pd.Series) -> pd.Series:
        spellings = spelling.usual_spellings(_as_dict(labels.value_counts()))
        # Either of two spellings, taken as written, keeps them apart.
        respelt = {label: usual for label, usual in spellings.items() if not {label, usual} & {*self.literal}}
        for label, usual in respelt.items():
            if spelling.is_short_code(label):
                raise _slip(labels, label, usual)
            self.notes.append(f"{label!r} in column {labels.name!r} is read as {usual!r}.")
        return labels.replace(respelt)

    def _refuse_slips(self, labels: pd.Series, counts: pd.Series) -> None:
        """A label in one row only that is nearly a common one would make a level of a typing error."""
        if not 2 < len(counts) <= _MOST_LEVELS_COMPARED:
            return
        for lone in counts.index[counts == 1].difference(list(self.literal)):
            for usual in counts.index[counts > 2]:
                is_word = len(usual) > 3 and not re.search(r"\d", usual)  # Numbered labels are all alike.
                if is_word and (usual in lone or get_close_matches(lone, [usual], cutoff=0.75)):
                    raise _slip(labels, lone, usual)

    def either(self, cells: pd.Series, value_labels: Mapping[str, str], most_codes: int) -> pd.Series:
        """Numbers if any cell is one, unless they are codes: labelled in SPSS, or at most `most_codes`."""
        present = self._present(cells)
        if not value_labels and present.head(_SAMPLE_ROWS).str.fullmatch(spelling.PLAIN).any():
            present = present.head(_SAMPLE_ROWS)  # One number settles it.
        distinct = pd.Series(spelling.present(present).unique(), dtype="str")
        distinct = distinct[~distinct.str.fullmatch(spelling.ERROR)].reset_index(drop=True)
        if value_labels and distinct.isin(value_labels).all():
            self.notes.append(f"Column {cells.name!r} has value labels, and is read as a factor.")
            return self.labels(cells, value_labels)
        as_factor = f"; if it holds groups, write C({quoted(str(cells.name))})"
        if any(fit.any() for fit in fitting(distinct).values()) or distinct.empty:
            numbers = self.numbers(cells, as_factor)
            if not 0 < numbers.nunique() <= min(most_codes, numbers.count() / 2):
                return numbers
            self.notes.append(f"Column {cells.name!r} is read as a factor; for a slope, use --covariate.")
            return numbers.astype("category")
        number_like = distinct.str.match(spelling.NUMBER_LIKE).all()
        if len(distinct) > (spelling.MOST_NUMBER_LIKE_LABELS if number_like else max(len(present) / 2, 4)):
            raise ValueError(
                f"column {cells.name!r} is text with {len(distinct)} different values, such as "
                f"{distinct[0][:60]!r} in row {present.eq(distinct[0]).idxmax()}; make it plain numbers, or leave "
                f"it out, as in '. - {quoted(str(cells.name))}'{as_factor}"
            )
        return self.labels(cells, value_labels)


def _as_dict(counts: pd.Series) -> dict[str, int]:
    return {str(label): count for label, count in counts.items()}


def _slip(labels: pd.Series, label: str, usual: str) -> ValueError:
    return ValueError(
        f"row {labels.eq(label).idxmax()}: {label!r} in column {labels.name!r} is nearly {usual!r}; "
        f"correct it, or keep them apart with --label {shlex.quote(label)}"
    )


def _undeclared(cells: pd.Series, codes: Sequence[Any], spelt: Sequence[str]) -> ValueError:
    return ValueError(
        f"row {cells.eq(codes[0]).idxmax()}: {spelt[0]} is far from the rest of column {cells.name!r}, like a "
        f"code for a missing value; say which with {' '.join(f'--missing {each}' for each in spelt)}, or "
        f"--label {spelt[0]} to keep it"
    )


def _tidy_label(text: str) -> str:
    return text.capitalize() if text.lower() in ("true", "false") else tidy(text)
