"""The analysis of a model average, for a study of any formula."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from jeffreys.cli.analysis import Analysis, Figure, Source
from jeffreys.cli.options import Computing, chosen_seed
from jeffreys.cli.script import Code, Script, jf

if TYPE_CHECKING:
    from jeffreys.averaging.results import ModelAverage

_POSTERIOR_PLOTS, _TERMS_IN_SENTENCE = 4, 15


def averaged(
    title: str,
    script: Script,
    study: Code,
    priors: dict[str, Any],
    computing: Computing,
    sources: Sequence[Source],
) -> Analysis:
    seed = chosen_seed(computing.seed)
    found = jf.call("average", study, **priors, method=computing.method, random_seed=seed)
    average: ModelAverage = found.value
    # Only a linear model has its averaged posteriors in closed form.
    exact = average.method == "quadrature" and average.strategy != "search" and study.value.least_squares()
    result = script.let("result", found.unseeded() if exact else found)
    script.lines.append("print(result)")

    def figures() -> Iterator[Figure]:
        yield Figure("Inclusion probabilities", "inclusion", result)
        yield Figure("The best models", "models", result)
        owners = average.coefficients()["term"]
        names = [name for term in _ranked(average).index for name in owners.index[owners == term]]
        for name in names[:_POSTERIOR_PLOTS]:
            yield Figure(
                f"Posterior of {name}, averaged over models", "posterior", result.call("posterior", name)
            )

    facts, sentence = partial(_facts, average), partial(_sentence, average)
    return Analysis(title, script, result, facts, figures, sentence, None if exact else seed, sources)


def _ranked(average: ModelAverage) -> Any:
    """The terms that some models lack, the best supported first."""
    return average.term_evidence().sort_values("log_bf_incl", ascending=False, kind="stable")


def _sentence(average: ModelAverage) -> str:
    from jeffreys.averaging.tables import term_factors

    best, factors = average.models(1).iloc[0], term_factors(average, 3)
    listed = ", ".join(f"{factors[term]} for {term}" for term in list(factors)[:_TERMS_IN_SENTENCE])
    highest = "highest " * (len(factors) > _TERMS_IN_SENTENCE)
    matched = " across matched models" * average.has_interactions
    return (
        f"{average.study}; with the prior {average.g_prior} on coefficients and {average.model_prior} on models, "
        f"the most probable model has {' + '.join(best['terms']) or 'the intercept only'} (posterior probability "
        f"{best['probability']:.3g})"
        + f", and the {highest}inclusion Bayes factors{matched} are {listed}" * bool(listed)
        + "; the models were too many to match for interactions and their main effects"
        * (len(factors) < len(average.term_evidence()))
        + "."
    )


def _facts(average: ModelAverage) -> dict[str, Any]:
    terms = average.summary()
    if average.has_interactions:
        terms.insert(0, "log_bf_matched", average.term_evidence()["log_bf_incl"])
    return {
        "terms": terms.to_dict("index"),
        "coefficients": average.coefficients().to_dict("index"),
        "models": average.models().to_dict("records"),
        "n_models": average.n_models,
        "method": average.method,
        "strategy": average.strategy,
        "reliable": average.reliable,
        "study": str(average.study),
        "g_prior": str(average.g_prior),
        "model_prior": str(average.model_prior),
        "notes": average.notes,
        "sentence": _sentence(average),
    }
