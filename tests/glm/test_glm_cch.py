"""The CCH prior of Li and Clyde (2018)."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import jeffreys as jf


def li_and_clyde(x, y, a, b, s):
    """Their closed form for the log Bayes factor against the intercept, by Laplace's approximation."""
    n, k = x.shape
    design = np.column_stack([np.ones(n), (x - x.mean(0)) / x.std(0)])
    best = optimize.root(lambda beta: (y - special.expit(design @ beta)) @ design, np.zeros(k + 1)).x
    predictors, share = design @ best, y.mean()
    weights = special.expit(predictors) * special.expit(-predictors)
    wald = weights @ (predictors - np.average(predictors, weights=weights)) ** 2
    gain = y @ predictors - np.logaddexp(0, predictors).sum() + n * special.entr([share, 1 - share]).sum()

    def log_constant(a, s):
        return special.betaln(a / 2, b / 2) + np.log(special.hyp1f1(a / 2, (a + b) / 2, -s / 2))

    intercept = np.log(n * share * (1 - share) / weights.sum()) / 2
    return gain + intercept + log_constant(a + k, s + wald) - log_constant(a, s)


@pytest.mark.parametrize("settings", [(0.5, 2, 0), (1, 3000, 0), (2, 2, 500)])
def test_large_samples_give_the_closed_form(settings):
    """Events are rare, so that the information is far from that of the other priors."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2)).round(1) @ [[1, 0.5], [0, 1]]
    y = (rng.logistic(size=len(x)) < x @ [0.2, 0.1] - 3).astype(int)
    study = jf.GLM("y ~ a + b", pd.DataFrame(x, columns=["a", "b"]).assign(y=y), family="binomial")
    found = jf.bayes_factor(study, jf.CCH(*settings)).log_bf10
    assert found == pytest.approx(li_and_clyde(x, y, *settings), abs=0.02)


def test_on_pima_the_closed_form_is_that_of_bas_and_only_near_the_integral():
    pima = jf.datasets.pima()
    closed = li_and_clyde(
        pima.drop(columns="type").to_numpy(float), (pima.type == "Yes").to_numpy(float), 0.5, 2, 0
    )
    assert closed == pytest.approx(27.4696, abs=0.001)  # BAS 1.7.5
    found = jf.bayes_factor(jf.GLM("type ~ .", pima, family="binomial"), jf.CCH())
    assert found.log_bf10 == pytest.approx(closed, abs=0.4)


def test_in_a_linear_model_it_extends_the_hyper_g_prior():
    study = jf.Regression("y ~ Ed + Ineq + Po1 + U1", jf.datasets.us_crime())
    ours, hyper_g = (jf.bayes_factor(study, prior).log_bf10 for prior in (jf.CCH(), jf.HyperG(2.5)))
    assert ours == pytest.approx(hyper_g, rel=1e-9)


def test_a_level_without_events_has_no_information():
    study = jf.GLM("y ~ arm", {"y": [0, 4, 7], "arm": [*"abc"]}, family="binomial", trials=10)
    with pytest.raises(ValueError, match="no finite estimate"):
        jf.bayes_factor(study, jf.CCH())
