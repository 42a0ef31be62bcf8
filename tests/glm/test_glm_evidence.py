"""A GLM's evidence and posteriors against a plain grid, closed forms and the bridge."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import jeffreys as jf

PIMA = jf.datasets.pima()


def on_a_grid(x, y, trials=None, offset=0.0):
    """The slope's grid, and log masses on it, for one predictor. Zellner-Siow is then a Cauchy prior."""
    x, y = np.asarray(x, float), np.asarray(y)
    sizes = np.ones(len(x)) if trials is None else np.broadcast_to(trials, len(x))
    x = x - np.average(x, weights=sizes)
    scale = 2**0.5 / 4 * math.sqrt((1 if trials is None else 4) * sizes.sum() / (sizes @ x**2))
    outer, inner = np.arange(-14, 14, 0.04), np.arange(-7, 7, 0.1)
    slopes = scale * np.sinh(outer)
    fixed = slopes[:, None] * x + offset

    def mean(predictor):
        return np.exp(np.minimum(predictor, 200)) if trials is None else special.expit(predictor)

    low, high = -50 - np.abs(fixed).max(1), 50 + np.abs(fixed).max(1)
    for _ in range(60):
        middle = (low + high) / 2
        short = mean(middle[:, None] + fixed) @ sizes < y.sum()
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    means = mean((low[:, None] + 0.1 * np.sinh(inner))[..., None] + fixed[:, None])
    each = stats.poisson.logpmf(y, means) if trials is None else stats.binom.logpmf(y, sizes, means)
    log_likelihoods = special.logsumexp(each.sum(-1) + np.log(0.01 * np.cosh(inner)), 1)
    return slopes, log_likelihoods + np.log(0.04 / math.pi / np.cosh(outer))


def one_predictor(x, y, trials=None, offset=0.0):
    family = "poisson" if trials is None else "binomial"
    return jf.GLM(
        "y ~ x", {"x": x, "y": y}, family=family, trials=trials, offset=offset, allow_overdispersion=True
    )


ONE_PREDICTOR = {
    "doses": ([1, 2, 4, 8], [1, 4, 9, 11], [10, 12, 14, 12]),
    "few rows": ([0.3, 1.2, -0.5, 2.0, 0.9], [0, 0, 0, 1, 1], 1),
    "no events in a group": ([0, 1], [7, 0], 20),
    "separated but for a tie": ([1, 2, 3, 4, 4, 5, 6, 7], [0, 0, 0, 0, 1, 1, 1, 1], 1),
    "nearly separated": ([1, 2, 3, 4.001, 4, 5, 6, 7], [0, 0, 0, 0, 1, 1, 1, 1], 1),
    "exposures": ([0, 1, 2, 3, 4], [2, 9, 4, 30, 11], None, np.log([3, 10, 2, 15, 4])),
    "counts on a line": ([0, 1, 2, 3], [0, 2, 4, 6]),
    "one count": (range(10), [0] * 9 + [1]),
}


@pytest.mark.parametrize("case", ONE_PREDICTOR.values(), ids=ONE_PREDICTOR)
def test_the_error_covers_the_value_on_a_grid(case):
    found = jf.evidence(one_predictor(*case), jf.ZellnerSiow())
    assert found.method == "quadrature"
    assert abs(found.log_marginal - special.logsumexp(on_a_grid(*case)[1])) <= found.error < 0.006


def test_the_null_has_its_closed_form():
    """A flat intercept gives a beta function for successes, and a gamma function for counts."""
    logistic = jf.evidence(jf.GLM("type ~ glu", PIMA, family="logistic"), jf.Terms([]))
    assert logistic.log_marginal == pytest.approx(special.betaln(68, 132), abs=1e-9)
    y, years = PIMA.npreg.to_numpy(), PIMA.age.to_numpy()
    poisson = jf.evidence(
        jf.GLM("npreg ~ glu", PIMA, family="poisson", exposure="age", allow_overdispersion=True), jf.Terms([])
    )
    expected = math.lgamma(y.sum()) + y @ np.log(years / years.sum()) - special.gammaln(y + 1).sum()
    assert poisson.log_marginal == pytest.approx(expected, abs=1e-8)


def test_posteriors_match_the_grid():
    case = ONE_PREDICTOR["doses"]
    slopes, log_masses = on_a_grid(*case)
    weights = special.softmax(log_masses)
    mean = weights @ slopes
    slope = jf.posterior(one_predictor(*case), parameter="x")
    assert slope.mean() == pytest.approx(mean, rel=0.003)
    assert slope.sd() == pytest.approx(math.sqrt(weights @ (slopes - mean) ** 2), rel=0.01)
    # Given the slope, g is inverse gamma with shape 1.
    x, sizes = np.array(case[0]), np.array(case[2])
    rates = sizes.sum() / 16 + slopes**2 * (sizes @ (x - np.average(x, weights=sizes)) ** 2) / 8
    g, values = jf.posterior(one_predictor(*case)), np.array([5, 30, 500])
    assert g.cdf(values) == pytest.approx(weights @ np.exp(-rates[:, None] / values), abs=0.002)
    assert g.mean() == math.inf


def test_a_group_without_events_has_an_interval_but_no_mean():
    case = ONE_PREDICTOR["no events in a group"]
    slopes, log_masses = on_a_grid(*case)
    weights, slope = special.softmax(log_masses), jf.posterior(one_predictor(*case), parameter="x")
    levels = np.interp(slope.interval(), slopes, np.cumsum(weights) - weights / 2)
    assert levels == pytest.approx([0.025, 0.975], abs=0.003)
    assert (slope.mean(), slope.sd()) == (-math.inf, math.inf)
    row = jf.average(one_predictor(*case)).summary().loc["x"]
    assert (row["mean"], row["sd"]) == (-math.inf, math.inf)


@pytest.mark.parametrize(
    ("study", "hypothesis"),
    [
        (jf.GLM("type ~ .", PIMA, family="binomial"), jf.ZellnerSiow()),
        (jf.GLM("type ~ .", PIMA[:40], family="binomial"), jf.ZellnerSiow(1)),
        (jf.GLM("type ~ .", PIMA, family="binomial"), jf.Terms([])),
        (
            jf.GLM("npreg ~ type * bmi", PIMA, family="poisson", exposure="age", allow_overdispersion=True),
            jf.GPrior(200),
        ),
        (one_predictor(*ONE_PREDICTOR["no events in a group"]), jf.ZellnerSiow()),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_routes_agree(study, hypothesis):
    integrated = jf.evidence(study, hypothesis, method="quadrature")
    sampled = jf.evidence(study, hypothesis, method="bridge", random_seed=1)
    gap = abs(sampled.log_marginal - integrated.log_marginal)
    assert gap <= math.hypot(4 * sampled.error, integrated.error) < 0.01


@pytest.mark.parametrize(("prior", "unit"), [(jf.HyperG(), 1), (jf.HyperGN(), 200)], ids=str)
def test_a_hyper_g_prior_mixes_the_fixed_ones(prior, unit):
    study, log_g = jf.GLM("type ~ bp + skin", PIMA, family="binomial"), np.arange(-10, 18, 0.8)
    fixed = jf.evidence(study, jf.GPrior(np.exp(log_g)))
    log_weights = stats.lomax(0.5, scale=unit).logpdf(np.exp(log_g)) + log_g + math.log(0.8)
    found = jf.evidence(study, prior)
    expected = special.logsumexp(fixed.log_marginal + log_weights)
    assert abs(found.log_marginal - expected) <= math.hypot(found.error, fixed.error.max())


def test_a_linear_change_of_the_predictors_changes_nothing():
    moved = PIMA.assign(glu=1e9 - 1e3 * PIMA.glu, bmi=1e-8 * (PIMA.bmi + PIMA.glu), type=PIMA.type == "No")
    first, second = (
        jf.bayes_factor(jf.GLM("type ~ glu + bmi", each, family="binomial")) for each in (PIMA, moved[::-1])
    )
    assert abs(first.log_bf10 - second.log_bf10) <= math.hypot(first.error, second.error)


def test_robustness_is_the_bayes_factor_at_each_scale():
    study = jf.GLM("type ~ bmi", PIMA, family="binomial")
    each = [jf.bayes_factor(study, jf.ZellnerSiow(scale)).log_bf10 for scale in (0.1, 1)]
    assert jf.robustness(study, scale=[0.1, 1]).values == pytest.approx(each, abs=1e-9)


def test_complete_separation_is_refused_by_name():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "c"])
    for y, names in [(data.b > 0.2, "b"), (data.a > data.c, r"a \+ c")]:
        study = jf.GLM("y ~ .", data.assign(y=y), family="binomial")
        for verb in (jf.bayes_factor, jf.average):
            with pytest.raises(ValueError, match=f"complete separation: {names} predicts y"):
                verb(study)
        assert math.isfinite(jf.bayes_factor(study, jf.Terms(["a"])).log_bf10)
        assert 5 < jf.bayes_factor(study, jf.GPrior(60)).log_bf10 < 60 * math.log(2)


def test_separation_is_found_exactly_when_a_linear_program_finds_it():
    rng, verdicts = np.random.default_rng(2), []
    for _ in range(60):
        x = rng.standard_t(2, (rng.integers(10, 60), rng.integers(1, 6))).round(1)
        y = 4 * x.sum(1) + rng.logistic(size=len(x)) > 0
        signed = np.column_stack([np.ones(len(x)), x]) * np.where(y, -1, 1)[:, None]
        plane = optimize.linprog(np.zeros(signed.shape[1]), signed, -np.ones(len(x)), bounds=(None, None))
        study = jf.GLM("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), family="binomial")
        verdicts.append(plane.success)
        if plane.success:
            with pytest.raises(ValueError, match="complete separation"):
                study.bind(jf.ZellnerSiow())
        else:
            study.bind(jf.ZellnerSiow())
    assert 10 < sum(verdicts) < 50
