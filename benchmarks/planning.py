"""Planning, against pingouin's time for the Bayes factors that the same job would take by simulation."""

import numpy as np
import pingouin
from timing import print_header, print_row, seconds

import jeffreys as jf

REPLICATIONS = 1000  # At each sample size, in Ly and Wagenmakers's figures.
STUDIES, FIRST_LOOK, MAX_N = 10_000, 10, 500


def pingouin_seconds(effect, sizes, scale):
    """For one test, from a sample of 200. Drawing the data is not counted."""
    rng = np.random.default_rng(0)
    n = rng.choice(sizes, 200)
    t = (effect * n**0.5 + rng.standard_normal(200)) / np.sqrt(rng.chisquare(n - 1) / (n - 1))
    tests = list(zip(t.tolist(), n.tolist(), strict=True))
    with np.errstate(all="ignore"):
        return seconds(lambda: [pingouin.bayesfactor_ttest(*each, r=scale) for each in tests], 3) / 200


def figure(number):
    curves = jf.planning.peri_null_figure(number)
    sizes = curves["n"].values
    # One test for each simulated data set, although Figure 3 needs two.
    theirs = sum(pingouin_seconds(effect, sizes, 1) for effect in curves["effect"].values)
    ours = seconds(lambda: jf.planning.peri_null_figure(number), 3)
    case = f"Figure {number}: {curves.sizes['panel']} panels of {len(sizes)} sizes"
    print_row(case, ours, "pingouin", theirs * len(sizes) * REPLICATIONS, 100)


def sequential(effect, threshold):
    def run():
        return jf.sequential_design(
            jf.TTest,
            effect,
            threshold=threshold,
            min_n=FIRST_LOOK,
            max_n=MAX_N,
            simulations=STUDIES,
            random_seed=0,
        )

    # Only the looks that a study lasted for are counted.
    stops = run().n
    looks = np.concatenate([np.arange(FIRST_LOOK, n + 1) for n in stops[:500]])
    tests = int((stops - FIRST_LOOK + 1).sum())
    case = f"{STUDIES:,} sequential studies, δ = {effect}, threshold {threshold}: {tests:,} tests"
    print_row(case, seconds(run, 3), "pingouin", tests * pingouin_seconds(effect, looks, 2**-0.5), 100)


if __name__ == "__main__":
    print_header("Planning")
    for number in (1, 2, 3):
        figure(number)
    for effect, threshold in ((0, 30), (0, 10), (0.2, 10), (0.5, 10)):
        sequential(effect, threshold)
