"""`from_draws` against densities whose integrals are known in closed form."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import signal, special, stats

from bridgestats import from_draws


def standard_normal(x):
    return stats.norm.logpdf(x).sum(axis=1)


def normal_draws(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def assert_right(estimate, truth, precision):
    assert estimate.reliable, estimate.diagnostics
    assert abs(estimate.log_marginal - truth) < 4 * estimate.error < 4 * precision


def test_every_kind_of_bound():
    rng = np.random.default_rng(0)
    draws = np.column_stack(
        [
            2 + 3 * rng.beta(0.5, 2, 4000),
            1 + rng.gamma(3, size=4000),
            -rng.gamma(2, size=4000),
            rng.normal(size=4000),
        ]
    )

    def log_density(x):
        share = (x[:, 0] - 2) / 3
        beta = -0.5 * np.log(share) + np.log1p(-share)
        return (
            beta
            + 2 * np.log(x[:, 1] - 1)
            - (x[:, 1] - 1)
            + np.log(-x[:, 2])
            + x[:, 2]
            + stats.norm.logpdf(x[:, 3])
        )

    estimate = from_draws(
        draws, log_density, lower=[2, 1, None, -np.inf], upper=[5, np.inf, 0, None], random_seed=0
    )
    assert_right(estimate, np.log(3 * 2) + special.betaln(0.5, 2), 3e-4)


def test_a_funnel():
    z = normal_draws(4, 1000, 6)
    draws = np.concatenate([2 * z[..., :1], np.exp(z[..., :1]) * z[..., 1:]], axis=2)

    def log_density(x):
        return stats.norm.logpdf(x[:, 0], 0, 2) + stats.norm.logpdf(x[:, 1:], 0, np.exp(x[:, :1] / 2)).sum(
            axis=1
        )

    assert_right(from_draws(draws, log_density, random_seed=0), 0, 1e-3)


def test_two_modes_that_the_draws_visit():
    draws = normal_draws(4000, 3) + 4 * np.sign(normal_draws(4000, 1, seed=1))
    estimate = from_draws(
        draws, lambda x: np.logaddexp(standard_normal(x - 4), standard_normal(x + 4)), random_seed=0
    )
    assert_right(estimate, np.log(2), 1e-3)


def test_tails_that_are_heavy_together():
    target = stats.multivariate_t(np.zeros(15), df=3, seed=0)
    assert_right(from_draws(target.rvs(4000), target.logpdf, random_seed=0), 0, 2e-3)


def test_dense_correlation_in_many_dimensions():
    root = np.eye(120) + normal_draws(120, 120, seed=1) / 15
    estimate = from_draws(
        normal_draws(2000, 120) @ np.linalg.inv(root), lambda x: standard_normal(x @ root), random_seed=0
    )
    assert_right(estimate, -np.linalg.slogdet(root)[1], 1e-3)


@pytest.mark.parametrize(("centre", "scale", "constant"), [(1e6, 1e-3, -1e7), (0, 1e-30, 1e4), (0, 1e30, 0)])
def test_extreme_units(centre, scale, constant):
    draws = centre + scale * normal_draws(2000, 2)
    estimate = from_draws(draws, lambda x: standard_normal((x - centre) / scale) + constant, random_seed=0)
    assert_right(estimate, constant + 2 * np.log(scale), 1e-3)


def test_errors_are_honest_for_autocorrelated_draws():
    scores = []
    for seed in range(100):
        chains = signal.lfilter([np.sqrt(1 - 0.6**2)], [1, -0.6], normal_draws(4, 520, 2, seed=seed), axis=1)[
            :, 20:
        ]
        draws = stats.gumbel_r.ppf(stats.norm.cdf(chains)) @ [[1, 1], [0, 1]]
        estimate = from_draws(
            draws,
            lambda x: stats.gumbel_r.logpdf(x @ [[1, -1], [0, 1]]).sum(axis=1),
            random_seed=seed,
            max_evaluations=4096,
        )
        scores.append(estimate.log_marginal / estimate.error)
    assert np.mean(np.abs(scores) < 1.96) >= 0.9
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.2


@pytest.mark.parametrize("seed", range(3))
def test_too_few_draws_for_the_dimension(seed):
    estimate = from_draws(normal_draws(300, 100, seed=seed), standard_normal, random_seed=seed)
    assert not estimate.reliable or abs(estimate.log_marginal) < 3 * estimate.error


@pytest.mark.parametrize(
    ("draws", "cause"),
    [
        (normal_draws(4, 500, 1) + np.array([0, 0, 0, 1.5])[:, None, None], "chains disagree"),
        (normal_draws(1, 60, 1).repeat(40, axis=1), "effective sample size"),
        (np.random.default_rng(0).choice(normal_draws(60), (4000, 1)), "effective sample size"),
        (1.2 * normal_draws(4000, 2), "do not follow the density"),
        (np.abs(normal_draws(4000, 1)), "declare every bound"),
        (normal_draws(4000, 1) ** [1, 2], "Not reliable"),
    ],
)
def test_bad_draws_are_not_reliable(draws, cause):
    estimate = from_draws(draws, standard_normal, random_seed=0)
    assert not estimate.reliable
    assert cause in str(estimate.diagnostics)
    assert "\n" not in str(estimate.diagnostics)
    assert "±" not in str(estimate)


@pytest.mark.parametrize("value", [1.0, 1.5, np.nan, np.inf])
def test_a_draw_on_a_bound_or_not_finite_is_named(value):
    draws = np.random.default_rng(0).beta(6, 10, (2, 500, 2))
    draws[1, 17, 1] = value
    with pytest.raises(ValueError, match="Draw 17 of chain 1 of parameter 1"):
        from_draws(draws, lambda x: stats.beta.logpdf(x, 6, 10).sum(axis=1), lower=0, upper=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": normal_draws(500)}, "must be shaped"),
        ({"draws": normal_draws(10, 2)}, "Too few draws"),
        ({"draws": normal_draws(50, 4000)}, "limit"),
        ({"draws": np.ones((500, 1))}, "never vary"),
        ({"draws": np.round(3 * normal_draws(500, 1))}, "whole number"),
        ({"draws": np.random.default_rng(0).dirichlet([2, 2, 2], 500)}, "linearly dependent"),
        ({"log_density": lambda x: x}, "one value for each row"),
        ({"log_density": lambda x: np.where(x[:, 0] > 2, -np.inf, 0)}, "cannot be from this posterior"),
        ({"lower": [0, 0, 0]}, "one for each"),
        ({"lower": 1, "upper": 0}, "below its upper bound"),
        ({"target_error": -1}, "target_error"),
        ({"max_evaluations": 10}, "max_evaluations"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        from_draws(**{"draws": normal_draws(500, 2), "log_density": standard_normal, **options})


def test_a_target_error_is_reached_or_reported_missed():
    target = stats.multivariate_t(np.zeros(4), df=3, seed=0)
    draws = target.rvs(2000)
    goal = from_draws(draws, target.logpdf, random_seed=0).error / 3
    assert_right(from_draws(draws, target.logpdf, random_seed=0, target_error=goal), 0, goal)
    missed = from_draws(draws, target.logpdf, random_seed=0, target_error=1e-9, max_evaluations=70_000)
    assert missed.diagnostics.evaluations <= 70_000
    assert "raise max_evaluations" in str(missed.diagnostics)


def test_seeds():
    def run(seed):
        return from_draws(normal_draws(500, 2), standard_normal, random_seed=seed, max_evaluations=1024)

    sequence, generator = np.random.SeedSequence(3), np.random.default_rng(3)
    assert run(3) == run(sequence) == run(sequence) == run(generator) != run(generator)
    assert pickle.loads(pickle.dumps(run(3))) == run(3)


def test_pymc_is_not_imported():
    script = (
        "import sys, numpy, bridgestats;"
        "bridgestats.from_draws(numpy.random.default_rng(0).normal(size=(200, 1)), lambda x: -x[:, 0] ** 2 / 2);"
        "assert not {'pymc', 'pytensor', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
