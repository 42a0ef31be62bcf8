"""Slopes and contrasts of normal models without random terms, against least squares and SciPy's t densities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import jeffreys as jf

CRIME = jf.datasets.us_crime()
TEETH = jf.datasets.tooth_growth().iloc[3:-2].assign(age=np.random.default_rng(0).normal(40, 5, 55))
ANOVA = jf.Anova("len ~ supp * C(dose)", TEETH)


def log_bf(study, *hypotheses):
    return jf.bayes_factor(study, *hypotheses).log_bf10


def least_squares(matrix, response, weights):
    """The contrast's estimate, its variance over σ², the residual SD and the degrees of freedom."""
    coefficients, (squares,), rank, _ = np.linalg.lstsq(matrix, response)
    df = len(response) - rank
    return (
        weights @ coefficients,
        weights @ np.linalg.solve(matrix.T @ matrix, weights),
        (squares / df) ** 0.5,
        df,
    )


def cauchy_test(t, df, size, scale):
    def mean(delta):
        return stats.nct.pdf(t, df, delta * size**0.5) * stats.cauchy.pdf(delta, 0, scale)

    reach = (abs(t) + 12) / size**0.5
    return np.log(integrate.quad(mean, -reach, reach, epsabs=0, epsrel=1e-11)[0] / stats.t.pdf(t, df))


def test_a_slope_has_the_t_likelihoods():
    matrix = np.column_stack([CRIME[["Ed", "Ineq", "Prob"]], np.ones(47)])
    estimate, variance, sd, df = least_squares(matrix, CRIME.y, np.eye(4)[0])
    study, error = jf.Regression("y ~ Ed + Ineq + Prob", CRIME), sd * variance**0.5
    expected = stats.t.logpdf(estimate, df, 1.5, error) - stats.t.logpdf(estimate, df, 0, error)
    assert log_bf(study.effect("Ed", standardised=False), jf.Point(1.5)) == pytest.approx(expected, abs=1e-10)
    expected = cauchy_test(estimate / error, df, 1 / (variance * CRIME.Ed.var(ddof=0)), 2**0.5 / 4)
    assert log_bf(pickle.loads(pickle.dumps(study.effect("Ed")))) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("dose[2] - dose[1]", [0, -0.5, 0.5, 0, -0.5, 0.5]),
        ("2 * C(dose)[1.0] - (dose[.5] + dose['2'])", [-0.25, 0.5, -0.25] * 2),
        ("-quadratic(dose)", [-0.25, 0.5, -0.25] * 2),
        ("linear(dose) | supp[VC]", [0, 0, 0, -1, 0, 1]),
        ("supp[OJ] - supp[VC] | dose[1]", [0, 1, 0, 0, -1, 0]),
        ("supp[OJ]:dose[1] - dose[2]:supp[VC]", [0, 1, 0, 0, 0, -1]),
        ("linear(dose):supp[OJ] - linear(dose):supp[VC]", [-0.5, 0, 0.5, 0.5, 0, -0.5]),
    ],
)
@pytest.mark.parametrize("family", [jf.Anova, jf.Regression])
def test_a_contrast_is_one_of_adjusted_cell_means(family, text, weights):
    cells = pd.get_dummies(TEETH.supp.astype(str) + TEETH.dose.astype(str), dtype=float)
    estimate, variance, sd, df = least_squares(np.c_[cells, TEETH.age], TEETH.len, np.append(weights, 0))
    effect, t = family("len ~ supp * C(dose) + age", TEETH).effect(text), estimate / sd / variance**0.5
    assert effect.t == pytest.approx(t, abs=1e-10)
    assert log_bf(effect) == pytest.approx(cauchy_test(t, df, 1 / variance, 2**-0.5), abs=1e-9)


@pytest.mark.parametrize("family", [jf.Anova, jf.Regression])
def test_the_defaults_are_those_of_the_t_test_and_the_regression(family):
    pair = family("len ~ supp", TEETH).effect("supp[OJ] - supp[VC]")
    test = jf.TTest.from_frame(TEETH, "len", "supp")
    assert log_bf(pair, jf.Cauchy().greater()) == pytest.approx(log_bf(test, jf.Cauchy().greater()))
    sigmas = [jf.posterior(each, parameter="sigma").median() for each in (pair, test)]
    assert sigmas[0] == pytest.approx(sigmas[1])
    assert log_bf(family("y ~ Po1", CRIME).effect("Po1")) == pytest.approx(
        log_bf(jf.Regression("y ~ Po1", CRIME))
    )


@pytest.mark.parametrize("family", [jf.Anova, jf.Regression])
def test_simple_slopes_are_those_of_each_group(family):
    study = family("len ~ supp * age", TEETH)
    slopes = {name: np.polyfit(rows.age, rows.len, 1)[0] for name, rows in TEETH.groupby("supp")}
    for text, expected in {
        "age | supp[VC]": slopes["VC"],
        "age:supp[OJ] - age:supp[VC]": slopes["OJ"] - slopes["VC"],
    }.items():
        assert study.effect(text, standardised=False).estimate == pytest.approx(expected)


def test_a_factors_coefficient_is_its_difference_from_the_reference():
    study = jf.Regression("len ~ supp + age", TEETH)
    found = [study.effect(text) for text in ("supp", "supp[T.VC]", "supp[VC] - supp[OJ]")]
    assert [each.estimate for each in found] == pytest.approx([found[2].estimate] * 3)
    assert "supp is supp[T.VC]" in str(found[0])
    # A replication turns a difference that is taken the other way round.
    turned = jf.replication(found[0], study.effect("supp[OJ] - supp[VC]"))
    assert turned.log_bf10 == pytest.approx(jf.replication(found[0], found[0]).log_bf10)


@pytest.mark.parametrize("family", [jf.Anova, jf.Regression])
def test_predictions_under_a_wide_prior_are_those_of_least_squares(family):
    old, new = CRIME[:40], CRIME[40:]
    x, further = (np.c_[np.ones(len(rows)), rows.Ed, rows.Ineq] for rows in (old, new))
    coefficients, (squares,), *_ = np.linalg.lstsq(x, old.y)
    shape = squares / 37 * (np.eye(7) + further @ np.linalg.solve(x.T @ x, further.T))
    first, second = (family("y ~ Ed + Ineq", rows).effect("Ed", standardised=False) for rows in (old, new))
    found = jf.compare(first, {"wide": jf.Normal(0, 1e5)}).log_predict(second)
    assert found == pytest.approx(
        stats.multivariate_t(further @ coefficients, shape, 37).logpdf(new.y), abs=1e-6
    )


def test_an_empty_cell_spoils_only_the_contrasts_that_need_it():
    rows = TEETH[(TEETH.supp == "OJ") | (TEETH.dose != 2)]
    study, cells = (
        jf.Anova("len ~ supp * C(dose)", rows),
        rows.assign(c=rows.supp.astype(str) + rows.dose.astype(str)),
    )
    expected = jf.Anova("len ~ c", cells).effect(
        "c[OJ2.0] - c[OJ1.0]" if "OJ2.0" in set(cells.c) else "c[OJ2] - c[OJ1]"
    )
    assert log_bf(study.effect("dose[2] - dose[1] | supp[OJ]")) == pytest.approx(log_bf(expected))
    with pytest.raises(ValueError, match="empty cell"):
        study.effect("dose[2] - dose[1]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "dose[3] - dose[1]",
            r"no level or coefficient 'dose\[3\]'.*supp\[OJ\], supp\[VC\], C\(dose\)\[0.5\]",
        ),
        ("supp", "no level or coefficient"),
        ("dose[2]", "sum to 1"),
        ("dose[2] - 0.33 * dose[1] - 0.66 * dose[0.5]", "sum to 0.01"),
        ("dose[2] - dose[2]", "is zero"),
        ("dose[2] - dose[1] - 3", "weighted sum"),
        ("dose[2] * dose[1]", "weighted sum"),
        ("dose[2] - dose[1] | dose[1]", "twice"),
        ("dose[2] - dose[1] | supp[OJ] - supp[VC]", "follows the bar"),
        ("cubic(dose)", "at least 4 levels"),
        ("", "weighted sum"),
        ({"dose": 1}, "named by text"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        ANOVA.effect(text)


def test_units_are_never_guessed():
    study = jf.Regression("y ~ Ed + Ineq", CRIME)
    with pytest.raises(ValueError, match="no default prior"):
        jf.bayes_factor(study.effect("Ed", standardised=False))
    with pytest.raises(ValueError, match="mixes different units"):
        study.effect("Ed - Ineq")


def test_a_trend_does_not_take_the_alphabet_for_an_order():
    words = TEETH.assign(dose=TEETH.dose.astype(float).map({0.5: "low", 1: "medium", 2: "high"}))
    with pytest.raises(ValueError, match="alphabet"):
        jf.Anova("len ~ dose", words).effect("linear(dose)")
    ordered = words.assign(dose=pd.Categorical(words.dose, ["low", "medium", "high"]))
    assert "over low, medium, high in equal steps" in str(
        jf.Anova("len ~ dose", ordered).effect("linear(dose)")
    )
