"""Codes for a missing value are refused, and real values hardly ever."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jeffreys as jf
from jeffreys.data.codes import ends_in_total, likely_codes

RNG = np.random.default_rng(0)
SCORES, AGES, RATINGS = RNG.normal(50, 6, 60).round(1), RNG.integers(18, 66, 60), RNG.integers(1, 6, 60)

#: Columns without codes, of a given length.
COLUMNS = {
    "normal": lambda rng, n: (rng.normal(rng.choice([0, 1, 2, 5]), 1, n) * 10 ** rng.uniform(-1, 3)).round(
        rng.integers(3)
    ),
    "skewed": lambda rng, n: rng.lognormal(rng.uniform(0, 6), rng.uniform(0.3, 1.5), n).round(),
    "heavy tails": lambda rng, n: (rng.standard_t(3, n) * 10 ** rng.uniform(0, 2)).round(),
    "counts": lambda rng, n: rng.poisson(10 ** rng.uniform(-0.5, 2), n),
    "overdispersed": lambda rng, n: rng.negative_binomial(1, 1 / (1 + 10 ** rng.uniform(-0.5, 2)), n),
    "ages near 99": lambda rng, n: rng.normal(rng.uniform(70, 98), rng.uniform(2, 10), n).round(),
    "percentages": lambda rng, n: (100 * rng.beta(*rng.uniform(0.4, 8, 2), n)).round(),
    "ratings": lambda rng, n: 1 + rng.binomial(rng.choice([4, 6, 8, 9]), rng.uniform(0.2, 0.8), n),
}


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (SCORES, [-99, -98]),
        (SCORES, [-98]),
        (SCORES, [-99, -95]),
        (SCORES, [999, 888]),
        (SCORES, [-99, 9999]),
        (SCORES, [999.9]),
        (AGES, [-9]),
        (AGES, [-1] * 3),
        (AGES, [99] * 3),
        (AGES * 1000, [-99]),
        (RATINGS, [9]),
        (RATINGS, [8, 9]),
        (RATINGS, [98]),
    ],
)
def test_codes_are_refused_wherever_they_get_in(values, codes):
    x = np.r_[codes, values].astype(np.float32)
    data = pd.DataFrame({"x": x, "y": np.sin(np.arange(len(x))), "arm": np.arange(len(x)) % 2})
    for make in (
        lambda: jf.TTest(x.tolist()),
        lambda: jf.Correlation(data.y, data.x),
        lambda: jf.TTest.from_frame(data, "x", "arm"),
        lambda: jf.Regression("y ~ x", data),
    ):
        with pytest.raises(ValueError, match="code for a missing value"):
            make()
    data.attrs["as_written"] = True
    expected = stats.ttest_ind(x[::2].astype(float), x[1::2].astype(float)).statistic
    assert jf.TTest.from_frame(data, "x", "arm").t == pytest.approx(expected)
    assert jf.Regression("y ~ x", data).n == jf.Correlation(data.x, data.y).n == len(x)


@pytest.mark.parametrize("answers", [[0, 1, -99], [1, 2, 9], ["no", "yes", "-9"], ["1", "2", "999"]])
def test_a_code_as_a_category(answers):
    data = {"arm": [*"ab"] * 9, "answer": answers * 6}
    with pytest.raises(ValueError, match="code for a missing value"):
        jf.Contingency.from_frame(data, "arm", "answer", fixed="rows")


def test_a_closing_total():
    with pytest.raises(ValueError, match="total of the others"):
        jf.TTest([*SCORES, SCORES.sum().round(1)])


@pytest.mark.parametrize("kind", COLUMNS)
def test_real_values_are_rarely_refused(kind):
    rng = np.random.default_rng(1)
    columns = (COLUMNS[kind](rng, rng.choice([6, 10, 20, 50, 200, 1000])).astype(float) for _ in range(1000))
    assert sum(bool(likely_codes(each)) or ends_in_total(each) for each in columns) < 10
