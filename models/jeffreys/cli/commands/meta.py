"""Meta-analysis."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Literal

from jeffreys.arrays import require
from jeffreys.cli.analysis import Analysis, Figure, file_rows
from jeffreys.cli.assumptions import of_published
from jeffreys.cli.command import Command, File
from jeffreys.cli.hypotheses import EFFECTS, read_hypothesis
from jeffreys.cli.options import HYPOTHESIS, EffectHypotheses, Names
from jeffreys.cli.script import Code, jf
from jeffreys.cli.verbs import effect_name, weigh
from jeffreys.description import Table

type Measure = Literal["d", "z", "log_odds_ratio"]

# Beyond these sizes, a sweep that refits the models at each step would hold up the report.
_MOST_SWEPT_MODELS, _MOST_SWEPT_STUDIES = 8, 300
_FAIR_SAMPLE = (
    "If you doubt that there was no publication bias, add --bias positive or --bias negative, for the side that "
    "authors hoped for."
)


@dataclass(frozen=True, kw_only=True)
class Meta(Command, File):
    """Meta-analysis, averaged over models with and without an effect, heterogeneity and each moderator.

    For d the default priors are μ ~ Cauchy(0, 1/√2) and τ ~ InverseGamma(1, 0.15). With --null, the result is
    one Bayes factor for the effect.

    ```
    jeffreys meta studies.csv --estimate d --error se --names study --report out.html
    jeffreys meta studies.csv --estimate d --error se --bias positive --alternative "Normal(0, 1)"
    jeffreys meta studies.csv --r r --n n --moderators age --clusters lab
    jeffreys meta studies.csv --estimate d --error se --null "IntervalNull(-0.1, 0.1)"
    ```
    """

    title = "Bayesian meta-analysis"

    estimate: str | None = None
    "The column of effect sizes."
    error: str | None = None
    "The column of their standard errors."
    variance: str | None = None
    "In place of --error: the column of their sampling variances, such as metafor's `vi`."
    measure: Measure | None = None
    "What the estimates are, which sets the default priors. By default, Cohen's d."
    r: str | None = None
    "In place of estimates: the column of correlations, which are analysed as Fisher's z."
    n: str | None = None
    "The column of the correlations' sample sizes."
    convert: Measure | None = None
    "Convert to this measure first. RoBMA analyses d as z."
    moderators: Names = None
    "Columns of numbers or labels, each of which a model may have or lack."
    factors: Names = None
    "Further moderators, whose numbers are codes for groups."
    clusters: str | None = None
    "The column of papers or labs, where one may give several estimates."
    names: str | None = None
    "The column of the studies' names, for the forest plot."
    heterogeneity: Annotated[str | None, HYPOTHESIS] = None
    """The prior on τ, in quotes, such as `InverseGamma(1, 0.3)`, or `Point(0)` for a fixed effect. By default
    the fixed effect and random effects are equally likely."""
    bias: Annotated[Literal["positive", "negative"] | None, HYPOTHESIS] = None
    "Allow for publication bias that favours estimates of this sign. By default, none is assumed."
    hypotheses: EffectHypotheses = EffectHypotheses()

    def study(self, analysis: Analysis) -> Code:
        self.require_one_form("file estimate error [measure]", "file estimate variance [measure]", "file r n")
        numbers = [each for each in (self.estimate, self.error, self.variance, self.r, self.n) if each]
        moderators = [*(self.moderators or ()), *(self.factors or ())]
        require(len({*numbers, *moderators}) == len(moderators) + 2, "one column cannot play two parts")
        labels = [*dict.fromkeys([*(self.factors or ()), *filter(None, [self.clusters])])]
        data = analysis.read(
            self.file,
            numbers=numbers,
            labels=labels,
            # A formula's columns are read as whichever they hold.
            formula=self.moderators and f"`{numbers[0]}` ~ " + " + ".join(f"`{e}`" for e in self.moderators),
            text=[] if self.names in (*numbers, *labels, *moderators) else [self.names],
        )
        first, second = map(data.column, numbers)
        options = {
            "moderators": data.column(moderators) if moderators else None,
            "labels": self.names and data.column(self.names),
            "clusters": self.clusters and data.column(self.clusters),
        }
        with file_rows(data):
            if self.variance:
                variances = second.value.to_numpy()
                require(~(variances <= 0), "each variance must be above zero", variances)
                second = second.call("pow", 0.5)
            constructor = "MetaAnalysis.from_correlations" if self.r else "MetaAnalysis"
            study = jf.call(constructor, first, second, scale=self.measure, bias=self.bias, **options)
        analysis.record(data, study.value.dropped)
        return study.call("to_scale", self.convert) if self.convert else study

    def run(self, analysis: Analysis) -> None:
        study = self.study(analysis)
        if self.heterogeneity is not None:
            study = study.call(
                "with_heterogeneity", read_hypothesis(self.heterogeneity, "--heterogeneity", EFFECTS)
            )
        study = analysis.let("study", study)
        width = None if study.value.scale == "d" else study.value.default_alternative().scale
        alternative, null = self.hypotheses.read(analysis, "Cauchy", width)
        is_quick = study.value.n <= _MOST_SWEPT_STUDIES and not study.value.is_approximate
        is_quick &= len(study.value.variants()) <= _MOST_SWEPT_MODELS
        if is_whole := self.hypotheses.null is None:
            _average(analysis, study, alternative, is_quick)
        else:
            effect = effect_name(study) if study.value.is_integrated else None
            weigh(analysis, [study, alternative, null], effect=effect)
        if is_whole or study.value.is_integrated:

            @cache
            def average() -> Code:
                """As the result is or, after a test of two hypotheses, under the alternative."""
                return (
                    analysis.result if is_whole else jf.call("average", study, alternative, always="effect")
                )

            analysis.descriptives = lambda: [_studies(analysis, average(), is_whole)]
            analysis.pictures = lambda: _pictures(average(), int(study.value.n))
        if self.bias is None:
            analysis.note(_FAIR_SAMPLE)
            analysis.follow_ups.append(
                partial(of_published, analysis, study, alternative, None if is_whole else null)
            )


def _pictures(average: Code, studies: int) -> Iterator[Figure]:
    from jeffreys.plots.meta import forest_inches

    yield Figure("Forest plot", "forest", average, forest_inches(studies))
    yield Figure("Funnel plot", "funnel", average)


def _studies(analysis: Analysis, average: Code, is_whole: bool) -> Table:
    from jeffreys.averaging.tables import formatted

    found = analysis.show(average.call("studies"))
    cells = formatted(found.value.rename(columns={"error": "Standard error", "mean": "Shrunken effect"}))
    given = "averaged over all models" if is_whole else "under the alternative"
    note = f"The shrunken effect is the posterior mean of a study's true effect, {given}, with its SD and 95% interval."
    return Table("The studies", cells.rename_axis("Study"), [note])


def _average(analysis: Analysis, study: Code, prior: Code, is_quick: bool) -> None:
    result = analysis.average(study, prior)
    if analysis.settings.output.json:
        analysis.extend(studies=result.value.studies().reset_index().to_dict("records"))

    def figures() -> Iterator[Figure]:
        yield Figure(
            "Posterior of the mean effect, averaged over models", "posterior", result.call("posterior")
        )
        with suppress(ValueError):  # A fixed effect has no τ.
            tau = result.call("posterior", "tau", conditional=True)
            yield Figure("Posterior of τ, given heterogeneity", "posterior", tau)
        with suppress(ValueError):  # A point has no width, and a sampled model would take too long.
            curve = jf.call("robustness", study, prior, method="quadrature")
            yield Figure("The evidence for the effect, over the width of its prior", "robustness", curve)
        if is_quick:
            with suppress(ValueError):
                curve = study.call("tau_robustness", prior)
                yield Figure(
                    "The evidence for the effect, over the width of the prior on τ", "robustness", curve
                )
        if analysis.settings.sequential:
            curve = jf.call("sequential", study, prior)
            yield Figure(
                "Cumulative analysis: the evidence after the file's first n studies", "sequential", curve
            )

    analysis.figures = figures
