"""How an order is read, whatever the study."""

import pickle

import pytest

import jeffreys as jf


@pytest.mark.parametrize(
    ("text", "groups", "pairs"),
    [
        ("a > b = c", [["a"], ["b", "c"]], [(0, 1)]),
        ("a<b<=c", [["c"], ["b"], ["a"]], [(0, 1), (1, 2)]),
        ("a > b, a > c", [["a"], ["b"], ["c"]], [(0, 1), (0, 2)]),
        ("(b, c) < a", [["a"], ["b"], ["c"]], [(0, 1), (0, 2)]),
        ("a > b > c & a > c", [["a"], ["b"], ["c"]], [(0, 1), (1, 2)]),
        ("a = b, c == d, b = c", [["a", "b", "c", "d"]], []),
        ("beta[age, 1] > C(x)[<5]:b[no]", [["beta[age, 1]"], ["C(x)[<5]:b[no]"]], [(0, 1)]),
        ("`<18` > low dose > -1", [["<18"], ["low dose"], ["-1"]], [(0, 1), (1, 2)]),
    ],
)
def test_groups_and_pairs(text, groups, pairs):
    order = pickle.loads(pickle.dumps(jf.Order(text)))
    assert (list(map(list, order.groups)), list(order.pairs), str(order)) == (groups, pairs, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a > b > c > a", "contradicts"),
        ("a > b, b = a", "contradicts"),
        ("a = a", "itself"),
        ("a > b, c", "two or more"),
        ("a != b", "two or more"),
        ("", "two or more"),
        ("a > > b", "each side"),
        ("a > (b > c)", "each side"),
        ("a > (b, c", "partner"),
        (["a", "b"], "is text"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        jf.Order(text)


def test_names_find_their_labels():
    assert jf.Order(".5 < 1.0 = 2").places([0.5, 1, 2]) == [[1, 2], [0]]
    with pytest.raises(ValueError, match="no level 'c'; the levels are: 'a', 'b'"):
        jf.Order("a > c").places(["a", "b"])
    with pytest.raises(ValueError, match="two ways"):
        jf.Order("1 > 1.0").places([1, 2])
