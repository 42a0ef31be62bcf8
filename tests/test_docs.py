"""The manual's examples run, its links lead somewhere, and its site builds."""

import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import jeffreys as jf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@EACH_PAGE
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), namespace)
        # A line such as `result.bf10  # 1.259` states its value to the digits shown.
        for expression, stated, decimals in re.findall(r"^([^=#\s][^#\n]*?)  # (-?\d+\.(\d+))$", block, re.M):
            assert float(eval(expression, namespace)) == pytest.approx(
                float(stated), abs=10 ** -len(decimals)
            )
    printed = " ".join(capsys.readouterr().out.split())
    for quoted in re.findall(r"(?:^> .*\n)+", page.read_text(), re.MULTILINE):
        assert " ".join(re.sub(r"^> ", "", quoted, flags=re.MULTILINE).split()) in printed


@EACH_PAGE
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_builds_without_a_warning_and_has_every_public_name(tmp_path):
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", ROOT / "docs", tmp_path]
    subprocess.run(command, check=True)
    anchors = re.findall(r'id="jeffreys\.(\w+)"', (tmp_path / "reference.html").read_text("utf-8"))
    assert {name for name in jf.__all__ if callable(getattr(jf, name))} <= set(anchors)
