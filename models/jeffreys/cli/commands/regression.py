"""Linear regression."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from jeffreys.cli.options import DATA, Settings, Whole, require_one_form
from jeffreys.cli.output import delivered
from jeffreys.cli.script import jf
from jeffreys.cli.terms import ModelHypotheses, response_column, weigh_summary, weigh_terms


def regression(
    file: Annotated[Path | None, Parameter(group=DATA)] = None,
    formula: Annotated[str | None, Parameter(group=DATA)] = None,
    *,
    weights: Annotated[str | None, Parameter(group=DATA)] = None,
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
    jeffreys regression data.csv "score ~ age + arm" --effect age --null "IntervalNull(-0.1, 0.1)"
    jeffreys regression --r2 0.2 --n 80 --k 3
    ```

    Parameters
    ----------
    file
        A CSV, TSV, Excel or SPSS file.
    formula
        In quotes, such as `"y ~ a * b + log(x) + C(site)"`, or `"y ~ ."` for all other columns.
    weights
        For weighted least squares, the column that each row's precision is proportional to.
    r2
        The unadjusted R², to test a model known only by its summary.
    n
        The number of observations.
    k
        The number of predictors.
    """
    with delivered("Bayesian linear regression", settings) as analysis:
        require_one_form(
            {"file": file, "formula": formula, "weights": weights, "r2": r2, "n": n, "k": k},
            "file formula [weights]",
            "r2 n k",
        )
        if file and formula is not None:
            numbers = [*(response_column(formula) or ()), *([weights] if weights else ())]
            data = analysis.read(file, formula=formula, numbers=numbers or None)
            weigh_terms(
                analysis, lambda: jf.call("Regression", formula, data, weights=weights), data, hypotheses
            )
            return
        weigh_summary(analysis, jf.call("Regression.from_r2", r2, n, k), hypotheses)
