"""Welch's test against reference values, a grid over its own model, and its symmetries."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf


@pytest.mark.parametrize(("shape", "expected"), [(1, 0.9920870695), (3, 1.0782451991)])
def test_darwins_maize(maize, shape, expected):
    # By quadrature and by a grid over both means and variances. RoBTT's vignette prints 2.940 for the second.
    study = jf.Welch(*maize, precision_share=jf.Beta(shape, shape))
    assert jf.bayes_factor(study).log_bf10 == pytest.approx(expected, abs=1e-8)
    assert study.t == pytest.approx(stats.ttest_ind(*maize, equal_var=False).statistic)


def on_a_grid(delta, mean1, sd1, n1, mean2, sd2, n2):
    """The density of the raw data, with the mean integrated out and both log variances on a plain grid."""
    steps = np.arange(-6, 40, 0.04)
    v1, v2 = sd1**2 * np.exp(steps)[:, None], sd2**2 * np.exp(steps)
    log_density = sum(
        -(n - 1) / 2 * (np.log(2 * np.pi * v) + sd**2 / v) - np.log(n) / 2
        for n, sd, v in ((n1, sd1, v1), (n2, sd2, v2))
    )
    difference = delta * np.sqrt((n1 * v1 + n2 * v2) / (n1 + n2))
    log_density += stats.norm.logpdf(mean1 - mean2, difference, np.sqrt(v1 / n1 + v2 / n2))
    return special.logsumexp(log_density + np.log(v1 * v2 / (v1 + v2) ** 2 / 2)) + 2 * np.log(0.04)


@pytest.mark.parametrize(
    "summary",
    [
        (1, 1, 2, 0, 3, 2),
        (5, 0.1, 40, 0, 0.1, 40),  # Under the null, either variance may take the blame: two modes.
        (1, 1e-4, 4, 0, 1, 100),  # Under the null, a far mode holds nearly all the mass.
        (0.3, 5, 7, 0, 1, 300),
    ],
)
def test_the_likelihood_on_either_side(summary):
    study = jf.Welch.from_summary(*summary)
    for delta in (-1.0, 0.0, 0.8):
        found = jf.evidence(study, jf.Point(delta)).log_marginal
        assert found == pytest.approx(on_a_grid(delta, *summary), abs=1e-7)


@pytest.mark.parametrize("prior", [jf.Cauchy(), jf.Cauchy().less(), jf.Normal(0.3, 0.05)], ids=str)
@pytest.mark.parametrize("summary", [(1, 2, 9, 0, 1, 30), (9, 1, 5, 0, 2, 4), (0.01, 1, 1e6, 0, 2, 1e6)])
def test_either_order_of_integration(summary, prior):
    study = jf.Welch.from_summary(*summary)
    expected = jf.bayes_factor(jf.Joint([study]), prior).log_bf10
    assert jf.bayes_factor(study, prior).log_bf10 == pytest.approx(expected, abs=1e-7)


def test_a_prior_on_equal_variances_gives_the_t_test(maize):
    study, plain = (
        jf.Welch(maize[0], maize[1][:9], precision_share=jf.Beta(1e9, 1e9)),
        jf.TTest(maize[0], maize[1][:9]),
    )
    found, expected = (jf.evidence(each, jf.Cauchy()).log_marginal for each in (study, plain))
    assert found == pytest.approx(expected, abs=1e-6)


def test_units_order_and_arrays(maize):
    x, y = maize[0], maize[1][:8]
    expected = jf.bayes_factor(jf.Welch(x, y), jf.Cauchy().greater()).log_bf10
    turned = jf.Welch(y * 1e-80, np.append(x * 1e-80, np.nan))
    assert jf.bayes_factor(turned, jf.Cauchy().less()).log_bf10 == pytest.approx(expected)
    assert turned.dropped == 1
    both = jf.Welch.from_summary([x.mean(), 0], x.std(ddof=1), 15, y.mean(), y.std(ddof=1), [8, 20])
    assert jf.bayes_factor(both, jf.Cauchy().greater()).log_bf10[0] == pytest.approx(expected)


@pytest.mark.parametrize("family", [jf.Welch, jf.MannWhitney])
def test_a_replication_in_the_other_order_is_turned(maize, family):
    rows = pd.DataFrame({"height": np.ravel(maize, "F"), "kind": ["a", "b"] * 15})
    first = family.from_frame(rows[:16], "height", "kind")
    rest = [family.from_frame(rows[16:], "height", "kind", order=[*order]) for order in ("ab", "ba")]
    for share in ("all", "effect"):
        same, other = (jf.replication(first, each, jf.Cauchy().greater(), share=share) for each in rest)
        assert same.log_bf10 == pytest.approx(other.log_bf10, abs=1e-6)


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ([1], [1, 2, 4], "at least 2"),
        ([1, 2, 4], [], "at least 2"),
        ([1, 2, 4], [0.3, 0.1 + 0.2], "no variance"),
    ],
)
def test_refusals(x, y, words):
    with pytest.raises(ValueError, match=words):
        jf.Welch(x, y)


def test_studies_with_different_priors_on_the_variances_are_not_pooled():
    first, second = (jf.Welch.from_summary(1, 1, 9, 0, 2, 9, precision_share=jf.Beta(a, a)) for a in (1, 3))
    with pytest.raises(ValueError, match="precision_share"):
        jf.replication(first, second, share="all")
