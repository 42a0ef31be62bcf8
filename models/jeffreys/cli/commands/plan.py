"""Planning a study: its size, the evidence to expect, or a rule for stopping."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis, Figure
from jeffreys.cli.app import command_named
from jeffreys.cli.commands.effects import Measure, Proportions, Rate
from jeffreys.cli.hypotheses import EFFECTS, NULLS, read_hypothesis
from jeffreys.cli.options import (
    EffectHypotheses,
    Output,
    Settings,
    Whole,
    chosen_seed,
    spelt,
)
from jeffreys.cli.script import Code, jf
from jeffreys.core.term_effect import SLOPE_SCALE
from jeffreys.description import Described, Description, Fact
from jeffreys.planning.scenario import goal_text, log_threshold, probability_text

_LEAST_N = 4
_TESTS = {
    "TTest": "t test",
    "Welch": "Welch t test",
    "Binomial": "binomial test",
    "Correlation": "correlation test",
    "TwoProportions": "two-proportion test",
    "PoissonRate": "Poisson rate test",
    "ReportedEstimate": "test",
    "Regression": "regression test",
    "Anova": "ANOVA",
}
_Test = Literal[
    "ttest", "welch", "binomial", "correlation", "proportions", "rate", "estimate", "regression", "anova"
]


# This has the members of a Command, but none of its options for reading files and for sampling.
@dataclass(frozen=True)
class Plan:
    """Find a sample size, or see what evidence one will give.

    ```
    jeffreys plan ttest --effect 0.5 --groups 2
    jeffreys plan ttest --effect 0 --threshold 0.2
    jeffreys plan correlation --effect "Normal(0.3, 0.1)" --n 100
    jeffreys plan ttest --effect 0.5 --sequential --max-n 60
    jeffreys plan welch --effect 0.5 --sd-ratio 2 --n 100
    jeffreys plan proportions --effect 1 --control 0.3 --n 100
    jeffreys plan estimate --effect 5 --sd 15 --groups 2 --scale 10
    jeffreys plan regression --effect 0.3 --predictors 4 --overlap 0.2
    jeffreys plan anova --effect 0.25 --groups 3
    jeffreys plan anova --effect 0.5 --contrast -1 0 1 --n 60
    ```
    """

    test: _Test = "ttest"
    "The test that the study will use."
    _: KW_ONLY
    effect: Annotated[str, Parameter(allow_leading_hyphen=True)]
    """The true δ, proportion or correlation, or a prior on it such as "Normal(0.4, 0.1)". For an ANOVA
    without --contrast, Cohen's f."""
    groups: Whole = None
    "2 for a t test of two samples. By default 1: one sample, or pairs. For an ANOVA, the number of groups."
    contrast: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None
    "The weight of each of an ANOVA's groups, to plan one contrast in place of the test of all of them."
    predictors: Whole = None
    "The number of predictors in a regression, of which one slope is tested. By default 1."
    overlap: float | None = None
    "The R² of that predictor on the others. By default 0."
    control: float | None = None
    "For two proportions, the second group's chance of success."
    measure: Measure | None = None
    "Their effect. By default the log odds ratio."
    log_odds_sd: float | None = None
    "The SD of the prior on their mean log odds. By default 1."
    sd: float | None = None
    "For an estimate, the SD of one observation, in the effect's units."
    sd_ratio: float | None = None
    "For Welch's test, the first group's true SD over the second's. By default 1."
    threshold: float = 10
    "The BF10 to reach. Below 1, the aim is evidence for the null."
    probability: float | None = None
    "How likely the study should be to reach it. By default 0.8."
    ratio: float | None = None
    "The size of the second group over that of the first."
    n1: Annotated[Whole, Parameter(alias="--n")] = None
    "Show the evidence to expect from this size of each group, in place of finding a size."
    n2: Whole = None
    "The size of the second group, if it differs."
    sequential: bool = False
    "Simulate studies that stop once BF10 or BF01 reaches the threshold, or at --max-n."
    min_n: Whole = None
    "The size of each group at the first look. By default 10."
    max_n: Whole = None
    "The largest size of each group to consider."
    test_value: float | None = None
    "The proportion under H0 (by default 0.5), or the rate (1)."
    seed: Whole = None
    "For --sequential. By default the run picks one and reports it."
    hypotheses: EffectHypotheses = EffectHypotheses()
    output: Output = Output()

    @property
    def title(self) -> str:
        return (
            "Sequential design"
            if self.sequential
            else "Sample size"
            if self.n1 is None
            else "Expected evidence"
        )

    @property
    def settings(self) -> Settings:
        return Settings(output=self.output)

    def _only(self, purpose: str, *names: str) -> dict[str, Any]:
        for name in ("probability", "ratio", "n1", "n2", "min_n", "max_n"):
            if getattr(self, name) is not None and name not in names:
                raise ValueError(f"{spelt(name.rstrip('1'))} has no meaning {purpose}")
        return {name: getattr(self, name) for name in names}

    def _scenario(self, analysis: Analysis) -> dict[str, Any]:
        proportions = Proportions(measure=self.measure, log_odds_sd=self.log_odds_sd)
        priors: tuple[Code | None, Code | None]
        if self.test in ("regression", "anova"):
            family, slope = self.test.capitalize(), SLOPE_SCALE if self.test == "regression" else None
            is_one = self.test == "regression" or self.contrast is not None
            priors = (
                self.hypotheses.read(analysis, "Cauchy", slope)
                if is_one
                else (_of_all_groups(self.hypotheses), None)
            )
        else:
            designs = {"proportions": proportions, "rate": Rate(test_value=self.test_value)}
            design = designs.get(self.test) or command_named(self.test)()
            family, priors = design.family, design.priors(analysis, self.hypotheses)
        given = {
            name: getattr(self, name)
            for name in ("test_value", "contrast", "predictors", "overlap", "control", "sd", "sd_ratio")
        }
        scenario = {
            "family": jf.attribute(family),
            "effect": _effect(self.effect),
            "alternative": priors[0],
            "null": priors[1],
        }
        return scenario | given | proportions.model

    def run(self, analysis: Analysis) -> None:
        scenario, groups, threshold, n1, n2 = (
            self._scenario(analysis),
            self.groups,
            self.threshold,
            self.n1,
            self.n2,
        )
        if self.test in ("proportions", "welch") and groups is None:
            groups = 2
        if self.sequential:
            if self.max_n is None:
                raise ValueError("--sequential needs --max-n, the size at which an undecided study stops")
            rule = self._only("with --sequential", "min_n", "max_n") | {"groups": groups}
            strength = 1 / threshold if 0 < threshold < 1 else threshold
            _stopping(analysis, scenario | rule | {"threshold": strength}, chosen_seed(self.seed))
        elif n1 is None:
            aim = self._only("when finding a sample size", "probability", "ratio", "max_n")
            _size(analysis, scenario | aim | {"threshold": threshold, "groups": groups})
        else:
            self._only("with a given --n", "n1", "n2")
            if self.test == "anova":
                scenario["groups"], groups = groups, None
            if groups not in (None, 1, 2):
                raise ValueError(f"--groups is 1 or 2 for this test, not {groups}")
            if n2 is not None and groups == 1:
                raise ValueError("--n2 is the size of a second group, but --groups is 1")
            sizes = (n1, n1 if n2 is None else n2) if groups == 2 or n2 is not None else n1
            _expected(analysis, scenario, sizes, threshold)


def _of_all_groups(hypotheses: EffectHypotheses) -> Code | None:
    if hypotheses != EffectHypotheses(scale=hypotheses.scale):
        raise ValueError(
            "--direction, --alternative and --null are about one effect: name it with --contrast"
        )
    return None if hypotheses.scale is None else jf.call("ZellnerSiow", hypotheses.scale)


def _effect(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return read_hypothesis(text, "--effect", EFFECTS + NULLS)


def _described(result: Described, outcome: str, **values: Any) -> Description:
    """With further JSON values, and a paragraph of the test, the true effect, the design and the outcome."""
    description = result.description().extended(values=values)
    family, _, sizes = description.heading[0].partition(": ")[2].partition(", ")
    truth, alternative, null, rule, *_ = description.facts
    design = f"With {sizes}," if sizes else f"With a rule to stop at {rule.value.replace('; ', ', and ')},"
    return description._replace(
        sentence=f"We planned a Bayesian {_TESTS[family]} of H1 ({alternative.value}) against H0 ({null.value}), "
        f"and supposed this true effect: {truth.value}. {design} {outcome[0].lower()}{outcome[1:]}."
    )


def _size(analysis: Analysis, arguments: dict[str, Any]) -> None:
    found = jf.call("sample_size", **arguments)
    outcome = _chance(found.value.threshold, found.value.probability)
    result = analysis.conclude(found, _described(found.value, outcome))
    analysis.figures = lambda: [Figure("The chance of strong and of misleading evidence", "planning", result)]


def _expected(analysis: Analysis, scenario: dict[str, Any], n: Any, threshold: float) -> None:
    found = jf.call("sampling_distribution", **scenario, n=n)
    spread, groups = found.value, n if isinstance(n, tuple) else (n,)
    lower, upper = spread.interval()
    summary = {"mean": spread.mean(), "median": spread.median(), "lower": lower, "upper": upper}
    chances = {"probability": spread.probability(threshold), "misleading": spread.probability(1 / threshold)}
    outcome = _chance(threshold, chances["probability"])
    description = _described(spread, outcome, n=n, threshold=threshold, **chances, distribution=summary)
    analysis.conclude(found, description.extended([Fact("Chance", outcome, "\n")]))
    analysis.lines.append(f"print(result.probability({threshold!r}))")

    def figures() -> Iterator[Figure]:
        shares = [step / 10 for step in range(1, 21) if step / 10 * min(groups) >= _LEAST_N]
        sizes = tuple([round(share * size) for share in shares or [1]] for size in groups)
        curves = jf.call("planning.evidence_curves", **scenario, n=sizes if len(sizes) > 1 else sizes[0])
        yield Figure("The evidence to expect, up to twice this sample size", "sampling_distribution", curves)

    analysis.figures = figures


def _stopping(analysis: Analysis, arguments: dict[str, Any], seed: int) -> None:
    found = jf.call("sequential_design", **arguments, random_seed=seed)
    design, mean_n = found.value, found.value.n.mean()
    outcome = (
        f"{design.for_alternative:.1%} of {len(design.n):,} simulated studies stopped for H1 and "
        f"{design.for_null:.1%} for H0, with a mean of {mean_n:.1f} observations in each group"
    )
    description = _described(design, outcome, thresholds=design.thresholds, mean_n=mean_n)
    result = analysis.conclude(found, description, seed)
    analysis.figures = lambda: [Figure("Simulated studies", "sequential_design", result)]


def _chance(threshold: float, probability: float) -> str:
    return f"The probability of {goal_text(log_threshold(threshold))} is {probability_text(probability)}"
