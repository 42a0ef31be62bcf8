"""A meta-analysis's posteriors, against importance sampling from its priors; and its PyMC models."""

import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import ndtr
from scipy.stats import qmc

import bridgestats
import jeffreys as jf

VALUES = np.array([0.62, 0.55, 0.1, 0.35, -0.05, 0.8, 0.42])
ERRORS = np.array([0.3, 0.25, 0.15, 0.2, 0.15, 0.35, 0.2])
DOSE, CLUSTERS = np.array([4.0, 3, 1, 2, 2, 6, 1]), np.array([0, 0, 1, 2, 1, 0, 2])
PRIOR, RANDOM = jf.Normal(0, 0.5), jf.InverseGamma(1, 0.15)


def from_the_priors():
    """Quasi-random draws of every parameter, with the true effects drawn given each estimate."""
    cube = qmc.Sobol(18, rng=np.random.default_rng(1)).random(2**20).T[..., None]
    has_effect, has_tau, has_dose = cube[:3] < 0.5
    scores = stats.norm.ppf(cube[5:])
    mean, tau = has_effect * 0.5 * scores[0], has_tau * -0.15 / np.log(cube[3])
    slope, share = has_dose * 0.25 * scores[1] / DOSE.std(ddof=1), cube[4]
    clusters = tau * np.sqrt(share) * np.hstack(scores[2:5])[:, CLUSTERS]
    centres, within = mean + slope * (DOSE - DOSE.mean()) + clusters, tau**2 * (1 - share)
    kept = within / (within + ERRORS**2)
    effects = centres + kept * (VALUES - centres) + np.sqrt(kept) * ERRORS * np.hstack(scores[5:12])
    weights = stats.norm.pdf(VALUES, centres, np.sqrt(within + ERRORS**2)).prod(1)
    drawn = {"effect": mean, "tau": tau, "dose": slope, "new": mean + tau * scores[12]}
    return {name: each[:, 0] for name, each in drawn.items()}, effects, weights


def summary(draws, weights):
    return [
        np.average(draws, weights=weights),
        *np.quantile(draws, [0.1, 0.9], weights=weights, method="inverted_cdf"),
    ]


def test_averaged_and_conditional_posteriors():
    result = jf.average(jf.MetaAnalysis(VALUES, ERRORS, moderators={"dose": DOSE}, clusters=CLUSTERS), PRIOR)
    drawn, effects, weights = from_the_priors()
    columns = ["mean", "lower", "upper"]
    for conditional in (False, True):
        for name, found in result.summary(0.8, conditional=conditional)[columns].iterrows():
            expected = summary(drawn[name], weights * (drawn[name] != 0) if conditional else weights)
            assert found.values == pytest.approx(expected, abs=0.004)
    expected = np.array([summary(each, weights) for each in effects.T])
    assert result.studies(0.8)[columns].values == pytest.approx(expected, abs=0.006)
    new = result.predict()
    assert [new.mean(), *new.interval(0.8)] == pytest.approx(summary(drawn["new"], weights), abs=0.006)
    assert result.posterior("tau").point_masses[0] == pytest.approx(
        1 - result.inclusion().p_incl["heterogeneity"]
    )


def test_the_posterior_of_tau():
    taus = np.linspace(1e-4, 12, 120_000)
    variances = ERRORS**2 + taus[:, None] ** 2
    growth, pull = 1 + 0.25 * (1 / variances).sum(1), (VALUES / variances).sum(1)
    density = stats.norm.pdf(VALUES, 0, np.sqrt(variances)).prod(1) * np.exp(0.125 * pull**2 / growth)
    density *= stats.invgamma.pdf(taus, 1, scale=0.15) / np.sqrt(growth)
    found = jf.posterior(jf.MetaAnalysis(VALUES, ERRORS, heterogeneity=RANDOM), PRIOR, parameter="tau")
    assert [found.mean(), *found.interval(0.8)] == pytest.approx(summary(taus, density), abs=1e-4)
    assert found.pdf(taus[2000]) == pytest.approx(density[2000] / np.trapezoid(density, taus), rel=1e-4)


def only(study, *names):
    """Given one of these models of bias."""
    return study.with_variants([each for each in study.variants() if each[1].form.bias.name in names])


@pytest.mark.parametrize("name", ["two-sided .05 .10", "one-sided .025 .05 .50", "PEESE"])
def test_the_routes_agree_on_bias(name):
    study = only(jf.MetaAnalysis(-VALUES, ERRORS, heterogeneity=RANDOM, bias="negative"), name)
    found = jf.evidence(study, PRIOR, method="bridge", random_seed=1)
    assert abs(found.gap) < 4
    assert found.error < 0.005


@pytest.mark.parametrize(("name", "published"), [("one-sided .05", 0.05), ("two-sided .05", 0.025)])
def test_the_model_predicts_what_selection_would_publish(name, published):
    model = only(jf.MetaAnalysis(VALUES, ERRORS, heterogeneity=jf.Point(0), bias="negative"), name).model(
        jf.Point(0)
    )
    scores = pm.draw(pm.do(model, {"weight_ratio_1": 0.2})["estimates"], 2000, random_seed=1) / ERRORS
    expected = published / (0.05 + 0.2 * 0.95)
    assert (scores < stats.norm.ppf(published)).mean() == pytest.approx(expected, abs=0.01)


def test_one_pymc_model_holds_the_whole_average():
    study = only(jf.MetaAnalysis(VALUES, ERRORS, bias=True), "none", "one-sided .05")
    fit = bridgestats.marginal_likelihood(study.model(PRIOR), random_seed=1)
    assert abs(fit.log_marginal - jf.evidence(study, PRIOR).log_marginal) < 4 * fit.error < 0.02


def test_the_bridge_serves_for_selection_with_a_moderator():
    options = {"heterogeneity": jf.Point(0), "bias": True, "moderators": {"dose": DOSE}}
    result = jf.average(
        only(jf.MetaAnalysis(VALUES, ERRORS, **options), "one-sided .05"), PRIOR, random_seed=1
    )
    cube = qmc.Sobol(3, rng=np.random.default_rng(1)).random(2**16).T[..., None]
    means, slopes = 0.5 * stats.norm.ppf(cube[0]), 0.25 * stats.norm.ppf(cube[1]) / DOSE.std(ddof=1)
    centres = means + slopes * (DOSE - DOSE.mean())
    chances = ndtr(centres / ERRORS - stats.norm.isf(0.05))
    selection = np.where(stats.norm.sf(VALUES / ERRORS) < 0.05, 1, cube[2]) / (
        chances + cube[2] * (1 - chances)
    )
    weights = (stats.norm.pdf(VALUES, centres, ERRORS) * selection).prod(1)
    full = result.models(None).query("effect and moderators.str.len() == 1").log_marginal.item()
    assert (result.method, full) == ("bridge", pytest.approx(np.log(weights.mean()), abs=0.01))
    given = jf.average(result.study, PRIOR, always=["effect", "dose"], random_seed=1)
    assert given.summary()["mean"].values == pytest.approx(
        np.average([means, slopes], 1, weights)[:, 0], abs=0.006
    )
    assert given.studies()["mean"].values == pytest.approx(np.average(centres, 0, weights), abs=0.015)


def test_an_average_pickles_with_its_posteriors():
    result = jf.average(jf.MetaAnalysis(VALUES, ERRORS, moderators={"dose": DOSE}))
    assert str(result) == str(pickle.loads(pickle.dumps(result)))
