"""Error, time and coverage of `from_draws`, beside R's bridgesampling on the same draws.

Needs Rscript with bridgesampling. Times are CPU times; set OPENBLAS_NUM_THREADS=1.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from bridge_held_out import HELD_OUT
from bridge_targets import TUNING

import bridgestats


def draws_for(target, run):
    return target.chains(np.random.default_rng([run, *target.name.encode()]))


def ours(target, runs):
    """For each run: the gap from the truth, the reported error, the verdict and the time."""
    rows = []
    for run in range(runs):
        draws, started = draws_for(target, run), time.process_time()
        fit = bridgestats.from_draws(
            draws, target.log_density, lower=target.lower, upper=target.upper, random_seed=run
        )
        rows.append([fit.log_marginal - target.truth, fit.error, fit.reliable, time.process_time() - started])
    return np.array(rows).T


def peer(target, runs):
    """The name, RMSE and median time of R's more accurate method."""
    bounds = {side: np.broadcast_to(getattr(target, side), target.size) for side in ("lower", "upper")}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {**target.data, **bounds}.items():
            np.savetxt(Path(folder, f"{name}.txt"), np.atleast_1d(values))
        firsts = []
        with Path(folder, "draws.bin").open("wb") as stream:
            for run in range(runs):
                (draws := draws_for(target, run)).tofile(stream)
                firsts.append(draws[0, 0])
        counts = map(str, (target.size, *draws.shape[:2], runs))
        command = ["Rscript", Path(__file__).with_name("bridge_peer.R"), folder, target.name, *counts]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    table = np.genfromtxt(output.splitlines(), ndmin=2)
    np.testing.assert_allclose(table[:, 0], target.log_density(np.array(firsts)), rtol=1e-9, atol=1e-9)
    # A run on which R gives no answer is left out, which can only flatter it.
    errors = np.sqrt(np.nanmean((table[:, 1::2] - target.truth) ** 2, axis=0))
    best = int(np.nanargmin(errors))
    return ("normal", "warp3")[best], errors[best], np.median(table[:, 2 + 2 * best])


def accuracy(target, runs):
    gaps, _, _, times = ours(target, runs)
    method, their_error, their_time = peer(target, runs)
    error = np.sqrt(np.mean(gaps**2))
    gain, cost = their_error / error, np.median(times) / their_time
    return f"{error:.2g} | {their_error:.2g} ({method}) | {gain:.1f} | {cost:.2f}", (gain, cost)


def coverage(target, runs):
    gaps, errors, reliable, _ = ours(target, runs)
    covered = np.abs(gaps) <= 1.96 * errors
    return f"{covered.mean():.1%} | {reliable.mean():.0%} | {np.abs(gaps / errors).max():.1f}", covered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coverage", action="store_true", help="measure coverage instead; needs no R")
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of runs")
    parser.add_argument("--only", nargs="+", help="names of targets")
    options = parser.parse_args()
    columns = ["Covered", "Reliable", "Largest gap / error"]
    if not options.coverage:
        columns = ["RMSE", "R's RMSE", "R's / ours", "Our time / R's"]
    print(f"| Target | Use | Dimensions | Runs | {' | '.join(columns)} |\n{'|---' * (len(columns) + 4)}|")
    results = []
    for build in TUNING + HELD_OUT:
        if options.only and build.__name__ not in options.only:
            continue
        target = build()
        most, least = (60, 30) if options.coverage else (12, 2)
        runs = max(round(options.scale * most / (1 + target.size / 60)), least)
        row, result = (coverage if options.coverage else accuracy)(target, runs)
        results.append(result)
        written = "tuning" if build in TUNING else "held out"
        print(f"| {target.name} | {written} | {target.size} | {runs} | {row} |", flush=True)
    if options.coverage:
        covered = np.concatenate(results)
        print(f"\n±1.96 errors covered the truth in {covered.mean():.1%} of {len(covered)} runs.")
    else:
        gains, costs = np.array(results).T
        print(f"\nRMSE is {np.exp(np.log(gains).mean()):.1f} times lower as a geometric mean, and at least")
        print(f"{gains.min():.1f} times. Time is at most {costs.max():.2f} of R's.")


if __name__ == "__main__":
    main()
