"""The summary of a study's observations."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from jeffreys.comparison.evidences import require_study
from jeffreys.core.study import Study
from jeffreys.description import Table

if TYPE_CHECKING:
    import pandas as pd


def descriptives(study: Study[Any]) -> pd.DataFrame:
    """The size, mean, SD, median and range of each group and variable, or else the table of counts.

    They describe the rows that were analysed. With random factors, a cell's figures are those of the first
    factor's means in it, so that a subject counts once.

    Parameters
    ----------
    study : Study
        One that was given its observations.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.TTest.from_frame(jf.datasets.tooth_growth(), "len", "supp")
    >>> jf.descriptives(study)["mean"].round(2).to_dict()
    {'OJ': 20.66, 'VC': 16.96}
    """
    if (raw := require_study(study).raw) is None:
        raise ValueError(
            f"this {type(study).__name__} was not given its observations, so it has none to describe"
        )
    return raw.frame()


def descriptives_table(frame: pd.DataFrame) -> Table:
    """A frame from `descriptives`, written for people to read."""
    if frame.columns.name:
        frame = frame.copy()
        frame.insert(frame.shape[1], "Total", frame.sum(axis=1), allow_duplicates=True)
        return Table("Counts", frame.map("{:,}".format))
    text = frame.astype(object)
    for row, (_, values) in enumerate(frame.iterrows()):
        # Enough decimals for three digits of the spread.
        spread = next((abs(x) for x in (values.get("sd"), values["mean"]) if x and math.isfinite(x)), 1.0)
        decimals = max(2 - math.floor(math.log10(spread)), 0)
        for column, (name, value) in enumerate(values.items()):
            is_count = name not in ("mean", "sd", "median", "minimum", "maximum")
            form = ",.0f" if is_count else f".{decimals}f" if decimals < 8 and spread < 1e12 else ".3e"
            text.iat[row, column] = "" if math.isnan(value) else format(value, form)
    return Table("Descriptives", text)
