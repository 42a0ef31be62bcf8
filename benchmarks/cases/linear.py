"""Regression, ANOVA and generalised linear models."""

from benchmarks.cases.case import Case, base_r, bayes_factor, r_package
from benchmarks.targets import data

AVERAGE = "jf.average(jf.Regression('y ~ .', data)).summary()"
# alpha is the square of the Zellner-Siow scale.
BAS_LM = "fit <- bas.lm(y ~ ., d, prior = 'JZS', alpha = 1 / 8, n.models = 2^(ncol(d) - 1))"
BAS_GLM = (
    "fit <- bas.glm(y ~ ., binomial(), d, betaprior = CCH(0.5, 2, 0), {}); summary(fit); confint(coef(fit))"
)
LOGISTIC = "jf.average(jf.GLM('y ~ .', data, family='binomial'), random_seed=1{}).summary()"
EVERY_LOGISTIC = r_package("BAS", BAS_GLM.format("method = 'deterministic'"))


def models(formula, random=()):
    return f"jf.average(jf.Anova('{formula}', data, random={random!r})).models(None)"


def anova_bf(formula, random="NULL", **options):
    return bayes_factor(f"anovaBF({formula}, d, whichRandom = {random}, progress = FALSE)", **options)


def both_fits(package, call, random):
    """By maximum likelihood, with and without the effect."""
    return r_package(package, f"for (f in c(y ~ a + {random}, y ~ {random})) {call}", is_lesser=True)


def repeated(n):
    return data.factorial({"id": n, "a": 2, "b": 3})


def ten_levels(n):
    return data.factorial({"g": 10}, n // 10)


def five_factors(n):
    rows = data.factorial({"id": n, "a": 2, "b": 2, "c": 2, "e": 2})
    return rows.assign(g=rows["id"].str[2:].astype(int).mod(2).map({0: "young", 1: "old"}))


REGRESSION = [
    Case(
        "Regression, {n} rows",
        lambda n: data.regression(n, 10),
        (100, 100_000),
        "jf.bayes_factor(jf.Regression('y ~ .', data)).log_bf10",
        "regression data.csv 'y ~ .' --null 1",
        [bayes_factor("lmBF(reformulate(names(d)[1:10], 'y'), d)")],
    ),
    Case(
        "One slope, {n} rows",
        lambda n: data.regression(n, 10),
        (100, 100_000),
        "jf.bayes_factor(jf.Regression('y ~ .', data).effect('x1')).bf10",
        "regression data.csv 'y ~ .' --effect x1",
        [
            bayes_factor(
                "lmBF(reformulate(names(d)[1:10], 'y'), d) / lmBF(reformulate(names(d)[c(1, 3:10)], 'y'), d)"
            )
        ],
    ),
    Case(
        "Regression average, {n} predictors",
        lambda n: data.regression(100, n),
        (10, 15, 17, 24),
        AVERAGE,
        "regression data.csv 'y ~ .'",
        [r_package("BAS", f"{BAS_LM}; confint(coef(fit))", most=17)],
    ),
    Case(
        "Regression average, {n} predictors", lambda n: data.regression(100, n), (30,), AVERAGE, once_from=30
    ),
    Case(
        "Regression average, 10 predictors, {n} rows",
        lambda n: data.regression(n, 10),
        (100_000,),
        AVERAGE,
        "regression data.csv 'y ~ .'",
        [r_package("BAS", f"{BAS_LM}; confint(coef(fit))")],
    ),
    Case(
        "Averaged predictions, {n} rows",
        lambda n: data.regression(n, 10),
        (100,),
        "jf.average(jf.Regression('y ~ .', data)).predict(data)",
        "",
        [r_package("BAS", f"{BAS_LM}; confint(predict(fit, d, se.fit = TRUE))")],
    ),
]

ANOVA = [
    Case(
        "3 × 4 ANOVA, unbalanced, up to {n} a cell",
        lambda n: data.factorial({"a": 3, "b": 4}, n, keep=0.7),
        (12, 1000),
        models("y ~ a * b"),
        "anova data.csv 'y ~ a * b'",
        [anova_bf("y ~ a * b")],
    ),
    Case(
        "2 × 3 × 2 ANOVA, {n} a cell",
        lambda n: data.factorial({"a": 2, "b": 3, "c": 2}, n),
        (10,),
        models("y ~ a * b * c"),
        "anova data.csv 'y ~ a * b * c'",
        [anova_bf("y ~ a * b * c")],
    ),
    Case(
        "Four factors, 167 models, {n} a cell",
        lambda n: data.factorial({"a": 2, "b": 2, "c": 2, "e": 2}, n),
        (10,),
        models("y ~ a * b * c * e"),
        "anova data.csv 'y ~ a * b * c * e'",
        [anova_bf("y ~ a * b * c * e")],
    ),
    Case(
        "Five factors, 7,580 models, {n} subjects",
        five_factors,
        (40,),
        models("y ~ a * b * c * e * g", "id"),
        "anova data.csv 'y ~ a * b * c * e * g' --random id",
    ),
    Case(
        "Repeated measures, {n} subjects",
        repeated,
        (30, 1000),
        models("y ~ a * b + id", "id"),
        "anova data.csv 'y ~ a * b + id' --random id",
        [anova_bf("y ~ a * b + id", "'id'", most=30)],
    ),
    Case(
        "Repeated measures with slopes, {n} subjects",
        repeated,
        (30, 1000),
        models("y ~ a * b", "id"),
        "anova data.csv 'y ~ a * b' --random id",
        [
            bayes_factor(
                "for (fixed in c('', 'a +', 'b +', 'a + b +', 'a * b +'))"
                " lmBF(as.formula(paste('y ~', fixed, 'id + id:a + id:b')), d, whichRandom = c('id', 'id:a', 'id:b'),"
                " progress = FALSE)",
                most=30,
            )
        ],
    ),
    Case(
        "Trials, a fifth missing, {n} subjects",
        lambda n: data.factorial({"id": n, "a": 2}, 10, keep=0.8),
        (30, 1000),
        "jf.bayes_factor(jf.Anova('y ~ a', data, random='id')).bf10",
        "anova data.csv 'y ~ a' --random id --null 1",
        [both_fits("lme4", "lmer(f, d, REML = FALSE)", "(a | id)")],
    ),
    Case(
        "{n} subjects crossed with {n} items",
        data.crossed,
        (30, 200),
        "jf.bayes_factor(jf.Anova('y ~ a', data, random=['s', 'i'])).bf10",
        "anova data.csv 'y ~ a' --random s --random i --null 1",
        [both_fits("lme4", "lmer(f, d, REML = FALSE)", "(a | s) + (a | i)")],
        once_from=200,
    ),
    Case(
        "Post hoc tests of 45 pairs, {n} rows",
        ten_levels,
        (300, 100_000),
        "jf.post_hoc(jf.Anova('y ~ g', data), 'g')",
        "anova data.csv 'y ~ g' --post-hoc g",
        [
            bayes_factor(
                "s <- split(d$y, d$g); combn(10, 2, function(p) extractBF(ttestBF(s[[p[1]]], s[[p[2]]]))$bf)"
            )
        ],
    ),
    Case(
        "One contrast, {n} rows",
        ten_levels,
        (300, 100_000),
        "jf.bayes_factor(jf.Anova('y ~ g', data).effect('g[g1] - g[g0]')).bf10",
        "anova data.csv 'y ~ g' --effect 'g[g1] - g[g0]'",
        [base_r("lm", "summary(lm(y ~ g, d))")],
    ),
    Case(
        "Order of four levels, {n} rows",
        ten_levels,
        (300, 10_000),
        "jf.bayes_factor(jf.Anova('y ~ g', data), jf.Order('g9 > g6 > g3 > g0')).log_bf10",
        "anova data.csv 'y ~ g' --order 'g9 > g6 > g3 > g0'",
        [
            bayes_factor(
                "m <- posterior(lmBF(y ~ g, d), iterations = 10000, progress = FALSE);"
                "mean(m[, 'g-g9'] > m[, 'g-g6'] & m[, 'g-g6'] > m[, 'g-g3'] & m[, 'g-g3'] > m[, 'g-g0'])"
            )
        ],
    ),
    Case(
        "Marginal means and R², {n} a cell",
        lambda n: data.factorial({"a": 2, "b": 3}, n),
        (10,),
        "found = jf.average(jf.Anova('y ~ a * b', data)); jf.marginal_means(found, 'a:b'); jf.r_squared(found)",
        "",
        [
            bayes_factor(
                "b <- anovaBF(y ~ a * b, d, progress = FALSE);"
                "for (k in 1:4) posterior(b, k, iterations = 10000, progress = FALSE)"
            )
        ],
    ),
]

GLM = [
    Case(
        "Logistic average, {n} predictors, 200 rows",
        lambda n: data.glm(200, n),
        (7, 10, 14),
        LOGISTIC.format(""),
        "glm data.csv 'y ~ .' --family binomial",
        [EVERY_LOGISTIC],
    ),
    Case(
        "Logistic average, 10 predictors, {n} rows",
        lambda n: data.glm(n, 10),
        (5000,),
        LOGISTIC.format(""),
        "glm data.csv 'y ~ .' --family binomial",
        [EVERY_LOGISTIC],
    ),
    Case(
        "Logistic search, {n} predictors, 500 rows",
        lambda n: data.glm(500, n),
        (30,),
        LOGISTIC.format(""),
        "",
        [
            r_package(
                "BAS",
                BAS_GLM.format("method = 'MCMC', MCMC.iterations = 2e4, n.models = 2e4"),
                is_lesser=True,
            )
        ],
        once_from=30,
    ),
    Case(
        "One logistic slope, {n} rows",
        lambda n: data.glm(n, 5),
        (200, 20_000),
        "jf.bayes_factor(jf.GLM('y ~ .', data, family='binomial').effect('x4')).bf10",
        "glm data.csv 'y ~ .' --family binomial --effect x4",
        [base_r("glm", "summary(glm(y ~ ., binomial(), d))")],
    ),
    Case(
        "Poisson regression, {n} rows",
        lambda n: data.glm(n, 5, size=0.5, family="poisson"),
        (200, 20_000),
        "jf.bayes_factor(jf.GLM('y ~ .', data, family='poisson')).log_bf10",
        "glm data.csv 'y ~ .' --family poisson --null 1",
        [base_r("glm", "for (f in c(y ~ ., y ~ 1)) glm(f, poisson(), d)")],
    ),
    Case(
        "Negative binomial regression, {n} rows",
        lambda n: data.glm(n, 5, intercept=1, size=0.5, family="negative_binomial"),
        (200, 5000),
        "jf.bayes_factor(jf.GLM('y ~ .', data, family='negative_binomial')).log_bf10",
        "glm data.csv 'y ~ .' --family negative_binomial --null 1",
        [
            r_package(
                "glmmTMB",
                "for (f in c(y ~ x0 + x1 + x2 + x3 + x4, y ~ 1)) glmmTMB(f, d, nbinom2)",
                is_lesser=True,
            )
        ],
    ),
    Case(
        "Mixed logistic, {n} subjects crossed with {n} items",
        data.crossed_successes,
        (24, 60),
        "jf.bayes_factor(jf.GLM('y ~ a + (a | s) + (1 | i)', data, family='binomial')).bf10",
        "glm data.csv 'y ~ a + (a | s) + (1 | i)' --family binomial --null 1",
        [both_fits("lme4", "glmer(f, d, binomial)", "(a | s) + (1 | i)")],
        once_from=60,
    ),
]

GROUPS = {"regression": REGRESSION, "anova": ANOVA, "glm": GLM}
