"""What a result says of itself, and that description as text, as HTML and as JSON."""

from __future__ import annotations

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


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
    """Cells that are already written as text, under a title that may be empty."""

    title: str
    cells: pd.DataFrame
    footnotes: Sequence[str] = ()

    def text(self) -> str:
        footnotes = [textwrap.fill(note, 100, subsequent_indent="    ") for note in self.footnotes]
        body = [line.rstrip() for line in self.cells.to_string().splitlines()]
        return "\n".join([self.title, *body, "", *footnotes]).strip("\n")

    def html(self) -> str:
        return paragraph([self.title]) + self.cells.to_html(border=0) + paragraph(self.footnotes)


class Description(NamedTuple):
    """All that a result has to say, in the order shown. Every string is plain text, which HTML escapes."""

    heading: Sequence[str] = ()
    facts: Sequence[Fact] = ()
    #: Caveats, which come before the tables so that a reader meets them first.
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    #: The result for a paper, if it has such a form. Reports and JSON show it.
    sentence: str = ""
    #: The numbers unrounded, by their JSON keys.
    values: Mapping[str, Any] = {}

    def extended(self, facts: Sequence[Fact] = (), values: Mapping[str, Any] = {}) -> Description:
        return self._replace(facts=[*self.facts, *facts], values={**self.values, **values})

    def text(self) -> str:
        opening = "\n".join(self.heading) + "".join(fact.text() for fact in self.facts)
        blocks = ["\n".join([opening, *self.notes]), *(table.text() for table in self.tables)]
        return "\n\n".join(blocks).strip("\n")

    def html(self) -> str:
        rows = "".join(fact.html() for fact in self.facts)
        parts = [paragraph(self.heading), rows and f"<table>{rows}</table>", paragraph(self.notes)]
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
