"""The uniform and inverse gamma priors, against SciPy's densities and quadrature."""

import numpy as np
import pytest
from scipy import integrate, stats

import jeffreys as jf

STUDIES = [
    (jf.TTest.from_t(2.0, 30), lambda delta: stats.nct.pdf(2.0, 29, delta * 30**0.5), -3, 4),
    (jf.Binomial(14, 31), lambda theta: stats.binom.pmf(14, 31, theta), 0, 1),
    (jf.PoissonRate(17, 9), lambda rate: stats.poisson.pmf(17, 9 * rate), 0, 20),
]
PRIORS = [
    (jf.Uniform(0, 1), stats.uniform(0, 1)),
    (jf.Uniform(-1, 3), stats.uniform(-1, 4)),
    (jf.Uniform(0.3, 0.31), stats.uniform(0.3, 0.01)),
    (jf.InverseGamma(1, 0.15), stats.invgamma(1, scale=0.15)),
    (jf.InverseGamma(0.01, 0.01), stats.invgamma(0.01, scale=0.01)),
    (jf.InverseGamma(200, 90), stats.invgamma(200, scale=90)),
]


@pytest.mark.parametrize(("study", "likelihood", "low", "high"), STUDIES)
@pytest.mark.parametrize(("prior", "known"), PRIORS)
def test_bayes_factor(study, likelihood, low, high, prior, known):
    edges = np.linspace(max(low, known.support()[0]), min(high, known.support()[1]), 2)
    points = edges[0] + np.diff(edges) * np.linspace(0, 1, 4001) ** 3
    total = integrate.simpson(likelihood(points) * known.pdf(np.clip(points, 0, edges[1] - 1e-12)), x=points)
    mass = known.cdf(study.parameter.upper) - known.cdf(study.parameter.lower)
    expected = np.log(total / mass / likelihood(study.test_value))
    assert jf.bayes_factor(study, prior).log_bf10 == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("prior", [jf.Uniform(-1, 3).greater(), jf.Uniform(0, 1), jf.InverseGamma(1, 0.15)])
def test_the_routes_agree(prior):
    result = jf.bayes_factor(jf.TTest.from_t(2.0, 30), prior, method="bridge", random_seed=1)
    assert abs(result.gap) < 4
    assert result.error < 0.005


def test_robustness_varies_the_scale():
    study = jf.PoissonRate(17, 9)
    curve = jf.robustness(study, jf.InverseGamma(3, 4), scale=[1, 2])
    assert curve.sel(scale=2) == pytest.approx(jf.bayes_factor(study, jf.InverseGamma(3, 2)).log_bf10)


def test_refusals():
    with pytest.raises(ValueError, match="finite ends"):
        jf.Uniform(0, np.inf)
    with pytest.raises(ValueError, match="empty"):
        jf.Uniform(1, 0)
    with pytest.raises(ValueError, match="shape must be positive"):
        jf.InverseGamma(0, 1)
    with pytest.raises(ValueError, match="no mass"):
        jf.bayes_factor(jf.Binomial(3, 4), jf.Uniform(2, 3))
