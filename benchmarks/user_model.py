"""ModelStudy in a fresh process against plain `pm.sample`. With --accuracy, its error beside ArviZ's.

With --large, the model of 5,000 rows and 100 parameters, which takes minutes.
"""

import logging
import subprocess
import sys
import time
import warnings

import numpy as np
import pymc as pm
import user_model_cases as cases
from timing import ENVIRONMENT, print_header, print_row

import jeffreys as jf

DISTANCES = (0, 3, 6, 10)


def logistic():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(5000, 100)) + rng.normal(0, 0.5, (5000, 1))
    y = rng.logistic(size=5000) < x @ np.r_[0.3, rng.normal(0, 0.1, 99)]
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", 0, 1, shape=100), observed=y)
    return model, "beta[0]"


def multilevel():
    rng = np.random.default_rng(1)
    x, group = rng.normal(size=5000), np.arange(5000) % 96
    y = 0.1 * x + rng.normal(0, 0.3, 96)[group] + rng.normal(size=5000)
    with pm.Model() as model:
        units = pm.Normal("units", pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), shape=96)
        pm.Normal("y", units[group] + pm.Normal("slope", 0, 1) * x, pm.HalfNormal("sigma", 2), observed=y)
    return model, "slope"


def analyse(model, effect):
    study = jf.ModelStudy(model, effect)
    hypotheses = [
        *(jf.PointNull(), jf.PeriNull(0.05), jf.PeriPointNull(0.05), jf.IntervalNull(-0.1, 0.1)),
        *(jf.Cauchy().outside(-0.1, 0.1), jf.Cauchy(), jf.Cauchy().greater(), jf.Normal(0, 0.5)),
        *(jf.StudentT(0.35, 0.102, df=3).greater(), jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4))),
    ]
    jf.compare(study, {str(each): each for each in hypotheses}, method="quadrature")
    jf.robustness(study, jf.Cauchy(), scale=np.linspace(0.03, 1.5, 50), method="quadrature")


def sample(model, effect):
    """In one process, so that the three runs share their imports and compiled code."""
    for seed in range(3):
        pm.sample(model=model, random_seed=seed, progressbar=False)


def fresh(task, case):
    """The time of a new process, imports and compilation included."""
    start = time.perf_counter()
    subprocess.run([sys.executable, __file__, task, case], check=True, capture_output=True, env=ENVIRONMENT)
    return time.perf_counter() - start


def speed(title, names):
    print_header(f"Ten hypotheses and a 50-point robustness curve, in a fresh process: {title}")
    for name in names:
        print_row(name, fresh("analyse", name), "three runs of pm.sample", fresh("sample", name), 1)


def savage_dickey(trace, effect, prior, null):
    """ArviZ's log BF10, from kernel densities of the posterior and prior draws."""
    import arviz as az

    draws = {"posterior": trace["posterior"]["effect"].values, "prior": prior.rvs((4, 1000), random_state=1)}
    tree = az.from_dict({group: {effect: values} for group, values in draws.items()})
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of a null beyond the draws.
            found = az.bayes_factor(tree, var_names=effect, ref_vals=null)
    except ValueError:
        return np.nan
    return float(np.log(found[effect].sel(bf_type="BF10")))


def accuracy():
    print("\n### Error of log BF, with the null 0 to 10 posterior SDs away\n")
    heads = ["Quadrature", "In its errors", "Bridge", *(f"ArviZ at {each} SD" for each in DISTANCES)]
    print(f"| Model | {' | '.join(heads)} |\n|---{'|--:' * len(heads)}|")
    for case in cases.CASES:
        model, effect, exact, prior = case()
        log_marginal, mean, sd = cases.posterior(exact, prior)
        study, nulls = jf.ModelStudy(model, effect), [mean + each * sd for each in DISTANCES]
        truth = np.array([log_marginal - exact(null) for null in nulls])
        found = jf.bayes_factor(study, null=jf.Point(nulls), method="quadrature")
        bridged = jf.bayes_factor(study, null=jf.Point(nulls[-1]), method="bridge", random_seed=1)
        theirs = [savage_dickey(bridged.evidence[0].trace, effect, prior, null) for null in nulls] - truth
        errors = np.abs(found.log_bf10 - truth)
        cells = [
            f"{errors.max():.4f}",
            f"{(errors / found.error).max():.1f}",
            f"{abs(bridged.log_bf10 - truth[-1]):.4f}",
        ]
        cells += ["none" if np.isnan(each) else f"{abs(each):.2f}" for each in theirs]
        print(f"| {case.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    match sys.argv[1:]:
        case ["analyse" | "sample" as task, name]:
            globals()[task](*(globals().get(name) or getattr(cases, name))()[:2])
        case ["--accuracy"]:
            accuracy()
        case ["--large"]:
            speed("5,000 rows and 100 parameters", ["logistic", "multilevel"])
        case _:
            speed("small models", ["survival", "hierarchy"])
