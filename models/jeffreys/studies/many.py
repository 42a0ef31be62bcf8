"""Many tests at once, as one labelled table: several outcomes of a frame, or every pair of its columns."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from jeffreys.arrays import Seed, require, stacked
from jeffreys.comparison.bayes_factors import bayes_factor
from jeffreys.comparison.evidences import Method
from jeffreys.core.effect_study import EffectStudy
from jeffreys.data.codes import is_as_written
from jeffreys.data.frames import as_frame, read_column
from jeffreys.data.names import require_known
from jeffreys.data.samples import read_sample
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.progress import quiet_on_request, track
from jeffreys.studies.correlation import Correlation

_MOST_TESTS = 500_000
_PROBE = 0.37  # Any effect at which two studies' likelihoods would differ.
_ROWS_AT_ONCE = 2e6  # Each study holds a copy of its rows.


@quiet_on_request
def each_outcome(
    family: Any,
    data: Any,
    outcomes: Sequence[str],
    group: str | None = None,
    *,
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    level: float = 0.95,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Run one test on each of several columns, each on its own complete rows.

    Parameters
    ----------
    family : type
        A family of one effect, such as `TTest` or `TwoProportions`. Without `group`, it may be any function from
        a column to such a study.
    data : frame
    outcomes : sequence of str
        The columns to test.
    group : str, optional
        The column that puts each row in one of two groups. Without it, each outcome is one sample.
    alternative, null, method, random_seed, progressbar
        As for `bayes_factor`.
    level : float
        The probability within each interval.
    **settings
        For the family's `from_frame` or constructor, such as `order` or `mu`.

    Returns
    -------
    pandas.DataFrame
        A row for each outcome: any `first` and `second` group, `n`, the rows `dropped`, and the columns of
        `BayesFactor.to_frame`. Its `attrs` name the `alternative`, the `null` and the `effect`.

    Examples
    --------
    >>> import jeffreys as jf
    >>> table = jf.each_outcome(jf.TTest, jf.datasets.pima(), ["bmi", "bp"], "type", order=["Yes", "No"])
    >>> table["estimate"].round(2).tolist()
    [0.59, 0.42]
    """
    frame = as_frame(data)
    names = _names(frame, outcomes)
    rest = frame.drop(columns=names)
    if group is not None and not hasattr(family, "from_frame"):
        raise ValueError(f"{getattr(family, '__name__', family)} does not compare groups: leave group out")
    require(str(group) not in names, f"column {group!r} cannot be both the group and an outcome")

    def study(name: str) -> Any:
        if group is None:
            return family(_column(frame, name), **settings)
        own = rest.copy()
        own[name] = frame[name]
        return family.from_frame(own, name, group, **settings)

    return _table(study, pd.Index(names, name="outcome"), level, alternative, null, method, random_seed)


@quiet_on_request
def correlation_matrix(
    data: Any,
    columns: Sequence[str] | None = None,
    *,
    controls: Sequence[str] = (),
    family: Any = Correlation,
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    level: float = 0.95,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> pd.DataFrame:
    """Test the correlation of every pair of columns, each pair on its own complete rows.

    Parameters
    ----------
    data : frame
    columns : sequence of str, optional
        By default, every column of numbers that is not a control.
    controls : sequence of str
        Columns to hold constant, for partial correlations.
    family : type
        A study of two paired columns, such as `Kendall`.
    alternative, null, level, method, random_seed, progressbar
        As for `each_outcome`.

    Returns
    -------
    pandas.DataFrame
        As from `each_outcome`, with a row for each pair `x` and `y`, and the sample's `r` or `tau`.
        ``table["log_bf10"].unstack(sort=False)`` lays a column out as a triangle.

    Examples
    --------
    >>> import jeffreys as jf
    >>> table = jf.correlation_matrix(jf.datasets.pima(), ["bmi", "bp", "age"])
    >>> table["r"].round(2).to_dict()
    {('bmi', 'bp'): 0.24, ('bmi', 'age'): 0.13, ('bp', 'age'): 0.39}
    """
    frame = as_frame(data)
    held = _names(frame, controls) if len(controls) else []
    if columns is None:
        columns = [
            str(each)
            for each in frame
            if each not in held and read_column(frame, str(each)).dtype.kind in "biuf"
        ]
    names = _names(frame, columns)
    require(
        len(names) > 1 and len(names) ** 2 <= 2 * _MOST_TESTS,
        "give 2 to 1,000 columns of numbers",
        len(names),
    )
    require(not {*held} & {*names}, "a column cannot be both correlated and a control")
    require(not held or "controls" in signature(family).parameters, f"{family.__name__} takes no controls")
    read = {name: _column(frame, name) for name in (*names, *held)}
    settings = {"controls": [read[name] for name in held]} if held else {}
    pairs = pd.MultiIndex.from_tuples(list(itertools.combinations(names, 2)), names=["x", "y"])

    def study(pair: tuple[str, str]) -> Any:
        return family(read[pair[0]], read[pair[1]], **settings)

    return _table(study, pairs, level, alternative, null, method, random_seed, statistics=("r", "tau"))


def _names(frame: pd.DataFrame, given: Sequence[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(map(str, given))
    for name in names:
        require_known(name, frame.columns, "column")
    require(0 < len(names) == len(set(names)), "name one or more columns, each once")
    return names


def _column(frame: pd.DataFrame, name: str) -> Any:
    """As an array, which studies read quickest, unless that would lose the caller's word for its values."""
    return frame[name] if is_as_written(frame) else read_sample(frame[name], f"column {name!r}")


def _table(
    make: Callable[[Any], Any],
    index: pd.Index,
    level: float,
    alternative: Hypothesis | None,
    null: Hypothesis | None,
    method: Method,
    random_seed: Seed,
    statistics: Sequence[str] = (),
) -> pd.DataFrame:
    """A row for the study of each label, with a column for each of these `statistics` that the studies have."""

    def study(label: Any) -> EffectStudy:
        try:
            found = make(label)
        except (ValueError, TypeError) as error:
            raise ValueError(f"testing {label!r}: {error}") from None
        if not isinstance(found, EffectStudy) or found.shape:
            raise ValueError("the family must make one study of one effect from its columns, as TTest does")
        return found

    rng, tables, methods = np.random.default_rng(random_seed), [], set()
    size = int(np.clip(_ROWS_AT_ONCE // study(index[0]).n, 1, 1000))
    blocks = [index[first : first + size] for first in range(0, len(index), size)]
    for block in track(blocks, "Testing", len(blocks)):
        studies = [study(label) for label in block]
        batches = studies if method == "bridge" else _batches(studies)
        results = [
            bayes_factor(each, alternative, null, method=method, random_seed=rng)
            for each in track(batches, "Testing", len(batches))
        ]
        table = pd.concat([each.to_frame(level) for each in results], ignore_index=True)
        require(len(table) == len(block), "the hypotheses must have single numbers, not arrays")
        facts = [
            dict(zip(("first", "second"), each.groups or (), strict=False))
            | {"n": int(each.n), "dropped": each.dropped}
            | {name: getattr(each, name) for name in statistics if hasattr(each, name)}
            for each in studies
        ]
        tables.append(pd.DataFrame(facts).join(table))
        methods |= {each.method for each in results}
    table, last = pd.concat(tables).set_axis(index), results[-1]
    effect = studies[0].parameter
    table.attrs = {
        "alternative": last.study.describe(last.alternative),
        "null": last.study.describe(last.null),
        "effect": f"{effect.name} {effect.symbol}",
        "method": max(methods, key=lambda each: each == "bridge"),
    }
    return table


def _batches(studies: list[EffectStudy]) -> list[EffectStudy]:
    """The studies as one array of them, if the numbers that may be arrays are all that their likelihoods differ in."""
    batch = stacked(studies) if studies[0].batched and studies[0].is_integrated else None
    if batch is None or not batch.shape:
        return studies
    together, apart = batch.log_ratio(_PROBE), np.array([each.log_ratio(_PROBE) for each in studies])
    return [batch] if np.allclose(together, apart, rtol=1e-9, atol=1e-9) else studies
