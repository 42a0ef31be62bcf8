"""The rule over log g against a closed form."""

import math

import numpy as np
import pytest

import jeffreys as jf
from jeffreys.hypotheses.g_rule import GRule


@pytest.mark.parametrize(("spacing", "tolerance"), [(1.2, 3e-6), (0.7, 1e-12)])
@pytest.mark.parametrize("columns", [1, 7, 400])
def test_the_narrowest_integrand_is_a_gamma_function(columns, spacing, tolerance):
    """Under g ~ InvGamma(1/2, rate), the mean of g^(−k/2) is Γ((k + 1)/2) / (√π rate^(k/2))."""
    rule = GRule(jf.ZellnerSiow(1).piece(50.0), columns, spacing)
    log_g = rule.nodes(-20, 80)
    found = np.logaddexp.reduce(rule.log_masses(log_g) - columns / 2 * log_g)
    exact = math.lgamma((columns + 1) / 2) - math.log(math.pi) / 2 - columns / 2 * math.log(25)
    assert found == pytest.approx(exact, abs=tolerance)


def test_a_fixed_g_is_one_node_with_all_the_mass():
    rule = GRule(jf.GPrior(30).piece(50.0), 3, 1.0)
    assert rule.nodes(-20, 80) == pytest.approx([math.log(30)])
    assert rule.log_masses(rule.nodes(-20, 80)) == 0
