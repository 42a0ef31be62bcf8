"""The ways to give the studies that do without equal variances or normal errors."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.designs import Design, read_samples
from jeffreys.cli.hypotheses import read_hypothesis
from jeffreys.cli.options import DATA, Whole, require_one_form
from jeffreys.cli.script import Code, jf

_TWO_SAMPLES = "file group value [order]", "file independent"


@dataclass(frozen=True)
class _Groups(Design):
    prior = "Cauchy"

    file: Path | None = None
    "A CSV, TSV, Excel, SPSS or Stata file."
    _: KW_ONLY
    value: str | None = None
    "The column of observations."
    group: str | None = None
    "The column that puts each row in one of two groups. Differences are first minus second."
    order: tuple[str, str] | None = None
    "The first and the second group, which may be two of several. By default sorted, or by their SPSS codes."


@Parameter(name="*", group=DATA)
@dataclass(frozen=True, kw_only=True)
class MannWhitneyDesign(_Groups):
    title = "Bayesian Mann-Whitney test"

    independent: tuple[str, str] | None = None
    "Two columns that each hold one group."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        require_one_form(vars(self), *_TWO_SAMPLES)
        return read_samples(self, analysis, name, "MannWhitney")


@Parameter(name="*", group=DATA)
@dataclass(frozen=True, kw_only=True)
class RobustDesign(MannWhitneyDesign):
    title = "Robust Bayesian t test"

    precision_share: str | None = None
    "The prior on the first group's share of the precision, in quotes. By default `Beta(1, 1)`."

    def _share(self, *other_forms: str) -> Code | None:
        require_one_form(vars(self), *(f"{form} [precision_share]" for form in (*_TWO_SAMPLES, *other_forms)))
        text = self.precision_share
        return None if text is None else read_hypothesis(text, "--precision-share", ("Beta",))

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        return read_samples(self, analysis, name, "RobustTTest", precision_share=self._share())


@Parameter(name="*", group=DATA)
@dataclass(frozen=True, kw_only=True)
class WelchDesign(RobustDesign):
    title, equal_variances = "Bayesian Welch test", False

    mean1: float | None = None
    "The mean of the first group."
    sd1: float | None = None
    "Its standard deviation."
    n1: Whole = None
    "Its size."
    mean2: float | None = None
    "The mean of the second group."
    sd2: float | None = None
    "Its standard deviation."
    n2: Whole = None
    "Its size."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        share = self._share("mean1 sd1 n1 mean2 sd2 n2")
        if self.file is not None:
            return read_samples(self, analysis, name, "Welch", precision_share=share)
        numbers = self.mean1, self.sd1, self.n1, self.mean2, self.sd2, self.n2
        return jf.call("Welch.from_summary", *numbers, precision_share=share)


@Parameter(name="*", group=DATA)
@dataclass(frozen=True, kw_only=True)
class SignedRankDesign(_Groups):
    title = "Bayesian signed-rank test"

    subject: str | None = None
    "With --group, the column that pairs the rows."
    paired: tuple[str, str] | None = None
    "Two columns of paired observations."
    mu: float | None = None
    "The test value: the median, or median difference, under H0. By default 0."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        forms = "file value [mu]", "file paired [mu]", "file group value subject [order] [mu]"
        require_one_form(vars(self), *forms)
        return read_samples(self, analysis, name, "SignedRank", mu=self.mu)


@Parameter(name="*", group=DATA)
@dataclass(frozen=True)
class KendallDesign(Design):
    title, prior = "Bayesian rank correlation", "StretchedBeta"

    file: Path | None = None
    "A CSV, TSV, Excel, SPSS or Stata file."
    _: KW_ONLY
    x: str | None = None
    "One column."
    y: str | None = None
    "The other column."
    tau: float | None = None
    "Kendall's tau."
    n: Whole = None
    "The number of pairs."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        require_one_form(vars(self), "tau n", "file x y")
        if self.file is None or self.x is None or self.y is None:
            return jf.call("Kendall.from_tau", self.tau, self.n)
        data = analysis.read(self.file, name, numbers=[self.x, self.y])
        study = jf.call("Kendall", data.column(self.x), data.column(self.y))
        analysis.record(data, study.value.dropped)
        return study
