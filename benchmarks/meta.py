"""Meta-analysis: the 36 models against `pm.sample`, and the four plain ones against metafor.

By default one model of each kind is sampled, and stands for the rest of its kind. With --all, every one is.
"""

import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pymc as pm
from timing import print_header, print_row, process_seconds, python, r_seconds, readable, rscript, seconds

import jeffreys as jf

PRIOR = jf.Normal(0, 1)
# Of each kind, a model with an effect and heterogeneity, and how many have anything to sample.
KINDS = {"none": 3, "PET": 8, "one-sided .025 .05": 24}


def studies(count):
    if count == 9:
        return jf.datasets.bem().d.to_numpy(), jf.datasets.bem().se.to_numpy()
    rng = np.random.default_rng(count)
    errors = rng.uniform(0.08, 0.4, count)
    return rng.normal(0.25, np.hypot(errors, 0.15)), errors


def sampling_seconds(model):
    """Sampling alone: the bridge would add to it."""
    start = time.perf_counter()
    if model.free_RVs:
        pm.sample(model=model, chains=4, random_seed=1, progressbar=False, compute_convergence_checks=False)
    return time.perf_counter() - start


def peer_seconds(data):
    models = [each for _, each in jf.MetaAnalysis(*data, bias=True).variants()]
    if "--all" in sys.argv:
        return sum(
            sampling_seconds(each.model(prior)) for each in models for prior in (jf.PointNull(), PRIOR)
        )
    random = {each.form.bias.name: each for each in models if each.form.has("heterogeneity")}
    return sum(count * sampling_seconds(random[kind].model(PRIOR)) for kind, count in KINDS.items())


def inclusion(data, **options):
    return jf.average(jf.MetaAnalysis(*data, **options), PRIOR).inclusion()


def in_r(data):
    # Rounded, as Rscript takes only a short expression.
    return "library(metafor); y <- c({}); s <- c({})".format(
        *(",".join(map(str, each.round(4))) for each in data)
    )


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    print_header("Meta-analysis")
    durations = {}
    for count in (9, 36, 300):
        data = studies(count)
        durations[count] = seconds(lambda data=data: inclusion(data, bias=True), repeat=1)
        print_row(f"36 models, {count} studies", durations[count], "pm.sample", peer_seconds(data), 100)
    for count in (9, 36, 300):
        data = studies(count)
        theirs = r_seconds(in_r(data), "rma(y, sei = s)", number=20 if count < 100 else 2)
        print_row(
            f"4 models, {count} studies", seconds(lambda data=data: inclusion(data)), "metafor::rma", theirs
        )

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bem.csv")
        jf.datasets.bem().to_csv(file, index=False)
        theirs = process_seconds(rscript(f"print(metafor::rma(d, sei = se, data = read.csv('{file}')))"), 1)
        first = f"import jeffreys as jf; jf.bayes_factor(jf.MetaAnalysis(*{np.array(studies(9)).tolist()}))"
        print_row(
            "4 models, first call in a process", process_seconds(python(first), 1), "Rscript, rma", theirs, 1
        )
        command = [sys.executable, "-m", "jeffreys", "meta", file, "--estimate", "d", "--error", "se"]
        print_row("`jeffreys meta`", process_seconds(command, 1), "Rscript, rma", theirs, 1)
    per_study = ", ".join(f"{readable(duration / count)} at {count}" for count, duration in durations.items())
    print(f"\nThe 36 models take, for each study, {per_study}.")


if __name__ == "__main__":
    main()
