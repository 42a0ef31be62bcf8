"""The rank tests against reference values, closed forms, and plain integrals that share nothing with them."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import jeffreys as jf

# Dobson (1983), and Cushny and Peebles (1905).
PLANTS = (
    [6.31, 5.12, 5.54, 5.5, 5.37, 5.29, 4.92, 6.15, 5.8, 5.26],
    [4.81, 4.17, 4.41, 3.59, 5.87, 3.83, 6.03, 4.89, 4.32, 4.69],
)
SLEEP = (
    [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4],
    [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2],
)


def log_bf(study, *hypotheses):
    return jf.bayes_factor(study, *hypotheses).log_bf10


def test_reference_values(maize):
    # Each by extrapolated cumulative trapezoids and by Chebyshev collocation.
    teeth, i = jf.MannWhitney.from_frame(jf.datasets.tooth_growth(), "len", "supp"), np.arange(500)
    large = jf.MannWhitney(0.2 + special.ndtri((i + 0.5) / 500), special.ndtri((i + 0.25) / 500))
    found = [
        log_bf(jf.MannWhitney(*PLANTS)),
        log_bf(teeth),
        log_bf(teeth, jf.Cauchy().greater()),
        log_bf(large, jf.Point(0.2)),
        log_bf(jf.SignedRank(*maize)),
        log_bf(jf.SignedRank(*SLEEP)),
        log_bf(jf.SignedRank(np.subtract(*SLEEP))),
    ]
    expected = [1.896069294, -0.0949042316, 0.5366545628, 5.1235200146, 0.323927182, 4.509462455, 4.509462455]
    assert found == pytest.approx(expected, abs=1e-8)
    assert teeth.u == stats.mannwhitneyu(*teeth.samples).statistic


def apart(delta, n1, n2):
    """The log likelihood ratio of groups that do not overlap, as an integral over the lower one's maximum."""
    z = np.linspace(-25, 25, 12_501)
    logs = stats.norm.logpdf(z + delta / 2) + (n2 - 1) * special.log_ndtr(z + delta / 2)
    logs += n1 * special.log_ndtr(delta / 2 - z)
    return special.logsumexp(logs) + np.log(0.004) - special.betaln(n1 + 1, n2)


@pytest.mark.parametrize(("n1", "n2"), [(1, 4), (40, 25)])
def test_groups_that_do_not_overlap(n1, n2):
    study = jf.MannWhitney(np.arange(n1) + 100.5, np.arange(n2) + 0.5)
    for delta in (-6, -1, 2, 9):
        assert log_bf(study, jf.Point(delta)) == pytest.approx(apart(delta, n1, n2), abs=1e-8)
    limit = apart(30, n1, n2)
    angles = np.arctan(np.array([-8, 0, 2, 6, 30]) * 2**0.5)
    parts = [
        integrate.fixed_quad(np.vectorize(lambda a: np.exp(apart(np.tan(a) / 2**0.5, n1, n2))), *ends, n=40)[
            0
        ]
        for ends in itertools.pairwise(angles)
    ]
    whole = np.log((sum(parts) + np.exp(limit) * (np.pi / 2 - angles[-1])) / np.pi)
    assert log_bf(study) == pytest.approx(whole, abs=1e-7)
    assert jf.max_bayes_factor(study).log_bf10 == pytest.approx(limit)
    assert jf.posterior(study).mean() == np.inf
    assert jf.posterior(study, jf.Normal(0, 1)).sd() < 1


def test_differences_of_one_sign():
    # The probability that all n are positive is Φ(δ)ⁿ, whatever their order.
    study = jf.SignedRank(-np.arange(1, 101.0))
    assert log_bf(study, jf.Point(1.5)) == pytest.approx(100 * np.log(2 * special.ndtr(-1.5)), abs=1e-8)
    # Under a standard normal prior, Φ(δ) is uniform.
    assert log_bf(study, jf.Normal(0, 1)) == pytest.approx(100 * np.log(2) - np.log(101), abs=1e-8)
    assert log_bf(study, jf.Normal(0, 1).greater()) == pytest.approx(-np.log(101), abs=1e-8)
    assert log_bf(jf.Joint([study, study]), jf.Point(3)) == pytest.approx(2 * log_bf(study, jf.Point(3)))


def ratings(delta, first, second):
    """The log probability of the order, over the least latent value of each rating, on a plain grid."""
    z = np.linspace(-2.5, 2.5, 700)
    cdfs, pdfs = ([f(z - sign * delta / 2) for sign in (1, -1)] for f in (special.ndtr, stats.norm.pdf))
    logs = first[0] * np.log(cdfs[0]) + second[0] * np.log(cdfs[1])
    for number, counts in enumerate(zip(first[1:], second[1:], strict=True), 2):
        is_last = number == len(first)
        masses = [np.maximum((1 if is_last else cdf) - cdf[:, None], 1e-300) for cdf in cdfs]
        block = sum(n * np.log(mass) for n, mass in zip(counts, masses, strict=True))
        block += np.log(
            sum(n * pdf[:, None] / mass for n, pdf, mass in zip(counts, pdfs, masses, strict=True))
        )
        logs = special.logsumexp(logs[:, None] + block, 0) + np.log(z[1] - z[0])
    return logs.item()


def test_five_thousand_ratings():
    first, second = [200, 500, 800, 700, 300], [260, 540, 790, 650, 260]
    study = jf.MannWhitney(np.repeat(range(1, 6), first), np.repeat(range(1, 6), second))
    for delta in (-0.7, 0.1):
        found = jf.evidence(study, jf.Point(delta)).log_marginal
        assert found == pytest.approx(ratings(delta, first, second), abs=1e-7)


def test_ten_thousand_untied_values():
    # Hoeffding's formula: the ratio is a mean over normal order statistics, and here its log is nearly normal.
    rng, n, delta = np.random.default_rng(4), 10_000, 0.05
    x, y = rng.normal([[delta], [0]], 1, (2, n // 2))
    sides, below = np.where(np.argsort(np.append(x, y)) < n // 2, delta, -delta) / 2, np.arange(n)[:, None]
    share = (below + 1) / (n + 1)
    centre = special.ndtri(share)
    z = centre + np.sqrt(share * (1 - share) / n) / stats.norm.pdf(centre) * np.linspace(-12, 12, 61)
    logs = below * special.log_ndtr(z) + (n - 1 - below) * special.log_ndtr(-z) - z**2 / 2
    mean = sides @ (special.softmax(logs, 1) * z).sum(1)
    variance = np.var(np.sort(rng.normal(size=(1000, n))) @ sides)
    expected = mean + variance / 2 - n * delta**2 / 8
    assert abs(log_bf(jf.MannWhitney(x, y), jf.Point(delta)) - expected) < 0.1 * variance < 1e-3


@pytest.mark.parametrize("delta", [-2.5, 0.7])
def test_a_tie_is_the_sum_of_the_orders_within_it(delta):
    def probability(study):
        return np.exp(jf.evidence(study, jf.Point(delta)).log_marginal)

    orders = list(itertools.permutations([2.1, 2.2, 2.3]))
    untied = sum(probability(jf.MannWhitney([1, a, b, 4], [0, c, 3])) for a, b, c in orders)
    assert probability(jf.MannWhitney([1, 2, 2, 4], [0, 2, 3])) == pytest.approx(untied, rel=1e-8)
    untied = sum(
        probability(jf.SignedRank([zero, a, b, -c, 3])) for a, b, c in orders for zero in (-0.1, 0.1)
    )
    assert probability(jf.SignedRank([0, 2, 2, -2, 3])) == pytest.approx(untied, rel=1e-8)


def test_only_the_order_counts(maize):
    expected = log_bf(jf.MannWhitney(*maize), jf.Cauchy().greater())
    assert log_bf(jf.MannWhitney(*-np.exp(maize)), jf.Cauchy().less()) == pytest.approx(expected, abs=1e-8)


def test_signed_ranks_from_a_frame():
    rows = pd.DataFrame(
        {"extra": np.ravel(SLEEP), "drug": np.repeat([2, 1], 10), "id": np.tile(range(10), 2)}
    )
    study = jf.SignedRank.from_frame(rows, "extra", "drug", subject="id", order=[2, 1], mu=1)
    expected = jf.SignedRank(np.subtract(*SLEEP).round(1), mu=1)
    assert log_bf(study, jf.Cauchy().greater()) == pytest.approx(log_bf(expected, jf.Cauchy().greater()))


@pytest.mark.parametrize(("tau", "n", "expected"), [(0.28, 40, 1.5597061574), (-0.1, 20, -1.0738270504)])
def test_kendall_has_the_values_of_jasps_bstats(tau, n, expected):
    assert log_bf(jf.Kendall.from_tau(tau, n)) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("kappa", "tau", "n"), [(0.01, 0.3, 50), (2, 1, 12), (1, 0.4, 300)])
def test_kendall_by_an_integral_over_the_latent_correlation(kappa, tau, n):
    statistic = tau * n * (n - 1) / 2 / np.sqrt(n * (n - 1) * (2 * n + 5) / 18)

    def ratio(rho):
        mean = 1.5 * np.sqrt(n) * 2 / np.pi * np.arcsin(rho)
        return np.exp(mean * (statistic - mean / 2))

    prior = stats.beta(1 / kappa, 1 / kappa, -1, 2)
    expected = np.log(2 * integrate.quad(lambda q: ratio(prior.ppf(q)), 0, 0.5, epsabs=0, epsrel=1e-9)[0])
    assert log_bf(jf.Kendall.from_tau(tau, n), jf.StretchedBeta(kappa).less()) == pytest.approx(
        expected, abs=1e-7
    )


def test_kendall_from_pairs(maize):
    assert jf.Kendall(*maize).tau == pytest.approx(stats.kendalltau(*maize).statistic)
    assert "ties that make its variance" in str(jf.Kendall([0, 0, 1, 1] * 9, [0, 1, 1, 1] * 9))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: jf.MannWhitney([3, 3], [3, 3, 3]), "tied"),
        (lambda: jf.MannWhitney([np.nan], [1, 2]), "at least one"),
        (lambda: jf.SignedRank([0.3, 2], [0.1 + 0.2, 2]), "zero"),
        (lambda: jf.Kendall([1, 2, 3], [5, 5, 5]), "tied"),
        (lambda: jf.Kendall.from_tau(1.2, 30), "between"),
        (lambda: log_bf(jf.MannWhitney(*PLANTS), jf.Normal(50, 0.1)), "too far"),
        (lambda: jf.Joint([jf.MannWhitney(*PLANTS), jf.TTest(*PLANTS)]), "one kind of effect"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_kendall_allows_for_many_ties_as_scipys_statistic_does():
    x, y = np.random.default_rng(0).integers(3, size=(2, 600))
    y = np.where(np.arange(600) < 80, x, y)
    z = stats.norm.isf(stats.kendalltau(x, y).pvalue / 2)
    # The best point predicts the statistic exactly.
    assert jf.max_bayes_factor(jf.Kendall(x, y)).log_bf10 == pytest.approx(z**2 / 2, rel=0.01)


@pytest.mark.parametrize("levels", [["low", "mid", "high"], [9, 5, 1]])
def test_ordered_categories_keep_their_own_order(levels):
    codes = np.array([2, 1, 2, -1, 2, 0, 1, 0, 0, 1])
    ratings = pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True))
    numbers, times = np.where(codes < 0, np.nan, codes), np.arange(10)
    frame = pd.DataFrame({"rating": ratings, "arm": times // 5})
    expected = stats.mannwhitneyu(numbers[:5], numbers[5:], nan_policy="omit").statistic
    study = jf.MannWhitney(ratings[:5], ratings[5:].array)
    assert study.u == jf.MannWhitney.from_frame(frame, "rating", "arm").u == expected
    assert study.pooled(ratings[:5], ratings[5:]).u == study.pooled(study).u == 4 * expected
    tau = stats.kendalltau(numbers, times, nan_policy="omit").statistic
    assert jf.Kendall(ratings, times).tau == pytest.approx(tau)
    turned = ratings.cat.reorder_categories(levels[::-1])
    with pytest.raises(ValueError, match="same categories"):
        jf.MannWhitney(ratings, turned)
    with pytest.raises(ValueError, match="same categories"):
        jf.Kendall(ratings, times).pooled(jf.Kendall(turned, times))
