"""Tests of one effect."""

from collections.abc import Sequence
from functools import partial

from jeffreys.cli.assumptions import of_two_samples
from jeffreys.cli.count_designs import EstimateDesign, ProportionsDesign, RateDesign
from jeffreys.cli.designs import BinomialDesign, CorrelationDesign, Design, TTestDesign
from jeffreys.cli.options import EffectHypotheses, Settings
from jeffreys.cli.output import delivered
from jeffreys.cli.verbs import effect_name, weigh


def ttest(
    design: TTestDesign = TTestDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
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
    run_test(design, hypotheses, settings)


def binomial(
    design: BinomialDesign = BinomialDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Test a proportion. The default prior is Beta(1, 1), against 0.5.

    ```
    jeffreys binomial --successes 62 --trials 100
    jeffreys binomial --successes 9 --trials 20 --test-value 0.25 --direction greater
    jeffreys binomial data.csv --value arm --success drug --alternative "Beta(2, 2)"
    ```
    """
    run_test(design, hypotheses, settings)


def correlation(
    design: CorrelationDesign = CorrelationDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Test a Pearson correlation. The default prior is uniform: a stretched beta of width 1.

    ```
    jeffreys correlation --r -0.31 --n 60
    jeffreys correlation data.csv --x age --y score --direction greater --scale 0.5
    jeffreys correlation data.csv --x after --y score --controls age before
    jeffreys correlation --r 0.05 --n 900 --null "PeriNull(0.05)"
    ```
    """
    run_test(design, hypotheses, settings)


def proportions(
    design: ProportionsDesign = ProportionsDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Compare two proportions. The default prior is Normal(0, 1) on the log odds ratio, or Normal(0, 0.2) on the
    risk difference.

    ```
    jeffreys proportions --successes1 9 --trials1 20 --successes2 3 --trials2 20
    jeffreys proportions data.csv --value improved --group arm --order drug placebo --direction greater
    jeffreys proportions data.csv --value improved --group arm --measure risk-difference --null "IntervalNull(-1, -0.1)"
    ```
    """
    run_test(design, hypotheses, settings, also=["risk_ratio"])


def rate(
    *,
    design: RateDesign = RateDesign(),
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Test a Poisson rate. The default prior is a half-Cauchy whose median is the test value.

    ```
    jeffreys rate --events 17 --exposure 9
    jeffreys rate --events 31 --exposure 400 --test-value 0.05 --direction greater
    ```
    """
    run_test(design, hypotheses, settings)


def estimate(
    *,
    design: EstimateDesign = EstimateDesign(),
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Test a published estimate, from its standard error or interval. There is no default prior.

    ```
    jeffreys estimate --estimate 5.5 --error 32.35 --scale 13.3 --direction greater
    jeffreys estimate --estimate 0.74 --lower 0.61 --upper 0.9 --ratio --alternative "Normal(-0.2, 0.15)"
    ```
    """
    run_test(design, hypotheses, settings)


def run_test(
    design: Design, hypotheses: EffectHypotheses, settings: Settings, also: Sequence[str] = ()
) -> None:
    with delivered(design.title, settings) as analysis:
        study = analysis.let("study", design.study(analysis))
        weigh(
            analysis, [study, *design.hypotheses(analysis, hypotheses)], effect=effect_name(study), also=also
        )
        if design.equal_variances is not None:
            check = partial(of_two_samples, analysis, study, equal_variances=design.equal_variances)
            analysis.follow_ups.append(check)
