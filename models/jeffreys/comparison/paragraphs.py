"""A Bayes factor, or a comparison, as a paragraph for a paper."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number
from jeffreys.comparison.evidences import Evidence, evidence
from jeffreys.comparison.posteriors import averaged
from jeffreys.comparison.wording import conclusion, evidence_category, format_bayes_factor, format_estimate
from jeffreys.core.study import Study
from jeffreys.data.raw import listed
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.dirichlet import matched
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.g_priors import PriorOnG
from jeffreys.numerics.adaptive import Integral

#: An integral with a smaller error took a quick rule, and can be repeated for many priors unasked.
QUICK = 1e-6
MOST_NAMED = 8
_SCALES, _SLOW_FACTORS = 30, np.array([0.25, 0.5, 2.0])
_CONCLUSIONS = {1: "BF10 above 3", 0: "BF10 between 1/3 and 3", -1: "BF01 above 3"}


def paragraph(
    found: Sequence[Evidence],
    given: Sequence[Evidence] | None,
    log_bf10: float,
    error: float,
    *,
    in_full: bool,
) -> str:
    """The design, the priors, the evidence, the estimate, and the priors that lead to the same conclusion.

    Unless `in_full`, that last is left out where it would take several slow fits.
    """
    study, (alternative, null) = found[0].study, (each.hypothesis for each in found)
    parts = [
        study.introduction(),
        f"Under the alternative hypothesis, {study.in_words(alternative)}.",
        f"Under the null hypothesis, {study.in_words(null)}.",
        study.prior_note,
    ]
    if given:
        parts.append(f"Both hypotheses were first updated by the original study ({given[0].study}).")
    parts.append(_evidence(log_bf10, error, "The replication data" if given else "The data"))
    if log_bf10 > -math.inf:
        parts.append(estimates(found[0], null, "After both studies, under" if given else "Under"))
    is_quick = error < QUICK and not has_order(study, alternative, null)
    if not given and math.isfinite(log_bf10) and (in_full or is_quick):
        with suppress(ValueError):  # The prior has no scale, or the study no quadrature.
            parts.append(_range(study, alternative, null, log_bf10, is_quick=is_quick))
    return " ".join(filter(None, parts))


def _evidence(log_bf10: float, error: float, data: str) -> str:
    winner, loser = ("alternative", "null") if log_bf10 >= 0 else ("null", "alternative")
    value, category = format_bayes_factor(abs(log_bf10), 3), evidence_category(log_bf10)
    factor = f"{'BF10' if log_bf10 >= 0 else 'BF01'} = {value}"
    factor += f", numerical error {100 * error:.2g}%" * (error > 1e-4)
    if math.isinf(log_bf10):
        return f"{data} are impossible under the {loser}, and refute it in favour of the {winner} ({factor})."
    if category == "no":
        return f"{data} are equally likely under both hypotheses ({factor})."
    return (
        f"{data} are {value} times more likely under the {winner} than under the {loser} ({factor}), "
        f"which is {category} evidence for the {winner}."
    )


def quoted(name: str) -> str:
    return f"“{name}”"


def ranking(
    best: str, factors: Mapping[str, Integral], prior: Mapping[str, float], posterior: Mapping[str, Number]
) -> str:
    """`factors` has the log Bayes factor for the best against each of the next best."""
    if not factors:
        return ""
    against = [
        f"{format_bayes_factor(value, 3)} against {quoted(name)} ({evidence_category(float(value))} evidence"
        + f", numerical error {100 * error:.2g}%" * bool(error > 1e-4)
        + ")"
        for name, (value, error) in factors.items()
    ]
    names = [best, *factors]
    priors = listed(f"{prior[name]:.3g}" for name in names)
    start = (
        "equal prior probabilities" if len(set(prior.values())) == 1 else f"prior probabilities of {priors}"
    )
    chances = [f"{_probability(float(posterior[name]))} for {quoted(name)}" for name in names]
    return (
        f"The data were most likely under {quoted(best)}, with a Bayes factor of {listed(against)}. "
        f"From {start}, the posterior probability was {listed(chances)}."
    )


def _probability(value: float) -> str:
    return "above 0.999" if value > 0.999 else "below 0.001" if value < 0.001 else f"{value:.3f}"


def estimates(found: Evidence, null: Hypothesis, under: str, whose: str = "") -> str:
    # A cut prior keeps the estimate on its own side of the cut, whatever the data say.
    is_cut = found.hypothesis.uncut(found.study.defaults[0] or found.hypothesis) is not found.hypothesis
    uncut = is_cut and (found.method == "quadrature" or found.check)
    texts = []
    for name, parameter in found.study.estimands(found.hypothesis, null).items():
        within = averaged([(0.0, found)], parameter, "auto", 0)
        posterior: Any = within.uncut() if uncut else within
        if not posterior.point_masses:
            texts.append(f"{name} was {format_estimate(posterior.median(), *posterior.interval())}")
    prior = (
        f"the prior{whose and f' of {whose}'} without its restriction"
        if uncut
        else whose or "the alternative"
    )
    return f"{under} {prior}, the posterior median of {listed(texts)}." if texts else ""


def _range(
    study: Study[Any], alternative: Hypothesis, null: Hypothesis, log_bf10: float, *, is_quick: bool
) -> str:
    default, alternative, null = study.defaults[0], study.spelled_out(alternative), study.spelled_out(null)
    usual, own = np.asarray(alternative.scale_grid(default)), float(alternative.settings(default)["scale"])
    tried = usual[:: -(len(usual) // _SCALES)] if is_quick else np.maximum(own * _SLOW_FACTORS, usual[0])
    scales = np.unique([float(f"{scale:.2g}") for scale in tried])
    is_shared = shares_prior(study, alternative, null)
    pair = matched([alternative.varied(scale=scales), null.varied(scale=scales) if is_shared else null])
    top, bottom = (evidence(study, each, method="quadrature").log_ratio for each in pair)
    return _same_conclusion(scales, top - bottom, own, log_bf10)


def has_order(study: Study[Any], *hypotheses: Hypothesis) -> bool:
    return any(getattr(study.spelled_out(each), "order", None) is not None for each in hypotheses)


def shares_prior(study: Study[Any], alternative: Hypothesis, null: Hypothesis) -> bool:
    """Whether the null has the alternative's prior too, as a model with fewer terms or without an order does."""
    default, smallest = study.defaults
    alternative, null = study.spelled_out(alternative), study.spelled_out(null)
    is_kind = type(null) in map(type, (alternative, *study.defaults)) or isinstance(null, PriorOnG)
    is_alike = is_kind and null.settings(default) == alternative.settings(default)
    return is_alike and study.describe(null) != study.describe(smallest)


def _same_conclusion(scales: Array, log_factors: Number, own: float, log_bf10: float) -> str:
    """The run of scales, around the prior's own, whose Bayes factors lie on the same side of 3 and 1/3."""
    differing = scales[conclusion(np.broadcast_to(log_factors, scales.shape)) != conclusion(log_bf10)]
    scales = np.append(scales, own)
    below, above = differing[differing < own].max(initial=0), differing[differing > own].min(initial=np.inf)
    kept, outcome = scales[(below < scales) & (scales < above)], _CONCLUSIONS[int(conclusion(log_bf10))]
    tried = f"from {show(scales, 3)}"
    if not differing.size:
        return f"The conclusion ({outcome}) held for every prior scale that we tried, {tried}."
    if np.ptp(kept) < 0.01 * own:
        return f"The conclusion ({outcome}) did not hold at the nearest other prior scales that we tried."
    return f"Among prior scales {tried}, the conclusion ({outcome}) held from {show(kept, 3)}."
