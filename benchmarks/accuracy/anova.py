"""Every model of an ANOVA, beside anovaBF of R's BayesFactor at its defaults: the error.

Both errors are root mean squares over the models' log Bayes factors, measured from the bridge route. That route
has a small error of its own, which counts against jeffreys.
"""

import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.measure import output
from benchmarks.tables import header, row
from benchmarks.targets.data import factorial

import jeffreys as jf

simulate = partial(factorial, seed=0)


def ours(formula, data, **options):
    study = jf.Anova(formula, data, random="id" if "id" in data else ())
    return jf.average(study, **options).models(None)


def peer(formula, data, runs):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "data.csv", index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, formula, str(runs)]
        table = pd.read_csv(io.StringIO(output(command)))
    return table.assign(terms=table["model"].str.split(" + ", regex=False))


def by_model(table):
    names = [
        " ".join(sorted(":".join(sorted(term.split(":"))) for term in terms)) for terms in table["terms"]
    ]
    return table["log_bf"].set_axis(names)


def main():
    teeth = jf.datasets.tooth_growth().assign(dose=lambda data: data["dose"].astype(str) + " mg")
    cases = [
        ("Two-way (ToothGrowth)", "len ~ supp * dose", teeth, 10),
        ("Two-way, 3 × 4, unbalanced", "y ~ a * b", simulate({"a": 3, "b": 4}, 12, keep=0.7), 10),
        ("Three-way, 2 × 3 × 2", "y ~ a * b * c", simulate({"a": 2, "b": 3, "c": 2}, 10), 4),
        ("Repeated, 2 × 3, 30 subjects", "y ~ a * b + id", simulate({"id": 30, "a": 2, "b": 3}), 5),
    ]
    print(header("Case", "jeffreys", "anovaBF", "Times smaller"))
    for name, formula, data, runs in cases:
        found = by_model(peer(formula, data, runs))
        reference = by_model(ours(formula, data, method="bridge", random_seed=0))[found.index]
        gaps = [by_model(ours(formula, data))[found.index] - reference, found - reference]
        own, theirs = (np.sqrt(np.mean(gap**2)) for gap in gaps)
        print(row(name, f"{own:.1e}", f"{theirs:.1e}", f"{theirs / own:.0f}"), flush=True)


if __name__ == "__main__":
    main()
