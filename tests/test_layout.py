"""The shape of the code that docs/architecture.md promises."""

import ast
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

import bridgestats
import jeffreys as jf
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


@pytest.mark.parametrize("base", [jf.EffectStudy, TermStudy])
def test_families_override_at_most_twelve_members_all_listed(base):
    page = (ROOT / "docs" / "architecture.md").read_text()
    table = page.split(f"| `{base.__name__}` | Gives")[1].split("\n\n")[0]
    listed = set(re.findall(r"^\| \**`(\w+)`", table, re.MULTILINE))
    public = [getattr(jf, name) for name in jf.__all__]
    for family in (
        each for each in public if inspect.isclass(each) and each.__module__.startswith("jeffreys.studies")
    ):
        if issubclass(family, base):
            own = {
                name
                for name, member in vars(family).items()
                if callable(member) or isinstance(member, property)
            }
            assert {name for name in own if hasattr(base, name) and name[0] != "_"} <= listed
            assert len(own & listed) <= 12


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
