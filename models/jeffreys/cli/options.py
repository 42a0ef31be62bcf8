"""Options that several commands share."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, Token

import jeffreys
from jeffreys.cli.hypotheses import EFFECTS, NULLS, read_hypothesis
from jeffreys.cli.script import Code, Script, jf

HYPOTHESES = Group("Hypotheses", sort_key=2)
COMPUTING = Group("Computing", sort_key=3)
OUTPUT = Group("Output", sort_key=4)
FILES = Group("Reading files", sort_key=5)
HYPOTHESIS = Parameter(group=HYPOTHESES)

_DIRECTIONS = ("two-sided", "greater", "less")
_WIDTHS = {"Cauchy": "scale", "Normal": "scale", "StretchedBeta": "kappa"}


def _whole(_: object, tokens: Sequence[Token]) -> int:
    """The parser's own conversion would round 20.5."""
    text = tokens[0].value
    if not re.fullmatch(r"-?\d+(\.0|e\d\d?)?", text):
        raise ValueError(f"{text!r} is not a whole number")
    return int(Decimal(text))


Whole = Annotated[int | None, Parameter(converter=_whole)]
Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Direction = Literal["two-sided", "greater", "less"]


def spelt(name: str) -> str:
    """An option as it is typed."""
    return name.upper() if name in ("file", "formula") else "--" + name.replace("_", "-")


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    json: bool = False
    "Print JSON, and nothing else, on standard output."
    report: Path | None = None
    "Write one HTML page with a paragraph for a paper, descriptives, tests, plots and the Python that reproduces it."
    export: Path | None = None
    "Write the report's tables, as CSV and LaTeX, and its figures, as PDF and PNG, into this folder."
    force: bool = False
    "Let --report and --export replace files that exist."


@Parameter(name="*", group=COMPUTING)
@dataclass(frozen=True, kw_only=True)
class Computing:
    method: Literal["auto", "bridge", "quadrature"] = "auto"
    "`bridge` samples each PyMC model and shows quadrature beside it; `auto` takes quadrature if it exists."
    seed: Whole = None
    "The same seed gives the same numbers. By default a run that samples picks one and reports it."


def chosen_seed(seed: int | None) -> int:
    if seed is not None and seed < 0:
        raise ValueError(f"--seed must be 0 or more, not {seed}")
    return secrets.randbelow(10**9) if seed is None else seed


@Parameter(name="*", group=FILES)
@dataclass(frozen=True, kw_only=True)
class Reading:
    missing: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    "A further code for a missing value, such as -99, or age=99 for one column. Repeat for several."
    label: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    "A label or number to take as written, though it looks like a missing value or a slip, such as NA."
    decimal: Literal[".", ","] | None = None
    "The decimal mark, where the file leaves it open, as in 1,234."
    sheet: str | None = None
    "The sheet of a workbook. By default, the one that has the columns."
    encoding: str | None = None
    "The encoding of a text file that is not UTF-8, such as cp1252."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of every command that analyses data."""

    computing: Computing = Computing()
    output: Output = Output()
    reading: Reading = Reading()
    sequential: Annotated[bool, Parameter(group=OUTPUT)] = False
    "Also draw the evidence as the rows come in. The file must be in the order that they were collected."


@Parameter(name="*", group=HYPOTHESES)
@dataclass(frozen=True, kw_only=True)
class EffectHypotheses:
    direction: Direction = "two-sided"
    "One-sided: `greater` is above the test value, or the first group above the second."
    scale: float | None = None
    "The width of the default prior: a Cauchy's scale, a normal's SD, or a stretched beta's width."
    alternative: str | None = None
    """H1, in quotes: `Cauchy(loc, scale)`, `Normal(loc, scale)`, `StudentT(loc, scale, df)`, `Beta(a, b)`,
    `StretchedBeta(kappa)`, `Point(value)`, `Mixture([H, H], [weight, weight])`, or any null. Each can end in
    `.greater()`, `.less()`, `.between(a, b)` or `.outside(a, b)`."""
    null: str | None = None
    """H0, in quotes: `PointNull` (the default), `IntervalNull(lower, upper)`, `PeriNull(scale)`,
    `PeriPointNull(scale, weight)`, `ShrinkingPeriNull(c)`, or any alternative."""

    @property
    def has_prior(self) -> bool:
        """Whether a prior was given, as it must be for an effect that has no default."""
        return self.scale is not None or self.alternative not in (None, *_DIRECTIONS)

    def read(self, script: Script, default: str, width: float | None = None) -> tuple[Code, Code]:
        alternative, null = self.pair(default, width)
        return script.let("alternative", alternative), script.let("null", null)

    def pair(self, default: str, width: float | None = None) -> tuple[Code, Code]:
        """The alternative and the null, for a family whose default prior has this name and any unusual width."""
        text: str | None = self.alternative
        direction: str | None = self.direction
        if text in _DIRECTIONS and direction == "two-sided":  # As SciPy and R spell it.
            text, direction = None, text
        if self.scale is not None and (text or default not in _WIDTHS):
            raise ValueError(
                "--scale sets the width of a default Cauchy, normal or stretched beta; use --alternative"
            )
        prior = jf.call(default, **{_WIDTHS.get(default, ""): width if self.scale is None else self.scale})
        null = read_hypothesis(self.null or "PointNull", "--null", NULLS + EFFECTS)
        if isinstance(interval := null.value, jeffreys.IntervalNull):
            if interval.prior is None and self.scale is not None:
                null = jf.call("IntervalNull", interval.lower, interval.upper, prior)
            prior = null.call("rival", prior)
        alternative = prior if text is None else read_hypothesis(text, "--alternative", EFFECTS + NULLS)
        if direction != "two-sided":
            alternative = alternative.call(str(direction))
        return alternative, null
