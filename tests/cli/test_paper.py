"""What a paper takes from a result: its paragraph, descriptives, pictures and tables."""

import base64
import csv
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import jeffreys as jf
from jeffreys.description import Table

TEETH = jf.datasets.tooth_growth()


def test_the_paragraph_has_the_variables_priors_evidence_and_estimate():
    result = jf.bayes_factor(jf.TTest.from_frame(TEETH, "len", "supp"))
    effect = jf.posterior(result.study)
    lower, upper = effect.interval()
    for part in [
        "len by supp",
        "OJ minus VC",
        "a Cauchy prior with location 0 and scale 0.707",
        f"BF10 = {result.bf10:.2f}",
        f"{effect.median():.2f} (95% credible interval {lower:.2f} to {upper:.2f})",
    ]:
        assert part in result.sentence()
    assert " ".join(str(result).split()).startswith(result.sentence())


@pytest.mark.parametrize("t", [0.3, 1.2, 2.5, 2.7])
def test_the_range_of_priors_is_that_of_the_robustness_curve(t):
    study = jf.TTest.from_t(t, 40)
    result = jf.bayes_factor(study)
    low, high = map(float, re.search(r"held from ([\d.]+) to ([\d.]+)\.$", result.sentence()).groups())

    def side(scale):
        return np.digitize(jf.robustness(study, scale=scale).values, np.log([1 / 3, 3])).tolist()

    assert set(side(np.linspace(low, high, 20))) == set(side([2**-0.5]))
    beyond = [scale for scale in (low - 0.11, high + 0.11) if 0 < scale < 1.5]
    assert set(side(beyond or [0.01])).isdisjoint(side([2**-0.5]))


def test_nested_models_vary_their_prior_together():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abe")).eval("y = 20 * a + 0.8 * b + e")
    sentence = jf.bayes_factor(jf.Regression("y ~ a + b", data), null=jf.Terms(["a"])).sentence()
    assert "(BF10 above 3) held for every prior scale" in sentence
    assert "the coefficient of b" in sentence


def test_an_average_says_which_conclusions_depend_on_the_prior():
    study = jf.Regression("y ~ Ed + Ineq + Po1 + Time", jf.datasets.us_crime())
    tables = [jf.average(study, jf.ZellnerSiow(scale)).inclusion().log_bf_incl for scale in (0.5, 1, 2)]
    changed = pd.concat(tables, axis=1).map(lambda x: np.digitize(x, np.log([1 / 3, 3]))).nunique(axis=1) > 1
    ending = jf.average(study, jf.ZellnerSiow(1)).sentence().partition("halved or doubled (0.5 and 2)")[2]
    assert ending
    assert [term for term in study.terms if term in ending] == list(changed.index[changed])


def test_descriptives_are_those_of_the_rows_analysed_and_count_each_subject_once():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"subject": rng.integers(8, size=200), "cue": rng.choice(["a", "b"], 200)})
    data["y"] = np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200))
    study = jf.Anova("y ~ cue", data, random="subject")
    expected = data.groupby(["cue", "subject"]).y.mean().groupby("cue").agg(["size", "mean", "std"])
    np.testing.assert_allclose(jf.descriptives(study)[["Subjects", "mean", "sd"]][1:], expected)
    assert f"{data.y.count()} observations of 8 subjects" in jf.bayes_factor(study).sentence()


def test_a_glm_describes_shares_of_trials_and_rates():
    data = pd.DataFrame({"arm": list("aabb"), "won": [1, 9, 4, 4], "n": [4, 16, 10, 10]})
    for options in ({"family": "binomial", "trials": "n"}, {"family": "poisson", "exposure": "n"}):
        found = jf.descriptives(jf.GLM("won ~ arm", data, **options))
        np.testing.assert_allclose(found["mean"], [18 / 40, 10 / 20, 8 / 20])


def test_an_interaction_plot_has_the_cell_means():
    ax = jf.plots.data(jf.Anova("len ~ supp * dose", TEETH), term="dose:supp")
    drawn = [each.lines[0].get_ydata() for each in ax.containers]
    np.testing.assert_allclose(
        np.array(drawn, dtype=float), TEETH.groupby(["supp", "dose"]).len.mean().unstack()
    )
    plt.close("all")


def test_a_plot_of_one_coefficient_has_its_own_evidence():
    study = jf.Regression("y ~ Ed + Po1", jf.datasets.us_crime())
    own = jf.bayes_factor(study, null=jf.Terms(["Po1"])).bf10
    average = jf.average(study)
    included = np.exp(average.inclusion().log_bf_incl["Ed"])
    axes = (
        jf.plots.prior_posterior(jf.bayes_factor(study), parameter="Ed"),
        jf.plots.posterior(average.posterior("Ed")),
    )
    for ax, expected in zip(
        axes, [f"BF for Ed = {own:.3f}", f"Inclusion BF for Ed = {included:.3f}"], strict=True
    ):
        ax.figure.canvas.draw()
        assert expected in [text.get_text() for text in ax.figure.findobj(plt.Text)]
    plt.close("all")


def test_text_stays_text_in_csv_and_latex():
    cells = pd.DataFrame({"mean": ["-1.5", "-2+3"]}, ["=SUM(A1)", r"[5%] \input{x} & δ_1"])
    table = Table("a_b", cells)
    assert list(csv.reader(io.StringIO(table.csv())))[:2] == [["", "Mean"], ["'=SUM(A1)", "-1.5"]]
    assert "'-2+3" in table.csv()
    assert r"{}[5\%] \textbackslash{}input\{x\} \& $\delta$\_1 & -2+3 \\" in table.latex()


def test_a_report_in_order_and_as_files(terminal, data):
    terminal.text("anova data.csv 'score ~ arm * dose' --report out.html --export files")
    page = Path("out.html").read_text("utf-8")
    parts = [
        'id="sentence"',
        "Descriptives",
        "The data: score by arm and dose",
        "Matched BF",
        "Post hoc tests of dose",
    ]
    assert sorted(parts, key=page.index) == parts
    assert "p_incl" not in page
    assert len(list(Path("files").glob("table-*.tex"))) == page.count("<figcaption>Table")
    assert len(list(Path("files").glob("figure-*.pdf"))) == page.count("<img")
    means = pd.read_csv("files/table-1.csv")["Mean"][1:]
    np.testing.assert_allclose(means, data.groupby(["arm", "dose"]).score.mean(), atol=0.05)
    assert "--force" in terminal.error("anova data.csv 'score ~ arm' --export files")


def test_the_sequential_plot_is_drawn_only_when_asked(terminal, data):
    for option in ("", "--sequential"):
        terminal.text(f"ttest data.csv --value score --group arm --report out.html --force {option}")
        assert ("jf.plots.sequential" in Path("out.html").read_text("utf-8")) == bool(option)


def test_a_wide_file_gives_the_long_files_result(terminal, data):
    wide = data.rename(
        columns={"before": "Pre easy", "after": "post.easy", "score": "pre_hard", "age": "POST_HARD"}
    )
    wide.loc[3, "pre_hard"] = np.nan
    wide.to_csv("wide.csv", index=False)
    names = {
        "Pre easy": "pre easy",
        "post.easy": "post easy",
        "pre_hard": "pre hard",
        "POST_HARD": "post hard",
    }
    long = wide.melt(["id", "arm"], list(names), value_name="y")
    long[["time", "task"]] = long.pop("variable").map(names).str.split(expand=True)
    long.to_csv("long.csv", index=False)
    question = "'y ~ time * task + arm' --effect 'time[post] - time[pre] | task[hard]'"
    expected = terminal.json(f"anova long.csv {question} --random id")
    factors = "--repeated 'time: pre, post' --repeated 'task: easy, hard'"
    for options in ("", "--random id --cells 'pre easy, pre_hard, post.easy, post_hard'"):
        found = terminal.json(f"anova wide.csv {question} {factors} {options}")
        assert found["log_bf10"] == pytest.approx(expected["log_bf10"], abs=2 * expected["error"])
        assert found["posterior"] == pytest.approx(expected["posterior"], abs=1e-3)
        assert found["rows_dropped"] == expected["rows_dropped"] == long.y.isna().sum()
    assert "one column for each" in terminal.error(
        f"anova wide.csv {question} {factors} --cells pre_hard,post_hard"
    )
    assert "several rows" in terminal.error(f"anova wide.csv 'y ~ time * task' {factors} --random site")


@pytest.mark.parametrize("command", ["ttest", "welch", "mann-whitney"])
def test_two_groups_of_several(terminal, data, command):
    data[data.site.isin(["A", "C"])].to_csv("two.csv", index=False)
    found, expected = (
        terminal.json(f"{command} {file} --value score --group site --order C A")
        for file in ("data.csv", "two.csv")
    )
    for name in ("log_bf10", "rows_used", "rows_dropped", "sentence"):
        assert found[name] == expected[name]
    assert "--order" in terminal.error(f"{command} data.csv --value score --group site")


def test_a_misspelt_group_is_not_taken_for_a_third(data):
    data.loc[0, "arm"] = "drgu"
    with pytest.raises(ValueError, match="misspelt"):
        jf.TTest.from_frame(data, "score", "arm", order=["drug", "placebo"])


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("ttest odd.csv --value wide --group arm", "Equal variances,.*,Fails,.*Welch"),
        ("welch odd.csv --value wild --group arm", "Normal tails,.*,Fails,.*RobustTTest"),
        ("ttest odd.csv --value wild", "Normal tails,.*,Fails,.*SignedRank"),
        ("anova odd.csv 'wide ~ arm'", "Equal variances across arm,.*,Fails,.*Welch"),
        ("glm odd.csv 'plain ~ arm' --family poisson", "No overdispersion,.*,Holds,.*negative_binomial"),
        ("replicate --original t=9 n1=80 --new t=-9 n1=80", "One effect.*,Fails,.*MetaAnalysis"),
    ],
)
def test_a_report_weighs_the_assumptions_that_the_data_were_made_to_break_or_keep(terminal, line, row):
    rng, second = np.random.default_rng(0), np.arange(120) % 2
    columns = {
        "wide": rng.normal(0, 1 + 3 * second),
        "wild": rng.standard_t(1.5, 120),
        "plain": rng.binomial(90, 0.3, 120),
    }
    pd.DataFrame(columns).assign(arm=np.where(second, "b", "a")).to_csv("odd.csv", index=False)
    terminal.text(f"{line} --report out.html")
    files = re.findall(r'\.csv" href="data:text/plain;base64,([^"]*)', Path("out.html").read_text("utf-8"))
    assert re.search(row, base64.b64decode(files[-1]).decode())
    assert ("There was evidence against the model" in Path("out.html").read_text("utf-8")) == ("Fails" in row)


def test_the_oracle_bound_says_that_it_is_one():
    assert "upper bound" in jf.max_bayes_factor(jf.TTest.from_t(2, 30)).sentence()


def test_a_comparison_leads_with_its_paragraph():
    # Under a uniform prior 10 of 10 has probability 1/11, and the posterior is Beta(11, 1), of median 0.5^(1/11).
    hypotheses = {"chance": jf.PointNull(), "free": jf.Beta(1, 1), "always": jf.Point(1)}
    comparison = jf.compare(jf.Binomial(10, 10), hypotheses, [1, 2, 1])
    sentence = comparison.sentence()
    assert "Under “chance”, the proportion θ was fixed at 0.5." in sentence
    assert (
        "under “always”, with a Bayes factor of 11.0 against “free” (strong evidence) and 1024 against"
        in sentence
    )
    assert (
        "of 0.25, 0.5 and 0.25, the posterior probability was 0.845 for “always”, 0.154 for “free”"
        in sentence
    )
    assert "Under “free”, the posterior median of θ was 0.94" in sentence
    assert " ".join(str(comparison).split()).startswith(sentence)
