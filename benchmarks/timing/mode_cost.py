"""What the search for modes adds to the CPU time of models that have only one."""

import resource
import time

import numpy as np
import pymc as pm
from scipy.special import expit

import bridgestats


def regression(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    y = x @ rng.normal(size=columns) + rng.normal(size=rows)
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Normal("b", 0, 2, shape=columns), pm.HalfNormal("sigma", 2), observed=y)
    return model


def hierarchy(groups):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        log_odds = pm.Normal("mu") + pm.HalfNormal("tau") * pm.Normal("z", shape=groups)
        pm.Binomial("y", 10, logit_p=log_odds, observed=rng.binomial(10, expit(rng.normal(size=groups))))
    return model


def seconds(model, trace, search):
    times = []
    for _ in range(2):
        started = time.process_time()
        bridgestats.marginal_likelihood(model, trace, random_seed=1, search=search)
        times.append(time.process_time() - started)
    return min(times)


if __name__ == "__main__":
    print(
        "| Model | No trace (s) | The search adds | With a trace (s) | The search adds |\n|---|--:|--:|--:|--:|"
    )
    for name, model in {
        "Regression, 30 rows and 1 slope": regression(30, 1),
        "Regression, 100 rows and 8 slopes": regression(100, 8),
        "Regression, 100 rows and 30 slopes": regression(100, 30),
        "Regression, 3,000 rows and 8 slopes": regression(3000, 8),
        "Binomial hierarchy, 10 groups": hierarchy(10),
        "Binomial hierarchy, 100 groups": hierarchy(100),
    }.items():
        cells = []
        for trace in (None, bridgestats.marginal_likelihood(model, random_seed=0).trace):
            plain, searched = (seconds(model, trace, search) for search in (False, True))
            cells.append(f"{plain:.2f} | {searched / plain - 1:.0%}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nPeak memory was {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB.")
