"""What an average offers: posteriors, draws, predictions, tables, the bridge route, and other families."""

import pickle

import arviz as az
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytensor.link.numba.linker import NumbaLinker

import jeffreys as jf
from jeffreys.averaging.fits import fit_models


@pytest.fixture(scope="module")
def data(with_factors):
    return with_factors(40, seed=2)


@pytest.fixture(scope="module")
def result(data):
    return jf.average(jf.Regression("y ~ a * b + c + f", data))


def test_a_posterior_has_its_point_mass(result, data, brute_force):
    posterior, row = result.posterior("c"), result.summary().loc["c"]
    cdf = brute_force("y ~ a * b + c + f", data).coefficient("c")[2]
    points = np.array([-0.3, -1e-9, 0.0, 0.1])
    assert_allclose(posterior.cdf(points), [cdf(point) for point in points], atol=1e-4)
    assert posterior.point_masses == {0.0: pytest.approx(1 - row.p_incl)}
    assert (posterior.mean(), posterior.sd(), *posterior.interval()) == tuple(
        row[["mean", "sd", "lower", "upper"]]
    )
    grid = np.linspace(-3, 3, 2001)
    assert np.trapezoid(posterior.pdf(grid), grid) == pytest.approx(row.p_incl, abs=1e-6)
    draws = posterior.sample(20_000, random_seed=1)
    assert_allclose([np.mean(draws <= point) for point in points], posterior.cdf(points), atol=0.015)
    assert list(posterior.quantile([0, 1])) == [-np.inf, np.inf]


def test_joint_draws_reproduce_the_summary_and_the_predictions(result, data):
    tree = result.sample(20_000, random_seed=1)
    draws = tree["posterior"]
    assert "included[a:b]" in az.summary(tree, kind="stats").index
    assert_allclose(draws["included"].mean(["chain", "draw"]), result.inclusion().p_incl[1:], atol=0.015)
    assert ((draws["coefficients"].sel(coefficient="a:b") != 0) == draws["included"].sel(term="a:b")).all()
    values, table = np.column_stack([draws["intercept"][0], draws["coefficients"][0]]), result.coefficients()
    assert_allclose((values.mean(0) - table["mean"]) / table.sd, 0, atol=0.03)
    assert_allclose(values.std(0), table.sd, rtol=0.04)
    design = result.study.design.matrix()
    fitted = values[:, :1] + values[:, 1:] @ (design - design.mean(0))[:4].T
    spread = np.sqrt(fitted.var(0) + np.mean(draws["sigma"].values ** 2))
    assert_allclose(fitted.std(0), result.predict(data[:4], observation=False).sd, rtol=0.03)
    assert_allclose(spread, result.predict(data[:4]).sd, rtol=0.01)


def test_predictions_take_polars_and_need_no_response(result, data):
    new = data[5:8].drop(columns="y")
    expected = result.predict(new)
    assert list(expected.index) == [5, 6, 7]
    assert_allclose(result.predict(pl.DataFrame(new.to_dict("list"))), expected)
    assert result.predict(new[:0]).empty


def test_tables_name_the_reference_and_escape_the_users_text(data):
    odd = data.rename(columns={"c": "<b>c"}).assign(d=lambda frame: frame.d.where(frame.index > 1))
    found = jf.average(jf.Regression("y ~ a + d + f + `<b>c`", odd), always="a")
    for part in ["Enumeration of all 8 models", "against: a\n", "2 rows were dropped", "f[T.top]"]:
        assert part in repr(found)
    assert "&lt;b&gt;c" in found._repr_html_()
    assert "<b>" not in found._repr_html_()


def test_a_result_can_be_pickled(result, data):
    restored = pickle.loads(pickle.dumps(result))
    assert_frame_equal(restored.summary(), result.summary())
    assert_frame_equal(restored.predict(data[:2]), result.predict(data[:2]))


def test_three_rows_leave_no_finite_sd(data):
    summary = jf.average(jf.Regression("y ~ a + b", data[:3])).summary()
    assert np.isinf(summary.sd).all()
    assert np.isfinite(summary.drop(columns="sd")).all(axis=None)


def test_a_small_space_is_averaged_by_the_bridge_alone(data):
    study = jf.Regression("y ~ a + c + f", data)
    exact, bridged = jf.average(study), jf.average(study, method="bridge", random_seed=1)
    truth, summary, models = exact.coefficients(), bridged.summary(), bridged.models()
    assert bridged.method == "bridge"
    assert_allclose(summary.p_incl_quadrature, exact.summary().p_incl, atol=1e-9)
    assert (abs(summary.p_incl - summary.p_incl_quadrature) <= 4 * summary.p_incl_error).all()
    assert_allclose(models.quadrature, exact.models().log_bf, atol=1e-8)
    assert 0 < abs(models.log_bf - models.quadrature).max() < 0.005
    assert models.gap.abs().max() < 4
    assert (
        abs((bridged.coefficients().iloc[:, 1:] - truth.iloc[:, 1:]).div(truth.sd, axis=0)).max(axis=None)
        < 0.2
    )
    assert_allclose(bridged.predict(data[:3]), exact.predict(data[:3]), atol=0.08)
    assert bridged.sample(50, random_seed=1)["posterior"]["coefficients"].shape == (1, 50, 4)


def test_a_large_space_shows_the_bridge_beside_its_leading_models_and_compiles_none(monkeypatch):
    monkeypatch.setattr(NumbaLinker, "jit_compile", lambda *_: pytest.fail("a model was compiled"))
    found = jf.average(
        jf.Regression("y ~ .", jf.datasets.us_crime()), method="bridge", leading=3, random_seed=1
    )
    models = found.models(4)
    assert 0 < abs(models.bridge - models.log_bf)[:3].max() < 0.005
    assert_allclose(models.gap[:3], ((models.bridge - models.log_bf) / models.error)[:3], atol=1e-3)
    assert models.gap.abs().max() < 4
    assert np.isnan(models.bridge[3])


class OneByOne(jf.Regression):
    """A family that offers no sufficient statistics, and so is averaged from its evidences."""

    def weigh_models(self, fitter):
        return None


class Screened(OneByOne):
    def weigh_models(self, fitter):
        return fit_models(fitter, self.screen(fitter.space.over_terms(fitter.space.listed()), fitter.g_prior))

    def screen(self, included, g_prior):
        names = (np.array(self.terms)[model].tolist() for model in included)
        exact = np.array([jf.bayes_factor(self, jf.Terms(each, g_prior)).log_bf10 for each in names])
        return exact + 0.2 * included[:, 0], np.full(len(exact), 0.2)


def test_a_family_needs_only_its_evidences_and_posteriors(result, data):
    found = jf.average(OneByOne("y ~ a * b + c + f", data))
    assert_allclose(found.summary().iloc[:, :7], result.summary(), atol=1e-4)
    assert_frame_equal(found.models(None).iloc[:, :4], result.models(None), rtol=1e-8)
    assert_frame_equal(found.sizes(), result.sizes(), rtol=1e-8)


def test_screened_models_are_counted_in_the_error(simulate):
    data = simulate(150, 8, seed=1)
    found, exact = jf.average(Screened("y ~ .", data)), jf.average(jf.Regression("y ~ .", data))
    inclusion = found.inclusion()
    assert found.strategy == "screening"
    assert (abs(inclusion.p_incl - exact.inclusion().p_incl) <= inclusion.p_incl_error).all()
    assert inclusion.p_incl_error.max() < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"always": ["aa"]}, "did you mean 'a'"),
        ({"g_prior": jf.BetaBinomial()}, "g_prior must be"),
        ({"g_prior": jf.ZellnerSiow([0.5, 1])}, "one prior on g"),
        ({"model_prior": 0.5}, "model_prior must be"),
        ({"method": "mcmc"}, "method must be"),
        ({"executor": 4}, "executor must be"),
        ({"tolerance": 0}, "positive"),
    ],
)
def test_bad_options_are_refused(result, options, message):
    with pytest.raises(ValueError, match=message):
        jf.average(result.study, **options)


def test_requests_with_no_answer_are_refused(result, data, simulate):
    wide = jf.Regression("y ~ .", simulate(50, 40, seed=1))
    for call, message in [
        (lambda: jf.average(jf.TTest.from_t(2, 20)), "study with a formula"),
        (lambda: jf.average(jf.Regression.from_r2(0.3, 20, 2)), "needs the data"),
        (lambda: jf.average(wide, strategy="enumeration"), "limited to"),
        (lambda: jf.average(OneByOne("y ~ .", simulate(50, 30, seed=1))), "too many to fit"),
        (lambda: jf.average(jf.Regression("y ~ a + b + c", data[:4]), always=list("abc")), "too few rows"),
        (lambda: jf.Bernoulli(1), "below 1"),
        (lambda: jf.BetaBinomial(0, 1), "positive"),
        (lambda: result.posterior("f"), r"name one of \['f\[T.mid\]'"),
        (lambda: result.summary(95), "level"),
        (lambda: result.predict(data.drop(columns="c")), "no column 'c'"),
        (lambda: result.predict(data.assign(f="new")), "'new', outside its levels"),
        (lambda: result.predict(data.assign(c=np.nan)), "c is missing in new row 0"),
        (lambda: result.predict(data.assign(c="x")), "must give a number"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
