"""The formulas of formulas.txt beside R's model.matrix and lme4's lFormula: the same meaning, or a refusal.

A formula agrees if its response is R's, its columns span R's, and each of lme4's random terms is spanned by
exactly those of ours that lie within it. With --list, each formula's verdict goes to standard error.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.measure import output
from benchmarks.tables import header, row

import jeffreys as jf

LIST = Path(__file__).with_suffix(".txt")


def simulate():
    rng = np.random.default_rng(0)
    cells = [range(6), list("pq"), list("uvw"), range(8)]
    data = pd.MultiIndex.from_product(cells, names=["s", "a", "b", "item"]).to_frame(index=False)
    rows = len(data)
    data[["y", "x", "z", "w"]] = rng.normal(0.3, 1, (rows, 4))
    data[["p", "Sepal.Length"]] = rng.uniform(1, 9, (rows, 2))
    for name, values in {
        "c": ["k", "l"],
        "group": ["g", "h"],
        "flag": [True, False],
        "code": [1, 2, 3],
    }.items():
        data[name] = rng.choice(values, rows)
    return data.assign(
        time=rng.integers(0, 5, rows), n=rng.integers(2, 20, rows), **{"my score": rng.integers(1, 30, rows)}
    )


def rank(*blocks):
    return np.linalg.matrix_rank(np.hstack(blocks), rtol=1e-9) if blocks else 0


def same_span(first, second):
    return rank(*first) == rank(*second) == rank(*first, *second)


def ours(formula, data, is_mixed):
    if not is_mixed:
        design = jf.Regression(formula, data).design
        return design.response.values[:, 0], design.matrix(), []
    design = jf.Anova(formula, data).design
    random = [
        (np.eye(cells.max() + 1)[cells][:, :, None] * design.coded(slope)[:, None]).reshape(len(data), -1)
        for units, slope in design.random.values()
        for cells in [design.cells(units)]
    ]
    return design.response.values[:, 0], design.matrix(), random


def same_random_terms(own, theirs):
    """A covariate's slope is centred here, so it is compared beside the intercepts of its own grouping."""
    used = set()
    for term in theirs:
        cells = np.unique(term != 0, axis=1).astype(float)
        whole = [term, *([cells] if any(same_span([cells], [other]) for other in theirs) else [])]
        within = {index for index, block in enumerate(own) if rank(*whole, block) == rank(*whole)}
        if not same_span([own[index] for index in within], whole):
            return False
        used |= within
    return len(used) == len(own)


def verdict(formula, data, theirs):
    try:
        response, columns, random = ours(formula, data, "|" in formula and (not theirs or theirs["z"]))
    except ValueError as error:
        return ("refused" if theirs else "refused by both"), error
    if not theirs:
        return "only here", ""
    checks = {
        "response": np.shape(theirs["y"]) == response.shape and np.allclose(theirs["y"], response),
        "columns": same_span([np.ones((len(data), 1)), columns], [np.array(theirs["x"])]),
        "random terms": same_random_terms(random, [np.array(block) for block in theirs["z"]]),
    }
    return "agree" if all(checks.values()) else "differ", [name for name in checks if not checks[name]] or ""


if __name__ == "__main__":
    data, formulas, counts = simulate(), LIST.read_text().splitlines(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "data.csv", index=False)
        command = ["Rscript", LIST.with_suffix(".R"), path, LIST]
        in_r = json.loads(output(command))
    for formula, theirs in zip(formulas, in_r, strict=True):
        outcome, reason = verdict(formula, data, theirs)
        counts[outcome] += 1
        if "--list" in sys.argv or outcome == "differ":
            print(f"{outcome:16}{formula:45} {reason}", file=sys.stderr)
    headings = "Agree", "Refused here", "Refused by R too", "Read here only", "Differ"
    outcomes = "agree", "refused", "refused by both", "only here", "differ"
    print(header("Formulas", *headings, text=0))
    print(row(len(formulas), *(counts[each] for each in outcomes)))
