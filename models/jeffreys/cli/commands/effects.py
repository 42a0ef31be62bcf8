"""Tests of one effect."""

from jeffreys.cli.designs import BinomialDesign, CorrelationDesign, Design, TTestDesign
from jeffreys.cli.options import EffectHypotheses, Settings
from jeffreys.cli.output import delivered
from jeffreys.cli.verbs import weigh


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
    _test(design, hypotheses, settings)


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
    _test(design, hypotheses, settings)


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
    jeffreys correlation --r 0.05 --n 900 --null "PeriNull(0.05)"
    ```
    """
    _test(design, hypotheses, settings)


def _test(design: Design, hypotheses: EffectHypotheses, settings: Settings) -> None:
    with delivered(design.title, settings) as analysis:
        study = analysis.let("study", design.study(analysis))
        weigh(analysis, [study, *hypotheses.read(analysis, design.prior)], effect=design.effect)
