"""Every way to give a study, and the errors for input that has no right answer."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import jeffreys as jf

X, Y = np.random.default_rng(0).normal([[0.8], [0]], 1, (2, 14))
STUDY = jf.TTest(X, Y)


def test_t_statistics_match_scipy():
    assert jf.TTest(X, mu=0.3).t == pytest.approx(stats.ttest_1samp(X, 0.3).statistic)
    assert jf.TTest(X, Y[:9]).t == pytest.approx(stats.ttest_ind(X, Y[:9]).statistic)
    assert jf.TTest(X, Y, paired=True).t == pytest.approx(stats.ttest_rel(X, Y).statistic)
    summary = jf.TTest.from_summary(X.mean(), X.std(ddof=1), 14, Y.mean(), Y.std(ddof=1), 14)
    assert summary.t == pytest.approx(STUDY.t)
    assert jf.TTest.from_summary(X.mean(), X.std(ddof=1), 14, mu=0.3).t == pytest.approx(
        jf.TTest(X, mu=0.3).t
    )
    assert jf.Correlation(X, Y).r == pytest.approx(stats.pearsonr(X, Y).statistic)


def test_missing_values_are_dropped_and_counted():
    for x in ([*X, None], pd.Series([*X, pd.NA], dtype="Float64"), np.ma.masked_equal([*X, -99], -99)):
        study = jf.TTest(x, Y)
        assert (study.t, study.dropped) == (pytest.approx(STUDY.t), 1)
    paired = jf.TTest([*X, np.nan, 1], [*Y, 2, np.nan], paired=True)
    assert (paired.n, paired.dropped) == (14, 2)
    assert "2 rows were dropped" in repr(jf.bayes_factor(paired))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames(frame):
    rows = np.random.default_rng(1).permutation(28)
    columns = {
        "score": np.r_[X, Y],
        "arm": np.repeat(["new", "control"], 14),
        "id": np.tile(np.arange(14), 2),
    }
    data = frame({name: values[rows] for name, values in columns.items()})
    assert jf.TTest.from_frame(data, "score", "arm").t == pytest.approx(-STUDY.t)
    assert jf.TTest.from_frame(data, "score", "arm", order=["new", "control"]).t == pytest.approx(STUDY.t)
    paired = jf.TTest.from_frame(data, "score", "arm", subject="id")
    assert paired.t == pytest.approx(stats.ttest_rel(Y, X).statistic)
    assert "control minus new" in jf.bayes_factor(paired).sentence()
    with pytest.raises(ValueError, match="did you mean 'score'"):
        jf.TTest.from_frame(data, "Scor", "arm")
    with pytest.raises(ValueError, match="'id' has 14"):
        jf.TTest.from_frame(data, "score", "id")
    with pytest.raises(ValueError, match="several rows"):
        jf.TTest.from_frame(data, "score", "arm", subject="arm")


def test_category_order_decides_the_direction():
    arms = ["new"] * 14 + ["control"] * 14 + [None]
    for data in (
        pd.DataFrame({"score": [*X, *Y, 1], "arm": pd.Categorical(arms, ["new", "unused", "control"])}),
        pl.DataFrame({"score": [*X, *Y, 1.0], "arm": pl.Series(arms, dtype=pl.Enum(["new", "control"]))}),
    ):
        study = jf.TTest.from_frame(data, "score", "arm")
        assert (study.t, study.dropped) == (pytest.approx(STUDY.t), 1)


@pytest.mark.parametrize(
    ("make", "first", "prior"),
    [
        (jf.TTest.from_t, [-1.0, 2.5], None),
        (jf.TTest.from_t, [-1.0, 2.5], jf.StudentT(0.3, 0.1, 3).outside(0, 0.1)),
        (jf.TTest.from_t, [-1.0, 2.5], jf.ShrinkingPeriNull(2)),
        (lambda mean, n: jf.TTest.from_summary(mean, 2, n, 0, 1, 7), [-1.0, 2.5], jf.PeriPointNull(0.1)),
        (jf.Correlation.from_r, [0.2, -0.99], None),
        (jf.Correlation.from_r, [0.2, -0.99], jf.StretchedBeta(2).less()),
        (jf.Binomial, [0, 4], None),
        (jf.Binomial, [0, 4], jf.IntervalNull(0.4, 0.6)),
    ],
)
def test_arrays_keep_their_shape_and_labels(make, first, prior):
    sizes = [5, 40, 90000]
    singles = [[make(value, n) for n in sizes] for value in first]
    expected = np.array([[jf.bayes_factor(study, prior).log_bf10 for study in row] for row in singles])
    assert jf.bayes_factor(make(np.array(first)[:, None], sizes), prior).log_bf10 == pytest.approx(expected)
    study = make(xr.DataArray(first, {"lab": ["a", "b"]}), xr.DataArray(sizes, {"size": sizes}))
    result = jf.bayes_factor(study, prior)
    assert result.log_bf10.dims == result.error.dims == result.category.dims == ("lab", "size")
    assert result.log_bf10.sel(lab="b", size=40) == pytest.approx(expected[1, 1])
    mean = jf.posterior(singles[1][1], prior).mean()
    assert jf.posterior(study, prior).mean().sel(lab="b", size=40) == pytest.approx(mean)
    comparison = jf.compare(study, {"null": jf.PointNull(), "other": prior or study.default_alternative()})
    assert comparison.to_frame().loc[("other", "b", 40), "log_bf"] == pytest.approx(expected[1, 1])
    assert "other" in repr(comparison)


def improper():
    return pm.Flat("effect")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: jf.TTest([3, 3, 3, 3]), "no variance"),
        (lambda: jf.TTest([3, 3], [4, 4]), "no variance"),
        (lambda: jf.TTest(X + 0.1, X, paired=True), "no variance"),
        (lambda: jf.TTest([1.0]), "at least 2"),
        (lambda: jf.TTest([1.0], [2.0]), "too few"),
        (lambda: jf.TTest([], [1, 2, 3]), "at least 1"),
        (lambda: jf.TTest(X, Y[1:], paired=True), "equal lengths"),
        (lambda: jf.TTest([1, 2, np.inf]), "finite"),
        (lambda: jf.TTest(["a", "b"]), "numeric"),
        (lambda: jf.TTest(np.ones((3, 2))), "one column"),
        (lambda: jf.TTest.from_t(np.nan, 10), "finite"),
        (lambda: jf.TTest.from_t(2, 10.5), "whole"),
        (lambda: jf.TTest.from_t([1, 2], [5, 6, 7]), "broadcast"),
        (lambda: jf.TTest.from_summary(1, -1, 10), "negative"),
        (lambda: jf.TTest.from_summary(1, 1, 10, 2), "all of"),
        (lambda: jf.Binomial(11, 10), "exceed"),
        (lambda: jf.Binomial(1, 10, test_value=1.5), "between 0 and 1"),
        (lambda: jf.Correlation(X, 2 * X + 1), "exact line"),
        (lambda: jf.Correlation(X, np.ones(14)), "y has no variance"),
        (lambda: jf.Correlation.from_r(1, 10), "between -1 and 1"),
        (lambda: jf.Cauchy(scale=0), "positive"),
        (lambda: jf.PeriNull(-1), "positive"),
        (lambda: jf.PeriPointNull(0.1, weight=2), "weight"),
        (lambda: jf.IntervalNull(0.1, 0.1), "empty"),
        (lambda: jf.Mixture([jf.Cauchy()], [1, 2]), "one number for each"),
        (lambda: jf.evidence(STUDY, jf.Cauchy().greater().less()), "empty"),
        (lambda: jf.evidence(STUDY, jf.ZellnerSiow()), "effect size"),
        (lambda: jf.evidence(STUDY, jf.Beta(1, 1)), "proportion"),
        (lambda: jf.evidence(jf.Binomial(3, 9), jf.Point(1.2)), "not a possible"),
        (lambda: jf.evidence(jf.Binomial(3, 9), jf.IntervalNull(-0.1, 0.1)), "not as distances"),
        (lambda: jf.evidence(STUDY, jf.Cauchy(), method="laplace"), "method must be"),
        (lambda: jf.bayes_factor(X), "expected a study"),
        (lambda: jf.bayes_factor(jf.Binomial(3, 9), jf.Point(0), jf.Point(1)), "impossible under both"),
        (lambda: jf.Custom(improper), "improper"),
        (lambda: jf.Custom(lambda: pm.Normal("effect", shape=2)), "scalar"),
        (lambda: jf.Custom(lambda: pm.Poisson("effect", 2)), "continuous"),
        (lambda: jf.Joint([STUDY, jf.Binomial(3, 9)]), "one kind of effect"),
        (lambda: jf.Joint([jf.Regression.from_r2(0.3, 40, 2)]), "one effect"),
        (lambda: jf.replication(STUDY, jf.TTest.from_t(1, 9, 9), share="all"), 'share="effect"'),
        (lambda: jf.replication(*[jf.Binomial(3, 9, test_value=1)] * 2), "refutes|impossible"),
        (lambda: jf.sequential(jf.TTest.from_t(1, 9)), "order collected"),
        (lambda: jf.posterior(jf.TTest.from_t(1, 9), parameter="sigma"), "means and SDs"),
        (lambda: jf.posterior(STUDY, parameter="tau"), "no parameter 'tau'"),
        (lambda: jf.compare(STUDY, {"a": jf.Cauchy()}, {"b": 1}), "names"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_one_t_test_loads_nothing_heavy():
    code = """
import sys, jeffreys as jf
print(jf.bayes_factor(jf.TTest.from_t(2, 47, 43)).bf10)
heavy = {"pymc", "pytensor", "matplotlib", "numba", "pandas", "scipy", "xarray"} & set(sys.modules)
assert not heavy, heavy
print(jf.compare(jf.TTest([1, 2, 4]), {"a": jf.PeriNull(0.1), "b": jf.StudentT(0, 1, 3).less()}).posterior())
assert not {"pymc", "matplotlib", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
