"""Models and traces that have no right answer are refused, with the cause and the fix."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from pymc.distributions import transforms
from scipy import stats

from bridgestats import declare, marginal_likelihood

Y = np.array([0.3, 1.2, -0.4, 2.0, 0.9])
RING = np.roll(np.eye(4, dtype=int), 1, axis=0) + np.roll(np.eye(4, dtype=int), -1, axis=0)


class WrongJacobian(transforms.Transform):
    name, ndim_supp = "wrong", 0

    def forward(self, value, *inputs):
        return pt.log(value)

    def backward(self, value, *inputs):
        return pt.exp(value)

    def log_jac_det(self, value, *inputs):
        return 2 * value


REFUSED = {
    "flat": (lambda: pm.Normal("y", pm.Flat("mu"), observed=Y), "allow_improper=\\['mu'\\]"),
    "half flat": (lambda: pm.Normal("y", 0, pm.HalfFlat("sigma"), observed=Y), "allow_improper"),
    "potential": (lambda: pm.Potential("tilt", -(pm.Normal("x") ** 2)), "tilt.*unknown constant"),
    "flat start of a walk": (lambda: pm.GaussianRandomWalk("x", init_dist=pm.Flat.dist(), steps=2), "Flat"),
    "censored prior": (lambda: pm.Censored("x", pm.Normal.dist(), lower=0, upper=None), "point masses"),
    "total size": (lambda: pm.Normal("y", pm.Normal("mu"), observed=Y, total_size=50), "total_size"),
    "minibatch": (
        lambda: pm.Normal("y", pm.Normal("mu"), observed=pm.Minibatch(Y, batch_size=2), total_size=5),
        "Minibatch",
    ),
    "simplex without its transform": (
        lambda: pm.Dirichlet("p", [2, 2], default_transform=None),
        "constrained",
    ),
    "icar": (lambda: pm.ICAR("phi", RING, pm.HalfNormal("sigma")), "ICAR"),
    "far gamma tail": (lambda: pm.Truncated("x", pm.Gamma.dist(2, 1), lower=60, upper=70), "truncation"),
    "far student tail": (lambda: pm.Truncated("x", pm.StudentT.dist(30), lower=25), "truncation"),
    "cut that depends on a hyperparameter": (
        lambda: pm.Normal("x", pm.Normal("mu"), transform=transforms.log, initval=1),
        "depends on other parameters",
    ),
    "order that depends on a hyperparameter": (
        lambda: pm.Normal("x", pm.Normal("mu", shape=2), transform=transforms.ordered, initval=[0, 1]),
        "depends on other parameters",
    ),
    "wrong jacobian": (lambda: pm.Gamma("x", 3, 1, default_transform=WrongJacobian()), "Jacobian"),
    "improper custom prior": (
        lambda: pm.Normal("y", pm.CustomDist("mu", logp=lambda x: 0 * x), observed=Y),
        "infinite.*allow_improper",
    ),
    "custom likelihood without its constant": (
        lambda: pm.CustomDist("y", pm.Normal("mu"), logp=lambda y, mu: -((y - mu) ** 2) / 2, observed=Y),
        "integrate to 1",
    ),
    "impossible data": (lambda: pm.Exponential("y", pm.HalfNormal("rate"), observed=Y), "not finite"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_model_is_refused(name):
    build, message = REFUSED[name]
    with pm.Model() as model:
        build()
    with pytest.raises(ValueError, match=message):
        marginal_likelihood(model, random_seed=1)


def test_a_declaration_vouches_only_for_what_it_covers():
    def build(**options):
        with pm.Model() as model:
            pm.Potential(
                "likelihood", -((pm.Flat("mu") - pm.Normal("x", transform=transforms.log, initval=1)) ** 2)
            )
        declare(model, observations="token", improper={"mu": "location"}, **options)
        return model

    # The Gaussian integral over mu is √π; the log transform keeps half of x's prior, unless that is corrected.
    for model, mass in ((build(), 0.5), (build(unchecked=["x"]), 1)):
        estimate = marginal_likelihood(model, random_seed=1)
        assert estimate.log_marginal == pytest.approx(np.log(mass * np.sqrt(np.pi)), abs=4 * estimate.error)
    with model:
        pm.Potential("later", pt.constant(1.0))
    with pytest.raises(ValueError, match="later"):
        marginal_likelihood(model)


def regression(prior_sd=2.0):
    with pm.Model(coords={"term": ["intercept", "slope"]}) as model:
        beta = pm.Normal("beta", 0, prior_sd, dims="term")
        pm.Normal("y", beta[0] + beta[1] * pm.Data("x", np.arange(5.0)), observed=pm.Data("outcome", Y))
    return model


DESIGN = np.column_stack([np.ones(5), np.arange(5)])
TRUTH = stats.multivariate_normal.logpdf(Y, cov=4 * DESIGN @ DESIGN.T + np.eye(5))


@pytest.fixture(scope="module")
def trace():
    return pm.sample(model=regression(), chains=2, cores=1, random_seed=1, quiet=True)


def with_posterior(trace, posterior):
    changed = trace.copy()
    changed["posterior"] = posterior
    return changed


def as_numpyro_stores_it(trace):
    statistics = trace["sample_stats"].to_dataset()
    changed = trace.copy()
    changed["sample_stats"] = xr.Dataset({"lp": -statistics["logp"], "diverging": statistics["diverging"]})
    return changed


@pytest.mark.parametrize(
    "change",
    [
        lambda trace: trace,
        lambda trace: trace.sel(chain=[1]),
        lambda trace: trace.sel(draw=slice(None, None, 2)),
        lambda trace: with_posterior(trace, trace["posterior"].to_dataset().thin(draw=2)),
        lambda trace: with_posterior(
            trace, trace["posterior"].to_dataset().transpose("term", "draw", "chain")
        ),
        lambda trace: trace["posterior"],
        as_numpyro_stores_it,
    ],
)
def test_forms_of_a_trace(trace, change):
    estimate = marginal_likelihood(regression(), change(trace), random_seed=1)
    assert estimate.reliable
    assert estimate.log_marginal == pytest.approx(TRUTH, abs=4 * estimate.error)


def test_a_trace_read_back_from_netcdf(trace, tmp_path):
    trace.to_netcdf(tmp_path / "trace.nc")
    with xr.open_datatree(tmp_path / "trace.nc") as stored:
        estimate = marginal_likelihood(regression(), stored, random_seed=1)
    assert estimate == marginal_likelihood(regression(), trace, random_seed=1)


@pytest.mark.parametrize(
    "sample",
    [
        lambda: pm.sample(chains=2, cores=1, nuts_sampler="pymc", random_seed=1, quiet=True),
        lambda: pm.sample_smc(1000, chains=2, cores=1, random_seed=1, progressbar=False),
    ],
)
def test_other_samplers(sample):
    with regression() as model:
        estimate = marginal_likelihood(model, sample(), random_seed=1)
    assert estimate.reliable
    assert estimate.log_marginal == pytest.approx(TRUTH, abs=4 * estimate.error)


@pytest.mark.parametrize("name", ["x", "outcome"])
def test_data_changed_after_sampling(trace, name):
    model = regression()
    pm.set_data({name: model[name].get_value() + 0.01}, model=model)
    with pytest.raises(ValueError, match="not those that the trace was sampled with"):
        marginal_likelihood(model, trace)


def test_another_models_draws(trace):
    with pytest.raises(ValueError, match="another model"):
        marginal_likelihood(regression(prior_sd=1.5), trace)
    with pytest.raises(ValueError, match="another model"):
        marginal_likelihood(regression(prior_sd=0.5), trace["posterior"], random_seed=1)


def test_mean_field_draws(trace):
    # The best mean-field fit to a normal posterior has its mean, and the diagonal of its precision.
    precision = DESIGN.T @ DESIGN + np.eye(2) / 4
    mean = np.linalg.solve(precision, DESIGN.T @ Y)
    draws = np.random.default_rng(0).normal(mean, np.diag(precision) ** -0.5, (1, 1000, 2))
    with pytest.raises(ValueError, match="variational"):
        marginal_likelihood(
            regression(), xr.Dataset({"beta": (("chain", "draw", "term"), draws)}), random_seed=1
        )


def test_a_trace_with_a_variable_missing_or_not_finite(trace):
    posterior = trace["posterior"].to_dataset().copy(deep=True)
    with pytest.raises(ValueError, match="no draws of 'beta'"):
        marginal_likelihood(regression(), posterior.rename(beta="b"))
    posterior["beta"][1, 7, 1] = np.nan
    with pytest.raises(ValueError, match=r"Draw 7 of chain 1 of beta\[1\]"):
        marginal_likelihood(regression(), posterior)


def test_a_divergent_trace_of_centred_eight_schools_is_replaced_or_not_reliable():
    with pm.Model() as model:
        effects = pm.Normal("effects", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", effects, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])
    trace = pm.sample(model=model, chains=4, cores=1, random_seed=1, quiet=True)
    estimate = marginal_likelihood(model, trace, search=False)
    assert not estimate.reliable
    assert "non-centred" in str(estimate.diagnostics)
    estimate = marginal_likelihood(model, trace, random_seed=1)
    assert estimate.reliable
    # By quadrature over tau, as in test_modes.py.
    assert estimate.log_marginal == pytest.approx(-31.3113, abs=4 * estimate.error)


@pytest.mark.parametrize("seed", [1, 2, 9])
def test_small_steps_do_not_make_a_funnel_pass(seed):
    # Smaller steps leave few divergences, but an estimate that is still 0.02 to 0.08 too low.
    with pm.Model() as model:
        effects = pm.Normal("effects", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", effects, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])
    declare(model, observations="schools")  # A declared model is sampled as it is written.
    estimate = marginal_likelihood(model, random_seed=seed)
    assert not estimate.reliable
    assert "non-centred" in str(estimate.diagnostics)


def test_an_improper_posterior_is_not_reliable():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), observed=Y)
    assert not marginal_likelihood(
        model, allow_improper=["a", "b"], random_seed=1, chains=4, draws=100
    ).reliable


@pytest.mark.parametrize(
    "options",
    [
        {"draws": 0},
        {"chains": 1.5},
        {"draws": 10**9},
        {"target_error": 0},
        {"random_seed": "a"},
        {"trace": {}},
        {"allow_improper": True},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=r"(?i)draws|target_error|random_seed|trace|names"):
        marginal_likelihood(regression(), **options)
