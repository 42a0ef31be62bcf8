"""Two proportions, against sums over a plain grid of the two groups' log odds."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit, logsumexp
from scipy.stats import binom, norm

import jeffreys as jf


def on_a_grid(x1, n1, x2, n2, measure="log_odds_ratio", sd=1):
    """Each group's chance, and the log joint mass there under the default prior."""
    axes = []
    for x, n in ((x1, n1), (x2, n2)):
        reach = 20 * (1 / (x + 0.5) + 1 / (n - x + 0.5)) ** 0.5
        axes.append(np.log((x + 0.5) / (n - x + 0.5)) + np.linspace(-reach, reach, 401))
    a, b = np.ix_(*axes)
    mass = binom.logpmf(x1, n1, expit(a)) + binom.logpmf(x2, n2, expit(b)) + norm.logpdf((a + b) / 2, 0, sd)
    if measure == "log_odds_ratio":
        mass += norm.logpdf(a - b)
    else:
        jacobian = np.logaddexp(log_expit(a) + log_expit(-a), log_expit(b) + log_expit(-b)) - np.log(2)
        mass += norm.logpdf(expit(a) - expit(b), 0, 0.2) - np.log1p(-2 * norm.sf(5)) + jacobian
    return expit(a), expit(b), mass + np.log(np.ptp(a) * np.ptp(b) / 400**2)


@pytest.mark.parametrize(
    ("counts", "two_sided", "less"),
    [((249, 500, 269, 500), -1.284008563, -0.7010982095), ((3, 20, 9, 20), 0.9114154125, 1.5605508804)],
)
def test_nested_quadrature_of_the_model_in_abtest(counts, two_sided, less):
    study = jf.TwoProportions(*counts)
    assert jf.bayes_factor(study).log_bf10 == pytest.approx(two_sided, abs=1e-9)
    assert jf.bayes_factor(study, jf.Normal().less()).log_bf10 == pytest.approx(less, abs=1e-9)


@pytest.mark.parametrize("measure", ["log_odds_ratio", "risk_difference"])
@pytest.mark.parametrize(
    ("counts", "sd"),
    [
        ((9, 20, 3, 20), 1),
        ((0, 1, 1, 1), 1),
        ((0, 10**6, 0, 10**6), 1),
        ((50, 50, 0, 50), 1),
        ((500_900, 10**6, 499_000, 10**6), 1),
        ((300_000, 10**6, 2, 9), 1),
        ((0, 400, 4, 300), 3),
    ],
)
def test_the_marginal_likelihood_at_the_extremes(counts, sd, measure):
    study = jf.TwoProportions(*counts, measure=measure, log_odds_sd=sd)
    found = jf.evidence(study, study.default_alternative())
    assert found.log_marginal == pytest.approx(logsumexp(on_a_grid(*counts, measure, sd)[2]), abs=1e-7)


def test_both_measures_have_one_null():
    beta = np.linspace(-8, 8, 2001)
    expected = np.log(
        0.008 * norm.pdf(beta) @ (binom.pmf(9, 20, expit(beta)) * binom.pmf(3, 25, expit(beta)))
    )
    for measure in ("log_odds_ratio", "risk_difference"):
        study = jf.TwoProportions(9, 20, 3, 25, measure=measure)
        assert jf.evidence(study, jf.PointNull()).log_marginal == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("measure", ["log_odds_ratio", "risk_difference"])
def test_derived_posteriors(measure):
    first, second, mass = on_a_grid(9, 20, 3, 25, measure)
    weights, study = np.exp(mass - logsumexp(mass)), jf.TwoProportions(9, 20, 3, 25, measure=measure)
    for name, values in {"risk_ratio": first / second, "risk_difference": first - second}.items():
        assert jf.posterior(study, parameter=name).mean() == pytest.approx((weights * values).sum(), rel=1e-4)
    ratio = jf.posterior(study, parameter="risk_ratio")
    assert ratio.cdf(1) == pytest.approx(jf.posterior(study).cdf(0), abs=1e-4)
    assert jf.posterior(study, jf.PointNull(), parameter="risk_ratio").point_masses == {1: 1}


def test_frames_know_their_groups():
    rows = pd.DataFrame({"won": [1, 0, 1, 1, np.nan, 0, 0, 1], "arm": list("abababba")})
    study = pickle.loads(pickle.dumps(jf.TwoProportions.from_frame(rows, "won", "arm")))
    assert (study.counts, study.dropped) == ((3, 3, 1, 4), 1)
    turned = jf.TwoProportions.from_frame(rows, "won", "arm", order=["b", "a"])
    for share in ("effect", "all"):
        same, opposite = (jf.replication(study, each, share=share).log_bf10 for each in (study, turned))
        assert opposite == pytest.approx(same)


def test_predictions_sum_to_one():
    result = jf.compare(jf.TwoProportions(9, 20, 3, 25), {"H0": jf.PointNull(), "H1": jf.Normal()})
    assert result.predict(np.arange(4)[:, None], 3, np.arange(3), 2).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((21, 20, 3, 20), {}, "successes1 must not exceed"),
        ((2, 20, 0, 0), {}, "trials2 must be at least 1"),
        ((0.4, 20, 0.2, 20), {}, "whole number"),
        ((2, 20, 3, 20), {"measure": "odds"}, "measure must be"),
    ],
)
def test_refusals(arguments, options, words):
    with pytest.raises(ValueError, match=words):
        jf.TwoProportions(*arguments, **options)


def test_a_row_for_each_cell_is_not_taken_for_four_trials():
    rows = pd.DataFrame({"won": [1, 0, 1, 0], "arm": list("aabb"), "n": [9, 11, 3, 17]})
    assert jf.TwoProportions.from_frame(rows, "won", "arm", counts="n").counts == (9, 20, 3, 20)
    with pytest.raises(ValueError, match="counts='n'"):
        jf.TwoProportions.from_frame(rows, "won", "arm")
