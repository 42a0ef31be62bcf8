"""Many tests at once: several outcomes, or a correlation matrix."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.designs import read_order
from jeffreys.cli.options import DATA, EffectHypotheses, Settings
from jeffreys.cli.output import delivered
from jeffreys.cli.script import Code, jf
from jeffreys.comparison.wording import format_bayes_factor, format_error
from jeffreys.description import Description, Fact, Table

_Columns = Annotated[list[str] | None, Parameter(group=DATA, consume_multiple=True)]
_TESTS_IN_SENTENCE = 15
_FAMILIES = {
    "ttest": "TTest",
    "welch": "Welch",
    "robust-ttest": "RobustTTest",
    "mann-whitney": "MannWhitney",
    "signed-rank": "SignedRank",
    "pearson": "Correlation",
    "kendall": "Kendall",
}
_TITLES = {
    "ttest": "t tests",
    "welch": "Welch t tests",
    "robust-ttest": "robust t tests",
    "mann-whitney": "Mann-Whitney tests",
    "signed-rank": "signed-rank tests",
    "pearson": "correlation tests",
    "kendall": "tests of Kendall's τ",
}


def outcomes(
    file: Annotated[Path, Parameter(group=DATA)],
    *,
    values: Annotated[list[str], Parameter(group=DATA, consume_multiple=True)],
    test: Annotated[
        Literal["ttest", "welch", "robust-ttest", "mann-whitney", "signed-rank"], Parameter(group=DATA)
    ] = "ttest",
    group: Annotated[str | None, Parameter(group=DATA)] = None,
    order: Annotated[tuple[str, str] | None, Parameter(group=DATA)] = None,
    subject: Annotated[str | None, Parameter(group=DATA)] = None,
    mu: Annotated[float | None, Parameter(group=DATA)] = None,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Run one test on each of several outcomes, each on its own complete rows.

    ```
    jeffreys outcomes data.csv --values before after score --group arm
    jeffreys outcomes data.csv --values before after --mu 50 --direction greater
    jeffreys outcomes data.csv --values age score --group arm --order placebo drug --test welch
    ```

    Parameters
    ----------
    file
        A CSV, TSV, Excel, SPSS or Stata file.
    values
        The columns to test.
    test
        The test to run on each.
    group
        The column that puts each row in one of two groups. Without it, each outcome is one sample.
    order
        The first and the second group, which may be two of several. By default sorted, or by their SPSS codes.
    subject
        With --group, the column that pairs the rows.
    mu
        The test value: the mean, or difference of means, under H0. By default 0.
    """
    with delivered("Bayesian tests of several outcomes", settings) as analysis:
        if group is None and (order or subject or test in ("welch", "robust-ttest", "mann-whitney")):
            raise ValueError("--order, --subject and the tests of two samples need --group")
        labels = [each for each in (group, subject) if each is not None]
        data = analysis.read(file, numbers=values, labels=labels or None)
        alternative, null = hypotheses.read(analysis, "Cauchy")
        options = {
            "group": group,
            "order": group and read_order(data, group, order),
            "subject": subject,
            "mu": mu,
        }
        family = jf.attribute(_FAMILIES[test])
        found = analysis.run(
            "each_outcome", family, data, values, **options, alternative=alternative, null=null
        )
        _conclude(analysis, data, _TITLES[test], *found)


def correlations(
    file: Annotated[Path, Parameter(group=DATA)],
    *,
    columns: _Columns = None,
    controls: _Columns = None,
    test: Annotated[Literal["pearson", "kendall"], Parameter(group=DATA)] = "pearson",
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Test the correlation of every pair of columns, each pair on its own complete rows.

    ```
    jeffreys correlations data.csv
    jeffreys correlations data.csv --columns before after score --controls age --direction greater
    jeffreys correlations data.csv --columns age visits score --test kendall
    ```

    Parameters
    ----------
    file
        A CSV, TSV, Excel, SPSS or Stata file.
    columns
        By default, every column of numbers that is not a control.
    controls
        Columns to hold constant, for partial correlations.
    test
        The kind of correlation.
    """
    with delivered("Bayesian correlation matrix", settings) as analysis:
        data = analysis.read(file, numbers=columns and [*columns, *(controls or ())])
        alternative, null = hypotheses.read(analysis, "StretchedBeta")
        options = {"columns": columns, "controls": controls, "family": jf.attribute(_FAMILIES[test])}
        found = analysis.run("correlation_matrix", data, **options, alternative=alternative, null=null)
        held = f", holding {', '.join(controls)} constant" if controls else ""
        _conclude(analysis, data, _TITLES[test] + held, *found)


def _conclude(analysis: Analysis, data: Code, test: str, found: Code, seed: int) -> None:
    table, about = found.value, found.value.attrs
    analysis.record(data, int(data.value.isna().all(axis=1).sum()), ["Each test uses its own complete rows."])
    if "first" in table:
        test += f" of {table['first'].iloc[0]} minus {table['second'].iloc[0]}"
    names = [" with ".join(each) if isinstance(each, tuple) else each for each in table.index]
    cells = table[["n", "dropped"]].assign(BF10=table["log_bf10"].map(format_bayes_factor))
    cells = cells.join(
        table.filter(["r", "tau", "estimate", "lower", "upper"]).map("{:.3g}".format)
    ).set_axis(names)
    notes = [
        f"The estimate and its 95% interval are of the {about['effect']}, under the uncut prior.",
        f"BF10 is not corrected for the number of tests. The error of its log is at most "
        f"{format_error(table['error'].max())}, by {about['method']}.",
    ]
    listed = "; ".join(
        "{}, {BF10} ({estimate}, {lower} to {upper})".format(name, **row)
        for name, row in cells.head(_TESTS_IN_SENTENCE).iterrows()
    )
    first = f"first {_TESTS_IN_SENTENCE} " * (len(cells) > _TESTS_IN_SENTENCE)
    description = Description(
        facts=[Fact("Test", test), Fact("H1", about["alternative"]), Fact("H0", about["null"])],
        tables=[Table("Tests", cells, notes)],
        sentence=f"We ran {len(cells):,} Bayesian {test}, each on its own complete rows, of {about['alternative']} "
        f"against {about['null']}. The {first}uncorrected BF10, with the {about['effect']} and its 95% credible "
        f"interval, were: {listed}.",
        values={**about, "tests": table.reset_index().to_dict("records")},
    )
    analysis.conclude(found, description, seed if about["method"] == "bridge" else None)
    analysis.figures = list
