"""Studies of two independent samples, which all read, follow and pool their observations alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.group_order import Groups, is_opposite
from jeffreys.core.study import Study, given_study
from jeffreys.data.raw import Samples, name_of
from jeffreys.data.samples import read_sample
from jeffreys.hypotheses.effects import show


class _Rows(NamedTuple):
    """Complete observations in the order collected, and what is known of their source."""

    values: Array
    second: Array
    dropped: int
    groups: Groups = None
    columns: tuple[str, ...] = ()


class TwoSamples(EffectStudy):
    """`data` holds the observations in the order collected, and beside each a 1 if it is of the second group."""

    def __init__(self, x: Any, y: Any) -> None:
        values, second, self.dropped, self.groups, columns = x if isinstance(x, _Rows) else _in_turns(x, y)
        self._set_data(values, second)
        self.raw = Samples(self.samples, self.groups or [name_of(x), name_of(y)], False, *columns)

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
        from jeffreys.data.groups import chosen_rows, two_groups

        names = str(value), str(group)
        values, codes, groups = two_groups(chosen_rows(data, group, order), *names, order)
        kept = (codes >= 0) & ~np.isnan(values)
        rows = _Rows(values[kept], codes[kept].astype(float), int(np.count_nonzero(~kept)), groups, names)
        return cls(rows, None, **settings)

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
            return _in_turns(*data, **named)[:2]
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


def _in_turns(x: Any, y: Any) -> _Rows:
    """Two separate samples as rows, taken in turns."""
    given = read_sample(x, "x"), read_sample(y, "y")
    first, second = (sample[~np.isnan(sample)] for sample in given)
    order = np.argsort(np.concatenate([np.arange(len(first)), np.arange(len(second))]), kind="stable")
    values = np.concatenate([first, second])[order]
    return _Rows(values, (order >= len(first)).astype(float), sum(map(len, given)) - len(values))
