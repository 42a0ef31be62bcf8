"""From a fresh process to a printed Bayes factor, against Rscript with BayesFactor."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_header, print_row, process_seconds, rscript

JEFFREYS = str(Path(sys.executable).with_name("jeffreys"))


def compare(case, arguments, r_code):
    ours = process_seconds([JEFFREYS, *arguments])
    theirs = process_seconds(rscript(f"suppressMessages(library(BayesFactor)); {r_code}"))
    print_row(case, ours, "Rscript, BayesFactor", theirs)


def main():
    print_header("The command line, in a fresh process")
    compare(
        "t test from t and n", ["ttest", "--t", "2", "--n1", "47", "--n2", "43"], "ttest.tstat(2, 47, 43)"
    )
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100, 200_000):
            file = Path(folder, "trial.csv").as_posix()
            pd.DataFrame({"arm": rng.choice(["a", "b"], rows), "score": rng.normal(size=rows)}).to_csv(file)
            compare(
                f"t test from a file of {rows:,} rows",
                ["ttest", file, "--value", "score", "--group", "arm"],
                f"ttestBF(formula = score ~ arm, data = read.csv('{file}', stringsAsFactors = TRUE))",
            )
        file = Path(folder, "survey.csv").as_posix()
        pd.DataFrame(rng.normal(size=(100, 11)), columns=list("yabcdefghij")).to_csv(file, index=False)
        compare(
            "Regression averaged over 10 predictors",
            ["regression", file, "y ~ ."],
            f"head(regressionBF(y ~ ., read.csv('{file}'), progress = FALSE))",
        )


if __name__ == "__main__":
    main()
