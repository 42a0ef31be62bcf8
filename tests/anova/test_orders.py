import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf

TEETH = jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth())


@pytest.mark.parametrize("shift", [0.3, 3, -3, -40])
def test_two_ordered_groups_are_a_one_sided_t_test(shift):
    y = np.random.default_rng(0).normal(size=50) + shift * (np.arange(50) < 20)
    study = jf.Anova("y ~ a", pd.DataFrame({"y": y, "a": ["high"] * 20 + ["low"] * 30}))
    found = jf.bayes_factor(study, jf.Terms("a", order="low < high"))
    expected = jf.bayes_factor(jf.TTest(y[:20], y[20:]), jf.Cauchy().greater())
    assert abs(found.log_bf10 - expected.log_bf10) <= found.error < 1e-3


def test_against_an_average_over_the_prior(simulate):
    # Sorting a draw from the unconstrained prior gives one from the constrained prior.
    data, rng = simulate({"a": 4}, 4, seed=3, keep=0.8), np.random.default_rng(0)
    effects = rng.normal(size=(400_000, 4)) * 0.5 / np.abs(rng.normal(size=(400_000, 1)))
    effects[:, [2, 0, 3]] = np.sort(effects[:, [2, 0, 3]])
    fitted = effects[:, data.a.str[1].astype(int)]
    fitted -= fitted.mean(1, keepdims=True)
    y = (data.y - data.y.mean()).to_numpy()
    # Under the null, the norm of y over σ has a χ distribution.
    norms = stats.chi.ppf((np.arange(len(effects)) + 0.5) / len(effects), len(y) - 1)
    ratios = np.exp(norms * (fitted @ y) / np.linalg.norm(y) - (fitted**2).sum(1) / 2)
    study, hypothesis = jf.Anova("y ~ a", data), jf.Terms("a", order=["a2", "a0", "a3"])
    assert abs(jf.bayes_factor(study, hypothesis).bf10 - ratios.mean()) < 4 * stats.sem(ratios)
    assert stats.sem(ratios) < 0.01 * ratios.mean()


@pytest.mark.parametrize("effect", [2, 200])
def test_an_order_that_the_data_refute(effect):
    # The trapezoid rule over the logs of both gaps, under their bivariate Cauchy prior, and over 1/σ.
    level = np.arange(24) % 3
    y = np.random.default_rng(0).normal(size=24) + effect * np.array([1, -1, 0.2])[level]
    y = (y - y.mean()) / np.linalg.norm(y - y.mean())
    gaps = np.exp(list(itertools.product(np.arange(-20, 6, 0.25), repeat=2)))
    effects = np.column_stack([0 * gaps[:, 0], gaps.cumsum(1)])
    fitted = (effects - effects.mean(1, keepdims=True))[:, level]
    prior = 6 * stats.multivariate_t.pdf(gaps, shape=0.25 * np.array([[2, -1], [-1, 2]]), df=1) * gaps.prod(1)
    norms = np.arange(0.1, 14, 0.1)
    ratios = np.exp(np.outer(fitted @ y, norms) - (fitted**2).sum(1)[:, None] / 2) @ stats.chi.pdf(norms, 23)
    study = jf.Anova("y ~ C(a)", pd.DataFrame({"y": y, "a": level}))
    found = jf.bayes_factor(study, jf.Terms("C(a)", order={"a": [0, 1, 2]}))
    assert abs(found.log_bf10 - np.log(prior @ ratios * 0.25**2 * 0.1)) <= found.error < 2e-3


def test_all_the_orders_average_to_the_free_model(simulate):
    study = jf.Anova("y ~ a * b", simulate({"id": 8, "a": 3, "b": 2}, keep=0.9), random="id")
    orders = itertools.product(itertools.permutations(["a0", "a1", "a2"]), ["b0 < b1", "b0 > b1"])
    parts = [jf.evidence(study, jf.Terms(["a", "b"], order={"a": a, "b": b})) for a, b in orders]
    free = jf.evidence(study, jf.Terms(["a", "b"]))
    mean = special.logsumexp([part.log_marginal for part in parts]) - np.log(12)
    assert abs(mean - free.log_marginal) <= free.error + max(part.error for part in parts) < 5e-3


@pytest.mark.parametrize(
    "order", ["0.5 < 1 < 2", "2>1.0>.5", [0.5, 1, 2], {"dose": [0.5, 1, 2]}, {"dose": "0.5 < 1 < 2"}]
)
def test_a_certain_order_of_three_earns_a_factor_of_six(order):
    result = jf.bayes_factor(TEETH, jf.Terms("dose", order=order), jf.Terms("dose"))
    assert result.bf10 == pytest.approx(6, rel=1e-3)
    assert "dose: 0.5 < 1 < 2" in repr(result)


def test_the_posterior_keeps_to_the_order():
    wrong_way = jf.posterior(TEETH, jf.Terms("supp", order="OJ < VC"), parameter="supp[VC]")
    free = jf.posterior(TEETH, jf.Terms("supp"), parameter="supp[VC]")
    levels = np.array([0.1, 0.5, 0.9])
    expected = free.quantile(free.cdf(0) + levels * (1 - free.cdf(0)))
    np.testing.assert_allclose(wrong_way.quantile(levels), expected, rtol=0.04)
    assert wrong_way.cdf(0) == 0


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("0.5 < 3", "one factor's levels"),
        ("OJ < VC", "one factor's levels"),
        ({"supp": "OJ < VC"}, "among the model's fixed factors"),
        ("0.5 < 2 > 1", "one way"),
        ("0.5 < 1 < 0.5", "each level once"),
        ("dose", "two or more"),
        ({0.5, 1}, "two or more"),
        ({}, "empty"),
    ],
)
def test_refusals(order, message):
    with pytest.raises(ValueError, match=message):
        jf.evidence(TEETH, jf.Terms("dose", order=order))


def test_levels_that_two_factors_share_need_the_factor_named():
    data = pd.DataFrame({"y": [1.0, 3, 2, 6, 4], "a": list("xxyyy"), "b": list("xyxyx")})
    with pytest.raises(ValueError, match="fits a and b"):
        jf.evidence(jf.Anova("y ~ a + b", data), jf.Terms(["a", "b"], order="x < y"))


def test_the_default_null_of_an_order_keeps_the_other_terms():
    against_the_data = jf.Terms(["supp", "dose"], order="OJ < VC")
    result = jf.bayes_factor(TEETH, against_the_data)
    assert result.log_bf10 == jf.bayes_factor(TEETH, against_the_data, jf.Terms(["dose"])).log_bf10 < 0


PLANTS = pd.read_csv(Path(__file__).parents[1] / "reference" / "plant_growth.csv")
ONE_WAY = jf.Anova("weight ~ group", PLANTS)


def test_orders_beside_the_free_model_and_the_null():
    hypotheses = {
        "null": jf.Terms([]),
        "free": ONE_WAY.default_alternative(),
        "chain": jf.Order("trt2 > ctrl > trt1"),
        "merged": jf.Order("trt2 > ctrl = trt1"),
        "equal": jf.Order("ctrl = trt1 = trt2"),
    }
    result = jf.compare(pickle.loads(pickle.dumps(ONE_WAY)), hypotheses)
    # From a grid over g and σ, and from conditional bivariate t probabilities.
    assert result.log_bf("chain", "free") == pytest.approx(1.562223266, abs=1e-6)
    pooled = jf.bayes_factor(jf.TTest(PLANTS.weight[20:], PLANTS.weight[:20]), jf.Cauchy().greater())
    assert result.log_bf("merged", "null") == pytest.approx(pooled.log_bf10, abs=1e-6)
    assert result.log_bf("equal", "null") == 0


@pytest.mark.parametrize("order", ["(a0, a1) > (a2, a3)", "a0 > (a1, a2) > a3", "a2 > a0 < a3, a1 < a3"])
def test_a_partial_order_is_the_mean_of_its_chains(simulate, order):
    study, partial = jf.Anova("y ~ a", simulate({"a": 4}, 4, seed=3, keep=0.8)), jf.Order(order)
    chains = [
        jf.evidence(study, jf.Terms("a", order=chain))
        for chain in itertools.permutations(sorted(partial.names))
        if all(chain.index(*partial.groups[a]) > chain.index(*partial.groups[b]) for a, b in partial.pairs)
    ]
    found = jf.evidence(study, partial)
    expected = special.logsumexp([each.log_marginal for each in chains]) - np.log(len(chains))
    assert abs(found.log_marginal - expected) <= found.error + max(each.error for each in chains) < 5e-3


@pytest.mark.parametrize(
    ("order", "equal", "holds"),
    [
        ("a0:b0 > a[a0]:b[b1] > b1:a1", None, lambda m: (m[0] > m[1]) & (m[1] > m[3])),
        ("a0:b0 > (a0:b1, a1:b0) > a1:b1", None, lambda m: (m[0] > m[1:3].max(0)) & (m[1:3].min(0) > m[3])),
        ("a0:b0 = a0:b1, a1:b0 > a1:b1", [1, -1, 0, 0], lambda m: m[2] > m[3]),
    ],
)
def test_cells_against_an_average_over_the_prior(simulate, order, equal, holds):
    data, rng = simulate({"a": 2, "b": 2}, 4, seed=1, keep=0.85), np.random.default_rng(0)
    coding = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) / [[2**0.5], [2**0.5], [2]]
    g = (np.array([0.5, 0.5, 0.25]) / rng.normal(size=(600_000, 3))) ** 2
    effects = np.sqrt(g) * rng.normal(size=g.shape)
    if equal:
        row = coding @ equal
        effects -= g * row * (effects @ row / (g @ row**2))[:, None]
    means = effects @ coding
    fitted = means[holds(means.T)][:, 2 * (data.a == "a1") + (data.b == "b1")]
    fitted -= fitted.mean(1, keepdims=True)
    y = (data.y - data.y.mean()).to_numpy()
    norms = np.sqrt(rng.chisquare(len(y) - 1, len(fitted)))
    ratios = np.exp(norms * (fitted @ y) / np.linalg.norm(y) - (fitted**2).sum(1) / 2)
    found = jf.bayes_factor(jf.Anova("y ~ a * b", data, scales={"a:b": 0.25}), jf.Order(order), jf.Terms([]))
    assert abs(found.bf10 - ratios.mean()) < 4 * stats.sem(ratios) < 0.06 * ratios.mean()


def test_equal_cells_can_remove_terms():
    no_supplement = jf.Order("OJ:0.5 = VC:0.5, OJ:1 = VC:1, OJ:2 = VC:2")
    assert jf.bayes_factor(TEETH, no_supplement, jf.Terms("dose")).log_bf10 == 0
    assert jf.posterior(TEETH, no_supplement, parameter="supp[OJ]").point_masses == {0: 1}


@pytest.mark.parametrize(
    ("order", "null"),
    [("OJ < VC", "supp[VC] = supp[OJ]"), ("OJ:2 > VC:2", "supp[OJ]:dose[2] = supp[VC]:dose[2]")],
)
def test_an_order_takes_no_credit_for_an_interaction_or_for_other_cells(order, null):
    result = jf.bayes_factor(TEETH, jf.Order(order))
    assert (str(result.null.order), result.log_bf10 < 0) == (null, True)


def test_a_union_of_cones_predicts_by_a_ratio_of_evidence(simulate):
    data, order = simulate({"a": 4}, 4, seed=3), jf.Order("a0 > (a1, a2) > a3")
    before, after = (jf.Anova("y ~ a", rows) for rows in (data.drop(data.index[4:7]), data))
    expected = jf.evidence(after, order).log_marginal - jf.evidence(before, order).log_marginal
    assert jf.compare(before, {"H": order}).log_predict(data[4:7]) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("OJ > water", r"no level or cell 'water'.*supp has \['OJ', 'VC'\]"),
        ("OJ > 2", "not one factor's levels"),
        ("OJ > VC, OJ:1 > VC:2", "overlap"),
        ("1 > dose[1.0]", "two ways"),
    ],
)
def test_refusals_of_an_order(order, message):
    with pytest.raises(ValueError, match=message):
        jf.bayes_factor(TEETH, jf.Order(order))


def test_an_ambiguous_cell_is_refused():
    rows = pd.DataFrame({"y": [1.0, 3, 2, 6, 4, 4], "a": list("xxyyyx"), "b": list("xyxyxx")})
    with pytest.raises(ValueError, match=r"could be a\[x\]:b\[y\] or a\[y\]:b\[x\]"):
        jf.evidence(jf.Anova("y ~ a * b", rows), jf.Order("x:y > x:x"))


def test_an_order_and_its_null_change_their_scale_together():
    study = jf.Anova("len ~ supp + C(dose)", jf.datasets.tooth_growth())
    curve = jf.robustness(study, jf.Order("OJ > VC"), scale=[0.1])
    narrow = jf.ZellnerSiow(0.1)
    pair = jf.Terms(study.terms, narrow, order="OJ > VC"), jf.Terms("C(dose)", narrow)
    assert curve.item() == pytest.approx(jf.bayes_factor(study, *pair).log_bf10, abs=0.005)
