"""The tape agrees with PyTensor, and reusing a graph's structure never reuses its numbers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import arviz
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import signal, stats

from bridgestats import marginal_likelihood
from bridgestats.adapter.density import Density, Layout
from bridgestats.adapter.graphs import Cache, Graph
from bridgestats.adapter.parameters import Parameters
from bridgestats.mixing import mixing
from bridgestats.tape import machine

MATRIX = np.random.default_rng(0).normal(size=(4, 4))
UNARY = (
    "exp expm1 log log1p sqrt sigmoid softplus sin cos tan tanh arctan erf erfc erfcx gammaln sqr reciprocal"
)
EXPRESSIONS = {
    **{name: getattr(pt, name) for name in UNARY.split()},
    "far erfcx": lambda x: pt.log(pt.erfcx(40 * x)),
    "negative gammaln": lambda x: pt.gammaln(-x),
    "log1mexp": lambda x: pt.log1mexp(-2 * x),
    "arithmetic": lambda x: (x - x[0]) / x[1] + x ** x[2] * pt.arctan2(x, x[3]),
    "choices": lambda x: pt.switch((x > 0.5) & ~(x >= 0.8) | pt.isinf(x), abs(x - 0.6), pt.clip(x, 0.2, 0.4)),
    "branch not taken": lambda x: pt.switch(x > 0.5, pt.sqrt(x - 0.5), x),
    "reductions": lambda x: pt.outer(x, x).max(axis=0) * x.prod() + x.min() + pt.cumsum(x),
    "softmax": lambda x: pt.special.softmax(x) + pt.logsumexp(900 * x),
    "indexing": lambda x: pt.concatenate([x[[3, 3]], x[::-2]]) * pt.stack([x[0], 2, x[1], 3]),
    "updates": lambda x: x[[0, 0, 2]].inc(x[1:] ** 2)[1:3].set(x[0] * x[3]),
    "products": lambda x: MATRIX @ x * (x @ x) + (x.reshape((2, 2)) @ x.reshape((2, 2)).T).ravel(),
    "lower solve": lambda x: pt.linalg.solve_triangular(np.tril(MATRIX) * x, x**2, lower=True),
    "upper solve": lambda x: pt.linalg.solve_triangular(np.triu(MATRIX) * x, x**2, lower=False),
    "cholesky": lambda x: pt.linalg.cholesky(pt.outer(x, x) + MATRIX @ MATRIX.T).sum(axis=0),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_tape_matches_pytensor_and_finite_differences(name):
    x = pt.dvector()
    density = Density(Graph([x], [(EXPRESSIONS[name](x) * [1, -2, 3, 0.5]).sum()]), Layout(("x",), ((4,),)))
    tape, step = density.tape, 1e-6 * np.eye(4)
    for point in np.random.default_rng(1).uniform(0.05, 0.95, (5, 4)):
        block = machine.workspace(tape.code, tape.registers, tape.result)
        value, gradient = np.empty(1), np.empty(4)
        callback = machine.sampler_callbacks()[0].ctypes
        pointers = [array.ctypes.data_as(callback.argtypes[1]) for array in (point, gradient, value)]
        assert callback(4, *pointers, block.ctypes.data) == 0
        assert value[0] == density(point[None])[0] == pytest.approx(density.graph(point)[0], rel=1e-11)
        assert gradient == pytest.approx(
            (density(point + step) - density(point - step)) / 2e-6, rel=1e-5, abs=1e-6
        )


def normal_mean(y, sd, family=pm.Normal):
    with pm.Model() as model:
        mu = family("mu", 0, sd)
        pm.Deterministic("shifted", mu + pm.Data("shift", 1.0))
        pm.Normal("y", mu, observed=pm.Data("data", y))
    return model


def structure(model):
    return Parameters(model).density().graph.structure


def test_structure_is_shared_across_numbers_and_lengths_but_not_operations():
    first = structure(normal_mean([0.1, 0.2], 0.3))
    assert structure(normal_mean([1.0, 2.0, 3.0], 0.7)) is first
    assert structure(normal_mean([0.1, 0.2], 0.3, pm.Cauchy)) is not first


def test_the_cache_is_bounded():
    cache = Cache(2)
    assert [cache.get(key, lambda i=i: i) for i, key in enumerate("abacab")] == [0, 1, 0, 3, 0, 5]


def test_refits_in_threads_are_right_and_repeatable():
    rng = np.random.default_rng(0)
    inputs = [(rng.normal(size=n), sd) for n, sd in [(2, 0.3), (5, 0.7), (5, 1.0), (9, 2.0), (1, 3)]]

    def fit(model):
        return marginal_likelihood(model, random_seed=7)

    with ThreadPoolExecutor(3) as pool:
        estimates = list(pool.map(fit, [normal_mean(*each) for each in inputs]))
    for (y, sd), estimate in zip(inputs, estimates, strict=True):
        truth = stats.multivariate_normal.logpdf(y, cov=sd**2 + np.eye(len(y)))
        assert estimate.log_marginal == pytest.approx(truth, abs=4 * estimate.error)
        assert estimate == fit(normal_mean(y, sd))


def test_the_trace_pickles_and_keeps_the_data_of_its_fit():
    model = normal_mean([0.5], 1.0)
    estimate = marginal_likelihood(model, random_seed=0, progressbar=True)
    pm.set_data({"shift": 5.0}, model=model)
    trace = pickle.loads(pickle.dumps(estimate)).trace
    np.testing.assert_allclose(trace["posterior"]["shifted"], trace["posterior"]["mu"] + 1)
    assert float(trace["posterior"]["mu"].mean()) == pytest.approx(0.25, abs=0.06)  # The conjugate mean.
    assert not trace["sample_stats"]["diverging"].any()


def test_a_poor_fit_is_repeated_and_a_target_error_brings_more_draws():
    model = normal_mean([0.5], 1.0)
    repeated = marginal_likelihood(model, random_seed=0, chains=2, draws=60)
    assert repeated.reliable
    assert repeated.diagnostics.draws > 120
    precise = marginal_likelihood(model, random_seed=0, target_error=1e-5)
    assert precise.diagnostics.draws > 4000
    assert abs(precise.log_marginal - stats.norm.logpdf(0.5, 0, np.sqrt(2))) < 4 * precise.error <= 4e-5


def test_an_untested_nutpie_is_driven_through_its_public_functions(monkeypatch):
    model = normal_mean([0.5], 1.0)
    private = marginal_likelihood(model, random_seed=0, chains=2)
    monkeypatch.setattr(nutpie, "__version__", "0.99.0")
    monkeypatch.delattr(nutpie._lib, "PyMcModel")
    public = marginal_likelihood(model, random_seed=0, chains=2)
    assert public == private
    assert public.log_marginal == pytest.approx(stats.norm.logpdf(0.5, 0, np.sqrt(2)), abs=4 * public.error)


def test_progress_is_printed_as_lines_when_redirected(capsys):
    marginal_likelihood(normal_mean([0.5], 1.0), random_seed=0, progressbar=True)
    out, err = capsys.readouterr()
    assert not out
    assert {"Sampling", "Bridge sampling"} <= {line.partition(":")[0] for line in err.splitlines()}
    assert "\x1b" not in err


def test_mixing_matches_arviz():
    chains = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 2000)), axis=1)
    chains[0] += 0.3
    (r_hat,), (ess,) = mixing(chains[None])
    assert r_hat == pytest.approx(arviz.rhat(chains, method="split"), abs=1e-3)
    assert ess == pytest.approx(arviz.ess(chains, method="mean"), rel=0.03)
