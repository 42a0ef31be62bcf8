"""Contrasts of GLMs and of designs with random factors, against sums over grids."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf


def log_bf(study, *hypotheses):
    return jf.bayes_factor(study, *hypotheses).log_bf10


def test_a_log_odds_ratio_against_a_grid():
    rows = pd.DataFrame({"arm": list("abc"), "cured": [3, 9, 5], "patients": [15, 14, 9]})
    study = jf.GLM("cured ~ arm", rows, family="binomial", trials="patients")
    ratios, base = np.arange(-12, 12.01, 0.02), np.arange(-15, 15, 0.1)[:, None]
    likelihood = (
        stats.binom.pmf(3, 15, special.expit(base)) * stats.binom.pmf(9, 14, special.expit(base + ratios))
    ).sum(0)
    likelihood *= 0.02 / likelihood[600]
    raw, standardised = (study.effect("arm[b] - arm[a]", standardised=each) for each in (False, True))
    assert log_bf(raw, jf.Normal(0.5, 1)) == pytest.approx(
        np.log(likelihood @ stats.norm.pdf(ratios, 0.5)), abs=2e-3
    )
    expected = np.log(likelihood @ stats.cauchy.pdf(ratios, 0, 2**0.5))
    assert log_bf(pickle.loads(pickle.dumps(standardised))) == pytest.approx(expected, abs=2e-3)
    with pytest.raises(ValueError, match="too far from the data"):
        jf.bayes_factor(raw, jf.Normal(500, 1))


def test_a_rate_ratio_has_the_binomial_likelihood_of_the_events_split():
    rows = pd.DataFrame({"arm": list("ab"), "events": [4000, 9000], "years": [1.0, 2.0]})
    effect = jf.GLM("events ~ arm", rows, family="poisson", exposure="years").effect("arm[T.b]")
    for ratio in (0.05, 0.12, -0.3, 1.0):
        expected = np.diff(stats.binom.logpmf(9000, 13000, special.expit(np.log(2) + np.array([0, ratio]))))
        assert log_bf(effect, jf.Point(ratio)) == pytest.approx(expected[0], abs=2e-3, rel=1e-5)


def test_one_predictor_has_the_default_of_the_glm():
    study = jf.GLM("type ~ bmi", jf.datasets.pima(), family="binomial")
    assert log_bf(study.effect("bmi")) == pytest.approx(log_bf(study), abs=3e-3)


def test_separation_is_refused():
    rows = pd.DataFrame({"arm": list("abc"), "cured": [3, 9, 0], "patients": 15})
    with pytest.raises(ValueError, match="separated"):
        jf.GLM("cured ~ arm", rows, family="binomial", trials="patients").effect("arm[b] - arm[a]")


def repeated(levels, trials, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product(
        [range(8), range(levels), range(trials)], names=["id", "a", "trial"]
    ).to_frame(index=False)
    rows["y"] = (
        0.7 * rows.a + rng.normal(size=8)[rows.id] + 0.6 * rng.normal(size=(8, levels))[rows.id, rows.a]
    )
    return rows.assign(y=10 * (rows.y + rng.normal(size=len(rows))))


@pytest.mark.parametrize("standardised", [True, False])
def test_a_contrast_within_subjects_against_a_grid(standardised):
    rows = repeated(3, 2).sample(frac=0.85, random_state=0)
    study = jf.Anova("y ~ C(a)", rows, random="id", random_scale=1)
    same, cells = np.equal.outer(*[rows.id.to_numpy()] * 2), pd.get_dummies(rows.a, dtype=float).to_numpy()
    # The columns' coefficients are the other level's mean, the first's, and the contrast.
    x, y = np.c_[cells[:, 1], cells[:, 0] + cells[:, 2], cells[:, 2]], rows.y.to_numpy()
    sigmas, total = np.exp(np.arange(1.2, 4.2, 0.05)), np.zeros(2)
    for g, h in np.exp(np.mgrid[-4:7:0.5, -4:7:0.5].reshape(2, -1).T):
        root = np.linalg.cholesky(np.eye(len(y)) + same * (g + h * (cells @ cells.T - 1 / 3)))
        r = np.linalg.qr(np.linalg.solve(root, np.c_[x, y]), mode="r")
        weight = np.exp(-0.5 / g - 0.5 / h) / np.sqrt(g * h) / np.prod(np.diag(root)) / abs(r[0, 0] * r[1, 1])
        # A normal prior on the contrast adds to the variance along its column.
        for k, added in enumerate([0, (0.8 * sigmas if standardised else 8) ** 2]):
            along = stats.norm.pdf(r[2, 3], 0, np.sqrt(sigmas**2 + added * r[2, 2] ** 2))
            total[k] += weight * along @ (sigmas ** (3.0 - len(y)) * np.exp(-(r[3, 3] ** 2) / sigmas**2 / 2))
    effect = study.effect("a[2] - a[0]", standardised=standardised)
    found = log_bf(effect, jf.Normal(0, 0.8 if standardised else 8))
    assert found == pytest.approx(np.log(total[1] / total[0]), abs=2e-3)


def test_two_levels_have_the_default_of_the_anova():
    study = jf.Anova("y ~ C(a)", repeated(2, 6), random="id")
    effect = study.effect("a[1] - a[0]")
    assert log_bf(effect) == pytest.approx(log_bf(study), abs=2e-3)
    assert effect.estimate > 0
