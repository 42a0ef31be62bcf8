"""A meta-analysis's evidence, against published values and integrals that share no code with it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import logsumexp, ndtr

import jeffreys as jf

POSES, BEM, CHAOS = jf.datasets.power_pose(), jf.datasets.bem(), jf.datasets.household_chaos()
RANDOM = jf.InverseGamma(1, 0.15)


def simulated(count, mean, tau, errors=(0.08, 0.4), seed=1):
    rng = np.random.default_rng(seed)
    errors = rng.uniform(*errors, count)
    return rng.normal(mean, np.hypot(errors, tau)), errors


# Gronau and others (2017) print Bayes factors of 89.570, 9.374, 33.136 and 71.373. The further digits are by
# nested adaptive quadrature.
@pytest.mark.parametrize(
    ("heterogeneity", "prior", "expected"),
    [
        (jf.Point(0), jf.Cauchy().greater(), 4.4950246799),
        (RANDOM, jf.Cauchy().greater(), 2.2379908682),
        (None, jf.Cauchy().greater(), 3.5006161996),
        (None, jf.StudentT(0.34999, 0.1021, df=3).greater(), 4.2679200329),
        (None, None, 2.8083386067),
    ],
)
def test_power_poses(heterogeneity, prior, expected):
    study = jf.MetaAnalysis(POSES.d, POSES.se, heterogeneity=heterogeneity)
    assert jf.bayes_factor(study, prior).log_bf10 == pytest.approx(expected, abs=1e-8)
    assert jf.average(study, prior).inclusion().log_bf_incl["effect"] == pytest.approx(expected, abs=1e-8)


def test_the_meta_regression_of_household_chaos():
    # By a trapezoid rule on the dense covariance. RoBMA's vignette samples 6.643e5, 3.439e40, 4.748 and 0.245.
    study = jf.MetaAnalysis.from_correlations(CHAOS.r, CHAOS.n, moderators=CHAOS[["measure", "age"]])
    found = jf.average(study, jf.Normal(0, 0.5)).inclusion().log_bf_incl.to_dict()
    expected = {"effect": 13.4037880797, "heterogeneity": 93.3354097551, "measure": 1.5555720051}
    assert found == pytest.approx(expected | {"age": -1.4074598461}, abs=1e-8)


def test_bems_36_models():
    result = jf.average(jf.MetaAnalysis(BEM.d, BEM.se, bias=True).to_scale("z"), jf.Normal(0, 0.5))
    # By Gauss-Legendre panels. RoBMA's README samples 0.479, 0.143 and 16.323.
    assert result.inclusion().log_bf_incl.values == pytest.approx([-0.733035, -1.942734, 2.793376], abs=1e-5)
    expected = pd.read_csv(Path(__file__).parents[1] / "reference" / "bem_36_models.csv")
    expected = expected.astype({"effect": bool, "heterogeneity": bool})
    both = expected.merge(result.models(None), on=["effect", "heterogeneity", "bias"], suffixes=("", "_ours"))
    assert len(both) == 36
    assert both.prior.values == pytest.approx(both.prior_probability.values)
    assert ((both.log_marginal - both.log_marginal_ours).abs() < both.error + 1e-8).all()
    assert both.error.max() < 1e-3


def by_scipy(values, errors, tau_prior, prior_mean, prior_sd):
    """With a normal prior on μ, the matrix determinant lemma leaves one integral, over log τ."""

    def log_integrand(log_tau):
        tau, residuals = np.exp(log_tau), values - prior_mean
        weights = 1 / (errors**2 + tau**2)
        growth = 1 + prior_sd**2 * weights.sum()
        misfit = weights @ residuals**2 - (prior_sd * weights @ residuals) ** 2 / growth
        return (
            (np.log(weights / (2 * np.pi)).sum() - np.log(growth) - misfit) / 2
            + tau_prior.logpdf(tau)
            + log_tau
        )

    grid = np.linspace(-22, min(np.log(tau_prior.support()[1]) - 1e-13, 14), 300)
    heights = np.array([log_integrand(each) for each in grid])
    top, peak = heights.max(), grid[heights.argmax()]
    points = np.clip(peak + np.array([-2, -0.3, -0.01, -1e-4, 0.3, 2]), grid[0], grid[-1])
    return top + np.log(quad(lambda x: np.exp(log_integrand(x) - top), grid[0], grid[-1], points=points)[0])


@pytest.mark.parametrize(
    "data",
    [
        simulated(2, 0.3, 0.1),
        simulated(2000, 0.5, 0.1),  # The Bayes factor is far beyond 1e300.
        simulated(40, -0.2, 1.5, (0.05, 0.3)),  # I² is 99%.
        (np.array([0.2, 0.201, 0.199, 0.2, 0.2, 0.2, 6.0]), np.array([*[0.01] * 6, 1])),  # τ has two modes.
    ],
    ids=["two", "many", "heterogeneous", "outlier"],
)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (RANDOM, stats.invgamma(1, scale=0.15)),
        (jf.Normal(0, 0.3), stats.halfnorm(scale=0.3)),
        (jf.Uniform(0, 0.5), stats.uniform(0, 0.5)),
    ],
    ids=["inverse gamma", "half-normal", "uniform"],
)
def test_random_effects(data, ours, theirs):
    study = jf.MetaAnalysis(*data, heterogeneity=ours)
    for prior, mean, sd in (jf.PointNull(), 0, 0), (jf.Normal(0, 1), 0, 1), (jf.Normal(-3, 0.05), -3, 0.05):
        expected = by_scipy(*data, theirs, mean, sd)
        assert jf.evidence(study, prior).log_marginal == pytest.approx(expected, abs=1e-6)


def test_evidence_beyond_the_largest_float_prints():
    result = jf.average(jf.MetaAnalysis(*simulated(2000, 0.5, 0.1)))
    assert result.inclusion().log_bf_incl["effect"] > 1000
    assert "inf" not in str(result)


def test_three_levels_with_a_moderator():
    values, errors = simulated(12, 0.3, 0.3)
    clusters, dose = np.array([*"aaabbcddddea"]), np.arange(12.0) % 5
    study = jf.MetaAnalysis(
        values, errors, heterogeneity=RANDOM, clusters=clusters, moderators={"dose": dose}
    )
    models = jf.average(study, jf.Normal(0, 1), always="dose").models(None).set_index("effect")
    # The dense covariance, on a trapezoid rule in log τ and Gauss-Legendre nodes for the clusters' share.
    taus, (shares, weights) = np.exp(np.arange(-6, 4, 0.2)), np.polynomial.legendre.leggauss(24)
    shares, slope = (shares[:, None, None] + 1) / 2, 0.25 * stats.zscore(dose, ddof=1)
    pattern = shares * np.equal.outer(clusters, clusters) + (1 - shares) * np.eye(12)
    for has_effect in (False, True):
        covariance = (
            taus[:, None, None, None] ** 2 * pattern
            + np.diag(errors**2)
            + np.outer(slope, slope)
            + has_effect
        )
        logs = (
            -(np.linalg.slogdet(2 * np.pi * covariance)[1] + np.linalg.solve(covariance, values) @ values) / 2
        )
        expected = logsumexp(
            logs, b=np.outer(0.2 * taus * stats.invgamma(1, scale=0.15).pdf(taus), weights / 2)
        )
        assert models.log_marginal[has_effect] == pytest.approx(expected, abs=1e-5)


def test_selection_among_many_studies():
    """The fixed effect with one-sided selection at .05, on a plain grid in μ and ω."""
    values, errors = simulated(1200, 0.1, 0)
    kept = (values / errors > 1.645) | (np.arange(1200) % 10 == 0)
    values, errors, cutoffs = values[kept], errors[kept], stats.norm.isf(0.05) * errors[kept]
    study = jf.MetaAnalysis(values, errors, heterogeneity=jf.Point(0), bias=True)
    models = jf.average(study, jf.Normal(0, 1)).models(None).set_index(["effect", "bias"])
    means, weights = np.arange(-0.05, 0.25, 0.005)[:, None], np.arange(0.005, 0.4, 0.005)[:, None, None]
    chances = ndtr((means - cutoffs) / errors)
    selection = np.where(values > cutoffs, 1, weights) / (chances + weights * (1 - chances))
    logs = (stats.norm.logpdf(values, means, errors) + np.log(selection)).sum(-1) + stats.norm.logpdf(means.T)
    assert models.log_marginal[True, "one-sided .05"] == pytest.approx(logsumexp(logs, b=0.005**2), abs=1e-5)


def test_the_direction_of_bias_mirrors_the_data():
    def found(sign, bias):
        return jf.average(jf.MetaAnalysis(sign * BEM.d, BEM.se, heterogeneity=jf.Point(0), bias=bias))

    right, mirrored, wrong = found(1, True), found(-1, "negative"), found(-1, "positive")
    assert mirrored.inclusion().log_bf_incl.values == pytest.approx(
        right.inclusion().log_bf_incl.values, abs=1e-5
    )
    assert 'bias="negative"' in str(wrong)
    assert "towards positive" in str(wrong.study)
    assert not right.notes


@pytest.mark.parametrize(
    "build",
    [
        lambda: jf.MetaAnalysis(-BEM.d, BEM.se, bias=True),
        lambda: jf.MetaAnalysis([-0.3] * 4, [0.2] * 4).with_bias(True),
        lambda: jf.MetaAnalysis([0.5, 0.1], [0.2, 0.2], bias=True).pooled(-BEM.d, BEM.se),
    ],
)
def test_negative_results_need_a_stated_direction_of_bias(build):
    with pytest.raises(ValueError, match="say which side"):
        build()


def test_the_paragraph_has_the_priors_the_evidence_and_its_robustness():
    study = jf.MetaAnalysis(
        [-0.62, -0.41, 0.05, -0.88, -0.3, -0.15, -0.52], [0.28, 0.19, 0.12, 0.4, 0.15, 0.1, 0.25]
    )
    # A plain grid in μ and τ gives log inclusion Bayes factors of 1.93409 and 0.62496.
    text = (result := jf.average(study)).sentence()
    assert "an inverse gamma prior with shape 1 and scale 0.15 (with probability 0.5)" in text
    assert "evidence for an effect (6.92, moderate)" in text
    assert "inconclusive (between 1/3 and 3) for heterogeneity (1.87)" in text
    assert text.endswith("halved or doubled (0.354 and 1.41), every conclusion held.")
    assert "halved" not in result.description().sentence
    narrow, wide = (jf.bayes_factor(study, jf.Cauchy(0, scale)).bf10 for scale in (1.4, 2.8))
    assert narrow > 3 > wide
    assert jf.average(study, jf.Cauchy(0, 1.4)).sentence().endswith("the conclusion changed for an effect.")


def test_correlations_can_be_converted_as_they_are_read():
    r = np.array([0.1, -0.3, 0.5])
    study = jf.MetaAnalysis.from_correlations(r, [30, 40, 50], scale="d")
    assert study.estimates == pytest.approx(2 * r / np.sqrt(1 - r**2))


@pytest.mark.parametrize(("scale", "unit"), [("z", 0.5), ("log_odds_ratio", np.pi / np.sqrt(3))])
def test_each_scales_priors_are_those_of_d_in_its_units(scale, unit):
    def found(unit, scale):
        options = {"scale": scale, "moderators": {"order": np.arange(6)}}
        return jf.average(jf.MetaAnalysis(unit * POSES.d, unit * POSES.se, **options)).inclusion().log_bf_incl

    assert found(unit, scale).values == pytest.approx(found(1, "d").values, abs=1e-8)


def test_the_prior_on_tau_can_be_varied():
    curve = jf.MetaAnalysis(POSES.d, POSES.se).tau_robustness(scale=[0.05, 0.15])
    narrow = jf.Mixture([jf.Point(0), jf.InverseGamma(1, 0.05)], [1, 1])
    expected = jf.bayes_factor(jf.MetaAnalysis(POSES.d, POSES.se, heterogeneity=narrow)).log_bf10
    assert curve.values == pytest.approx([expected, 2.8083386067])


def test_a_replication_gives_each_set_its_own_heterogeneity():
    first, second = jf.MetaAnalysis(BEM.d[:5], BEM.se[:5]), jf.MetaAnalysis(POSES.d, POSES.se)
    expected = jf.bayes_factor(second, jf.posterior(first)).log_bf10
    assert jf.replication(first, second).log_bf10 == pytest.approx(expected, abs=1e-7)


def test_a_replication_with_its_groups_the_other_way_round_is_turned():
    def trials(order, bias):
        rows = pd.DataFrame(
            {"score": np.sin(np.arange(36.0)) + np.tile([0.6, 0], 18), "arm": ["drug", "none"] * 18}
        )
        tests = [jf.TTest.from_frame(rows[at : at + 12], "score", "arm", order=order) for at in (0, 12, 24)]
        return jf.MetaAnalysis.from_studies(tests, heterogeneity=jf.Point(0), bias=bias)

    original, alike = trials(["drug", "none"], False), trials(["drug", "none"], "positive")
    expected, found = (jf.replication(original, new) for new in (alike, trials(["none", "drug"], "negative")))
    assert found.log_bf10 == pytest.approx(expected.log_bf10, abs=1e-4)
    assert found.error == pytest.approx(expected.error, rel=0.5)
