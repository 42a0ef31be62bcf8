"""Averaging logistic models beside BAS's `bas.glm`, and a table beside BayesFactor."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from glm_accuracy import simulated
from timing import print_header, print_row, process_seconds, r_seconds, readable, rscript, seconds

import jeffreys as jf

# JASP's prior, every model, and the same summary as ours: inclusion, means, SDs and intervals.
BAS = (
    "fit <- bas.glm(y ~ ., data = d, family = binomial(), betaprior = CCH(0.5, 2, 0), method = 'deterministic');"
    "summary(fit); confint(coef(fit))"
)


def average(data, prior=None, **options):
    return jf.average(jf.GLM("y ~ .", data, family="binomial"), prior, random_seed=1, **options).summary()


def main():
    pima = jf.datasets.pima().rename(columns={"type": "y"})
    print_header("Generalised linear models and contingency tables")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        setup = f"suppressMessages(library(BAS)); d <- read.csv('{path}')"
        pima.assign(y=pima["y"].eq("Yes").astype(int)).to_csv(path, index=False)
        print_row("Pima, 7 predictors", seconds(lambda: average(pima)), "BAS", r_seconds(setup, BAS, 5))
        for predictors, rows in ((10, 200), (10, 1000), (14, 200), (12, 500)):
            data = simulated(rows, predictors).astype({"y": int})
            data.to_csv(path, index=False)
            ours, theirs = seconds(lambda data=data: average(data), 2), r_seconds(setup, BAS, 1)
            print_row(f"{predictors} predictors, {rows:,} rows", ours, "BAS", theirs)
        print_row("The last under CCH", seconds(lambda: average(data, jf.CCH()), 2), "BAS", theirs)
        command = [sys.executable, "-m", "jeffreys", "glm", str(path), "y ~ .", "--family", "binomial"]
        ours, theirs = (process_seconds(each, 1) for each in (command, rscript(f"{setup}; {BAS}")))
        print_row("The last as a command", ours, "Rscript, BAS", theirs)
    ours = seconds(lambda: jf.bayes_factor(jf.Contingency([[12, 7], [5, 14]], fixed="total")))
    theirs = r_seconds("library(BayesFactor)", "contingencyTableBF(matrix(c(12, 5, 7, 14), 2), 'jointMulti')")
    print_row("2 × 2 table", ours, "BayesFactor", theirs)

    start = time.perf_counter()
    error = np.max(average(simulated(1000, 100), max_sweeps=600).p_incl_error)
    duration = readable(time.perf_counter() - start)
    print(
        f"\n600 sweeps over 100 predictors and 1,000 rows take {duration}; p_incl has errors up to {error:.3f}."
    )


if __name__ == "__main__":
    main()
