"""Identities that every Bayes factor obeys, on seeded random input that includes the extremes."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, stats

import jeffreys as jf
from jeffreys.studies.ttest import kernels

SEEDS = pytest.mark.parametrize("seed", range(8))


def close(value):
    return pytest.approx(value, rel=1e-8, abs=1e-8)


def log_bf(*arguments):
    return jf.bayes_factor(*arguments).log_bf10


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def extreme_t_tests(rng, size):
    t = rng.choice([-1, 1], size) * log_uniform(rng, 1e-3, 1e5, size)
    return t, np.round(log_uniform(rng, 2, 1e8, size)), log_uniform(rng, 1e-4, 100, size)


def random_study(rng):
    """A study, and a prior that is symmetric about its test value."""
    n, width = int(log_uniform(rng, 4, 1e6)), log_uniform(rng, 0.05, 5)
    return [
        (jf.TTest.from_t(rng.normal(0, 4), n, n + 3), jf.StudentT(0, width, 4)),
        (jf.Binomial(rng.binomial(n, rng.uniform(0.3, 0.7)), n), jf.Beta(width, width)),
        (jf.Correlation.from_r(rng.uniform(-0.99, 0.99), n), jf.StretchedBeta(width)),
    ][rng.integers(3)]


@SEEDS
@pytest.mark.parametrize("family", [jf.Cauchy, jf.Normal])
def test_two_sides_average_to_the_whole_at_extremes(seed, family):
    # The whole comes from an integral over g or a closed form, the sides from an integral over δ.
    t, n, scale = extreme_t_tests(np.random.default_rng(seed), 300)
    study, prior = jf.TTest.from_t(t, n), family(0, scale)
    whole, greater, less = (jf.bayes_factor(study, each) for each in (prior, prior.greater(), prior.less()))
    sides = np.logaddexp(greater.log_bf10, less.log_bf10) - math.log(2)
    assert sides == close(whole.log_bf10)
    assert np.all(np.abs(sides - whole.log_bf10) <= whole.error + greater.error + less.error)


@SEEDS
def test_the_one_sided_shortcut_matches_the_general_rule(seed):
    rng = np.random.default_rng(seed)
    _, n, scale = extreme_t_tests(rng, 200)
    t = rng.uniform(-20, 20, 200) * rng.choice([0.1, 1], 200)
    general = jf.bayes_factor(jf.TTest.from_t(t, n), jf.StudentT(0, scale, 1).less())
    quick = [jf.bayes_factor(jf.TTest.from_t(t[i], n[i]), jf.Cauchy(0, scale[i]).less()) for i in range(200)]
    assert [each.log_bf10 for each in quick] == pytest.approx(general.log_bf10, abs=3e-10, rel=0)


@SEEDS
def test_two_sides_average_to_the_whole(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        study, prior = random_study(rng)
        sides = np.logaddexp(log_bf(study, prior.greater()), log_bf(study, prior.less())) - math.log(2)
        assert sides == close(log_bf(study, prior))


@SEEDS
def test_transitivity(seed):
    study, prior = random_study(np.random.default_rng(seed))
    middle = jf.PeriPointNull(0.05, 0.3)
    assert log_bf(study, prior, middle) + log_bf(study, middle, jf.PointNull()) == close(log_bf(study, prior))
    assert log_bf(study, middle, prior) == close(-log_bf(study, prior, middle))


@SEEDS
def test_symmetry_and_units(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(0.5, 1, 12), rng.normal(0, 1, 12)
    unit, origin = 10.0 ** rng.integers(-200, 200), rng.normal(0, 1e4)
    prior, mirrored = jf.StudentT(0.3, 0.2, 3).greater(), jf.StudentT(-0.3, 0.2, 3).less()
    for paired in (False, True):
        expected = log_bf(jf.TTest(x, y, paired=paired), prior)
        assert log_bf(jf.TTest(y, x, paired=paired), mirrored) == close(expected)
        assert log_bf(jf.TTest((x + origin) * unit, (y + origin) * unit, paired=paired), prior) == close(
            expected
        )
    assert log_bf(jf.Correlation(-(x + origin) * unit, y), mirrored) == close(
        log_bf(jf.Correlation(y, x), prior)
    )
    assert log_bf(jf.Binomial(3, 11, test_value=0.2), jf.Beta(2, 5)) == close(
        log_bf(jf.Binomial(8, 11, test_value=0.8), jf.Beta(5, 2))
    )
    # The marginal likelihood is a density in the data's own units, under dμ dσ/σ.
    first, second = (jf.evidence(jf.TTest(x * each, y * each), prior).log_marginal for each in (1, unit))
    assert second == close(first - 23 * math.log(unit))


def test_predictive_matching():
    # One trial, or one observation, cannot tell a symmetric prior from the null (Jeffreys 1961).
    for width in (0.1, 1, 7):
        assert log_bf(jf.Binomial(1, 1), jf.Beta(width, width)) == close(0)
        # One observation is the limit of ν → 0 with t²/ν → ∞.
        assert kernels.log_bf_cauchy(1e3, 1e-9, width**2) == pytest.approx(0, abs=1e-6)


def test_information_consistency():
    t = 10.0 ** np.arange(3, 10)
    # With a Cauchy prior the Bayes factor grows as t^(n − 2); a normal prior caps it at (1 + n)^((n − 1)/2).
    assert np.diff(log_bf(jf.TTest.from_t(t, 5))) == pytest.approx(3 * math.log(10), abs=1e-3)
    assert log_bf(jf.TTest.from_t(t[-1], 5), jf.Normal(0, 1)) == close(2 * math.log(6))


@SEEDS
@pytest.mark.parametrize("null", [jf.PointNull(), jf.PeriPointNull(0.1), jf.IntervalNull(-0.2, 0.1)], ids=str)
def test_replication_times_original_is_the_total(seed, null):
    rng = np.random.default_rng(seed)
    x1, y1, x2, y2 = (rng.normal(mean, 1, rng.integers(3, 40)) for mean in (0.5, 0, 1.5, 1))
    first, second, prior = jf.TTest(x1, y1), jf.TTest(x2, y2), jf.Cauchy().outside(-0.2, 0.1)
    totals = {"effect": jf.Joint([first, second]), "all": jf.TTest(np.r_[x1, x2], np.r_[y1, y2])}
    for share, total in totals.items():
        added = jf.replication(first, second, prior, null, share=share).log_bf10
        assert added + log_bf(first, prior, null) == close(log_bf(total, prior, null))
    updated = log_bf(second, jf.posterior(first, prior), jf.posterior(first, null))
    assert updated == close(jf.replication(first, second, prior, null).log_bf10)


@SEEDS
def test_joint_study_against_scipys_noncentral_t(seed):
    rng = np.random.default_rng(seed)
    t, n = rng.normal(1, 1.5, 3), rng.integers(4, 25, 3)

    def integrand(effect):
        ratios = stats.nct.pdf(t, n - 1, effect * np.sqrt(n)) / stats.t.pdf(t, n - 1)
        return stats.norm.pdf(effect, 0.2, 0.3) * ratios.prod()

    expected = math.log(integrate.quad(integrand, -2, 2.5, epsabs=0, epsrel=1e-10)[0])
    assert log_bf(jf.Joint(map(jf.TTest.from_t, t, n)), jf.Normal(0.2, 0.3)) == close(expected)


@SEEDS
def test_binomial_against_the_beta_function_at_50_digits(seed):
    rng = np.random.default_rng(seed)
    for _ in range(30):
        n, (a, b), rate = (
            int(log_uniform(rng, 1, 1e8)),
            log_uniform(rng, 0.01, 1e3, 2),
            rng.uniform(0.01, 0.99),
        )
        k = int(rng.choice([0, n, rng.binomial(n, rate), rng.integers(n + 1)]))
        with mp.workdps(50):
            ratio = mp.beta(mp.mpf(a) + k, mp.mpf(b) + n - k) / mp.beta(a, b)
            expected = float(mp.log(ratio) - k * mp.log(rate) - (n - k) * mp.log(1 - mp.mpf(rate)))
            marginal = float(mp.log(ratio * mp.binomial(n, k)))
        result = jf.bayes_factor(jf.Binomial(k, n, test_value=rate), jf.Beta(a, b))
        assert result.log_bf10 == close(expected)
        assert abs(result.log_bf10 - expected) <= result.error
        assert result.evidence[0].log_marginal == close(marginal)


@SEEDS
def test_no_prior_beats_the_oracle(seed):
    study, prior = random_study(np.random.default_rng(seed))
    bound = jf.max_bayes_factor(study)
    near = [jf.Point(bound.alternative.value * (1 + step)) for step in (-1e-4, 1e-4)]
    assert all(log_bf(study, each) <= bound.log_bf10 + 1e-9 for each in [prior, jf.PeriNull(0.1), *near])
