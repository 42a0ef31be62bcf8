"""A meta-analysis in PyMC."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import mul
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jeffreys.arrays import Array
from jeffreys.modelling.priors import named_prior
from jeffreys.modelling.variables import standardise, stands_for
from jeffreys.studies.meta.bias import Bias
from jeffreys.studies.meta.data import Estimates
from jeffreys.studies.meta.models import Model


class _Estimates(NamedTuple):
    """The estimates' distribution under one model: normal, and then published with these weights."""

    mean: Any
    sd: Any
    weights: Any


def observe(data: Estimates, models: Sequence[Model], effect: Any) -> None:
    """With several models, their indicator is summed out, and the variables of model k are named `model_k::`."""
    values = data.effects.values
    if len(models) == 1:
        parts = [_parameters(data, models[0], effect, is_alone=True)]
    else:
        parts = []
        for number, model in enumerate(models):
            with pm.Model(f"model_{number}"):
                parts.append(_parameters(data, model, effect, is_alone=False))
    if len(models) == 1 and not models[0].bias.cuts:
        pm.Normal("estimates", parts[0].mean, parts[0].sd, observed=values)
    else:
        log_priors = np.array([model.log_prior for model in models])
        mixture = data, [model.bias for model in models], log_priors - np.logaddexp.reduce(log_priors)
        pm.CustomDist(
            "estimates",
            pt.stack([part.mean for part in parts]),
            pt.stack([part.sd for part in parts]),
            pt.concatenate([part.weights for part in parts]),
            logp=partial(_log_density, *mixture),
            dist=partial(_draw, *mixture),
            signature="(m,k),(m,k),(w)->(k)",
            observed=values,
        )
    stands_for(values)


def _parameters(data: Estimates, model: Model, effect: Any, *, is_alone: bool) -> _Estimates:
    # `centres` are the true effects' means, and `within` is their SD around those.
    (values, errors, _), bias = data.effects, model.bias
    tau = named_prior("tau", model.tau.piece)
    tau = tau if model.tau.value is None else pm.Deterministic("tau", tau)
    centres, shift, within = effect + np.zeros(len(data)), 0.0, tau
    if bias.power:
        shift = pm.HalfCauchy("slope", 1) * bias.slope_column(data)
    if model.terms:
        columns = data.columns(model.terms)
        centres += pt.dot(columns, pm.Normal("moderators", shape=columns.shape[1]))
    if model.is_clustered(data):
        share = pm.Beta("cluster_share", 1, 1)
        within, between = tau * pt.sqrt(1 - share), tau * pt.sqrt(share)
        members = np.equal.outer(np.unique(data.cluster), data.cluster).astype(float)  # type: ignore[arg-type]
        clusters = pm.Normal("clusters", shape=len(members))
        if is_alone:
            weights = 1 / (errors**2 + within**2)
            variances = 1 / (1 + between**2 * pt.dot(members, weights))
            pulls = between * pt.dot(members, weights * (values - centres - shift))
            standardise(clusters, variances * pulls, pt.sqrt(variances), is_normal=True)
        centres += between * clusters[data.cluster]
    # The partial sums of a flat Dirichlet are the running products of these betas.
    ratios = [pm.Beta(f"weight_ratio_{j + 1}", len(bias.cuts) - j, 1) for j in range(len(bias.cuts))]
    weights = pt.stack([*accumulate(ratios, mul, initial=pt.as_tensor(np.float64(1)))])
    return _Estimates(centres + shift, pt.sqrt(errors**2 + within**2), weights)


def _each_weights(biases: Sequence[Bias], weights: Any) -> list[Any]:
    ends = np.cumsum([len(bias.cuts) + 1 for bias in biases]).tolist()
    return [weights[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _log_density(
    data: Estimates, biases: Sequence[Bias], log_priors: Array, value: Any, means: Any, sds: Any, weights: Any
) -> Any:
    terms = []
    for number, (bias, own) in enumerate(zip(biases, _each_weights(biases, weights), strict=True)):
        mean, sd = means[number], sds[number]
        term = pm.logp(pm.Normal.dist(mean, sd), value)
        if bias.cuts:
            favoured = pt.abs(value) if bias.is_two_sided else bias.sign * value
            weight = normaliser = own[len(bias.cuts)]
            for cut, cutoff in reversed(list(enumerate(bias.cutoffs(data)))):
                sides = (1.0, -1.0) if bias.is_two_sided else (bias.sign,)
                chance = (
                    sum(pt.erfc((cutoff - side * mean) / sd / np.float64(math.sqrt(2))) for side in sides) / 2
                )
                normaliser = normaliser + (own[cut] - own[cut + 1]) * chance
                weight = pt.switch(favoured >= cutoff, own[cut], weight)
            term += pt.log(weight / normaliser)
        terms.append(log_priors[number] + term.sum())
    return pt.logsumexp(pt.stack(terms)) if len(terms) > 1 else terms[0]


def _draw(
    data: Estimates, biases: Sequence[Bias], log_priors: Array, means: Any, sds: Any, weights: Any, size: Any
) -> Any:
    """By inverting the CDF, which selection makes a broken line in the normal one."""
    levels, drawn = pm.Uniform.dist(shape=len(data)), []
    for number, (bias, own) in enumerate(zip(biases, _each_weights(biases, weights), strict=True)):
        mean, sd = bias.sign * means[number], sds[number]
        breaks, heights = list(bias.cutoffs(data))[::-1], [own[j] for j in range(len(bias.cuts), -1, -1)]
        if bias.is_two_sided:
            breaks, heights = [*(-each for each in breaks[::-1]), *breaks], [*heights[:0:-1], *heights]
        below = [0.0, *(pm.math.invprobit((each - mean) / sd) for each in breaks), 1.0]
        chances = [high - low for low, high in pairwise(below)]
        rest, level = levels * sum(map(mul, heights, chances)), 0.0
        for height, chance in zip(heights, chances, strict=True):
            rest, level = rest - height * chance, level + pt.clip(rest / height, 0, chance)
        drawn.append(bias.sign * (mean + sd * pm.math.probit(level)))
    return pt.stack(drawn)[pm.Categorical.dist(np.exp(log_priors))] if len(drawn) > 1 else drawn[0]
