"""Labelled inputs pair by label, as they do in pandas' own arithmetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jeffreys as jf

RNG = np.random.default_rng(0)
X = pd.Series(RNG.normal(100, 15, 30), [f"p{i}" for i in range(30)])
Y = X + 3 + RNG.normal(0, 3, 30)
T = stats.ttest_rel(X, Y).statistic


def paired(x, y):
    return jf.TTest(x, y, paired=True)


@pytest.mark.parametrize("form", [pd.Series.copy, pd.Series.to_xarray, pd.Series.to_frame])
def test_the_same_labels_in_another_order(form):
    assert paired(form(X), form(Y.sort_index())).t == pytest.approx(T)
    assert jf.Correlation(X, form(Y.sort_index())).r == pytest.approx(X.corr(Y))


def test_labels_of_other_kinds():
    numbers = pd.RangeIndex(30)
    levels = pd.MultiIndex.from_product([range(6), list("abcde")], names=["id", "item"])
    for first, second in [(numbers, numbers), (numbers, numbers.astype(str)), (levels, levels.swaplevel())]:
        assert paired(X.set_axis(first), Y.set_axis(second).sort_values()).t == pytest.approx(T)


def test_disjoint_or_identical_labels_pair_by_position():
    assert paired(X.set_axis(range(30)), Y.set_axis(range(30, 60))).t == pytest.approx(T)
    assert paired(X.set_axis([1, 2] * 15), Y.set_axis([1, 2] * 15)).t == pytest.approx(T)


def test_names_that_partly_overlap_are_matched_and_the_rest_counted():
    study = paired(X.iloc[1:], Y.iloc[:-1])
    assert (study.t, study.dropped) == (pytest.approx(stats.ttest_rel(X[1:-1], Y[1:-1]).statistic), 2)


def test_labels_that_could_pair_either_way_are_refused():
    x, y = X.reset_index(drop=True), Y.reset_index(drop=True)
    with pytest.raises(ValueError, match="share only some labels"):
        jf.Correlation(x.iloc[1:], y.iloc[:-1])
    with pytest.raises(ValueError, match="some repeat"):
        paired(X.set_axis([1, 2] * 15), Y.set_axis([2, 1] * 15))
    with pytest.raises(ValueError, match="z has no labels"):
        jf.Regression("y ~ x + z", {"x": X, "y": Y.sort_index(), "z": np.arange(30)})


@pytest.mark.parametrize("form", [pd.Series.copy, pd.Series.to_xarray])
def test_summaries(form):
    first, n = pd.Series({"a": 1, "b": 4}), pd.Series({"b": 50, "a": 10})
    for make in (jf.TTest.from_t, jf.Binomial, jf.PoissonRate, lambda r, n: jf.Correlation.from_r(r / 10, n)):
        assert make(form(first), form(n)).n.tolist() == [10, 50]
        assert make(form(first), form(n.set_axis(["c", "d"]))).n.tolist() == [50, 10]
        with pytest.raises(ValueError, match="not nan"):
            make(form(first), form(n.set_axis(["b", "c"])))


def test_summaries_in_frames():
    n = pd.DataFrame([[10, 20], [30, 40]], ["a", "b"], ["u", "v"])
    assert jf.Binomial(n // 10, n.iloc[::-1, ::-1]).n.tolist() == [[10, 20], [30, 40]]
    assert jf.Binomial(n // 10, pd.Series({"v": 7, "u": 5})).n.tolist() == [5, 7]
