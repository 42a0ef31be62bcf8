"""The PyMC models as users meet them: sampled by hand, written by hand, and with custom priors."""

import math

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import bridgestats
import jeffreys as jf

X, Y = np.random.default_rng(8).normal([[101.0], [99.5]], 2, (2, 16))
STUDY = jf.TTest(X, Y[:11])


def agrees(found, error, expected):
    return abs(found - expected) < min(4 * error + 1e-7, 0.01)


def test_a_user_can_sample_a_mixtures_model():
    hypothesis = jf.Mixture([jf.PointNull(), jf.Cauchy().outside(-0.2, 0.2)], [0.7, 0.3])
    model = STUDY.model(hypothesis)
    trace = pm.sample(model=model, chains=4, random_seed=1, progressbar=False)
    exact, effect = jf.posterior(STUDY, hypothesis), trace["posterior"]["effect"].values
    assert np.mean(effect == 0) == pytest.approx(exact.point_masses[0], abs=0.03)
    assert not np.any((effect != 0) & (np.abs(effect) < 0.2))
    assert float(az.summary(trace, var_names=["effect"])["mean"].iloc[0]) == pytest.approx(
        exact.mean(), abs=0.03
    )
    fit = bridgestats.marginal_likelihood(model, trace, random_seed=1)
    assert agrees(fit.log_marginal, fit.error, jf.evidence(STUDY, hypothesis).log_marginal)


def test_the_same_seed_gives_the_same_numbers_and_draws():
    hypotheses = {"null": jf.PeriPointNull(0.05), "any": jf.Cauchy()}
    first, again, other = (
        jf.compare(STUDY, hypotheses, method="bridge", random_seed=seed) for seed in (1, 1, 2)
    )
    assert first.to_frame().equals(again.to_frame())
    assert first.log_bf("any", "null") != other.log_bf("any", "null")
    assert first.traces["null"]["posterior"].equals(again.traces["null"]["posterior"])
    at_zero = (first.traces["null"]["posterior"]["effect"] == 0).mean()
    assert at_zero == pytest.approx(jf.posterior(STUDY, hypotheses["null"]).point_masses[0], abs=0.03)
    assert all(heading in repr(first) for heading in ("Prior", "Posterior", "error", "Quadrature", "Gap"))


def hierarchical(scale):
    # A normal whose variance is InverseGamma(ν/2, ν·scale²/2) is a Student t.
    variance = pm.InverseGamma("sigma", alpha=2, beta=2 * scale**2)
    return pm.Normal("effect", 0.2, pm.math.sqrt(variance))


def test_custom_prior_with_a_hyperprior():
    priors = []
    for scale in (0.5, 3.0):
        priors.append(jf.Custom(lambda: hierarchical(scale)))  # noqa: B023
    exact, second = jf.StudentT(0.2, 0.5, 4), jf.TTest.from_t(1.1, 30)
    result = jf.bayes_factor(STUDY, priors[0], random_seed=1)
    assert (result.method, result.quadrature) == ("bridge", None)
    assert agrees(result.log_bf10, result.error, jf.bayes_factor(STUDY, exact).log_bf10)
    # The user's "sigma" does not shadow the study's.
    sigma = jf.posterior(STUDY, priors[0], parameter="sigma", random_seed=1)
    assert sigma.median() == pytest.approx(jf.posterior(STUDY, exact, parameter="sigma").median(), rel=0.02)
    carried = jf.bayes_factor(second, jf.posterior(STUDY, priors[0], random_seed=2), random_seed=3)
    assert agrees(carried.log_bf10, carried.error, jf.replication(STUDY, second, exact).log_bf10)
    with pytest.raises(ValueError, match="no quadrature route"):
        jf.evidence(STUDY, priors[0], method="quadrature")
    with pytest.raises(ValueError, match="reaches outside"):
        jf.evidence(jf.Binomial(3, 9), priors[0])


@pytest.mark.parametrize(
    ("code", "prior"),
    [
        (lambda: pm.Gamma("delta", alpha=0.5, beta=1), stats.gamma(0.5)),
        (lambda: pm.Uniform("effect", -0.3, 0.9), stats.uniform(-0.3, 1.2)),
        (lambda: pm.Laplace("effect", 0.13, 0.4), stats.laplace(0.13, 0.4)),
        (lambda: pm.TruncatedNormal("effect", 0.3, 0.2, upper=0.4), stats.truncnorm(-np.inf, 0.5, 0.3, 0.2)),
    ],
)
def test_custom_scalar_priors_against_scipy(code, prior):
    def ratio(level):
        return jf.bayes_factor(STUDY, jf.Point(prior.ppf(level))).bf10

    expected = integrate.quad(ratio, 0, 1, epsabs=0, epsrel=1e-9, points=[0.5])[0]
    assert jf.bayes_factor(STUDY, jf.Custom(code)).bf10 == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    "study", [jf.TTest.from_t(0.3, 12), jf.TTest.from_t(2, 47, 43), jf.TTest.from_t(90, 1e5)]
)
def test_a_hyperprior_on_the_scale_makes_no_funnel(study):
    def ratio(scale):
        return stats.halfnorm.pdf(scale, scale=0.5) * math.exp(
            jf.bayes_factor(study, jf.Normal(0, scale), jf.Cauchy()).log_bf10
        )

    custom = jf.Custom(lambda: pm.Normal("effect", 0, pm.HalfNormal("tau", 0.5)))
    result = jf.bayes_factor(study, custom, jf.Cauchy(), random_seed=1)
    assert agrees(result.log_bf10, result.error, math.log(integrate.quad(ratio, 0, 5, points=[0.3])[0]))
    assert {"tau", "effect"} <= set(result.evidence[0].trace["posterior"])
    assert str(custom) == "Custom(tau ~ HalfNormal(0, 0.5); effect ~ Normal(0, tau))"


def test_custom_prior_is_cut_and_renormalised():
    custom, study = jf.Custom(lambda: pm.Normal("effect", 0.4, 0.5)), jf.Correlation(X, Y)
    assert jf.bayes_factor(study, custom.less(), jf.Normal(0.4, 0.5).less()).log_bf10 == pytest.approx(
        0, abs=1e-8
    )


def by_hand(x, y, sigma_prior=None):
    with pm.Model() as model:
        mu = pm.Flat("mu", initval=100.0)
        sigma = pm.math.exp(pm.Flat("log_sigma")) if sigma_prior is None else sigma_prior()
        delta = pm.Cauchy("delta", 0, 2**-0.5)
        pm.Normal("x", mu + sigma * delta / 2, sigma, observed=x)
        pm.Normal("y", mu - sigma * delta / 2, sigma, observed=y)
    return model


def test_a_t_test_written_by_hand_compares_with_the_built_in_models():
    null, vouched = STUDY.model(jf.PointNull()), {"allow_improper": ["mu", "log_sigma"], "random_seed": 1}
    comparison = jf.compare_models({"null": null, "mine": by_hand(X, Y[:11])}, **vouched)
    mine = comparison.evidence["mine"]
    assert agrees(mine.log_marginal, mine.error, jf.evidence(STUDY, jf.Cauchy()).log_marginal)
    assert agrees(
        comparison.log_bf("mine", "null"), comparison.error("mine", "null"), jf.bayes_factor(STUDY).log_bf10
    )
    with pytest.raises(ValueError, match="data"):
        jf.compare_models({"null": null, "mine": by_hand(X, Y)}, **vouched)
    with pytest.raises(ValueError, match="improper"):
        jf.compare_models(
            {"null": null, "mine": by_hand(X, Y[:11], lambda: pm.HalfNormal("s", 5))}, **vouched
        )


def test_a_law_has_nothing_to_sample():
    found = jf.evidence(jf.Binomial(3, 9), jf.Point(0.2), method="bridge")
    assert (found.log_marginal, found.error) == (pytest.approx(math.log(stats.binom.pmf(3, 9, 0.2))), 0)
