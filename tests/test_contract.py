"""The project's main test: for every study and hypothesis, the two routes give the same number."""

import numpy as np
import pymc as pm
import pytest

import bridgestats
import jeffreys as jf

X, Y = np.random.default_rng(3).normal([[0.6], [0]], 1, (2, 18))


def about_one_effect(study):
    centre, default = study.test_value, study.default_alternative()
    hypotheses = [
        jf.PointNull(),
        jf.Point(centre + 0.2),
        jf.PeriNull(0.05),
        jf.PeriPointNull(0.05, weight=0.3),
        jf.ShrinkingPeriNull(0.5),
        jf.IntervalNull(centre - 0.1, centre + 0.1),
        default,
        default.outside(centre - 0.1, centre + 0.1),
        default.less(),
        jf.Normal(loc=0.3, scale=0.4),
        jf.StudentT(loc=0.35, scale=0.102, df=3).greater(),
        jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4)),
    ]
    return [(study, each) for each in hypotheses]


def cases():
    yield from about_one_effect(jf.TTest(X * 1e3 + 1e6, Y[:7] * 1e3 + 1e6))
    yield from about_one_effect(jf.Binomial(14, 31, test_value=0.3))
    yield from about_one_effect(jf.Correlation(X, X + 2 * Y))
    yield from about_one_effect(jf.PoissonRate(17, 9))
    yield jf.RobustTTest(X**3, Y), jf.Cauchy()
    yield jf.Kendall(X, X + 2 * Y), jf.StretchedBeta(0.5).greater()
    for study in (jf.Welch(X, 3 * Y[:7]), jf.MannWhitney(X.round(), Y.round()), jf.SignedRank(X.round())):
        yield from [(study, jf.PointNull()), (study, jf.Cauchy().less())]
    yield jf.MannWhitney([2, 2, 2, 1], [1, 1, 1]), jf.Cauchy()  # Nothing bounds the effect.
    for measure in ("log_odds_ratio", "risk_difference"):
        study = jf.TwoProportions(9, 20, 0, 45, measure=measure)
        yield from [(study, jf.PointNull()), (study, jf.Normal(0, 0.5)), (study, jf.IntervalNull(-1, -0.1))]
    yield jf.Correlation(X[:9], Y[:9], [X[9:], Y[9:]]), jf.StretchedBeta().less()
    for prior in (jf.PointNull(), jf.Dirichlet([1, 2, 3, 4]), jf.Order("p1 > p2 = p3, p1 > p4")):
        yield jf.Multinomial([9, 14, 6, 0], [9, 3, 3, 1]), prior
    yield jf.Contingency([[12, 7], [5, 14]], fixed="both"), jf.Dirichlet(2).greater()
    yield jf.Contingency([[120, 7], [5, 140]], fixed="rows"), jf.Dirichlet().less()
    yield jf.ReportedEstimate(550, 320), jf.Normal(0, 1000).greater()
    yield jf.ReportedEstimate(0.5, 0.2, df=6), jf.Cauchy()
    for study in (
        jf.TTest(X, mu=0.2),
        jf.TTest(X, Y, paired=True),
        jf.TTest.from_t(300, 2),
        jf.TTest.from_t(3, 1e8),
    ):
        yield from [(study, jf.PointNull()), (study, jf.Cauchy()), (study, jf.Cauchy(0, 1e-4).less())]
    yield jf.TTest.from_t(-15, 8), jf.Cauchy(0.3, 1e-4)  # The prior and the data make a mode each.
    yield jf.Binomial(0, 1e6), jf.Beta(0.5, 0.5)
    yield jf.Correlation.from_r(0.999, 4), jf.StretchedBeta(10)
    yield jf.Joint([jf.TTest(X), jf.TTest.from_t(-1, 9, 12)]), jf.Cauchy()
    yield jf.TTest.from_t(-1, 9, 12), jf.posterior(jf.TTest(X), jf.PeriPointNull(0.3))
    poses = jf.datasets.power_pose()
    for hypothesis in (jf.PointNull(), jf.Cauchy().greater(), jf.PeriPointNull(0.05)):
        yield jf.MetaAnalysis(poses.d, poses.se), hypothesis
    third_level = {"clusters": [1, 1, 2, 2, 2, 3], "heterogeneity": jf.Normal(0, 0.3)}
    yield jf.MetaAnalysis(poses.d, poses.se, moderators={"x": X[:6]}, **third_level), jf.Cauchy()
    with pm.Model() as own:
        pm.StudentT("y", nu=4, mu=pm.Cauchy("shift", 0, 0.5), sigma=pm.HalfNormal("sigma"), observed=X)
    yield from about_one_effect(jf.ModelStudy(own, "shift"))[::2]
    crime = jf.datasets.us_crime()
    for prior in (
        jf.ZellnerSiow(),
        jf.HyperG(),
        jf.HyperGN(),
        jf.GPrior(47),
        jf.Terms(["Ed", "Ineq"]),
        jf.Terms([]),
    ):
        yield jf.Regression("y ~ .", crime), prior
    yield jf.Regression.from_r2(0.3, 60, 4), jf.ZellnerSiow()
    yield jf.Regression("y ~ Ed + Ineq", crime, weights="Pop"), jf.ZellnerSiow()
    yield jf.Anova.from_f(4.8, 3, 10), jf.ZellnerSiow(0.5)
    teeth = jf.datasets.tooth_growth().assign(litter=np.tile(np.arange(10), 6))
    for random in ([], ["litter"]):
        for terms in (jf.Terms([]), jf.ZellnerSiow(0.5), jf.Terms(["dose"], order="0.5 < 1 < 2")):
            yield jf.Anova("len ~ supp * dose", teeth, random=random), terms
    cells = jf.Order("OJ:1 > VC:1 > VC:0.5, OJ:2 = VC:2")
    yield jf.Anova("len ~ supp * dose", teeth), cells
    pima = jf.datasets.pima()
    for study, contrast in (
        (jf.Regression("y ~ .", crime), "Ed"),
        (jf.Anova("len ~ supp * dose", teeth, random="litter"), "supp[OJ] - supp[VC]"),
        (jf.GLM("type ~ glu + bmi", pima, family="binomial"), "bmi"),
    ):
        yield study.effect(contrast), jf.Cauchy().greater()
        yield study.effect(contrast, standardised=False), jf.Normal(0, 2)
    for terms in (jf.Terms([]), jf.ZellnerSiow(), jf.HyperG()):
        yield jf.GLM("type ~ glu + bmi", pima, family="binomial"), terms
        yield (
            jf.GLM("npreg ~ glu + bmi", pima, family="poisson", exposure="age", allow_overdispersion=True),
            terms,
        )
    yield jf.GLM("type ~ glu + bmi", pima, family="binomial"), jf.CCH(1, 4, 10)
    counts = {"y": [0, 3, 9, 1, 7, 12, 2, 10], "x": np.arange(8.0), "unit": [*"aabbccdd"]}
    for study in (
        jf.GLM("y ~ x", counts, family="beta_binomial", trials=12),
        jf.GLM("y ~ x + (1 | unit)", counts, family="negative_binomial"),
    ):
        yield study, jf.ZellnerSiow()
    yield study.effect("x"), jf.Cauchy().greater()
    for fixed in (None, "total", "rows", "columns", "both"):
        for hypothesis in (jf.PointNull(), jf.Dirichlet(2)):
            yield jf.Contingency([[12, 7], [5, 14]], fixed=fixed), hypothesis


def label(value):
    return str(value)[:40]


@pytest.mark.parametrize(("study", "hypothesis"), list(cases()), ids=label)
def test_the_routes_agree(study, hypothesis):
    exact = jf.evidence(study, hypothesis, method="quadrature")
    sampled = jf.evidence(study, hypothesis, method="bridge", random_seed=1)
    assert abs(sampled.log_marginal - exact.log_marginal) <= 4 * np.hypot(sampled.error, exact.error)
    assert sampled.error < 0.005
    if len(exact.pieces) > 1:
        # A hypothesis of several pieces is also one model, with the indicator summed out.
        whole = bridgestats.marginal_likelihood(study.model(hypothesis), random_seed=2)
        assert whole.reliable
        assert abs(whole.log_marginal - exact.log_marginal) <= 4 * whole.error < 0.02
