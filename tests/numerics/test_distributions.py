"""Each kind of distribution against SciPy's closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from jeffreys.hypotheses.parameters import Parameter
from jeffreys.numerics.adaptive import edges_around, integrate
from jeffreys.numerics.distributions import Distribution, Draws, Integrated, PointMass
from jeffreys.numerics.student_mixture import StudentMixture

LEVELS = np.array([1e-6, 0.025, 0.3, 0.5, 0.9, 1 - 1e-6])


def student(loc=0.0, scale=1.0, df=5):
    return StudentMixture(np.ones(1), np.array([loc]), np.array([scale]), df)


def test_an_integrated_density_is_the_gamma_that_it_is_proportional_to():
    def log_density(log_x):
        return 3 * log_x - np.exp(log_x)

    panels = integrate(lambda at, _: log_density(at), edges_around([(1.0, 0.6)], -math.inf, math.inf))
    found, gamma = (
        Integrated(log_density, panels, Parameter("x", "x", lower=0), (0, math.inf)),
        stats.gamma(3),
    )
    values = gamma.ppf(LEVELS)
    assert found.moments() == pytest.approx((3, 3), rel=1e-9)
    assert_allclose(found.pdf(values), gamma.pdf(values), rtol=1e-9)
    assert_allclose(found.cdf(values), LEVELS, rtol=1e-8)
    assert_allclose(found.quantile(LEVELS), values, rtol=1e-8)


def test_a_student_mixture_inverts_its_cdf_between_distant_components():
    weights, locs, scales = np.array([0.3, 0.7]), np.array([-40.0, 5.0]), np.array([0.01, 2.0])
    values = StudentMixture(weights, locs, scales, 4).quantile(LEVELS)
    # The level 0.3 lies in the flat gap between them, where the last Newton step gains least.
    assert_allclose(stats.t.cdf(values[:, None], 4, locs, scales) @ weights, LEVELS, rtol=1e-7)


def test_weighted_draws_stand_for_their_density():
    values = np.linspace(-8, 8, 20_001)
    draws = Draws(values, stats.norm.pdf(values))
    assert draws.moments() == pytest.approx((0, 1), abs=1e-9)
    assert_allclose(draws.quantile(LEVELS), stats.norm.ppf(LEVELS), atol=1e-5)


@pytest.mark.parametrize("copies", [1, 2], ids=["one continuous part", "several"])
def test_quantiles_step_over_point_masses(copies):
    parts = [(0.2, PointMass(0.0)), (0.3, PointMass(1.0)), *[(0.5 / copies, student())] * copies]
    found = Distribution(parts).quantile([0, 0.1, 0.3, 0.5, 0.7, 0.95, 1])
    below, between, above = stats.t.ppf([0.2, 0.6, 0.9], 5)
    assert_allclose(found, [-math.inf, below, 0, between, 1, above, math.inf], rtol=1e-9)


def test_samples_follow_the_distribution():
    mixed = Distribution([(1, student(-2)), (3, Draws(np.linspace(0, 1, 1001)))])
    sample = mixed.sample(5000, random_seed=1)
    assert stats.kstest(sample, lambda x: (stats.t.cdf(x + 2, 5) + 3 * np.clip(x, 0, 1)) / 4).pvalue > 0.01


def test_moments_follow_the_law_of_total_variance_unless_given():
    parts = [(1, PointMass(0.0)), (1, student(2.0))]
    assert Distribution(parts).moments() == pytest.approx((1, 1 + 5 / 6))
    assert Distribution(parts, mean=1.5, variance=4).moments() == (1.5, 4)
    assert Distribution(parts, variance=math.inf).moments() == (1, math.inf)


def test_an_infinite_moment_of_one_part_is_that_of_the_whole():
    heavy = Distribution([(1, student())], mean=-math.inf)
    whole = Distribution([(0.9, PointMass(0.0)), (0.1, heavy)])
    assert (whole.mean(), whole.sd()) == (-math.inf, math.inf)
    assert whole.quantile(0.01) == pytest.approx(stats.t.ppf(0.1, 5))
    assert Distribution([(1, student(df=2)), (1, student())]).sd() == math.inf
