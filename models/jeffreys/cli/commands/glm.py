"""Generalised linear models."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.assumptions import of_counts
from jeffreys.cli.files.labels import at_most_two_labels
from jeffreys.cli.options import HYPOTHESIS
from jeffreys.cli.script import jf
from jeffreys.cli.terms import TermCommand

Family = Literal["binomial", "logistic", "poisson", "negative_binomial", "beta_binomial"]
_NAMES = {"poisson": "Poisson", "negative_binomial": "negative binomial", "beta_binomial": "beta-binomial"}


@dataclass(frozen=True, kw_only=True)
class GLM(TermCommand):
    """Regression of successes or counts, with any random terms, averaged over models.

    The default prior on g is Zellner-Siow with scale 0.354. For JASP's, give `--g-prior "CCH(0.5, 2, 0)"`.

    ```
    jeffreys glm data.csv "improved ~ age + arm" --family binomial
    jeffreys glm data.csv "visits ~ arm" --family poisson --exposure age --null 1
    jeffreys glm data.csv "improved ~ age + arm" --family binomial --effect "arm[drug] - arm[placebo]"
    jeffreys glm data.csv "visits ~ arm" --family negative_binomial
    ```
    """

    family: Family
    """A binomial response is 0 or 1, or two labels of which the later is the success. The negative binomial
    and the beta-binomial are for overdispersed counts."""
    trials: str | None = None
    "If a binomial response counts successes: the column of trials, or their number."
    exposure: str | None = None
    "For Poisson counts: the column of the time, area or population behind each, without its log."
    offset: str | None = None
    'A column, or an expression such as "log(years)", to add to the linear predictor as it stands.'
    allow_overdispersion: bool = False
    "Fit counts that vary more than the family allows, though that overstates the evidence."
    random_sd_scale: Annotated[float | None, HYPOTHESIS] = None
    """The scale of the prior on the SDs of random terms, which bars such as `(cue | subject)` add. By default 1
    for log odds and 0.5 for log rates."""

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"Bayesian {_NAMES.get(self.family, 'logistic')} regression"

    def run(self, analysis: Analysis) -> None:
        from jeffreys.cli.formulas import code_columns

        self.require_one_form("file formula")
        response = self.response()
        extras: dict[str, Any] = {
            "trials": int(self.trials) if self.trials and self.trials.isdecimal() else self.trials,
            "exposure": self.exposure,
            "offset": self.offset,
            "allow_overdispersion": self.allow_overdispersion or None,
            "random_sd_scale": self.random_sd_scale,
        }
        is_count = self.family in _NAMES or self.trials is not None
        numbers = [response] if is_count else []
        for text in extras.values():
            if isinstance(text, str):
                numbers += code_columns(text) if re.search("[(*/+]", text) else [text]
        data = analysis.read(self.file, formula=self.formula, numbers=[*dict.fromkeys(numbers)])
        if response and data.value[response].dtype == "category":
            at_most_two_labels(data.value[response])
        build = partial(jf.call, "GLM", self.formula, data, family=self.family, **extras)
        self.weigh(analysis, build, data)
        if not self.family.endswith("_binomial"):
            dispersed = "negative_binomial" if self.family == "poisson" else "beta_binomial"
            analysis.follow_ups.append(partial(of_counts, analysis, build, dispersed))
