"""Targets written after the estimator was frozen. Do not tune it on these: write new ones.

The estimator was changed once more, for `nested_components`, which therefore counts as a tuning target.
Only `logistic_regression` and `crossed_components` were written after that change.
The reported error, though not the estimate, has since gained a term for regions that the draws miss.
"""

import numpy as np
from bridge_targets import LOG_2PI, Target, by_rejection, components, normal, on_grid, positive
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


def curved_chain():
    """Each value is normal around a curve in the one before."""

    def log_density(x):
        return normal(x[:, 0]) + normal(x[:, 1:], np.sqrt(1 + 2 * x[:, :-1] ** 2) - 1.5, 0.5).sum(axis=1)

    def sample(n, rng):
        x = rng.normal(size=(n, 5))
        for i in range(1, 5):
            x[:, i] = np.sqrt(1 + 2 * x[:, i - 1] ** 2) - 1.5 + 0.5 * x[:, i]
        return x

    return Target("curved_chain", 5, log_density, sample, 0.0)


def funnel():
    """Neal's (2003) funnel."""

    def sample(n, rng):
        v = rng.normal(0, 3, (n, 1))
        return np.hstack([np.exp(v / 2) * rng.normal(size=(n, 9)), v])

    def log_density(x):
        return normal(x[:, 9], 0, 3) + normal(x[:, :9], 0, np.exp(x[:, 9:] / 2)).sum(axis=1)

    return Target("funnel", 10, log_density, sample, 0.0)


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


HELD_OUT = [
    heavy_tail,
    logistic_regression,
    curved_chain,
    funnel,
    simplex,
    crossed_components,
    conjugate_regression,
    dense_logistic,
    poisson_rates,
]
