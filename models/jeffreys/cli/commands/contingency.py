"""The test of association in a table of counts."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.command import Command, Counted
from jeffreys.cli.hypotheses import read_hypothesis
from jeffreys.cli.options import HYPOTHESIS, Direction
from jeffreys.cli.script import Code, jf
from jeffreys.cli.verbs import weigh

_NAMES = ("Dirichlet", "PointNull")


@dataclass(frozen=True, kw_only=True)
class Contingency(Command, Counted):
    """Test association in a table of counts.

    ```
    jeffreys contingency --table "18,7; 11,14" --fixed rows
    jeffreys contingency --table "18,7; 11,14" --fixed rows --direction greater
    jeffreys contingency data.csv --rows arm --columns improved --fixed rows
    jeffreys contingency data.csv --rows arm --columns dose --counts visits --fixed none
    ```
    """

    title = "Bayesian contingency table"

    fixed: Literal["rows", "columns", "total", "none", "both"] | None = None
    """Required: the totals that were set before the data came in. In JASP's words, `rows` and `columns` are
    independent multinomial, `total` is joint multinomial, `none` is Poisson and `both` is hypergeometric."""
    rows: str | None = None
    "The column that gives the table's rows."
    columns: str | None = None
    "The column that gives the table's columns."
    table: str | None = None
    "The counts, without totals: commas between cells, and semicolons between rows."
    no_totals: bool = False
    "Take a row or column as a real category, though it is the sum of the others."
    direction: Annotated[Direction, HYPOTHESIS] = "two-sided"
    "For a 2 × 2 table, `greater` says that the first row has the higher odds of the first column."
    alternative: Annotated[str, HYPOTHESIS] = "Dirichlet(1)"
    "H1: `Dirichlet(a)`, where a is JASP's prior concentration."
    null: Annotated[str, HYPOTHESIS] = "PointNull"
    "H0: `PointNull` is independence."

    def run(self, analysis: Analysis) -> None:
        self.require_one_form("table", "file rows columns [counts]")
        if self.fixed is None:
            raise ValueError(
                "the Bayes factor depends on which totals were set in advance: give --fixed rows (as JASP "
                "assumes), columns, total, none or both"
            )
        design = Code("None", None) if self.fixed == "none" else self.fixed
        options = {"fixed": design, "check_totals": False if self.no_totals else None}
        if self.file is None:
            study = jf.call("Contingency", _typed_table(str(self.table)), **options)
        else:
            data = self.read_labels(analysis, self.rows, self.columns)
            study = jf.call(
                "Contingency.from_frame", data, self.rows, self.columns, counts=self.counts, **options
            )
            analysis.record(data, study.value.dropped, _layout(data, self.rows, self.columns))
        prior = read_hypothesis(self.alternative, "--alternative", _NAMES)
        arguments = [
            analysis.let("study", study),
            analysis.let(
                "alternative", prior if self.direction == "two-sided" else prior.call(self.direction)
            ),
            analysis.let("null", read_hypothesis(self.null, "--null", _NAMES)),
        ]
        effect = "Log odds ratio" if study.value.table.shape == (2, 2) else None
        weigh(analysis, arguments, effect=effect)


def _layout(data: Code, rows: str | None, columns: str | None) -> list[str]:
    """The order of the levels, on which the sign of a log odds ratio depends."""
    complete = data.value.dropna()
    return [
        f"The table's {side} are {name} = {', '.join(map(str, complete[name].unique().sort_values()[:20]))}."
        for side, name in (("rows", rows), ("columns", columns))
    ]


def _typed_table(text: str) -> list[list[int]]:
    lines = re.split(r"[;/\n]|\]\s*,", text.strip(" ;"))
    # One kind of separator in a row, or "1,200 300" would be three counts.
    table = [re.split(r"\s*,\s*" if "," in line else r"\s+", line.strip(" []")) for line in lines]
    if len(set(map(len, table))) > 1 or not all(cell.isdecimal() for line in table for cell in line):
        raise ValueError(
            "--table takes whole counts, without thousands separators, in rows of equal length, such as "
            f'"18,7; 11,14", not {text!r}'
        )
    return [list(map(int, line)) for line in table]
