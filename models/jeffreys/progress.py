"""Progress bars for long work, on standard error so that results can be piped."""

from __future__ import annotations

import sys
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET_SECONDS = 1.0
_silenced = ContextVar("silenced", default=False)


@contextmanager
def silenced() -> Iterator[None]:
    """Carries a caller's `progressbar=False` to loops far below it."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


def track[T](items: Iterable[T], label: str, total: int, show: bool | None = None) -> Generator[T]:
    """Yield the items. With `show=None` a bar appears on a terminal or in a notebook, once work has lasted."""
    remaining = iter(items)
    if show is None and not _silenced.get() and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        deadline = time.monotonic() + _QUIET_SECONDS
        for done, item in enumerate(remaining, 1):
            yield item
            if done < total and time.monotonic() > deadline:
                yield from _with_bar(remaining, label, total, done)
    elif show:
        yield from _with_bar(remaining, label, total, 0)
    else:
        yield from remaining


def _with_bar[T](items: Iterator[T], label: str, total: int, done: int) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, completed=done, description=escape(label))
