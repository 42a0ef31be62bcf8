"""The commands for counts, estimates and many tests must give the numbers of the calls that they stand for."""

import pytest

import jeffreys as jf


def test_two_proportions_from_a_file(terminal, data):
    counts = [
        each for arm in ("placebo", "drug") for each in ((data.improved[data.arm == arm] == "no").sum(), 24)
    ]
    study = jf.TwoProportions(*counts, measure="risk_difference")
    facts = terminal.json(
        "proportions data.csv --value improved --success no --group arm --order placebo drug "
        "--measure risk-difference --direction less"
    )
    assert facts["log_bf10"] == pytest.approx(jf.bayes_factor(study, jf.Normal(0, 0.2).less()).log_bf10)
    assert facts["risk_ratio"]["median"] == pytest.approx(
        jf.posterior(study, parameter="risk_ratio").median()
    )


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("rate --events 31 --exposure 400 --test-value 0.05", [jf.PoissonRate(31, 400, test_value=0.05)]),
        ("estimate --estimate -2 --se 1 --df 9 --scale 3", [jf.ReportedEstimate(-2, 1, 9), jf.Normal(0, 3)]),
        ("correlation --r 0.35 --n 60 --controls 3", [jf.Correlation.from_r(0.35, 60, 3)]),
        (
            "contingency --table '18,7; 11,14' --fixed rows --direction less",
            [jf.Contingency([[18, 7], [11, 14]], fixed="rows"), jf.Dirichlet().less()],
        ),
        (
            "multinomial --counts 'a=9, b=3, c=4' --expected 'c=1/2, b=1/4, a=1/4' --order 'a > c'",
            [jf.Multinomial([9, 3, 4], [1, 1, 2]), jf.Order("p1 > p3")],
        ),
    ],
)
def test_summaries(terminal, line, arguments):
    assert terminal.json(line)["log_bf10"] == pytest.approx(jf.bayes_factor(*arguments).log_bf10)


def test_many_tests(terminal, data):
    tests = terminal.json("outcomes data.csv --values age score --group arm --order placebo drug")["tests"]
    study = jf.TTest.from_frame(data, "score", "arm", order=["placebo", "drug"])
    assert [tests[1][name] for name in ("outcome", "first", "n", "dropped")] == ["score", "placebo", 47, 1]
    assert tests[1]["log_bf10"] == pytest.approx(jf.bayes_factor(study).log_bf10)
    tests = terminal.json("correlations data.csv --columns after score --controls age")["tests"]
    assert tests[0]["r"] == pytest.approx(jf.Correlation(data.after, data.score, data.age).r)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("estimate --estimate 2 --error 1", "no default prior"),
        ("estimate --estimate 2 --lower 1 --upper 4 --scale 1", "--ratio"),
        ("multinomial data.csv --value site --expected '1, 2, 3, 4'", "names each category"),
        ("multinomial --counts '1,050 300'", "takes numbers"),
        ("plan proportions --effect 1", "--control"),
        ("outcomes data.csv --values age --test welch", "need --group"),
    ],
)
def test_refusals(terminal, data, line, cause):
    assert cause in terminal.error(line)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("proportions data.csv --value improved --success no --group arm", "analysed improved = no by arm"),
        ("binomial data.csv --value arm --success drug", "analysed arm = drug with"),
        (
            "contingency data.csv --rows arm --columns improved --fixed rows --direction greater",
            "odds of improved = no given arm = drug, over those given arm = placebo",
        ),
        ("estimate --estimate 0.74 --lower 0.61 --upper 0.9 --ratio --scale 0.3", "natural log of the ratio"),
        ("estimate --estimate 5200 --error 2000 --scale 8000", "standard deviation 8000"),
        ("regression data.csv 'score ~ before' --weights age --effect before", "weighted by age"),
        ("anova --f 4.85 --groups 3 --per-group 10", "the groups had one mean"),
    ],
)
def test_the_paragraph_says_what_the_number_is_about(terminal, data, line, words):
    assert words in terminal.json(line)["sentence"]


def test_cells_that_are_listed_out_of_order_are_refused():
    wide = dict.fromkeys(["rt_pre_a", "rt_pre_b", "rt_post_a", "rt_post_b"], (3.1, 2.4))
    within = {"time": ["pre", "post"], "cue": ["a", "b"]}
    assert len(jf.to_long(wide, within, "rt", cells=list(wide))) == 8
    with pytest.raises(ValueError, match="another order"):
        jf.to_long(wide, dict(reversed(within.items())), "rt", cells=list(wide))
