"""Quadrature against values from high-precision integration (tests/reference/README.md)."""

import csv
from pathlib import Path

import numpy as np
import pytest

import jeffreys as jf


def rows(name):
    with (Path(__file__).parents[1] / "reference" / name).open() as file:
        return list(csv.DictReader(file))


def t_test(row):
    t, n1, loc, lower, upper = (float(row[key]) for key in ("t", "n1", "location", "lower", "upper"))
    study = jf.TTest.from_t(t, n1, float(row["n2"]) if row["n2"] else None)
    if row["prior"] == "point":
        return study, jf.Point(loc)
    family = {"cauchy": jf.Cauchy, "normal": jf.Normal, "t": jf.StudentT}[row["prior"]]
    prior = family(loc, float(row["scale"]), *([float(row["df"])] if row["prior"] == "t" else []))
    return study, prior.outside(lower, upper) if row["outside"] == "1" else prior.between(lower, upper)


def assert_right_and_honest(result, expected):
    size = max(1, abs(expected))
    # The references are given to 12 digits.
    assert abs(result.log_bf10 - expected) <= result.error + 1e-11 * size
    assert result.error < 1e-8 * size


def test_t_tests():
    for row in rows("ttest.csv"):
        assert_right_and_honest(jf.bayes_factor(*t_test(row)), float(row["log_bf10"]))


def test_t_test_posteriors():
    for row in rows("ttest_posterior.csv"):
        posterior = jf.posterior(*t_test(row))
        found = [posterior.mean(), posterior.median(), *posterior.interval(0.95)]
        expected = [float(row[key]) for key in ("mean", "median", "q025", "q975")]
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-8), row


def test_correlations():
    for row in rows("correlation.csv"):
        prior = jf.StretchedBeta(float(row["kappa"]))
        prior = prior if row["side"] == "two" else getattr(prior, row["side"])()
        study = jf.Correlation.from_r(float(row["r"]), float(row["n"]))
        assert_right_and_honest(jf.bayes_factor(study, prior), float(row["log_bf10"]))


@pytest.mark.parametrize(
    ("study", "alternative", "expected"),
    [
        pytest.param(jf.TTest.from_t(12, 60), jf.Cauchy().less(), -4.039788933, id="losing side"),
        pytest.param(
            jf.Correlation.from_r(-0.9, 50), jf.StretchedBeta().greater(), -3.782128436, id="losing r"
        ),
        pytest.param(jf.TTest.from_t(4.99, 12), jf.IntervalNull(-0.2, 0.2), 0.4934144653, id="below t = 5"),
        pytest.param(jf.TTest.from_t(5.01, 12), jf.IntervalNull(-0.2, 0.2), 0.4947202651, id="above t = 5"),
        pytest.param(jf.TTest.from_t(2000, 3), None, 7.230908205, id="distant mass"),
        pytest.param(jf.TTest.from_t(-3, 30), jf.Normal(2, 0.1).less(), 0.07399127427, id="mass on a bound"),
        pytest.param(jf.TTest.from_t(60, 2000), None, 1024.735914, id="overflow"),
        pytest.param(jf.TTest.from_t(2.5, np.int32(60000), np.int32(60000)), None, -1.90923253, id="int32"),
        pytest.param(jf.TTest.from_t(2.2, 20), None, 0.4970443807, id="no density estimate"),
        pytest.param(
            jf.TTest([11, 12, 10, 13], [12, 11, 13, 12]), None, -0.5209682179, id="samples, not group codes"
        ),
    ],
)
def test_inputs_that_break_other_tools(study, alternative, expected):
    assert jf.bayes_factor(study, alternative).log_bf10 == pytest.approx(expected, rel=1e-9, abs=1e-8)
    sampled = jf.bayes_factor(study, alternative, method="bridge", random_seed=4)
    assert abs(sampled.log_bf10 - expected) < min(4 * sampled.error + 1e-6, 0.01)
