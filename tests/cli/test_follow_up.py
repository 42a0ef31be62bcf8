"""--effect, --post-hoc and their kin give the library's numbers."""

import html
from pathlib import Path

import pytest

import jeffreys as jf


def test_a_slope_keeps_its_own_default_prior(terminal, data):
    slope = jf.Regression("score ~ age + arm", data).effect("age")
    for options, hypotheses in {
        "": (),
        "--direction less": (jf.Cauchy(0, 2**0.5 / 4).less(),),
        "--null 'IntervalNull(-0.1, 0.1)'": (None, jf.IntervalNull(-0.1, 0.1)),
        "--scale 1 --null 'PeriNull(0.05)'": (jf.Cauchy(0, 1), jf.PeriNull(0.05)),
    }.items():
        found = terminal.json(f"regression data.csv 'score ~ age + arm' --effect age {options}")
        assert found["log_bf10"] == pytest.approx(jf.bayes_factor(slope, *hypotheses).log_bf10)


def test_a_log_odds_ratio(terminal, data):
    line = "glm data.csv 'improved ~ arm' --family binomial --effect '-arm[drug] + arm[placebo]' --unstandardised"
    study = jf.GLM("improved ~ arm", data, family="binomial")
    expected = jf.bayes_factor(study.effect("arm[placebo] - arm[drug]", standardised=False), jf.Normal(1, 1))
    assert terminal.json(f"{line} --alternative 'Normal(1, 1)'")["log_bf10"] == pytest.approx(
        expected.log_bf10
    )
    assert "no default prior" in terminal.error(line)


def test_post_hoc(terminal, data):
    data.assign(arm=data.arm.replace("drug", "<b>")).to_csv("data.csv", index=False)
    line = (
        "anova data.csv 'score ~ arm * dose' --post-hoc dose --within arm --direction less --report out.html"
    )
    expected = jf.post_hoc(jf.Anova("score ~ arm * C(dose)", data), "dose", within="arm", direction="less")
    found = [pair["log_posterior_odds"] for pair in terminal.json(line)["pairs"]]
    assert found == pytest.approx(expected.log_posterior_odds.tolist())
    page = Path("out.html").read_text("utf-8")
    assert ("<b>" in page, "1 - 2 in <b>" in html.unescape(page)) == (False, True)


def test_a_reported_f_an_order_and_weights(terminal, data):
    ordered = jf.Anova("score ~ C(dose)", data), jf.Order("3 > 2 = 1")
    for line, arguments in {
        "anova --f 5 --groups 3 --per-group 9 --fixed-scale 1": (jf.Anova.from_f(5, 3, 9), jf.ZellnerSiow(1)),
        "anova data.csv 'score ~ dose' --order '3 > 2 = 1'": ordered,
        "regression data.csv 'score ~ arm' --weights age --null 1": (
            jf.Regression("score ~ arm", data, weights="age"),
        ),
    }.items():
        assert terminal.json(line)["log_bf10"] == pytest.approx(jf.bayes_factor(*arguments).log_bf10)


def test_plans(terminal):
    assert (
        terminal.json("plan regression --effect 0.3 --predictors 3")["n"]
        == jf.sample_size(jf.Regression, 0.3, predictors=3).n
    )
    found = terminal.json("plan anova --effect 0.4 --groups 3 --n 20 --scale 1")["probability"]
    assert found == jf.sampling_distribution(jf.Anova, 0.4, 20, jf.ZellnerSiow(1), groups=3).probability(10)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("regression data.csv 'score ~ age' --direction greater", "is for --effect or --post-hoc"),
        ("regression data.csv 'score ~ age' --effect age --g-prior HyperG", "no meaning with --effect"),
        ("regression data.csv 'score ~ age' --effect aeg", "the names are: age"),
        ("regression --r2 0.2 --n 50 --k 2 --effect age", "needs a file"),
        ("anova data.csv 'score ~ arm' --post-hoc arm --null 1", "no meaning with --post-hoc"),
        ("anova data.csv 'score ~ arm' --post-hoc arm --fixed-scale 1", "use --scale"),
        ("anova --f 3 --groups 3", "--per-group"),
        ("plan anova --effect 0.3 --groups 3 --direction less", "--contrast"),
    ],
)
def test_an_option_of_another_question_is_refused(terminal, data, line, message):
    assert message in terminal.error(line)


def test_a_null_may_name_only_the_subjects(terminal, data):
    data.assign(id=[row // 4 for row in range(len(data))]).to_csv("data.csv", index=False)
    line = "glm data.csv 'improved ~ age + (age | id)' --family binomial"
    assert terminal.json(f"{line} --null id")["log_bf10"] == terminal.json(f"{line} --null 1")["log_bf10"]
    assert "cannot lack id" in terminal.error(f"{line} --alternative 'age + id' --null age")
