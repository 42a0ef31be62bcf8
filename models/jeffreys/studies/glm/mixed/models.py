"""The models of a GLM that has random terms or a dispersion."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics.lattice import LatticeEstimate
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.dispersion import DECISIVE, HARMLESS
from jeffreys.studies.glm.integral import ImportanceSample
from jeffreys.studies.glm.mixed.approximation import Approximation
from jeffreys.studies.glm.mixed.integral import MixedIntegral, MixedSample
from jeffreys.studies.glm.mixed.priors import variance_prior
from jeffreys.studies.glm.mixed.rows import MixedRows
from jeffreys.studies.glm.piece import GeneralisedModel
from jeffreys.studies.glm.posteriors import WeightedPosterior
from jeffreys.studies.glm.proposal import at_modes
from jeffreys.studies.glm.separation import unbounded_rows

if TYPE_CHECKING:
    import pymc as pm

type Prior = PointPrior | DensityPrior

_DISPERSION = variance_prior(1.0)
_KEPT_NUMBERS = 2**23
_LOG_G, _LEAST_KEPT = np.arange(-20.0, 60, 0.5), 0.6


class MixedModels:
    """`scale` is that of the prior on each random term's SD.

    Attributes
    ----------
    parameters : list of str
        The random terms' SDs, and the dispersion if there is one.
    """

    def __init__(self, data: Observations, scale: float) -> None:
        self.data, self.rows = data, MixedRows(data, is_dispersed=data.is_dispersed)
        random, dispersion = data.design.random, ["dispersion"] * data.is_dispersed
        self.parameters = [*(f"sd({term})" for term in random), *dispersion]
        self.variances = [*(f"variance({term})" for term in random), *dispersion, "g"]
        self._priors = [*[variance_prior(scale)] * len(random), *[_DISPERSION] * data.is_dispersed]
        self._samples: dict[tuple[Any, ...], MixedSample | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_samples": {}}

    def approximation(self, basis: Array, g: Prior, rows: MixedRows | None = None) -> Approximation:
        """For a basis over the fixed design's distinct rows."""
        rows, g = rows or self.rows, g if len(basis) > 1 else PointPrior(1.0)
        priors = [*self._priors, *[_DISPERSION] * (rows.is_dispersed > self.rows.is_dispersed), g]
        unbounded = unbounded_rows(self.data.outcomes, basis)[rows.places]
        return Approximation(rows, basis[:, rows.places], self.data.outcomes.unit, priors, unbounded)

    def _sample(self, piece: GeneralisedModel, g: Prior) -> MixedSample | None:
        # A prior on g is told from another by its density at a few points.
        mark = g.value if isinstance(g, PointPrior) else np.asarray(g.log_density(_LOG_G[::20])).tobytes()
        key = (*piece.columns, piece.by_information, mark)
        if key not in self._samples:
            held = sum(each.points.size + each.log_variances.size for each in self._samples.values() if each)
            if held > _KEPT_NUMBERS:
                self._samples.clear()
            self._samples[key] = MixedIntegral(
                self.approximation(piece.coordinates(self.data).basis, g)
            ).sample()
        return self._samples[key]

    def estimates(self, piece: GeneralisedModel, priors: Iterable[Prior]) -> Iterator[LatticeEstimate | None]:
        """The integral under each prior on g. One sample is reweighted for as long as that is safe."""
        last: tuple[Prior, MixedSample] | None = None
        for g in priors:
            if last and (reweighted := _reweighted(*last, g)):
                yield reweighted
            elif sample := self._sample(piece, g):
                last = g, sample
                yield sample.estimate
            else:
                yield None

    def joint_posterior(self, piece: GeneralisedModel, size: int) -> WeightedPosterior | None:
        data, sample = self.data, self._sample(piece, piece.g)
        basis, to_parameters = piece.coordinates(data)
        # Which moments exist depends on the tail in g, which is that of the model with no other variance.
        tails = at_modes(data.outcomes, basis, piece.g)
        if sample is None or tails is None:
            return None
        others = {
            name: np.exp(logs / (1 + name.startswith("sd(")))
            for name, logs in zip(self.parameters, sample.log_variances.T, strict=False)
        }
        weighted = ImportanceSample(sample.estimate, sample.points, tails)
        return WeightedPosterior(weighted, to_parameters, size, piece.g, data.outcomes.unit, others)

    def build(self, piece: GeneralisedModel) -> pm.Model:
        import pymc as pm

        from jeffreys.modelling.sampler_form import declared
        from jeffreys.studies.glm.mixed.model import observe_mixed

        data, (basis, to_parameters) = self.data, piece.coordinates(self.data)
        with pm.Model(model=None) as model:
            slopes = observe_mixed(data, self.approximation(basis, piece.g), self.variances)
            if len(piece.columns):
                model.add_coord("coefficient", [data.design.column_names[column] for column in piece.columns])
                pm.Deterministic("coefficients", to_parameters[1:, 1:] @ slopes, dims="coefficient")
        return declared(model)

    def overdispersion(self) -> float | None:
        """The variance over the family's, if beside every term a dispersion fits decisively better."""
        data, (counts, sizes, _) = self.data, self.data.ungrouped
        if data.is_dispersed or self.rows.has_row_effects or (self.rows.is_binomial and sizes.max() == 1):
            return None
        basis, g = data.basis(np.arange(len(data.means))), PointPrior(data.outcomes.n)
        plain, dispersed = (
            self.approximation(basis, g, rows).peak
            for rows in (self.rows, MixedRows(data, is_dispersed=True))
        )
        gain = dispersed.height - _DISPERSION.log_density(dispersed.at[-1]) - plain.height
        dispersion = math.exp(dispersed.at[-1])
        excess = (
            (sizes.mean() - 1) / (1 + 1 / dispersion) if self.rows.is_binomial else dispersion * counts.mean()
        )
        return float(1 + excess) if gain > DECISIVE and 1 + excess > HARMLESS else None


def _reweighted(old: Prior, sample: MixedSample, new: Prior) -> LatticeEstimate | None:
    """None unless the priors' ratio is bounded near its mean, so that no mass can lie beyond the sample."""
    if isinstance(old, PointPrior) or isinstance(new, PointPrior):
        return None
    (log_value, error, weights), log_g = sample.estimate, sample.log_variances[:, -1]
    largest = np.max(new.log_density(_LOG_G) - old.log_density(_LOG_G))
    shares = weights * np.exp(np.minimum(new.log_density(log_g) - old.log_density(log_g) - largest, 0))
    if (kept := shares.sum()) < _LEAST_KEPT:
        return None
    return LatticeEstimate(log_value + largest + math.log(kept), error / kept, shares / kept)
