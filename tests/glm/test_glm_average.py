"""Averaging over logistic and Poisson models."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special

import jeffreys as jf


def test_pima():
    """Against inclusion probabilities that were computed independently, to about 0.003."""
    result = jf.average(jf.GLM("type ~ .", jf.datasets.pima(), family="binomial"))
    expected = {"npreg": 0.696, "glu": 1, "bp": 0.412, "skin": 0.447, "bmi": 0.83, "ped": 0.941, "age": 0.818}
    assert result.summary().p_incl.drop("Intercept").to_dict() == pytest.approx(expected, abs=0.004)
    assert result.models(128).error.max() < 0.015
    assert result.models(10).error.max() < 0.01


@pytest.mark.parametrize(("family", "n", "prior"), [("binomial", 150, jf.CCH()), ("poisson", 400, None)])
def test_screening_is_within_its_error_of_fitting_every_model(family, n, prior):
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.normal(size=(n, 7)), columns=[*"abcdefg"]).assign(h=rng.choice([*"xyz"], n))
    predictor = 1.2 * data.a - 0.6 * data.b + 0.1 * data.g
    data["y"] = rng.poisson(np.exp(predictor)) if family == "poisson" else rng.logistic(size=n) < predictor
    study = jf.GLM("y ~ .", data, family=family)
    result = jf.average(study, prior, model_prior=jf.Bernoulli(0.5))
    assert result.strategy == "screening"

    models = np.array(list(itertools.product([False, True], repeat=8)))
    fits = [jf.evidence(study, jf.Terms(itertools.compress(study.terms, model), prior)) for model in models]
    exact, errors = np.array([(fit.log_marginal - study.baseline, fit.error) for fit in fits]).T
    listed = result.models(None).set_index("terms")
    listed = listed.reindex([tuple(itertools.compress(study.terms, model)) for model in models])
    gaps = np.abs(listed.log_bf - exact)
    assert (gaps <= listed.error + errors).all()
    assert gaps[listed.probability > 0.01].max() < 0.01
    table = result.inclusion().drop("Intercept")
    gaps = np.abs(table.p_incl - special.softmax(exact) @ models)
    assert (gaps <= np.minimum(table.p_incl_error, 0.002) + 1e-12).all()
    assert table.p_incl_error.max() < 0.005


@pytest.mark.parametrize(
    ("terms", "prior"), [("bp + skin + ped", None), ("bp + skin + ped + npreg", jf.CCH())]
)
def test_averaged_estimates_mix_those_of_the_models(terms, prior):
    """Eight models are each fitted, and sixteen share one sample."""
    study = jf.GLM(f"type ~ {terms}", jf.datasets.pima(), family="binomial")
    result = jf.average(study, prior)
    models, draws = result.models(None), result.sample(20_000, random_seed=1)["posterior"]
    for name in study.terms[1:2]:
        posteriors = [jf.posterior(study, jf.Terms(each, prior), parameter=name) for each in models.terms]
        means = [each.mean() for each in posteriors]
        row = result.summary().loc[name]
        assert row["mean"] == pytest.approx(models.probability @ means, abs=0.01 * row["sd"])
        assert models.probability @ [each.cdf(row["upper"]) for each in posteriors] == pytest.approx(
            0.975, abs=0.003
        )
        drawn = float(draws["coefficients"].sel(coefficient=name).mean())
        assert drawn == pytest.approx(row["mean"], abs=0.03 * row["sd"])


def test_predictions_recover_the_rates_of_large_groups():
    data = pd.DataFrame({"site": [*"ab"], "cases": [4000, 9000], "years": [1000, 1500]})
    rates = jf.average(jf.GLM("cases ~ site", data, family="poisson", offset="log(years)"))
    predicted = rates.predict(data.assign(years=[10, 2]))
    assert predicted["mean"].tolist() == pytest.approx([40, 12], rel=0.002)
    assert predicted["sd"].tolist() == pytest.approx(np.sqrt([40.4, 12.02]), rel=0.02)
    chances = jf.average(jf.GLM("cases ~ site", data, family="binomial", trials=10_000))
    predicted = chances.predict(data, observation=False)
    assert predicted["mean"].tolist() == pytest.approx([0.4, 0.9], abs=0.001)
    assert predicted["sd"].tolist() == pytest.approx(np.sqrt([0.24e-4, 0.09e-4]), rel=0.02)


def test_a_search_finds_what_listing_does():
    """With a near copy of one predictor, an interaction, and a term that is never out."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(300, 5)), columns=[*"abcde"]).assign(h=rng.choice([*"xyz"], 300))
    data["f"] = data.b + rng.normal(0, 0.1, 300)
    data["y"] = rng.logistic(size=300) < 1.5 * data.a + 0.6 * data.b + 0.25 * data.c * data.d
    study = jf.GLM("y ~ a + b + c * d + e + f + h", data, family="binomial")
    exact, found = jf.average(study), jf.average(study, strategy="search", max_sweeps=400, random_seed=1)
    assert (found.strategy, found.reliable) == ("search", True), found.notes
    ours, right = found.summary(), exact.summary()
    assert (np.abs(ours.p_incl - right.p_incl) <= 4 * ours.p_incl_error + 1e-9).all()
    assert (np.abs(ours.log_bf_incl - right.log_bf_incl) <= 4 * ours.log_bf_incl_error + 0.01).all()
    assert (np.abs(ours["mean"] - right["mean"]) / right.sd).max() < 0.05
    pd.testing.assert_frame_equal(found.models(2).iloc[:, :4], exact.models(2).iloc[:, :4], atol=0.01)


def test_a_search_is_limited_to_a_hundred_terms():
    data = pd.DataFrame(np.random.default_rng(0).poisson(3, (400, 102))).add_prefix("x")
    with pytest.raises(ValueError, match="at most 100 terms"):
        jf.average(jf.GLM("x0 ~ .", data, family="poisson"))


def test_a_search_fits_the_models_that_it_cannot_approximate():
    """Against a fit of every model. The level with no events has a posterior that is far from normal."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(60, 3)), columns=[*"abc"]).assign(f=[*"x" * 28, *"y" * 28, *"z" * 4])
    data["y"] = (rng.random(60) < 0.6) & (data.f != "z")
    study = jf.GLM("y ~ .", data, family="binomial")
    listed, searched = (jf.average(study, strategy=each, random_seed=1) for each in ("enumeration", "search"))
    assert searched.inclusion().p_incl.tolist() == pytest.approx(
        listed.inclusion().p_incl.tolist(), abs=0.004
    )
    assert searched.models(3).error.max() < 0.02
    level = searched.coefficients().loc["f[T.z]"]
    models = listed.models(None)
    posteriors = [jf.posterior(study, jf.Terms(terms), parameter=level.name) for terms in models.terms]
    assert models.probability @ [each.cdf(level.lower) for each in posteriors] == pytest.approx(
        0.025, abs=0.002
    )


def test_a_level_with_one_event_keeps_its_long_tail():
    """Against the mixture of each model's own posterior."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(400, 3)), columns=[*"abc"]).assign(f=[*"xy" * 170, *"z" * 60])
    data["y"] = np.append((rng.logistic(size=400) < 0.4 + data.a)[:340], np.arange(60) == 59)
    study = jf.GLM("y ~ .", data, family="binomial")
    result = jf.average(study)
    lower, models = result.coefficients().lower["f[T.z]"], result.models(8)
    below = [jf.posterior(study, jf.Terms(terms), parameter="f[T.z]").cdf(lower) for terms in models.terms]
    assert models.probability @ below == pytest.approx(0.025, abs=0.002)
