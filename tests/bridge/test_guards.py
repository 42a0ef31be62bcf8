"""Densities that are not what they seem get their right value, or are refused."""

import warnings

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions import multivariate, transforms
from pytensor.tensor.random.op import RandomVariable
from scipy import integrate, stats

import jeffreys as jf
from bridgestats import marginal_likelihood
from bridgestats.adapter import density, graphs

with warnings.catch_warnings(action="ignore"):  # The module announces that it is experimental.
    from pymc import dims

Y = np.array([0.3, 1.2, -0.4, 2.0, 0.9])
LOG_ROOT_TAU = np.log(2 * np.pi) / 2


def log_integral(function, lower, upper):
    return np.log(integrate.quad(function, lower, upper, epsabs=0, epsrel=1e-9)[0])


def fit(build, **options):
    with pm.Model(coords={"unit": range(5)}) as model:
        build()
    return marginal_likelihood(model, random_seed=1, **options)


def assert_right(estimate, truth):
    assert estimate.reliable, estimate.diagnostics
    assert estimate.error < 0.005
    assert estimate.log_marginal == pytest.approx(truth, abs=4 * estimate.error)


@pytest.mark.parametrize("key_has_tags", [True, False])
def test_a_cholesky_factor_does_not_answer_for_a_square_one(monkeypatch, key_has_tags):
    monkeypatch.setattr(graphs, "_structures", graphs.Cache(8))
    if not key_has_tags:
        monkeypatch.setattr(graphs, "_claims", lambda variable: None)
    square = np.array([[1.0, 0.8], [0.3, 1.1]])
    y = np.random.default_rng(0).multivariate_normal([0, 0], square @ square.T, 30)

    def build(triangular):
        root = pm.LogNormal("s", 0, 0.4) * (np.tril(square) if triangular else square)
        pm.MvNormal("y", np.zeros(2), observed=y, **{"chol": root} if triangular else {"cov": root @ root.T})

    def joint(s):
        return stats.multivariate_normal.pdf(y, cov=s**2 * square @ square.T).prod() * stats.lognorm.pdf(
            s, 0.4
        )

    fit(lambda: build(True))
    assert_right(fit(lambda: build(False)), log_integral(joint, 0.2, 4))


def test_a_faulty_tape_is_given_up(monkeypatch):
    record = density.record
    monkeypatch.setattr(
        density, "record", lambda tape, inputs, out, *rest: record(tape, inputs, 1.01 * out, *rest)
    )
    estimate = fit(lambda: pm.Normal("y", pm.Normal("mu"), observed=Y), chains=2)
    assert_right(estimate, stats.multivariate_normal.logpdf(Y, cov=1 + np.eye(5)))


def kernel(constant):
    return lambda value, mu: -((value - mu) ** 2) / 2 - constant


def in_dims(constant):
    dims.CustomDist(
        "y", dims.Normal("mu"), logp=kernel(constant), observed=dims.as_xtensor(Y, dims=("unit",))
    )


def in_a_scan(constant):
    def step(_, mu):
        new = pm.CustomDist.dist(
            mu, logp=kernel(constant), random=lambda mu, rng, size: rng.normal(mu, 1, size)
        )
        return new, pm.pytensorf.collect_default_updates([new])

    def walk(mu, size):
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return pytensor.scan(step, outputs_info=[np.float64(0)], non_sequences=[mu], n_steps=5)[0]

    pm.CustomDist("y", pm.Normal("mu"), dist=walk, observed=Y)


def in_a_mixture(constant):
    mu = pm.Normal("mu")
    pm.Mixture(
        "y", [0.5, 0.5], [pm.Normal.dist(mu), pm.CustomDist.dist(mu, logp=kernel(constant))], observed=Y
    )


def in_a_subclass(constant):
    class MineRV(RandomVariable):
        name, signature, dtype = "mine", "()->()", "floatX"

    class Mine(pm.Continuous):
        rv_op, logp = MineRV(), kernel(constant)

        @classmethod
        def dist(cls, mu, **options):
            return super().dist([mu], **options)

    Mine("y", pm.Normal("mu"), observed=Y)


@pytest.mark.parametrize("build", [in_dims, in_a_scan, in_a_mixture, in_a_subclass])
def test_a_hand_written_likelihood_is_checked_wherever_it_is(build):
    estimate = fit(lambda: build(LOG_ROOT_TAU), chains=2, max_evaluations=4096)
    assert_right(estimate, stats.multivariate_normal.logpdf(Y, cov=1 + np.eye(5)))
    with pm.Model(coords={"unit": range(5)}) as model:
        build(0.0)
    with pytest.raises(ValueError, match="integrate to 1"):
        marginal_likelihood(model, estimate.trace["posterior"], random_seed=1, max_evaluations=1024)


def test_a_hand_written_prior_with_named_dimensions_is_renormalised():
    assert_right(fit(lambda: dims.CustomDist("x", logp=lambda x: -(x**2) / 2)), 0)


@pytest.mark.parametrize(
    "flatten",
    [lambda x: pt.clip(x, 0, np.inf), lambda x: pt.maximum(x, 0), lambda x: pt.switch(x > 0, x, 0), pt.round],
)
def test_a_prior_with_point_masses_is_refused(flatten):
    def build():
        pm.CustomDist("mu", dist=lambda size: flatten(pm.Normal.dist(size=size)), transform=transforms.log)

    with pytest.raises(ValueError, match="point masses"):
        fit(build)


def test_a_hand_written_spike_is_refused():
    def spike_and_slab(x):
        return np.log(0.5) + pt.switch(pt.eq(x, 0.25), 0, pm.logp(pm.Normal.dist(), x))

    with pytest.raises(ValueError, match="point masses"):
        fit(lambda: pm.CustomDist("mu", logp=spike_and_slab))


def normal_prior_on_a_proportion():
    pm.Binomial("k", 20, pm.Normal("p", 0.5, 1), observed=14)
    return log_integral(lambda p: stats.binom.pmf(14, 20, p) * stats.truncnorm.pdf(p, -0.5, 0.5, 0.5), 0, 1)


def normal_prior_on_a_scale(unit=1.0, to_scale=lambda x: x, power=1):
    y = np.tile(Y, 4)
    pm.Normal("y", 0, to_scale(pm.Normal("x", 0, 2, initval=1)) * unit, observed=y * unit)
    truth = log_integral(
        lambda x: stats.norm.pdf(y, 0, x**power).prod() * stats.halfnorm.pdf(x, 0, 2), 0.05, 15
    )
    return truth - len(y) * np.log(unit)


def normal_prior_on_a_tiny_scale():
    return normal_prior_on_a_scale(unit=1e-15)


def normal_prior_on_a_variance():
    return normal_prior_on_a_scale(to_scale=pt.sqrt, power=0.5)


def normal_prior_on_a_correlation():
    rho, y = pm.Normal("rho"), np.random.default_rng(0).normal(size=(40, 2))
    pm.MvNormal("y", np.zeros(2), cov=pt.stack([[1, rho], [rho, 1]]), observed=y)

    def joint(r):
        return stats.multivariate_normal.pdf(y, cov=[[1, r], [r, 1]]).prod() * stats.truncnorm.pdf(r, -1, 1)

    return log_integral(joint, -0.95, 0.95)


def probability_that_is_a_sum():
    pm.Binomial("k", 40, pm.Uniform("a") + pm.Uniform("b", initval=0.1), observed=20)
    return log_integral(lambda p: stats.binom.pmf(20, 40, p) * 2 * p, 0, 1)  # The triangle's lower half.


def zero_likelihood_is_not_a_cut():
    shift = pm.Normal("shift", -2, 1)
    pm.Potential("guard", pt.switch(shift < Y.min(), 0, -np.inf))
    pm.CustomDist("y", shift, dist=lambda s, size: s + pm.LogNormal.dist(1, 0.4, size=size), observed=Y)
    return log_integral(
        lambda s: stats.lognorm.pdf(Y - s, 0.4, scale=np.e).prod() * stats.norm.pdf(s, -2), -9, -0.4
    )


def a_hand_written_check():
    def logp(y, mu):
        return pt.switch(mu > -1, kernel(LOG_ROOT_TAU)(y, mu), -np.inf)

    pm.CustomDist("y", pm.Normal("mu"), logp=logp, observed=Y + 1)
    return stats.multivariate_normal.logpdf(Y + 1, cov=1 + np.eye(5)) - stats.norm.logsf(-1)


def underflow_is_not_a_cut():
    pm.Normal("y", 0, tau=pm.Gamma("tau", 0.001, 0.001), observed=Y)
    return stats.multivariate_t.logpdf(Y, shape=np.eye(5), df=0.002)


def a_branch_not_taken_is_not_a_cut():
    x = pm.Normal("x")
    pm.Normal("y", pt.switch(x > -3, pt.log(x + 3), 0), 3, observed=1.0)
    return log_integral(
        lambda x: stats.norm.pdf(1, np.log(x + 3) if x > -3 else 0, 3) * stats.norm.pdf(x), -8, 8
    )


@pytest.mark.parametrize(
    "build",
    [
        normal_prior_on_a_proportion,
        normal_prior_on_a_tiny_scale,
        normal_prior_on_a_variance,
        normal_prior_on_a_correlation,
        probability_that_is_a_sum,
        a_hand_written_check,
        zero_likelihood_is_not_a_cut,
        underflow_is_not_a_cut,
        a_branch_not_taken_is_not_a_cut,
    ],
)
def test_a_prior_is_cut_to_where_the_model_is_defined(build):
    with pm.Model() as model:
        truth = build()
    assert_right(marginal_likelihood(model, random_seed=1), truth)


def test_a_likelihood_written_as_a_potential_cuts_the_prior_too():
    def build():
        sigma = pm.Normal("sigma", initval=1)
        pm.Potential("y", -(pt.log(sigma) + LOG_ROOT_TAU + (Y / sigma) ** 2 / 2).sum())

    truth = log_integral(
        lambda sigma: stats.norm.pdf(Y, 0, sigma).prod() * stats.halfnorm.pdf(sigma), 0.05, 9
    )
    assert_right(fit(build, allow_improper=["y"]), truth)


def test_orders_written_as_potentials_of_one_name():
    def ordered(holds):
        with pm.Model() as model:
            p = pm.Beta("p", 1, 1, shape=3, initval=[0.2, 0.5, 0.8])
            pm.Potential("order", pt.switch(holds(p), 0, -np.inf))
            pm.Binomial("k", 200, p, observed=[40, 100, 160])
        return model

    models = {
        "full": ordered(lambda p: (p[0] < p[1]) & (p[1] < p[2])),
        "part": ordered(lambda p: p[0] < p[2]),
    }
    comparison = jf.compare_models(models, allow_improper=["order"], random_seed=1)
    # The posterior lies inside both orders, which hold a sixth and a half of the prior.
    for name, share in (("full", 1 / 6), ("part", 1 / 2)):
        assert_right(comparison.evidence[name], -3 * np.log(201) - np.log(share))


def test_a_cut_that_depends_on_a_hyperparameter_is_refused():
    with pytest.raises(ValueError, match=r"undefined.*Truncated"):
        fit(lambda: pm.Normal("y", 0, pm.Normal("sigma", pm.Normal("centre", 1)), observed=np.tile(Y, 8)))


def test_an_unreliable_estimate_has_its_constant():
    with pm.Model() as model:
        pm.Normal("x", shape=3, transform=transforms.ordered, initval=[-1, 0, 1])
    trace = marginal_likelihood(model, random_seed=1).trace.copy(deep=True)
    trace["sample_stats"]["diverging"][:, :50] = True
    estimate = marginal_likelihood(model, trace, random_seed=1)
    assert not estimate.reliable
    assert estimate.log_marginal == pytest.approx(0, abs=4 * estimate.error)  # A prior has mass 1.


@pytest.mark.parametrize(
    "build",
    [
        lambda: pm.LKJCorr("r", n=3, eta=2),
        lambda: pm.LKJCholeskyCov("r", n=3, eta=3, sd_dist=pm.LogNormal.dist(0, 0.2), compute_corr=False),
    ],
)
def test_a_wrong_lkj_constant_in_pymc_is_corrected(monkeypatch, build):
    constant = multivariate._lkj_normalizing_constant
    monkeypatch.setattr(multivariate, "_lkj_normalizing_constant", lambda *a, **k: constant(*a, **k) + 1.2)
    assert_right(fit(build), 0)
