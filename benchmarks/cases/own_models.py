"""What needs a sampler: the bridge route of the built-in studies, and users' own models."""

from benchmarks.cases.case import Case, Peer, bayes_factor, jags, pm_sample
from benchmarks.cases.samples import SPLIT
from benchmarks.targets import data

HYPOTHESES = """import numpy as np, pymc as pm
hypotheses = {str(each): each for each in [
    jf.PointNull(), jf.PeriNull(0.05), jf.PeriPointNull(0.05), jf.IntervalNull(-0.1, 0.1),
    jf.Cauchy().outside(-0.1, 0.1), jf.Cauchy(), jf.Cauchy().greater(), jf.Normal(0, 0.5),
    jf.StudentT(0.35, 0.102, df=3).greater(), jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4)),
]}"""
TEN_BY_BRIDGE = "jf.compare(jf.TTest.from_t(2, 47, 43), hypotheses, method='bridge', random_seed=1)"
# That study under the Cauchy prior, as a user of PyMC alone would write it.
PLAIN = """import numpy as np
rng = np.random.default_rng(0)
with pm.Model() as model:
    mu, sigma = pm.Flat("mu"), pm.math.exp(pm.Flat("log_sigma"))
    half = sigma * pm.Cauchy("effect", 0, 2**-0.5) / 2
    pm.Normal("x", mu + half, sigma, observed=rng.normal(0.42, 1, 47))
    pm.Normal("y", mu - half, sigma, observed=rng.normal(0, 1, 43))
sample(model)"""
NO_CACHE = """import os, tempfile
os.environ["NUMBA_CACHE_DIR"] = cache = os.path.abspath(tempfile.mkdtemp(dir="."))
os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={cache}"
"""
MODELS = "from benchmarks.targets import user_models"
ANALYSIS = """study = jf.ModelStudy(*user_models.{}()[:2])
jf.compare(study, hypotheses, method="quadrature")
jf.robustness(study, jf.Cauchy(), scale=np.linspace(0.03, 1.5, 50), method="quadrature")"""


def bridged(name, rows, sizes, study, command, peer=None, **options):
    """By default, beside sampling the same two models."""
    each_model = f"s = {study}\nfor h in (s.default_alternative(), s.default_null()): sample(s.model(h))"
    return Case(
        f"{name} by the bridge",
        rows,
        sizes,
        f"jf.bayes_factor({study}, method='bridge', random_seed=1).log_bf10",
        f"{command} --method bridge --seed 1",
        [peer or pm_sample(each_model, "import jeffreys as jf")],
        **options,
    )


def marginal_likelihood(name, observations, parameters):
    model = f"user_models.normal_means({observations}, {parameters})"
    return Case(
        name,
        None,
        (1,),
        f"assert bridgestats.marginal_likelihood({model}, random_seed=0).reliable",
        "",
        [pm_sample(f"sample({model})", MODELS)],
        setup=f"import bridgestats\n{MODELS}",
        once_from=1,
        has_repeat=False,
    )


def model_study(name, model, **options):
    call = f"model = user_models.{model}()[0]\nfor _ in range(3): sample(model)"
    peer = pm_sample(call, MODELS, "Three runs of `pm.sample`")
    setup = f"{HYPOTHESES}\n{MODELS}"
    return Case(
        name, None, (1,), ANALYSIS.format(model), "", [peer], setup=setup, has_repeat=False, **options
    )


BRIDGE = [
    bridged(
        "t test of {n} rows",
        data.two_groups,
        (100,),
        "jf.TTest.from_frame(data, 'y', 'g')",
        "ttest data.csv --value y --group g",
        jags(f"for (effect in 0:1) two_groups({SPLIT}, effect)"),
    ),
    bridged(
        "Regression of {n} rows",
        lambda n: data.regression(n, 10),
        (100,),
        "jf.Regression('y ~ .', data)",
        "regression data.csv 'y ~ .' --null 1",
    ),
    bridged(
        "Repeated measures of {n} subjects",
        lambda n: data.factorial({"id": n, "a": 2, "b": 3}),
        (30,),
        "jf.Anova('y ~ a * b', data, random='id')",
        "anova data.csv 'y ~ a * b' --random id --null 1",
        bayes_factor(
            "b <- lapply(c(y ~ a * b + id + id:a + id:b, y ~ id + id:a + id:b), lmBF, d,"
            " whichRandom = c('id', 'id:a', 'id:b'), progress = FALSE); b[[1]] / b[[2]]"
        ),
    ),
    bridged(
        "Logistic regression of {n} rows",
        lambda n: data.glm(n, 5),
        (1000,),
        "jf.GLM('y ~ .', data, family='binomial')",
        "glm data.csv 'y ~ .' --family binomial --null 1",
        once_from=1000,
    ),
    Case(
        "Ten hypotheses by the bridge",
        None,
        (1,),
        TEN_BY_BRIDGE,
        "",
        [pm_sample(PLAIN, name="`pm.sample` of one")],
        setup=HYPOTHESES,
    ),
    Case(
        "Ten hypotheses by the bridge, with no disk cache",
        None,
        (1,),
        TEN_BY_BRIDGE,
        "",
        [Peer("`pm.sample` of one", NO_CACHE + pm_sample("").setup, PLAIN, is_r=False, is_lesser=True)],
        setup=NO_CACHE + HYPOTHESES,
        once_from=1,
        has_repeat=False,
    ),
    marginal_likelihood("Marginal likelihood, 100,000 observations of 2 parameters", 100_000, 2),
    marginal_likelihood("Marginal likelihood, 1,000 parameters", 1000, 1000),
]

OWN_MODELS = [
    model_study("`ModelStudy`, survival, 48 rows", "survival"),
    model_study("`ModelStudy`, hierarchy, 48 rows", "hierarchy"),
    model_study("`ModelStudy`, multilevel, 5,000 rows and 100 parameters", "multilevel", once_from=1),
    model_study("`ModelStudy`, logistic, 5,000 rows and 100 parameters", "logistic", once_from=1),
    Case(
        "`ModelStudy`, one Bayes factor, 48 rows",
        None,
        (1,),
        "jf.bayes_factor(jf.ModelStudy(*user_models.regression()[:2])).bf10",
        "",
        [pm_sample("sample(user_models.regression()[0])", MODELS)],
        setup=MODELS,
    ),
    Case(
        "`ModelStudy`, an order, 48 rows",
        None,
        (1,),
        "jf.bayes_factor(jf.ModelStudy(user_models.regression()[0]), jf.Order('beta[age] > beta[dose]')).bf10",
        "",
        [pm_sample("sample(user_models.regression()[0])", MODELS)],
        setup=MODELS,
    ),
    Case(
        "`compare_models`, two of 48 rows",
        None,
        (1,),
        "jf.compare_models(dict(a=user_models.regression()[0], b=user_models.correlated_prior()[0]), random_seed=1)",
        "",
        [pm_sample("sample(user_models.regression()[0]); sample(user_models.correlated_prior()[0])", MODELS)],
        setup=MODELS,
    ),
]

GROUPS = {"bridge": BRIDGE, "own_models": OWN_MODELS}
