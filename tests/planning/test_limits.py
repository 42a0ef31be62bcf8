"""Theorem 1, the decomposition of eq. 3, and the three remedies (Ly and Wagenmakers)."""

import math

import numpy as np
import pytest
from scipy import stats

import jeffreys as jf

WIDE, PERI = jf.Cauchy(0, 1), jf.PeriNull(0.05)


# The paper's examples, recomputed to six decimals.
@pytest.mark.parametrize(
    ("effect", "scale", "limit"),
    [
        (0, 0.05, -3.221524),
        (0.167, 0.05, 2.328769),
        (0.314, 0.10, 2.307391),
        (0, 0.10, -2.528376),
        (0.182, 0.05, 3.370689),
        (0.348, 0.10, 3.412510),
    ],
)
def test_published_limits(effect, scale, limit):
    assert jf.peri_null_limit(effect, WIDE, jf.PeriNull(scale)) == pytest.approx(limit, abs=5e-7)


def test_limit_is_the_ratio_of_scipys_densities():
    effects = np.linspace(0.01, 3, 12).reshape(3, 4)
    informed = stats.t(3, 0.35, 0.102)
    expected = informed.logpdf(effects) - informed.logsf(0) - stats.norm.logpdf(effects, 0, 0.05)
    assert jf.peri_null_limit(effects, jf.StudentT(0.35, 0.102, 3).greater(), PERI) == pytest.approx(expected)
    proportion = stats.beta.logpdf(0.33, 2, 3) - stats.norm.logpdf(0.33, 0.3, 0.02)
    assert jf.peri_null_limit(0.33, jf.Beta(2, 3), jf.PeriNull(0.02), test_value=0.3) == pytest.approx(
        proportion
    )
    correlation = math.log(0.5) - stats.norm.logpdf(0.1, 0, 0.05)
    assert jf.peri_null_limit(0.1, jf.StretchedBeta(), PERI) == pytest.approx(correlation)


@pytest.mark.parametrize(
    ("effect", "alternative", "null", "limit"),
    [
        (0, WIDE, jf.PointNull(), -math.inf),
        (1e-9, WIDE, jf.PointNull(), math.inf),
        (0, WIDE.greater(), jf.PointNull(), -math.inf),
        (0.3, jf.Point(0.3), PERI, math.inf),
        (-0.1, WIDE.greater(), PERI, -math.inf),
        (0.05, WIDE.outside(-0.1, 0.1), jf.IntervalNull(-0.1, 0.1), -math.inf),
        (0.15, WIDE.outside(-0.1, 0.1), jf.IntervalNull(-0.1, 0.1), math.inf),
        (0, jf.Cauchy(), jf.IntervalNull(-0.1, 0.1), math.log(2 / math.pi * math.atan(0.1 * 2**0.5))),
        (0, WIDE, jf.PeriPointNull(0.05), -math.inf),
        (0.167, WIDE, jf.PeriPointNull(0.05, weight=0.75), 2.328769 + math.log(4)),
        (0, WIDE, jf.PeriPointNull(0.05, weight=0), -3.221524),
        (0, jf.Mixture([jf.Point(0), WIDE], [0.1, 0.9]), jf.PeriPointNull(0.05), math.log(0.2)),
        (0, WIDE, jf.ShrinkingPeriNull(1), -math.inf),
        (0.01, WIDE, jf.ShrinkingPeriNull(1), math.inf),
        (1, jf.Beta(), jf.Point(1), -math.inf),
        (0, jf.Mixture([WIDE.less(), WIDE.greater()], [1, 1]), PERI, -3.221524),
    ],
)
def test_point_masses_dominate_and_densities_keep_their_weights(effect, alternative, null, limit):
    assert jf.peri_null_limit(effect, alternative, null) == pytest.approx(limit, abs=1e-6)


@pytest.mark.parametrize(
    ("effect", "alternative", "null", "cause"),
    [
        (0, WIDE.greater(), PERI, "jumps"),
        ([0.05, 0.1], WIDE.outside(-0.1, 0.1), jf.IntervalNull(-0.1, 0.1), r"at 0\.1: .* jumps"),
        (-0.3, WIDE.greater(), jf.PointNull(), "neither"),
        (0, jf.PointNull(), jf.ShrinkingPeriNull(1), "stays random"),
        (1.2, jf.Beta(), PERI, "range"),
        (1, jf.Beta(), PERI, "range"),
        (math.nan, WIDE, PERI, "finite"),
        (0.1, jf.ZellnerSiow(), PERI, "one effect"),
        (0.1, WIDE, jf.PeriNull([0.1, 0.2]), "arrays"),
    ],
)
def test_refusals(effect, alternative, null, cause):
    with pytest.raises(ValueError, match=cause):
        jf.peri_null_limit(effect, alternative, null)


def test_results_print_a_finite_limit_at_the_estimate():
    study = jf.TTest.from_t(1.67, 100)
    comparison = jf.compare(study, {"peri": PERI, "wide": WIDE})
    for text in (repr(jf.bayes_factor(study, WIDE, PERI)), " ".join(repr(comparison).split())):
        assert "δ = 0.167" in text
        assert f"tends to {math.exp(2.328769):.2f}" in text
        assert "no bound at small n" in text
    assert "tends to" not in repr(jf.bayes_factor(study))
    assert "tends to" not in repr(jf.bayes_factor(study, null=jf.IntervalNull(-0.1, 0.1)))
    expected = 1 / stats.norm.pdf(0.6, 0.5, 0.05)
    assert f"tends to {expected:.4f}" in repr(jf.bayes_factor(jf.Binomial(60, 100), null=PERI))


# The paper's thirst study, recomputed to seven digits.
@pytest.mark.parametrize(
    ("t", "scale", "expected"),
    [
        (2, 0.01, (1.258904, 0.996792, 1.254865)),
        (2, 0.05, (1.258904, 0.927139, 1.167179)),
        (4, 0.01, (173.9611, 0.985881, 171.5048)),
        (4, 0.05, (173.9611, 0.713129, 124.0567)),
    ],
)
def test_published_decomposition(t, scale, expected):
    parts = jf.peri_null_decomposition(jf.TTest.from_t(t, 47, 43), null=jf.PeriNull(scale))
    assert (parts.point_null.bf10, parts.correction.bf10, parts.peri_null.bf10) == pytest.approx(
        expected, 1e-6
    )
    assert f"{expected[1]:.4f}" in repr(parts)


@pytest.mark.parametrize("study", [jf.Binomial([3, 60], 100), jf.Correlation.from_r([-0.2, 0.6], 40)])
@pytest.mark.parametrize("null", [PERI, jf.PeriPointNull(0.1), jf.IntervalNull(0, 0.6)])
def test_any_decomposition_multiplies_out(study, null):
    parts = jf.peri_null_decomposition(study, null=null)
    total = parts.point_null.log_bf10 + parts.correction.log_bf10
    assert total == pytest.approx(jf.bayes_factor(study, null=null).log_bf10)


def test_decomposition_refusals():
    with pytest.raises(ValueError, match="name the peri-null"):
        jf.peri_null_decomposition(jf.TTest.from_t(2, 30))
    with pytest.raises(ValueError, match="refute the point null"):
        jf.peri_null_decomposition(jf.Binomial(9, 10, test_value=1), null=PERI)


def intervals(effect, null, alternative=WIDE, n=(1e4, 1e6, 1e8)):
    """Where 95% of log Bayes factors lie, at each n."""
    curves = jf.planning.evidence_curves(jf.TTest, effect, list(n), alternative, null).squeeze("curve")
    return curves["lower"].values, curves["upper"].values


@pytest.mark.parametrize(("effect", "limit"), [(0, -3.221524), (0.167, 2.328769)])
def test_a_peri_null_is_inconsistent(effect, limit):
    assert np.array(intervals(effect, PERI))[:, -1] == pytest.approx(limit, abs=0.02)


def test_an_interval_null_is_consistent_on_both_sides():
    null = jf.IntervalNull(-0.1, 0.1)
    assert (intervals(0.07, null, None)[1] < [0, -100, -10_000]).all()
    assert (intervals(0.13, null, None)[0] > [-2, 100, 10_000]).all()


def test_a_peri_point_null_is_consistent_only_at_the_point():
    null = jf.PeriPointNull(0.05)
    # Once the point outweighs the slab around it, the evidence grows as √n.
    assert np.diff(intervals(0, null, n=(1e8, 1e10))[1]) == pytest.approx(-math.log(10), abs=0.15)
    assert np.array(intervals(0.167, null))[:, -1] == pytest.approx(2.328769 + math.log(2), abs=0.02)


def test_a_shrinking_peri_null_is_consistent_everywhere():
    null = jf.ShrinkingPeriNull(1)
    assert np.diff(intervals(0, null)[1]) == pytest.approx(-math.log(10), abs=0.01)
    assert (intervals(0.02, null)[0] > [-5, 50, 5000]).all()
