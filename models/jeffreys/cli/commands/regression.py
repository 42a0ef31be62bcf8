"""Linear regression."""

from dataclasses import dataclass
from functools import partial

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.options import Whole
from jeffreys.cli.script import jf
from jeffreys.cli.terms import TermCommand, weigh_summary


@dataclass(frozen=True, kw_only=True)
class Regression(TermCommand):
    """Linear regression, averaged over models.

    The defaults are the JZS prior of scale √2/4, and a beta-binomial(1, 1) prior over models.

    ```
    jeffreys regression data.csv "score ~ . - id"
    jeffreys regression data.csv "score ~ age + arm" --always age --g-prior "HyperG(3)"
    jeffreys regression data.csv "score ~ age + arm" --null age
    jeffreys regression data.csv "score ~ age + arm" --effect age --null "IntervalNull(-0.1, 0.1)"
    jeffreys regression --r2 0.2 --n 80 --k 3
    ```
    """

    title = "Bayesian linear regression"

    weights: str | None = None
    "For weighted least squares, the column that each row's precision is proportional to."
    r2: float | None = None
    "The unadjusted R², to test a model known only by its summary."
    n: Whole = None
    "The number of observations."
    k: Whole = None
    "The number of predictors."

    def run(self, analysis: Analysis) -> None:
        self.require_one_form("file formula [weights]", "r2 n k")
        if self.file is None:
            weigh_summary(analysis, jf.call("Regression.from_r2", self.r2, self.n, self.k), self.hypotheses)
            return
        data = analysis.read(self.file, formula=self.formula, numbers=[self.response(), self.weights])
        build = partial(jf.call, "Regression", self.formula, data, weights=self.weights)
        self.weigh(analysis, build, data)
