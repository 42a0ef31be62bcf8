"""Large ANOVAs, from the data frame to the printed result: many models, and crossed random factors."""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from anova import simulate
from timing import print_header, print_row, seconds

import jeffreys as jf


def printed(formula, data):
    return str(jf.average(jf.Anova(formula, data, random="id")))


def spaces():
    data = simulate({"id": 40, "a": 2, "b": 2, "c": 2, "e": 2})
    data["group"] = data["id"].str[2:].astype(int) < 20
    study = jf.Anova("y ~ a * b * c * e", data, random="id")
    start = time.perf_counter()
    for terms in jf.average(study).models(None)["terms"]:
        jf.evidence(study, jf.Terms(terms))
    one_by_one = time.perf_counter() - start
    peer = "the 167 fitted one by one"
    print_row(
        "Four factors, 167 models", seconds(lambda: printed("y ~ a*b*c*e", data), 2), peer, one_by_one, 20
    )
    five = seconds(lambda: printed("y ~ a*b*c*e*group", data), 2)
    print_row("Five factors, 7,580 models", five, peer, one_by_one, 0.5)


def crossed():
    rng = np.random.default_rng(1)
    data = pd.MultiIndex.from_product([range(200)] * 2, names=["s", "i"]).to_frame(index=False)
    data = data.sample(20_000, random_state=1).assign(a=rng.choice(["p", "q"], 20_000))
    intercepts, slopes = (rng.normal(size=200)[data.s] + rng.normal(size=200)[data.i] for _ in range(2))
    data["y"] = intercepts + (data.a == "p") * (0.1 + 0.3 * slopes) + rng.normal(size=len(data))
    start = time.perf_counter()
    str(jf.bayes_factor(jf.Anova("y ~ a", data, random=["s", "i"])))
    ours, memory = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        code = """d <- read.csv("data.csv"); loadNamespace("lme4") -> ignored; cat(system.time(
            for (f in c(y ~ a + (a | s) + (a | i), y ~ 1 + (a | s) + (a | i))) lme4::lmer(f, d, REML = FALSE))[[3]])"""
        run = subprocess.run(["Rscript", "-e", code], cwd=folder, check=True, capture_output=True, text=True)
    case = f"200 subjects × 200 items, 20,000 rows, slopes ({memory:.2f} GB)"
    print_row(case, ours, "lmer, both models once", float(run.stdout), 0.5)


if __name__ == "__main__":
    print_header("Large ANOVAs, with the printed result")
    spaces()
    crossed()
