"""Delivering an analysis: as text or JSON on standard output, and as a report."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.options import Settings


@contextmanager
def delivered(title: str, settings: Settings) -> Iterator[Analysis]:
    """Run an analysis and print it. A report that could not be written is refused before any work."""
    output = settings.output
    if output.report:
        _require_writable(output.report, output.force)
    with redirect_stdout(sys.stderr):  # Samplers may chatter.
        yield (analysis := Analysis(title, settings))
    try:
        print(analysis.json() if output.json else analysis.text())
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
