"""One regression model against another, through the verbs."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import jeffreys as jf

PRIORS = {"zellner_siow": jf.ZellnerSiow, "hyper_g": jf.HyperG, "hyper_g_n": jf.HyperGN, "g": jf.GPrior}
with (Path(__file__).parents[1] / "reference" / "regression.csv").open() as file:
    REFERENCE = list(csv.DictReader(file))


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal([5, 0], size=(30, 2)), columns=["a", "b"])
    return frame.assign(f=np.resize(list("ppqqr"), 30), y=3 + 2 * frame.a + 3 * rng.normal(size=30))


@pytest.mark.parametrize("prior", PRIORS)
def test_reference_rows_singly_and_as_arrays(prior):
    rows = [row for row in REFERENCE if row["prior"] == prior]
    columns = np.array([[float(row[key]) for key in ("r2", "n", "k", "param", "log_bf10")] for row in rows])
    for r2, n, k, value, expected in [*columns.tolist(), columns.T]:
        result = jf.bayes_factor(jf.Regression.from_r2(r2, n, k), PRIORS[prior](value))
        size = np.maximum(1, np.abs(expected))
        assert np.all(
            np.abs(result.log_bf10 - expected) <= np.minimum(1e-8 * size, result.error + 1e-10 * size)
        )


def test_hyper_g_matches_its_closed_form():
    """Equation 17 of Liang and others (2008)."""
    rng = np.random.default_rng(1)
    k, r2, a = rng.integers(1, 20, 200), rng.uniform(0, 0.95, 200), rng.uniform(2.01, 6, 200)
    n = k + rng.integers(2, 100, 200)
    expected = np.log((a - 2) / (k + a - 2) * special.hyp2f1((n - 1) / 2, 1, (k + a) / 2, r2))
    assert_allclose(
        jf.bayes_factor(jf.Regression.from_r2(r2, n, k), jf.HyperG(a)).log_bf10, expected, atol=1e-9
    )


def test_almost_no_explained_variance():
    """From high-precision integration."""
    assert jf.bayes_factor(jf.Regression.from_r2(1e-9, 40, 2)).log_bf10 == pytest.approx(
        -2.005392771, abs=1e-9
    )


def test_two_equal_groups_give_the_t_test(data):
    """A Cauchy scale r on the standardised difference is r/2 on the standardised slope."""
    study = jf.Regression("y ~ second", data.assign(second=data.index >= 15))
    expected = jf.evidence(jf.TTest(data.y[:15], data.y[15:]), jf.Cauchy(scale=1)).log_marginal
    assert jf.evidence(study, jf.ZellnerSiow(0.5)).log_marginal == pytest.approx(expected, abs=1e-9)


def test_the_marginal_likelihood_keeps_every_constant(data):
    """Given g and σ, the observations are normal; a very wide normal stands in for the flat intercept."""
    x = (data[["a", "b"]] - data[["a", "b"]].mean()).to_numpy()
    shape, wide = np.eye(30) + 7 * x @ np.linalg.pinv(x), 1e7

    def density(log_sigma):
        normal = stats.multivariate_normal(np.full(30, data.y.mean()), np.exp(2 * log_sigma) * shape + wide)
        return np.exp(normal.logpdf(data.y) + 80) * np.sqrt(2 * np.pi * wide)

    expected = np.log(integrate.quad(density, 0, 2.5, epsrel=1e-6)[0]) - 80
    found = jf.evidence(jf.Regression("y ~ a + b", data), jf.GPrior(7))
    assert found.log_marginal == pytest.approx(expected, abs=1e-5)


def test_terms_are_the_models_of_smaller_formulas(data):
    study = jf.Regression("y ~ a * f + b", data)
    larger, smaller = (jf.bayes_factor(jf.Regression(f, data)).log_bf10 for f in ("y ~ a * f", "y ~ a"))
    result = jf.bayes_factor(study, jf.Terms(["f : a", "f", "a"]), jf.Terms("a"))
    assert result.log_bf10 == pytest.approx(larger - smaller, abs=1e-10)


def test_labels_are_kept_and_a_summary_loads_no_heavy_library():
    r2, n = xr.DataArray([0.1, 0.3], {"fit": ["poor", "fair"]}), xr.DataArray([20, 50, 90], dims="size")
    result = jf.bayes_factor(jf.Regression.from_r2(r2, n, 2)).log_bf10
    expected = jf.bayes_factor(jf.Regression.from_r2(0.3, 90, 2)).log_bf10
    assert float(result.sel(fit="fair")[2]) == pytest.approx(expected, abs=1e-10)
    code = (
        "import sys, jeffreys as jf; print(jf.bayes_factor(jf.Regression.from_r2(0.3, 50, 2)));"
        "assert not {'pandas', 'formulaic', 'numba', 'pymc', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize("hypotheses", [(), (jf.Terms(["a", "f"], jf.HyperGN()), jf.Terms(["f"]))])
def test_sequential_equals_refitting_and_starts_once_every_level_is_seen(data, hypotheses):
    data = data.assign(f=[*"pqpqpqpq", *data.f[8:]], a=data.a + 1e9)
    series = jf.sequential(jf.Regression("y ~ a + b + f", data), *hypotheses)
    assert list(series.n) == list(range(10, 31))
    refitted = [jf.bayes_factor(jf.Regression("y ~ a + b + f", data[:n]), *hypotheses) for n in range(10, 31)]
    assert_allclose(series, [each.log_bf10 for each in refitted], atol=1e-9)


def test_sequential_by_the_bridge_fits_the_rows_seen_so_far(data):
    study = jf.Regression("y ~ a + b", data[:6])
    assert_allclose(jf.sequential(study, method="bridge", random_seed=1), jf.sequential(study), atol=0.005)


def test_robustness_covers_the_scale_and_stays_under_the_oracle_bound(data):
    study = jf.Regression("y ~ a + b", data.assign(y=data.y + 2 * data.b))
    curve = jf.robustness(study, scale=[0.1, 1.0])
    assert_allclose(
        curve, [jf.bayes_factor(study, jf.ZellnerSiow(s)).log_bf10 for s in (0.1, 1.0)], atol=1e-10
    )
    on_a_grid = jf.bayes_factor(study, jf.GPrior(np.geomspace(0.1, 100, 2001))).log_bf10.max()
    assert jf.max_bayes_factor(study).log_bf10 == pytest.approx(on_a_grid, abs=1e-5)
    assert jf.robustness(study).max() < on_a_grid
    assert jf.max_bayes_factor(jf.Regression.from_r2(0.01, 20, 3)).log_bf10 == 0


def test_a_coefficient_given_g_has_the_shrunken_t_posterior(data):
    fit, s = stats.linregress(data.a, data.y), 0.9
    scale = np.sqrt(s * (1 - s * fit.rvalue**2) / 29) * data.y.std() / data.a.std()
    expected = stats.t(29, s * fit.slope, scale)
    study = jf.Regression("y ~ a + b", data)
    found = jf.posterior(study, jf.Terms(["a"], jf.GPrior(9)), parameter="a")
    assert_allclose([found.mean(), found.sd()], [expected.mean(), expected.std()], rtol=1e-10)
    assert_allclose(found.quantile([1e-6, 0.3, 0.975]), expected.ppf([1e-6, 0.3, 0.975]), rtol=1e-8)
    assert_allclose([found.pdf(1), found.cdf(1)], [expected.pdf(1), expected.cdf(1)], rtol=1e-10)
    assert jf.posterior(study, jf.Terms(["a"]), parameter="b").point_masses == {0.0: 1.0}


def test_the_posterior_of_g_has_a_mean_only_where_one_exists():
    """Under hyper-g, equation 18 of Liang and others (2008)."""
    n, k, r2, a = 30, 4, 0.5, 3
    ratio = special.hyp2f1((n - 1) / 2, 2, (k + a) / 2, r2) / special.hyp2f1((n - 1) / 2, 1, (k + a) / 2, r2)
    found = jf.posterior(jf.Regression.from_r2(r2, n, k), jf.HyperG(a))
    assert found.mean() == pytest.approx(2 / (k + a - 4) * ratio, rel=1e-8)
    heavy = jf.posterior(jf.Regression.from_r2(r2, n, 1))
    assert heavy.mean() == np.inf
    assert jf.posterior(jf.Regression.from_r2(r2, n, 3)).sd() == np.inf


@pytest.mark.parametrize(
    "hypothesis", [jf.ZellnerSiow(), jf.Terms(["a"]), jf.Terms([]), jf.HyperGN(), jf.GPrior(30)], ids=str
)
def test_the_bridge_agrees_with_quadrature(data, hypothesis):
    found = jf.evidence(jf.Regression("y ~ a + b + f", data), hypothesis, method="bridge", random_seed=1)
    assert abs(found.log_marginal - found.quadrature) < min(0.005, 4 * found.error)


@pytest.mark.parametrize(("r2", "n", "k"), [(0.0, 3, 1), (1 - 1e-10, 12, 3), (1e-6, 10**7, 5), (0.6, 90, 30)])
def test_the_bridge_agrees_on_extreme_summaries(r2, n, k):
    found = jf.evidence(jf.Regression.from_r2(r2, n, k), jf.ZellnerSiow(), method="bridge", random_seed=1)
    assert abs(found.log_marginal - found.quadrature) < min(0.01, 4 * found.error)


def test_the_models_draws_match_the_closed_form_posteriors(data):
    study = jf.Regression("y ~ a + f", data)
    draws = jf.evidence(study, jf.ZellnerSiow(), method="bridge", random_seed=1).trace["posterior"]
    assert list(draws["coefficient"].values) == ["a", "f[T.q]", "f[T.r]"]
    assert draws["sigma"].mean() == pytest.approx(np.std(data.y - 2 * data.a), rel=0.15)
    for name in ["g", "intercept", "a", "f[T.r]"]:
        values = draws[name] if name in draws else draws["coefficients"].sel(coefficient=name)
        levels = jf.posterior(study, parameter=name).cdf(np.quantile(values, [0.1, 0.5, 0.9]))
        assert_allclose(levels, [0.1, 0.5, 0.9], atol=0.04)
        sampled = jf.posterior(study, parameter=name, method="bridge", random_seed=1)
        assert sampled.median() == pytest.approx(np.median(values), abs=0.1 * float(values.std()))


@pytest.mark.parametrize("name", ["g", "sigma"])
def test_a_factor_with_a_parameters_name_is_not_taken_for_the_intercept(name):
    study = jf.Regression(f"y ~ {name}", {"y": [1, 4, 9, 2, 3, 7], name: list("abcabc")})
    with pytest.raises(ValueError, match=f"no coefficient '{name}'"):
        jf.posterior(study, parameter=f"`{name}`")
