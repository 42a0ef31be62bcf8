"""The ways to give a study of one effect: as summary numbers, or as columns of a file."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.files.labels import at_most_two_labels, find_label
from jeffreys.cli.options import DATA, EffectHypotheses, Whole, require_one_form
from jeffreys.cli.script import Code, jf
from jeffreys.data.raw import listed


class Design(ABC):
    title: ClassVar[str]
    #: The name of the default prior.
    prior: ClassVar[str]
    #: For a test of normal samples: whether it gives two groups one variance.
    equal_variances: ClassVar[bool | None] = None

    def hypotheses(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        return given.read(analysis, self.prior)

    @abstractmethod
    def study(self, analysis: Analysis, name: str = "data") -> Code:
        """The study. The script calls its file, if it has one, `name`."""


@Parameter(name="*", group=DATA)
@dataclass(frozen=True)
class TTestDesign(Design):
    title, prior, equal_variances = "Bayesian t test", "Cauchy", True

    file: Path | None = None
    "A CSV, TSV, Excel, SPSS or Stata file."
    _: KW_ONLY
    value: str | None = None
    "The column of observations. Alone, it gives a one-sample test."
    group: str | None = None
    "The column that puts each row in one of two groups. Differences are first minus second."
    order: tuple[str, str] | None = None
    "The first and the second group, which may be two of several. By default sorted, or by their SPSS codes."
    subject: str | None = None
    "With --group, the column that pairs the rows."
    paired: tuple[str, str] | None = None
    "Two columns of paired observations."
    independent: tuple[str, str] | None = None
    "Two columns that each hold one group."
    mu: float | None = None
    "The test value: the mean, or difference of means, under H0. By default 0."
    t: float | None = None
    "The t statistic."
    n1: Annotated[Whole, Parameter(alias="--n")] = None
    "The size of the only or first group, or the number of pairs."
    n2: Whole = None
    "The size of the second group."
    mean1: Annotated[float | None, Parameter(alias="--mean")] = None
    "The mean of the only or first group."
    sd1: Annotated[float | None, Parameter(alias="--sd")] = None
    "Its standard deviation."
    mean2: float | None = None
    "The mean of the second group."
    sd2: float | None = None
    "Its standard deviation."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        require_one_form(
            vars(self),
            "t n1 [n2]",
            "mean1 sd1 n1 [mean2] [sd2] [n2] [mu]",
            "file value [mu]",
            "file group value [order] [subject] [mu]",
            "file paired [mu]",
            "file independent [mu]",
        )
        if self.t is not None:
            return jf.call("TTest.from_t", self.t, n1=self.n1, n2=self.n2)
        if self.file is None:
            second = {"mean2": self.mean2, "sd2": self.sd2, "n2": self.n2}
            return jf.call("TTest.from_summary", self.mean1, self.sd1, self.n1, **second, mu=self.mu)
        return read_samples(
            self, analysis, name, "TTest", mu=self.mu, **({"paired": True} if self.paired else {})
        )


def read_samples(design: Any, analysis: Analysis, name: str, family: str, **settings: Any) -> Code:
    """A study of one or two samples, from whichever of a t test's options for a file the design has."""
    group, subject, paired, independent = (
        getattr(design, each, None) for each in ("group", "subject", "paired", "independent")
    )
    numbers = list(paired or independent or [str(design.value)])
    labels = [each for each in (group, subject) if each is not None]
    data = analysis.read(design.file, name, numbers=numbers, labels=labels or None)
    samples = [data.column(each) for each in numbers]
    use = [f"Differences are {numbers[0]} minus {numbers[1]}."] if numbers[1:] else []
    if independent:
        # Columns of unequal length end in empty cells, which are not lost observations.
        study = jf.call(family, *(sample.call("dropna") for sample in samples), **settings)
        analysis.record(data, int(data.value.isna().all(axis=1).sum()), use)
        return study
    if group is None:
        study = jf.call(family, *samples, **settings)
    else:
        order = read_order(data, group, design.order)
        study = jf.call(
            f"{family}.from_frame", data, design.value, group, order=order, subject=subject, **settings
        )
    analysis.record(data, study.value.dropped, use)
    return study


@Parameter(name="*", group=DATA)
@dataclass(frozen=True)
class BinomialDesign(Design):
    title, prior = "Bayesian binomial test", "Beta"

    file: Path | None = None
    "A CSV, TSV, Excel, SPSS or Stata file with one row for each trial."
    _: KW_ONLY
    value: str | None = None
    "The column of outcomes."
    success: str | None = None
    "The outcome that counts as a success. By default 1, true or yes."
    counts: str | None = None
    "A column that says how many trials each row of the file stands for."
    successes: Whole = None
    "The number of successes."
    trials: Annotated[Whole, Parameter(alias="--n")] = None
    "The number of trials."
    test_value: float | None = None
    "The proportion under H0. By default 0.5."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        require_one_form(
            vars(self), "successes trials [test_value]", "file value [success] [counts] [test_value]"
        )
        if self.file is None or self.value is None:
            return jf.call("Binomial", self.successes, self.trials, test_value=self.test_value)
        numbers = None if self.counts is None else [self.counts]
        data = analysis.read(self.file, name, numbers=numbers, labels=[self.value])
        outcomes, use = read_successes(data, self.value, self.success)
        study = jf.call(
            "Binomial.from_outcomes",
            outcomes,
            counts=self.counts and data.column(self.counts),
            test_value=self.test_value,
        )
        analysis.record(data, study.value.dropped, use)
        return study


@Parameter(name="*", group=DATA)
@dataclass(frozen=True)
class CorrelationDesign(Design):
    title, prior = "Bayesian correlation", "StretchedBeta"

    file: Path | None = None
    "A CSV, TSV, Excel, SPSS or Stata file."
    _: KW_ONLY
    x: str | None = None
    "One column."
    y: str | None = None
    "The other column."
    r: float | None = None
    "Pearson's r."
    n: Whole = None
    "The number of pairs."
    controls: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    "For a partial correlation: the columns to hold constant or, with --r, how many there were."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        require_one_form(vars(self), "r n [controls]", "file x y [controls]")
        held = self.controls or []
        if self.file is None or self.x is None or self.y is None:
            if len(held) > 1 or not all(map(str.isdecimal, held)):
                raise ValueError("with --r, --controls is the number of variables that were held constant")
            return jf.call("Correlation.from_r", self.r, self.n, controls=int(held[0]) if held else None)
        data = analysis.read(self.file, name, numbers=[self.x, self.y, *held])
        controls = [data.column(each) for each in held] or None
        study = jf.call("Correlation", data.column(self.x), data.column(self.y), controls=controls)
        analysis.record(data, study.value.dropped)
        return study


def read_successes(data: Code, column: str, success: str | None) -> tuple[Code, list[str]]:
    """A column of labels as 1 for a success and 0 for a failure, and a note of which is which."""
    labels = at_most_two_labels(data.value[column])
    if success is not None:
        chosen = find_label(success, labels, "--success")
        codes = {label: float(label == chosen) for label in labels}
    elif {str(label).casefold() for label in labels} <= {"0", "1", "false", "true", "no", "yes"}:
        codes = {label: float(str(label).casefold() in ("1", "true", "yes")) for label in labels}
    else:
        raise ValueError(f"say which of {labels} in column {column!r} is a success, with --success")
    use = [f"A success is {column} = {label}." for label, code in codes.items() if code]
    outcomes = data.column(column).call("map", codes).call("astype", "float")
    # The paragraph takes the column's name, and must say which outcome was counted.
    return outcomes if success is None else outcomes.call("rename", f"{column} = {chosen}"), use


def read_order(data: Code, group: str, order: tuple[str, str] | None) -> list[Any] | None:
    """The two groups that were named, which may be two of several."""
    column = data.value[group]
    if order is None:
        at_most_two_labels(column, "choose two with --order")
        return None
    chosen = [find_label(each, list(column.cat.categories), "--order") for each in order]
    if len(others := column[column.notna() & ~column.isin(chosen)]):
        data.value.attrs["left_out"] = len(others)
        data.value.attrs["notes"].append(f"The {len(others)} rows of {listed(others.unique())} are left out.")
    return chosen
