"""The PyMC model of a table of counts.

Probabilities are broken off a stick, whose breaks are independent in the posterior, and each break is
standardised. The priors, with their Jacobians, and the likelihood are in the potential.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.optimize import brentq
from scipy.special import betaln, digamma, expit, gammaln, logsumexp, polygamma

import bridgestats
from jeffreys.arrays import Array
from jeffreys.modelling.variables import stretch
from jeffreys.studies.contingency.counts import same_margins
from jeffreys.studies.contingency.odds import log_odds_ratio
from jeffreys.studies.contingency.strength import cramers_v


def build_model(
    table: Array, fixed: str | None, a: float, log_constant: float, *, associated: bool, side: int = 0
) -> pm.Model:
    """With one margin fixed, the table comes turned so that it is the rows'."""
    with pm.Model(model=None) as model:
        if fixed == "both" and not associated:
            margins = _log_orders(table.sum(0)) + _log_orders(table.sum(1))
            pm.Potential("log_joint", pm.Data("data_log_orders", _log_orders(table) - margins) * 1)
        else:
            prior: Any = (
                partial(_one_sided, side=side) if side else _associated if associated else _independent
            )
            log_cells, log_prior = prior(table, fixed, a)
            constant: Any = sum(map(_log_orders, table)) if fixed == "rows" else _log_orders(table)
            if fixed == "both":
                constant -= _log_margins(table, a)
            if fixed is None:
                lost = 0 if associated else (len(table) - 1) * (table.shape[1] - 1)
                log_prior += _poisson_total(table.sum(), table.size * a - lost, table.size * a / table.sum())
            log_likelihood = pt.sum(pm.Data("data_table", table) * log_cells)
            pm.Potential("log_joint", log_prior + log_likelihood + pm.Data("data_log_orders", constant))
            if associated:
                _report(table, fixed, log_cells)
    bridgestats.declare(model, observations=table, discrete=True, log_constant=log_constant)
    return model


def _log_orders(counts: Array) -> Any:
    return np.float64(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())


def _associated(table: Array, fixed: str | None, a: float) -> tuple[Any, Any]:
    if fixed == "rows":
        return _simplexes("cells", table, a)
    log_cells, log_prior = _simplexes("cells", table.reshape(1, -1), a)
    return log_cells.reshape(table.shape), log_prior


def _one_sided(table: Array, fixed: str | None, a: float, side: int) -> tuple[Any, Any]:
    """The prior on one side, not renormalised: each row is Beta(a, a), and their shares are Beta(2a, 2a)."""
    shapes = table + a
    points, weights = log_odds_ratio(shapes, side).nodes
    logs = np.log(np.maximum(side * points, 1e-6 * side * (weights @ points)))
    centre = weights @ logs
    log_size, log_jacobian = _standardised("log_odds_ratio", centre, np.sqrt(weights @ (logs - centre) ** 2))
    # Near the posterior's mean ratio, the second row's log odds is about where it gives the first column's total.
    usual, sizes = weights @ points, shapes.sum(1)
    mode = brentq(lambda at: float(sizes @ expit([at + usual, at]) - shapes[:, 0].sum()), -1e4, 1e4)
    precisions = sizes * expit([mode + usual, mode]) * expit([-mode - usual, -mode])
    ratio = side * pt.exp(log_size)
    shifted = mode - (ratio - usual) * precisions[0] / precisions.sum()
    second, log_stretch = stretch(pm.Flat("second_row_z"), shifted, precisions.sum() ** -0.5)
    log_odds = pt.stack([second + ratio, second])
    log_cells = -pt.softplus(pt.stack([-log_odds, log_odds], 1))
    log_prior = a * log_cells.sum() - 2 * betaln(a, a) + log_size + log_jacobian + log_stretch
    if fixed == "rows":
        return log_cells, log_prior
    log_rows, log_row_prior = _simplexes("rows", table.sum(1)[None], 2 * a)
    return log_rows[0][:, None] + log_cells, log_prior + log_row_prior


def _independent(table: Array, fixed: str | None, a: float) -> tuple[Any, Any]:
    height, width = table.shape
    log_columns, log_prior = _simplexes("columns", table.sum(0)[None], height * (a - 1) + 1)
    if fixed == "rows":
        return log_columns[0][None, :], log_prior
    log_rows, log_row_prior = _simplexes("rows", table.sum(1)[None], width * (a - 1) + 1)
    return log_rows[0][:, None] + log_columns[0][None, :], log_prior + log_row_prior


def _simplexes(name: str, counts: Array, a: float) -> tuple[Any, Any]:
    """Log probabilities for each row of `counts`, and their log Dirichlet(a) prior with its Jacobian."""
    shapes = counts + a
    own, rest = shapes[:, :-1], np.cumsum(shapes[:, ::-1], 1)[:, -2::-1]
    spread = np.sqrt(polygamma(1, own) + polygamma(1, rest))
    log_odds, log_jacobian = _standardised(name, digamma(own) - digamma(rest), spread)
    none = pt.zeros((len(counts), 1))
    left = pt.concatenate([none, -pt.cumsum(pt.softplus(log_odds), 1)], 1)
    log_shares = left - pt.concatenate([pt.softplus(-log_odds), none], 1)
    shape = pm.Data(f"prior_{name}", np.float64(a))
    log_constant = len(counts) * pt.gammaln(counts.shape[1] * shape) - counts.size * pt.gammaln(shape)
    return log_shares, log_constant + shape * log_shares.sum() + log_jacobian


def _standardised(name: str, centre: Array, spread: Array) -> tuple[Any, Any]:
    return stretch(pm.Flat(f"{name}_z", shape=centre.shape), centre, spread)


def _poisson_total(n: float, shape: float, rate: float) -> Any:
    """The log density of the expected total, under its gamma prior, and of the observed total."""
    centre, spread = digamma(n + shape) - np.log1p(rate), np.sqrt(polygamma(1, n + shape))
    log_mean, log_jacobian = _standardised("total", np.asarray(centre), np.asarray(spread))
    named = {"data_total": n, "prior_shape": shape, "prior_rate": rate}
    count, alpha, beta = (pm.Data(name, np.float64(value)) for name, value in named.items())
    mean = pm.Deterministic("expected_total", pt.exp(log_mean))
    log_prior = alpha * (pt.log(beta) + log_mean) - beta * mean - pt.gammaln(alpha)
    return log_prior + log_jacobian + count * log_mean - mean - pt.gammaln(count + 1)


def _log_margins(table: Array, a: float) -> float:
    """The prior predictive probability of both margins, which the model is conditional on."""
    n, tables = table.sum(), same_margins(table)
    each = (gammaln(tables + a) - gammaln(tables + 1) - gammaln(a)).sum(1)
    return float(logsumexp(each) + gammaln(n + 1) + gammaln(4 * a) - gammaln(n + 4 * a))


def _report(table: Array, fixed: str | None, log_cells: Any) -> None:
    cells = pt.exp(log_cells)
    if fixed == "rows":
        cells *= pm.Data("data_row_shares", table.sum(1) / table.sum())[:, None]
    pm.Deterministic("cramers_v", cramers_v(cells, table.shape))
    if table.shape == (2, 2):
        log_ratio = log_cells[0, 0] - log_cells[0, 1] - log_cells[1, 0] + log_cells[1, 1]
        pm.Deterministic("log_odds_ratio", log_ratio)
