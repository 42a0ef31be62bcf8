"""What a command found, as text, as JSON and as a report."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jeffreys.cli.options import Output
from jeffreys.cli.script import Code, Script
from jeffreys.comparison.wording import dropped_note


class Source(NamedTuple):
    """A data file, and what became of its rows."""

    data: Code
    dropped: int
    #: How the columns were used, where the study's own line does not say.
    use: Sequence[str] = ()

    @property
    def file(self) -> str:
        return str(self.data.value.attrs["file"])

    @property
    def used(self) -> int:
        return len(self.data.value) - self.dropped

    @property
    def notes(self) -> list[str]:
        return [*self.data.value.attrs["notes"], *self.use]

    def lines(self) -> list[str]:
        dropped = f"{self.dropped} dropped" + " for a missing value" * bool(self.dropped)
        return [f"{self.file}: {self.used} rows used, {dropped}.", *self.notes]


class Figure(NamedTuple):
    caption: str
    #: The name of a function in `jf.plots`, and its argument.
    plot: str
    subject: Code


@dataclass
class Analysis:
    """A result, and what the outputs need to know of it. Only a report pays for `figures`."""

    title: str
    script: Script
    result: Code
    #: The JSON object, less what every command has.
    facts: Callable[[], dict[str, Any]]
    figures: Callable[[], Iterator[Figure]]
    sentence: Callable[[], str]
    #: None if nothing was sampled.
    seed: int | None
    sources: Sequence[Source] = ()
    #: Lines to print below the result.
    remarks: list[str] = field(default_factory=list)
    #: Rows for the report's table. Without them, it shows the result's own tables.
    rows: list[tuple[str, str]] = field(default_factory=list)

    def as_text(self) -> str:
        lines = [line for source in self.sources for line in source.lines()]
        said = dropped_note(sum(source.dropped for source in self.sources))
        result = [line for line in repr(self.result.value).splitlines() if line not in said]
        lines += [""] * bool(lines) + result + self.remarks
        return "\n".join(lines + [f"Seed: {self.seed}"] * (self.seed is not None))

    def as_json(self) -> str:
        facts = self.facts() | {"seed": self.seed}
        if self.sources:
            facts["rows_used"] = sum(source.used for source in self.sources)
            facts["rows_dropped"] = sum(source.dropped for source in self.sources)
            facts["file_notes"] = [note for source in self.sources for note in source.notes]
        return json.dumps(_portable(facts), indent=2, allow_nan=False)


def _portable(value: Any) -> Any:
    """JSON has no infinity or NaN. These strings are the ones that both Python and JavaScript convert."""
    if isinstance(value, dict):
        return {key: _portable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value.item() if hasattr(value, "item") else value


def deliver(analyse: Callable[[], Analysis], output: Output) -> None:
    """Run an analysis and print it. A report that could not be written is refused before any work."""
    if output.report:
        _require_writable(output.report, output.force)
    with redirect_stdout(sys.stderr):  # Samplers may chatter.
        analysis = analyse()
        printed = analysis.as_json() if output.json else analysis.as_text()
    try:
        print(printed)
    finally:  # A reader that stops early, as `head` does, must not cost the report.
        if output.report:
            _write_report(analysis, output.report, output.force)


def _write_report(analysis: Analysis, report: Path, force: bool) -> None:
    from jeffreys.cli.report import page

    with redirect_stdout(sys.stderr):
        html = page(analysis)
    with report.open("w" if force else "x", encoding="utf-8", errors="replace") as file:
        file.write(html)
    print(f"Wrote {report}", file=sys.stderr)


def _require_writable(report: Path, force: bool) -> None:
    # This also keeps a slip from putting the page over a data file.
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report names the page to write, and must end in .html, unlike {report}")
    if not report.parent.is_dir():
        raise ValueError(f"cannot write {report}: there is no folder {report.parent}")
    if report.exists() and not force:
        raise ValueError(f"{report} exists; choose another name, or add --force to replace it")
