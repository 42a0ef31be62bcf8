"""The `meta` command and the plots of a meta-analysis."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jeffreys as jf
from jeffreys.cli import main

POSES = jf.datasets.power_pose().assign(
    v=lambda rows: rows.se**2, arm=[1, 2, 3, 1, 2, 3], age=[9, 4, 6, 7, 5, 3]
)


@pytest.fixture
def run(tmp_path, capsys):
    def run(*options, data=POSES):
        data.to_csv(tmp_path / "studies.csv", index=False)
        main(["meta", str(tmp_path / "studies.csv"), "--estimate", "d", *options, "--json"])
        return json.loads(capsys.readouterr().out)

    return run


def test_the_published_bayes_factor(run):
    # Gronau and others (2017).
    found = run("--variance", "v", "--direction", "greater", "--names", "study")
    assert np.exp(found["inclusion"]["effect"]["log_bf_incl"]) == pytest.approx(33.136, abs=1e-3)
    assert [each["study"] for each in found["studies"]] == list(POSES.study)
    assert "assuming no publication bias" in found["sentence"]


@pytest.mark.parametrize("options", [(), ("--null", "PeriNull(0.05)")])
def test_a_report_lists_the_studies_and_weighs_publication_bias(run, tmp_path, options):
    page = tmp_path / "out.html"
    found = run("--error", "se", "--heterogeneity", "Point(0)", "--report", str(page), *options)
    assert "--bias negative" in found["notes"][-1]
    text = page.read_text(encoding="utf-8")
    assert f'data-header="Standard error">{POSES.se[0]:.4g}<' in text
    assert "Shrunken effect" in text
    assert "No publication bias" in text


def test_the_options_reach_the_study(run):
    options = (
        "--measure z --moderators age --factors arm --heterogeneity Normal(scale=0.1) --null PeriNull(0.02)"
    )
    moderators = POSES[["age", "arm"]].astype({"arm": "category"})
    study = jf.MetaAnalysis(
        POSES.d, POSES.se, scale="z", moderators=moderators, heterogeneity=jf.Normal(0, 0.1)
    )
    expected = jf.bayes_factor(study, null=jf.PeriNull(0.02)).log_bf10
    assert run("--error", "se", *options.split())["log_bf10"] == pytest.approx(expected)


@pytest.mark.parametrize("option", ["--error=se", "--variance=v"])
def test_a_refusal_names_the_files_row(run, capsys, option):
    with pytest.raises(SystemExit):
        run(option, data=POSES.assign(se=[0.1, np.nan, 0.1, -0.1, 0.1, 0.1], v=lambda rows: rows.se))
    assert "above zero, not -0.1 (in row 5)" in capsys.readouterr().err


def test_the_plots_show_the_results_numbers():
    result = jf.average(jf.MetaAnalysis.from_frame(POSES, "d", "se", labels="study"))
    forest, funnel = jf.plots.forest(result), jf.plots.funnel(result)
    points = {line.get_marker(): line.get_xdata() for line in forest.lines}
    assert points["s"] == pytest.approx(POSES.d.values)
    assert points["o"] == pytest.approx(result.studies()["mean"].values)
    assert [label.get_text() for label in forest.get_yticklabels()][:6] == list(POSES.study)
    (dots,) = (line for line in funnel.lines if line.get_marker() == "o")
    assert dots.get_xydata() == pytest.approx(POSES[["d", "se"]].values)
    assert funnel.yaxis_inverted()
    bars = jf.plots.inclusion(result).patches
    assert [bar.get_width() for bar in bars] == pytest.approx(result.inclusion().p_incl.values)
    plt.close("all")
