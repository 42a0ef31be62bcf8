"""Names of columns, terms and parameters, and the error for a misspelt one."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

INTERCEPT = "Intercept"


def require_known(name: str, known: Collection[Any], kind: str) -> None:
    if name not in known:
        raise unknown(name, known, kind)


def unknown(name: str, known: Collection[Any], kind: str) -> ValueError:
    """Lists the nearest names, or else all of them."""
    folded = {str(each).casefold(): each for each in known}
    near = [folded[match] for match in get_close_matches(str(name).casefold(), folded, cutoff=0.5)]
    listed = ", ".join(map(repr, list(known)[:20])) + (", ..." if len(known) > 20 else "")
    advice = (
        f"did you mean {' or '.join(map(repr, near))}?" if near else f"the {kind}s are: {listed or 'none'}"
    )
    return ValueError(f"there is no {kind} {name!r}; {advice}")
