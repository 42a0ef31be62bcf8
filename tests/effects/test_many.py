"""Many tests at once, against the same tests one at a time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import jeffreys as jf

_rng = np.random.default_rng(2)
ROWS = pd.DataFrame(_rng.normal(size=(40, 4)).cumsum(1), columns=list("dcba")).mask(
    _rng.random((40, 4)) < 0.1
)
ROWS = ROWS.assign(arm=["drug", "sham"] * 20, won=_rng.integers(2, size=40), lost=_rng.integers(2, size=40))
NUMBERS = ["n", "dropped", "log_bf10", "estimate", "lower", "upper"]


def alone(study, alternative=None, level=0.95):
    effect = jf.posterior(study)
    numbers = [jf.bayes_factor(study, alternative).log_bf10, effect.median(), *effect.interval(level)]
    return pytest.approx([study.n, study.dropped, *numbers], abs=1e-6)


@pytest.mark.parametrize(
    ("family", "outcomes"),
    [(jf.TTest, "bda"), (jf.Welch, "bd"), (jf.MannWhitney, "b"), (jf.TwoProportions, ["won", "lost"])],
)
def test_outcomes_of_two_groups(family, outcomes):
    order, prior = ["sham", "drug"], family.from_frame(ROWS, "won", "arm").default_alternative().greater()
    table = jf.each_outcome(family, ROWS, list(outcomes), "arm", order=order, alternative=prior, level=0.9)
    assert list(table.index) == list(outcomes)
    assert table[["first", "second"]].to_numpy().tolist() == [order] * len(outcomes)
    for name, row in table[NUMBERS].iterrows():
        assert list(row) == alone(family.from_frame(ROWS, name, "arm", order=order), prior, 0.9)


def test_outcomes_of_one_sample():
    table = jf.each_outcome(jf.TTest, pl.from_pandas(ROWS), ["a", "b"], mu=1)
    assert list(table.loc["b", NUMBERS]) == alone(jf.TTest(ROWS.b, mu=1))
    table = jf.each_outcome(jf.Binomial.from_outcomes, ROWS, ["won", "lost"])
    assert list(table.loc["lost", NUMBERS]) == alone(jf.Binomial.from_outcomes(ROWS.lost))


@pytest.mark.parametrize("controls", [[], ["won", "c"]])
def test_a_correlation_matrix(controls):
    table = jf.correlation_matrix(ROWS, controls=controls)
    assert list(table.index[:2]) == ([("d", "b"), ("d", "a")] if controls else [("d", "c"), ("d", "b")])
    assert len(table) == (6 if controls else 15)
    for (x, y), row in table.iterrows():
        study = jf.Correlation(ROWS[x], ROWS[y], ROWS[controls])
        assert list(row[NUMBERS]) == alone(study)
        assert row.r == pytest.approx(study.r if controls else ROWS[x].corr(ROWS[y]))


def test_a_matrix_of_rank_correlations():
    row, study = (
        jf.correlation_matrix(ROWS, list("abc"), family=jf.Kendall).loc["b", "c"],
        jf.Kendall(ROWS.b, ROWS.c),
    )
    assert list(row[NUMBERS]) == alone(study)
    assert row.tau == pytest.approx(ROWS.b.corr(ROWS.c, "kendall"))


def test_refusals_name_the_test():
    with pytest.raises(ValueError, match=r"\('d', 'one'\).*no variance"):
        jf.correlation_matrix(ROWS.assign(one=1.0))
    with pytest.raises(ValueError, match="does not compare groups"):
        jf.each_outcome(jf.Correlation, ROWS, ["a"], "arm")
    with pytest.raises(ValueError, match="one study of one effect"):
        jf.each_outcome(jf.PoissonRate, ROWS, ["won"])


def test_arrays_keep_their_pandas_labels():
    t, n = pd.Series({"b": 2.0, "a": -40.0}, name="t").rename_axis("lab"), pd.Series({"a": 3, "b": 10**6})
    result = jf.bayes_factor(study := jf.TTest.from_t(t, n))
    assert result.log_bf10["a"] == pytest.approx(jf.bayes_factor(jf.TTest.from_t(-40, 3)).log_bf10)
    assert jf.robustness(study, scale=[2**-0.5]).sel(lab="a").item() == pytest.approx(result.log_bf10["a"])
    pd.testing.assert_series_equal(
        result.to_frame()["lower"], jf.posterior(study).quantile(0.025), check_names=False
    )
    with pytest.raises(ValueError, match="combined only"):
        jf.replication(study, jf.TTest.from_t(t[::-1], 30))


def test_tables_of_frames_and_of_plain_arrays():
    r = pd.DataFrame([[0.1, 0.5], [-0.99, 0.3]], ["u", "v"], ["p", "q"])
    expected = alone(jf.Correlation.from_r(-0.99, 4)).expected[2:]
    for given, place in ((r, ("v", "p")), (xr.DataArray(r), ("v", "p")), (r.to_numpy(), (1, 0))):
        table = jf.bayes_factor(jf.Correlation.from_r(given, 4)).to_frame()
        assert list(table.loc[place, NUMBERS[2:]]) == pytest.approx(expected, abs=1e-6)
    assert len(jf.bayes_factor(jf.Contingency([[3, 9], [8, 2]], fixed="rows")).to_frame()) == 1


def test_each_outcome_counts_successes():
    table = jf.each_outcome(jf.Binomial, {"won": [1, 0, 1, 1, None]}, ["won"], test_value=0.3)
    assert table.log_bf10.item() == jf.bayes_factor(jf.Binomial(3, 4, test_value=0.3)).log_bf10
