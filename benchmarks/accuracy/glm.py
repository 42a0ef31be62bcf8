"""Averages of logistic and Poisson models, against fitting every model, and searches against listing them."""

from functools import partial

import numpy as np
from benchmarks.targets.data import glm
from scipy.special import softmax

import jeffreys as jf

simulated = partial(glm, seed=1)


def against_fits(case, data, prior=None, family="binomial"):
    study = jf.GLM(f"{data.columns[-1]} ~ .", data, family=family)
    result = jf.average(study, prior)
    models, table = result.models(None), result.inclusion().drop("Intercept")
    exact = np.array([jf.evidence(study, jf.Terms(terms, prior)).log_marginal for terms in models.terms])
    exact -= study.baseline
    inclusion = softmax(exact + np.log(models.prior)) @ [
        [t in each for t in study.terms] for each in models.terms
    ]
    gaps = np.abs(models.log_bf - exact)
    print(
        f"| {case} | {np.abs(table.p_incl - inclusion).max():.4f} | {gaps[models.probability > 0.01].max():.4f} | "
        f"{np.mean(gaps <= models.error + 0.003):.0%} |",
        flush=True,
    )


def main():
    print("| Case | Inclusion probability | log BF of a model above 1% | Models within their error |")
    print("|---|--:|--:|--:|\n| Target | 0.002 | 0.01 | |")
    against_fits("Pima", jf.datasets.pima())
    against_fits("Pima, CCH", jf.datasets.pima(), jf.CCH())
    against_fits("8 predictors, 100 rows", simulated(100, 8))
    against_fits("No effects, hyper-g", simulated(200, 8, size=0), jf.HyperG())
    against_fits("Strong effects", simulated(300, 8, size=3))
    against_fits("Rare events", simulated(600, 8, intercept=-3.3))
    against_fits("Binary predictors", simulated(200, 8, shape="binary"))
    against_fits("Skewed predictors, 1,000 rows", simulated(1000, 8, shape="skewed"))
    against_fits("Poisson", simulated(150, 8, size=0.5, family="poisson"), family="poisson")

    study = jf.GLM("y ~ .", simulated(400, 15), family="binomial")
    exact, found = (
        jf.average(study, strategy=each, random_seed=1).inclusion() for each in ("auto", "search")
    )
    gap, error = np.abs(found.p_incl - exact.p_incl).max(), found.p_incl_error.max()
    print(
        f"\nA search of 15 predictors is within {gap:.4f} of listing them, with stated errors up to {error:.4f}."
    )


if __name__ == "__main__":
    main()
