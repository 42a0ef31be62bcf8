"""The test of a proportion."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Number, count, log_gamma, maths, one, plain, require, within
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.joint import Joint
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.data.labels import aligned, matched
from jeffreys.data.raw import OUTCOMES, Counts, name_of
from jeffreys.data.samples import read_floats
from jeffreys.hypotheses.beta_priors import (
    PROPORTION,
    Beta,
    beta_mode_and_scale,
    log_beta_kernel,
    stirling_error,
)
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior

# Above this many trials, differences of log-gamma functions lose more digits than quadrature does.
_CLOSED_FORM_TRIALS = 5000


class Binomial(EffectStudy):
    """A test of the chance θ of success.

    Parameters
    ----------
    successes, trials : int or array
        Arrays broadcast, and each element is a study.
    test_value : float
        The θ of the point null. It may be 0 or 1, for a general law that one exception refutes.

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.bayes_factor(jf.Binomial(10, 10, test_value=1)).bf01:.1f}")
    11.0
    """

    parameter = PROPORTION
    batched = ("successes", "failures", "n")
    _outcomes: Array | None = None

    def __init__(self, successes: ArrayLike, trials: ArrayLike, *, test_value: float = 0.5) -> None:
        self.labels, (successes, trials) = aligned(successes, trials)
        self.successes, self.n = count(successes, "successes", 0), count(trials, "trials", 1)
        self.failures = self.n - self.successes
        require(self.failures >= 0, "successes must not exceed trials", self.successes)
        self.test_value = one(within(test_value, "test_value", 0, 1), "test_value")
        if type(self.failures) is not float:
            self._set_shape()

    @classmethod
    def from_outcomes(cls, outcomes: Any, *, counts: Any = None, test_value: float = 0.5) -> Self:
        """From each trial's outcome (1 or True for a success) in the order collected, as `sequential` needs.

        With `counts`, each outcome stands for that many trials, and their order is unknown.
        """
        name = name_of(outcomes)
        if counts is not None:
            outcomes, counts = matched({"outcomes": outcomes, "counts": counts})[1]
        given = read_floats(outcomes, "outcomes")
        require(np.isin(given, (0, 1)) | np.isnan(given), "outcomes must be 0 or 1", given)
        weights = np.ones(len(given)) if counts is None else read_floats(counts, "counts")
        require(len(weights) == len(given), "counts must have one number for each outcome")
        complete = ~np.isnan(given + weights)
        kept, weights = given[complete], np.asarray(count(weights[complete], "each of the counts", 0))
        study = cls(kept @ weights, weights.sum(), test_value=test_value)
        study._outcomes, study.dropped = kept if counts is None else None, len(given) - len(kept)
        study.raw = Counts([[study.successes, study.failures]], [name or "Trials"], OUTCOMES, ("", name))
        return study

    def __str__(self) -> str:
        return f"Binomial test: {show(self.successes, 13)} successes in {show(self.n, 13)} trials"

    def observe(self, effect: Any) -> None:
        import pymc as pm

        pm.Binomial("successes", int(self.n), effect, observed=int(self.successes))

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        """The log probability of the count at the best θ, as the test value may give it none."""
        product = self.successes * self.failures
        mixed = product > 0
        # Where every trial agrees the probability is 1, and the stand-in counts are multiplied away.
        successes, failures = self.successes + (1 - mixed), self.failures + (1 - mixed)
        corrections = stirling_error(self.n) - stirling_error(successes) - stirling_error(failures)
        return plain(
            mixed * (corrections - maths(product).log(2 * math.pi * successes * failures / self.n) / 2)
        )

    def log_ratio(self, coordinate: Number) -> Number:
        return log_beta_kernel(self.successes, self.failures, coordinate)

    def _log_peak(self) -> Number:
        log = maths(self.failures).log
        return sum(each * log((each + (each == 0)) / self.n) for each in (self.successes, self.failures))

    def mode_and_scale(self) -> tuple[Number, Number]:
        half = (self.successes * self.failures == 0) / 2  # Where every trial agrees, the mode is at infinity.
        mode = maths(half).log((self.successes + half) / (self.failures + half))
        return mode, beta_mode_and_scale(self.successes, self.failures)[1]

    def closed_form(self, piece: PointPrior | DensityPrior) -> Number | None:
        if isinstance(piece, PointPrior):
            if self.shape or piece.shape or not 0 < piece.value < 1 or self.n > _CLOSED_FORM_TRIALS:
                return None
            return (
                self.successes * math.log(piece.value)
                + self.failures * math.log1p(-piece.value)
                - self._log_peak()
            )
        if not isinstance(density := piece.density, Beta) or not piece.is_whole:
            return None
        a, b = density.a, density.b
        value = _log_beta(a + self.successes, b + self.failures) - _log_beta(a, b) - self._log_peak()
        holds = self.n + a + b <= _CLOSED_FORM_TRIALS
        if type(value) is float:
            return value if holds else None
        return plain(np.where(holds, value, np.nan))

    def steps(self, sizes: Array | None) -> Steps:
        if self._outcomes is None:
            raise self._lacks("sequential analysis", "give the trials in order, with Binomial.from_outcomes")
        trials = np.arange(1.0, float(self.n) + 1)
        successes = np.cumsum(self._outcomes)
        yield trials, lambda: Binomial(successes, trials, test_value=self.test_value)

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        # With no nuisance parameter, sharing the effect is sharing everything.
        return Joint([self]).extended(
            given_study(data) or Binomial(*data, **named, test_value=self.test_value)
        )


def _log_beta(a: Number, b: Number) -> Number:
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)
