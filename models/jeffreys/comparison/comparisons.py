"""Any number of hypotheses, weighed against each other."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Number, Seed, exp, log_sum, require
from jeffreys.comparison.bayes_factors import checked_quotient, limit_note, quotient
from jeffreys.comparison.evidences import (
    Evidence,
    Method,
    gap_in_errors,
    require_study,
    weigh,
)
from jeffreys.comparison.paragraphs import MOST_NAMED, estimates, quoted, ranking
from jeffreys.comparison.posteriors import Posterior, averaged
from jeffreys.comparison.wording import dropped_note, format_bayes_factor, format_error
from jeffreys.core.study import Study
from jeffreys.data.labels import Template, labelled
from jeffreys.description import Described, Description, Table
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.dirichlet import matched
from jeffreys.hypotheses.effects import Point, normalised
from jeffreys.hypotheses.nulls import NamedNull
from jeffreys.numerics.adaptive import Integral
from jeffreys.progress import quiet_on_request

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

type ModelPrior = Mapping[str, float] | Sequence[float] | None

_MOST_ROWS = 60


class Comparison(Described):
    """Bayes factors and probabilities for named hypotheses or models, from `compare` or `compare_models`.

    Attributes
    ----------
    evidence : dict
        Each name's `Evidence`, or for `compare_models` its `bridgestats.Estimate`.
    prior, probabilities : dict
        Each name's prior and posterior probability.
    reference : str
        The name that the table's Bayes factors are against: the first that the data do not refute.
    study : Study or None
        None for `compare_models`.

    Examples
    --------
    >>> import jeffreys as jf
    >>> result = jf.compare(jf.Binomial(10, 10), {"law": jf.Point(1), "chance": jf.Beta(1, 1)})
    >>> print(f"{result.bf('law', 'chance'):.1f}, {result.probabilities['law']:.3f}")
    11.0, 0.917
    """

    # This class needs only marginal likelihoods. Its subclasses add what a study, or draws, allow.
    study: Study[Any] | None = None
    _labels: Template | None = None

    def __init__(
        self, evidence: Mapping[str, Any], integrals: dict[str, Integral], prior: dict[str, float]
    ) -> None:
        self.evidence, self._integrals, self.prior = dict(evidence), integrals, prior
        weighted = {
            name: (math.log(prior[name]) if prior[name] else -math.inf) + value
            for name, (value, _) in self._integrals.items()
        }
        total = log_sum(weighted.values())
        require(
            total > -math.inf, "the data are impossible under every hypothesis that has prior probability"
        )
        self._log_probabilities = {name: value - total for name, value in weighted.items()}
        possible = (name for name, (value, _) in self._integrals.items() if np.all(value > -math.inf))
        self.reference = next(possible, next(iter(evidence)))

    def _labelled(self, values: Number) -> Number:
        return labelled(values, self._labels)

    def _quotient(self, a: str, b: str) -> Integral:
        for name in (a, b):
            if name not in self.evidence:
                raise ValueError(f"no hypothesis is named {name!r}; the names are {list(self.evidence)}")
        if a == b:
            return (np.zeros(np.shape(self._integrals[a][0]))[()],) * 2
        return quotient(self._integrals[a], self._integrals[b])

    def log_bf(self, a: str, b: str) -> Number:
        """The natural log of the Bayes factor for `a` against `b`."""
        return self._labelled(self._quotient(a, b)[0])

    def bf(self, a: str, b: str) -> Number:
        """The Bayes factor for `a` against `b`."""
        return self._labelled(exp(self._quotient(a, b)[0]))

    def error(self, a: str, b: str) -> Number:
        """The numerical error of `log_bf(a, b)`."""
        return self._labelled(self._quotient(a, b)[1])

    @property
    def probabilities(self) -> dict[str, Number]:
        """Each name's posterior probability."""
        return {name: self._labelled(exp(value)) for name, value in self._log_probabilities.items()}

    @property
    def traces(self) -> dict[str, xr.DataTree]:
        """Posterior draws as ArviZ DataTrees, for each name that was sampled."""
        return {name: each.trace for name, each in self.evidence.items() if each.trace is not None}

    @abstractmethod
    def posterior(self, parameter: str | None = None) -> Posterior:
        """The model-averaged posterior of the effect, with its point masses, or of a common parameter.

        These are eqs. 5 and 4 of Ly and others (2020).

        Parameters
        ----------
        parameter : str, optional
            A scalar that every model has. By default the effect.

        Returns
        -------
        Posterior
        """

    def predict(self, *data: Any, **named: Any) -> Number:
        """The model-averaged probability (or density) of further data: eq. 7 of Ly and others (2020).

        Parameters
        ----------
        *data, **named
            The data as the study's constructor takes them, or as a study. For a study with a formula, a frame
            of rows with their responses, whose density is found within 1%.

        Returns
        -------
        float or array

        Examples
        --------
        >>> import jeffreys as jf
        >>> law = jf.compare(jf.Binomial(10, 10), {"law": jf.Point(1), "chance": jf.Beta(1, 1)})
        >>> print(f"{law.predict(successes=11, trials=11):.3f}")
        0.958
        """
        return self._labelled(exp(np.asarray(self.log_predict(*data, **named))))

    @abstractmethod
    def log_predict(self, *data: Any, **named: Any) -> Number:
        """The log of `predict`, for data so many that their density underflows."""

    def to_frame(self) -> pd.DataFrame:
        """One row for each hypothesis (and element, for an array of studies).

        `log_bf`, `bf` and `error` (of the log) are against `reference`. By the bridge route, `quadrature`
        is the other route's `log_bf`, and `gap` their difference in standard errors.
        """
        import pandas as pd

        rows = {name: self._row(name) for name in self.evidence}
        shape = np.broadcast_shapes(*(np.shape(value) for value, _ in self._integrals.values()))
        if not shape:
            return pd.DataFrame.from_dict(rows, orient="index").rename_axis("hypothesis")
        import xarray as xr

        template = xr.DataArray(self._labelled(np.zeros(shape)))
        frames = {
            name: xr.Dataset(
                {key: template.copy(data=np.broadcast_to(value, shape)) for key, value in row.items()}
            ).to_dataframe(dim_order=template.dims)
            for name, row in rows.items()
        }
        return pd.concat(frames, names=["hypothesis"])

    def _row(self, name: str) -> dict[str, Any]:
        log_bf, error = self._quotient(name, self.reference)
        return {
            "prior": self.prior[name],
            "probability": exp(self._log_probabilities[name]),
            "log_marginal": self._integrals[name][0],
            "log_bf": log_bf,
            "bf": exp(log_bf),
            "error": error,
            "method": "bridge",
        }

    @abstractmethod
    def notes(self) -> list[str]:
        """What each name stands for, any large-sample limits, and rows dropped."""

    def sentence(self) -> str:
        """A paragraph for a paper: what was compared, the Bayes factors of the best, and an estimate."""
        require(not self._is_array, "a sentence describes one comparison, not an array of them")
        ranked = sorted(self.evidence, key=lambda name: -float(self._integrals[name][0]))
        factors = {name: self._quotient(ranked[0], name) for name in ranked[1:MOST_NAMED]}
        verdict = ranking(ranked[0], factors, self.prior, self.probabilities)
        return " ".join(
            filter(None, [self._introduction(ranked[:MOST_NAMED]), verdict, self._estimate(ranked)])
        )

    @property
    def _is_array(self) -> bool:
        return any(np.ndim(value) for value, _ in self._integrals.values())

    def _introduction(self, best: Sequence[str]) -> str:
        return f"We weighed {len(self.evidence)} model{'s' * (len(best) > 1)} by bridge sampling."

    def _estimate(self, ranked: Sequence[str]) -> str:
        return ""

    def description(self) -> Description:
        frame = self.to_frame()
        part = f" (the first {_MOST_ROWS} of {len(frame)} rows)" if len(frame) > _MOST_ROWS else ""
        methods = " and ".join(frame["method"].unique())
        return Description(
            [f"Bayes factors against {self.reference}, by {methods}{part}"],
            tables=[Table("", _formatted(frame.head(_MOST_ROWS)), self.notes())],
            sentence="" if self._is_array else self.sentence(),
            values={"reference": self.reference, "hypotheses": frame.reset_index().to_dict("records")},
        )


class StudyComparison(Comparison):
    """A comparison of hypotheses on one study, whose integrals are measured from the study's baseline."""

    study: Study[Any]

    def __init__(
        self, evidence: Mapping[str, Evidence], prior: dict[str, float], method: Method, random_seed: Seed
    ) -> None:
        self.study = next(iter(evidence.values())).study
        self._labels, self._method, self._seed = self.study.labels, method, random_seed
        integrals = {name: (each.log_ratio, each.raw_error) for name, each in evidence.items()}
        super().__init__(evidence, integrals, prior)

    def posterior(self, parameter: str | None = None) -> Posterior:
        sources = [(self._log_probabilities[name], each) for name, each in self.evidence.items()]
        return averaged(sources, parameter, self._method, self._seed)

    def log_predict(self, *data: Any, **named: Any) -> Number:
        before = {name: each for name, each in self.evidence.items() if self.prior[name]}
        direct = [
            (self._log_probabilities[name] + log_share, self.study.log_predictive(piece, *data, **named))
            for name, each in before.items()
            for log_share, (_, piece) in zip(each.log_shares, each.pieces, strict=True)
        ]
        if all(density is not None for _, density in direct):
            return log_sum(log_weight + (density or 0.0) for log_weight, density in direct)
        both = self.study.extended(*data, **named)
        bound = [(each.hypothesis, each.pieces) for each in before.values()]
        after = weigh(both, bound, self._method, self._seed, None)
        after_total, before_total = (
            log_sum(
                math.log(self.prior[name]) + each.log_ratio for name, each in zip(before, found, strict=True)
            )
            for found in (after, before.values())
        )
        return self._labelled(after_total - before_total + (both.baseline - self.study.baseline))

    def _row(self, name: str) -> dict[str, Any]:
        own, row = self.evidence[name], super()._row(name)
        row |= {"log_marginal": row["log_marginal"] + self.study.baseline, "method": own.method}
        if check := checked_quotient(own, self.evidence[self.reference]):
            row |= {"quadrature": check[0], "gap": gap_in_errors((row["log_bf"], row["error"]), check)}
        return row

    def _introduction(self, best: Sequence[str]) -> str:
        study, named = self.study, {name: each for name, each in self.evidence.items() if name in best}
        priors = [f"Under {quoted(name)}, {study.in_words(each.hypothesis)}." for name, each in named.items()]
        priors += [f"These were the best of {len(self.evidence)} hypotheses."] * (
            len(best) < len(self.evidence)
        )
        return " ".join(filter(None, [study.introduction(), *priors, study.prior_note]))

    def _estimate(self, ranked: Sequence[str]) -> str:
        """Under the best hypothesis that is no null, as those leave the data nothing to say."""
        null = self.study.defaults[1]
        for name in ranked:
            found = self.evidence[name]
            is_null = self.study.describe(found.hypothesis) == self.study.describe(null)
            if not (
                is_null or isinstance(found.hypothesis, NamedNull | Point) or found.log_ratio == -math.inf
            ):
                return estimates(found, null, "Under", quoted(name))
        return ""

    def description(self) -> Description:
        table = super().description()
        return table._replace(heading=[str(self.study), *table.heading])

    def notes(self) -> list[str]:
        notes = [f"{name}: {self.study.describe(each.hypothesis)}" for name, each in self.evidence.items()]
        if not self._is_array:
            notes += self._limits()
        return notes + dropped_note(self.study.dropped)

    def _limits(self) -> list[str]:
        """Limits against the reference or, failing that, against the first later hypothesis that has any."""
        for null, bottom in self.evidence.items():
            limits = {
                name: limit
                for name, top in self.evidence.items()
                if name != null and (limit := self.study.limit(top.hypothesis, bottom.hypothesis))
            }
            if limits:
                values = ", ".join(
                    f"{format_bayes_factor(value)} for {name}" for name, (_, value) in limits.items()
                )
                estimate = next(iter(limits.values()))[0]
                note = limit_note(estimate, f"the Bayes factor against {null} tends to {values}")
                return [f"Evidence against {null} is capped. {note}"]
        return []


def _formatted(frame: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    columns = {
        "prior": frame["prior"].map("{:.3g}".format),
        "posterior": frame["probability"].map("{:#.4g}".format),
        "BF": frame["log_bf"].map(format_bayes_factor),
        "log BF": frame["log_bf"].map("{:.5f}".format),
        "error": frame["error"].map(format_error),
    }
    if frame["method"].nunique() > 1:
        columns["method"] = frame["method"]
    if "quadrature" in frame:
        columns["quadrature"] = frame["quadrature"].map("{:.5f}".format, na_action="ignore")
        columns["gap (SE)"] = frame["gap"].map("{:+.1f}".format, na_action="ignore")
    table = pd.DataFrame(columns).fillna("")
    return table.rename_axis(None) if table.index.nlevels == 1 else table


def prior_probabilities(named: object, model_prior: ModelPrior, kind: str) -> dict[str, float]:
    if not isinstance(named, Mapping) or not named:
        raise ValueError(f'give the {kind} as a dict of names, such as {{"null": ..., "alternative": ...}}')
    names = list(named)
    weights: Any = [1.0] * len(names) if model_prior is None else model_prior
    if hasattr(weights, "keys"):
        if set(weights.keys()) != set(names):
            raise ValueError(f"model_prior must have the names {names}, not {list(weights.keys())}")
        weights = [weights[name] for name in names]
    return dict(zip(names, normalised(weights, len(names), "model_prior"), strict=True))


@quiet_on_request
def compare(
    study: Study[Any],
    hypotheses: Mapping[str, Hypothesis],
    model_prior: ModelPrior = None,
    *,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> Comparison:
    """Weigh any number of named hypotheses on one study.

    Parameters
    ----------
    study : Study
        The data and their likelihood, such as `TTest(x, y)`.
    hypotheses : dict
        Hypotheses by name. Printed Bayes factors are against the first.
    model_prior : dict or sequence of float, optional
        Prior probabilities by name or in order, rescaled to sum to 1. Equal by default.
    method, random_seed, progressbar
        As for `evidence`.

    Returns
    -------
    Comparison
        Bayes factors, posterior probabilities, and the averaged posterior and predictions.

    Examples
    --------
    >>> import jeffreys as jf
    >>> hypotheses = {"null": jf.PointNull(), "any": jf.Cauchy(), "positive": jf.Cauchy().greater()}
    >>> result = jf.compare(jf.TTest.from_t(2.0, 47, 43), hypotheses)
    >>> print(f"{result.bf('any', 'null'):.3f}")
    1.259
    """
    prior = prior_probabilities(hypotheses, model_prior, "hypotheses")
    bound = [(each, require_study(study).bind(each)) for each in matched(list(hypotheses.values()))]
    found = weigh(study, bound, method, random_seed, progressbar)
    return StudyComparison(dict(zip(hypotheses, found, strict=True)), prior, method, random_seed)
