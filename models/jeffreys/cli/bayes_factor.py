"""The analysis of one Bayes factor, for a study of any family."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from jeffreys.cli.analysis import Analysis, Figure, Source
from jeffreys.cli.options import Computing, chosen_seed
from jeffreys.cli.script import Code, Script, jf
from jeffreys.comparison.bayes_factors import BayesFactor
from jeffreys.comparison.posteriors import Posterior
from jeffreys.comparison.wording import format_bayes_factor, format_error

_MOST_SEQUENTIAL_ROWS = 20_000
_SWEEPS = {
    "robustness": "Robustness: the Bayes factor over the width of the prior",
    "sequential": "Sequential analysis: the evidence as the rows of the file come in",
}


def weighed(
    title: str,
    script: Script,
    arguments: Sequence[Code | None],
    computing: Computing,
    sources: Sequence[Source],
    *,
    effect: str | None = None,
    sweeps: Sequence[str] = ("robustness", "sequential"),
    verb: str = "bayes_factor",
    **options: Any,
) -> Analysis:
    """Call the verb on the studies and hypotheses in `arguments`. `effect` names a single tested effect."""
    seed = chosen_seed(computing.seed)
    found = jf.call(verb, *arguments, **options, method=computing.method, random_seed=seed)
    test: BayesFactor = found.value
    sampled = test.method == "bridge"
    result = script.let("result", found if sampled else found.unseeded())
    script.lines.append("print(result)")
    estimates: dict[str, Any] = {"posterior": None, "posterior_under_h1": None}
    lines = []
    if effect and test.log_bf10 > -math.inf:
        tested = result.attribute("study"), result.attribute("alternative")
        posterior = script.let("posterior", jf.call("posterior", *tested))
        whole, shown = posterior.call("uncut"), {"H1": posterior}
        if whole.value is not posterior.value:
            shown = {"the uncut prior": script.let("uncut", whole), **shown}
        summaries = [_estimate(each.value) for each in shown.values()]
        estimates = {"posterior": summaries[0], "posterior_under_h1": summaries[-1]}
        for (prior, each), summary in zip(shown.items(), summaries, strict=True):
            script.lines.append(f"print({each.source}.median(), {each.source}.interval(0.95))")
            text = "median {median:.4g}, 95% interval [{lower:.4g}, {upper:.4g}]".format(**summary)
            lines.append((f"{effect} under {prior}", text))

    def figures() -> Iterator[Figure]:
        if lines:
            yield Figure("Prior and posterior under H1", "prior_posterior", result)
        for sweep in sweeps:
            if sweep != "sequential" or (sources and sources[0].used <= _MOST_SEQUENTIAL_ROWS):
                with suppress(ValueError):  # A point has no width, and a table of counts no order.
                    yield Figure(_SWEEPS[sweep], sweep, jf.call(sweep, *arguments, method="quadrature"))
        if test.quadrature is not None:
            yield Figure("Bridge sampling against quadrature", "routes", result)

    return Analysis(
        title,
        script,
        result,
        lambda: _facts(test) | estimates,
        figures,
        test.sentence,
        seed if sampled else None,
        sources,
        [f"{name}: {text}" for name, text in lines],
        _rows(test) + lines,
    )


def _estimate(posterior: Posterior) -> dict[str, float]:
    lower, upper = posterior.interval()
    return {"mean": posterior.mean(), "median": posterior.median(), "lower": lower, "upper": upper}


def _facts(test: BayesFactor) -> dict[str, Any]:
    return {
        "log_bf10": test.log_bf10,
        "bf10": test.bf10,
        "bf01": test.bf01,
        "error": test.error,
        "method": test.method,
        "quadrature": test.quadrature,
        "gap": test.gap,
        "category": test.category,
        "study": str(test.study),
        "alternative": test.study.describe(test.alternative),
        "null": test.study.describe(test.null),
        "sentence": test.sentence(),
    }


def _rows(test: BayesFactor) -> list[tuple[str, str]]:
    side = "either hypothesis" if test.category == "no" else "H1" if test.log_bf10 > 0 else "H0"
    rows = [
        ("Study", str(test.study)),
        *([("Given the original", str(test.given[0].study))] if test.given else []),
        ("H1", test.study.describe(test.alternative)),
        ("H0", test.study.describe(test.null)),
        ("BF10", format_bayes_factor(test.log_bf10)),
        ("BF01", format_bayes_factor(-test.log_bf10)),
        ("Evidence", f"{test.category} evidence for {side}"),
        ("log BF10", f"{test.log_bf10:.6f} ± {format_error(test.error)}, by {test.method}"),
    ]
    if test.quadrature is not None:
        rows.append(("By quadrature", f"{test.quadrature:.6f}, a gap of {test.gap:+.1f} standard errors"))
    return rows
