"""The robust t test as a PyMC model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jeffreys.data.samples import Moments
from jeffreys.modelling.variables import notes, stands_for
from jeffreys.studies.robust.location_scale import summarise
from jeffreys.studies.welch.kernel import Kernel
from jeffreys.studies.welch.model import means_and_sds, precision_log_odds
from jeffreys.studies.welch.study import Welch

# A t distribution with so many degrees of freedom is as near the normal as PyMC's can come.
_NORMAL_DF = 1e7


def indicator(name: str) -> Any:
    """It has no coordinate for the sampler, so it is marked to be kept as it stands."""
    variable = pm.Bernoulli(name, 0.5)
    notes().custom.add(variable.name)
    return variable


def observe(welch: Welch, effect: Any, is_unequal: bool | None, is_heavy: bool | None) -> None:
    """An assumption that is None has an indicator."""
    groups = welch._moments()
    if is_heavy:  # These only guide the sampler, which the outliers would mislead.
        fits = map(summarise, welch.samples)
        groups = tuple(Moments(each.n, each.centre, each.scale * (1.3 * each.n) ** 0.5) for each in fits)
    kernel = Kernel(groups[0], groups[1], welch.precision_share)
    log_odds = pt.as_tensor(np.float64(0)) if is_unequal is False else precision_log_odds(kernel)
    if is_unequal is None:
        log_odds *= indicator("unequal_variances")
    df: Any = None
    log_excess: Any = None
    if is_heavy is not False:
        excess = pm.Exponential("nu_less_2", 1.0)
        if is_heavy is None:
            excess = pt.switch(indicator("heavy_tails"), excess, np.float64(_NORMAL_DF))
        df, log_excess = pm.Deterministic("nu", 2 + excess), pt.log1p(2 / excess) / 2
    means, sds = means_and_sds(kernel, groups, effect, log_odds, log_excess)
    for name, sample, mean, sd in zip(("first", "second"), welch.samples, means, sds, strict=True):
        if df is None:
            pm.Normal(name, mean, sd, observed=sample)
        else:
            pm.StudentT(name, nu=df, mu=mean, sigma=sd * pt.exp(-log_excess), observed=sample)
    stands_for(np.concatenate(welch.samples))
