"""Progress bars for long work, on standard error so that results can be piped."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextvars import ContextVar
from functools import wraps
from importlib.util import find_spec

_QUIET_SECONDS = 1.0
_silenced = ContextVar("silenced", default=False)


def quiet_on_request[**P, T](verb: Callable[P, T]) -> Callable[P, T]:
    """Carries a verb's `progressbar=False` to loops far below it."""

    @wraps(verb)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        if options.get("progressbar") is not False:
            return verb(*arguments, **options)
        token = _silenced.set(True)
        try:
            return verb(*arguments, **options)
        finally:
            _silenced.reset(token)

    return run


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
