"""Posteriors, comparisons, sweeps and wording, against closed forms and brute force."""

import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate, stats

import jeffreys as jf
from jeffreys.comparison.wording import format_bayes_factor

X, Y = np.random.default_rng(5).normal([[11.5], [10]], 2, (2, 15))
STUDY = jf.TTest(X, Y[:10])
LEVELS = np.array([1e-6, 0.025, 0.3, 0.5, 0.975])


@pytest.mark.parametrize(("k", "n", "a", "b"), [(7, 20, 1, 1), (0, 5, 0.5, 0.5), (4e7, 1e8, 2, 3)])
def test_binomial_posterior_is_the_conjugate_beta(k, n, a, b):
    posterior, exact = jf.posterior(jf.Binomial(k, n), jf.Beta(a, b)), stats.beta(a + k, b + n - k)
    points = exact.ppf(LEVELS)
    assert posterior.quantile(LEVELS) == pytest.approx(points, rel=1e-8)
    assert posterior.cdf(points) == pytest.approx(LEVELS, rel=1e-6)
    assert posterior.pdf(points) == pytest.approx(exact.pdf(points), rel=1e-6)
    assert (posterior.mean(), posterior.sd()) == pytest.approx((exact.mean(), exact.std()))
    assert list(posterior.cdf([-1, 2])) + list(posterior.pdf([-1, 2])) == [0, 1, 0, 0]
    assert stats.kstest(posterior.sample(2000, random_seed=1), exact.cdf).pvalue > 0.01


def test_savage_dickey_ratio():
    for study, prior, height in [(STUDY, jf.Cauchy(0, 1), 1 / math.pi), (jf.Correlation(X, Y), None, 0.5)]:
        assert jf.posterior(study, prior).pdf(0) / height == pytest.approx(jf.bayes_factor(study, prior).bf01)


def test_posteriors_in_the_datas_units_match_the_conjugate_forms():
    # Under δ ~ Normal(0, 1), σ² is inverse gamma and the mean is Student t (Gelman and others 2013, §3.3).
    study, n = jf.TTest(X, mu=10), len(X)
    centre = n * (X.mean() - 10) / (n + 1)
    squares = ((X - 10) ** 2).sum() - (n + 1) * centre**2
    difference = stats.t(n, centre, math.sqrt(squares / (n * (n + 1))))
    expected = {
        "difference": difference.ppf(LEVELS[1:]),
        "mean": 10 + difference.ppf(LEVELS[1:]),
        "sigma": np.sqrt(stats.invgamma(n / 2, scale=squares / 2).ppf(LEVELS[1:])),
    }
    for parameter, quantiles in expected.items():
        for method, tolerance in [("quadrature", 2e-3), ("bridge", 0.08)]:
            found = jf.posterior(study, jf.Normal(0, 1), parameter=parameter, method=method, random_seed=1)
            assert found.quantile(LEVELS[1:]) == pytest.approx(quantiles, abs=tolerance)


@pytest.mark.parametrize("parameter", ["effect", "difference", "sigma", "mean"])
def test_model_averaged_posteriors_agree_between_routes(parameter):
    hypotheses = {"null": jf.PeriPointNull(0.1), "positive": jf.Cauchy().greater()}
    exact, sampled = (
        jf.compare(STUDY, hypotheses, [3, 1], method=method, random_seed=2).posterior(parameter)
        for method in ("quadrature", "bridge")
    )
    assert sampled.mean() == pytest.approx(exact.mean(), abs=0.05 * exact.sd())
    assert sampled.interval(0.8) == pytest.approx(exact.interval(0.8), abs=0.1 * exact.sd())
    assert sampled.point_masses == pytest.approx(exact.point_masses, abs=1e-3)


def test_averaged_effect_has_the_nulls_point_mass():
    comparison = jf.compare(STUDY, {"null": jf.PointNull(), "any": jf.Cauchy()}, {"any": 0.2, "null": 0.8})
    mass = 1 / (1 + jf.bayes_factor(STUDY).bf10 / 4)
    averaged, slab = comparison.posterior(), jf.posterior(STUDY)
    assert comparison.probabilities["null"] == pytest.approx(mass)
    assert averaged.mean() == pytest.approx((1 - mass) * slab.mean())
    assert averaged.cdf(0) - averaged.cdf(-1e-12) == pytest.approx(mass)
    assert averaged.quantile(averaged.cdf(0) - mass / 2) == 0
    assert averaged.cdf(averaged.quantile([1e-4, 0.99])) == pytest.approx([1e-4, 0.99])
    assert np.mean(averaged.sample(random_seed=1) == 0) == pytest.approx(mass, abs=0.03)


def test_predictions_are_probabilities():
    counts = jf.compare(jf.Binomial(7, 9), {"fair": jf.PointNull(), "high": jf.Beta(2, 1).greater()})
    assert counts.predict(np.arange(6), 5).sum() == pytest.approx(1)
    values = jf.compare(jf.TTest(X, mu=10), {"null": jf.PointNull(), "any": jf.Cauchy()})
    assert integrate.quad(values.predict, -40, 60, points=[11])[0] == pytest.approx(1)


def test_cutting_a_mixture_reweights_it():
    mixture = jf.Mixture([jf.PointNull(), jf.Point(0.4), jf.Normal(0, 1)], [2, 1, 2])
    expected = jf.Mixture([jf.Point(0.4), jf.Normal(0, 1).greater()], [1, 1])
    assert jf.bayes_factor(STUDY, mixture.greater(), expected).log_bf10 == pytest.approx(0, abs=1e-12)


def test_a_prior_is_cut_to_the_range_and_says_so():
    result = jf.bayes_factor(jf.Binomial(7, 9, test_value=0.9), null=jf.PeriNull(0.2))
    prior = stats.truncnorm(-4.5, 0.5, 0.9, 0.2)
    marginal = integrate.quad(lambda rate: stats.binom.pmf(7, 9, rate) * prior.pdf(rate), 0, 1)[0]
    assert result.bf01 == pytest.approx(10 * marginal)
    assert "Normal(0.9, 0.2) cut to [0, 1]" in repr(result)


def test_interval_null_faces_the_rest_of_its_prior():
    prior = jf.Normal(0.1, 0.5)
    expected = jf.bayes_factor(STUDY, prior.outside(-0.1, 0.2), prior.between(-0.1, 0.2))
    assert jf.bayes_factor(STUDY, null=jf.IntervalNull(-0.1, 0.2, prior)).log_bf10 == expected.log_bf10


def test_sequential_equals_a_test_at_each_step():
    x, y = np.r_[1e9, 1e9, 1e9, X + 1e9], np.r_[5, 5, 6, Y]
    arms = np.array(list("aabab" + "abb" * 4 + "a"))
    frame, outcomes = pd.DataFrame({"y": y, "arm": arms}), (x > 1e9 + 11).astype(int)
    for study, first, prefix in [
        (jf.TTest(x, mu=1e9), 4, lambda n: jf.TTest(x[:n], mu=1e9)),
        (jf.TTest(X, Y, paired=True), 2, lambda n: jf.TTest(X[:n], Y[:n], paired=True)),
        (jf.TTest(X, Y), 3, lambda n: jf.TTest(X[: (n + 1) // 2], Y[: n // 2])),
        (jf.TTest.from_frame(frame, "y", "arm"), 4, lambda n: jf.TTest.from_frame(frame[:n], "y", "arm")),
        (jf.Correlation(x, y), 4, lambda n: jf.Correlation(x[:n], y[:n])),
        (jf.Binomial.from_outcomes(outcomes), 1, lambda n: jf.Binomial(outcomes[:n].sum(), n)),
    ]:
        pair = study.default_alternative().greater(), jf.ShrinkingPeriNull(0.5)
        series = jf.sequential(study, *pair)
        assert list(series.n) == list(range(first, int(study.n) + 1))
        assert series.values == pytest.approx(
            [jf.bayes_factor(prefix(n), *pair).log_bf10 for n in series.n.values]
        )


def test_robustness_and_its_maximum():
    surface = jf.robustness(STUDY, jf.StudentT(0, 1, 3).greater(), scale=[0.1, 0.5, 2], loc=[0, 0.4])
    expected = jf.bayes_factor(STUDY, jf.StudentT(0.4, 0.5, 3).greater()).log_bf10
    assert surface.sel(loc=0.4, scale=0.5) == pytest.approx(expected)
    # A normal prior does best where 1 + n·scale² = t².
    curve = jf.robustness(jf.TTest.from_t(3, 50), jf.Normal(0, 1))
    assert curve.attrs["max_scale"] == pytest.approx(math.sqrt(8 / 50), abs=1e-4)
    assert curve.attrs["max_log_bf10"] >= curve.max()
    labs = jf.TTest.from_t(xr.DataArray([1, 3], {"lab": ["a", "b"]}), 50)
    assert jf.robustness(labs, jf.Normal(0, 1)).sel(lab="b").values == pytest.approx(curve.values)


def test_extreme_bayes_factors_print_whole():
    assert format_bayes_factor(-500 * math.log(10)) == "1.000e-500"
    assert [format_bayes_factor(math.log(each)) for each in (9.99996, 173.9611, 0.0123)] == [
        "10.00",
        "174.0",
        "0.01230",
    ]
    result = jf.bayes_factor(jf.TTest.from_t(60, 2000))
    assert (result.bf10, result.bf01) == (math.inf, 0)
    assert "1.089e+445" in repr(result)  # exp(1024.735914)


def test_categories_and_sentence():
    grades = [jf.evidence_category(math.log(value)) for value in (1, 2, 1 / 5, 20, 1 / 50, 1e9)]
    assert grades == ["no", "anecdotal", "moderate", "strong", "very strong", "extreme"]
    sentence = jf.bayes_factor(jf.TTest.from_t(0.716685, 65, 65), jf.Cauchy().greater()).sentence()
    assert "2.81 times more likely under the null than" in sentence
    assert "Cauchy prior with location 0 and scale 0.707, restricted to δ > 0" in sentence


def test_names_stay_text_in_the_html_table():
    comparison = jf.compare(STUDY, {"<b>null</b>": jf.PeriNull(0.1), "any": jf.Cauchy()})
    assert "<b>" not in comparison._repr_html_()
    assert "&lt;b&gt;null" in comparison._repr_html_()


@pytest.mark.parametrize("n", [2, 3, 4, 6])
def test_the_moments_of_sigma_in_tiny_samples(n):
    """Under the point null σ² is inverse gamma, with shape n/2 and scale Σx²/2."""
    x = np.array([0.4, 1.9, -0.7, 1.1, 0.2, 2.3])[:n]
    sigma, scale = jf.posterior(jf.TTest(x), jf.PointNull(), parameter="sigma"), x @ x / 2
    mean = math.sqrt(scale) * math.gamma((n - 1) / 2) / math.gamma(n / 2)
    assert sigma.mean() == pytest.approx(mean, rel=1e-3)
    assert sigma.sd() == pytest.approx(
        math.sqrt(scale / (n / 2 - 1) - mean**2) if n > 2 else math.inf, rel=1e-3
    )
