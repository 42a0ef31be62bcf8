"""Every model of a balanced ANOVA at once, from its sums of squares.

Balance makes the terms' subspaces orthogonal. Given σ, the error strata are then independent, and given a
stratum's variance too, so are its fixed terms. Any model's integral is thus three nested sums, over σ, the
stratum's g and the term's g, and the models share the inner two.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Rows, log_sum_along
from jeffreys.progress import track
from jeffreys.studies.anova.fit import ReducedModel, log_g_prior

_ROUNDING = 1e-10
_LEAST_RESIDUAL = 1e-7
_NEGLIGIBLE = 25.0  # On the log scale.
_RULE_ERROR = 2e-5  # Of the trapezoid rules, whose steps are set by the degrees of freedom.
_CELLS = 2**18


class Variance(NamedTuple):
    """Nodes for the variance that one term adds, in units of σ², and their log weights under its prior."""

    values: Array
    log_weights: Array


class FixedTerm(NamedTuple):
    #: Its place among the model's g's, and its columns among the model's coefficients.
    owner: int
    columns: Rows
    #: The squared length of each column, and the coefficients by least squares.
    length: float
    estimates: Array
    added: Variance

    def log_likelihood(self, variance: Array) -> Array:
        return _log_normal(len(self.columns), self.length * float(self.estimates @ self.estimates), variance)

    def log_joint(self, sigma2: Array, error: Array) -> Array:
        """Over a last axis of the term's own nodes, given σ² and the error variance of its stratum."""
        variance = error[..., None] + sigma2[..., None] * self.added.values
        return self.log_likelihood(variance) + self.added.log_weights


class Stratum(NamedTuple):
    """The directions that share an error variance. `df` and `squares` are what its fixed terms leave."""

    df: float
    squares: float
    added: Variance
    terms: list[FixedTerm]

    def error(self, sigma2: Array) -> Array:
        return np.outer(sigma2, 1 + self.added.values)

    def patterns(self, models: NDArray[np.bool_]) -> tuple[Array, Rows]:
        """The distinct choices of this stratum's terms among models (model, g), and each model's choice."""
        own = models[:, [term.owner for term in self.terms]]
        keys = np.packbits(np.column_stack([own, np.ones(len(own), dtype=bool)]), axis=1)
        keys = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}")[:, 0]
        _, first, choice = np.unique(keys, return_index=True, return_inverse=True)
        return own[first].astype(float), choice

    def log_joint(self, patterns: Array, sigma2: Array) -> Iterator[tuple[slice, Array]]:
        """In batches of σ²: the integrand as (pattern, σ², the stratum's node)."""
        inner = max([len(patterns), *(len(term.added.values) for term in self.terms)])
        batch = max(_CELLS // (inner * len(self.added.values)), 1)
        for start in range(0, len(sigma2), batch):
            rows = slice(start, start + batch)
            error = self.error(sigma2[rows])
            without = _log_normal(self.df, self.squares, error) + self.added.log_weights
            sides = np.empty((2, len(self.terms), *error.shape))
            for place, term in enumerate(self.terms):
                sides[0, place] = log_sum_along(term.log_joint(sigma2[rows, None], error))
                sides[1, place] = term.log_likelihood(error)
            # Adding each side, and not their difference, keeps a huge sum of squares from cancelling.
            yield rows, without + np.tensordot(np.stack([patterns, 1 - patterns], axis=1), sides, 2)


def _log_normal(df: float, squares: float, variance: Array) -> Array:
    return np.asarray(-df / 2 * np.log(variance) - squares / 2 / variance)


def _variance(model: ReducedModel, owner: int, loading: float, df: float, most: float) -> Variance:
    """The trapezoid rule in log g, stretched in the tails. `most` is the greatest variance that the data ask for."""
    scale, is_half_cauchy = model.scales[owner], model.half_cauchy[owner]
    centre, step = 2 * math.log(scale), min(0.5, math.sqrt(2 / (df + 1)))
    low = min(centre, -math.log(loading * df)) - 3 if is_half_cauchy else centre - math.log(df + 30) - 2
    high = max(centre, math.log(most / loading)) + 3
    nodes = np.arange(low - 3.6 * is_half_cauchy, high + 3.3, step)
    below, above = np.exp(low - nodes) * is_half_cauchy, np.exp(nodes - high)
    log_g = nodes - below + above
    log_weights = log_g_prior(log_g, scale, is_half_cauchy) + np.log(step * (1 + below + above))
    return Variance(loading * np.exp(log_g), log_weights)


class BalancedAnova:
    """The strata of a design: the subjects' terms' in turn, and last the residual's."""

    def __init__(self, n: int, strata: list[Stratum], of_intercept: int) -> None:
        self.n, self.strata, self.of_intercept = n, strata, of_intercept

    @classmethod
    def of(cls, model: ReducedModel, fixed: int) -> BalancedAnova | None:
        """From the model with every term, whose last `fixed` g's are fixed terms'. None unless it is balanced."""
        within, within_count, strata, nonorthogonal = model.scatter
        random, owners = len(model.scales) - fixed, np.append(-1, model.owners)
        if len(nonorthogonal.roots) or strata.terms.tolist() != list(range(random)):
            return None
        scatters = np.concatenate([strata.scatters, within[None]])
        lengths = np.diagonal(scatters, axis1=1, axis2=2)[:, :-1]
        homes, length = lengths.argmax(0), lengths.max(0)
        first = np.unique(owners, return_index=True)[1][np.unique(owners, return_inverse=True)[1]]
        # Each column must lie in one stratum, alike with the rest of its term, and be orthogonal to all others.
        expected = (homes[first] == np.arange(random + 1)[:, None, None]) * np.diag(length[first])
        if np.abs(scatters[:, :-1, :-1] - expected).max() > _ROUNDING * model.n or length.min() < 1e-3:
            return None
        if np.abs(model.to_effects[0, 1:]).max() > _ROUNDING:
            return None
        projections = scatters[homes, -1, np.arange(len(homes))]
        counts = np.append(strata.counts, within_count)
        dfs = counts - np.bincount(homes, minlength=random + 1)
        squares = scatters[:, -1, -1] - np.bincount(homes, projections**2 / length, random + 1)
        if dfs.min() < 1 or squares.min() < _LEAST_RESIDUAL:
            return None
        found = []
        for place in range(random + 1):
            # In units of σ², which is at least about the residual's sum of squares over n.
            most = scatters[place, -1, -1] * model.n / squares[-1]
            terms = []
            for owner in np.unique(owners[1:][homes[1:] == place]):
                (columns,) = np.nonzero(owners == owner)
                size, df = length[columns[0]], len(columns)
                added = _variance(model, owner, size, df, most / min(df, dfs[place]))
                terms.append(FixedTerm(owner, columns, size, projections[columns] / size, added))
            added = Variance(np.zeros(1), np.zeros(1))
            if place < random:
                added = _variance(model, place, strata.loadings[place], counts[place], most / dfs[place])
            found.append(Stratum(dfs[place], squares[place], added, terms))
        return cls(model.n, found, int(homes[0]))

    @property
    def error(self) -> float:
        """Of any model's log Bayes factor."""
        return _RULE_ERROR + 1e-15 * self.n / self.strata[-1].squares

    def integrate(self, models: NDArray[np.bool_]) -> tuple[Array, Array]:
        """Nodes for σ², and the log of each one's share (model, node) of the Bayes factor against the intercept.

        The step in log σ² is halved only beside nodes that matter to some model.
        """
        choices = [stratum.patterns(models) for stratum in self.strata]

        def log_integrand(log_sigma2: Array) -> Array:
            half = (self.n - 1) / 2
            total = np.full((len(models), len(log_sigma2)), -half * math.log(2) - math.lgamma(half))
            pairs = zip(self.strata, choices, strict=True)
            for stratum, (patterns, choice) in track(pairs, "Weighing models", len(choices)):
                for rows, log_joint in stratum.log_joint(patterns, np.exp(log_sigma2)):
                    total[:, rows] += log_sum_along(log_joint)[choice]
            return total

        # Every model's peak lies between those of the residual's and the total sum of squares, and is no sharper.
        df = self.n - 1
        margin, finest = 2 * math.sqrt(_NEGLIGIBLE / df), min(0.5, 1.15 * math.sqrt(2 / df))
        low = math.log(self.strata[-1].squares / df) - margin
        high = margin + 2 * _NEGLIGIBLE / df - math.log(df)
        step = finest * 2 ** int(math.log2(0.5 / finest))
        nodes = np.arange(low, high + step, step)
        values = log_integrand(nodes)
        while step > finest:
            is_kept = (values > values.max(1, keepdims=True) - _NEGLIGIBLE - df * step**2 / 16).any(0)
            places = np.rint((nodes[is_kept] - low) / step)
            new = low + step * np.union1d(places - 0.5, places + 0.5)
            nodes = np.append(nodes[is_kept], new)
            values = np.hstack([values[:, is_kept], log_integrand(new)])
            step /= 2
        return np.exp(nodes), values + math.log(step)
