"""Marginal likelihoods of PyMC models against closed forms and one-dimensional quadrature."""

import warnings

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import integrate, special, stats

from bridgestats import marginal_likelihood

Y = np.array([0.3, 1.2, -0.4, 2.0, 0.9])
RING = np.roll(np.eye(4), 1, axis=0) + np.roll(np.eye(4), -1, axis=0)
CASES = []


def case(build):
    """Register a function that builds a model and returns its true log marginal likelihood."""
    CASES.append(build)
    return build


def normal_evidence(y, covariance):
    """Of y = signal + N(0, 1) noise, with a centred normal signal."""
    return stats.multivariate_normal.logpdf(y, cov=covariance + np.eye(len(y)))


def log_integral(density, lower, upper):
    return np.log(integrate.quad(density, lower, upper, epsabs=0, epsrel=1e-10)[0])


def location_evidence(prior, lower, upper):
    return log_integral(lambda mu: prior(mu) * stats.norm.pdf(Y, mu).prod(), lower, upper)


def observe(mu):
    pm.Normal("y", mu, 1, observed=Y)


@case
def conjugate_normal():
    observe(pm.Normal("mu", 0, 2))
    return normal_evidence(Y, 4)


@case
def beta_binomial():
    pm.Binomial("k", 12, pm.Beta("p", 0.5, 0.5), observed=2)
    return stats.betabinom.logpmf(2, 12, 0.5, 0.5)


@case
def gamma_poisson():
    pm.Poisson("k", pm.Gamma("rate", [2, 3], 1.5), observed=[0, 7])
    return stats.nbinom.logpmf([0, 7], [2, 3], 0.6).sum()


@case
def dirichlet():
    pm.Multinomial("k", 9, pm.Dirichlet("p", [1, 2, 0.7]), observed=[5, 1, 3])
    return stats.dirichlet_multinomial.logpmf([5, 1, 3], [1, 2, 0.7], 9)


@case
def zero_sum():
    observe(pm.ZeroSumNormal("mu", 2, shape=5))
    return normal_evidence(Y, 4 * (np.eye(5) - 0.2))


@case
def wishart():
    pm.Wishart("covariance", 6, np.array([[1, 0.3], [0.3, 2]]))
    return 0


@case
def lkj_correlation():
    pm.LKJCorr("correlation", n=3, eta=2)
    return 0


@case
def lkj_covariance():
    pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.LogNormal.dist(0, 0.4), compute_corr=False)
    return 0


@case
def lkj_covariance_with_signed_scales():
    root = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.Normal.dist(1, 0.8), compute_corr=False)
    # Each standard deviation is measured once, and a priori they are independent.
    pm.Normal("y", pt.log(pt.stack([root[0] ** 2, root[1] ** 2 + root[2] ** 2])) / 2, 0.5, observed=[0, 0])
    prior = stats.truncnorm(-1 / 0.8, np.inf, 1, 0.8)
    return 2 * log_integral(lambda sd: prior.pdf(sd) * stats.norm.pdf(np.log(sd), 0, 0.5), 0, 10)


@case
def imputed():
    with pytest.warns(pm.exceptions.ImputationWarning):
        pm.Normal("y", pm.Normal("mu", 0, 2), 1, observed=np.r_[Y, np.nan, np.nan])
    return normal_evidence(Y, 4)


@case
def nested_with_dims():
    with pm.Model("inner", coords={"unit": list("abcde")}):
        mu = pm.Normal("1|unit", 0, 2, dims="unit")
    observe(mu)
    return normal_evidence(Y, 4 * np.eye(5))


@case
def marginalised_mixture():
    pm.NormalMixture("y", pm.Dirichlet("w", [1, 1]), [0, 2], 1, observed=Y)
    return log_integral(lambda w: (w * stats.norm.pdf(Y) + (1 - w) * stats.norm.pdf(Y, 2)).prod(), 0, 1)


@case
def bound_that_depends_on_a_parameter():
    observe(pm.Uniform("mu", 0, pm.Gamma("top", 2, 1)))
    return location_evidence(stats.expon.pdf, 0, 20)  # Uniform below a gamma(2) variable is exponential.


@case
def cauchy_cut_at_its_centre():
    observe(
        pm.Truncated("mu", pm.Cauchy.dist(0, 0.7), lower=pm.Data("low", 0.0), upper=pm.Data("high", np.inf))
    )
    return location_evidence(stats.halfcauchy(scale=0.7).pdf, 0, 20)


@case
def student_cut_away_from_its_centre():
    observe(pm.Truncated("mu", pm.StudentT.dist(3), lower=2, upper=3))
    return location_evidence(stats.t(3).pdf, 2, 3) - np.log(stats.t.cdf(3, 3) - stats.t.cdf(2, 3))


@case
def random_walk():
    observe(pm.GaussianRandomWalk("mu", init_dist=pm.Normal.dist(), steps=4))
    return normal_evidence(Y, np.minimum.outer(np.arange(1, 6), np.arange(1, 6)))


@case
def correlated_prior():
    covariance = 0.5 + np.eye(5)
    observe(pm.MvNormal("mu", np.zeros(5), covariance))
    return normal_evidence(Y, covariance)


@case
def ordered_and_exchangeable():
    pm.Normal("x", pm.Normal("centre"), 1, shape=3, transform=transforms.ordered, initval=[-1, 0, 1])
    return 0


@case
def ordered_and_positive():
    pm.Gamma("x", 3, 1, shape=(2, 3), transform=transforms.ordered, initval=[[1, 2, 3]] * 2)
    return 0


@case
def ordered_with_different_priors():
    x = pm.Normal("x", [0.5, 0], 1, transform=transforms.ordered, initval=[-1, 1])
    pm.Normal("y", x[1] - x[0], 1, observed=1.0)
    gap = stats.norm(-0.5, np.sqrt(2))
    return log_integral(lambda d: gap.pdf(d) * stats.norm.pdf(1, d), 0, 20) - gap.logsf(0)


@case
def log_transform_on_an_uncut_prior():
    observe(pm.Cauchy("mu", 0, 1, transform=transforms.log, initval=1))
    return location_evidence(stats.halfcauchy.pdf, 0, 20)


@case
def interval_transform_on_an_uncut_prior():
    observe(pm.Normal("mu", transform=transforms.Interval(0.5, 2), initval=1))
    return location_evidence(stats.truncnorm(0.5, 2).pdf, 0.5, 2)


@case
def interval_narrower_than_the_default():
    observe(pm.Uniform("mu", 0, 4, default_transform=transforms.Interval(0, 1), initval=0.5))
    return location_evidence(lambda mu: 1, 0, 1)


@case
def mass_that_a_hyperparameter_does_not_change():
    pm.Normal("x", 0, pm.LogNormal("scale", 0, 0.3), transform=transforms.log, initval=1)
    return 0


@case
def softplus_transform():
    observe(pm.Exponential("mu", 1, default_transform=transforms.log_exp_m1))
    return location_evidence(stats.expon.pdf, 0, 20)


@case
def von_mises_across_the_cut():
    pm.VonMises("y", pm.VonMises("angle", 3, 0.5), 1, observed=-3.0)
    return log_integral(lambda a: stats.vonmises.pdf(a, 0.5, 3) * stats.vonmises.pdf(-3, 1, a), -np.pi, np.pi)


@case
def conditional_autoregression():
    pm.Normal("y", pm.CAR("phi", np.zeros(4), RING, 0.6, 2.0), 1, observed=Y[:4])
    return normal_evidence(Y[:4], np.linalg.inv(2 * (2 * np.eye(4) - 0.6 * RING)))


@case
def custom_prior_without_its_constant():
    observe(pm.CustomDist("mu", logp=lambda x: -(x**2) / 8))
    return normal_evidence(Y, 4)


@case
def custom_likelihood_with_its_constant():
    pm.CustomDist("y", pm.Normal("mu", 0, 2), logp=lambda y, mu: pm.logp(pm.Normal.dist(mu), y), observed=Y)
    return normal_evidence(Y, 4)


@case
def custom_likelihood_of_counts():
    def logp(k, rate):
        return k * pt.log(rate) - rate - pt.gammaln(k + 1)

    pm.CustomDist("k", pm.Gamma("rate", 2, 1.5), logp=logp, observed=[3])
    return stats.nbinom.logpmf(3, 2, 0.6)


@case
def custom_prior_from_a_graph():
    observe(pm.CustomDist("mu", dist=lambda size: 2 * pm.Normal.dist(size=size)))
    return normal_evidence(Y, 4)


class Cube(transforms.Transform):
    name, ndim_supp = "cube", 0

    def forward(self, value, *inputs):
        return pt.log(value) / 3

    def backward(self, value, *inputs):
        return pt.exp(3 * value)

    def log_jac_det(self, value, *inputs):
        return np.log(3) + 3 * value


@case
def unknown_transform_that_cuts_the_prior():
    observe(pm.Normal("mu", transform=Cube(), initval=1))
    return location_evidence(stats.halfnorm.pdf, 0, 20)


@case
def named_dimensions():
    with warnings.catch_warnings(action="ignore"):  # The module announces that it is experimental.
        from pymc import dims
    pm.modelcontext(None).add_coord("unit", range(2))
    rate = dims.Gamma("rate", 2, 1.5, dims=("unit",))
    pm.Poisson("k", rate.values, observed=[0, 7])
    return stats.nbinom.logpmf([0, 7], 2, 0.6).sum()


def assert_right(estimate, truth):
    assert estimate.reliable, estimate.diagnostics
    assert estimate.error < 0.005
    assert abs(estimate.log_marginal - truth) < 4 * estimate.error


@pytest.mark.parametrize("build", CASES)
def test_sampling_and_then_reading_the_trace_give_the_truth(build):
    with pm.Model() as model:
        truth = build()
    estimate = marginal_likelihood(model, random_seed=1)
    assert_right(estimate, truth)
    assert_right(marginal_likelihood(model, estimate.trace, random_seed=2), truth)


def test_the_error_allows_for_a_funnel_that_the_sampler_does_not_enter():
    with pm.Model() as model:
        pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.Exponential.dist(1), compute_corr=False)
    for seed in range(3):
        estimate = marginal_likelihood(model, random_seed=seed)
        assert not estimate.reliable or abs(estimate.log_marginal) < 4 * estimate.error


def test_single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        with pm.Model() as model:
            truth = conjugate_normal()
        assert_right(marginal_likelihood(model, random_seed=1), truth)


def test_flat_priors_on_the_users_word():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pt.exp(pm.Flat("log_sigma")), observed=Y)
    # The normal likelihood integrated over dμ dσ/σ, for n = 5.
    truth = special.gammaln(2) - 2 * np.log(np.pi * 5 * Y.var()) - np.log(2 * np.sqrt(5))
    assert_right(
        marginal_likelihood(model, allow_improper=["mu", "log_sigma", "absent"], random_seed=1), truth
    )


def test_a_model_with_nothing_to_sample_gives_its_log_density():
    with pm.Model() as model:
        observe(pm.Data("mu", 0.5))
    estimate = marginal_likelihood(model)
    assert estimate.log_marginal == pytest.approx(stats.norm.logpdf(Y, 0.5).sum(), abs=1e-12)
    assert (estimate.error, estimate.reliable, estimate.trace) == (0, True, None)


def test_many_observations():
    y = np.random.default_rng(0).normal(0.3, 1, 50_000)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=y)
    n = len(y)
    truth = stats.norm.logpdf(y, y.mean()).sum() + stats.norm.logpdf(y.mean(), 0, np.sqrt(1 + 1 / n))
    estimate = marginal_likelihood(model, random_seed=1, chains=2, max_evaluations=4096)
    assert_right(estimate, truth + np.log(2 * np.pi / n) / 2)
