"""What every hypothesis offers, whatever kind of study it is for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np

from jeffreys.arrays import Number, as_number


def no_lone_number[**P](init: Callable[P, None]) -> Callable[P, None]:
    """Refuse a prior's one unnamed number: papers write Cauchy(0.707) for a scale, and Beta(2) for both shapes."""
    _, first, second, *_ = signature(init).parameters.values()

    @wraps(init)
    def checked(*given: P.args, **named: P.kwargs) -> None:
        if len(given) == 2 and second.name not in named:
            number, name = as_number(given[1], first.name), type(given[0]).__name__
            if np.any((number > 0) & (number != first.default)):
                shown = "..." if np.ndim(number) else f"{number:g}"
                raise ValueError(
                    f"{name}({shown}) does not say whether the number is {first.name} or {second.name}: give "
                    f"both, as in {name}({first.default:g}, {shown}), or name it, as in "
                    f"{name}({second.name}={shown}) or {name}({first.name}={shown})"
                )
        init(*given, **named)

    return checked


class Hypothesis(ABC):
    """A prior on what is tested. It knows nothing of data; a study binds it."""

    @abstractmethod
    def __str__(self) -> str:
        """The prior as a paper would state it."""

    def __repr__(self) -> str:
        return str(self)

    #: The prior in words, with its attributes in braces.
    words = ""

    def rival(self, default: Hypothesis | None) -> Hypothesis | None:
        """The alternative to test this null against when the user names none."""
        return default

    def uncut(self, default: Hypothesis) -> Hypothesis:
        """The prior before any cut, to estimate the effect by. `default` is the study's alternative."""
        return self

    def varied(self, *, loc: Number | None = None, scale: Number | None = None) -> Hypothesis:
        """The same prior at other locations or scales, which may be arrays. None keeps the present one."""
        own = self.settings(None)
        given = {name: each for name, each in (("loc", loc), ("scale", scale)) if each is not None}
        if not own or given.keys() - own.keys():
            raise ValueError(f"{self} has no {'scale' if loc is None else 'location'} to vary")
        return self._at(**own | given)

    def _at(self, *given: Any, **settings: Any) -> Hypothesis:
        """The prior with these `settings`, which by default are all that its constructor takes."""
        return type(self)(**settings)

    def settings(self, default: Hypothesis | None) -> dict[str, Number]:
        """The arguments at which `varied` gives this prior back. `default` is the study's alternative."""
        return {name: vars(self)[name] for name in ("loc", "scale") if name in vars(self)}

    def scale_grid(self, default: Hypothesis | None) -> Number:
        """The scales that a robustness check covers by default."""
        raise ValueError(f"{self} has no scale to vary")
