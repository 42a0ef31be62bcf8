"""Error and CPU time beside nautilus, dynesty and pm.sample_smc at their defaults, in one process.

Takes about half an hour; name some targets to run only those.
"""

import argparse
import time

import nautilus
import numpy as np
from benchmarks.tables import header, row
from benchmarks.targets.mode_held_out import log_gamma, period_and_phase, sixteen_widths
from benchmarks.targets.mode_tuning import egg_box, shells, spectral_line, unordered_mixture
from benchmarks.timing.modes import by_dynesty, by_smc, from_model, from_prior, measure, silence

TARGETS = spectral_line, unordered_mixture, egg_box, shells, period_and_phase, log_gamma, sixteen_widths
MOST_SECONDS = 400


def by_nautilus(target, seed):
    sampler = nautilus.Sampler(lambda u: u, target.log_likelihood, target.size, vectorized=True, seed=seed)
    # It can run for many minutes.
    deadline = time.process_time() + MOST_SECONDS
    while not sampler.run(timeout=5) and time.process_time() < deadline:
        pass
    return sampler.log_z


OURS = {"`from_prior`": from_prior, "`marginal_likelihood`": from_model}
PEERS = {"nautilus": by_nautilus, "dynesty": by_dynesty, "`pm.sample_smc`": by_smc}


def if_possible(method, target, runs):
    """NaN if the method needs a PyMC model and the target has none."""
    if method in (from_model, by_smc) and target.build is None:
        return np.nan, np.nan
    return measure(method, target, runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="of each peer; ours get three times as many")
    parser.add_argument("targets", nargs="*")
    options = parser.parse_args()
    silence()
    methods, errors = OURS | PEERS, []
    print(header("Target", *methods))
    for build in (each for each in TARGETS if each.__name__ in options.targets or not options.targets):
        target = build()
        found = [
            if_possible(each, target, options.runs * (3 if name in OURS else 1))
            for name, each in methods.items()
        ]
        errors.append([error for error, _ in found])
        cells = (f"{error:.2g} in {seconds:.1f} s" if seconds > 0 else "" for error, seconds in found)
        print(row(build.__name__, *cells), flush=True)
    ours, theirs = np.split(np.transpose(errors), [len(OURS)])
    gains = np.nanmedian(np.nanmin(theirs, axis=0) / ours, axis=1)
    print(
        f"\nAs a median over the targets, `from_prior` has {gains[0]:.0f} times less error than the best peer, and "
        f"`marginal_likelihood` {gains[1]:.0f} times less."
    )


if __name__ == "__main__":
    main()
