"""Sample sizes against a scan of every n, and sequential designs against exact recursion and raw data."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize, stats

import jeffreys as jf
from jeffreys.planning import OutOfReach
from jeffreys.planning.simulation import Rule

WIDE, PERI = jf.Cauchy(0, 1), jf.PeriNull(0.05)


def t_power(effect, n1, n2, threshold):
    """P(BF10 ≥ threshold) from the critical t and SciPy's noncentral t."""
    edge = optimize.brentq(lambda t: jf.bayes_factor(jf.TTest.from_t(t, n1, n2)).bf10 - threshold, 0, 10)
    t = stats.nct(n1 + n2 - 2, effect * (n1 * n2 / (n1 + n2)) ** 0.5)
    return t.sf(edge) + t.cdf(-edge)


@pytest.mark.parametrize("ratio", [1, 2])
def test_least_n_for_two_groups(ratio):
    plan = jf.sample_size(jf.TTest, 0.3, threshold=6, probability=0.9, groups=2, ratio=ratio)
    n1, n2 = plan.n
    assert n2 == ratio * n1
    assert t_power(0.3, n1 - 1, n2 - ratio, 6) < 0.9 <= plan.probability
    assert plan.probability == pytest.approx(t_power(0.3, n1, n2, 6), abs=1e-9)
    assert plan.misleading == pytest.approx(1 - t_power(0.3, n1, n2, 1 / 6), abs=1e-9)
    assert plan.misleading_under_rival == pytest.approx(t_power(0, n1, n2, 6), abs=1e-9)
    assert float(plan.curve()["probability"].sel(n=n1)) == pytest.approx(plan.probability)
    assert f"n = {n1} and {n2}" in repr(plan)


def test_least_n_for_evidence_of_absence():
    plan = jf.sample_size(jf.TTest, 0, threshold=1 / 5, groups=2)
    n, _ = plan.n
    assert 1 - t_power(0, n - 1, n - 1, 1 / 5) < 0.8 <= 1 - t_power(0, n, n, 1 / 5)
    assert plan.misleading_under_rival < 1 / 5  # Markov's inequality bounds it by the threshold.


@pytest.mark.parametrize("seed", range(12))
def test_the_first_tooth_of_the_binomial_saw_is_found(seed):
    rng = np.random.default_rng(seed)
    test_value, target = rng.choice([0.02, 0.2, 0.5]), rng.uniform(0.2, 0.9)
    effect, threshold = (test_value + rng.uniform(0.06, 0.15), 10) if seed % 3 else (test_value, 1 / 8)
    plan = jf.sample_size(jf.Binomial, effect, threshold=threshold, probability=target, test_value=test_value)
    n, k = np.ogrid[1 : plan.n + 1, : plan.n + 1]
    log_bf = -np.log(n + 1) - stats.binom.logpmf(k, n, test_value)
    powers = (stats.binom.pmf(k, n, effect) * (log_bf / math.log(threshold) >= 1)).sum(1)
    assert powers[:-1].max(initial=0) < target <= powers[-1]
    assert plan.probability == pytest.approx(powers[-1])


def test_a_threshold_that_is_met_exactly_counts():
    assert jf.sample_size(jf.Binomial, 1, threshold=1 / 10, test_value=1).n == 9  # BF01 = n + 1.


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"effect": 0.15}, r"out of reach.*BF10 tends to its limit of 3\.512"),
        ({"effect": 0, "threshold": 1 / 30}, r"out of reach.*BF01 tends to its limit of 25\.07"),
        ({"effect": jf.Normal(0.1, 0.1), "max_n": 100}, r"out of reach.*probability 0\.257"),
        ({"effect": 0, "null": None}, r"threshold=0\.1"),
        ({"effect": 0.3, "max_n": 50}, "raise max_n"),
    ],
)
def test_targets_out_of_reach(arguments, cause):
    with pytest.raises(OutOfReach, match=cause):
        jf.sample_size(jf.TTest, **{"alternative": WIDE, "null": PERI} | arguments)


def test_the_limit_is_no_bound_at_small_n():
    """The limit is 3.5, but the chance of passing 10 peaks near n = 1,400, here just above the target."""
    peak = max(
        jf.sampling_distribution(jf.TTest, 0.15, n, WIDE, PERI).probability(10) for n in range(1000, 1800, 50)
    )
    plan = jf.sample_size(jf.TTest, 0.15, WIDE, PERI, probability=peak - 1e-6)
    assert plan.curve([plan.n - 1])["probability"].item() < plan.target <= plan.probability
    assert "Larger samples lose the target" in repr(plan)


@pytest.mark.parametrize(
    "arguments",
    [{"threshold": 1}, {"threshold": -3}, {"probability": 80}, {"groups": 3}, {"ratio": 2}, {"max_n": 1}],
)
def test_sample_size_refusals(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        jf.sample_size(jf.TTest, 0.3, **arguments)


def test_sequential_binomial_against_exact_recursion():
    running, stopped, mean_n = np.ones(1), np.zeros(2), 0
    for n in range(1, 121):
        mean_n += running.sum()
        running = np.convolve(running, [0.4, 0.6])
        if n >= 5 and (n % 5 == 0):
            bf = 1 / (n + 1) / stats.binom.pmf(np.arange(n + 1), n, 0.5)
            stopped += running[bf >= 10].sum(), running[bf <= 1 / 4].sum()
            running[(bf >= 10) | (bf <= 1 / 4)] = 0
    design = jf.sequential_design(
        jf.Binomial, 0.6, threshold=(1 / 4, 10), min_n=5, step=5, max_n=120, random_seed=1
    )
    for share, exact in zip(
        (design.for_alternative, design.for_null, design.undecided), (*stopped, running.sum()), strict=True
    ):
        assert share == pytest.approx(exact, abs=4 * design.standard_error(exact))
    assert design.n.mean() == pytest.approx(mean_n, abs=4 * design.n.std() / 100)
    assert design.misleading == design.for_null


@pytest.mark.parametrize(("family", "groups"), [(jf.TTest, 1), (jf.TTest, 2), (jf.Correlation, 1)])
def test_sequential_designs_match_studies_of_raw_data(family, groups):
    rng, sizes = np.random.default_rng(2), []
    for x, y in rng.standard_normal((400, 2, 70)):
        study = (
            jf.Correlation(x, 0.3 * x + 0.91**0.5 * y)
            if family is jf.Correlation
            else jf.TTest(*(x + 0.3, y)[:groups])
        )
        path = jf.sequential(study).values[::-groups][:56][::-1]
        sizes.append(15 + np.argmax(np.append(np.abs(path[:-1]) >= math.log(4), True)))
    design = jf.sequential_design(family, 0.3, threshold=4, min_n=15, max_n=70, groups=groups, random_seed=3)
    assert stats.ks_2samp(design.n, sizes).pvalue > 1e-3


@pytest.mark.parametrize(
    ("family", "groups", "effect"),
    [(jf.TTest, 1, WIDE), (jf.TTest, 2, 0.8), (jf.Correlation, 1, jf.Normal(0.5, 0.2))],
)
def test_a_design_that_never_stops_has_the_exact_distribution(family, groups, effect):
    design = jf.sequential_design(
        family, effect, threshold=(0, math.inf), max_n=40, groups=groups, random_seed=4
    )
    exact = jf.sampling_distribution(family, effect, (40,) * groups)
    assert design.undecided == 1
    assert stats.kstest(design.log_bf10, exact.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("effect", "alternative", "null"),
    [
        (0.1, None, None),
        (jf.Normal(0, 0.5), WIDE, jf.PeriPointNull(1)),
        (0.3, jf.Point(0.3), jf.Normal(0, 0.3)),
    ],
)
def test_screening_misses_no_stop(monkeypatch, effect, alternative, null):
    def run():
        return jf.sequential_design(
            jf.TTest, effect, alternative, null, threshold=3, max_n=200, simulations=2000, random_seed=5
        )

    screened = run()
    monkeypatch.setattr(Rule, "may_stop", lambda self, statistic, n: np.ones(statistic.shape, dtype=bool))
    assert (run().n == screened.n).all()


def test_the_seed_fixes_the_studies_with_any_executor(capsys):
    def run(**options):
        return jf.sequential_design(jf.TTest, 0, max_n=60, threshold=5, simulations=6000, **options)

    alone = run(random_seed=6, progressbar=True)
    with ThreadPoolExecutor(2) as executor:
        assert (run(random_seed=6, executor=executor).log_bf10 == alone.log_bf10).all()
    assert (run(random_seed=7).log_bf10 != alone.log_bf10).all()
    assert not capsys.readouterr().out
    assert 0 < alone.misleading == alone.for_alternative < 1 / 5  # Ville's inequality.
    assert (alone.paths.count("n") == alone.n[:50] - 9).all()
    assert alone.paths.sel(study=3, n=alone.n[3]) == alone.log_bf10[3]
    assert f"Stopped for H1: {alone.for_alternative:.4f}" in repr(alone)


def test_a_custom_prior_plans_like_a_built_in_one():
    import pymc as pm

    custom, built_in = jf.Custom(lambda: pm.Normal("effect", 0.3, 0.2)), jf.Normal(0.3, 0.2)
    for verb in (jf.sampling_distribution, jf.asymptotic_distribution):
        ours, expected = (verb(jf.TTest, 0.2, 900, each, PERI).quantile(0.3) for each in (custom, built_in))
        assert ours == pytest.approx(expected)
    options = {"max_n": 14, "simulations": 7500, "random_seed": 8, "threshold": (1e-3, 3)}
    with ThreadPoolExecutor(3) as executor:
        design = jf.sequential_design(jf.TTest, 0.2, custom, executor=executor, **options)
    assert design.log_bf10 == pytest.approx(
        jf.sequential_design(jf.TTest, 0.2, built_in, **options).log_bf10, abs=1e-7
    )
    with pytest.raises(ValueError, match="not smooth"):
        jf.asymptotic_distribution(jf.TTest, 0, 900, jf.Custom(lambda: pm.Laplace("effect", 0, 1)), PERI)
    with pytest.raises(ValueError, match="several variables"):
        jf.sample_size(jf.TTest, 0.2, jf.Custom(lambda: pm.Normal("effect", 0, pm.HalfNormal("scale"))))


@pytest.mark.parametrize(
    "arguments",
    [
        {"threshold": 0.1},
        {"threshold": (3, 10)},
        {"min_n": 200},
        {"step": 0},
        {"simulations": 1e9},
        {"max_n": 1e7},
        {"groups": 0},
    ],
)
def test_sequential_refusals(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        jf.sequential_design(jf.TTest, 0.3, **{"max_n": 100} | arguments)
