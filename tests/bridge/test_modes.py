"""Mass that the draws missed is found and added. The truths are closed forms, or sums over grids."""

import subprocess
import sys
from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import integrate, linalg, special, stats

from bridgestats import from_prior, marginal_likelihood
from bridgestats.adapter.strategy import Strategy

Y = np.array([-6.2, -5.7, 0.3, 0.1, 6.4, 5.9])


def assert_right(estimate, truth):
    assert estimate.reliable, estimate.diagnostics
    assert estimate.error < 0.01
    assert abs(estimate.log_marginal - truth) < 4 * estimate.error


def test_a_trace_that_keeps_to_one_labelling():
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=3, initval=[-6, 0, 6])
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(3)), mu, 0.3, observed=Y)
    terms = [
        special.gammaln(1 + np.bincount(z)).sum()
        + stats.multivariate_normal.logpdf(Y, cov=25 * (z == z[:, None]) + 0.09 * np.eye(6))
        for z in np.array(list(product(range(3), repeat=6)))
    ]
    truth = special.logsumexp(terms) + special.gammaln(3) - special.gammaln(9)
    blind = marginal_likelihood(model, random_seed=1, search=False)
    assert blind.diagnostics.searched == ()
    assert blind.log_marginal == pytest.approx(truth - np.log(6), abs=0.02)
    estimate = marginal_likelihood(model, blind.trace, random_seed=1)
    assert_right(estimate, truth)
    assert "6 symmetric copies" in str(estimate)
    assert float((estimate.trace["posterior"]["mu"][..., 0] > 3).mean()) == pytest.approx(1 / 3, abs=0.04)


def shifted(size, weights, shifts, sigmas):
    """One observation of x plus one of a few shifts. Returns the model, and the log mass of each mode."""
    with pm.Model() as model:
        x = pm.Normal("x", 0, 3, shape=size, initval=np.full(size, -shifts[0]))
        parts = [pm.logp(pm.Normal.dist(x + at, sd), 0).sum() for at, sd in zip(shifts, sigmas, strict=True)]
        pm.Potential("y", pm.math.logsumexp(pt.stack(parts) + np.log(weights)))
    return model, np.log(weights) + size * stats.norm.logpdf(shifts, 0, np.hypot(3, sigmas))


@pytest.mark.parametrize(
    ("size", "weights", "shifts", "sigmas"),
    [
        pytest.param(3, [0.3, 0.7], [3.0, -2.0], [0.1, 0.05], id="tempered"),
        pytest.param(30, [0.3, 0.7], [2.0, -2.0], [0.2, 0.2], id="sampled one by one"),
    ],
)
def test_unequal_modes_and_their_masses(size, weights, shifts, sigmas):
    model, masses = shifted(size, weights, shifts, sigmas)
    estimate = marginal_likelihood(model, allow_improper=["y"], random_seed=1)
    assert_right(estimate, special.logsumexp(masses))
    shares = special.softmax(masses)
    assert estimate.diagnostics.modes[:2] == pytest.approx(sorted(shares, reverse=True), abs=0.02)
    assert float((estimate.trace["posterior"]["x"][..., 0] < 0).mean()) == pytest.approx(shares[0], abs=0.03)


@pytest.mark.parametrize("weights", [[0.5, 0.5], [0.001, 0.999]])
def test_a_spike_on_a_broad_mode(weights):
    """The chains stay in one or the other, and no valley lies between them."""
    model, masses = shifted(4, weights, [0.0, 0.0], [0.002, 10.0])
    assert_right(marginal_likelihood(model, allow_improper=["y"], random_seed=1), special.logsumexp(masses))


def test_sign_flips_in_many_dimensions():
    with pm.Model() as model:
        pm.Normal("y", abs(pm.Normal("x", shape=24)), 0.2, observed=np.full(24, 2.0))
    estimate = marginal_likelihood(model, random_seed=1)
    assert_right(estimate, 24 * (np.log(2) + stats.norm.logpdf(2, 0, np.hypot(1, 0.2))))
    assert estimate.diagnostics.copies == 2**24


def test_more_labels_than_their_orders_could_be_listed():
    y = np.arange(9.0) * 10 - 40
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 30, shape=9, initval=y)
        pm.NormalMixture("y", np.full(9, 1 / 9), mu, 0.1, observed=np.repeat(y, 2))
    estimate = marginal_likelihood(model, random_seed=1, chains=2)
    # Any component that took two clusters would lie 50 SDs from both.
    pairs = stats.multivariate_normal.logpdf(np.c_[y, y], cov=900 + 0.01 * np.eye(2))
    assert_right(estimate, pairs.sum() - 18 * np.log(9) + special.gammaln(10))
    assert estimate.diagnostics.copies == 362_880


def test_where_the_search_finds_nothing_it_changes_nothing():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 5), pm.HalfNormal("sigma", 5), observed=Y)
    with_it, without = (marginal_likelihood(model, random_seed=1, search=each) for each in (True, False))
    assert with_it.log_marginal == without.log_marginal
    assert with_it.diagnostics.modes == (1,)
    thorough = marginal_likelihood(model, random_seed=1, search="thorough")
    assert "tempering" in thorough.diagnostics.searched
    assert_right(thorough, without.log_marginal)
    with pytest.raises(ValueError, match="search must be"):
        marginal_likelihood(model, search="yes")


def test_a_swap_and_its_undoing_are_no_symmetry():
    with pm.Model() as model:
        pm.Normal(
            "y", pm.Normal("a", shape=2)[:, None] + pm.Normal("b", shape=2), observed=Y[:4].reshape(2, 2)
        )
    covariance = np.kron(np.eye(2), np.ones((2, 2))) + np.kron(np.ones((2, 2)), np.eye(2)) + np.eye(4)
    assert_right(
        marginal_likelihood(model, random_seed=1), stats.multivariate_normal.logpdf(Y[:4], cov=covariance)
    )


def test_a_step_in_the_density_with_progress(capsys):
    with pm.Model() as model:
        after = np.arange(6) > pm.Uniform("at", 0, 5)
        pm.Normal("y", after * pm.Normal("rise", 0, 5), 4, observed=Y)
    steps = np.arange(6) > np.arange(5)[:, None]
    terms = [stats.multivariate_normal.logpdf(Y, cov=25 * np.outer(x, x) + 16 * np.eye(6)) for x in steps]
    assert_right(
        marginal_likelihood(model, random_seed=1, progressbar=True), special.logsumexp(terms) - np.log(5)
    )
    assert "Tempering" in capsys.readouterr().err


def test_a_posterior_that_presses_against_a_constraint():
    with pm.Model() as model:
        x = pm.Normal("x", shape=2)
        pm.Potential("order", pm.math.switch(x[0] < x[1], 0, -np.inf))
        pm.Normal("y", x, observed=[1, 0])
    # The unconstrained evidence, times the posterior over the prior probability of the order.
    truth = stats.norm.logpdf([1, 0], 0, 2**0.5).sum() + stats.norm.logcdf(-0.5) + np.log(2)
    assert_right(marginal_likelihood(model, random_seed=1), truth)


def test_a_model_with_no_gradient():
    @wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def doubled(x):
        return np.asarray(2 * x)

    with pm.Model() as model:
        pm.Normal("y", doubled(pm.Normal("x")), observed=1.5)
    assert_right(marginal_likelihood(model, random_seed=1), stats.norm.logpdf(1.5, 0, 5**0.5))


def test_centred_eight_schools():
    y, errors = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        effects = pm.Normal("effects", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", effects, errors, observed=y)

    def density(tau):
        likelihood = stats.multivariate_normal.pdf(y, cov=25 + np.diag(errors**2 + tau**2))
        return likelihood * stats.halfcauchy.pdf(tau, scale=5)

    estimate = marginal_likelihood(model, random_seed=1)
    total = integrate.quad(density, 0, np.inf, epsabs=0)[0]
    assert_right(estimate, np.log(total))
    assert estimate.diagnostics.noncentred == ("effects",)
    posterior = estimate.trace["posterior"]
    neck = integrate.quad(density, 0, 0.5, epsabs=0)[0] / total
    assert float((posterior["tau"] < 0.5).mean()) == pytest.approx(neck, abs=0.03)
    assert float(((posterior["effects"] - posterior["mu"]) / posterior["tau"]).std()) == pytest.approx(
        1, abs=0.1
    )


def two_peaks(x):
    peaks = [stats.norm.logpdf(x, at, sd).sum(axis=1) for at, sd in ((-4, 0.05), (5, 0.5))]
    return np.logaddexp(peaks[0] + np.log(3), peaks[1])


def test_from_a_prior_transform():
    estimate = from_prior(two_peaks, lambda u: 20 * u - 10, 2, random_seed=1)
    assert_right(estimate, np.log(4 / 400))
    assert float((estimate.trace["posterior"]["parameters"] < 0).mean()) == pytest.approx(0.75, abs=0.03)


def test_from_a_prior_transform_without_pymc():
    call = "bridgestats.from_prior(lambda x: -x[:, 0], lambda u: u, 1, random_seed=1)"
    code = f"import sys, bridgestats; {call}; assert not {{'pymc', 'pytensor'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("log_likelihood", "transform", "dimensions", "message"),
    [
        (lambda x: x, lambda u: u, 2, "one value for each row"),
        (two_peaks, lambda u: u[:, 0], 2, "one row of parameters"),
        (lambda x: np.log(x[:, 0]), lambda u: u - 0.5, 1, "nan at"),
        (lambda x: np.full(len(x), -np.inf), lambda u: u, 1, "zero or undefined"),
        (two_peaks, lambda u: u, 0, "dimensions must be"),
        (two_peaks, lambda u: u, 10**6, "dimensions must be"),
    ],
)
def test_a_faulty_likelihood_or_transform(log_likelihood, transform, dimensions, message):
    with pytest.raises(ValueError, match=message):
        from_prior(log_likelihood, transform, dimensions, random_seed=1)


def test_a_transform_written_for_one_point_is_refused():
    def transform(u):
        x = u.copy()
        x[0] = 20 * u[0] - 10
        return x

    with pytest.raises(ValueError, match="place in the batch"):
        from_prior(two_peaks, transform, 1)


def test_more_modes_than_tempering_keeps_are_not_weighed_as_if_they_were_all():
    estimate = from_prior(lambda x: -200 * ((abs(x) - 2) ** 2).sum(axis=1), special.ndtri, 16, random_seed=1)
    assert "more modes than could be weighed" in str(estimate)


def test_a_conflict_between_heavy_tails_in_one_of_many_parameters():
    y, grid = np.r_[np.zeros(59), 12], np.linspace(-20, 30, 5001)
    with pm.Model() as model:
        effects = pm.StudentT("effects", nu=8, sigma=0.3, shape=60)
        pm.StudentT("y", nu=8, mu=effects, sigma=0.3, observed=y)
    density = stats.t(8, scale=0.3).pdf
    truth = np.log(integrate.trapezoid(density(grid) * density(y[:, None] - grid), grid)).sum()
    assert_right(marginal_likelihood(model, random_seed=3), truth)


def test_a_second_mode_beside_a_centred_hierarchy():
    y, grid = np.random.default_rng(3).normal(size=60), np.linspace(0, 8, 4001)
    with pm.Model() as model:
        pm.Normal("u", pm.Normal("a", 0, pm.HalfNormal("s"), shape=60), 0.7, observed=y)
        pm.Normal("y", pm.Normal("b", 12 * pm.Bernoulli("z", 0.4)), 3, observed=6)
    density = stats.halfnorm.pdf(grid) * stats.norm.pdf(y[:, None], 0, np.hypot(grid, 0.7)).prod(axis=0)
    truth = np.log(integrate.trapezoid(density, grid)) + stats.norm.logpdf(6, 0, np.sqrt(10))
    assert_right(marginal_likelihood(model, random_seed=3), truth)


def test_shallow_peaks_do_not_crowd_out_distant_modes():
    """The parameters are independent, so the truth is a product of sums over a grid."""
    y, grid = np.r_[np.random.default_rng(1).normal(0, 0.3, 57), 3, 4, 5], np.linspace(-6, 6, 4001)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0.3, 1.5, shape=60) ** 2, 0.5, observed=y)
    density = stats.norm.pdf(grid, 0.3, 1.5) * stats.norm.pdf(y[:, None], grid**2, 0.5)
    estimate = marginal_likelihood(model, random_seed=2)
    assert_right(estimate, np.log(integrate.trapezoid(density, grid)).sum())
    assert len(estimate.diagnostics.modes) == 8


def add_hierarchy(name, groups, noise, spread=0.3):
    """Its log evidence, by quadrature over the scale once the effects are integrated out in closed form."""
    y, grid = np.random.default_rng(2).normal(0, np.hypot(noise, spread), groups), np.linspace(0, 8, 4001)
    effects = pm.Normal(name, 0, pm.HalfNormal(f"{name}_scale"), shape=groups)
    pm.Normal(f"{name}_y", effects, noise, observed=y)
    density = stats.halfnorm.pdf(grid) * stats.norm.pdf(y[:, None], 0, np.hypot(grid, noise)).prod(axis=0)
    return np.log(integrate.trapezoid(density, grid))


def test_a_neck_that_no_draw_comes_near():
    with pm.Model() as model:
        truth = add_hierarchy("weak", 60, 0.4)
    assert_right(marginal_likelihood(model, random_seed=4), truth)


def test_a_weak_hierarchy_is_restated_without_a_strong_one():
    with pm.Model() as model:
        truth = add_hierarchy("weak", 30, 0.6) + add_hierarchy("strong", 12, 0.001)
    estimate = marginal_likelihood(model, draws=200, chains=4, random_seed=1)
    assert_right(estimate, truth)
    assert estimate.diagnostics.noncentred == ("weak",)


def test_a_step_beside_a_funnel():
    with pm.Model() as model:
        truth = add_hierarchy("weak", 8, 1.0) + np.log(stats.norm.pdf(0.3, [0, 1]).mean())
        pm.Normal("y", pm.Normal("at") > 0, observed=0.3)
    estimate = marginal_likelihood(model, random_seed=1)
    assert_right(estimate, truth)
    assert estimate.diagnostics.noncentred == ("weak",)


@pytest.mark.parametrize(
    ("groups", "noise", "is_sound"), [(60, 0.4, False), (60, 0.15, True), (3, 0.01, True)]
)
def test_modes_beside_a_hierarchy_that_stays_centred(monkeypatch, groups, noise, is_sound):
    monkeypatch.setattr(Strategy, "_noncentred", lambda self, fit: None)
    with pm.Model() as model:
        truth = add_hierarchy("effects", groups, noise) + stats.norm.logpdf(6, 0, np.sqrt(10))
        pm.Normal("y", pm.Normal("b", 12 * pm.Bernoulli("z", 0.4)), 3, observed=6)
        pm.Normal("unused", shape=60 - groups + 1)  # Too many parameters to temper.
    estimate = marginal_likelihood(model, random_seed=4)
    if is_sound:
        assert_right(estimate, truth)
    else:
        assert "neck of a funnel" in estimate.diagnostics.unresolved


def test_a_weak_hierarchy_that_sums_to_zero():
    """The truth is a quadrature over the scale, given which the contrasts and the mean are independent normals."""
    y, grid = np.random.default_rng(2).normal(0, 0.5, 60), np.linspace(0, 4, 4001)
    with pm.Model() as model:
        pm.Normal("y", pm.ZeroSumNormal("effects", pm.HalfNormal("scale"), shape=60), 0.4, observed=y)
    contrasts = stats.norm.pdf(linalg.helmert(60) @ y[:, None], 0, np.hypot(grid, 0.4)).prod(axis=0)
    truth = np.log(integrate.trapezoid(stats.halfnorm.pdf(grid) * contrasts, grid))
    estimate = marginal_likelihood(model, random_seed=2)
    assert_right(estimate, truth + stats.norm.logpdf(y.sum() / np.sqrt(60), 0, 0.4))
    assert np.allclose(estimate.trace["posterior"]["effects"].values.sum(axis=-1), 0)


def test_tempering_does_not_hide_a_funnel_that_cannot_be_restated():
    """Tempering gave 0.19 less than a grid over the two means and the scale does, with an error of 0.007."""
    y = np.random.default_rng(2).normal(0, 0.5, 15) + 2.5 * (np.arange(15) % 3 == 0)
    with pm.Model() as model:
        means, scale = pm.Normal("means", 1, 2, shape=2), pm.HalfNormal("scale")
        pm.Normal("y", pm.NormalMixture("effects", [0.5, 0.5], means, scale, shape=15), 0.4, observed=y)
    assert not marginal_likelihood(model, random_seed=3).reliable


def clustered(y, weight=0.6):
    """Effects from one of two clusters, and the truth: each observation's marginal is a mixture of two normals."""
    weights = [weight, 1 - weight]
    with pm.Model() as model:
        pm.Normal("y", pm.NormalMixture("a", weights, [0, 10], 0.5, shape=len(y)), observed=y)
    return model, np.log(stats.norm.pdf(y[:, None], [0, 10], np.sqrt(1.25)) @ weights).sum()


@pytest.mark.parametrize(("size", "weight"), [(24, 0.7), (40, 0.55)])
def test_every_combination_of_the_modes_of_separate_parameters(size, weight):
    """With nearly even weights the chains start between the clusters, and the first mode found is a poor one."""
    model, truth = clustered(np.r_[np.random.default_rng(1).uniform(-1, 1, size - 2), 4.9, 5], weight)
    estimate = marginal_likelihood(model, random_seed=1)
    assert estimate.reliable
    assert estimate.log_marginal == pytest.approx(truth, abs=1e-3)


def test_many_slight_modes_are_not_left_out_of_a_reliable_estimate():
    model, truth = clustered(np.linspace(4.4, 4.45, 18))
    estimate = marginal_likelihood(model, random_seed=1)
    assert not estimate.reliable or abs(estimate.log_marginal - truth) < 3 * estimate.error


def test_a_mode_too_shallow_to_hold_a_chain_is_in_the_error():
    """It has 0.9% of the mass. The truth is a quadrature over the location, times the closed form for the rest."""
    y, grid = np.array([-9, -8.7, -1, 6, 6.2, 14]), np.linspace(-25, 25, 50_001)
    rest = np.random.default_rng(1).normal(size=60)
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("location", 0, 8), 0.2, observed=y)
        pm.Normal("rest", pm.Normal("means", shape=60), observed=rest)
    joint = stats.norm.pdf(grid, 0, 8) * stats.cauchy.pdf(y[:, None], grid, 0.2).prod(axis=0)
    truth = np.log(integrate.trapezoid(joint, grid)) + stats.norm.logpdf(rest, 0, np.sqrt(2)).sum()
    # A chain that crosses between the deeper modes makes the estimate unreliable, which some seeds do.
    estimates = (marginal_likelihood(model, random_seed=seed) for seed in range(5))
    estimate = next(each for each in estimates if each.reliable)
    assert abs(estimate.log_marginal - truth) < 3 * estimate.error < 0.1


def test_tempering_joins_the_modes_of_separate_conflicts():
    """The parameters are independent, so the truth is a product of quadratures."""
    y, grid = np.array([15, -14]), np.linspace(-25, 25, 50_001)
    with pm.Model() as model:
        pm.StudentT("y", 4, mu=pm.StudentT("a", 4, sigma=0.3, shape=2), sigma=0.35, observed=y)
        pm.Normal("rest", shape=14)
    joint = stats.t.pdf(grid, 4, 0, 0.3) * stats.t.pdf(y[:, None], 4, grid, 0.35)
    estimate = marginal_likelihood(model, random_seed=1)
    assert estimate.reliable
    assert (
        abs(estimate.log_marginal - np.log(integrate.trapezoid(joint, grid)).sum())
        < 3 * estimate.error
        < 0.05
    )
