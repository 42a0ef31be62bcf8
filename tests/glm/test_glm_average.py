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
    assert result.models(128).error.max() < 0.01


@pytest.mark.parametrize(("family", "n"), [("binomial", 80), ("poisson", 400)])
def test_screening_is_within_its_error_of_fitting_every_model(family, n):
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.normal(size=(n, 7)), columns=[*"abcdefg"]).assign(h=rng.choice([*"xyz"], n))
    predictor = 1.2 * data.a - 0.6 * data.b + 0.1 * data.g
    data["y"] = rng.poisson(np.exp(predictor)) if family == "poisson" else rng.logistic(size=n) < predictor
    study = jf.GLM("y ~ .", data, family=family)
    result = jf.average(study, model_prior=jf.Bernoulli(0.5))
    assert result.strategy == "screening"

    models = np.array(list(itertools.product([False, True], repeat=8)))
    fits = [jf.evidence(study, jf.Terms(itertools.compress(study.terms, model))) for model in models]
    exact, errors = np.array([(fit.log_marginal - study.baseline, fit.error) for fit in fits]).T
    rough, doubts = study._screen(models, jf.ZellnerSiow())
    assert (np.abs(rough - exact) <= doubts + errors).all()
    table = result.inclusion().drop("Intercept")
    assert (np.abs(table.p_incl - special.softmax(exact) @ models) <= table.p_incl_error + 1e-12).all()
    assert table.p_incl_error.max() < 0.005


def test_averaged_estimates_mix_those_of_the_models():
    study = jf.GLM("type ~ bp + skin + ped", jf.datasets.pima(), family="binomial")
    result = jf.average(study)
    models, draws = result.models(8), result.sample(20_000, random_seed=1)["posterior"]
    for name in study.terms:
        means = [jf.posterior(study, jf.Terms(terms), parameter=name).mean() for terms in models.terms]
        row = result.summary().loc[name]
        assert row["mean"] == pytest.approx(models.probability @ means, abs=0.01 * row["sd"])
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
