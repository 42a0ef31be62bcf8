"""Run benchmarks one after another, and write each one's tables into docs/performance.md as it ends.

A marker on the page, such as `<!-- timing.everything glm -->`, names a script and its arguments. A script that fails
does not stop the others.
"""

import argparse
import compileall
import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import time

from benchmarks import page
from benchmarks.measure import ROOT, rscript

PYTHON_PEERS = "dynesty", "nautilus", "pingouin"
R_PEERS = "BAS", "BayesFactor", "bridgesampling", "glmmTMB", "lme4", "metafor", "rjags"
THREADS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
# These compare CPU times, which idle threads would inflate.
ON_ONE_CORE = "timing.bridge", "timing.mode", "accuracy.mode"


def missing_peers():
    in_r = rscript(f"for (p in c{R_PEERS}) if (!requireNamespace(p, quietly = TRUE)) cat(p, '')")
    return [name for name in PYTHON_PEERS if not importlib.util.find_spec(name)] + in_r.split()


def environment(name):
    """A user's, with bytecode and the libraries' own threads, whatever this shell says."""
    kept = {
        key: value for key, value in os.environ.items() if key not in {"PYTHONDONTWRITEBYTECODE", *THREADS}
    }
    return kept | (dict.fromkeys(THREADS, "1") if name.startswith(ON_ONE_CORE) else {})


def run(name, seconds):
    """What the script printed, and what went wrong, if anything."""
    script, *options = name.split()
    command = [sys.executable, "-u", "-m", f"benchmarks.{script}", *options]
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = subprocess.Popen(command, cwd=ROOT, env=environment(name), stdout=output, process_group=0)
        try:
            problem = "failed" if process.wait(max(seconds, 0)) else None
        except subprocess.TimeoutExpired:
            problem = "ran out of time"
        finally:
            # A peer that outlived its script would slow the next one.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return output.read().strip(), problem


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="the beginnings of markers, such as timing or accuracy.glm")
    parser.add_argument("--minutes", type=float, default=600, help="stop whatever is left after this long")
    options = parser.parse_args()
    started = time.monotonic()
    if not (names := [name for name in page.scripts() if name.startswith(tuple(options.names))]):
        sys.exit(f"No marker begins so. The page has: {', '.join(page.scripts())}")
    if missing := missing_peers():
        sys.exit(f"Install these peers, or name their R library in R_LIBS: {', '.join(missing)}")
    for package in ("models", "bridge"):
        compileall.compile_dir(ROOT / package, quiet=1)

    log, failures = [], []
    for name in names:
        print(f"\nRunning {name}", flush=True)
        start = time.monotonic()
        tables, problem = run(name, 60 * options.minutes - (start - started))
        if problem:
            failures.append(name)
            tables += f"\n\n**This benchmark {problem}, so its table may be incomplete.**"
        page.write(name, tables)
        page.summarise()
        log.append(f"{time.monotonic() - start:5.0f} s  {name}{f': {problem}' if problem else ''}")
        print(f"{tables}\n\n{log[-1]}", flush=True)
    print(
        "", page.for_readme(), "", *log, f"{(time.monotonic() - started) / 60:.1f} minutes in all", sep="\n"
    )
    if failures:
        sys.exit(f"Not complete: {', '.join(failures)}")


if __name__ == "__main__":
    main()
