"""The same data give the same study in every container, row order and type."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import stats

import jeffreys as jf


def sample(seed):
    rng, n = np.random.default_rng(seed), 40
    x = rng.integers(-40, 40, n) / 8  # Eighths are exact in single precision.
    frame = pd.DataFrame(
        {
            "x": x,
            "y": x / 2 + rng.integers(-40, 40, n) / 8,
            "arm": rng.permutation(["drug", "placebo"] * 20),
            "site": rng.choice(["north", "south", "west"], n),
            "well": (rng.random(n) < 0.5).astype(float),
        }
    )
    return frame.apply(lambda column: column.mask(np.isin(np.arange(n), rng.choice(n, 2))))


def typed(numbers, labels, outcomes):
    return lambda frame: frame.astype(
        {"x": numbers, "y": numbers, "arm": labels, "site": labels, "well": outcomes}
    )


def arrow(frame):
    table = pa.table({name: pa.array(column, from_pandas=True) for name, column in frame.items()})
    return pa.concat_tables([table[:7], table[7:]])


def dictionaries(frame):
    table = arrow(frame)
    return pa.table({n: table[n].dictionary_encode() if n in ("arm", "site") else table[n] for n in frame})


def masked(frame):
    return {
        name: np.ma.array(column.fillna("?!" if column.dtype == "str" else 1).tolist(), mask=column.isna())
        for name, column in frame.items()
    }


def structured(frame):
    columns = masked(frame)
    records = np.ma.empty(
        len(frame), [(n, "S9" if e.dtype.kind == "U" else e.dtype) for n, e in columns.items()]
    )
    for name, column in columns.items():
        records[name] = column
    return records


def shuffled(frame):
    return {name: frame[name].sample(frac=1, random_state=at) for at, name in enumerate(frame)}


def as_text(frame):
    spelt = {name: frame[name].map(" {}".format).str.replace(".", ",").replace(" nan", ".") for name in "xy"}
    return frame.assign(**spelt, arm=frame.arm.fillna("NA"), site=(frame.site + " ").fillna("#REF!"))


CONTAINERS = {
    "pandas": lambda frame: frame,
    "float32, categorical": typed("float32", "category", "float32"),
    "nullable": typed("Float64", "string", "Int8"),
    "boolean": typed("Float32", "string[python]", "boolean"),
    "object": typed(object, object, object),
    "Arrow-backed": lambda frame: dictionaries(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "text": as_text,
    "polars": pl.from_pandas,
    "polars, typed": lambda frame: pl.from_pandas(frame).cast(
        {"x": pl.Float32, "y": pl.Decimal(9, 4), "arm": pl.Categorical, "well": pl.Boolean}
        | {"site": pl.Enum(["north", "south", "west"])}
    ),
    "polars, lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "Arrow": arrow,
    "Arrow dictionaries": dictionaries,
    "Arrow batch": lambda frame: pa.RecordBatch.from_pandas(frame),
    "Arrow from pandas": lambda frame: pa.Table.from_pandas(frame.astype({"arm": "category"})),
    "lists": lambda frame: frame.astype(object).where(frame.notna(), None).to_dict("list"),
    "dicts": lambda frame: frame.to_dict(),
    "masked": masked,
    "structured": structured,
    "Series": shuffled,
    "DataArrays": lambda frame: {name: each.to_xarray() for name, each in shuffled(frame).items()},
    "Dataset": lambda frame: frame.to_xarray(),
}


def log_bf(study):
    return jf.bayes_factor(study).log_bf10


def formula_results(data):
    # A GLM's integral has a random error, so its data are compared: the cross-products of its columns.
    design = jf.GLM("well ~ x + arm", data, family="binomial").design
    columns = np.column_stack([design.matrix(), design.response.values])
    linear = jf.Regression("y ~ . - arm - well", data), jf.Anova("y ~ arm + site", data)
    return [*map(log_bf, linear), design.n, *(columns.T @ columns).flat]


@pytest.fixture(scope="module", params=[1, 2])
def case(request):
    frame = sample(request.param)
    return frame, formula_results(frame)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_study_in_every_container(case, container):
    frame, expected = case
    data = CONTAINERS[container](frame.sample(frac=1, random_state=list(CONTAINERS).index(container)))
    groups = [frame.y[frame.arm == arm].dropna() for arm in ("drug", "placebo")]
    assert jf.TTest.from_frame(data, "y", "arm").t == pytest.approx(stats.ttest_ind(*groups).statistic)
    table = jf.Contingency.from_frame(data, "arm", "site", fixed="total").table
    np.testing.assert_array_equal(table, pd.crosstab(frame.arm, frame.site))
    assert formula_results(data) == pytest.approx(expected, abs=1e-6)
    if container not in ("polars, lazy", "dicts"):
        assert jf.Correlation(data["x"], data["y"]).r == pytest.approx(frame.x.corr(frame.y))
        paired = stats.ttest_rel(frame.x, frame.y, nan_policy="omit").statistic
        assert jf.TTest(data["x"], data["y"], paired=True).t == pytest.approx(paired)
        binomial = jf.Binomial.from_outcomes(data["well"])
        assert (binomial.successes, binomial.n) == (frame.well.sum(), frame.well.count())


def test_integer_column_names(case):
    frame, expected = case
    data = frame.set_axis(range(5), axis=1)
    assert jf.TTest.from_frame(data, 1, 2).t == jf.TTest.from_frame(frame, "y", "arm").t
    assert jf.Contingency.from_frame(data, 2, 3, fixed=None).table.sum() == len(data[[2, 3]].dropna())
    assert log_bf(jf.Regression("`1` ~ `0` + `3`", data)) == pytest.approx(expected[0])


def test_an_array_in_xarray_has_its_dimensions_as_columns():
    values = np.random.default_rng(0).normal(size=(2, 9))
    data = xr.DataArray(values, {"time": ["post", "pre"], "id": range(9)}, name="y")
    study = jf.TTest.from_frame(data, "y", "time", subject="id")
    assert study.t == pytest.approx(stats.ttest_rel(*values).statistic)
    with pytest.raises(ValueError, match="different dimensions"):
        jf.Regression("a ~ b", xr.Dataset({"y": data, "a": ("id", values[0]), "b": ("id", values[1])}))


def test_arrow_keeps_an_order_that_was_declared_in_pandas():
    frame = sample(1).astype({"arm": pd.CategoricalDtype(["placebo", "drug"])})
    assert jf.TTest.from_frame(pa.Table.from_pandas(frame), "y", "arm").groups == ["placebo", "drug"]


@pytest.mark.parametrize(
    "gappy",
    [
        np.ma.masked_equal([0.5, 0], 0),
        [0.5, np.ma.masked],
        pa.array([0.5, None]),
        pa.array([0.5, None]).dictionary_encode(),
        pa.chunked_array([[0.5, None]]).dictionary_encode(),
        pl.Series([0.5, None]),
        pd.Series([0.5, None], dtype="Float64"),
    ],
)
def test_a_missing_summary_is_no_number(gappy):
    for make in (jf.TTest.from_t, jf.Correlation.from_r, jf.Binomial, lambda t, n: jf.PoissonRate(n, t)):
        with pytest.raises(ValueError, match=r"not nan \(at index \[1\]\)"):
            make(gappy, 30)


def test_long_identifiers_stay_apart_beside_a_null():
    identifiers = [10**17 + each // 2 for each in range(11)] + [None]
    data = pl.DataFrame({"y": np.arange(12.0) ** 2, "time": [1, 2] * 6, "id": identifiers})
    assert jf.TTest.from_frame(data, "y", "time", subject="id").n == 5


def test_a_null_that_is_an_entry_of_an_arrow_dictionary():
    arms = pa.array(["a", "b", None] * 4).dictionary_encode(null_encoding="encode")
    assert jf.TTest.from_frame(pa.table({"y": np.arange(12), "arm": arms}), "y", "arm").dropped == 4
