"""Models with several modes, discrete variables or a funnel, whose marginal likelihood is known.

The search for modes was tuned on these.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import integrate, special, stats


@dataclass(frozen=True)
class Target:
    """`build` adds the model's terms in PyMC. `log_likelihood` takes points of the unit cube, in rows."""

    size: int
    truth: float
    build: Callable | None = None
    log_likelihood: Callable | None = None

    def model(self):
        with pm.Model() as model:
            self.build()
        return model


def midpoints(start, stop, count):
    return start + (stop - start) * (np.arange(count) + 0.5) / count


def log_mean(values, axis=None):
    return special.logsumexp(values, axis) - np.log(np.size(values) if axis is None else values.shape[axis])


def normal(x, sd=1.0):
    return -((x / sd) ** 2) / 2 - np.log(sd) - np.log(2 * np.pi) / 2


def linear_evidence(designs, y, prior_sd, noise):
    """Of y = design @ b + noise, with independent normal b, for designs shaped (design, observation, column)."""
    precision = designs.mT @ designs / noise**2 + np.eye(designs.shape[2]) / prior_sd**2
    pull = designs.mT @ y[:, None] / noise**2
    fit = (pull * np.linalg.solve(precision, pull)).sum(axis=(1, 2))
    return normal(y, noise).sum() + (fit - np.linalg.slogdet(precision * prior_sd**2)[1]) / 2


def aliased_period():
    """A weak period in nightly observations. The amplitudes are integrated by formula, and the rest on a grid."""
    rng = np.random.default_rng(3)
    t = np.sort(rng.choice(120, 40, replace=False) + rng.normal(0, 0.04, 40))
    y = 1.1 * np.sin(2.31 * t + 1) + rng.normal(size=40)
    angles, log_noises = midpoints(0.1, 12, 12_000)[:, None] * t, midpoints(-0.8, 1, 36)
    designs = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    by_noise = [log_mean(linear_evidence(designs, y, 2, np.exp(each))) for each in log_noises]

    def build():
        angle, (a, b) = pm.Uniform("frequency", 0.1, 12) * t, pm.Normal("amplitudes", 0, 2, shape=2)
        pm.Normal("y", a * pt.cos(angle) + b * pt.sin(angle), pm.LogNormal("noise", 0, 0.5), observed=y)

    def log_likelihood(u):
        angle, z = (0.1 + 11.9 * u[:, :1]) * t, special.ndtri(u[:, 1:])
        signal = 2 * z[:, :1] * np.cos(angle) + 2 * z[:, 1:2] * np.sin(angle)
        return normal(y - signal, np.exp(z[:, 2:] / 2)).sum(axis=1)

    return Target(4, log_mean(by_noise + normal(log_noises, 0.5)) + np.log(1.8), build, log_likelihood)


def spectral_line():
    """A narrow line on a flat background. Some of the mass lies thinly over the line's whole prior."""
    x = np.arange(400.0)
    y = 1 + 3.2 * np.exp(-((x - 284) ** 2) / 4.5) + np.random.default_rng(5).normal(size=400)
    lines = np.exp(-((x - midpoints(0, 400, 4000)[:, None]) ** 2) / 4.5)

    def build():
        line = pt.exp(-((x - pm.Uniform("at", 0, 400)) ** 2) / 4.5)
        pm.Normal("y", pm.Normal("level", 0, 3) + pm.Normal("height", 0, 3) * line, observed=y)

    def log_likelihood(u):
        z = 3 * special.ndtri(u[:, 1:])
        return normal(y - z[:, :1] - z[:, 1:] * np.exp(-((x - 400 * u[:, :1]) ** 2) / 4.5)).sum(axis=1)

    truth = log_mean(linear_evidence(np.stack([lines, lines**0], axis=2), y, 3, 1))
    return Target(3, truth, build, log_likelihood)


def mixture_evidence(y, parts, prior_sd, noise):
    """Of a normal mixture with uniform weights and known noise, summed over every allocation."""
    allocations = np.array(list(product(range(parts), repeat=len(y))), np.int8)
    total = special.gammaln(parts) - special.gammaln(parts + len(y)) + normal(y, noise).sum()
    for part in range(parts):
        count, pull = (allocations == part).sum(axis=1), (allocations == part) @ y / noise**2
        precision = count / noise**2 + prior_sd**-2.0
        total = (
            total + special.gammaln(1 + count) + (pull**2 / precision - np.log(precision * prior_sd**2)) / 2
        )
    return special.logsumexp(total)


def unordered_mixture():
    y = np.repeat([-9.0, 0, 9], 4) + np.random.default_rng(2).normal(0, 0.5, 12)

    def build():
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(3)), pm.Normal("mu", 0, 10, shape=3), 0.5, observed=y)

    def log_likelihood(u):
        first = 1 - np.sqrt(u[:, 3])
        weights = np.column_stack([first, (1 - first) * u[:, 4], (1 - first) * (1 - u[:, 4])])
        terms = np.log(weights)[:, None] + normal(y[:, None] - 10 * special.ndtri(u[:, None, :3]), 0.5)
        return np.logaddexp.reduce(terms, axis=2).sum(axis=1)

    return Target(5, mixture_evidence(y, 3, 10, 0.5), build, log_likelihood)


def one_rate(counts):
    """Of Poisson counts whose rate has a standard exponential prior."""
    total = counts.sum() + 1
    return special.gammaln(total) - total * np.log(len(counts) + 1) - special.gammaln(counts + 1).sum()


def change_point():
    y = np.random.default_rng(0).poisson(np.repeat([3, 1], [15, 25]))

    def build():
        before = np.arange(40) < pm.DiscreteUniform("at", 1, 39)
        pm.Poisson("y", pt.switch(before, pm.Exponential("early", 1), pm.Exponential("late", 1)), observed=y)

    return Target(2, log_mean([one_rate(y[:at]) + one_rate(y[at:]) for at in range(1, 40)]), build)


def centred_schools():
    """Rubin's (1981) eight schools."""
    y, errors = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])

    def build():
        effects = pm.Normal("effects", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", effects, errors, observed=y)

    def density(tau):
        likelihood = stats.multivariate_normal.pdf(y, cov=25 + np.diag(errors**2 + tau**2))
        return likelihood * stats.halfcauchy.pdf(tau, scale=5)

    return Target(10, np.log(integrate.quad(density, 0, np.inf, epsabs=0)[0]), build)


def unequal_modes():
    """One observation of 30 parameters, which is shifted either up or down."""
    weights, shifts = np.array([0.3, 0.7]), np.array([2.0, -2.05])

    def build():
        x = pm.Normal("x", 0, 3, shape=30)
        parts = [pm.MvNormal.dist(x + shift, 0.04 * np.eye(30)) for shift in shifts]
        pm.Mixture("y", weights, parts, observed=np.zeros(30))

    return Target(30, special.logsumexp(30 * normal(shifts, np.hypot(3, 0.2)), b=weights), build)


def egg_box():
    """Of Feroz, Hobson and Bridges (2009): 18 peaks, of which 10 lie on an edge."""

    def log_likelihood(u):
        return (2 + np.cos(5 * np.pi * u[..., 0]) * np.cos(5 * np.pi * u[..., 1])) ** 5

    grid = midpoints(0, 1, 1500)
    return Target(
        2, log_mean(log_likelihood(np.stack(np.meshgrid(grid, grid), axis=2))), None, log_likelihood
    )


def shells(size=5):
    """Two thin spherical shells, from the same paper."""

    def log_likelihood(u):
        x = 12 * u - 6
        rest = (x[:, 1:] ** 2).sum(axis=1)
        return np.logaddexp(*(normal(np.sqrt((x[:, 0] - at) ** 2 + rest) - 2, 0.1) for at in (-3.5, 3.5)))

    area = 2 * np.pi ** (size / 2) / special.gamma(size / 2) * stats.norm(2, 0.1).moment(size - 1)
    return Target(size, np.log(2 * area) - size * np.log(12), None, log_likelihood)


TUNING = [
    aliased_period,
    spectral_line,
    unordered_mixture,
    change_point,
    centred_schools,
    unequal_modes,
    egg_box,
    shells,
]
