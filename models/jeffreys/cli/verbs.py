"""The two ways that a command weighs a study of any family: by one Bayes factor, or by an average."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from jeffreys.cli.analysis import Analysis, Figure
from jeffreys.cli.script import Code, jf
from jeffreys.description import Fact

_MOST_SEQUENTIAL_ROWS, _POSTERIOR_PLOTS = 20_000, 4
_ESTIMATE = "median {median:.4g}, 95% interval [{lower:.4g}, {upper:.4g}]"
_SWEEPS = {
    "robustness": "Robustness: the Bayes factor over the width of the prior",
    "sequential": "Sequential analysis: the evidence as the rows of the file come in",
}


def effect_name(study: Code) -> str:
    parameter = study.value.parameter
    return f"{parameter.name[0].upper()}{parameter.name[1:]} {parameter.symbol}"


def weigh(
    analysis: Analysis,
    arguments: Sequence[Code | None],
    *,
    effect: str | None = None,
    also: Sequence[str] = (),
    sweeps: Sequence[str] = ("robustness", "sequential"),
    verb: str = "bayes_factor",
    **options: Any,
) -> None:
    """Call the verb on the studies and hypotheses in `arguments`.

    `effect` names a single tested effect, and `also` other parameters to estimate under the uncut prior.
    """
    found, seed = analysis.run(verb, *arguments, **options)
    test, sources = found.value, analysis.sources
    description = test.description().extended(values={"posterior": None, "posterior_under_h1": None})
    result = analysis.conclude(found, description, seed if test.method == "bridge" else None)
    if has_estimate := effect and test.log_bf10 > -math.inf:
        _estimate(analysis, result, effect)
    for name in also if test.log_bf10 > -math.inf else ():
        _estimate_other(analysis, result, name)

    def figures() -> Iterator[Figure]:
        if has_estimate:
            yield Figure("Prior and posterior under H1", "prior_posterior", result)
        for sweep in sweeps:
            if sweep != "sequential" or (sources and sources[0].used <= _MOST_SEQUENTIAL_ROWS):
                with suppress(ValueError):  # A point has no width, and a table of counts no order.
                    yield Figure(_SWEEPS[sweep], sweep, jf.call(sweep, *arguments, method="quadrature"))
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
    analysis.description = analysis.description.extended(
        [
            Fact(f"{effect} under {prior}", _ESTIMATE.format(**each))
            for prior, each in zip(shown, estimates, strict=True)
        ],
        {"posterior": estimates[0], "posterior_under_h1": estimates[-1]},
    )


def _estimate_other(analysis: Analysis, result: Code, name: str) -> None:
    study, prior = result.attribute("study"), result.attribute("alternative")
    if is_cut := prior.value.uncut(study.value.default_alternative()) is not prior.value:
        prior = prior.call("uncut", study.call("default_alternative"))
    posterior = jf.call("posterior", study, prior, parameter=name)
    analysis.lines.append(f"print({posterior.source})")
    found, label = posterior.value.description().values, name.capitalize().replace("_", " ")
    if known := study.value.parameters.get(name):
        label = known.name[0].upper() + known.name[1:]
    fact = Fact(f"{label} under {'the uncut prior' if is_cut else 'H1'}", _ESTIMATE.format(**found))
    analysis.description = analysis.description.extended([fact], {name: found})


def average(analysis: Analysis, study: Code, **priors: Any) -> None:
    found, seed = analysis.run("average", study, **priors)
    result = analysis.conclude(found, found.value.description(), None if found.value.is_exact else seed)

    def figures() -> Iterator[Figure]:
        yield Figure("Inclusion probabilities", "inclusion", result)
        yield Figure("The best models", "models", result)
        owners = found.value.coefficients()["term"]
        ranked = found.value.term_evidence().sort_values("log_bf_incl", ascending=False, kind="stable")
        names = [name for term in ranked.index for name in owners.index[owners == term]]
        for name in names[:_POSTERIOR_PLOTS]:
            caption = f"Posterior of {name}, averaged over models"
            yield Figure(caption, "posterior", result.call("posterior", name))

    analysis.figures = figures
