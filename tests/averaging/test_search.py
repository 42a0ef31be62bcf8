"""The MCMC search against enumeration, which the other tests check."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import jeffreys as jf


def assert_within_errors(study, nearly_saturated=False, **options):
    exact = jf.average(study, **options)
    found = jf.average(study, strategy="search", tolerance=0.003, random_seed=1, **options)
    truth, summary = exact.coefficients(), found.coefficients()
    assert (found.strategy, found.reliable) == ("search", True)
    inclusion = found.inclusion()
    assert inclusion.p_incl_error.max() <= 0.003
    assert (abs(inclusion.p_incl - exact.inclusion().p_incl) <= 4 * inclusion.p_incl_error).all()
    common = truth.term.map(inclusion.p_incl) > 0.2
    assert (abs(summary["mean"] - truth["mean"]) < 0.03 * truth.sd)[common].all()
    ends = abs(summary[["lower", "upper"]] - truth[["lower", "upper"]]).max(axis=1)
    assert (ends < 0.03 * (truth.upper - truth.lower))[common].all()
    assert ("only rough SDs" in repr(found)) == nearly_saturated
    if not nearly_saturated:
        assert_allclose(summary.sd[common], truth.sd[common], rtol=0.03)
    assert_allclose(found.sizes(), exact.sizes(), atol=0.01)
    best, true_best = found.models(3), exact.models(3)
    assert list(best.terms) == list(true_best.terms)
    assert_allclose(best.log_bf, true_best.log_bf, atol=1e-7)
    assert_allclose(best.probability, true_best.probability, rtol=0.05)


@pytest.mark.parametrize("correlation", [0.0, 0.95])
def test_reaches_the_exact_answer_at_25_predictors(simulate, correlation):
    assert_within_errors(jf.Regression("y ~ .", simulate(200, 25, seed=1, correlation=correlation)))


def test_crosses_between_predictors_that_stand_in_for_each_other(simulate):
    data = simulate(5000, 12, seed=2, effect=2)
    twin = data.x0 + 0.01 * np.random.default_rng(0).normal(size=len(data))
    assert_within_errors(jf.Regression("y ~ .", data.assign(twin=twin)), model_prior=jf.Bernoulli(0.001))


def test_respects_factors_interactions_and_forced_terms(with_factors):
    study = jf.Regression("y ~ (a + b + f + h)**2 + c + d", with_factors(70, seed=3))
    assert_within_errors(study, g_prior=jf.HyperG(), always=["c"])


def test_leaves_out_models_that_the_rows_cannot_support(simulate):
    study = jf.Regression("y ~ .", simulate(10, 18, seed=4, effect=1))
    assert_within_errors(study, nearly_saturated=True)
    assert jf.average(study).sizes().loc[9:].to_numpy().max() == 0


def test_is_the_default_for_hundreds_of_predictors_and_finds_the_real_ones(simulate):
    study = jf.Regression("y ~ .", simulate(100, 200, seed=5, effect=1.5))
    result = jf.average(study, tolerance=0.01, random_seed=1)
    summary = result.summary()
    assert (result.strategy, result.reliable) == ("search", True)
    assert list(summary.index[summary.p_incl > 0.5]) == ["Intercept", "x0", "x66", "x132", "x199"]
    assert np.isfinite(summary.iloc[:, :8]).all(axis=None)
    assert "MCMC search" in repr(result)
    assert "converged" in repr(result)


def test_a_short_search_is_called_unreliable_and_a_seed_repeats_it(simulate):
    study = jf.Regression("y ~ .", simulate(60, 40, seed=6, correlation=0.9))
    first, again, other = (jf.average(study, max_sweeps=50, random_seed=seed) for seed in (1, 1, 2))
    assert not first.reliable
    assert "NOT RELIABLE" in repr(first)
    assert_frame_equal(first.summary(), again.summary(), check_exact=True)
    assert not first.inclusion().equals(other.inclusion())


@pytest.mark.parametrize("strategy", ["enumeration", "search"])
def test_collinearity_hidden_among_more_columns_than_rows_is_named(simulate, strategy):
    data = simulate(12, 14, seed=7, effect=1)
    study = jf.Regression("y ~ .", data.assign(total=data.x0 + data.x4))
    with pytest.raises(ValueError, match="total is a linear function of x0, x4,"):
        jf.average(study, strategy=strategy, random_seed=1)
    study = jf.Regression("y ~ .", data.assign(y=data.x0 + data.x4))
    with pytest.raises(ValueError, match=r"perfect fit.*x0, x4,"):
        jf.average(study, strategy=strategy, random_seed=1)
