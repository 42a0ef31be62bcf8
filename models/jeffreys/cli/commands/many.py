"""Many tests at once: several outcomes, or a correlation matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jeffreys.arrays import require
from jeffreys.cli.analysis import Analysis, Figure
from jeffreys.cli.app import command_named
from jeffreys.cli.command import Command, EffectCommand, File, Matched
from jeffreys.cli.follow_up import list_tests, over_scales
from jeffreys.cli.options import EffectHypotheses, Names
from jeffreys.cli.script import Code, jf
from jeffreys.comparison.descriptives import descriptives_table
from jeffreys.comparison.wording import format_bayes_factor, format_error
from jeffreys.data.raw import listed
from jeffreys.description import Description, Fact, Table

_MOST_PICTURES = 6
_SCALES = {"Cauchy": 2**-0.5, "StretchedBeta": 1.0}
_SUMMARIES = {
    "count": "n",
    "mean": "mean",
    "std": "sd",
    "median": "median",
    "min": "minimum",
    "max": "maximum",
}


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
        options = {"order": self.group and self.read_order(data), "subject": self.subject, "mu": self.mu}
        family = jf.attribute(test.family)

        def study(value: str) -> Code:
            if self.group is None:
                return jf.call(test.family, data.column(value), mu=self.mu)
            return family.call("from_frame", data, value, self.group, **options)

        tests = partial(analysis.run, "each_outcome", family, data, self.values, group=self.group, **options)
        design = f" by {self.group}" * bool(self.group) + f", paired by {self.subject}" * bool(self.subject)
        design += f" against {self.mu:g}" if self.mu else ""
        _conclude(analysis, data, test, tests, self.hypotheses, study, design)

        def descriptives() -> Iterator[Table]:
            import pandas as pd

            frames = {
                value: analysis.show(jf.call("descriptives", study(value))).value for value in self.values
            }
            frame = pd.concat(frames).rename_axis(["Outcome", self.group])
            yield descriptives_table(frame if self.group else frame.droplevel(1))

        analysis.descriptives = descriptives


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
        options = {"columns": columns, "controls": controls, "family": jf.attribute(test.family)}

        def study(pair: tuple[str, str]) -> Code:
            held = [data.column(each) for each in controls or ()] or None
            return jf.call(test.family, *map(data.column, pair), controls=held)

        tests = partial(analysis.run, "correlation_matrix", data, **options)
        held = f", holding {listed(controls)} constant" if controls else ""
        _conclude(analysis, data, test, tests, self.hypotheses, study, held)

        def descriptives() -> Iterator[Table]:
            paired = dict.fromkeys(name for pair in analysis.result.value.index for name in pair)
            summaries = data.column([*paired, *(controls or ())]).call("agg", list(_SUMMARIES))
            table = descriptives_table(analysis.show(summaries).value.T.rename(columns=_SUMMARIES))
            yield table._replace(footnotes=["Each variable is described on all the rows that have it."])

        analysis.descriptives = descriptives


def _conclude(
    analysis: Analysis,
    data: Code,
    test: type[EffectCommand],
    tests: Callable[..., tuple[Code, int]],
    hypotheses: EffectHypotheses,
    study: Callable[[Any], Code],
    design: str,
) -> None:
    """`tests` runs them all on a pair of hypotheses, and `study` makes that of one row of their table."""
    require(not analysis.settings.sequential, "--sequential follows one test: run that by its own command")
    alternative, null = hypotheses.read(analysis, test.prior)
    found, seed = tests(alternative=alternative, null=null)
    table, about = found.value, found.value.attrs
    analysis.record(data, int(data.value.isna().all(axis=1).sum()), ["Each test uses its own complete rows."])
    title = test.title.removeprefix("Bayesian ") + "s" * (len(table) > 1) + design
    if "first" in table:
        title += f" ({table['first'].iloc[0]} minus {table['second'].iloc[0]})"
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
    first = study(table.index[0]).value
    # A hypothesis that depends on n has no words that hold for every test.
    priors = [
        f"Under the {name} hypothesis, {first.in_words(each) if first.describe(each) == about[name] else about[name]}."
        for name, each in (("alternative", alternative.value), ("null", null.value))
    ]
    form = f"BF10 = {{BF10}}, {first.parameter.symbol} = {{estimate}} ({{lower}} to {{upper}})"
    is_cut = alternative.value.uncut(first.default_alternative()) is not alternative.value
    uncut = ", without the prior's restriction" * is_cut
    parts = [
        f"We ran {len(cells):,} Bayesian {title}, each on its own complete rows.",
        *priors,
        first.prior_note,
        "BF10 is not corrected for the number of tests.",
        f"Each estimate is a posterior median with its 95% credible interval{uncut}.",
        list_tests(cells, form),
    ]
    description = Description(
        facts=[Fact("Test", title), Fact("H1", about["alternative"]), Fact("H0", about["null"])],
        tables=[Table("Tests", cells, notes)],
        sentence=" ".join(filter(None, parts)),
        values={**about, "tests": table.reset_index().to_dict("records")},
    )
    analysis.conclude(found, description, seed if about["method"] == "bridge" else None)
    shown = list(zip(names, table.index, strict=True))[:_MOST_PICTURES]
    analysis.pictures = lambda: [Figure(f"The data: {name}", "data", study(at), 3.2) for name, at in shown]

    def rescaled(scale: float) -> Code:
        alternative, null = replace(hypotheses, scale=scale).pair(test.prior)
        return tests(alternative=alternative, null=null)[0].unseeded()

    if hypotheses.alternative is None and about["method"] != "bridge":
        scale = hypotheses.scale or _SCALES[test.prior]
        analysis.follow_ups.append(partial(over_scales, analysis, names, scale, rescaled))
