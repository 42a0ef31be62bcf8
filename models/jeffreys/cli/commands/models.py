"""Studies of a formula: regression, ANOVA and generalised linear models."""

# The groups of options are frozen, so an instance is a safe default.
# ruff: noqa: B008
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jeffreys.cli.analysis import Analysis, Source, deliver
from jeffreys.cli.averaging import averaged
from jeffreys.cli.files.labels import at_most_two_labels
from jeffreys.cli.hypotheses import MODEL_PRIORS, PRIORS_ON_G, is_named, read_hypothesis
from jeffreys.cli.options import DATA, HYPOTHESES, Computing, Output, Reading, Whole, require_one_form
from jeffreys.cli.script import Code, Script, jf
from jeffreys.cli.testing import weighed

# An ANOVA's groups are often coded 1, 2, 3. A column with more values than this is taken to be measured.
_MOST_CODES = 10

File = Annotated[Path, Parameter(group=DATA, help="A CSV, TSV, Excel or SPSS file.")]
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


def regression(
    file: Annotated[Path | None, Parameter(group=DATA)] = None,
    formula: Annotated[str | None, Parameter(group=DATA)] = None,
    *,
    r2: Annotated[float | None, Parameter(group=DATA)] = None,
    n: Annotated[Whole, Parameter(group=DATA)] = None,
    k: Annotated[Whole, Parameter(group=DATA)] = None,
    hypotheses: ModelHypotheses = ModelHypotheses(),
    computing: Computing = Computing(),
    output: Output = Output(),
    reading: Reading = Reading(),
) -> None:
    """Linear regression, averaged over models.

    The defaults are JASP's: the JZS prior of scale 0.354, and a beta-binomial(1, 1) prior over models.

    ```
    jeffreys regression data.csv "score ~ . - id"
    jeffreys regression data.csv "score ~ age + arm" --always age --g-prior "HyperG(3)"
    jeffreys regression data.csv "score ~ age + arm" --null age
    jeffreys regression --r2 0.2 --n 80 --k 3
    ```

    Parameters
    ----------
    file
        A CSV, TSV, Excel or SPSS file.
    formula
        In quotes, such as `"y ~ a * b + log(x) + C(site)"`, or `"y ~ ."` for all other columns.
    r2
        The unadjusted R², to test a model known only by its summary.
    n
        The number of observations.
    k
        The number of predictors.
    """

    def analyse() -> Analysis:
        title, script = "Bayesian linear regression", Script()
        require_one_form(
            {"file": file, "formula": formula, "r2": r2, "n": n, "k": k}, "file formula", "r2 n k"
        )
        if file and formula is not None:
            data = reading.read(script, file, formula=formula, numbers=_response(formula))
            return _analysed(
                title, script, lambda: jf.call("Regression", formula, data), data, hypotheses, computing
            )
        if hypotheses.model_prior or hypotheses.always:
            raise ValueError("--model-prior and --always need a file: R² alone gives one model to test")
        study = script.let("study", jf.call("Regression.from_r2", r2, n, k))
        is_default = hypotheses.null in (None, "1", "PointNull")
        null = None if is_default else read_hypothesis(str(hypotheses.null), "--null", PRIORS_ON_G)
        text = hypotheses.alternative
        alternative = (
            hypotheses.prior() if text is None else read_hypothesis(text, "--alternative", PRIORS_ON_G)
        )
        return weighed(title, script, [study, alternative, null], computing, [], sweeps=["robustness"])

    deliver(analyse, output)


def anova(
    file: File,
    formula: Formula,
    *,
    random: Annotated[list[str] | None, Parameter(group=DATA)] = None,
    covariate: Annotated[list[str] | None, Parameter(group=DATA)] = None,
    fixed_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    random_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    covariate_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    order: Annotated[str | None, Parameter(group=HYPOTHESES)] = None,
    hypotheses: ModelHypotheses = ModelHypotheses(),
    computing: Computing = Computing(),
    output: Output = Output(),
    reading: Reading = Reading(),
) -> None:
    """ANOVA, ANCOVA and repeated measures, from a file with one row for each observation.

    Each column is a factor, unless it holds more than 10 different numbers or is named in --covariate.

    ```
    jeffreys anova data.csv "score ~ arm * dose"
    jeffreys anova data.csv "score ~ arm + age" --covariate age --always age
    jeffreys anova data.csv "score ~ arm" --random site
    jeffreys anova data.csv "score ~ dose" --order "1 < 2 < 3" --null dose
    ```

    Parameters
    ----------
    random
        A random factor, such as the subject in repeated measures. Repeat for several.
    covariate
        A column of numbers that gets a slope. Repeat for several.
    fixed_scale
        The r scale of fixed effects. By default 0.5.
    random_scale
        The r scale of random effects. By default 1.
    covariate_scale
        The r scale of covariates. By default 0.354.
    order
        Restrict H1 to an order of one factor's levels, such as "low < medium < high".
    """

    def analyse() -> Analysis:
        from jeffreys.cli.formulas import random_factors

        script, units = Script(), [*dict.fromkeys([*(random or ()), *random_factors(formula)])]
        numbers = [*(_response(formula) or ()), *(covariate or ())]
        data = reading.read(
            script, file, formula=formula, numbers=numbers, labels=units or None, most_codes=_MOST_CODES
        )
        scales = {
            "fixed_scale": fixed_scale,
            "random_scale": random_scale,
            "covariate_scale": covariate_scale,
        }

        def study() -> Code:
            found = jf.call("Anova", formula, data, random=random, **scales)
            for name in covariate or ():
                if not any(name in term for term in found.value.terms):
                    raise ValueError(
                        f"the covariate {name!r} is not in the formula; add it, as in 'y ~ a + {name}'"
                    )
            return found

        return _analysed("Bayesian ANOVA", script, study, data, hypotheses, computing, order)

    deliver(analyse, output)


def glm(
    file: File,
    formula: Formula,
    *,
    family: Annotated[Literal["binomial", "logistic", "poisson"], Parameter(group=DATA)],
    trials: Annotated[str | None, Parameter(group=DATA)] = None,
    offset: Annotated[str | None, Parameter(group=DATA)] = None,
    hypotheses: ModelHypotheses = ModelHypotheses(),
    computing: Computing = Computing(),
    output: Output = Output(),
    reading: Reading = Reading(),
) -> None:
    """Logistic or Poisson regression, averaged over models.

    ```
    jeffreys glm data.csv "improved ~ age + arm" --family binomial
    jeffreys glm data.csv "visits ~ arm" --family poisson --offset "log(age)" --null 1
    ```

    Parameters
    ----------
    family
        A binomial response is 0 or 1, or two labels of which the later is the success.
    trials
        If a binomial response counts successes: the column of trials, or their number.
    offset
        A column, or an expression such as "log(years)", to add to the linear predictor.
    """

    def analyse() -> Analysis:
        from jeffreys.cli.formulas import code_columns

        script, response = Script(), _response(formula) or []
        extras: dict[str, Any] = {
            "trials": int(trials) if trials and trials.isdecimal() else trials,
            "offset": offset,
        }
        is_count = family == "poisson" or trials is not None
        numbers = [*response] if is_count else []
        for text in extras.values():
            if isinstance(text, str):
                numbers += code_columns(text) if re.search("[(*/+]", text) else [text]
        data = reading.read(script, file, formula=formula, numbers=[*dict.fromkeys(numbers)] or None)
        if response and data.value[response[0]].dtype == "category":
            at_most_two_labels(data.value[response[0]])
        title = f"Bayesian {'Poisson' if family == 'poisson' else 'logistic'} regression"
        return _analysed(
            title,
            script,
            lambda: jf.call("GLM", formula, data, family=family, **extras),
            data,
            hypotheses,
            computing,
        )

    deliver(analyse, output)


def _response(formula: str) -> list[str] | None:
    """The response's column, unless it is computed."""
    from jeffreys.cli.formulas import named_columns

    first = named_columns(formula)[:1]
    return first if first == [formula.partition("~")[0].strip(" `")] else None


def _analysed(
    title: str,
    script: Script,
    build: Callable[[], Code],
    data: Code,
    hypotheses: ModelHypotheses,
    computing: Computing,
    order: str | None = None,
) -> Analysis:
    try:
        study = script.let("study", build())
    except ValueError as error:
        rows = data.value.index
        in_file = re.sub(r"row (\d+) \(counting from 0\)", lambda row: f"row {rows[int(row[1])]}", str(error))
        raise ValueError(in_file) from None
    sources = [Source(data, study.value.dropped)]
    if hypotheses.alternative is None and hypotheses.null is None and order is None:
        text = hypotheses.model_prior
        model_prior = None if text is None else read_hypothesis(text, "--model-prior", MODEL_PRIORS)
        priors = {
            "g_prior": hypotheses.prior(),
            "model_prior": model_prior,
            "always": hypotheses.forced() or None,
        }
        return averaged(title, script, study, priors, computing, sources)
    if hypotheses.model_prior:
        raise ValueError("--model-prior is for averaging, not for a test of --alternative against --null")
    alternative = script.let(
        "alternative", hypotheses.model(hypotheses.alternative or ".", "--alternative", study, order)
    )
    null = script.let("null", hypotheses.model(hypotheses.null or "1", "--null", study))
    return weighed(title, script, [study, alternative, null], computing, sources, sweeps=["robustness"])
