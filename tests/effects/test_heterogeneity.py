"""Joint says that it takes a fixed effect, and how strongly the studies deny it."""

import numpy as np
import pytest
from scipy import special, stats

import jeffreys as jf

# Normand (1999): days in hospital after a stroke, as mean, SD and n with specialist care and without.
NORMAND = [
    (55, 47, 155, 75, 64, 156),
    (27, 7, 31, 29, 4, 32),
    (64, 17, 75, 119, 29, 71),
    (66, 20, 18, 137, 48, 18),
    (14, 8, 8, 18, 11, 13),
    (19, 7, 57, 18, 4, 52),
    (52, 45, 34, 41, 34, 33),
    (21, 16, 110, 31, 27, 183),
    (30, 27, 60, 23, 20, 52),
]


def on_a_grid(likelihoods, prior, reach):
    """The Bayes factor for heterogeneity by sums on one even grid, with SciPy's priors."""
    grid, step = np.linspace(-reach, reach, 1501, retstep=True)
    each = np.array([likelihood(grid) for likelihood in likelihoods])
    log_taus = np.arange(-5, 3.5, 0.1)
    weights = stats.invgamma(1, scale=0.15).pdf(np.exp(log_taus)) * np.exp(log_taus) * 0.1
    gaps, total = step * np.arange(-1500, 1501), 0
    for tau, weight in zip(np.exp(log_taus), weights, strict=True):
        kernel = stats.norm(0, tau).pdf(gaps) * step
        kernel /= max(kernel.sum(), 1)
        total += weight * np.prod([np.convolve(kernel, row, "valid") for row in each], 0) @ prior(grid)
    return total / (each.prod(0) @ prior(grid))


def test_the_stroke_trials_deny_a_fixed_effect():
    studies = [jf.TTest.from_summary(*row) for row in NORMAND]
    joint = jf.Joint(studies)
    likelihoods = [lambda d, s=s: np.exp(s.log_ratio(d)) for s in studies]
    expected = on_a_grid(likelihoods, stats.cauchy(0, 2**-0.5).pdf, 8)
    assert joint.log_bf_heterogeneity == pytest.approx(np.log(expected), abs=0.003)
    result = jf.bayes_factor(joint)
    for text in (repr(result), result.sentence()):
        assert f"Bayes factor of {expected:.3g} for heterogeneity against the fixed effect" in text
        assert "InvGamma(1, 0.15)" in text


@pytest.mark.parametrize("counts", [[(0, 12), (9, 10), (3, 20)], [(30, 60), (21, 40), (52, 100)]])
def test_proportions(counts):
    joint = jf.Joint(jf.Binomial(*each) for each in counts)
    likelihoods = [lambda x, k=k, n=n: stats.binom.pmf(k, n, special.expit(x)) for k, n in counts]
    expected = on_a_grid(likelihoods, stats.logistic.pdf, 30)
    assert joint.log_bf_heterogeneity == pytest.approx(np.log(expected), abs=0.003)
    assert "logit θ" in str(joint)


def test_rates():
    counts = [(0, 3), (40, 9), (7, 5)]
    likelihoods = [lambda x, k=k, t=t: stats.poisson.pmf(k, t * np.exp(x)) for k, t in counts]
    expected = on_a_grid(likelihoods, lambda x: stats.halfcauchy.pdf(np.exp(x)) * np.exp(x), 30)
    joint = jf.Joint(jf.PoissonRate(*each) for each in counts)
    assert joint.log_bf_heterogeneity == pytest.approx(np.log(expected), abs=0.003)


def test_correlations_however_they_are_nested():
    studies = [jf.Correlation.from_r(r, n) for r, n in [(0.6, 40), (-0.2, 25), (0.1, 80)]]
    likelihoods = [lambda x, s=s: np.exp(s.log_ratio(x)) for s in studies]
    expected = np.log(on_a_grid(likelihoods, stats.logistic.pdf, 12))
    for joint in (jf.Joint(studies), jf.Joint([jf.Joint(studies[:2]), studies[2]])):
        assert joint.log_bf_heterogeneity == pytest.approx(expected, abs=0.003)
