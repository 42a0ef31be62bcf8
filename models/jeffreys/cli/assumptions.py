"""For a report: the evidence against a model's own assumptions, and the study to use if one fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.script import Code, jf
from jeffreys.comparison.wording import conclusion, format_bayes_factor
from jeffreys.data.raw import Pairs, Samples, listed
from jeffreys.description import Table

_VERDICTS = {1: "Fails", 0: "Undecided", -1: "Holds"}
_MOST_ROWS, _MOST_STUDIES = 20_000, 2000  # Beyond these the check would take far longer than the test.
_COLUMNS = ["BF against it", "Verdict", "If it fails, use"]
_TAILS = "Tails: t errors, with ν − 2 ~ Exponential(1), against normal errors. No other shape is weighed."
_RESIDUALS = [
    "These Bayes factors are approximate: they take as independent data the studentised residuals of least squares "
    "on every term.",
    "Variances: an ANOVA of the residuals' distances from their cell's median (the Brown-Forsythe test), or a "
    "regression of their sizes on the fitted values (Glejser's), with the default prior.",
    f"{_TAILS} Unequal variances, skew or a curve that the model lacks can also show as heavy tails.",
]
_RANDOM = "Random terms are fitted as fixed. Their own distribution, and sphericity, are not weighed."


def _table(analysis: Analysis, found: Mapping[str, tuple[float, str]], *notes: str) -> Table:
    """From each assumption's log Bayes factor against it, and its remedy. The paragraph owns up to a failure."""
    import pandas as pd

    rows = [
        [format_bayes_factor(log, 3), _VERDICTS[int(conclusion(log))], use] for log, use in found.values()
    ]
    cells = pd.DataFrame(rows, list(found), _COLUMNS)
    failed = [
        f"{name[0].lower()}{name[1:]} (BF = {factor})"
        for name, factor, verdict, _ in cells.itertuples()
        if verdict == _VERDICTS[1]
    ]
    if failed:
        analysis.remarks.append(
            f"There was evidence against the model's assumption{'s' * (len(failed) > 1)} of {listed(failed)}."
        )
    return Table(
        "The model's assumptions", cells, [*notes, "A verdict needs a Bayes factor of 3 either way."]
    )


def of_residuals(analysis: Analysis, for_variances: str, for_tails: str) -> Iterator[Table]:
    """For a linear model, with the remedies to name."""
    from jeffreys.studies.residuals import TAILS

    study = analysis.named["study"]
    if (raw := study.value.raw) is None:
        return
    try:
        logs = analysis.show(jf.call("residual_evidence", study)).value
    except ValueError as reason:
        analysis.note(f"The model's assumptions were not weighed, as {reason}.")
        return
    found = {name: (log, for_tails if name == TAILS else for_variances) for name, log in logs.items()}
    notes = [_TAILS] if isinstance(raw, Samples) else _RESIDUALS
    if isinstance(raw, Pairs):
        notes = ["The model is the regression of the second variable on the first and any controls.", *notes]
    yield _table(analysis, found, *notes, *[_RANDOM] * bool(getattr(raw, "units", ())))


def of_formula(analysis: Analysis) -> Iterator[Table]:
    raw = analysis.named["study"].value.raw
    # The robust tests compare two groups of independent rows, and allow for nothing else.
    if len(raw.variables) == 1 and raw.is_factor(raw.variables[0]) and not raw.units:
        return of_residuals(analysis, "Welch, for each pair", "RobustTTest or MannWhitney, for each pair")
    uses = (
        f"A transformed response, or ModelStudy with {each}" for each in ("an SD that varies", "t errors")
    )
    return of_residuals(analysis, *uses)


def average_over(study: Code, alternative: Code, null: Code | None, **options: object) -> Code:
    """A study's variants under the two hypotheses that were asked about. None is the point null."""
    if null is None:
        return jf.call("average", study, alternative, **options)
    return jf.call(
        "average", study, jf.call("Mixture", [alternative, null], [1, 1]), always="effect", **options
    )


def of_samples(analysis: Analysis, *, equal_variances: bool) -> Iterator[Table]:
    study = analysis.named["study"]
    raw = study.value.raw
    if raw is None or raw.paired or len(raw.values) == 1:
        yield from of_residuals(analysis, "", "SignedRank, or jeffreys signed-rank")
        return
    if study.value.n > _MOST_ROWS:
        return
    first, second = (Code(f"study.raw.values[{at}]", raw.values[at]) for at in (0, 1))
    with suppress(ValueError):  # Too many ties or too few values for t errors.
        average = jf.call("average", jf.call("RobustTTest", first, second)).call("inclusion")
        logs = analysis.show(average).value["log_bf_incl"]
        found = (
            {"Equal variances": (logs["unequal variances"], "Welch, or jeffreys welch")}
            if equal_variances
            else {}
        )
        found["Normal tails"] = logs["heavy tails"], "RobustTTest, or jeffreys robust-ttest"
        yield _table(
            analysis,
            found,
            "These are the inclusion Bayes factors of the robust t test, under its default priors.",
        )


def of_counts(analysis: Analysis, build: Callable[..., Code], family: str) -> Iterator[Table]:
    """`build` makes the study again in another family, whose dispersion is free."""
    study = analysis.named["study"]
    if len(study.value.raw.units) > 1 or study.value.design.n > _MOST_ROWS:
        return
    with suppress(ValueError):  # Single trials have no dispersion.
        prior = jf.call("ZellnerSiow")
        pair = [
            jf.call("evidence", each, prior, method="quadrature") for each in (build(family=family), study)
        ]
        analysis.lines.append(
            "print({}.log_marginal - {}.log_marginal)".format(*(each.source for each in pair))
        )
        log_factor = pair[0].value.log_marginal - pair[1].value.log_marginal
        use = f'family="{family}", or --family {family}'
        yield _table(
            analysis,
            {"No overdispersion": (log_factor, use)},
            "Both models have every term, under the default priors.",
        )


def of_replication(analysis: Analysis, studies: list[Code]) -> Iterator[Table]:
    with suppress(ValueError):  # The effect has no default prior.
        factor = analysis.show(jf.call("Joint", studies).attribute("log_bf_heterogeneity"))
        found = {"One effect in both studies": (factor.value, "MetaAnalysis, or jeffreys meta")}
        yield _table(analysis, found, "The SD of the effect between studies has the prior InvGamma(1, 0.15).")


def of_published(analysis: Analysis, study: Code, alternative: Code, null: Code | None) -> Iterator[Table]:
    """For a meta-analysis. With moderators or clusters, the selection models would have to be sampled."""
    rows = study.value.rows
    if rows.moderators or rows.cluster is not None or len(rows) > _MOST_STUDIES:
        return
    side = rows.significant_side or ("negative" if rows.centre < 0 else "positive")
    with suppress(ValueError):  # A model of bias may have no integral.
        biased = study.call("with_bias", side)
        average = average_over(biased, alternative, null, method="quadrature").call("inclusion")
        bias = analysis.show(average).value["log_bf_incl"]["bias"]
        found = {"No publication bias": (bias, f'bias="{side}", or --bias {side}')}
        yield _table(
            analysis,
            found,
            f"This is the inclusion Bayes factor of bias towards {side} estimates, the side that these lean to.",
        )
