"""The evidence on a linear model's assumptions, and the pictures that go with it."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf

TEETH = jf.datasets.tooth_growth()


def test_equal_variances_is_the_bayes_factor_of_scipys_brown_forsythe_f():
    cells = [each.to_numpy() for _, each in TEETH.groupby(["supp", "dose"]).len]
    expected = jf.bayes_factor(jf.Anova.from_f(stats.levene(*cells, center="median").statistic, 6, 10))
    found = jf.residual_evidence(jf.Anova("len ~ supp * dose", TEETH))
    assert list(found) == ["Equal variances across supp and dose", "Normal tails"]
    assert found["Equal variances across supp and dose"] == pytest.approx(expected.log_bf10, abs=1e-5)


def test_the_tails_of_one_sample_are_those_of_a_sum_over_a_grid():
    x = np.random.default_rng(1).standard_t(2, 15)
    mean, log_scale = np.linspace(-4, 4, 121)[:, None, None], np.linspace(-3, 3, 91)[:, None]

    def log_marginal(errors):
        return special.logsumexp((errors.logpdf((x - mean) / np.exp(log_scale)) - log_scale).sum(-1))

    excess, weights = special.roots_laguerre(12)
    heavy = special.logsumexp([log_marginal(stats.t(2 + each)) for each in excess], b=weights)
    found = jf.residual_evidence(jf.TTest(x))["Normal tails"]
    assert found == pytest.approx(heavy - log_marginal(stats.norm()), abs=1e-3)


def test_weights_and_subjects_are_taken_out_of_the_residuals():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(1, 20, 240), "subject": np.repeat(np.arange(20), 12)})
    data["y"], data["w"] = data.x * rng.normal(2, 0.5, 240), data.x**-2
    data["z"] = 50 * (data.subject == 3) + data.x + rng.normal(size=240)
    assert jf.residual_evidence(jf.Regression("y ~ x", data))["Equal variances at all fitted values"] > 5
    assert max(jf.residual_evidence(jf.Regression("y ~ x", data, weights="w")).values()) < 0
    assert jf.residual_evidence(jf.Anova("z ~ x", data))["Normal tails"] > 5
    assert max(jf.residual_evidence(jf.Anova("z ~ x", data, random="subject")).values()) < 0


def test_a_report_says_when_there_are_too_few_rows_to_weigh_them(terminal, data):
    terminal.text("anova data.csv 'y ~ time' --repeated 'time: before, after' --report out.html")
    assert "not weighed, as the model has fewer than 4 rows" in Path("out.html").read_text("utf-8")


def test_two_values_are_not_said_to_have_normal_tails():
    with pytest.raises(ValueError, match="only two values"):
        jf.residual_evidence(jf.TTest([0, 1] * 20))


def test_an_anova_reports_a_covariate_that_is_named_like_its_prior(terminal, data):
    data.rename(columns={"age": "g"}).to_csv("g.csv", index=False)
    assert (
        "coefficient of g"
        in terminal.json("anova g.csv 'score ~ arm + g' --null arm --report a.html")["sentence"]
    )
    terminal.text("anova g.csv 'score ~ g' --report b.html")


def test_the_picture_of_a_partial_correlation_has_that_correlation():
    crime = jf.datasets.us_crime()
    study = jf.Correlation(crime.Ed, crime.Ineq, controls=[crime.Po1])
    assert np.corrcoef(jf.plots.data(study).lines[0].get_xydata().T)[0, 1] == pytest.approx(study.r)
    plt.close("all")


def test_a_long_label_of_the_y_axis_is_not_cut_to_its_last_word():
    data = pd.DataFrame({"insurance_claims": [3, 4, 6, 9], "holders": [40, 50, 40, 50], "arm": list("aabb")})
    ax = jf.plots.data(jf.GLM("insurance_claims ~ arm", data, family="poisson", exposure="holders"))
    assert " ".join(ax.get_ylabel().split()) == "insurance_claims per unit of holders"
    plt.close("all")


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        (jf.TTest.from_frame(TEETH, "len", "supp"), "for two groups"),
        (jf.TTest.from_t(2, 30), "need the observations"),
        (jf.GLM("supp ~ len", TEETH, family="binomial"), "need the observations of an Anova"),
    ],
)
def test_other_studies_are_refused(study, cause):
    with pytest.raises(ValueError, match=cause):
        jf.residual_evidence(study)
