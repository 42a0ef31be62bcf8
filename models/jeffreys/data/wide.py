"""Repeated measures with a row for each subject and a column for each cell."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from jeffreys.arrays import require
from jeffreys.data.frames import as_frame
from jeffreys.data.names import require_known
from jeffreys.data.samples import read_sample


def cell_names(within: Mapping[str, Sequence[Any]]) -> list[str]:
    return ["_".join(map(str, cell)) for cell in itertools.product(*within.values())]


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", str(name).casefold()))


def to_long(
    data: Any,
    within: Mapping[str, Sequence[Any]],
    value: str,
    *,
    cells: Sequence[str] | None = None,
    subject: str = "subject",
) -> pd.DataFrame:
    """Repeated measures from a row for each subject, as JASP has them, to a row for each observation.

    Parameters
    ----------
    data
        A frame with a column for each cell of the repeated factors. Its other columns are carried along.
    within : mapping
        Each repeated factor's name and levels, such as ``{"time": ["pre", "post"]}``.
    value : str
        The name to give the observations.
    cells : sequence of str, optional
        The cells' columns, with the last factor changing fastest. By default they are named by their levels,
        joined by underscores.
    subject : str
        The column that names the subjects. If there is none, it is made from the rows' numbers.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import jeffreys as jf
    >>> wide = {"pre": [3.1, 2.4], "post": [3.9, 2.8]}
    >>> jf.to_long(wide, {"time": ["pre", "post"]}, "score").iloc[1].to_dict()
    {'subject': 1, 'time': 'post', 'score': 3.9}
    """
    frame, columns = as_frame(data), list(cell_names(within) if cells is None else cells)
    for name, levels in within.items():
        is_listed = not isinstance(levels, str) and len(set(levels)) == len(levels) > 1
        require(is_listed, f"the factor {name!r} needs a list of two or more different levels")
    if not len(set(columns)) == len(columns) == len(cell_names(within)) > 1:
        raise ValueError(
            f"there must be one column for each of the cells {cell_names(within)}, not {columns}"
        )
    for name in columns:
        require_known(name, frame.columns, "column")
    own = [_words(name) for name in cell_names(within)]
    named = [_words(name) & set().union(*own) for name in columns]
    if named != own and set(named) == set(own):
        raise ValueError(
            f"the columns {columns} are named for the cells {cell_names(within)}, but in another order: list them "
            "with the last factor changing fastest"
        )
    others = frame.drop(columns=columns)
    new = [value, *within]
    if clash := [name for name in new if name in others or name == subject or new.count(name) > 1]:
        raise ValueError(f"{clash[0]!r} would name two columns: give the response or the factor another name")
    if subject not in others:
        others.insert(0, subject, np.arange(1, len(frame) + 1))
    elif (repeated := others[subject].dropna().duplicated()).any():
        raise ValueError(
            f"{subject} {others[subject].dropna()[repeated].tolist()[0]!r} has several rows, but a wide table has "
            "one for each: if each group numbers its subjects from 1, leave that column out"
        )
    long = others.iloc[np.arange(len(frame)).repeat(len(columns))].copy()
    combinations = np.indices([len(levels) for levels in within.values()]).reshape(len(within), -1)
    for (name, levels), codes in zip(within.items(), combinations, strict=True):
        long[name] = pd.Categorical.from_codes(np.tile(codes, len(frame)), pd.Index(list(levels)))
    long[value] = np.column_stack([read_sample(frame[name], f"column {name!r}") for name in columns]).ravel()
    long.attrs = deepcopy(frame.attrs)
    return long
