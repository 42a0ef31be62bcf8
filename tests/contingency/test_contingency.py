"""Contingency tables against R's BayesFactor, exact arithmetic, simulation and the bridge."""

import itertools
import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf

SQUARE = [[12, 7], [5, 14]]
WIDE = [[3, 9, 7], [0, 4, 2]]
LARGE = [[3, 4, 11, 6], [0, 7, 5, 2], [9, 2, 1, 8]]
DESIGNS = [None, "total", "rows", "columns", "both"]

# contingencyTableBF of R's BayesFactor, with priorConcentration = a, in the order of DESIGNS.
FROM_R = [
    (SQUARE, 1, [2.210760789, 1.947176268, 1.566403773, 1.576454109, 1.003934916]),
    (SQUARE, 2.5, [1.610772352, 1.526465246, 1.430188415, 1.437778584, 1.283036696]),
    (WIDE, 1, [-0.331282811, -0.819588279, -0.889857475, -1.141171903]),
    (WIDE, 2.5, [-0.853789069, -0.989271681, -0.832822345, -0.951309067]),
    (LARGE, 1, [10.207829110, 8.322944843, 7.093716882, 6.726976167]),
    (LARGE, 2.5, [5.959355191, 5.447271862, 5.296158145, 5.152091199]),
]


@pytest.mark.parametrize(("table", "a", "values"), FROM_R)
def test_every_verb_gives_the_values_of_r(table, a, values):
    for fixed, expected in zip(DESIGNS, values, strict=False):
        study, prior = jf.Contingency(table, fixed=fixed), jf.Dirichlet(a)
        found = [
            jf.bayes_factor(study, prior).log_bf10,
            jf.bayes_factor(study, null=prior.independent()).log_bf10,
            jf.compare(study, {"H0": jf.PointNull(), "H1": prior}).log_bf("H1", "H0"),
            float(jf.robustness(study, scale=[a, 7]).sel(scale=a)),
        ]
        assert found == pytest.approx([expected] * 4, abs=1e-9)


@pytest.mark.parametrize("hypothesis", [jf.Dirichlet(1.7), jf.Dirichlet(1.7).independent()], ids=str)
@pytest.mark.parametrize(
    ("fixed", "kept"),
    [("total", []), ("rows", [1]), ("columns", [0]), ("both", [0, 1])],
)
def test_the_evidence_sums_to_one_over_the_tables_of_a_design(hypothesis, fixed, kept):
    seen = np.array([[3, 1], [1, 2]])
    tables = (np.reshape(cells, (2, 2)) for cells in itertools.product(range(8), repeat=4) if sum(cells) == 7)
    possible = [each for each in tables if all((each.sum(axis) == seen.sum(axis)).all() for axis in kept)]
    total = sum(
        math.exp(jf.evidence(jf.Contingency(t, fixed=fixed), hypothesis).log_marginal) for t in possible
    )
    assert total == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("a", [1, 3.5, 1e9])
@pytest.mark.parametrize("size", [1, 10**4, 10**10])
def test_large_counts_keep_their_digits(size, a):
    """Against the joint multinomial formula of Jamil and others (2017), in 50 digits."""
    table = np.array([[6 * size + 3, 2 * size], [3 * size, size + 5]])

    def log_ratio(counts, shape):
        each = sum(mp.loggamma(int(y) + shape) - mp.loggamma(shape) for y in counts)
        return each - mp.loggamma(int(sum(counts)) + len(counts) * shape) + mp.loggamma(len(counts) * shape)

    with mp.workdps(50):
        margins = sum(log_ratio(table.sum(axis), 2 * mp.mpf(a) - 1) for axis in (0, 1))
        expected = float(log_ratio(table.ravel(), mp.mpf(a)) - margins)
    result = jf.bayes_factor(jf.Contingency(table, fixed="total"), jf.Dirichlet(a))
    assert abs(result.log_bf10 - expected) <= result.error < (1e-9 if a < 10 else 0.01)


def test_order_and_orientation_do_not_matter():
    rng = np.random.default_rng(1)
    for _ in range(20):
        table = rng.poisson(rng.gamma(0.7, 20, rng.integers(2, 7, 2)))
        turned = rng.permutation(rng.permutation(table).T)
        for one, other in [(None, None), ("total", "total"), ("rows", "columns")]:
            pair = jf.Contingency(table, fixed=one), jf.Contingency(turned, fixed=other)
            first, second = (jf.bayes_factor(study, jf.Dirichlet(1.3)).log_bf10 for study in pair)
            assert first == pytest.approx(second, abs=1e-9)


def test_the_routes_agree():
    study = jf.Contingency(LARGE, fixed=None)
    for each in jf.bayes_factor(study, jf.Dirichlet(2), method="bridge", random_seed=1).evidence:
        assert abs(each.log_marginal - each.quadrature) <= 4 * each.error < 0.01


@pytest.mark.parametrize("hypothesis", [jf.Dirichlet(2), jf.Dirichlet(2).independent()], ids=str)
@pytest.mark.parametrize("fixed", DESIGNS[1:])
def test_each_model_integrates_to_its_evidence(fixed, hypothesis):
    """By Gauss-Hermite quadrature of the PyMC model, which needs no compiling."""
    study = jf.Contingency([[31, 12], [20, 45]], fixed=fixed)
    model = study.model(hypothesis)
    logp, start = model.compile_logp(mode="FAST_COMPILE"), model.initial_point()
    nodes, weights = special.roots_hermitenorm(7)
    terms = []
    for index in itertools.product(range(7), repeat=sum(each.size for each in start.values())):
        z = iter(nodes[list(index)])
        point = {name: np.fromiter(z, float, each.size).reshape(each.shape) for name, each in start.items()}
        terms.append(logp(point) + sum(math.log(weights[i]) + nodes[i] ** 2 / 2 for i in index))
    assert special.logsumexp(terms) == pytest.approx(jf.evidence(study, hypothesis).log_marginal, abs=0.002)


@pytest.mark.parametrize(
    ("table", "a"), [(SQUARE, 1), ([[0, 9], [4000, 1]], 0.5), ([[1e9, 2e9], [3e9, 1e9]], 1)]
)
def test_the_log_odds_ratio(table, a):
    """Its moments are those of four log-gamma variables, and its distribution is that of their draws."""
    posterior = jf.posterior(jf.Contingency(table, fixed="rows"), jf.Dirichlet(a))
    shapes, signs = np.ravel(table) + a, np.array([1, -1, -1, 1])
    assert posterior.mean() == pytest.approx(special.digamma(shapes) @ signs, abs=1e-7)
    assert posterior.sd() == pytest.approx(special.polygamma(1, shapes).sum() ** 0.5, rel=1e-6)
    draws = np.log(np.random.default_rng(2).gamma(shapes, size=(200_000, 4))) @ signs
    levels = [0.025, 0.5, 0.975]
    assert stats.ecdf(draws).cdf.evaluate(posterior.quantile(levels)) == pytest.approx(levels, abs=0.004)


def test_the_averaged_posterior_has_the_null_as_a_point_mass():
    both = jf.compare(jf.Contingency(SQUARE, fixed="rows"), {"H0": jf.PointNull(), "H1": jf.Dirichlet()})
    assert both.posterior().point_masses == {0: pytest.approx(1 / (1 + math.exp(1.566403773)))}


def test_cramers_v_is_that_of_dirichlet_draws():
    posterior = jf.posterior(jf.Contingency(LARGE, fixed=None), random_seed=3)
    cells = np.random.default_rng(3).dirichlet(np.ravel(LARGE) + 1, 50_000).reshape(-1, 3, 4)
    squares = (cells**2 / cells.sum(1, keepdims=True) / cells.sum(2, keepdims=True)).sum((1, 2)) - 1
    assert posterior.mean() == pytest.approx(np.sqrt(squares / 2).mean(), abs=0.005)


@pytest.mark.parametrize("fixed", DESIGNS)
def test_a_frame_gives_the_sequence_of_its_tables(fixed):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"arm": rng.choice(["drug", "placebo"], 30), "well": rng.random(30) < 0.6})
    data.loc[29, "arm"] = None
    study = jf.Contingency.from_frame(data, "arm", "well", fixed=fixed)
    series = jf.sequential(study, jf.Dirichlet(2))
    assert study.dropped == 1
    assert np.isfinite(series).all()
    for n in (12, 29):
        table = jf.Contingency(pd.crosstab(data.arm[:n], data.well[:n]), fixed=fixed)
        assert float(series.sel(n=n)) == pytest.approx(jf.bayes_factor(table, jf.Dirichlet(2)).log_bf10)


@pytest.mark.parametrize(
    ("table", "fixed", "message"),
    [
        ([[1, 2], [3, -1]], None, "at least 0"),
        ([[0.2, 0.3], [0.1, 0.4]], None, "whole number"),
        ([[1, 2], [3, np.nan]], None, "nan"),
        ([[1, 2], [3]], None, "numeric"),
        ([[1, 2, 3]], None, "2 rows and 2 columns"),
        ([[0, 0], [0, 0]], None, "empty"),
        (WIDE, "both", "2 × 2"),
        (SQUARE, "cols", "fixed must be"),
        ([[1, 1, 2], [2, 0, 2], [3, 1, 4]], "total", "are totals"),
    ],
)
def test_bad_tables_are_refused(table, fixed, message):
    with pytest.raises(ValueError, match=message):
        jf.Contingency(table, fixed=fixed)


def test_hypotheses_with_no_meaning_are_refused():
    study = jf.Contingency(SQUARE, fixed="total")
    with pytest.raises(ValueError, match="use Dirichlet"):
        jf.bayes_factor(study, jf.Cauchy())
    with pytest.raises(ValueError, match=r"concentration above 0\.5"):
        jf.bayes_factor(study, jf.Dirichlet(0.5))
    with pytest.raises(ValueError, match="its own prior on the margins"):
        jf.compare(study, {"H0": jf.PointNull(), "wide": jf.Dirichlet(1), "narrow": jf.Dirichlet(5)})
    with pytest.raises(ValueError, match="Dirichlet"):
        jf.bayes_factor(jf.TTest.from_t(2, 20), jf.Dirichlet())


@pytest.mark.parametrize("fixed", ["total", "columns"])
def test_cramers_v_agrees_between_the_routes(fixed):
    study = jf.Contingency([[13, 4, 3], [5, 4, 15]], fixed=fixed)
    direct, sampled = (
        jf.posterior(study, method=method, random_seed=1) for method in ("quadrature", "bridge")
    )
    assert sampled.interval(0.8) == pytest.approx(direct.interval(0.8), abs=0.1 * direct.sd())
