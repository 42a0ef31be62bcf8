"""Mixed and overdispersed models, against plain grids over their parameters and against the bridge."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf

LOG_SD = np.arange(-7, 3.5, 0.25)


def log_half_t(log_sd, scale, step=0.25):
    """The prior mass at each node of a grid over a log SD."""
    return np.log(2 * step) + stats.t.logpdf(np.exp(log_sd), 3, scale=scale) + log_sd


def trials(subjects, each, sd, seed=0):
    rng = np.random.default_rng(seed)
    subject, item = np.divmod(np.arange(subjects * each), each)
    predictor = 0.3 + 0.9 * (item % 2) + rng.normal(0, sd, subjects)[subject]
    y = rng.logistic(size=len(item)) < predictor
    return pd.DataFrame({"y": y.astype(int), "cue": item % 2, "subject": subject, "item": item})


def assert_matches_grid(study, log_joint, intercepts, slopes, slope_scale, parameter, values):
    """`log_joint` is over (intercept, slope, log SD), with the SD's prior. Zellner-Siow makes the slope Cauchy."""
    log_joint = log_joint + np.log(intercepts[1] - intercepts[0])
    full = (
        log_joint + (stats.cauchy.logpdf(slopes, scale=slope_scale) + np.log(slopes[1] - slopes[0]))[:, None]
    )
    result = jf.bayes_factor(study, method="quadrature")
    null = special.logsumexp(log_joint[:, np.argmin(np.abs(slopes))])
    assert abs(result.log_bf10 - (special.logsumexp(full) - null)) < result.error < 0.03
    assert jf.evidence(study, jf.Terms([])).log_marginal == pytest.approx(null, abs=0.015)
    weights = special.softmax(full)
    for name, grid, margin in (
        ("cue", slopes, weights.sum((0, 2))),
        (parameter, values, weights.sum((0, 1))),
    ):
        found, mean = jf.posterior(study, parameter=name), margin @ grid
        sd = np.sqrt(margin @ (grid - mean) ** 2)
        assert (found.mean(), found.sd()) == pytest.approx((mean, sd), abs=0.05 * sd)


def test_two_binary_trials_a_subject():
    """Here Laplace's approximation is at its worst. Each subject's effect is summed over a fine grid."""
    data = trials(60, 2, 2.0)
    intercepts, slopes, scores = np.arange(-3, 6, 0.3), np.arange(-8, 30) * 0.15, np.arange(-6, 6, 0.08)
    effects = intercepts[:, None, None, None] + np.outer(np.exp(LOG_SD), scores)
    chances = [special.expit(effects + side * slopes[:, None, None]) for side in (-0.5, 0.5)]
    log_joint = log_half_t(LOG_SD, 1)
    for pattern, count in data.pivot(index="subject", columns="cue", values="y").value_counts().items():
        first, second = (p if y else 1 - p for y, p in zip(pattern, chances, strict=True))
        log_joint = log_joint + count * np.log((first * second) @ (0.08 * stats.norm.pdf(scores)))
    study = jf.GLM("y ~ cue + (1 | subject)", data, family="binomial")
    assert_matches_grid(study, log_joint, intercepts, slopes, 2**0.5, "sd(subject)", np.exp(LOG_SD))

    below = special.logsumexp(log_joint, (0, 2)) + stats.norm.logpdf(slopes, 0.6, 0.3) + np.log(0.15)
    expected = special.logsumexp(below) - special.logsumexp(log_joint[:, 8])
    found = jf.bayes_factor(study.effect("cue", standardised=False), jf.Normal(0.6, 0.3))
    assert abs(found.log_bf10 - expected) < min(found.error, 0.03)


@pytest.mark.parametrize("family", ["negative_binomial", "beta_binomial"])
def test_a_dispersion_against_scipys_distributions(family):
    rng, cue = np.random.default_rng(1), np.arange(30) % 2
    intercepts, slopes = np.arange(-2, 4, 0.1), np.arange(-20, 32) * 0.1
    predictors = intercepts[:, None, None, None] + np.outer(slopes, cue - 0.5)[:, None]
    precision = np.exp(-2 * LOG_SD)[:, None]
    if family == "beta_binomial":
        y, options, scale = rng.binomial(12, rng.beta(1 + 1.5 * cue, 2)), {"trials": 12}, 2**0.5
        model = stats.betabinom(
            12, precision * special.expit(predictors), precision * special.expit(-predictors)
        )
    else:
        y, options, scale = rng.poisson(rng.gamma(1.2, 3 + 4 * cue)), {}, 0.5**0.5
        model = stats.nbinom(precision, precision / (precision + np.exp(predictors)))
    log_joint, data = model.logpmf(y).sum(-1) + log_half_t(LOG_SD, 1), {"y": y, "cue": cue}
    with pytest.raises(ValueError, match=f'family="{family}"'):
        jf.GLM("y ~ cue", data, family="binomial" if options else "poisson", **options)
    study = jf.GLM("y ~ cue", data, family=family, **options)
    assert_matches_grid(study, log_joint, intercepts, slopes, scale, "dispersion", np.exp(2 * LOG_SD))
    # With one column, the effect's default prior is the formula's.
    assert jf.bayes_factor(study.effect("cue")).log_bf10 == pytest.approx(
        jf.bayes_factor(study).log_bf10, abs=0.03
    )


def test_a_missing_effect_may_be_put_down_to_either_of_two_random_terms():
    """The null has two modes. Counts this large have normal logs, so that only the variances need a grid."""
    rng = np.random.default_rng(2)
    subject, item = np.divmod(np.arange(36), 6)
    columns = [np.eye(6)[subject], np.eye(6)[subject] * (item % 2 - 0.5)[:, None] * 2**0.5, np.eye(6)[item]]
    y = rng.poisson(
        np.exp(9 + item % 2 + np.hstack(columns) @ rng.normal(0, np.repeat([0.02, 0.045, 0.015], 6)))
    )
    data = {"y": y, "cue": np.where(item % 2, "b", "a"), "subject": subject, "item": item}
    study = jf.GLM("y ~ cue + (cue | subject) + (1 | item)", data, family="poisson")

    axis = np.arange(-8, 2, 0.4)
    grid = np.stack(np.meshgrid(axis, axis, axis), -1).reshape(-1, 3)
    # The flat intercept leaves the logs' differences from the first.
    contrasts = np.eye(36)[1:] - np.eye(36)[0]
    covariance = np.tensordot(
        np.exp(2 * grid), [contrasts @ each @ each.T @ contrasts.T for each in columns], 1
    )
    covariance += contrasts / y @ contrasts.T
    differences = contrasts @ np.log(y)
    heights = (
        -np.linalg.solve(covariance, differences) @ differences - np.linalg.slogdet(2 * np.pi * covariance)[1]
    )
    heights = heights / 2 + log_half_t(grid, 0.5, 0.4).sum(1) - np.log(y).sum()
    share = special.softmax(heights) @ (grid[:, 1] > grid[:, 2])
    assert 0.1 < share < 0.9
    found = jf.evidence(study, jf.Terms([]), method="quadrature")
    assert found.log_marginal == pytest.approx(special.logsumexp(heights), abs=0.04)


def test_the_routes_agree_on_crossed_terms():
    study = jf.GLM("y ~ cue + (cue | subject) + (1 | item)", trials(6, 4, 1.0), family="binomial")
    found = jf.evidence(study, jf.ZellnerSiow(), method="bridge", random_seed=1)
    assert found.log_marginal == pytest.approx(found.quadrature, abs=0.03)


def test_spellings_of_one_model_agree():
    data = trials(12, 6, 1.0).assign(
        school=lambda rows: rows.subject // 3, pupil=lambda rows: rows.subject % 3
    )
    nested = jf.GLM("y ~ cue + (1 | school/pupil)", data, family="binomial")
    counts = data.groupby(["school", "subject", "cue"], as_index=False).y.sum()[::-1]
    summed = jf.GLM("y ~ cue + (1 | school) + (1 | subject)", counts, family="binomial", trials=3)
    first, second = jf.bayes_factor(nested), jf.bayes_factor(pickle.loads(pickle.dumps(summed)))
    assert abs(first.log_bf10 - second.log_bf10) < np.hypot(first.error, second.error)


def test_counts_that_a_random_term_explains_are_not_overdispersed():
    rng, subject = np.random.default_rng(3), np.arange(60) // 4
    data = {"y": rng.poisson(np.exp(rng.normal(2, 1, 15)[subject])), "x": rng.normal(size=60), "s": subject}
    assert "overdispersion" not in str(jf.GLM("y ~ x + (1 | s)", data, family="poisson"))
    data["y"] = rng.poisson(data["y"] * rng.exponential(size=60))
    with pytest.raises(ValueError, match="negative_binomial"):
        jf.GLM("y ~ x + (1 | s)", data, family="poisson")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ cue + (1 | subject:item)", {}, "has one row"),
        ("y ~ cue + C(subject) + (1 | subject)", {}, "both a fixed term and a random one"),
        ("y ~ cue + (0 + cue | subject)", {}, r"needs \(1 \| subject\)"),
        ("y ~ cue + (1 | y)", {}, "is the response"),
        ("y ~ cue", {"random_sd_scale": 1}, "needs a random term"),
        ("y ~ cue + (1 | subject)", {"random_sd_scale": 0}, "random_sd_scale"),
        ("y ~ cue", {"family": "beta_binomial"}, "needs trials="),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ValueError, match=message):
        jf.GLM(formula, trials(6, 4, 1.0), **{"family": "binomial"} | options)


def test_subjects_who_never_vary_are_left_to_the_bridge():
    data = trials(20, 6, 1.0).assign(y=lambda rows: rows.subject % 2)
    with pytest.raises(ValueError, match="no quadrature route"):
        jf.bayes_factor(jf.GLM("y ~ cue + (1 | subject)", data, family="binomial"), method="quadrature")


def test_a_null_cannot_seem_to_lack_a_random_term():
    study = jf.GLM("y ~ cue + (cue | subject)", trials(8, 6, 1.0), family="binomial")
    for null in (["cue"], ["cue", "subject"], ["subject"]):
        with pytest.raises(ValueError, match="the null cannot lack cue:subject"):
            jf.bayes_factor(study, jf.Terms(["cue", "subject", "cue:subject"]), jf.Terms(null))


def test_a_dispersion_thins_the_steps_and_has_its_prior_in_the_paragraph():
    data = {"y": np.random.default_rng(0).negative_binomial(2, 0.3, 90), "x": np.arange(90) % 2}
    study = jf.GLM("y ~ x", data, family="negative_binomial")
    assert [n for n, _ in study.steps(None)] == list(range(3, 91, 3))
    assert "dispersion had a half-t prior" in jf.average(study).sentence()
