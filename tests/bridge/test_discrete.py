"""Discrete latent variables are summed out. The truths are by enumeration, closed forms and grids."""

import warnings
from itertools import product

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import jeffreys as jf
from bridgestats import marginal_likelihood

COUNTS = np.array([4, 5, 3, np.nan, 6, 4, 1, 0, 2, np.nan, 0, 1])
Y = np.array([-2.1, -1.7, 2.4, 1.9, 2.2, 0.3])
GRID = (np.arange(400) + 0.5) / 400


def assert_right(estimate, truth):
    assert estimate.reliable, estimate.diagnostics
    assert estimate.error < 0.005
    assert abs(estimate.log_marginal - truth) < 4 * estimate.error


def one_rate(counts):
    """Of Poisson counts whose rate has a standard exponential prior."""
    counts = counts[~np.isnan(counts)]
    total = counts.sum() + 1
    return special.gammaln(total) - total * np.log(len(counts) + 1) - special.gammaln(counts + 1).sum()


BY_CHANGE = np.array([one_rate(COUNTS[:at]) + one_rate(COUNTS[at:]) for at in range(1, 12)]) - np.log(11)


def change_point(counts):
    with pm.Model() as model, warnings.catch_warnings(action="ignore"):  # PyMC warns that it imputes.
        before = np.arange(12) < pm.DiscreteUniform("at", 1, 11)
        rate = pm.math.switch(before, pm.Exponential("early", 1), pm.Exponential("late", 1))
        pm.Poisson("y", rate, observed=counts)
    return model


def test_a_change_point_with_imputed_counts_and_their_draws():
    estimate = marginal_likelihood(change_point(COUNTS), random_seed=1)
    assert_right(estimate, special.logsumexp(BY_CHANGE))
    assert set(estimate.diagnostics.summed) == {"at", "y_unobserved"}
    posterior = estimate.trace["posterior"]
    shares = np.bincount(posterior["at"].to_numpy().ravel(), minlength=12)[1:] / 4000
    assert shares == pytest.approx(special.softmax(BY_CHANGE), abs=0.03)
    rate = xr.where(posterior["at"] > 3, posterior["early"], posterior["late"])
    assert float(posterior["y_unobserved"][..., 0].mean()) == pytest.approx(float(rate.mean()), abs=0.15)
    assert_right(
        marginal_likelihood(change_point(COUNTS), estimate.trace, random_seed=2), special.logsumexp(BY_CHANGE)
    )


def test_a_change_point_is_compared_with_none():
    counts = np.nan_to_num(COUNTS, nan=2)
    with pm.Model() as none:
        pm.Poisson("y", pm.Exponential("rate", 1), observed=counts)
    comparison = jf.compare_models({"change": change_point(counts), "none": none}, random_seed=1)
    truth = np.mean([np.exp(one_rate(counts[:at]) + one_rate(counts[at:])) for at in range(1, 12)])
    assert comparison.bf("change", "none") == pytest.approx(truth / np.exp(one_rate(counts)), rel=0.01)


def test_occupancy():
    seen = np.array([0, 0, 0, 0, 0, 0, 1, 2, 2, 3, 1, 0])
    with pm.Model() as model:
        present = pm.Bernoulli("present", pm.Uniform("occupancy"), shape=12)
        pm.Binomial("seen", 4, present * pm.Uniform("detection"), observed=seen)
    each = GRID[:, None, None] * stats.binom.pmf(seen, 4, GRID[:, None]) + (1 - GRID[:, None, None]) * (
        seen == 0
    )
    estimate = marginal_likelihood(model, random_seed=1)
    assert_right(estimate, np.log(each.prod(axis=2).mean()))
    assert (estimate.trace["posterior"]["present"][..., seen > 0] == 1).all()


def test_a_class_for_each_observation():
    with pm.Model() as model:
        member = pm.Categorical("member", pm.Dirichlet("w", [1, 1]), shape=6)
        pm.Normal("y", pm.Normal("mu", 0, 3, shape=2)[member], 0.5, observed=Y)
    terms = [
        special.betaln(1 + z.sum(), 7 - z.sum())
        + stats.multivariate_normal.logpdf(Y, cov=9 * (z == z[:, None]) + np.eye(6) / 4)
        for z in np.array(list(product([0, 1], repeat=6)))
    ]
    assert_right(marginal_likelihood(model, random_seed=1), special.logsumexp(terms))


def test_spike_and_slab():
    x = np.random.default_rng(0).normal(size=(6, 3))
    with pm.Model() as model:
        slopes = pm.Bernoulli("included", 0.5, shape=3) * pm.Normal("slope", shape=3)
        pm.Normal("y", pm.math.dot(x, slopes), observed=Y)
    subsets = np.array(list(product([0, 1], repeat=3)))
    terms = [stats.multivariate_normal.logpdf(Y, cov=x * z @ x.T + np.eye(6)) for z in subsets]
    estimate = marginal_likelihood(model, random_seed=1)
    assert_right(estimate, special.logsumexp(terms) - np.log(8))
    inclusion = estimate.trace["posterior"]["included"].mean(["chain", "draw"]).to_numpy()
    assert inclusion == pytest.approx(special.softmax(terms) @ subsets, abs=0.04)


@pytest.mark.parametrize("seen", [[3, 0, 5], [150]])
def test_unbounded_counts_even_far_beyond_their_prior(seen):
    with pm.Model() as model:
        present = pm.Poisson("present", pm.Gamma("rate", 2, 0.5), shape=len(seen))
        pm.Binomial("seen", present, 0.4, observed=seen)
    # A thinned Poisson count is a Poisson count.
    total = sum(seen)
    truth = stats.nbinom.logpmf(total, 2, 0.5 / (0.5 + 0.4 * len(seen)))
    truth += stats.multinomial.logpmf(seen, total, np.full(len(seen), 1 / len(seen)))
    assert_right(marginal_likelihood(model, random_seed=1), truth)


def test_an_imputed_predictor():
    known = np.ma.masked_invalid([0, 0, 1, np.nan, 1, np.nan])
    with pm.Model() as model, warnings.catch_warnings(action="ignore"):
        pm.Normal("y", pm.Normal("slope") * pm.Bernoulli("x", 0.3, observed=known), observed=Y)
    terms = [
        stats.bernoulli.logpmf(x, 0.3).sum()
        + stats.multivariate_normal.logpdf(Y, cov=np.outer(x, x) + np.eye(6))
        for x in ([0, 0, 1, a, 1, b] for a, b in product([0, 1], repeat=2))
    ]
    assert_right(marginal_likelihood(model, random_seed=1), special.logsumexp(terms))


def test_a_constraint_on_discrete_variables_renormalises_their_prior():
    with pm.Model() as model:
        low, high = pm.DiscreteUniform("low", 0, 3), pm.DiscreteUniform("high", 0, 3)
        pm.Potential("order", pm.math.switch(low < high, 0, -np.inf))
        pm.Normal("y", pm.Normal("mu") + high - low, observed=2.5)
    gaps = [b - a for a, b in product(range(4), repeat=2) if a < b]
    assert_right(marginal_likelihood(model, random_seed=1), np.log(stats.norm.pdf(2.5, gaps, 2**0.5).mean()))


def test_with_no_continuous_parameter_the_sum_is_exact():
    with pm.Model() as model:
        pm.Normal("y", pm.Binomial("k", 5, 0.3), observed=Y)
    k = np.arange(6)
    terms = stats.binom.logpmf(k, 5, 0.3) + stats.norm.logpdf(Y, k[:, None]).sum(axis=1)
    estimate = marginal_likelihood(model, random_seed=1)
    assert estimate.log_marginal == pytest.approx(special.logsumexp(terms), abs=1e-10)
    assert float(estimate.trace["posterior"]["k"].mean()) == pytest.approx(
        special.softmax(terms) @ k, abs=0.04
    )


@pytest.mark.parametrize(
    ("latent", "reason"),
    [
        (lambda: pm.Bernoulli("z", 0.5, shape=40).sum(), r"40 linked element.*z\[0\]"),
        (lambda: pm.Multinomial("z", 4, [0.5, 0.5])[0], "'z' is multivariate"),
        (lambda: pm.CustomDist("z", logp=lambda z: -abs(z), dtype="int64"), "'z' has a hand-written"),
        (
            lambda: pm.CustomDist("z", dist=lambda size: pm.Poisson.dist(40, size=size) - 10),
            "may be negative",
        ),
    ],
)
def test_what_cannot_be_summed_is_refused_by_name(latent, reason):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu") + latent(), observed=Y)
    with pytest.raises(ValueError, match=reason):
        marginal_likelihood(model)


def test_elements_that_act_together_only_in_rare_states():
    with pm.Model() as model:
        near = abs(pm.DiscreteUniform("place", 0, 39, shape=2) - np.array([10, 30])) < 2
        pm.Normal("y", 8 * near.all(), observed=8)
    truth = np.log(stats.norm.pdf([0, 8]) @ [9 / 1600, 1591 / 1600])
    assert marginal_likelihood(model, random_seed=1).log_marginal == pytest.approx(truth, abs=1e-9)


@pytest.mark.parametrize(("share", "seen"), [(0.5, 300), (0.003, 150)])
def test_a_count_whose_posterior_has_a_second_peak_beyond_a_gap(share, seen):
    with pm.Model() as model:
        count = pm.Mixture("count", [1 - share, share], [pm.Poisson.dist(3), pm.Poisson.dist(300)])
        pm.Normal("y", count, 100, observed=seen)
    k = np.arange(1000)
    prior = stats.poisson.pmf(k[:, None], [3, 300]) @ [1 - share, share]
    truth = np.log(prior @ stats.norm.pdf(seen, k, 100))
    assert marginal_likelihood(model, random_seed=1).log_marginal == pytest.approx(truth, abs=1e-4)


def test_a_range_that_starts_at_another_discrete_variable():
    with pm.Model() as model:
        pm.Normal("y", pm.DiscreteUniform("second", pm.DiscreteUniform("first", 1, 3) + 1, 5), observed=2.5)
    truth = np.mean([stats.norm.pdf(2.5, np.arange(first + 1, 6)).mean() for first in (1, 2, 3)])
    assert marginal_likelihood(model, random_seed=1).log_marginal == pytest.approx(np.log(truth), abs=1e-9)


def test_a_population_too_small_for_its_catches_is_not_cut_from_the_prior():
    caught, removed, sizes = np.array([12, 6, 3]), np.array([0, 12, 18]), np.arange(21, 61)
    with pm.Model() as model:
        pm.Binomial("y", pm.DiscreteUniform("N", 0, 60) - removed, pm.Uniform("p"), observed=caught)
    left = sizes[:, None] - removed
    terms = special.comb(left, caught).prod(axis=1) * special.beta(22, left.sum(axis=1) - 20)
    assert_right(marginal_likelihood(model, random_seed=1), np.log(terms.sum() / 61))
