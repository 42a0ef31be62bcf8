"""Targets that were written after the search for modes was frozen. Do not tune on them."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from benchmarks.targets.mode_tuning import Target, linear_evidence, log_mean, midpoints, normal
from scipy import special, stats


def period_and_phase():
    """A Rayleigh amplitude and a uniform phase are two normal amplitudes, which a formula integrates."""
    rng = np.random.default_rng(11)
    t = np.sort(rng.choice(60, 24, replace=False) + rng.normal(0, 0.02, 24))
    y = 1.8 * np.cos(1.3 * t + 3) + rng.normal(size=24)
    angles = np.exp(midpoints(-1.5, 2.2, 20_000))[:, None] * t

    def build():
        angle = pt.exp(pm.Uniform("log_frequency", -1.5, 2.2)) * t + pm.Uniform("phase", -np.pi, np.pi)
        pm.Normal("y", pm.Weibull("amplitude", 2, 2 * 2**0.5) * pt.cos(angle), observed=y)

    def log_likelihood(u):
        angle = np.exp(3.7 * u[:, :1] - 1.5) * t + np.pi * (2 * u[:, 1:2] - 1)
        return normal(y - np.sqrt(-8 * np.log1p(-u[:, 2:])) * np.cos(angle)).sum(axis=1)

    truth = log_mean(linear_evidence(np.stack([np.cos(angles), np.sin(angles)], axis=2), y, 2, 1))
    return Target(3, truth, build, log_likelihood)


def two_lines():
    """Two exchangeable lines, of which the second is faint."""
    x = np.arange(40.0)
    y = np.exp(-((x[:, None] - [11, 27]) ** 2) / 2) @ [5, 2] + np.random.default_rng(12).normal(size=40)
    lines = np.exp(-((x - midpoints(0, 39, 300)[:, None]) ** 2) / 2)
    designs = np.stack(np.broadcast_arrays(lines[:, None], lines), axis=3).reshape(-1, 40, 2)

    def build():
        shapes = pt.exp(-((x[:, None] - pm.Uniform("at", 0, 39, shape=2)) ** 2) / 2)
        pm.Normal("y", (shapes * pm.Normal("height", 0, 3, shape=2)).sum(axis=1), observed=y)

    return Target(4, log_mean(linear_evidence(designs, y, 3, 1)), build)


def lopsided_classes():
    """Two classes of counts whose priors differ a little, so that swapped labels have another mass."""
    y, shapes = np.array([0, 1, 1, 2, 0, 3, 1, 14, 11, 17, 12, 15]), np.array([2.0, 2.6])

    def build():
        member = pm.Bernoulli("member", pm.Beta("share", 2, 3), shape=12)
        pm.Poisson("y", pm.Gamma("rate", shapes, 0.3)[member], observed=y)

    second = np.array(list(product([0, 1], repeat=12)))
    counts, totals = (np.column_stack([(1 - second) @ each, second @ each]) for each in (np.ones(12), y))
    rates = special.gammaln(shapes + totals) - (shapes + totals) * np.log(0.3 + counts)
    constant = np.sum(shapes * np.log(0.3) - special.gammaln(shapes)) - special.gammaln(y + 1).sum()
    shares = special.betaln(2 + counts[:, 1], 3 + counts[:, 0]) - special.betaln(2, 3)
    return Target(3, special.logsumexp(rates.sum(axis=1) + shares) + constant, build)


def selection():
    """Spike and slab, with two predictors that are nearly the same."""
    rng = np.random.default_rng(13)
    x = rng.normal(size=(16, 4))
    x[:, 1] = x[:, 0] + 0.2 * x[:, 1]
    y = 1.5 * x[:, 0] + rng.normal(size=16)

    def build():
        slopes = pm.Bernoulli("included", 0.5, shape=4) * pm.Normal("slope", 0, 2, shape=4)
        pm.Normal("y", pt.dot(x, slopes), observed=y)

    subsets = np.array(list(product([0, 1], repeat=4)))
    return Target(4, log_mean(linear_evidence(x * subsets[:, None], y, 2, 1)), build)


def abundance():
    """Royle's (2004) N-mixture: each site has a count with no upper bound."""
    y, present = np.array([[1, 2], [0, 0], [3, 2], [1, 1], [4, 3]]), np.arange(100)
    rates, chances = midpoints(0, 30, 600), midpoints(0, 1, 400)

    def build():
        animals = pm.Poisson("animals", pm.Gamma("rate", 3, 1), shape=5)
        pm.Binomial("y", animals[:, None], pm.Beta("detection", 3, 3), observed=y)

    seen = stats.binom.pmf(y[..., None], present, chances[:, None, None, None]).prod(axis=2)
    likelihood = (seen @ stats.poisson.pmf(present[:, None], rates)).prod(axis=1)
    truth = np.log(stats.beta.pdf(chances, 3, 3) @ likelihood @ stats.gamma.pdf(rates, 3) * 30 / 600 / 400)
    return Target(2, truth, build)


def threshold():
    """A regression that jumps at an unknown point, so that its density has steps."""
    rng = np.random.default_rng(14)
    x = np.sort(rng.uniform(-2, 2, 30))
    y = 0.5 * x + 1.5 * (x > 0.6) + rng.normal(0, 0.7, 30)

    def build():
        b = pm.Normal("b", 0, 2, shape=3)
        pm.Normal("y", b[0] + b[1] * x + b[2] * (x > pm.Uniform("at", -2, 2)), 0.7, observed=y)

    edges = np.r_[-2, x, 2]
    designs = np.array([np.column_stack([x**0, x, x > edge]) for edge in edges[:-1]])
    return Target(4, special.logsumexp(linear_evidence(designs, y, 2, 0.7), b=np.diff(edges) / 4), build)


def log_gamma():
    """After Beaujean and Caldwell (2013): four modes in ten dimensions, with skewed tails."""

    def log_likelihood(u):
        x = 60 * u - 30
        skewed = np.logaddexp(*(x[:, 0] - at - np.exp(x[:, 0] - at) for at in (-10, 10)))
        plain = np.logaddexp(normal(x[:, 1] - 10), normal(x[:, 1] + 10))
        rest = x[:, 2:6] - 10 - np.exp(x[:, 2:6] - 10) + normal(x[:, 6:] - 10)
        return skewed + plain + rest.sum(axis=1)

    return Target(10, np.log(4) - 10 * np.log(60), None, log_likelihood)


def sixteen_widths():
    """Each of four parameters has a broad peak and a narrow one."""

    def log_likelihood(u):
        return np.logaddexp(normal(u - 0.3, 0.04), normal(u - 0.75, 0.01) - 1).sum(axis=1)

    return Target(4, 4 * np.log1p(np.exp(-1)), None, log_likelihood)


def centred_groups():
    """Forty groups that hardly differ, written in centred form."""
    y, scales = np.random.default_rng(15).normal(1, 1.1, 40), midpoints(0, 4, 4000)

    def build():
        pm.Normal("y", pm.Normal("groups", pm.Normal("mu", 0, 3), pm.HalfNormal("tau"), shape=40), observed=y)

    variances = 1 + scales**2
    within = -39 / 2 * np.log(2 * np.pi * variances) - 40 * y.var() / (2 * variances) - np.log(40) / 2
    terms = within + normal(y.mean(), np.sqrt(9 + variances / 40)) + stats.halfnorm.logpdf(scales)
    return Target(42, log_mean(terms) + np.log(4), build)


def three_sources():
    """One of three known offsets, which a discrete variable chooses, was added to 60 measurements."""
    rng = np.random.default_rng(16)
    offsets, y = 2 * rng.choice([-1, 1], (3, 60)), rng.normal(0, 0.3, 60)

    def build():
        offset = pt.as_tensor(offsets.astype(float))[pm.Categorical("source", [0.2, 0.3, 0.5])]
        pm.Normal("y", pm.Normal("x", 0, 2, shape=60) + offset, 0.3, observed=y)

    masses = normal(y - offsets, np.hypot(2, 0.3)).sum(axis=1)
    return Target(60, special.logsumexp(masses, b=[0.2, 0.3, 0.5]), build)


def one_factor():
    """Two loadings and 98 scores, with a free sign. The scores are integrated by formula."""
    rng = np.random.default_rng(17)
    y = rng.normal(size=(98, 1)) * [1.2, -0.8] + rng.normal(size=(98, 2))

    def build():
        pm.Normal("y", pm.Normal("scores", shape=(98, 1)) * pm.Normal("loadings", shape=2), observed=y)

    loadings = np.stack(np.meshgrid(*[midpoints(-4, 4, 400)] * 2), axis=2)
    spread = 1 + (loadings**2).sum(axis=2)
    terms = (loadings @ (y.T @ y) * loadings).sum(axis=2) / (2 * spread) - 49 * np.log(spread)
    return Target(100, log_mean(terms + normal(loadings).sum(axis=2)) + np.log(64) + normal(y).sum(), build)


HELD_OUT = [
    period_and_phase,
    two_lines,
    lopsided_classes,
    selection,
    abundance,
    threshold,
    log_gamma,
    sixteen_widths,
    centred_groups,
    three_sources,
    one_factor,
]
