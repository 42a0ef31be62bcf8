"""Plans for a slope, a contrast and a one-way ANOVA, against the noncentral t and F distributions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import jeffreys as jf


def critical(study_at):
    """The statistic at which the analysis itself gives BF10 = 10."""
    return optimize.brentq(
        lambda at: jf.bayes_factor(study_at(at)).log_bf10 - np.log(10), 0.1, 40, xtol=1e-10
    )


def with_t(t, tested, others):
    """A response whose coefficient on `tested` has this t."""
    columns = np.column_stack([others, tested, np.random.default_rng(0).normal(size=len(tested))])
    q, r = np.linalg.qr(columns)
    return t * q[:, -2] * np.sign(r[-2, -2]) + q[:, -1] * (len(q) - q.shape[1] + 1) ** 0.5


def test_a_slope():
    x = np.random.default_rng(1).normal(size=(40, 3)) @ [[1, 0.5, 0.3], [0, 1, 0], [0, 0, 1]]
    others, rows = np.c_[np.ones(40), x[:, 1:]], pd.DataFrame(x, columns=list("abc"))
    left = np.linalg.lstsq(others, x[:, 0])[1][0] / x[:, 0].var()
    t = critical(lambda t: jf.Regression("y ~ .", rows.assign(y=with_t(t, x[:, 0], others))).effect("a"))
    found = jf.sampling_distribution(jf.Regression, 0.5, 40, predictors=3, overlap=1 - left / 40)
    expected = stats.nct(36, 0.5 * left**0.5)
    assert found.probability(10) == pytest.approx(expected.sf(t) + expected.cdf(-t), abs=1e-8)


def test_a_contrast():
    group = np.arange(36) % 3
    tested, others = 1.0 * (group == 2), np.c_[np.ones(36), (group == 0) * 1.0 - (group == 1)]

    def study_at(t):
        rows = pd.DataFrame({"g": group, "y": with_t(t, tested, others)})
        return jf.Anova("y ~ C(g)", rows).effect("g[2] - (g[0] + g[1]) / 2")

    t, expected = critical(study_at), stats.nct(33, 0.8 * (12 / 1.5) ** 0.5)
    found = jf.sampling_distribution(jf.Anova, 0.8, 12, contrast=[-1, -1, 2])
    assert found.probability(10) == pytest.approx(expected.sf(t) + expected.cdf(-t), abs=1e-8)
    simulated = jf.sequential_design(jf.Anova, 0.8, min_n=12, max_n=12, contrast=[-1, -1, 2], random_seed=1)
    assert simulated.for_alternative == pytest.approx(found.probability(10), abs=0.015)


def test_a_one_way_anova():
    plan = pickle.loads(pickle.dumps(jf.sample_size(jf.Anova, 0.25, groups=4)))

    def power(n):
        return stats.ncf.sf(critical(lambda f: jf.Anova.from_f(f, 4, n)), 3, 4 * (n - 1), 4 * n * 0.25**2)

    assert power(plan.n - 1) < 0.8 <= plan.probability == pytest.approx(power(plan.n), abs=1e-8)


@pytest.mark.parametrize(("effect", "threshold"), [(0.5, 10), (0, 1 / 6)])
def test_two_groups_are_planned_as_a_t_test(effect, threshold):
    expected = jf.sample_size(jf.TTest, effect, threshold=threshold, groups=2)
    for found in (
        jf.sample_size(jf.Anova, effect / 2, threshold=threshold, groups=2),
        jf.sample_size(jf.Anova, effect, threshold=threshold, contrast=[1, -1]),
    ):
        assert found.n == expected.n[0]
        assert found.misleading_under_rival == pytest.approx(expected.misleading_under_rival, abs=1e-8)


def test_a_contrast_of_two_groups_has_the_t_tests_asymptotics():
    hypotheses = jf.Cauchy(), jf.PeriNull(0.1)
    found = jf.asymptotic_distribution(jf.Anova, 0.2, 5000, *hypotheses, contrast=[1, -1])
    expected = jf.asymptotic_distribution(jf.TTest, 0.2, (5000, 5000), *hypotheses)
    assert found.quantile([0.1, 0.9]) == pytest.approx(expected.quantile([0.1, 0.9]))


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        (jf.Anova, {}, "needs groups=3"),
        (jf.Anova, {"contrast": [1, 1, -1]}, "sum to 0"),
        (jf.Anova, {"contrast": [1, -1], "groups": 3}, "each of the 3 groups"),
        (jf.Anova, {"groups": 3, "null": jf.PeriNull(0.1)}, "contrast="),
        (jf.Regression, {"overlap": 0.3}, "predictors="),
        (jf.GLM, {}, "Regression, Anova"),
    ],
)
def test_refusals(family, settings, message):
    with pytest.raises(ValueError, match=message):
        jf.sample_size(family, 0.3, **settings)
