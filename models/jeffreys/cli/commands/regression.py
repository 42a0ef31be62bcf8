"""Linear regression."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from jeffreys.cli.hypotheses import PRIORS_ON_G, read_hypothesis
from jeffreys.cli.options import DATA, Settings, Whole, require_one_form
from jeffreys.cli.output import delivered
from jeffreys.cli.script import jf
from jeffreys.cli.terms import ModelHypotheses, response_column, weigh_terms
from jeffreys.cli.verbs import weigh


def regression(
    file: Annotated[Path | None, Parameter(group=DATA)] = None,
    formula: Annotated[str | None, Parameter(group=DATA)] = None,
    *,
    r2: Annotated[float | None, Parameter(group=DATA)] = None,
    n: Annotated[Whole, Parameter(group=DATA)] = None,
    k: Annotated[Whole, Parameter(group=DATA)] = None,
    hypotheses: ModelHypotheses = ModelHypotheses(),
    settings: Settings = Settings(),
) -> None:
    """Linear regression, averaged over models.

    The defaults are the JZS prior of scale √2/4, and a beta-binomial(1, 1) prior over models.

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
    with delivered("Bayesian linear regression", settings) as analysis:
        require_one_form(
            {"file": file, "formula": formula, "r2": r2, "n": n, "k": k}, "file formula", "r2 n k"
        )
        if file and formula is not None:
            data = analysis.read(file, formula=formula, numbers=response_column(formula))
            weigh_terms(analysis, lambda: jf.call("Regression", formula, data), data, hypotheses)
            return
        if hypotheses.model_prior or hypotheses.always:
            raise ValueError("--model-prior and --always need a file: R² alone gives one model to test")
        study = analysis.let("study", jf.call("Regression.from_r2", r2, n, k))
        is_default = hypotheses.null in (None, "1", "PointNull")
        null = None if is_default else read_hypothesis(str(hypotheses.null), "--null", PRIORS_ON_G)
        text = hypotheses.alternative
        alternative = (
            hypotheses.prior() if text is None else read_hypothesis(text, "--alternative", PRIORS_ON_G)
        )
        weigh(analysis, [study, alternative, null], sweeps=["robustness"])
