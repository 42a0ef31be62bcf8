"""Text in a frame means what it means in a file."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jeffreys as jf
from jeffreys.cli import main
from jeffreys.data.frames import as_frame, read_column

RNG = np.random.default_rng(1)
DATA = pd.DataFrame({"age": RNG.integers(18, 40, 120)})
DATA["y"] = 0.06 * DATA.age + RNG.normal(size=120)
DATA["arm"] = RNG.choice(["drug", "placebo", "waiting"], 120)
CLEAN = DATA.to_csv(index=False)


def column(cells, **options):
    return read_column(as_frame({"x": cells}), "x", **options)


def spoilt(name, cell):
    data = DATA.astype(object)
    data.loc[5, name] = cell
    return data.to_csv(index=False)


def test_one_stray_mark_leaves_numbers_as_numbers():
    complete = DATA.drop(5)
    expected = jf.bayes_factor(jf.Regression.from_r2(complete.age.corr(complete.y) ** 2, 119, 1)).bf10
    for dtype in (None, {"age": "category"}):
        data = pd.read_csv(io.StringIO(spoilt("age", ".")), dtype=dtype)
        assert jf.bayes_factor(jf.Regression("y ~ age", data)).bf10 == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        spoilt("age", "NA"),
        spoilt("y", "-"),
        spoilt("arm", "."),
        spoilt("arm", "#REF!"),
        spoilt("arm", "Drug "),
        DATA.to_csv(),
        CLEAN.replace(",", ", ").replace("age, y, arm", "age,y,arm"),
        CLEAN + CLEAN,
        CLEAN.replace("arm\n", "arm\nAge?,Score?,Arm?\n" + ",".join(['"{""ImportId"":""Q""}"'] * 3) + "\n"),
    ],
    ids=range(9),
)
def test_one_file_gives_one_answer(tmp_path, capsys, text):
    (path := tmp_path / "data.csv").write_text(text)
    main(["regression", str(path), "y ~ .", "--null", "1", "--json"])
    expected = json.loads(capsys.readouterr().out)["log_bf10"]
    for data in (pd.read_csv(path), pl.read_csv(path, infer_schema_length=None)):
        assert jf.bayes_factor(jf.Regression("y ~ .", data)).log_bf10 == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3", "about 4"], "'about 4' in row 3"),
        ([f"{each} kg" for each in range(60, 80)], "must be numeric"),
        (["1,234", "2,500", "3,100"], "decimals or thousands"),
        (["1", "2", "3"] * 5, r"to_numeric.*C\(x\)"),
        (["EU", "AS", "NA"] * 5, "a group or a missing value"),
        (["Which arm were you in", *"abababab"], "second header"),
        ([*"abab", "Total"], "holds totals"),
    ],
)
def test_text_that_could_mean_two_things_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells)


def test_labels_stay_labels():
    assert column(["10", "2", "1", "."] + ["10", "2", "1"] * 3, labels=True).cat.categories.tolist() == [
        "1",
        "2",
        "10",
    ]
    for cells in (["AA", "Aa", "aa"], ["control", "10", "20"], ["18-24", "25-34", "35+"], ["NA", "EU"]):
        assert column(cells * 3).tolist() == cells * 3
