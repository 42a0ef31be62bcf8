"""The quick ways for balanced spaces and wide designs, against the lattice rule on one model at a time."""

import pickle

import numpy as np
import pytest

import jeffreys as jf
from jeffreys.studies.anova import fit, posterior, strata
from jeffreys.studies.anova import study as anova
from jeffreys.studies.anova.balanced_average import BalancedAverage

DESIGNS = {
    "between": ("y ~ a * b * c", {"a": 2, "b": 3, "c": 2}, 4, {}),
    "two rows a cell, huge effects": ("y ~ a * b * c", {"a": 2, "b": 2, "c": 2}, 2, {"effect": 300}),
    "many rows": ("y ~ a * b * c", {"a": 2, "b": 2, "c": 2}, 3000, {"effect": 5}),
    "many levels": ("y ~ a * b * c", {"a": 35, "b": 2, "c": 2}, 2, {"effect": 4}),
    "repeated": ("y ~ a * b * c", {"id": 5, "a": 2, "b": 3, "c": 2}, 1, {"effect": 3}),
    "intercept alone": ("y ~ a * b * c + id", {"id": 200, "a": 2, "b": 2, "c": 2}, 1, {}),
    "trials": ("y ~ a * b * group", {"id": 12, "a": 2, "b": 3}, 10, {}),
}


def study_of(simulate, name):
    formula, levels, repeats, options = DESIGNS[name]
    data = simulate(levels, repeats, **options)
    if "id" not in levels:
        return jf.Anova(formula, data)
    return jf.Anova(formula, data.assign(group=data["id"].str[2:].astype(int) % 2 == 0), random="id")


@pytest.mark.parametrize("name", DESIGNS)
def test_a_balanced_space_agrees_with_its_models_one_by_one(simulate, name):
    study = study_of(simulate, name)
    result = jf.average(study, jf.ZellnerSiow(0.3))
    assert isinstance(result._found.posteriors, BalancedAverage)
    for _, model in result.models(None)[::6].iterrows():
        one = jf.bayes_factor(study, jf.Terms(model.terms, jf.ZellnerSiow(0.3)))
        assert model.log_bf == pytest.approx(one.log_bf10, abs=1.5 * one.error + model.error)


@pytest.mark.parametrize("name", ["between", "trials"])
def test_balanced_posteriors_agree_with_those_of_single_fits(simulate, monkeypatch, name):
    study = study_of(simulate, name)
    result = pickle.loads(pickle.dumps(jf.average(study, always="a:b")))
    monkeypatch.setattr(anova, "_FEW_MODELS", 0)
    quick = jf.average(study, always="a:b")
    found, expected = (each.coefficients().drop(columns="term") for each in (quick, result))
    assert (found - expected).div(expected["sd"], axis=0).abs().max(axis=None) < 0.02
    draws, others = (each.sample(20_000, 1).posterior for each in (quick, result))
    np.testing.assert_allclose(draws["sigma"].mean(), others["sigma"].mean(), rtol=0.005)
    np.testing.assert_allclose(draws["intercept"].std(), expected["sd"].iloc[0], rtol=0.03)
    np.testing.assert_allclose(draws["coefficients"][0, :, 0].std(), expected["sd"].iloc[1], rtol=0.03)
    rows = study.design.frame()[:3]
    found, expected = (each.predict(rows, observation=False) for each in (quick, result))
    assert (found - expected).div(expected["sd"], axis=0).abs().max(axis=None) < 0.1


def test_five_factors_are_weighed_if_balanced_and_else_refused_with_a_way_out(simulate):
    data = simulate({"id": 8, "a": 2, "b": 2, "c": 2, "e": 2})
    data["group"] = data["id"] < "id4"
    result = jf.average(jf.Anova("y ~ a * b * c * e * group", data, random="id"))
    assert result.n_models == 7580  # The fifth Dedekind number, less one.
    assert result.models(None).probability.sum() == pytest.approx(1)
    for lopsided in (data[1:], data[data["id"] != "id0"]):
        with pytest.raises(ValueError, match=r"7,580 models.*always="):
            jf.average(jf.Anova("y ~ a * b * c * e * group", lopsided, random="id"))


def test_the_rules_for_wide_designs_agree_with_the_plain_ones(simulate, monkeypatch):
    data = simulate({"id": 14, "item": 6, "a": 2}, keep=0.6)

    def found():
        study = jf.Anova("y ~ a", data, random=["id", "item"])
        spreads = [jf.posterior(study, parameter=name).sd() for name in ("a[a0]", "sigma")]
        return jf.bayes_factor(study), spreads

    plain, plain_spreads = found()
    monkeypatch.setattr(strata, "_WIDE", 0)
    monkeypatch.setattr(fit.AnovaFit, "cost", 2 * posterior.SLOW)
    wide, wide_spreads = found()
    assert wide.log_bf10 == pytest.approx(plain.log_bf10, abs=wide.error + plain.error)
    np.testing.assert_allclose(wide_spreads, plain_spreads, rtol=0.04)
