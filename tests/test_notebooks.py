"""Each notebook runs from top to bottom, and is stored fit to read."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))

# What each lesson's prose rests on. Figures are those of the two papers, as recomputed in docs/papers.md.
EXPECTED = {
    "1-peri-null": ["BF10 = 1.259", "0.927", "124.057", "expansion:   59966.68"],
    "2-jeffreys-methodology": ["0.958", "2.039", "0.597", "0.686", "5.360", "341.82"],
    "3-your-own-hypotheses": ["quadrature gives 1.41827", "Reliable", "Not reliable"],
    "4-planning-a-study": ["(target 0.8)", "Stopped for H1", "its limit of 10.27"],
    "5-from-bambi-to-a-paper": ["quadrature gives 4.3", "very strong evidence", "juice added 3.6 units"],
    "6-meta-analysis": ["33.14", "16.34", "4.738"],
}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def printed(notebook):
    return "\n".join(
        each.get("text") or each.get("data", {}).get("text/plain", "") for each in outputs(notebook)
    )


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert [text for text in EXPECTED[path.stem] if text not in printed(notebook)] == []
    assert any("image/png" in each.get("data", {}) for each in outputs(notebook))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_is_stored_with_clean_output(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert [text for text in EXPECTED[path.stem] if text not in printed(notebook)] == []
    assert not [
        each for each in outputs(notebook) if each.output_type == "error" or each.get("name") == "stderr"
    ]
    assert not re.search(r"site-packages|Warning|<Axes|\x1b", printed(notebook))
    assert "widget" not in json.dumps(notebook.metadata)
    assert path.stat().st_size < 600_000
