"""What a report holds, in the order of a paper's results section."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress

from matplotlib.figure import Figure as Canvas

from jeffreys import plots
from jeffreys.cli.analysis import Analysis, Figure
from jeffreys.cli.script import Code, jf
from jeffreys.comparison.descriptives import descriptives_table
from jeffreys.data.raw import FormulaRows
from jeffreys.description import Description, Table
from jeffreys.plots.observations import is_drawable

_MOST_PICTURES = 4
_STUDIES = {"study": "", "original": " of the original study", "new": " of the replication"}


class Drawing:
    def __init__(self, figure: Figure) -> None:
        self.caption, self.source = figure.caption, figure.source()
        self._canvas = Canvas(figsize=(6.5, figure.inches_high), layout="constrained")
        getattr(plots, figure.plot)(figure.subject.value, self._canvas.subplots(), **figure.options)

    def image(self, kind: str) -> bytes:
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        self._canvas.savefig(image := io.BytesIO(), format=kind, dpi=300, metadata=undated)
        return image.getvalue()


class Report:
    def __init__(self, analysis: Analysis) -> None:
        follow_ups = [table for tables in analysis.follow_ups for table in tables()]
        self.analysis, result, description = analysis, analysis.result.value, analysis.description
        sentence = result.sentence() if hasattr(result, "sentence") else description.sentence
        self.paragraph = " ".join([sentence, *analysis.remarks])
        self.descriptives = list(
            analysis.descriptives() if analysis.descriptives else _descriptives(analysis)
        )
        self.pictures: list[Drawing] = []
        with suppress(ValueError):  # A table may have too many cells to draw.
            self.pictures += map(Drawing, analysis.pictures() if analysis.pictures else _pictures(analysis))
        # A result that has no table gives its facts as one.
        self.tables = [*(description.tables or [description.fact_table()]), *follow_ups]
        self.results = description._replace(sentence="", tables=[])
        if not description.tables:
            self.results = Description(notes=description.notes)
        self.figures = list(map(Drawing, analysis.figures()))

    def code(self) -> str:
        return "\n".join([str(self.analysis), "", *(each.source for each in self.pictures + self.figures)])

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Numbered as on the page."""
        for number, table in enumerate(self.descriptives + self.tables, 1):
            yield from table_files(table, number).items()
        for number, drawing in enumerate(self.pictures + self.figures, 1):
            yield from ((f"figure-{number}.{kind}", drawing.image(kind)) for kind in ("pdf", "png"))


def table_files(table: Table, number: int) -> dict[str, bytes]:
    """As CSV, with the mark by which a spreadsheet knows UTF-8, and as LaTeX."""
    return {
        f"table-{number}.csv": table.csv().encode("utf-8-sig", "replace"),
        f"table-{number}.tex": table.latex().encode("utf-8", "replace"),
    }


def _observed(analysis: Analysis) -> dict[str, Code]:
    """The studies that were given their observations, by the words that tell them apart."""
    studies = {words: analysis.named.get(name) for name, words in _STUDIES.items()}
    return {words: study for words, study in studies.items() if study and study.value.raw is not None}


def _descriptives(analysis: Analysis) -> Iterator[Table]:
    for whose, study in _observed(analysis).items():
        table = descriptives_table(analysis.show(jf.call("descriptives", study)).value)
        yield table._replace(title=table.title + whose)


def _pictures(analysis: Analysis) -> Iterator[Figure]:
    for whose, study in _observed(analysis).items():
        if isinstance(raw := study.value.raw, FormulaRows):
            yield from _term_pictures(study, raw, list(analysis.foremost))
        else:
            yield Figure(f"The data{whose}: {raw.words().rstrip(',') or 'the observations'}", "data", study)


def _term_pictures(study: Code, raw: FormulaRows, foremost: list[str]) -> Iterator[Figure]:
    drawable = {term: names for term, names in raw.terms.items() if is_drawable(raw, names)}
    # An interaction's plot shows its variables too.
    terms = [
        term
        for term, names in drawable.items()
        if not any({*names} < {*other} for other in drawable.values())
    ]
    ranks = {name: rank for rank, name in enumerate(foremost)}
    terms.sort(key=lambda term: min(ranks.get(name, len(ranks)) for name in (term, *drawable[term])))
    for term in terms[:_MOST_PICTURES]:
        yield Figure(
            f"The data: {raw.label} by {' and '.join(drawable[term])}", "data", study, options={"term": term}
        )
