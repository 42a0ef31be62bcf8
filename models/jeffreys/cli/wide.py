"""A file of repeated measures with a row for each subject."""

from __future__ import annotations

from pathlib import Path

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.formulas import named_columns
from jeffreys.cli.script import Code, jf
from jeffreys.data.wide import cell_names
from jeffreys.studies.anova.design import MOST_CODES


def read_wide(
    analysis: Analysis,
    file: Path,
    formula: str,
    repeated: list[str],
    cells: str | None,
    random: list[str] | None,
    covariates: list[str] | None,
) -> tuple[Code, list[str]]:
    """The file in long form, and its random factors. The first of `random` names the subjects."""
    within = {name.strip(): _parts(levels) for name, _, levels in (each.partition(":") for each in repeated)}
    if not repeated or len(within) < len(repeated) or any(len(levels) < 2 for levels in within.values()):
        raise ValueError(
            'give each repeated factor once, with its levels, as in --repeated "time: pre, post"'
        )
    response, *named = named_columns(formula)
    if unused := [name for name in within if name not in named]:
        raise ValueError(f"the repeated factor {unused[0]!r} is not in the formula: add it")
    columns, subject = cell_names(within) if cells is None else _parts(cells), (random or ["subject"])[0]
    between = " + ".join(f"`{name}`" for name in named if name not in [*within, subject]) or "1"
    wide = analysis.read(
        file,
        "wide",
        formula=f"`{columns[0]}` ~ {between}",
        numbers=[*columns, *(covariates or ())],
        labels=random,
        most_codes=MOST_CODES,
    )
    long = jf.call("to_long", wide, within, response, cells=columns, subject=subject)
    pairs = ", ".join(f"{column} is {cell}" for column, cell in zip(columns, cell_names(within), strict=True))
    long.value.attrs["notes"].append(
        f"Each of its {len(wide.value)} rows is a subject, and gives a row for each of {len(columns)} cells"
        + (f": {pairs}." if cells else ".")
    )
    return analysis.let("data", long), random or [subject]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
