"""The marginal likelihood of one study under one hypothesis, by either route."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from jeffreys.arrays import Number, Seed, broadcast, exp, log_sum, magnitude, plain, require
from jeffreys.comparison.wording import dropped_note, format_error
from jeffreys.core.study import Pieces, Study
from jeffreys.data.labels import labelled
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.numerics.adaptive import Integral
from jeffreys.progress import quiet_on_request, track

if TYPE_CHECKING:
    import xarray as xr

    from bridgestats import Estimate

type Method = Literal["auto", "bridge", "quadrature"]

MAX_BRIDGE_FITS = 10_000
# A gap between the routes of this many standard errors, and this large, is no accident of sampling.
_ALARMING_GAP, _NEGLIGIBLE_DIFFERENCE = 6.0, 2e-3


class UnreliableEstimate(ValueError):
    """Bridge sampling failed its checks, so no number is given.

    Examples
    --------
    >>> import jeffreys as jf
    >>> issubclass(jf.UnreliableEstimate, ValueError)
    True
    """


class Evidence(Described):
    """The log marginal likelihood of a study under a hypothesis.

    Attributes
    ----------
    log_marginal, error : float or array
        The natural log, and its numerical error.
    method : {"quadrature", "bridge"}
    fits : list of bridgestats.Estimate
        By the bridge route, one fit for each piece of the hypothesis, with its draws and diagnostics.

    Examples
    --------
    >>> import jeffreys as jf
    >>> found = jf.evidence(jf.Binomial(3, 9), jf.Beta(1, 1))
    >>> print(f"{found.log_marginal:.4f} by {found.method}")
    -2.3026 by quadrature
    """

    method = "quadrature"
    fits: Sequence[Estimate] = ()
    #: By the bridge route, the quadrature result that it was checked against.
    check: Integral | None = None

    #: Each piece's log marginal likelihood less the study's baseline, and its error.
    parts: Sequence[Integral] = ()
    #: Where the study's variants were weighed one by one, the log prior weight and the evidence of each.
    variants: Sequence[tuple[float, Evidence]] = ()

    def __init__(self, study: Study[Any], hypothesis: Hypothesis, pieces: Pieces[Any]) -> None:
        self.study, self.hypothesis, self.pieces = study, hypothesis, pieces

    def settle(self, parts: Sequence[Integral]) -> None:
        self.parts = parts
        self.log_ratio, self.raw_error = _weighted_sum(self.pieces, parts)

    @property
    def log_marginal(self) -> Number:
        return labelled(self.log_ratio + self.study.baseline, self.study.labels)

    @property
    def error(self) -> Number:
        """A bound on the error of the log by quadrature, and its standard error by the bridge."""
        rounding = 1e-15 * magnitude(self.study.baseline) * (self.raw_error > 0)
        return labelled(self.raw_error + rounding, self.study.labels)

    @property
    def quadrature(self) -> Number | None:
        """By the bridge route, the log marginal likelihood from quadrature, where there is one."""
        return (
            None if self.check is None else labelled(self.check[0] + self.study.baseline, self.study.labels)
        )

    @property
    def gap(self) -> Number | None:
        """The bridge's value less quadrature's, in standard errors."""
        return None if self.check is None else gap_in_errors((self.log_ratio, self.raw_error), self.check)

    def require_possible(self) -> None:
        require(
            self.log_ratio > -math.inf,
            f"the data are impossible under {self.study.describe(self.hypothesis)}, so it has no posterior",
        )

    @property
    def log_shares(self) -> list[Number]:
        """Each piece's log posterior probability."""
        total = np.maximum(self.log_ratio, -1e300)
        return [weight + part[0] - total for (weight, _), part in zip(self.pieces, self.parts, strict=True)]

    def split(self) -> list[tuple[Number, Evidence]]:
        """The evidence of each variant, with its log posterior probability."""
        found = [(weight + each.log_ratio - self.log_ratio, each) for weight, each in self.variants]
        return found or [(0.0, self)]

    @cached_property
    def trace(self) -> xr.DataTree | None:
        """Posterior draws as an ArviZ DataTree. None by quadrature, and where nothing was sampled."""
        leaves = self.split()
        if not all(each.fits for _, each in leaves):
            return None
        from jeffreys.comparison.traces import mixed_trace

        pieces = [piece for _ in leaves for _, piece in self.pieces]
        shares = [float(weight + share) for weight, each in leaves for share in each.log_shares]
        return mixed_trace(self.fits, pieces, shares, shared_only=bool(self.variants))

    def description(self) -> Description:
        value, lead = f"{self.log_marginal}", f"\nlog marginal likelihood, by {self.method}:\n"
        if not np.ndim(self.log_ratio):
            value = f"{self.log_marginal:.6f} ± {format_error(self.error)}, by {self.method}"
            lead = "\nlog marginal likelihood "
        facts = [
            Fact("Study", str(self.study), ""),
            Fact("Hypothesis", self.study.describe(self.hypothesis), "\n"),
            Fact("Log marginal likelihood", value, lead),
            *beside_quadrature(self),
        ]
        values = {
            name: getattr(self, name) for name in ("log_marginal", "error", "method", "quadrature", "gap")
        }
        return Description(facts=facts, notes=dropped_note(self.study.dropped), values=values)


def beside_quadrature(result: Any) -> list[Fact]:
    if result.quadrature is None or np.ndim(result.quadrature):
        return []
    check = f"{result.quadrature:.6f}: a gap of {result.gap:+.1f} standard errors"
    return [Fact("By quadrature", check, "\nquadrature gives ")]


@quiet_on_request
def evidence(
    study: Study[Any],
    hypothesis: Hypothesis,
    *,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> Evidence:
    """The marginal likelihood of a study under a hypothesis.

    Parameters
    ----------
    study : Study
        The data and their likelihood, such as `TTest(x, y)`.
    hypothesis : Hypothesis
        The prior on what is tested.
    method : {"auto", "bridge", "quadrature"}
        "auto" takes quadrature where it exists, and else the bridge.
    random_seed : int or Generator, optional
        The same seed gives the same numbers.
    progressbar : bool, optional
        By default a bar appears on a terminal once work has lasted a second. True also prints lines of
        progress where standard error is redirected.

    Returns
    -------
    Evidence
        `log_marginal` and its `error`, and by the bridge route the posterior draws.

    Raises
    ------
    UnreliableEstimate
        If the sampler cannot be made to pass its checks, or the two routes disagree.

    References
    ----------
    Meng and Wong (1996); Gronau and others (2017).

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.evidence(jf.Binomial(3, 9), jf.Point(0.5)).log_marginal:.4f}")
    -1.8075
    """
    bound = hypothesis, require_study(study).bind(hypothesis)
    return weigh(study, [bound], method, random_seed, progressbar)[0]


def require_study(study: Study[Any]) -> Study[Any]:
    if not isinstance(study, Study):
        raise ValueError(f"expected a study, such as TTest(x, y), not {type(study).__name__}")
    return study


def weigh(
    study: Study[Any],
    bound: Sequence[tuple[Hypothesis, Pieces[Any]]],
    method: Method,
    random_seed: Seed,
    progressbar: bool | None,
) -> list[Evidence]:
    """`evidence` for several hypotheses, each with the pieces that it was bound to."""
    if method not in ("auto", "bridge", "quadrature"):
        raise ValueError(f'method must be "auto", "bridge" or "quadrature", not {method!r}')
    integrals: list[Any] = study.integrate_all([piece for _, pieces in bound for _, piece in pieces])
    results, to_sample = [], []
    for hypothesis, pieces in bound:
        parts, integrals = integrals[: len(pieces)], integrals[len(pieces) :]
        result = Evidence(study, hypothesis, pieces)
        if None not in parts:
            result.settle(parts)
        elif method == "quadrature":
            raise ValueError(f'{study.describe(hypothesis)} has no quadrature route; use method="bridge"')
        if method == "bridge" or None in parts:
            to_sample.append(result)
        results.append(result)
    if to_sample and len(study.variants()) > 1:
        weigh_variants(study.variants(), to_sample, method, random_seed, progressbar)
    elif to_sample:
        _sample(study, to_sample, np.random.default_rng(random_seed), progressbar)
    return results


def weigh_variants(
    variants: Sequence[tuple[float, Study[Any]]],
    results: Sequence[Evidence],
    method: Method,
    random_seed: Seed,
    progressbar: bool | None,
) -> None:
    """Settle each result as a sum over its study's variants, of which one sampler would miss some."""
    bound, rng = [(each.hypothesis, each.pieces) for each in results], np.random.default_rng(random_seed)
    if method == "bridge":
        _count_fits(results, len(variants))
    weighing = track(variants, "Weighing models", len(variants), progressbar)
    found = [weigh(variant, bound, method, rng, False) for _, variant in weighing]
    for result, column in zip(results, zip(*found, strict=True), strict=True):
        result.variants = [(weight, each) for (weight, _), each in zip(variants, column, strict=True)]
        if any(each.method == "bridge" for each in column):
            result.check = (result.log_ratio, result.raw_error) if result.parts else None
            result.method, result.fits = "bridge", [fit for each in column for fit in each.fits]
        weights = [(weight, None) for weight, _ in variants]
        result.settle([_weighted_sum(weights, each) for each in zip(*(e.parts for e in column), strict=True)])


def _count_fits(results: Sequence[Evidence], variants: int = 1) -> tuple[list[tuple[int, ...]], int]:
    """The shape of each result, and how many fits they take."""
    shapes = [broadcast(each.study.shape, *(piece.shape for _, piece in each.pieces)) for each in results]
    total = variants * sum(len(each.pieces) * math.prod(n) for each, n in zip(results, shapes, strict=True))
    require(
        total <= MAX_BRIDGE_FITS, f"the bridge route is limited to {MAX_BRIDGE_FITS} fits in a call", total
    )
    return shapes, total


def _sample(
    study: Study[Any], results: list[Evidence], rng: np.random.Generator, progressbar: bool | None
) -> None:
    """Settle each result by the bridge, keeping any quadrature value that it has as the check."""
    import bridgestats

    shapes, total = _count_fits(results)
    ticks = track(range(total), "Sampling and bridging", total, progressbar)
    with closing(ticks):
        for result, shape in zip(results, shapes, strict=True):
            values, fits = np.empty((len(result.pieces), 2, *shape)), []
            for (number, (_, piece)), index in product(enumerate(result.pieces), np.ndindex(shape)):
                next(ticks)
                single = study.at(index, shape)
                model = single.build([(0.0, piece.at(index, shape))])
                options = study.fit_options(model, is_checked=bool(result.parts))
                options = {"search": not result.parts, **options}  # Quadrature would show a missed mode.
                fit = bridgestats.marginal_likelihood(model, random_seed=int(rng.integers(2**63)), **options)
                require_reliable(fit, study.describe(result.hypothesis))
                values[number, :, *index] = fit.log_marginal - single.baseline, fit.error
                if not shape:
                    fits.append(fit)
            result.check = (result.log_ratio, result.raw_error) if result.parts else None
            result.method, result.fits = "bridge", fits
            result.settle([(plain(value), plain(error)) for value, error in values])
            if result.check:
                _require_agreement(result, result.check)


def require_reliable(fit: Estimate, name: str) -> None:
    if not fit.reliable:
        raise UnreliableEstimate(f"no number is given for {name}: {fit.diagnostics}")


def _require_agreement(result: Evidence, check: Integral) -> None:
    with np.errstate(invalid="ignore"):
        differs = np.abs(np.subtract(result.log_ratio, check[0])) > _NEGLIGIBLE_DIFFERENCE
    if np.any(differs & (np.abs(gap_in_errors((result.log_ratio, result.raw_error), check)) > _ALARMING_GAP)):
        raise UnreliableEstimate(
            f"the bridge disagrees with quadrature for {result.study.describe(result.hypothesis)}, as it does "
            'when the sampler misses one of several modes; use method="quadrature"'
        )


def gap_in_errors(bridge: Integral, quadrature: Integral) -> Number:
    with np.errstate(invalid="ignore", divide="ignore"):
        gap = np.subtract(bridge[0], quadrature[0]) / np.hypot(bridge[1], quadrature[1])
        # Where nothing was sampled there is no standard error, and the routes differ by rounding alone.
        exact = (bridge[1] == 0) & np.isclose(bridge[0], quadrature[0], rtol=1e-9, atol=1e-6)
    return plain(np.where(exact, 0, gap))


def _weighted_sum(pieces: Pieces[Any], parts: Sequence[Integral]) -> Integral:
    """Evidence over several pieces. Their errors add by their shares, which also bounds a standard error."""
    if len(parts) == 1:
        return parts[0][0], parts[0][1] + getattr(pieces[0][1], "error", 0.0)
    terms = [weight + value for (weight, _), (value, _) in zip(pieces, parts, strict=True)]
    total = log_sum(terms)
    errors = [
        error + getattr(piece, "error", 0.0) for (_, piece), (_, error) in zip(pieces, parts, strict=True)
    ]
    reference = total if type(total) is float and total > -math.inf else np.maximum(total, -1e300)
    return total, plain(sum(exp(term - reference) * error for term, error in zip(terms, errors, strict=True)))
