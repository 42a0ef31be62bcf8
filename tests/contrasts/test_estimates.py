"""Marginal means, R², conditional effects, weights and a reported F."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf

TEETH = jf.datasets.tooth_growth().iloc[4:]
CRIME = jf.datasets.us_crime()
FLAT = jf.GPrior(1e8)


@pytest.mark.parametrize("scheme", ["", ", Sum"])
def test_marginal_means_under_a_flat_prior_are_the_means_of_the_cells_means(scheme):
    study = jf.Regression(f"len ~ C(supp{scheme}) * C(dose)", TEETH)
    found = jf.marginal_means(jf.average(study, FLAT, always=study.terms), "dose", level=0.9)
    cells = TEETH.groupby(["dose", "supp"]).len
    variance = (cells.var() * (cells.size() - 1)).sum() / (len(TEETH) - 1)
    scales = np.sqrt(variance * (1 / cells.size()).groupby("dose").sum() / 4)
    expected = stats.t(len(TEETH) - 1, cells.mean().groupby("dose").mean(), scales)
    assert found.index.tolist() == [0.5, 1, 2]
    columns = [expected.mean(), expected.std(), *expected.interval(0.9)]
    np.testing.assert_allclose(found.T, columns, atol=0.03 * scales.min())


def test_an_anovas_cells_are_its_intercept_plus_its_effects():
    result = jf.average(jf.Anova("len ~ supp * dose", TEETH))
    effects, found = result.coefficients()["mean"], jf.marginal_means(result, "dose:supp")
    expected = effects[["Intercept", "supp[VC]", "dose[1]", "supp[VC]:dose[1]"]].sum()
    assert found["mean"][1, "VC"] == pytest.approx(expected, abs=0.03)


def test_means_under_a_hypothesis_are_those_of_its_own_model():
    study, terms = jf.Regression("len ~ supp * C(dose)", TEETH), jf.Terms("C(dose)", FLAT)
    found = jf.marginal_means(study, "dose", hypothesis=terms)
    np.testing.assert_allclose(found["mean"], TEETH.groupby("dose").len.mean(), atol=0.02)
    assert jf.r_squared(study, jf.Terms([])).point_masses == {0: 1}
    with pytest.raises(ValueError, match="hypothesis="):
        jf.marginal_means(study, "dose", terms)
    with pytest.raises(ValueError, match="give the study"):
        jf.marginal_means(jf.average(jf.Anova("len ~ dose", TEETH)), "dose", hypothesis=terms)


def test_means_under_an_order_are_the_free_draws_that_keep_to_it():
    rows = pd.DataFrame({"y": np.random.default_rng(2).normal(size=24), "a": [*"pqrs"] * 6})
    study = jf.Anova("y ~ a", rows)
    drawn = jf.average(study, always="a").sample(100_000, random_seed=1)["posterior"]
    means = drawn["intercept"].data[0] + drawn["coefficients"].data[0].T
    kept = means[:, (means[0] > means[1:3].max(0)) & (means[1:3].min(0) > means[3])]
    found = jf.marginal_means(study, "a", hypothesis=jf.Order("p > (q, r) > s"))
    np.testing.assert_allclose(found["mean"], kept.mean(1), atol=4 * stats.sem(kept, 1).max())


def test_a_glms_marginal_means_are_log_rates():
    rows = pd.DataFrame({"arm": list("ab"), "events": [4000, 900], "years": [10.0, 20.0]})
    found = jf.marginal_means(jf.GLM("events ~ arm", rows, family="poisson", exposure="years"), "arm")
    np.testing.assert_allclose(found["mean"], np.log([400, 45]), atol=3e-3)
    np.testing.assert_allclose(found["sd"], rows.events**-0.5, rtol=0.03)


def test_r_squared_follows_from_the_one_slope():
    study = jf.Regression("y ~ Ed", CRIME)
    fitted = np.outer(jf.posterior(study, parameter="Ed").quantile(np.arange(0.5, 1000) / 1000), CRIME.Ed)
    expected = fitted.var(1) / (fitted.var(1) + (CRIME.y.to_numpy() - fitted).var(1))
    levels = [0.1, 0.5, 0.9]
    assert jf.r_squared(study).quantile(levels) == pytest.approx(np.quantile(expected, levels), abs=2e-3)
    averaged = jf.r_squared(jf.average(study))
    assert averaged.point_masses[0] == pytest.approx(1 / (1 + jf.bayes_factor(study).bf10), abs=5e-3)


@pytest.mark.parametrize(
    ("study", "term", "name"),
    [(jf.Regression("y ~ Ed + U1", CRIME), "U1", "U1"), (jf.Anova("len ~ supp", TEETH), "supp", "supp[OJ]")],
)
def test_conditional_effects_are_those_of_the_models_with_the_term(study, term, name):
    equal = jf.Bernoulli(0.5)
    found = jf.average(study, model_prior=equal).coefficients(conditional=True).loc[name]
    expected = jf.average(study, model_prior=equal, always=term).coefficients().loc[name]
    assert found[1:].tolist() == pytest.approx(expected[1:].tolist(), rel=1e-3)
    assert jf.average(study).posterior(name, conditional=True).point_masses == {}


def test_weights_against_the_marginal_density_at_a_fixed_g():
    study, g = jf.Regression("y ~ Ed + Ineq", CRIME, weights="Pop"), 20
    y, w, n = CRIME.y.to_numpy(), (CRIME.Pop / CRIME.Pop.mean()).to_numpy(), len(CRIME)
    x = CRIME[["Ed", "Ineq"]].to_numpy()
    x = x - np.average(x, 0, w)
    precision = np.linalg.inv(np.diag(1 / w) + g * x @ np.linalg.solve(x.T * w @ x, x.T))
    squares = y @ precision @ y - (precision @ y).sum() ** 2 / precision.sum()
    expected = special.gammaln((n - 1) / 2) - (n - 1) / 2 * np.log(np.pi * squares)
    expected += (np.linalg.slogdet(precision)[1] - np.log(4 * precision.sum())) / 2
    assert jf.evidence(pickle.loads(pickle.dumps(study)), jf.GPrior(g)).log_marginal == pytest.approx(
        expected
    )
    slopes, error = np.linalg.solve(x.T * w @ x, x.T * w @ y), np.linalg.inv(x.T * w @ x)[0, 0]
    means = jf.average(study, jf.GPrior(g), always=study.terms).coefficients()["mean"]
    assert means.tolist() == pytest.approx([np.average(y, 0, w), *(slopes * g / (1 + g))])
    variance = w @ (y - np.average(y, 0, w) - x @ slopes) ** 2 / (n - 3)
    assert study.effect("Ed").t == pytest.approx(slopes[0] / np.sqrt(error * variance))


def test_a_dot_leaves_out_the_weights_and_they_must_be_positive():
    assert jf.Regression("y ~ .", CRIME[["y", "Ed", "Pop"]], weights="Pop").terms == ("Ed",)
    with pytest.raises(ValueError, match="each weight in w must be positive"):
        jf.Regression("y ~ Ed", CRIME.assign(w=range(47)), weights="w")


def test_a_reported_f():
    # From the R² form, and from a mixture of scaled F densities.
    study = pickle.loads(pickle.dumps(jf.Anova.from_f(4.846087862, 3, 10)))
    assert jf.bayes_factor(study).log_bf10 == pytest.approx(1.3602056307, abs=1e-8)
    t, n = np.array([0, 2, 1e9]), np.array([2, 1e7, 30])
    found = jf.bayes_factor(jf.Anova.from_f(t**2, 2, n), jf.ZellnerSiow(1))
    assert found.log_bf10 == pytest.approx(
        jf.bayes_factor(jf.TTest.from_t(t, n, n), jf.Cauchy(0, 2**0.5)).log_bf10
    )
    with pytest.raises(ValueError, match="unequal"):
        jf.Anova.from_f(4.8, 3, [10, 12, 9])
