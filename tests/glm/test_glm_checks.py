"""Counts that reject their family, and offsets on the wrong scale, are refused. Sound data are not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import jeffreys as jf


def refusal(formula, data, **options):
    try:
        jf.GLM(formula, data, **options)
    except ValueError as error:
        return str(error)
    return ""


def sound(rng):
    """Data that follow the model: 6 to 1,500 rows, means from 0.05 to 1,000, and strong effects."""
    n = int(np.exp(rng.uniform(np.log(6), np.log(1500))))
    data = {"x": rng.normal(size=n), "arm": np.arange(n) % 2}
    predictor = rng.normal(0, 0.6) * data["x"] + rng.normal() * data["arm"]
    if n > 30 and rng.random() < 0.4:
        sites = rng.integers(0, min(n // 3, 40), n)
        data["site"], predictor = pd.Categorical(sites), predictor + rng.normal(size=40)[sites]
    form = rng.choice(["plain", "exposure", "offset", "trials"])
    if form == "trials":
        trials = rng.integers(1, np.exp(rng.uniform(1, 7)), n)
        data["y"] = rng.binomial(trials, expit(predictor + rng.normal(0, 2.5)))
        return data, {"family": "binomial", "trials": trials}
    exposure = np.exp(rng.uniform(-2, 6) + rng.uniform(0.1, 1.5) * rng.normal(size=n) * (form != "plain"))
    data["y"] = rng.poisson(np.exp(predictor + rng.uniform(-3, 7)) * exposure / exposure.mean())
    forms = {"plain": {}, "exposure": {"exposure": exposure}, "offset": {"offset": np.log(exposure)}}
    return data, {"family": "poisson", **forms[form]}


def test_sound_data_are_hardly_ever_refused():
    rng = np.random.default_rng(0)
    messages = [refusal("y ~ .", data, **options) for data, options in (sound(rng) for _ in range(400))]
    assert sum(bool(each) and "nothing to explain" not in each for each in messages) < 4


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (lambda rng: rng.negative_binomial(1.5, 1.5 / 11.5, 100), {}),
        (lambda rng: rng.negative_binomial(2, 2 / 202, 8), {}),
        (lambda rng: rng.negative_binomial(0.1, 0.1 / 0.3, 400), {}),
        (lambda rng: rng.poisson(5, 80) * (rng.random(80) > 0.3), {}),
        (lambda rng: rng.binomial(20, rng.beta(2, 3, 40)), {"family": "binomial", "trials": 20}),
    ],
    ids=["negative binomial", "few rows", "sparse", "zero-inflated", "beta-binomial"],
)
def test_overdispersed_counts_are_refused(draw, options):
    rng = np.random.default_rng(1)
    for _ in range(10):
        y = draw(rng)
        data = {"x": np.arange(len(y)) % 2, "y": y}
        assert "overdispersed" in refusal("y ~ x", data, **{"family": "poisson"} | options)


def test_a_harmless_excess_passes_however_certain():
    rng = np.random.default_rng(2)
    data = {"x": np.arange(100_000) % 2, "y": rng.negative_binomial(100, 100 / 108, 100_000)}
    assert not refusal("y ~ x", data, family="poisson")


def test_a_call_that_insists_is_told_pearsons_dispersion():
    data = pd.DataFrame({"x": np.arange(60) % 2, "y": np.random.default_rng(3).negative_binomial(2, 0.1, 60)})
    means = data.groupby("x").y.transform("mean")
    pearson = ((data.y - means) ** 2 / means).sum() / 58
    study = jf.GLM("y ~ x", data, family="poisson", allow_overdispersion=True)
    assert f"overdispersion by a factor of {pearson:.3g}" in jf.bayes_factor(study).sentence()


@pytest.fixture
def sites():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"arm": np.arange(60) % 2, "years": rng.uniform(1.1, 30, 60).round(1)})
    return data.assign(
        cases=rng.poisson(0.3 * data.years), t=np.log(data.years), dead=rng.binomial(20, data.years / 31)
    )


def test_an_exposure_without_its_log_is_refused(sites):
    unrounded = sites.years.to_numpy() / np.pi
    for offset in ("years", "years / 100", "1 + arm", unrounded, unrounded / 10, 5, "log10(years)"):
        assert "exposure=" in refusal("cases ~ arm", sites, family="poisson", offset=offset)
    for offset in ("years", "years / 31"):
        assert "log odds" in refusal("dead ~ arm", sites, family="binomial", trials=20, offset=offset)


def test_a_log_given_as_the_exposure_is_refused(sites):
    for exposure in ("t", "log(years)", sites.t + 0.123, sites.t - 1):
        assert "offset=" in refusal("cases ~ arm", sites, family="poisson", exposure=exposure)


def test_logs_pass_as_offsets_even_when_rounded(sites):
    for offset in ("t", sites.t.round(2), sites.t + 0.123):
        assert not refusal("cases ~ arm", sites, family="poisson", offset=offset)


def test_predictions_take_the_log_of_the_exposure(sites):
    result = jf.average(jf.GLM("cases ~ arm", sites, family="poisson", exposure="years"), always="arm")
    rate = sites.query("arm == 0").cases.sum() / sites.query("arm == 0").years.sum()
    means = result.predict({"arm": [0, 0], "years": [1, 10]}, observation=False)["mean"]
    assert list(means) == pytest.approx([rate, 10 * rate], rel=0.02)
