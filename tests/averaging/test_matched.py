"""With interactions, what is printed does not credit a main effect with its interaction's evidence."""

import itertools

import numpy as np
import pandas as pd
import pytest

import jeffreys as jf
from jeffreys.averaging.counting import ModelCounter
from jeffreys.comparison.wording import format_bayes_factor


@pytest.fixture(scope="module")
def crossover():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(list(itertools.product("pq", repeat=4)) * 8, columns=[*"abce"])
    effect = np.where(data.a == data.b, 1, -1)
    return data.assign(
        y=effect + rng.normal(size=128), k=rng.poisson(np.exp(1 + effect / 2)), x=rng.normal(size=128)
    )


def row(result, term):
    return next(line.split() for line in repr(result).splitlines() if line.startswith(f"{term} "))


@pytest.mark.parametrize(
    "build",
    [
        lambda data: jf.Anova("y ~ a * b", data),
        lambda data: jf.Regression("y ~ a * b", data),
        lambda data: jf.GLM("k ~ a * b", data, family="poisson"),
    ],
)
def test_the_printed_factor_is_over_matched_models(crossover, build):
    study = build(crossover)
    result = jf.average(study, model_prior=jf.Bernoulli())
    a, b, both = (jf.bayes_factor(study, jf.Terms(terms)).bf10 for terms in (["a"], ["b"], ["a", "b"]))
    assert float(row(result, "a")[1]) == pytest.approx((a + both) / (1 + b), rel=2e-3)
    assert "matched models" in repr(result)
    assert format_bayes_factor(result.inclusion().log_bf_incl["a"]) not in repr(result) + result._repr_html_()
    texts = [
        each.get_text()
        for each in jf.plots.inclusion(result).figure.findobj(lambda a: hasattr(a, "get_text"))
    ]
    assert any("Matched" in each for each in texts)


def test_screening_fits_the_improbable_models_that_matching_rests_on(crossover):
    result = jf.average(jf.GLM("k ~ a * b + c * e + x + I(x**2) + I(x**3)", crossover, family="poisson"))
    assert result.strategy == "screening"
    assert result.term_evidence().error.max() < 0.02


def test_a_search_withholds_what_it_cannot_match(crossover):
    study = jf.Regression("y ~ a * b + x", crossover)
    result = jf.average(study, strategy="search", tolerance=0.01, random_seed=1)
    found = result.term_evidence().log_bf_incl
    assert found.isna().to_dict() == {"a": True, "b": True, "x": False, "a:b": True}
    assert found["x"] == pytest.approx(jf.average(study).term_evidence().log_bf_incl["x"], abs=0.05)
    assert "too many to match" in repr(result)


@pytest.mark.parametrize(
    ("family", "terms"),
    [(jf.Anova, "a*b*c*d*e*f*h"), (jf.Regression, "a*b*c*d*e*f*h"), (jf.Anova, "(a+b+c+d+e+f+h)**3")],
)
def test_seven_factors_are_refused_before_the_models_are_counted(family, terms, monkeypatch):
    data = pd.DataFrame(list(itertools.product("pq", repeat=7)) * 2, columns=[*"abcdefh"])
    study = family(f"y ~ {terms}", data.assign(y=np.random.default_rng(0).normal(size=256)))
    monkeypatch.delattr(ModelCounter, "count")
    with pytest.raises(ValueError, match=r"at least 2\^35 models"):
        jf.average(study)


def test_progress_is_printed_on_request_where_output_is_redirected(crossover, capsys):
    study = jf.Anova("y ~ a * b", crossover)
    jf.average(study)
    assert capsys.readouterr() == ("", "")
    jf.average(study, progressbar=True)
    assert "Fitting models: 4 of 4" in capsys.readouterr().err
