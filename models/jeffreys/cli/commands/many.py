"""Many tests at once: several outcomes, or a correlation matrix."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.app import command_named
from jeffreys.cli.command import Command, File, Matched
from jeffreys.cli.options import EffectHypotheses, Names
from jeffreys.cli.script import Code, jf
from jeffreys.comparison.wording import format_bayes_factor, format_error
from jeffreys.description import Description, Fact, Table

_TESTS_IN_SENTENCE = 15


@dataclass(frozen=True, kw_only=True)
class Outcomes(Command, Matched, File):
    """Run one test on each of several outcomes, each on its own complete rows.

    ```
    jeffreys outcomes data.csv --values before after score --group arm
    jeffreys outcomes data.csv --values before after --mu 50 --direction greater
    jeffreys outcomes data.csv --values age score --group arm --order placebo drug --test welch
    ```
    """

    title = "Bayesian tests of several outcomes"

    values: Annotated[list[str], Parameter(consume_multiple=True)]
    "The columns to test. Without --group, each is one sample."
    test: Literal["ttest", "welch", "robust-ttest", "mann-whitney", "signed-rank"] = "ttest"
    "The test to run on each."
    hypotheses: EffectHypotheses = EffectHypotheses()

    def run(self, analysis: Analysis) -> None:
        self.require_one_form("file")
        test = command_named(self.test)
        if self.group is None and (self.order or self.subject or not issubclass(test, Matched)):
            raise ValueError("--order, --subject and the tests of two samples need --group")
        data = analysis.read(self.file, numbers=self.values, labels=[self.group, self.subject])
        alternative, null = self.hypotheses.read(analysis, test.prior)
        options = {
            "group": self.group,
            "order": self.group and self.read_order(data),
            "subject": self.subject,
        }
        arguments = jf.attribute(test.family), data, self.values
        found = analysis.run(
            "each_outcome", *arguments, **options, mu=self.mu, alternative=alternative, null=null
        )
        _conclude(analysis, data, _plural(test.title), *found)


@dataclass(frozen=True, kw_only=True)
class Correlations(Command, File):
    """Test the correlation of every pair of columns, each pair on its own complete rows.

    ```
    jeffreys correlations data.csv
    jeffreys correlations data.csv --columns before after score --controls age --direction greater
    jeffreys correlations data.csv --columns age visits score --test kendall
    ```
    """

    title = "Bayesian correlation matrix"

    columns: Names = None
    "By default, every column of numbers that is not a control."
    controls: Names = None
    "Columns to hold constant, for partial correlations."
    test: Literal["pearson", "kendall"] = "pearson"
    "The kind of correlation."
    hypotheses: EffectHypotheses = EffectHypotheses()

    def run(self, analysis: Analysis) -> None:
        self.require_one_form("file")
        test, columns, controls = (
            command_named(self.test.replace("pearson", "correlation")),
            self.columns,
            self.controls,
        )
        data = analysis.read(self.file, numbers=[*columns, *(controls or ())] if columns else ())
        alternative, null = self.hypotheses.read(analysis, test.prior)
        options = {"columns": columns, "controls": controls, "family": jf.attribute(test.family)}
        found = analysis.run("correlation_matrix", data, **options, alternative=alternative, null=null)
        held = f", holding {', '.join(controls)} constant" if controls else ""
        _conclude(analysis, data, _plural(test.title) + held, *found)


def _plural(title: str) -> str:
    return title.removeprefix("Bayesian ") + "s"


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
