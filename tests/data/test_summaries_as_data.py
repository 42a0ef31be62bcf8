"""Labels, frequencies and summary rows are never taken for observations."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import jeffreys as jf
from jeffreys.cli import read_table

TABLE = pd.DataFrame([[18, 7], [11, 14], [6, 19]], pd.Index([10, 20, 40], name="dose"), ["no", "yes"])
CELLS = pd.DataFrame({"sex": list("ffmm"), "admitted": ["no", "yes"] * 2, "Freq": [313, 512, 19, 89]})
ROWS = pd.DataFrame(np.random.default_rng(1).normal(5, 1, (12, 2)).round(2), columns=["yield", "Q1.2"])


def log_bf(study):
    return jf.bayes_factor(study).log_bf10


def test_an_arrow_table_keeps_its_index_apart():
    assert log_bf(jf.Contingency(pa.table(TABLE), fixed="rows")) == log_bf(
        jf.Contingency(TABLE, fixed="rows")
    )
    indexed = ROWS.set_axis(pd.Index(np.arange(12) ** 2, name="plot"))
    assert jf.Regression("`yield` ~ .", pa.table(indexed)).terms == ("Q1.2",)


@pytest.mark.parametrize(
    "frame",
    [
        TABLE.rename_axis(columns="cured").reset_index(),
        TABLE.set_axis(["0", "1"], axis=1).reset_index(),
        TABLE.set_axis([1, 2, 3]).reset_index(),
        TABLE.rename_axis("Unnamed: 0").reset_index(),
        pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "count": [18, 7, 11, 14]}),
    ],
)
def test_a_column_of_numeric_labels_is_not_counted(frame):
    with pytest.raises(ValueError, match=r"rows' labels|row for each cell"):
        jf.Contingency(frame, fixed="rows")


def test_a_logistic_regression_refuses_a_table_of_frequencies(tmp_path):
    with pytest.raises(ValueError, match="'Freq' seems to say how many"):
        jf.GLM("admitted ~ sex", CELLS, family="binomial")
    CELLS.to_csv(file := tmp_path / "cells.csv", index=False)
    with pytest.raises(ValueError, match="'Freq' seems to say how many"):
        read_table(file, formula="admitted ~ sex")


@pytest.mark.parametrize("labels", [["M", "SD"], ["Mean", "SD"], ["mean", "std"]])
def test_closing_means_and_sds_are_refused(labels, tmp_path):
    frame = pd.concat([ROWS, ROWS.agg(["mean", "std"]).set_axis(labels)]).rename_axis("plot")
    frame.to_csv(file := tmp_path / "rows.csv")
    for read in (lambda: jf.Regression("`yield` ~ Q1.2", frame), lambda: read_table(file, numbers=["yield"])):
        with pytest.raises(ValueError, match="summar"):
            read()


def test_several_nines_on_a_five_point_scale_are_refused():
    with pytest.raises(ValueError, match="code for a missing value"):
        jf.TTest([1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 9, 9, 9], mu=3)


def test_names_that_only_r_allows_need_no_backticks():
    expected = log_bf(jf.Regression("y ~ x", np.log(ROWS).set_axis(["y", "x"], axis=1)))
    assert log_bf(jf.Regression("log(yield) ~ log(Q1.2)", ROWS)) == pytest.approx(expected)


def test_a_column_of_lists_is_refused():
    with pytest.raises(ValueError, match="lists or records"):
        jf.Regression("y ~ x", pa.table({"y": [1.0, 2, 4], "x": [[1], [2], [3]]}))


def test_a_random_slope_needs_its_intercept():
    rows = ROWS.assign(cue=list("ab") * 6, subject=np.arange(12) // 4)
    with pytest.raises(ValueError, match="no intercept for subject"):
        jf.Anova("`yield` ~ cue + cue:subject", rows, random="subject")


def test_an_order_beside_its_interaction_needs_a_named_null():
    study = jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth())
    with pytest.raises(ValueError, match="name the null"):
        jf.bayes_factor(study, jf.Terms(study.terms, order="OJ < VC"))


def test_codes_that_were_made_text_are_an_anovas_groups():
    rows = ROWS.assign(dose=np.arange(12) % 3)
    as_text = jf.Anova("`yield` ~ dose", rows.astype({"dose": str}))
    assert log_bf(as_text) == log_bf(jf.Anova("`yield` ~ C(dose)", rows))
