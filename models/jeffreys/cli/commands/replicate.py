"""The evidence that a replication adds."""

import re
from dataclasses import dataclass, fields
from functools import partial
from typing import Annotated, Literal

from cyclopts import CycloptsError, Parameter

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.app import command_named, new_app
from jeffreys.cli.assumptions import of_replication
from jeffreys.cli.command import Command, EffectCommand
from jeffreys.cli.options import HYPOTHESIS, EffectHypotheses
from jeffreys.cli.verbs import effect_name, weigh
from jeffreys.core.group_order import Groups, is_opposite, spelt_alike
from jeffreys.data.names import require_known

_USUAL = "ttest", "binomial", "correlation", "proportions", "rate", "estimate"
# These share their options with the others, so a study asks for one with test=.
_NAMED = "welch", "robust-ttest", "mann-whitney", "signed-rank", "kendall"


@dataclass(frozen=True, kw_only=True)
class Replicate(Command):
    """The evidence that a replication adds to an original study.

    Each study takes the data options of `ttest`, `binomial`, `correlation`, `proportions`, `rate` or `estimate`,
    written as name=value. A file's groups need `order=`, unless the other study has the same labels;
    then both take the original's order.
    For `welch`, `robust-ttest`, `mann-whitney`, `signed-rank` or `kendall`, give each study that name in `test=`.

    ```
    jeffreys replicate --original t=2 n1=47 n2=43 --new t=-0.4 n1=120 n2=118
    jeffreys replicate --original r=0.4 n=40 --new r=0.15 n=200 --direction greater
    jeffreys replicate --original test=kendall tau=0.3 n=40 --new test=kendall tau=0.1 n=200
    jeffreys replicate --original successes=15 trials=20 --new successes=58 trials=100
    jeffreys replicate --original t=2 n1=47 n2=43 --new data.csv value=score group=arm order=drug,placebo
    ```
    """

    title = "Replication Bayes factor"

    original: Annotated[list[str], Parameter(consume_multiple=True)]
    "The original study, whose posterior is the prior for the new one."
    new: Annotated[list[str], Parameter(consume_multiple=True)]
    "The replication."
    share: Annotated[Literal["effect", "all"], HYPOTHESIS] = "effect"
    "With `effect`, each study has its own mean and variance. `all` pools the observations."
    hypotheses: EffectHypotheses = EffectHypotheses()

    def run(self, analysis: Analysis) -> None:
        designs = {"original": _design(self.original, "--original"), "new": _design(self.new, "--new")}
        studies = [analysis.let(name, each.study(analysis, f"{name}_data")) for name, each in designs.items()]
        _require_known_order(list(designs.values()), [study.value.groups for study in studies])
        arguments = [*studies, *designs["new"].priors(analysis, self.hypotheses)]
        weigh(analysis, arguments, effect=effect_name(studies[1]), verb="replication", share=self.share)
        analysis.follow_ups.append(partial(of_replication, analysis, studies))


def _require_known_order(designs: list[EffectCommand], groups: list[Groups]) -> None:
    """A file's groups come sorted, which has no bearing on the sign of another study's difference."""
    columns = [getattr(each, "paired", None) or getattr(each, "independent", None) for each in designs]
    named = [labels or names for labels, names in zip(groups, columns, strict=True)]
    if not all(groups) and is_opposite(*named):
        raise ValueError("the studies take their columns in opposite orders: give both the same order")
    keys = [each and set(spelt_alike(each)) for each in named]
    for design, labels in zip(designs, groups, strict=True):
        if labels and keys[0] != keys[1] and not getattr(design, "order", None):
            raise ValueError(
                "the other study does not name the same groups, so say which comes first in its difference: "
                f"add order={labels[0]},{labels[1]} or order={labels[1]},{labels[0]} to the file"
            )


def _design(words: list[str], option: str) -> EffectCommand:
    """Read name=value pairs as the options of whichever kind of study knows most of them."""
    tokens, names, kinds = [], set(), list(_USUAL)
    for word in (each for typed in words for each in re.split(r"[,\s]+(?=[\w-]+=)", typed.rstrip(","))):
        name, is_pair, value = word.partition("=")
        names.add(name.replace("-", "_"))
        if name == "test":
            require_known(value, _NAMED, "test")
            kinds = [value]
        elif name in ("order", "paired", "independent", "controls"):
            tokens += [f"--{name}", *value.split(",")]
        else:
            tokens.append(f"--{word}" if is_pair else word)
    kind = max(
        map(command_named, kinds),
        key=lambda each: len(names & {field.name for field in fields(each)} - {"n"}),
    )

    parser = new_app(option)
    parser.default(kind)
    try:
        design: EffectCommand = parser(tokens)
    except CycloptsError as error:
        raise ValueError(f"{option} takes name=value pairs, such as t=2 n1=47 n2=43. {error}") from None
    if (design.hypotheses, design.settings) != (kind.hypotheses, kind.settings):
        raise ValueError(
            f"{option} takes only a study's data: give other options apart, as in --direction greater"
        )
    return design
