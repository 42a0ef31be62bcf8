"""Every verb on every family, each checked against `bayes_factor` by an identity that defines it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bridgestats
import jeffreys as jf

_rng = np.random.default_rng(5)
ROWS = pd.DataFrame({"x": _rng.normal(size=24), "group": list("ab") * 12, "unit": np.arange(24) // 4})
ROWS["y"] = 0.4 + 0.6 * ROWS.x + 0.5 * (ROWS.group == "a") + _rng.normal(size=24)
ROWS["won"], ROWS["count"] = (ROWS.y > 0.5).astype(int), _rng.poisson(np.exp(0.5 + 0.4 * ROWS.x))
FIRST, REST = ROWS[:16], ROWS[16:]


class BridgeOnly(jf.EffectStudy):
    """The one-sample t test, with no integral."""

    parameter = jf.Parameter("δ", "effect size", default=jf.Cauchy())

    def observe(self, effect):
        sigma = pm.math.exp(pm.Flat("log_sigma"))
        pm.Normal("y", effect * sigma, sigma, observed=self.data[0])


def own_model(rows):
    with pm.Model() as model:
        pm.StudentT("y", nu=4, mu=pm.Normal("slope") * rows.x, sigma=pm.HalfNormal("sigma"), observed=rows.y)
    return jf.ModelStudy(model, "slope")


#: Each family's study of some rows.
FAMILIES = {
    "TTest": lambda rows: jf.TTest.from_frame(rows, "y", "group"),
    "Welch": lambda rows: jf.Welch.from_frame(rows, "y", "group"),
    "RobustTTest": lambda rows: jf.RobustTTest.from_frame(rows, "y", "group"),
    "MannWhitney": lambda rows: jf.MannWhitney.from_frame(rows.round(), "y", "group"),
    "SignedRank": lambda rows: jf.SignedRank(rows.y.round()),
    "Kendall": lambda rows: jf.Kendall(rows.x, rows.y),
    "Binomial": lambda rows: jf.Binomial.from_outcomes(rows.won),
    "Correlation": lambda rows: jf.Correlation(rows.x, rows.y),
    "TwoProportions": lambda rows: jf.TwoProportions.from_frame(rows, "won", "group"),
    "partial": lambda rows: jf.Correlation(rows.x, rows.y, rows.unit),
    "Multinomial": lambda rows: jf.Multinomial.from_frame(rows[["won"]], "won", [1, 2]),
    "PoissonRate": lambda rows: jf.PoissonRate(rows["count"].sum(), len(rows)),
    "Joint": lambda rows: jf.Joint([jf.TTest(rows.y[at : at + 8]) for at in range(0, len(rows), 8)]),
    "MetaAnalysis": lambda rows: jf.MetaAnalysis(rows.y / 4, 0.2 + rows.unit / 20),
    "BridgeOnly": lambda rows: BridgeOnly(rows.y),
    "ModelStudy": own_model,
    "Regression": lambda rows: jf.Regression("y ~ x + group", rows),
    "weighted": lambda rows: jf.Regression("y ~ x", rows.assign(w=rows.unit + 1.5), weights="w"),
    "Anova": lambda rows: jf.Anova("y ~ group + x", rows),
    "mixed Anova": lambda rows: jf.Anova("y ~ group + (1 | unit)", rows),
    "GLM": lambda rows: jf.GLM("count ~ x", rows, family="poisson"),
    "mixed GLM": lambda rows: jf.GLM("won ~ x + (1 | unit)", rows, family="binomial"),
    "dispersed GLM": lambda rows: jf.GLM("count ~ x", rows, family="negative_binomial"),
    "contrast": lambda rows: jf.Anova("y ~ group + x", rows).effect("group[a] - group[b]"),
    "GLM contrast": lambda rows: jf.GLM("count ~ group", rows, family="poisson").effect("group"),
    "Contingency": lambda rows: jf.Contingency.from_frame(
        rows[["group", "won"]], "group", "won", fixed="rows"
    ),
}
_ONE_EFFECT = ["TTest", "Binomial", "Correlation", "PoissonRate", "Joint", "BridgeOnly", "ModelStudy"]
_ONE_EFFECT += ["contrast", "GLM contrast", "TwoProportions", "partial"]
_FORMULA = ["Regression", "weighted", "Anova", "mixed Anova", "GLM"]
_ONE_EFFECT += ["Welch", "MannWhitney", "SignedRank", "Kendall"]
# These state the data as a Potential or, in the last case, have four models that are slow to sample.
_UNOBSERVED = ["Contingency", "MannWhitney", "SignedRank", "RobustTTest"]
_FORMULA += ["mixed GLM", "dispersed GLM"]

#: The pairs that have no meaning, each with its reason and with words from its refusal.
MEANINGLESS = {
    ("sequential", "ModelStudy"): ("a model's data cannot be split into rows", "each batch"),
    ("predict", "ModelStudy"): ("a model's data cannot be extended", "all the data"),
    ("replication", "ModelStudy"): ("two models can share only their effect", "all the data"),
    ("sequential", "PoissonRate"): ("one count has no order", "order collected"),
    ("predict", "weighted"): ("a row's variance depends on its weight", "its weight"),
    ("predict", "Kendall"): ("only its statistic has a likelihood", "not of the observations"),
    ("predict", "mixed Anova"): ("a new row's unit has no place among the fitted ones", "random terms"),
    ("max_bayes_factor", "Multinomial"): ("no one number measures misfit", "single tested parameter"),
    ("predict", "mixed GLM"): ("a new row's unit has no place among the fitted ones", "random terms"),
    ("max_bayes_factor", "Contingency"): ("no one number measures association", "single tested parameter"),
    **{
        ("max_bayes_factor", family): ("each term has a g of its own", "single tested parameter")
        for family in ("Anova", "mixed Anova")
    },
    **{
        ("average", family): ("there are no terms to choose among", "use compare")
        for family in (*_ONE_EFFECT, "Contingency", "Multinomial")
    },
    **{
        ("peri_null", family): ("the hypothesis is about one effect", "not a hypothesis")
        for family in (*_FORMULA, "Contingency", "Multinomial")
    },
}


def log_bf(study, *hypotheses):
    return jf.bayes_factor(study, *hypotheses, random_seed=1).log_bf10


def near(value, study):
    """Within the error of the bridge or of a lattice rule, and else to rounding."""
    is_sampled = isinstance(study, (BridgeOnly, jf.ModelStudy, jf.Anova, jf.GLM))
    return pytest.approx(
        value, abs=0.01 if is_sampled else 1e-5 if isinstance(study, jf.RobustTTest) else 1e-7
    )


def comparison(study):
    return jf.compare(study, {"H0": study.default_null(), "H1": study.default_alternative()}, random_seed=2)


def compare(make):
    study = make(ROWS)
    assert comparison(study).log_bf("H1", "H0") == near(log_bf(study), study)


def posterior(make):
    study = make(ROWS)
    found = jf.posterior(study, parameter="sigma" if isinstance(study, jf.Anova) else None, random_seed=1)
    assert found.cdf(found.median()) == pytest.approx(0.5, abs=0.01)


def peri_null(make):
    study = make(ROWS)
    assert log_bf(study, None, jf.PeriNull(1e-5)) == near(log_bf(study), study)


def sequential(make):
    series = jf.sequential(study := make(ROWS), n=[16, 24], random_seed=1)
    assert series.values == near([log_bf(make(FIRST)), log_bf(study)], study)


def robustness(make):
    curve = jf.robustness(study := make(ROWS), random_seed=1)
    own, prior = curve.attrs["chosen_scale"], study.default_alternative()
    assert curve.scale.min() <= own <= curve.scale.max()
    assert curve.values[-1] == near(log_bf(study, prior.varied(scale=float(curve.scale[-1]))), study)
    assert jf.robustness(study, scale=[own], random_seed=1).item() == near(log_bf(study), study)


def replication(make):
    original, new, both = make(FIRST), make(REST), make(ROWS)
    share = "effect" if isinstance(original, jf.Joint) else "all"
    found = jf.replication(original, new, share=share, random_seed=1)
    assert found.log_bf10 == near(log_bf(both) - log_bf(original), both)


def predict(make):
    """Predictions are mixed by the posterior probabilities, and for one effect they are ratios of evidence."""
    original, new = make(FIRST), make(REST)
    hypotheses = original.default_null(), original.default_alternative()
    null, alternative = (
        jf.compare(original, {"H": each}, random_seed=1).log_predict(new) for each in hypotheses
    )
    both = comparison(original)
    expected = np.logaddexp(*(np.log(list(both.probabilities.values())) + np.array([null, alternative])))
    assert both.log_predict(new) == near(expected, original)
    if original.shares == "effect":
        assert alternative - null == near(log_bf(make(ROWS)) - log_bf(original), original)


def max_bayes_factor(make):
    study = make(ROWS)
    assert jf.max_bayes_factor(study, random_seed=1).log_bf10 >= max(log_bf(study), 0)


def average(make):
    study = make(ROWS)
    result = jf.average(study)
    found = (
        result.inclusion().log_bf_incl if isinstance(study, jf.EffectStudy) else result.models(None).log_bf
    )
    assert np.isclose(found, log_bf(study), atol=0.01).any()


def plot(make):
    result = jf.bayes_factor(study := make(ROWS), random_seed=1)
    ax = jf.plots.prior_posterior(result, parameter="sigma" if isinstance(study, jf.Anova) else None)
    assert ax.lines
    plt.close(ax.figure)


VERBS = [
    compare,
    posterior,
    peri_null,
    sequential,
    robustness,
    replication,
    predict,
    max_bayes_factor,
    average,
    plot,
]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("verb", VERBS, ids=lambda verb: verb.__name__)
def test_every_verb_on_every_family(verb, family):
    if (verb.__name__, family) not in MEANINGLESS:
        verb(FAMILIES[family])
        return
    with pytest.raises(ValueError, match=MEANINGLESS[verb.__name__, family][1]):
        verb(FAMILIES[family])


@pytest.mark.parametrize(
    "hypothesis",
    [jf.Cauchy(), jf.Cauchy().less(), jf.PeriPointNull(0.1), jf.IntervalNull(-0.2, 0.2), jf.Normal(3, 0.1)],
    ids=str,
)
def test_a_family_without_an_integral_gives_the_t_tests_numbers(hypothesis):
    found = jf.bayes_factor(BridgeOnly(ROWS.y), hypothesis, random_seed=1)
    assert abs(found.log_bf10 - log_bf(jf.TTest(ROWS.y), hypothesis)) < 4 * found.error < 0.01


def test_a_family_without_an_integral_finds_the_t_tests_bound():
    found = jf.max_bayes_factor(BridgeOnly(ROWS.y), random_seed=1)
    assert found.log_bf10 == pytest.approx(jf.max_bayes_factor(jf.TTest(ROWS.y)).log_bf10, abs=0.005)


def test_a_regression_predicts_the_multivariate_t_of_a_fixed_g():
    # The conjugate predictive of Zellner's prior (Liang and others 2008, section 2).
    from scipy.stats import multivariate_t

    x, new, y, g, n = FIRST.x - FIRST.x.mean(), (REST.x - FIRST.x.mean()).to_numpy(), FIRST.y, 5, len(FIRST)
    kept, slope = g / (1 + g), x @ y / (x @ x)
    variance = (((y - y.mean()) ** 2).sum() - kept * slope**2 * (x @ x)) / (n - 1)
    shape = variance * (np.eye(len(new)) + 1 / n + kept * np.outer(new, new) / (x @ x))
    expected = multivariate_t(y.mean() + kept * slope * new, shape, df=n - 1).logpdf(REST.y)
    found = jf.compare(jf.Regression("y ~ x", FIRST), {"H1": jf.GPrior(g)}).log_predict(REST)
    assert found == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "family", [name for name in FAMILIES if "Anova" not in name and name not in _UNOBSERVED]
)
def test_a_model_has_observed_variables_that_its_trace_predicts(family):
    study = FAMILIES[family](ROWS)
    mixed = [jf.PeriPointNull(0.3)] if family == "TTest" else []
    for hypothesis in [study.default_alternative(), *mixed]:
        model, trace = (
            study.model(hypothesis),
            jf.evidence(study, hypothesis, method="bridge", random_seed=1).trace,
        )
        assert model.observed_RVs
        assert not model.potentials
        drawn = pm.sample_posterior_predictive(trace, model=model, random_seed=1, progressbar=False)
        for name, observed in drawn["observed_data"].data_vars.items():
            low, high = drawn["posterior_predictive"][name].quantile([0.001, 0.999], ["chain", "draw"])
            assert ((low <= observed) & (observed <= high)).all()


@pytest.mark.parametrize("family", ["TTest", "Correlation", "Regression", "GLM"])
def test_a_model_as_it_is_written_has_the_same_evidence(family):
    """Without the sampler's coordinates in the trace, the bridge uses the model's own variables."""
    study = FAMILIES[family](ROWS)
    found = jf.evidence(study, study.default_alternative(), method="bridge", random_seed=1)
    model = study.model(found.hypothesis)
    own = found.trace["posterior"].to_dataset()[[variable.name for variable in model.free_RVs]]
    for trace in (own, found.trace):
        fit = bridgestats.marginal_likelihood(model, trace, random_seed=1)
        assert abs(fit.log_marginal - found.quadrature) < 4 * np.hypot(fit.error, found.check[1]) < 0.02
