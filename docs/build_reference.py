"""Write reference.md from the docstrings of the public names."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import bridgestats
import jeffreys as jf
from jeffreys.core.study import Study
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis
from jeffreys.hypotheses.model_priors import ModelPrior

SHARED = {Study: ["model"], EffectHypothesis: ["between", "outside", "greater", "less"]}


def signature(function):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(parameters))


def markdown(docstring):
    """NumPy-style sections as a bold heading and a list."""
    head, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring or "", flags=re.MULTILINE)
    parts = [head.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```text\n{body.strip().replace('  # doctest: +SKIP', '')}\n```")
            continue
        entries = re.findall(r"^(\S.*)\n?((?:[ \t]+.*\n?)*)", body, re.MULTILINE)
        listed = [f"- `{name}` {' '.join(text.split())}".rstrip() for name, text in entries]
        parts.append("\n".join([f"**{title}**", "", *listed]))
    return "\n\n".join(parts)


def members(owner, names):
    for name in names:
        member = getattr(owner, name)
        is_value = isinstance(member, (property, cached_property))
        if is_value or inspect.isroutine(member):
            summary = " ".join((inspect.getdoc(member) or "").split("\n\n")[0].split())
            yield f"- `.{name}{'' if is_value else signature(member)}` {summary}".rstrip()


def entry(prefix, name, value):
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    parts = [f"### {prefix}{name}"] + ([] if is_error else [f"`{name}{signature(value)}`"])
    parts.append(markdown(inspect.getdoc(value)))
    if inspect.isclass(value):
        own = [each for each in vars(value) if not each.startswith("_")]
        if issubclass(value, (Study, Hypothesis, ModelPrior)) and value is not jf.Posterior:
            # Beyond constructors, their methods are for the verbs to call.
            own = [each for each in own if each.startswith("from_")]
        own = [each for each in own if each not in ("pieces", "describe", "settle")]
        parts.append("\n".join(members(value, own)))
    return "\n\n".join(filter(None, parts))


def reference():
    parts = ["# Reference", "Built from the docstrings by `make reference`."]
    for base, names in SHARED.items():
        parts += [f"## Every {'study' if base is Study else 'hypothesis about one effect'}"]
        parts += ["\n".join(members(base, names))]
    seen = set()
    for module in (jf, jf.planning, jf.plots, jf.datasets, bridgestats):
        parts.append(f"## {module.__name__}")
        prefix = "" if module is jf else module.__name__.removeprefix("jeffreys.") + "."
        for name in sorted(module.__all__, key=str.casefold):
            value = getattr(module, name)
            if callable(value) and value not in seen:
                seen.add(value)
                parts.append(entry(prefix, name, value))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference())
