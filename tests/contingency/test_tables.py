"""Tables with totals, masks, codes and empty categories, and frames of counts."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import jeffreys as jf

TABLE = [[18, 7], [11, 14]]
TOTALS = np.array([[18, 7, 25], [11, 14, 25], [29, 21, 50]])
COUNTS = pd.DataFrame({"arm": [*"aabb"], "well": ["no", "yes"] * 2, "people": [18, 7, 11, 14]})
ROWS = COUNTS.loc[COUNTS.index.repeat(COUNTS.people), ["arm", "well"]].reset_index(drop=True)


@pytest.mark.parametrize("container", [np.ndarray.tolist, np.array, pd.DataFrame, pl.DataFrame, xr.DataArray])
@pytest.mark.parametrize("table", [TOTALS, TOTALS[:2], TOTALS[:, :2], TOTALS[::-1, :2]])
def test_unlabelled_totals_are_refused_unless_the_call_insists(container, table):
    with pytest.raises(ValueError, match=r"are totals.*check_totals=False"):
        jf.Contingency(container(table), fixed="rows")
    np.testing.assert_array_equal(
        jf.Contingency(container(table), fixed="rows", check_totals=False).table, table
    )


@pytest.mark.parametrize(
    "table",
    [
        pd.crosstab(ROWS.arm, ROWS.well, margins=True),
        pd.crosstab([*ROWS.arm, None], [pd.Series([*ROWS.well, "no"])], dropna=False),
        pd.DataFrame([*TABLE, [1, 1]], ["a", "b", "#REF!"]),
        pd.DataFrame(TOTALS[:2], columns=["no", "yes", "Total"]),
        xr.DataArray(TOTALS[:, :2], {"arm": ["a", "b", "Sum"], "well": ["no", "yes"]}),
        pl.DataFrame({"arm": ["a", "b", "Total"], "no": TOTALS[:, 0], "yes": TOTALS[:, 1]}),
        pa.table({"no": [18, 11], "yes": [7, 14], "total": [25, 25]}),
        {"no": {"a": 18, "b": 11}, "yes": {"b": 14, "a": 7}},
        [ROWS.well[ROWS.arm == arm].value_counts() for arm in "ab"],
    ],
)
def test_labels_say_which_counts_are_the_table(table):
    study = jf.Contingency(table, fixed="rows")
    assert study.table.tolist() == TABLE
    assert jf.bayes_factor(study).bf10 == pytest.approx(2.371, abs=5e-4)  # R's contingencyTableBF.


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ma.masked_equal(TABLE, 7), "missing"),
        (list(np.ma.masked_equal(TABLE, 7)), "missing"),
        (pa.table({"no": [18, 11], "yes": [None, 14]}), "missing"),
        (pd.DataFrame([[18, 7, 1], [11, 14, 1]], columns=[0, 1, -99]), "-99"),
        (pd.DataFrame([[18, 7, 26], [11, 14, 25]], columns=["no", "yes", "Total"]), "named like a total"),
    ],
)
def test_what_is_not_a_count_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        jf.Contingency(table, fixed="rows")


def test_an_empty_category_is_reported():
    data = ROWS.astype({"well": pd.CategoricalDtype(["no", "unsure", "yes"])})
    study = jf.Contingency.from_frame(data, "arm", "well", fixed="rows")
    assert study.table.tolist() == TABLE
    assert "dropped as empty: well = unsure" in repr(jf.bayes_factor(study))


def test_a_frame_of_counts_must_name_them():
    by_sex = pd.concat([COUNTS.assign(sex="f", people=COUNTS.people - 3), COUNTS.assign(sex="m", people=3)])
    for data in (COUNTS, by_sex):
        with pytest.raises(ValueError, match="counts='people'"):
            jf.Contingency.from_frame(data, "arm", "well", fixed="rows")
        study = jf.Contingency.from_frame(data, "arm", "well", fixed="rows", counts="people")
        assert study.table.tolist() == TABLE


def test_totals_are_rarely_seen_in_tables_that_have_none():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(2000):
        rows, columns = (rng.dirichlet(np.full(size, 3)) for size in rng.integers(2, 5, 2))
        cells = rng.multinomial(rng.choice([8, 12, 20, 40, 100, 500]), np.outer(rows, columns).ravel())
        try:
            jf.Contingency(cells.reshape(len(rows), -1), fixed="total")
        except ValueError:
            refused += 1
    assert refused < 20
