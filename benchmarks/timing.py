"""Shared by the benchmarks: time a call, an R snippet or a process, and print a table of ratios."""

import os
import subprocess
import sys
import time
import timeit

# A user's installation has compiled bytecode, whatever this shell says.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def seconds(call, repeat=5):
    """The best time of a call that has been made before."""
    start = time.perf_counter()
    call()
    number = max(1, min(2000, int(0.05 / (time.perf_counter() - start))))
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def process_seconds(command, repeat=3):
    """The best wall time of a fresh process, after one run that fills any disk cache."""
    times = []
    for _ in range(repeat + 1):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=ENVIRONMENT)
        times.append(time.perf_counter() - start)
    return min(times[1:])


def python(code):
    return [sys.executable, "-c", code]


def rscript(code):
    return ["Rscript", "-e", code]


def r_seconds(setup, call, number=100):
    """The best time of an R call that has been made before."""
    code = (
        f"suppressMessages({{ {setup}; f <- function() {{ {call} }}; invisible(f());"
        f"best <- min(replicate(3, system.time(for (i in 1:{number}) f())[[3]])) }}); cat(best / {number})"
    )
    return float(subprocess.run(rscript(code), check=True, capture_output=True, text=True).stdout.split()[-1])


def readable(duration):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if duration >= size:
            return f"{float(f'{duration / size:.3g}'):g} {unit}"
    return f"{duration * 1e9:.0f} ns"


def print_header(title):
    print(
        f"\n### {title}\n\n| Case | jeffreys | Peer | Peer's time | Times faster | Target |\n|---|--:|---|--:|--:|--:|"
    )


def print_row(case, ours, peer, theirs, target=2):
    ratio = f"{float(f'{theirs / ours:.3g}'):g}"
    verdict = "" if theirs / ours >= target else " (missed)"
    print(
        f"| {case} | {readable(ours)} | {peer} | {readable(theirs)} | {ratio} | {target:.3g}{verdict} |",
        flush=True,
    )
