"""Adaptive quadrature against closed forms."""

import math

import numpy as np
import pytest
from scipy.special import gammaln, log_ndtr

from jeffreys.numerics.adaptive import NotConverged, edges_around, integrate


def test_a_batch_of_gamma_functions_lies_within_its_errors():
    shapes = np.array([0.01, 0.5, 3.0, 1e3, 1e7])[:, None]
    edges = edges_around([(np.log(shapes), shapes**-0.5)], -math.inf, math.inf)
    found = integrate(lambda at, rows: shapes[rows] * at - np.exp(at), edges)
    exact = gammaln(shapes[:, 0])
    # The reported error leaves out the rounding of the rule's own weights.
    assert (np.abs(found.log_value - exact) <= found.error + 1e-13).all()
    assert (found.error < 1e-9 + 1e-10 * np.abs(exact)).all()


def test_mass_against_a_bound_is_found_far_into_a_normal_tail():
    found = integrate(lambda at, _: -(at**2) / 2, edges_around([(0.0, 1.0)], 200.0, math.inf))
    assert found.log_value[0] == pytest.approx(log_ndtr(-200) + math.log(math.tau) / 2, abs=1e-8)


def test_a_wrong_guess_at_the_peak_costs_no_accuracy():
    found = integrate(lambda at, _: -(((at - 37) / 0.01) ** 2) / 2, edges_around([(0.0, 5.0)], -1e3, 1e3))
    assert found.log_value[0] == pytest.approx(math.log(0.01 * math.sqrt(math.tau)), abs=1e-9)


def test_an_integrand_that_never_settles_is_refused():
    with pytest.raises(NotConverged):
        integrate(lambda at, _: 3 * np.sin(1e9 * at), np.array([[0.0, 1.0]]))
