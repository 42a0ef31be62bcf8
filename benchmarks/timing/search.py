"""A search of regression models beside BAS's Markov chain, at equal accuracy."""

import tempfile
from pathlib import Path

import numpy as np
from benchmarks.measure import rscript, seconds
from benchmarks.tables import beside, header, readable, row
from benchmarks.targets.data import regression

import jeffreys as jf

# alpha is the square of the Zellner-Siow scale.
CHAINS = """suppressMessages(library(BAS)); d <- read.csv('data.csv')
for (seed in 1:3) {
  set.seed(seed)
  time <- system.time(
    fit <- bas.lm(y ~ ., d, prior = 'JZS', alpha = 1 / 8, method = 'MCMC', MCMC.iterations = 5e4, n.models = 5e4))
  cat(time[[3]], fit$probne0.MCMC[-1], '')
}"""


def inclusion(data, **options):
    result = jf.average(jf.Regression("y ~ .", data), progressbar=False, **options)
    return result.inclusion().p_incl.to_numpy()[1:]


def search(correlation):
    """The time of the loosest search that is at least as accurate as BAS's chain, in root mean square."""
    data = regression(200, 25, correlation)
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "data.csv"), index=False)
        runs = np.array(rscript(CHAINS, folder).split(), dtype=float).reshape(3, -1)
    exact, theirs = inclusion(data), np.median(runs[:, 0])
    their_error = np.sqrt(np.mean((runs[:, 1:] - exact) ** 2))
    for tolerance in 0.1 / 2 ** np.arange(8):
        searches = [
            lambda seed=seed, at=tolerance: inclusion(data, strategy="search", tolerance=at, random_seed=seed)
            for seed in range(4)
        ]
        if (error := np.sqrt(np.mean([(each() - exact) ** 2 for each in searches]))) <= their_error:
            break
    ours = beside(np.median(seconds(*searches, repeat=3)), theirs)
    case = f"Search, neighbours correlated {correlation}"
    print(row(case, "BAS", ours, readable(theirs), f"{error:.4f}", f"{their_error:.4f}"))


if __name__ == "__main__":
    print(header("Case", "Peer", "Repeat", "Peer's repeat", "RMSE", "Peer's RMSE", text=2))
    for correlation in (0, 0.9):
        search(correlation)
