"""Partial correlations, against Fisher's density of r and against least squares."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import jeffreys as jf

ROWS = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 4)).cumsum(1), columns=list("abxy"))


@pytest.mark.parametrize(
    ("r", "n", "controls", "kappa", "expected"),
    [(0.01, 40, 1, 1, -1.6106379618), (0.35, 60, 3, 1, 1.672273455), (0.35, 60, 3, 2, 1.2896334981)],
)
def test_a_double_integral_of_fishers_density(r, n, controls, kappa, expected):
    found = jf.bayes_factor(jf.Correlation.from_r(r, n, controls), jf.StretchedBeta(kappa))
    assert found.log_bf10 == pytest.approx(expected, abs=1e-9)


def test_controls_in_any_container():
    rows = ROWS.assign(a=ROWS.a.mask(ROWS.index == 3))
    kept = rows.dropna()
    # The partial correlation is minus the scaled entry of the inverse covariance.
    precision = np.linalg.inv(kept.cov())
    expected = jf.Correlation.from_r(-precision[2, 3] / (precision[2, 2] * precision[3, 3]) ** 0.5, 29, 2)
    given = rows[["a", "b"]]
    forms = [
        given,
        given[::-1],
        given.to_numpy() * 1e6 + 1e9,
        given.to_numpy().tolist(),
        pl.from_pandas(given),
    ]
    for controls in [*forms, [rows.a, rows.b], dict(given)]:
        study = jf.Correlation(rows.x, rows.y, controls)
        assert (study.r, study.n, study.controls, study.dropped) == pytest.approx((expected.r, 29, 2, 1))
    assert jf.sequential(study).values[-1] == pytest.approx(jf.bayes_factor(expected).log_bf10)
    assert jf.sequential(study).n[0] == 5


def test_the_null_predicts_each_variable_by_its_regression():
    first, new = ROWS[:-1], ROWS[-1:]
    design, row = (np.c_[np.ones(len(each)), each[["a", "b"]]] for each in (first, new))
    slopes, squares, *_ = np.linalg.lstsq(design, first[["x", "y"]])
    spread = (squares / 26 * (1 + row @ np.linalg.solve(design.T @ design, row.T))) ** 0.5
    null = jf.compare(jf.Correlation(first.x, first.y, first[["a", "b"]]), {"H0": jf.PointNull()})
    expected = stats.t.logpdf(new[["x", "y"]], 26, row @ slopes, spread).sum()
    assert null.log_predict(new.x, new.y, new[["a", "b"]]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("controls", "words"),
    [
        ([ROWS.a, ROWS.b, ROWS.a - ROWS.b], "linear function of the others"),
        (ROWS[["a", "x"]], "linear function of the controls"),
        (np.ones(30), "a control has no variance"),
        ("a", "columns of numbers"),
        (2, "columns of numbers"),
    ],
)
def test_refusals(controls, words):
    with pytest.raises(ValueError, match=words):
        jf.Correlation(ROWS.x, ROWS.y, controls)
