"""Planning for two proportions, against sums of `bayes_factor` over SciPy's binomial probabilities."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import jeffreys as jf

MARGIN = jf.Normal(0, 0.2).between(-0.1, 1), jf.Normal(0, 0.2).between(-1, -0.1)


@pytest.mark.parametrize(
    ("effect", "first", "hypotheses", "settings"),
    [
        (1.0, expit(1 + logit(0.3)), (None, None), {}),
        (1.0, expit(1 + logit(0.3)), (jf.Cauchy().less(), jf.PeriNull(0.05)), {"log_odds_sd": 2}),
        (0.2, 0.5, MARGIN, {"measure": "risk_difference"}),
    ],
)
def test_every_outcome_of_a_small_trial(effect, first, hypotheses, settings):
    x1, x2 = np.ix_(range(13), range(10))
    values = jf.bayes_factor(jf.TwoProportions(x1, 12, x2, 9, **settings), *hypotheses).log_bf10
    masses = stats.binom.pmf(x1, 12, first) * stats.binom.pmf(x2, 9, 0.3)
    found = jf.sampling_distribution(jf.TwoProportions, effect, (12, 9), *hypotheses, control=0.3, **settings)
    assert found.mean() == pytest.approx((masses * values).sum(), abs=1e-7)
    assert found.probability(2) == pytest.approx(masses[values > np.log(2)].sum(), abs=1e-9)


def test_a_prior_over_the_effect():
    x1, x2 = np.ix_(range(13), range(10))
    values = jf.bayes_factor(jf.TwoProportions(x1, 12, x2, 9, measure="risk_difference")).log_bf10
    # The first group's chance is uniform once the prior is cut to what is possible, and so is its count.
    expected = (stats.binom.pmf(x2, 9, 0.3) / 13 * values).sum()
    settings = {"control": 0.3, "measure": "risk_difference"}
    found = jf.sampling_distribution(jf.TwoProportions, jf.Uniform(-1, 1), (12, 9), **settings)
    assert found.mean() == pytest.approx(expected, abs=1e-7)
    with pytest.raises(ValueError, match="must lie between 0 and 1"):
        jf.sampling_distribution(jf.TwoProportions, -0.4, (12, 9), **settings)


def test_a_large_trial_against_gauss_hermite_moments():
    # log BF10 is nearly quadratic in the counts, so a few outcomes at normal nodes give its mean.
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    n, chances = 40_000, np.array([expit(0.1 + logit(0.2)), 0.2])
    x1, x2 = np.ix_(*(np.round(n * p + (n * p * (1 - p)) ** 0.5 * nodes) for p in chances))
    expected = weights @ jf.bayes_factor(jf.TwoProportions(x1, n, x2, n)).log_bf10 @ weights / (2 * np.pi)
    found = jf.sampling_distribution(jf.TwoProportions, 0.1, (n, n), control=0.2)
    assert found.mean() == pytest.approx(expected, abs=0.05)


def test_sizes_simulations_and_asymptotics_agree_with_the_sums():
    def exact(n, *hypotheses, effect=2):
        return jf.sampling_distribution(jf.TwoProportions, effect, (n, n), *hypotheses, control=0.3)

    n = jf.sample_size(jf.TwoProportions, 2, control=0.3).n[0]
    assert exact(n - 1).probability(10) < 0.8 <= exact(n).probability(10)
    design = jf.sequential_design(jf.TwoProportions, 2, min_n=n, max_n=n, control=0.3, random_seed=1)
    assert design.for_alternative == pytest.approx(exact(n).probability(10), abs=0.015)
    pair = jf.Normal(), jf.PeriNull(0.4)
    limiting = jf.asymptotic_distribution(jf.TwoProportions, 0.5, (5000, 5000), *pair, control=0.3)
    assert limiting.mean() == pytest.approx(exact(5000, *pair, effect=0.5).mean(), abs=0.01)
