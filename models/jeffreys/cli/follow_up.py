"""The questions that follow a test of terms: one slope or contrast, or every pair of levels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.options import EffectHypotheses
from jeffreys.cli.script import Code, jf
from jeffreys.cli.verbs import effect_name, weigh
from jeffreys.comparison.wording import conclusion, format_bayes_factor
from jeffreys.description import Description, Fact, Table
from jeffreys.hypotheses.effects import worded

_TESTS_IN_SENTENCE, _MOST_UNASKED = 15, 28
_LINK_DELTA = "δ is the difference of log rates, or half that of log odds."
_SIDES = {"two-sided": "", "greater": ", δ > 0", "less": ", δ < 0"}


def weigh_effect(
    analysis: Analysis, study: Code, contrast: str, hypotheses: EffectHypotheses, *, standardised: bool
) -> None:
    effect = analysis.let("effect", study.call("effect", contrast, standardised=standardised and None))
    parameter = effect.value.parameter
    default = getattr(parameter.default, "scale", None)
    if default is None and not hypotheses.has_prior:
        raise ValueError(
            'an unstandardised effect has no default prior: give one in its units, as in --alternative "Normal(0, 5)"'
        )
    weigh(analysis, [effect, *hypotheses.read(analysis, "Cauchy", default)], effect=effect_name(effect))


def compare_pairs(analysis: Analysis, study: Code, factor: str, **options: Any) -> None:
    if analysis.settings.computing.method == "bridge":
        raise ValueError("--post-hoc is by quadrature: for the bridge, name one pair with --effect")
    if analysis.settings.sequential:
        raise ValueError("--sequential follows one test: name one pair with --effect")
    found, scale = jf.call("post_hoc", study, factor, **options), options["scale"] or 2**-0.5
    side, prior = _SIDES[options["direction"]], jf.value.Cauchy(0, scale)
    table = _pairs_table(study, found.value, factor, scale)
    form = "BF10 = {BF10}, posterior odds {Posterior odds}, δ = {estimate} ({lower} to {upper})"
    notes = [] if study.value.has_normal_errors else [_LINK_DELTA]
    if (found.value["test"] == "model").all():
        notes.append(study.value.random_note)
    description = Description(
        facts=[Fact("Study", str(study.value), ""), Fact("H1", f"δ ~ {prior}{side}"), Fact("H0", "δ = 0")],
        tables=[table],
        sentence=f"{study.value.introduction()} We compared each pair of {factor}, testing {worded(prior)} on the "
        f"effect size δ{side and f', restricted to {side[2:]},'} against δ = 0. "
        f"{''.join(f'{note} ' for note in notes if note)}The posterior odds are corrected for the number of pairs, "
        "and BF10 is not; δ is a posterior median with its 95% credible interval"
        f"{side and ', without the restriction'}. {list_tests(table.cells, form)}",
        values={
            "study": str(study.value),
            "alternative": f"δ ~ {prior}{side}",
            "pairs": found.value.to_dict("records"),
        },
    )
    analysis.conclude(found, description)
    analysis.foremost = [factor]

    def rescaled(other: float) -> Code:
        return jf.call("post_hoc", study, factor, **options | {"scale": other})

    analysis.follow_ups.append(partial(over_scales, analysis, list(table.cells.index), scale, rescaled))


def list_tests(cells: Any, form: str) -> str:
    """A sentence of a table's first rows."""
    first = f"first {_TESTS_IN_SENTENCE} " * (len(cells) > _TESTS_IN_SENTENCE)
    rows = (f"{name}, {form.format_map(row)}" for name, row in cells.head(_TESTS_IN_SENTENCE).iterrows())
    return f"The {first}results were: {'; '.join(rows)}."


def over_scales(
    analysis: Analysis, names: Sequence[str], scale: float, rescaled: Callable[[float], Code]
) -> Iterator[Table]:
    """For a result that is a frame of tests: the same tests with the prior's scale halved and doubled."""
    import pandas as pd

    from jeffreys.averaging.paragraph import robustness_sentence

    with suppress(ValueError):  # A stretched beta's width has a limit.
        own = analysis.result.value["log_bf10"].set_axis(names)
        tests = {each: analysis.show(rescaled(each)).value for each in (scale / 2, 2 * scale)}
        logs = {each: frame["log_bf10"].set_axis(names) for each, frame in tests.items()}
        analysis.remarks.append(robustness_sentence(own, logs))
        cells = pd.DataFrame(
            {f"Scale {each:.3g}": log for each, log in sorted((logs | {scale: own}).items())}
        )
        yield Table("BF10 with the prior's scale halved and doubled", cells.map(format_bayes_factor))


def usual_pairs(analysis: Analysis, study: Code, result: Any) -> Iterator[Table]:
    """For a report on an average: the levels of each factor of several, and those within a supported interaction."""
    raw, evidence = study.value.raw, result.term_evidence()["log_bf_incl"]
    if len(raw.units) > 1 or (raw.units and not study.value.has_normal_errors):
        return  # Each pair would take as long as the whole average.
    for term, names in raw.terms.items():
        sizes = {name: len(study.value.design.variables[name].levels or ()) for name in names}
        factor, *within = sorted(sizes, key=sizes.__getitem__)
        pairs = math.comb(sizes[factor], 2) * math.prod(sizes[name] for name in within)
        is_open = conclusion(evidence.get(term, 0)) > 0 if within else pairs > 1
        if is_open and len(within) < 2 and 0 < pairs <= _MOST_UNASKED:
            with suppress(ValueError):  # Such as a pair that has no variance.
                found = analysis.show(jf.call("post_hoc", study, factor, within=within or None))
                yield _pairs_table(study, found.value, " within ".join([factor, *within]), 2**-0.5)


def _pairs_table(study: Code, pairs: Any, factor: str, scale: float) -> Table:
    # A column of levels such as 0.5 and 1 holds them all as floats.
    pairs = pairs.assign(
        **pairs.filter(["first", "second", "within"]).select_dtypes(float).map("{:.15g}".format)
    )
    names = [f"{first} - {second}" for first, second in zip(pairs["first"], pairs["second"], strict=True)]
    if "within" in pairs:
        names = [f"{name} in {level}" for name, level in zip(names, pairs["within"], strict=True)]
    odds = {"BF10": "log_bf10", "Prior odds": "log_prior_odds", "Posterior odds": "log_posterior_odds"}
    cells = pairs[list(odds.values())].map(format_bayes_factor).set_axis(list(odds), axis=1)
    estimates = pairs[["estimate", "lower", "upper", "difference"]].map("{:.3g}".format)
    notes = [
        "BF10 is not corrected for the number of pairs; the prior and posterior odds are.",
        f"The estimate and its 95% interval are of δ, first minus second, under a two-sided Cauchy prior with scale "
        f"{scale:.3g}. The difference is "
        + ("in the data's units." if study.value.has_normal_errors else f"on the link scale. {_LINK_DELTA}"),
    ]
    if (pairs["test"] == "model").any():
        notes.append("A test in the model holds the other terms constant.")
    return Table(f"Post hoc tests of {factor}", cells.join([estimates, pairs["test"]]).set_axis(names), notes)
