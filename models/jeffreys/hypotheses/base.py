"""What every hypothesis offers, whatever kind of study it is for."""

from __future__ import annotations

from abc import ABC, abstractmethod

from jeffreys.arrays import Number


class Hypothesis(ABC):
    """A prior on what is tested. It knows nothing of data; a study binds it."""

    @abstractmethod
    def __str__(self) -> str:
        """The prior as a paper would state it."""

    def __repr__(self) -> str:
        return str(self)

    def rival(self, default: Hypothesis) -> Hypothesis:
        """The alternative to test this null against when the user names none."""
        return default

    def varied(self, *, loc: Number = None, scale: Number = None) -> Hypothesis:
        """The same prior at other locations or scales, which may be arrays. None keeps the present one."""
        raise ValueError(f"{self} has no {'scale' if loc is None else 'location'} to vary")

    def settings(self, default: Hypothesis) -> dict[str, Number]:
        """The arguments at which `varied` gives this prior back. `default` is the study's alternative."""
        return {}

    def scale_grid(self) -> Number:
        """The scales that a robustness check covers by default."""
        raise ValueError(f"{self} has no scale to vary")
