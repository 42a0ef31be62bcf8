"""Tests from summary statistics in a process that has made one already, building the study included."""

import itertools

import numpy as np
import pingouin
from benchmarks.measure import in_r, seconds
from benchmarks.tables import beside, header, readable, row

import jeffreys as jf

rng = np.random.default_rng(20)
t, r = rng.normal(0, 2.5, 10**6), rng.uniform(-0.8, 0.8, 10**6)
n1, n2 = rng.integers(5, 500, (2, 10**6))
# Every call gets other numbers, so that no cache can help.
tests = itertools.cycle(zip(t[:500].tolist(), n1[:500].tolist(), n2[:500].tolist(), strict=True))
pairs = itertools.cycle(zip(r[:500].tolist(), n1[:500].tolist(), strict=True))
counts = itertools.cycle(zip(rng.binomial(n1[:500], 0.55).tolist(), n1[:500].tolist(), strict=True))


def t_test(alternative=None, null=None):
    return jf.bayes_factor(jf.TTest.from_t(*next(tests)), alternative, null).bf10


def correlation(alternative=None):
    return jf.bayes_factor(jf.Correlation.from_r(*next(pairs)), alternative).bf10


def their_t_test():
    return pingouin.bayesfactor_ttest(*next(tests))


def their_correlation():
    return pingouin.bayesfactor_pearson(*next(pairs))


def beside_pingouin(case, ours, theirs, count=1):
    ours, theirs = seconds(ours, theirs)
    print(row(case, "pingouin", beside(ours / count, theirs), readable(theirs)))


def beside_r(case, ours, call, peer="BayesFactor"):
    theirs = in_r("library(BayesFactor)", f"t <- rnorm(1, 0, 2.5); n <- sample(5:500, 2); {call}").repeat
    print(row(case, peer, beside(*seconds(ours), theirs), readable(theirs)))
    return not isinstance(theirs, str)


print(header("Case", "Peer", "Repeat", "Peer's repeat", text=2))
beside_pingouin("Default t test", t_test, their_t_test)
beside_pingouin(
    "Each of a million t tests",
    lambda: jf.bayes_factor(jf.TTest.from_t(t, n1, n2)).bf10,
    their_t_test,
    len(t),
)
has_run = [
    beside_r(
        "Informed t test",
        lambda: t_test(jf.StudentT(loc=0.35, scale=0.102, df=3)),
        "ttest.tstat(t, n[1], n[2])",
        "BayesFactor, with its default prior",
    ),
    beside_r(
        "One-sided t test", lambda: t_test(jf.Cauchy().greater()), "ttest.tstat(t, n[1], n[2], c(0, Inf))"
    ),
    beside_r(
        "Interval null",
        lambda: t_test(null=jf.IntervalNull(-0.1, 0.1)),
        "for (out in c(FALSE, TRUE)) ttest.tstat(t, n[1], n[2], c(-0.1, 0.1), complement = out)",
    ),
]
beside_pingouin("Correlation", correlation, their_correlation)
beside_pingouin(
    "Each of a million correlations",
    lambda: jf.bayes_factor(jf.Correlation.from_r(r, n1)).bf10,
    their_correlation,
    len(r),
)
beside_pingouin(
    "One-sided correlation",
    lambda: correlation(jf.StretchedBeta().greater()),
    lambda: pingouin.bayesfactor_pearson(*next(pairs), alternative="greater"),
)
beside_pingouin(
    "Proportion",
    lambda: jf.bayes_factor(jf.Binomial(*next(counts))).bf10,
    lambda: pingouin.bayesfactor_binom(*next(counts)),
)
raise SystemExit(not all(has_run))
