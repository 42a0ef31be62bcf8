"""Targets that the estimator was not tuned on. A target that prompts a change moves to bridge_tuning.py."""

import numpy as np
from benchmarks.targets.bridge_tuning import (
    LOG_2PI,
    Target,
    by_rejection,
    components,
    normal,
    on_grid,
    positive,
)
from scipy import special, stats


def heavy_tail():
    """A beta prime density with no mean, and a pole at zero."""
    return Target(
        "heavy_tail",
        1,
        lambda x: -0.4 * np.log(x[:, 0]) - 1.4 * np.log1p(x[:, 0]),
        lambda n, rng: rng.gamma(0.6, size=(n, 1)) / rng.gamma(0.8, size=(n, 1)),
        special.betaln(0.6, 0.8),
        lower=0,
    )


def simplex():
    """Twenty free elements of a Dirichlet vector, each given the bounds 0 and 1."""
    counts = np.r_[np.arange(20) % 7 + 1.0, 12]

    def log_density(x):
        return np.log(x) @ (counts[:-1] - 1) + special.xlogy(11, np.maximum(1 - x.sum(axis=1), 0))

    truth = special.gammaln(counts).sum() - special.gammaln(counts.sum())
    return Target(
        "simplex",
        20,
        log_density,
        lambda n, rng: rng.dirichlet(counts, n)[:, :-1],
        truth,
        {"counts": counts},
        0,
        1,
    )


def crossed_components():
    """Ten raters each score seven items once: variances for raters, items and error."""
    rng = np.random.default_rng(8)
    y = rng.normal(0, 0.5, (10, 1)) + rng.normal(0, 1.0, 7) + rng.normal(0, 0.8, (10, 7))
    groups = np.repeat(np.arange(10), 7), np.tile(np.arange(7), 10)
    return components("crossed_components", y.ravel(), groups, [(-2.8, 2.8), (-5, 5), (0.35, 1.7)])


def logistic_regression():
    """An intercept and a slope with N(0, 3) priors, on eight nearly separated outcomes."""
    x, sign = np.linspace(-2, 2, 8), np.array([-1, -1, -1, 1, -1, 1, 1, 1])

    def log_density(p):
        return special.log_expit(sign * (p[:, :1] + p[:, 1:] * x)).sum(axis=1) + normal(p, 0, 3).sum(axis=1)

    truth, sample = by_rejection(log_density, [(-14, 14), (-5, 20)])
    return Target("logistic_regression", 2, log_density, sample, truth, {"x": x, "sign": sign})


def conjugate_regression():
    """Fifty-nine coefficients with N(0, σ²) priors, 80 observations, and an inverse gamma(2, 2) prior on σ²."""
    rng = np.random.default_rng(5)
    x = rng.normal(size=(80, 59)) + 0.5 * rng.normal(size=(80, 1))
    y = x @ rng.normal(size=59) + rng.normal(size=80)
    covariance = np.linalg.inv(x.T @ x + np.eye(59))
    mean = covariance @ x.T @ y
    rate = 2 + (y @ y - mean @ x.T @ y) / 2

    def log_density(p):
        squares = ((y - p[:, 1:] @ x.T) ** 2).sum(axis=1) + (p[:, 1:] ** 2).sum(axis=1)
        return -72.5 * np.log(p[:, 0]) - (2 + squares / 2) / p[:, 0]

    def sample(n, rng):
        variance = rate / rng.gamma(42, size=(n, 1))
        return np.hstack(
            [variance, mean + np.sqrt(variance) * rng.multivariate_normal(0 * mean, covariance, n)]
        )

    truth = (59 * LOG_2PI + np.linalg.slogdet(covariance)[1]) / 2 + special.gammaln(42) - 42 * np.log(rate)
    return Target("conjugate_regression", 60, log_density, sample, truth, {"x": x, "y": y}, positive(60, 0))


def dense_logistic():
    """Two hundred logistic variables, mixed by a dense matrix."""
    mixing = np.eye(200) + np.random.default_rng(6).normal(0, 0.03, (200, 200))

    def log_density(x):
        size = np.abs(x @ mixing)
        return -(size + 2 * np.log1p(np.exp(-size))).sum(axis=1)

    def sample(n, rng):
        return np.linalg.solve(mixing.T, rng.logistic(size=(200, n))).T

    return Target(
        "dense_logistic", 200, log_density, sample, -np.linalg.slogdet(mixing)[1], {"mixing": mixing}
    )


def poisson_rates():
    """499 Poisson counts with gamma(3, b) rates, and an exponential prior on b."""
    y = stats.nbinom.rvs(3, 0.4, size=499, random_state=7)

    def log_density(x):
        b, rates = x[:, 0], x[:, 1:]
        return 3 * 499 * np.log(b) - b + np.log(rates) @ (y + 2.0) - (1 + b) * rates.sum(axis=1)

    def marginal(b):
        return 3 * 499 * np.log(b) - b + special.gammaln(y + 3).sum() - (y + 3).sum() * np.log1p(b)

    truth, draw_b = on_grid(marginal, 0.3, 1.3)

    def sample(n, rng):
        b = draw_b(n, rng)[:, None]
        return np.hstack([b, rng.gamma(y + 3, 1 / (1 + b))])

    return Target("poisson_rates", 500, log_density, sample, truth, {"y": y}, lower=0)


def three_observations():
    """The mean and variance of 1, 2 and 6, with μ ~ N(0, σ²) and σ² ~ inverse gamma(1, 1)."""
    y, centre = np.array([1.0, 2.0, 6.0]), 9 / 4
    rate = 1 + (y @ y - 4 * centre**2) / 2

    def log_density(p):
        squares = ((y - p[:, :1]) ** 2).sum(axis=1) + p[:, 0] ** 2
        return -4 * np.log(p[:, 1]) - (1 + squares / 2) / p[:, 1]

    def sample(n, rng):
        variance = rate / rng.gamma(2.5, size=n)
        return np.column_stack([rng.normal(centre, np.sqrt(variance / 4)), variance])

    truth = (LOG_2PI - np.log(4)) / 2 + special.gammaln(2.5) - 2.5 * np.log(rate)
    return Target("three_observations", 2, log_density, sample, truth, {"y": y}, positive(2, 1))


def success_rates():
    """Twelve counts out of 15 with beta(a, a) chances, and a gamma(2, 1/2) prior on a."""
    k = np.array([2, 9, 7, 12, 5, 8, 14, 6, 3, 10, 7, 11])

    def log_prior(a):
        return np.log(a) - a / 2 - 12 * special.betaln(a, a)

    def log_density(x):
        a, rates = x[:, :1], x[:, 1:]
        return log_prior(a[:, 0]) + ((a + k - 1) * np.log(rates) + (a + 14 - k) * np.log1p(-rates)).sum(
            axis=1
        )

    def marginal(a):
        return log_prior(a) + special.betaln(a[:, None] + k, a[:, None] + 15 - k).sum(axis=1)

    truth, draw_a = on_grid(marginal, 0.01, 60)

    def sample(n, rng):
        a = draw_a(n, rng)[:, None]
        return np.hstack([a, rng.beta(a + k, a + 15 - k)])

    return Target("success_rates", 13, log_density, sample, truth, {"k": k}, 0, np.r_[np.inf, np.ones(12)])


def multivariate_t():
    """Thirty correlated values that share four degrees of freedom."""
    mixing = np.eye(30) + np.random.default_rng(11).normal(0, 0.1, (30, 30))

    def sample(n, rng):
        return np.linalg.solve(mixing.T, rng.normal(size=(30, n)) / np.sqrt(rng.chisquare(4, n) / 4)).T

    truth = 15 * np.log(4 * np.pi) - special.gammaln(17) - np.linalg.slogdet(mixing)[1]
    return Target(
        "multivariate_t",
        30,
        lambda x: -17 * np.log1p(((x @ mixing) ** 2).sum(axis=1) / 4),
        sample,
        truth,
        {"mixing": mixing},
    )


def skew_normal():
    """Azzalini's skew normal in a hundred dimensions, skewed along no one axis."""
    slant = np.random.default_rng(12).normal(0, 0.4, 100)

    def sample(n, rng):
        x = rng.normal(size=(n, 100))
        return x * np.where(rng.normal(size=n) < x @ slant, 1, -1)[:, None]

    def log_density(x):
        return normal(x).sum(axis=1) + special.log_ndtr(x @ slant)

    return Target("skew_normal", 100, log_density, sample, -np.log(2), {"slant": slant})


HELD_OUT = [
    heavy_tail,
    logistic_regression,
    three_observations,
    success_rates,
    simplex,
    crossed_components,
    multivariate_t,
    conjugate_regression,
    skew_normal,
    dense_logistic,
    poisson_rates,
]
