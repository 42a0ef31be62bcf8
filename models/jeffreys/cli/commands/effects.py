"""Tests of a proportion or two, a correlation, a rate or a published estimate."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.assumptions import of_residuals
from jeffreys.cli.command import Counted, EffectCommand, File, Grouped
from jeffreys.cli.files.labels import at_most_two_labels, find_label
from jeffreys.cli.options import EffectHypotheses, Names, Whole
from jeffreys.cli.script import Code, jf

Measure = Literal["log-odds-ratio", "risk-difference"]


@dataclass(frozen=True, kw_only=True)
class _Trials(EffectCommand, Counted):
    value: str | None = None
    "The column of outcomes."
    success: str | None = None
    "The outcome that counts as a success. By default 1, true or yes."

    def read_successes(self, data: Code) -> tuple[Code, list[str]]:
        """A column of labels as 1 for a success and 0 for a failure, and a note of which is which."""
        column, success = str(self.value), self.success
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


@dataclass(frozen=True, kw_only=True)
class Binomial(_Trials):
    """Test a proportion. The default prior is Beta(1, 1), against 0.5.

    ```
    jeffreys binomial --successes 62 --trials 100
    jeffreys binomial --successes 9 --trials 20 --test-value 0.25 --direction greater
    jeffreys binomial data.csv --value arm --success drug --alternative "Beta(2, 2)"
    ```
    """

    title, family, prior = "Bayesian binomial test", "Binomial", "Beta"

    successes: Whole = None
    "The number of successes."
    trials: Annotated[Whole, Parameter(alias="--n")] = None
    "The number of trials."
    test_value: float | None = None
    "The proportion under H0. By default 0.5."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form("successes trials", "file value [success] [counts]")
        if self.file is None:
            return jf.call("Binomial", self.successes, self.trials, test_value=self.test_value)
        data = self.read_labels(analysis, self.value, name=name)
        outcomes, use = self.read_successes(data)
        counts = self.counts and data.column(self.counts)
        study = jf.call("Binomial.from_outcomes", outcomes, counts=counts, test_value=self.test_value)
        analysis.record(data, study.value.dropped, use)
        return study


@dataclass(frozen=True, kw_only=True)
class Proportions(Grouped, _Trials):
    """Compare two proportions. The default prior is Normal(0, 1) on the log odds ratio, or Normal(0, 0.2) on the
    risk difference.

    ```
    jeffreys proportions --successes1 9 --trials1 20 --successes2 3 --trials2 20
    jeffreys proportions data.csv --value improved --group arm --order drug placebo --direction greater
    jeffreys proportions data.csv --value improved --group arm --measure risk-difference --null "IntervalNull(-1, -0.1)"
    ```
    """

    title, family, prior = "Bayesian test of two proportions", "TwoProportions", "Normal"
    also = ("risk_ratio",)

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
    def model(self) -> dict[str, str | float | None]:
        return {"measure": self.measure and self.measure.replace("-", "_"), "log_odds_sd": self.log_odds_sd}

    def priors(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        default = jf.call("TwoProportions", 0, 1, 0, 1, **self.model).value.default_alternative()
        return given.read(analysis, self.prior, default.scale)

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form(
            "successes1 trials1 successes2 trials2", "file value group [success] [order] [counts]"
        )
        if self.file is None:
            counts = self.successes1, self.trials1, self.successes2, self.trials2
            return jf.call("TwoProportions", *counts, **self.model)
        data = self.read_labels(analysis, self.value, self.group, name=name)
        outcomes, use = self.read_successes(data)
        value = outcomes.value.name
        analysis.lines.append(f"{data.source}[{value!r}] = {outcomes.source}")
        data.value[value] = outcomes.value
        options = {"order": self.read_order(data), "counts": self.counts, **self.model}
        study = jf.call("TwoProportions.from_frame", data, value, self.group, **options)
        analysis.record(data, study.value.dropped, use)
        return study


@dataclass(frozen=True, kw_only=True)
class _Association(EffectCommand, File):
    prior = "StretchedBeta"

    x: str | None = None
    "One column."
    y: str | None = None
    "The other column."
    n: Whole = None
    "The number of pairs."

    def read(self, analysis: Analysis, name: str, *held: str) -> Code:
        columns = [str(self.x), str(self.y), *held]
        data = analysis.read(self.file, name, numbers=columns)
        x, y, *controls = map(data.column, columns)
        study = jf.call(self.family, x, y, controls=controls or None)
        analysis.record(data, study.value.dropped)
        return study


@dataclass(frozen=True, kw_only=True)
class Correlation(_Association):
    """Test a Pearson correlation. The default prior is uniform: a stretched beta of width 1.

    ```
    jeffreys correlation --r -0.31 --n 60
    jeffreys correlation data.csv --x age --y score --direction greater --scale 0.5
    jeffreys correlation data.csv --x after --y score --controls age before
    jeffreys correlation --r 0.05 --n 900 --null "PeriNull(0.05)"
    ```
    """

    title, family = "Bayesian correlation test", "Correlation"

    r: float | None = None
    "Pearson's r."
    controls: Names = None
    "For a partial correlation: the columns to hold constant or, with --r, how many there were."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form("r n", "file x y")
        held = self.controls or []
        if self.file is not None:
            return self.read(analysis, name, *held)
        if len(held) > 1 or not all(map(str.isdecimal, held)):
            raise ValueError("with --r, --controls is the number of variables that were held constant")
        return jf.call("Correlation.from_r", self.r, self.n, controls=int(held[0]) if held else None)

    def run(self, analysis: Analysis) -> None:
        super().run(analysis)
        use = "Transformed variables, or ModelStudy" if self.controls else "Kendall, or jeffreys kendall"
        analysis.follow_ups.append(partial(of_residuals, analysis, use, use))


@dataclass(frozen=True, kw_only=True)
class Kendall(_Association):
    """Test Kendall's τ. The default prior is uniform on the latent correlation: a stretched beta of width 1.

    ```
    jeffreys kendall --tau 0.28 --n 40
    jeffreys kendall data.csv --x age --y score --direction greater
    ```
    """

    title, family = "Bayesian Kendall rank correlation test", "Kendall"

    tau: float | None = None
    "Kendall's tau."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form("tau n", "file x y")
        return self.read(analysis, name) if self.file else jf.call("Kendall.from_tau", self.tau, self.n)


@dataclass(frozen=True, kw_only=True)
class Rate(EffectCommand):
    """Test a Poisson rate. The default prior is a half-Cauchy whose median is the test value.

    ```
    jeffreys rate --events 17 --exposure 9
    jeffreys rate --events 31 --exposure 400 --test-value 0.05 --direction greater
    ```
    """

    title, family = "Bayesian test of a Poisson rate", "PoissonRate"

    events: Whole = None
    "The number of events."
    exposure: float | None = None
    "The time, area or population observed. By default 1."
    test_value: float | None = None
    "The rate under H0. By default 1."

    def priors(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        return given.read(analysis, self.prior, self.test_value or 1.0)

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form("events [exposure] [test_value]")
        return jf.call("PoissonRate", self.events, exposure=self.exposure, test_value=self.test_value)


@dataclass(frozen=True, kw_only=True)
class Estimate(EffectCommand):
    """Test a published estimate, from its standard error or interval. There is no default prior.

    ```
    jeffreys estimate --estimate 5.5 --error 32.35 --scale 13.3 --direction greater
    jeffreys estimate --estimate 0.74 --lower 0.61 --upper 0.9 --ratio --alternative "Normal(-0.2, 0.15)"
    ```
    """

    title, family, prior = "Bayesian test of a reported estimate", "ReportedEstimate", "Normal"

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

    def priors(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        if not given.has_prior:
            raise ValueError(
                "an estimate has no default prior, as the units are yours: give --scale, the SD of a normal "
                'prior around 0, or another prior such as --alternative "Uniform(0, 5)"'
            )
        return given.read(analysis, self.prior)

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form("estimate error [df]", "estimate lower upper [level] [ratio] [df]")
        if self.error is not None:
            return jf.call("ReportedEstimate", self.estimate, self.error, df=self.df)
        options = {"df": self.df, "level": self.level, "ratio": self.ratio}
        return jf.call("ReportedEstimate.from_interval", self.estimate, self.lower, self.upper, **options)
