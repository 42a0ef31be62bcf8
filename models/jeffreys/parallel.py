"""Running independent tasks on an executor, with progress, and stopping promptly when interrupted."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any

# Tasks submitted ahead of the one awaited, which bounds the results that wait in memory.
_AHEAD_ON_CLUSTER = 128


class _Threads(ThreadPoolExecutor):
    """One thread for each core that this process may use. The compiled loops release the GIL."""

    def __init__(self) -> None:
        self.cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        super().__init__(self.cores)


def or_threads(executor: Executor | None) -> AbstractContextManager[Executor]:
    """The user's executor, which is left open, or else threads that last as long as the context."""
    return _Threads() if executor is None else nullcontext(executor)


def in_order[Result](
    executor: Executor | None, function: Callable[..., Result], arguments: Iterable[tuple[Any, ...]]
) -> Iterator[Result]:
    """Yield results in the order of the arguments, so that no answer depends on which worker was first.

    Tasks must be pure, as a cluster may run one twice. With no executor they run here, one by one.
    """
    if executor is None:
        yield from (function(*each) for each in arguments)
        return
    ahead = 2 * executor.cores if isinstance(executor, _Threads) else _AHEAD_ON_CLUSTER
    pending: deque[Future[Result]] = deque()
    try:
        for each in arguments:
            pending.append(executor.submit(function, *each))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
