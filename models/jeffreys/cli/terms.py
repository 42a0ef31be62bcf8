"""What the commands for studies of a formula share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis, file_rows
from jeffreys.cli.assumptions import of_formula
from jeffreys.cli.command import Command, File
from jeffreys.cli.follow_up import compare_pairs, usual_pairs, weigh_effect
from jeffreys.cli.hypotheses import MODEL_PRIORS, PRIORS_ON_G, is_named, read_hypothesis
from jeffreys.cli.options import HYPOTHESES, Direction, EffectHypotheses, spelt
from jeffreys.cli.script import Code, jf
from jeffreys.cli.verbs import average, coefficient_figures, weigh

#: The further options that each question takes.
_QUESTIONS = {
    "effect": ("unstandardised", "direction", "scale", "alternative", "null"),
    "post_hoc": ("within", "direction", "scale"),
}


@Parameter(name="*", group=HYPOTHESES)
@dataclass(frozen=True, kw_only=True)
class ModelHypotheses:
    g_prior: str | None = None
    "On coefficients: `ZellnerSiow(scale)` by default, `HyperG(a)`, `HyperGN(a)`, `CCH(a, b, s)`, `GPrior(g)`."
    model_prior: str | None = None
    "`BetaBinomial(a, b)` or `Bernoulli(p)`. By default the first, but all of an ANOVA's models are equal."
    always: list[str] | None = None
    'Terms that every model has, such as "age + sex": what JASP adds to the null model.'
    alternative: str | None = None
    """Test two models in place of averaging: the terms of H1, such as "a + b". By default, all of them. With
    --effect, a prior on it, such as "Normal(0.3, 0.1).greater()"."""
    null: str | None = None
    """The terms of H0, such as "a". By default "1", the intercept alone. With --effect, `PointNull` (the
    default), `IntervalNull(lower, upper)`, `PeriNull(scale)` or any other hypothesis that `ttest` takes."""
    effect: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    'Test one slope or contrast, such as `age`, `"dose[2] - dose[1]"` or `"linear(dose) | sex[male]"`.'
    unstandardised: Annotated[bool, Parameter(alias="--unstandardized")] = False
    "Keep --effect in the data's units, or on a GLM's link scale. It then needs --alternative."
    post_hoc: str | None = None
    "Test every pair of this factor's levels, or of the cells of `a:b`."
    within: str | None = None
    "For --post-hoc, a further factor in each of whose levels the pairs are compared."
    direction: Direction = "two-sided"
    "For --effect or --post-hoc: `greater` is above 0, or the first of a pair above the second."
    scale: float | None = None
    "For --effect or --post-hoc, the Cauchy scale. By default 0.707, or 0.354 for a slope."

    def require_one_question(self, order: str | None = None) -> None:
        """An option that belongs to another question would be ignored."""
        options = {**vars(self), "order": order}
        given = [name for name, value in options.items() if value is not None and value is not False]
        given = [name for name in given if (name, options[name]) != ("direction", "two-sided")]
        asked = next((name for name in _QUESTIONS if name in given), "")
        for name in given:
            owners = [spelt(each) for each, takes in _QUESTIONS.items() if name in takes]
            if asked and name not in (asked, *_QUESTIONS[asked]):
                raise ValueError(f"{spelt(name)} has no meaning with {spelt(asked)}: leave one of them out")
            if not asked and owners and name not in ("alternative", "null"):
                raise ValueError(f"{spelt(name)} is for {' or '.join(owners)}: name what to test")

    def prior(self) -> Code | None:
        return None if self.g_prior is None else read_hypothesis(self.g_prior, "--g-prior", PRIORS_ON_G)

    def model(self, text: str, option: str, study: Code, order: str | None = None) -> Code:
        from jeffreys.cli.formulas import term_names

        prior = self.prior()
        if is_named(text, ("Terms",)):
            return read_hypothesis(text, option, ("Terms", *PRIORS_ON_G))
        if is_named(text, PRIORS_ON_G):
            text, prior = ".", read_hypothesis(text, option, PRIORS_ON_G)
        if text == ".":
            return jf.call("Terms", _fixed_terms(study), g_prior=prior, order=order)
        terms = [] if is_named(text, ("PointNull",)) else term_names(text)
        return jf.call("Terms", [*self.forced(), *terms], g_prior=prior, order=order)

    def forced(self) -> list[str]:
        from jeffreys.cli.formulas import term_names

        return [term for each in self.always or () for term in term_names(each)]


def _fixed_terms(study: Code) -> list[str]:
    """Every model has the random terms, so a null need not name all those that this leaves out."""
    return [term for term in study.value.terms if term not in study.value.design.random]


@dataclass(frozen=True)
class TermCommand(Command, File):
    formula: str | None = None
    'In quotes, such as `"y ~ a * b + log(x) + C(site)"`, or `"y ~ . - id"` for all other columns.'
    hypotheses: ModelHypotheses = field(default=ModelHypotheses(), kw_only=True)

    def response(self) -> str | None:
        """The response's column, unless it is computed."""
        from jeffreys.cli.formulas import named_columns

        left = str(self.formula).partition("~")[0].strip(" `")
        return left if named_columns(str(self.formula))[:1] == [left] else None

    def weigh(
        self, analysis: Analysis, build: Callable[[], Code], data: Code, order: str | None = None
    ) -> None:
        """Average over the models of the study that `build` makes of `data`, or ask the question that is named."""
        hypotheses = self.hypotheses
        hypotheses.require_one_question(order)
        with file_rows(data):
            study = analysis.let("study", build())
        analysis.record(data, study.value.dropped)
        sides: dict[str, Any] = {"direction": hypotheses.direction, "scale": hypotheses.scale}
        if hypotheses.effect is not None:
            priors = EffectHypotheses(**sides, alternative=hypotheses.alternative, null=hypotheses.null)
            weigh_effect(
                analysis, study, hypotheses.effect, priors, standardised=not hypotheses.unstandardised
            )
        elif hypotheses.post_hoc is not None:
            compare_pairs(analysis, study, hypotheses.post_hoc, within=hypotheses.within, **sides)
        elif hypotheses.alternative is None and hypotheses.null is None and order is None:
            text = hypotheses.model_prior
            model_prior = None if text is None else read_hypothesis(text, "--model-prior", MODEL_PRIORS)
            prior, always = hypotheses.prior(), hypotheses.forced() or None
            average(analysis, study, g_prior=prior, model_prior=model_prior, always=always)
            analysis.follow_ups.append(partial(usual_pairs, analysis, study, analysis.result.value))
        else:
            _weigh_models(analysis, study, hypotheses, order)
        if study.value.has_normal_errors:
            analysis.follow_ups.append(partial(of_formula, analysis))


def _weigh_models(analysis: Analysis, study: Code, hypotheses: ModelHypotheses, order: str | None) -> None:
    if hypotheses.model_prior:
        raise ValueError("--model-prior is for averaging, not for a test of --alternative against --null")
    alternative = hypotheses.model(hypotheses.alternative or ".", "--alternative", study, order)
    null = hypotheses.model(hypotheses.null or "1", "--null", study)
    if order is not None and hypotheses.alternative is None:
        from jeffreys.core.level_order import LevelOrder

        # The ordered factor's interactions would lend H1 evidence that is not the order's.
        ordered = set(LevelOrder(study.value.design, study.value.terms, order).terms)
        stated = study.value.resolve(null.value).names
        margins = study.value.design.margins
        kept = {*stated, *ordered}
        terms = [term for term in _fixed_terms(study) if term in kept or ordered.isdisjoint(margins(term))]
        alternative = jf.call("Terms", terms, g_prior=hypotheses.prior(), order=order)
    alternative = analysis.let("alternative", alternative)
    if order is not None and hypotheses.null is None:
        null = study.call("default_null", alternative)
    weigh(analysis, [study, alternative, analysis.let("null", null)])
    shared = study.value.resolve(null.value).names
    analysis.foremost = [term for term in study.value.resolve(alternative.value).names if term not in shared]
    others = analysis.figures
    analysis.figures = lambda: [*coefficient_figures(analysis, study), *others()]


def weigh_summary(analysis: Analysis, study: Code, hypotheses: ModelHypotheses) -> None:
    """Test the one model that a reported R² or F is of."""
    for name in ("model_prior", "always", *_QUESTIONS):
        if getattr(hypotheses, name) is not None:
            raise ValueError(f"{spelt(name)} needs a file: a summary gives one model to test")
    hypotheses.require_one_question()
    is_default = hypotheses.null in (None, "1", "PointNull")
    null = None if is_default else read_hypothesis(str(hypotheses.null), "--null", PRIORS_ON_G)
    text = hypotheses.alternative
    alternative = hypotheses.prior() if text is None else read_hypothesis(text, "--alternative", PRIORS_ON_G)
    weigh(analysis, [analysis.let("study", study), alternative, null])
