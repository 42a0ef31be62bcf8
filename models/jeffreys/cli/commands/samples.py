"""Tests of one sample or two."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.assumptions import average_over, of_samples
from jeffreys.cli.command import EffectCommand, File, Grouped, Matched
from jeffreys.cli.hypotheses import read_hypothesis
from jeffreys.cli.options import Whole
from jeffreys.cli.script import Code, jf
from jeffreys.comparison.wording import format_bayes_factor
from jeffreys.description import Fact

_TWO_SAMPLES = "file group value [order]", "file independent"


@dataclass(frozen=True, kw_only=True)
class _Samples(EffectCommand, Grouped, File):
    value: str | None = None
    "The column of observations."

    def read(self, analysis: Analysis, name: str, **settings: Any) -> Code:
        """The study, from whichever of a t test's options for a file this command has."""
        subject, paired, independent = map(vars(self).get, ("subject", "paired", "independent"))
        numbers = list(paired or independent or [str(self.value)])
        data = analysis.read(self.file, name, numbers=numbers, labels=[self.group, subject])
        samples = [data.column(each) for each in numbers]
        use = [f"Differences are {numbers[0]} minus {numbers[1]}."] if numbers[1:] else []
        if independent:
            # Columns of unequal length end in empty cells, which are not lost observations.
            study = jf.call(self.family, *(sample.call("dropna") for sample in samples), **settings)
            analysis.record(data, int(data.value.isna().all(axis=1).sum()), use)
            return study
        if self.group is None:
            study = jf.call(self.family, *samples, **settings)
        else:
            order = self.read_order(data)
            study = jf.call(
                f"{self.family}.from_frame",
                data,
                self.value,
                self.group,
                order=order,
                subject=subject,
                **settings,
            )
        analysis.record(data, study.value.dropped, use)
        return study


@dataclass(frozen=True, kw_only=True)
class MannWhitney(_Samples):
    """Compare two groups by their ranks. The default prior on the latent δ is Cauchy(0, 1/√2).

    ```
    jeffreys mann-whitney data.csv --value visits --group arm
    jeffreys mann-whitney data.csv --value visits --group arm --order placebo drug --direction greater
    ```
    """

    title, family = "Bayesian Mann-Whitney test", "MannWhitney"

    independent: tuple[str, str] | None = None
    "Two columns that each hold one group."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form(*_TWO_SAMPLES)
        return self.read(analysis, name)


@dataclass(frozen=True, kw_only=True)
class SignedRank(Matched, _Samples):
    """Test one sample, or pairs, by signed ranks. The default prior on the latent δ is Cauchy(0, 1/√2).

    ```
    jeffreys signed-rank data.csv --paired after before
    jeffreys signed-rank data.csv --value visits --mu 3 --direction less
    ```
    """

    title, family = "Bayesian signed-rank test", "SignedRank"

    paired: tuple[str, str] | None = None
    "Two columns of paired observations."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form("file value [mu]", "file paired [mu]", "file group value subject [order] [mu]")
        return self.read(analysis, name, mu=self.mu)


@dataclass(frozen=True, kw_only=True)
class _Summaries:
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


@dataclass(frozen=True, kw_only=True)
class TTest(_Summaries, SignedRank, MannWhitney):
    """One-sample, paired or two-sample t test. The default prior on δ is Cauchy(0, 1/√2).

    ```
    jeffreys ttest --t 2 --n1 47 --n2 43
    jeffreys ttest --t -2.3 --n 30 --direction less --scale 1
    jeffreys ttest --mean1 5.1 --sd1 1.2 --n1 20 --mean2 4.3 --sd2 1.4 --n2 22
    jeffreys ttest data.csv --value score --group arm --report out.html
    jeffreys ttest data.csv --value score --mu 100
    jeffreys ttest data.csv --paired after before
    jeffreys ttest --t 2 --n 80 --alternative "StudentT(0.35, 0.102, 3).greater()"
    jeffreys ttest --t 0.4 --n 300 --null "IntervalNull(-0.1, 0.1)"
    ```
    """

    title, family = "Bayesian t test", "TTest"

    t: float | None = None
    "The t statistic."

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form(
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
        return self.read(analysis, name, mu=self.mu, paired=self.paired and True)

    def run(self, analysis: Analysis) -> None:
        super().run(analysis)
        analysis.follow_ups.append(partial(of_samples, analysis, equal_variances=True))


@dataclass(frozen=True, kw_only=True)
class _UnequalVariances(MannWhitney):
    precision_share: str | None = None
    "The prior on the first group's share of the precision, in quotes. By default `Beta(1, 1)`."

    def share(self) -> Code | None:
        text = self.precision_share
        return None if text is None else read_hypothesis(text, "--precision-share", ("Beta",))


@dataclass(frozen=True, kw_only=True)
class Welch(_Summaries, _UnequalVariances):
    """A t test for groups whose variances may differ. The default prior on δ is Cauchy(0, 1/√2).

    ```
    jeffreys welch data.csv --value score --group arm
    jeffreys welch --mean1 5.1 --sd1 1.2 --n1 20 --mean2 4.3 --sd2 2.4 --n2 22 --direction greater
    jeffreys welch data.csv --independent after before --precision-share "Beta(3, 3)"
    ```
    """

    title, family = "Bayesian Welch t test", "Welch"

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form(*_TWO_SAMPLES, "mean1 sd1 n1 mean2 sd2 n2")
        if self.file is not None:
            return self.read(analysis, name, precision_share=self.share())
        numbers = self.mean1, self.sd1, self.n1, self.mean2, self.sd2, self.n2
        return jf.call("Welch.from_summary", *numbers, precision_share=self.share())

    def run(self, analysis: Analysis) -> None:
        super().run(analysis)
        analysis.follow_ups.append(partial(of_samples, analysis, equal_variances=False))


class RobustTTest(_UnequalVariances):
    """A t test averaged over unequal variances and heavy tails, with the evidence for each.

    ```
    jeffreys robust-ttest data.csv --value score --group arm
    jeffreys robust-ttest data.csv --value score --group arm --order drug placebo --direction greater
    ```
    """

    title, family = "Bayesian robust t test", "RobustTTest"

    def study(self, analysis: Analysis, name: str = "data") -> Code:
        self.require_one_form(*_TWO_SAMPLES)
        return self.read(analysis, name, precision_share=self.share())

    def run(self, analysis: Analysis) -> None:
        super().run(analysis)
        study, alternative, null = (analysis.named[name] for name in ("study", "alternative", "null"))
        models = average_over(study, alternative, None if self.hypotheses.null is None else null)
        inclusion = analysis.show(analysis.let("models", models)).value.inclusion()
        factors = inclusion["log_bf_incl"].drop("effect", errors="ignore").map(format_bayes_factor)
        facts = [Fact(f"Inclusion BF for {part}", factor) for part, factor in factors.items()]
        analysis.extend(facts, inclusion=inclusion.to_dict("index"))
