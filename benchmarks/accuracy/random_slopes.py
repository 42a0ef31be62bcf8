"""The default prior on random terms, on simulated trials: against lme4, the paired test, and no effect.

Argument: [data sets in each design]. The effect is one SD of the subjects' mean differences.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.measure import rscript

import jeffreys as jf

SUBJECTS = 20
LMER = """suppressMessages(library(lme4)); all <- read.csv('{}')
for (d in split(all, all$set)) {{
  d$x <- (d$cue == 'a') - 0.5
  fit <- suppressWarnings(suppressMessages(lmer(y ~ x + (x | id), d, control = lmerControl(calc.derivs = FALSE))))
  cat(sqrt(vcov(fit)[2, 2]), '')
}}"""


def simulate(rng, trials, slope_sd, effect):
    cells = pd.MultiIndex.from_product(
        [range(SUBJECTS), ["a", "b"], range(trials)], names=["id", "cue", "trial"]
    )
    data = cells.to_frame(index=False)
    slopes = effect * np.sqrt(slope_sd**2 + 2 / trials) + slope_sd * rng.normal(size=SUBJECTS)
    means = rng.normal(size=SUBJECTS)[data.id] + slopes[data.id] * ((data.cue == "a") - 0.5)
    return data.assign(y=means + rng.normal(size=len(data)))


def lme4_errors(sets):
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(data.assign(set=i) for i, data in enumerate(sets)).to_csv(path := Path(folder) / "sets.csv")
        output = rscript(LMER.format(path))
    return np.array(output.split(), dtype=float)


def against_paired(study, data):
    means = data.pivot_table("y", "id", "cue")
    return jf.bayes_factor(study).bf10 / jf.bayes_factor(jf.TTest(means["a"] - means["b"])).bf10


def main(count):
    rng, designs = np.random.default_rng(0), list(itertools.product([2, 20, 200], [0, 0.1, 0.3, 1]))
    sets = [[simulate(rng, *design, effect=1) for _ in range(count)] for design in designs]
    errors = lme4_errors(itertools.chain(*sets)).reshape(len(designs), count)
    print(
        "| Trials a cell | Slope SD / σ | Posterior SD / lme4's SE | BF / paired test's | Nulls with BF > 10 |"
    )
    print("|--:|--:|--:|--:|--:|\n| Target | | 0.75 to 1.25 | 0.1 or more | 2% or less |")
    for design, frames, error in zip(designs, sets, errors, strict=True):
        studies = [jf.Anova("y ~ cue", data, random="id") for data in frames]
        spread = np.median([2 * jf.posterior(study, parameter="cue[a]").sd() for study in studies] / error)
        ratio = np.median(list(map(against_paired, studies, frames)))
        nulls = (jf.Anova("y ~ cue", simulate(rng, *design, effect=0), random="id") for _ in range(2 * count))
        false = sum(jf.bayes_factor(study).bf10 > 10 for study in nulls)
        print(
            f"| {design[0]} | {design[1]} | {spread:.2f} | {ratio:.2f} | {false} of {2 * count} |", flush=True
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 11)
