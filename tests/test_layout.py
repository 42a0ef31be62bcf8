"""The shape of the code that docs/architecture.md promises."""

import ast
import importlib
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

import bridgestats
import jeffreys as jf
from jeffreys.core.study import Study
from jeffreys.core.term_study import TermStudy

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts): path
    for top in ("models", "bridge")
    for path in (ROOT / top).rglob("*.py")
}


def imported(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    return {node.module for node in nodes} | {
        f"{node.module}.{each.name}" for node in nodes for each in node.names
    }


def test_no_two_files_import_each_other():
    imports = {name: imported(path) for name, path in MODULES.items()}
    assert [(a, b) for a in imports for b in imports[a] if a in imports.get(b, ()) and a < b] == []


def test_no_folder_has_over_twenty_files():
    assert [folder for folder, n in Counter(path.parent for path in MODULES.values()).items() if n > 20] == []


def listed_members(base):
    page = (ROOT / "docs" / "architecture.md").read_text()
    table = page.split(f"| `{base.__name__}` | Gives")[1].split("\n\n")[0]
    return set(re.findall(r"^\| \**`(\w+)`", table, re.MULTILINE))


def members(classes):
    names = {name for each in classes for name in (*vars(each), *inspect.get_annotations(each))}
    return {name for name in names if name == "__str__" or not name.startswith("__")} - {
        "_abc_impl",
        "is_integrated",
    }


@pytest.mark.parametrize("base", [jf.EffectStudy, TermStudy])
def test_a_base_lists_at_most_twelve_members(base):
    assert len(listed_members(base)) <= 12
    assert listed_members(base) <= members(base.__mro__)


def test_no_family_overrides_over_twelve_members_public_or_private():
    overridden, packages = {}, ("jeffreys.studies.", "jeffreys.user_model.")
    for name in (name for name in MODULES if name.startswith(packages)):
        for family in vars(importlib.import_module(name.removesuffix(".__init__"))).values():
            if inspect.isclass(family) and Study in family.__mro__ and family.__module__ == name:
                own = [each for each in family.__mro__ if each.__module__.startswith(packages)]
                overridden[family.__name__] = members(own) & members({*family.__mro__} - {*own})
    assert {"TTest", "Anova", "Contingency", "ModelStudy"} <= overridden.keys()
    assert {name: each for name, each in overridden.items() if len(each) > 12} == {}


@pytest.mark.parametrize("package", [jf, jf.plots, jf.datasets, bridgestats], ids=lambda each: each.__name__)
def test_every_public_name_explains_its_arguments_and_has_an_example(package):
    lacking = []
    for name in package.__all__:
        if callable(each := getattr(package, name)):
            text = inspect.getdoc(each) or ""
            is_made_by_users = inspect.isfunction(each) or issubclass(
                each, (jf.EffectStudy, jf.Terms.__base__)
            )
            arguments = inspect.signature(each).parameters if is_made_by_users else []
            lacking += [f"{name}: {word}" for word in [">>>", *arguments] if word not in text]
    assert lacking == []
