"""The marginal likelihood from a likelihood and a prior transform, as nested samplers take them."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from bridgestats._types import Floats, LogDensity, Seed
from bridgestats.batches import in_batches, one_for_each
from bridgestats.estimator import DEFAULT_BUDGET, Precision, generator
from bridgestats.modes import population
from bridgestats.modes.survey import Target
from bridgestats.modes.symmetry import Labels
from bridgestats.progress import counted, reporter
from bridgestats.proposals.flow import Flow, standard_normal
from bridgestats.results import Estimate

_BATCH = 1024
_SHAPE = 4, 1024


def from_prior(
    log_likelihood: Callable[[Floats], ArrayLike],
    transform: Callable[[Floats], ArrayLike],
    dimensions: int,
    *,
    random_seed: Seed = None,
    target_error: float | None = None,
    max_evaluations: int = DEFAULT_BUDGET,
    progressbar: bool = False,
) -> Estimate:
    """Estimate a log marginal likelihood by tempering from the prior, with no gradient and without PyMC.

    Parameters
    ----------
    log_likelihood : callable
        Maps parameters shaped (point, parameter) to values shaped (point,), with every constant kept.
        It gives -inf, never NaN, where the likelihood is zero.
    transform : callable
        Maps points of the unit cube, shaped (point, dimension), to parameters that then follow the prior.
    dimensions : int
        The dimension of that cube, at most 50.
    random_seed, target_error, max_evaluations, progressbar
        As for `from_draws`.

    Returns
    -------
    Estimate
        Check its ``reliable`` before using it. Its ``trace`` has posterior draws of "parameters".

    Raises
    ------
    ValueError
        If a shape is wrong, a function mixes up the rows, or the likelihood is undefined for part of the prior or
        zero for nearly all of it.

    References
    ----------
    Del Moral, Doucet and Jasra (2006), Journal of the Royal Statistical Society B 68.

    Examples
    --------
    Two normal peaks, each of mass 1, under a uniform prior on (−10, 10):

    >>> import numpy as np
    >>> from scipy.stats import norm
    >>> import bridgestats
    >>> def log_likelihood(x):
    ...     return np.logaddexp(norm.logpdf(x[:, 0], -5, 0.1), norm.logpdf(x[:, 0], 5, 0.5))
    >>> estimate = bridgestats.from_prior(log_likelihood, lambda u: 20 * u - 10, 1, random_seed=1)
    >>> print(f"{np.exp(estimate.log_marginal):.3f}", np.round(estimate.diagnostics.modes[:2], 1))
    0.100 [0.5 0.5]
    """
    precision, rng = Precision(target_error, max_evaluations), generator(random_seed)
    if not (isinstance(dimensions, Integral) and 1 <= dimensions <= population.MAX_SIZE):
        raise ValueError(
            f"dimensions must be an integer from 1 to {population.MAX_SIZE}, not {dimensions!r}. "
            "For more, write the model in PyMC and use marginal_likelihood."
        )

    def parameters_at(scores: Floats) -> Floats:
        values = np.asarray(transform(np.clip(ndtr(scores), 1e-300, 1 - 2**-53)), dtype=float)
        if values.ndim != 2 or len(values) != len(scores):
            raise ValueError(
                f"transform returned shape {values.shape} for points shaped {scores.shape}. "
                "It must return one row of parameters for each point."
            )
        return values

    def log_density(scores: Floats) -> Floats:
        """Of the cube's normal scores, on which the prior is a standard normal."""
        parameters = parameters_at(scores)
        values = one_for_each(log_likelihood, parameters, "log_likelihood")
        # Far in the prior's tails an overflow does no harm.
        undefined = ~(values < np.inf) & np.all(np.abs(scores) < 4.5, axis=1)
        if undefined.any():
            raise ValueError(
                f"log_likelihood is {values[undefined][0]} at {parameters[undefined][0]}. Return -inf where the "
                "likelihood is zero, and keep the prior to where it is defined."
            )
        return values + standard_normal(scores.T)

    _require_rowwise(log_density, dimensions)
    names = [f"parameter {i}" for i in range(dimensions)]
    with reporter(progressbar) as report:
        density = counted(lambda scores: in_batches(log_density, scores, _BATCH), report, "Tempering")
        columns = [np.arange(dimensions)]
        target = Target(
            density, None, Flow((), dimensions), Labels(columns, columns, [], np.zeros(dimensions, bool))
        )
        estimate, scores = population.integrate(target, names, _SHAPE, precision, rng)
    if np.mean(np.any(scores > 7.5, axis=2)) > 1e-3:
        estimate = estimate.noting(
            unresolved="the posterior lies where the unit cube has run out of digits, next to 1 (widen the prior)"
        )
    draws = in_batches(parameters_at, scores.reshape(-1, dimensions), _BATCH).reshape(*_SHAPE, -1)
    return replace(estimate, _build_trace=lambda: _as_trace(draws))


def _require_rowwise(log_density: LogDensity, dimensions: int) -> None:
    """A function written for one point, as most nested samplers take it, may run on a batch and mean something else."""
    scores = np.random.default_rng(0).normal(size=(128, dimensions))
    with np.errstate(all="ignore"):
        forwards, backwards = log_density(scores), log_density(scores[:0:-1])
    if not np.allclose(forwards[:0:-1], backwards, rtol=1e-4, atol=1e-4, equal_nan=True):
        raise ValueError(
            "A point's likelihood changes with its place in the batch. transform and log_likelihood must treat each "
            "row as one point, with no randomness: write u[:, 0], not u[0], for the first parameter."
        )


def _as_trace(draws: Floats) -> Any:
    from arviz_base import from_dict

    return from_dict({"posterior": {"parameters": draws}}, dims={"parameters": ["parameter"]})
