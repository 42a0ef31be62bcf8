"""Every study, hypothesis and result survives the standard pickle, and can still be used."""

import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import jeffreys as jf

RNG = np.random.default_rng(0)
X, Y = RNG.normal([[0.6], [0]], 1, (2, 24))
DATA = pd.DataFrame(
    {"x": X, "y": Y, "a": [*"pq"] * 12, "s": np.repeat([*"abcdef"], 4), "k": RNG.poisson(3, 24)}
)
T = jf.TTest(X, Y)
EFFECTS = [
    T,
    jf.TTest.from_frame(DATA, "y", "a"),
    jf.Binomial.from_outcomes(X > 0),
    jf.Welch(X, Y),
    jf.RobustTTest(X, Y),
    jf.MannWhitney(X, Y),
    jf.SignedRank(X, Y),
    jf.Kendall(X, Y),
    jf.Correlation(X, Y),
    jf.PoissonRate(17, 9),
    jf.Joint([T, T]),
    jf.MetaAnalysis(X / 4, DATA.k / 20 + 0.1, clusters=DATA.s),
]
FORMULAS = [
    jf.Regression("y ~ scale(x) * a + log(k + 1)", DATA),
    jf.Anova("y ~ a", DATA, random="s"),
    jf.GLM("k ~ x", DATA, family="poisson", exposure="1 + x * x / 9"),
    jf.GLM("a ~ x", DATA, family="binomial"),
]
TABLES = [
    jf.Contingency([[3, 4], [9, 1]], fixed="rows"),
    jf.Contingency([[3, 4, 1], [9, 1, 2]], fixed="total"),
]


def copied(original):
    """Printing first fills any caches, which must pickle too."""
    text = repr(original)
    copy = pickle.loads(pickle.dumps(original))
    assert repr(copy) == text
    return copy


@pytest.mark.parametrize("study", EFFECTS + FORMULAS + TABLES, ids=lambda each: type(each).__name__)
def test_every_family(study):
    result = jf.bayes_factor(study)
    assert jf.bayes_factor(copied(study)).log_bf10 == copied(result).log_bf10 == result.log_bf10
    copied(jf.compare(study, {"null": result.null, "alternative": result.alternative}))
    copied(jf.evidence(study, result.alternative))
    if study in FORMULAS:
        average = jf.average(study, random_seed=1)
        pd.testing.assert_frame_equal(copied(average).coefficients(), average.coefficients())
        copied(average.posterior("intercept"))
        copied(jf.posterior(study, parameter="intercept", random_seed=1))
    else:
        copied(jf.posterior(study))


def test_every_kind_of_hypothesis():
    def cut_normal():
        return pm.Truncated("effect", pm.Normal.dist(0.2, 1), lower=0)

    for hypothesis in [
        jf.Custom(lambda: pm.Gamma("effect", 2, 4)).between(0, 1),
        jf.Custom(cut_normal),
        jf.Mixture([jf.Point(0.1), jf.Normal(0.3, 0.1).greater(), jf.StudentT()], [1, 1, 2]),
        jf.IntervalNull(-0.1, 0.1),
        jf.PeriPointNull(0.1),
        jf.ShrinkingPeriNull(1),
        jf.posterior(T, jf.Custom(lambda: pm.Normal("effect", 0, 1))),
    ]:
        result = copied(jf.bayes_factor(T, hypothesis))
        assert jf.bayes_factor(T, copied(hypothesis)).log_bf10 == result.log_bf10
    for other in (
        jf.Terms(["a"], jf.HyperG()),
        jf.GPrior(9),
        jf.BetaBinomial(),
        jf.Dirichlet().independent(),
    ):
        copied(other)


def test_the_other_verbs():
    regression = FORMULAS[0]
    for result in [
        jf.replication(T, T, share="all"),
        jf.max_bayes_factor(T),
        jf.sequential(T),
        jf.robustness(T),
        jf.posterior(T, parameter="sigma"),
        jf.posterior(regression, parameter="g"),
        jf.posterior(regression, parameter="sigma"),
        jf.posterior(FORMULAS[2], parameter="g"),
        jf.posterior(TABLES[0], parameter="cramers_v"),
        jf.average(regression, strategy="search", tolerance=0.05, random_seed=1),
        jf.sample_size(jf.TTest, 0.8),
        jf.sampling_distribution(jf.TTest, jf.Normal(0.5, 0.1), 30),
        jf.sampling_distribution(jf.Binomial, 0.7, 30),
        jf.sampling_distribution(jf.Correlation, 0.3, 30),
        jf.sequential_design(jf.TTest, 0.8, max_n=12, random_seed=1),
    ]:
        copied(result)


def test_the_bridge_route():
    prior = jf.Custom(lambda: pm.HalfNormal("scale", 0.5) * pm.Normal("z"))
    result = jf.bayes_factor(T, prior, method="bridge", random_seed=1)
    copy = copied(result)
    assert copy.evidence[0].trace["posterior"]["scale"].equals(result.evidence[0].trace["posterior"]["scale"])
    assert jf.bayes_factor(T, copy.alternative, method="bridge", random_seed=1).log_bf10 == result.log_bf10
    copied(jf.posterior(T, prior, random_seed=1))
    copied(jf.compare_models({"null": T.model(jf.PointNull()), "custom": T.model(prior)}, random_seed=1))
