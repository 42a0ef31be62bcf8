"""The verbs beyond one Bayes factor, planning, and reports."""

import shlex

from benchmarks.cases.case import Case, bayes_factor, pingouin
from benchmarks.targets import data

T_TEST = "jf.TTest.from_frame(data, 'y', 'g')"
THIRST = "jf.TTest.from_t(2, 47, 43)"


def two_by_three(n):
    return data.factorial({"a": 2, "b": 3}, n // 6)


VERBS = [
    Case(
        "Posterior of a t test, {n} rows",
        data.two_groups,
        (100, 2000),
        f"jf.posterior({T_TEST}).interval()",
        "",
        [
            bayes_factor(
                "m <- posterior(ttestBF(formula = y ~ g, data = d), iterations = 10000, progress = FALSE);"
                "quantile(m[, 'delta'], c(0.025, 0.975))"
            )
        ],
    ),
    Case(
        "Robustness of a t test, {n} scales",
        None,
        (50, 1000),
        f"jf.robustness({THIRST}, scale=np.linspace(0.03, 1.5, n))",
        "",
        [pingouin("for scale in np.linspace(0.03, 1.5, n): pg.bayesfactor_ttest(2.0, 47, 43, r=scale)")],
        setup="import numpy as np",
    ),
    Case(
        "Robustness of a regression, {n} scales",
        lambda n: data.regression(100, 5),
        (50,),
        "jf.robustness(jf.Regression('y ~ .', data), scale=np.linspace(0.03, 1.5, n))",
        "",
        [
            bayes_factor(
                "r2 <- summary(lm(y ~ ., d))$r.squared;"
                "for (r in seq(0.03, 1.5, length.out = n)) linearReg.R2stat(100, 5, r2, r)"
            )
        ],
        setup="import numpy as np",
    ),
    Case(
        "Sequential t test, {n} rows",
        data.two_groups,
        (100, 5000),
        "jf.sequential(jf.TTest(data.y))",
        "",
        [
            pingouin(
                "seen = data.y.expanding(2); t = seen.mean() / seen.sem()\n"
                "for k in range(1, n): pg.bayesfactor_ttest(float(t[k]), k + 1)"
            )
        ],
    ),
    Case(
        "Sequential regression, {n} rows",
        lambda n: data.regression(n, 5),
        (100, 600),
        "jf.sequential(jf.Regression('y ~ .', data))",
        "",
        [bayes_factor("for (k in 7:n) linearReg.R2stat(k, 5, summary(lm(y ~ ., d[1:k, ]))$r.squared)")],
    ),
    Case(
        "Three hypotheses compared",
        None,
        (1,),
        f"jf.compare({THIRST}, dict(none=jf.PointNull(), up=jf.Cauchy().greater(), down=jf.Cauchy().less()))",
        "",
        [bayes_factor("for (side in list(c(0, Inf), c(-Inf, 0))) ttest.tstat(2, 47, 43, side)")],
    ),
    Case(
        "Replication",
        None,
        (120,),
        f"jf.replication({THIRST}, jf.TTest.from_t(-0.4, n, 118)).bf10",
        "replicate --original t=2 n1=47 n2=43 --new t=-0.4 n1={n} n2=118",
        [bayes_factor("meta.ttestBF(c(2, -0.4), c(47, n), c(43, 118)); ttest.tstat(2, 47, 43)")],
    ),
    Case(
        "One effect in {n} t tests",
        lambda n: data.studies(n).assign(t=lambda rows: 2 + rows.age),
        (5, 200),
        "jf.bayes_factor(jf.Joint([jf.TTest.from_t(t, 40) for t in data.t])).log_bf10",
        "",
        [bayes_factor("meta.ttestBF(d$t, rep(40, n))")],
    ),
    Case("The largest Bayes factor", None, (1,), f"jf.max_bayes_factor({THIRST}).bf10"),
]

# The peer simulates the same job, and tests each data set.
DRAW_T = """rng = np.random.default_rng(1)
def simulate(effect, size, count=1000):
    t = (effect * size**0.5 + rng.normal(size=count)) / np.sqrt(rng.chisquare(size - 1, count) / (size - 1))
    return np.array([pg.bayesfactor_ttest(each, size) for each in t.tolist()])
"""
BISECT = """low, high = 4, 4096
while high - low > 1:
    middle = (low + high) // 2
    low, high = (low, middle) if np.mean(simulate(4 / n**0.5, middle) > 10) >= 0.8 else (middle, high)"""
LOOKS = """sizes = np.arange(1, n + 1)
for x in np.random.default_rng(1).normal(0.3, 1, (1000, n)):
    means = x.cumsum() / sizes
    t = means[9:] / np.sqrt(((x**2).cumsum() / sizes - means**2)[9:] / (sizes[9:] - 1))
    for size, each in enumerate(t.tolist(), 10):
        if not 1 / 10 < pg.bayesfactor_ttest(each, size) < 10:
            break"""
PLANNING = [
    Case(
        "Distribution of the evidence at n = {n}",
        None,
        (50, 2000),
        "jf.sampling_distribution(jf.TTest, 0.1, n).probability(10)",
        "plan ttest --effect 0.1 --groups 1 --n {n}",
        [pingouin(f"{DRAW_T}simulate(0.1, n)")],
    ),
    Case(
        "Sample size near {n}",
        None,
        (50, 2000),
        "jf.sample_size(jf.TTest, 4 / n**0.5).n",
        lambda n: f"plan ttest --effect {4 / n**0.5} --groups 1",
        [pingouin(DRAW_T + BISECT)],
    ),
    Case(
        "Sample size for two proportions",
        None,
        (1,),
        "jf.sample_size(jf.TwoProportions, 1, control=0.3).n",
        "plan proportions --effect 1 --control 0.3",
    ),
    Case(
        "1,000 sequential studies of up to {n}",
        None,
        (50, 500),
        "jf.sequential_design(jf.TTest, 0.3, min_n=10, max_n=n, simulations=1000, random_seed=1)",
        "plan ttest --effect 0.3 --groups 1 --sequential --min-n 10 --max-n {n}",
        [pingouin(LOOKS, is_slow=True)],
    ),
    Case("Ly and Wagenmakers's Figure 1", None, (1,), "jf.planning.peri_null_figure(n)"),
]


def report(name, rows, sizes, command):
    command += " --report out.html --force"
    call = f"main({shlex.split(command)})"
    return Case(name, rows, sizes, call, command, setup="from jeffreys.cli import main", once_from=10_000)


REPORTS = [
    Case(
        "Paragraph for a t test, {n} rows", data.two_groups, (100,), f"jf.bayes_factor({T_TEST}).sentence()"
    ),
    Case(
        "Plot of prior and posterior, as PNG",
        None,
        (1,),
        f"jf.plots.prior_posterior(jf.bayes_factor({THIRST})).figure.savefig('plot.png')",
    ),
    report(
        "Report of a t test, {n} rows", data.two_groups, (100, 200_000), "ttest data.csv --value y --group g"
    ),
    report(
        "Report of a regression, {n} rows",
        lambda n: data.regression(n, 8),
        (100, 20_000),
        "regression data.csv 'y ~ .'",
    ),
    report("Report of an ANOVA, {n} rows", two_by_three, (120, 12_000), "anova data.csv 'y ~ a * b'"),
    report(
        "Report of a logistic average, {n} rows",
        lambda n: data.glm(n, 6),
        (200,),
        "glm data.csv 'y ~ .' --family binomial",
    ),
    report(
        "Report of a meta-analysis, {n} studies", data.studies, (20,), "meta data.csv --estimate d --error se"
    ),
    report(
        "Report of a t test with exported files, {n} rows",
        data.two_groups,
        (100,),
        "ttest data.csv --value y --group g --export files",
    ),
]

GROUPS = {"verbs": VERBS, "planning": PLANNING, "reports": REPORTS}
