"""The questions that follow a test of terms: one slope or contrast, or every pair of levels."""

from __future__ import annotations

from typing import Any

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.options import EffectHypotheses
from jeffreys.cli.script import Code, jf
from jeffreys.cli.verbs import effect_name, weigh
from jeffreys.comparison.wording import format_bayes_factor
from jeffreys.description import Description, Fact, Table

_PAIRS_IN_SENTENCE = 15
_SIDES = {"two-sided": "", "greater": ", δ > 0", "less": ", δ < 0"}


def weigh_effect(
    analysis: Analysis, study: Code, contrast: str, hypotheses: EffectHypotheses, *, standardised: bool
) -> None:
    effect = analysis.let("effect", study.call("effect", contrast, standardised=standardised and None))
    parameter = effect.value.parameter
    default = getattr(parameter.default, "scale", None)
    if default is None and hypotheses.scale is None and hypotheses.alternative in (None, *_SIDES):
        raise ValueError(
            'an unstandardised effect has no default prior: give one in its units, as in --alternative "Normal(0, 5)"'
        )
    # Each step of a sequential analysis would be a fit of its own.
    weigh(
        analysis,
        [effect, *hypotheses.read(analysis, "Cauchy", default)],
        effect=effect_name(effect),
        sweeps=["robustness"],
    )


def compare_pairs(analysis: Analysis, study: Code, factor: str, **options: Any) -> None:
    if analysis.settings.computing.method == "bridge":
        raise ValueError("--post-hoc is by quadrature: for the bridge, name one pair with --effect")
    found = jf.call("post_hoc", study, factor, **options)
    pairs, direction = found.value, options["direction"]
    prior = f"δ ~ {jf.value.Cauchy(0, options['scale'] or 2**-0.5)}{_SIDES[direction]}"
    names = [f"{first} - {second}" for first, second in zip(pairs["first"], pairs["second"], strict=True)]
    if "within" in pairs:
        names = [f"{name} in {level}" for name, level in zip(names, pairs["within"], strict=True)]
    odds = {"BF10": "log_bf10", "prior odds": "log_prior_odds", "posterior odds": "log_posterior_odds"}
    cells = pairs[list(odds.values())].map(format_bayes_factor).set_axis(list(odds), axis=1)
    estimates = pairs[["estimate", "lower", "upper", "difference"]].map("{:.4g}".format)
    cells = cells.join([estimates, pairs["test"]]).set_axis(names)
    notes = [
        "BF10 is not corrected for the number of pairs; the prior and posterior odds are.",
        "The estimate and its 95% interval are of δ, first minus second, under the two-sided prior. The "
        "difference is in the data's units, or on a GLM's link scale.",
    ]
    listed = "; ".join(
        f"{name}, {row['BF10']} ({row['posterior odds']})"
        for name, row in cells[:_PAIRS_IN_SENTENCE].iterrows()
    )
    first = f"the first {_PAIRS_IN_SENTENCE} " * (len(cells) > _PAIRS_IN_SENTENCE)
    description = Description(
        facts=[Fact("Study", str(study.value), ""), Fact("H1", prior), Fact("H0", "δ = 0")],
        tables=[Table(f"Post hoc tests of {factor}", cells, notes)],
        sentence=f"{study.value}; for {first}pairs of {factor}, with {prior} against δ = 0, the uncorrected BF10 "
        f"(and the posterior odds, corrected for the number of pairs) are: {listed}.",
        values={"study": str(study.value), "alternative": prior, "pairs": pairs.to_dict("records")},
    )
    analysis.conclude(found, description)
    analysis.figures = list
