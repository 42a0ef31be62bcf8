"""Exact sampling distributions, against published values, SciPy's distributions and simulated raw data."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import jeffreys as jf
from jeffreys.planning.statistics import BinomialSampling, Sampling

WIDE, PERI = jf.Cauchy(0, 1), jf.PeriNull(0.05)


# The examples of Ly and Wagenmakers, by numerical integration: mean, 2.5% and 97.5%.
@pytest.mark.parametrize(
    ("effect", "n", "expected"),
    [
        (0.167, 1000, (1.03739, -1.49479, 4.39273)),
        (0.167, 10_000, (2.15157, 0.94765, 3.46848)),
        (0, 1000, (-2.91206, -3.05415, -2.33922)),
    ],
)
def test_published_distributions(effect, n, expected):
    result = jf.sampling_distribution(jf.TTest, effect=effect, n=n, alternative=WIDE, null=PERI)
    assert (result.mean(), *result.quantile([0.025, 0.975])) == pytest.approx(expected, abs=5e-6)
    assert f"mean {expected[0]:.5g}" in repr(result)


@pytest.mark.parametrize(
    ("effect", "bound", "n"), [(0.167, math.log(10), 364), (0, -3.221524, 1085), (0, -2.528376, 269)]
)
def test_where_the_point_nulls_mean_crosses_the_peri_nulls_limit(effect, bound, n):
    before, after = (jf.sampling_distribution(jf.TTest, effect, n + step, WIDE).mean() for step in (-1, 1))
    assert round(n - 1 + 2 * (bound - before) / (after - before)) == n


@pytest.mark.parametrize("seed", range(6))
def test_both_tails_of_t_count(seed):
    rng = np.random.default_rng(seed)
    n1, n2, effect, cut = *rng.integers(3, 80, 2), rng.normal(0, 0.3), rng.uniform(0.1, 3)
    t = stats.nct(n1 + n2 - 2, effect * (n1 * n2 / (n1 + n2)) ** 0.5)
    value = jf.bayes_factor(jf.TTest.from_t(cut, n1, n2)).log_bf10
    result = jf.sampling_distribution(jf.TTest, effect, (n1, n2))
    level = t.cdf(cut) - t.cdf(-cut)
    assert result.cdf(value) == pytest.approx(level, abs=1e-9)
    assert result.quantile(level) == pytest.approx(value, abs=1e-7)
    slope = np.diff(result.cdf([value - 1e-6, value + 1e-6]))[0] / 2e-6
    assert result.pdf(value) == pytest.approx(slope, 1e-4)


def test_a_narrow_dip_within_a_wide_prior_is_found():
    """A centred normal effect makes t a scaled central t. The dip is the peri-point null's point."""
    n, null = 10**6, jf.PeriPointNull(1)
    edge = optimize.brentq(lambda t: jf.bayes_factor(jf.TTest.from_t(t, n), WIDE, null).log_bf10 + 3, 0, 10)
    t = stats.t(n - 1, scale=(1 + n) ** 0.5)
    halves = jf.sampling_distribution(jf.TTest, jf.Normal(0, 1).between(-9, 50), n, WIDE, null)
    assert halves.cdf(-3) == pytest.approx(t.cdf(edge) - t.cdf(-edge), abs=1e-9)
    shifted = jf.sampling_distribution(jf.TTest, jf.Normal(0.37, 1), n, WIDE, null)
    assert shifted.cdf(-3) == pytest.approx(halves.cdf(-3) * math.exp(-(0.37**2) / 2), 1e-4)


def test_correlation_against_the_beta_distribution_of_r():
    result = jf.sampling_distribution(jf.Correlation, 0, 25)
    r = stats.beta(11.5, 11.5, -1, 2)

    def log_bf(at):
        return jf.bayes_factor(jf.Correlation.from_r(at, 25)).log_bf10

    assert result.cdf(log_bf(0.3)) == pytest.approx(r.cdf(0.3) - r.cdf(-0.3), abs=1e-9)
    assert result.mean() == pytest.approx(integrate.quad(lambda x: r.pdf(x) * log_bf(x), -1, 1)[0], abs=1e-8)


def simulated(family, effects, n, rng):
    """Studies of raw observations, one for each effect."""
    if family is jf.Binomial:
        return jf.Binomial(rng.binomial(n, effects), n)
    if family is jf.Correlation:
        x, error = rng.standard_normal((2, n, len(effects)))
        return jf.Correlation.from_r(
            stats.pearsonr(x, effects * x + (1 - effects**2) ** 0.5 * error).statistic, n
        )
    first, second = rng.normal(effects, 1, (n[0], len(effects))), rng.normal(0, 1, (n[1], len(effects)))
    return jf.TTest.from_t(stats.ttest_ind(first, second).statistic, *n)


@pytest.mark.parametrize(
    ("family", "effect", "truth", "n", "alternative", "null"),
    [
        (jf.TTest, 0.4, stats.uniform(0.4, 1e-12), (20, 35), jf.Normal(0.5, 0.1), WIDE),
        (jf.TTest, -0.2, stats.uniform(-0.2, 1e-12), (2, 3), WIDE.greater(), jf.ShrinkingPeriNull(1)),
        (jf.TTest, WIDE, stats.cauchy(), (30, 30), None, jf.IntervalNull(-0.1, 0.1)),
        (jf.TTest, jf.Normal().greater(), stats.halfnorm(), (40, 10), None, jf.PeriPointNull(0.1)),
        (jf.Correlation, -0.6, stats.uniform(-0.6, 1e-12), 15, None, PERI),
        (
            jf.Correlation,
            jf.StretchedBeta(2),
            stats.beta(0.5, 0.5, -1, 2),
            30,
            jf.StretchedBeta().less(),
            None,
        ),
        (jf.Binomial, jf.Beta(6, 3), stats.beta(6, 3), 700, jf.Beta().greater(), PERI),
    ],
)
def test_agreement_with_simulation(family, effect, truth, n, alternative, null):
    rng, studies = np.random.default_rng(1), 6000
    draws = jf.bayes_factor(simulated(family, truth.rvs(studies, rng), n, rng), alternative, null).log_bf10
    result = jf.sampling_distribution(family, effect, n, alternative, null)
    assert draws.mean() == pytest.approx(result.mean(), abs=4 * result.sd() / studies**0.5)
    at = result.quantile([0.02, 0.2, 0.5, 0.8, 0.98])
    levels = result.cdf(at)
    gaps = (draws[:, None] <= at + 1e-9).mean(0) - levels
    assert (np.abs(gaps) < 4 * np.sqrt(levels * (1 - levels) / studies)).all()


@pytest.mark.parametrize(
    ("n", "effect", "mass"),
    [
        (30, 0.4, lambda k, n: stats.binom.pmf(k, n, 0.4)),
        (20_000, 0.31, lambda k, n: stats.binom.pmf(k, n, 0.31)),
        (4000, 0.001, lambda k, n: stats.binom.pmf(k, n, 0.001)),
        (3000, jf.Beta(0.5, 2), lambda k, n: stats.betabinom.pmf(k, n, 0.5, 2)),
        (
            100_000,
            jf.Mixture([jf.Beta(), jf.Point(0.01)], [1, 1]),
            lambda k, n: (stats.binom.pmf(k, n, 0.01) + 1 / (n + 1)) / 2,
        ),
    ],
)
def test_binomial_against_enumeration(n, effect, mass):
    k = np.arange(n + 1)
    with np.errstate(under="ignore"):
        masses, values = mass(k, n), -math.log(n + 1) - stats.binom.logpmf(k, n, 0.3)
    result = jf.sampling_distribution(jf.Binomial, effect, n, test_value=0.3)
    assert result.mean() == pytest.approx(masses @ values, 1e-9)
    levels = [0.03, 0.4, 0.9]
    quantiles = np.quantile(values, levels, weights=masses, method="inverted_cdf")
    assert result.quantile(levels) == pytest.approx(quantiles, 1e-9)
    below = [masses[values <= each].sum() for each in quantiles]
    assert result.cdf(result.quantile(levels)) == pytest.approx(below, abs=1e-9)
    assert result.probability(10) == pytest.approx(masses[values >= math.log(10)].sum(), abs=1e-9)


def test_poisson_rate_against_enumeration():
    k = np.arange(2000)
    masses, values = (
        stats.poisson.pmf(k, 2.4 * 300),
        jf.bayes_factor(jf.PoissonRate(k, 300, test_value=2)).log_bf10,
    )
    result = jf.sampling_distribution(jf.PoissonRate, 2.4, 300, test_value=2)
    assert result.mean() == pytest.approx(masses @ values, 1e-9)
    assert result.probability(30) == pytest.approx(masses[values >= math.log(30)].sum(), abs=1e-9)
    design = jf.sequential_design(jf.PoissonRate, 2.4, min_n=300, max_n=300, test_value=2, random_seed=1)
    assert design.log_bf10.mean() == pytest.approx(result.mean(), abs=4 * result.sd() / 100)


def test_ties_and_refutations():
    fair = jf.sampling_distribution(jf.Binomial, 0.5, 4)
    assert list(fair.point_masses.values()) == pytest.approx([6 / 16, 8 / 16, 2 / 16])
    assert fair.cdf(math.log(0.8)) == pytest.approx(14 / 16)
    assert fair.quantile(6 / 16) == pytest.approx(math.log(16 / 30))
    law = jf.sampling_distribution(jf.Binomial, 0.9, 9, test_value=1)
    assert law.probability(1 / 10) == pytest.approx(0.9**9)
    assert law.mean() == law.quantile(0.9) == math.inf


def test_figures():
    first, second, third = (jf.planning.peri_null_figure(number) for number in (1, 2, 3))
    assert dict(first.sizes) == dict(third.sizes) == {"panel": 4, "curve": 2, "n": 100}
    assert first["limit"].values == pytest.approx([2.328769, 2.307391, 3.370689, 3.412510], abs=1e-6)
    for figure, expected in ((first, (1.03739, -1.49479, 4.39273)), (second, (-2.91206, -3.05415, -2.33922))):
        point = figure.sel(panel=0, curve="exact", n=1000)
        assert [float(point[name]) for name in ("mean", "lower", "upper")] == pytest.approx(
            expected, abs=5e-6
        )
    theory = jf.asymptotic_distribution(jf.TTest, 0, 500, WIDE, jf.PeriNull(0.1))
    assert float(second["upper"].sel(panel=1, curve="asymptotic", n=500)) == pytest.approx(
        theory.quantile(0.975)
    )
    point_null = third["mean"].sel(panel=0, curve="point_null")
    assert point_null.sel(n=360) < math.log(10) < point_null.sel(n=380)


@pytest.mark.parametrize(
    ("family", "effect", "n"), [(jf.TTest, 0.1, ([300, 90], 50)), (jf.Binomial, 0.6, ([300, 90],))]
)
def test_curves_are_the_single_distributions(family, effect, n):
    curves = jf.planning.evidence_curves(family, effect, n, null=jf.ShrinkingPeriNull(1), level=0.8)
    one = jf.sampling_distribution(family, effect, (90, *n[1:]), null=jf.ShrinkingPeriNull(1))
    point = curves.sel(n=90, curve="exact")
    assert [float(point[name]) for name in ("mean", "lower", "upper")] == pytest.approx(
        [one.mean(), *one.interval(0.8)]
    )
    assert curves.attrs["null"] == "ShrinkingPeriNull(1)"


def test_a_new_family_plugs_in(monkeypatch):
    monkeypatch.setattr(Sampling, "families", dict(Sampling.families))

    class Die(jf.Binomial):
        pass

    class DieSampling(BinomialSampling, family=Die):
        def study(self, statistic, sizes):
            return Die(statistic, *sizes, test_value=1 / 6)

    assert jf.sample_size(Die, 0.3).n == jf.sample_size(jf.Binomial, 0.3, test_value=1 / 6).n


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"family": jf.GLM}, "one of the classes"),
        ({"family": jf.TTest.from_t(2, 30)}, "without data"),
        ({"n": 1}, "at least 2"),
        ({"n": 20.5}, "whole number"),
        ({"n": 1e11}, "at most"),
        ({"n": [10, 20, 30]}, "evidence_curves"),
        ({"family": jf.Correlation, "n": (10, 20)}, "number of groups"),
        ({"effect": [0.1, 0.2]}, "single number"),
        ({"family": jf.Binomial, "effect": 1.2}, "not a possible proportion"),
        ({"family": jf.Binomial, "effect": jf.Beta(), "n": 10**9}, "too large"),
        ({"test_value": 0.2}, "leave test_value out"),
        ({"null": jf.PeriNull([0.1, 0.2])}, "not arrays"),
        ({"alternative": jf.Beta()}, "prior on a proportion"),
        ({"effect": jf.StudentT(0, 1, 0.3)}, "lighter tails"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        jf.sampling_distribution(**{"family": jf.TTest, "effect": 0.3, "n": 30} | arguments)
