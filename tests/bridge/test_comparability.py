"""Which models have a Bayes factor between them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import jeffreys as jf
from bridgestats import check_comparable, declare

X, Y = np.array([0.31, 1.27, -0.4]), np.array([2.05, 0.93, 1.1])
ALLOWED = ["m", "s", "jacobian", "slope", "tilt"]


def declared(observations=(*Y, *X), improper=("location", "log scale")):
    with pm.Model() as model:
        pm.Potential("likelihood", -sum(pm.Flat(name) ** 2 for name in improper))
    declare(model, observations=observations, improper={role: role for role in improper})
    return model


def flat_log_scale():
    return pt.exp(pm.Flat("s"))


def reciprocal(factor=1.0, power=1):
    scale = pm.HalfFlat("s")
    pm.Potential("jacobian", np.log(factor) - power * pt.log(scale))
    return scale


def log_variance_with_its_factor():
    pm.Potential("jacobian", pt.log(0.5))
    return pt.exp(pm.Flat("s") / 2)


def by_hand(scale=flat_log_scale, location=lambda: pm.Flat("m"), first=X, pooled=False):
    with pm.Model() as model:
        mu, sigma, effect = location(), scale(), pm.Cauchy("effect", 0, 0.7)
        if pooled:
            pm.Normal("all", mu + sigma * effect * np.repeat([0.5, -0.5], 3), sigma, observed=np.r_[first, Y])
        else:
            pm.Normal("x", mu + sigma * effect / 2, sigma, observed=first)
            pm.StudentT("y", 5, mu=mu - sigma * effect / 2, sigma=sigma, observed=pm.Data("second", Y))
    return model


def compare(first, second):
    return check_comparable({"first": first, "second": second}, ALLOWED)


@pytest.mark.parametrize("scale", [flat_log_scale, reciprocal, log_variance_with_its_factor])
@pytest.mark.parametrize("pooled", [False, True])
def test_spellings_of_the_same_improper_prior(scale, pooled):
    assert compare(declared(), by_hand(scale, pooled=pooled)) is None
    assert compare(by_hand(scale, pooled=pooled), by_hand()) is None


@pytest.mark.parametrize(
    "options",
    [
        {"scale": lambda: pm.HalfFlat("s")},
        {"scale": lambda: pm.HalfNormal("s")},
        {"scale": lambda: pt.exp(pm.Flat("s") / 2)},
        {"scale": lambda: reciprocal(factor=2)},
        {"scale": lambda: reciprocal(power=2)},
        {"scale": lambda: pt.sqrt(reciprocal())},
        {"location": lambda: pm.Normal("m")},
        {"location": lambda: 10 * pm.Flat("m")},
        {"location": lambda: pm.Flat("m") + pm.Flat("slope")},
        {"location": lambda: pm.Flat("m") + pm.Flat("slope"), "scale": lambda: pm.HalfNormal("s")},
    ],
)
@pytest.mark.parametrize("other", [declared, by_hand])
def test_different_improper_priors(options, other):
    with pytest.raises(ValueError, match="not common to all models"):
        compare(other(), by_hand(**options))


def test_one_sample_needs_only_the_scale():
    with pm.Model() as model:
        sigma = flat_log_scale()
        pm.Normal("x", sigma * pm.Normal("effect"), sigma, observed=X)
    assert compare(declared(X, ["log scale"]), model) is None
    with pytest.raises(ValueError, match="not common"):
        compare(declared(X), model)


def test_a_flat_log_rate_matches_whatever_its_name():
    def counts(name, tilted=False):
        with pm.Model() as model:
            effect = pm.Normal("effect")
            pm.Poisson("k", pt.exp(pm.Flat(name) + effect), observed=[1, 4])
            if tilted:
                pm.Potential("tilt", 2 * effect)
        return model

    assert compare(counts("m"), counts("slope")) is None
    with pytest.raises(ValueError, match="not common"):
        compare(counts("m"), counts("m", tilted=True))


def test_improper_priors_need_the_users_word():
    with pytest.raises(ValueError, match="allow_improper"):
        check_comparable({"first": by_hand(), "second": by_hand()})


@pytest.mark.parametrize("first", [X + 1e-5, X[:2], 10 * X])
def test_different_data(first):
    for other in (declared(), by_hand()):
        with pytest.raises(ValueError, match="different observed data"):
            compare(other, by_hand(first=first))


def test_data_that_differ_by_rounding_or_by_a_small_step_on_a_large_offset():
    assert compare(declared(), by_hand(first=(X + 3) - 3)) is None
    with pytest.raises(ValueError, match="different observed data"):
        compare(declared(1e9 + X), declared(1e9 + X + 0.01))


def test_summaries_match_only_themselves():
    assert compare(declared("t=2"), declared("t=2")) is None
    for other in (declared("t=3"), declared(), by_hand()):
        with pytest.raises(ValueError, match="different observed data"):
            compare(declared("t=2"), other)


def built(build):
    with pm.Model() as model:
        build()
    return model


def test_declared_roles_are_stated_not_counted():
    two_scales = jf.Joint([jf.TTest(X), jf.TTest(Y)]).model(jf.Cauchy())
    with pytest.raises(ValueError, match="not common"):
        compare(two_scales, jf.TTest(X, Y).model(jf.Cauchy()))
    with pytest.raises(ValueError, match="roles"):
        declare(two_scales, observations=X, improper=["effect_z"])


COUNTS = np.array([0, 3, 1, 6, 2, 4])


def test_a_built_in_poisson_regression_matches_one_by_hand():
    study = jf.GLM("k ~ x", {"k": COUNTS, "x": np.arange(6.0)}, family="poisson")
    model = study.model(study.default_null())
    assert compare(model, built(lambda: pm.Poisson("k", pt.exp(pm.Flat("m")), observed=COUNTS))) is None
    with pytest.raises(ValueError, match="probability"):
        compare(model, jf.TTest(COUNTS).model(jf.Cauchy()))


def poisson_logp(k, rate):
    return k * pt.log(rate) - rate - pt.gammaln(k + 1)


def shifted(change):
    return lambda m: pm.CustomDist(
        "k", m, dist=lambda m, size: change(pm.Normal.dist(m, size=size)), observed=COUNTS.astype(float)
    )


# Likelihoods in one group give probabilities to the same observations.
LIKELIHOODS = [
    [
        lambda m: pm.Poisson("k", m, observed=COUNTS),
        lambda m: pm.CustomDist("k", m, logp=poisson_logp, observed=COUNTS),
        lambda m: pm.HurdlePoisson("k", 0.5, m, observed=COUNTS),
        shifted(pt.round),
    ],
    [
        lambda m: pm.Normal("k", m, observed=COUNTS),
        lambda m: pm.CustomDist("k", m, logp=lambda k, m: pm.logp(pm.Laplace.dist(m, 1), k), observed=COUNTS),
        lambda m: pm.Censored("k", pm.Normal.dist(m), -5, 10, observed=COUNTS),
    ],
    [
        lambda m: pm.Censored("k", pm.Normal.dist(m), 0, None, observed=COUNTS),
        lambda m: pm.HurdleGamma("k", 0.5, alpha=2, beta=m, observed=COUNTS),
        shifted(lambda x: pt.clip(x, 0, np.inf)),
    ],
    [lambda m: pm.Censored("k", pm.Exponential.dist(1), None, 6, observed=COUNTS)],
]


def test_a_probability_is_not_compared_with_a_density():
    groups = [[built(lambda f=f: f(pm.Gamma("m", 2, 1))) for f in group] for group in LIKELIHOODS]
    for index, group in enumerate(groups):
        assert check_comparable(dict(enumerate(group))) is None
        for other in groups[:index]:
            with pytest.raises(ValueError, match=r"probability.*density"):
                compare(group[0], other[0])


def test_potentials_match_by_what_they_do():
    def tilted(name, tilt, prior=pm.Normal):
        def build():
            pm.Normal("x", effect := prior("effect", 0, 1), observed=X)
            pm.Potential(name, tilt(effect))

        return built(build)

    assert compare(tilted("tilt", lambda x: -(x**2)), tilted("slope", lambda x: -x * x)) is None
    for other in (tilted("tilt", lambda x: -(x**4)), tilted("tilt", lambda x: -(x**2), pm.Cauchy)):
        with pytest.raises(ValueError, match="not common"):
            compare(tilted("tilt", lambda x: -(x**2)), other)


def test_flat_priors_are_matched_through_hand_written_densities_and_large_predictors():
    def custom(logp):
        return built(lambda: pm.CustomDist("y", pm.Flat("m"), flat_log_scale(), logp=logp, observed=Y))

    def logistic(slope):
        return built(
            lambda: pm.Bernoulli("y", logit_p=pm.Flat("m") + slope() * (2000 + X), observed=[0, 1, 1])
        )

    assert compare(declared(Y), custom(lambda y, m, s: pm.logp(pm.Laplace.dist(m, s), y))) is None
    assert compare(logistic(lambda: 0), logistic(lambda: pm.Normal("effect"))) is None
    with pytest.raises(ValueError, match="not common"):
        compare(declared(Y), custom(lambda y, m, s: pm.logp(pm.LogNormal.dist(m, s), y)))


def test_flat_priors_of_one_name_must_act_alike():
    def normal(x):
        return built(lambda: pm.Normal("y", pm.Flat("m") + pm.Flat("slope") * x, observed=Y))

    def positive(family):
        return built(lambda: family(pm.Flat("m")))

    log_normal = positive(lambda m: pm.LogNormal("y", m, observed=Y))
    plain = positive(lambda m: pm.Normal("y", m, observed=Y))
    centred = positive(lambda m: pm.Normal("y", pm.Normal("theta", m, shape=3), observed=Y))
    assert compare(normal(X), normal(X - 5)) is None
    assert compare(plain, centred) is None
    assert compare(log_normal, positive(lambda m: pm.Exponential("y", pt.exp(-m), observed=Y))) is None
    for pair in ((normal(X), normal(1000 * X)), (normal(X), normal(X[::-1])), (log_normal, plain)):
        with pytest.raises(ValueError, match="not common"):
            compare(*pair)
