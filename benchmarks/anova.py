"""Every model of an ANOVA, beside anovaBF of R's BayesFactor at its defaults: time, error, and growth.

Both errors are root mean squares over the models' log Bayes factors, measured from the bridge route. That route
has a small error of its own, which counts against jeffreys.
"""

import io
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_header, print_row, readable, seconds

import jeffreys as jf


def simulate(levels, repeats=1, keep=1.0):
    rng = np.random.default_rng(0)
    cells = itertools.product(*map(range, levels.values()), range(repeats))
    data = pd.DataFrame(cells, columns=[*levels, "y"])
    data["y"] = rng.normal(size=len(data))
    for name, count in levels.items():
        data["y"] += rng.normal(size=count)[data[name]] * (1 if name == "id" else 0.4)
        data[name] = name + data[name].astype(str)
    return data[rng.random(len(data)) < keep]


def ours(formula, data, **options):
    study = jf.Anova(formula, data, random="id" if "id" in data else ())
    return jf.average(study, **options).models(None)


def peer(formula, data, runs):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "data.csv", index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, formula, str(runs)]
        table = pd.read_csv(
            io.StringIO(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
        )
    return table.assign(terms=table["model"].str.split(" + ", regex=False))


def by_model(table):
    names = [
        " ".join(sorted(":".join(sorted(term.split(":"))) for term in terms)) for terms in table["terms"]
    ]
    return table["log_bf"].set_axis(names)


def compare():
    teeth = jf.datasets.tooth_growth().assign(dose=lambda data: data["dose"].astype(str) + " mg")
    cases = [
        ("Two-way (ToothGrowth)", "len ~ supp * dose", teeth, 10),
        ("Two-way, 3 × 4, unbalanced", "y ~ a * b", simulate({"a": 3, "b": 4}, 12, keep=0.7), 10),
        ("Three-way, 2 × 3 × 2", "y ~ a * b * c", simulate({"a": 2, "b": 3, "c": 2}, 10), 4),
        ("Repeated, 2 × 3, 30 subjects", "y ~ a * b + id", simulate({"id": 30, "a": 2, "b": 3}), 5),
    ]
    errors = []
    print_header("ANOVA: all models, from the data frame")
    for name, formula, data, runs in cases:
        theirs = peer(formula, data, runs)
        print_row(name, seconds(lambda f=formula, d=data: ours(f, d), 3), "anovaBF", theirs["seconds"].min())
        found = by_model(theirs)
        reference = by_model(ours(formula, data, method="bridge", random_seed=0))[found.index]
        gaps = [by_model(ours(formula, data))[found.index] - reference, found - reference]
        errors.append((name, *(np.sqrt(np.mean(gap**2)) for gap in gaps)))
    print(
        "\n### ANOVA: error of log BF\n\n| Case | jeffreys | anovaBF | Times smaller | Target |\n|---|--:|--:|--:|--:|"
    )
    for name, own, theirs in errors:
        print(
            f"| {name} | {own:.1e} | {theirs:.1e} | {theirs / own:.0f} | 10{' (missed)' * int(theirs < 10 * own)} |"
        )


def growth():
    print("\n### ANOVA: 2 × 3 repeated measures, ten times the subjects\n")
    print("| Case | 100 subjects | 1,000 subjects | Ratio | Target |\n|---|--:|--:|--:|--:|")
    for name, formula, repeats, keep in [
        ("Random intercept", "y ~ a * b + id", 1, 1),
        ("Random slopes", "y ~ a * b", 1, 1),
        ("Random slopes, 5 trials a cell, a fifth missing", "y ~ a * b", 5, 0.8),
    ]:
        frames = [simulate({"id": count, "a": 2, "b": 3}, repeats, keep) for count in (100, 1000)]
        small, large = (seconds(lambda f=formula, d=data: ours(f, d), 1) for data in frames)
        verdict = " (missed)" * (large > 10 * small)
        print(
            f"| {name} | {readable(small)} | {readable(large)} | {large / small:.1f} | at most 10{verdict} |"
        )


if __name__ == "__main__":
    compare()
    growth()
