"""Model averaging beside R's BAS with prior="JZS". Run as `python benchmarks/averaging.py`.

BAS needs minutes and many gigabytes for a million models. It therefore enumerates the first 15 predictors of
the same data, and that time is scaled by the number of models, which flatters it: larger models cost it more.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_header, print_row, python, readable, rscript, seconds

import jeffreys as jf

PEER_PREDICTORS = 15


def simulate(n, p, correlation=0.5):
    rng = np.random.default_rng(p)
    x = rng.normal(size=(p, n))
    for j in range(1, p):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    return pd.DataFrame({f"x{j}": x[j] for j in range(p)} | {"y": 0.3 * x[::5].sum(0) + rng.normal(size=n)})


def average(data, **options):
    return jf.average(jf.Regression("y ~ .", data), progressbar=False, **options)


def inclusion(data, **options):
    return average(data, **options).inclusion().p_incl.to_numpy()[1:]


def bas(task, data):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), task, path]
        return np.array(subprocess.run(command, check=True, capture_output=True).stdout.split(), dtype=float)


def bas_enumeration(data):
    """Its seconds to weigh every model, and to add the coefficients and their intervals."""
    part = data.drop(columns=data.columns[PEER_PREDICTORS:-1])
    weighing, summarising, *probabilities = bas("enumerate", part)
    np.testing.assert_allclose(inclusion(part), probabilities, atol=1e-4)
    return np.array([weighing, summarising]) * 2 ** (data.shape[1] - part.shape[1])


def whole_summary(case, data, peer, target):
    print_row(case, seconds(lambda: average(data).summary()), peer, bas_enumeration(data).sum(), target)


def each_model(data):
    models = 2 ** (data.shape[1] - 1)
    ours = seconds(lambda: average(data), repeat=3)
    print_row(
        "p = 24, each model", ours / models, "BAS, no coefficients", bas_enumeration(data)[0] / models, 1000
    )


def search(correlation):
    """The time of the loosest search that is at least as accurate as BAS's chain, in root mean square."""
    data = simulate(200, 25, correlation)
    exact, runs = inclusion(data), bas("search", data).reshape(3, -1)
    their_error = np.sqrt(np.mean((runs[:, 1:] - exact) ** 2))
    for tolerance in 0.1 / 2 ** np.arange(8):
        options = {"strategy": "search", "tolerance": tolerance}
        error = np.sqrt(np.mean([(inclusion(data, random_seed=s, **options) - exact) ** 2 for s in range(4)]))
        if error <= their_error:
            break
    ours = np.mean(
        [seconds(lambda s=s: inclusion(data, random_seed=s, **options), repeat=2) for s in range(4)]
    )
    case = f"Search, p = 25, neighbours correlated {correlation}, error {error:.4f}"
    print_row(case, ours, f"BAS MCMC, error {their_error:.4f}", runs[:, 0].mean(), 10)


def million_rows():
    data = simulate(10**6, 15)

    def least_squares():
        values = data.to_numpy()
        np.linalg.lstsq(values[:, :-1], values[:, -1])

    ours = seconds(lambda: average(data).summary(), repeat=3)
    print_row(
        "A million rows, p = 15, whole summary", ours, "one NumPy lstsq", seconds(least_squares, 3), 0.5
    )


def billion_models():
    """In a process of its own, so that the peak memory is this job's."""
    code = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import averaging;"
        "result = averaging.average(averaging.simulate(100, 30)); result.summary();"
        "assert result.strategy == 'enumeration';"
        "print([line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')][0])"
    )
    start = time.perf_counter()
    peak = int(subprocess.run(python(code), check=True, capture_output=True).stdout) / 1024
    print(
        f"\np = 30, exact, in a fresh process: {readable(time.perf_counter() - start)} and {peak:.0f} MB (target 500)."
    )


if __name__ == "__main__":
    has_bas = subprocess.run(rscript("library(BAS)"), capture_output=True).returncode == 0
    print_header("Model averaging")
    if has_bas:
        whole_summary("US crime, whole summary", jf.datasets.us_crime(), "BAS", 5)
        whole_summary("p = 20, whole summary", simulate(100, 20), "BAS, scaled from p = 15", 100)
        each_model(simulate(100, 24))
        search(0.0)
        search(0.9)
    million_rows()
    if sys.platform == "linux":
        billion_models()
    if not has_bas:
        print("\nR cannot load BAS, so the comparisons with it were left out.")
