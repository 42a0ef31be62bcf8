"""Delivering an analysis: as text or JSON on standard output, and as a report."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.command import Command
from jeffreys.cli.options import Output


def deliver(command: Command) -> None:
    """Run a command and print its result. A report that could not be written is refused before any work."""
    settings, output = command.settings, command.settings.output
    if output.report:
        _require_writable(output.report, output.force)
    if output.export:
        _require_empty(output.export, output.force)
    if settings.sequential and not (output.report or output.export):
        raise ValueError("--sequential adds a plot to --report or --export: give one of those too")
    with redirect_stdout(sys.stderr):  # Samplers may chatter.
        command.run(analysis := Analysis(command.title, settings))
    try:
        print(analysis.json() if output.json else analysis.text())
    finally:  # A reader that stops early, as `head` does, must not cost the report.
        if output.report or output.export:
            _write(analysis, output)


def _write(analysis: Analysis, output: Output) -> None:
    from jeffreys.cli.page import page
    from jeffreys.cli.report import Report

    with redirect_stdout(sys.stderr):
        report = Report(analysis)
        files = {output.export / name: content for name, content in report.files()} if output.export else {}
        if output.report:
            files[output.report] = page(report).encode("utf-8", "replace")
    for path, content in files.items():
        path.parent.mkdir(exist_ok=True)
        with path.open("wb" if output.force else "xb") as file:
            file.write(content)
    print(
        "Wrote", " and ".join(str(each) for each in (output.report, output.export) if each), file=sys.stderr
    )


def _require_empty(folder: Path, force: bool) -> None:
    if folder.is_file() or not folder.parent.is_dir():
        raise ValueError(
            f"--export names a folder, or a new one within a folder that exists, unlike {folder}"
        )
    if not force and any(any(folder.glob(f"{kind}-*")) for kind in ("table", "figure")):
        raise ValueError(
            f"{folder} already has tables or figures; choose another, or add --force to replace them"
        )


def _require_writable(report: Path, force: bool) -> None:
    # This also keeps a slip from putting the page over a data file.
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report names the page to write, and must end in .html, unlike {report}")
    if not report.parent.is_dir():
        raise ValueError(f"cannot write {report}: there is no folder {report.parent}")
    if report.exists() and not force:
        raise ValueError(f"{report} exists; choose another name, or add --force to replace it")
