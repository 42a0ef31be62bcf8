"""What the commands for studies of a formula share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.hypotheses import MODEL_PRIORS, PRIORS_ON_G, is_named, read_hypothesis
from jeffreys.cli.options import DATA, HYPOTHESES
from jeffreys.cli.script import Code, jf
from jeffreys.cli.verbs import average, weigh

File = Annotated[Path, Parameter(group=DATA, help="A CSV, TSV, Excel, SPSS or Stata file.")]
Formula = Annotated[
    str,
    Parameter(
        group=DATA,
        help='In quotes, such as `"y ~ a * b + log(x) + C(site)"`, or `"y ~ . - id"` for all other columns.',
    ),
]


@Parameter(name="*", group=HYPOTHESES)
@dataclass(frozen=True, kw_only=True)
class ModelHypotheses:
    g_prior: str | None = None
    "The prior on coefficients: `ZellnerSiow(scale)` (the default), `HyperG(a)`, `HyperGN(a)` or `GPrior(g)`."
    model_prior: str | None = None
    "`BetaBinomial(a, b)` or `Bernoulli(p)`. By default the first, but all of an ANOVA's models are equal."
    always: list[str] | None = None
    'Terms that every model has, such as "age + sex": what JASP adds to the null model.'
    alternative: str | None = None
    'Test two models in place of averaging: the terms of H1, such as "a + b". By default, all of them.'
    null: str | None = None
    'The terms of H0, such as "a". By default "1", the intercept alone.'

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
            return jf.call("Terms", list(study.value.terms), g_prior=prior, order=order)
        terms = [] if is_named(text, ("PointNull",)) else term_names(text)
        return jf.call("Terms", [*self.forced(), *terms], g_prior=prior, order=order)

    def forced(self) -> list[str]:
        from jeffreys.cli.formulas import term_names

        return [term for each in self.always or () for term in term_names(each)]


def response_column(formula: str) -> list[str] | None:
    """The response's column, unless it is computed."""
    from jeffreys.cli.formulas import named_columns

    first = named_columns(formula)[:1]
    return first if first == [formula.partition("~")[0].strip(" `")] else None


def weigh_terms(
    analysis: Analysis,
    build: Callable[[], Code],
    data: Code,
    hypotheses: ModelHypotheses,
    order: str | None = None,
) -> None:
    """Average over the models of the study that `build` makes of `data`, or test the two that are named."""
    try:
        study = analysis.let("study", build())
    except ValueError as error:
        rows = data.value.index
        in_file = re.sub(r"row (\d+) \(counting from 0\)", lambda row: f"row {rows[int(row[1])]}", str(error))
        raise ValueError(in_file) from None
    analysis.record(data, study.value.dropped)
    if hypotheses.alternative is None and hypotheses.null is None and order is None:
        text = hypotheses.model_prior
        model_prior = None if text is None else read_hypothesis(text, "--model-prior", MODEL_PRIORS)
        prior, always = hypotheses.prior(), hypotheses.forced() or None
        average(analysis, study, g_prior=prior, model_prior=model_prior, always=always)
        return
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
        terms = [term for term in study.value.terms if term in kept or ordered.isdisjoint(margins(term))]
        alternative = jf.call("Terms", terms, g_prior=hypotheses.prior(), order=order)
    if order is not None and hypotheses.null is None:
        others = study.value.default_null(alternative.value).names
        null = jf.call("Terms", list(others), g_prior=hypotheses.prior())
    arguments = [study, analysis.let("alternative", alternative), analysis.let("null", null)]
    weigh(analysis, arguments, sweeps=["robustness"])
