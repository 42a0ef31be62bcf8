"""The targets that the estimator was tuned on: densities with known integrals and exact samplers.

Each has a twin in timing/bridge.R, and timing/bridge.py checks that the two agree.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import integrate, ndimage, signal, special

LOG_2PI = np.log(2 * np.pi)


@dataclass(frozen=True)
class Target:
    """`sample(n, rng)` gives independent draws. `data` is what the twin in R needs."""

    name: str
    size: int
    log_density: Callable
    sample: Callable
    truth: float
    data: dict = field(default_factory=dict)
    lower: float | np.ndarray = -np.inf
    upper: float | np.ndarray = np.inf

    def chains(self, rng, chains=4, draws=1000):
        """Stationary Markov chains that stay put a quarter of the time, so 60% of the draws are effective."""
        fresh = self.sample(chains * draws, rng).reshape(chains, draws, self.size)
        latest = np.maximum.accumulate(np.arange(draws) * (rng.random((chains, draws)) > 0.25), axis=1)
        return np.take_along_axis(fresh, latest[..., None], axis=1)


def normal(x, mean=0.0, sd=1.0):
    return -0.5 * (((x - mean) / sd) ** 2 + LOG_2PI) - np.log(sd)


def positive(size, *indices):
    lower = np.full(size, -np.inf)
    lower[list(indices)] = 0
    return lower


def on_grid(log_density, start, stop):
    """The log integral of a density of one variable, and a sampler for it, from a fine grid."""
    grid = np.linspace(start, stop, 40001)
    values = log_density(grid)
    cdf = integrate.cumulative_simpson(np.exp(values - values.max()), x=grid, initial=0)
    return np.log(cdf[-1]) + values.max(), lambda n, rng: np.interp(rng.random(n) * cdf[-1], cdf, grid)


def binomial():
    """2 successes in 12 trials under a uniform prior: a beta function."""
    return Target(
        "binomial",
        1,
        lambda x: 2 * np.log(x[:, 0]) + 10 * np.log1p(-x[:, 0]),
        lambda n, rng: rng.beta(3, 11, (n, 1)),
        special.betaln(3, 11),
        lower=0,
        upper=1,
    )


def t_test():
    """Two groups of 15 with a Cauchy prior on δ. μ is integrated exactly, then σ and δ numerically."""
    n, gap, squares = 30, 0.7, 26.0

    def reduced(sigma, delta):
        misfit = squares / sigma**2 + n / 4 * (gap / sigma - delta) ** 2
        return -(n + 1) * np.log(sigma) - misfit / 2 - np.log1p(2 * delta**2)

    def log_density(x):
        return reduced(x[:, 1], x[:, 2]) - n * (x[:, 0] / x[:, 1]) ** 2 / 2

    def without_mu(x):
        return reduced(np.exp(x[:, 0]), x[:, 1]) + 2 * x[:, 0] + (LOG_2PI - np.log(n)) / 2

    truth, hyper = by_rejection(without_mu, [(-1, 1.5), (-2.5, 4)])

    def sample(count, rng):
        log_sigma, delta = hyper(count, rng).T
        sigma = np.exp(log_sigma)
        return np.column_stack([sigma * rng.normal(size=count) / np.sqrt(n), sigma, delta])

    return Target("t_test", 3, log_density, sample, truth, lower=positive(3, 1))


def by_rejection(log_density, box, nodes=301):
    """The log integral of a smooth density that vanishes outside a box, and an exact sampler for it."""
    axes = [np.linspace(*ends, nodes) for ends in box]
    cell = np.array([axis[1] - axis[0] for axis in axes])
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(box))
    values = log_density(grid)
    shape = (nodes,) * len(box)
    ceiling = ndimage.maximum_filter(values.reshape(shape), size=3).ravel() + 0.1
    cdf = np.cumsum(np.exp(ceiling - ceiling.max()))

    def sample(count, rng):
        kept = np.empty((0, len(box)))
        while len(kept) < count:
            cells = np.searchsorted(cdf, rng.random(2 * count) * cdf[-1])
            points = grid[cells] + cell * rng.uniform(-0.5, 0.5, (len(cells), len(box)))
            kept = np.vstack(
                [kept, points[rng.random(len(cells)) < np.exp(log_density(points) - ceiling[cells])]]
            )
        return kept[:count]

    return special.logsumexp(values) + np.log(cell).sum(), sample


def hierarchy(name, y, se, scale):
    """Non-centred normal means: μ ~ N(0, 5), τ ~ half-Cauchy(scale). Everything but τ integrates exactly."""

    def tau_prior(tau):
        return np.log(2 / (np.pi * scale)) - np.log1p((tau / scale) ** 2)

    def log_density(x):
        mu, tau, z = x[:, :1], x[:, 1:2], x[:, 2:]
        return (normal(y, mu + tau * z, se) + normal(z)).sum(axis=1) + (normal(mu, 0, 5) + tau_prior(tau))[
            :, 0
        ]

    def given(tau):
        variance = se**2 + tau[:, None] ** 2
        precision = (1 / variance).sum(axis=1) + 1 / 25
        return variance, (y / variance).sum(axis=1) / precision, precision**-0.5

    def marginal(log_tau):
        variance, mean, sd = given(np.exp(log_tau))
        at_mean = (
            normal(y, mean[:, None], np.sqrt(variance)).sum(axis=1) + normal(mean, 0, 5) - normal(0, 0, sd)
        )
        return at_mean + tau_prior(np.exp(log_tau)) + log_tau

    truth, log_taus = on_grid(marginal, -22, 8)

    def sample(count, rng):
        tau = np.exp(log_taus(count, rng))
        variance, mean, sd = given(tau)
        mu = rng.normal(mean, sd)
        z = rng.normal(tau[:, None] * (y - mu[:, None]) / variance, se / np.sqrt(variance))
        return np.column_stack([mu, tau, z])

    size = len(y) + 2
    return Target(
        name, size, log_density, sample, truth, {"y": y, "se": se, "scale": scale}, positive(size, 1)
    )


def eight_schools():
    """The data of Rubin (1981)."""
    y, se = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    return hierarchy("eight_schools", y, se, 5.0)


def many_groups():
    rng = np.random.default_rng(1)
    se = rng.uniform(0.5, 1.5, 98)
    return hierarchy("many_groups", rng.normal(1, np.hypot(0.8, se)), se, 1.0)


def zellner_siow():
    """Twelve correlated predictors, an intercept, σ and g. All but g integrate exactly (Liang et al. 2008)."""
    rng = np.random.default_rng(2)
    n, k = 47, 12
    x = rng.normal(size=(n, k)) + rng.normal(size=(n, 1))
    x -= x.mean(axis=0)
    y = x @ rng.normal(0, 0.3, k) + rng.normal(size=n)
    y -= y.mean()
    gram, xy, yy = x.T @ x, x.T @ y, y @ y
    fit = np.linalg.solve(gram, xy)

    def g_prior(g):
        return -1.5 * np.log(g) - n / (2 * g)

    def log_density(p):
        alpha, sigma, g, beta = p[:, 0], p[:, 1], p[:, 2], p[:, 3:]
        squares = yy + n * alpha**2 - 2 * beta @ xy + (1 + 1 / g) * ((beta @ gram) * beta).sum(axis=1)
        return -(n + k + 1) * np.log(sigma) - k / 2 * np.log(g) - squares / (2 * sigma**2) + g_prior(g)

    def residual(g):
        return yy - g / (1 + g) * (fit @ xy)

    def marginal(log_g):
        g = np.exp(log_g)
        constant = ((k + 1) * LOG_2PI - np.log(4 * n) - np.linalg.slogdet(gram)[1]) / 2 + special.gammaln(
            (n - 1) / 2
        )
        return constant - k / 2 * np.log1p(g) - (n - 1) / 2 * np.log(residual(g) / 2) + g_prior(g) + log_g

    truth, log_gs = on_grid(marginal, -3, 12)

    def sample(count, rng):
        g = np.exp(log_gs(count, rng))
        sigma, shrink = np.sqrt(residual(g) / rng.chisquare(n - 1, count)), (g / (1 + g))[:, None]
        noise = rng.multivariate_normal(np.zeros(k), np.linalg.inv(gram), count)
        beta = shrink * fit + np.sqrt(shrink) * sigma[:, None] * noise
        return np.column_stack([sigma * rng.normal(size=count) / np.sqrt(n), sigma, g, beta])

    data = {"gram": gram, "xy": xy, "yy": yy}
    return Target("zellner_siow", k + 3, log_density, sample, truth, data, positive(k + 3, 1, 2))


def rotated_skew():
    """Four Gumbel and four Student t(4) variables, mixed by a rotation."""
    rotation = np.linalg.qr(np.random.default_rng(3).normal(size=(8, 8)))[0]

    def log_density(x):
        s = x @ rotation
        return -(s[:, :4] + np.exp(-s[:, :4]) + 2.5 * np.log1p(s[:, 4:] ** 2 / 4)).sum(axis=1)

    def sample(n, rng):
        return np.column_stack([rng.gumbel(size=(n, 4)), rng.standard_t(4, (n, 4))]) @ rotation.T

    return Target("rotated_skew", 8, log_density, sample, 4 * np.log(8 / 3), {"rotation": rotation})


def two_modes():
    def log_density(x):
        return np.logaddexp(
            np.log(0.3) + normal(x, -2, 0.6).sum(axis=1), np.log(0.7) + normal(x, 1.5).sum(axis=1)
        )

    def sample(n, rng):
        return np.where(rng.random((n, 1)) < 0.3, rng.normal(-2, 0.6, (n, 4)), rng.normal(1.5, 1, (n, 4)))

    return Target("two_modes", 4, log_density, sample, 0.0)


def autoregression():
    """A stationary normal chain of 500 values with correlation 0.7."""
    sd = np.sqrt(1 - 0.7**2)

    def log_density(x):
        return normal(x[:, 0]) + normal(x[:, 1:], 0.7 * x[:, :-1], sd).sum(axis=1)

    def sample(n, rng):
        shocks = rng.normal(size=(n, 500)) * np.r_[1, np.full(499, sd)]
        return signal.lfilter([1], [1, -0.7], shocks, axis=1)

    return Target("autoregression", 500, log_density, sample, 0.0)


def components(name, y, groups, box):
    """A balanced design with two non-centred random effects, a N(0, 1) mean and three half-normal scales.

    Given the scales the rest is normal, and balance splits the data into independent sums of squares.
    """
    blocks = [np.ones((len(y), 1)), *(np.eye(group.max() + 1)[group] for group in groups)]
    design, owners = np.hstack(blocks), np.repeat(range(3), [block.shape[1] for block in blocks])
    axes = np.linalg.eigh(sum(np.pi**k * block @ block.T for k, block in enumerate(blocks)))[1]
    loads = np.array([((block.T @ axes) ** 2).sum(axis=0) for block in blocks]).T.round()
    strata, members, df = np.unique(loads, axis=0, return_inverse=True, return_counts=True)
    squares = np.bincount(members, (y @ axes) ** 2)

    def multipliers(x):
        return np.column_stack([np.ones(len(x)), x[:, :2]])

    def log_density(x):
        means = (multipliers(x)[:, owners] * x[:, 3:]) @ design.T
        return (
            normal(x).sum(axis=1)
            - len(y) * np.log(x[:, 2])
            - ((y - means) ** 2).sum(axis=1) / (2 * x[:, 2] ** 2)
        )

    def marginal(scales):
        variances = multipliers(scales) ** 2 @ strata.T + scales[:, 2:] ** 2
        return normal(scales).sum(axis=1) - (df * np.log(variances) + squares / variances).sum(axis=1) / 2

    # The density is even in each scale, so the box spans both signs of those that come near zero.
    both_signs, draw_scales = by_rejection(marginal, box, 141)
    size = len(owners)

    def sample(n, rng):
        scales = np.abs(draw_scales(n, rng))
        weights = multipliers(scales)[:, owners] / scales[:, 2:]
        precision = np.eye(size) + weights[:, :, None] * (design.T @ design) * weights[:, None]
        noise = np.linalg.cholesky(precision) @ rng.normal(size=(n, size, 1))
        pull = weights * (design.T @ y) / scales[:, 2:]
        return np.hstack([scales, np.linalg.solve(precision, pull[..., None] + noise)[..., 0]])

    data = {"y": y, "design": design, "owners": owners + 1}
    return Target(
        name, size + 3, log_density, sample, both_signs - np.log(4), data, positive(size + 3, 0, 1, 2)
    )


def nested_components():
    """Four pupils in each of four classes in each of six schools."""
    rng = np.random.default_rng(4)
    y = 0.5 + rng.normal(0, 0.8, (6, 1, 1)) + rng.normal(0, 0.6, (6, 4, 1)) + rng.normal(0, 0.7, (6, 4, 4))
    groups = np.arange(96) // 16, np.arange(96) // 4
    return components("nested_components", y.ravel(), groups, [(-5, 5), (-2.2, 2.2), (0.35, 1.4)])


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


TUNING = [
    binomial,
    t_test,
    two_modes,
    curved_chain,
    rotated_skew,
    funnel,
    eight_schools,
    zellner_siow,
    nested_components,
    many_groups,
    autoregression,
]
