"""One-sided tests of a 2 × 2 table, against Altham's (1969) identity with Fisher's exact test."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import gammaln, logsumexp

import jeffreys as jf


def log_positive(table):
    """With whole shapes, P(θ₁ > θ₂) is a hypergeometric tail."""
    (a, b), (c, d) = np.array(table) + 1
    k = np.arange(max(0, a - d), a)

    def choose(n, k):
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    return logsumexp(choose(a + c - 1, k) + choose(b + d - 1, a + b - 1 - k)) - choose(
        a + b + c + d - 2, a + b - 1
    )


@pytest.mark.parametrize("fixed", [None, "total", "rows", "columns"])
@pytest.mark.parametrize(
    "table", [[[12, 7], [5, 14]], [[0, 9], [0, 4]], [[0, 900], [800, 3]], [[4000, 996_000], [9000, 991_000]]]
)
def test_each_side(table, fixed):
    study = jf.Contingency(table, fixed=fixed)
    both = jf.bayes_factor(study).log_bf10 + np.log(2)
    for prior, rows in ((jf.Dirichlet().greater(), table), (jf.Dirichlet().less(), table[::-1])):
        assert jf.bayes_factor(study, prior).log_bf10 == pytest.approx(both + log_positive(rows), abs=1e-7)


def test_both_margins_fixed():
    # Under Dirichlet(1) the tables with these margins are equally likely.
    tables = [[[k, 3 - k], [4 - k, 5 + k]] for k in range(4)]
    sides = np.exp([log_positive(each) for each in tables])
    found = jf.evidence(jf.Contingency(tables[2], fixed="both"), jf.Dirichlet().greater())
    assert found.log_marginal == pytest.approx(np.log(sides[2] / sides.sum()), abs=1e-8)


def test_any_concentration_and_the_posterior():
    study, prior = jf.Contingency([[3, 7], [5, 4]], fixed="rows"), jf.Dirichlet(2.5).greater()
    side = integrate.quad(lambda p: stats.beta.pdf(p, 5.5, 9.5) * stats.beta.cdf(p, 7.5, 6.5), 0, 1)[0]
    expected = jf.bayes_factor(study, jf.Dirichlet(2.5)).log_bf10 + np.log(2 * side)
    assert jf.robustness(study, prior, scale=[1, 2.5]).values[1] == pytest.approx(expected, abs=1e-8)
    cut = jf.posterior(study, prior)
    assert 1 - cut.cdf(0.5) == pytest.approx((1 - cut.uncut().cdf(0.5)) / side)


def test_a_larger_table_has_no_direction():
    with pytest.raises(ValueError, match="2 × 2"):
        jf.bayes_factor(jf.Contingency([[3, 7, 1], [5, 4, 8]], fixed="rows"), jf.Dirichlet().less())
