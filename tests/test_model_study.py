"""A user's own model as a study. Expected values are closed forms, grids, or the built-in t test's quadrature."""

import math
import pickle

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import bridgestats
import jeffreys as jf
from jeffreys.user_model import hierarchies
from jeffreys.user_model.conditional import Conditional
from jeffreys.user_model.likelihood import ladder_of

pytestmark = pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # Bambi's own use of xarray.

RNG = np.random.default_rng(0)
X, Z, GROUP = RNG.normal(size=30), RNG.normal(size=30), np.arange(30) % 6
Y = 0.5 * X + RNG.normal(0, 1.5, 6)[GROUP] + RNG.normal(size=30)
XX, ZZ, SAME = np.outer(X, X), np.outer(Z, Z), GROUP[:, None] == GROUP


def normal(covariance, mean=0):
    """With normal priors and unit noise, the data are multivariate normal."""
    return stats.multivariate_normal.logpdf(Y - mean, cov=covariance + np.eye(30))


def over_scale(covariance, mean=0):
    """The same, with a half-normal prior on a scale that the covariance is a function of."""
    scales = (np.arange(120) + 0.5) / 20
    return special.logsumexp([normal(covariance(s), mean) for s in scales], b=stats.halfnorm.pdf(scales) / 20)


def agrees(result, truth):
    assert np.all(np.abs(result.log_bf10 - truth) <= np.minimum(4 * result.error + 1e-9, 0.01))


def t_test(y):
    with pm.Model() as model:
        sigma = pm.math.exp(pm.Flat("log_sigma"))
        pm.Normal("y", pm.Cauchy("delta", 0, 2**-0.5) * sigma, sigma, observed=y)
    return jf.ModelStudy(model, "delta", allow_improper=["log_sigma"])


@pytest.fixture(scope="module")
def pair():
    return t_test(X + 0.3), jf.TTest(X + 0.3)


def test_a_hand_written_t_test_under_every_hypothesis_of_the_demo(pair):
    for each in [
        *(None, jf.PeriNull(0.05), jf.PeriPointNull(0.05), jf.IntervalNull(-0.1, 0.1), jf.Normal(0, 0.5)),
        *(jf.Cauchy().outside(-0.1, 0.1), jf.Cauchy().greater(), jf.StudentT(0.35, 0.102, df=3).greater()),
        *(jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4)), jf.Normal(-5, 0.01)),
    ]:
        agrees(jf.bayes_factor(pair[0], each, method="quadrature"), jf.bayes_factor(pair[1], each).log_bf10)


@pytest.mark.parametrize(
    "verb",
    [
        lambda study, _: jf.robustness(study).values,
        lambda study, _: jf.max_bayes_factor(study).log_bf10,
        lambda study, _: jf.posterior(study).interval(),
        lambda study, _: jf.peri_null_decomposition(study, null=jf.PeriNull(0.1)).correction.log_bf10,
        lambda study, _: jf.bayes_factor(pickle.loads(pickle.dumps(study)), jf.Point(0.123)).log_bf10,
        lambda study, make: jf.replication(study, make(Z + 0.4)).log_bf10,
        lambda study, make: jf.bayes_factor(make(Z + 0.4), jf.posterior(study)).log_bf10,
        lambda study, make: (
            jf.bayes_factor(jf.Joint([study, make(Z)]), method="bridge", random_seed=1).log_bf10
        ),
    ],
)
def test_the_verbs_give_the_t_tests_numbers(pair, verb):
    assert verb(pair[0], t_test) == pytest.approx(verb(pair[1], jf.TTest), abs=0.003)


def test_a_labelled_element_far_from_its_null_in_a_model_that_is_left_alone():
    with pm.Model(coords={"term": ["dose", "age"]}) as model:
        pm.Normal("y", pm.Data("x", np.c_[Z, X]) @ pm.Normal("beta", 0, [2, 1], dims="term"), observed=Y)
    before = model.str_repr()
    study = jf.ModelStudy(model, "beta[age]")
    model.set_data("x", np.zeros((30, 2)))
    nulls = np.array([0, 1, -3, 40])
    agrees(
        jf.bayes_factor(study, null=jf.Point(nulls)),
        [normal(XX + 4 * ZZ) - normal(4 * ZZ, at * X) for at in nulls],
    )
    assert model.str_repr() == before


def test_the_other_priors_may_depend_on_the_effect():
    with pm.Model() as model:
        slope = pm.Normal("slope")
        pm.Normal("y", slope * X + pm.Normal("other", 3 * slope, 0.1) * Z, observed=Y)
    truth = normal(0.25 * np.outer(X + 3 * Z, X + 3 * Z) + 0.01 * ZZ) - normal(0.01 * ZZ)
    agrees(jf.bayes_factor(jf.ModelStudy(model, "slope"), jf.Normal(0, 0.5)), truth)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_hyperprior_drops_out_unless_it_is_shared(is_shared):
    with pm.Model() as model:
        scale = pm.HalfNormal("scale")
        pm.Normal(
            "y",
            pm.Normal("slope", 0, scale) * X + pm.Normal("other", 0, scale if is_shared else 1) * Z,
            observed=Y,
        )
    study = jf.ModelStudy(model, "slope")
    assert ("scale" in study.model(jf.Normal(0, 1)).named_vars) == is_shared
    own, null = (over_scale(lambda s, k=k: k * s**2 * XX + s ** (2 * is_shared) * ZZ) for k in (1, 0))
    agrees(found := jf.bayes_factor(study, random_seed=1), own - null)
    assert "posterior median of slope" in found.sentence()


@pytest.mark.parametrize("method", ["quadrature", "bridge"])
def test_a_variance_of_zero_in_a_centred_hierarchy(method):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("unit", pm.Normal("mu"), pm.HalfNormal("tau"), shape=6)[GROUP], observed=Y)
    found = jf.bayes_factor(jf.ModelStudy(model, "tau"), method=method, random_seed=1)
    agrees(found, over_scale(lambda tau: 1 + tau**2 * SAME) - normal(1))


@pytest.mark.parametrize("effect", ["slope", "tau"])
def test_centred_group_effects_that_sum_to_zero(effect):
    with pm.Model() as model:
        units = pm.ZeroSumNormal("unit", pm.HalfNormal("tau"), shape=6)
        pm.Normal("y", pm.Normal("slope") * X + units[GROUP], 4, observed=Y)
    noise, groups = 15 * np.eye(30), SAME - 1 / 6
    nulls = {"slope": over_scale(lambda tau: noise + tau**2 * groups), "tau": normal(noise + XX)}
    own = over_scale(lambda tau: noise + XX + tau**2 * groups)
    agrees(jf.bayes_factor(jf.ModelStudy(model, effect), method="quadrature"), own - nulls[effect])


def test_a_scouting_chain_that_sticks_in_a_funnel_is_run_again(monkeypatch):
    def stuck_at_first(*given):
        monkeypatch.undo()
        run = hierarchies.sample(*given)
        run.points[:, 1:] = run.points[:, 1:2]
        return run

    monkeypatch.setattr(hierarchies, "sample", stuck_at_first)
    with pm.Model() as model:
        units = pm.Normal("unit", pm.Normal("mu"), pm.HalfNormal("tau"), shape=6)
        pm.Normal("y", units[GROUP], 4, observed=Y)
    study = jf.ModelStudy(model, "mu")
    own, null = (over_scale(lambda tau, mu=mu: 15 * np.eye(30) + mu + tau**2 * SAME) for mu in (1, 0))
    agrees(jf.bayes_factor(study, method="quadrature"), own - null)
    assert "unit_scaled" in study.build(study.bind(jf.PointNull())).named_vars


def test_draws_are_not_carried_through_a_funnel():
    with pm.Model() as model:
        units = pm.Laplace("unit", 0, pm.HalfNormal("tau"), shape=6)
        pm.Normal("y", pm.Normal("slope") * X + units[GROUP], observed=Z)
    trace = bridgestats.marginal_likelihood(model, random_seed=1).trace["posterior"]
    draws = {name: trace[name].values for name in ("tau", "unit")} | {"effect": trace["slope"].values}
    study = jf.ModelStudy(model, "slope")
    assert not Conditional(study.observe, ladder_of(study, draws["effect"]), draws).applies


def test_a_bambi_model_whose_group_effects_form_a_ridge():
    wide, unit = (bambi.Prior("Normal", mu=0, sigma=s) for s in (10, bambi.Prior("HalfNormal", sigma=1)))
    rows = pd.DataFrame({"x": X, "g": pd.Categorical(GROUP), "y": Y})
    model = bambi.Model("y ~ x + (1|g)", rows, priors={"Intercept": wide, "x": wide, "1|g": unit, "sigma": 1})
    x, nulls = X - X.mean(), [0, 1.8]
    own = over_scale(lambda tau: 100 + 100 * np.outer(x, x) + tau**2 * SAME)
    truths = [own - over_scale(lambda tau: 100 + tau**2 * SAME, at * x) for at in nulls]
    agrees(jf.bayes_factor(study := jf.ModelStudy(model, "x"), null=jf.Point(nulls)), truths)
    whole = jf.compare_models({"own": jf.ModelStudy(model), "null": (study, jf.PointNull())}, random_seed=1)
    assert whole.log_bf("own", "null") == pytest.approx(truths[0], abs=0.01)
    assert not model.built
    with pytest.raises(ValueError, match="predictors' means"):
        jf.ModelStudy(model, "Intercept")


def test_a_constant_that_pymc_leaves_out_and_a_given_trace():
    with pm.Model() as model:  # The likelihood is the same for either order, so the order changes nothing.
        ends = pm.Normal("ends", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.Normal("y", pm.Normal("slope") * X + ends.sum(), observed=Y)
    study = jf.ModelStudy(model, "slope", trace=bridgestats.marginal_likelihood(model, random_seed=1).trace)
    found = jf.evidence(study, jf.PointNull(), method="quadrature")
    assert found.log_marginal == pytest.approx(normal(2), abs=4 * found.error)


def test_another_mode_that_takes_over_at_the_null():
    with pm.Model() as model:
        other = pm.NormalMixture("other", w=[1 - 1e-12, 1e-12], mu=[0, 3], sigma=0.1)
        pm.Normal("y", pm.Normal("shift", 3, 0.3) + other, 0.1, observed=3.0)
    weights, means = np.log([1 - 1e-12, 1e-12]), np.array([0, 3])
    own, null = (
        special.logsumexp(weights + stats.norm.logpdf(3, means + at, sd))
        for at, sd in [(3, 0.11**0.5), (0, 0.02**0.5)]
    )
    agrees(jf.bayes_factor(jf.ModelStudy(model, "shift"), random_seed=1), own - null)


@pytest.mark.parametrize("is_product", [False, True])
def test_a_second_peak_that_the_models_own_prior_leaves_out(is_product):
    with pm.Model() as model:
        root, other = pm.Normal("root", 2, 0.3), pm.Normal("other")
        pm.Normal("y", root * other if is_product else root**2 + other, 0.3, observed=9.0)
    roots = np.linspace(-20, 20, 4001)
    mean, variance = (0, roots**2) if is_product else (roots**2, 1)
    curve = stats.norm.logpdf(9, mean, np.sqrt(variance + 0.09))
    truth = special.logsumexp(curve, b=stats.norm.pdf(roots, 0, 3) / 100) - curve[2000]
    agrees(jf.bayes_factor(jf.ModelStudy(model, "root"), jf.Normal(0, 3), random_seed=1), truth)


def test_a_second_peak_that_needs_another_parameter_to_move():
    with pm.Model() as model:
        a, b = pm.Normal("a", 1, 0.3), pm.Normal("b", 0, 30)
        pm.Normal("y", pm.math.stack([b - a**2, (a - 1) * (a - 6) / 2]), 0.2, observed=np.zeros(2))
    at = np.linspace(-9, 11, 4001)
    curve = stats.norm.logpdf((at - 1) * (at - 6) / 2, 0, 0.2) + stats.norm.logpdf(at**2, 0, 900.04**0.5)
    truth = special.logsumexp(curve, b=stats.norm.pdf(at, 0, 5) / 200) - curve[2000]
    agrees(jf.bayes_factor(jf.ModelStudy(model, "a", test_value=1), jf.Normal(0, 5), random_seed=1), truth)


def test_rounding_at_huge_degrees_of_freedom_is_no_peak():
    with pm.Model() as model:
        pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), observed=Y)
    study, at = jf.ModelStudy(model, "nu", test_value=100), np.arange(1, 4001) / 20
    curve = stats.t.logpdf(Y[:, None], at).sum(0)
    truth = special.logsumexp(curve, b=stats.gamma.pdf(at, 2, scale=10) / 20) - curve[1999]
    agrees(jf.bayes_factor(study, method="quadrature"), truth)
    assert max(study.curves[0].first_steps) < 6


def test_a_prior_that_has_a_density_but_no_draws():
    with pm.Model() as model:
        pm.Normal("y", pm.CustomDist("slope", logp=lambda at: -(at**2) / 2) * X, observed=Y)
    agrees(jf.bayes_factor(jf.ModelStudy(model, "slope"), random_seed=1), normal(XX) - normal(0))


@pytest.mark.parametrize(
    ("observe", "size"),
    [
        (lambda p: pm.Binomial("y", [30, 10], p, observed=[20, 9]), "40, counting each trial"),
        (lambda p: pm.Multinomial("y", 40, [p, 1 - p], observed=[29, 11]), "40, counting each trial"),
        (lambda p: pm.MvNormal("y", p * X, np.eye(30), observed=Y), "30"),
    ],
)
def test_n_counts_the_observations_within_a_row(observe, size):
    with pm.Model() as model:
        observe(pm.Uniform("p"))
    assert str(jf.ModelStudy(model)) == f"Model of y: n = {size}"


@pytest.mark.parametrize(
    "shape", [lambda mu: pm.math.switch(mu > 0, 0, -np.inf), lambda mu: -((mu - 1) ** 2)]
)
def test_an_order_whose_hyperprior_has_a_potential_is_refused(shape):
    with pm.Model() as model:
        pm.Potential("shape", shape(mu := pm.Normal("mu")))
        pm.Normal("y", pm.Normal("shift", mu), observed=Y)
    with pytest.raises(ValueError, match="prior probability of the order"):
        jf.bayes_factor(jf.ModelStudy(model, allow_improper=["shape"]), jf.Order("shift > 0"))


def test_an_order_whose_prior_rests_on_data_is_refused():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("shift", pm.Normal("mean", observed=1.5)), observed=Y)
    with pytest.raises(ValueError, match="no prior probability"):
        jf.bayes_factor(jf.ModelStudy(model), jf.Order("shift > 0"))


@pytest.mark.parametrize(
    ("prior", "name", "words"),
    [
        (lambda: pm.Flat("p"), "p", "improper"),
        (lambda: pm.Normal("p", 0, pm.HalfFlat("scale")), "p", "improper"),
        (lambda: pm.Normal("p", 0.5, 1), "p", "undefined"),
        (lambda: pm.Deterministic("p", pm.Uniform("u") / 2), "p", "no prior of its own"),
        (lambda: pm.Uniform("p", shape=2)[0], "p", "name one"),
        (lambda: pm.Dirichlet("p", [1, 1])[0], "p[0]", "joint prior"),
        (lambda: pm.Uniform("p", 0.2, 1), "p", "test_value"),
        (lambda: pm.Uniform("rate"), "rates", "did you mean"),
    ],
)
def test_refusals(prior, name, words):
    with pm.Model() as model:
        pm.Binomial("k", 1000, prior(), observed=530)
    with pytest.raises(ValueError, match=words):
        jf.ModelStudy(model, name, allow_improper=["p", "scale"])


def means(y, prior_means=(0, 0, 0)):
    with pm.Model() as model:
        variables = [pm.Normal(name, mean) for name, mean in zip("abc", prior_means, strict=True)]
        pm.Normal("y", pm.math.stack(variables), 0.5, observed=y)
    return (
        jf.ModelStudy(model),
        (np.array(prior_means), 1),
        ((np.array(prior_means) + 4 * np.array(y)) / 5, 0.2**0.5),
    )


def chain(mean, sd):
    return stats.multivariate_normal.logcdf(-np.diff(mean), cov=sd**2 * np.array([[2, -1], [-1, 2]]))


def fork(mean, sd):
    return stats.multivariate_normal.logcdf(mean[0] - mean[1:], cov=sd**2 * np.array([[2, 1], [1, 2]]))


def tie(mean, sd):
    above = stats.norm.logcdf(mean[0] - mean[1:].mean(), 0, sd * math.sqrt(1.5))
    return above + stats.norm.logpdf(mean[1] - mean[2], 0, sd * math.sqrt(2))


@pytest.mark.parametrize(
    ("order", "log_mass", "y", "prior_means"),
    [
        ("a > b > c", chain, [1, 0.5, 0], (0, 0, 0)),
        ("a > (b, c)", fork, [1, 0.5, 0], (0, 1, 0)),
        ("a > b = c", tie, [1, 0.5, 0], (0, 1, 0)),
        ("a > b = c", tie, [-6, 0, 3], (0, 0, 0)),
    ],
)
def test_an_order_is_its_posterior_mass_over_its_prior_mass(order, log_mass, y, prior_means):
    study, prior, posterior = means(y, prior_means)
    agrees(
        found := jf.bayes_factor(study, jf.Order(order), random_seed=1),
        log_mass(*posterior) - log_mass(*prior),
    )
    assert order in str(found)
    assert f"restricted to {order}" in found.sentence()


@pytest.mark.parametrize("is_transformed", [False, True])
def test_an_order_of_priors_that_are_cut(is_transformed):
    with pm.Model() as model:
        cut = {"default_transform": pm.distributions.transforms.log, "initval": 1}
        both = [
            pm.Normal(name, 1, **cut) if is_transformed else pm.Truncated(name, pm.Laplace.dist(1, 1), 0)
            for name in "ab"
        ]
        pm.Normal("y", pm.math.stack(both), 0.5, observed=[1.2, 0.9])
    at = (np.arange(4000) + 0.5) / 500
    prior = (stats.norm if is_transformed else stats.laplace).logpdf(at, 1)
    a, b = (special.softmax(prior - 2 * (at - y) ** 2) for y in (1.2, 0.9))
    found = jf.bayes_factor(jf.ModelStudy(model), jf.Order("a > b"), random_seed=1)
    agrees(found, math.log(2 * a @ (b.cumsum() - b / 2)))


def test_a_null_between_two_modes_of_the_effect():
    """The truth is a sum over a grid of b, given which the effect integrates out in closed form."""
    with pm.Model() as model:
        a, b = pm.Normal("a", 0.5), pm.Normal("b", 1)
        pm.Normal("y", pm.math.stack([a * b, b * b]), 0.3, observed=[2, 2])
    grid = np.linspace(-6, 6, 6001)
    weights = stats.norm.pdf(grid, 1) * stats.norm.pdf(2, grid**2, 0.3)
    evidence = np.average(stats.norm.pdf(2, grid / 2, np.hypot(grid, 0.3)), weights=weights)
    result = jf.bayes_factor(jf.ModelStudy(model, "a"))
    assert result.log_bf10 == pytest.approx(np.log(evidence / stats.norm.pdf(2, 0, 0.3)), abs=0.01)
