"""What a meta-analysis reads, converts and refuses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jeffreys as jf

POSES = jf.datasets.power_pose().assign(age=[20, 31, 25, 22, 40, 28], lab=[*"aabbcc"], kind=[*"xyxyyx"])
D, SE = POSES.d.to_numpy(), POSES.se.to_numpy()


def log_bf(study):
    return jf.bayes_factor(study).log_bf10


def test_every_container_gives_one_answer():
    options = {"moderators": ["age", "kind"], "labels": "study"}
    expected = jf.MetaAnalysis(
        list(D), list(SE), moderators={"age": list(POSES.age), "kind": list(POSES.kind)}
    )
    shuffled = POSES.iloc[[3, 1, 5, 0, 2, 4]]
    for study in (
        jf.MetaAnalysis.from_frame(POSES, "d", "se", **options),
        jf.MetaAnalysis.from_frame(pl.from_pandas(POSES), "d", "se", **options),
        jf.MetaAnalysis.from_frame(POSES.to_dict("list"), "d", "se", **options),
        jf.MetaAnalysis(POSES.d, shuffled.se, moderators=shuffled[["age", "kind"]][::-1]),
        jf.MetaAnalysis(D, SE, moderators=POSES[["age", "kind"]].assign(age=1e6 - 12 * POSES.age)),
    ):
        assert log_bf(study) == pytest.approx(log_bf(expected), abs=1e-8)


def test_incomplete_rows_are_dropped_and_counted():
    more = pd.concat([POSES, POSES.iloc[:4]], ignore_index=True)
    for row, column in enumerate(["d", "se", "age", "lab"], 6):
        more.loc[row, column] = np.nan
    whole, holed = (
        jf.MetaAnalysis.from_frame(e, "d", "se", moderators="age", clusters="lab") for e in (POSES, more)
    )
    assert (holed.dropped, log_bf(holed)) == (4, pytest.approx(log_bf(whole)))
    assert "4 rows were dropped" in str(jf.average(holed))


def test_effect_sizes_are_those_of_metafor():
    # From escalc("SMD") and escalc("OR") in metafor, as estimates and variances.
    numbers = 5.1, 1.2, 20, 4.3, 1.4, 22
    means = jf.MetaAnalysis.from_studies([jf.TTest.from_summary(*numbers)] * 2)
    assert (means.estimates[0], means.errors[0] ** 2) == pytest.approx((0.59969438041, 0.09973589486))
    odds = jf.MetaAnalysis.from_studies(jf.TwoProportions([9, 0], [20, 15], [3, 4], [20, 18]))
    assert odds.scale == "log_odds_ratio"
    assert [*odds.estimates, *odds.errors**2] == pytest.approx(
        [1.53393036, -2.26391595, 0.59417706, 2.35570387]
    )


def test_welchs_effect_size_is_students_for_like_groups():
    numbers = 5.1, 1.2, 20, 4.3, 1.2, 20
    both = jf.MetaAnalysis.from_studies([jf.TTest.from_summary(*numbers), jf.Welch.from_summary(*numbers)])
    for column in both.rows.effects:
        assert column[0] == pytest.approx(column[1])


def test_studies_of_different_kinds_are_converted():
    studies = [jf.TTest.from_t(2, 30, 30), jf.Correlation.from_r(0.3, 50), jf.TwoProportions(9, 20, 3, 20)]
    # Borenstein and others (2009), chapter 7.
    expected = [2 * 0.3 / np.sqrt(1 - 0.3**2), np.log(9 / 11 * 17 / 3) * np.sqrt(3) / np.pi]
    study = jf.MetaAnalysis.from_studies(studies, scale="d")
    assert study.estimates[1:] == pytest.approx(expected)
    back = study.to_scale("z").to_scale("log_odds_ratio").to_scale("d")
    for column, original in zip(back.rows.effects, study.rows.effects, strict=True):
        assert column == pytest.approx(original)


def test_a_study_with_its_groups_the_other_way_round_is_turned():
    rows = POSES.assign(score=[3.0, 1, 4, 1.5, 2, 5])
    pair = [jf.TTest.from_frame(rows, "score", "kind", order=order) for order in (["x", "y"], ["y", "x"])]
    study = jf.MetaAnalysis.from_studies(pair)
    assert study.estimates[0] == study.estimates[1] > 0
    assert "x minus y" in str(study)


def test_names_stay_text():
    study = jf.MetaAnalysis(D, SE, labels=["<b>", "A", "a", "NA", None, "A"], moderators={"<i>": POSES.age})
    result = jf.average(study)
    assert list(result.studies().index) == ["<b>", "A", "a", "NA", "Study 5", "A"]
    assert "<i>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: jf.MetaAnalysis([0.2], [0.1]), "at least two"),
        (lambda: jf.MetaAnalysis(0.2, 0.1), "at least two"),
        (lambda: jf.MetaAnalysis([0.2, np.nan], [0.1, 0.1]), "at least two complete"),
        (lambda: jf.MetaAnalysis([0.2, 0.3], [0.1, 0]), "above zero"),
        (lambda: jf.MetaAnalysis([0.2, 0.3], [0.1, -0.1]), "above zero"),
        (lambda: jf.MetaAnalysis([0.2, np.inf], [0.1, 0.1]), "finite"),
        (lambda: jf.MetaAnalysis(D, SE[:5]), "lengths must be equal"),
        (lambda: jf.MetaAnalysis(D, SE, moderators={"a": [1, 2, 3]}), "lengths must be equal"),
        (
            lambda: jf.MetaAnalysis(D, SE, moderators={"a": POSES.age, "b": 2 * POSES.age + 1}),
            "'b' is collinear",
        ),
        (lambda: jf.MetaAnalysis(D, SE, moderators={"a": POSES.kind, "b": POSES.kind == "x"}), "collinear"),
        (lambda: jf.MetaAnalysis(D, SE, moderators={"a": [3] * 6}), "constant"),
        (lambda: jf.MetaAnalysis(D, SE, moderators=POSES.study), "6 levels"),
        (lambda: jf.MetaAnalysis(D, SE, moderators={"bias": POSES.age}), "rename"),
        (lambda: jf.MetaAnalysis(D, SE, moderators=["age"]), "names and values"),
        (lambda: jf.MetaAnalysis(D, SE, scale="r"), "from_correlations"),
        (lambda: jf.MetaAnalysis(D, SE, bias="yes"), "bias must be"),
        (lambda: jf.MetaAnalysis(D, SE, heterogeneity=0.1), "needs a hypothesis"),
        (lambda: jf.MetaAnalysis(D, SE, heterogeneity=jf.Point(-1)), "not a possible"),
        (lambda: jf.MetaAnalysis(D, SE, heterogeneity=jf.InverseGamma(1, [1, 2])), "tau_robustness"),
        (lambda: jf.MetaAnalysis(D, SE, clusters=[1] * 6), "one cluster"),
        (
            lambda: jf.MetaAnalysis(D, SE, clusters=POSES.lab, heterogeneity=jf.Point(0)),
            "fixed effect has none",
        ),
        (lambda: jf.MetaAnalysis.from_correlations([0.2, 1], [30, 30]), "between -1 and 1"),
        (lambda: jf.MetaAnalysis.from_studies([jf.Binomial(3, 9)] * 2), "not a Binomial"),
        (lambda: jf.MetaAnalysis.from_studies([jf.TTest.from_t(2, 9), jf.TTest.from_t(2, 9, 9)]), "paired"),
        (
            lambda: jf.MetaAnalysis.from_studies([jf.TTest.from_t(2, 9, 9), jf.Correlation.from_r(0.1, 9)]),
            "scale=",
        ),
        (lambda: jf.average(jf.MetaAnalysis(D, SE), always="bias"), "no model"),
        (lambda: jf.average(jf.MetaAnalysis(D, SE), jf.Cauchy(0, [1, 2])), "robustness"),
        (lambda: jf.posterior(jf.MetaAnalysis(D, SE), parameter="sigma"), '"tau"'),
        (lambda: jf.Joint([jf.TTest.from_t(2, 9), jf.Correlation.from_r(0.1, 9)]), "MetaAnalysis"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(ValueError, match=words):
        make()
