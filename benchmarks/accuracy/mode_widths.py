"""How narrow a mode the search finds. Takes a few minutes.

Under a uniform prior on the unit cube, half of the mass is in a normal mode of SD 0.1 that the sampler starts in. The
other half is in a narrow one at a random place. Its SD shrinks until one of the runs misses it.
"""

from itertools import takewhile

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from benchmarks.targets.mode_tuning import normal
from scipy.special import ndtr

import bridgestats

WIDTHS = (0.08, 0.05, 0.03, 0.02, 0.01, 0.003, 0.001, 3e-4, 1e-4, 3e-5, 1e-5)
RUNS = 4


def from_model(at, width, seed):
    with pm.Model() as model:
        x = pm.Uniform("x", shape=len(at))
        pm.Potential("y", pt.logaddexp(normal(x - 0.5, 0.1).sum(), normal(x - at, width).sum()))
    return bridgestats.marginal_likelihood(model, allow_improper=["y"], random_seed=seed)


def from_prior(at, width, seed):
    def log_likelihood(x):
        return np.logaddexp(normal(x - 0.5, 0.1).sum(axis=1), normal(x - at, width).sum(axis=1))

    return bridgestats.from_prior(log_likelihood, lambda u: u, len(at), random_seed=seed)


def is_found(method, size, width, seed):
    at = np.random.default_rng(seed).uniform(0.1, 0.9, size)
    truth = np.log1p(np.prod(ndtr((1 - at) / width) - ndtr(-at / width)))
    fit = method(at, width, seed)
    return fit.reliable and abs(fit.log_marginal - truth) < max(0.02, 4 * fit.error)


def narrowest(method, size):
    def is_always_found(width):
        return all(is_found(method, size, width, seed) for seed in range(RUNS))

    # The widest are not tried where they would take long to show nothing.
    return min(takewhile(is_always_found, WIDTHS[4 * (size == 2) :]), default=np.nan)


if __name__ == "__main__":
    print("| Parameters | `marginal_likelihood` | `from_prior` |\n|--:|--:|--:|")
    for size in (2, 5, 10):
        print(f"| {size} | {narrowest(from_model, size):g} | {narrowest(from_prior, size):g} |", flush=True)
