"""The figures of the two papers, as recomputed at high precision (docs/papers.md lists the misprints)."""

import math

import pymc as pm
import pytest

import jeffreys as jf

# Each route with its tolerance in the log: the digits given, and the bridge's promised accuracy.
ROUTES = pytest.mark.parametrize(("method", "tolerance"), [("quadrature", 2e-5), ("bridge", 0.005)])

THIRST = jf.TTest.from_t(2.0, 47, 43)
ORIGINAL = jf.TTest.from_summary(5.14, 1.772973, 32, 4.32, 1.772973, 32)
REPLICATION = jf.TTest.from_summary(4.942308, 1.140796, 65, 4.788462, 1.301465, 65)
POSITIVE = jf.Cauchy().greater()


@pytest.mark.parametrize(
    ("t", "point", "scale", "correction", "peri"),
    [
        (2, 1.258904, 0.01, 0.996792, 1.254865),
        (2, 1.258904, 0.05, 0.927139, 1.167179),
        (4, 173.9611, 0.01, 0.985881, 171.5048),
        (4, 173.9611, 0.05, 0.713129, 124.0567),
    ],
)
def test_thirst_table_of_ly_and_wagenmakers(t, point, scale, correction, peri):
    study = jf.TTest.from_t(t, 47, 43)
    hypotheses = {"point": jf.PointNull(), "peri": jf.PeriNull(scale), "effect": jf.Cauchy()}
    exact = jf.compare(study, hypotheses)
    sampled = jf.compare(study, hypotheses, method="bridge", random_seed=t)
    for pair, value in {
        ("effect", "point"): point,
        ("point", "peri"): correction,
        ("effect", "peri"): peri,
    }.items():
        assert round(exact.bf(*pair), 6 if value < 10 else 4) == value
        assert abs(sampled.log_bf(*pair) - math.log(value)) < min(0.005, 4 * sampled.error(*pair))


@pytest.mark.parametrize(
    ("hypothesis", "expected"),
    [
        (jf.Cauchy(), 0.23024153),
        (jf.PeriNull(0.05), 0.07565222),
        (jf.PeriPointNull(0.05), 0.03854135),
        (jf.IntervalNull(-0.1, 0.1), 0.09963262),
        (jf.Cauchy().outside(-0.1, 0.1), 0.24219619),
        (jf.StudentT(loc=0.35, scale=0.102, df=3).greater(), 1.76956284),
        (jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4)), 1.41827263),
    ],
    ids=str,
)
def test_thirst_under_each_hypothesis(hypothesis, expected):
    assert round(jf.bayes_factor(THIRST, hypothesis).log_bf10, 8) == expected
    sampled = jf.bayes_factor(THIRST, hypothesis, method="bridge", random_seed=1)
    assert abs(sampled.log_bf10 - expected) < min(0.005, 4 * sampled.error)
    assert sampled.quadrature == pytest.approx(expected, abs=1e-8)
    assert sampled.gap == pytest.approx((sampled.log_bf10 - expected) / sampled.error, abs=0.01)


@ROUTES
def test_general_law(method, tolerance):
    route = {"method": method, "random_seed": 2}
    law = jf.compare(jf.Binomial(10, 10), {"law": jf.Point(1), "chance": jf.Beta(1, 1)}, **route)
    assert law.bf("law", "chance") == pytest.approx(11, rel=tolerance)
    assert law.probabilities["law"] == pytest.approx(11 / 12, rel=tolerance)
    assert law.predict(successes=11, trials=11) == pytest.approx(23 / 24, rel=tolerance)
    assert law.posterior().point_masses == {1: pytest.approx(11 / 12, rel=tolerance)}
    alone = jf.compare(jf.Binomial(10, 10), {"chance": jf.Beta(1, 1)}, **route)
    assert alone.predict(jf.Binomial(11, 11)) == pytest.approx(1 / 2, rel=tolerance)

    refuted = jf.Binomial(999, 1000, test_value=1)
    assert jf.bayes_factor(refuted, **route).bf01 == 0
    with pytest.raises(ValueError, match="impossible"):
        jf.posterior(refuted, jf.PointNull(), **route)
    for successes, expected in [(1000, [0.996, 0.999, 1.0]), (999, [0.994, 0.998, 1.0])]:
        found = jf.posterior(jf.Binomial(successes, 1000), jf.Beta(1, 1), **route).quantile(
            [0.025, 0.5, 0.975]
        )
        assert found == pytest.approx(expected, abs=5e-4 if method == "quadrature" else 1e-3)


@ROUTES
def test_facial_feedback_table_of_ly_and_others(method, tolerance):
    route = {"method": method, "random_seed": 3}
    oracle, pooled = jf.Point(0.4625), ORIGINAL.pooled(REPLICATION)
    informed = jf.StudentT(loc=0.35, scale=0.102, df=3).greater()
    for result, expected in [
        (jf.bayes_factor(ORIGINAL, POSITIVE, **route), 2.03918),
        (jf.bayes_factor(REPLICATION, POSITIVE, **route), 0.35631),
        (jf.bayes_factor(REPLICATION, informed, **route), 0.59707),
        (jf.bayes_factor(pooled, POSITIVE, **route), 1.39976),
        (jf.replication(ORIGINAL, REPLICATION, POSITIVE, share="all", **route), 0.68643),
        (jf.replication(ORIGINAL, REPLICATION, POSITIVE, **route), 0.50286),
        (jf.bayes_factor(REPLICATION, jf.posterior(ORIGINAL, POSITIVE, **route), **route), 0.50286),
        (jf.bayes_factor(ORIGINAL, oracle, **route), 5.36002),
        (jf.bayes_factor(pooled, oracle, **route), 1.97132),
        (jf.replication(ORIGINAL, REPLICATION, oracle, share="all", **route), 0.36778),
    ]:
        assert result.bf10 == pytest.approx(expected, rel=tolerance)


def test_oracle_bound_of_the_original_study():
    bound = jf.max_bayes_factor(ORIGINAL)
    assert (round(bound.bf10, 5), round(bound.alternative.value, 5)) == (5.36016, 0.46432)
