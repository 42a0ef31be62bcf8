import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jeffreys as jf

TEETH = jf.datasets.tooth_growth()
# The Bayes factors of ToothGrowth, which R's BayesFactor gives within its own error.
SUPP, DOSE, BOTH, FULL = np.exp([0.18128, 29.23718, 33.29214, 34.29510])


@pytest.fixture(scope="module")
def teeth():
    return jf.average(jf.Anova("len ~ supp * dose", TEETH))


def test_inclusion_over_all_models(teeth):
    odds = [
        (SUPP + BOTH + FULL) / (1 + DOSE),
        (DOSE + BOTH + FULL) / (1 + SUPP),
        FULL / (1 + SUPP + DOSE + BOTH),
    ]
    table = teeth.summary().iloc[1:]
    np.testing.assert_allclose(table.prior_incl, [0.6, 0.6, 0.2])
    np.testing.assert_allclose(table.log_bf_incl, np.log(odds) - np.log([1.5, 1.5, 0.25]), atol=3e-4)


def test_inclusion_over_matched_models(teeth):
    expected = [(SUPP + BOTH) / (1 + DOSE), (DOSE + BOTH) / (1 + SUPP), FULL / BOTH]
    table = teeth.summary(matched=True).iloc[1:]
    np.testing.assert_allclose(table.prior_incl, [0.4, 0.4, 0.2])
    np.testing.assert_allclose(table.log_bf_incl, np.log(expected), atol=3e-4)


def test_matching_serves_a_regression_too():
    study = jf.Regression("y ~ Ed * Ineq", jf.datasets.us_crime())
    expected = jf.bayes_factor(study, jf.ZellnerSiow(), jf.Terms(["Ed", "Ineq"])).log_bf10
    assert jf.average(study).inclusion(matched=True).log_bf_incl["Ed:Ineq"] == pytest.approx(
        expected, abs=1e-6
    )


def test_three_factors_have_19_models_that_all_keep_the_random_terms(simulate):
    study = jf.Anova("y ~ a * b * c + id", simulate({"id": 6, "a": 2, "b": 2, "c": 2}), random="id")
    models = jf.average(study).models(None)
    np.testing.assert_allclose(models.prior, np.full(19, 1 / 19))
    assert all("id" in terms for terms in models.terms)
    assert models.set_index("terms").log_bf[[("id",)]].item() == 0


def test_averaged_effects_sum_to_zero_and_add_up_to_predictions(teeth):
    effects = teeth.coefficients()
    np.testing.assert_allclose(effects.groupby("term")["mean"].sum().drop("Intercept"), 0, atol=1e-9)
    cell = effects["mean"][["Intercept", "supp[VC]", "dose[0.5]", "supp[VC]:dose[0.5]"]].sum()
    assert teeth.predict(TEETH.iloc[:1], observation=False)["mean"].item() == pytest.approx(cell, abs=0.03)
    assert teeth.posterior("supp[OJ]:dose[1]").point_masses[0] == pytest.approx(
        1 - teeth.summary().p_incl["supp:dose"]
    )


def test_an_effect_is_half_the_difference_of_a_t_test():
    data = TEETH.iloc[11:]
    effect = jf.posterior(jf.Anova("len ~ supp", data), parameter="supp[OJ]")
    difference = jf.posterior(jf.TTest.from_frame(data, "len", "supp"), parameter="difference", random_seed=0)
    assert 2 * effect.mean() == pytest.approx(difference.mean(), abs=0.05 * difference.sd())
    assert 2 * effect.sd() == pytest.approx(difference.sd(), rel=0.05)


def test_predictions_need_no_subject(simulate):
    data = simulate({"id": 6, "a": 3})
    result = jf.average(jf.Anova("y ~ a + id", data, random="id"))
    means = result.predict(data[["a"]], observation=False)["mean"]
    assert means.mean() == pytest.approx(data.y.mean(), abs=0.02)
    with pytest.raises(ValueError, match="observation=False"):
        result.predict(data)


def test_a_posterior_needs_its_parameter_named():
    with pytest.raises(ValueError, match=r"supp\[OJ\]"):
        jf.posterior(jf.Anova("len ~ supp", TEETH))


def test_an_executor_changes_nothing(teeth):
    with ThreadPoolExecutor(2) as pool:
        assert jf.average(jf.Anova("len ~ supp * dose", TEETH), executor=pool).models().equals(teeth.models())


def test_the_default_route_does_not_load_pymc():
    code = (
        "import sys, jeffreys as jf; data = jf.datasets.tooth_growth();"
        "result = jf.average(jf.Anova('len ~ supp * dose', data)); repr(result); result.predict(data);"
        "assert 'pymc' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("levels", [2, 3])
def test_a_random_factor_of_two_levels_leaves_the_intercept_no_variance(levels):
    data = TEETH.assign(batch=np.arange(len(TEETH)) % levels)
    study = jf.Anova("len ~ supp + batch", data, random="batch")
    result = jf.average(study)
    sds = [
        result.summary().loc["Intercept", "sd"],
        result.predict(data.head(1), observation=False).loc[0, "sd"],
        jf.posterior(study, parameter="Intercept").sd(),
    ]
    assert list(np.isinf(sds)) == [levels == 2] * 3
    assert np.isfinite(result.coefficients().drop(columns="term").to_numpy()).sum() == 12 - (levels == 2)
    assert ("inf" in str(result)) == (levels == 2)
