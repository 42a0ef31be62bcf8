"""The average over a balanced ANOVA's models, and its posteriors, from the nodes of their shared sums."""

from __future__ import annotations

from typing import Any

import numpy as np

from jeffreys.arrays import Array, Rows, log_sum_along
from jeffreys.averaging.fits import Fitter, listed_outcome
from jeffreys.averaging.outcome import Outcome, Posteriors
from jeffreys.averaging.space import Included
from jeffreys.numerics.distributions import Component
from jeffreys.numerics.student_mixture import StudentMixture
from jeffreys.studies.anova.balanced import BalancedAnova, FixedTerm, Stratum
from jeffreys.studies.anova.fit import ReducedModel

_NORMAL = 1e9  # Degrees of freedom.
_LIGHTEST = 1e-9


class BalancedAverage(Posteriors):
    """`whole` is the model with every term. `mean` and `norm` take its response back to the data's units."""

    def __init__(
        self, fitter: Fitter, anova: BalancedAnova, whole: ReducedModel, mean: float, norm: float
    ) -> None:
        space, self.study, self._anova = fitter.space, fitter.study, anova
        self._to_effects, self._mean, self._norm = whole.to_effects, mean, norm
        self._space, self._models = space, space.listed()
        self._has_g = space.over_terms(self._models)[:, [space.terms.index(name) for name in whole.names]]
        self._sigma2, log_shares = anova.integrate(self._has_g)
        self._log_ratios = log_sum_along(log_shares)
        #: The posterior of (model, σ²), up to a constant.
        self._log_weights = log_shares + space.log_prior[self._models.sum(1), None]
        self._mixtures: dict[int, Array] = {}

    def outcome(self) -> Outcome:
        errors = np.full(len(self._models), self._anova.error)
        return listed_outcome(self._space, self._models, self._log_ratios, errors, self, errors > 0)

    def conditional(self, position: int) -> list[tuple[float, Component]]:
        row = self._to_effects[position]
        if not position:
            weights, _, error = self._errors(self._anova.strata[self._anova.of_intercept], slice(None))
            weights, _, _, variance = _merged(weights, np.zeros_like(error), error / self._anova.n)
            locs, variances = np.full(len(weights), self._mean), variance
        else:
            ((stratum, term),) = (
                (stratum, term)
                for stratum in self._anova.strata
                for term in stratum.terms
                if row[term.columns].any()
            )
            weights, shrinkage, spread, variance = self._mixture(stratum, term)
            estimate = row[term.columns] @ term.estimates
            locs, variances = self._norm * shrinkage * estimate, spread * estimate**2 + variance * (row @ row)
        return [(1.0, StudentMixture(weights, locs, self._norm * np.sqrt(variances), _NORMAL))]

    def _errors(self, stratum: Stratum, models: Any) -> tuple[Array, Array, Array]:
        """Weights, σ² and the stratum's error variance at the nodes that matter, given that one of the models holds."""
        weights = np.exp(self._log_weights[models] - self._log_weights[models].max())
        is_heavy = weights.sum(0) > _LIGHTEST
        sigma2, (patterns, choice) = self._sigma2[is_heavy], stratum.patterns(self._has_g[models])
        by_pattern = np.column_stack([np.bincount(choice, each) for each in weights.T[is_heavy]])
        joint = np.concatenate(
            [
                (by_pattern[:, rows, None] * _shares(log_joint)).sum(0)
                for rows, log_joint in stratum.log_joint(patterns, sigma2)
            ]
        )
        kept = np.nonzero(joint > _LIGHTEST * joint.max())
        return joint[kept], sigma2[kept[0]], stratum.error(sigma2)[kept]

    def _mixture(self, stratum: Stratum, term: FixedTerm) -> Array:
        if term.owner not in self._mixtures:
            weights, sigma2, error = self._errors(stratum, self._has_g[:, term.owner])
            weights = weights[:, None] * _shares(term.log_joint(sigma2, error))
            shrinkage = _shrinkage(sigma2[:, None] * term.added.values, error[:, None])
            self._mixtures[term.owner] = _merged(weights, shrinkage, shrinkage * error[:, None] / term.length)
        return self._mixtures[term.owner]

    def draws(self, size: int, rng: np.random.Generator) -> tuple[Included, dict[str, Array]]:
        picks = _pick(self._log_weights.reshape(1, -1), np.zeros(size, dtype=np.intp), rng)
        models, nodes = np.divmod(picks, len(self._sigma2))
        used, nodes = np.unique(nodes, return_inverse=True)
        sigma2, has_g = self._sigma2[used], self._has_g[models]
        coefficients = np.zeros((size, self._to_effects.shape[1]))
        for place, stratum in enumerate(self._anova.strata):
            patterns, choice = stratum.patterns(has_g)
            table = np.concatenate([each for _, each in stratum.log_joint(patterns, sigma2)], axis=1)
            own = _pick(table.reshape(-1, table.shape[2]), choice * len(used) + nodes, rng)
            pairs, pair = np.unique(nodes * table.shape[2] + own, return_inverse=True)
            paired_sigma2, error = sigma2[pairs // table.shape[2]], stratum.error(sigma2).ravel()[pairs]
            if place == self._anova.of_intercept:
                coefficients[:, 0] = rng.normal(0, np.sqrt(error[pair] / self._anova.n))
            for term in stratum.terms:
                added = term.added.values[_pick(term.log_joint(paired_sigma2, error), pair, rng)]
                shrinkage = (_shrinkage(sigma2[nodes] * added, error[pair]) * has_g[:, term.owner])[:, None]
                spread = np.sqrt(shrinkage * error[pair, None] / term.length)
                coefficients[:, term.columns] = rng.normal(shrinkage * term.estimates, spread)
        effects = self._norm * coefficients @ self._to_effects.T
        return self._models[models], {
            "intercept": self._mean + effects[:, 0],
            "coefficients": effects[:, 1:],
            "sigma": self._norm * np.sqrt(sigma2[nodes]),
        }


def _shrinkage(added: Array, error: Array) -> Array:
    return added / (added + error)


def _shares(log_weights: Array) -> Array:
    return np.asarray(np.exp(log_weights - log_sum_along(log_weights)[..., None]))


def _pick(log_weights: Array, rows: Rows, rng: np.random.Generator) -> Rows:
    """For each of `rows`, a column drawn by that row's weights."""
    count = log_weights.shape[1]
    found = np.searchsorted(np.cumsum(_shares(log_weights)), rows + rng.random(len(rows)))
    return np.asarray(np.clip(found - rows * count, 0, count - 1))


def _merged(weights: Array, shrinkage: Array, variance: Array) -> Array:
    """Nodes that are alike as one: the weight, the mean and variance of the shrinkage, and the mean variance."""
    kept = weights > _LIGHTEST * weights.max()
    weights, shrinkage, variance = weights[kept], shrinkage[kept], variance[kept]
    keys = np.rint(5 * np.log(variance / variance.min())) * 13 + np.rint(12 * shrinkage)
    cell = np.unique(keys, return_inverse=True)[1]
    total = np.bincount(cell, weights)
    mean = np.bincount(cell, weights * shrinkage) / total
    spreads = (
        np.bincount(cell, weights * each) / total for each in ((shrinkage - mean[cell]) ** 2, variance)
    )
    return np.array([total, mean, *spreads])
