"""The two ways that a command weighs a study of any family: by one Bayes factor, or by an average."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from jeffreys.cli.analysis import Analysis, Figure
from jeffreys.cli.script import Code, jf
from jeffreys.comparison.paragraphs import shares_prior
from jeffreys.description import Fact

_POSTERIOR_PLOTS = 4
_ESTIMATE = "median {median:.4g}, 95% interval [{lower:.4g}, {upper:.4g}]"


def effect_name(study: Code) -> str:
    words = str(study.value.parameter.words)
    return words[0].upper() + words[1:]


def weigh(
    analysis: Analysis,
    arguments: Sequence[Code | None],
    *,
    effect: str | None = None,
    also: Sequence[str] = (),
    is_swept: bool = True,
    verb: str = "bayes_factor",
    **options: Any,
) -> None:
    """Call the verb on the studies and hypotheses in `arguments`.

    `effect` names a single tested effect, and `also` other parameters to estimate under the uncut prior.
    Unless `is_swept`, a report has no curve over priors.
    """
    found, seed = analysis.run(verb, *arguments, **options)
    test = found.value
    if analysis.settings.sequential and not (analysis.sources and verb == "bayes_factor"):
        raise ValueError("--sequential follows the rows of one file, in a test of two hypotheses")
    description = test.description().extended(values={"posterior": None, "posterior_under_h1": None})
    result = analysis.conclude(found, description, seed if test.method == "bridge" else None)
    if has_estimate := effect and test.log_bf10 > -math.inf:
        _estimate(analysis, result, effect)
    for name in also if test.log_bf10 > -math.inf else ():
        _estimate_other(analysis, result, name)

    def figures() -> Iterator[Figure]:
        if has_estimate:
            yield Figure("Prior and posterior under H1", "prior_posterior", result)
        # Where both models have the prior, a curve over the alternative's alone would not be about the tested terms.
        if is_swept and not test.given and not shares_prior(test.study, test.alternative, test.null):
            with suppress(ValueError):  # A point has no width.
                curve = jf.call("robustness", *arguments, method="quadrature")
                yield Figure("The Bayes factor over the width of the prior", "robustness", curve)
        if analysis.settings.sequential:
            curve = jf.call("sequential", *arguments, method="quadrature")
            yield Figure("The evidence as the rows of the file come in", "sequential", curve)
        if test.quadrature is not None:
            yield Figure("Bridge sampling against quadrature", "routes", result)

    analysis.figures = figures


def _estimate(analysis: Analysis, result: Code, effect: str | None) -> None:
    """Add the posterior of the effect, first under the uncut prior if H1 is cut."""
    tested = result.attribute("study"), result.attribute("alternative")
    posterior = analysis.let("posterior", jf.call("posterior", *tested))
    whole, shown = posterior.call("uncut"), {"H1": posterior}
    if whole.value is not posterior.value:
        shown = {"the uncut prior": analysis.let("uncut", whole), **shown}
    analysis.lines += [
        f"print({each.source}.median(), {each.source}.interval(0.95))" for each in shown.values()
    ]
    estimates = [each.value.description().values for each in shown.values()]
    facts = [
        Fact(f"{effect} under {prior}", _ESTIMATE.format(**each))
        for prior, each in zip(shown, estimates, strict=True)
    ]
    analysis.extend(facts, posterior=estimates[0], posterior_under_h1=estimates[-1])


def _estimate_other(analysis: Analysis, result: Code, name: str) -> None:
    study, prior = result.attribute("study"), result.attribute("alternative")
    if is_cut := prior.value.uncut(study.value.default_alternative()) is not prior.value:
        prior = prior.call("uncut", study.call("default_alternative"))
    posterior = analysis.show(jf.call("posterior", study, prior, parameter=name))
    found, label = posterior.value.description().values, name.capitalize().replace("_", " ")
    if known := study.value.parameters.get(name):
        label = known.name[0].upper() + known.name[1:]
    fact = Fact(f"{label} under {'the uncut prior' if is_cut else 'H1'}", _ESTIMATE.format(**found))
    analysis.extend([fact], **{name: found})


def average(analysis: Analysis, study: Code, **priors: Any) -> None:
    if analysis.settings.sequential:
        raise ValueError("--sequential follows a test of two hypotheses, not an average: give --null too")
    result = analysis.average(study, **priors)
    ranked = result.value.term_evidence().sort_values("log_bf_incl", ascending=False, kind="stable")
    analysis.foremost = list(ranked.index)

    def figures() -> Iterator[Figure]:
        if (terms := len(ranked)) > 1:
            yield Figure("Inclusion probabilities", "inclusion", result, min(2.4 + 0.2 * terms, 6))
        # Otherwise the table of models says it all.
        if result.value.n_models > 20 and result.value.models(1)["probability"][0] < 0.35:
            yield Figure("The best models", "models", result)
        for name in _slopes(study, list(ranked.index)):
            caption = f"Posterior of the coefficient of {name}, averaged over models"
            yield Figure(caption, "posterior", result.call("posterior", name))

    analysis.figures = figures


def coefficient_figures(analysis: Analysis, study: Code) -> Iterator[Figure]:
    """After a test of two models: the posterior of each slope that was tested, with its own Bayes factor."""
    for name in _slopes(study, analysis.foremost):
        caption = f"Posterior of the coefficient of {name} under H1"
        yield Figure(caption, "prior_posterior", analysis.result, options={"parameter": name})


def _slopes(study: Code, terms: Sequence[str]) -> list[str]:
    """The coefficients of the first few terms that have only one. Backticks tell `g` from the prior's own."""
    names = [columns[0] for columns in map(study.value.design.columns.get, terms) if len(columns) == 1]
    return [f"`{name}`" if name in ("g", "sigma", "intercept") else name for name in names[:_POSTERIOR_PLOTS]]
