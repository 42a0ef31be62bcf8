"""The result of averaging over models."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jeffreys.arrays import Array, Seed, count, require
from jeffreys.averaging.matched import can_match, matched_inclusion
from jeffreys.averaging.outcome import Outcome
from jeffreys.averaging.paragraph import paragraph
from jeffreys.averaging.space import ModelSpace
from jeffreys.averaging.tables import coefficients_table, models_table, terms_table
from jeffreys.comparison.posteriors import Posterior
from jeffreys.comparison.wording import dropped_note
from jeffreys.core.term_study import TermStudy
from jeffreys.data.frames import as_frame
from jeffreys.data.names import INTERCEPT
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.g_priors import PriorOnG
from jeffreys.hypotheses.model_priors import ModelPrior
from jeffreys.numerics.distributions import Distribution, PointMass

if TYPE_CHECKING:
    import xarray as xr

_ESTIMATES = ["mean", "sd", "lower", "upper"]
_RARE = 1e-4
_STRATEGIES = {"enumeration": "Enumeration of all", "search": "MCMC search over", "screening": "Screening of"}


class ModelAverage(Described):
    """The posterior over a study's models, and of its coefficients averaged over them.

    Attributes
    ----------
    strategy : {"enumeration", "search", "screening"}
        Whether every model was weighed, Markov chains sampled them, or only the leading ones were fitted.
    method : {"quadrature", "bridge"}
        How the evidence for each model was found.
    reliable : bool
        False if a search has not converged. The printed result gives the reason.
    n_models : float
        The number of models with a prior probability above zero.
    reference : tuple of str
        The terms of the smallest model, which the Bayes factors of `models` are against.
    has_interactions : bool
        Whether any term needs another that a model may lack. Printed Bayes factors are then matched.
    dropped : int
        Rows that were left out for a missing value.

    Examples
    --------
    >>> import jeffreys as jf
    >>> result = jf.average(jf.Anova("len ~ supp + C(dose)", jf.datasets.tooth_growth()))
    >>> result.models(1)["terms"][0]
    ('supp', 'C(dose)')
    """

    def __init__(
        self,
        study: TermStudy[Any],
        space: ModelSpace,
        g_prior: PriorOnG,
        model_prior: ModelPrior,
        found: Outcome,
        again: Callable[[Any], ModelAverage] | None = None,
    ) -> None:
        self.study, self.g_prior, self.model_prior = study, g_prior, model_prior
        self.strategy, self.method, self.reliable = found.strategy, found.method, found.reliable
        self.n_models, self.reference, self.dropped = space.count, space.always, study.dropped
        self.has_interactions = any(space.needs)
        self._space, self._found, self._again = space, found, again
        self._names = [INTERCEPT, *study.design.column_names]
        self._terms = [INTERCEPT, *(term for term, names in study.design.columns.items() for _ in names)]
        self._distributions: dict[tuple[int, bool], Distribution] = {}

    @property
    def is_exact(self) -> bool:
        """Whether every model was weighed, with posteriors in closed form, so that no seed changes a number."""
        is_enumerated = self.strategy == "enumeration" and self.method == "quadrature"
        return is_enumerated and self._found.posteriors.moments is not None

    def inclusion(self, *, matched: bool = False) -> pd.DataFrame:
        """For each term, its prior and posterior probability of being in, and the log of their odds ratio.

        Terms that are always in have probabilities of 1 and a `log_bf_incl` of 0. Where the models were not
        weighed exactly, `p_incl_error` and `log_bf_incl_error` follow.

        Parameters
        ----------
        matched : bool
            Weigh a term only by the models that differ in that term alone, so that it takes no credit for its
            interactions. The probabilities are then those of the matched models that have it.
        """
        space, found = self._space, self._found
        columns = {
            "prior_incl": np.exp(space.log_prior_in),
            "p_incl": np.exp(found.log_in),
            "log_bf_incl": (found.log_in - found.log_out) - (space.log_prior_in - space.log_prior_out),
            **found.term_columns,
        }
        if found.errors is not None:
            columns["p_incl_error"], columns["log_bf_incl_error"] = found.errors
        if matched and self.has_interactions:
            columns = matched_inclusion(space, found)
        certain = [float(name.startswith(("prior", "p_")) and "error" not in name) for name in columns]
        terms = [INTERCEPT, *space.terms]
        values = np.tile(certain, (len(terms), 1))
        values[np.isin(terms, space.optional)] = np.transpose(list(columns.values()))
        return pd.DataFrame(values, pd.Index(terms, name="term"), list(columns))

    def term_evidence(self) -> pd.DataFrame:
        """For each term that a model may lack, the `log_bf_incl` that is printed and its `error`.

        They are over matched models. Where those are too many, interactions and their main effects have NaN:
        over all models, each would take credit for the other.
        """
        space, matched = self._space, can_match(self._space, self._found)
        table = self.inclusion(matched=matched).loc[list(space.optional)]
        table = table.assign(error=table.get("log_bf_incl_error", 0.0))[["log_bf_incl", "error"]]
        if not matched:
            nested = {each for term, needs in enumerate(space.needs) if needs for each in (term, *needs)}
            table.iloc[sorted(nested)] = np.nan
        return table

    def coefficients(self, level: float = 0.95, *, conditional: bool = False) -> pd.DataFrame:
        """For the intercept and each coefficient: its term, averaged mean, SD and central interval.

        Parameters
        ----------
        level : float
            The probability within the interval.
        conditional : bool
            Average over only the models that have the term, as JASP does for an ANOVA. By default a
            coefficient counts as zero in the others.
        """
        estimates = self._estimates(range(len(self._names)), level, conditional)
        frame = pd.DataFrame(estimates, self._names, _ESTIMATES)
        frame.insert(0, "term", self._terms)
        return frame.rename_axis("coefficient")

    def summary(
        self, level: float = 0.95, *, matched: bool = False, conditional: bool = False
    ) -> pd.DataFrame:
        """A row for each term: mean, sd, prior_incl, p_incl, log_bf_incl, lower and upper.

        By default the estimates are averaged over all models, with zero in those that lack the term. A term with
        several coefficients has NaN for them here; see `coefficients`.

        Parameters
        ----------
        level, matched, conditional
            As for `coefficients` and `inclusion`.
        """
        single = [
            i for i, term in enumerate(self._terms) if not i or len(self.study.design.columns[term]) == 1
        ]
        estimates = pd.DataFrame(
            self._estimates(single, level, conditional), [self._terms[i] for i in single], _ESTIMATES
        )
        frame = self.inclusion(matched=matched).join(estimates)
        leading = ["mean", "sd", "prior_incl", "p_incl", "log_bf_incl", "lower", "upper"]
        return frame[leading + [name for name in frame.columns if name not in leading]]

    def _estimates(self, positions: Any, level: float, conditional: bool) -> Array:
        distributions = (self._distribution(position, conditional) for position in positions)
        return np.array([[each.mean(), each.sd(), *each.interval(level)] for each in distributions])

    def _distribution(self, position: int, conditional: bool) -> Distribution:
        if (key := (position, bool(conditional))) not in self._distributions:
            found = self._found
            owner = self._space.owners[position - 1] if position else -1
            excluded, included = (
                (0.0, 1.0) if owner < 0 else (math.exp(found.log_out[owner]), math.exp(found.log_in[owner]))
            )
            exact = found.posteriors.moments
            mean, variance = (None, None) if exact is None else (exact[0][position], exact[1][position])
            if not position and not self.study.design.intercept_has_variance:
                variance = math.inf
            given = Distribution(found.posteriors.conditional(position)).parts
            if conditional and excluded:
                require(bool(given), f"no fitted model has {self._terms[position]}: name it in always=")
                # Dividing by a tiny probability would magnify the rounding in the exact moments.
                if mean is not None and variance is not None and included > _RARE:
                    mean, variance = mean / included, (variance - excluded * mean**2 / included) / included
                else:
                    mean = variance = None
                excluded, included = 0.0, 1.0
            parts = [
                (excluded if given else 1.0, PointMass(0.0)),
                *((included * w, part) for w, part in given),
            ]
            self._distributions[key] = Distribution(parts, mean=mean, variance=variance)
        return self._distributions[key]

    def posterior(self, term: str, *, conditional: bool = False) -> Posterior:
        """The averaged posterior of the intercept or one coefficient, with its point mass at zero.

        Parameters
        ----------
        term : str
            A term that has one coefficient, or a row of `coefficients`.
        conditional : bool
            As for `coefficients`. There is then no point mass.
        """
        if term not in self._names:
            design = self.study.design
            names = [INTERCEPT] if term == "intercept" else design.columns[design.term(term)]
            if len(names) != 1:
                raise ValueError(f"{term} has {len(names)} coefficients: name one of {names[:20]}")
            (term,) = names
        position = self._names.index(term)
        found = Posterior(self._distribution(position, conditional), term)
        if np.isfinite(log_factor := self._log_factors.get(self._terms[position], math.nan)):
            found.inclusion = self._terms[position], float(log_factor)
        return found

    @cached_property
    def _log_factors(self) -> pd.Series[float]:
        return self.term_evidence()["log_bf_incl"]

    def models(self, top: int | None = 10) -> pd.DataFrame:
        """The most probable models: terms, prior, probability, and log_bf against the `reference` model.

        By the bridge route, the other route's value and the gap in standard errors follow.

        Parameters
        ----------
        top : int or None
            How many to give. None gives every model that was kept.
        """
        space, found = self._space, self._found
        if top is not None:
            top = int(count(top, "top", 1))
            if self.strategy == "enumeration" and len(found.models) < min(top, self.n_models):
                raise ValueError(
                    f"only the best {len(found.models):,} models were kept: pass keep={top} to average"
                )
        log_prior = space.log_prior[found.models.sum(1)]
        best = np.argsort(-(log_prior + found.log_bayes_factors), kind="stable")[:top]
        columns = {
            "terms": [space.names(model) for model in found.models[best]],
            "prior": np.exp(log_prior[best]),
            "probability": np.exp(found.log_probabilities[best]),
            "log_bf": found.log_bayes_factors[best],
        }
        return pd.DataFrame(columns | {name: values[best] for name, values in found.columns.items()})

    def sizes(self) -> pd.DataFrame:
        """The prior and posterior probability of each number of terms, those always in included."""
        index = pd.RangeIndex(len(self.reference), len(self._space.terms) + 1, name="size")
        return pd.DataFrame({"prior": self._space.size_prior, "probability": self._found.sizes}, index)

    def sample(self, draws: int = 4000, random_seed: Seed = None) -> xr.DataTree:
        """Joint draws of `included`, `intercept`, `coefficients` and any `sigma`, as an ArviZ DataTree.

        Parameters
        ----------
        draws : int
            How many independent draws to make.
        random_seed : int or Generator, optional
            The same seed gives the same draws.
        """
        import xarray as xr

        models, values = self._found.posteriors.draws(
            int(count(draws, "draws", 1)), np.random.default_rng(random_seed)
        )
        # As 0 and 1, since ArviZ cannot summarise booleans.
        drawn: dict[str, Any] = {**values, "included": self._space.over_terms(models).astype(np.int64)}
        extra = {"coefficients": ["coefficient"], "included": ["term"]}
        variables = {
            name: (["chain", "draw", *extra.get(name, [])], each[None]) for name, each in drawn.items()
        }
        coords = {
            "chain": [0],
            "draw": np.arange(len(models)),
            "coefficient": self._names[1:],
            "term": list(self._space.terms),
        }
        return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})

    def predict(
        self, data: Any, level: float = 0.95, *, observation: bool = True, progressbar: bool | None = None
    ) -> pd.DataFrame:
        """The averaged prediction for each row of a frame: mean, sd, lower and upper.

        Parameters
        ----------
        data
            A pandas or polars frame with the predictors' columns.
        level
            The probability within the central interval.
        observation
            True describes a new observation at each row, and False the mean response there. Either is on the
            scale of the formula's response.
        progressbar
            As for `evidence`.
        """
        require(0 < level < 1, "level must lie between 0 and 1, such as 0.95", level)
        if observation:
            self.study.require_fixed()
        frame = as_frame(data)
        values = self._found.posteriors.predict(frame, (1 - level) / 2, observation, progressbar)
        if not self.study.design.intercept_has_variance:
            values[:, _ESTIMATES.index("sd")] = math.inf
        return pd.DataFrame(values, frame.index if isinstance(frame, pd.DataFrame) else None, _ESTIMATES)

    @property
    def notes(self) -> list[str]:
        """What a reader of the tables needs to be told, a search's verdict first."""
        if not self.has_interactions:
            return list(self._found.notes)
        matching = (
            "Inclusion Bayes factors are over matched models, which differ in that term alone; "
            "probabilities are over all models."
            if can_match(self._space, self._found)
            else "The models are too many to match, so interactions and their main effects have no inclusion "
            "Bayes factor: use fewer terms, or name the main effects in always=."
        )
        return [*self._found.notes, matching]

    def sentence(self) -> str:
        """A paragraph for a paper: the design, the priors, the evidence for each term, and estimates.

        It also says which conclusions hold with the prior's scale halved and doubled, if every model was weighed by
        quadrature. The printed result leads with the rest, as that takes two more averages.
        """
        rescaled = {}
        own = self.g_prior.settings(None).get("scale")
        if own and self._again and (self.strategy, self.method) == ("enumeration", "quadrature"):
            with suppress(ValueError):  # No term takes its scale from this prior.
                for scale in (float(own) / 2, float(own) * 2):
                    rescaled[scale] = self._again(self.g_prior.varied(scale=scale)).term_evidence()[
                        "log_bf_incl"
                    ]
        return paragraph(self, rescaled)

    def description(self) -> Description:
        number = f"{self.n_models:,.0f}" if self.n_models < 1e12 else f"{self.n_models:.3g}"
        weighed = f"{_STRATEGIES[self.strategy]} {number.replace('inf', 'over 1e304')} models"
        facts = [
            Fact("Study", str(self.study), ""),
            Fact("Models", f"{weighed if self.n_models > 1 else 'One model'}, by {self.method}", "\n"),
            Fact("Priors", f"{self.g_prior} on coefficients, {self.model_prior} on models"),
        ]
        terms, evidence = self.summary(), self.term_evidence()
        coefficients, models = self.coefficients(), self.models()
        tables = [
            terms_table(terms.drop(list(self.study.design.random)), evidence, matched=self.has_interactions),
            coefficients_table(coefficients, self.study.design),
            models_table(models, self.reference),
        ]
        if self.has_interactions:
            terms.insert(0, "log_bf_matched", evidence["log_bf_incl"])
        values = {
            "terms": terms.to_dict("index"),
            "coefficients": coefficients.to_dict("index"),
            "models": models.to_dict("records"),
            **{name: getattr(self, name) for name in ("n_models", "method", "strategy", "reliable")},
            **{name: str(getattr(self, name)) for name in ("study", "g_prior", "model_prior")},
        }
        return Description(
            facts=facts,
            notes=self.notes + dropped_note(self.dropped),
            tables=[table for table in tables if len(table.cells)],
            sentence=paragraph(self, {}),
            values=values,
        )
