"""The rank tests beside a Gibbs sampler in R, and the robust t test beside sampling its heavy-tailed models."""

import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pymc as pm
from timing import print_header, print_row, process_seconds, rscript, seconds

import jeffreys as jf

SWEEPS = 5000
SOURCE = f"source('{Path(__file__).with_name('ranks.R')}')"
rng = np.random.default_rng(1)


def gibbs(function, samples):
    """At n = 1,000 the sampler runs a hundredth of its sweeps, which all cost the same."""
    sweeps = SWEEPS if sum(map(len, samples)) < 100 else SWEEPS // 100
    data = "".join(f"c({', '.join(map(str, each.round(5)))}), " for each in samples)
    code = (
        f"{SOURCE}; f <- function(n) {function}({data}n); invisible(f(3)); cat(system.time(f({sweeps}))[[3]])"
    )
    found = subprocess.run(["Rscript", "-"], input=code, check=True, capture_output=True, text=True).stdout
    return float(found) * SWEEPS / sweeps


print_header("Ranks and heavy tails")
for n in (20, 1000):
    for kind, values in (
        ("values", rng.normal(0.3, 1, n)),
        ("ratings", rng.normal(0.3, 1, n).round().clip(-2, 2)),
    ):
        for family, function, samples in (
            (jf.MannWhitney, "mann_whitney", np.split(values, 2)),
            (jf.SignedRank, "signed_rank", [values]),
        ):
            ours = seconds(lambda family=family, samples=samples: jf.bayes_factor(family(*samples)).bf10, 3)
            theirs = gibbs(function, samples)
            print_row(f"{family.__name__} of {n:,} {kind}", ours, "5,000 Gibbs sweeps in R", theirs, 20)

with tempfile.TemporaryDirectory() as folder:
    x, y = rng.normal([[0.3], [0]], 1, (2, 500))
    np.savetxt(path := Path(folder, "data.csv"), np.stack([x, y], 1), "%.6f", ",", header="x,y", comments="")
    ours = process_seconds(
        [sys.executable, "-m", "jeffreys", "mann-whitney", path, "--independent", "x", "y"], 1
    )
    theirs = gibbs("mann_whitney", [x, y]) + process_seconds(rscript(SOURCE), 1)
    print_row("The command `mann-whitney`, of 1,000 values", ours, "The same, from Rscript", theirs, 20)

# Darwin's (1876) maize.
x = np.array([188, 96, 168, 176, 153, 172, 177, 163, 146, 173, 186, 168, 177, 184, 96]) / 8
y = np.array([139, 163, 160, 160, 147, 149, 149, 122, 132, 144, 130, 144, 102, 124, 144]) / 8
logging.getLogger("pymc").setLevel(logging.ERROR)


def robust():
    jf.average(jf.RobustTTest(x, y)).inclusion()


def sample():
    for _, variant in jf.RobustTTest(x, y).variants()[2:]:
        for hypothesis in (jf.PointNull(), jf.Cauchy()):
            pm.sample(model=variant.model(hypothesis), progressbar=False, random_seed=1)


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


for case in ("first call", "again"):
    peer = "`pm.sample` of the four with heavy tails"
    print_row(f"RobustTTest's eight models, {case}", once(robust), peer, once(sample), 20)
