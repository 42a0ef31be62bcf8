"""Formulas, frames, and input that has no right answer."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import jeffreys as jf
from jeffreys.data.formulas import read_terms

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform(1, 9, (40, 3)), columns=["y", "age", "b"]).assign(
    f=np.resize(list("pqr"), 40), h=np.resize(list("uuvv"), 40), dose=np.resize([1, 2, 2, 4, 8], 40)
)


def log_bf(formula, data=DATA):
    return jf.bayes_factor(jf.Regression(formula, data)).log_bf10


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ .",
        "log(y) ~ . - dose",
        "y ~ age * f * h",
        "y ~ f + f:age",
        "y ~ age:b + I(age**2) + np.sqrt(b)",
        "y ~ C(dose) + C(f, Sum) + C(h, contr.treatment('v'))",
        "y ~ poly(age, 3) + bs(b, df=4) + scale(dose)",
    ],
)
def test_columns_span_those_of_formulaics_own_materialiser(formula):
    expected = formulaic.model_matrix(formula, DATA, context={}).rhs
    design = jf.Regression(formula, DATA).design
    own = np.column_stack([np.ones(len(DATA)), design.matrix()])
    assert own.shape == expected.shape
    assert_allclose(own @ np.linalg.lstsq(own, expected)[0], expected, atol=1e-9)
    assert_allclose(design.matrix(DATA[5:7]), design.matrix()[5:7], atol=1e-12)


def test_every_kind_of_frame_drops_the_same_incomplete_rows():
    gaps = DATA.assign(unused=np.nan)
    gaps.loc[3, "age"], gaps.loc[7, "f"], gaps.loc[9, "y"] = np.nan, None, np.nan
    expected = log_bf("y ~ scale(age) + f", DATA.drop(index=[3, 7, 9]))
    polars = pl.DataFrame(
        {name: [None if pd.isna(x) else x for x in gaps[name]] for name in ["y", "age", "f"]}
    )
    frames = [
        gaps.set_axis([0] * 40),
        gaps.convert_dtypes(),
        gaps.astype(object),
        gaps.astype({"f": pd.CategoricalDtype(list("zrqp"))}),
        gaps.to_dict("list"),
        polars,
        polars.lazy(),
        polars.with_columns(pl.col("age").fill_null(np.nan), pl.col("f").cast(pl.Enum(list("rqpz")))),
    ]
    for frame in frames:
        study = jf.Regression("y ~ scale(age) + f", frame)
        assert study.dropped == 3
        assert jf.bayes_factor(study).log_bf10 == pytest.approx(expected, abs=1e-12)
    assert study.design.columns["f"] == ["f[T.q]", "f[T.p]"]


def test_awkward_names_and_small_integer_types():
    expected = log_bf("y ~ log(age) + I(b**2)")
    for name, written in [
        ("M.F", "M.F"),
        ("my age", "`my age`"),
        ("log", "log"),
        ("C", "C"),
        ("if", "Q('if')"),
    ]:
        assert log_bf(f"y ~ log({written}) + I(b**2)", DATA.rename(columns={"age": name})) == expected
    small = DATA.assign(age=(DATA.age * 10).astype(np.int8))
    assert log_bf("y ~ I(age**3)", small) == log_bf("y ~ I(age**3)", small.astype({"age": float}))
    for name, written in [("my y", "`my y`"), ("M.F", "M.F"), ("scale", "scale")]:
        assert jf.Regression(f"log({written}) ~ .", DATA.rename(columns={"y": name})).terms[0] == "age"


def test_later_changes_to_the_frame_do_not_reach_the_study():
    data = DATA.copy()
    study = jf.Regression("y ~ age", data)
    data.loc[:, ["y", "age"]] = 0.0
    assert float(jf.sequential(study)[-1]) == pytest.approx(log_bf("y ~ age"))


def test_many_rows_give_the_r2_of_least_squares():
    x = RNG.normal(size=(100_000, 4)) + 1e6
    rest = (
        np.linalg.lstsq(x[:, 1:] - x[:, 1:].mean(0), x[:, 0] - x[:, 0].mean())[1][0] / x[:, 0].var() / len(x)
    )
    expected = jf.bayes_factor(jf.Regression.from_r2(1 - rest, len(x), 3)).log_bf10
    assert log_bf("y ~ .", pd.DataFrame(x, columns=list("yabc"))) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("y ~ agee", {}, "no column 'agee'; did you mean 'age'"),
        ("y ~ log(Age)", {}, "did you mean 'age'"),
        ("y ~ . - agee", {}, "did you mean 'age'"),
        ("y ~ I(age * RNG)", {}, "no column 'RNG'"),
        ("y ~ lg(age)", {}, "no function 'lg'; did you mean 'log'"),
        ("y ~ (age)^2", {}, r"I\(age\*\*2\)"),
        ("y ~ age * age", {}, r"I\(age\*\*2\)"),
        ("y ~ (age + 1)^2", {}, "bare 1"),
        ("y ~ age - b", {}, r"I\(a - b\)"),
        ("y ~ sqrt(age, b)", {}, "too many arguments"),
        ("y ~ np.log(age, b)", {}, "too many arguments"),
        ("y ~ I(age > age[1])", {}, "counts rows from 1"),
        ("y ~ I(dose == '2' | age > 5)", {}, "text with a number"),
        ("y ~ age + offset(b)", {}, "offset="),
        ("y ~ f:age + h:age", {}, "both contain age"),
        ("y ~ C(f, contr.poly, 1)", {}, "cannot evaluate"),
        ("y ~ age + age^2", {}, r"I\(age\*\*2\)"),
        ("y ~ age - 1", {}, "has an intercept"),
        ("age + b", {}, "one response"),
        ("y + b ~ age", {}, "one response"),
        ("y ~ age +", {}, "cannot read"),
        ("y ~ age + (1 | f)", {}, "only Anova and GLM have random terms"),
        ("f ~ age", {}, "one column of numbers"),
        ("y ~ log(age - 5)", {}, "is nan in row"),
        ("y ~ age", {"age": [np.inf, *range(39)]}, "age is inf in row 0"),
        ("y ~ age", {"age": np.nan}, "no complete row"),
        ("y ~ age", {"age": pd.date_range("2020", periods=40)}, "convert dates"),
        ("y ~ age", {"age": [f"person {i}" for i in range(40)]}, "too many for 40 rows"),
        ("y ~ age + c", {"c": 0.1}, "constant columns.*remove c"),
        ("y ~ age + c", {"c": "same"}, "c is constant"),
        ("y ~ .", {"Intercept": DATA.b**2}, "rename the column"),
        ("y ~ age", {"age": DATA.age * 1e200}, "spread of age.*change the units"),
        ("y ~ age", {"y": 3}, "y has no variance"),
        ("y ~ age + b + c", {"c": 2 * DATA.age}, "c is a linear function of age,"),
        ("y ~ age + b + c", {"c": 2 * DATA.age + 1e9}, "c is a linear function of age,"),
        ("y ~ age + dose + b + c", {"c": (DATA.age + DATA.b).astype("float32")}, "function of age, b,"),
        ("y ~ f + c", {"c": DATA.f == "p"}, r"function of f\[T.q\], f\[T.r\],"),
        ("y ~ age + b", {"y": 0.3 * DATA.age + 1}, "perfect fit.*y is a linear function of age,"),
    ],
)
def test_bad_formulas_and_data_are_refused(formula, changes, message):
    with pytest.raises(ValueError, match=message):
        jf.Regression(formula, DATA.assign(**changes))


STUDY = jf.Regression("y ~ age * f", DATA)
SUMMARY = jf.Regression.from_r2(0.3, 20, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.Regression("y ~ age", DATA.to_numpy()), "pandas or polars"),
        (lambda: jf.Regression(DATA, "y ~ age"), "formula comes first"),
        (lambda: jf.Regression("y ~ age", DATA[:2]), "at least 3"),
        (lambda: jf.Regression.from_r2(1, 20, 2), "perfect fit"),
        (lambda: jf.Regression.from_r2(-0.1, 20, 2), "unadjusted"),
        (lambda: jf.Regression.from_r2(0.3, [20, 3], 2), r"k \+ 2"),
        (lambda: jf.ZellnerSiow(0), "positive"),
        (lambda: jf.HyperG(2), "above 2"),
        (lambda: jf.Terms(["age"], jf.Cauchy()), "g_prior must be"),
        (lambda: jf.bayes_factor(STUDY, jf.Cauchy()), "not a hypothesis for a Regression"),
        (lambda: jf.bayes_factor(SUMMARY, None, jf.PointNull()), "not a hypothesis for a Regression"),
        (lambda: jf.bayes_factor(STUDY, jf.Terms(["ag"])), "no term 'ag'; did you mean 'age'"),
        (lambda: jf.bayes_factor(STUDY, jf.Terms(["age", "age:f"])), "needs its main effects"),
        (lambda: jf.bayes_factor(STUDY, jf.Terms(["f"], order="p < q")), "no order"),
        (lambda: jf.bayes_factor(SUMMARY, jf.Terms(["age"])), "needs the data"),
        (lambda: jf.bayes_factor(jf.Regression("y ~ age + b + dose", DATA[:4])), "at least 5 rows"),
        (lambda: jf.sequential(SUMMARY), "no sequential"),
        (lambda: jf.robustness(STUDY, jf.HyperG()), "no scale"),
        (lambda: jf.posterior(STUDY, parameter="agee"), "did you mean 'age'"),
        (lambda: jf.posterior(STUDY, jf.Terms([])), "has no g"),
    ],
)
def test_calls_with_no_answer_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_datasets():
    """Sizes and totals as R gives them for MASS::UScrime, ToothGrowth and MASS::Pima.tr."""
    raw = jf.datasets.us_crime(raw=True)
    assert (raw.shape, raw.y.sum()) == ((47, 16), 42539)
    assert_allclose(jf.datasets.us_crime(), np.log(raw.drop(columns="So")))
    teeth = jf.datasets.tooth_growth()
    assert (list(teeth.dose.cat.categories), teeth.len.sum()) == ([0.5, 1, 2], pytest.approx(1128.8))
    assert jf.datasets.pima().type.value_counts().to_dict() == {"No": 132, "Yes": 68}


@pytest.mark.parametrize(
    "formula", ["y ~ .", "y ~ `1` * `0`", "y ~ . - `1`", "log(`1`) ~ .", "`1` ~ log(`0`)"]
)
def test_a_column_named_1_is_not_the_intercept(formula):
    named = DATA[["age", "b", "y"]]
    plain = formula.replace("`0`", "age").replace("`1`", "b")
    assert_allclose(log_bf(formula, named.set_axis([0, 1, "y"], axis=1)), log_bf(plain, named))


def test_a_column_cannot_hide_an_interaction():
    with pytest.raises(ValueError, match="rename the column"):
        jf.Regression("y ~ age * b + `age:b`", DATA.assign(**{"age:b": DATA.dose}))


def test_booleans_add_as_numbers():
    data = DATA.assign(old=DATA.age > 5, big=DATA.b > 5)
    numbers = data.astype({"old": int, "big": int})
    for formula in ["y ~ I(old + big)", "y ~ I(old - big)", "y ~ I((age > 5) + (b > 5))"]:
        assert_allclose(
            log_bf(formula, data), log_bf(formula.replace("(age > 5) + (b > 5)", "old + big"), numbers)
        )


@pytest.mark.parametrize("term", ["I(age - age.mean())", "I(age > np.median(age))", "I(age / age.std())"])
def test_a_transform_that_reads_other_rows_cannot_predict(term):
    with pytest.raises(ValueError, match="depends on the other rows"):
        jf.average(jf.Regression(f"y ~ {term}", DATA)).predict(DATA.head(3))


@pytest.mark.parametrize("term", ["center(age)", "poly(age, 3)", "bs(age, df=4)", "C(dose)"])
def test_a_row_is_predicted_alike_in_any_company(term):
    matrix = jf.Regression(f"y ~ {term}", DATA).design.matrix
    assert_allclose(matrix(DATA.head(2)), matrix()[:2], atol=1e-12)


def test_booleans_with_gaps_multiply_as_numbers():
    data = DATA.assign(old=[None, *(DATA.age[1:] > 5)])
    assert_allclose(log_bf("y ~ I(old * dose)", data), log_bf("y ~ I((age > 5) * dose)", DATA[1:]))


def test_dates_can_be_subtracted():
    start = pd.Timestamp("2020-01-01")
    data = DATA.assign(start=start, end=start + pd.to_timedelta(DATA.dose, "D"))
    assert_allclose(log_bf("y ~ I((end - start).dt.days)", data), log_bf("y ~ dose"))


@pytest.mark.parametrize(
    ("formula", "response", "columns"),
    [
        ("y - age ~ f", DATA.y - DATA.age, [DATA.f]),
        ("(y + age) / 2 ~ b", (DATA.y + DATA.age) / 2, [DATA.b]),
        ("y / age - 1 ~ b", DATA.y / DATA.age, [DATA.b]),
        ("y^2 ~ b", DATA.y**2, [DATA.b]),
        ("log(y) - log(age) ~ . - f - h - dose", np.log(DATA.y / DATA.age), [DATA.b]),
        ("y ~ exp10(age / 9)", DATA.y, [10 ** (DATA.age / 9)]),
        ("y ~ log(age, b + 1)", DATA.y, [np.log(DATA.age) / np.log(DATA.b + 1)]),
        ("y ~ I(age^2 + b)", DATA.y, [DATA.age**2 + DATA.b]),
        ("y ~ I(age > 3 & b > 3 | !f == 'p')", DATA.y, [(DATA.age > 3) & (DATA.b > 3) | (DATA.f != "p")]),
        ("y ~ age %in% b", DATA.y, [DATA.age * DATA.b]),
        ("y ~ as.factor(dose)", DATA.y, ["dose " + DATA.dose.astype(str)]),
        ("y ~ ifelse(age > mean(age), b, 0)", DATA.y, [DATA.b * (DATA.age > DATA.age.mean())]),
    ],
)
def test_arithmetic_means_what_it_does_in_r(formula, response, columns):
    """Each is set beside the same columns, worked out beforehand as R's manual defines them."""
    computed = pd.DataFrame({"y": response, **{f"x{i}": column for i, column in enumerate(columns)}})
    assert log_bf(formula) == pytest.approx(log_bf("y ~ .", computed), abs=1e-9)


def test_a_term_is_found_under_the_spelling_that_was_typed():
    study = jf.Regression("y ~ factor(dose) * I(age^2)", DATA)
    assert study.design.term("I(age^2):factor(dose)") == "C(dose):I(age ** 2)"


def test_a_sum_may_have_thousands_of_terms():
    names = [f"x{i}" for i in range(1500)]
    assert read_terms(" + ".join(names)) == names
    with pytest.raises(ValueError, match="limit of 5,000 terms"):
        read_terms(" * ".join(names[:40]))


def test_main_effects_are_at_the_other_variables_means():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"age": rng.uniform(40, 70, 80), "g": np.repeat(["a", "b"], 40)})
    data["y"] = (data.g == "b") * (1 + 0.045 * (data.age - 55)) + rng.normal(size=80)
    found = jf.average(jf.Regression("y ~ age * g", data)).summary()
    # The same model, from columns that were centred beforehand.
    centred = data.assign(age=data.age - data.age.mean(), g=(data.g == "b") - 0.5)
    assert_allclose(found, jf.average(jf.Regression("y ~ age * g", centred)).summary(), atol=1e-8)
    assert_allclose(found.loc["g", ["mean", "lower", "upper"]], [0.75, 0.33, 1.16], atol=0.006)
