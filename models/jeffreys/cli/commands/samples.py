"""Tests that do without equal variances or normal errors."""

from jeffreys.cli.assumptions import average_over
from jeffreys.cli.commands.effects import run_test
from jeffreys.cli.options import EffectHypotheses, Settings
from jeffreys.cli.output import delivered
from jeffreys.cli.sample_designs import (
    KendallDesign,
    MannWhitneyDesign,
    RobustDesign,
    SignedRankDesign,
    WelchDesign,
)
from jeffreys.cli.verbs import effect_name, weigh
from jeffreys.comparison.wording import format_bayes_factor
from jeffreys.description import Fact


def welch(
    design: WelchDesign = WelchDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """A t test for groups whose variances may differ. The default prior on δ is Cauchy(0, 1/√2).

    ```
    jeffreys welch data.csv --value score --group arm
    jeffreys welch --mean1 5.1 --sd1 1.2 --n1 20 --mean2 4.3 --sd2 2.4 --n2 22 --direction greater
    jeffreys welch data.csv --independent after before --precision-share "Beta(3, 3)"
    ```
    """
    run_test(design, hypotheses, settings)


def robust_ttest(
    design: RobustDesign = RobustDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """A t test averaged over unequal variances and heavy tails, with the evidence for each.

    ```
    jeffreys robust-ttest data.csv --value score --group arm
    jeffreys robust-ttest data.csv --value score --group arm --order drug placebo --direction greater
    ```
    """
    with delivered(design.title, settings) as analysis:
        study = analysis.let("study", design.study(analysis))
        alternative, null = design.hypotheses(analysis, hypotheses)
        weigh(analysis, [study, alternative, null], effect=effect_name(study))
        models = analysis.let(
            "models", average_over(study, alternative, None if hypotheses.null is None else null)
        )
        analysis.lines.append("print(models)")
        inclusion = models.value.inclusion()
        factors = inclusion["log_bf_incl"].drop("effect", errors="ignore").map(format_bayes_factor)
        analysis.description = analysis.description.extended(
            [Fact(f"Inclusion BF for {part}", factor) for part, factor in factors.items()],
            {"inclusion": inclusion.to_dict("index")},
        )


def mann_whitney(
    design: MannWhitneyDesign = MannWhitneyDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Compare two groups by their ranks. The default prior on the latent δ is Cauchy(0, 1/√2).

    ```
    jeffreys mann-whitney data.csv --value visits --group arm
    jeffreys mann-whitney data.csv --value visits --group arm --order placebo drug --direction greater
    ```
    """
    run_test(design, hypotheses, settings)


def signed_rank(
    design: SignedRankDesign = SignedRankDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Test one sample, or pairs, by signed ranks. The default prior on the latent δ is Cauchy(0, 1/√2).

    ```
    jeffreys signed-rank data.csv --paired after before
    jeffreys signed-rank data.csv --value visits --mu 3 --direction less
    ```
    """
    run_test(design, hypotheses, settings)


def kendall(
    design: KendallDesign = KendallDesign(),
    *,
    hypotheses: EffectHypotheses = EffectHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Test Kendall's τ. The default prior is uniform on the latent correlation: a stretched beta of width 1.

    ```
    jeffreys kendall --tau 0.28 --n 40
    jeffreys kendall data.csv --x age --y score --direction greater
    ```
    """
    run_test(design, hypotheses, settings)
