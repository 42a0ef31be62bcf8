"""How often the bridge is right, withheld or silently wrong on hard targets. Takes about ten minutes.

Runs take turns between the ways in: the model alone, the model with a four-chain trace from nutpie, and `from_prior`.
"""

import argparse
import time
from functools import cache
from itertools import cycle

import numpy as np
import nutpie
from benchmarks.targets.mode_held_out import HELD_OUT, threshold
from benchmarks.targets.mode_tuning import TUNING

import bridgestats


def routes(target, build):
    """Functions of a seed."""
    found = []
    if target.log_likelihood:
        found.append(
            lambda seed: bridgestats.from_prior(
                target.log_likelihood, lambda u: u, target.size, random_seed=seed
            )
        )
    if target.build:
        model = target.model()
        compiled = cache(lambda: nutpie.compile_pymc_model(model))

        def with_trace(seed):
            trace = nutpie.sample(compiled(), draws=500, chains=4, cores=1, seed=seed, progress_bar=False)
            return bridgestats.marginal_likelihood(model, trace, random_seed=seed)

        found.append(lambda seed: bridgestats.marginal_likelihood(model, random_seed=seed))
        if not model.discrete_value_vars and build is not threshold:  # NUTS can sample neither.
            found.append(with_trace)
    return found


def summary(rows):
    gaps, errors, reliable, times = np.array(rows).T
    gaps, errors = np.abs(gaps[reliable == 1]), errors[reliable == 1]
    wrong = np.sum(gaps > np.maximum(0.02, 4 * errors))
    figures = (
        f"{np.sqrt(np.mean(gaps**2)):.2g} | {np.mean(gaps <= 1.96 * errors):.1%} | {np.median(times):.1f}"
    )
    return f"{len(rows)} | {len(gaps)} | {wrong} | {figures}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=16, help="for each target")
    parser.add_argument("--only", nargs="+", help="names of targets")
    options = parser.parse_args()
    print("| Target | Use | Parameters | Runs | Given a number | Silently wrong | RMSE | Covered | CPU s |")
    print("|---|---" + "|--:" * 7 + "|")
    everything = []
    for build in TUNING + HELD_OUT:
        if options.only and build.__name__ not in options.only:
            continue
        target, rows = build(), []
        for seed, route in zip(range(options.runs), cycle(routes(target, build))):
            started = time.process_time()
            fit = route(1000 + seed)
            rows.append(
                [fit.log_marginal - target.truth, fit.error, fit.reliable, time.process_time() - started]
            )
        use = "tuning" if build in TUNING else "held out"
        print(f"| {build.__name__} | {use} | {target.size} | {summary(rows)} |", flush=True)
        everything += rows
    print(f"| All | | | {summary(everything)} |")


if __name__ == "__main__":
    main()
