"""Models as people write them, each with its effect's likelihood found without sampling.

A case gives the model, the effect, the log likelihood with the rest integrated out, and the effect's own prior.
"""

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats
from scipy.special import log_expit, logsumexp

RNG = np.random.default_rng(14)
X, Z, NOISE = RNG.normal(size=(3, 48))
GROUP = np.arange(48) % 8
SAME = GROUP[:, None] == GROUP
Y = 1 + 0.5 * X - 0.3 * Z + RNG.normal(0, 0.8, 8)[GROUP] + NOISE
FRAME = pd.DataFrame({"x": X, "z": Z, "y": Y, "g": pd.Categorical(GROUP), "won": (Y > 1).astype(int)})


def rule(prior, low, high, count=80, log=True):
    """The trapezoid rule's nodes and log weights under a prior, by default evenly spaced in the log."""
    points, step = np.linspace(low, high, count, retstep=True)
    values = np.exp(points) if log else points
    return values, prior.logpdf(values) + np.log(step) + points * log


def normal(y, covariances, log_weights, x=None):
    """The log likelihood of the slope on x, for normal data whose covariance has a prior."""
    solved = np.linalg.solve(covariances, pair := np.column_stack([y, 0 * y if x is None else x]))
    (yy, xy), (_, xx) = np.moveaxis(pair.T @ solved, (-2, -1), (0, 1))
    constant = log_weights - np.linalg.slogdet(2 * np.pi * covariances)[1] / 2
    return lambda slope: logsumexp(constant - (yy - 2 * slope * xy + slope**2 * xx) / 2)


def diagonal(sd):
    return np.multiply.outer(sd**2, np.eye(48))


def regression():
    with pm.Model(coords={"term": ["one", "age", "dose"]}) as model:
        beta = pm.Normal("beta", 0, [5, 1, 2], dims="term")
        design = pm.Data("design", np.c_[np.ones(48), X, Z])
        pm.Normal("y", design @ beta, pm.HalfNormal("sigma", 2), observed=Y)
    sigma, weights = rule(stats.halfnorm(0, 2), -1.5, 3)
    return model, "beta[age]", normal(Y, diagonal(sigma) + 25 + 4 * np.outer(Z, Z), weights, X), stats.norm()


def correlated_prior():
    with pm.Model() as model:
        beta = pm.MvNormal("beta", [0, 0], [[1, 0.6], [0.6, 1]])
        pm.Normal("y", 1 + np.c_[X, Z] @ beta, pm.Exponential("sigma", 1), observed=Y)
    sigma, weights = rule(stats.expon(), -1.5, 3)
    exact = normal(Y - 1, diagonal(sigma) + 0.64 * np.outer(Z, Z), weights, X + 0.6 * Z)
    return model, "beta[0]", exact, stats.norm()


def eight_schools():
    y, errors = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18.0]])
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, errors, observed=y)
    return model, "tau", lambda tau: normal(y, np.diag(errors**2 + tau**2) + 25, 0)(0), stats.halfcauchy(0, 5)


def hierarchy():
    with pm.Model() as model:
        units = pm.HalfNormal("tau") * pm.Normal("offset", shape=8)
        mean = pm.Normal("mu", 0, 3) + pm.Cauchy("slope", 0, 0.5) * X + units[GROUP]
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=Y)
    (sigma, first), (tau, second) = rule(stats.halfnorm(0, 2), -1, 2, 30), rule(stats.halfnorm(), -12, 2, 70)
    covariances = diagonal(sigma)[:, None] + np.multiply.outer(tau**2, SAME) + 9
    return model, "slope", normal(Y, covariances, first[:, None] + second, X), stats.cauchy(0, 0.5)


def decay():
    time = np.linspace(0, 5, 48)
    y = 3 * np.exp(-0.6 * time) + 0.3 * NOISE
    with pm.Model() as model:
        mean = pm.Normal("start", 2, 2) * pm.math.exp(-pm.Gamma("rate", 2, 2) * time)
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)
    sigma, weights = rule(stats.halfnorm(), -2.5, 1.5, 50)

    def exact(rate):
        shape = np.exp(-rate * time)
        return normal(y - 2 * shape, diagonal(sigma) + 4 * np.outer(shape, shape), weights)(0)

    return model, "rate", exact, stats.gamma(2, scale=0.5)


def survival():
    treated = GROUP % 2
    time = np.minimum((-np.log(stats.norm.cdf(NOISE)) * np.exp(0.7 * treated)) ** (1 / 1.4), 1.5)
    with pm.Model() as model:
        shape = pm.LogNormal("shape", 0, 0.5)
        hazard = pm.Normal("base", 0, 2) + pm.Normal("log_hr", 0, 1) * treated
        pm.Censored("time", pm.Weibull.dist(shape, pm.math.exp(-hazard / shape)), upper=1.5, observed=time)
    (k, first), (base, second) = rule(stats.lognorm(0.5), -2, 2), rule(stats.norm(0, 2), -6, 5, 120, False)

    def exact(ratio):
        log_hazard = base[:, None, None] + ratio * treated + k[:, None] * np.log(time)
        terms = (time < 1.5) * (log_hazard + np.log(k[:, None] / time)) - np.exp(log_hazard)
        return logsumexp(terms.sum(-1) + first + second[:, None])

    return model, "log_hr", exact, stats.norm()


def dependent_nuisance():
    with pm.Model() as model:
        shift = pm.Normal("shift", 0, 1)
        pm.StudentT("y", nu=4, mu=shift, sigma=pm.LogNormal("sigma", shift, 0.3), observed=Y)

    def exact(shift):
        sigma, weights = rule(stats.lognorm(0.3, scale=np.exp(shift)), -3, 4, 150)
        return logsumexp(stats.t.logpdf(Y, 4, shift, sigma[:, None]).sum(1) + weights)

    return model, "shift", exact, stats.norm()


def counts():
    k = stats.poisson.ppf(stats.norm.cdf(NOISE), np.exp(1 + 0.3 * X + 0.2 * Z))
    with pm.Model() as model:
        mean = pm.math.exp(pm.Normal("base", 0, 2) + pm.Laplace("slope", 0, 0.5) * X)
        pm.NegativeBinomial("k", mu=mean, alpha=pm.Gamma("alpha", 2, 0.1), observed=k)
    (alpha, first), (base, second) = (
        rule(stats.gamma(2, scale=10), -2, 6, 30),
        rule(stats.norm(0, 2), -0.5, 2.5, 50, False),
    )

    def exact(slope):
        share = alpha[:, None] / (alpha[:, None] + np.exp(base[:, None, None] + slope * X))
        return logsumexp(stats.nbinom.logpmf(k, alpha[:, None], share).sum(-1) + first + second[:, None])

    return model, "slope", exact, stats.laplace(0, 0.5)


def bambi_model(formula, **options):
    import bambi as bmb

    model = bmb.Model(formula, FRAME, **options)
    terms = model.parameters[model.family.likelihood.parent].terms
    priors = {name: terms[name].prior.args for name in terms}
    return (
        model,
        priors,
        {
            name: stats.norm(float(each["mu"]), float(each["sigma"]))
            for name, each in priors.items()
            if "|" not in name
        },
    )


def bambi_sigma(low, high, count):
    sigma, weights = rule(stats.t(4, 0, Y.std()), low, high, count)
    return sigma, weights + np.log(2)


def bambi_linear():
    model, _, priors = bambi_model("y ~ x + z")
    (sigma, weights), z = bambi_sigma(-1.5, 3, 80), Z - Z.mean()
    covariances = diagonal(sigma) + priors["Intercept"].var() + priors["z"].var() * np.outer(z, z)
    return model, "x", normal(Y - priors["Intercept"].mean(), covariances, weights, X - X.mean()), priors["x"]


def bambi_logistic():
    model, _, priors = bambi_model("won ~ x", family="bernoulli")
    (base, weights), sign = rule(priors["Intercept"], -6, 6, 120, False), 2 * FRAME.won.to_numpy() - 1

    def exact(slope):
        return logsumexp(log_expit(sign * (base[:, None] + slope * (X - X.mean()))).sum(1) + weights)

    return model, "x", exact, priors["x"]


def bambi_variance():
    model, arguments, priors = bambi_model("y ~ x + (1 | g)")
    (sigma, weights), x = bambi_sigma(-1, 1.5, 40), X - X.mean()
    fixed = diagonal(sigma) + priors["Intercept"].var() + priors["x"].var() * np.outer(x, x)
    prior = stats.halfnorm(0, float(arguments["1|g"]["sigma"].args["sigma"]))
    return (
        model,
        "1|g_sigma",
        lambda tau: normal(Y - priors["Intercept"].mean(), fixed + tau**2 * SAME, weights)(0),
        prior,
    )


def bambi_mixed():
    model, arguments, priors = bambi_model("y ~ x + (1 | g)")
    spread = stats.halfnorm(0, float(arguments["1|g"]["sigma"].args["sigma"]))
    (sigma, first), (tau, second) = bambi_sigma(-1, 1.5, 40), rule(spread, -12, 3, 100)
    covariances = diagonal(sigma)[:, None] + np.multiply.outer(tau**2, SAME) + priors["Intercept"].var()
    exact = normal(Y - priors["Intercept"].mean(), covariances, first[:, None] + second, X - X.mean())
    return model, "x", exact, priors["x"]


# These are too large for a grid, and serve only to be timed.
def logistic():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(5000, 100)) + rng.normal(0, 0.5, (5000, 1))
    y = rng.logistic(size=5000) < x @ np.r_[0.3, rng.normal(0, 0.1, 99)]
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", 0, 1, shape=100), observed=y)
    return model, "beta[0]"


def multilevel():
    rng = np.random.default_rng(1)
    x, group = rng.normal(size=5000), np.arange(5000) % 96
    y = 0.1 * x + rng.normal(0, 0.3, 96)[group] + rng.normal(size=5000)
    with pm.Model() as model:
        units = pm.Normal("units", pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), shape=96)
        pm.Normal("y", units[group] + pm.Normal("slope", 0, 1) * x, pm.HalfNormal("sigma", 2), observed=y)
    return model, "slope"


def normal_means(observations, parameters):
    y = np.random.default_rng(0).normal(size=(observations // parameters, parameters))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", shape=parameters), observed=y)
    return model


CASES = [
    *(regression, correlated_prior, eight_schools, hierarchy, decay, survival, dependent_nuisance, counts),
    *(bambi_linear, bambi_logistic, bambi_variance, bambi_mixed),
]


def posterior(exact, prior):
    """The log marginal likelihood under the effect's own prior, and the posterior's mean and SD."""
    is_positive = prior.support()[0] == 0
    values, weights = rule(prior, -14, 6, 500) if is_positive else rule(prior, -3, 4, 351, False)
    weights = weights + [exact(value) for value in values]
    shares = np.exp(weights - logsumexp(weights))
    mean = shares @ values
    return logsumexp(weights), mean, np.sqrt(shares @ (values - mean) ** 2)
