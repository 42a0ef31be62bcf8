"""A command's run: the Python that it executes, the files that it reads, and what it prints."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jeffreys.cli.options import Settings, chosen_seed
from jeffreys.cli.script import Code, Script, jf
from jeffreys.comparison.wording import dropped_note
from jeffreys.description import Description, Fact, Table


class Source(NamedTuple):
    """A data file, and what became of its rows."""

    file: str
    used: int
    dropped: int
    notes: Sequence[str]

    def lines(self) -> list[str]:
        dropped = f"{self.dropped} dropped" + " for a missing value" * bool(self.dropped)
        return [f"{self.file}: {self.used} rows used, {dropped}.", *self.notes]


class Figure(NamedTuple):
    caption: str
    #: The name of a function in `jf.plots`, and its argument.
    plot: str
    subject: Code
    inches_high: float = 4.2
    options: Mapping[str, Any] = {}

    def source(self) -> str:
        arguments = [self.subject.source, *(f"{name}={value!r}" for name, value in self.options.items())]
        return f"jf.plots.{self.plot}({', '.join(arguments)})"


@contextmanager
def file_rows(data: Code) -> Iterator[None]:
    """Have a study's refusal name the file's row, in place of a position in the frame."""
    try:
        yield
    except ValueError as error:
        rows, text = (
            data.value.index,
            re.sub(r"at index \[(\d+)\]", r"in row \1 (counting from 0)", str(error)),
        )
        raise ValueError(
            re.sub(r"(\d+) \(counting from 0\)", lambda at: str(rows[int(at[1])]), text)
        ) from None


class Analysis(Script):
    """The steps of a command, which end in `conclude`."""

    description: Description
    #: A function, so that only a report pays for them.
    figures: Callable[[], Iterable[Figure]]
    #: Likewise, the tests that follow the main one: of pairs of levels, and of the model's assumptions.
    follow_ups: list[Callable[[], Iterable[Table]]]
    #: Likewise, the descriptives and the pictures of the data, where they are not those of the studies' own rows.
    descriptives: Callable[[], Iterable[Table]] | None = None
    pictures: Callable[[], Iterable[Figure]] | None = None
    #: The terms of a formula that were tested, the best supported first.
    foremost: Sequence[str] = ()
    result: Code
    #: None if nothing was sampled.
    seed: int | None = None

    def __init__(self, title: str, settings: Settings) -> None:
        super().__init__()
        self.title, self.settings = title, settings
        self.sources: list[Source] = []
        #: Sentences that the follow-ups add to a report's paragraph.
        self.remarks: list[str] = []
        self.figures, self.follow_ups = list, []

    def read(self, file: Path | None, name: str = "data", **roles: Any) -> Code:
        """Read a file. Among the columns of a role, None stands for an option that was not given."""
        for role in roles.keys() & {"numbers", "labels", "text"}:
            roles[role] = [column for column in roles[role] if column is not None] or None
        self.imports.add("import jeffreys.cli")
        return self.let(name, jf.call("cli.read_table", str(file), **roles, **vars(self.settings.reading)))

    def run(self, verb: str, *arguments: Any, **named: Any) -> tuple[Code, int]:
        """Call a verb by the method that was asked for. Also gives the seed, in case it sampled."""
        computing = self.settings.computing
        seed = chosen_seed(computing.seed)
        return jf.call(verb, *arguments, **named, method=computing.method, random_seed=seed), seed

    def record(self, data: Code, dropped: int, use: Sequence[str] = ()) -> None:
        """Note how many of a file's rows were dropped and, if the study does not say, how columns were used."""
        about = data.value.attrs
        used = len(data.value) - dropped - about.get("left_out", 0)
        self.sources.append(Source(about["file"], used, dropped, [*about["notes"], *use]))

    def conclude(self, found: Code, description: Description, seed: int | None = None) -> Code:
        """Take a verb's result, with its seed if it sampled."""
        # The lines about the files already count the rows that were dropped.
        said = dropped_note(sum(source.dropped for source in self.sources))
        self.description = description._replace(
            notes=[each for each in description.notes if each not in said]
        )
        self.seed, self.result = seed, self.let("result", found.unseeded() if seed is None else found)
        return self.show(self.result)

    def average(self, *arguments: Any, **named: Any) -> Code:
        found, seed = self.run("average", *arguments, **named)
        return self.conclude(found, found.value.description(), None if found.value.is_exact else seed)

    def extend(self, facts: Sequence[Fact] = (), /, **values: Any) -> None:
        self.description = self.description.extended(facts, values)

    def note(self, text: str) -> None:
        self.description = self.description._replace(notes=[*self.description.notes, text])

    def data_lines(self) -> list[str]:
        return [line for source in self.sources for line in source.lines()]

    def text(self) -> str:
        text = "\n".join([*self.data_lines(), "", self.description.text()]).lstrip("\n")
        return text if self.seed is None else f"{text}\nSeed: {self.seed}"

    def json(self) -> str:
        values: dict[str, Any] = {"seed": self.seed}
        if self.sources:
            values["rows_used"] = sum(source.used for source in self.sources)
            values["rows_dropped"] = sum(source.dropped for source in self.sources)
            values["file_notes"] = [note for source in self.sources for note in source.notes]
        return self.description.extended(values=values).json()
