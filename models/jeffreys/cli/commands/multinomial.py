"""The test of one variable's counts against the shares that were expected."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from jeffreys.cli.hypotheses import read_hypothesis
from jeffreys.cli.options import DATA, HYPOTHESES, Settings, require_one_form
from jeffreys.cli.output import delivered
from jeffreys.cli.script import jf
from jeffreys.cli.verbs import weigh

_NAMES = ("Dirichlet", "PointNull", "Order")
_MOST_ESTIMATES = 20


def multinomial(
    file: Annotated[Path | None, Parameter(group=DATA)] = None,
    *,
    value: Annotated[str | None, Parameter(group=DATA)] = None,
    counts: Annotated[str | None, Parameter(group=DATA)] = None,
    expected: Annotated[str | None, Parameter(group=HYPOTHESES)] = None,
    order: Annotated[str | None, Parameter(group=HYPOTHESES)] = None,
    alternative: Annotated[str, Parameter(group=HYPOTHESES)] = "Dirichlet(1)",
    null: Annotated[str, Parameter(group=HYPOTHESES)] = "PointNull",
    settings: Settings = Settings(),
) -> None:
    """Test whether categories have the shares that were expected, or follow an order.

    ```
    jeffreys multinomial --counts "315, 108, 101, 32" --expected "9, 3, 3, 1"
    jeffreys multinomial --counts "yes=40, no=25, unsure=12" --order "yes > no > unsure" --null Dirichlet
    jeffreys multinomial data.csv --value site --expected "A=0.4, B=0.2, C=0.2, D=0.2"
    ```

    Parameters
    ----------
    file
        A CSV, TSV, Excel, SPSS or Stata file with one row for each observation, or with --counts.
    value
        The column of categories.
    counts
        The counts, with or without names; unnamed categories are p1, p2 and so on. With a file, a column that
        says how many observations each row stands for.
    expected
        The shares, ratios or counts under H0, by name if the data are a file. By default all are equal.
    order
        Cut H1 to an order of the categories' shares, such as "a > b = c" or "a > (b, c)".
    alternative
        H1: `Dirichlet(a)`, where a is the prior count of each category.
    null
        H0: `PointNull` is the expected shares, `Dirichlet` leaves them free, and `Order('a < b')` is a rival order.
    """
    with delivered("Bayesian multinomial test", settings) as analysis:
        require_one_form({"file": file, "value": value, "counts": counts}, "counts", "file value [counts]")
        shares = None if expected is None else _numbers(expected, "--expected")
        if file is None:
            study = jf.call("Multinomial", _numbers(str(counts), "--counts"), expected=shares)
        elif isinstance(shares, list):
            raise ValueError('with a file, --expected names each category, as in "yes=0.6, no=0.4"')
        else:
            data = analysis.read(file, numbers=None if counts is None else [counts], labels=[value])
            study = jf.call("Multinomial.from_frame", data, value, expected=shares, counts=counts)
            analysis.record(data, int(data.value.isna().any(axis=1).sum()))
        prior = read_hypothesis(alternative, "--alternative", _NAMES)
        if order is not None and not hasattr(prior.value, "ordered"):
            raise ValueError("--order cuts a Dirichlet prior, which --alternative is not")
        arguments = [
            analysis.let("study", study),
            analysis.let("alternative", prior if order is None else prior.call("ordered", order)),
            analysis.let("null", read_hypothesis(null, "--null", _NAMES)),
        ]
        # Under an order, each point of a sweep would be a sum of its own.
        is_free = not any(
            getattr(each.value, name, None) for each in arguments for name in ("order", "pairs")
        )
        estimated = list(study.value.parameters)[:_MOST_ESTIMATES] if hasattr(prior.value, "ordered") else []
        weigh(analysis, arguments, also=estimated, is_swept=is_free)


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
