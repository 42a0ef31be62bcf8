"""What a command is, and the options that name a file's columns."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from jeffreys.cli.analysis import Analysis
from jeffreys.cli.files.labels import at_most_two_labels, find_label
from jeffreys.cli.options import EffectHypotheses, Settings, spelt
from jeffreys.cli.script import Code
from jeffreys.cli.verbs import effect_name, weigh
from jeffreys.data.raw import listed


@dataclass(frozen=True, kw_only=True)
class Command(ABC):
    """A command's fields are its options, and its docstring is its help."""

    title: ClassVar[str]
    settings: Settings = Settings()

    @abstractmethod
    def run(self, analysis: Analysis) -> None:
        """Take the analysis as far as `conclude`."""

    def require_one_form(self, *forms: str) -> None:
        """Require the data in one of these forms, each a list of options. Those in brackets are optional."""
        needs = {form: {name for name in form.split() if name[0] != "["} for form in forms}
        allows = {form: {name.strip("[]") for name in form.split()} for form in forms}
        options = set().union(*allows.values())
        given = [name for name, value in vars(self).items() if name in options and value is not None]
        if any(needs[form] <= {*given} <= allows[form] for form in forms):
            return
        shared = {form: len(allows[form].intersection(given)) for form in forms}
        near = [form for form in forms if shared[form] == max(shared.values())]
        ways = "; or ".join(re.sub(r"\w+", lambda name: spelt(name[0]), form) for form in near)
        fault = "is not enough" if shared[near[0]] == len(given) else "do not go together"
        problem = f"{' '.join(map(spelt, given))} {fault}" if given else "there are no data"
        raise ValueError(f"{problem}: give {ways}")


@dataclass(frozen=True, kw_only=True)
class EffectCommand(Command):
    """The test of one effect, given as summary numbers or as columns of a file."""

    #: The names of the study's class and of its default prior.
    family: ClassVar[str]
    prior: ClassVar[str] = "Cauchy"
    #: Other parameters to estimate.
    also: ClassVar[tuple[str, ...]] = ()
    hypotheses: EffectHypotheses = EffectHypotheses()

    @abstractmethod
    def study(self, analysis: Analysis, name: str = "data") -> Code:
        """The study. The script calls its file, if it has one, `name`."""

    def priors(self, analysis: Analysis, given: EffectHypotheses) -> tuple[Code, Code]:
        return given.read(analysis, self.prior)

    def run(self, analysis: Analysis) -> None:
        study = analysis.let("study", self.study(analysis))
        priors = self.priors(analysis, self.hypotheses)
        weigh(analysis, [study, *priors], effect=effect_name(study), also=self.also)


@dataclass(frozen=True)
class File:
    file: Path | None = None
    "A CSV, TSV, Excel, SPSS or Stata file."


@dataclass(frozen=True, kw_only=True)
class Counted(File):
    counts: str | None = None
    "A column that says how many observations each row of the file stands for. By default, one."

    def read_labels(self, analysis: Analysis, *columns: str | None, name: str = "data") -> Code:
        return analysis.read(self.file, name, numbers=[self.counts], labels=columns)


@dataclass(frozen=True, kw_only=True)
class Grouped:
    group: str | None = None
    "The column that puts each row in one of two groups. Differences are first minus second."
    order: tuple[str, str] | None = None
    "The first and the second group, which may be two of several. By default sorted, or by their SPSS codes."

    def read_order(self, data: Code) -> list[Any] | None:
        """The two groups that were named, which may be two of several."""
        column = data.value[self.group]
        if self.order is None:
            at_most_two_labels(column, "choose two with --order")
            return None
        chosen = [find_label(each, list(column.cat.categories), "--order") for each in self.order]
        if len(others := column[column.notna() & ~column.isin(chosen)]):
            data.value.attrs["left_out"] = len(others)
            data.value.attrs["notes"].append(
                f"The {len(others)} rows of {listed(others.unique())} are left out."
            )
        return chosen


@dataclass(frozen=True, kw_only=True)
class Matched(Grouped):
    subject: str | None = None
    "With --group, the column that pairs the rows."
    mu: float | None = None
    "The test value: the mean, median or difference under H0. By default 0."
