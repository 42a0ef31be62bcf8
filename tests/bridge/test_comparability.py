"""Which models have a Bayes factor between them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from bridgestats import check_comparable, declare

X, Y = np.array([0.31, 1.27, -0.4]), np.array([2.05, 0.93, 1.1])
ALLOWED = ["m", "s", "jacobian", "slope", "tilt"]


def declared(observations=(*Y, *X), improper=("location", "log_scale")):
    with pm.Model() as model:
        pm.Potential("likelihood", -sum(pm.Flat(name) ** 2 for name in improper))
    declare(model, observations=observations, improper=improper)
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
    assert compare(declared(X, ["log_scale"]), model) is None
    with pytest.raises(ValueError, match="not common"):
        compare(declared(X), model)


def test_other_families_match_by_name():
    def counts(name, tilted=False):
        with pm.Model() as model:
            effect = pm.Normal("effect")
            pm.Poisson("k", pt.exp(pm.Flat(name) + effect), observed=[1, 4])
            if tilted:
                pm.Potential("tilt", 2 * effect)
        return model

    assert compare(counts("m"), counts("m")) is None
    for other in (counts("slope"), counts("m", tilted=True)):
        with pytest.raises(ValueError, match="not common"):
            compare(counts("m"), other)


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
