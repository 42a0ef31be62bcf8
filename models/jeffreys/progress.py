"""Progress bars for long work, on standard error so that results can be piped."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextvars import ContextVar
from functools import wraps
from importlib.util import find_spec

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 5.0
_requested: ContextVar[object] = ContextVar("requested", default=None)


def quiet_on_request[**P, T](verb: Callable[P, T]) -> Callable[P, T]:
    """Carries a verb's `progressbar` to loops far below it."""

    @wraps(verb)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        if options.get("progressbar") is None:
            return verb(*arguments, **options)
        token = _requested.set(options["progressbar"])
        try:
            return verb(*arguments, **options)
        finally:
            _requested.reset(token)

    return run


def track[T](
    items: Iterable[T], label: str, total: int, show: bool | None = None, *, is_long: bool = False
) -> Generator[T]:
    """Yield the items.

    With `show=None` a bar appears on a terminal or in a notebook: once work has lasted, or at once if it `is_long`.
    """
    remaining = iter(items)
    is_wanted = show is None and (_is_watched() if _requested.get() is None else _requested.get())
    if is_wanted and not is_long:
        deadline = time.monotonic() + _QUIET_SECONDS
        for done, item in enumerate(remaining, 1):
            yield item
            if done < total and time.monotonic() > deadline:
                yield from _with_bar(remaining, label, total, done)
    elif show or is_wanted:
        yield from _with_bar(remaining, label, total, 0)
    else:
        yield from remaining


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def _with_lines[T](items: Iterator[T], label: str, total: int, done: int) -> Iterator[T]:
    """For a file or a pipe, where nothing can be redrawn."""
    due = 0.0
    for number, item in enumerate(items, done + 1):
        if number == total or time.monotonic() >= due:
            print(f"{label}: {number:,} of {total:,}", file=sys.stderr, flush=True)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
        yield item


def _with_bar[T](items: Iterator[T], label: str, total: int, done: int) -> Iterator[T]:
    if not _is_watched():
        yield from _with_lines(items, label, total, done)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    if "ipykernel" in sys.modules and not find_spec("ipywidgets"):  # There, rich can draw no bar.
        step = max(total // 100, 1)
        for number, item in enumerate(items, done):
            if not number % step:
                print(f"\r{label}: {number / total:.0%}", end="", file=sys.stderr, flush=True)
            yield item
        print("\r" + " " * (len(label) + 6), end="\r", file=sys.stderr)
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, completed=done, description=escape(label))
