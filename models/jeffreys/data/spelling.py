"""What a cell of text means, in a file or in a frame: a number, a label, or a missing value."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

# Among labels these may be real, as "NA" is for North America. "None" is taken to be.
_DOUBTFUL = {"na", "n/a", "n.a.", "nan", "<na>", "null", "missing", ".", "-", "--", "–", "—", "?"}
#: Among numbers, in lower case.
_MISSING = _DOUBTFUL | {"", "none", "#n/a", "#null!"}
#: A spreadsheet's errors, in any language: #REF!, #NAME?, #WERT!, Err:502.
ERROR = r"#[^a-z\s]{3,}[!?]|#[Nn]/?[AaVD]|#null!|#GETTING_DATA|Err:[0-9]+|###+"
TOTAL = r"(grand |sub-?|row |column )?(totals?|sum)"
SUMMARY = rf"({TOTAL}|means?|average|avg|median|std|stdev|standard deviation)"
#: How many rows at the end of a table may summarise the rest.
CLOSING_ROWS = 6
#: How each cell starts in the last of Qualtrics' header rows.
IMPORT_ID = r"""\{["']ImportId["']"""
#: What pandas and R call a column of row names that had no name.
ROW_NAMES = r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__"
#: A number that any library would have read as one.
PLAIN = r"-?[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?"
#: Text such as "12 kg" or "18-24". With more different values than this, it is a measure and not groups.
NUMBER_LIKE, MOST_NUMBER_LIKE_LABELS = "[^A-Za-z]*[0-9]", 8


def _pattern(mark: str, thousands: str) -> str:
    plain = rf"([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}([{thousands}\u00a0\u202f'][0-9]{{3}})+([{mark}][0-9]*)?"
    return f"[-+−]?({plain}|{grouped})"


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def present(cells: pd.Series) -> pd.Series:
    """Without the cells that, among numbers, mark a missing value."""
    return cells[~cells.str.lower().isin(_MISSING)]


def fitting(cells: pd.Series) -> dict[str, pd.Series]:
    """Which cells are numbers, under each decimal mark."""
    return {mark: cells.str.fullmatch(pattern) for mark, pattern in _NUMBER.items()}


def shown_mark(fits: dict[str, pd.Series]) -> str | None:
    """The decimal mark that more cells are numbers under."""
    lead = fits["."].sum() - fits[","].sum()
    return "." if lead > 0 else "," if lead < 0 else None


def may_have_thousands(numbers: pd.Series) -> bool:
    """Three decimals are common. Only beside whole hundreds, as in 987 and 1.012, do they look like thousands."""
    beside_hundreds = (
        numbers.str.contains(".", regex=False).any() and numbers.str.fullmatch("-?[0-9]{3}").any()
    )
    return bool(beside_hundreds or numbers.str.contains(",").any())


def respelt(numbers: pd.Series, mark: str) -> pd.Series:
    """With a decimal point, a plain minus and no thousands separators."""
    digits = numbers.str.replace(f"[^-+−0-9eE{mark}]", "", regex=True)
    return digits.str.replace(",", ".").str.replace("−", "-")


def label_values(labels: Collection[str]) -> list[float] | None:
    """The labels as numbers, if each is a different one."""
    if not all(re.fullmatch(r"-?[0-9]{1,15}([.,][0-9]+)?", each) for each in labels):
        return None
    values = [float(each.replace(",", ".")) for each in labels]
    return values if len(set(values)) == len(values) else None


def tidy(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", text)).split())


def quoted(name: str) -> str:
    """A column's name as a formula has it."""
    return name if name.isidentifier() else f"`{name}`"


def is_total(label: object) -> bool:
    return isinstance(label, str) and bool(re.fullmatch(f"{TOTAL}:?", label.strip(), re.IGNORECASE))


def short_summaries(labels: Any) -> list[str]:
    """A closing M and SD. Either alone may be a real label, as for a man or for South Dakota."""
    closing = [each for each in labels[-CLOSING_ROWS:] if isinstance(each, str)]
    found = [
        [each for each in closing if re.fullmatch(pattern, each.strip(), re.I)]
        for pattern in ("m|mean", r"s\.?d\.?|se")
    ]
    return [*found[0], *found[1]] if all(found) else []


def label_key(label: object) -> str:
    """What is left of a label without its case, a closing full stop, or the spelling of its number."""
    text = unicodedata.normalize("NFKC", tidy(str(label))).casefold().removesuffix(".")
    return re.sub(r"^0+(?=\d)|(?<=\d)\.0+$", "", text)


def missing_labels(counts: Mapping[str, int], literal: Collection[str] = ()) -> tuple[list[str], list[str]]:
    """Of labels with these counts, those that mean a missing value, and those that may or may not."""
    suspects = [each for each in counts if each not in literal]
    missing = [each for each in suspects if not each or re.fullmatch(ERROR, each)]
    doubtful = [each for each in suspects if each.lower() in _DOUBTFUL]
    others, unclear = [counts[each] for each in counts.keys() - {*missing, *doubtful}], []
    for label in doubtful:
        if counts[label] == 1 or (len(others) > 1 and 2 * counts[label] < min(others)):
            missing.append(label)
        elif len(others) > 1:  # Otherwise it is a group, as there would be nothing to compare.
            unclear.append(label)
    return missing, unclear


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """The commonest spelling of each label that differs from it only in letter case or a full stop."""
    seen: dict[str, str] = {}
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    usual = {label: seen.setdefault(label_key(label), label) for label in labels}
    return {label: each for label, each in usual.items() if each != label and len(labels) > 2}


def is_short_code(label: str) -> bool:
    """Case means nothing in a word, but it may in a code, such as the genotypes AA and Aa."""
    key = label_key(label)
    return len(set(filter(str.isalpha, key))) < 3 and key != "no" and not key.isdecimal()


def is_question(first: str, counts: Mapping[str, int]) -> bool:
    """Whether a column's first label, alone of its kind, is a second header that gives the question asked."""
    others = counts.keys() - {first}
    if counts[first] > 1 or not others or sum(counts.values()) - 1 < 3 * len(others):
        return False
    longest = max(len(each.split()) for each in others)
    return (first.endswith("?") and len(first) > 1) or len(first.split()) > 2 * longest + 1


def extra_headers(cells: pd.DataFrame) -> int:
    """How many rows Qualtrics has put between the column names and the answers."""
    rows = [[str(cell) for cell in row] for row in cells.head(2).to_numpy(object)]
    for at, row in enumerate(rows):
        if any(re.match(IMPORT_ID, cell) for cell in row):
            return at + 1
    # Its workbooks have the questions alone.
    return int(bool(rows) and ("Response ID" in rows[0] or {"Start Date", "End Date"} <= set(rows[0])))


def totals(labels: Iterable[str], counts: Iterable[int]) -> dict[str, int]:
    """The sum of each label's counts, in the labels' sorted order."""
    found: dict[str, int] = {}
    for label, count in zip(labels, counts, strict=True):
        found[label] = found.get(label, 0) + count
    return dict(sorted(found.items()))
