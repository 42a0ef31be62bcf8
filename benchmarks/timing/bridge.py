"""CPU time and error of `from_draws`, beside R's bridgesampling on the same draws."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.measure import output
from benchmarks.tables import FAILED, TIMED_OUT, beside, header, readable, rounded, row
from benchmarks.targets.bridge_held_out import HELD_OUT
from benchmarks.targets.bridge_tuning import TUNING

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
        command = ["Rscript", Path(__file__).with_suffix(".R"), folder, target.name, *counts]
        printed = output(command)
    table = np.genfromtxt(printed.splitlines(), ndmin=2)
    np.testing.assert_allclose(table[:, 0], target.log_density(np.array(firsts)), rtol=1e-9, atol=1e-9)
    # A run on which R gives no answer is left out, which can only flatter it.
    errors = np.sqrt(np.nanmean((table[:, 1::2] - target.truth) ** 2, axis=0))
    best = int(np.nanargmin(errors))
    return ("normal", "warp3")[best], errors[best], np.median(table[:, 2 + 2 * best])


def chosen_targets(description, most, least):
    """Those that the command line names, each with its use and its number of runs."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of runs")
    parser.add_argument("--only", nargs="+", help="names of targets")
    options = parser.parse_args()
    for build in TUNING + HELD_OUT:
        if not options.only or build.__name__ in options.only:
            target = build()
            runs = max(round(options.scale * most / (1 + target.size / 60)), least)
            yield target, "tuning" if build in TUNING else "held out", runs


def main():
    columns = "Use", "Dimensions", "Runs", "Repeat", "Peer's repeat", "RMSE", "Peer's RMSE"
    print(header("Case", "Peer", *columns, text=3))
    gains, speeds, has_failed = [], [], False
    for target, use, runs in chosen_targets(__doc__, most=12, least=2):
        gaps, _, _, times = ours(target, runs)
        error, seconds = np.sqrt(np.mean(gaps**2)), np.median(times)
        try:
            method, their_error, theirs = peer(target, runs)
        except (ChildProcessError, subprocess.TimeoutExpired) as problem:
            print(problem, file=sys.stderr)
            theirs = FAILED if isinstance(problem, ChildProcessError) else TIMED_OUT
            errors, has_failed = (f"{error:.2g}", ""), True
        else:
            errors = f"{error:.2g}", f"{their_error:.2g} ({method})"
            gains.append(their_error / error)
            speeds.append(theirs / seconds)
        timed = beside(seconds, theirs), readable(theirs)
        print(row(f"`from_draws`, {target.name}", "bridgesampling", use, target.size, runs, *timed, *errors))
    print(
        f"\nOver {len(gains)} targets, the RMSE is a median of {rounded(np.median(gains))} times lower than R's, "
        f"and at least {rounded(min(gains))} times. The median speed is {rounded(np.median(speeds))} times R's."
    )
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
