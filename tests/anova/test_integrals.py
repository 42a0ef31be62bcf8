"""The default route against published values, R's BayesFactor, and integrals that share no code with it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf

TEETH = jf.datasets.tooth_growth()


def against_intercept(study, hypothesis=None):
    found = jf.evidence(study, hypothesis or study.default_alternative())
    return found.log_ratio, found.error


def kernel(data, fixed=(), random=()):
    """The prior covariance of one term's contribution to the rows, when its g is 1."""
    product = np.ones((len(data), len(data)))
    for name in (*fixed, *random):
        values = data[name].to_numpy()
        product *= (values[:, None] == values) - (name in fixed) / data[name].nunique()
    return product


def brute_force(y, kernels, scales, step=0.5, top=17, half_cauchy=False):
    """The trapezoid rule over every log g, on the covariance matrix of the rows' contrasts."""
    basis = np.linalg.svd(np.ones((1, len(y))))[2][1:]
    y, kernels = basis @ np.asarray(y), basis @ np.array(kernels) @ basis.T
    axes = [np.arange(2 * np.log(scale) - (30 if half_cauchy else 4), top, step) for scale in scales]
    terms = []
    for g in np.array_split(np.exp(list(itertools.product(*axes))), 50):
        covariance = np.eye(len(y)) + np.tensordot(g, kernels, 1)
        squares = np.linalg.solve(covariance, y) @ y / (y @ y)
        prior = stats.invgamma.logpdf(g, 0.5, scale=np.square(scales) / 2)
        if half_cauchy:
            prior = stats.betaprime.logpdf(g, 0.5, 0.5, scale=np.square(scales))
        prior = (prior + np.log(g * step)).sum(1)
        terms.append(prior - np.linalg.slogdet(covariance)[1] / 2 - len(y) / 2 * np.log(squares))
    return special.logsumexp(np.concatenate(terms))


def assert_within_error(found, expected, most=1e-3):
    value, error = found
    # The trapezoid rule is itself good to about 1e-6.
    assert abs(value - expected) <= error + 2e-6
    assert error < most


@pytest.mark.parametrize(
    ("terms", "expected"),
    [("supp", 0.18128), ("dose", 29.23718), ("supp dose", 33.29214), ("supp dose supp:dose", 34.29510)],
)
def test_tooth_growth(terms, expected):
    # R's BayesFactor gives these within its own error.
    result = jf.bayes_factor(jf.Anova("len ~ supp * dose", TEETH), jf.Terms(terms.split()))
    assert result.method == "quadrature"
    assert abs(result.log_bf10 - expected) <= result.error + 1e-5 < 1e-3


def test_two_groups_are_a_t_test():
    data = TEETH.iloc[7:]
    study, t_test = jf.Anova("len ~ supp", data), jf.TTest.from_frame(data, "len", "supp")
    assert jf.evidence(study, study.default_alternative()).log_marginal == pytest.approx(
        jf.evidence(t_test, jf.Cauchy()).log_marginal, abs=1e-6
    )


def test_covariates_alone_are_a_regression():
    formula, data = "y ~ Ed + Ineq + Prob", jf.datasets.us_crime()
    expected = jf.average(jf.Regression(formula, data), model_prior=jf.Bernoulli()).summary()
    found = jf.average(jf.Anova(formula, data)).summary()[expected.columns]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


def test_unbalanced_with_an_empty_cell_and_scales_of_their_own(simulate):
    data = simulate({"a": 3, "b": 2}, 4, keep=0.75).query("a != 'a0' or b != 'b1'")
    kernels = [kernel(data, fixed) for fixed in ("a", "b", "ab")]
    study = jf.Anova("y ~ a * b", data, fixed_scale=0.7, scales={"b:a": 0.2})
    assert_within_error(against_intercept(study), brute_force(data.y, kernels, [0.7, 0.7, 0.2]))


def test_covariates_share_zellners_prior(simulate):
    data = simulate({"a": 2}, 9, keep=0.8)
    x = data.x - data.x.mean()
    columns = np.column_stack([x, x * np.where(data.a == "a0", 1, -1)])
    columns -= columns.mean(0)
    kernels = [kernel(data, "a"), len(data) * columns @ np.linalg.pinv(columns)]
    expected = brute_force(data.y, kernels, [0.5, 2**0.5 / 4])
    assert_within_error(against_intercept(jf.Anova("y ~ a * x", data)), expected)


@pytest.mark.parametrize("keep", [1, 0.7])
def test_random_slopes(simulate, keep):
    data = simulate({"id": 4, "a": 3}, 2, keep=keep)
    kernels = [kernel(data, "a"), kernel(data, (), ["id"]), kernel(data, "a", ["id"])]
    study = jf.Anova("y ~ a", data, random="id", random_scale=1)
    assert_within_error(against_intercept(study), brute_force(data.y, kernels, [0.5, 1, 1], top=15))
    assert_within_error(against_intercept(study, jf.Terms([])), brute_force(data.y, kernels[1:], [1, 1]))


def test_several_trials_a_cell_have_half_cauchy_sds(simulate):
    data = simulate({"id": 4, "a": 2}, 3, keep=0.8)
    kernels = [kernel(data, (), ["id"]), kernel(data, "a", ["id"])]
    expected = brute_force(data.y, kernels, [0.25, 0.25], step=0.7, half_cauchy=True)
    assert_within_error(against_intercept(jf.Anova("y ~ a", data, random="id"), jf.Terms([])), expected)


def test_trials_give_about_what_the_subjects_means_give():
    rng = np.random.default_rng(2)
    data = pd.MultiIndex.from_product(
        [range(20), ["p", "q"], range(100)], names=["id", "a", "trial"]
    ).to_frame()
    data["y"] = rng.normal(size=20)[data.id] + rng.normal(0.2, 0.1, 20)[data.id] * (data.a == "p")
    data["y"] += rng.normal(size=len(data))
    study, differences = (
        jf.Anova("y ~ a", data, random="id"),
        -np.diff(data.y.values.reshape(20, 2, 100).mean(2)),
    )
    paired = jf.bayes_factor(jf.TTest(differences.ravel())).bf10
    assert paired / 10 < jf.bayes_factor(study).bf10 < 3 * paired
    assert 2 * jf.posterior(study, parameter="a[p]").sd() == pytest.approx(
        stats.sem(differences)[0], rel=0.25
    )


def test_fewer_rows_keep_the_prior_of_all(simulate):
    data = simulate({"trial": 2, "id": 4, "a": 2})
    ((_, first),) = jf.Anova("y ~ a + (1 | id)", data).steps(np.array([8]))
    assert "half-Cauchy" in str(first())
    assert "half-Cauchy" not in str(jf.Anova("y ~ a + (1 | id)", data[:8]))
    with pytest.raises(ValueError, match="not both"):
        jf.Anova("y ~ a + (1 | id)", data, random_scale=1, random_sd_scale=1)


def test_crossed_random_factors(simulate):
    data = simulate({"id": 4, "item": 3, "a": 2}, keep=0.8)
    kernels = [kernel(data, "a"), kernel(data, (), ["id"]), kernel(data, (), ["item"])]
    study = jf.Anova("y ~ a + (1 | id) + (1 | item)", data, random_scale=1, scales={"item": 0.6})
    assert_within_error(against_intercept(study), brute_force(data.y, kernels, [0.5, 1, 0.6], top=15))


def test_a_random_slope_on_a_covariate(simulate):
    data = simulate({"id": 5, "a": 4})
    x = stats.zscore(data.x, ddof=1)
    kernels = [kernel(data, (), ["id"]), kernel(data, (), ["id"]) * np.outer(x, x)]
    study = jf.Anova("y ~ x + (x | id)", data, random_scale=1)
    assert_within_error(against_intercept(study, jf.Terms([])), brute_force(data.y, kernels, [1, 1]))


@pytest.mark.parametrize("effect", [5, 300])
def test_either_of_two_confounded_terms_may_own_an_effect(effect):
    data = pd.DataFrame({"a": list("ppppppqqqqqq"), "b": list("uuuvvvwwwwww")})
    data["y"] = np.random.default_rng(1).normal(size=12) + effect * (data.a == "p")
    expected = brute_force(data.y, [kernel(data, "a"), kernel(data, "b")], [0.5, 0.5], step=0.4, top=26)
    assert_within_error(against_intercept(jf.Anova("y ~ a + b", data)), expected)


def test_one_observation_in_each_cell(simulate):
    data = simulate({"a": 3, "b": 3}, effect=2)
    kernels = [kernel(data, fixed) for fixed in ("a", "b", "ab")]
    expected = brute_force(data.y, kernels, [0.5] * 3, step=0.6, top=22)
    assert_within_error(against_intercept(jf.Anova("y ~ a * b", data)), expected)


# From lmBF of R's BayesFactor 0.9.12, with method = "simple" and 300,000 iterations: log BF and its error.
@pytest.mark.parametrize(
    ("formula", "levels", "options", "random", "expected", "error"),
    [
        ("y ~ a * b", {"a": 3, "b": 2}, {"repeats": 6, "seed": 1, "keep": 0.6}, (), 1.0473, 0.0023),
        (
            "y ~ a * b * c",
            {"a": 2, "b": 3, "c": 2},
            {"repeats": 4, "seed": 2, "keep": 0.7},
            (),
            -2.0833,
            0.0038,
        ),
        ("y ~ a + x", {"a": 3}, {"repeats": 10, "seed": 3, "keep": 0.8}, (), 2.1163, 0.0012),
        ("y ~ a * x + b", {"a": 3, "b": 2}, {"repeats": 8, "seed": 4, "keep": 0.7}, (), -4.1687, 0.0039),
        ("y ~ a * b + id", {"id": 12, "a": 2, "b": 3}, {"seed": 5}, "id", 17.7146, 0.0052),
        ("y ~ a * b", {"id": 12, "a": 2, "b": 3}, {"seed": 5}, "id", 17.2273, 0.0204),
        (
            "y ~ a * b",
            {"id": 8, "a": 2, "b": 3},
            {"repeats": 2, "seed": 5, "keep": 0.8},
            "id",
            9.7358,
            0.0327,
        ),
        ("y ~ a", {"id": 6, "item": 5, "a": 2}, {"seed": 7, "keep": 0.85}, ["id", "item"], 1.7013, 0.0124),
    ],
)
def test_against_bayesfactor(simulate, formula, levels, options, random, expected, error):
    study = jf.Anova(formula, simulate(levels, **options), random=random, random_scale=1)
    value, own_error = against_intercept(study)
    assert value == pytest.approx(expected, abs=3 * error)
    assert own_error < 2e-3


def test_very_many_subjects_who_differ_greatly(simulate):
    # Only the differences then inform the effect. This is a paired t test with one degree of freedom fewer,
    # as the tail of the prior on the subjects' g contributes a factor of σ.
    n = 6000
    data = simulate({"id": n, "a": 2}, effect=0.02)
    data["y"] += 100 * np.random.default_rng(0).normal(size=n).repeat(2)
    differences = np.diff(data.y.to_numpy().reshape(n, 2))
    explained, g = differences.mean() ** 2 / (differences**2).mean(), np.exp(np.arange(-10, 30, 0.1))
    given_g = -np.log1p(n * g) / 2 - (n - 1) / 2 * np.log1p(-explained * n * g / (1 + n * g))
    expected = special.logsumexp(given_g + stats.invgamma.logpdf(g, 0.5, scale=0.125), b=0.1 * g)
    result = jf.bayes_factor(jf.Anova("y ~ a", data, random="id"))
    assert_within_error((result.log_bf10, result.error), expected)


def test_units_row_order_and_labels_do_not_matter(simulate):
    data = simulate({"id": 7, "a": 3, "b": 2}, keep=0.85)
    changed = data.sample(frac=1, random_state=0).assign(
        y=lambda d: 1e-9 * d.y + 1e-4,
        x=lambda d: 1e6 * d.x + 1e9,
        a=lambda d: d.a.map({"a0": "z", "a1": "m", "a2": "n"}),
        id=lambda d: d.id.str[2:].astype(int) ** 2,
    )
    first, second = (jf.bayes_factor(jf.Anova("y ~ a * b + x", d, random="id")) for d in (data, changed))
    assert abs(first.log_bf10 - second.log_bf10) <= first.error + second.error


def test_the_same_call_gives_the_same_digits():
    assert len({jf.bayes_factor(jf.Anova("len ~ supp * dose", TEETH)).log_bf10 for _ in range(2)}) == 1


def test_robustness_varies_the_scale_of_fixed_factors():
    curve = jf.robustness(jf.Anova("len ~ supp", TEETH), scale=[0.1, 1.0])
    t_test = jf.TTest.from_frame(TEETH, "len", "supp")
    np.testing.assert_allclose(curve, jf.robustness(t_test, scale=np.array([0.1, 1.0]) * 2**0.5), atol=1e-6)
