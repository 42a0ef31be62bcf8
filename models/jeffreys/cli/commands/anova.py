"""Analysis of variance."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from jeffreys.cli.options import DATA, HYPOTHESES, Settings, Whole, require_one_form
from jeffreys.cli.output import delivered
from jeffreys.cli.script import jf
from jeffreys.cli.terms import ModelHypotheses, response_column, weigh_summary, weigh_terms


def anova(
    file: Annotated[Path | None, Parameter(group=DATA)] = None,
    formula: Annotated[str | None, Parameter(group=DATA)] = None,
    *,
    f: Annotated[float | None, Parameter(group=DATA)] = None,
    groups: Annotated[Whole, Parameter(group=DATA)] = None,
    per_group: Annotated[Whole, Parameter(group=DATA)] = None,
    random: Annotated[list[str] | None, Parameter(group=DATA)] = None,
    repeated: Annotated[list[str] | None, Parameter(group=DATA)] = None,
    cells: Annotated[str | None, Parameter(group=DATA)] = None,
    covariate: Annotated[list[str] | None, Parameter(group=DATA)] = None,
    fixed_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    random_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    random_sd_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    covariate_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    order: Annotated[str | None, Parameter(group=HYPOTHESES)] = None,
    hypotheses: ModelHypotheses = ModelHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """ANOVA, ANCOVA and repeated measures, from a long or a wide file.

    Each column is a factor, unless it holds more than 10 different numbers or is named in --covariate.

    ```
    jeffreys anova data.csv "score ~ arm * dose"
    jeffreys anova data.csv "score ~ arm + age" --covariate age --always age
    jeffreys anova data.csv "score ~ arm" --random site
    jeffreys anova data.csv "rating ~ time * arm" --repeated "time: before, after"
    jeffreys anova data.csv "score ~ dose" --order "1 < 2 < 3" --null dose
    jeffreys anova data.csv "score ~ arm * dose" --effect "linear(dose)" --direction greater
    jeffreys anova data.csv "score ~ arm * dose" --post-hoc dose --within arm
    jeffreys anova --f 4.85 --groups 3 --per-group 10
    ```

    Parameters
    ----------
    file
        A CSV, TSV, Excel, SPSS or Stata file.
    formula
        In quotes, such as `"y ~ a * b + age"`.
    f
        A reported F, to test a one-way design between groups of equal size.
    groups
        The number of those groups.
    per_group
        The number of observations in each.
    random
        A random factor, such as the subject in repeated measures. Repeat for several.
    repeated
        For a file with a row for each subject: a repeated factor and its levels, as in `"time: pre, post"`.
        Repeat for several. The formula then names the response as you like.
    cells
        The columns of those cells, separated by commas, with the last factor changing fastest. By default
        they are named by their levels, as in `pre`, or `pre_easy` for two factors.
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
        Restrict H1 to an order of levels or cells, such as "low < medium < high" or "drug > placebo = none".
        By default H0 has the other terms, and neither has that factor's interactions.
    """
    from jeffreys.cli.wide import read_wide
    from jeffreys.studies.anova.design import MOST_CODES

    with delivered("Bayesian ANOVA", settings) as analysis:
        scales = {
            "fixed_scale": fixed_scale,
            "random_scale": random_scale,
            "random_sd_scale": random_sd_scale,
            "covariate_scale": covariate_scale,
        }
        design = {
            "random": random,
            "repeated": repeated,
            "cells": cells,
            "covariate": covariate,
            "order": order,
            **scales,
        }
        require_one_form(
            {"file": file, "formula": formula, "f": f, "groups": groups, "per_group": per_group, **design},
            "file formula " + " ".join(f"[{name}]" for name in design),
            "f groups per_group [fixed_scale]",
        )
        if file is None or formula is None:
            if fixed_scale is not None and hypotheses.g_prior is None:
                hypotheses = replace(hypotheses, g_prior=f"ZellnerSiow({fixed_scale!r})")
            weigh_summary(analysis, jf.call("Anova.from_f", f, groups, per_group), hypotheses)
            return
        if (fixed_scale, covariate_scale) != (None, None) and (hypotheses.effect or hypotheses.post_hoc):
            raise ValueError(
                "--fixed-scale and --covariate-scale are for whole terms: with --effect or --post-hoc, use --scale"
            )
        if repeated or cells:
            data, random = read_wide(analysis, file, formula, repeated or [], cells, random, covariate)
        else:
            numbers = [*(response_column(formula) or ()), *(covariate or ())]
            data = analysis.read(file, formula=formula, numbers=numbers, labels=random, most_codes=MOST_CODES)
        build = partial(jf.call, "Anova", formula, data, random=random, covariates=covariate, **scales)
        weigh_terms(analysis, build, data, hypotheses, order)
