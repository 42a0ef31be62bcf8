"""The forms that a GLM's data may take, and those it refuses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jeffreys as jf

DOSES = pd.DataFrame({"dose": [1, 2, 4, 8, 3], "dead": [1, 4, 9, 11, 0], "total": [10, 12, 14, 12, 0]})
SINGLE = pd.DataFrame(
    [(dose, int(i < dead)) for dose, dead, total in DOSES.to_numpy() for i in range(total)],
    columns=["dose", "dead"],
)


def log_bf(*given, **named):
    return jf.bayes_factor(jf.GLM(*given, **named)).log_bf10


def test_every_form_of_a_binary_response_gives_one_answer():
    labelled = SINGLE.assign(dead=np.where(SINGLE.dead, "yes", "no"))
    found = [
        log_bf("dead ~ dose", SINGLE.astype({"dead": bool}), family="logistic"),
        log_bf("dead ~ dose", labelled, family="bernoulli"),
        log_bf("dead ~ dose", pl.DataFrame(labelled.to_dict("list")), family="binomial"),
        log_bf("C(dead) ~ dose", SINGLE.assign(dead=SINGLE.dead + 1), family="binomial"),
        log_bf("dead ~ dose", DOSES, family="binomial", trials="total"),
        log_bf("dead ~ .", DOSES, family="binomial", trials="total"),
        log_bf("dead ~ dose", DOSES, family="binomial", trials=DOSES.total),
        log_bf(
            "dead ~ .",
            DOSES.eval("alive = total - dead").drop(columns="total"),
            family="binomial",
            trials="dead + alive",
        ),
    ]
    assert found == pytest.approx([log_bf("dead ~ dose", SINGLE, family="binomial")] * len(found), abs=1e-9)
    assert "dead = yes" in str(jf.GLM("dead ~ dose", labelled, family="binomial"))


def test_every_form_of_an_offset_gives_one_answer_on_the_complete_rows():
    data = pd.DataFrame(
        {"x": [0, 1, np.nan, 3, 4, 2], "y": [2, 9, 4, 30, 11, 5], "years": [3, 10, 2, 15, 4, 5]}
    )
    logged = data.assign(years=np.log(data.years))
    found = [
        log_bf("y ~ .", data, family="poisson", offset="log(years)"),
        log_bf("y ~ .", data, family="poisson", exposure="years"),
        log_bf("y ~ x", data, family="poisson", exposure=data.years.to_numpy() / 12),
        log_bf("y ~ .", logged, family="poisson", offset="years"),
        log_bf("y ~ x", data, family="poisson", offset=np.log(365 * data.years.to_numpy())),
    ]
    assert found == pytest.approx(
        [log_bf("y ~ x", logged.dropna(), family="poisson", offset="years")] * 5, abs=1e-4
    )
    assert abs(found[0] - log_bf("y ~ x", data, family="poisson", allow_overdispersion=True)) > 1
    gaps = data.assign(years=data.years.mask(data.y == 9))
    assert jf.GLM("y ~ x", gaps, family="poisson", offset="log(years)").dropped == 2


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("dead ~ dose", {"family": "gamma"}, "family must be"),
        ("dead ~ dose", {"family": "binomial"}, "0 or 1"),
        ("C(dead) ~ dose", {"family": "binomial"}, "two labels"),
        ("C(dead) ~ dose", {"family": "poisson"}, "must be a count"),
        ("I(dead / 2) ~ dose", {"family": "poisson"}, "whole number"),
        ("I(-dead) ~ dose", {"family": "poisson"}, "at least 0"),
        ("I(0 * dead) ~ dose", {"family": "poisson"}, "only zeros"),
        ("dead ~ dose", {"family": "binomial", "trials": "dead"}, "only successes"),
        ("dead ~ dose", {"family": "binomial", "trials": 10}, "exceed the trials"),
        ("dead ~ dose", {"family": "binomial", "trials": "totals"}, "did you mean 'total'"),
        ("dead ~ dose", {"family": "binomial", "trials": [20, 20]}, "each of the 5 rows"),
        ("dead ~ dose", {"family": "poisson", "trials": "total"}, "no trials"),
        ("dead ~ dose", {"family": "poisson", "offset": "log(total)"}, "-inf in row 4"),
        ("dead ~ dose", {"family": "poisson", "offset": "1000 * dose"}, "log scale"),
        ("dead ~ dose", {"family": "poisson", "exposure": "total"}, "positive.* 0 in row 4"),
        ("dead ~ dose", {"family": "poisson", "exposure": 2, "offset": 0}, "not both"),
        ("dead ~ dose", {"family": "binomial", "exposure": "total"}, "no exposure"),
        ("dead ~ dose + I(2 * dose)", {"family": "poisson"}, "collinear"),
        ("dead ~ dose + I(0 * dose)", {"family": "poisson"}, "constant"),
    ],
)
def test_bad_input_is_refused(formula, options, message):
    with pytest.raises(ValueError, match=message):
        jf.GLM(formula, DOSES, **options)


@pytest.mark.parametrize(
    ("dead", "named"),
    [
        (2.5, {"family": "poisson"}),
        (-1, {"family": "poisson"}),
        (2, {"family": "binomial"}),
        (4, {"family": "binomial", "trials": 3}),
        (1, {"family": "binomial", "trials": [2, 2, 2, 2.5, 2]}),
        (1, {"family": "poisson", "offset": [0, 0, 0, 500, 0]}),
        (1, {"family": "poisson", "offset": [np.nan, 0, 0, np.inf, 0]}),
    ],
)
def test_an_error_counts_incomplete_rows_too(dead, named):
    with pytest.raises(ValueError, match=r"in row 3 \(counting from 0\)"):
        jf.GLM("dead ~ dose", {"dose": [None, 2, 4, 8, 3], "dead": [1, 0, 1, dead, 0]}, **named)


def test_a_series_in_another_order_is_refused():
    with pytest.raises(ValueError, match="another order"):
        jf.GLM("dead ~ dose", DOSES.sort_values("dose"), family="poisson", offset=np.log1p(DOSES.total))


def test_predictions_refuse_an_offset_that_reads_other_rows():
    def predicted(offset, rows):
        result = jf.average(jf.GLM("dead ~ dose", DOSES[:4], family="poisson", offset=offset))
        return result.predict(DOSES[:rows], observation=False)["mean"][0]

    assert predicted("log(total / 12)", 1) == pytest.approx(predicted("log(total / 12)", 4))
    with pytest.raises(ValueError, match="depends on the other rows"):
        predicted("log(total / total.mean())", 1)


def test_a_factor_called_g_is_not_taken_for_the_intercept():
    study = jf.GLM("dead ~ g", DOSES.assign(g=list("abcab")), family="poisson", allow_overdispersion=True)
    with pytest.raises(ValueError, match=r"no coefficient 'g'.*g\[T.b\]"):
        jf.posterior(study, parameter="`g`")
