import numpy as np
import pandas as pd
import polars as pl
import pytest

import jeffreys as jf


@pytest.mark.parametrize(
    ("formula", "repeats", "expected"),
    [
        ("y ~ a * b * group", 1, {"id", "a:id", "b:id"}),
        ("y ~ a + b + x", 2, {"id", "a:id", "b:id", "a:b:id", "x:id"}),
        ("y ~ a * b + id", 1, {"id"}),
        ("y ~ a * b + C(id)", 1, {"C(id)"}),
        ("y ~ a * b + (1 | id)", 1, {"id"}),
        ("y ~ a * b + (1 + a | id)", 1, {"id", "a:id"}),
        ("y ~ a * b + (0 + a | id)", 1, {"id", "a:id"}),
        ("y ~ a * b + (1 + a || id)", 1, {"id", "a:id"}),
        ("y ~ a * b + (1 | id / a)", 1, {"id", "a:id"}),
        ("y ~ a * b + (1 | id) + (1 | b:id)", 1, {"id", "b:id"}),
        ("y ~ a * b + (1 | id) + (1 | id:a:b)", 2, {"id", "id:a:b"}),
        ("y ~ a * b + (a:b | id)", 2, {"id", "a:id", "b:id", "a:b:id"}),
        ("y ~ x + (1 | id) + (0 + x | id)", 1, {"id", "x:id"}),
        ("y ~ x * a * group", 2, {"id", "a:id", "x:id", "x:a:id"}),
        ("y ~ . - x", 1, {"id", "a:id", "b:id"}),
        ("y ~ a * b + id + b:id", 1, {"id", "b:id"}),
    ],
)
def test_random_terms(simulate, formula, repeats, expected):
    data = simulate({"id": 6, "a": 2, "b": 3}, repeats)
    data["id"] = data["id"].str[2:].astype(int)
    data["group"] = data["id"] < 2
    study = jf.Anova(formula, data, random="id")
    assert set(study.design.random) == set(study.resolve(study.default_null()).names) == expected


def test_nested_random_factors_need_no_unique_labels(simulate):
    data = simulate({"school": 3, "room": 2, "a": 2}, 2)
    nested = jf.Anova("y ~ a + (1 | school / room)", data)
    labelled = jf.Anova("y ~ a + (1 | school) + (1 | room)", data.assign(room=data.school + data.room))
    assert jf.bayes_factor(nested).log_bf10 == pytest.approx(jf.bayes_factor(labelled).log_bf10, abs=1e-3)


def test_incomplete_rows_are_dropped_and_counted(simulate):
    data = simulate({"id": 6, "a": 3})
    gaps = data.copy()
    gaps.loc[0, "y"], gaps.loc[4, "id"] = np.nan, None
    study = jf.Anova(
        "y ~ a", pl.DataFrame({c: [v if v == v else None for v in gaps[c]] for c in gaps}), random="id"
    )
    assert study.dropped == 2
    assert jf.bayes_factor(study).log_bf10 == pytest.approx(
        jf.bayes_factor(jf.Anova("y ~ a", data.drop([0, 4]), random="id")).log_bf10, abs=1e-9
    )


def test_the_printed_study_names_every_scale_that_the_hypothesis_does_not(simulate):
    study = jf.Anova("y ~ a + x", simulate({"id": 4, "a": 3}), random="id", scales={"a": 2})
    assert "factors a (scale 2), covariates x (scale 0.3536), random id + x:id (scale 1)" in str(study)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + a:b", {}, "needs b in the formula"),
        ("y ~ a + (1 | a)", {}, "both a fixed term and a random one"),
        ("y ~ x + (0 + x | id)", {}, r"needs \(1 \| id\)"),
        ("y ~ a * (1 | id)", {}, "can only be added"),
        ("y ~ a + (1 | log(row))", {}, "a random factor is a column"),
        ("y ~ a + I(x * row)", {"random": "row"}, "computed from a random factor"),
        ("y ~ a", {"covariates": "x"}, "not in the formula"),
        ("y ~ a", {"covariates": "a"}, "holds labels"),
        ("y ~ a + copy", {}, "a and copy group the rows in the same way"),
        ("y ~ a + x + I(2 * x)", {}, "collinear"),
        ("y ~ a + one", {}, "one is constant"),
        ("y ~ a + C(one)", {}, "constant"),
        ("one ~ a", {}, "constant"),
        ("a ~ b", {}, "one column of numbers"),
        ("y ~ C(row)", {}, "different level in every row"),
        ("y ~ a", {"random": "row"}, "has one row"),
        ("y ~ a", {"random": "ID"}, "did you mean 'id'"),
        ("y ~ a", {"random": "y"}, "is the response"),
        ("y ~ a", {"scales": {"c": 1}}, "no term 'c'"),
        ("y ~ a", {"scales": 1}, "fixed_scale"),
        ("y ~ a", {"scales": {"a": -1}}, "positive"),
        ("y ~ a", {"fixed_scale": [1, 2]}, "one number"),
        ("exact ~ a + b", {}, "fits the response exactly"),
        ("exact ~ a * b", {"random": "id"}, "fits the response exactly"),
    ],
)
def test_bad_studies(simulate, formula, options, message):
    data = simulate({"id": 4, "a": 2, "b": 2})
    data = data.assign(
        copy=data.a + "!", one=0.1, row=range(16), exact=(data.a == "a0") + 0.3 * (data.b == "b0")
    )
    with pytest.raises(ValueError, match=message):
        jf.bayes_factor(jf.Anova(formula, data, **options))


@pytest.mark.parametrize(
    ("formula", "hypothesis", "message"),
    [
        ("y ~ a * b", jf.Terms(["a", "a:b"]), "needs its main effects"),
        ("y ~ a", jf.Cauchy(), "not a hypothesis"),
        ("y ~ a", jf.HyperG(), "ZellnerSiow"),
        ("y ~ x", jf.ZellnerSiow(1), "covariate_scale"),
    ],
)
def test_bad_hypotheses(simulate, formula, hypothesis, message):
    with pytest.raises(ValueError, match=message):
        jf.evidence(jf.Anova(formula, simulate({"a": 2, "b": 2}, 3)), hypothesis)


def test_too_many_levels_are_refused():
    data = pd.DataFrame({"y": np.arange(6000.0), "id": np.arange(6000) // 2})
    with pytest.raises(ValueError, match="random="):
        jf.Anova("y ~ C(id)", data)


def log_bf(formula, data, **options):
    return jf.bayes_factor(jf.Anova(formula, data, **options)).log_bf10


@pytest.mark.parametrize("bars", ["(1 | subject) + (1 | subject:cue)", "(1 | subject / cue)"])
def test_a_fixed_factor_after_a_bar_stays_fixed(bars):
    rng = np.random.default_rng(1)
    cells = [range(20), ["p", "q"], ["u", "v"], range(4)]
    data = pd.MultiIndex.from_product(cells, names=["subject", "cue", "load", "rep"]).to_frame(index=False)
    data["y"] = rng.normal(size=20)[data.subject] + (data.cue == "p") + rng.normal(size=len(data))
    assert log_bf(f"y ~ cue + {bars}", data) == log_bf("y ~ cue + (cue | subject)", data)
    assert np.exp(log_bf(f"y ~ cue + {bars}", data, random_scale=1)) == pytest.approx(82_794, rel=1e-3)


def test_subjects_numbered_within_groups(simulate):
    data = simulate({"group": 2, "id": 6, "a": 3})
    assert "6 levels of id (within: group, a)" in str(jf.Anova("y ~ group * a", data, random="id"))
    nested = jf.Anova("y ~ group * a + (1 | group:id)", data)
    assert "12 levels of group:id (within: a; between: group)" in str(nested)
    unique = log_bf("y ~ group * a + (1 | id)", data.assign(id=data.group + data.id))
    assert jf.bayes_factor(nested).log_bf10 == pytest.approx(unique, abs=1e-9)


def test_a_quoted_name_may_have_a_bar(simulate):
    data = simulate({"id": 5, "a": 2}, 2)
    renamed = data.rename(columns={"a": "time (pre|post)"})
    assert log_bf("y ~ `time (pre|post)` + (1 | id)", renamed) == log_bf("y ~ a + (1 | id)", data)


def test_numbers_that_could_be_groups_must_be_declared():
    data = pd.DataFrame({"g": np.repeat([1, 2, 3], 20)})
    data["y"] = np.array([0, 1.2, 0])[data.g - 1] + np.random.default_rng(0).normal(size=60)
    with pytest.raises(ValueError, match=r"C\(g\).*covariates=\['g'\]"):
        jf.Anova("y ~ g", data)
    assert log_bf("y ~ C(g)", data) == log_bf("y ~ g", data.assign(g=data.g.map({1: "p", 2: "q", 3: "r"})))
    slope = jf.bayes_factor(jf.Regression("y ~ g", data)).log_bf10
    assert log_bf("y ~ g", data, covariates="g") == pytest.approx(slope, abs=1e-4)


def test_sham_groups_do_not_differ_in_slope():
    """Under the null, a Bayes factor passes 10 at most one time in ten (Markov's inequality)."""
    rng = np.random.default_rng(0)
    data = pd.MultiIndex.from_product([range(18), range(10)], names=["id", "day"]).to_frame(index=False)
    data["arm"], found = np.where(data.id < 9, "drug", "placebo"), []
    for _ in range(20):
        data["y"] = rng.normal(0, 25, 18)[data.id] + rng.normal(10, 9, 18)[data.id] * data.day
        data["y"] += rng.normal(0, 25, len(data))
        study = jf.Anova("y ~ day * arm", data, random="id", covariates="day")
        found.append(jf.bayes_factor(study, None, jf.Terms(["day", "arm"])).bf10)
    assert tuple(study.design.random) == ("id", "day:id")
    assert max(found) < 10


def test_two_visits_leave_no_room_for_a_slope(simulate):
    assert tuple(jf.Anova("y ~ x", simulate({"id": 8, "a": 2}), random="id").design.random) == ("id",)
