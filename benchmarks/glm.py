"""Averaging logistic models against plain `pm.sample` calls, and single tests against R."""

import logging
import time

import numpy as np
import pandas as pd
import pymc as pm
from timing import print_header, print_row, r_seconds, seconds

import jeffreys as jf


def plain_sample(data):
    """The full Pima model as a user would write it."""
    x = data.drop(columns="type").to_numpy(float)
    basis = np.linalg.qr(x - x.mean(0))[0]
    with pm.Model():
        g = pm.InverseGamma("g", 0.5, len(x) / 16)
        slopes = pm.Normal("slopes", 0, 2 * pm.math.sqrt(g), shape=x.shape[1])
        pm.Bernoulli("y", logit_p=pm.Flat("intercept") + basis @ slopes, observed=data["type"] == "Yes")
        pm.sample(random_seed=1, progressbar=False)


def simulated(rows, predictors):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, predictors)) + rng.normal(0, 0.5, (rows, 1))
    y = rng.logistic(size=rows) < x[:, :5] @ [0.8, -0.5, 0.3, 0.15, 0.08] - 0.5
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def timed_average(formula, data):
    start = time.perf_counter()
    result = jf.average(jf.GLM(formula, data, family="binomial"))
    result.summary()
    return time.perf_counter() - start, result


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    pima = jf.datasets.pima()
    one_sample = seconds(lambda: plain_sample(pima), repeat=1)

    print_header("Generalised linear models and contingency tables")
    duration, small = timed_average("type ~ .", pima)
    print_row("All 128 Pima models", duration, "10 pm.sample calls", 10 * one_sample, 1)
    duration, large = timed_average("y ~ .", simulated(5000, 15))
    print_row("15 predictors, 5,000 rows", duration, "100 pm.sample calls", 100 * one_sample, 1)
    ours = seconds(lambda: jf.bayes_factor(jf.Contingency([[12, 7], [5, 14]], fixed="total")))
    theirs = r_seconds("library(BayesFactor)", "contingencyTableBF(matrix(c(12, 5, 7, 14), 2), 'jointMulti')")
    print_row("2 × 2 table", ours, "BayesFactor", theirs)

    print("\n| Case | Largest error | Target |\n|---|--:|--:|")
    print(f"| Log Bayes factor of a Pima model | {small.models(128).error.max():.4f} | 0.01 |")
    print(
        f"| Inclusion probability among 15 predictors | {large.inclusion().p_incl_error.max():.4f} | 0.01 |"
    )


if __name__ == "__main__":
    main()
