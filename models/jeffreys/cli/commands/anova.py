"""Analysis of variance."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.options import HYPOTHESIS, Whole
from jeffreys.cli.script import Code, jf
from jeffreys.cli.terms import TermCommand, weigh_summary

_SCALES = "fixed_scale", "random_scale", "random_sd_scale", "covariate_scale"


@dataclass(frozen=True, kw_only=True)
class Anova(TermCommand):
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
    """

    title = "Bayesian ANOVA"

    f: float | None = None
    "A reported F, to test a one-way design between groups of equal size."
    groups: Whole = None
    "The number of those groups."
    per_group: Whole = None
    "The number of observations in each."
    random: list[str] | None = None
    "A random factor, such as the subject in repeated measures. Repeat for several."
    repeated: list[str] | None = None
    """For a file with a row for each subject: a repeated factor and its levels, as in `"time: pre, post"`.
    Repeat for several. The formula then names the response as you like."""
    cells: str | None = None
    """The columns of those cells, separated by commas, with the last factor changing fastest. By default
    they are named by their levels, as in `pre`, or `pre_easy` for two factors."""
    covariate: list[str] | None = None
    "A column of numbers that gets a slope. Repeat for several."
    fixed_scale: Annotated[float | None, HYPOTHESIS] = None
    "The r scale of fixed effects. By default 0.5."
    random_scale: Annotated[float | None, HYPOTHESIS] = None
    "The r scale of random effects. By default 1, where each subject has one row in a cell."
    random_sd_scale: Annotated[float | None, HYPOTHESIS] = None
    "In its place, the scale of a half-Cauchy prior on their SDs. By default 0.25, with several trials a cell."
    covariate_scale: Annotated[float | None, HYPOTHESIS] = None
    "The r scale of covariates. By default 0.354."
    order: Annotated[str | None, HYPOTHESIS] = None
    """Restrict H1 to an order of levels or cells, such as "low < medium < high" or "drug > placebo = none".
    By default H0 has the other terms, and neither has that factor's interactions."""

    def run(self, analysis: Analysis) -> None:
        from jeffreys.studies.anova.design import MOST_CODES

        hypotheses, scales = self.hypotheses, {name: getattr(self, name) for name in _SCALES}
        optional = " ".join(
            f"[{name}]" for name in ("random", "repeated", "cells", "covariate", "order", *scales)
        )
        self.require_one_form(f"file formula {optional}", "f groups per_group [fixed_scale]")
        if self.file is None:
            if self.fixed_scale is not None and hypotheses.g_prior is None:
                hypotheses = replace(hypotheses, g_prior=f"ZellnerSiow({self.fixed_scale!r})")
            weigh_summary(analysis, jf.call("Anova.from_f", self.f, self.groups, self.per_group), hypotheses)
            return
        if (self.fixed_scale, self.covariate_scale) != (None, None) and (
            hypotheses.effect or hypotheses.post_hoc
        ):
            raise ValueError(
                "--fixed-scale and --covariate-scale are for whole terms: with --effect or --post-hoc, use --scale"
            )
        if self.repeated or self.cells:
            data, random = self._read_wide(analysis, MOST_CODES)
        else:
            numbers, random = [self.response(), *(self.covariate or ())], self.random
            data = analysis.read(
                self.file, formula=self.formula, numbers=numbers, labels=random or (), most_codes=MOST_CODES
            )
        build = partial(
            jf.call, "Anova", self.formula, data, random=random, covariates=self.covariate, **scales
        )
        self.weigh(analysis, build, data, self.order)

    def _read_wide(self, analysis: Analysis, most_codes: int) -> tuple[Code, list[str] | None]:
        """The long form of a file with a row for each subject, and its random factors, the subject first."""
        from jeffreys.cli.formulas import named_columns
        from jeffreys.data.wide import cell_names

        repeated, cells, random = self.repeated or [], self.cells, self.random or []
        within = {
            name.strip(): _parts(levels) for name, _, levels in (each.partition(":") for each in repeated)
        }
        if not repeated or len(within) < len(repeated) or any(len(levels) < 2 for levels in within.values()):
            raise ValueError(
                'give each repeated factor once, with its levels, as in --repeated "time: pre, post"'
            )
        response, *named = named_columns(str(self.formula))
        if unused := [name for name in within if name not in named]:
            raise ValueError(f"the repeated factor {unused[0]!r} is not in the formula: add it")
        columns, subject = cell_names(within) if cells is None else _parts(cells), (random or ["subject"])[0]
        between = " + ".join(f"`{name}`" for name in named if name not in [*within, subject]) or "1"
        wide = analysis.read(
            self.file,
            "wide",
            formula=f"`{columns[0]}` ~ {between}",
            numbers=[*columns, *(self.covariate or ())],
            labels=random,
            most_codes=most_codes,
        )
        long = jf.call("to_long", wide, within, response, cells=columns, subject=subject)
        pairs = ", ".join(
            f"{column} is {cell}" for column, cell in zip(columns, cell_names(within), strict=True)
        )
        long.value.attrs["notes"].append(
            f"The file has {len(wide.value)} subjects, who each give a row for each of {len(columns)} cells"
            + (f": {pairs}." if cells else ".")
        )
        return analysis.let("data", long), random or [subject]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
