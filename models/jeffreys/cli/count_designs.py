"""The ways to give two proportions, a count of events, or a published estimate."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.designs import Design, read_order, read_successes
from jeffreys.cli.options import DATA, EffectHypotheses, Whole, require_one_form
from jeffreys.cli.script import Code, jf

Measure = Literal["log-odds-ratio", "risk-difference"]


@Parameter(name="*", group=DATA)
@dataclass(frozen=True)
class ProportionsDesign(Design):
    title, prior = "Bayesian test of two proportions", "Normal"

    file: Path | None = None
    "A CSV, TSV, Excel, SPSS or Stata file with one row for each trial."
    _: KW_ONLY
    value: str | None = None
    "The column of outcomes."
    success: str | None = None
    "The outcome that counts as a success. By default 1, true or yes."
    group: str | None = None
    "The column that puts each row in one of two groups. Effects are first minus second."
    order: tuple[str, str] | None = None
    "The first and the second group, which may be two of several. By default sorted, or by their SPSS codes."
    counts: str | None = None
    "A column that says how many trials each row of the file stands for."
    successes1: Whole = None
    "The number of successes in the first group."
    trials1: Whole = None
    "Its number of trials."
    successes2: Whole = None
    "The number of successes in the second group."
    trials2: Whole = None
    "Its number of trials."
    measure: Measure | None = None
    "The effect that the hypotheses are about. By default the log odds ratio."
    log_odds_sd: float | None = None
    "The SD of the prior on the groups' mean log odds. By default 1; widen it for rare outcomes."

    @property
    def settings(self) -> dict[str, str | float | None]:
        return {"measure": self.measure and self.measure.replace("-", "_"), "log_odds_sd": self.log_odds_sd}

    def hypotheses(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        default = jf.call("TwoProportions", 0, 1, 0, 1, **self.settings).value.default_alternative()
        return given.read(analysis, self.prior, default.scale)

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        forms = "successes1 trials1 successes2 trials2", "file value group [success] [order] [counts]"
        require_one_form(vars(self), *(f"{form} [measure] [log_odds_sd]" for form in forms))
        if self.file is None or self.value is None or self.group is None:
            counts = self.successes1, self.trials1, self.successes2, self.trials2
            return jf.call("TwoProportions", *counts, **self.settings)
        numbers = None if self.counts is None else [self.counts]
        data = analysis.read(self.file, name, numbers=numbers, labels=[self.value, self.group])
        outcomes, use = read_successes(data, self.value, self.success)
        value = outcomes.value.name
        analysis.lines.append(f"{data.source}[{value!r}] = {outcomes.source}")
        data.value[value] = outcomes.value
        options = {"order": read_order(data, self.group, self.order), "counts": self.counts, **self.settings}
        study = jf.call("TwoProportions.from_frame", data, value, self.group, **options)
        analysis.record(data, study.value.dropped, use)
        return study


@Parameter(name="*", group=DATA)
@dataclass(frozen=True, kw_only=True)
class RateDesign(Design):
    title, prior = "Bayesian test of a Poisson rate", "Cauchy"

    events: Whole = None
    "The number of events."
    exposure: float | None = None
    "The time, area or population observed. By default 1."
    test_value: float | None = None
    "The rate under H0. By default 1."

    def hypotheses(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        return given.read(analysis, self.prior, self.test_value or 1.0)

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        require_one_form(vars(self), "events [exposure] [test_value]")
        return jf.call("PoissonRate", self.events, exposure=self.exposure, test_value=self.test_value)


@Parameter(name="*", group=DATA)
@dataclass(frozen=True, kw_only=True)
class EstimateDesign(Design):
    title, prior = "Bayesian test of a reported estimate", "Normal"

    estimate: float | None = None
    "The estimate."
    error: Annotated[float | None, Parameter(alias="--se")] = None
    "Its standard error."
    lower: float | None = None
    "The lower end of its confidence interval."
    upper: float | None = None
    "The upper end."
    level: float | None = None
    "The interval's coverage. By default 0.95."
    ratio: bool | None = None
    "The estimate and interval are of an odds, risk or hazard ratio. The hypotheses are then about its log."
    df: float | None = None
    "The degrees of freedom of the standard error. By default the estimate is normal."

    def hypotheses(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        if given.scale is None and given.alternative in (None, "two-sided", "greater", "less"):
            raise ValueError(
                "an estimate has no default prior, as the units are yours: give --scale, the SD of a normal "
                'prior around 0, or another prior such as --alternative "Uniform(0, 5)"'
            )
        return given.read(analysis, self.prior)

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        require_one_form(vars(self), "estimate error [df]", "estimate lower upper [level] [ratio] [df]")
        if self.error is not None:
            return jf.call("ReportedEstimate", self.estimate, self.error, df=self.df)
        options = {"df": self.df, "level": self.level, "ratio": self.ratio}
        return jf.call("ReportedEstimate.from_interval", self.estimate, self.lower, self.upper, **options)
