"""A prior too narrow or too wide for floating point is refused, never integrated wrongly."""

import math

import pytest
from scipy.special import betaln

import jeffreys as jf

T = jf.TTest.from_t(2, 50)


@pytest.mark.parametrize(
    ("study", "prior"),
    [
        (jf.Binomial(30, 50), jf.PeriNull(1e-18)),
        (jf.Binomial(30, 50), jf.PeriNull([0.1, 1e-16])),
        (jf.Binomial(30, 50), jf.Beta(1e50, 1e50)),
        (jf.Correlation.from_r(0.3, 50), jf.PeriNull(1e-20)),
        (jf.PoissonRate(7, 5), jf.PeriNull(1e-15)),
        (T, jf.StudentT(0, 1e-30)),
        (T, jf.Normal(0.3, 1e30)),
    ],
)
def test_a_prior_that_rounding_would_hide_is_refused(study, prior):
    with pytest.raises(ValueError, match=r"too (narrow|wide) to integrate"):
        jf.bayes_factor(study, prior)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_scale_that_cannot_be_squared_is_refused(scale):
    with pytest.raises(ValueError, match="scale must lie between"):
        jf.Cauchy(0, scale)


def test_scales_just_inside_the_limits_are_right():
    # A vanishing prior is the point null, and under a flat one the evidence falls as 1/scale.
    assert jf.bayes_factor(T, jf.StudentT(0, 2e-14)).log_bf10 == pytest.approx(0, abs=1e-8)
    wide, wider = (jf.bayes_factor(T, jf.StudentT(0, scale)).log_bf10 for scale in (1e6, 1e14))
    assert wide - wider == pytest.approx(math.log(1e8), abs=1e-8)


@pytest.mark.parametrize("shape", [1e-5, 1e-6, 1e-8, 1e-15, [1.0, 1e-9]])
@pytest.mark.parametrize(("successes", "trials"), [(0, 6000), (6000, 6000), (3000, 6000), (0, 10**8)])
def test_a_prior_near_haldanes_keeps_its_tails(shape, successes, trials):
    prior = jf.Beta(shape, shape)
    a = prior.a
    expected = betaln(a + successes, a + (trials - successes)) - betaln(a, a) + trials * math.log(2)
    found = jf.bayes_factor(jf.Binomial(successes, trials), prior).log_bf10
    assert found == pytest.approx(expected, rel=1e-14, abs=1e-8)
