"""A published estimate, against closed forms and SciPy's integrator."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import jeffreys as jf


def test_dienes_and_mclatchie_2018():
    result = jf.bayes_factor(jf.ReportedEstimate(5.5, 32.35), jf.Normal(0, 13.3).greater())
    assert round(result.bf10, 2) == 0.97


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_closed_forms_in_any_unit(unit):
    study, null = jf.ReportedEstimate(0.25 * unit, 0.1 * unit), stats.norm.pdf(0.25, 0, 0.1)
    normal = stats.norm.pdf(0.25, 0.3, np.hypot(0.1, 0.15))
    assert jf.bayes_factor(study, jf.Normal(0.3 * unit, 0.15 * unit)).bf10 == pytest.approx(normal / null)
    voigt = special.voigt_profile(0.25, 0.1, 0.7)
    assert jf.bayes_factor(study, jf.Cauchy(0, 0.7 * unit)).bf10 == pytest.approx(voigt / null, rel=1e-8)


def test_the_losing_side():
    # A half-normal prior: the two-sided Bayes factor times twice the posterior probability of the side.
    expected = 40**2 / 4 - np.log(2) / 2 + np.log(2) + special.log_ndtr(-40 / 2**0.5)
    found = jf.bayes_factor(jf.ReportedEstimate(40, 1), jf.Normal().less())
    assert found.log_bf10 == pytest.approx(expected, abs=1e-8)


def test_degrees_of_freedom_and_a_test_value():
    marginal = integrate.quad(lambda at: stats.t.pdf(7, 5, at, 2) * stats.norm.pdf(at, 4, 3), -40, 50)[0]
    found = jf.bayes_factor(jf.ReportedEstimate(7, 2, 5, test_value=1), jf.Normal(4, 3))
    assert found.bf10 == pytest.approx(marginal / stats.t.pdf(7, 5, 1, 2))


def test_intervals():
    lower, upper = stats.t.interval(0.9, 12, 3, 1.5)
    study = jf.ReportedEstimate.from_interval(3, lower, upper, 12, level=0.9)
    assert study.mode_and_scale() == pytest.approx((3, 1.5))
    ratio = np.exp([-0.3, *stats.norm.interval(0.95, -0.3, 0.1)])
    assert jf.ReportedEstimate.from_interval(*ratio, ratio=True).mode_and_scale() == pytest.approx(
        (-0.3, 0.1)
    )
    with pytest.raises(ValueError, match="ratio=True"):
        jf.ReportedEstimate.from_interval(*ratio)
    with pytest.raises(ValueError, match="not symmetric"):
        jf.ReportedEstimate.from_interval(0, -1, 5)


def test_there_is_no_default_prior():
    with pytest.raises(ValueError, match="no default prior"):
        jf.bayes_factor(jf.ReportedEstimate(1, 1))


def test_planning_against_the_closed_form_of_a_normal_prior():
    # With v = s²/error², log BF10 = (z² v/(1 + v) − log(1 + v))/2 (Pawel and Held 2025).
    def power(n):
        error = 15 * (2 / n) ** 0.5
        v = (10 / error) ** 2
        z = ((2 * np.log(10) + np.log1p(v)) * (1 + v) / v) ** 0.5
        return stats.norm.sf(z - 5 / error) + stats.norm.cdf(-z - 5 / error)

    plan = jf.sample_size(jf.ReportedEstimate, 5, jf.Normal(0, 10), sd=15, groups=2)
    assert power(plan.n[0] - 1) < 0.8 <= power(plan.n[0]) == pytest.approx(plan.probability, abs=1e-8)
    assert "SD of 15" in str(plan)
    design = jf.sequential_design(
        jf.ReportedEstimate, 5, jf.Normal(0, 10), sd=15, groups=2, min_n=150, max_n=150, random_seed=1
    )
    assert design.for_alternative == pytest.approx(power(150), abs=0.02)
    scenario = jf.ReportedEstimate, 1, (10**5, 10**5), jf.Normal(0, 10), jf.PeriNull(1)
    exact, limiting = (
        verb(*scenario, sd=15) for verb in (jf.sampling_distribution, jf.asymptotic_distribution)
    )
    assert (limiting.mean(), limiting.sd()) == pytest.approx((exact.mean(), exact.sd()), rel=0.02)


def test_planning_names_the_settings_that_it_needs():
    with pytest.raises(ValueError, match="needs sd="):
        jf.sample_size(jf.ReportedEstimate, 5, jf.Normal(0, 10))
    with pytest.raises(ValueError, match="setting"):
        jf.sample_size(jf.TTest, 0.5, sd=15)


def test_a_ratio_of_one_is_not_taken_for_its_log():
    with pytest.raises(ValueError, match="ratio's log"):
        jf.ReportedEstimate.from_interval(0.74, 0.61, 0.90, ratio=True, test_value=1)
