"""Analysis of variance."""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

from jeffreys.cli.options import DATA, HYPOTHESES, Settings
from jeffreys.cli.output import delivered
from jeffreys.cli.script import jf
from jeffreys.cli.terms import File, Formula, ModelHypotheses, response_column, weigh_terms


def anova(
    file: File,
    formula: Formula,
    *,
    random: Annotated[list[str] | None, Parameter(group=DATA)] = None,
    covariate: Annotated[list[str] | None, Parameter(group=DATA)] = None,
    fixed_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    random_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    random_sd_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    covariate_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    order: Annotated[str | None, Parameter(group=HYPOTHESES)] = None,
    hypotheses: ModelHypotheses = ModelHypotheses(),
    settings: Settings = Settings(),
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
        The r scale of random effects. By default 1, where each subject has one row in a cell.
    random_sd_scale
        In its place, the scale of a half-Cauchy prior on their SDs. By default 0.25, with several trials a cell.
    covariate_scale
        The r scale of covariates. By default 0.354.
    order
        Restrict H1 to an order of one factor's levels, such as "low < medium < high". By default H0 has
        the other terms, and neither has that factor's interactions.
    """
    from jeffreys.studies.anova.design import MOST_CODES

    with delivered("Bayesian ANOVA", settings) as analysis:
        numbers = [*(response_column(formula) or ()), *(covariate or ())]
        data = analysis.read(file, formula=formula, numbers=numbers, labels=random, most_codes=MOST_CODES)
        scales = {
            "fixed_scale": fixed_scale,
            "random_scale": random_scale,
            "random_sd_scale": random_sd_scale,
            "covariate_scale": covariate_scale,
        }
        build = partial(jf.call, "Anova", formula, data, random=random, covariates=covariate, **scales)
        weigh_terms(analysis, build, data, hypotheses, order)
