"""Error and CPU time beside nautilus, dynesty and pm.sample_smc at their defaults, in one process.

Takes about half an hour; name some targets to run only those. Set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import argparse
import logging
import time
import warnings

import dynesty
import nautilus
import numpy as np
import pymc as pm
from mode_held_out import log_gamma, period_and_phase, sixteen_widths
from mode_targets import egg_box, log_mean, shells, spectral_line, unordered_mixture

import bridgestats

MOST_SECONDS = 400
TARGETS = spectral_line, unordered_mixture, egg_box, shells, period_and_phase, log_gamma, sixteen_widths


def from_prior(target, seed):
    return bridgestats.from_prior(
        target.log_likelihood, lambda u: u, target.size, random_seed=seed
    ).log_marginal


def from_model(target, seed):
    return bridgestats.marginal_likelihood(target.model(), random_seed=seed).log_marginal


def by_nautilus(target, seed):
    sampler = nautilus.Sampler(lambda u: u, target.log_likelihood, target.size, vectorized=True, seed=seed)
    # It can run for many minutes. The table shows where it was stopped, by a time just over the limit.
    deadline = time.process_time() + MOST_SECONDS
    while not sampler.run(timeout=5) and time.process_time() < deadline:
        pass
    return sampler.log_z


def by_dynesty(target, seed):
    sampler = dynesty.NestedSampler(
        lambda u: target.log_likelihood(u[None])[0],
        lambda u: u,
        target.size,
        rstate=np.random.default_rng(seed),
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1]


def by_smc(target, seed):
    """The mean of the chains' estimates, each of which is stored after a run of NaNs."""
    trace = pm.sample_smc(model=target.model(), cores=1, random_seed=seed, progressbar=False)
    chains = trace["sample_stats"]["log_marginal_likelihood"].to_numpy()
    values = np.hstack([np.hstack(np.ravel(chain)) for chain in chains]).astype(float)
    return log_mean(values[np.isfinite(values)])


OURS = {"`from_prior`": from_prior, "`marginal_likelihood`": from_model}
PEERS = {"nautilus": by_nautilus, "dynesty": by_dynesty, "`pm.sample_smc`": by_smc}


def measure(method, target, runs):
    """The RMSE, and the mean CPU time. NaN if the method needs a PyMC model and the target has none."""
    if method in (from_model, by_smc) and target.build is None:
        return np.nan, np.nan
    started = time.process_time()
    gaps = [method(target, seed) - target.truth for seed in range(runs)]
    return np.sqrt(np.mean(np.square(gaps))), (time.process_time() - started) / runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="of each peer; ours get three times as many")
    parser.add_argument("targets", nargs="*")
    options = parser.parse_args()
    runs = options.runs
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    methods = OURS | PEERS
    print(f"| Target | {' | '.join(methods)} |\n|---{'|--:' * len(methods)}|")
    results = []
    for build in (each for each in TARGETS if each.__name__ in options.targets or not options.targets):
        target = build()
        results.append(
            [measure(method, target, runs * (3 if name in OURS else 1)) for name, method in methods.items()]
        )
        cells = " | ".join(
            f"{error:.2g} in {seconds:.1f} s" if seconds > 0 else "" for error, seconds in results[-1]
        )
        print(f"| {build.__name__} | {cells} |", flush=True)
    errors, times = np.transpose(results)
    print()
    for name, error, seconds in zip(OURS, errors, times, strict=False):
        gain = np.exp(np.nanmean(np.log(np.nanmin(errors[len(OURS) :], axis=0) / error)))
        print(
            f"{name} has {gain:.0f} times less error than the best peer on each target, as a geometric mean, in at "
            f"most {np.nanmax(seconds / times[len(OURS)]):.3f} of nautilus's time."
        )


if __name__ == "__main__":
    main()
