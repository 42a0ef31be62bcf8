"""The PyMC model, sampled and bridged, against quadrature."""

import numpy as np
import pytest

import jeffreys as jf

BETWEEN, WITHIN = {"a": 3, "b": 2}, {"id": 10, "a": 3, "b": 2}


@pytest.mark.parametrize(
    ("formula", "levels", "keep", "random", "hypothesis"),
    [
        ("y ~ a * b", BETWEEN, 0.8, (), jf.Terms([])),
        ("y ~ a * b + a * x", BETWEEN, 0.8, (), jf.ZellnerSiow(0.8)),
        ("y ~ a * b", BETWEEN, 0.8, (), jf.Terms(["a", "b"], order={"a": "a1 < a0 < a2", "b": "b0 < b1"})),
        ("y ~ a * b", WITHIN, 1, "id", jf.Terms([])),
        ("y ~ a * b", WITHIN, 0.9, "id", jf.ZellnerSiow(0.5)),
        (
            "y ~ a + (1 | id) + (1 | item)",
            {"id": 8, "item": 6, "a": 2},
            0.9,
            (),
            jf.Terms("a", order="a0 < a1"),
        ),
    ],
)
def test_the_routes_agree(simulate, formula, levels, keep, random, hypothesis):
    data = simulate(levels, 1 if "id" in levels else 6, keep=keep)
    study = jf.Anova(formula, data.assign(y=1e3 * data.y), random=random)
    sampled = jf.evidence(study, hypothesis, method="bridge", random_seed=1)
    assert abs(sampled.gap) < 4
    assert sampled.error < 0.005

    draws = sampled.trace["posterior"].to_dataset()
    named = {"Intercept": draws["intercept"], "sigma": draws["sigma"]}
    named |= (
        {each.coefficient.item(): each for each in draws["coefficients"].T} if "coefficients" in draws else {}
    )
    for name, values in named.items():
        exact = jf.posterior(study, hypothesis, parameter=name)
        levels = exact.cdf(np.quantile(values, [0.1, 0.5, 0.9]))
        np.testing.assert_allclose(levels, [0.1, 0.5, 0.9], atol=0.04)


def test_averaging_by_the_bridge():
    table = jf.average(
        jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth()), method="bridge", random_seed=1
    )
    np.testing.assert_allclose(table.summary().p_incl, table.summary().p_incl_quadrature, atol=1e-3)
