"""Post hoc tests, one slope and an order, through the public calls, building the study included."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_header, print_row, process_seconds, python, r_seconds, rscript, seconds

import jeffreys as jf

rng = np.random.default_rng()
groups = pd.DataFrame(
    {"g": np.repeat(list("abcdefghij"), 30), "y": rng.normal(np.arange(10).repeat(30) / 10)}
)
crime = jf.datasets.us_crime()

print_header("Slopes, contrasts and pairs")
with tempfile.TemporaryDirectory() as folder:
    groups.to_csv(file := Path(folder, "groups.csv"), index=False)
    setup = (
        f"suppressMessages(library(BayesFactor)); d <- read.csv('{file.as_posix()}', stringsAsFactors = TRUE)"
    )
    each_pair = "s <- split(d$y, d$g); combn(10, 2, function(p) extractBF(ttestBF(s[[p[1]]], s[[p[2]]]))$bf)"
    ours = seconds(lambda: jf.post_hoc(jf.Anova("y ~ g", groups), "g"))
    print_row(
        "All 45 pairs of ten levels", ours, "BayesFactor's `ttestBF`", r_seconds(setup, each_pair, 2), 10
    )
    theirs = process_seconds(rscript(f"{setup}; {each_pair}"), 2)
    code = f"import jeffreys as jf, pandas as pd; jf.post_hoc(jf.Anova('y ~ g', pd.read_csv({str(file)!r})), 'g')"
    print_row("The same in a fresh process", process_seconds(python(code), 2), "Rscript", theirs, 1)
    command = [sys.executable, "-m", "jeffreys", "anova", file, "y ~ g", "--post-hoc", "g"]
    print_row("The same from the command line", process_seconds(command, 2), "Rscript", theirs, 1)

    ours = seconds(lambda: jf.bayes_factor(jf.Anova("y ~ g", groups), jf.Order("j > g > d > a")))
    counting = (
        "m <- posterior(lmBF(y ~ g, d), iterations = 10000, progress = FALSE);"
        "mean(m[, 'g-j'] > m[, 'g-g'] & m[, 'g-g'] > m[, 'g-d'] & m[, 'g-d'] > m[, 'g-a'])"
    )
    print_row(
        "An order of four levels",
        ours,
        "BayesFactor, counting 10,000 draws",
        r_seconds(setup, counting, 1),
        1,
    )

large = pd.DataFrame(rng.normal(size=(100_000, 11)), columns=["y", "Ed", *"abcdefghi"])
for name, data in {"15 predictors and 47 rows": crime, "10 predictors and 100,000 rows": large}.items():
    slope = seconds(lambda data=data: jf.bayes_factor(jf.Regression("y ~ .", data).effect("Ed")))
    model = seconds(lambda data=data: jf.bayes_factor(jf.Regression("y ~ .", data)))
    print_row(f"One slope, with {name}", slope, "Our test of the whole model", model, 0.8)
