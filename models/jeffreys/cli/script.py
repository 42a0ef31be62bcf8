"""Calls that remember their own source, so that a report's Python is the very analysis that ran."""

from __future__ import annotations

import math
import re
from functools import reduce
from typing import Any

import jeffreys


class Code:
    """A value, and the Python expression that gave it."""

    def __init__(self, source: str, value: Any) -> None:
        self.source, self.value = source, value

    def call(self, name: str, /, *arguments: Any, **named: Any) -> Code:
        """Call a method or function of this value. Keyword arguments that are None are left out."""
        named = {key: each for key, each in named.items() if each is not None}
        function = reduce(getattr, name.split("."), self.value)
        value = function(*map(_value, arguments), **{key: _value(each) for key, each in named.items()})
        written = [*map(_source, arguments), *(f"{key}={_source(each)}" for key, each in named.items())]
        return Code(f"{self.source}.{name}({', '.join(written)})", value)

    def unseeded(self) -> Code:
        """Without a closing `random_seed`, for a call that turned out to sample nothing."""
        return Code(re.sub(r", random_seed=\d+\)$", ")", self.source), self.value)

    def attribute(self, name: str) -> Code:
        return Code(f"{self.source}.{name}", getattr(self.value, name))

    def column(self, name: str | list[str]) -> Code:
        return Code(f"{self.source}[{name!r}]", self.value[name])


jf = Code("jf", jeffreys)


def _value(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_value(each) for each in argument]
    return argument.value if isinstance(argument, Code) else argument


def _source(argument: Any) -> str:
    if isinstance(argument, list):
        return f"[{', '.join(map(_source, argument))}]"
    if isinstance(argument, float) and not math.isfinite(argument):
        return f"float('{argument}')"
    return argument.source if isinstance(argument, Code) else repr(argument)


class Script:
    """The named steps of an analysis."""

    def __init__(self) -> None:
        self.imports = {"import jeffreys as jf"}
        self.lines: list[str] = []
        self.named: dict[str, Code] = {}

    def let(self, name: str, code: Code) -> Code:
        self.lines.append(f"{name} = {code.source}")
        self.named[name] = Code(name, code.value)
        return self.named[name]

    def show(self, code: Code) -> Code:
        self.lines.append(f"print({code.source})")
        return code

    def __str__(self) -> str:
        return "\n".join([*sorted(self.imports), "", *self.lines])
