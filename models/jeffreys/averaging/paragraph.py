"""A model average as a paragraph for a paper."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jeffreys.averaging.tables import levels_note, term_factors
from jeffreys.comparison.wording import conclusion, evidence_category, format_estimate
from jeffreys.data.raw import listed
from jeffreys.hypotheses.effects import worded

_MOST_TERMS, MOST_ESTIMATES = 15, 6


def paragraph(result: Any, rescaled: Mapping[float, pd.Series[float]]) -> str:
    """`rescaled` has the terms' log inclusion Bayes factors at other scales of the prior."""
    study, best, evidence = result.study, result.models(1).iloc[0], result.term_evidence()
    prior = type(study.g_prior)(result.g_prior.scale) if study.has_term_scales else result.g_prior
    fixed = [term for term in result.reference if term not in study.design.random]
    number = f"{result.n_models:,.0f}" if result.n_models < 1e12 else "all the"
    chance = (
        "over 0.999" if best["probability"] > 0.999 and result.n_models > 1 else f"{best['probability']:.3g}"
    )
    parts = [
        study.introduction(),
        f"We averaged over {number} models, with {worded(prior)} on the coefficients and "
        f"{result.model_prior.in_words()}.",
        study.scale_note,
        study.random_note,
        f"Every model had {listed(fixed)}." if fixed else "",
        f"The most probable model had {_fixed_terms(study, best['terms'])} (posterior probability {chance}).",
        *inclusion_sentences(evidence, matched=result.has_interactions),
        _estimates(result, evidence),
        robustness_sentence(evidence["log_bf_incl"].dropna(), rescaled),
        "" if result.reliable else "The search did not converge, so these figures are not reliable.",
    ]
    return " ".join(filter(None, parts))


def _fixed_terms(study: Any, terms: tuple[str, ...]) -> str:
    fixed = [term for term in terms if term not in study.design.random]
    return listed(fixed) or ("no fixed effect" if terms else "only an intercept")


def inclusion_sentences(evidence: pd.DataFrame, *, matched: bool) -> list[str]:
    logs, factors = evidence["log_bf_incl"].dropna(), term_factors(evidence, 3)
    sentences: list[str] = []
    for side, opening in {1: "for", -1: "against", 0: ""}.items():
        terms = [
            f"{term} ({factor}, {evidence_category(logs[term])})" if side else f"{term} ({factor})"
            for term, factor in factors.items()
            if conclusion(logs[term]) == side
        ]
        if terms:
            verb = f"gave evidence {opening}" if side else "were inconclusive (between 1/3 and 3) for"
            first = "Inclusion Bayes factors" + " across matched models" * matched
            sentences.append(f"{'They' if sentences else first} {verb} {listed(terms, _MOST_TERMS)}.")
    if len(logs) < len(evidence):
        sentences.append("The models were too many to match for interactions and their main effects.")
    return sentences


def _estimates(result: Any, evidence: pd.DataFrame) -> str:
    """Of the supported terms or, if there are none, of the best supported."""
    ranked = evidence["log_bf_incl"].dropna().sort_values(ascending=False, kind="stable")
    terms = ranked.index[: max(int(np.sum(conclusion(ranked.to_numpy()) > 0)), 1)]
    names: list[str] = []
    for columns in map(result.study.design.columns.get, terms):
        names += columns if len(names) + len(columns) <= MOST_ESTIMATES else []
    posteriors = {name: result.posterior(name, conditional=True) for name in names}
    scale = "" if result.study.has_normal_errors else " and on the link scale"
    design = result.study.design
    note = levels_note(design, [term for term in terms if {*design.columns[term]} & {*names}])
    return f"{estimates_sentence(f'the term{scale}, the posterior median effect', posteriors)} {note}".strip()


def estimates_sentence(words: str, posteriors: Mapping[str, Any]) -> str:
    texts = [
        f"{name} was {format_estimate(each.median(), *each.interval())}" for name, each in posteriors.items()
    ]
    texts[1:] = ["that of " + text.replace("95% credible interval ", "") for text in texts[1:]]
    return f"Averaged over the models with {words} of {listed(texts)}." * bool(texts)


def robustness_sentence(
    logs: pd.Series[float], rescaled: Mapping[float, pd.Series[float]], varied: str = "the prior's scale"
) -> str:
    if not rescaled or logs.empty:
        return ""
    changed = [
        term
        for term in logs.index
        if any(conclusion(each[term]) != conclusion(logs[term]) for each in rescaled.values())
    ]
    tried = listed(f"{scale:.3g}" for scale in rescaled)
    scales = f"With {varied} halved or doubled ({tried}), "
    return scales + (
        f"the conclusion changed for {listed(changed)}." if changed else "every conclusion held."
    )
