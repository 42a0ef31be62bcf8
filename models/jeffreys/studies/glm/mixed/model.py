"""A mixed model in PyMC, with every random effect as a variable.

The sampler sees the effects standardised by their normal approximation, given the variances.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.sparse import csr_array, hstack
from scipy.special import softmax

from jeffreys.arrays import Array
from jeffreys.hypotheses.pieces import DensityPrior
from jeffreys.modelling.priors import named_prior
from jeffreys.modelling.variables import flat, notes, stands_for
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.mixed.approximation import Approximation
from jeffreys.studies.glm.mixed.rows import MixedRows, by_level
from jeffreys.studies.glm.model import observe_counts

_OFFSETS = np.linspace(-8, 6, 43)


class Shift(NamedTuple):
    """A tested effect's distance from its value in the approximation, and its column."""

    size: Any
    column: Array


def observe_mixed(
    data: Observations, fit: Approximation, names: Sequence[str], shift: Shift | None = None
) -> Any:
    """Add the model to the current one, and return its fixed coordinates but the intercept.

    `names` are those of its variances. Beside a tested effect, the fixed coordinates have flat priors.
    """
    rows, role = fit.rows, data.outcomes.link
    variances = _variances(fit, names)
    for name, variance in zip(data.design.random, variances, strict=False):
        pm.Deterministic(f"sd({name})".replace("/", "÷"), pt.sqrt(variance))
    count, subjects = len(fit.basis), len(rows.lengths)
    terms = np.concatenate(
        [np.full(count - 1, len(names) - 1), rows.other_terms, np.tile(rows.slope_terms, subjects)]
    )
    units = np.where(np.arange(len(terms)) < count - 1, fit.unit, 1)
    precisions = 1 / (pt.stack(variances)[terms] * units)
    flats = 1 if shift is None else count
    precisions, size = precisions[flats - 1 :], len(terms) + 1 - flats
    if shift is None:
        fixed = flat("intercept", role, rows.start()[0].mean())
    else:
        fixed = pm.Flat("other_coefficients", shape=(count,))
        notes().roles[fixed.name] = role
    effects = pm.Normal("effects", 0, precisions**-0.5, shape=size) if size else None
    _standardise(fit, fixed, effects, precisions, shift)

    joined = pt.concatenate([pt.atleast_1d(each) for each in (fixed, effects) if each is not None])
    predictors = rows.offset + pt.dot(np.ascontiguousarray(fit.basis.T), joined[:count])
    if shift is not None:
        predictors += shift.size * shift.column
    if len(rows.slopes):
        columns = csr_array(
            hstack([rows.others, by_level(np.arange(subjects).repeat(rows.lengths), rows.slopes.T)])
        )
        # Every row has equally many random effects.
        places, values = (each.reshape(len(rows.counts), -1).T for each in (columns.indices, columns.data))
        predictors += sum(joined[count + at] * value.copy() for at, value in zip(places, values, strict=True))
    if rows.is_dispersed:
        _observe_dispersed(rows, predictors, variances[-2])
        stands_for(data.response, discrete=True)
    else:
        observe_counts(data, predictors, type(data.outcomes)(rows.counts, rows.sizes, rows.offset))
    return joined[1:count]


def _variances(fit: Approximation, names: Sequence[str]) -> list[Any]:
    peak, variances = fit.peak, []
    axes = iter(zip(np.eye(len(peak.at)), np.diag(peak.precision) ** -0.5, strict=True))
    for name, prior in zip(names, fit.priors, strict=True):
        nodes = None
        if isinstance(prior, DensityPrior):
            axis, spread = next(axes)
            points = peak.at + np.outer(spread * _OFFSETS, axis)
            nodes = points @ axis, softmax(fit.log_density(points))
        variances.append(named_prior(name.replace("/", "÷"), prior, nodes))
    return variances


def _standardise(fit: Approximation, fixed: Any, effects: Any, precisions: Any, shift: Shift | None) -> None:
    """`fixed` has a flat prior, and the `effects` that follow it have these prior precisions."""
    (_, size, width), flats = fit.columns.shape, 1 if shift is None else len(fit.basis)
    blocks, across, precision, own_pull, pull = (each[0] for each in fit.columns.cross_products(fit.sites))
    if shift is not None:
        dragged = fit.sites._replace(pull=fit.sites.weight * shift.column)
        *_, own_drag, drag = fit.columns.cross_products(dragged)
        own_pull, pull = own_pull - shift.size * own_drag[0], pull - shift.size * drag[0]
    # The flat coordinates come last in the Cholesky factor, so that they depend on no other effect.
    order, proper = np.roll(np.arange(width), -flats), width - flats
    across, pull = across[..., order], pull[order]
    precision = precision[np.ix_(order, order)] + np.eye(width) * pt.concatenate(
        [precisions[:proper], np.zeros(flats)]
    )
    # Each subject's effects are eliminated in turn, for all the subjects at once.
    lower, whites, centres = dict[tuple[int, int], Any](), list[Any](), list[Any]()
    for row in range(size):
        for column in range(row + 1):
            rest = blocks[:, row, column].copy() - sum(
                lower[row, k] * lower[column, k] for k in range(column)
            )
            lower[row, column] = (
                rest / lower[column, column] if column < row else pt.sqrt(rest + precisions[proper + row])
            )
        white = across[:, row].T.copy() - sum(lower[row, k] * whites[k] for k in range(row))
        whites.append(white / lower[row, row])
        centres.append(
            (own_pull[:, row] - sum(lower[row, k] * centres[k] for k in range(row))) / lower[row, row]
        )
    if size:
        white = pt.concatenate(whites, 1)
        precision, pull = precision - white @ white.T, pull - white @ pt.concatenate(centres)
    root = pt.linalg.cholesky(precision)
    log_roots, centre = pt.log(pt.diagonal(root)), pt.linalg.solve_triangular(root, pull, lower=True)
    last = fixed.type()
    values = pt.linalg.solve_triangular(root[proper:, proper:].T, centre[proper:] + last, lower=False)
    notes().coordinates[fixed] = last, values if fixed.ndim else values[0], -log_roots[proper:].sum()
    if effects is None:
        return
    z = effects.type()
    shared = pt.linalg.solve_triangular(
        root.T, centre + pt.concatenate([z[:proper], pt.atleast_1d(last)]), lower=False
    )
    own, log_jacobian = dict[int, Any](), -log_roots[:proper].sum()
    for row in reversed(range(size)):
        target = z[proper + row :: size] + centres[row] - shared @ whites[row]
        own[row] = (target - sum(lower[k, row] * each for k, each in own.items())) / lower[row, row]
        log_jacobian -= pt.log(lower[row, row]).sum()
    parts = [pt.stack([own[row] for row in range(size)], 1).ravel()] if size else []
    notes().coordinates[effects] = z, pt.concatenate([shared[:proper], *parts]), log_jacobian


def _observe_dispersed(rows: MixedRows, predictors: Any, dispersion: Any) -> None:
    each = np.repeat(np.arange(len(rows.counts)), rows.repeats.astype(int))
    predictors, counts, sizes = predictors[each], rows.counts[each].astype(int), rows.sizes[each].astype(int)
    # Past this the family is the plain one to within rounding, and PyMC's log gammas lose their digits.
    precision = pt.minimum(1 / dispersion, 1e7 * (1.0 + (sizes if rows.is_binomial else counts).max()))
    if rows.is_binomial:
        alpha, beta = (precision * pt.sigmoid(sign * predictors) for sign in (1, -1))
        pm.BetaBinomial("successes", n=sizes, alpha=alpha, beta=beta, observed=counts)
    else:
        pm.NegativeBinomial("counts", mu=pt.exp(predictors), alpha=precision, observed=counts)
