"""Bridge sampling from an array of draws and a log density."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from bridgestats._types import Floats, Seed
from bridgestats.batches import in_batches, one_for_each
from bridgestats.bounds import Bounds
from bridgestats.draws import Draws, require_enough, require_tractable, require_usable
from bridgestats.estimator import DEFAULT_BUDGET, Precision, bridge, generator
from bridgestats.progress import counted, reporter
from bridgestats.results import Estimate


def from_draws(
    draws: ArrayLike,
    log_density: Callable[[Floats], ArrayLike],
    *,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    random_seed: Seed = None,
    target_error: float | None = None,
    max_evaluations: int = DEFAULT_BUDGET,
    batch_size: int = 256,
    progressbar: bool = False,
) -> Estimate:
    """Estimate a log marginal likelihood from the posterior draws of any sampler.

    Parameters
    ----------
    draws : array_like
        Shaped (chain, draw, parameter) or (draw, parameter), in the order in which they were drawn.
    log_density : callable
        Maps points shaped (point, parameter) to log likelihood plus log prior, shaped (point,), with every
        constant kept. It takes the parameters as they are in `draws`, and includes no Jacobian.
    lower, upper : array_like, optional
        Bounds: one for all parameters or one for each. None or infinity means no bound.
    random_seed : int, SeedSequence or Generator, optional
        The same seed gives the same numbers.
    target_error : float, optional
        Add proposal points until the standard error is at most this.
    max_evaluations : int
        The most proposal points that a bridge may use in reaching `target_error`.
    batch_size : int
        The most points passed to `log_density` at once, which bounds its memory.
    progressbar : bool
        Whether to show progress.

    Returns
    -------
    Estimate
        Check its ``reliable`` before using it.

    Raises
    ------
    ValueError
        If a draw is not finite, is on or outside a bound, or has no density; or a shape is wrong.

    References
    ----------
    Meng and Wong (1996), Statistica Sinica 6.

    Examples
    --------
    The integral of x² exp(−x) over positive x is 2.

    >>> import numpy as np
    >>> import bridgestats
    >>> draws = np.random.default_rng(0).gamma(3, size=(4, 500, 1))
    >>> estimate = bridgestats.from_draws(draws, lambda x: 2 * np.log(x[:, 0]) - x[:, 0], lower=0, random_seed=1)
    >>> print(f"{np.exp(estimate.log_marginal):.2f}")
    2.00
    """
    precision, rng = Precision(target_error, max_evaluations), generator(random_seed)
    if not (isinstance(batch_size, Integral) and batch_size > 0):
        raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}.")
    points = _as_chains(draws)
    size = points.shape[2]
    names = [f"parameter {i}" for i in range(size)]
    low, high = _as_bound(lower, -np.inf, size), _as_bound(upper, np.inf, size)
    if empty := np.flatnonzero(~(low < high)).tolist():
        raise ValueError(f"The lower bound of {names[empty[0]]} must be a number below its upper bound.")
    bounds = Bounds(low, high)
    free = bounds.unconstrain(points)
    require_usable(free, names)
    _require_continuous(points, names)
    _require_free(points.reshape(-1, size))

    with reporter(progressbar) as report:
        counted_batch = counted(lambda batch: one_for_each(log_density, batch, "log_density"), report)
        density = bounds.pull_back(lambda batch: in_batches(counted_batch, batch, batch_size))
        sample = Draws.evaluate(free, density, names)
        return precision.pursue(lambda evaluations: bridge(sample, density, evaluations, rng))


def _as_chains(draws: ArrayLike) -> Floats:
    try:
        points = np.ma.filled(np.ma.asarray(draws, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError("draws must be one array of numbers, with chains of equal length.") from error
    if points.ndim not in (2, 3) or points.shape[-1] == 0:
        raise ValueError(
            f"draws must be shaped (chain, draw, parameter) or (draw, parameter), not {points.shape}. "
            "For a single parameter, pass draws[..., None]."
        )
    points = np.ascontiguousarray(points if points.ndim == 3 else points[None])
    require_enough(*points.shape[:2])
    require_tractable(points.shape[2])
    return points


def _as_bound(bound: ArrayLike | None, default: float, size: int) -> Floats:
    try:
        entries = np.broadcast_to(np.asarray(bound, dtype=object), size)
        return np.array([default if entry is None else entry for entry in entries], dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A bound must be one number, or one for each of the {size} parameters.") from error


def _require_continuous(points: Floats, names: list[str]) -> None:
    whole = np.all((points == np.round(points)) & (np.abs(points) < 2**40), axis=(0, 1))
    if whole.any():
        raise ValueError(
            f"Every draw of {names[int(whole.argmax())]} is a whole number. Bridge sampling needs continuous "
            "parameters: sum discrete ones out of the density."
        )


def _require_free(points: Floats) -> None:
    """Draws that are confined to a plane have no density in the whole space."""
    distinct = points[np.unique(points[:, 0], return_index=True)[1]]
    if len(distinct) < 2 * points.shape[1]:
        return
    correlation = np.atleast_2d(np.corrcoef(distinct.T))
    if np.linalg.eigvalsh(correlation)[0] < 1e-11:
        involved = np.flatnonzero(np.abs(np.linalg.eigh(correlation)[1][:, 0]) > 1e-3).tolist()
        raise ValueError(
            f"Parameters {involved} are linearly dependent, as the elements of a simplex are. Pass only the free "
            "parameters, and compute the rest inside log_density."
        )
