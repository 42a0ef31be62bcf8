"""Compiling hot loops with numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

# Sums may be reordered so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and keep the result beside the source or else in the user's cache folder."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither place can be written to.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is compiled into each `jit` function that calls it."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def writable[Items: tuple[Any, ...]](items: Items) -> Items:
    """The tuple with plain arrays. Those off a network may be read-only, which numba would compile anew."""
    plain = [np.require(item, requirements="CAW") if isinstance(item, np.ndarray) else item for item in items]
    return tuple.__new__(type(items), plain)
