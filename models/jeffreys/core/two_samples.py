"""Studies of two independent samples, which all read, follow and pool their observations alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.group_order import is_opposite
from jeffreys.core.study import Study, given_study
from jeffreys.data.raw import Samples, name_of
from jeffreys.data.samples import in_turns, read_samples
from jeffreys.hypotheses.effects import show


class _Read(NamedTuple):
    """Two samples that `from_frame` has read, and which of them each row in turn belongs to."""

    raw: Samples
    dropped: int
    second: Any


class TwoSamples(EffectStudy):
    """`data` holds the observations in the order collected, and beside each a 1 if it is of the second group."""

    def __init__(self, x: Any, y: Any) -> None:
        read = x if isinstance(x, _Read) else _read(x, y)
        self.raw, self.dropped, self.groups = read.raw, read.dropped, read.raw.labels if read is x else None
        self._set_data(*_rows(read))

    @classmethod
    def from_frame(
        cls, data: Any, value: str, group: str, *, order: Sequence[Any] | None = None, **settings: Any
    ) -> Self:
        """Compare two groups in a frame that has one row for each observation.

        Parameters
        ----------
        value, group : str
            The columns that hold the observations and their two labels.
        order : sequence of two labels, optional
            The first and the second group, which may be two of several. By default the order of the
            categories, or else sorted.
        **settings
            The constructor's keyword arguments.
        """
        from jeffreys.data.groups import samples_by_group

        return cls(_Read(*samples_by_group(data, value, group, order)), None, **settings)

    @property
    def samples(self) -> tuple[Array, Array]:
        """The first group's observations and the second's."""
        values, second = self.data
        return values[second == 0], values[second == 1]

    def _line(self, test: str, statistic: str, sizes: Sequence[Any]) -> str:
        groups = f" of {self.groups[0]} minus {self.groups[1]}" if self.groups else ""
        return f"{test}{groups}: {statistic}, n = {show(sizes[0], 13)} and {show(sizes[1], 13)}"

    def _further(self, data: tuple[Any, ...], named: dict[str, Any]) -> tuple[Array, Array]:
        """The rows of a study of this family, or of two samples of any size, with the groups in our order."""
        if (other := given_study(data)) is None:
            return _rows(_read(*data, **named))
        if type(other) is not type(self) or not other.data:
            raise self._lacks(
                "pooled form", 'that needs two studies of one family, with their rows; use share="effect"'
            )
        self._require_same_settings(other)
        values, second = other.data
        return values, 1 - second if is_opposite(self.groups, other.groups) else second

    def _require_same_settings(self, other: Study[Any]) -> None:
        require(
            self.prior_note == other.prior_note,
            'studies can be pooled only with the same priors, such as precision_share; or use share="effect"',
        )

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        more = self._further(data, named)
        return self._with([np.concatenate(pair) for pair in zip(self.data, more, strict=True)])


def _read(x: Any, y: Any) -> _Read:
    samples, dropped = read_samples(x, y)
    return _Read(Samples(samples, [name_of(x), name_of(y)]), dropped, in_turns(*samples))


def _rows(read: _Read) -> tuple[Array, Array]:
    values = np.empty(len(read.second))
    values[~read.second], values[read.second] = read.raw.values
    return values, read.second.astype(float)
