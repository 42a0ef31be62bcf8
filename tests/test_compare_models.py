"""Comparisons of whole models. Under normal priors and a known σ, every answer has a closed form."""

import pickle

import bambi
import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import bridgestats
import jeffreys as jf

pytestmark = pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # Bambi's own use of xarray.

RNG = np.random.default_rng(2)
ROWS = pd.DataFrame({"age": RNG.normal(1, 1, 20), "dose": RNG.normal(size=20)})
ROWS["y"] = 0.5 + 0.4 * ROWS.age + RNG.normal(size=20)
TERMS = {"none": [], "age": ["age"], "both": ["dose", "age"]}
PRIOR = {"none": 0.5, "age": 0.3, "both": 0.2}


def linear(terms, rows=ROWS, scale=1):
    with pm.Model(coords={"term": ["one", *terms]}) as model:
        beta = pm.Normal("beta", 0, scale, dims="term")
        mean = beta[0] + sum(beta[at] * pm.Data(name, rows[name]) for at, name in enumerate(terms, 1))
        pm.Normal("y", mean, observed=rows.y)
    return model


def design(terms, rows):
    return np.c_[np.ones(len(rows)), rows[terms]]


def exact(terms):
    """The log marginal likelihood, and the coefficients' posterior mean."""
    x = design(terms, ROWS)
    mean = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ ROWS.y)
    return stats.multivariate_normal.logpdf(ROWS.y, cov=x @ x.T + np.eye(20)), mean


LOGS = np.array([exact(terms)[0] for terms in TERMS.values()])
SHARES = special.softmax(LOGS + np.log(list(PRIOR.values())))


@pytest.fixture(scope="module")
def result():
    models = {name: linear(terms) for name, terms in TERMS.items()}
    return jf.compare_models(models, PRIOR, target_error=5e-4, chains=4, draws=800, random_seed=1)


def test_the_target_and_the_settings_reach_each_fit(result):
    assert abs(result.log_bf("both", "none") - (LOGS[2] - LOGS[0])) < 4 * result.error("both", "none") < 2e-3
    assert result.traces["age"]["posterior"].sizes["chain"] == 4
    with pytest.raises(ValueError, match="did you mean 'chains'"):
        jf.compare_models({"none": linear([])}, chain=2)


def test_a_parameter_that_some_models_lack(result):
    slope = result.posterior("beta[age]", absent=0)
    assert slope.point_masses[0] == pytest.approx(SHARES[0], abs=1e-3)
    assert slope.mean() == pytest.approx(
        SHARES[1:] @ [exact(TERMS[n])[1][-1] for n in ("age", "both")], abs=0.02
    )
    fixed = result.posterior("beta[dose]", absent={"none": 0, "age": 1}).point_masses
    assert fixed == pytest.approx({0: SHARES[0], 1: SHARES[1]}, abs=1e-3)
    for name, absent, words in [
        ("beta[age]", None, "absent=0"),
        ("beta[agee]", 0, "no model has"),
        ("beta", 0, "such as"),
    ]:
        with pytest.raises(ValueError, match=words):
            result.posterior(name, absent=absent)


def test_inclusion(result):
    row = result.inclusion({"age": ["age", "both"]}).loc["age"]
    assert [row.prior_incl, row.p_incl] == pytest.approx([0.5, SHARES[1:].sum()], abs=1e-3)
    assert abs(row.log_bf_incl - np.log(SHARES[1:].sum() / SHARES[0])) < 4 * row.log_bf_incl_error
    with pytest.raises(ValueError, match="but not all"):
        result.inclusion({"all": list(TERMS)})


@pytest.mark.parametrize("rows", [None, pd.DataFrame({"age": [-2.0, 0, 4], "dose": [1.0, 0, 0]})])
def test_predictions_mix_the_models(result, rows):
    drawn = result.sample_predictive(rows, size=2000, random_seed=1)
    means = [design(terms, ROWS if rows is None else rows) @ exact(terms)[1] for terms in TERMS.values()]
    assert drawn.mean("draw").values == pytest.approx(SHARES @ means, abs=0.12)
    assert (drawn.model == "age").mean() == pytest.approx(SHARES[1], abs=0.04)
    assert drawn[drawn.model == "none"].mean("draw").values == pytest.approx(means[0], abs=0.25)


def test_new_rows_are_read_like_any_other_data(result):
    rows = pd.DataFrame({"age": [-2.0, 0, 4], "dose": [9.0, 0, 0]}, index=list("abc"))
    expected = result.sample_predictive(rows, size=50, random_seed=1)
    for given in pl.from_pandas(rows).lazy(), rows.to_xarray(), {"age": rows.age, "dose": rows.dose[::-1]}:
        assert result.sample_predictive(given, size=50, random_seed=1).equals(expected)
    with pytest.raises(ValueError, match="'age' must be complete"):
        result.sample_predictive({"age": np.ma.masked_equal([1, 99], 99), "dose": [0, 1]})


def test_new_rows_never_meet_an_old_predictor(result):
    with pytest.raises(ValueError, match="dose has a value for each fitted row"):
        result.sample_predictive({"age": np.zeros(20)})


def test_saved_estimates_keep_their_checks(result, tmp_path):
    for name, fit in pickle.loads(pickle.dumps(result)).evidence.items():
        bridgestats.save(fit, tmp_path / f"{name}.nc")
    fits = {name: bridgestats.load(tmp_path / f"{name}.nc") for name in TERMS}
    assert fits == result.evidence
    again = jf.compare_models(fits | {"none": xr.load_datatree(tmp_path / "none.nc")}, PRIOR)
    assert again.posterior("beta[one]").mean() == result.posterior("beta[one]").mean()
    with pytest.raises(ValueError, match="different observed data"):
        jf.compare_models({"saved": fits["age"], "fewer": linear([], ROWS[1:])})
    with pytest.raises(ValueError, match=r"\(model, estimate\)"):
        again.sample_predictive()
    assert jf.compare_models({"age": (linear(["age"]), fits["age"])}).sample_predictive(size=3).shape == (
        3,
        20,
    )
    later = xr.load_datatree(tmp_path / "age.nc")
    later["marginal_likelihood"].attrs["format_version"] = 2
    with pytest.raises(ValueError, match="format version 2"):
        bridgestats.load(later)


def test_names_and_pairs_that_would_mislead(result):
    with pytest.raises(ValueError, match="'its estimate' are of different observed data"):
        jf.compare_models({"age": (linear(["age"], ROWS[1:]), result.evidence["age"])})
    with pytest.raises(ValueError, match="not of that model"):
        jf.compare_models({"age": (linear(["age"], scale=3), result.evidence["age"])})
    with pytest.raises(ValueError, match="Age"):
        result.sample_predictive({"age": [0, 1], "Age": 2})
    with pytest.raises(ValueError, match="another element in each model"):
        result.posterior("beta[1]", absent=0)
    study = jf.ModelStudy(bambi.Model("y ~ age", ROWS), "age")
    with pytest.raises(ValueError, match="Intercept_centered"):
        jf.compare_models({"study": study, "none": linear([])}, random_seed=1).posterior(
            "Intercept", absent=0
        )


def test_studies_beside_a_saved_estimate_with_a_flat_prior(tmp_path):
    with pm.Model() as null:
        pm.Normal("y", 0, pm.math.exp(pm.Flat("log_sigma")), observed=pm.Data("data", ROWS.y))
    fit = bridgestats.marginal_likelihood(null, allow_improper=["log_sigma"], random_seed=1)
    null.set_data("data", np.zeros(20))  # The estimate is still of the data that were fitted.
    bridgestats.save(fit, tmp_path / "null.nc")
    study, fit = jf.TTest(ROWS.y), bridgestats.load(tmp_path / "null.nc")
    found = jf.compare_models({"null": fit, "any": study, "tiny": (study, jf.PeriNull(0.1))}, random_seed=1)
    for name, hypothesis in {"any": None, "tiny": jf.PeriNull(0.1)}.items():
        assert found.log_bf(name, "null") == pytest.approx(
            jf.bayes_factor(study, hypothesis).log_bf10, abs=0.003
        )
    with pytest.raises(ValueError, match="not common to all"):
        jf.compare_models({"flat": fit, "proper": linear([])})


def test_an_estimate_from_arrays_is_said_to_be_unchecked():
    assert "Not checked" in str(jf.compare_models({"mine": bridgestats.Estimate(-1.0, 0.01)}))


def test_bambi_models_average_the_intercept_that_bambi_reports():
    wide = bambi.Prior("Normal", mu=0, sigma=100)
    model = bambi.Model("y ~ age", ROWS, priors={"Intercept": wide, "age": wide, "sigma": 1})
    found = jf.compare_models({"age": model}, random_seed=1)
    slope, intercept = np.polyfit(ROWS.age, ROWS.y, 1)
    assert found.posterior("Intercept").mean() == pytest.approx(intercept, abs=0.03)
    drawn = found.sample_predictive({"age": [0, 3]}, variable="mu", random_seed=1)
    assert drawn.mean("draw").values == pytest.approx([intercept, intercept + 3 * slope], abs=0.05)
    assert found.sample_predictive(size=5).shape == (5, 20)
    again = bridgestats.marginal_likelihood(model, found.traces["age"], random_seed=1)
    assert again.log_marginal == pytest.approx(found.evidence["age"].log_marginal, abs=0.002)


def test_vouched_potentials():
    counts = np.array([4, 5, 3, 1, 0, 2, 1])

    def segment(values):  # Poisson counts under an Exponential(1) rate.
        total = values.sum()
        return (
            special.gammaln(total + 1)
            - (total + 1) * np.log(len(values) + 1)
            - special.gammaln(values + 1).sum()
        )

    with pm.Model() as steady:
        pm.Poisson("y", pm.Exponential("rate", 1), observed=counts)
    with pm.Model() as change:
        early, late = pm.HalfFlat("early"), pm.Exponential("late", 1)
        pm.Potential("prior", -early)
        terms = pm.logp(pm.Poisson.dist(pm.math.where(np.tri(7), early, late)), counts)
        pm.Potential("y", pm.math.logsumexp(terms.sum(1)) - np.log(7))
    with pytest.raises(ValueError, match="vouch"):
        jf.compare_models({"steady": steady, "change": change})
    vouched = bridgestats.vouch(change, priors=["prior"], likelihoods={"y": counts})
    found = jf.compare_models({"steady": steady, "change": vouched}, random_seed=1)
    parts = [segment(counts[:at]) + segment(counts[at:]) for at in range(1, 8)]
    assert found.log_bf("change", "steady") == pytest.approx(
        special.logsumexp(parts, b=1 / 7) - segment(counts), abs=0.01
    )


def test_a_vouched_prior_must_have_a_mass_of_one():
    with pm.Model() as model:
        pm.Potential("prior", -2 * (rate := pm.HalfFlat("rate")))
        pm.Poisson("y", rate, observed=2)
    with pytest.raises(ValueError, match="does not integrate to 1"):
        bridgestats.vouch(model, priors=["prior"])
