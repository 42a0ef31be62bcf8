"""The Bayes factor between two hypotheses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Number, Seed, exp, magnitude, require
from jeffreys.comparison.evidences import (
    Evidence,
    Method,
    beside_quadrature,
    evidence,
    gap_in_errors,
    require_study,
    weigh,
)
from jeffreys.comparison.posteriors import estimates, posterior
from jeffreys.comparison.wording import dropped_note, evidence_category, format_bayes_factor, format_error
from jeffreys.core.study import Study
from jeffreys.data.labels import labelled, row_labels
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.dirichlet import matched
from jeffreys.hypotheses.effects import Point
from jeffreys.numerics.adaptive import Integral
from jeffreys.progress import quiet_on_request

if TYPE_CHECKING:
    import pandas as pd


class BayesFactor(Described):
    """How many times better the alternative predicted the data than the null did.

    Numbers have the shape, and any labels, of the study's.

    Attributes
    ----------
    bf10, bf01, log_bf10 : float or array
        The Bayes factor for the alternative, its reciprocal, and its natural log.
    error : float or array
        The numerical error of `log_bf10`.
    method : {"quadrature", "bridge"}
        The route, which is "bridge" if either hypothesis was sampled.
    study, alternative, null
        What was tested.
    evidence : (Evidence, Evidence)
        Under the alternative and under the null; by the bridge route each has its posterior draws.
    given : (Evidence, Evidence) or None
        For a replication, the same on the original study, which the Bayes factor is conditional on.

    Examples
    --------
    >>> import jeffreys as jf
    >>> result = jf.bayes_factor(jf.Binomial(10, 10))
    >>> print(f"{result.bf10:.2f}, {result.category}")
    93.09, very strong
    """

    _caveat = ""

    def __init__(self, evidence: Sequence[Evidence], given: Sequence[Evidence] | None = None):
        self.evidence, self.given = evidence, given
        self._log_bf10, self._error = log_quotient(*evidence)
        if given is not None:
            self._log_bf10, self._error = _conditional((self._log_bf10, self._error), log_quotient(*given))

    @property
    def study(self) -> Study[Any]:
        return self.evidence[0].study

    @property
    def alternative(self) -> Hypothesis:
        return self.evidence[0].hypothesis

    @property
    def null(self) -> Hypothesis:
        return self.evidence[1].hypothesis

    @property
    def log_bf10(self) -> Number:
        """The natural log of BF10."""
        return labelled(self._log_bf10, self.study.labels)

    @property
    def bf10(self) -> Number:
        """Infinite above 1e308, where `log_bf10` and the printed result still hold the value."""
        return labelled(exp(self._log_bf10), self.study.labels)

    @property
    def bf01(self) -> Number:
        return labelled(exp(-self._log_bf10), self.study.labels)

    @property
    def error(self) -> Number:
        """The numerical error of `log_bf10`, which is also the relative error of BF10."""
        return labelled(self._error, self.study.labels)

    @property
    def method(self) -> str:
        return "bridge" if any(each.method == "bridge" for each in self.evidence) else "quadrature"

    @property
    def quadrature(self) -> Number | None:
        """By the bridge route, log BF10 from quadrature, where there is one."""
        check = self._check()
        return check and labelled(check[0], self.study.labels)

    @property
    def gap(self) -> Number | None:
        """The bridge's log BF10 less quadrature's, in standard errors."""
        check = self._check()
        return check and labelled(gap_in_errors((self._log_bf10, self._error), check), self.study.labels)

    def _check(self) -> Integral | None:
        check = checked_quotient(*self.evidence)
        original = self.given and checked_quotient(*self.given)
        return _conditional(check, original) if check and original else check

    @property
    def category(self) -> Any:
        """Jeffreys's grade of the evidence, for whichever side it favours."""
        if not np.ndim(self._log_bf10):
            return evidence_category(float(self._log_bf10))
        return labelled(np.vectorize(evidence_category, otypes=[object])(self._log_bf10), self.study.labels)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each test, under the labels of the study's arrays.

        It has `log_bf10`, `bf10` and `error`. For one effect, `estimate`, `lower` and `upper` are the posterior
        median and the central interval at this `level`, under the alternative before any cut to a side.
        """
        import pandas as pd

        shape = np.shape(self._log_bf10)
        columns = {"log_bf10": self._log_bf10, "bf10": exp(self._log_bf10), "error": self._error}
        if self.study.tested == "effect":
            found = np.moveaxis(estimates(self.evidence[0], level), -1, 0)
            columns |= dict(zip(("estimate", "lower", "upper"), found, strict=True))
        rows = {name: np.broadcast_to(each, shape).ravel() for name, each in columns.items()}
        return pd.DataFrame(rows, row_labels(self.study.labels, shape))

    def sentence(self) -> str:
        """A paragraph for a paper: the design, priors, evidence and estimate, and the priors that agree.

        The printed result leads with it, but leaves out the range of priors where that takes several slow fits.
        """
        require(not np.ndim(self._log_bf10), "a sentence describes one test, not an array of them")
        return self._paragraph(in_full=True)

    def _paragraph(self, *, in_full: bool) -> str:
        from jeffreys.comparison.paragraphs import paragraph

        numbers = float(self._log_bf10), float(self._error)
        return paragraph(self.evidence, self.given, *numbers, in_full=in_full) + self._caveat

    def description(self) -> Description:
        study, log_bf10 = self.study, self._log_bf10
        first, second = study.describe(self.alternative), study.describe(self.null)
        facts = [Fact("Study", str(study), "")]
        if self.given:
            facts.append(Fact("Given the original", str(self.given[0].study), "\ngiven the original: "))
        facts += [Fact("H1", first), Fact("H0", second)]
        names = "log_bf10", "bf10", "bf01", "error", "method", "quadrature", "gap", "category"
        values = {name: getattr(self, name) for name in names}
        values |= {"study": str(study), "alternative": first, "null": second}
        if np.ndim(log_bf10):
            label = f"log BF10, by {self.method}"
            return Description(
                facts=[*facts, Fact(label, str(self.log_bf10), f"\n{label}:\n")], values=values
            )
        side = "either hypothesis" if self.category == "no" else "H1" if log_bf10 > 0 else "H0"
        facts += [
            Fact("BF10", format_bayes_factor(log_bf10), "\nBF10 = "),
            Fact("BF01", format_bayes_factor(-log_bf10), ", BF01 = "),
            Fact("Evidence", f"{self.category} evidence for {side}", ": "),
            Fact(
                "log BF10", f"{log_bf10:.6f} ± {format_error(self._error)}, by {self.method}", "\nlog BF10 = "
            ),
        ]
        facts += beside_quadrature(self)
        notes = dropped_note(study.dropped)
        if not self.given and (limit := study.limit(self.alternative, self.null)):
            notes.insert(0, limit_note(limit[0], f"BF10 tends to {format_bayes_factor(limit[1])}"))
        return Description(facts=facts, notes=notes, sentence=self._paragraph(in_full=False), values=values)


def limit_note(estimate: str, outcome: str) -> str:
    return f"If {estimate}, its estimate, then as n grows {outcome}; that is no bound at small n."


def log_quotient(top: Evidence, bottom: Evidence) -> Integral:
    """The log Bayes factor between two evidences on one study, and its error."""
    return quotient((top.log_ratio, top.raw_error), (bottom.log_ratio, bottom.raw_error))


def checked_quotient(top: Evidence, bottom: Evidence) -> Integral | None:
    return quotient(top.check, bottom.check) if top.check and bottom.check else None


def quotient(top: Integral, bottom: Integral) -> Integral:
    require(
        (top[0] > -math.inf) | (bottom[0] > -math.inf),
        "the data are impossible under both hypotheses, so there is no Bayes factor",
    )
    return top[0] - bottom[0], (top[1] * top[1] + bottom[1] * bottom[1]) ** 0.5


def _conditional(total: Integral, original: Integral) -> Integral:
    require(
        magnitude(original[0]) < math.inf,
        "the original study refutes a hypothesis, so it has no posterior to test",
    )
    return quotient(total, original)


def with_defaults(
    study: Study[Any], alternative: Hypothesis | None, null: Hypothesis | None
) -> tuple[Hypothesis, Hypothesis]:
    require_study(study)
    if null is None:
        null = study.default_null(alternative)
    elif not isinstance(null, Hypothesis):
        raise ValueError(f"null must be a hypothesis, such as PointNull(), not {null!r}")
    if alternative is None:
        alternative = null.rival(study.defaults[0]) or study.default_alternative()
    study.require_comparable(alternative, null)
    return alternative, null


@quiet_on_request
def bayes_factor(
    study: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> BayesFactor:
    """The Bayes factor for an alternative against a null.

    Parameters
    ----------
    study : Study
        The data and their likelihood, such as `TTest(x, y)`.
    alternative, null : Hypothesis, optional
        By default the study's own. Against an `IntervalNull`, the default alternative is the same prior
        outside the interval.
    method, random_seed, progressbar
        As for `evidence`.

    Returns
    -------
    BayesFactor
        `bf10`, `log_bf10` and its numerical `error`, and a `sentence()` for a paper.

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.bayes_factor(jf.TTest.from_t(2.0, 47, 43)).bf10:.3f}")
    1.259
    """
    alternative, null = matched(with_defaults(study, alternative, null))
    bound = (alternative, study.bind(alternative)), (null, study.bind(null))
    return BayesFactor(weigh(study, bound, method, random_seed, progressbar))


def max_bayes_factor(study: Study[Any], *, random_seed: Seed = None) -> BayesFactor:
    """The oracle bound: no prior gives a higher Bayes factor against the point null.

    Parameters
    ----------
    study : Study
        A study of one effect, or a regression, whose bound is over the priors on g.
    random_seed : int or Generator, optional
        For a family that has only the bridge route.

    Returns
    -------
    BayesFactor
        Its `alternative` is the point hypothesis that reaches the bound.

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.max_bayes_factor(jf.Binomial(10, 10)).bf10:.0f}")
    1024
    """
    point = require_study(study).best_point() or _searched_point(study, random_seed)
    result = bayes_factor(study, point, random_seed=random_seed)
    result._caveat = (
        " That alternative was chosen to fit these data, so this is an upper bound on the evidence for it."
    )
    return result


def _searched_point(study: Study[Any], random_seed: Seed) -> Point:
    """Brent's method on the bridge's estimates, in units of the effect's posterior SD where it has a prior."""
    from scipy.optimize import minimize_scalar

    parameter, rng = study.parameters[study.tested], np.random.default_rng(random_seed)
    low, high, seed = 0.0, 1.0, int(rng.integers(2**63))
    if prior := study.defaults[0]:
        middle = posterior(study, prior, random_seed=seed).interval(0.4)
        low, high = (float(parameter.coordinate(each)) for each in middle)

    def point(step: float) -> Point:
        # The method's tolerance is relative, so the steps are counted from afar.
        return Point(parameter.value(low + (step - 100) * (high - low)))

    def loss(step: float) -> float:
        return -float(evidence(study, point(step), random_seed=seed).log_ratio)

    return point(minimize_scalar(loss, (100, 101), options={"xtol": 1e-4, "maxiter": 20}).x)
