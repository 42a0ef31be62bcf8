"""The models of publication bias that RoBMA averages over (Bartoš and others 2023)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from jeffreys.arrays import Array
from jeffreys.hypotheses.parameters import softplus
from jeffreys.studies.meta.data import Estimates
from jeffreys.studies.meta.scales import UNITS

# The log of the least number that a product of normalisers may come to.
_FLOOR = -600.0
_BIN, _NODES_IN_BIN = 0.55, 5
_CELLS = 2**16  # Normalisers in one block, which stays in the processor's cache.


class Bias(NamedTuple):
    """Selection on p values, a mean that grows with the standard error, or neither.

    Attributes
    ----------
    cuts
        One-sided p values at which the chance of being published falls.
    power
        That of the standard error in the mean: 1 for PET and 2 for PEESE.
    sign
        Of the estimates that are favoured.
    """

    name: str
    probability: float
    cuts: tuple[float, ...] = ()
    is_two_sided: bool = False
    power: int = 0
    sign: float = 1.0

    def slope_column(self, data: Estimates) -> Array:
        """What a standard half-Cauchy slope multiplies. PET's scale is 1, and PEESE's is 5 in units of d."""
        return self.sign * data.effects.errors**self.power * (1.0, 1.0, 5 / UNITS[data.scale])[self.power]

    def cutoffs(self, data: Estimates) -> Array:
        """The estimate (cut, study) at each cut, as if positive ones were favoured."""
        known = dict(zip((0.025, 0.05, 0.5), (*data.effects.cutoffs.T, np.zeros(len(data))), strict=True))
        return np.array([known[cut] for cut in self.cuts])


NO_BIAS = Bias("none", 1.0)
_BIASES = (
    NO_BIAS._replace(probability=1 / 2),
    Bias("two-sided .05", 1 / 24, (0.025,), is_two_sided=True),
    Bias("two-sided .05 .10", 1 / 24, (0.025, 0.05), is_two_sided=True),
    Bias("one-sided .05", 1 / 24, (0.05,)),
    Bias("one-sided .025 .05", 1 / 24, (0.025, 0.05)),
    Bias("one-sided .05 .50", 1 / 24, (0.05, 0.5)),
    Bias("one-sided .025 .05 .50", 1 / 24, (0.025, 0.05, 0.5)),
    Bias("PET", 1 / 8, power=1),
    Bias("PEESE", 1 / 8, power=2),
)


def biases(direction: str | None) -> list[Bias]:
    sign = -1.0 if direction == "negative" else 1.0
    return [each._replace(sign=sign) for each in _BIASES] if direction else [NO_BIAS]


class Selection:
    """What selection multiplies the normal likelihood by, with the prior on its weights.

    The weights 1 = ω₀ > ω₁ > … are the partial sums of a flat Dirichlet. The coordinates are the log odds of
    each weight's ratio to the one before. Few p values lie between .025 and .05, so that only the product of
    those two ratios is well known. Their coordinates are the first's share of its log, and the product.

    A study's normaliser is a smooth function of its standard error, so with `is_thinned` a few weighted errors
    stand for them all, if that saves time.
    """

    def __init__(self, bias: Bias, data: Estimates, *, is_thinned: bool) -> None:
        (values, errors, _), cutoffs = data.effects, bias.cutoffs(data)
        favoured = np.abs(values) if bias.is_two_sided else bias.sign * values
        # How many estimates fall in each interval of p, the most significant first.
        self._counts = np.bincount((favoured < cutoffs).sum(0), minlength=len(bias.cuts) + 1)
        self._bias, self._stand_for = bias, np.ones(len(errors))
        if is_thinned and 2 * len((rule := _gauss_rule(np.log(errors)))[0]) < len(errors):
            order, few, self._stand_for = np.argsort(errors), np.exp(rule[0]), rule[1]
            cutoffs = few * np.array(
                [np.interp(few, errors[order], each[order]) for each in cutoffs / errors]
            )
            errors = few
        self._cutoffs, self._variances, self.is_thinned = cutoffs, errors**2, len(errors) < len(values)

    def log_factor(self, means: Array, taus: Array, log_odds: Array) -> Array:
        """As (row, a, b), from a mean for each row, τ (row, a) and coordinates (row, b, cut)."""
        log_odds = np.ascontiguousarray(np.moveaxis(log_odds, -1, 0))
        log_ratios = -np.asarray(softplus(-log_odds))
        log_rests = log_ratios - log_odds
        log_prior = math.lgamma(len(log_odds) + 1) + log_rests.sum(0)
        if self._bias.cuts[:2] == (0.025, 0.05):
            log_prior += log_ratios[0] + np.log(-log_ratios[1])
            log_ratios[:2] = np.exp([log_ratios[0], log_rests[0]]) * log_ratios[1]
            log_rests[:2] = np.log(-np.expm1(log_ratios[:2]))
        # A normaliser is Σ (ωⱼ − ωⱼ₊₁) P(interval ≤ j), in which nothing cancels.
        log_steps, log_weight = [], np.zeros_like(log_prior)
        for log_ratio, log_rest, count in zip(log_ratios, log_rests, self._counts[1:], strict=True):
            log_steps.append(log_weight + log_rest)
            log_weight = log_weight + log_ratio
            log_prior += (count + 1) * log_weight
        normalisers = self._log_normalisers(means, taus, np.stack([*log_steps, log_weight], 1))
        return np.asarray(log_prior[:, None] - normalisers)

    def _log_normalisers(self, means: Array, taus: Array, log_steps: Array) -> Array:
        """Their sum over the studies, from steps (row, cut + 1, b)."""
        (rows, outer), studies = taus.shape, len(self._variances)
        sds = np.sqrt(self._variances[:, None] + taus[:, None] ** 2)
        means, cutoffs = self._bias.sign * means[:, None, None], self._cutoffs[:, None, :, None]
        scores = [(side * means - cutoffs) / sds for side in (1, -1)[: 1 + self._bias.is_two_sided]]
        # No normaliser is less than the last weight, so this many can share one logarithm.
        group = min(int(_FLOOR / min(log_steps[:, -1].min(), _FLOOR / 16)), studies)
        group = min(group, 1) if self.is_thinned else group
        shares = np.ones((log_steps.shape[1], rows, studies + -studies % max(group, 1), outer))
        total = np.zeros((rows, outer, log_steps.shape[-1]))
        if group:
            shares[:-1, :, :studies] = sum(map(ndtr, scores))
        else:
            middle = log_steps.mean(-1, keepdims=True)
            shares[:-1], shares[-1] = np.logaddexp.reduce([*map(log_ndtr, scores)]), 0
            shares += middle.swapaxes(0, 1)[..., None]
            top = shares.max(0)
            total += (self._stand_for @ top)[..., None]
            shares, log_steps, group = np.exp(shares - top), log_steps - middle, 1
        steps, block = np.exp(log_steps), group * max(_CELLS // (group * total.size), 1)
        for first in range(0, shares.shape[2], block):
            normalisers = (
                shares[:, :, first : first + block].reshape(len(shares), rows, -1).transpose(1, 2, 0) @ steps
            )
            products = normalisers.reshape(rows, -1, group, total[0].size)
            logs = np.log(products.prod(2) if group > 1 else products[:, :, 0])
            total += (self._stand_for[first : first + block : group] @ logs).reshape(total.shape)
        return total


def _gauss_rule(values: Array) -> tuple[Array, Array]:
    """Nodes and weights that sum a smooth function over these values: Gauss's rule for those in each short bin."""
    bins, rules = (values - values.min()) // _BIN, []
    for each in np.unique(bins):
        nodes, counts = np.unique(values[bins == each], return_counts=True)
        if len(nodes) > _NODES_IN_BIN:
            powers = np.vander((nodes - nodes.mean()) / np.ptp(nodes), _NODES_IN_BIN, increasing=True)
            basis = np.linalg.qr(np.sqrt(counts)[:, None] * powers)[0]
            nodes, vectors = np.linalg.eigh(basis.T * nodes @ basis)
            counts = counts.sum() * vectors[0] ** 2
        rules.append([nodes, counts])
    nodes, weights = np.concatenate(rules, 1)
    return nodes, weights
