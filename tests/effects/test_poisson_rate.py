"""A family added as one file gets every verb."""

import math

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import jeffreys as jf

GAMMA = jf.Custom(lambda: pm.Gamma("effect", alpha=3, beta=2))


@pytest.mark.parametrize(("events", "exposure"), [(0, 2.5), (17, 9), (2_000_000, 1e6)])
def test_a_gamma_prior_gives_the_conjugate_results(events, exposure):
    study = jf.PoissonRate(events, exposure)
    expected = stats.nbinom.logpmf(events, 3, 2 / (2 + exposure))
    assert jf.evidence(study, GAMMA).log_marginal == pytest.approx(expected, abs=1e-7)
    exact = stats.gamma(3 + events, scale=1 / (2 + exposure))
    assert jf.posterior(study, GAMMA).interval() == pytest.approx(exact.interval(0.95))
    predicted = jf.compare(study, {"gamma": GAMMA}).predict(4, exposure=2)
    assert predicted == pytest.approx(stats.nbinom.pmf(4, 3 + events, (2 + exposure) / (4 + exposure)))


def test_the_default_prior_does_not_depend_on_the_unit():
    marginal = integrate.quad(
        lambda rate: stats.poisson.pmf(17, 9 * rate) * stats.halfcauchy.pdf(rate), 0, 30
    )[0]
    expected = math.log(marginal / stats.poisson.pmf(17, 9))
    for unit in (1e-9, 1, 1e9):
        study = jf.PoissonRate(17, 9 * unit, test_value=1 / unit)
        assert jf.bayes_factor(study).log_bf10 == pytest.approx(expected)


def test_the_other_verbs():
    first, second = jf.PoissonRate(17, 9), jf.PoissonRate(4, 3)
    total = jf.bayes_factor(jf.PoissonRate(21, 12)).log_bf10
    assert jf.replication(first, second).log_bf10 == pytest.approx(total - jf.bayes_factor(first).log_bf10)
    assert jf.max_bayes_factor(first).bf10 == pytest.approx(
        stats.poisson.pmf(17, 17) / stats.poisson.pmf(17, 9)
    )
    assert jf.robustness(first, scale=[1, 2]).sel(scale=1) == pytest.approx(jf.bayes_factor(first).log_bf10)
    assert jf.bayes_factor(jf.PoissonRate(np.array([0, 21]), 12)).log_bf10[1] == pytest.approx(total)
