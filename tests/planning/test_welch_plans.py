"""Planning for Welch's test, against the Bayes factors of simulated raw data."""

import numpy as np
import pytest

import jeffreys as jf


def simulated(effect, n1, n2, sd_ratio, *hypotheses, studies=20_000):
    rng = np.random.default_rng(1)
    difference = effect * np.sqrt((n1 * sd_ratio**2 + n2) / (n1 + n2))
    x, y = rng.normal(difference, sd_ratio, (n1, studies)), rng.normal(0, 1, (n2, studies))
    study = jf.Welch.from_summary(x.mean(0), x.std(0, ddof=1), n1, y.mean(0), y.std(0, ddof=1), n2)
    return jf.bayes_factor(study, *hypotheses).log_bf10


def test_the_sampling_distribution():
    found, values = jf.sampling_distribution(jf.Welch, 1.2, (8, 30), sd_ratio=3), simulated(1.2, 8, 30, 3)
    assert found.mean() == pytest.approx(values.mean(), abs=4 * values.std() / len(values) ** 0.5)
    assert found.probability(3) == pytest.approx(np.mean(values > np.log(3)), abs=0.012)


def test_one_look_of_a_sequential_design_is_a_fixed_design():
    design = jf.sequential_design(jf.Welch, 0.9, min_n=20, max_n=20, sd_ratio=0.3, random_seed=1)
    expected = jf.sampling_distribution(jf.Welch, 0.9, (20, 20), sd_ratio=0.3).probability(10)
    assert design.for_alternative == pytest.approx(expected, abs=4 * design.standard_error(expected))


def test_the_asymptotic_distribution_nears_the_exact_one():
    arguments = jf.Welch, 0.15, (40_000, 80_000), jf.Normal(0, 1), jf.PeriNull(0.05)
    exact, limit = (
        verb(*arguments, sd_ratio=2) for verb in (jf.sampling_distribution, jf.asymptotic_distribution)
    )
    assert limit.sd() == pytest.approx(exact.sd(), rel=0.03)
    assert limit.mean() == pytest.approx(exact.mean(), abs=0.02)
