"""The test of one variable's counts against the shares that were expected."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Annotated, Any

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.command import Command, Counted
from jeffreys.cli.hypotheses import read_hypothesis
from jeffreys.cli.options import HYPOTHESIS
from jeffreys.cli.script import jf
from jeffreys.cli.verbs import weigh
from jeffreys.description import Table

_NAMES = ("Dirichlet", "PointNull", "Order")
_MOST_ESTIMATES = 20


@dataclass(frozen=True, kw_only=True)
class Multinomial(Command, Counted):
    """Test whether categories have the shares that were expected, or follow an order.

    ```
    jeffreys multinomial --counts "315, 108, 101, 32" --expected "9, 3, 3, 1"
    jeffreys multinomial --counts "yes=40, no=25, unsure=12" --order "yes > no > unsure" --null Dirichlet
    jeffreys multinomial data.csv --value site --expected "A=0.4, B=0.2, C=0.2, D=0.2"
    ```
    """

    title = "Bayesian multinomial test"

    value: str | None = None
    "The column of categories."
    counts: str | None = None
    """The counts, with or without names; unnamed categories are p1, p2 and so on. With a file, a column that
    says how many observations each row stands for."""
    expected: Annotated[str | None, HYPOTHESIS] = None
    "The shares, ratios or counts under H0, by name if the data are a file. By default all are equal."
    order: Annotated[str | None, HYPOTHESIS] = None
    """Cut H1 to an order of the categories' shares, such as "a > b = c" or "a > (b, c)"."""
    alternative: Annotated[str, HYPOTHESIS] = "Dirichlet(1)"
    "H1: `Dirichlet(a)`, where a is the prior count of each category."
    null: Annotated[str, HYPOTHESIS] = "PointNull"
    "H0: `PointNull` is the expected shares, `Dirichlet` leaves them free, and `Order('a < b')` is a rival order."

    def run(self, analysis: Analysis) -> None:
        self.require_one_form("counts", "file value [counts]")
        shares = None if self.expected is None else _numbers(self.expected, "--expected")
        if self.file is None:
            study = jf.call("Multinomial", _numbers(str(self.counts), "--counts"), expected=shares)
        elif isinstance(shares, list):
            raise ValueError('with a file, --expected names each category, as in "yes=0.6, no=0.4"')
        else:
            data = self.read_labels(analysis, self.value)
            study = jf.call("Multinomial.from_frame", data, self.value, expected=shares, counts=self.counts)
            analysis.record(data, int(data.value.isna().any(axis=1).sum()))
        prior = read_hypothesis(self.alternative, "--alternative", _NAMES)
        if self.order is not None and not hasattr(prior.value, "ordered"):
            raise ValueError("--order cuts a Dirichlet prior, which --alternative is not")
        arguments = [
            analysis.let("study", study),
            analysis.let("alternative", prior if self.order is None else prior.call("ordered", self.order)),
            analysis.let("null", read_hypothesis(self.null, "--null", _NAMES)),
        ]
        # Under an order, each point of a sweep would be a sum of its own.
        is_free = not any(
            getattr(each.value, name, None) for each in arguments for name in ("order", "pairs")
        )
        estimated = list(study.value.parameters)[:_MOST_ESTIMATES] if hasattr(prior.value, "ordered") else []
        weigh(analysis, arguments, also=estimated, is_swept=is_free)
        analysis.descriptives = partial(_counts, analysis)


def _counts(analysis: Analysis) -> Iterator[Table]:
    study = analysis.named["study"]
    counts, expected = analysis.show(jf.call("descriptives", study)).value, study.value.expected
    observed = counts["Observed"].to_numpy()
    cells = counts.map("{:,}".format)
    cells["Expected"] = [f"{each:,.1f}" for each in observed.sum() * expected]
    cells["Observed share"] = [f"{each:.3f}" for each in observed / observed.sum()]
    cells["Expected share"] = [f"{each:.3f}" for each in expected]
    yield Table("Counts", cells)


def _numbers(text: str, option: str) -> Any:
    """A list, or a dict if every number has a name."""
    separator = "[,;]" if re.search("[,;]", text) else r"\s+"
    items = [each.strip().rpartition("=") for each in re.split(separator, text.strip())]
    names = [name.strip() for name, _, _ in items]
    try:
        # A leading zero is the mark of a thousands separator, as in 1,050.
        if not any(re.match(r"0\d", number) for _, _, number in items):
            numbers = [float(Fraction(number)) for _, _, number in items]
            if not any(names) or (all(names) and len(set(names)) == len(names)):
                return dict(zip(names, numbers, strict=True)) if any(names) else numbers
    except (ValueError, ZeroDivisionError):
        pass
    raise ValueError(f'{option} takes numbers such as "9, 3, 1" or "a=9, b=3, c=1", not {text!r}')
