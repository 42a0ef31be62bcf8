from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jeffreys as jf

PLANTS = Path(__file__).parents[1] / "reference" / "plant_growth.csv"
TEETH = jf.datasets.tooth_growth().iloc[3:]
ANOVA = jf.Anova("len ~ supp * C(dose)", TEETH)


def assert_is_test(row, test, alternative=None):
    assert row.log_bf10 == pytest.approx(jf.bayes_factor(test, alternative).log_bf10, abs=1e-8)
    effect = jf.posterior(test)
    assert [row.estimate, row.lower, row.upper] == pytest.approx(
        effect.quantile([0.5, 0.025, 0.975]), abs=1e-3 * effect.sd()
    )


def test_each_pair_has_its_own_t_test():
    pairs = jf.post_hoc(ANOVA, "dose", direction="less")
    assert list(zip(pairs["first"], pairs["second"], strict=True)) == [(0.5, 1), (0.5, 2), (1, 2)]
    for row in pairs.itertuples():
        first, second = (TEETH.len[TEETH.dose == each] for each in (row.first, row.second))
        assert_is_test(row, jf.TTest(first, second), jf.Cauchy().less())
        assert row.difference == pytest.approx(first.mean() - second.mean())
    # JASP prints prior odds of 0.587 for three levels.
    assert np.exp(pairs.log_posterior_odds - pairs.log_bf10).tolist() == pytest.approx([0.587] * 3, abs=5e-4)


def test_plant_growth():
    # The data are Dobson's (1983). The odds are from an integral over g, and from one over δ and σ.
    pairs = jf.post_hoc(jf.Anova("weight ~ group", pd.read_csv(PLANTS)), "group")
    assert pairs.log_posterior_odds[[0, 2]].tolist() == pytest.approx([-0.9627673554, 1.3227497909], abs=1e-8)


def test_cells_and_simple_effects():
    cells, simple = jf.post_hoc(ANOVA, "supp:dose"), jf.post_hoc(ANOVA, "supp", within="dose")
    assert cells.log_prior_odds.tolist() == pytest.approx([np.log(2 ** (1 / 3) - 1)] * 15)
    assert (simple.within.tolist(), simple.log_prior_odds.tolist()) == ([0.5, 1, 2], [0, 0, 0])
    assert cells.set_index(["first", "second"]).log_bf10["OJ:1", "VC:1"] == pytest.approx(simple.log_bf10[1])


def test_a_mixed_design_is_paired_within_subjects_alone():
    rng = np.random.default_rng(1)
    rows = pd.MultiIndex.from_product([range(12), ["x", "y"], range(3)], names=["id", "a", "trial"]).to_frame(
        index=False
    )
    rows = rows.assign(
        group=np.where(rows.id < 5, "p", "q"), y=rng.normal(size=12)[rows.id] + rng.normal(size=72)
    )[3:]
    study, means = (
        jf.Anova("y ~ a * group", rows.sample(frac=1, random_state=0), random="id"),
        rows.groupby(["id", "a"]).y.mean().unstack(),
    )
    assert_is_test(jf.post_hoc(study, "a").iloc[0], jf.TTest(means.x, means.y, paired=True))
    overall = rows.groupby("id").y.mean()
    assert_is_test(jf.post_hoc(study, "group").iloc[0], jf.TTest(overall[:5], overall[5:]))
    assert jf.post_hoc(study, ["group", "a"]).test.tolist() == ["paired", *["two-sample"] * 4, "paired"]
    assert jf.post_hoc(study, "a", within="id").equals(jf.post_hoc(study, "a"))


def test_an_extreme_pair_of_few_rows():
    rows = pd.DataFrame({"y": [0, 0.01, 50, 50.02], "a": list("xxyy")})
    assert_is_test(jf.post_hoc(jf.Anova("y ~ a", rows), "a").iloc[0], jf.TTest(rows.y[:2], rows.y[2:]))


def test_covariates_are_allowed_for():
    study = jf.Regression("len ~ supp + dose", TEETH.astype({"dose": float}))
    row = jf.post_hoc(study, "supp").iloc[0]
    assert_is_test(row, study.effect("supp[OJ] - supp[VC]"))
    assert (row.test, row.difference) == (
        "model",
        pytest.approx(-study.effect("supp", standardised=False).estimate),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"factor": "does"}, "no fixed factor"),
        ({"factor": "supp", "within": "supp"}, "others in within"),
        ({"factor": "supp", "direction": "up"}, "direction must be"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        jf.post_hoc(ANOVA, **arguments)


def test_a_pair_without_variance_is_named():
    study = jf.Anova("y ~ a", pd.DataFrame({"y": [1.0, 1, 2, 2, 3, 5], "a": list("xxyyzz")}))
    with pytest.raises(ValueError, match=r"a\[x\] - a\[y\] has no variance"):
        jf.post_hoc(study, "a")


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + b + (1 | id)"])
def test_a_pair_that_is_confounded_with_another_factor_is_tested_in_the_model(formula):
    cells = [range(10), ["p", "q"], ["u", "v"]]
    rows = pd.MultiIndex.from_product(cells, names=["id", "a", "b"]).to_frame(index=False)
    rows["y"] = 9 * (rows.b == "v") + np.random.default_rng(0).normal(size=40)
    study = jf.Anova(formula, rows[(rows.id > 7) | ((rows.a == "p") == (rows.b == "u"))])
    pair = jf.post_hoc(study, "a").iloc[0]
    assert pair.test == "model"
    assert pair.log_bf10 == jf.bayes_factor(study.effect("a[p] - a[q]")).log_bf10 < 1
