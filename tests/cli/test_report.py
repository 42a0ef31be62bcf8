import base64
import html
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

MARKUP = "<i>$\\x$ & 'q'</i>"


def python_in(page):
    return html.unescape(re.search(r'<code id="python">(.*?)</code>', page, re.DOTALL)[1])


@pytest.mark.parametrize(
    "line",
    [
        "ttest data.csv --value score --group arm --null 'IntervalNull(-inf, 0.1)' --scale 1",
        "ttest --t -2.3 --n 30 --method bridge",
        "binomial data.csv --value arm --success drug --alternative 'Point(0.7)'",
        "contingency data.csv --rows arm --columns improved --counts visits --fixed none",
        "regression data.csv 'score ~ . - id'",
        "glm data.csv 'improved ~ arm' --family binomial",
        "replicate --original t=2 n1=47 n2=43 --new data.csv value=score group=arm order=drug,placebo",
        "anova data.csv 'score ~ arm * dose' --effect 'linear(dose)' --direction greater",
        "proportions data.csv --value improved --success no --group arm --direction less",
        "multinomial --counts 'a=9, b=3, c=4' --expected '2, 1, 1'",
        "meta studies.csv --estimate d --error se --names study --moderators age --direction greater",
        "outcomes data.csv --values visits age --group arm",
        "correlations data.csv --columns before visits --controls age",
        "plan --effect 0.5 --groups 2",
        "plan correlation --effect 0.3 --n 20",
        "plan --effect 0.5 --sequential --max-n 20",
    ],
)
def test_the_python_on_the_page_reproduces_the_result(terminal, data, line):
    printed, page = terminal.text(f"{line} --report out.html"), Path("out.html").read_text("utf-8")
    namespace = {}
    exec(python_in(page), namespace)
    assert len(plt.get_fignums()) == page.count("<img") > 0
    plt.close("all")
    if hasattr(result := namespace["result"], "columns"):
        assert all(
            f"BF10 = {math.exp(each):#.4g}" in " ".join(printed.split()) for each in result["log_bf10"]
        )
        return
    lines = [each for each in repr(result).splitlines() if "dropped for" not in each]
    # The command may add notes of its own between the lines.
    remaining = iter(printed.splitlines())
    assert [each for each in lines if each not in remaining] == []
    if seed := re.search(r"Seed: \d+", printed):
        assert seed[0] in page


def test_nothing_is_overwritten_without_force(terminal, data):
    Path("out.html").write_text("mine")
    assert "--force" in terminal.error("ttest --t 2 --n 9 --report out.html")
    assert ".html" in terminal.error("ttest data.csv --value score --report data.csv --force")
    assert "no folder" in terminal.error("ttest --t 2 --n 9 --report absent/out.html")
    assert Path("out.html").read_text() == "mine"
    assert "log_bf10" in terminal.json("ttest --t 2 --n 9 --report out.html --force")
    assert "Versions: Python" in Path("out.html").read_text("utf-8")


def test_the_robustness_plot_marks_the_users_scale(terminal):
    terminal.text("ttest --t 2 --n 30 --scale 0.4 --direction greater --report out.html")
    images = re.findall(r'base64,([^"]+)', Path("out.html").read_text("utf-8"))
    assert any(b"Chosen scale 0.4" in base64.b64decode(image) for image in images)


def test_a_closed_pipe_does_not_cost_the_report(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "jeffreys", "ttest", "--t=2", "--n=9", "--report=out.html"]
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run(command, stdout=pipe, cwd=tmp_path, check=False, timeout=120)
    assert done.returncode == 141
    assert "Versions: Python" in (tmp_path / "out.html").read_text("utf-8")


@pytest.fixture
def marked_up(terminal, data):
    data.assign(arm=data["arm"].replace("drug", MARKUP)).rename(columns={"age": "<i>age"}).to_csv("<i>.csv")
    terminal.text("ttest '<i>.csv' --value score --group arm --report test.html")
    terminal.text("regression '<i>.csv' 'score ~ arm + `<i>age`' --report average.html")
    return [Path(name).resolve() for name in ("test.html", "average.html")]


def test_users_text_stays_text_and_the_page_stands_alone(marked_up):
    for path in marked_up:
        page = path.read_text("utf-8")
        assert "<i>" not in page
        assert "<i>" in html.unescape(page)
        assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser(marked_up, tmp_path):
    # A second page frames the report, which itself allows no script, and says what the browser made of it.
    (probe := tmp_path / "probe.html").write_text(
        f"""<iframe src="{marked_up[0].name}" width="400" onload="const page = this.contentDocument;
        document.body.textContent = [[...page.images].filter(image => image.naturalWidth).length,
        page.querySelectorAll('i').length, page.documentElement.scrollWidth <= 400,
        page.getElementById('sentence').innerText].join('|')"></iframe>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    done = subprocess.run([*command, probe.as_uri()], capture_output=True, text=True, check=True, timeout=120)
    opening = f"We analysed score by arm with a Bayesian two-sample t test of {MARKUP} minus placebo"
    assert f"3|0|true|{opening}" in html.unescape(done.stdout)
