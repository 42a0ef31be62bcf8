"""One or two samples, counts, tables of many tests, and meta-analyses."""

from benchmarks.cases.case import (
    Case,
    Peer,
    base_r,
    bayes_factor,
    jags,
    pingouin,
    r_package,
    written_in_r,
)
from benchmarks.targets import data

BY_GROUP = "data.csv --value y --group g"
SPLIT = "d$y[d$g == 'a'], d$y[d$g == 'b']"


def of_groups(family):
    return f"jf.bayes_factor(jf.{family}.from_frame(data, 'y', 'g')).bf10"


def rank_peers(gibbs, samples):
    """The sampler's time grows with the square of n."""
    return [
        written_in_r("5,000 Gibbs sweeps in R", f"{gibbs}({samples}, 5000)", most=200),
        base_r("wilcox.test", f"wilcox.test({samples})", least=201),
    ]


def columns(n):
    return data.correlated(200, [f"v{each}" for each in range(n)])


SAMPLES = [
    Case(
        "t test from t and n",
        None,
        (47,),
        "jf.bayes_factor(jf.TTest.from_t(2, n, 43)).bf10",
        "ttest --t 2 --n1 {n} --n2 43",
        [bayes_factor("ttest.tstat(2, n, 43)")],
        has_repeat=False,
    ),
    Case(
        "t test, {n} rows",
        data.two_groups,
        (100, 200_000),
        of_groups("TTest"),
        f"ttest {BY_GROUP}",
        [bayes_factor(f"ttestBF({SPLIT})")],
    ),
    Case(
        "Welch's test, {n} rows",
        data.two_groups,
        (100, 200_000),
        of_groups("Welch"),
        f"welch {BY_GROUP}",
        [jags(f"for (effect in 0:1) two_groups({SPLIT}, effect, unequal = 1)")],
    ),
    Case(
        "Robust t test, {n} rows",
        data.two_groups,
        (40, 10_000),
        "jf.average(jf.RobustTTest.from_frame(data, 'y', 'g')).inclusion()",
        f"robust-ttest {BY_GROUP}",
        [jags(f"for (e in 0:1) for (u in 0:1) for (h in 0:1) two_groups({SPLIT}, e, u, h)", most=40)],
    ),
    Case(
        "Mann-Whitney, {n} values",
        data.two_groups,
        (30, 200, 5000),
        of_groups("MannWhitney"),
        f"mann-whitney {BY_GROUP}",
        rank_peers("mann_whitney", SPLIT),
    ),
    Case(
        "Mann-Whitney, {n} ratings",
        data.ratings,
        (60, 100_000),
        of_groups("MannWhitney"),
        f"mann-whitney {BY_GROUP}",
        rank_peers("mann_whitney", SPLIT),
    ),
    Case(
        "Signed rank, {n} values",
        data.two_groups,
        (30, 5000),
        "jf.bayes_factor(jf.SignedRank(data.y)).bf10",
        "signed-rank data.csv --value y",
        rank_peers("signed_rank", "d$y"),
    ),
    Case(
        "Correlation, {n} pairs",
        data.correlated,
        (50, 500_000),
        "jf.bayes_factor(jf.Correlation(data.x, data.y)).bf10",
        "correlation data.csv --x x --y y",
        [bayes_factor("correlationBF(d$x, d$y)")],
    ),
    Case(
        "Partial correlation, {n} rows",
        lambda n: data.correlated(n, list("xyuv")),
        (100, 100_000),
        "jf.bayes_factor(jf.Correlation(data.x, data.y, data[['u', 'v']])).bf10",
        "correlation data.csv --x x --y y --controls u v",
        [pingouin("pg.bayesfactor_pearson(pg.partial_corr(data, 'x', 'y', ['u', 'v']).r.iloc[0], n - 2)")],
    ),
    Case(
        "Kendall's τ, {n} pairs",
        data.correlated,
        (100, 5000),
        "jf.bayes_factor(jf.Kendall(data.x, data.y)).bf10",
        "kendall data.csv --x x --y y",
        [base_r("cor.test", "cor.test(d$x, d$y, method = 'kendall')")],
    ),
    Case(
        "t tests of {n} outcomes",
        lambda n: columns(n).assign(g=["a", "b"] * 100),
        (5, 100),
        "jf.each_outcome(jf.TTest, data, list(data)[:-1], 'g')",
        lambda n: f"outcomes data.csv --group g --values {' '.join(columns(n))}",
        [pingouin("for v in list(data)[:-1]: pg.ttest(data[v][data.g == 'a'], data[v][data.g == 'b'])")],
    ),
    Case(
        "Correlation matrix, {n} columns",
        columns,
        (8, 100),
        "jf.correlation_matrix(data)",
        "correlations data.csv",
        [
            pingouin("pg.pairwise_corr(data)", most=8),
            pingouin("pg.pairwise_corr(data)", least=9, is_slow=True),
        ],
    ),
]

COUNTS = [
    Case(
        "Proportion, {n} rows",
        data.successes,
        (100, 200_000),
        "jf.bayes_factor(jf.Binomial.from_outcomes(data.y)).bf10",
        "binomial data.csv --value y --success 1",
        [bayes_factor("proportionBF(sum(d$y), n, 0.5)")],
    ),
    Case(
        "Two proportions, {n} rows",
        data.successes,
        (100, 200_000),
        of_groups("TwoProportions"),
        f"proportions {BY_GROUP}",
        [jags("for (effect in 0:1) two_proportions(tapply(d$y, d$g, sum), table(d$g), effect)")],
    ),
    Case(
        "Rate, {n} events",
        None,
        (17, 100_000),
        "jf.bayes_factor(jf.PoissonRate(n, n)).bf10",
        "rate --events {n} --exposure {n}",
        [base_r("poisson.test", "poisson.test(n, n)")],
    ),
    Case(
        "Reported estimate",
        None,
        (1,),
        "jf.bayes_factor(jf.ReportedEstimate(5.5, 3.2), jf.Cauchy(0, 4)).bf10",
        "estimate --estimate 5.5 --error 3.2 --alternative 'Cauchy(0, 4)'",
        [
            base_r(
                "integrate",
                "integrate(function(x) dnorm(5.5, x, 3.2) * dcauchy(x, 0, 4), -Inf, Inf)$value / dnorm(5.5, 0, 3.2)",
                is_lesser=False,
            )
        ],
    ),
    Case(
        "Multinomial, {n} rows",
        lambda n: data.categories(n, 6),
        (100, 200_000),
        "jf.bayes_factor(jf.Multinomial.from_frame(data, 'a')).bf10",
        "multinomial data.csv --value a",
        [base_r("chisq.test", "chisq.test(table(d$a))")],
    ),
    Case(
        "Order of six categories, {n} rows",
        lambda n: data.categories(n, 6),
        (100, 200_000),
        "jf.bayes_factor(jf.Multinomial.from_frame(data, 'a'), jf.Order('a > b > c > d > e > f')).bf10",
        "multinomial data.csv --value a --order 'a > b > c > d > e > f'",
        [
            Peer(
                "Counting 100,000 draws in R",
                "NULL",
                "m <- matrix(rgamma(6e5, table(d$a) + 1), 6); mean(colSums(diff(m) < 0) == 5)",
                is_lesser=True,
            )
        ],
    ),
    Case(
        "Contingency table, {n} rows",
        lambda n: data.categories(n, *((2, 2) if n < 1000 else (6, 8))),
        (100, 200_000),
        "jf.bayes_factor(jf.Contingency.from_frame(data, 'a', 'b', fixed='total')).bf10",
        "contingency data.csv --rows a --columns b --fixed total",
        [bayes_factor("contingencyTableBF(table(d$a, d$b), 'jointMulti')")],
    ),
]

META = "meta data.csv --estimate d --error se"
SELECTION = """fit <- rma(d, sei = se, data = d)
for (steps in list(0.05, c(0.05, 0.1))) try(selmodel(fit, 'stepfun', alternative = 'two.sided', steps = steps))
for (steps in list(0.05, c(0.025, 0.05), c(0.05, 0.5), c(0.025, 0.05, 0.5)))
  try(selmodel(fit, 'stepfun', steps = steps))
rma(d ~ se, sei = se, data = d); rma(d ~ I(se^2), sei = se, data = d)"""
META_ANALYSES = [
    Case(
        "Meta-analysis, {n} studies",
        data.studies,
        (12, 300),
        "jf.average(jf.MetaAnalysis(data.d, data.se)).inclusion()",
        META,
        [
            jags("meta_analysis(d$d, d$se, 0, 1); for (random in 0:1) meta_analysis(d$d, d$se, 1, random)"),
            r_package("metafor", "rma(d, sei = se, data = d)", is_lesser=True),
        ],
    ),
    Case(
        "Meta-regression, {n} studies",
        data.studies,
        (12, 300),
        "jf.average(jf.MetaAnalysis(data.d, data.se, moderators=data[['age']])).inclusion()",
        f"{META} --moderators age",
        [r_package("metafor", "rma(d ~ age, sei = se, data = d)", is_lesser=True)],
    ),
    Case(
        "Publication bias, {n} studies",
        data.studies,
        (36, 300),
        "jf.average(jf.MetaAnalysis(data.d, data.se, bias=True)).inclusion()",
        f"{META} --bias positive",
        [r_package("metafor", SELECTION, is_lesser=True)],
    ),
]

GROUPS = {"samples": SAMPLES, "counts": COUNTS, "meta": META_ANALYSES}
