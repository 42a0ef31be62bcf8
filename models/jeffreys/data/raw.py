"""The observations that a study analysed, with their names, for descriptives and pictures."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

    from jeffreys.data.design import Design

type RawData = Samples | Pairs | Counts | FormulaRows

OUTCOMES = "Successes", "Failures"
_MOST_CELLS = 64
_COUNTED = ("subject", "participant", "patient", "item", "school", "site", "lab", "animal", "rater", "block")


def name_of(column: Any) -> str:
    """That of a Series or DataArray. Other columns have none."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) else ""


def listed(names: Iterable[object], most: int = 15) -> str:
    """As in "a, b and c"."""
    words = list(map(str, names))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _summaries(samples: Iterable[tuple[str, Array]]) -> pd.DataFrame:
    import pandas as pd

    labels, columns = zip(*samples, strict=True)
    rows = [
        pd.Series(each).agg(["count", "mean", "std", "median", "min", "max"]).to_numpy() for each in columns
    ]
    return pd.DataFrame(rows, list(labels), ["n", "mean", "sd", "median", "minimum", "maximum"]).astype(
        {"n": int}
    )


class Samples(NamedTuple):
    """One sample or two. `variable` is what was measured, and `group` the column that tells them apart."""

    values: Sequence[Array]
    labels: Sequence[Any]
    paired: bool = False
    variable: str = ""
    group: str = ""

    @property
    def is_named(self) -> bool:
        return "" not in self.labels and len(set(self.labels)) == len(self.labels)

    def named(self) -> list[tuple[str, Array]]:
        return list(zip(map(str, self.labels if self.is_named else "xy"), self.values, strict=False))

    def words(self) -> str:
        if self.variable:
            return f"{self.variable} by {self.group}"
        if self.is_named:
            return " minus ".join(self.labels)
        # Two parts of one column have its name.
        return str(self.labels[0]) if len(set(self.labels)) == 1 else ""

    def frame(self) -> pd.DataFrame:
        samples = self.named()
        if self.paired:
            samples.append((f"{samples[0][0]} minus {samples[1][0]}", self.values[0] - self.values[1]))
        return _summaries(samples).rename_axis(self.words() if self.variable else None)


class Pairs(NamedTuple):
    """Two variables, and any that they were controlled for."""

    values: Sequence[Array]
    labels: Sequence[str]

    def named(self) -> list[tuple[str, Array]]:
        plain = ["x", "y", *(f"control {number}" for number in range(1, len(self.values)))]
        return [
            (own or other, each) for own, other, each in zip(self.labels, plain, self.values, strict=False)
        ]

    def words(self) -> str:
        controls = f", controlling for {listed(name for name, _ in self.named()[2:])}," * (
            len(self.values) > 2
        )
        return f"the association of {listed(self.labels[:2])}{controls}" if all(self.labels[:2]) else ""

    def frame(self) -> pd.DataFrame:
        return _summaries(self.named())


class Counts(NamedTuple):
    """A table (row, column), with its labels and the names of its two variables."""

    cells: Any
    rows: Sequence[Any]
    columns: Sequence[Any]
    names: Sequence[str] = ("", "")

    def words(self) -> str:
        return " by ".join(filter(None, self.names[::-1]))

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        table = pd.DataFrame(np.asarray(self.cells).astype(np.int64), list(self.rows), list(self.columns))
        return table.rename_axis(index=self.names[0] or None, columns=self.names[1] or "Count")


class FormulaRows(NamedTuple):
    """A formula's rows. `response` is on the scale that `label` names, and `weights` are its trials or exposure."""

    design: Design
    response: Array
    label: str
    weights: Array | None = None

    @property
    def short_label(self) -> str:
        return self.label.removeprefix("the ")

    @property
    def terms(self) -> dict[str, tuple[str, ...]]:
        """The variables of each fixed term."""
        return self.design.fixed_terms

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.terms.values() for name in names))

    @property
    def units(self) -> list[tuple[str, ...]]:
        """The random factors, as first named."""
        return list(dict.fromkeys(units for units, _ in self.design.random.values()))

    @property
    def is_proportion(self) -> bool:
        return self.weights is not None or len(np.unique(self.response)) <= 2

    def is_factor(self, name: str) -> bool:
        return self.design.variables[name].levels is not None

    def column(self, name: str) -> Any:
        """A factor's labels; or a covariate's values, which for a polynomial are those of its one column."""
        import pandas as pd

        variable = self.design.variables[name]
        if variable.levels is not None:
            return pd.Categorical.from_codes(variable.values, pd.Index(variable.levels, dtype=object))
        return variable.values[:, 0] if variable.values.shape[1] == 1 else self.design.source(name)

    def _codes(self, units: Sequence[str]) -> Any:
        import pandas as pd

        return (
            pd.DataFrame({name: self.design.data[name] for name in units})
            .groupby(list(units))
            .ngroup()
            .to_numpy()
        )

    def words(self) -> str:
        return f"{self.label} as a function of {listed(self.variables)}" if self.variables else self.label

    def sizes(self) -> str:
        """As in "120 observations of 20 subjects"."""
        counts = [f"{self._codes(units).max() + 1:,} {plural(units)}" for units in self.units]
        return f"{self.design.n:,} observations" + f" of {listed(counts)}" * bool(counts)

    def by_cell(self, factors: Mapping[str, Any]) -> pd.DataFrame:
        """The value, weight and rows of each observation or, with random factors, of each subject in each cell."""
        import pandas as pd

        weights = np.ones(self.design.n) if self.weights is None else self.weights
        unit = self._codes(self.units[0]) if self.units else np.arange(self.design.n)
        sums = pd.DataFrame({"value": self.response * weights, "weight": weights, "rows": 1})
        sums = sums.groupby([*factors.values(), unit]).sum().rename_axis([*factors, None])
        sums = sums[sums["weight"] > 0].assign(value=lambda kept: kept["value"] / kept["weight"])
        return sums.assign(weight=1.0) if self.units else sums

    def frame(self) -> pd.DataFrame:
        """The response overall and in the cells of each highest interaction of factors, and then the covariates."""
        import pandas as pd

        crossed = list(dict.fromkeys(tuple(filter(self.is_factor, names)) for names in self.terms.values()))
        crossed = [names for names in crossed if names and np.prod(self._levels(names)) <= _MOST_CELLS]
        cells = {self.short_label: self.by_cell({})}
        for names in (names for names in crossed if not any(set(names) < set(other) for other in crossed)):
            values = self.by_cell({name: self.column(name) for name in names})
            for at, cell in values.groupby([values.index.get_level_values(name) for name in names]):
                cells[", ".join(f"{name} = {level}" for name, level in zip(names, at, strict=True))] = cell
        table = _summaries((label, cell["value"].to_numpy()) for label, cell in cells.items())
        table["mean"] = [np.average(cell["value"], weights=cell["weight"]) for cell in cells.values()]
        if self.units:
            table.insert(1, "rows", [cell["rows"].sum() for cell in cells.values()])
            table = table.rename(columns={"n": plural(self.units[0]).capitalize()})
        elif self.is_proportion:
            table[["sd", "median", "minimum", "maximum"]] = np.nan
        covariates = [(name, self.column(name)) for name in self.variables if not self.is_factor(name)]
        if covariates:
            table = pd.concat(
                [table, _summaries(covariates).rename(columns={"n": "rows" if self.units else "n"})]
            )
        return table.dropna(axis=1, how="all")

    def _levels(self, names: Iterable[str]) -> list[int]:
        return [len(self.design.variables[name].levels or ()) for name in names]


def plural(units: Sequence[str]) -> str:
    name = ":".join(units)
    return f"{name.lower()}s" if name.lower() in _COUNTED else f"levels of {name}"
