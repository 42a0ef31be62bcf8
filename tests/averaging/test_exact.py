"""Enumeration against published values, a brute-force average, and high-precision arithmetic."""

import itertools
import math
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jeffreys as jf

DATA_A = pd.DataFrame(
    {
        "y": [2, 4, 3, 7, 6, 9, 8, 12, 10, 13],
        "a": range(1, 11),
        "b": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3],
        "c": [2, 7, 1, 8, 2, 8, 1, 8, 2, 9],
    }
)


def test_us_crime_to_the_six_digits_of_the_reference():
    """Table 2 of Ly and others (2020), recomputed from one fit for each model."""
    expected = pd.read_csv(Path(__file__).parents[1] / "reference" / "uscrime_average.csv", index_col=0)
    result = jf.average(jf.Regression("y ~ .", jf.datasets.us_crime()), jf.ZellnerSiow(0.354))
    summary = result.summary()
    assert list(summary.columns) == ["mean", "sd", "prior_incl", "p_incl", "log_bf_incl", "lower", "upper"]
    assert list(summary.index) == ["Intercept", *expected.index]
    assert list(summary.loc["Intercept", ["mean", "sd"]].round(2)) == [6.72, 0.03]
    found = summary.assign(bf_incl=np.exp(summary.log_bf_incl)).loc[expected.index]
    for column in ["mean", "sd", "p_incl", "bf_incl"]:
        assert [float(f"{value:.6g}") for value in found[column]] == pytest.approx(
            list(expected[column]), 1e-12
        )
    assert_allclose(found[["lower", "upper"]], expected[["lower", "upper"]], atol=1e-3)
    assert (result.strategy, result.method, result.n_models) == ("enumeration", "quadrature", 2**14)


@pytest.mark.parametrize(
    ("formula", "n", "g_prior", "bernoulli", "always"),
    [
        ("y ~ a", 4, ("ZellnerSiow", 0.354), None, ()),
        ("y ~ a + b + c + d + f + h + a:b + a:h + c:d", 40, ("ZellnerSiow", 1.0), None, ()),
        ("y ~ a * b * f", 60, ("HyperG", 3), None, ()),
        ("y ~ f * h + a * f + np.exp(c / 4)", 50, ("HyperGN", 2.5), 0.3, ("a",)),
        ("y ~ a * b + c + f * d", 35, ("GPrior", 35.0), None, ("f", "d", "f:d")),
        ("y ~ a + b + c + d + f + h + a:f", 8, ("ZellnerSiow", 0.354), None, ()),
        ("y ~ a + b + c + d + f + h", 6, ("HyperG", 4), 0.7, ("c",)),
        ("y ~ a + b + c + d + h", 3000, ("ZellnerSiow", 30.0), None, ()),
        ("y ~ a + b + c + d + h", 200, ("ZellnerSiow", 0.001), None, ()),
        ("y ~ 1", 20, ("ZellnerSiow", 0.354), None, ()),
        ("y ~ a + f", 20, ("ZellnerSiow", 0.354), None, ("a", "f")),
    ],
)
def test_agrees_with_brute_force(brute_force, with_factors, formula, n, g_prior, bernoulli, always):
    data = with_factors(n, seed=n)
    truth = brute_force(formula, data, g_prior, bernoulli, always)
    model_prior = bernoulli and jf.Bernoulli(bernoulli)
    result = jf.average(
        jf.Regression(formula, data), getattr(jf, g_prior[0])(g_prior[1]), model_prior, always=always
    )

    models = result.models(None).set_index("terms")
    order = [list(models.index).index(model) for model in truth.models]
    assert result.n_models == len(models) == len(truth.models)
    assert_allclose(models.log_bf.iloc[order], truth.log_bf, rtol=1e-9, atol=1e-8)
    assert_allclose(models.prior.iloc[order], truth.prior, rtol=1e-10)
    assert_allclose(models.probability.iloc[order], np.exp(truth.log_posterior), rtol=1e-7, atol=1e-200)
    by_size = models.groupby(models.index.map(len))[["prior", "probability"]].sum()
    assert_allclose(result.sizes().loc[by_size.index], by_size, atol=1e-10)

    summary = result.summary()
    for term in set(truth.terms) - set(always):
        found = summary.loc[term, ["prior_incl", "p_incl", "log_bf_incl"]]
        assert_allclose(found, truth.inclusion(term), rtol=1e-8, atol=1e-8)

    def check(row, mean, sd, cdf):
        assert_allclose([row["mean"], row["sd"]], [mean, sd], rtol=0, atol=1e-6 * sd)
        assert cdf(row["lower"] - 1e-3 * sd) < 0.025 <= cdf(row["lower"] + 1e-3 * sd)
        assert cdf(row["upper"] - 1e-3 * sd) < 0.975 <= cdf(row["upper"] + 1e-3 * sd)

    for name, row in result.coefficients().iterrows():
        check(row, *truth.coefficient(name))
    new = with_factors(6, seed=1).iloc[[2]]
    for observation in (True, False):
        check(result.predict(new, observation=observation).loc[2], *truth.prediction(new, observation))


def test_forced_predictors_leave_a_prior_that_sums_to_one():
    """The two probabilities come from high-precision integration."""
    study = jf.Regression("y ~ a + b + c", DATA_A)
    for prior, expected in [(None, 0.804788), (jf.Bernoulli(0.25), 0.919182)]:
        result = jf.average(study, model_prior=prior, always=["a"])
        models = result.models()
        assert models.terms[0] == ("a", "c")
        assert models.probability[0] == pytest.approx(expected, abs=5e-7)
        assert models.prior.sum() == pytest.approx(1)
        assert result.reference == ("a",)
        against_a = jf.bayes_factor(study, jf.Terms(["a", "c"]), jf.Terms(["a"]))
        assert models.log_bf[0] == pytest.approx(against_a.log_bf10, abs=1e-9)


def test_inclusion_bayes_factors_beyond_the_range_of_a_float():
    """R² is 0.95 for a, 0 for b and 0.95 for both. The values come from high-precision integration."""
    columns = np.random.default_rng(0).normal(size=(600, 3))
    a, b, noise = np.linalg.qr(columns - columns.mean(0))[0].T
    data = pd.DataFrame({"a": a, "b": b, "y": 0.95**0.5 * a + 0.05**0.5 * noise})
    for strategy in ("enumeration", "search"):
        result = jf.average(
            jf.Regression("y ~ a + b", data),
            None,
            jf.Bernoulli(),
            strategy=strategy,
            tolerance=0.01,
            random_seed=1,
        )
        tolerance = 1e-5 if strategy == "enumeration" else 0.1
        assert_allclose(result.summary().log_bf_incl[["a", "b"]], [889.73669, -4.444321213], atol=tolerance)


def high_precision_average(data, g):
    """Log Bayes factors, means and SDs under a fixed g and equal model priors, in 80 digits."""
    with mpmath.workdps(80):
        n, names = len(data), [name for name in data if name != "y"]
        centred = {name: [mpmath.mpf(x) - mpmath.fsum(data[name]) / n for x in data[name]] for name in data}
        cross = {(i, j): mpmath.fdot(centred[i], centred[j]) for i in data for j in data}
        s, log_bf, total, sums = mpmath.mpf(g) / (1 + g), {(): 0.0}, 1, {name: [0, 0] for name in names}
        for model in (m for k in range(len(names)) for m in itertools.combinations(names, k + 1)):
            inverse = mpmath.matrix([[cross[i, j] for j in model] for i in model]) ** -1
            beta = inverse * mpmath.matrix([cross[i, "y"] for i in model])
            squares = cross["y", "y"] - s * mpmath.fdot(beta, [cross[i, "y"] for i in model])
            weight = (1 - s) ** (len(model) / 2) * (squares / cross["y", "y"]) ** (-(n - 1) / 2)
            log_bf[model], total = float(mpmath.log(weight)), total + weight
            for i, name in enumerate(model):
                sums[name][0] += weight * s * beta[i]
                sums[name][1] += weight * ((s * beta[i]) ** 2 + s * inverse[i, i] * squares / (n - 3))
        return log_bf, np.array(
            [[a / total, (b / total - (a / total) ** 2) ** 0.5] for a, b in sums.values()], float
        )


def awkward_data(kind):
    u, v, w, noise = np.random.default_rng(3).normal(size=(4, 40))
    year = np.arange(1981.0, 2021)
    return {
        "years": {"w": w, "a": year, "b": year**2, "c": year**3, "y": (year - 2003) ** 2 / 100 + noise},
        "offsets": {"a": u + 1e9, "b": 1e-9 * v, "c": 1e9 * w, "y": u + v / 2 + noise + 1e9},
        "twins": {"w": w + u, "a": u, "b": u + 1e-8 * v, "y": u + w / 2 + noise},
        "tight fit": {"a": u, "b": v, "w": w, "y": u + v + 1e-8 * noise},
    }[kind]


@pytest.mark.parametrize("kind", ["years", "offsets", "twins", "tight fit"])
def test_badly_conditioned_columns_keep_their_accuracy(kind):
    data, g = pd.DataFrame(awkward_data(kind)), 10**18 if kind == "tight fit" else 40
    log_bf, moments = high_precision_average(data, g)
    study = jf.Regression("y ~ .", data)
    result = jf.average(study, jf.GPrior(g), jf.Bernoulli())
    models = result.models(None)
    assert_allclose(models.log_bf, [log_bf[terms] for terms in models.terms], atol=2e-6)
    errors = (result.summary()[["mean", "sd"]].to_numpy()[1:] - moments) / moments[:, 1:]
    assert np.abs(errors).max() < 1e-6
    full = jf.bayes_factor(study, jf.GPrior(g))
    assert abs(full.log_bf10 - log_bf[study.terms]) <= full.error


def test_a_large_space_agrees_with_the_small_spaces_that_make_it_up(simulate):
    """2^19 models are shared among tasks and sampled for intervals; each part's 2^16 are all kept."""
    data = simulate(80, 19, seed=4, correlation=0.7)
    names, prior = list(data.columns[:-1]), jf.Bernoulli(0.3)
    study = jf.Regression("y ~ .", data)
    whole = jf.average(study, None, prior)
    parts, log_weights = [], []
    for forced in (c for k in range(4) for c in itertools.combinations(names[:3], k)):
        part = jf.average(
            jf.Regression("y ~ " + "+".join([*forced, *names[3:]]), data), None, prior, always=forced
        )
        best = part.models(1).iloc[0]
        log_bf = jf.bayes_factor(study, jf.Terms(best.terms)).log_bf10
        log_weights.append(log_bf + len(best.terms) * math.log(0.3 / 0.7) - math.log(best.probability))
        parts.append(part)
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights))
    summary = whole.summary()
    for name in names[3::3]:
        posteriors = [part.posterior(name) for part in parts]
        row = summary.loc[name]
        assert row["mean"] == pytest.approx(weights @ [each.mean() for each in posteriors], abs=1e-9)
        assert row.p_incl == pytest.approx(
            weights @ [part.inclusion().p_incl[name] for part in parts], abs=1e-9
        )
        for end, level in [(row.lower, 0.025), (row.upper, 0.975)]:
            below, above = weights @ [each.cdf(end + np.array([-0.01, 0.01]) * row.sd) for each in posteriors]
            assert below < level <= above
    merged = np.concatenate(
        [w * part.models(1000).probability for w, part in zip(weights, parts, strict=True)]
    )
    assert_allclose(whole.models(1000).probability, np.sort(merged)[::-1][:1000], rtol=1e-8)
    with pytest.raises(ValueError, match="keep=5000"):
        whole.models(5000)


def test_the_order_and_units_of_columns_change_nothing(simulate):
    data = simulate(50, 12, seed=5)
    first = jf.average(jf.Regression("y ~ .", data)).summary()
    second = jf.average(jf.Regression("y ~ .", (data.iloc[::-1, ::-1] + 7) * 1e50)).summary()
    assert_allclose(second.loc[first.index[1:], first.columns[:5]], first.iloc[1:, :5], rtol=1e-8)


@pytest.mark.parametrize(("variables", "expected"), [(3, 19), (4, 167), (5, 7580)])
def test_factorial_spaces_have_the_dedekind_numbers_of_models(simulate, variables, expected):
    """The Dedekind numbers less one (OEIS A014466)."""
    formula = "y ~ " + "*".join(f"x{i}" for i in range(variables))
    result = jf.average(jf.Regression(formula, simulate(60, 5, seed=6)))
    models = result.models(None)
    assert result.n_models == len(models) == expected
    assert_allclose(models[["prior", "probability"]].sum(), 1, rtol=1e-10)


def test_all_two_way_interactions_are_counted_in_closed_form(simulate):
    """With j of the main effects, any subset of their j(j − 1)/2 interactions is allowed."""
    study = jf.Regression("y ~ (.)**2", simulate(200, 7, seed=7))
    result = jf.average(study, None, jf.Bernoulli())
    counts = np.array([math.comb(7, j) * 2 ** math.comb(j, 2) for j in range(8)])
    assert (result.strategy, result.n_models) == ("enumeration", counts.sum())
    assert result.inclusion().prior_incl["x3"] == pytest.approx(counts @ np.arange(8) / 7 / counts.sum())
    assert result.sizes().probability.sum() == pytest.approx(1)
