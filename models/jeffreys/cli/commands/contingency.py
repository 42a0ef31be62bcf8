"""The test of association in a table of counts."""

import re
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from jeffreys.cli.hypotheses import read_hypothesis
from jeffreys.cli.options import DATA, HYPOTHESES, Settings, require_one_form
from jeffreys.cli.output import delivered
from jeffreys.cli.script import Code, jf
from jeffreys.cli.verbs import weigh

_NAMES = ("Dirichlet", "PointNull")


def contingency(
    file: Annotated[Path | None, Parameter(group=DATA)] = None,
    *,
    fixed: Annotated[
        Literal["rows", "columns", "total", "none", "both"] | None, Parameter(group=DATA)
    ] = None,
    rows: Annotated[str | None, Parameter(group=DATA)] = None,
    columns: Annotated[str | None, Parameter(group=DATA)] = None,
    counts: Annotated[str | None, Parameter(group=DATA)] = None,
    table: Annotated[str | None, Parameter(group=DATA)] = None,
    no_totals: Annotated[bool, Parameter(group=DATA)] = False,
    direction: Annotated[Literal["two-sided", "greater", "less"], Parameter(group=HYPOTHESES)] = "two-sided",
    alternative: Annotated[str, Parameter(group=HYPOTHESES)] = "Dirichlet(1)",
    null: Annotated[str, Parameter(group=HYPOTHESES)] = "PointNull",
    settings: Settings = Settings(),
) -> None:
    """Test association in a table of counts.

    ```
    jeffreys contingency --table "18,7; 11,14" --fixed rows
    jeffreys contingency --table "18,7; 11,14" --fixed rows --direction greater
    jeffreys contingency data.csv --rows arm --columns improved --fixed rows
    jeffreys contingency data.csv --rows arm --columns dose --counts visits --fixed none
    ```

    Parameters
    ----------
    file
        A CSV, TSV, Excel, SPSS or Stata file with one row for each observation, or with --counts.
    fixed
        Required: the totals that were set before the data came in. In JASP's words, `rows` and `columns` are
        independent multinomial, `total` is joint multinomial, `none` is Poisson and `both` is hypergeometric.
    rows
        The column that gives the table's rows.
    columns
        The column that gives the table's columns.
    counts
        A column that says how many observations each row of the file stands for.
    table
        The counts, without totals: commas between cells, and semicolons between rows.
    no_totals
        Take a row or column as a real category, though it is the sum of the others.
    direction
        For a 2 × 2 table, `greater` says that the first row has the higher odds of the first column.
    alternative
        H1: `Dirichlet(a)`, where a is JASP's prior concentration.
    null
        H0: `PointNull` is independence.
    """
    with delivered("Bayesian contingency table", settings) as analysis:
        given = {"file": file, "rows": rows, "columns": columns, "counts": counts, "table": table}
        require_one_form(given, "table", "file rows columns [counts]")
        if fixed is None:
            raise ValueError(
                "the Bayes factor depends on which totals were set in advance: give --fixed rows (as JASP "
                "assumes), columns, total, none or both"
            )
        design = Code("None", None) if fixed == "none" else fixed
        options = {"fixed": design, "check_totals": False if no_totals else None}
        if file is None:
            study = jf.call("Contingency", _typed_table(str(table)), **options)
        else:
            numbers = None if counts is None else [counts]
            data = analysis.read(file, numbers=numbers, labels=[rows, columns])
            study = jf.call("Contingency.from_frame", data, rows, columns, counts=counts, **options)
            analysis.record(data, study.value.dropped, _layout(data, rows, columns))
        prior = read_hypothesis(alternative, "--alternative", _NAMES)
        arguments = [
            analysis.let("study", study),
            analysis.let("alternative", prior if direction == "two-sided" else prior.call(direction)),
            analysis.let("null", read_hypothesis(null, "--null", _NAMES)),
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
