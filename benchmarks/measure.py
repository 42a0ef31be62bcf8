"""Timing a call in this process, or a program in a fresh one."""

import os
import subprocess
import sys
import time
import timeit
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.tables import FAILED, TIMED_OUT

ROOT = Path(__file__).parents[1]
MOST_SECONDS = 150

# Each prints the time of day at its first answer, the median time of a repeat, and its peak memory in MB.
# Linux's own count of memory is used, as getrusage would include the parent's.
IN_PYTHON = """
import time
{setup}
def call():
{call}
_start = time.perf_counter()
call()
_answered, _first, _times = time.time(), time.perf_counter() - _start, []
while {repeats} and sum(_times) < 0.3:
    _start = time.perf_counter()
    call()
    _times.append(time.perf_counter() - _start)
import pathlib, re, statistics
_status = pathlib.Path("/proc/self/status")
_peak = int(re.search(r"VmHWM:\\s*(\\d+)", _status.read_text())[1]) / 1024 if _status.exists() else 0
print("", _answered, statistics.median(_times or [_first]), _peak)
"""
# R's clock for a call is coarse, so quick calls are timed in batches. A slow one is not repeated.
IN_R = """
suppressMessages({{ {setup} }})
set.seed(1)
.call <- function() {{ {call} }}
.now <- function() as.numeric(Sys.time())
.batch <- function(count) {{ start <- .now(); for (i in seq_len(count)) .call(); (.now() - start) / count }}
.times <- .batch(1)
.answered <- .now()
if ({repeats} && .times < 2) .times <- .batch(1)
if ({repeats} && .times < 0.3) .times <- replicate(3, .batch(ceiling(0.1 / max(.times, 1e-4))))
cat(sprintf(" %.6f %.9f 0", .answered, median(.times)))
"""


class Times(NamedTuple):
    """Seconds from the start of a process to its first answer, and for a repeat. Text says why one is missing."""

    first: float | str = ""
    repeat: float | str = ""
    megabytes: float = 0


def seconds(*calls, repeat=9):
    """Each call's median time. The calls take turns, so that a slow spell of the machine falls on all."""
    counts = []
    for call in calls:
        call()
        counts.append(max(1, min(2000, int(0.05 / timeit.timeit(call, number=1)))))
    rounds = [
        [timeit.timeit(call, number=count) / count for call, count in zip(calls, counts, strict=True)]
        for _ in range(repeat)
    ]
    return [median(times) for times in zip(*rounds, strict=True)]


def output(command, folder=None, script=None, timeout=MOST_SECONDS):
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    done = subprocess.run(
        list(map(str, command)),
        input=script or "",
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        timeout=timeout,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise ChildProcessError(f"{script or command}\n{done.stderr[-2000:]}")
    return done.stdout


def rscript(code, folder=None):
    return output(["Rscript", "-"], folder, code)


def fresh(command, folder=None, script=None):
    """The times of a program that prints its own or, without a script, of a whole command."""
    started = time.time()
    try:
        printed = output(command, folder, script)
    except (ChildProcessError, subprocess.TimeoutExpired) as error:
        print(error, file=sys.stderr)
        return Times(*[FAILED if isinstance(error, ChildProcessError) else TIMED_OUT] * 2)
    if script is None:
        return Times(time.time() - started)
    answered, repeat, megabytes = map(float, printed.split()[-3:])
    return Times(answered - started, repeat, megabytes)


def in_python(setup, call, folder=None, *, repeats=True):
    body = "\n".join(f"    {line}" for line in call.splitlines())
    return fresh([sys.executable, "-"], folder, IN_PYTHON.format(setup=setup, call=body, repeats=repeats))


def in_r(setup, call, folder=None, *, repeats=True):
    return fresh(["Rscript", "-"], folder, IN_R.format(setup=setup, call=call, repeats=str(repeats).upper()))
