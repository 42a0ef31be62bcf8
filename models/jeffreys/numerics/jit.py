"""Compiling hot loops with numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def _cached[Function: Callable[..., Any]](function: Function, fastmath: set[str]) -> Function:
    """Compile on first use, and keep the result beside the source or else in the user's cache folder."""
    try:
        return cast(Function, numba.njit(cache=True, fastmath=fastmath, **_OPTIONS)(function))
    except RuntimeError:  # Neither place can be written to.
        return cast(Function, numba.njit(fastmath=fastmath, **_OPTIONS)(function))


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile, reordering sums so that they vectorise. Infinities and NaN keep their meaning."""
    return _cached(function, {"contract", "reassoc", "nsz"})


def ordered_jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with the arithmetic in its written order, so that every process gets the same last digit."""
    return _cached(function, {"contract"})


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that becomes part of each compiled function that calls it."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def writable[Items: tuple[Any, ...]](items: Items) -> Items:
    """The tuple with plain arrays. Those off a network may be read-only, which numba would compile anew."""
    plain = [
        np.require(item, requirements=["C", "A", "W"]) if isinstance(item, np.ndarray) else item
        for item in items
    ]
    return tuple.__new__(type(items), plain)
