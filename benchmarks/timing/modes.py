"""The search for modes beside dynesty and `pm.sample_smc` at their defaults: CPU time and error."""

import logging
import time
import warnings

import dynesty
import numpy as np
import pymc as pm
from benchmarks.tables import beside, header, readable, row
from benchmarks.targets.mode_tuning import egg_box, log_mean, shells, unordered_mixture

import bridgestats


def from_prior(target, seed):
    return bridgestats.from_prior(
        target.log_likelihood, lambda u: u, target.size, random_seed=seed
    ).log_marginal


def from_model(target, seed):
    return bridgestats.marginal_likelihood(target.model(), random_seed=seed).log_marginal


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


def measure(method, target, runs):
    """The RMSE, and the median CPU time."""
    gaps, times = [], []
    for seed in range(runs):
        started = time.process_time()
        gaps.append(method(target, seed) - target.truth)
        times.append(time.process_time() - started)
    return np.sqrt(np.mean(np.square(gaps))), np.median(times)


def silence():
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.ERROR)


# nautilus needs over two minutes a target, and so is left to accuracy/mode_peers.py.
CASES = [
    (shells, from_prior, "dynesty", by_dynesty),
    (egg_box, from_prior, "dynesty", by_dynesty),
    (unordered_mixture, from_model, "`pm.sample_smc`", by_smc),
    (unordered_mixture, from_prior, "dynesty", by_dynesty),
]

if __name__ == "__main__":
    silence()
    print(header("Case", "Peer", "Repeat", "Peer's repeat", "RMSE", "Peer's error", text=2))
    for build, method, name, peer in CASES:
        target = build()
        (error, ours), (their_error, theirs) = measure(method, target, 3), measure(peer, target, 1)
        case = f"`{'from_prior' if method is from_prior else 'marginal_likelihood'}`, {build.__name__}"
        print(row(case, name, beside(ours, theirs), readable(theirs), f"{error:.2g}", f"{their_error:.2g}"))
