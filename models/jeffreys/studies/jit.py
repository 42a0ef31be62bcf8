"""Compiling hot loops with numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numba

# Sums may be reordered so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and keep the result beside the source or else in the user's cache folder."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither place can be written to.
        return cast(Function, numba.njit(**_OPTIONS)(function))
