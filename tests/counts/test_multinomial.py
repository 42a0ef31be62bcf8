"""Counts of categories, against closed forms and exact fractions."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jeffreys as jf

STRESSES = [15, 11, 14, 17, 5, 11, 10, 4, 8, 10, 7, 9, 11, 3, 6, 1, 1, 4]


def falling(size):
    return jf.Order(" > ".join(f"p{at + 1}" for at in range(size)))


def against_free(counts, order):
    return jf.bayes_factor(jf.Multinomial(counts), order, jf.Dirichlet()).log_bf10


@pytest.mark.parametrize(
    ("counts", "order", "expected"),
    [
        (STRESSES, falling(18), 5.1295401085),
        ([315, 108, 101, 32], falling(4), 2.8003241795),
        ([3, 4, 10, 11, 7, 30], jf.Order("p1 < p2; p3 = p4 < p6; p5 < p6"), 2.4254106945),
    ],
)
def test_the_examples_of_multibridge_by_exact_fractions(counts, order, expected):
    assert against_free(counts, order) == pytest.approx(expected, abs=1e-8)


def test_free_and_expected_shares_against_scipy():
    counts, a = [315, 108, 101, 0], [2, 1, 0.5, 3]
    study = jf.Multinomial(counts, expected=[9, 3, 3, 1])
    null = stats.multinomial.logpmf(counts, 524, np.array([9, 3, 3, 1]) / 16)
    for prior, each in ((None, [1] * 4), (jf.Dirichlet(a), a)):
        expected = stats.dirichlet_multinomial.logpmf(counts, each, 524) - null
        assert jf.bayes_factor(study, prior).log_bf10 == pytest.approx(expected, abs=1e-10)
    assert jf.posterior(study, parameter="shares[p2]").interval() == pytest.approx(
        stats.beta.interval(0.95, 109, 419)
    )


@pytest.mark.parametrize("counts", [(0, 7), (10**6, 0), (0, 10**6), (499_000, 501_000), (400_000, 600_000)])
@pytest.mark.parametrize("a", [1, 0.1])
def test_two_categories_are_a_one_sided_binomial_test(counts, a):
    expected = jf.bayes_factor(jf.Binomial(counts[0], sum(counts)), jf.Beta(a, a).greater()).log_bf10
    found = jf.bayes_factor(jf.Multinomial(counts), jf.Dirichlet(a).ordered("p1 > p2"))
    assert found.log_bf10 == pytest.approx(expected, abs=1e-7, rel=1e-11)


def test_an_order_that_the_counts_contradict():
    # With every observation in the last of K falling categories, the evidence is Kⁿ times less than a
    # free Dirichlet's: the least of K uniform spacings is one of them over K.
    assert against_free([0, 0, 0, 0, 5000], falling(5)) == pytest.approx(-5000 * math.log(5), abs=1e-7)


def test_a_partial_order_is_the_mean_of_its_rankings():
    counts, order = [40, 3, 25, 0], jf.Order("p1 > p3, p2 > p3, p2 > p4")
    rankings = [
        against_free([counts[at] for at in ranking], falling(4))
        for ranking in itertools.permutations(range(4))
        if all(ranking.index(a) < ranking.index(b) for a, b in [(0, 2), (1, 2), (1, 3)])
    ]
    assert against_free(counts, order) == pytest.approx(np.log(np.exp(rankings).mean()), abs=1e-7)


def test_each_category_is_the_least_in_some_share_of_cases():
    names = [f"p{at + 1}" for at in range(4)]
    orders = [jf.Order(f"({', '.join(set(names) - {name})}) > {name}") for name in names]
    assert np.mean([np.exp(against_free([9, 4, 0, 6], each)) for each in orders]) == pytest.approx(1)


def test_equal_categories_are_the_default_null():
    found = jf.bayes_factor(jf.Multinomial([3, 9, 5]), jf.Order("p1 = p2 = p3"))
    assert found.log_bf10 == pytest.approx(0, abs=1e-12)


def test_labels_are_matched():
    answers = pd.Series(["no"] * 9 + ["yes"] * 14 + [None] * 2)
    expected = {"unsure": 0.2, "no": 0.5, "yes": 0.3}
    plain = jf.bayes_factor(jf.Multinomial([0, 9, 14], [2, 5, 3]), jf.Dirichlet([3, 2, 1])).log_bf10
    for study in (
        jf.Multinomial(answers.value_counts(dropna=False), expected),
        jf.Multinomial({"yes": 14, "no": 9, "Total": 23}, pd.Series(expected)),
        jf.Multinomial.from_frame({"answer": answers}, "answer", expected),
    ):
        prior = jf.Dirichlet({"yes": 1, "no": 2, "unsure": 3})
        assert jf.bayes_factor(pickle.loads(pickle.dumps(study)), prior).log_bf10 == pytest.approx(plain)
    assert study.dropped == 2
    with pytest.raises(ValueError, match="sorts the categories"):
        jf.Multinomial(answers.value_counts(), [0.6, 0.4])


@pytest.mark.parametrize(
    ("counts", "expected", "hypothesis", "words"),
    [
        ([5], None, None, "two or more"),
        ([0, 0], None, None, "every count is 0"),
        ([0.4, 0.6], None, None, "whole number"),
        ([[1, 2], [3, 4]], None, None, "two or more"),
        ([1, 2, 3], [1, 1], None, "one number for each"),
        ([1, 2, 3], [0.2, 0.3, 0.4], None, "sum to 1"),
        ({"a": 1, "b": 2}, {"a": 1, "c": 1}, None, "one number for each"),
        ([1, 2, 3], None, jf.Order("1 > 2"), "no category"),
        ([1, 2, 3], None, jf.Cauchy(), "not a hypothesis"),
        ([1, 2, 3], None, jf.Dirichlet(0.5).ordered("p1 = p2 < p3"), "concentrations above"),
    ],
)
def test_refusals(counts, expected, hypothesis, words):
    with pytest.raises(ValueError, match=words):
        jf.bayes_factor(jf.Multinomial(counts, expected), hypothesis)


def test_an_order_and_the_free_shares_change_their_concentration_together():
    votes, order = jf.Multinomial({"yes": 40, "no": 25, "unsure": 12}), jf.Order("yes > no")
    # The share of yes among the two is Beta(40 + a, 25 + a).
    expected = [np.log(2 * stats.beta(40 + a, 25 + a).sf(0.5)) for a in (1, 10)]
    assert jf.robustness(votes, order, jf.Dirichlet(), scale=[1, 10]).values == pytest.approx(expected)
    assert "held for every prior scale" in jf.bayes_factor(votes, order, jf.Dirichlet()).sentence()


def test_a_column_of_observations_is_not_taken_for_counts():
    with pytest.raises(ValueError, match="from_frame"):
        jf.Multinomial(pd.Series([1, 2, 3, 3] * 5, name="rating"))
