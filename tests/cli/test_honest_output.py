"""What the commands print first, and the slips that they refuse."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats

import jeffreys as jf


@pytest.mark.parametrize(
    "options",
    ["--direction greater", "--null 'IntervalNull(0.45, 0.55)'", "--alternative 'IntervalNull(0.6, 0.9)'"],
)
def test_the_first_estimate_is_under_the_uncut_prior(terminal, options):
    line, exact = f"binomial --successes 48 --trials 100 {options}", stats.beta(49, 53)
    facts = terminal.json(line)
    assert facts["posterior"]["median"] == pytest.approx(exact.median())
    assert abs(facts["posterior_under_h1"]["median"] - exact.median()) > 0.03
    text = terminal.text(line)
    assert text.index(f"under the uncut prior: median {exact.median():.4g}") < text.index("under H1: median")


def test_printed_posteriors_and_plots_lead_with_the_uncut_estimate():
    study, prior, exact = jf.Binomial(40, 100), jf.Beta().greater(), stats.beta(41, 61)
    assert f"median {exact.median():.4g}" in str(jf.posterior(study, prior)).splitlines()[1]
    for ax in (
        jf.plots.prior_posterior(jf.bayes_factor(study, prior)),
        jf.plots.posterior(jf.posterior(study, prior)),
    ):
        ax.figure.draw_without_rendering()
        first, second = (each.get_text() for each in ax.findobj(Text) if "median" in each.get_text())
        assert first.startswith(f"Uncut prior: median {exact.median():.3f}")
        assert second.startswith("Cut prior")
    later = jf.posterior(jf.Binomial(3, 10), jf.posterior(study, prior))
    assert later.uncut().mean() == pytest.approx(44 / 112)


def test_sentences_give_matched_models(terminal):
    data = pd.DataFrame({"a": [*"ppqq"] * 20, "b": [*"pq"] * 40})
    data["y"] = 3.0 * (data.a == data.b) + np.random.default_rng(0).normal(size=80)
    data.to_csv("cross.csv", index=False)
    facts = terminal.json("anova cross.csv 'y ~ a * b'")
    a, b, both = (jf.bayes_factor(jf.Anova("y ~ a * b", data), jf.Terms([*t])).bf10 for t in ("a", "b", "ab"))
    assert facts["terms"]["a"]["log_bf_matched"] == pytest.approx(np.log((a + both) / (1 + b)), abs=1e-3)
    assert f"against a ({(a + both) / (1 + b):.3f}" in facts["sentence"].partition("matched models")[2]


def test_counts_and_their_exposure(terminal):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"arm": [*"ab"] * 30, "years": rng.integers(1, 30, 60)})
    data.assign(cases=rng.poisson(data.years)).to_csv("sites.csv", index=False)
    line = "glm sites.csv 'cases ~ arm' --family poisson --null 1"
    assert "--allow-overdispersion" in terminal.error(line)
    assert "ignoring overdispersion" in terminal.text(f"{line} --allow-overdispersion")
    assert "--exposure" in terminal.error(f"{line} --offset years")
    logged = terminal.json(f"{line} --offset 'log(years)'")["log_bf10"]
    assert terminal.json(f"{line} --exposure years")["log_bf10"] == pytest.approx(logged)


@pytest.mark.parametrize(
    "options",
    [
        "--alternative Cauchy(0,707)",
        "--alternative normal(0,5).greater()",
        "--alternative 'StudentT(0.3, 1,5)'",
        "--alternative 'Mixture([Cauchy(0,707), Point(1)], [1, 1])'",
        "--alternative Cauchy(scale=0,707)",
        "--null PeriNull(0,1)",
        "--null PeriPointNull(1,1)",
        "--null IntervalNull(-0,1,0,1)",
        "--scale 0,707",
    ],
)
def test_decimal_commas_are_refused(terminal, options):
    assert "," in terminal.error(f"ttest --t 2 --n1 47 --n2 43 {options}")


def test_clear_commas_are_read(terminal):
    for typed, prior in [
        ("Cauchy(0,0.707)", jf.Cauchy(0, 0.707)),
        ("Normal(0,1)", jf.Normal()),
        ("'Cauchy(0, 5)'", jf.Cauchy(scale=5)),
    ]:
        expected = jf.bayes_factor(jf.TTest.from_t(2, 47), prior).log_bf10
        assert terminal.json(f"ttest --t 2 --n 47 --alternative {typed}")["log_bf10"] == expected


@pytest.mark.parametrize("prior", [jf.Cauchy, jf.Normal, jf.StudentT, jf.Beta, jf.BetaBinomial])
def test_a_lone_number_must_be_named(prior):
    with pytest.raises(ValueError, match="does not say whether"):
        prior(0.707)


def test_numbers_that_can_mean_one_thing_need_no_name():
    priors = jf.Cauchy(0), jf.Cauchy(loc=0.3), jf.Cauchy(-0.3), jf.Cauchy(0.3, scale=1)
    assert [each.loc for each in priors] == [0, 0.3, -0.3, 0.3]


def test_a_file_beside_a_summary_needs_its_order(terminal, data):
    file = "data.csv value=score group=arm"
    assert "order=drug,placebo" in terminal.error(f"replicate --original t=2 n1=47 n2=43 --new {file}")
    assert "order=drug,placebo" in terminal.error(f"replicate --original {file} --new t=2 n1=47 n2=43")
    pairs = "replicate --original data.csv paired=after,before --new data.csv paired=before,after"
    assert "opposite orders" in terminal.error(pairs)
