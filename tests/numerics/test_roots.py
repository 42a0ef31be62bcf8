"""The safeguarded Newton method, against roots known in closed form."""

import numpy as np
from numpy.testing import assert_allclose

from jeffreys.numerics.roots import bracketed_root


def test_bisection_takes_over_where_newton_diverges():
    roots = np.array([-3.0, 0.0, 0.5, 40.0])

    def arctangent(at, which):
        return np.arctan(at - roots[which]), 1 / (1 + (at - roots[which]) ** 2)

    ends = np.full(4, 100.0)
    assert_allclose(bracketed_root(arctangent, -ends, ends, 0.9 * ends, tolerance=1e-9), roots, atol=1e-14)


def test_a_falling_function_has_its_bracket_reversed():
    squares = np.array([2.0, 3.0, 1e-6])

    def falling(at, which):
        return squares[which] - at**2, -2 * at

    found = bracketed_root(falling, np.full(3, 2.0), np.zeros(3), np.zeros(3), step_tolerance=1e-12)
    assert_allclose(found, np.sqrt(squares), rtol=1e-14)


def test_an_exact_root_with_no_slope_is_kept():
    found = bracketed_root(lambda at, _: (at**3, 3 * at**2), -np.ones(1), np.full(1, 2.0), np.zeros(1))
    assert found == 0
