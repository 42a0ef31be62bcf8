"""The robust t test against reference values, and against sampling in its own parameters."""

import json

import numpy as np
import pytest
from scipy import special, stats

import bridgestats
import jeffreys as jf
from jeffreys.cli import main


@pytest.mark.parametrize(
    ("shape", "expected"),
    [(1, [3.5101200549, -0.5622588599, 2.3935672561]), (3, [3.6280847803, -0.2110483754, 2.4599521318])],
)
def test_darwins_maize(maize, shape, expected):
    # From a five-dimensional grid, which importance sampling and RoBTT's Stan program confirm.
    study = jf.RobustTTest(*maize, precision_share=jf.Beta(shape, shape))
    found = jf.average(study).inclusion()
    assert list(found.index) == ["effect", "unequal variances", "heavy tails"]
    assert found["log_bf_incl"].tolist() == pytest.approx(expected, abs=1e-5)
    assert (np.abs(found["log_bf_incl"] - expected) < found["error"]).all()
    assert jf.average(study, always="heavy tails").models()["heavy tails"].tolist() == [True] * 4
    assert jf.bayes_factor(study).log_bf10 == pytest.approx(expected[0], abs=1e-5)


@pytest.mark.parametrize(
    ("shape", "expected"), [(1, [1.0149902381, 0.7546558654]), (3, [1.0741944602, 0.871810333])]
)
def test_the_four_normal_models(maize, shape, expected):
    # By quadrature and by a grid. For the second, RoBTT's vignette prints Bayes factors of 2.936 and 2.393.
    studies = jf.TTest(*maize), jf.Welch(*maize, precision_share=jf.Beta(shape, shape))
    logs = np.array(
        [[jf.evidence(each, h).log_marginal for h in (jf.PointNull(), jf.Cauchy())] for each in studies]
    )
    assert [np.diff(special.logsumexp(logs, axis)).item() for axis in (0, 1)] == pytest.approx(
        expected, abs=1e-7
    )


def by_importance_sampling(x, y, delta):
    """The log density of the data under unequal variances and t errors, and its standard error."""
    sizes, rng = np.array([len(x), len(y)]), np.random.default_rng(0)

    def log_density(draws):
        mean, scales, excess = draws[:, :1], np.exp(draws[:, 1:3]), np.exp(draws[:, 3:])
        variances = scales**2 * (1 + 2 / excess)
        half = delta / 2 * np.sqrt(variances @ sizes / sizes.sum())[:, None]
        total = stats.t.logpdf(x, 2 + excess, mean + half, scales[:, :1]).sum(1)
        total += stats.t.logpdf(y, 2 + excess, mean - half, scales[:, 1:]).sum(1)
        return total + np.log(2 * variances.prod(1) / variances.sum(1) ** 2) + (np.log(excess) - excess)[:, 0]

    spread = np.std(np.append(x, y))
    start = [np.mean([*x, *y]), *np.log([spread] * 2), 0]
    proposal = stats.multivariate_t(start, np.diag([spread**2, 4, 4, 2]), 4, seed=rng)
    for count in (10_000, 10_000, 10_000, 60_000):
        draws = proposal.rvs(count)
        draws[:, 1:] = draws[:, 1:].clip(-200, 20)
        logs = log_density(draws) - proposal.logpdf(draws)
        weights = special.softmax(logs)
        gentle = special.softmax(logs / 1.5)
        proposal = stats.multivariate_t(gentle @ draws, np.cov(draws.T, aweights=gentle), 4, seed=rng)
    return special.logsumexp(logs) - np.log(count), np.sqrt(weights @ weights)


def test_groups_that_do_not_overlap_on_either_side():
    x = np.array([9.1, 10.3, 11.2, 9.8, 10.1, 14.0, 10.6, 9.5, 10.9, 8.7, 10.0, 11.4])
    y = np.array([0.2, -1.4, 1.1, 0.5, 2.4, -0.3, 0.9, 0.1, -0.8, 1.5, 0.4])
    variant = jf.RobustTTest(x, y).variants()[-1][1]
    for delta in (-0.5, 3.0):
        expected, error = by_importance_sampling(x, y, delta)
        assert abs(jf.evidence(variant, jf.Point(delta)).log_marginal - expected) < 4 * error < 0.3


def test_the_model_with_indicators_has_the_same_evidence(maize):
    study = jf.RobustTTest(*maize)
    fit = bridgestats.marginal_likelihood(study.model(jf.PointNull()), random_seed=1)
    assert abs(fit.log_marginal - jf.evidence(study, jf.PointNull()).log_marginal) < 4 * fit.error < 0.05


def test_a_large_sample_is_summarised_without_loss():
    from jeffreys.studies.robust.location_scale import summarise

    sample = np.random.default_rng(2).standard_t(1.5, 50_000)
    group = summarise(sample)
    found = group.weights @ stats.t.logpdf(group.points + group.centre, 2, 0.3, 0.9)
    assert found == pytest.approx(stats.t.logpdf(sample, 2, 0.3, 0.9).sum(), abs=1e-5)
    assert len(group.points) < 600


def test_heavily_tied_data_are_refused():
    with pytest.raises(ValueError, match="too many for t errors"):
        jf.RobustTTest([3] * 8 + [1, 2, 5], [1, 2, 3, 4])


def test_the_command_weighs_the_assumptions_under_its_own_null(maize, tmp_path, capsys):
    (file := tmp_path / "maize.csv").write_text(
        "a,b\n" + "".join(f"{a},{b}\n" for a, b in zip(*maize, strict=True))
    )
    main(["robust-ttest", str(file), "--independent", "a", "b", "--null", "Point(1)", "--json"])
    found = json.loads(capsys.readouterr().out)["inclusion"]["heavy tails"]["log_bf_incl"]
    logs = [
        [jf.evidence(each, prior).log_marginal for prior in (jf.Cauchy(), jf.Point(1))]
        for _, each in jf.RobustTTest(*maize).variants()
    ]
    normal, heavy = np.logaddexp.reduce(np.reshape(logs, (2, 4)), axis=1)
    assert found == pytest.approx(heavy - normal)
