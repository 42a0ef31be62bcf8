"""Data for the averaging tests, and a brute-force average that shares no code with the package."""

import itertools

import formulaic
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

LOG_G = np.linspace(-30, 70, 1001)


def log_g_prior(name, value, n):
    """Nodes g and their log prior masses, from the densities in Liang and others (2008)."""
    if name == "GPrior":
        return np.array([value]), np.zeros(1)
    g = np.exp(LOG_G)
    density = {
        "ZellnerSiow": lambda: stats.invgamma.logpdf(g, 0.5, scale=n * value**2 / 2),
        "HyperG": lambda: np.log((value - 2) / 2) - value / 2 * np.log1p(g),
        "HyperGN": lambda: np.log((value - 2) / 2 / n) - value / 2 * np.log1p(g / n),
    }[name]()
    return g, density + LOG_G + np.log(LOG_G[1] - LOG_G[0])


class BruteForce:
    """One ordinary least squares fit and one dense sum over g for each allowed model."""

    def __init__(self, formula, data, g_prior=("ZellnerSiow", 2**0.5 / 4), bernoulli=None, always=()):
        y, design = formulaic.model_matrix(formula, data, context={})
        self.spec, y = design.model_spec, y.to_numpy(float)[:, 0]
        slices = {str(term): part for term, part in self.spec.term_slices.items() if term.degree}
        self.terms, self.names, self.n = list(slices), list(design.columns), len(y)
        self._means = design.mean()
        self.centre, self.y_mean = self._products(design).mean(0), y.mean()
        x, y, n = self._products(design) - self.centre, y - y.mean(), self.n
        g, log_mass = log_g_prior(*g_prior, n)
        self.shrinkage, optional = g / (1 + g), len(self.terms) - len(always)
        self.models, self.fits, rows = [], [], []
        for flags in itertools.product([False, True], repeat=len(self.terms)):
            model = tuple(itertools.compress(self.terms, flags))
            columns = [i for term in model for i in range(slices[term].start, slices[term].stop)]
            if not self._allowed(model, always) or len(columns) > n - 2:
                continue
            inverse = np.zeros((len(self.names), n))
            inverse[columns] = np.linalg.pinv(x[:, columns])
            rest = np.sum((y - x @ inverse @ y) ** 2) / (y @ y)
            terms = log_mass + (n - 1 - len(columns)) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * rest)
            size = len(model) - len(always)
            log_prior = special.betaln(1 + size, 1 + optional - size)
            if bernoulli:
                log_prior = size * special.logit(bernoulli)
            squares = (y @ y) * (rest + (1 - rest) / (1 + g)) / (n - 1)
            self.models.append(model)
            self.fits.append((inverse @ y, inverse, special.softmax(terms), squares))
            rows.append((special.logsumexp(terms) if model else 0.0, log_prior))
        log_bf, log_prior = np.array(rows).T
        self.log_bf, self.prior = log_bf - log_bf[0], special.softmax(log_prior)
        self.log_posterior = special.log_softmax(log_bf + log_prior)

    def _products(self, design):
        """Each column of an interaction is the product of its main effects' centred columns."""
        centred = design - self._means
        return np.column_stack([centred[name.split(":")].prod(axis=1) for name in self.names])

    def _allowed(self, model, always):
        needed = [t for t in self.terms for m in model if set(t.split(":")) < set(m.split(":"))]
        return set(model) >= {*always, *needed}

    def inclusion(self, term):
        """The prior and posterior probability, and the log Bayes factor."""
        has = np.array([term in model for model in self.models])
        log_in, log_out = (special.logsumexp(self.log_posterior[side]) for side in (has, ~has))
        prior = self.prior[has].sum()
        return prior, np.exp(log_in), log_in - log_out - special.logit(prior)

    def linear(self, row, extra=0.0, origin=0.0):
        """The mean, SD and CDF of origin + row · β + noise of variance extra × σ²."""
        parts = []
        for (beta, inverse, nodes, squares), log_weight in zip(self.fits, self.log_posterior, strict=True):
            scales = np.sqrt(squares * (self.shrinkage * np.sum((row @ inverse) ** 2) + extra))
            parts.append([np.exp(log_weight) * nodes, origin + self.shrinkage * (row @ beta), scales])
        parts = np.concatenate(parts, axis=1)
        weights, locs, scales = parts[:, parts[0] > 1e-14]
        mean, df = weights @ locs, self.n - 1
        sd = np.sqrt(weights @ ((locs - mean) ** 2 + scales**2 * df / (df - 2)))
        return mean, sd, lambda at: weights @ special.stdtr(df, (at - locs + 1e-200) / (scales + 1e-250))

    def coefficient(self, name):
        if name == "Intercept":
            return self.linear(np.zeros(len(self.names)), 1 / self.n, self.y_mean)
        return self.linear(np.eye(len(self.names))[self.names.index(name)])

    def prediction(self, new_row, observation):
        row = self._products(self.spec.get_model_matrix(new_row))[0] - self.centre
        return self.linear(row, 1 / self.n + observation, self.y_mean)


@pytest.fixture(scope="session")
def brute_force():
    return BruteForce


@pytest.fixture(scope="session")
def simulate():
    def simulate(n, p, seed, correlation=0.5, effect=0.3, active=4):
        """Predictors x0, x1, ... whose neighbours are correlated, and a response that a few of them move."""
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(n, p))
        for j in range(1, p):
            x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
        y = effect * x[:, np.linspace(0, p - 1, active).astype(int)].sum(1) + rng.normal(size=n)
        return pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=y)

    return simulate


@pytest.fixture(scope="session")
def with_factors():
    def with_factors(n, seed):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(n, 4)) @ rng.normal(size=(4, 4)) + 2, columns=list("abcd"))
        data["f"] = rng.permutation(np.resize(["low", "mid", "top"], n))
        data["h"] = rng.permutation(np.resize(["no", "yes"], n))
        return data.assign(y=0.4 * data.a + (data.f == "top") + 0.1 * data.a * data.b + rng.normal(size=n))

    return with_factors
