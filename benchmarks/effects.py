"""t tests, correlations and proportions by quadrature, through the public calls, building the study included."""

import itertools

import numpy as np
import pingouin
from timing import print_header, print_row, process_seconds, python, r_seconds, rscript, seconds

import jeffreys as jf

rng = np.random.default_rng()
t, r = rng.normal(0, 2.5, 10**6), rng.uniform(-0.8, 0.8, 10**6)
n1, n2 = rng.integers(5, 500, (2, 10**6))
# Every call gets other numbers, so that no cache can help.
tests = itertools.cycle(zip(t[:500].tolist(), n1[:500].tolist(), n2[:500].tolist(), strict=True))
pairs = itertools.cycle(zip(r[:500].tolist(), n1[:500].tolist(), strict=True))
counts = itertools.cycle(zip(rng.binomial(n1[:500], 0.55).tolist(), n1[:500].tolist(), strict=True))


def t_test(alternative=None, null=None):
    return jf.bayes_factor(jf.TTest.from_t(*next(tests)), alternative, null).bf10


def in_r(call):
    draw = "t <- rnorm(1, 0, 2.5); n <- sample(5:500, 2);"
    return r_seconds("library(BayesFactor)", draw + call)


print_header("Tests of one effect")
one_t = seconds(lambda: pingouin.bayesfactor_ttest(*next(tests)))
print_row("Default t test", seconds(t_test), "pingouin", one_t)
many = seconds(lambda: jf.bayes_factor(jf.TTest.from_t(t, n1, n2)).bf10, repeat=2) / len(t)
print_row("Each of a million t tests", many, "pingouin", one_t, 100)
tstat = in_r("ttest.tstat(t, n[1], n[2])")
informed = seconds(lambda: t_test(jf.StudentT(loc=0.35, scale=0.102, df=3)))
print_row("Informed t test", informed, "BayesFactor (its default prior)", tstat, 10)
one_sided = in_r("ttest.tstat(t, n[1], n[2], nullInterval = c(0, Inf))")
print_row("One-sided t test", seconds(lambda: t_test(jf.Cauchy().greater())), "BayesFactor", one_sided, 10)
interval = in_r("for (out in c(FALSE, TRUE)) ttest.tstat(t, n[1], n[2], c(-0.1, 0.1), complement = out)")
print_row(
    "Interval null", seconds(lambda: t_test(null=jf.IntervalNull(-0.1, 0.1))), "BayesFactor", interval, 10
)

pearson = seconds(lambda: pingouin.bayesfactor_pearson(*next(pairs)))
ours = seconds(lambda: jf.bayes_factor(jf.Correlation.from_r(*next(pairs))).bf10)
print_row("Correlation", ours, "pingouin", pearson)
many = seconds(lambda: jf.bayes_factor(jf.Correlation.from_r(r, n1)).bf10, repeat=2) / len(r)
print_row("Each of a million correlations", many, "pingouin", pearson)
ours = seconds(
    lambda: jf.bayes_factor(jf.Correlation.from_r(*next(pairs)), jf.StretchedBeta().greater()).bf10
)
theirs = seconds(lambda: pingouin.bayesfactor_pearson(*next(pairs), alternative="greater"))
print_row("One-sided correlation", ours, "pingouin", theirs)
ours = seconds(lambda: jf.bayes_factor(jf.Binomial(*next(counts))).bf10)
print_row("Proportion", ours, "pingouin", seconds(lambda: pingouin.bayesfactor_binom(*next(counts))))

for size in (50, 500_000):
    x, y = rng.normal(size=(2, size))
    setup = f"library(BayesFactor); x <- rnorm({size}); y <- rnorm({size})"
    ours = seconds(lambda x=x, y=y: jf.bayes_factor(jf.TTest(x, y)).bf10)
    print_row(f"t test on 2 × {size:,} values", ours, "BayesFactor", r_seconds(setup, "ttestBF(x, y)", 10))
    ours = seconds(lambda x=x, y=y: jf.bayes_factor(jf.Correlation(x, y)).bf10)
    print_row(
        f"Correlation of {size:,} pairs", ours, "BayesFactor", r_seconds(setup, "correlationBF(x, y)", 5)
    )

ours = process_seconds(
    python("import jeffreys as jf; print(jf.bayes_factor(jf.TTest.from_t(2, 47, 43)).bf10)")
)
theirs = process_seconds(rscript("suppressMessages(library(BayesFactor)); ttest.tstat(2, 47, 43)"))
print_row("One t test in a fresh process", ours, "Rscript, BayesFactor", theirs)
