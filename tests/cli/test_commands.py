"""Each command must give the number of the library call that it stands for."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import jeffreys as jf
from jeffreys.cli.app import _COMMANDS, command_named

COMMANDS = [name for name in _COMMANDS if name != "demo"]


def same(facts, result):
    assert facts["log_bf10"] == pytest.approx(result.log_bf10, rel=1e-10)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_example_in_the_help_runs(terminal, data, command):
    examples = re.findall(r"^\s*jeffreys (.*)", command_named(command).__doc__, re.MULTILINE)
    assert len(examples) >= 2
    assert f"jeffreys {examples[0]}"[:40] in terminal.text(f"{command} --help")
    assert command in terminal.text("--help")
    for example in examples:
        assert "seed" in terminal.json(example.removesuffix(" --report out.html"))


@pytest.mark.parametrize(
    ("line", "log_bf10"),
    [  # From high-precision integration.
        ("ttest --t 12 --n 60 --direction less", -4.039788933),
        ("ttest --t -12 --n1 60 --alternative greater", -4.039788933),
        ("ttest --t -3 --n 30 --alternative 'Normal(2, 0.1).less()'", 0.07399127427),
        ("correlation --r -0.9 --n 50 --direction greater", -3.782128436),
        ("regression --r2 1e-9 --n 40 --k 2", -2.005392771),
    ],
)
def test_known_values(terminal, line, log_bf10):
    assert terminal.json(line)["log_bf10"] == pytest.approx(log_bf10, abs=1e-7)


def test_a_replicated_study_takes_no_hypothesis_of_its_own(terminal):
    assert "--direction" in terminal.error("replicate --original t=2 n=20 direction=greater --new t=1 n=30")


def test_json_spells_infinity_as_a_string(terminal):
    huge = terminal.json("ttest --t 60 --n 2000")
    assert (huge["bf10"], huge["log_bf10"]) == ("Infinity", pytest.approx(1024.735914))
    assert terminal.json("binomial --successes 9 --trials 10 --test-value 1")["log_bf10"] == "Infinity"
    assert (
        terminal.json("binomial --successes 9 --trials 10 --alternative 'Point(1)'")["log_bf10"]
        == "-Infinity"
    )


HYPOTHESES = {
    "cauchy": jf.Cauchy(),
    "Cauchy(0, 1/sqrt(2)).between(-inf, -0.1)": jf.Cauchy().between(float("-inf"), -0.1),
    "normal(loc=-0.3, scale=2**-2).less()": jf.Normal(-0.3, 0.25).less(),
    "student-t(0.35, 0.102, 3).outside(0, 0.1)": jf.StudentT(0.35, 0.102, 3).outside(0, 0.1),
    "Point(0.2)": jf.Point(0.2),
    "PointNull": jf.PointNull(),
    "peri-null(0.05)": jf.PeriNull(0.05),
    "PeriPointNull(0.05, weight=0.3)": jf.PeriPointNull(0.05, 0.3),
    "shrinking_peri_null(1)": jf.ShrinkingPeriNull(1),
    "IntervalNull(-0.1, 0.1, Normal(0, 1))": jf.IntervalNull(-0.1, 0.1, jf.Normal()),
    "Mixture([PointNull, Normal(0.5, 0.1)], [1, 3])": jf.Mixture(
        [jf.PointNull(), jf.Normal(0.5, 0.1)], [1, 3]
    ),
}


@pytest.mark.parametrize("text", HYPOTHESES)
def test_every_hypothesis_serves_on_either_side(terminal, text):
    study, line = jf.TTest.from_t(-2.3, 47, 43), "ttest --t -2.3 --n1 47 --n2 43"
    same(terminal.json(f"{line} --alternative '{text}'"), jf.bayes_factor(study, HYPOTHESES[text]))
    same(terminal.json(f"{line} --null '{text}'"), jf.bayes_factor(study, None, HYPOTHESES[text]))


def test_scale_and_direction_apply_to_both_sides_of_an_interval(terminal):
    facts = terminal.json("ttest --t 2 --n 20 --null 'IntervalNull(-0.1, 0.1)' --scale 1 --direction greater")
    prior = jf.Cauchy(0, 1)
    same(
        facts,
        jf.bayes_factor(jf.TTest.from_t(2, 20), prior.between(0.1, float("inf")), prior.between(-0.1, 0.1)),
    )


def test_studies_of_one_effect_from_a_file(terminal, data):
    facts = terminal.json("ttest data.csv --value score --group arm --order Placebo drug --direction less")
    same(facts, jf.bayes_factor(jf.TTest.from_frame(data, "score", "arm"), jf.Cauchy().greater()))
    assert (facts["rows_used"], facts["rows_dropped"], facts["seed"]) == (47, 1, None)
    assert "47 rows used, 1 dropped" in terminal.text("ttest data.csv --value score --group arm")
    cases = {
        "ttest data.csv --value score --mu 108": jf.TTest(data["score"], mu=108),
        "ttest data.csv --paired after before --mu 1": jf.TTest(
            data["after"], data["before"], paired=True, mu=1
        ),
        "ttest data.csv --independent after before": jf.TTest(data["after"], data["before"]),
        "ttest --mean 103 --sd 10 --n 25 --mu 100": jf.TTest.from_t(1.5, 25),
        "correlation data.csv --x age --y score": jf.Correlation(data["age"], data["score"]),
        "binomial data.csv --value improved --test-value 0.3": jf.Binomial(
            data["improved"].eq("yes").sum(), 48, test_value=0.3
        ),
    }
    for line, study in cases.items():
        same(terminal.json(line), jf.bayes_factor(study))
    long = data.melt("id", ["after", "before"])
    long.sample(frac=1, random_state=1).to_csv("long.csv", index=False)
    paired = jf.bayes_factor(jf.TTest(data["after"], data["before"], paired=True))
    same(terminal.json("ttest long.csv --value value --group variable --subject id"), paired)


def test_contingency_tables_in_each_form(terminal, data):
    table = pd.crosstab(data["arm"], data["improved"])
    table.stack().rename("k").to_csv("counts.csv")
    expected = jf.bayes_factor(jf.Contingency(table, fixed=None), jf.Dirichlet(2))
    for source in (
        f"--table '{table.to_numpy().tolist()}'",
        "data.csv --rows arm --columns improved",
        "counts.csv --rows arm --columns improved --counts k",
    ):
        same(terminal.json(f"contingency {source} --fixed none --alternative 'Dirichlet(2)'"), expected)


def test_regression_averages_and_tests(terminal, data):
    study = jf.Regression("score ~ .", data.drop(columns="id"))
    facts = terminal.json(
        "regression data.csv 'score ~ . - id' --always age --g-prior 'HyperG(4)' --model-prior 'Bernoulli(0.3)'"
    )
    expected = jf.average(study, jf.HyperG(4), jf.Bernoulli(0.3), always="age").summary()
    found = pd.DataFrame.from_dict(facts["terms"], orient="index", dtype=float).rename_axis("term")
    pd.testing.assert_frame_equal(found, expected)
    facts = terminal.json("regression data.csv 'score ~ . - id' --alternative 'arm + dose' --null dose")
    same(facts, jf.bayes_factor(study, jf.Terms(["arm", "dose"]), jf.Terms(["dose"])))


def test_anova_takes_codes_as_factors_unless_they_are_covariates(terminal, data):
    for option, term in (("", "C(dose)"), ("--covariate dose", "I(dose)")):
        facts = terminal.json(f"anova data.csv 'score ~ dose + age + (1 | site)' --null 1 {option}")
        same(facts, jf.bayes_factor(jf.Anova(f"score ~ {term} + age + (1 | site)", data)))


def test_an_order_takes_no_evidence_from_other_terms(terminal):
    (teeth := jf.datasets.tooth_growth()).to_csv("teeth.csv", index=False)
    facts = terminal.json("anova teeth.csv 'len ~ supp * dose' --order 'OJ < VC'")
    ordered = jf.Terms(["supp", "dose"], order="OJ < VC")
    same(facts, jf.bayes_factor(jf.Anova("len ~ supp * dose", teeth), ordered, jf.Terms(["dose"])))
    assert facts["bf10"] < 0.1


def test_glm_with_a_random_term_and_a_dispersion(terminal, data):
    formula = "visits ~ age + (1 | arm)"
    facts = terminal.json(f"glm data.csv '{formula}' --family negative_binomial --random-sd-scale 2 --null 1")
    study = jf.GLM(formula, data, family="negative_binomial", random_sd_scale=2)
    assert facts["log_bf10"] == pytest.approx(jf.bayes_factor(study).log_bf10, abs=0.01)


def test_glm_with_an_offset(terminal, data):
    facts = terminal.json("glm data.csv 'visits ~ arm' --family poisson --offset 'log(age)' --null 1")
    same(facts, jf.bayes_factor(jf.GLM("visits ~ arm", data, family="poisson", offset="log(age)")))


def test_replication(terminal, data):
    facts = terminal.json(
        "replicate --original t=-2,n1=47,n2=43 --new data.csv value=score group=arm order=drug,placebo"
    )
    same(facts, jf.replication(jf.TTest.from_t(-2, 47, 43), jf.TTest.from_frame(data, "score", "arm")))
    pooled = terminal.json("replicate --original mean=2 sd=3 n=20 --new mean=1 sd=4 n=30 --share all")
    same(
        pooled, jf.replication(jf.TTest.from_summary(2, 3, 20), jf.TTest.from_summary(1, 4, 30), share="all")
    )
    study = "data.csv value=score group=arm"
    turned = terminal.json(f"replicate --original {study} --new {study} order=placebo,drug")
    same(turned, jf.replication(*[jf.TTest.from_frame(data, "score", "arm")] * 2))


def test_planning(terminal):
    assert (
        tuple(terminal.json("plan ttest --effect -0.5 --groups 2")["n"])
        == jf.sample_size(jf.TTest, -0.5, groups=2).n
    )
    expected = jf.sampling_distribution(jf.TTest, 0.3, (40, 60)).probability(3)
    assert terminal.json("plan --effect 0.3 --n1 40 --n2 60 --threshold 3")["probability"] == expected


def test_a_sampling_run_reports_a_seed_that_repeats_it(terminal):
    line = "ttest --t 2 --n1 47 --n2 43 --method bridge"
    first = terminal.json(line)
    assert first["log_bf10"] == pytest.approx(first["quadrature"], abs=0.05)
    assert terminal.json(f"{line} --seed {first['seed']}") == first


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ttest", "there are no data"),
        ("ttest --t 2", "--t is not enough"),
        ("ttest data.csv --value score --t 2", "do not go together"),
        ("ttest --t two --n 5", "two"),
        ("ttest --t 2 --n 20.5", "whole number"),
        ("ttest --t 2 --n 20 --alternative 'Cauchy(0.707)'", "Cauchy(0, 0.707)"),
        ("ttest --t nan --n 5", "finite"),
        ("ttest --t 2 --n 5 --sede 1", "--sede"),
        ("ttest --t 2 --n 5 --null Cauchi", "not one of"),
        ("ttest --t 2 --n 5 --null PeriNull", "scale"),
        ("ttest --t 2 --n 5 --null 'PeriNull(0.1'", "Name(numbers)"),
        ("ttest --t 2 --n 5 --null 'PeriNull(9**9**9)'", "--null"),
        ("ttest --t 2 --n 5 --alternative 'Beta(2, 2)'", "proportion"),
        ("ttest absent.csv --value score", "absent.csv: No such file"),
        ("ttest data.csv --value scroe", "did you mean 'score'"),
        ("ttest data.csv --value score --group site", "third label"),
        ("binomial data.csv --value arm", "--success"),
        ("contingency --table '1,2;3' --fixed rows", "equal length"),
        ("contingency --table '1,200 300; 1,100 450' --fixed rows", "thousands separators"),
        ("contingency --table '1,2;3,4'", "--fixed"),
        ("regression data.csv 'score ~ log(dose - 1)'", "-inf in row 2:"),
        ("regression data.csv 'score + age'", "response"),
        ("regression data.csv 'arm ~ age'", "row 2: 'drug'"),
        ("replicate --original t=2 m=3 --new t=1 n=9", "--original"),
        ("plan --effect 0.5 --n 20 --probability 0.9", "no meaning"),
    ],
)
def test_errors_are_one_line_that_names_the_cause(terminal, data, line, cause):
    assert cause in terminal.error(line)


@pytest.mark.parametrize(
    "code",
    [
        'open("made", "w")',
        '{open("made", "w")}',
        'I(np.save("made", age))',
        'I(age.to_csv("made"))',
        'C(arm, age.to_csv("made"))',
        "I([each for each in age])",
        "I(age.values)",
        "I(age + 9**9**9)",
    ],
)
def test_a_formula_runs_no_other_python(terminal, data, code):
    for line in (
        f"regression data.csv 'score ~ {code}'",
        f"regression data.csv 'score ~ age' --null '{code}'",
        f"glm data.csv 'visits ~ age' --family poisson --offset '{code}'",
        f"ttest --t 2 --n 9 --null '{code}'",
    ):
        terminal.error(line)
    assert sorted(each.name for each in Path().iterdir()) == ["data.csv", "studies.csv"]


def test_a_formula_may_use_functions_and_awkward_names(terminal, data):
    formula = (
        "log(score) ~ poly(age, 2) + I(`pre test` / 10**2) + C(dose) + I(arm == 'drug') + sqrt(n.visits)"
    )
    renamed = data.rename(columns={"before": "pre test", "visits": "n.visits"})
    renamed.to_csv("names.csv", index=False)
    same(
        terminal.json(f'regression names.csv "{formula}" --null 1'),
        jf.bayes_factor(jf.Regression(formula, renamed)),
    )


def test_ctrl_c_stops_quietly(terminal, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(jf, "bayes_factor", interrupted)
    assert terminal.run("ttest --t 2 --n 9") == (130, "", "")


def test_a_test_from_summaries_loads_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "jeffreys",
        "ttest",
        "--t",
        "2",
        "--n1",
        "47",
        "--n2",
        "43",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "BF10 = 1.259" in done.stdout
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "numpy" in loaded
    assert not loaded & {"pandas", "scipy", "matplotlib", "pymc", "numba", "xarray", "rich"}


def test_the_tests_without_equal_variances_or_normal_errors(terminal, data):
    first, second = (data.score[data.arm == each] for each in ("placebo", "drug"))
    for line, study in [
        ("welch data.csv --value score --group arm --order placebo drug", jf.Welch(first, second)),
        (
            "mann-whitney data.csv --value score --group arm --order placebo drug",
            jf.MannWhitney(first, second),
        ),
        ("signed-rank data.csv --paired after before --mu 1", jf.SignedRank(data.after, data.before, mu=1)),
        ("kendall data.csv --x age --y score", jf.Kendall(data.age, data.score)),
    ]:
        same(
            terminal.json(f"{line} --direction less"),
            jf.bayes_factor(study, study.default_alternative().less()),
        )
