"""Studies whose groups come in opposite orders give the answer of the same data in one order."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import jeffreys as jf

RNG = np.random.default_rng(2)
OLD, NEW = (
    pd.DataFrame(
        {"arm": ["drug", "placebo"] * n, "id": np.repeat(range(n), 2), "y": RNG.normal([0.7, 0] * n)}
    )[:-1]
    for n in (20, 30)
)
ONE_SIDED = jf.StudentT(0.3, 0.4, 3).greater()


def studies(**options):
    """The original, the new study in its order, and the new study turned round with other capitals."""
    turned = {**options, "mu": -options.get("mu", 0), "order": ["Placebo", "Drug"]}
    return (
        jf.TTest.from_frame(OLD, "y", "arm", **options),
        jf.TTest.from_frame(NEW, "y", "arm", **options),
        jf.TTest.from_frame(NEW.assign(arm=NEW.arm.str.title()), "y", "arm", **turned),
    )


def predicted(old, new):
    return jf.compare(old, {"null": jf.PointNull(), "some": ONE_SIDED}).log_predict(new)


@pytest.mark.parametrize("options", [{}, {"subject": "id"}])
@pytest.mark.parametrize(
    "answer",
    [
        lambda old, new: jf.bayes_factor(jf.Joint([old, new]), ONE_SIDED).log_bf10,
        lambda old, new: jf.bayes_factor(jf.Joint([jf.TTest.from_t(1, 9), old, jf.Joint([new])])).log_bf10,
        lambda old, new: jf.replication(old, new, ONE_SIDED).log_bf10,
        lambda old, new: jf.replication(old, new, ONE_SIDED, share="all").log_bf10,
        predicted,
        lambda old, new: jf.bayes_factor(new, jf.posterior(old, ONE_SIDED)).log_bf10,
        lambda old, new: (
            jf.bayes_factor(new, jf.posterior(old, jf.Mixture([jf.Point(0.4), ONE_SIDED], [1, 1]))).log_bf10
        ),
        lambda old, new: (
            jf.bayes_factor(new, jf.posterior(jf.TTest.from_t(1, 9), jf.posterior(old))).log_bf10
        ),
    ],
)
def test_the_order_does_not_matter(answer, options):
    old, new, turned = studies(**options)
    assert answer(old, turned) == pytest.approx(answer(old, new), abs=1e-8)


def test_a_test_value_turns_with_the_groups():
    old, new, turned = studies(mu=0.2)
    assert predicted(old, turned) == pytest.approx(predicted(old, new))
    found, expected = (jf.replication(old, each, share="all").log_bf10 for each in (turned, new))
    assert found == pytest.approx(expected)


def test_a_turned_posterior_by_the_bridge():
    old, new, turned = studies()
    expected = jf.replication(old, new, jf.Normal(0.3, 0.2)).log_bf10
    for prior in (
        jf.Normal(0.3, 0.2),
        jf.Custom(lambda: pm.Deterministic("effect", 0.3 + 0.2 * pm.Normal("z"))),
    ):
        result = jf.bayes_factor(
            turned, jf.posterior(old, prior, random_seed=1), method="bridge", random_seed=1
        )
        assert result.log_bf10 == pytest.approx(expected, abs=4 * result.error)
        assert "sign reversed" in result.sentence()
        assert result.evidence[0].trace["posterior"]["effect"].mean() < -0.3


def test_a_group_that_changes_sides_is_refused():
    other = jf.TTest.from_frame(NEW.replace("placebo", "control"), "y", "arm")
    with pytest.raises(ValueError, match="changed sides"):
        jf.Joint([studies()[0], other])
