"""The two routes against each other on seeded random studies and hypotheses, extremes included.

Arguments: [cases for each family] [seed] [family ...]
"""

import sys

import numpy as np
import pandas as pd

import jeffreys as jf


def spread(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def size(rng, least):
    return round(spread(rng, least, 300 if rng.random() < 0.6 else 1e8))


def on_effect(rng, study):
    centre, scale = study.test_value, spread(rng, 1e-4, 100)
    loc = centre + rng.choice([0, rng.normal(0, 0.4)])
    prior = [
        study.default_alternative(),
        jf.Cauchy(loc, scale),
        jf.Normal(loc, scale),
        jf.StudentT(loc, scale, spread(rng, 1, 50)),
    ][rng.integers(4)]
    ends = centre - spread(rng, 1e-3, 0.3), centre + spread(rng, 1e-3, 0.3)
    cuts = [prior.greater(), prior.less(), prior.between(*ends), prior.outside(*ends)]
    nulls = [jf.PointNull(), jf.PeriPointNull(scale), jf.ShrinkingPeriNull(1)]
    return study, [prior, prior, *cuts, *nulls][rng.integers(9)]


def on_g(rng):
    return [
        jf.ZellnerSiow(spread(rng, 0.05, 5)),
        jf.HyperG(rng.uniform(2.2, 4)),
        jf.HyperGN(rng.uniform(2.2, 4)),
        jf.GPrior(spread(rng, 1, 1e4)),
    ][rng.integers(4)]


def t_test(rng):
    t = rng.normal(0, 2.5) if rng.random() < 0.7 else rng.choice([-1, 1]) * spread(rng, 5, 1e5)
    return on_effect(rng, jf.TTest.from_t(t, size(rng, 2), size(rng, 2) if rng.random() < 0.5 else None))


def binomial(rng):
    n, rate = size(rng, 1), rng.uniform(0.35, 0.65)
    successes = rng.choice([0, n, rng.binomial(n, rate), rng.integers(n + 1)])
    return on_effect(rng, jf.Binomial(successes, n, test_value=rate))


def correlation(rng):
    return on_effect(
        rng, jf.Correlation.from_r(np.tanh(rng.choice([-1, 1]) * spread(rng, 1e-3, 5)), size(rng, 3))
    )


def rate(rng):
    exposure = spread(rng, 0.1, 1e7)
    return on_effect(rng, jf.PoissonRate(rng.poisson(exposure * spread(rng, 0.5, 2)), exposure))


def joint(rng):
    return on_effect(rng, jf.Joint([jf.TTest.from_t(rng.normal(1, 2), size(rng, 2)) for _ in range(3)]))


def regression(rng):
    k = int(rng.choice([1, 3, 12]))
    r2 = rng.choice([spread(rng, 1e-9, 0.5), rng.random(), 1 - spread(rng, 1e-9, 0.5)])
    return jf.Regression.from_r2(r2, k + size(rng, 2), k), on_g(rng)


def contingency(rng):
    fixed = [None, "total", "rows", "columns", "both"][rng.integers(5)]
    shape = (2, 2) if fixed == "both" else [(2, 2), (2, 3), (4, 3)][rng.integers(3)]
    table = rng.poisson(spread(rng, 2, 1e4) * rng.gamma(3, 1 / 3, shape))
    return jf.Contingency(table, fixed=fixed), [jf.Dirichlet(spread(rng, 1, 10)), jf.PointNull()][
        rng.integers(2)
    ]


def anova(rng):
    subjects, effect = int(rng.choice([4, 12])), spread(rng, 0.05, 10)
    a, b, subject = np.indices((2, 3, subjects)).reshape(3, -1)
    y = effect * (a + rng.normal(size=3)[b]) + rng.normal(size=subjects)[subject] + rng.normal(size=len(a))
    data = pd.DataFrame({"y": y, "a": a.astype(str), "b": b.astype(str), "id": subject.astype(str)})
    study = jf.Anova("y ~ a * b", data, random=["id"] * int(rng.integers(2)))
    return study, jf.Terms([[], ["b"], ["a", "b"], ["a", "b", "a:b"]][rng.integers(4)])


def glm(rng):
    x = rng.normal(size=(round(spread(rng, 30, 1000)), 3))
    linear = rng.normal() + x @ rng.normal(0, spread(rng, 0.05, 0.7), 3)
    family = ["binomial", "poisson"][rng.integers(2)]
    y = rng.binomial(1, 1 / (1 + np.exp(-linear))) if family == "binomial" else rng.poisson(np.exp(linear))
    rows = pd.DataFrame(x, columns=list("abc")).assign(y=y)
    return jf.GLM("y ~ .", rows, family=family, allow_overdispersion=True), on_g(rng)


def sweep(family, cases, seed):
    """Prints a row of the table. Anything amiss goes to standard error, with the seed that repeats it."""
    gaps, differences, withheld = [], [], 0
    for case in range(cases):
        study, hypothesis = family(np.random.default_rng([seed, case]))
        try:
            found = jf.evidence(study, hypothesis, method="bridge", random_seed=case, progressbar=False)
        except jf.UnreliableEstimate as error:
            withheld += 1
            print(f"[{seed}, {case}] {study}: {error}", file=sys.stderr)
            continue
        if found.error:
            gaps.append(abs(found.gap))
            differences.append(abs(found.log_marginal - found.quadrature))
        if abs(found.gap) > 4 or found.error > 0.01:
            print(f"[{seed}, {case}] {found}", file=sys.stderr)
    covered = f"{np.mean(np.less(gaps, 1.96)):.0%}"
    row = (
        family.__name__.replace("_", " "),
        cases,
        withheld,
        covered,
        f"{max(gaps):.1f}",
        f"{max(differences):.1e}",
    )
    print("| " + " | ".join(map(str, row)) + " |", flush=True)


if __name__ == "__main__":
    print("| Family | Cases | Withheld | Within 1.96 errors | Largest gap (errors) | Largest difference |")
    print("|---|--:|--:|--:|--:|--:|")
    cases, seed = (int(each) for each in (sys.argv[1:3] + ["100", "0"][len(sys.argv) - 1 :]))
    for family in (t_test, binomial, correlation, rate, joint, regression, contingency, anova, glm):
        if family.__name__ in sys.argv[3:] or not sys.argv[3:]:
            sweep(family, cases, seed)
