"""A proposal's layers are invertible with the Jacobians that they state, and its density is normalised."""

import numpy as np
import pytest
from scipy import stats

from bridgestats.proposals.choice import fit_proposal
from bridgestats.proposals.couplings import add_couplings
from bridgestats.proposals.flow import Image
from bridgestats.proposals.linear import fit_standardise, fit_whitening
from bridgestats.proposals.margins import fit_margins
from bridgestats.proposals.mixtures import Mixture, fit_mixture


def funnel(points):
    return stats.norm.logpdf(points[0]) + stats.norm.logpdf(points[1], points[0], np.exp(points[0] / 2))


SCORES = np.random.default_rng(0).normal(size=(2, 2000))
POINTS = np.array([SCORES[0], SCORES[0] + SCORES[1] * np.exp(SCORES[0] / 2)])
DRAWS = Image(POINTS, funnel(POINTS))
LAYERS = {
    "standardise": lambda: fit_standardise(POINTS),
    "whitening": lambda: fit_whitening(DRAWS, 2000),
    "margins": lambda: fit_margins(POINTS, 2000),
    "coupling": lambda: add_couplings(DRAWS, 2000).layers[0],
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_inverts_and_its_jacobian_matches_finite_differences(name):
    layer, points = LAYERS[name](), POINTS[:, :50]
    image, jacobian = layer.normalise(points)
    back, same_jacobian = layer.generate(image)
    np.testing.assert_allclose(back, points, atol=1e-9)
    np.testing.assert_allclose(same_jacobian, jacobian, atol=1e-9)
    steps = 1e-6 * np.eye(2)[..., None]
    slopes = np.array([layer.normalise(points + h)[0] - layer.normalise(points - h)[0] for h in steps]) / 2e-6
    np.testing.assert_allclose(np.linalg.slogdet(slopes.T)[1], jacobian, atol=1e-5)


def test_a_fitted_flow_follows_a_funnel_and_samples_its_own_density():
    rng = np.random.default_rng(1)
    proposal = fit_proposal(POINTS, DRAWS.values, funnel, 2000, rng)
    points, log_density = proposal.sample(rng.random((proposal.uniforms, 4000)))
    np.testing.assert_allclose(proposal.log_density(points), log_density, atol=1e-8)
    weights = np.exp(funnel(points) - log_density)
    assert weights.mean() == pytest.approx(1, abs=0.01)
    assert weights.std() < 0.2


def test_a_mixture_finds_two_modes_and_matches_scipys_t_density():
    points = SCORES + np.where(np.arange(2000) < 500, 12, 0)
    values = np.log(stats.norm.pdf(points, 12).prod(axis=0) + 3 * stats.norm.pdf(points).prod(axis=0))
    mixture = fit_mixture(points, values, 2, np.random.default_rng(2))
    assert sorted(mixture.weights) == pytest.approx([0.25, 0.75], abs=0.01)
    part = mixture.parts[0]
    expected = stats.multivariate_t(part.centres[:, 0], part.inverse @ part.inverse.T, df=4).logpdf(points.T)
    np.testing.assert_allclose(Mixture([part], np.ones(1), 4).log_density(points), expected)
