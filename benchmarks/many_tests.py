"""Correlation matrices and many outcomes, with estimates and intervals, from the frame; and tests of counts."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pingouin
from timing import print_header, print_row, process_seconds, readable, seconds

import jeffreys as jf

rng = np.random.default_rng()
data = pd.DataFrame(rng.normal(size=(200, 100)) + 0.5 * rng.normal(size=(200, 1))).add_prefix("v")
gappy = data.mask(rng.random(data.shape) < 0.05)


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


print_header("Many tests at once")
first = once(lambda: jf.correlation_matrix(data))
pingouin.pairwise_corr(data.iloc[:, :3])
theirs, peer = once(lambda: pingouin.pairwise_corr(data)), "pingouin pairwise_corr"
print_row("100 × 100 correlation matrix, first call", first, peer, theirs, 10)
print_row("The same, again", seconds(lambda: jf.correlation_matrix(data), repeat=2), peer, theirs, 10)
ours = seconds(lambda: jf.correlation_matrix(gappy), repeat=2)
print_row("With 5% missing", ours, peer, once(lambda: pingouin.pairwise_corr(gappy)), 10)
with tempfile.TemporaryDirectory() as folder:
    data.to_csv(file := Path(folder, "data.csv"), index=False)
    ours = process_seconds([sys.executable, "-m", "jeffreys", "correlations", file], repeat=1)
print_row("From a file, by the command line", ours, f"{peer}, already loaded", theirs)

grouped = data.assign(arm=["a", "b"] * 100)
stresses = jf.Multinomial([15, 11, 14, 17, 5, 11, 10, 4, 8, 10, 7, 9, 11, 3, 6, 1, 1, 4])
falling = jf.Order(" > ".join(stresses.categories))
calls = {
    "t tests of 100 outcomes": lambda: jf.each_outcome(jf.TTest, grouped, list(data), "arm"),
    "Two proportions": lambda: jf.bayes_factor(jf.TwoProportions(249, 500, 269, 500)),
    "An order of 18 categories": lambda: jf.bayes_factor(stresses, falling),
    "The sample size for two proportions": lambda: jf.sample_size(jf.TwoProportions, 1, control=0.3),
}
print("\n| Case without a peer | jeffreys |\n|---|--:|")
for case, call in calls.items():
    print(f"| {case} | {readable(seconds(call, repeat=1))} |")
