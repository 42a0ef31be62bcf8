"""What a result says of itself, and that description as text, as HTML and as JSON."""

from __future__ import annotations

import csv
import io
import math
import re
import textwrap
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 100
_NUMBER = re.compile(r"[-+~]?(\d[\d,]*\.?\d*(e[-+]\d+)?%?|∞|inf)")
#: The words that head each column of a result's frames when it is shown.
_HEADERS = {
    **{
        name: name.capitalize() for name in ("mean", "median", "lower", "upper", "minimum", "maximum", "rows")
    },
    **{name: name.capitalize() for name in ("prior", "posterior", "probability", "bridge", "quadrature")},
    **{name: name.capitalize() for name in ("estimate", "difference", "test", "dropped", "method")},
    "sd": "SD",
    "error": "Numerical error",
    "gap": "Gap (SE)",
    "gap (SE)": "Gap (SE)",
    "log_marginal": "log evidence",
    **{name: name.capitalize() for name in ("effect", "heterogeneity", "bias", "moderators")},
    **{name: name.capitalize() for name in ("unequal variances", "heavy tails")},
    "log_bf": "log BF",
    "log_bf10": "log BF10",
    "prior_incl": "Prior inclusion",
    "p_incl": "Posterior inclusion",
    "p_incl_error": "Numerical error",
    "p_incl_quadrature": "By quadrature",
    "BF_incl": "Inclusion BF",
    "BF_matched": "Matched BF",
}
_LATEX = {
    **{each: "\\" + each for each in "&%$#_{}"},
    **{each: f"${each}$" for each in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "−": "$-$",
    "∞": r"$\infty$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "λ": r"$\lambda$",
    "²": "$^2$",
}


class Fact(NamedTuple):
    """A labelled value: a row of a table in HTML, and by default the line "label: value" in text."""

    label: str
    value: str
    #: What text puts before the value instead, such as "\nn = ", or ", n = " to stay on the same line.
    lead: str | None = None

    def text(self) -> str:
        return (f"\n{self.label}: " if self.lead is None else self.lead) + self.value

    def html(self) -> str:
        value = f"<pre>{escape(self.value)}</pre>" if "\n" in self.value else escape(self.value)
        return f'<tr><th scope="row">{escape(self.label)}</th><td style="text-align: left">{value}</td></tr>'


class Table(NamedTuple):
    """Cells that are already written as text, under a title that may be empty.

    Columns are headed in words, unless their axis has a name, which marks them as the user's own labels.
    """

    title: str
    cells: pd.DataFrame
    footnotes: Sequence[str] = ()

    def _headed(self) -> pd.DataFrame:
        return self.cells if self.cells.columns.name else self.cells.rename(columns=_HEADERS)

    def _rows(self) -> list[list[str]]:
        cells = self._headed()
        rows = [[", ".join(map(str, filter(None, cells.index.names))), *cells.columns]]
        rows += [
            [", ".join(map(str, at)) if type(at) is tuple else at, *row] for at, *row in cells.itertuples()
        ]
        return [[str(cell).strip() for cell in row] for row in rows]

    def text(self) -> str:
        footnotes = [textwrap.fill(note, _WIDTH, subsequent_indent="    ") for note in self.footnotes]
        body = [line.rstrip() for line in self._headed().to_string().splitlines()]
        return "\n".join([self.title, *body, "", *footnotes]).strip("\n")

    def html(self) -> str:
        headers, *rows = ([escape(cell) for cell in row] for row in self._rows())
        is_text = [
            any(cell and not _NUMBER.fullmatch(cell) for cell in each[1:])
            for each in zip(headers, *rows, strict=True)
        ]
        styles = [' style="text-align: left"' * (each or not at) for at, each in enumerate(is_text)]
        head = "".join(
            f'<th scope="col"{style}>{each}</th>' for each, style in zip(headers, styles, strict=True)
        )
        body = ""
        for row in rows:
            _, *cells = zip(headers, styles, row, strict=True)
            body += f'<tr><th scope="row">{row[0].replace(":", ":<wbr>")}</th>'
            body += "".join('<td data-header="{}"{}>{}</td>'.format(*cell) for cell in cells) + "</tr>"
        table = f'<table class="dataframe"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
        return paragraph([self.title]) + table + paragraph(self.footnotes)

    def csv(self) -> str:
        """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        csv.writer(file := io.StringIO(), lineterminator="\n").writerows(
            ["'" * (cell[:1] in tuple("=+-@") and not _NUMBER.fullmatch(cell)) + cell for cell in row]
            for row in self._rows()
        )
        return file.getvalue()

    def latex(self) -> str:
        """A table environment that needs the booktabs package."""
        # The braces keep a row that starts with [ or * from being read as part of the line break before it.
        head, *rows = ("{}" + " & ".join(map(_latex, row)) + r" \\" for row in self._rows())
        columns = "l" + "r" * self.cells.shape[1]
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.title)}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *rows, r"\bottomrule"]
        lines += [r"\end{tabular}", *(rf"\par {_latex(note)}" for note in self.footnotes), r"\end{table}", ""]
        return "\n".join(lines)


def _latex(text: str) -> str:
    def spelt(character: str) -> str:
        if greek := re.fullmatch(
            r"GREEK SMALL LETTER (?!OMICRON|LAMDA)(\w+)", unicodedata.name(character, "")
        ):
            return rf"$\{greek[1].lower()}$"
        return _LATEX.get(character, character)

    return "".join(map(spelt, " ".join(text.split())))


class Description(NamedTuple):
    """All that a result has to say, in the order shown. Every string is plain text, which HTML escapes."""

    heading: Sequence[str] = ()
    facts: Sequence[Fact] = ()
    #: Caveats, which come before the tables so that a reader meets them first.
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    #: The result as a paragraph for a paper, if it has such a form. It is shown first.
    sentence: str = ""
    #: The numbers unrounded, by their JSON keys.
    values: Mapping[str, Any] = {}

    def extended(self, facts: Sequence[Fact] = (), values: Mapping[str, Any] = {}) -> Description:
        return self._replace(facts=[*self.facts, *facts], values={**self.values, **values})

    def fact_table(self) -> Table:
        import pandas as pd

        cells = pd.DataFrame(
            {"Value": [fact.value for fact in self.facts]}, [fact.label for fact in self.facts]
        )
        return Table(" ".join(self.heading) or "The test", cells)

    def text(self) -> str:
        opening = "\n".join(self.heading) + "".join(fact.text() for fact in self.facts)
        lead = textwrap.fill(self.sentence, _WIDTH, break_long_words=False, break_on_hyphens=False)
        blocks = [lead, "\n".join([opening, *self.notes]), *(table.text() for table in self.tables)]
        return "\n\n".join(blocks).strip("\n")

    def html(self) -> str:
        rows = "".join(fact.html() for fact in self.facts)
        parts = [
            paragraph([self.sentence]),
            paragraph(self.heading),
            rows and f"<table>{rows}</table>",
            paragraph(self.notes),
        ]
        return f"<div>{''.join(parts)}{''.join(table.html() for table in self.tables)}</div>"

    def json(self) -> str:
        import json

        record = {**self.values, "notes": list(self.notes), "sentence": self.sentence}
        return json.dumps(_portable(record), indent=2, allow_nan=False)


class Described(ABC):
    """A result that prints, and shows in a notebook, as its description."""

    @abstractmethod
    def description(self) -> Description:
        """What the result says of itself, with `.text()`, `.html()` and `.json()` to render it."""

    def __str__(self) -> str:
        return self.description().text()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.description().html()


def paragraph(lines: Iterable[str]) -> str:
    text = "<br>".join(map(escape, lines))
    return text and f"<p>{text}</p>"


def _portable(value: Any) -> Any:
    """JSON has no infinity or NaN. These strings are the ones that both Python and JavaScript convert."""
    if hasattr(value, "__array__"):
        value = value.__array__().tolist()
    if isinstance(value, dict):
        return {str(key): _portable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
