"""Two groups of unequal variance as a PyMC model."""

from __future__ import annotations

import math
from copy import copy
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jeffreys.data.samples import Moments
from jeffreys.modelling.variables import flat, notes, observe_mean, observe_variance, standardise, stretch
from jeffreys.studies.ttest.model import log_sigma_given
from jeffreys.studies.welch.kernel import Kernel


def precision_log_odds(kernel: Kernel) -> Any:
    """Add the first group's share of the precision."""
    share = pm.Beta("precision_share", np.float64(kernel.prior.a), np.float64(kernel.prior.b))
    z, (centre, width) = share.type(), kernel.peak()
    log_odds, log_jacobian = stretch(z, np.float64(centre - kernel.origin), np.float64(width))
    log_slope = -pt.softplus(log_odds) - pt.softplus(-log_odds)
    notes().coordinates[share] = z, pt.sigmoid(log_odds), log_jacobian + log_slope
    return pt.log(share) - pt.log1p(-share)


def means_and_sds(
    kernel: Kernel, groups: tuple[Moments, ...], effect: Any, log_odds: Any, log_excess: Any = None
) -> tuple[list[Any], list[Any]]:
    """Add the other nuisance parameters. `log_excess` is the log of how far the SDs exceed the groups' spreads."""
    kernel = copy(kernel)
    # PyTensor would take a plain float in single precision if it could.
    vars(kernel).update({name: np.float64(getattr(kernel, name)) for name in kernel.batched})
    sizes, (first, second) = np.array([kernel.n1, kernel.n2]), np.array([each.mean for each in groups])
    precisions = 2 * pt.sigmoid(log_odds), 2 * pt.sigmoid(-log_odds)
    t, n_effective, _ = kernel.given(log_odds + kernel.origin, pt)
    squares = precisions[0] * kernel.squares1 + precisions[1] * kernel.squares2
    log_sd = np.log(kernel.unit) + pt.log(squares / kernel.df) / 2
    excess = 1.0 if log_excess is None else pt.exp(log_excess)
    centre, spread = log_sigma_given(effect * excess, t, kernel.df, n_effective, log_sd)
    log_sigma = flat("log_sigma", "log scale", math.log(kernel.unit / kernel.df**0.5))
    sigma = pt.exp(standardise(log_sigma, centre if log_excess is None else centre + log_excess, spread))
    sds = [pm.Deterministic(f"sigma{j}", sigma / pt.sqrt(each)) for j, each in enumerate(precisions, 1)]
    pooled = pt.sqrt((sizes[0] * sds[0] ** 2 + sizes[1] * sds[1] ** 2) / sizes.sum())
    half = pm.Deterministic("difference", effect * pooled) / 2
    weights = [n * (excess / sd) ** 2 for n, sd in zip(sizes, sds, strict=True)]
    best = (weights[0] * (first - half) + weights[1] * (second + half)) / sum(weights)
    mean = standardise(
        flat("mean", "location", (first + second) / 2), best, sum(weights) ** -0.5, is_normal=True
    )
    return [mean + half, mean - half], sds


def observe(kernel: Kernel, groups: tuple[Moments, ...], effect: Any) -> None:
    means, sds = means_and_sds(kernel, groups, effect, precision_log_odds(kernel))
    for name, (n, mean, spread), centre, sd in zip(("first", "second"), groups, means, sds, strict=True):
        observe_mean(f"{name}_mean", mean, n, centre, sd)
        observe_variance(f"{name}_variance", spread**2 / (n - 1), n - 1, sd)
