"""The lattice rule, its error and its change of variables, against closed forms."""

import math

import numpy as np
import pytest
from scipy import special, stats

from jeffreys.numerics.lattice import LatticeEstimate, LatticeIntegral, shifted_lattices
from jeffreys.numerics.transport import find_peaks


def integral(log_density, starts):
    return LatticeIntegral(log_density, find_peaks(log_density, np.array(starts, float)), cost=1e-6)


@pytest.mark.parametrize("dimensions", [1, 5, 40])
def test_each_copy_has_one_point_in_every_slice_of_every_axis(dimensions):
    cube = shifted_lattices(dimensions, 64, 3, np.random.default_rng(0)).reshape(3, 64, dimensions)
    assert (np.sort((64 * cube).astype(int), axis=1) == np.arange(64)[:, None]).all()


def test_the_error_is_four_standard_errors():
    """Over many shifts, of Π exp(x), whose integral over the unit cube is (e − 1)³."""
    rng = np.random.default_rng(1)
    found = [LatticeEstimate.of(shifted_lattices(3, 128, 16, rng).sum(1), 16)[:2] for _ in range(500)]
    values, errors = np.transpose(found)
    gaps = values - 3 * math.log(math.e - 1)
    assert np.sqrt(np.mean(errors**2) / np.mean(gaps**2)) == pytest.approx(4, rel=0.1)
    assert np.mean(np.abs(gaps) > errors) < 0.01


def test_skewed_and_correlated_coordinates_give_a_product_of_gamma_functions():
    shapes, mixing = np.array([0.7, 2.0, 30.0]), np.array([[1, 0.5, 0], [0, 2, -0.4], [0.3, 0, 1]])

    def log_density(points):
        logs = np.minimum(points @ mixing, 300)
        return logs @ shapes - np.exp(logs).sum(1)

    found = integral(log_density, [[0, 0, 0]])
    exact = special.gammaln(shapes).sum() - np.linalg.slogdet(mixing)[1]
    assert abs(found.log_value - exact) <= found.error <= 0.005
    points, weights = found.nodes(4096)
    assert weights @ points @ mixing == pytest.approx(special.digamma(shapes), abs=0.02)


def test_both_of_two_distant_peaks_are_counted():
    def log_density(points):
        return np.logaddexp(stats.norm.logpdf(points, -6).sum(1), stats.norm.logpdf(points, 5, 0.5).sum(1))

    found = integral(log_density, [[-4, -4], [4, 4], [6, 6]])
    assert abs(found.log_value - math.log(2)) <= found.error <= 0.005
