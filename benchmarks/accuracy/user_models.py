"""The error of a ModelStudy's Bayes factor, beside that of ArviZ's Savage-Dickey ratio."""

import logging
import warnings

import numpy as np
from benchmarks.targets import user_models as cases

import jeffreys as jf

DISTANCES = (0, 3, 6, 10)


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
    accuracy()
