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

from jeffreys.cli.files.labels import label_key, name_key, tidy

# Among labels these may be real, as "NA" is for North America. "None" is taken to be.
_DOUBTFUL = {
    "na",
    "n/a",
    "n.a.",
    "nan",
    "<na>",
    "null",
    "#n/a",
    "#null!",
    "missing",
    ".",
    "-",
    "--",
    "–",
    "—",
    "?",
}
_MISSING = _DOUBTFUL | {"", "none"}
_USUAL_CODES = (-9999, -999, -99, 99, 999, 9999)
_MOST_LEVELS_COMPARED = 100
_SAMPLE_ROWS = 200
_MOST_NUMBER_LIKE_LABELS = 8


def _pattern(mark: str, thousands: str) -> str:
    plain = rf"([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}([{thousands}\u00a0\u202f'][0-9]{{3}})+([{mark}][0-9]*)?"
    return f"[-+−]?({plain}|{grouped})"


_PLAIN = r"-?[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?"
_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _fitting(cells: pd.Series) -> dict[str, pd.Series]:
    """Which cells are numbers, under each decimal mark."""
    return {mark: cells.str.fullmatch(pattern) for mark, pattern in _NUMBER.items()}


def _shown_mark(fits: dict[str, pd.Series]) -> str | None:
    """The decimal mark that more cells are numbers under."""
    lead = fits["."].sum() - fits[","].sum()
    return "." if lead > 0 else "," if lead < 0 else None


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
        present = self._present(cells)
        present = present[~present.str.lower().isin(_MISSING)]
        # Most columns are plain, and need no more than this one pass.
        is_plain = self.decimal != "," and bool(present.str.fullmatch(_PLAIN).all())
        is_plain = is_plain and _shown_mark(_fitting(present.head(_SAMPLE_ROWS))) == "."
        values = (present if is_plain else self._respelt(present, advice)).astype(float)
        if np.isinf(values).any():
            raise ValueError(f"row {values.abs().idxmax()}: the number in column {cells.name!r} is too large")
        # Only once it is read is -9.000 known to be the code -9, and not thousands.
        whole = [float(code) for code in self._declared(cells) if re.fullmatch("0|-?[1-9][0-9]*", code)]
        values = values[~values.isin(whole)]
        self._refuse_undeclared_codes(values)
        return values.reindex(cells.index)

    def _respelt(self, present: pd.Series, advice: str) -> pd.Series:
        """Numbers with a decimal point, a plain minus and no thousands separators."""
        fits = _fitting(present)
        mark = self.decimal or _shown_mark(fits) or self._open_mark(present[fits["."]])
        if not (fit := fits[mark]).all():
            row, others = fit.index[int(fit.argmin())], int((~fit).sum()) - 1
            more = f" (nor are {others} more of its cells)" if others else ""
            mixed = f" with the decimal mark {mark!r}" if fits["."][row] or fits[","][row] else ""
            raise ValueError(
                f"row {row}: {present[row][:60]!r} in column {present.name!r} is not a number{mixed}{more}; "
                f"correct it{', or declare it with --missing' * (not others)}{advice}"
            )
        digits = present.str.replace(f"[^-+−0-9eE{mark}]", "", regex=True)
        return digits.str.replace(",", ".").str.replace("−", "-")

    def _refuse_undeclared_codes(self, values: pd.Series) -> None:
        suspect = values.isin(_USUAL_CODES)
        rest = values[~suspect]
        if len(rest) < 5 or rest.min() == rest.max():
            return
        reach = 2 * (rest.max() - rest.min())
        far = values[suspect & ~values.between(rest.min() - reach, rest.max() + reach)]
        for row, code in far.drop_duplicates().astype(int).items():
            if str(code) not in self.literal:
                raise ValueError(
                    f"row {row}: {code} is far from the rest of column {values.name!r}, like a code for a missing "
                    f"value; say which with --missing {code}, or --label {code} to keep it"
                )

    def _open_mark(self, numbers: pd.Series) -> str:
        """The decimal mark of a column in which every number reads either way, as 1,234 and 1.234 do."""
        marked = numbers[numbers.str.contains("[.,]")]
        if marked.empty:
            return "."
        if elsewhere := _shown_mark(
            _fitting(pd.Series(self.cells.head(_SAMPLE_ROWS).to_numpy().ravel(), dtype="str"))
        ):
            return elsewhere
        # Three decimals are common. Only beside whole hundreds, as in 987 and 1.012, do they look like thousands.
        if not marked.str.contains(",").any() and not numbers.str.fullmatch("-?[0-9]{3}").any():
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
        labels: list[Any] = sorted(counts.index)
        if value_labels:
            labels = [each for each in dict.fromkeys([*value_labels.values(), *labels]) if each in counts]
        column = present.reindex(cells.index).astype(pd.CategoricalDtype(labels))
        if labels and all(re.fullmatch(r"-?[0-9]{1,15}([.,][0-9]+)?", each) for each in labels):
            values = [float(each.replace(",", ".")) for each in labels]
            if len(set(values)) == len(values):
                codes = list(map(int, values)) if all(map(float.is_integer, values)) else values
                return column.cat.rename_categories(codes).cat.reorder_categories(sorted(codes))
        return column

    def _without_missing(self, labels: pd.Series) -> pd.Series:
        counts = labels.value_counts()
        doubtful = counts[[each.lower() in _DOUBTFUL and each not in self.literal for each in counts.index]]
        others = counts.drop(doubtful.index)
        for label, count in doubtful.items():
            if len(others) < 2 and count > 1:  # Without it there would be nothing to compare.
                continue
            if count > 1 and 2 * count >= others.min():
                raise ValueError(
                    f"row {labels.eq(str(label)).idxmax()}: {label!r}, in {count} rows of column {labels.name!r}, "
                    f"could be a group or a missing value; say which with --label {label} or --missing {label}"
                )
            self.notes.append(f"{label!r} in column {labels.name!r} is read as a missing value.")
            labels = labels[labels != label]
        return labels

    def _one_spelling(self, labels: pd.Series) -> pd.Series:
        """Give labels that differ only in letter case or a full stop their commonest spelling."""
        counts, seen, respelt = labels.value_counts(), dict[str, str](), {}
        for label in map(str, counts.index if len(counts) > 2 else ()):
            usual = seen.setdefault(key := label_key(label), label)
            if usual == label or label in self.literal:
                continue
            # Case means nothing in a word, but it may in a code, such as the genotypes AA and Aa.
            if len(set(filter(str.isalpha, key))) < 3 and key != "no" and not key.isdecimal():
                raise _slip(labels, label, usual)
            respelt[label] = usual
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
        distinct = pd.Series(present[~present.str.lower().isin(_MISSING)].unique(), dtype="str")
        if value_labels and distinct.isin(value_labels).all():
            self.notes.append(f"Column {cells.name!r} has value labels, and is read as a factor.")
            return self.labels(cells, value_labels)
        as_factor = f"; if it holds groups, write C({_quoted(str(cells.name))})"
        if any(fit.any() for fit in _fitting(distinct).values()) or distinct.empty:
            numbers = self.numbers(cells, as_factor)
            if not 0 < numbers.nunique() <= min(most_codes, numbers.count() / 2):
                return numbers
            self.notes.append(f"Column {cells.name!r} is read as a factor; for a slope, use --covariate.")
            return numbers.astype("category")
        number_like = distinct.str.match("[^A-Za-z]*[0-9]").all()
        if len(distinct) > (_MOST_NUMBER_LIKE_LABELS if number_like else max(len(present) / 2, 4)):
            raise ValueError(
                f"column {cells.name!r} is text with {len(distinct)} different values, such as "
                f"{distinct[0][:60]!r} in row {present.eq(distinct[0]).idxmax()}; make it plain numbers, or leave "
                f"it out, as in '. - {_quoted(str(cells.name))}'{as_factor}"
            )
        return self.labels(cells, value_labels)


def _slip(labels: pd.Series, label: str, usual: str) -> ValueError:
    return ValueError(
        f"row {labels.eq(label).idxmax()}: {label!r} in column {labels.name!r} is nearly {usual!r}; "
        f"correct it, or keep them apart with --label {shlex.quote(label)}"
    )


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _tidy_label(text: str) -> str:
    return text.capitalize() if text.lower() in ("true", "false") else tidy(text)
