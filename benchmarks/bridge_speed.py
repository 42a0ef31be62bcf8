"""Wall time of sampling and bridging, as a ratio to a plain pm.sample; and peak memory on large models.

Every case runs in a fresh process. Set OPENBLAS_NUM_THREADS=1, and run it on a quiet machine.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np

PRIORS = ("point", "cauchy", "normal")


def t_test(prior, gap):
    """Two groups of 20 from sufficient statistics, with every number a pm.Data."""
    import pymc as pm

    import bridgestats

    with pm.Model() as model:
        n, scale = pm.Data("n", 40.0), pm.Data("scale", 0.707)
        mu, log_sigma = pm.Flat("mu"), pm.Flat("log_sigma")
        effect = 0 if prior == "point" else getattr(pm, prior.title())("effect", 0, scale)
        sigma = pm.math.exp(log_sigma)
        misfit = 1 + mu**2 + (pm.Data("gap", gap) - effect * sigma) ** 2 / 4
        pm.Potential("likelihood", -n * log_sigma - n * misfit / (2 * sigma**2))
    bridgestats.declare(model, observations=f"gap {gap}", improper=["mu", "log_sigma"])
    return model


def plain(gap=0.5):
    import pymc as pm

    pm.sample(model=t_test("cauchy", gap), random_seed=0, quiet=True)


def bridged(gap=0.5, prior="cauchy"):
    import bridgestats

    assert bridgestats.marginal_likelihood(t_test(prior, gap), random_seed=0).reliable


def nine_fits():
    for prior in PRIORS:
        for gap in (0.2, 0.5, 0.8):
            bridged(gap, prior)


def timed(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def refits():
    for fit in (bridged, plain):
        print(np.median([timed(fit, gap) for gap in (0.1, 0.3, 0.6, 0.9)][1:]))


def large(observations, parameters):
    """Normal means with unit variances, whose marginal likelihood is known."""
    import pymc as pm

    import bridgestats

    y = np.random.default_rng(0).normal(size=(observations // parameters, parameters))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", shape=parameters), observed=y)
    estimate = bridgestats.marginal_likelihood(model, random_seed=0)
    n = len(y)
    squares = (y**2).sum() - (y.sum(axis=0) ** 2).sum() / (n + 1)
    truth = -(squares + y.size * np.log(2 * np.pi) + parameters * np.log1p(n)) / 2
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{peak:.2f} | {estimate.log_marginal - truth:.2g} | {estimate.error:.2g} | {estimate.reliable}")


def in_fresh_process(*arguments, cache):
    caches = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | caches, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def main():
    print("| Case | Ours (s) | pm.sample (s) | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "warm"):
            ours, theirs = (
                timed(in_fresh_process, case, cache=f"{cache}/{case}") for case in ("nine_fits", "plain")
            )
            print(
                f"| Nine fits of three graphs, {state} cache | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} | 1.5 |"
            )
        ours, theirs = map(float, in_fresh_process("refits", cache=f"{cache}/plain").split())
        print(f"| A refit with new data | {ours:.2f} | {theirs:.2f} | {ours / theirs:.3f} | 0.1 |")
        print(
            "\n| Observations | Parameters | Peak memory (GiB) | Gap from truth | Error | Reliable |\n"
            + "|---" * 6
            + "|"
        )
        for sizes in ((100_000, 2), (1000, 1000)):
            print(
                f"| {sizes[0]:,} | {sizes[1]:,} | {in_fresh_process('large', *sizes, cache=cache).strip()} |"
            )


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:])) if sys.argv[1:] else main()
