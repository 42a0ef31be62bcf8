"""Many tests at once, as one labelled table: several outcomes of a frame, or every pair of its columns."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from jeffreys.arrays import Seed, require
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
_STATISTICS = ("r", "tau")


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
            return getattr(family, "from_outcomes", family)(_column(frame, name), **settings)
        own = rest.copy()
        own[name] = frame[name]
        return family.from_frame(own, name, group, **settings)

    index = pd.Index(names, name="outcome")
    test = {"alternative": alternative, "null": null, "method": method, "random_seed": random_seed}
    return _table(_each(study, index), index, level, test)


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
        A study of two paired columns, such as `Kendall`. One that has `each_pair` is tested as an array.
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

    together = None
    if hasattr(family, "each_pair") and not held:
        together = family.each_pair([read_sample(read[name], f"column {name!r}") for name in names])
    test = {"alternative": alternative, "null": null, "method": method, "random_seed": random_seed}
    return _table([together] if together else _each(study, pairs), pairs, level, test)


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
    studies: Iterable[EffectStudy], index: pd.Index, level: float, test: dict[str, Any]
) -> pd.DataFrame:
    """A row for each study, or for each element of an array of them. `test` is for `bayes_factor`."""
    parts, rng, is_sampled = [], np.random.default_rng(test.pop("random_seed")), False
    for study in studies:
        result = bayes_factor(study, **test, random_seed=rng)
        require(
            np.shape(result.log_bf10) == study.shape, "the hypotheses must have single numbers, not arrays"
        )
        facts = dict(zip(("first", "second"), study.groups or (), strict=False))
        facts |= {"n": np.asarray(study.n, int)[()], "dropped": study.dropped}
        facts |= {name: getattr(study, name) for name in _STATISTICS if hasattr(study, name)}
        found = result.to_frame(level)
        parts.append(pd.DataFrame(facts | {name: found[name].to_numpy() for name in found}))
        is_sampled |= result.method == "bridge"
    table = pd.concat(parts).set_axis(index)
    # A hypothesis that depends on n is stated for no one test.
    sizes = np.unique(table["n"].to_numpy(float))
    space = study.space._replace(n=sizes if len(sizes) > 1 else float(sizes[0]))
    texts = {name: getattr(result, name).describe(space) for name in ("alternative", "null")}
    effect = f"{study.parameter.name} {study.parameter.symbol}"
    table.attrs.update(texts, effect=effect, method="bridge" if is_sampled else "quadrature")
    return table


def _each(make: Callable[[Any], Any], index: pd.Index) -> Iterator[EffectStudy]:
    for label in track(index, "Testing", len(index)):
        try:
            study = make(label)
        except (ValueError, TypeError) as error:
            raise ValueError(f"testing {label!r}: {error}") from None
        if not isinstance(study, EffectStudy) or study.shape:
            raise ValueError("the family must make one study of one effect from its columns, as TTest does")
        yield study
