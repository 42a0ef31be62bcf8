"""A transient line that says what is being done and how far it has got."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from bridgestats._types import Floats, LogDensity

type Report = Callable[[str], None]


@contextmanager
def reporter(enabled: bool) -> Iterator[Report]:
    if not enabled:
        yield lambda message: None
        return
    with Console(stderr=True).status("Preparing") as status:
        yield status.update


def counted(log_density: LogDensity, report: Report) -> LogDensity:
    """The same density, reporting how many points it has been given."""
    count = 0

    def evaluate(points: Floats) -> Floats:
        nonlocal count
        count += len(points)
        report(f"Bridge sampling: {count:,} evaluations of the density")
        return log_density(points)

    return evaluate
