"""A frame's column of text as numbers or as labels, by the rules that files are read by."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from jeffreys.data import spelling
from jeffreys.data.codes import INSIST, code_refusal, codes_among_words, require_observations

_MOST_CODES = 10


def _present(column: pd.Series) -> pd.Series:
    return spelling.present(column.dropna().astype("str").str.strip())


def text_numbers(column: pd.Series, name: str, advice: str = "") -> pd.Series:
    cells = _present(column)
    fits = spelling.fitting(cells)
    mark = spelling.shown_mark(fits)
    if not (fit := fits[mark or "."]).all():
        row = fit.index[int(fit.argmin())]
        raise ValueError(
            f"{name} must be numeric, but has {cells[row][:60]!r} in row {row} (counting from 0): correct it, "
            f"or replace it with NaN{advice}"
        )
    if mark is None and spelling.may_have_thousands(cells):
        raise ValueError(
            f"{name} is text in which {cells[cells.str.contains('[.,]')].iloc[0]!r} could have decimals or "
            "thousands: convert it to numbers, as decimal= and thousands= do in pandas.read_csv"
        )
    return spelling.respelt(cells, mark or ".").astype(float).reindex(column.index)


def holds_numbers(column: pd.Series, name: str, advice: str) -> bool:
    """Whether text stands for numbers and not for groups. Raises ValueError where it could be either."""
    distinct = pd.Series(column.dropna().unique()).astype("str")
    cells = _present(distinct).drop_duplicates()
    fits = spelling.fitting(cells)
    numbers = int((fits["."] | fits[","]).sum())
    # A stray mark explains why numbers were read as text. Without one, someone may have made them labels.
    is_plain = distinct.str.fullmatch(spelling.PLAIN).all()
    if isinstance(column.dtype, pd.CategoricalDtype):
        return numbers > _MOST_CODES and not distinct.str.fullmatch("[0-9]+").all()
    if numbers < len(cells):
        is_measure = len(cells) > spelling.MOST_NUMBER_LIKE_LABELS
        return numbers > 2 or bool(is_measure and cells.str.match(spelling.NUMBER_LIKE).all())
    if not is_plain or numbers <= 2:
        return bool(numbers and not is_plain)
    is_whole = (cells.astype(float) % 1 == 0).all()
    if (is_whole and 2 * numbers <= column.count()) or numbers <= min(_MOST_CODES, column.count() - 1):
        raise ValueError(
            f"{name} holds numbers as text, such as {cells.iloc[0]!r}: convert it with pandas.to_numeric{advice}"
        )
    return True


def text_labels(column: pd.Series, name: str) -> pd.Series:
    """One spelling for each label and NaN for a missing one. Labels that are numbers get their order."""
    given = column.astype("category")
    tidied = [spelling.tidy(str(each)) for each in given.cat.categories.tolist()]
    codes = given.cat.codes.to_numpy()
    used = codes[codes >= 0]
    counts = spelling.totals(tidied, np.bincount(used, minlength=len(tidied)).tolist())
    counts = {label: count for label, count in counts.items() if count}
    missing, unclear = spelling.missing_labels(counts)
    if unclear:
        raise ValueError(
            f"{unclear[0]!r}, in {counts[unclear[0]]} rows of {name}, could be a group or a missing value: "
            f"rename it, or replace it with NaN; {INSIST}"
        )
    if used.size and spelling.is_question(first := tidied[used[0]], counts):
        raise ValueError(f"{name} starts with {first[:60]!r}, like a second header: drop that row; {INSIST}")
    for label in missing:
        del counts[label]
    usual = {k: v for k, v in spelling.usual_spellings(counts).items() if not spelling.is_short_code(k)}
    require_real_labels(spelling.totals((usual.get(each, each) for each in counts), counts.values()), name)
    spelt = [None if each in missing else usual.get(each, each) for each in tidied]
    labels = pd.Series(pd.array(spelt, dtype="str").take(codes, allow_fill=True), column.index)
    levels = [each for each in dict.fromkeys(spelt) if each is not None]
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if not (values := spelling.label_values(levels)):
            return labels
        levels = [levels[at] for at in np.argsort(values)]
    return labels.astype(pd.CategoricalDtype(levels, given.cat.ordered))


def require_real_labels(counts: Mapping[str, int], name: str) -> None:
    """Refuse a code for a missing value among labels that have these counts."""
    if values := spelling.label_values(counts):
        require_observations(np.repeat(values, np.minimum([*counts.values()], 1000)), name, labels=True)
    elif codes := codes_among_words(list(counts)):
        raise code_refusal(codes[0], name)
