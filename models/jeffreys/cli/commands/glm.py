"""Generalised linear models."""

import re
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jeffreys.cli.assumptions import of_counts
from jeffreys.cli.files.labels import at_most_two_labels
from jeffreys.cli.options import DATA, HYPOTHESES, Settings
from jeffreys.cli.output import delivered
from jeffreys.cli.script import jf
from jeffreys.cli.terms import File, Formula, ModelHypotheses, response_column, weigh_terms

Family = Literal["binomial", "logistic", "poisson", "negative_binomial", "beta_binomial"]
_NAMES = {"poisson": "Poisson", "negative_binomial": "negative binomial", "beta_binomial": "beta-binomial"}


def glm(
    file: File,
    formula: Formula,
    *,
    family: Annotated[Family, Parameter(group=DATA)],
    trials: Annotated[str | None, Parameter(group=DATA)] = None,
    exposure: Annotated[str | None, Parameter(group=DATA)] = None,
    offset: Annotated[str | None, Parameter(group=DATA)] = None,
    allow_overdispersion: Annotated[bool, Parameter(group=DATA)] = False,
    random_sd_scale: Annotated[float | None, Parameter(group=HYPOTHESES)] = None,
    hypotheses: ModelHypotheses = ModelHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Regression of successes or counts, with any random terms, averaged over models.

    The default prior on g is Zellner-Siow with scale 0.354. For JASP's, give `--g-prior "CCH(0.5, 2, 0)"`.

    ```
    jeffreys glm data.csv "improved ~ age + arm" --family binomial
    jeffreys glm data.csv "visits ~ arm" --family poisson --exposure age --null 1
    jeffreys glm data.csv "improved ~ age + arm" --family binomial --effect "arm[drug] - arm[placebo]"
    jeffreys glm data.csv "visits ~ arm" --family negative_binomial
    ```

    Parameters
    ----------
    family
        A binomial response is 0 or 1, or two labels of which the later is the success. The negative binomial
        and the beta-binomial are for overdispersed counts.
    trials
        If a binomial response counts successes: the column of trials, or their number.
    exposure
        For Poisson counts: the column of the time, area or population behind each, without its log.
    offset
        A column, or an expression such as "log(years)", to add to the linear predictor as it stands.
    allow_overdispersion
        Fit counts that vary more than the family allows, though that overstates the evidence.
    random_sd_scale
        The scale of the prior on the SDs of random terms, which bars such as `(cue | subject)` add. By default 1
        for log odds and 0.5 for log rates.
    """
    from jeffreys.cli.formulas import code_columns

    title = f"Bayesian {_NAMES.get(family, 'logistic')} regression"
    with delivered(title, settings) as analysis:
        response = response_column(formula) or []
        extras: dict[str, Any] = {
            "trials": int(trials) if trials and trials.isdecimal() else trials,
            "exposure": exposure,
            "offset": offset,
            "allow_overdispersion": allow_overdispersion or None,
            "random_sd_scale": random_sd_scale,
        }
        is_count = family in _NAMES or trials is not None
        numbers = [*response] if is_count else []
        for text in extras.values():
            if isinstance(text, str):
                numbers += code_columns(text) if re.search("[(*/+]", text) else [text]
        data = analysis.read(file, formula=formula, numbers=[*dict.fromkeys(numbers)] or None)
        if response and data.value[response[0]].dtype == "category":
            at_most_two_labels(data.value[response[0]])
        build = partial(jf.call, "GLM", formula, data, family=family, **extras)
        weigh_terms(analysis, build, data, hypotheses)
        if not family.endswith("_binomial"):
            dispersed = "negative_binomial" if family == "poisson" else "beta_binomial"
            analysis.follow_ups.append(partial(of_counts, analysis, build, dispersed))
