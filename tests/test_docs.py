"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@EACH_PAGE
def test_examples_run(page, tmp_path, monkeypatch):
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


@EACH_PAGE
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    built = runpy.run_path(str(ROOT / "docs" / "build_reference.py"))["reference"]()
    assert built == (ROOT / "docs" / "reference.md").read_text(), "run `make reference`"
