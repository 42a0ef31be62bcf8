"""Bambi models with their default settings."""

import bambi
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf
from bridgestats import marginal_likelihood

pytestmark = pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # Bambi's own use of xarray.

RNG = np.random.default_rng(5)
X, GROUP = RNG.normal(2, 1, 24), np.repeat(np.arange(4), 6)
DATA = pd.DataFrame(
    {"x": X, "g": pd.Categorical(GROUP), "y": 3 + 0.7 * X + 0.3 * GROUP + RNG.normal(size=24)}
)
SLOPE = np.outer(X - X.mean(), X - X.mean())  # The intercept's prior is at the predictor's mean.


def model(formula, **priors):
    return bambi.Model(formula, DATA, priors={"Intercept": normal(5), "sigma": 1, **priors})


def normal(sigma):
    return bambi.Prior("Normal", mu=0, sigma=sigma)


def exact(covariance):
    """With normal priors on the coefficients, the data are multivariate normal."""
    return stats.multivariate_normal.logpdf(DATA.y, cov=25 + covariance + np.eye(24))


def test_models_that_are_not_built_or_were_changed_since():
    slope = model("y ~ x", x=normal(9))
    slope.build()
    slope.set_priors({"x": normal(1)})
    comparison = jf.compare_models({"null": model("y ~ 1"), "slope": slope}, random_seed=1)
    error = comparison.error("slope", "null")
    assert comparison.log_bf("slope", "null") == pytest.approx(exact(SLOPE) - exact(0), abs=4 * error)
    assert 0 < comparison.posterior("x", absent=0).point_masses[0] < 1


def test_the_default_trace_of_a_mixed_model():
    mixed = model("y ~ x + (1|g)", x=normal(1), **{"1|g": normal(bambi.Prior("LogNormal", mu=-1, sigma=0.3))})
    trace = mixed.fit(tune=300, draws=500, chains=2, cores=1, random_seed=1, progressbar=False, quiet=True)
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    same = GROUP[:, None] == GROUP
    values = [exact(SLOPE + np.exp(2 * (0.3 * node - 1)) * same) for node in nodes]
    estimate = marginal_likelihood(mixed, trace, random_seed=1)
    assert estimate.reliable
    truth = special.logsumexp(values, b=weights / weights.sum())
    assert estimate.log_marginal == pytest.approx(truth, abs=4 * estimate.error)
    with pytest.raises(ValueError, match="the Bambi model itself"):
        marginal_likelihood(mixed.backend.model, trace)
