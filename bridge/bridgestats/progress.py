"""Says what is being done and how far it has got, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from bridgestats._types import Floats, LogDensity

type Report = Callable[[str], None]

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def reporter(enabled: bool) -> Iterator[Report]:
    if not enabled:
        yield lambda message: None
    elif (console := Console(stderr=True)).is_terminal or console.is_jupyter:
        with console.status("Preparing") as status:
            yield status.update
    else:
        yield _line_printer()


def _line_printer() -> Report:
    """For a file or a pipe, where nothing can be redrawn: a line as each stage begins, and then a few."""
    stages, due = set[str](), 0.0

    def report(message: str) -> None:
        nonlocal due
        stage = message.partition(":")[0]
        if stage not in stages or time.monotonic() >= due:
            print(message, file=sys.stderr, flush=True)
            stages.add(stage)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    return report


def counted(log_density: LogDensity, report: Report, stage: str = "Bridge sampling") -> LogDensity:
    """The same density, reporting how many points it has been given."""
    count = 0

    def evaluate(points: Floats) -> Floats:
        nonlocal count
        count += len(points)
        report(f"{stage}: {count:,} evaluations of the density")
        return log_density(points)

    return evaluate
