import numpy as np
import pandas as pd
import polars as pl
import pytest

import jeffreys as jf


@pytest.mark.parametrize(
    ("formula", "repeats", "expected"),
    [
        ("y ~ a * b * group", 1, {"id", "a:id", "b:id"}),
        ("y ~ a + b + x", 2, {"id", "a:id", "b:id", "a:b:id"}),
        ("y ~ a * b + id", 1, {"id"}),
        ("y ~ a * b + C(id)", 1, {"C(id)"}),
        ("y ~ a * b + (1 | id)", 1, {"id"}),
        ("y ~ a * b + (1 + a | id)", 1, {"id", "a:id"}),
        ("y ~ a * b + (0 + a | id)", 1, {"a:id"}),
        ("y ~ a * b + id + b:id", 1, {"id", "b:id"}),
    ],
)
def test_random_terms(simulate, formula, repeats, expected):
    data = simulate({"id": 6, "a": 2, "b": 3}, repeats)
    data["id"] = data["id"].str[2:].astype(int)
    data["group"] = data["id"] < 2
    study = jf.Anova(formula, data, random="id")
    assert set(study.nuisance_terms) == set(study.resolve(study.default_null()).names) == expected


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
    assert "factors a (scale 2), covariates x (scale 0.3536), random id (scale 1)" in str(study)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + a:b", {}, "needs b in the formula"),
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
